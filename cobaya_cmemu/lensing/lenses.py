"""The model of a set of lensing profiles at one cosmology."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..concentration.mass_definitions import MassDefinition
from ..cosmology import MASS_RANGE, Cosmology
from ..numerics.arrays import Array
from ..numerics.quadrature import gauss_hermite
from .concentration_priors import MeanConcentration
from .halo import projected, reduced
from .halo_profile import HaloProfile
from .miscentring import Miscentring
from .nfw_profile import NFW
from .profiles import ProfileSet
from .sources import efficiency, full_efficiency

# Lenses are taken a few at a time, so that the arrays stay in the processor's cache.
_CELLS_AT_ONCE = 32_000
_MEMBERS, _LN_WEIGHTS = gauss_hermite(5)


@dataclass(frozen=True, eq=False)
class Lenses:
    """The profiles that haloes would give at the places of the lenses in `data`, at a `cosmo`.

    Masses and concentrations have the given `definition`. The scale of any `miscentring` is an
    angle in radians, with one entry for each lens. `two_halo`, `halo_profile` and `mass_spread`
    are as in `ShearLikelihood`, but the last must be an array by lens.
    """

    data: ProfileSet
    cosmo: Cosmology
    definition: MassDefinition
    miscentring: Miscentring | None = None
    two_halo: bool = False
    halo_profile: HaloProfile = NFW
    mass_spread: Array | None = None

    @cached_property
    def _geometry(self) -> Array:
        z, sources = self.data.z, self.data.sources
        if sources is None:
            strength = full_efficiency(z, self.cosmo), np.zeros(len(z))
        else:
            strength = efficiency(z, sources, self.cosmo)
        return np.array([z, self.cosmo.angular_diameter_distance(z), *strength])[..., None, None]

    def _members(
        self, lens: Array, ln_mass: Array, concentration: Array, mean: MeanConcentration | None
    ) -> tuple[Array, Array]:
        """Spread each stack's mean mass into log-normal members, along its last axis.

        Their concentrations keep the proportions of the relation `mean`.
        """
        spread = np.asarray(self.mass_spread)[lens, None, None]
        # The mean mass itself comes last.
        members = np.dstack([ln_mass[..., None] + spread * (_MEMBERS - spread / 2), ln_mass])
        members = members.clip(*np.log(MASS_RANGE)).reshape(len(lens), -1)
        z, mean = self.data.z[lens, None], mean or MeanConcentration(1.0)
        c = mean.adjusted(members, z, *mean.of_model(np.exp(members), z, self.definition.name)[:2])
        members, c = (each.reshape(*ln_mass.shape, -1) for each in (members, c))
        c = concentration[..., None] * c / c[..., -1:]
        return members[..., :-1].reshape(len(lens), -1), c[..., :-1].reshape(len(lens), -1)

    def _shear(
        self,
        lens: Array,
        angle: Array,
        ln_mass: Array,
        concentration: Array,
        mean: MeanConcentration | None,
    ) -> Array:
        """Return the reduced shear by (row, angle, node), for masses and c by (row, node)."""
        z, distance, *strength = self._geometry[:, lens]
        offsets = self.miscentring
        if offsets is not None:
            offsets = replace(offsets, scale=np.asarray(offsets.scale)[lens, None, None] * distance)
        if self.mass_spread is not None:
            ln_mass, concentration = self._members(lens, ln_mass, concentration, mean)
        halo = ln_mass[:, None], concentration[:, None], z, self.cosmo, self.definition
        radius = angle[..., None] * distance
        sigma, delta_sigma = projected(self.halo_profile, radius, *halo, offsets, self.two_halo)
        if self.mass_spread is not None:
            # Weighting Sigma by the shear makes the reduced shear right to first order in kappa.
            shape, weights = (*angle.shape, -1, len(_MEMBERS)), np.exp(_LN_WEIGHTS)
            product = (sigma * delta_sigma).reshape(shape) @ weights
            delta_sigma = delta_sigma.reshape(shape) @ weights
            sigma = product / delta_sigma
        return reduced(delta_sigma, sigma, *strength)

    def signal(
        self, lens: int, ln_mass: float, concentration: float, mean: MeanConcentration | None = None
    ) -> Array:
        """Model what is measured at each point of one lens, in the unit of its data.

        `lens` is its index. `ln_mass` and `concentration` are ln(M / Msun) and c of the halo that
        lensing sees. `mean` says how c changes between the members of a stack, if it does.
        """
        angle, average = self.data.profiles[lens].nodes()
        halo = np.array([[ln_mass]]), np.array([[concentration]])
        return self._shear(np.array([lens]), angle[None], *halo, mean)[0, :, 0] @ average

    def chi2(
        self,
        lens: Array,
        ln_mass: Array,
        concentration: Array,
        mean: MeanConcentration | None = None,
    ) -> Array:
        """Compare many haloes with the data. `lens` says which lens each row is for.

        The other arguments are as for `signal`, but have the shape (row, node), as the result does.
        """
        result, data = np.empty(ln_mass.shape), self.data
        for number, block in enumerate(data.blocks):
            rows = np.flatnonzero(data.block_of[lens] == number)
            size = max(_CELLS_AT_ONCE // (ln_mass.shape[1] * block.angle.shape[1]), 1)
            for start in range(0, len(rows), size):
                some = rows[start : start + size]
                place, haloes = data.place_of[lens[some]], (ln_mass[some], concentration[some])
                shear = self._shear(lens[some], block.angle[place], *haloes, mean)
                residual = block.operator[place].swapaxes(1, 2) @ shear
                residual -= block.whitened[place, :, None]
                result[some] = np.einsum("ijk,ijk->ik", residual, residual)
        return result
