"""What the Cobaya likelihoods of a survey's masses and of its detections share."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from cobaya.typing import InfoDict

from cobaya_cmemu.concentration.mass_definitions import mass_definition
from cobaya_cmemu.cosmology import Z_MAX
from cobaya_cmemu.cosmology.standard import typical_cosmology
from cobaya_cmemu.errors import InputError
from cobaya_cmemu.io.mock_files import MockFiles
from cobaya_cmemu.io.tables import require_selection_modelled, require_selection_within
from cobaya_cmemu.lensing.shear_likelihood import ShearLikelihood
from cobaya_cmemu.mass_function import HaloAbundance, MassFunctionModel
from cobaya_cmemu.mass_function.non_gaussianity import floor_notice
from cobaya_cmemu.observables.matching import in_both
from cobaya_cmemu.observables.measurements import Measurements
from cobaya_cmemu.observables.observable import RelationParameters
from cobaya_cmemu.observables.true_masses import SurveyPoint
from cobaya_cmemu.surveys.counts import CountsLikelihood
from cobaya_cmemu.surveys.windows import Window
from cobaya_cmemu.theories.component import Options

from .base import ClusterLikelihood
from .options import build_from, field_names, identifier

if TYPE_CHECKING:
    from .cluster_masses import ClusterMasses
    from .cluster_shear import ClusterShear


def _derived_names(options: Options) -> list[tuple[str, str]]:
    """Name each window's expected count and tail probability."""
    stem = Path(str(options.get("catalogue"))).stem
    label = identifier(options.get("label") or options.get("dataset") or stem)
    label = label if label[:1].isalpha() else f"survey_{label}"
    windows = np.size(options.get("z_edges", ())) - 1
    suffixes = [""] if windows == 1 else [f"_{number + 1}" for number in range(windows)]
    return [(f"{label}_expected{end}", f"{label}_tail_probability{end}") for end in suffixes]


class SurveyLikelihood(ClusterLikelihood[SurveyPoint]):
    """A Cobaya wrapper of a `CountsLikelihood`.

    A subclass supplies `build` and `with_lenses`. Its `set_up` sets the `_definitions` of its
    masses, and `_relation` is the dataclass of its parameters. With `catalogue: false` it has found
    nothing yet, and serves only to draw its mock, for which it sets each window's `_tops`.
    """

    _needs = (
        "cobaya_cmemu.MassFunction in the theory block and, if another survey has the same data "
        "set or file name, another `label`"
    )
    _mock_order = 0
    _warned = False
    _followed_by: tuple["ClusterMasses", ...] = ()
    _tops: Sequence[int | None] | None = None
    _definitions: list[str]

    @property
    def _relation(self) -> type[RelationParameters]:
        raise NotImplementedError

    @classmethod
    def _derived_params(cls, options: Options) -> dict[str, InfoDict]:
        names = _derived_names(options)
        params: dict[str, InfoDict] = {}
        for number, (expected, tail) in enumerate(names, start=1):
            window = f",{number}" if len(names) > 1 else ""
            if prefix := identifier(options["parameter_prefix"]).replace("_", ""):
                window += rf",\mathrm{{{prefix}}}"
            params[expected] = {"derived": True, "latex": rf"\Lambda_{{k{window}}}"}
            params[tail] = {"derived": True, "latex": rf"P_{{k{window}}}", "min": 0, "max": 1}
        return params

    def build(self, choices: MassFunctionModel, z_max: float) -> CountsLikelihood:
        """Return the library's likelihood, for the run's mass function and the last z of its c."""
        raise NotImplementedError

    def with_lenses(self, shear: "ClusterShear") -> ShearLikelihood | None:
        """Return some lenses with this survey's model of their masses, if they share it."""
        raise NotImplementedError

    def _require_fair_selection(self, ranked_by: str) -> None:
        """Refuse a `select` that drops clusters which the model would count as searched for."""
        options = self.options()
        select, columns = options.get("select"), options.get("columns")
        require_selection_within(select, columns, options["z_edges"], ranked_by)
        if self.dataset:
            require_selection_modelled(select, columns, ranked_by)

    def get_can_support_params(self) -> list[str]:
        """Tell Cobaya that each parameter of the relation to mass may be given."""
        return field_names(self._relation, self.parameter_prefix)

    def get_requirements(self) -> InfoDict:
        """Ask Cobaya for the mass function, in the catalogue's definitions and redshifts."""
        options = self.options()
        needs = dict.fromkeys(("cosmology", "halo_abundance"))
        needs |= {"mass_function": {"mdef": self._definitions, "z": list(options["z_edges"])}}
        return needs | {"concentration_model": {"if_used": True}}

    def _uses_concentrations(self, mdef: str, z_edges: Sequence[float]) -> bool:
        """Say whether c(M, z) converts these masses, for the fit or for the factor of f_NL."""
        mass_function = self.provider.requirement_providers["mass_function"]
        skewed = any(self._run.bounds.get("f_NL", ()))
        for_f_NL = skewed and mass_function.choices.lacks_virial_mass(mass_definition(mdef))
        return for_f_NL or mass_function.converts(mdef, z_edges)

    def _built_for_run(self, survey: "SurveyLikelihood") -> CountsLikelihood:
        """Build a survey's likelihood with this run's mass function and concentrations."""
        z_max = Z_MAX
        if self._uses_concentrations(survey._definitions[0], survey.options()["z_edges"]):
            model = self.provider.get_concentration_model().model
            z_max = min(model.build(typical_cosmology()).z_range[1], Z_MAX)
        return survey.build(self.provider.requirement_providers["mass_function"].choices, z_max)

    @cached_property
    def likelihood(self) -> CountsLikelihood:
        """The library's likelihood, which can be built once the run is known."""
        return self._built_for_run(self)

    def require_parameters(self) -> None:
        """Refuse a run that lacks one of the parameters of the relation to mass."""
        needed = (field.name for field in fields(self._relation) if field.default is MISSING)
        if missing := {self.parameter_prefix + name for name in needed} - self._run.bounds.keys():
            raise InputError(f"Give {', '.join(sorted(missing))} a value or a prior in `params`.")

    def check_run(self) -> None:
        """Choose the clusters, and refuse any that the models lack or that are scored twice."""
        self.provider.requirement_providers["mass_function"].require_unchanged()
        self.require_parameters()
        self._derived_names, windows = _derived_names(self.options()), self.likelihood.windows
        for window in windows:
            if self._uses_concentrations(mdef := window.clusters.observable.mdef, window.z_edges):
                self._require_concentrations(np.array(window.z_edges), mdef)
                self._require_reached(window.clusters)
        # Of two likelihoods, the one that is checked second finds the other ready.
        for other in self._neighbours(SurveyLikelihood):
            if other.provider is not None:
                self._require_distinct(other.get_name(), other.likelihood)
        for other in self._kept_by_post(SurveyLikelihood):
            self._require_distinct(other.get_name(), self._built_for_run(other))
        self._require_recomputed("ClusterShear", "ClusterMasses")
        names = [name for each in windows for name in each.clusters.rows.names[:13]]
        more, total = ", ..." if len(names) > 12 else "", sum(len(w.clusters) for w in windows)
        self.mpi_info("Scoring %d clusters: %s%s", total, ", ".join(names[:12]), more)

    def _require_reached(self, clusters: Measurements) -> None:
        """Raise if the concentrations lack the masses of these clusters at every point."""

    def _require_distinct(self, name: str, other: CountsLikelihood) -> None:
        """Refuse a cluster that the likelihood with this name scores too."""
        for pair in itertools.product(self.likelihood.windows, other.windows):
            # Each window cuts on its own redshifts, so only those in both can count twice.
            low, high = max(each.z_edges[0] for each in pair), min(each.z_edges[1] for each in pair)
            lists = [w.clusters.take(~((w.clusters.z < low) | (w.clusters.z > high))) for w in pair]
            if all(map(len, lists)) and len(same := in_both(*(each.listing for each in lists))):
                raise InputError(
                    f"{lists[0].rows.take(same).names[0]} is also scored by {name}, so it would "
                    "count twice. Remove one likelihood, or give the two different parts of the "
                    "sky or different z_edges. If the two lists only resemble each other, write "
                    f"`independent_of: {name}`."
                )

    def point_at(self, abundance: HaloAbundance, params: Mapping[str, float]) -> SurveyPoint:
        """Return the survey's model, for a mass function and parameters with their run's names."""
        relation = build_from(self._relation, self._unprefixed(params))
        return SurveyPoint(abundance, relation, self.likelihood.table_z)

    def point(self, params: Mapping[str, float]) -> SurveyPoint:
        """Return the survey's model at the current mass function."""
        return self.point_at(self.provider.get_halo_abundance(), params)

    def logp(self, _derived: dict[str, float] | None = None, **params: float) -> float:
        """Return ln L, and put each window's counts into `_derived`."""
        abundance, relation, *_ = self.point(params)
        score = self.likelihood.score(abundance, relation)
        if _derived is not None:
            for window, (expected, tail) in enumerate(self._derived_names):
                _derived[expected] = score.expected[window]
                _derived[tail] = score.tail_probability[window]
        if not self._warned and self.likelihood.near_floor(abundance, relation):
            self._warned, f_NL = True, abundance.factor.f_NL
            result = f"the likelihood at f_NL = {f_NL:.4g}, and so any lower limit on f_NL"
            self.log.warning("%s", floor_notice(abundance.choices.non_gaussianity, result))
        return score.ln_likelihood

    def windows(self) -> Sequence[Window]:
        """Return the redshift windows in which it counts clusters."""
        return self.likelihood.windows

    def near_floor(self) -> bool:
        """Say whether the floor of a linear correction for f_NL sets ln L at the current point."""
        abundance, relation, *_ = self.current_point()
        return self.likelihood.near_floor(abundance, relation)

    def write_mock(
        self, files: MockFiles, stem: Path, rng: np.random.Generator, drawn: dict[str, Measurements]
    ) -> InfoDict:
        """Draw the clusters of each window, and write them as one catalogue."""
        found = self.likelihood.mock(self.current_point(), rng, self._tops)
        drawn[self.get_name()] = Measurements.joined(found)
        return {"catalogue": files.table([each.columns() for each in found], Path(f"{stem}.csv"))}
