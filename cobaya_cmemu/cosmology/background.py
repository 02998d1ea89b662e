"""Expansion, distances and growth, all from H(z) at a few fixed redshifts.

Redshift enters as `ln1pz` = ln(1 + z) = -ln a, in which everything here is smooth. So each function
is a Chebyshev series through its values at those redshifts, and integrating it or differentiating
it is one fixed matrix. That takes microseconds, where an ODE solver would take a whole MCMC step.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev
from scipy.linalg.lapack import dgesv

from ..numerics.arrays import Array, read_only
from .parameters import SPEED_OF_LIGHT

HIGHEST_Z = 100.0
_SPAN = math.log1p(HIGHEST_Z)
# Enough terms for distances to 1e-5, with the steepest dark energy that the emulator covers.
_ORDER = 36

# Chebyshev nodes in ln a, from the earliest time to today.
_NODES = chebyshev.chebpts2(_ORDER)
SCALE_FACTORS = read_only(np.exp(_SPAN * (_NODES - 1) / 2))
"""Where `Background.from_hubble` wants H."""

# Each of these matrices acts on values at the nodes.
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, _ORDER - 1))
_INTEGRAL_SERIES = chebyshev.chebint(_TO_SERIES, lbnd=-1, scl=_SPAN / 2)
_INTEGRATE = chebyshev.chebvander(_NODES, _ORDER) @ _INTEGRAL_SERIES
_IDENTITY = np.eye(_ORDER)

# The series are resampled once, so finely that linear interpolation is good to 1e-5. The nodes
# crowd at low redshift, where dark energy bends the curves.
_FINE_LN1PZ = _SPAN * np.sinh(np.linspace(0, 2, 512)) / math.sinh(2)
_FINE = 1 - 2 * _FINE_LN1PZ / _SPAN
_RESAMPLE = (chebyshev.chebvander(_FINE, _ORDER - 1) @ _TO_SERIES).T.copy()
_TO_TODAY = _INTEGRATE[-1] - chebyshev.chebvander(_FINE, _ORDER) @ _INTEGRAL_SERIES
_MEAN_TO_TODAY = np.vstack([_IDENTITY[-1], _TO_TODAY[1:] / _FINE_LN1PZ[1:, None]]).T.copy()


def _growth(hubble: Array, omcbh2: float) -> Array:
    """Solve (F D')' = S D, where ' = d/dln a, F = a^2 H and S = 1.5 Omega_cb F.

    At the start D = a, and D'/D is the power that solves the equation for a constant Omega_cb.
    Integrating twice gives D = start + Integral (1/F) Integral S D, a small linear system.
    """
    a = SCALE_FACTORS
    friction = a * a * hubble
    source = (1.5e4 * omcbh2) * a / friction
    early_rate = (math.sqrt(1 + 16 * source[0] / friction[0]) - 1) / 4
    start = a[0] + _INTEGRATE @ ((a[0] * friction[0] * early_rate) / friction)
    return dgesv(_IDENTITY - (_INTEGRATE / friction) @ (_INTEGRATE * source), start)[2]


@dataclass(frozen=True, eq=False)
class Background:
    """Tables over ln(1 + z), up to `HIGHEST_Z`. The methods do not check their argument."""

    _ln_hubble: Array
    _ln_growth_over_a: Array
    hubble_at_nodes: Array

    @classmethod
    def from_hubble(cls, hubble: Array, omcbh2: float) -> "Background":
        """Build the tables from H at `SCALE_FACTORS` in km/s/Mpc, and the matter that clusters."""
        growth_over_a = _growth(hubble, omcbh2) / SCALE_FACTORS
        return cls(
            np.log(hubble) @ _RESAMPLE, np.log(growth_over_a) @ _RESAMPLE, read_only(hubble.copy())
        )

    @cached_property
    def _distance_per_ln1pz(self) -> Array:
        return (SPEED_OF_LIGHT / (SCALE_FACTORS * self.hubble_at_nodes)) @ _MEAN_TO_TODAY

    def ln_hubble(self, ln1pz: Array) -> Array:
        """Return ln of H in km/s/Mpc, at an array of ln(1 + z)."""
        return np.interp(ln1pz, _FINE_LN1PZ, self._ln_hubble)

    def ln_growth_over_a(self, ln1pz: Array) -> Array:
        """Return ln(D/a) of the matter that clusters, zero at `HIGHEST_Z`, at each ln(1 + z)."""
        return np.interp(ln1pz, _FINE_LN1PZ, self._ln_growth_over_a)

    def ln_growth(self, ln1pz: Array) -> Array:
        """Return ln D, with D = a at `HIGHEST_Z`, at an array of ln(1 + z)."""
        return self.ln_growth_over_a(ln1pz) - ln1pz

    @property
    def growth_today(self) -> float:
        """D at z = 0, with D = a at `HIGHEST_Z`."""
        return math.exp(self._ln_growth_over_a[0])

    def growth_rate(self, ln1pz: Array) -> Array:
        """Return f = dln D/dln a, at an array of ln(1 + z)."""
        slope = np.gradient(self._ln_growth_over_a, _FINE_LN1PZ, edge_order=2)
        return 1 - np.interp(ln1pz, _FINE_LN1PZ, slope)

    def comoving_distance(self, ln1pz: Array) -> Array:
        """Return the distance in Mpc, at an array of ln(1 + z)."""
        return ln1pz * np.interp(ln1pz, _FINE_LN1PZ, self._distance_per_ln1pz)
