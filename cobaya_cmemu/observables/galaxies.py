"""The stellar masses of galaxies, each at the centre of its own halo, as an observable."""

import math
from dataclasses import dataclass
from typing import ClassVar, cast

from ..cosmology import Cosmology
from ..errors import Meaningless
from ..numerics.arrays import Array, ArrayLike
from .catalogue import STELLAR
from .masses import CatalogueMass, MassParameters
from .observable import Labels, PowerLaw


@dataclass(frozen=True, kw_only=True)
class GalaxyParameters(MassParameters):
    """The median share of a halo's baryons that is in stars. `mass_scatter` is its sd in ln."""

    stellar_fraction: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.stellar_fraction <= 1:
            raise Meaningless("stellar_fraction", self.stellar_fraction, (0, 1))


@dataclass(frozen=True, eq=False)
class StellarMass(CatalogueMass):
    """A catalogue mass of stellar_fraction Omega_b / Omega_cb times the halo's virial mass."""

    pivot: ClassVar[tuple[float, float]] = (1e12, 8.0)
    # The shape of the counts, which the guard on thinning tests, hardly depends on this fraction.
    typical: ClassVar[MassParameters] = GalaxyParameters(stellar_fraction=0.2)

    @property
    def labels(self) -> Labels:
        axis = r"observed $M_\star\ [10^{10} M_\odot]$"
        return Labels("stellar mass", "stellar mass", "halo mass [Msun]", axis, 1e10)

    def scaling(self, cosmo: Cosmology, z: Array, parameters: MassParameters) -> PowerLaw:
        share = cast(GalaxyParameters, parameters).stellar_fraction * cosmo.ombh2 / cosmo.omcbh2
        of_halo = super().scaling(cosmo, z, parameters)
        return of_halo._replace(intercept=of_halo.intercept + math.log(share))

    def columns(self, value: Array, error: Array) -> dict[str, ArrayLike]:
        """Return the columns of a catalogue of these galaxies."""
        return super().columns(value, error) | {"mdef": STELLAR}
