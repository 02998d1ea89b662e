"""The Cobaya likelihood of lensing profiles."""

import math
from collections.abc import Mapping
from dataclasses import replace
from logging import WARNING
from pathlib import Path
from typing import ClassVar

import numpy as np
from cobaya.typing import InfoDict

from cobaya_cmemu.concentration import ConcentrationRelation
from cobaya_cmemu.concentration.mass_definitions import mass_definition
from cobaya_cmemu.cosmology import Cosmology
from cobaya_cmemu.errors import InputError, OutOfRange, boolean, number, one_of, positive
from cobaya_cmemu.io.lenses import LensCatalogue, write_lenses
from cobaya_cmemu.io.mock_files import MockFiles
from cobaya_cmemu.io.profile_files import ProfileFiles, files_matching
from cobaya_cmemu.io.spt import MegacamArchive
from cobaya_cmemu.lensing.goodness import TENSION, mass_offset
from cobaya_cmemu.lensing.halo_profile import HaloProfile
from cobaya_cmemu.lensing.mocks import on_detections
from cobaya_cmemu.lensing.nfw_profile import NFW
from cobaya_cmemu.lensing.profiles import ProfileSet, Units
from cobaya_cmemu.lensing.shear_likelihood import ShearLikelihood, ShearParameters, ShearPoint
from cobaya_cmemu.mass_function import HaloAbundance
from cobaya_cmemu.numerics.arrays import Array
from cobaya_cmemu.observables.masses import MassParameters
from cobaya_cmemu.observables.measurements import Measurements
from cobaya_cmemu.observables.rows import name_key
from cobaya_cmemu.theories.component import Options
from cobaya_cmemu.theories.run import central_point

from .base import ClusterLikelihood
from .cluster_masses import ClusterMasses
from .counts import SurveyLikelihood
from .extreme_clusters import ExtremeClusters
from .extreme_detections import ExtremeDetections
from .options import Names, build_from, conventions_from, fiducial_from, field_names, identifier

_LN10 = math.log(10)
_OPTIONAL = ("mass_bias_slope", "mass_bias_evolution", "mass_scatter", "c_slope", "c_evolution")


def _freed(option: object, names: list[str]) -> Array | bool:
    """Read the option `free_concentration`, as one truth value or as one for each lens."""
    if not isinstance(option, list):
        return boolean("free_concentration", option)
    keys = [name_key(name) for name in names]
    return np.isin(keys, [one_of("lens to free", name_key(str(name)), keys) for name in option])


def _measurements(likelihood: ShearLikelihood) -> set[tuple[str | float, ...]]:
    """Give the name, redshift, angle and signal of every point of every profile."""
    return {
        (each.name, each.z, *point)
        for each in likelihood.profiles.profiles
        for point in zip(each.angle.tolist(), each.signal.tolist(), strict=True)
    }


class ClusterShear(ClusterLikelihood[ShearPoint]):
    """Lensing profiles of clusters or stacks, with the emulated c(M, z) as the prior on c."""

    _file_options: ClassVar[Names] = ("catalogue", "profiles", "sources", "covariance")
    _options_of_the_files: ClassVar[Names] = (
        *ClusterLikelihood._options_of_the_files,
        *field_names(ProfileFiles),
    )
    _options_of_real_data: ClassVar[Names] = (
        *ClusterLikelihood._options_of_real_data,
        *("profile_columns", "source_columns", "observable", "delta_sigma_unit", "comoving"),
        *("radius_min", "radius_max", "covariance", "z_source", "miscentring_scale", "mass_noise"),
        *("covariance_samples", "mass_spread"),
    )
    _recorded_options: ClassVar[Names] = (
        *("intrinsic_scatter", "distance_exponent", "hubble_exponent"),
        *("free_concentration", "mass_noise", "lensing_bias_error"),
    )

    @classmethod
    def data_files(cls, options: Options) -> list[Path]:
        """Return the user's own files. A data set's are checked against fixed checksums."""
        options = cls._resolved(options)
        given = (options[key] for key in cls._file_options if key in options)
        return [path for pattern in given for path in files_matching(pattern)]

    def halo_profile(self) -> HaloProfile:
        """Return the density profile of the lenses. A subclass may name its own."""
        return NFW

    def set_up(self) -> None:
        """Read the profiles and the catalogue."""
        options = self.options(*(() if self.dataset else ("catalogue", "profiles", "mdef")))
        conventions = conventions_from(options) if "eddington_corrected" in options else None
        self.survey: SurveyLikelihood | None = None
        self._fiducial = fiducial = fiducial_from(options)
        if self.dataset:
            archive_path, options["catalogue"] = self._downloaded_files()
            archive = MegacamArchive(archive_path)
            lenses, masses = build_from(LensCatalogue, options).read(archive.files, conventions)
            profiles, angle, units = archive.profiles(lenses), None, Units()
        else:
            files = build_from(ProfileFiles, options, fiducial=fiducial)
            catalogue = build_from(LensCatalogue, options)
            tables = files.read_tables(catalogue.names)
            lenses, masses = catalogue.read(tables, conventions)
            profiles, angle = files.read(lenses, tables), files.miscentring_angle(lenses)
            units = files.plotted_units(lenses, next(iter(tables.values())))
            if "mass_spread" in options:
                number("mass_spread", options["mass_spread"])
            if "mass_spread" in lenses and "mass_spread" in options:
                raise InputError("mass_spread is given twice, as an option and a column. Keep one.")
            if "mass_spread" in lenses:
                options["mass_spread"] = lenses.positive("mass_spread", or_zero=True)
        names, self.rows = [each.name for each in profiles], lenses.located
        self.likelihood = build_from(
            ShearLikelihood,
            options,
            profiles=ProfileSet.pack(profiles),
            masses=masses,
            miscentring_angle=angle,
            free_concentration=_freed(options.get("free_concentration", False), names),
            units=units,
            halo_profile=self.halo_profile(),
        )
        if noise := number("mass_noise", options.get("mass_noise", 0)):
            noise = float(positive("mass_noise", noise)) / fiducial.h
            self.likelihood = self.likelihood.with_mass_noise(noise, fiducial)
        self._words = [identifier(name) for name in names]
        if len(set(self._words)) < len(profiles):
            self._words = [str(number + 1) for number in range(len(profiles))]

    def get_can_support_params(self) -> list[str]:
        """Tell Cobaya which parameters may be given, beside those that have a default."""
        optional = [self.parameter_prefix + name for name in _OPTIONAL]
        return [*optional, *(f"log10M_{word}" for word in self._words)]

    def get_can_provide_params(self) -> list[str]:
        """Tell Cobaya that each lens's mass and concentration may be derived, with their errors."""
        patterns = ("log10M_{}", "log10M_{}_err", "c_{}", "c_{}_err")
        return [pattern.format(word) for word in self._words for pattern in patterns]

    def get_requirements(self) -> InfoDict:
        """Ask Cobaya for the cosmology, c(M, z), and the mass function that a survey shares."""
        needs = dict.fromkeys(("cosmology", "halo_abundance"))
        needs |= {"concentration_model": {"if_used": not self.likelihood.needs_relation}}
        # Stacks can do without Concentration, and then have the default model.
        single = self.likelihood.needs_relation and not self.likelihood.stacked
        return needs | ({"concentration_relation": None} if single else {})

    def check_run(self) -> None:
        """Join any survey that counts the lenses, and refuse what is wrong at every point."""
        self._join_survey()
        likelihood, name = self.likelihood, f"{self.parameter_prefix}miscentred_fraction"
        given = set(self.input_params) - self._run.carried_over
        masses = enumerate(f"log10M_{word}" for word in self._words)
        self._sampled = {lens: each for lens, each in masses if each in given}
        centred = self._run.bounds[name] == (0, 0)
        if centred and self.miscentring_scale is not None:
            raise InputError(f"miscentring_scale does nothing while the parameter {name} is 0.")
        if not centred and likelihood.miscentring_angle is None:
            raise InputError(f"{name} needs miscentring_scale, as an option or a column.")
        self._concentrations = self.provider.get_concentration_model()
        if likelihood.needs_relation:
            z, (low, high) = likelihood.profiles.z, likelihood.mass_range
            self._require_concentrations(z, likelihood.mdef, low, high)
        self._require_recomputed("ExtremeClusters", "ExtremeDetections", "ClusterMasses")
        varies = set(filter(self._run.varies, given))
        self._require_distinct()
        self._require_effective(varies)
        # An error that the user samples is not integrated out as well.
        if f"{self.parameter_prefix}lensing_bias" in varies:
            self.likelihood = replace(self.likelihood, lensing_bias_error=0.0)
        if f"{self.parameter_prefix}shear_c_bias" in varies:
            self.likelihood = replace(self.likelihood, concentration_error=False)
        self._prepare({f"{self.parameter_prefix}{x}_bias" for x in ("mass", "lensing")} & varies)
        known = len(likelihood.known_masses.lenses) if likelihood.known_masses else 0
        source = f"as counted by {self.survey.get_name()}" if self.survey else "with a listed mass"
        self.mpi_info("Fitting %d lenses, %d %s.", len(self._words), known, source)

    def _join_survey(self) -> None:
        """Share the model of a survey that counts the lenses, preferring one that detected them."""
        by_signal = self._neighbours(ExtremeDetections)
        for survey in () if self.survey else (*by_signal, *self._neighbours(ExtremeClusters)):
            survey.connect(self.provider)
            if (likelihood := survey.with_lenses(self)) is None:
                continue
            if survey._definitions != [mass_definition(likelihood.mdef).name]:
                raise InputError(
                    f"It shares its masses with {survey.get_name()}, so mdef must be the same, and "
                    f"not {likelihood.mdef} here and {', '.join(survey._definitions)} there. If "
                    "the samples are unrelated, give one a parameter_prefix."
                )
            self.survey, self.likelihood = survey, likelihood
            for masses in self._run.components(ClusterMasses):
                masses.connect(self.provider)
                masses.join_survey()
            self._share_parameters(survey, *survey._followed_by)
            return
        for survey in () if self.survey else by_signal:
            if survey.parameter_prefix == self.parameter_prefix and len(survey.detections):
                raise InputError(
                    f"None of its lenses, such as {self.likelihood.names[0]}, is among the "
                    f"detections of {survey.get_name()}, so they would calibrate nothing. Give "
                    "that catalogue a column `name` with the lenses' names. If the samples are "
                    "unrelated, give one a parameter_prefix."
                )

    def _require_distinct(self) -> None:
        """Refuse a measurement that another ClusterShear fits too."""
        for other in (*self._neighbours(ClusterShear), *self._kept_by_post(ClusterShear)):
            if shared := _measurements(self.likelihood) & _measurements(other.likelihood):
                raise InputError(
                    f"The profile of {min(shared)[0]} is also fitted by {other.get_name()}, so it "
                    "would count twice. Remove it from one of them."
                )

    def _require_effective(self, varies: set[str]) -> None:
        """Refuse to sample the bias of a catalogue's masses, if signals have replaced those."""
        if self.survey is None or self.likelihood.detections is None:
            return
        others = (each for each in self._run.components(ClusterLikelihood) if each is not self)
        of_masses = set(field_names(MassParameters, self.parameter_prefix))
        if idle := sorted(varies & of_masses.difference(*(each.input_params for each in others))):
            raise InputError(
                f"{idle[0]} does nothing, since the masses of these lenses come from their signals "
                f"in {self.survey.get_name()}. Remove its prior."
            )

    def _prepare(self, free_scales: set[str]) -> None:
        """Fit a typical point: for grids to start from, and to see if the catalogue is biased."""
        values = self._run.model.parameterization.to_input(central_point(self._run.model))
        values = {name: x for name, x in values.items() if name not in self._run.carried_over}
        if self.survey:
            self.survey.require_parameters()
        try:
            abundance = HaloAbundance(self._fiducial)
            point = self._point_at(self._own_values | values, self._fiducial, None, abundance)
            self.likelihood = self.likelihood.started_at(point)
            if free_scales or self.likelihood.masses is None or not self.log.isEnabledFor(WARNING):
                return
            ratio, significance = mass_offset(self.likelihood, point)
        except OutOfRange:
            # The run itself reports this, if it ever reaches such a point.
            return
        if significance > TENSION:
            self.log.warning(
                f"Lensing finds masses {ratio:.2f} times those that the catalogue predicts, a "
                f"difference of {significance:.1f} sd. With mass_bias fixed, the fitted masses "
                "follow the catalogue. Give mass_bias a prior, or set catalogue_masses: false."
            )

    def _point_at(
        self,
        values: Mapping[str, float],
        cosmo: Cosmology,
        relation: ConcentrationRelation | None,
        abundance: HaloAbundance | None,
    ) -> ShearPoint:
        parameters = build_from(ShearParameters, self._unprefixed(values))
        log10M = {lens: values[name] for lens, name in self._sampled.items() if name in values}
        counts = None
        if self.survey and abundance:
            follow_ups = tuple(each.follow_up(values) for each in self.survey._followed_by)
            counts = self.survey.point_at(abundance, values)._replace(follow_ups=follow_ups)
        return ShearPoint(cosmo, parameters, relation, log10M, counts)

    def point(self, params: Mapping[str, float]) -> ShearPoint:
        """Return the arguments of `ShearLikelihood.fit`."""
        cosmo, needs_relation = self.provider.get_cosmology(), self.likelihood.needs_relation
        relation = self._concentrations.relation_at(cosmo) if needs_relation else None
        abundance = self.provider.get_halo_abundance() if self.survey else None
        return self._point_at(params, cosmo, relation, abundance)

    def logp(self, _derived: dict[str, float] | None = None, **params: float) -> float:
        """Return ln L, and put the lenses' masses and concentrations into `_derived`."""
        fit = self.likelihood.fit(*self.point(params))
        if _derived is not None and (self.output_params or self._run.carried_over):
            values = np.column_stack(fit.posteriors[:4]) / [_LN10, _LN10, 1, 1]
            names = self.get_can_provide_params()
            _derived.update(zip(names, values.ravel().tolist(), strict=True))
        return fit.ln_likelihood

    def mass_posteriors(self) -> dict[str, tuple[float, float]]:
        """Return the mean and sd of each lens's true log10(M / Msun), at the current point."""
        found = self.likelihood.fit(*self.current_point()).posteriors
        pairs = map(tuple, (np.column_stack(found[:2]) / _LN10).tolist())
        return dict(zip(self.likelihood.names, pairs, strict=True))

    def write_mock(
        self, files: MockFiles, stem: Path, rng: np.random.Generator, drawn: dict[str, Measurements]
    ) -> InfoDict:
        """Draw the profiles. Lenses that calibrate a survey's signal move to its mock clusters."""
        likelihood, point = self.likelihood, self.current_point()
        # A survey that had no catalogue could not be matched with the lenses.
        surveys = self._neighbours(SurveyLikelihood)
        related = [each for each in surveys if each.parameter_prefix == self.parameter_prefix]
        for survey in [self.survey] if self.survey else related:
            if survey.get_name() in drawn:
                likelihood = on_detections(likelihood, drawn[survey.get_name()])
                point = point._replace(counts=survey.current_point())
                break
        return write_lenses(likelihood, likelihood.mock(point, rng), files, stem)
