"""The Cobaya theory of the halo concentration."""

from pathlib import Path

from cobaya.typing import InfoDict

from .. import concentration
from ..concentration import ConcentrationRelation
from ..cosmology import Cosmology
from ..numerics.arrays import Array, ArrayLike
from ..numerics.caching import RecentResults
from .component import Component, Options
from .cosmology_theory import RunConcentrations
from .data_component import DataComponent


class Concentration(Component):
    """The halo concentration c(M, z), after Kwan et al. (2013).

    The default `extended` model is fitted to the Dark Quest simulations, and normalised to
    Child et al. (2018). `coyote` has the design and method of Kwan et al., but its training
    targets are reconstructed: they are not the authors' measurements.
    """

    model: str
    _needs = "cobaya_cmemu.FastCosmology or CambCosmology in the theory block"
    _always_used = False

    @classmethod
    def data_files(cls, options: Options) -> list[Path]:
        """Return the model's files."""
        return concentration.data_files(options["model"])

    def set_up(self) -> None:
        """Load the model."""
        self.concentration_model = concentration.load_model(self.model)
        self.provides = [*getattr(self, "provides", ()), "concentration_model"]
        self._relation = RecentResults(self.concentration_model, 4)

    def get_requirements(self) -> InfoDict:
        """Ask Cobaya for the cosmology."""
        return {"cosmology": None}

    def must_provide(self, **requirements: InfoDict | None) -> None:
        """Note whether c(M, z) is always used. If not, its range must not cut the run."""
        super().must_provide(**requirements)
        self._always_used |= not all((each or {}).get("if_used") for each in requirements.values())

    def check_run(self) -> None:
        """Refuse a model that no point of the run suits."""
        # So that asking for `concentration` alone opens all three getters.
        if self.provider.requirement_providers.get("concentration") is self:
            for product in ("concentration_scatter", "concentration_error"):
                self.provider.requirement_providers.setdefault(product, self)
        if self._run.components(DataComponent):
            self.require_own(
                "get_concentration", Concentration, "Train a model, and name its file."
            )
        if self._always_used:
            model = self.concentration_model
            self._run.require_reachable(model.ranges, model.description)
            model.require_modelled(self._run.extensions())

    def compute(self, state: InfoDict, **params: float) -> None:
        """Check the point against the model's range, if the model is sure to be used."""
        state["cosmology"] = self.provider.get_cosmology()
        if self._always_used:
            self._relation(state["cosmology"])

    def relation_at(self, cosmo: Cosmology) -> ConcentrationRelation:
        """Return the relation at the `Cosmology` `cosmo`, under our `outside` option."""
        return self.evaluate_product(self._relation, cosmo)

    def get_concentration_model(self) -> RunConcentrations:
        """Return the model itself, for components that may need c(M, z) at any point."""
        return RunConcentrations(self.concentration_model, self.relation_at, True)

    def get_concentration_relation(self) -> ConcentrationRelation:
        """Return the immutable relation at the current point, which also converts masses."""
        return self.relation_at(self.current_state["cosmology"])

    def get_concentration(self, mass: ArrayLike, z: ArrayLike, mdef: str = "200c") -> Array:
        """Give the mean concentration, in the definition `mdef` of both the mass and c.

        The masses are in Msun, and the arguments are as for `ConcentrationRelation.mean`. Under
        `outside: reject`, a mass or redshift that the model lacks raises `OutOfRange`.
        """
        return self.evaluate_product(self.get_concentration_relation().mean, mass, z, mdef)

    def get_concentration_scatter(self, mass: ArrayLike, z: ArrayLike, mdef: str = "200c") -> Array:
        """Return the standard deviation of c at fixed mass, c/3. See `get_concentration`."""
        return self.evaluate_product(self.get_concentration_relation().scatter, mass, z, mdef)

    def get_concentration_error(self, mass: ArrayLike, z: ArrayLike, mdef: str = "200c") -> Array:
        """Return the model's error on the mean, in units of c. See `get_concentration`."""
        return self.evaluate_product(self.get_concentration_relation().error, mass, z, mdef)
