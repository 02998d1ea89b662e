"""The halo mass function at one point of a chain."""

import copy
import math
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from .. import concentration
from ..concentration import ConcentrationRelation
from ..concentration.mass_definitions import MassDefinition, mass_definition
from ..cosmology import Cosmology
from ..numerics.arrays import Array, ArrayLike, in_chunks
from ..numerics.caching import RecentResults
from .factor import ERROR_TERMS, AbundanceFactor, Peaks
from .gaussian import GaussianAbundance, GaussianTable
from .model import MassFunctionModel
from .non_gaussianity import NEAR_FLOOR


class HaloAbundance:
    """The mass function: a Gaussian fit at one cosmology, times a factor that is cheap to change.

    Parameters
    ----------
    cosmo : Cosmology
        The cosmology.
    choices : MassFunctionModel, optional
        The fit and its correction for f_NL.
    concentration_model : callable
        It takes the cosmology and gives a `ConcentrationRelation`. It is called only if masses
        must be converted: to a definition that the fit has or, for f_NL, to virial masses.
    factor : AbundanceFactor, optional
        f_NL and the other parameters of the mass function, which are 0 by default.

    Raises
    ------
    InputError
        If the choices would ignore one of the cosmology's parameters. A cosmology outside the
        fit's range gives `OutOfRange`.
    """

    def __init__(
        self,
        cosmo: Cosmology,
        choices: MassFunctionModel | None = None,
        concentration_model: Callable[[Cosmology], ConcentrationRelation] = concentration.relation,
        factor: AbundanceFactor | None = None,
    ) -> None:
        self.cosmo, self.choices = cosmo, choices or MassFunctionModel()
        self.factor = factor or AbundanceFactor()
        self.gaussian = GaussianAbundance(cosmo, self.choices, concentration_model)
        self._tables = RecentResults(self.gaussian.table, 8)

    @property
    def relation(self) -> ConcentrationRelation:
        """The c(M, z) relation with which masses are converted."""
        return self.gaussian.relation

    def with_factor(self, factor: AbundanceFactor) -> "HaloAbundance":
        """Return the mass function for another `AbundanceFactor`, which shares these tables."""
        other = copy.copy(self)
        other.factor = factor
        return other

    def with_parameters(self, **parameters: float) -> "HaloAbundance":
        """Return the mass function with some `parameters` of its factor changed, such as f_NL."""
        return self.with_factor(replace(self.factor, **parameters))

    @property
    def error_widths(self) -> list[float]:
        """The widths of the `ERROR_TERMS`, with 0 for any that is given or is taken as exact."""
        widths = zip(ERROR_TERMS, self.choices.fit.error, strict=True)
        unknown = self.choices.model_error
        return [x * (unknown and getattr(self.factor, name) is None) for name, x in widths]

    def with_error(self, terms: Iterable[float]) -> "HaloAbundance":
        """Return the mass function with some values added to its three `ERROR_TERMS`."""
        pairs = zip(ERROR_TERMS, terms, strict=True)
        return self.with_parameters(**{k: (getattr(self.factor, k) or 0) + x for k, x in pairs})

    def dn_dlnM(
        self, mass: ArrayLike, z: ArrayLike, mdef: str = "vir", f_NL: float | None = None
    ) -> Array:
        """Compute the number of haloes per comoving Mpc^3 and unit ln M.

        The masses are in Msun, and the arguments are as for the function `dn_dlnM`. An `f_NL`
        takes the place of the factor's own.
        """
        abundance = self if f_NL is None else self.with_parameters(f_NL=f_NL)
        return np.exp(abundance.ln_dn_dlnM(mass, z, mdef))

    def ln_dn_dlnM(self, mass: ArrayLike, z: ArrayLike, mdef: str = "vir") -> Array:
        """Return the logarithm of `dn_dlnM`, which stays finite for the rarest haloes."""

        def at(ln_mass: Array, ln1pz: Array) -> Array:
            return self.ln_density(self._peaks(ln_mass, ln1pz, mdef))

        return in_chunks(at, *self.cosmo.logarithms(mass, z))

    def ln_density(self, peaks: Peaks) -> Array:
        """Return ln dn/dln M, with n per comoving Mpc^3, for haloes read from a `table`."""
        return peaks.ln_gaussian + self.factor.ln_factor(peaks)

    def table(self, z: tuple[float, ...], definition: MassDefinition) -> GaussianTable:
        """Tabulate the Gaussian fit at some redshifts. Asking again gives the same table."""
        return self._tables(z, definition, self._to_virial(definition))

    def near_floor(self, mass: ArrayLike, z: ArrayLike, mdef: str) -> bool:
        """Say whether the floor of a linear correction has removed over half of any such haloes.

        For a negative f_NL that correction falls to zero haloes, which simulations do not. The
        arguments are as for `dn_dlnM`.
        """
        if not (self.choices.correction.floored and self.factor.f_NL < 0):
            return False
        ln_factor = self.factor.ln_of_f_NL(self._peaks(*self.cosmo.logarithms(mass, z), mdef))
        return bool((ln_factor < math.log(NEAR_FLOOR)).any())

    def _to_virial(self, definition: MassDefinition) -> bool:
        return self.factor.f_NL != 0 and self.choices.lacks_virial_mass(definition)

    def _peaks(self, ln_mass: Array, ln1pz: Array, mdef: str) -> Peaks:
        definition = mass_definition(mdef)
        return self.gaussian.at(ln_mass, ln1pz, definition, self._to_virial(definition))
