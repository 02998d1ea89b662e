"""Any survey, by brute force and as mocks. It imports nothing from our packages.

A survey is described by plain functions of the true mass M500c in Msun, so that nothing is
inverted.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special, stats
from scipy.integrate import simpson
from scipy.interpolate import RegularGridInterpolator

LN_MASS = np.linspace(np.log(2e11), np.log(1.2e16), 1100)


@dataclass
class Survey:
    """`mean` and `scatter` are of ln S, and take (mass, z, field). `density` is p(value | S)."""

    mean: Callable
    scatter: Callable
    density: Callable
    chance: Callable
    areas: tuple
    z_edges: tuple
    ln_true: np.ndarray


def unit(threshold, freedom=0):
    return (
        lambda value, error, true: stats.norm.pdf(value, np.sqrt(true**2 + freedom)),
        lambda true, z: stats.norm.sf(threshold, np.sqrt(true**2 + freedom)),
    )


def poisson(threshold):
    return (
        lambda value, error, true: stats.poisson.pmf(value, true),
        lambda true, z: stats.poisson.sf(threshold - 1, true),
    )


def _kernel(survey, z, field):
    """p(ln S | M), by S and M, and the deviation of S in units of the scatter."""
    mass = np.exp(LN_MASS)
    scatter = survey.scatter(mass, z, field)
    u = (survey.ln_true[:, None] - survey.mean(mass, z, field)) / scatter
    return np.exp(-u * u / 2) / (scatter * np.sqrt(2 * np.pi)), u


def expected(survey, haloes, nodes=40):
    """Lambda, for `haloes`(z) per square degree, z and ln M on `LN_MASS`."""
    t, weights = special.roots_legendre(nodes)
    low, high = np.sqrt(survey.z_edges)
    root, total = low + (high - low) * (t + 1) / 2, 0
    for z, weight in zip(root**2, weights * root * (high - low), strict=True):
        for field, area in enumerate(survey.areas):
            kernel, u = _kernel(survey, z, field)
            chance = survey.chance(np.exp(survey.ln_true), z)
            seen = simpson(kernel.T * chance, x=survey.ln_true) + chance[-1] * special.ndtr(-u[-1])
            total += weight * area * simpson(seen * haloes(z), x=LN_MASS)
    return total


def ln_intensity(survey, haloes, value, error, z, field=None, extra=lambda ln_mass, u: 1):
    """ln lambda of one cluster, times any `extra` likelihood of its ln M and its deviation u."""
    total = 0
    noise = survey.density(value, error, np.exp(survey.ln_true))
    for each in range(len(survey.areas)) if field is None else [field]:
        kernel, u = _kernel(survey, z, each)
        by_mass = simpson((kernel * extra(LN_MASS, u)).T * noise, x=survey.ln_true)
        total += survey.areas[each] * simpson(by_mass * haloes(z), x=LN_MASS)
    return np.log(total)


def haloes_of(world, c200c, f_NL=0):
    @cache
    def haloes(z):
        per_volume = world.per_ln_mass(LN_MASS, z, "500c", c200c, f_NL)
        return world.volume_element(z) / 41252.96 * per_volume

    return haloes


class Sky:
    """Haloes from z = 0.02, on cells that are even in sqrt(z). `lightest`(z) limits the masses."""

    def __init__(self, haloes, z_edges, lightest):
        self.root = np.linspace(*np.sqrt(z_edges), 241)
        z, self.step = ((self.root[1:] + self.root[:-1]) / 2) ** 2, LN_MASS[1] - LN_MASS[0]
        table = np.array([haloes(each) * (np.exp(LN_MASS) > lightest(each)) for each in z])
        self.per_degree = table * self.step * np.diff(self.root**2)[:, None]

    def draw(self, rng, area):
        cells = np.arange(self.per_degree.size).repeat(rng.poisson(area * self.per_degree).ravel())
        row, column = np.divmod(cells, len(LN_MASS))
        z = np.cbrt(rng.uniform(self.root[row] ** 6, self.root[row + 1] ** 6))
        return np.exp(LN_MASS[column] + self.step * rng.uniform(-0.5, 0.5, len(z))), z


def table_function(signal, z, shares):
    table = RegularGridInterpolator((signal, z), shares)
    return lambda s, own_z: table((np.clip(s, signal[0], signal[-1]), np.clip(own_z, z[0], z[-1])))
