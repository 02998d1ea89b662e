"""Published c(M) fits: those of colossus, and Neto et al. (2007)."""

import math
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from ..cosmology import Cosmology
from ..errors import Range
from ..numerics.arrays import Array
from . import colossus_interface
from .base import ConcentrationModel, ConcentrationRelation
from .mass_definitions import M200C, MassDefinition, mass_definition
from .real_clusters import error_of_real_clusters

NOMINAL_ERROR = 0.1
"""These fits come with no error model. This is a convention, near their mutual spread."""

# colossus's bullock01 already has the K = 3.85 and F = 0.01 of Maccio et al. (2008).
_ALIASES = {"bullock_maccio": "bullock01"}
# Fits in mass and redshift alone, which claim no dependence on the spectrum.
_FIXED_FITS = ("neto07", "duffy08", "klypin11", "dutton14")
_NETO_MASS_RANGE = (1e12, 1e15)
"""In Msun/h."""


@dataclass(frozen=True, eq=False)
class _PublishedFit(ConcentrationRelation):
    def fractional_error(self, ln_mass: Array, ln1pz: Array) -> Array:
        return np.hypot(NOMINAL_ERROR, error_of_real_clusters(self.cosmo, ln_mass, ln1pz))


@dataclass(frozen=True, eq=False)
class _Colossus(_PublishedFit):
    # colossus has its own spectrum, and says itself where each model holds.
    mass_range: ClassVar[Range] = (1e-12, 1e18)
    model: str
    colossus_cosmology: "colossus_interface.ColossusCosmology"

    def _evaluate(self, ln_mass: Array, ln1pz: Array, mdef: str) -> tuple[Array, Array]:
        return colossus_interface.concentrations(
            self.colossus_cosmology, self.model, np.exp(ln_mass), np.expm1(ln1pz), mdef
        )

    def ln_c(self, ln_mass: Array, ln1pz: Array, definition: MassDefinition) -> Array:
        return np.log(self._evaluate(ln_mass, ln1pz, definition.name)[0])

    def covers(self, ln_mass: Array, ln1pz: Array, definition: MassDefinition) -> Array:
        return self._evaluate(ln_mass, ln1pz, definition.name)[1]

    def describe_mass_range(self) -> str:
        return "the masses and redshifts that colossus marks as valid"


@dataclass(frozen=True, eq=False)
class _Neto(_PublishedFit):
    """The power law c200c = 4.67 (M200c / 1e14 Msun/h)^-0.11, at z = 0 only.

    The abstract of Neto et al. (2007) gives its range: three decades of mass, up to 1e15 Msun/h.
    """

    def ln_c(self, ln_mass: Array, ln1pz: Array, definition: MassDefinition) -> Array:
        # The last term only broadcasts the result with the redshifts.
        return math.log(4.67) - 0.11 * (ln_mass + math.log(self.cosmo.h / 1e14)) + 0 * ln1pz

    def covers(self, ln_mass: Array, ln1pz: Array, definition: MassDefinition) -> Array:
        low, high = np.log(_NETO_MASS_RANGE) - math.log(self.cosmo.h)
        # The margin lets a mass on the edge survive rounding.
        return (ln_mass > low - 1e-5) & (ln_mass < high + 1e-5)

    def describe_mass_range(self) -> str:
        return "{:g} to {:g} Msun/h (200c)".format(*_NETO_MASS_RANGE)


def names() -> list[str]:
    """List the names that `model` accepts."""
    return ["neto07", *_ALIASES, *colossus_interface.models()]


def _relation(name: str, cosmo: Cosmology) -> ConcentrationRelation:
    """Give the relation of one of `names` at a cosmology."""
    if name == "neto07":
        return _Neto(name, cosmo, (M200C,), (0.0, 0.0))
    model = _ALIASES.get(name, name)
    own = sorted(colossus_interface.models()[model], key=lambda mdef: mdef != "200c")
    theirs = colossus_interface.make_cosmology(cosmo, model)
    definitions = tuple(map(mass_definition, own))
    return _Colossus(name, cosmo, definitions, cosmo.background_z_range, model, theirs)


def model(name: str) -> ConcentrationModel:
    """Make the model of the published fit that has one of `names`."""
    needs_spectrum = name not in _FIXED_FITS
    return ConcentrationModel(name, partial(_relation, name), ignores_extensions=needs_spectrum)
