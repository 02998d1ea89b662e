"""Planck's signal-to-noise ratio, as a function of a cluster's mass and redshift.

With m = (1 - b) M500c, d = D_A / 500 Mpc and h70 = H0 / 70, Planck 2015 XXIV models

    theta = 6.997 arcmin  h70^(-2/3) (m / 3e14 Msun)^(1/3) E^(-2/3) / d,
    Y = 0.00472724 arcmin^2  Y*  h70^(alpha - 2) (m / 6e14 Msun)^alpha E^beta / d^2,

and the true signal is Y over the noise of the cluster's patch of sky at its size theta.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..cosmology import Cosmology
from ..errors import positive_parameter
from ..numerics.arrays import Array
from ..numerics.interpolation import between, locate


@dataclass(frozen=True, eq=False)
class PlanckRelation:
    """ln of the true signal. `ln_noise` is in arcmin^2, by patch and by the sizes `ln_size`."""

    ln_size: Array
    ln_noise: Array

    def __call__(
        self,
        mass: Array,
        z: Array,
        cosmo: Cosmology,
        field: Array,
        mass_bias: float,
        signal_amplitude: float,
        signal_slope: float,
        signal_evolution: float,
    ) -> Array:
        """Compute ln(Y / noise), for the parameters 1 - b, Y*, alpha and beta."""
        ln_mass = np.log(positive_parameter("mass_bias", mass_bias) * mass / 3e14)
        ln_h70, ln_hubble = math.log(cosmo.H0 / 70), np.log(cosmo.hubble(z) / cosmo.H0)
        ln_distance = np.log(cosmo.angular_diameter_distance(z) / 500)
        ln_size = ln_mass / 3 + (math.log(6.997) - 2 / 3 * (ln_h70 + ln_hubble) - ln_distance)
        at_pivot = math.log(0.00472724 * positive_parameter("signal_amplitude", signal_amplitude))
        at_pivot += (signal_slope - 2) * ln_h70 - signal_slope * math.log(2)
        ln_Y = signal_slope * ln_mass + (at_pivot + signal_evolution * ln_hubble - 2 * ln_distance)
        first, second, last = self.ln_size[[0, 1, -1]]
        index, fraction = locate(ln_size.clip(first, last - 1e-9), first, second - first)
        return ln_Y - between(self.ln_noise.ravel(), index + len(self.ln_size) * field, fraction)
