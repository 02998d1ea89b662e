"""What `FastCosmology` and `CambCosmology` share."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from cobaya.typing import InfoDict

from .. import concentration
from ..concentration import ConcentrationModel, ConcentrationRelation
from ..cosmology import Cosmology
from ..mass_function import HaloAbundance
from .component import Component
from .data_component import DataComponent
from .versions import Version

DERIVED = ("H0", "cosmomc_theta", "thetastar", "sigma8", "As", "rdrag", "omegam", "S8")
"""The parameters that can be derived, whichever were given."""


class RunConcentrations(NamedTuple):
    """A run's model of c(M, z), the function that gives its relation, and whether it was chosen."""

    model: ConcentrationModel
    relation_at: Callable[[Cosmology], ConcentrationRelation]
    chosen: bool


class CosmologyTheory(Component):
    """Serves a `Cosmology`, and the parameters that follow from it.

    It also serves the default concentrations and mass function. `Concentration` and `MassFunction`
    take those products over, so a component can require them whether or not the run lists the two.
    """

    _required_params: frozenset[str] = frozenset()

    def must_provide(self, **requirements: InfoDict | None) -> InfoDict | None:
        """Note the parameters that others require, whether or not the run lists them."""
        super().must_provide(**requirements)
        self._required_params |= requirements.keys() & DERIVED
        return None

    def _store(self, state: InfoDict, cosmo: Cosmology) -> None:
        state["cosmology"] = cosmo
        for name in self._required_params | self._run.carried_over.intersection(DERIVED):
            # As a derived parameter, camb gives 100 times the thetastar that it takes.
            state["derived"][name] = getattr(cosmo, name) * (100 if name == "thetastar" else 1)

    def get_cosmology(self) -> Cosmology:
        """Return the immutable `Cosmology` at the current point."""
        return self.current_state["cosmology"]

    def get_concentration_model(self) -> RunConcentrations:
        """Return the default concentrations."""
        return RunConcentrations(concentration.load_model(), concentration.relation, False)

    def get_halo_abundance(self) -> HaloAbundance:
        """Return the default mass function, with f_NL = 0."""
        return HaloAbundance(self.get_cosmology())

    def get_version(self) -> str:
        """Record the run's cluster likelihoods too, since `post:` is shown only the theories."""
        running = self._run.components(DataComponent) if self.provider else ()
        entries = {each.get_name(): each.entry() for each in running}
        likelihoods = self.likelihoods_of_chain() | entries
        return str(replace(Version.read(self.version), likelihoods=likelihoods))

    def likelihoods_of_chain(self) -> dict[str, InfoDict]:
        """Return the entries of the cluster likelihoods of the stored chain, if there is one."""
        return self._recorded.likelihoods
