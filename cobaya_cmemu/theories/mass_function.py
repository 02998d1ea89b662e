"""The Cobaya theory of the halo mass function."""

from typing import Any, ClassVar

import numpy as np

from .. import concentration
from ..concentration import ConcentrationRelation
from ..concentration.mass_definitions import mass_definition
from ..cosmology import Cosmology
from ..cosmology.standard import typical_cosmology
from ..errors import InputError, number
from ..mass_function import HaloAbundance, MassFunctionModel
from ..mass_function.multiplicity import MULTIPLICITIES
from ..numerics.arrays import Array, ArrayLike
from ..numerics.caching import RecentResults
from .component import Component, explained


class MassFunction(Component):
    """The halo mass function, with its correction for local f_NL."""

    model: str
    non_gaussianity: str
    skewness: str
    _needs = "a cosmology and, to convert masses, cobaya_cmemu.Concentration in the theory block"
    _same_model_since = "0.3.0"
    _recorded_options: ClassVar[tuple[str, ...]] = ("model", "non_gaussianity")

    def set_up(self) -> None:
        """Check the options."""
        self.choices = MassFunctionModel(self.model, self.non_gaussianity, self.skewness)
        # A step in f_NL then hands on the same object, and likelihoods can keep their tables.
        self._abundance = RecentResults(self._make_abundance, 4)

    def get_requirements(self) -> dict[str, Any]:
        """Ask Cobaya for the cosmology, and for any c(M, z) in case a mass must be converted."""
        self._concentration = self._theory_with("concentration_model")
        if_used = {"concentration_relation": {"if_used": True}} if self._concentration else {}
        return {"cosmology": None} | if_used

    def must_provide(self, **requirements: Any) -> dict[str, Any]:
        """Check a requirement that says which `mdef` it will ask for, and at which `z`."""
        super().must_provide(**requirements)
        with explained(self.log):
            converts = [self.converts(**options) for options in requirements.values() if options]
        return {"concentration_relation": None} if any(converts) else {}

    def converts(self, mdef: str | list[str] = "vir", z: ArrayLike = 0.0) -> bool:
        """Say whether some masses need concentrations, in a typical cosmology.

        Parameters
        ----------
        mdef : str or list of str
            Their definitions.
        z : array_like
            Their redshifts.

        Returns
        -------
        bool

        Raises
        ------
        InputError
            If the fit lacks one of the redshifts.
        """
        if np.max(z) > (z_max := MULTIPLICITIES[self.model].z_max):
            raise InputError(
                f"z = {np.max(z):g} is outside the range of the {self.model} mass function, 0 to "
                f"{z_max:g}. Use lower redshifts, or another model, such as castro23."
            )
        definitions = map(mass_definition, np.atleast_1d(mdef).tolist())
        return any(self.choices.converts(d, typical_cosmology(), np.log1p(z)) for d in definitions)

    def check_run(self) -> None:
        """Refuse a model that no point of the run suits."""
        self._require_reachable(
            MULTIPLICITIES[self.model].ranges, f"the {self.model} mass function"
        )
        self.choices.require_modelled(self._run_extensions())

    def _make_abundance(self, cosmo: Cosmology) -> HaloAbundance:
        return HaloAbundance(cosmo, self.choices, self._relation)

    def _relation(self, cosmo: Cosmology) -> ConcentrationRelation:
        if self._concentration is None:
            return concentration.relation(cosmo)
        return self._concentration.relation_at(cosmo)

    def _require_own_definition(self, mdef: str, z: ArrayLike) -> None:
        if self.choices.converts(mass_definition(mdef), typical_cosmology(), np.log1p(z)):
            raise InputError(
                f"The {self.model} mass function has no fit in this mass definition, and converts "
                "masses with c(M, z). Add cobaya_cmemu.Concentration to the theory block."
            )

    def uses_concentrations(self, mdef: str, z: ArrayLike) -> bool:
        """Say whether the run's Concentration converts these masses, for the fit or for f_NL."""
        skewed = any(self._input_bounds()["f_NL"])
        for_f_NL = skewed and self.choices.lacks_virial_mass(mass_definition(mdef))
        return self._concentration is not None and (for_f_NL or self.converts(mdef, z))

    def compute(self, state: dict[str, Any], **params: float) -> None:
        """Pair the mass function of this cosmology with f_NL."""
        abundance = self._abundance(self.provider.get_cosmology())
        state["abundance"] = abundance, number("f_NL", params["f_NL"])

    def get_halo_abundance(self) -> tuple[HaloAbundance, float]:
        """Return the immutable part that does not depend on f_NL, and f_NL."""
        return self.current_state["abundance"]

    def get_mass_function(self, mass: ArrayLike, z: ArrayLike, mdef: str = "vir") -> Array:
        """Give dn/dln M.

        Parameters
        ----------
        mass : array_like
            In Msun.
        z : array_like
            Redshifts, which broadcast with `mass`.
        mdef : str
            The definition of the mass.

        Returns
        -------
        ndarray
            Haloes per comoving Mpc^3 and unit ln M.

        Raises
        ------
        OutOfRange
            Under `outside: reject`, for a mass or redshift that the models lack.
        """
        abundance, f_NL = self.get_halo_abundance()
        if self._concentration is None:
            self.evaluate_product(self._require_own_definition, mdef, z)
        return self.evaluate_product(abundance.dn_dlnM, mass, z, mdef, f_NL)
