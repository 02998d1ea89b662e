"""The Cobaya likelihood of follow-up masses of a survey's clusters."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

import numpy as np
from cobaya.typing import InfoDict

from cobaya_cmemu.errors import InputError
from cobaya_cmemu.io.follow_up import read_follow_up
from cobaya_cmemu.io.mock_files import MockFiles
from cobaya_cmemu.observables.follow_up import FollowUp, FollowUpParameters, among_detections
from cobaya_cmemu.observables.measurements import Measurements
from cobaya_cmemu.observables.true_masses import SurveyPoint
from cobaya_cmemu.surveys.follow_up import FollowUpLikelihood

from .base import ClusterLikelihood
from .extreme_detections import ExtremeDetections
from .options import Names, build_from, conventions_from, reading_options


class ClusterMasses(ClusterLikelihood[SurveyPoint]):
    """Follow-up masses of a survey's clusters, which calibrate the relation of its signal."""

    _needs = "cmemu_likelihoods.ExtremeDetections, and its theories"
    _recorded_options: ClassVar[Names] = ("errors",)

    def set_up(self) -> None:
        """Read the table."""
        options = self.options("catalogue", "errors")
        self._table = read_follow_up(**reading_options(options), errors=options["errors"])
        self.survey: ExtremeDetections
        self._conventions = conventions_from(options | {"eddington_corrected": False})

    def get_requirements(self) -> InfoDict:
        """Ask Cobaya for the mass function that the survey has."""
        return {"halo_abundance": None, "mass_function": None}

    def join_survey(self) -> ExtremeDetections:
        """Find the survey that detected the clusters, and become its next table of masses."""
        if hasattr(self, "survey"):
            return self.survey
        found = []
        for survey in self._neighbours(ExtremeDetections):
            survey.connect(self.provider)
            detections, gaussian = survey.scored, self.errors == "gaussian"
            if table := among_detections(self._table, detections, gaussian, self._conventions):
                found.append((survey, FollowUpLikelihood(table, detections.numbered(table.rows))))
        if not found:
            raise InputError(
                f"None of its clusters, such as {self._table.rows.names[0]}, is among the "
                "detections of an ExtremeDetections. Give both tables names, or ra and dec."
            )
        if len(found) > 1:
            names = " and ".join(each[0].get_name() for each in found)
            raise InputError(
                f"Its clusters are in both {names}. Name all but one in `independent_of`."
            )
        self.survey, self.likelihood = found[0]
        self._chain = self.survey._followed_by = (*self.survey._followed_by, self)
        return self.survey

    def check_run(self) -> None:
        """Join the survey, and refuse masses that another likelihood scores too."""
        self._require_recomputed("ExtremeDetections", "ClusterShear", "ClusterMasses")
        self._share_parameters(self.join_survey(), *self._chain)
        ours = self.likelihood.table
        for other in self._chain[:-1]:
            theirs = other.likelihood.table
            place = theirs.places(ours.rows)
            if (same := (place >= 0) & (theirs.mass[place] == ours.mass)).any():
                raise InputError(
                    f"The mass of {ours.rows.take(same).names[0]} is also scored by "
                    f"{other.get_name()}, so it would count twice. Remove it from one of them."
                )
        self.mpi_info("Scoring %d masses of %s.", len(ours.z), self.survey.get_name())

    def follow_up(self, params: Mapping[str, float]) -> tuple[FollowUp, FollowUpParameters]:
        """Return our table, and its parameters from among some that have their run's names."""
        own = self._unprefixed(self._own_values | dict(params))
        return self.likelihood.table, build_from(FollowUpParameters, own)

    def point(self, params: Mapping[str, float]) -> SurveyPoint:
        """Return the survey's model, with this table and those that are scored before it."""
        point = self.survey.point_at(self.provider.get_halo_abundance(), params)
        return point._replace(follow_ups=tuple(each.follow_up(params) for each in self._chain))

    def logp(self, _derived: dict[str, float] | None = None, **params: float) -> float:
        """Return ln L."""
        return self.likelihood.ln_likelihood(self.point(params))

    def write_mock(
        self, files: MockFiles, stem: Path, rng: np.random.Generator, drawn: dict[str, Measurements]
    ) -> InfoDict:
        """Draw masses for the clusters of the survey's mock."""
        table = self.likelihood.mock(self.current_point(), drawn[self.survey.get_name()], rng)
        return {"catalogue": files.table([table.columns()], Path(f"{stem}.csv"))}
