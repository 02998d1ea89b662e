"""The Cobaya theory of the halo mass function."""

from dataclasses import fields, replace
from pathlib import Path
from typing import ClassVar

import numpy as np
from cobaya.typing import InfoDict

from ..concentration.mass_definitions import mass_definition
from ..cosmology import Cosmology
from ..cosmology.standard import typical_cosmology
from ..errors import InputError
from ..mass_function import AbundanceFactor, HaloAbundance, MassFunctionModel
from ..mass_function.own_fit import own_fit, own_function
from ..numerics.arrays import Array, ArrayLike
from ..numerics.caching import RecentResults
from ..user_functions import UserFunction
from .component import Component, Options, explained


class MassFunction(Component):
    """The halo mass function, with its correction for local f_NL."""

    model: str
    non_gaussianity: str
    skewness: str
    model_error: bool
    _needs = "a cosmology and, to convert masses, cobaya_cmemu.Concentration in the theory block"
    _recorded_options: ClassVar[tuple[str, ...]] = ("model", "non_gaussianity", "model_error")

    def factor_class(self) -> type[AbundanceFactor]:
        """Return the dataclass whose fields are our parameters. A subclass may name its own."""
        return AbundanceFactor

    @staticmethod
    def _own_function(options: Options) -> UserFunction | None:
        named = isinstance(model := options["model"], str) and model.isidentifier()
        return None if named else own_function(model, options.get("python_path"))

    @classmethod
    def data_files(cls, options: Options) -> list[Path]:
        """Return the file that defines a user's own model."""
        own = cls._own_function(options)
        return own.source_files if own else []

    def set_up(self) -> None:
        """Check the options."""
        function = self._own_function(vars(self))
        self._own_parameters = dict(function.parameters if function else ())
        # Until a point gives them, the parameters of a user's model need only exist.
        shape = self.non_gaussianity, self.skewness, self.model_error
        self.choices = MassFunctionModel(
            function or self.model, *shape, dict.fromkeys(self._own_parameters, 1.0)
        )
        self.provides = [*getattr(self, "provides", ()), "halo_abundance"]
        # A step in f_NL then shares the tables of its cosmology.
        self._gaussian = RecentResults(self._make_abundance, 4)

    def get_can_support_params(self) -> list[str]:
        """Tell Cobaya that each parameter of the factor, and of a user's model, may be given."""
        return [*(field.name for field in fields(self.factor_class())), *self._own_parameters]

    def get_requirements(self) -> InfoDict:
        """Ask Cobaya for the cosmology, and for c(M, z) in case a mass must be converted."""
        return {"cosmology": None, "concentration_model": {"if_used": True}}

    def must_provide(self, **requirements: InfoDict | None) -> InfoDict:
        """Check a requirement that says which `mdef` it will ask for, and at which `z`."""
        super().must_provide(**requirements)
        asked = [options for options in requirements.values() if options]
        with explained(self.log):
            converts = [self.converts(**options) for options in asked]
        z_max = max((np.max(options.get("z", 0)) for options in asked), default=0)
        needs: InfoDict = {"cosmology": {"z": z_max}}
        return needs | ({"concentration_relation": None} if any(converts) else {})

    def converts(self, mdef: str | list[str] = "vir", z: ArrayLike = 0.0) -> bool:
        """Say whether these definitions of mass need c(M, z), and refuse a z that the fit lacks."""
        if np.max(z) > (z_max := self.choices.fit.z_range[1]):
            raise InputError(
                f"z = {np.max(z):g} is outside the range of {self.choices.description}, up to "
                f"{z_max:g}. Use lower redshifts, or another model, such as castro23."
            )
        definitions = map(mass_definition, np.atleast_1d(mdef).tolist())
        return any(self.choices.converts(d, typical_cosmology(), np.log1p(z)) for d in definitions)

    def check_run(self) -> None:
        """Refuse a model that no point of the run suits."""
        self._run.require_reachable(self.choices.fit.ranges, self.choices.description)
        self.choices.require_modelled(self._run.extensions())
        self._concentrations = self.provider.get_concentration_model()
        self._factor_names = {field.name for field in fields(self.factor_class())}
        if self._own_parameters:
            given = dict.fromkeys(self._own_parameters.keys() & self._run.bounds.keys(), 1.0)
            own_fit(own_function(self.choices.model), given)

    def require_unchanged(self) -> None:
        """Refuse a subclass whose `get_mass_function` the likelihoods would ignore."""
        remedy = "Subclass AbundanceFactor, and return that class from factor_class."
        self.require_own("get_mass_function", MassFunction, remedy)

    def _make_abundance(self, cosmo: Cosmology, *own: tuple[str, float]) -> HaloAbundance:
        choices = replace(self.choices, parameters=dict(own)) if own else self.choices
        return HaloAbundance(cosmo, choices, self._concentrations.relation_at)

    def compute(self, state: InfoDict, **params: float) -> None:
        """Pair the Gaussian mass function of this cosmology with the factor of these parameters."""
        if params.get("f_NL_running") == 0 and self._run.varies("f_NL_running"):
            # The skewness must come from the bispectrum all along a chain in which it runs.
            params["f_NL_running"] = 1e-12
        own = (each for each in params.items() if each[0] in self._own_parameters)
        factor = self.factor_class()(**{k: x for k, x in params.items() if k in self._factor_names})
        state["abundance"] = self._gaussian(self.provider.get_cosmology(), *own).with_factor(factor)

    def get_halo_abundance(self) -> HaloAbundance:
        """Return the mass function at the current point, which carries f_NL in its `factor`."""
        return self.current_state["abundance"]

    def get_mass_function(self, mass: ArrayLike, z: ArrayLike, mdef: str = "vir") -> Array:
        """Give the number of haloes per comoving Mpc^3 and unit ln M.

        The masses are in Msun, and the arguments are as for `mass_function.dn_dlnM`. Under
        `outside: reject`, a mass or redshift that the models lack raises `OutOfRange`.
        """
        density = self.evaluate_product(self.get_halo_abundance().dn_dlnM, mass, z, mdef)
        if not self._concentrations.chosen and self.converts(mdef, z):
            with explained(self.log):
                raise InputError(
                    f"{self.choices.description.capitalize()} has no fit in this definition, and "
                    "converts masses with c(M, z). Add cobaya_cmemu.Concentration to the theory "
                    "block."
                )
        return density
