"""The Cobaya likelihood of a survey's detections, ranked by their own signal."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, cast

import numpy as np
from cobaya.typing import InfoDict

from cobaya_cmemu.errors import InputError
from cobaya_cmemu.io.detections import read_completeness, read_detections, read_fields
from cobaya_cmemu.io.mock_files import MockFiles
from cobaya_cmemu.io.planck import read_planck
from cobaya_cmemu.lensing.shear_likelihood import ShearLikelihood
from cobaya_cmemu.mass_function import MassFunctionModel
from cobaya_cmemu.observables.detections import Detections
from cobaya_cmemu.observables.fields import Fields
from cobaya_cmemu.observables.matching import Listing
from cobaya_cmemu.observables.measurements import Measurements
from cobaya_cmemu.observables.observable import RelationParameters
from cobaya_cmemu.observables.signals import Signal, signal_functions
from cobaya_cmemu.surveys.detections import DetectionsLikelihood
from cobaya_cmemu.surveys.windows import by_window, redshift_windows
from cobaya_cmemu.theories.component import Options

from .counts import SurveyLikelihood
from .options import Names, build_from

if TYPE_CHECKING:
    from .cluster_shear import ClusterShear

# A mock's search for its `top` detections goes down from this signal.
_ABOVE_ALL = 200


class ExtremeDetections(SurveyLikelihood):
    """The exact likelihood of a survey's strongest detections, or of all above a threshold."""

    _recorded_options: ClassVar[Names] = ("z_scatter", "z_limit", "sample_variance", "noise")
    _file_options: ClassVar[Names] = ("catalogue", "fields", "completeness")
    _options_of_the_files: ClassVar[Names] = ("columns", "field_columns", "area_deg2")
    _options_of_real_data: ClassVar[Names] = (
        *SurveyLikelihood._options_of_real_data,
        "field_columns",
    )

    def signal_class(self) -> type[Signal]:
        """Return the observable by which the survey selects. A subclass may name its own."""
        return Signal

    @classmethod
    def data_files(cls, options: Options) -> list[Path]:
        """Return the tables, and the files that define the user's functions."""
        functions = signal_functions(options).values()
        return super().data_files(options) + [x for each in functions for x in each.source_files]

    def _read(self, options: Options, signal: Signal) -> Detections:
        if self.dataset == "planck_sz":
            fixed = {"select", "relation", "fields", "area_deg2", "z_scatter", "z_limit"}
            if unfit := options.keys() & fixed:
                raise InputError(f"{min(unfit)} cannot be changed for planck_sz. Remove it.")
            return read_planck(self._downloaded_files(), signal)
        if ("fields" in options) == ("area_deg2" in options):
            raise InputError("Give either a table of fields or, for a uniform survey, area_deg2.")
        if "fields" in options:
            fields = read_fields(options["fields"], options.get("field_columns"))
        else:
            fields = Fields.uniform(options["area_deg2"])
        catalogue = self._downloaded_files()[0] if self.dataset else options["catalogue"]
        if catalogue is False:
            return replace(Detections.from_arrays([], [], 1), fields=fields, observable=signal)
        self._require_fair_selection("signal")
        reading = {key: options.get(key) for key in ("columns", "select", "z_scatter", "z_limit")}
        named = fields if "fields" in options else fields.whole_area
        return read_detections(catalogue, named, signal, **reading)

    def set_up(self) -> None:
        """Read the detections, the fields and any table of completeness."""
        options = self.options("z_edges", *(() if self.dataset else ("catalogue",)))
        windows = len(redshift_windows(options["z_edges"]))
        self._require_inside_dataset(options["z_edges"])
        self._cut = options.get("threshold"), options.get("top")
        table = read_completeness(options["completeness"]) if "completeness" in options else None
        functions = signal_functions(options)
        signal = build_from(self.signal_class(), options, completeness=table, **functions)
        self.detections = self._read(options, signal)
        self._definitions = [signal.mdef]
        if options.get("catalogue") is False:
            thresholds, tops = (by_window(k, options.get(k), windows) for k in ("threshold", "top"))
            self._tops = [None if x else top or 1 for x, top in zip(thresholds, tops, strict=True)]
            self._cut = [each or _ABOVE_ALL for each in thresholds], None

    @property
    def _relation(self) -> type[RelationParameters]:
        return self.detections.observable.parameters

    @property
    def scored(self) -> Detections:
        """The detections, with the noise that the likelihood has learnt from them."""
        return cast(DetectionsLikelihood, self.likelihood).detections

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
            z_max=1.0 if self.dataset == "planck_sz" else z_max,
        )

    def with_lenses(self, shear: "ClusterShear") -> ShearLikelihood | None:
        """Return the lenses with their signals, if they are among our detections."""
        names, z = shear.likelihood.names, shear.likelihood.profiles.z
        found, clusters = self.scored.matching(Listing(shear.rows, z, 0 * z))
        if (found < 0).all():
            return None
        if (found < 0).any():
            raise InputError(
                f"{names[found.argmin()]}, at z = {z[found.argmin()]:.3g}, is not among the "
                f"detections of {self.get_name()}, though other lenses are. Correct its name or "
                "redshift, or give it a ClusterShear of its own, with a parameter_prefix."
            )
        return replace(shear.likelihood, masses=None, detections=clusters)

    def write_mock(
        self, files: MockFiles, stem: Path, rng: np.random.Generator, drawn: dict[str, Measurements]
    ) -> InfoDict:
        """Draw the detections. The fields are copied if the mock could not read their table."""
        options = super().write_mock(files, stem, rng, drawn)
        if "fields" in self.options() and (self.dataset or self.field_columns):
            columns = self.detections.fields.columns()
            options["fields"] = files.table([columns], Path(f"{stem}.fields.csv"))
        return options
