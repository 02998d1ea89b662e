"""What the Cobaya likelihoods of a survey's masses and of its detections share."""

import itertools
from collections.abc import Mapping
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from cobaya.log import LoggedError
from cobaya.tools import str_to_list

from cobaya_cmemu.clusters.matching import in_both
from cobaya_cmemu.clusters.measurements import Measurements
from cobaya_cmemu.cosmology import Z_MAX
from cobaya_cmemu.cosmology.standard import typical_cosmology
from cobaya_cmemu.errors import InputError
from cobaya_cmemu.extremes.counts import CountsLikelihood
from cobaya_cmemu.io.tables import require_selection_modelled, require_selection_within
from cobaya_cmemu.lensing.mass_priors import Counts
from cobaya_cmemu.mass_function import HaloAbundance, MassFunctionModel
from cobaya_cmemu.mass_function.non_gaussianity import floor_notice

from .base import ClusterLikelihood, build_from, identifier


def _derived_names(options: Mapping[str, Any]) -> list[tuple[str, str]]:
    """For each window, the names of its expected count and its tail probability."""
    source = (
        options.get("label") or options.get("dataset") or Path(str(options.get("catalogue"))).stem
    )
    label = identifier(source)
    label = label if label[:1].isalpha() else f"survey_{label}"
    windows = np.size(options.get("z_edges", ())) - 1
    suffixes = [""] if windows == 1 else [f"_{number + 1}" for number in range(windows)]
    return [(f"{label}_expected{end}", f"{label}_tail_probability{end}") for end in suffixes]


class SurveyLikelihood(ClusterLikelihood):
    """A Cobaya wrapper of a `CountsLikelihood`. A subclass supplies `set_up` and `build`."""

    independent_of: str | list[str] | None
    likelihood: CountsLikelihood
    _needs = "cobaya_cmemu.MassFunction in the theory block"
    _at_resume_prefer_new: ClassVar[list[str]] = [
        *ClusterLikelihood._at_resume_prefer_new,
        "independent_of",
    ]
    _relation: ClassVar[type]
    definitions: list[str]
    _warned = False

    @classmethod
    def _derived_params(cls, options: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
        names = _derived_names(options)
        params: dict[str, dict[str, Any]] = {}
        for number, (expected, tail) in enumerate(names, start=1):
            window = f",{number}" if len(names) > 1 else ""
            params[expected] = {"derived": True, "latex": rf"\Lambda_{{k{window}}}"}
            params[tail] = {"derived": True, "latex": rf"P_{{k{window}}}", "min": 0, "max": 1}
        return params

    def build(self, choices: MassFunctionModel, z_max: float) -> CountsLikelihood:
        """Return the library's likelihood, for the run's mass function and the last z of its c."""
        raise NotImplementedError

    def _require_fair_selection(self, ranked_by: str) -> None:
        """Refuse a `select` that drops clusters which the model would count as searched for."""
        options = self.options()
        select, columns = options.get("select"), options.get("columns")
        require_selection_within(select, columns, options["z_edges"], ranked_by)
        if self.dataset:
            require_selection_modelled(select, columns, ranked_by)

    def relation_params(self) -> list[str]:
        """Return the names in this run of the parameters of the relation to mass."""
        return [self.parameter_prefix + field.name for field in fields(self._relation)]

    def relation_at(self, params: Mapping[str, float]) -> Any:
        """Return the relation's parameters, from `params` that have their names in this run."""
        return build_from(self._relation, self._unprefixed(params))

    def counts_at(
        self, abundance: HaloAbundance, f_NL: float, params: Mapping[str, float]
    ) -> Counts:
        """Return what lenses need to share our model, given the run's `params`."""
        # A ClusterShear that is listed first fits its typical point before we are ready.
        table_z = self.likelihood.table_z if hasattr(self, "likelihood") else ()
        return Counts(abundance, f_NL, self.relation_at(params), table_z)

    def get_can_support_params(self) -> list[str]:
        """Tell Cobaya that each parameter of the relation may be given."""
        self._derived_names = _derived_names(self.options())
        for other in self._neighbours(SurveyLikelihood):
            if _derived_names(other.options())[0] == self._derived_names[0]:
                raise LoggedError(
                    self.log,
                    f"It and {other.get_name()} would both derive {self._derived_names[0][0]}. "
                    "Give one of them another `label`.",
                )
        return self.relation_params()

    def get_requirements(self) -> dict[str, Any]:
        """Ask Cobaya for the mass function, in the catalogue's definitions and redshifts."""
        options = self.options()
        needs = {"halo_abundance": {"mdef": self.definitions, "z": list(options["z_edges"])}}
        # The bias of haloes is a function of their virial mass.
        for_bias = options["sample_variance"] and self.definitions != ["vir"]
        return needs | ({"concentration_relation": None} if for_bias else {})

    def check_run(self) -> None:
        """Choose the clusters, and refuse any that the models lack or that are scored twice."""
        mass_function = self.provider.requirement_providers["halo_abundance"]
        needed = (field.name for field in fields(self._relation) if field.default is MISSING)
        if missing := {self.parameter_prefix + name for name in needed} - set(self.input_params):
            raise InputError(f"Give {', '.join(sorted(missing))} a value or a prior in `params`.")
        z_max = Z_MAX
        if mass_function.uses_concentrations(self.definitions[0], self.options()["z_edges"]):
            model = self._theory_with("concentration_model").concentration_model
            z_max = min(model.build(typical_cosmology()).z_range[1], Z_MAX)
        self.likelihood = self.build(mass_function.choices, z_max)
        windows = self.likelihood.windows
        for window in windows:
            if mass_function.uses_concentrations(window.clusters.mdef, window.z_edges):
                self._require_concentrations(np.array(window.z_edges), window.clusters.mdef)
                self._require_reached(window.clusters)
        # Of two likelihoods, the one that is checked second finds the other ready.
        for other in self._neighbours(SurveyLikelihood):
            if hasattr(other, "likelihood"):
                self._require_distinct(other, other.likelihood)
        for other in self._reopened("z_edges"):
            self._require_distinct(other, other.build(mass_function.choices, z_max))
        self._require_recomputed("profiles")
        names = [name for each in windows for name in each.clusters.rows.names[:13]]
        more, total = ", ..." if len(names) > 12 else "", sum(len(w.clusters) for w in windows)
        self.mpi_info("Scoring %d clusters: %s%s", total, ", ".join(names[:12]), more)

    def _require_reached(self, clusters: Measurements) -> None:
        """Raise if the concentrations lack the masses of these clusters at every point."""

    def _require_distinct(self, other: "SurveyLikelihood", theirs: CountsLikelihood) -> None:
        """Refuse a cluster that another likelihood scores, unless the user vouches for the two."""
        for first, second in ((self, other), (other, self)):
            if second.get_name() in str_to_list(first.independent_of or []):
                return
        for pair in itertools.product(self.likelihood.windows, theirs.windows):
            # Each window cuts on its own redshifts, so only those in both can count twice.
            low, high = max(each.z_edges[0] for each in pair), min(each.z_edges[1] for each in pair)
            lists = [w.clusters.take(~((w.clusters.z < low) | (w.clusters.z > high))) for w in pair]
            if all(map(len, lists)) and len(same := in_both(*(each.listing for each in lists))):
                raise InputError(
                    f"{lists[0].rows.take(same).names[0]} is also scored by {other.get_name()}, so "
                    "it would count twice. Remove one likelihood, or give the two different parts "
                    "of the sky or different z_edges. If the two lists only resemble each other, "
                    f"write `independent_of: {other.get_name()}`."
                )

    def point(self, params: dict[str, float]) -> dict[str, Any]:
        """Return the arguments of `CountsLikelihood.score`."""
        abundance, f_NL = self.provider.get_halo_abundance()
        return {"abundance": abundance, "f_NL": f_NL, "parameters": self.relation_at(params)}

    def logp(self, _derived: dict[str, float] | None = None, **params: float) -> float:
        """Return ln L, and put each window's counts into `_derived`."""
        point = self.point(params)
        score = self.likelihood.score(**point)
        if _derived is not None:
            for window, (expected, tail) in enumerate(self._derived_names):
                _derived[expected] = score.expected[window]
                _derived[tail] = score.tail_probability[window]
        if point["f_NL"] < 0 and not self._warned and self.likelihood.near_floor(**point):
            self._warned = True
            result = f"the likelihood at f_NL = {point['f_NL']:.4g}, and so any lower limit on f_NL"
            self.log.warning("%s", floor_notice(self.likelihood.choices.non_gaussianity, result))
        return score.ln_likelihood

    def near_floor(self) -> bool:
        """Say whether the floor of a linear correction for f_NL sets ln L at the current point."""
        return self.likelihood.near_floor(**self.current_point())
