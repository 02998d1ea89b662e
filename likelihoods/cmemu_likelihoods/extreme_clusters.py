"""The Cobaya likelihood of a survey's most massive clusters."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from cobaya.typing import InfoDict

from cobaya_cmemu.errors import InputError
from cobaya_cmemu.io import units
from cobaya_cmemu.io.catalogue import read_catalogue
from cobaya_cmemu.io.mock_files import MockFiles
from cobaya_cmemu.lensing.shear_likelihood import ShearLikelihood
from cobaya_cmemu.mass_function import MassFunctionModel
from cobaya_cmemu.observables.catalogue import STELLAR, Catalogue, of_halo
from cobaya_cmemu.observables.galaxies import GalaxyParameters
from cobaya_cmemu.observables.masses import MassParameters
from cobaya_cmemu.observables.measurements import Measurements
from cobaya_cmemu.surveys.masses import ExtremesLikelihood, Survey

from .base import ClusterLikelihood
from .counts import SurveyLikelihood
from .options import Names, build_from, conventions_from, reading_options

if TYPE_CHECKING:
    from .cluster_shear import ClusterShear

# A mock's search for its `top` clusters goes down from this mass, in Msun.
_ABOVE_ALL, _ABOVE_ALL_GALAXIES = 3e15, 1e12
_SHARED_WITH_LENSES = (
    *("intrinsic_scatter", "distance_exponent", "hubble_exponent"),
    *("fiducial_omegam", "fiducial_H0", "fiducial_sigma8"),
)


class ExtremeClusters(SurveyLikelihood):
    """The exact extreme-value likelihood (Harrison & Coles 2011) of a survey's largest clusters."""

    _recorded_options: ClassVar[Names] = ("threshold", "check_completeness", "sample_variance")

    def set_up(self) -> None:
        """Read the catalogue."""
        options = self.options("catalogue", "area_deg2", "z_edges", "eddington_corrected")
        self.survey, self.conventions = build_from(Survey, options), conventions_from(options)
        self._require_inside_dataset(self.survey.z_edges)
        if options["catalogue"] is False:
            empty = Catalogue.from_arrays([], [], [], options.get("mdef", "vir"))
            start = _ABOVE_ALL_GALAXIES if STELLAR in empty.default_scale else _ABOVE_ALL
            _, self._tops, thresholds = zip(*self.survey.cuts(), strict=True)
            self.survey = replace(self.survey, top=None, threshold=[x or start for x in thresholds])
            unit = options.get("mass_unit", "Msun")
            h_power = units.mass_unit(units.inside_logarithm(unit) or unit).h_power
            self.clusters = replace(empty, default_scale=(empty.default_scale[0], h_power))
        else:
            if self.survey.statistic == "exact":
                self._require_fair_selection("mass")
            self.clusters = read_catalogue(
                **reading_options(options),
                may_be_empty="threshold" in options and "select" not in options,
                errors_optional=self.conventions.intrinsic_scatter > 0,
            )
        listed = sorted(set(self.clusters.mdef.tolist())) or [self.clusters.default_scale[0]]
        self._definitions, self._of_galaxies = list(map(of_halo, listed)), STELLAR in listed

    @property
    def _relation(self) -> type[MassParameters]:
        return GalaxyParameters if self._of_galaxies else MassParameters

    def check_run(self) -> None:
        """Also refuse to give galaxies the bias or the scatter of some clusters' masses."""
        super().check_run()
        others = self._run.components(ClusterLikelihood) if self._of_galaxies else []
        for other in (each for each in others if not getattr(each, "_of_galaxies", False)):
            for key, default in vars(MassParameters()).items():
                name = self.parameter_prefix + key
                if name in other.input_params and self._run.bounds[name] != (default, default):
                    raise InputError(
                        f"Its galaxies would share {name} with the clusters of {other.get_name()}. "
                        "Give one of the two a parameter_prefix."
                    )

    def build(self, choices: MassFunctionModel, z_max: float) -> ExtremesLikelihood:
        """Return the library's likelihood, for the run's `choices` of mass function."""
        return ExtremesLikelihood(self.clusters, self.survey, self.conventions, choices)

    def _require_reached(self, clusters: Measurements) -> None:
        low, high = np.clip(self._run.bounds[f"{self.parameter_prefix}mass_bias"], 1e-3, 1e3)
        if len(mass := np.exp(clusters.value)):
            mdef = clusters.observable.mdef
            self._require_concentrations(clusters.z, mdef, mass / high, mass / low)

    def with_lenses(self, shear: "ClusterShear") -> ShearLikelihood | None:
        """Return the lenses with our conventions, if their masses share our `mass_bias`."""
        likelihood, ours, theirs = shear.likelihood, self.options(), shear.options()
        same_bias = shear.parameter_prefix == self.parameter_prefix and not self._of_galaxies
        if not (same_bias and self.survey.statistic == "exact" and likelihood.masses):
            return None
        both = conventions_from(ours | theirs), self.conventions
        for key in _SHARED_WITH_LENSES:
            name = key.removeprefix("fiducial_")
            here, there = (getattr(x if name == key else x.fiducial, name) for x in both)
            if here != there:
                raise InputError(
                    f"It shares mass_bias with {self.get_name()}, so the two need one model of the "
                    f"masses, but {key} is {here} here and {there} there. Set it there alone. "
                    "If the samples are unrelated, give one a parameter_prefix."
                )
        shared = {key: ours[key] for key in _SHARED_WITH_LENSES if key in ours}
        model = self.likelihood.choices.model
        conventions = replace(conventions_from(theirs | shared), fitted_model=model)
        return replace(likelihood, masses=replace(likelihood.masses, conventions=conventions))

    def write_mock(
        self, files: MockFiles, stem: Path, rng: np.random.Generator, drawn: dict[str, Measurements]
    ) -> InfoDict:
        """Draw masses that have no Eddington correction. Lenses keep their own masses."""
        return super().write_mock(files, stem, rng, {}) | {"eddington_corrected": False}
