"""The Cobaya likelihood of measured concentrations."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from cobaya.typing import InfoDict

from cobaya_cmemu.io.catalogue import read_concentrations
from cobaya_cmemu.io.mock_files import MockFiles
from cobaya_cmemu.lensing.concentration_likelihood import (
    ConcentrationLikelihood,
    ConcentrationPoint,
)
from cobaya_cmemu.observables.measurements import Measurements

from .base import ClusterLikelihood
from .options import reading_options


class ClusterConcentrations(ClusterLikelihood[ConcentrationPoint]):
    """Measured cluster concentrations, against the emulated c(M, z) and its Gaussian scatter."""

    def set_up(self) -> None:
        """Read the catalogue."""
        options = self.options("catalogue")
        measured = read_concentrations(**reading_options(options))
        self.likelihood = ConcentrationLikelihood(*measured, options.get("c_errors", "gaussian"))

    def get_requirements(self) -> InfoDict:
        """Ask Cobaya for the c(M, z) relation, and for its model."""
        return {"concentration_relation": None, "concentration_model": None}

    def get_can_support_params(self) -> list[str]:
        """Tell Cobaya that the relation may be tilted, and its scatter given."""
        return [self.parameter_prefix + name for name in ("c_scatter", "c_slope", "c_evolution")]

    def check_run(self) -> None:
        """Refuse a concentration model that lacks these clusters."""
        clusters = self.likelihood.clusters
        mass = clusters.mass(0.7)
        self._require_concentrations(clusters.z, clusters.mdef[0], mass, mass)

    def point(self, params: Mapping[str, float]) -> ConcentrationPoint:
        """Return the arguments of `ConcentrationLikelihood.ln_likelihood`."""
        relation = self.provider.get_concentration_relation()
        return ConcentrationPoint(relation, **self._unprefixed(params))

    def logp(self, _derived: dict[str, float] | None = None, **params: float) -> float:
        """Return ln L."""
        return self.likelihood.ln_likelihood(*self.point(params))

    def write_mock(
        self, files: MockFiles, stem: Path, rng: np.random.Generator, drawn: dict[str, Measurements]
    ) -> InfoDict:
        """Draw a new concentration for each cluster."""
        c, error = self.likelihood.mock(self.current_point(), rng)
        measured = {"c": c, "c_err": error, "correlation": self.likelihood.correlation}
        columns = self.likelihood.clusters.columns() | measured
        return {"catalogue": files.table([columns], Path(f"{stem}.csv"))}
