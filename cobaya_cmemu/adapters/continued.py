"""c(M, z) for a halo model, which asks for far more masses and redshifts than any model covers."""

from functools import lru_cache

import numpy as np

from .. import concentration
from ..concentration import ConcentrationRelation
from ..cosmology import Cosmology
from ..errors import InputError
from ..numerics.arrays import Array

# Our spectrum has the standard neutrinos, and a host's number of them may differ by so much.
_NEUTRINOS, _TOLERANCE = 3.044, 0.06
_NEAREST_COVERED = np.geomspace(1e9, 1e17, 161)


@lru_cache(maxsize=8)
def relation_at(
    model: str, curvature: float, neutrinos: float, **parameters: float
) -> ConcentrationRelation:
    """Return a model's relation at a host's cosmology, or refuse one that ours cannot describe."""
    if abs(curvature) > 1e-4 or abs(neutrinos - _NEUTRINOS) > _TOLERANCE:
        raise InputError(
            f"Our c(M, z) is for flat cosmologies with Neff = {_NEUTRINOS}, but this one has "
            f"Omega_k = {curvature:.3g} and Neff = {neutrinos:.4g}."
        )
    return concentration.relation(Cosmology.emulated(**parameters), model)


def continued(relation: ConcentrationRelation, mass: Array, z: float, mdef: str) -> Array:
    """Give c at masses in Msun. Past the model's range of mass or redshift it is held level."""
    (low, high), (first, last) = relation.mass_range, relation.z_range
    mass, z = np.clip(mass, low, high), min(max(z, first), last)
    c = relation.mean_or_nan(mass, z, mdef)
    if not np.isnan(c).any():
        return c
    grid = _NEAREST_COVERED.clip(low, high)
    if not (known := ~np.isnan(on_grid := relation.mean_or_nan(grid, z, mdef))).any():
        # A colossus model shows where its redshifts end only by having no value past there.
        lower = np.arange(0, min(z, 20), 0.25)[:, None]
        covered = ~np.isnan(relation.mean_or_nan(grid[::10], lower, mdef)).all(axis=1)
        return continued(relation, mass, lower[covered].max(), mdef)
    return np.where(np.isnan(c), np.interp(np.log(mass), np.log(grid[known]), on_grid[known]), c)
