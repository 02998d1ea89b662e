"""The Cobaya likelihood of a survey's most massive clusters."""

from typing import ClassVar

import numpy as np

from cobaya_cmemu.clusters.measurements import MassParameters, Measurements
from cobaya_cmemu.extremes import ExtremesLikelihood, Survey
from cobaya_cmemu.io.catalogue import read_catalogue
from cobaya_cmemu.mass_function import MassFunctionModel

from .base import build_from, conventions_from, reading_options
from .counts import SurveyLikelihood


class ExtremeClusters(SurveyLikelihood):
    """The exact extreme-value likelihood (Harrison & Coles 2011) of a survey's largest clusters."""

    _relation = MassParameters
    _recorded_options: ClassVar[tuple[str, ...]] = ("threshold", "check_completeness")

    def set_up(self) -> None:
        """Read the catalogue."""
        options = self.options("catalogue", "area_deg2", "z_edges", "eddington_corrected")
        self.survey, self.conventions = build_from(Survey, options), conventions_from(options)
        self._require_inside_dataset(self.survey.z_edges)
        if self.survey.statistic == "exact":
            self._require_fair_selection("mass")
        self.clusters = read_catalogue(
            **reading_options(options),
            may_be_empty="threshold" in options and "select" not in options,
            errors_optional=self.conventions.intrinsic_scatter > 0,
        )
        self.definitions = sorted(set(self.clusters.mdef.tolist())) or [
            self.clusters.default_scale[0]
        ]

    def build(self, choices: MassFunctionModel, z_max: float) -> ExtremesLikelihood:
        """Return the library's likelihood, for the run's `choices` of mass function."""
        return ExtremesLikelihood(self.clusters, self.survey, self.conventions, choices)

    def _require_reached(self, clusters: Measurements) -> None:
        low, high = np.clip(self._input_bounds()[f"{self.parameter_prefix}mass_bias"], 1e-3, 1e3)
        if len(mass := np.exp(clusters.value)):
            self._require_concentrations(clusters.z, clusters.mdef, mass / high, mass / low)
