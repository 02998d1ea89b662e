"""The Cobaya likelihood of a survey's detections, ranked by their own signal."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from cobaya.typing import InfoDict

from cobaya_cmemu.errors import InputError
from cobaya_cmemu.io.detections import read_detections, read_fields
from cobaya_cmemu.io.mock_files import MockFiles
from cobaya_cmemu.lensing.shear_likelihood import ShearLikelihood
from cobaya_cmemu.mass_function import MassFunctionModel
from cobaya_cmemu.observables.detections import Detections
from cobaya_cmemu.observables.fields import Fields
from cobaya_cmemu.observables.matching import Listing, best_matches
from cobaya_cmemu.observables.measurements import Measurements
from cobaya_cmemu.observables.signals import Signal
from cobaya_cmemu.surveys.detections import DetectionsLikelihood
from cobaya_cmemu.surveys.windows import redshift_windows

from .counts import SurveyLikelihood
from .options import build_from

if TYPE_CHECKING:
    from .cluster_shear import ClusterShear

# A mock's search for its `top` detections goes down from this signal.
_ABOVE_ALL = 200


class ExtremeDetections(SurveyLikelihood):
    """The exact likelihood of a survey's strongest detections, or of all above a threshold."""

    _recorded_options: ClassVar[tuple[str, ...]] = ("z_scatter", "z_limit", "sample_variance")
    _file_options: ClassVar[tuple[str, ...]] = ("catalogue", "fields")
    _options_of_the_files: ClassVar[tuple[str, ...]] = ("columns", "field_columns", "area_deg2")
    _options_of_real_data: ClassVar[tuple[str, ...]] = (
        *SurveyLikelihood._options_of_real_data,
        "field_columns",
    )

    def signal_class(self) -> type[Signal]:
        """Return the observable by which the survey selects. A subclass may name its own."""
        return Signal

    def set_up(self) -> None:
        """Read the detections and the fields."""
        options = self.options("z_edges", *(() if self.dataset else ("catalogue",)))
        if ("fields" in options) == ("area_deg2" in options):
            raise InputError("Give either a table of fields or, for a uniform survey, area_deg2.")
        if self.dataset:
            (options["catalogue"],) = self._downloaded_files()
        self._require_inside_dataset(redshift_windows(options["z_edges"])[0])
        self._cut = options.get("threshold"), options.get("top")
        signal = build_from(self.signal_class(), options)
        self._definitions, self._relation = [signal.mdef], signal.parameters
        if "fields" in options:
            fields = read_fields(options["fields"], options.get("field_columns"))
        else:
            fields = Fields.uniform(options["area_deg2"])
        if options["catalogue"] is False:
            self.detections = replace(
                Detections.from_arrays([], [], 1), fields=fields, observable=signal
            )
            if self._cut[0] is None:
                self._cut, self._tops = (_ABOVE_ALL, None), [options.get("top", 1)]
        else:
            self._require_fair_selection("signal")
            reading = {
                key: options.get(key) for key in ("columns", "select", "z_scatter", "z_limit")
            }
            named = fields if "fields" in options else fields.whole_area
            self.detections = read_detections(options["catalogue"], named, signal, **reading)

    def build(self, choices: MassFunctionModel, z_max: float) -> DetectionsLikelihood:
        """Return the library's likelihood, for the run's mass function and the last z of its c."""
        options = self.options()
        return DetectionsLikelihood(
            self.detections,
            options["z_edges"],
            *self._cut,
            choices,
            options["sample_variance"],
            z_scatter=options.get("z_scatter"),
            z_limit=options.get("z_limit"),
            z_max=z_max,
        )

    def with_lenses(self, shear: "ClusterShear") -> ShearLikelihood | None:
        """Return the lenses with their signals, if they are among our detections."""
        names, z = shear.likelihood.names, shear.likelihood.profiles.z
        confirmed = self.detections.take(self.detections.confirmed)
        found = best_matches(Listing(shear.rows, z, 0 * z), confirmed.listing, confirmed.value)
        if (found < 0).all():
            return None
        if (found < 0).any():
            raise InputError(
                f"{names[found.argmin()]}, at z = {z[found.argmin()]:.3g}, is not among the "
                f"detections of {self.get_name()}, though other lenses are. Correct its name or "
                "redshift, or give it a ClusterShear of its own, with a parameter_prefix."
            )
        if (counts := np.bincount(found)).max() > 1:
            first, second = np.flatnonzero(found == counts.argmax())[:2]
            raise InputError(
                f"{names[first]} and {names[second]} both match "
                f"{confirmed.rows.label(found[first])} of {self.get_name()}. Give each lens the "
                "name of its own detection."
            )
        return replace(shear.likelihood, masses=None, detections=confirmed.take(found))

    def write_mock(
        self, files: MockFiles, stem: Path, rng: np.random.Generator, drawn: dict[str, Measurements]
    ) -> InfoDict:
        """Draw the detections. The fields are copied if the mock could not read their table."""
        options = super().write_mock(files, stem, rng, drawn)
        if "fields" in self.options() and (self.dataset or self.field_columns):
            options["fields"] = files.table(
                [self.detections.fields.columns()], Path(f"{stem}.fields.csv")
            )
        return options
