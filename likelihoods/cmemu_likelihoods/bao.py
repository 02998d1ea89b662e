"""Likelihoods of baryon acoustic oscillations that need no download."""

from typing import ClassVar

from cobaya.likelihood import Likelihood
from cobaya.likelihoods.bao.sixdf_2011_bao import sixdf_2011_bao
from cobaya.typing import InfoDict

from cobaya_cmemu.cosmology.bao import DESI_REDSHIFTS, desi_dr2


class DesiDr2(Likelihood):
    """All the BAO distances of DESI DR2, as in Cobaya's `bao.desi_dr2`."""

    speed = 20_000
    stop_at_error = True

    def get_requirements(self) -> InfoDict:
        """Ask Cobaya for the distances and the sound horizon."""
        at_samples = {"z": DESI_REDSHIFTS}
        return {"angular_diameter_distance": at_samples, "Hubble": at_samples, "rdrag": None}

    def logp(self, **params: float) -> float:
        """Return ln L."""
        distance = self.provider.get_angular_diameter_distance(DESI_REDSHIFTS)
        hubble = self.provider.get_Hubble(DESI_REDSHIFTS)
        return desi_dr2(distance, hubble, self.provider.get_param("rdrag"))


class Sixdf(sixdf_2011_bao):
    """The BAO distance of the 6dF Galaxy Survey, as in Cobaya's `bao.sixdf_2011_bao`."""

    install_options: ClassVar[dict[str, str]] = {}
    path = "."
