"""The Cobaya likelihood that stands for the CMB."""

from cobaya.likelihood import Likelihood
from cobaya.typing import InfoDict

from cobaya_cmemu.cosmology import cmb_prior
from cobaya_cmemu.errors import InputError, boolean, positive_parameter
from cobaya_cmemu.theories.component import Component, Options

from .options import parameters_of

_NAMES = ("ombh2", "omch2", "cosmomc_theta", "As", "ns")


class Planck2018Prior(Component, Likelihood):
    """Planck 2018 as a Gaussian in ombh2, omch2, cosmomc_theta, ln As and ns, valid for any w."""

    parameters: bool
    _needs = "the parameters ombh2, omch2 and ns, and FastCosmology or CambCosmology for the rest"
    _same_model_since = "0.2.0"

    @classmethod
    def get_modified_defaults(
        cls, defaults: InfoDict, input_options: Options | None = None
    ) -> InfoDict:
        """Give Cobaya the five parameters, if the option `parameters` asks for them."""
        defaults = super().get_modified_defaults(defaults, input_options)
        if not {**defaults, **(input_options or {})}["parameters"]:
            return defaults
        return defaults | {"params": parameters_of("Planck2018Prior") | defaults.get("params", {})}

    def set_up(self) -> None:
        """Leave any parameters that we brought to the cosmology."""
        if boolean("parameters", self.parameters):
            self.params: InfoDict = {}

    def get_requirements(self) -> InfoDict:
        """Ask Cobaya for the five parameters, whether they are given or derived."""
        return dict.fromkeys(_NAMES)

    def check_run(self) -> None:
        """Refuse parameters that Planck's chain held fixed, and that would move its five."""
        assumed, code = (cmb_prior.NEUTRINO_MASS,) * 2, self._run.boltzmann_code
        changed = list(self._run.extensions())
        if code and (code.extra_args or {}).get("mnu", assumed[0]) != assumed[0]:
            changed.append("mnu")
        if changed:
            raise InputError(
                f"Planck's Gaussian does not hold if {' or '.join(changed)} is changed, since its "
                "chain held that fixed. Remove it from the run, or use Planck's own likelihoods."
            )
        if self._run.bounds.get("mnu", assumed) != assumed:
            self.log.warning("Planck's Gaussian is for mnu = 0.06 eV, and says nothing of mnu.")

    def compute(self, state: InfoDict, **params: float) -> None:
        """Put ln L into Cobaya's `state`."""
        values = (positive_parameter(name, self.provider.get_param(name)) for name in _NAMES)
        state["logp"] = cmb_prior.planck_2018(*values)
