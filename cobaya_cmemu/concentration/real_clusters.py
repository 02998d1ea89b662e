"""How far the mean c of real clusters may lie from that of gravity alone, as an error in ln c.

docs/concentration.md gives the figures from which each term is judged.
"""

import numpy as np

from ..cosmology import Cosmology
from ..cosmology.parameters import COLLAPSE_THRESHOLD
from ..numerics.arrays import Array

# The rms change that baryons make in three suites of simulations, at each of these masses.
_BARYONS = np.log([2e13, 1e14, 3e14, 1e15]), [0.18, 0.125, 0.07, 0.08]
# What lensing fits to the projected stacks of two N-body boxes want, over the relation.
_PROJECTION = 0.09
# The spread between models, at each of these peak heights.
_RARE = [2, 3, 4, 5], [0, 0.08, 0.12, 0.2]


def error_of_real_clusters(cosmo: Cosmology, ln_mass: Array, ln1pz: Array) -> Array:
    """Add baryons, projection and the spread between models for rare haloes in quadrature."""
    inside = np.clip(ln_mass, *np.log(cosmo.mass_range))
    ln_sigma = cosmo.ln_sigma_and_slope(inside, np.minimum(ln1pz, np.log1p(cosmo.z_range[1])))[0]
    nu = COLLAPSE_THRESHOLD * np.exp(-ln_sigma)
    return np.sqrt(np.interp(ln_mass, *_BARYONS) ** 2 + np.interp(nu, *_RARE) ** 2 + _PROJECTION**2)
