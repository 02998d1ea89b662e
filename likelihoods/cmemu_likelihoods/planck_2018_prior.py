"""The Cobaya likelihood that stands for the CMB."""

import math
from typing import Any

from cobaya.likelihood import Likelihood

from cobaya_cmemu.cosmology import cmb_prior
from cobaya_cmemu.cosmology.camb_interface import extensions_among
from cobaya_cmemu.errors import InputError, positive_parameter
from cobaya_cmemu.theories.component import Component

_NAMES = ("ombh2", "omch2", "cosmomc_theta", "As", "ns")


class Planck2018Prior(Component, Likelihood):
    """Planck 2018 as a Gaussian in ombh2, omch2, cosmomc_theta, ln As and ns, valid for any w."""

    _needs = (
        "ombh2, omch2 and ns as parameters, and FastCosmology or CambCosmology to derive the rest"
    )

    def get_requirements(self) -> dict[str, Any]:
        """Ask Cobaya for the five parameters, whether they are given or derived."""
        return dict.fromkeys(_NAMES)

    def check_run(self) -> None:
        """Refuse parameters that Planck's chain held fixed, and that would move its five."""
        bounds, boltzmann_code = self._input_bounds(), self._theory_with("extra_args")
        extra_args = (boltzmann_code.extra_args or {}) if boltzmann_code else {}
        bounds = {name: x for name, x in bounds.items() if name not in self._carried_over}
        values = {name: low if low == high else math.nan for name, (low, high) in bounds.items()}
        changed = list(extensions_among(values | extra_args))
        if extra_args.get("mnu", cmb_prior.NEUTRINO_MASS) != cmb_prior.NEUTRINO_MASS:
            changed.append("mnu")
        if changed:
            raise InputError(
                f"Planck's Gaussian does not hold if {' or '.join(changed)} is changed, since its "
                "chain held that fixed. Remove it from the run, or use Planck's own likelihoods."
            )
        if values.get("mnu", cmb_prior.NEUTRINO_MASS) != cmb_prior.NEUTRINO_MASS:
            self.log.warning(
                "Planck's Gaussian is for mnu = 0.06 eV, and says nothing of mnu itself."
            )

    def compute(self, state: dict[str, Any], **params: float) -> None:
        """Put ln L into Cobaya's `state`."""
        values = (positive_parameter(name, self.provider.get_param(name)) for name in _NAMES)
        state["logp"] = cmb_prior.planck_2018(*values)
