"""kappa = sigma S_3 / f_NL, the skewness of the smoothed density for local non-Gaussianity."""

import math
from functools import lru_cache

import numpy as np
from scipy import fft
from scipy.interpolate import CubicSpline

from ..cosmology import Cosmology
from ..cosmology.spectrum import PIVOT
from ..numerics.arrays import Array
from ..numerics.transforms import top_hat

CONSTANT = 3e-4
"""Harrison & Coles (2011), eq. 13."""

# An even grid in x = k R, which ends at 38.4, where the faded window has died away.
_STEP, _COUNT = 0.0125, 3072
_X = _STEP * np.arange(1, _COUNT)
# The top hat, faded out smoothly where its lobes no longer matter.
_WINDOW = top_hat(_X) * np.exp(-((_X / 28) ** 6))


@lru_cache(maxsize=4)
def _by_wavenumber(cosmo: Cosmology) -> tuple[Array, Array]:
    """Give some ln M, and the part of kappa = <delta^3> / (f_NL sigma^3) from each k3 = x / R.

    The potential has the bispectrum 2 [f_NL(k3) P(k1) P(k2) + two permutations].

    With delta = u(k) Phi, window included, and p = k^3 P_Phi / (2 pi^2),
        <delta^3> = 6 Int dln k1 dln k2 p1 u1 p2 u2 [U(k1 + k2) - U(|k1 - k2|)] / (2 k1 k2),
    where U is the integral of f_NL k u dk. On an even grid that is a convolution and a correlation.
    """
    low, high = np.log(cosmo.mass_range)
    # kappa changes slowly with mass, so knots about 1.7 apart in ln M are enough.
    ln_mass = np.linspace(low, high, round((high - low) / 1.7) + 1)
    k = _X / cosmo.lagrangian_radius(np.exp(ln_mass))[:, None]
    known = np.geomspace(*cosmo.k_range, 600)
    ln_power = np.log(known**3 * cosmo.power(known) / (2 * math.pi**2))
    # The potential is 3/5 of the curvature: the CMB convention.
    p = 0.36 * cosmo.primordial_power(k)
    u = np.sqrt(np.exp(np.interp(np.log(k), np.log(known), ln_power)) / p) * _WINDOW

    leg = fft.rfft(np.pad(_STEP * p * u / _X**2, ((0, 0), (1, 0))), 2 * _COUNT)
    of_U, by_difference = fft.irfft([leg * leg, leg * leg.conj()])
    of_U[:, :_COUNT] -= 2 * by_difference[:, :_COUNT]
    # Each k3 adds to every U above it, and half as much to its own.
    above = of_U[:, ::-1].cumsum(axis=1)[:, ::-1] - of_U / 2
    sigma_cubed = np.exp(3 * cosmo.ln_sigma_and_slope(ln_mass, np.zeros(()))[0])
    return ln_mass, 3 * _STEP * _X * u * above[:, 1:_COUNT] / sigma_cubed[:, None]


@lru_cache(maxsize=4)
def _ln_spline(cosmo: Cosmology, running: float) -> CubicSpline:
    ln_mass, parts = _by_wavenumber(cosmo)
    at_pivot = PIVOT * cosmo.lagrangian_radius(np.exp(ln_mass))
    return CubicSpline(ln_mass, np.log(parts @ _X**running / at_pivot**running))


def from_spectrum(cosmo: Cosmology, ln_mass: Array, running: float = 0.0) -> tuple[Array, Array]:
    """Compute kappa and dkappa/dln M, if f_NL goes as (k / 0.05 per Mpc)^running.

    Past the spectrum's range of mass they are level.
    """
    spline = _ln_spline(cosmo, running)
    ln_mass = np.clip(ln_mass, spline.x[0], spline.x[-1])
    kappa = np.exp(spline(ln_mass))
    return kappa, kappa * spline(ln_mass, 1)
