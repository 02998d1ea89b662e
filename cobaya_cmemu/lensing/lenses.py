"""The model of a set of lensing profiles at one cosmology."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..concentration.mass_definitions import MassDefinition
from ..cosmology import Cosmology
from ..numerics.arrays import Array
from .halo import projected, reduced
from .halo_profile import HaloProfile
from .miscentring import Miscentring
from .nfw_profile import NFW
from .profiles import ProfileSet
from .sources import efficiency, full_efficiency

# Lenses are taken a few at a time, so that the arrays stay in the processor's cache.
_CELLS_AT_ONCE = 32_000


@dataclass(frozen=True, eq=False)
class Lenses:
    """The profiles that haloes would give at the places of some lenses.

    Attributes
    ----------
    data : ProfileSet
        The measured profiles.
    cosmo : Cosmology
        The trial cosmology.
    definition : MassDefinition
        The definition of the masses and concentrations.
    miscentring : Miscentring, optional
        The offsets, whose scale is an angle in radians, with one entry for each lens.
    two_halo : bool
        Whether to add the surrounding matter.
    halo_profile : HaloProfile
        The shape of the haloes, which is NFW by default.
    """

    data: ProfileSet
    cosmo: Cosmology
    definition: MassDefinition
    miscentring: Miscentring | None = None
    two_halo: bool = False
    halo_profile: HaloProfile = NFW

    @cached_property
    def _geometry(self) -> Array:
        z, sources = self.data.z, self.data.sources
        if sources is None:
            strength = full_efficiency(z, self.cosmo), np.zeros(len(z))
        else:
            strength = efficiency(z, sources, self.cosmo)
        return np.array([z, self.cosmo.angular_diameter_distance(z), *strength])[..., None, None]

    def _shear(self, lens: Array, angle: Array, ln_mass: Array, concentration: Array) -> Array:
        """Return the reduced shear by (row, angle, node), for masses and c by (row, node)."""
        z, distance, *strength = self._geometry[:, lens]
        offsets = self.miscentring
        if offsets is not None:
            offsets = replace(offsets, scale=np.asarray(offsets.scale)[lens, None, None] * distance)
        halo = ln_mass[:, None], concentration[:, None], z, self.cosmo, self.definition
        radius = angle[..., None] * distance
        sigma, delta_sigma = projected(self.halo_profile, radius, *halo, offsets, self.two_halo)
        return reduced(delta_sigma, sigma, *strength)

    def signal(self, lens: int, ln_mass: float, concentration: float) -> Array:
        """Model what is measured of one lens.

        Parameters
        ----------
        lens : int
            The index of the lens.
        ln_mass, concentration : float
            ln(M / Msun) and c of the halo that lensing sees.

        Returns
        -------
        ndarray, shape (point,)
            The signal, in the unit of the lens's data.
        """
        angle, average = self.data.profiles[lens].nodes()
        halo = np.array([[ln_mass]]), np.array([[concentration]])
        return self._shear(np.array([lens]), angle[None], *halo)[0, :, 0] @ average

    def chi2(self, lens: Array, ln_mass: Array, concentration: Array) -> Array:
        """Compare many haloes with the data.

        Parameters
        ----------
        lens : ndarray of int, shape (row,)
            Which lens each row is for.
        ln_mass, concentration : ndarray, shape (row, node)
            ln(M / Msun) and c of the haloes.

        Returns
        -------
        ndarray, shape (row, node)
        """
        result, data = np.empty(ln_mass.shape), self.data
        for number, block in enumerate(data.blocks):
            rows = np.flatnonzero(data.block_of[lens] == number)
            size = max(_CELLS_AT_ONCE // (ln_mass.shape[1] * block.angle.shape[1]), 1)
            for start in range(0, len(rows), size):
                some = rows[start : start + size]
                place = data.place_of[lens[some]]
                shear = self._shear(
                    lens[some], block.angle[place], ln_mass[some], concentration[some]
                )
                residual = block.operator[place].swapaxes(1, 2) @ shear
                residual -= block.whitened[place, :, None]
                result[some] = np.einsum("ijk,ijk->ik", residual, residual)
        return result
