"""How much large-scale structure makes a survey's counts vary, beyond Poisson noise."""

import math

import numpy as np
from scipy import special

from ..cosmology import Cosmology, light_cone
from ..mass_function.bias import sheth_tormen_bias
from ..numerics.arrays import Array
from ..numerics.quadrature import gauss_legendre
from ..observables.true_masses import SurveyPoint
from .integrals import Integrals
from .windows import Window

# Wavenumbers over the lowest that the cosmology has. The highest is about 10 per Mpc.
_LN_K, _STEP = np.linspace(0, math.log(1e5), 96, retstep=True)
# Directions, crowded towards the plane of the sky and the line of sight, for beams and slabs.
_ANGLES, _ANGLE_WEIGHTS = gauss_legendre(-9, 9, 64)
# The variable is a = ln(mu / sqrt(1 - mu^2)), so that dmu = mu (1 - mu^2) da.
_ALONG, _ACROSS = np.sqrt(special.expit(2 * _ANGLES)), np.sqrt(special.expit(-2 * _ANGLES))
_DIRECTION_WEIGHTS = _ANGLE_WEIGHTS * _ALONG * _ACROSS**2


def _faded_to_mean(square: Array, mean: Array, phase: Array) -> Array:
    """Replace a squared window by its mean where it oscillates too quickly for the nodes."""
    resolved = np.exp(-((phase / 12) ** 4))
    return resolved * square + (1 - resolved) * mean


def cylinder_variance(cosmo: Cosmology, radius: float, length: float) -> float:
    """Compute the variance today of the mean linear density in a cylinder.

    With mu the cosine of the angle between k and the axis, from 0 to 1,

        variance = Integral dln k dmu [k^3 P / (2 pi^2)] [2 J_1(x) / x]^2 [sin(y) / y]^2,

    where x = k radius sqrt(1 - mu^2) and y = k mu length / 2.
    The radius and the length are in comoving Mpc.
    """
    k = cosmo.k_range[0] * np.exp(_LN_K)
    x, y = np.outer(k, _ACROSS * radius), np.outer(k, _ALONG * length / 2)
    disc = _faded_to_mean((2 * special.j1(x) / x) ** 2, 4 / (math.pi * x**3), x)
    slab = _faded_to_mean((np.sin(y) / y) ** 2, 0.5 / y**2, y)
    per_node = k**3 * cosmo.power(k) * (_STEP / (2 * math.pi**2))
    return float(per_node @ ((disc * slab) @ _DIRECTION_WEIGHTS))


def count_variance(
    cosmo: Cosmology, z: Array, dz: Array, counts: Array, bias: Array, sky_fraction: float
) -> float:
    """Compute the relative variance that large-scale structure adds to a survey's total count.

    The survey is taken as one round patch, and its haloes as filling a cylinder at their mean
    distance. A slice of comoving thickness t responds to today's linear density with the weight r =
    b D(z) N / sum(N), so that

        variance = sum(r)^2 cylinder_variance(radius, length),
        length   = sum(r)^2 / sum(r^2 / t),
        radius   = 2 sqrt(f_sky) distance.

    Each slice has a width `dz`, an expected number N of haloes, and their mean linear bias b.
    """
    response = counts * bias * cosmo.growth(z) / counts.sum()
    thickness = dz * cosmo.volume_element(z) / (4 * math.pi * cosmo.comoving_distance(z) ** 2)
    length = response.sum() ** 2 / (response**2 / thickness).sum()
    distance = np.average(cosmo.comoving_distance(z), weights=response)
    radius = 2 * distance * math.sqrt(sky_fraction)
    return response.sum() ** 2 * cylinder_variance(cosmo, radius, length)


def relative_variance(
    window: Window, integrals: Integrals, number: int, point: SurveyPoint
) -> float:
    """Compute the variance of the factor by which structure scales a window's count, if it does.

    That count is the integral with this `number`.
    """
    if not window.sample_variance:
        return 0.0
    (z, dz), cosmo, mdef = window.quadrature, point.abundance.cosmo, window.clusters.observable.mdef
    by_row = integrals.by_redshift(number, point.abundance, point.parameters)
    ln_counts, ln_mass = (np.interp(z, integrals.row_z, each) for each in by_row)
    mass = np.exp(ln_mass).clip(*cosmo.mass_range)
    if mdef != "vir":
        mass = point.abundance.relation.convert_mass(mass, z, mdef, "vir").clip(*cosmo.mass_range)
    counts = dz * z * z * np.exp(ln_counts - ln_counts.max())
    bias = sheth_tormen_bias(cosmo.sigma(mass, z))
    sky_fraction = light_cone.sky_fraction(window.clusters.fields.whole_area)
    return count_variance(cosmo, z, dz, counts, bias, sky_fraction)
