"""The matter around a halo, after Hayashi & White (2008).

The density is the larger of the halo's own and rho_m (1 + b xi), with the linear correlation xi.
Adding the two instead counts the outskirts twice, and biases stacked masses low. So does an NFW
profile that goes on unchanged past R200m, where the density of real haloes steepens.
"""

import math
from functools import cache

import numpy as np
from scipy.interpolate import CubicSpline

from ..cosmology import Cosmology
from ..errors import within
from ..mass_function.bias import tinker10_bias
from ..numerics.arrays import Array
from ..numerics.interpolation import between, locate
from ..numerics.quadrature import gauss_legendre
from .halo_profile import HaloProfile

MAX_RADIUS = 200.0
"""The largest projected radius that has a two-halo term, in comoving Mpc."""
STEEPENING = 0.75
"""Past R200m the halo's density falls faster by this power of r (`validation outskirts`)."""


@cache
def _projections(size: int, step: float) -> Array:
    """Build the matrices that project a density, given at radii `step` apart in ln r.

    They give Sigma / R and Delta Sigma / R at the same radii, and have the shape (2, r, R).

    With r = R cosh t outside R, and r = R exp(-u) inside it,

        Sigma       = 2 R Integral dt cosh t rho,
        Delta Sigma = 4 R Integral du exp(-3u) rho - 2 R Integral dt cosh t exp(-2t) rho.
    """
    grid = step * np.arange(size)
    density = CubicSpline(grid, np.eye(size), extrapolate=False)
    nodes, weights = gauss_legendre(0, 1, 120)
    rows = []
    for ln_radius in grid:
        reach = math.acosh(math.exp(grid[-1] - ln_radius))
        # Further in than u = 6, the weight exp(-3u) is negligible.
        t, depth = reach * nodes, min(ln_radius - grid[0], 6)
        outside = np.nan_to_num(density(ln_radius + np.log(np.cosh(t))))
        column = 2 * reach * weights * np.cosh(t)
        mean_inside = 4 * depth * weights * np.exp(-3 * depth * nodes)
        inside = density(ln_radius - depth * nodes)
        rows.append([column @ outside, mean_inside @ inside - (column * np.exp(-2 * t)) @ outside])
    return np.ascontiguousarray(np.transpose(rows, (1, 2, 0)))


def surroundings(
    halo_profile: HaloProfile,
    radius: Array,
    scale_radius: Array,
    scale_density: Array,
    ln_m200m: Array,
    z: Array,
    cosmo: Cosmology,
) -> Array:
    """Compute what the surrounding matter adds to Sigma and Delta Sigma, along a new first axis.

    With the cosmic mean taken off, the density that is added and projected is

        max(kept rho_halo, rho_m (1 + b xi)) - rho_m - rho_halo,

    where b is the linear bias, and kept = max(1, r / R200m)^-`STEEPENING`. Lengths are in physical
    Mpc and masses in Msun, in the result too.
    """
    within("the comoving radius", radius * (1 + z), (0, MAX_RADIUS), "the two-halo term")
    comoving, correlation = cosmo.correlation(z)
    size = len(comoving)
    # The step is rounded so that every cosmology finds the same cached matrices.
    step = round(math.log(comoving[1] / comoving[0]), 10)
    mean = cosmo.rho_cb * (1 + z) ** 3
    x = comoving / np.expand_dims((1 + z) * scale_radius, -1)
    halo = np.expand_dims(scale_density / mean, -1) * halo_profile.density(x)
    bias = tinker10_bias(np.exp(cosmo.ln_sigma_and_slope(ln_m200m, np.log1p(z))[0]))
    r200m = cosmo.lagrangian_radius(np.exp(ln_m200m) / 200)
    kept = np.minimum(np.expand_dims(r200m**STEEPENING, -1) * comoving**-STEEPENING, 1)
    contrast = np.maximum(np.expand_dims(bias, -1) * correlation, kept * halo - 1) - halo
    tables = (contrast.reshape(-1, size) @ _projections(size, step) * comoving).reshape(2, -1)
    # At the smallest radii the term is negligible, and is held level.
    column, fraction = locate(np.maximum(np.log(radius * ((1 + z) / comoving[0])), 0), 0.0, step)
    cell = column + np.arange(0, contrast.size, size).reshape(contrast.shape[:-1])
    return between(tables, cell, fraction) * (mean / (1 + z))
