"""Early galaxies: independent mocks, and published figures for cosmic variance."""

import copy
import itertools
import math
from functools import cache

import numpy as np

from cobaya_cmemu import Cosmology
from cobaya_cmemu.surveys.slices import Structure

from . import FIDUCIAL, budget, calibration, models
from oracles import brute_force, mocks

WINDOW, AREA = (7, 10), 100 / 3600
# Moster et al. (2011, arXiv:1001.1737), table 3: in slices of 0.2 in z, the density of matter
# varies by a / (z^beta + b). Each field has its area in square arcminutes, then a, b and beta.
# GOODS is 10 by 16 arcminutes, and the area of GEMS is from arXiv:astro-ph/0510782.
MOSTER = {"GOODS": (160, 0.261, 0.854, 0.684), "GEMS": (800, 0.161, 0.520, 0.729)}


def universe(cosmology=FIDUCIAL):
    return brute_force.universe(**cosmology, z_max=11, k_max=60, lightest=3e7)


def baryon_share(cosmology):
    return cosmology["ombh2"] / (cosmology["ombh2"] + cosmology["omch2"])


def options(table, **changes):
    """Options of ExtremeClusters for a table of log stellar masses."""
    given = {"mdef": "stellar", "mass_unit": "log10(Msun)", "area_deg2": AREA, "z_edges": WINDOW}
    return models.survey(table, **given | changes)


@cache
def _sky():
    """The haloes, and the deviation of the linear density in each of six slices."""
    pairs = itertools.pairwise(np.linspace(*WINDOW, 7))
    variances = [budget.slice_variance(*pair, AREA, universe()) for pair in pairs]
    return mocks.MockSky(universe(), WINDOW, AREA, 5e9), np.sqrt(variances).repeat(50)[:, None]


def draw(rng, fraction, scatter):
    """Redshifts and stellar masses, with structure and with an error in the mass function."""
    base, deviation = _sky()
    z = (base.z_edges[1:] + base.z_edges[:-1])[:, None] / 2
    a, b, c = rng.normal(0, budget.WIDTHS)
    ln_factor = a + b * (base.ln_virial - np.log(1e9)) + c * np.log((1 + z) / 1.6)
    width = np.sqrt(np.log1p((budget.bias(base.nu) * deviation) ** 2))
    ln_factor += width * rng.normal(size=6).repeat(50)[:, None] - width**2 / 2
    drawn = copy.copy(base)
    drawn.cumulative = (base.gaussian * np.exp(ln_factor) * base.cell_volume).cumsum()
    z, mass = drawn.draw(rng, scatter)
    return z, fraction * baryon_share(FIDUCIAL) * mass


def fraction_ranks(folder, size, seed, top=20, exact=False):
    """Each mock's stellar fraction is drawn from a prior that is flat in its logarithm."""
    rng, grid, ranks = np.random.default_rng(seed), np.linspace(-3.5, -0.5, 61), []
    for truth in rng.uniform(grid[0], grid[-1], size):
        z, mass = draw(rng, math.exp(truth), np.hypot(0.15 * math.log(10), 0.3))
        largest = np.argsort(mass)[-2 * top :]
        columns = {"z": z[largest], "mass": np.log10(mass[largest]), "mass_err": 0.15}
        chosen = options(models.write_csv(folder / "mock.csv", **columns), top=top)
        values = models.free("stellar_fraction") | {"mass_scatter": 0.3}
        model = models.build("ExtremeClusters", chosen, exact=exact, **values)
        heights = [models.ln_like(model, stellar_fraction=math.exp(x)) for x in grid]
        ranks.append(calibration.posterior_rank(grid, heights, truth))
    return ranks


def over_moster():
    """By field and redshift, our deviation of the matter in a slice over the published one."""
    cosmo, found = Cosmology.emulated(**FIDUCIAL), {}
    for (name, (area, a, b, beta)), z in itertools.product(MOSTER.items(), (1, 2, 3.5)):
        slices = Structure.between(np.array([z - 0.1, z + 0.1]), area / 3600)
        ours = np.exp(slices.ln_multiple) * cosmo.sigma(np.exp(slices.ln_scale_mass), z)
        found[name, z] = ours.item() * (z**beta + b) / a
    return found
