"""The Cobaya likelihood of a survey's detections, ranked by their own signal."""

from typing import ClassVar

from cobaya_cmemu.clusters.detections import SignalConventions, SignalParameters
from cobaya_cmemu.errors import InputError
from cobaya_cmemu.extremes import DetectionsLikelihood
from cobaya_cmemu.extremes.survey import redshift_windows
from cobaya_cmemu.files import existing_file
from cobaya_cmemu.io.detections import read_detections, read_fields
from cobaya_cmemu.mass_function import MassFunctionModel

from .base import build_from
from .counts import SurveyLikelihood
from .installing import InstallsItsDataset


class ExtremeDetections(InstallsItsDataset, SurveyLikelihood):
    """The exact likelihood of a survey's strongest detections, or of all above a threshold."""

    _relation = SignalParameters
    _recorded_options: ClassVar[tuple[str, ...]] = ("z_scatter", "z_limit")
    _file_options: ClassVar[tuple[str, ...]] = ("catalogue", "fields")
    _options_of_the_files: ClassVar[tuple[str, ...]] = ("columns", "field_columns", "area_deg2")

    def set_up(self) -> None:
        """Read the detections and the fields."""
        options = self.options("z_edges", *(() if self.dataset else ("catalogue",)))
        if ("fields" in options) == ("area_deg2" in options):
            raise InputError("Give either a table of fields or, for a uniform survey, area_deg2.")
        if self.dataset:
            (options["catalogue"],) = self._downloaded_files()
        self._require_inside_dataset(redshift_windows(options["z_edges"])[0])
        self._require_fair_selection("signal")
        fields = options.get("area_deg2")
        if fields is None:
            fields = read_fields(options["fields"], options.get("field_columns"))
        self.detections = read_detections(
            existing_file(options["catalogue"], "catalogue"),
            fields,
            build_from(SignalConventions, options),
            columns=options.get("columns"),
            select=options.get("select"),
            z_scatter=options.get("z_scatter"),
            z_limit=options.get("z_limit"),
        )
        self.definitions = [self.detections.mdef]

    def build(self, choices: MassFunctionModel, z_max: float) -> DetectionsLikelihood:
        """Return the library's likelihood, for the run's `choices` of mass function."""
        options = self.options()
        cuts = options["z_edges"], options.get("threshold"), options.get("top")
        return DetectionsLikelihood(
            self.detections,
            *cuts,
            choices,
            options["sample_variance"],
            z_scatter=options.get("z_scatter"),
            z_limit=options.get("z_limit"),
            z_max=z_max,
        )
