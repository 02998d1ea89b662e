"""The Cobaya likelihood of lensing profiles."""

import math
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from cobaya_cmemu.clusters.measurements import MassParameters
from cobaya_cmemu.errors import InputError, OutOfRange, boolean, number, one_of, positive
from cobaya_cmemu.io.columns import name_key
from cobaya_cmemu.io.lenses import LensCatalogue
from cobaya_cmemu.io.profile_files import ProfileFiles, files_matching
from cobaya_cmemu.io.spt import MegacamArchive
from cobaya_cmemu.lensing.goodness import TENSION, mass_offset
from cobaya_cmemu.lensing.profiles import ProfileSet, Units
from cobaya_cmemu.lensing.shear_likelihood import ShearLikelihood, ShearParameters
from cobaya_cmemu.mass_function import HaloAbundance
from cobaya_cmemu.theories.component import central_point, explained

from .base import ClusterLikelihood, build_from, conventions_from, fiducial_from, identifier
from .counts import SurveyLikelihood
from .installing import InstallsItsDataset
from .shared_masses import survey_of

_LN10 = math.log(10)
_OPTIONAL = ("mass_bias_slope", "mass_bias_evolution", "mass_scatter", "c_slope", "c_evolution")


def _freed(option: Any, names: list[str]) -> Any:
    """The option `free_concentration`, as one truth value or as one for each lens."""
    if not isinstance(option, list):
        return boolean("free_concentration", option)
    keys = [name_key(name) for name in names]
    return np.isin(keys, [one_of("lens to free", name_key(str(name)), keys) for name in option])


def _measurements(likelihood: ShearLikelihood) -> set[tuple[Any, ...]]:
    """The name, redshift, angle and signal of every point of every profile."""
    return {
        (each.name, each.z, *point)
        for each in likelihood.profiles.profiles
        for point in zip(each.angle.tolist(), each.signal.tolist(), strict=True)
    }


class ClusterShear(InstallsItsDataset, ClusterLikelihood):
    """Lensing profiles of clusters or stacks, with the emulated c(M, z) as the prior on c."""

    _file_options: ClassVar[tuple[str, ...]] = ("catalogue", "profiles", "sources", "covariance")
    _options_of_the_files: ClassVar[tuple[str, ...]] = (
        *ClusterLikelihood._options_of_the_files,
        *(field.name for field in fields(ProfileFiles)),
    )
    _recorded_options: ClassVar[tuple[str, ...]] = (
        *("intrinsic_scatter", "distance_exponent", "hubble_exponent"),
        *("free_concentration", "mass_noise", "lensing_bias_error"),
    )

    @classmethod
    def data_files(cls, options: Mapping[str, Any]) -> list[Path]:
        """Return the user's own files. A data set's are checked against fixed checksums."""
        options = cls._resolved(options)
        given = (options[key] for key in cls._file_options if key in options)
        return [path for pattern in given for path in files_matching(pattern)]

    def set_up(self) -> None:
        """Read the profiles and the catalogue."""
        options = self.options(*(() if self.dataset else ("catalogue", "profiles", "mdef")))
        conventions = conventions_from(options) if "eddington_corrected" in options else None
        self.survey: Any = None
        self._fiducial = fiducial = fiducial_from(options)
        if self.dataset:
            archive_path, options["catalogue"] = self._downloaded_files()
            archive = MegacamArchive(archive_path)
            lenses, masses = build_from(LensCatalogue, options).read(archive.files, conventions)
            profiles, angle, units = archive.profiles(lenses), None, Units()
        else:
            files = build_from(ProfileFiles, options, fiducial=fiducial)
            table = files.read_table()
            lenses, masses = build_from(LensCatalogue, options).read(
                table.text("name").tolist(), conventions
            )
            profiles, angle = files.read(lenses, table), files.miscentring_angle(lenses)
            units = Units.named(files.radians(lenses.positive("z")), vars(files))
        names, self.rows = [each.name for each in profiles], lenses.located
        self.likelihood = build_from(
            ShearLikelihood,
            options,
            profiles=ProfileSet.pack(profiles),
            masses=masses,
            miscentring_angle=angle,
            free_concentration=_freed(options.get("free_concentration", False), names),
            units=units,
        )
        if noise := number("mass_noise", options.get("mass_noise", 0)):
            noise = float(positive("mass_noise", noise)) / fiducial.h
            self.likelihood = self.likelihood.with_mass_noise(noise, fiducial)
        self._words = [identifier(name) for name in names]
        if len(set(self._words)) < len(profiles):
            self._words = [str(number + 1) for number in range(len(profiles))]

    def get_can_support_params(self) -> list[str]:
        """Find any survey that counts these lenses, and say which parameters may be given."""
        if not self.survey:
            with explained(self.log):
                self.survey, self.likelihood = survey_of(self, self._neighbours(SurveyLikelihood))
        shared = self.survey.relation_params() if self.survey else []
        optional = [self.parameter_prefix + name for name in _OPTIONAL]
        return [*optional, *shared, *(f"log10M_{word}" for word in self._words)]

    def get_can_provide_params(self) -> list[str]:
        """Tell Cobaya that each lens's mass and concentration may be derived, with their errors."""
        patterns = ("log10M_{}", "log10M_{}_err", "c_{}", "c_{}_err")
        return [pattern.format(word) for word in self._words for pattern in patterns]

    def get_requirements(self) -> dict[str, Any]:
        """Ask Cobaya for the cosmology, and for c(M, z) and the mass function if they are used."""
        self.get_can_support_params()
        # Stacks can do without Concentration, and then have the default model.
        by_default = self.likelihood.stacked and not self._theory_with("concentration_model")
        self._asks_for_relation = self.likelihood.needs_relation and not by_default
        relation = {"concentration_relation": None} if self._asks_for_relation else {}
        return {"cosmology": None} | relation | ({"halo_abundance": None} if self.survey else {})

    def check_run(self) -> None:
        """Refuse miscentring that is half given, and a c(M, z) that lacks the lenses."""
        likelihood, name = self.likelihood, f"{self.parameter_prefix}miscentred_fraction"
        given, bounds = set(self.input_params) - self._carried_over, self._input_bounds()
        masses = enumerate(f"log10M_{word}" for word in self._words)
        self._sampled = {lens: each for lens, each in masses if each in given}
        centred = bounds[name] == (0, 0)
        if centred and self.miscentring_scale is not None:
            raise InputError(f"miscentring_scale does nothing while the parameter {name} is 0.")
        if not centred and likelihood.miscentring_angle is None:
            raise InputError(f"{name} needs miscentring_scale, as an option or a column.")
        if self._asks_for_relation:
            self._require_concentrations(
                likelihood.profiles.z, likelihood.mdef, *likelihood.mass_range
            )
        self._require_recomputed("z_edges")
        varies = {name for name in given if bounds[name][0] < bounds[name][1]}
        self._require_distinct()
        self._require_effective(varies)
        if f"{self.parameter_prefix}lensing_bias" in varies:
            self.likelihood = replace(likelihood, lensing_bias_error=0.0)
        self._prepare({f"{self.parameter_prefix}{x}_bias" for x in ("mass", "lensing")} & varies)
        known = len(likelihood.known_masses.lenses) if likelihood.known_masses else 0
        source = f"as counted by {self.survey.get_name()}" if self.survey else "with a listed mass"
        self.mpi_info("Fitting %d lenses, %d %s.", len(self._words), known, source)

    def _require_distinct(self) -> None:
        """Refuse a measurement that another ClusterShear fits too."""
        for other in (*self._neighbours(ClusterShear), *self._reopened("profiles")):
            if shared := _measurements(self.likelihood) & _measurements(other.likelihood):
                raise InputError(
                    f"The profile of {min(shared)[0]} is also fitted by {other.get_name()}, so it "
                    "would count twice. Remove it from one of them."
                )

    def _require_effective(self, varies: set[str]) -> None:
        """Refuse to sample the bias of a catalogue's masses, if signals have replaced those."""
        if self.likelihood.detections is None:
            return
        others = {x for each in self._neighbours(ClusterLikelihood) for x in each.input_params}
        of_masses = {self.parameter_prefix + field.name for field in fields(MassParameters)}
        if idle := sorted(varies & of_masses - others):
            raise InputError(
                f"{idle[0]} does nothing, since the masses of these lenses come from their signals "
                f"in {self.survey.get_name()}. Remove its prior."
            )

    def _prepare(self, free_scales: set[str]) -> None:
        """Fit a typical point: for grids to start from, and to see if the catalogue is biased."""
        values = self._run.parameterization.to_input(central_point(self._run))
        values = {name: x for name, x in values.items() if name not in self._carried_over}
        try:
            point = self._arguments(
                values, self._fiducial, None, (HaloAbundance(self._fiducial), 0)
            )
            self.likelihood = replace(self.likelihood, start=self.likelihood.fit(**point).grids)
            if free_scales or self.likelihood.masses is None:
                return
            ratio, significance = mass_offset(self.likelihood, **point)
        except OutOfRange:
            # The run itself reports this, if it ever reaches such a point.
            return
        if significance > TENSION:
            self.log.warning(
                "Lensing finds masses %.2f times those that the catalogue predicts, a difference "
                "of %.1f sd. With mass_bias fixed, the fitted masses follow the catalogue. Give "
                "mass_bias a prior, or set catalogue_masses: false.",
                ratio,
                significance,
            )

    def _arguments(self, values: Any, cosmo: Any, relation: Any, abundance: Any) -> dict[str, Any]:
        return {
            "cosmo": cosmo,
            "parameters": build_from(ShearParameters, self._unprefixed(values)),
            "relation": relation,
            "log10M": {lens: values[x] for lens, x in self._sampled.items() if x in values},
            "counts": self.survey.counts_at(*abundance, values) if self.survey else None,
        }

    def point(self, params: dict[str, float]) -> dict[str, Any]:
        """Return the arguments of `ShearLikelihood.fit`."""
        provider = self.provider
        relation = provider.get_concentration_relation() if self._asks_for_relation else None
        abundance = provider.get_halo_abundance() if self.survey else None
        return self._arguments(params, provider.get_cosmology(), relation, abundance)

    def logp(self, _derived: dict[str, float] | None = None, **params: float) -> float:
        """Return ln L, and put the lenses' masses and concentrations into `_derived`."""
        fit = self.likelihood.fit(**self.point(params))
        if _derived is not None and (self.output_params or self._carried_over):
            values = np.column_stack(fit.posteriors[:4]) / [_LN10, _LN10, 1, 1]
            _derived.update(
                zip(self.get_can_provide_params(), values.ravel().tolist(), strict=True)
            )
        return fit.ln_likelihood

    def mass_posteriors(self) -> dict[str, tuple[float, float]]:
        """Return the mean and sd of each lens's true log10(M / Msun), at the current point."""
        found = self.likelihood.fit(**self.current_point()).posteriors
        pairs = map(tuple, (np.column_stack(found[:2]) / _LN10).tolist())
        return dict(zip(self.likelihood.names, pairs, strict=True))
