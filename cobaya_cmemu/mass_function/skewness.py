"""kappa = sigma S_3 / f_NL, the skewness of the smoothed density for local non-Gaussianity."""

import math
from functools import lru_cache

import numpy as np
from scipy import fft
from scipy.interpolate import CubicSpline

from ..cosmology import Cosmology
from ..numerics.arrays import Array
from ..numerics.transforms import top_hat

CONSTANT = 3e-4
"""Harrison & Coles (2011), eq. 13."""

# An even grid in x = k R, which ends at 38.4, where the faded window has died away.
_STEP, _COUNT = 0.0125, 3072
_X = _STEP * np.arange(1, _COUNT)
# The top hat, faded out smoothly where its lobes no longer matter.
_WINDOW = top_hat(_X) * np.exp(-((_X / 28) ** 6))


def _third_moment_over_sigma_cubed(cosmo: Cosmology, ln_mass: Array) -> Array:
    """Compute kappa = <delta^3> / (f_NL sigma^3) at each mass.

    The potential has the bispectrum 2 f_NL (P P + P P + P P).

    With delta = u(k) Phi, window included, and p = k^3 P_Phi / (2 pi^2),
        <delta^3> = 6 f_NL Int dln k1 dln k2 p1 u1 p2 u2 [U(k1 + k2) - U(|k1 - k2|)] / (2 k1 k2),
    where U is the integral of k u dk. On an even grid that is a convolution and a correlation.
    """
    k = _X / cosmo.lagrangian_radius(np.exp(ln_mass))[:, None]
    known = np.geomspace(*cosmo.k_range, 600)
    ln_power = np.log(known**3 * cosmo.power(known) / (2 * math.pi**2))
    # The potential is 3/5 of the curvature: the CMB convention.
    p = 0.36 * cosmo.primordial_power(k)
    u = np.sqrt(np.exp(np.interp(np.log(k), np.log(known), ln_power)) / p) * _WINDOW

    rise = np.pad(_STEP * _X * u, ((0, 0), (1, _COUNT)))
    integral = rise.cumsum(axis=1) - rise / 2
    leg = fft.rfft(np.pad(_STEP * p * u / _X**2, ((0, 0), (1, 0))), 2 * _COUNT)
    by_sum, by_difference = fft.irfft([leg * leg, leg * leg.conj()])
    third = 3 * (
        np.vecdot(by_sum, integral) - 2 * np.vecdot(by_difference[:, :_COUNT], integral[:, :_COUNT])
    )
    return third / np.exp(3 * cosmo.ln_sigma_and_slope(ln_mass, np.zeros(()))[0])


@lru_cache(maxsize=4)
def _spline(cosmo: Cosmology) -> CubicSpline:
    low, high = np.log(cosmo.mass_range)
    # kappa changes slowly with mass, so knots about 1.7 apart in ln M are enough.
    ln_mass = np.linspace(low, high, round((high - low) / 1.7) + 1)
    return CubicSpline(ln_mass, _third_moment_over_sigma_cubed(cosmo, ln_mass))


def from_spectrum(cosmo: Cosmology, ln_mass: Array) -> tuple[Array, Array]:
    """Compute kappa and dkappa/dln M from the spectrum. Past its range of mass they are level."""
    spline = _spline(cosmo)
    ln_mass = np.clip(ln_mass, spline.x[0], spline.x[-1])
    return spline(ln_mass), spline(ln_mass, 1)
