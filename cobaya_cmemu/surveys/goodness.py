"""Does the model fit a survey's clusters? Posterior predictive checks, and each cluster's rareness.

At one point of a chain, the share of the expected clusters that lie above a cluster's value is
uniform, and so is the share at lower redshift. Kolmogorov's statistic tests both, and needs no
bins. Its exact p-value, averaged over the chain, is the posterior predictive p-value.

Redshifts are tested as they were measured, and the candidates that have none by their number.

The number of clusters is tested with the variance that the error budget gives it. The shapes are
tested at the budget's most probable modes, and the size of those modes is a test of its own.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy
from scipy.interpolate import CubicSpline, PchipInterpolator

from ..checks import Check, Checks, Row, as_rows
from ..mass_function import HaloAbundance
from ..numerics.arrays import Array, ArrayLike
from ..numerics.counting import at_least
from ..observables.measurements import Measurements
from ..observables.observable import RelationParameters
from ..observables.true_masses import MassInference, SurveyPoint
from .error_budget import ErrorBudget
from .groups import WindowGroup
from .integrals import Integrals, Resolution
from .rules import Sums
from .windows import Window

_VALUES, _REDSHIFT_ROWS = 24, 30
# N(z) is drawn in bins, and is tested on a finer grid.
_REDSHIFT_BINS, _STEPS_IN_BIN = 14, 16
# Clusters are described in batches, and at fewer points if clusters times points exceed this.
_AT_ONCE, _MOST_DESCRIBED = 5000, 1_000_000
_TESTS = ("N(z)", "N(>value)", "candidates", "counts by field", "counts by depth", "error budget")


@dataclass(frozen=True, eq=False)
class WindowCheck:
    """How one redshift window compares with the model, averaged over some points of a chain.

    `above` is the number of detections expected above each of some `values`, and `by_redshift` the
    number of confirmed ones between the `z_edges`. The other arrays are by cluster, and are NaN for
    a candidate. `rank_p_value` is the chance that the detection of each rank would be at least as
    large, and `rareness` the chance of one as extreme at any redshift, as in `extremes.rarity`.
    """

    window: Window
    p_values: dict[str, float]
    values: Array
    above: Array
    z_edges: Array
    by_redshift: Array
    ln_mass: Array
    ln_mass_error: Array
    rank_p_value: Array
    rareness: Array


def _uniformity(shares: Array) -> float:
    return float(scipy.stats.kstest(shares, "uniform").pvalue) if len(shares) else np.nan


def _share_test(seen: Array | int, total: int, share: Array, variance: float) -> Array:
    """Test how many of a total lie in one part of the sky, given the total's relative variance."""
    share = share.clip(1e-12, 1 - 1e-12)
    if variance < 1e-9:
        number = scipy.stats.binom(total, share)
    else:
        number = scipy.stats.betabinom(total, share / variance, (1 - share) / variance)
    return np.minimum(2 * np.minimum(number.cdf(seen), number.sf(seen - 1)), 1)


def _field_tests(clusters: Measurements, expected: Array, variance: float) -> dict[str, float]:
    """Test the field that stands out most, and the shallower half of the area against the rest."""
    clusters, share = clusters.take(clusters.field_index >= 0), expected / expected.sum()
    seen = np.bincount(clusters.field_index, minlength=len(expected))
    least = _share_test(seen, len(clusters), share, variance).min()
    tests = {"counts by field": float(-np.expm1(len(seen) * np.log1p(-min(least, 1 - 1e-16))))}
    depths, which = np.unique(clusters.fields.depth, return_inverse=True)
    if len(seen) > 2 and len(depths) > 1:
        area = np.bincount(which, clusters.fields.area_deg2).cumsum()
        shallow = which <= np.abs(area[:-1] - area[-1] / 2).argmin()
        counts = seen[shallow].sum(), len(clusters), share[shallow].sum()
        tests["counts by depth"] = float(_share_test(*counts, variance))
    return tests


class _Checker:
    """The integrals that one window's checks need."""

    def __init__(
        self, window: Window, abundance: HaloAbundance, budget: ErrorBudget | None
    ) -> None:
        self.window, clusters = window, window.clusters
        self.confirmed = clusters.confirmed
        _, first, group, ties = np.unique(clusters.value, True, True, True)
        self._place_among_ties = 1 - (np.arange(len(clusters)) - first[group] + 0.5) / ties[group]
        span = clusters.value.max(initial=window.threshold) - window.threshold
        self.values = window.threshold + (1.1 * span + 0.3) * np.linspace(0, 1, _VALUES) ** 2
        if clusters.observable.labels.logarithmic:
            highest = 1.1 * (window.threshold + span + clusters.observable.spacing)
            self.values = np.geomspace(window.threshold, highest, _VALUES)
        nodes_per_sd = Resolution.suited_to(abundance.choices).nodes_per_sd
        # From the haloes per unit z in narrow cells to the confirmed ones below each measured z.
        self.z_edges = np.linspace(*window.z_edges, _REDSHIFT_BINS * _STEPS_IN_BIN + 1)
        z, dz, confirmed = (each[window.scored_share > 1e-9] for each in window.cells())
        below = window.errors.chance_below(z, self.z_edges, dz)
        self._to_measured = (dz * confirmed)[:, None] * (below - below[:, :1])
        self._to_candidates, self._cell_z = dz * (1 - confirmed), z
        self._row_z = np.linspace(z[0] ** 0.5, z[-1] ** 0.5, window.detail * _REDSHIFT_ROWS) ** 2
        by_value = window.above(self.values, nodes_per_sd)
        sums = [by_value, window.per_redshift(self._row_z, nodes_per_sd)]
        self._sizes = np.cumsum([len(each.z) for each in sums])
        if (clusters.field_index >= 0).any():
            field = np.arange(len(clusters.fields.names))
            cuts = clusters.selection_by_field(window.threshold, window.quadrature[0], nodes_per_sd)
            z_nodes, z_weights = (np.tile(each, (len(field), 1)) for each in window.quadrature)
            sums.append(Sums(cuts, z_nodes, z_weights, above=True, field=field))
        self._integrals = Integrals(clusters, sums, abundance.choices)
        self._budget = budget or ErrorBudget([WindowGroup([window], abundance.choices)])

    def describe(self, clusters: Measurements, points: Sequence[SurveyPoint]) -> Array:
        """Give the means of ln M, of its square and of the rareness, for some confirmed clusters.

        The rareness follows from the density of stronger clusters at each one's measured redshift.
        """
        choices, sums = points[0].abundance.choices, []
        nodes_per_sd = Resolution.suited_to(choices).nodes_per_sd
        rules = replace(self.window, clusters=clusters).redshift_rules()
        order = np.concatenate([some for some, _, _ in rules])
        for some, z, dz in rules:
            cuts = clusters.take(some).own_selection(nodes_per_sd)
            sums.append(Sums(cuts, z, dz, above=True, field=clusters.field_index[some]))
        stronger, inference = Integrals(clusters, sums, choices), MassInference(clusters)
        total = np.zeros((3, len(clusters)))
        for abundance, parameters, *_ in points:
            masses = inference(SurveyPoint(abundance, parameters, stronger.table_z)).summary
            total[:2] += masses.centre, masses.width**2 + masses.centre**2
            volume = abundance.cosmo.volume_element
            own = np.concatenate([np.vecdot(volume(z), dz) for _, z, dz in rules])
            searched = self._to_measured[:, -1] @ volume(self._cell_z)
            total[2, order] -= np.expm1(-np.exp(stronger(abundance, parameters)) / own * searched)
        return total / len(points)

    def _counts(self, abundance: HaloAbundance, parameters: RelationParameters) -> list[Array]:
        """Count the real clusters by value, by cell and by field."""
        found = np.exp(self._integrals(abundance, parameters)) + 1e-300
        above, per_z, by_field = np.split(found, self._sizes)
        ln_per_z2 = PchipInterpolator(np.log(self._row_z), np.log(per_z / self._row_z**2))
        return [above, np.exp(ln_per_z2(np.log(self._cell_z))) * self._cell_z**2, by_field]

    def _at_clusters(self, above: Array) -> Array:
        """Interpolate the number above to each cluster's value. Ties share out their range."""
        clusters = self.window.clusters
        scale = np.log if clusters.observable.labels.logarithmic else np.asarray
        sides = clusters.value + clusters.observable.spacing * np.array([[-0.5], [0.5]])
        low, high = np.exp(CubicSpline(scale(self.values), np.log(above))(scale(sides)))
        return low + (high - low) * self._place_among_ties

    def _shape_tests(
        self, counts: list[Array], ln_factors: Array, variance: float
    ) -> dict[str, float]:
        """Test how the clusters are distributed, given their `_counts` and the slices' factors."""
        window, clusters, (above, in_cells, by_field) = self.window, self.window.clusters, counts
        by_z, candidates = np.diff(in_cells @ self._to_measured), in_cells @ self._to_candidates
        before = by_z.sum() + window.with_candidates * candidates
        if len(ln_factors):
            middles = (self.z_edges[1:] + self.z_edges[:-1]) / 2
            by_z = by_z * np.exp(ln_factors[np.searchsorted(window.slice_edges, middles) - 1])
            candidates *= math.exp(ln_factors[-1])
        scale = (by_z.sum() + window.with_candidates * candidates) / before
        above = scale * above + (false := window.false_above(self.values))
        # The last of a ranked list sets the threshold, and so is no free draw above it.
        k, free = len(clusters), np.arange(len(clusters)) < len(clusters) - window.ranked
        nearer = np.append(0, by_z.cumsum()) / by_z.sum()
        tests = {
            "N(z)": _uniformity(np.interp(clusters.z[free & self.confirmed], self.z_edges, nearer)),
            "N(>value)": _uniformity(self._at_clusters(above)[free] / above[0]),
        }
        if window.with_candidates:
            share = (candidates + false[0]) / above[0]
            tests["candidates"] = float(_share_test((~self.confirmed).sum(), k, share, 0))
        if len(by_field) > 1:
            in_fields = window.with_candidates * clusters.fields.false_above(self.values[0])
            tests |= _field_tests(clusters, scale * by_field + in_fields, variance)
        return tests

    def __call__(self, point: SurveyPoint) -> dict[str, Array]:
        (abundance, parameters, *_), window, k = point, self.window, len(self.window.clusters)
        fit = self._budget.fit(abundance, parameters)
        (error, ln_factors), counts = fit.modes, self._counts(abundance, parameters)
        real, in_cells, _ = counts
        above = real + window.false_above(self.values)
        variance = fit.variances[0] * (real[0] / above[0]) ** 2
        if error.any():
            counts = self._counts(abundance.with_error(error), parameters)
        # The fit's error is the same in every field, and only structure sets the fields apart.
        of_structure = 0.0
        if window.sample_variance and len(window.clusters.fields.names) > 1:
            of_structure = self._budget.fit(abundance.with_error(error), parameters).variances[0]
        tests = self._shape_tests(counts, ln_factors, of_structure)
        tests |= {"error budget": fit.p_value} if fit.peak else {}
        at_clusters, nearer = self._at_clusters(above), in_cells @ self._to_measured
        results = tests | {
            "as many": at_least(above[0], k, -variance) if k else 1.0,
            "as few": at_least(above[0], k - window.ranked + 1, -variance, complement=True),
            "above": above,
            "by_redshift": np.diff(nearer[::_STEPS_IN_BIN]),
            "by_rank": at_least(at_clusters, np.arange(k) + 1, -variance),
        }
        return {name: np.asarray(result) for name, result in results.items()}


def check_window(
    window: Window,
    points: Sequence[SurveyPoint],
    budget: ErrorBudget | None = None,
    describe: bool = True,
) -> WindowCheck:
    """Compare one window's clusters with the model, at one or more draws from the posterior.

    The `budget` is that of this window alone, if one exists. Unless it is to `describe` each
    cluster, their masses and rareness are left as NaN.
    """
    checker = _Checker(window, points[0].abundance, budget)
    mean = checker(points[0])
    for count, point in enumerate(points[1:], start=2):
        mean = {key: mean[key] + (x - mean[key]) / count for key, x in checker(point).items()}
    p_values = {"counts": min(2 * float(mean["as many"]), 2 * float(mean["as few"]), 1.0)}
    p_values |= {name: float(mean[name]) for name in _TESTS if name in mean}
    if window.lower_limit:
        p_values = dict.fromkeys(p_values, np.nan) | {"counts": float(mean["as many"])}
    ln_mass, second, rareness = each = np.full((3, len(window.clusters)), np.nan)
    confirmed = np.flatnonzero(window.clusters.confirmed) if describe else np.zeros(0, int)
    # So many clusters leave the chain so narrow that a few of its points describe each.
    few = points[:: math.ceil(len(points) * len(confirmed) / _MOST_DESCRIBED) or 1]
    for start in range(0, len(confirmed), _AT_ONCE):
        some = confirmed[start : start + _AT_ONCE]
        each[:, some] = checker.describe(window.clusters.take(some), few)
    p_values["rarest cluster"] = np.fmin.reduce(rareness, initial=np.nan)
    curves = checker.values, mean["above"], checker.z_edges[::_STEPS_IN_BIN], mean["by_redshift"]
    error = np.sqrt(np.maximum(second - ln_mass**2, 0))
    return WindowCheck(window, p_values, *curves, ln_mass, error, mean["by_rank"], rareness)


def _cluster_rows(check: WindowCheck) -> list[Row]:
    clusters, mass = check.window.clusters, np.exp(check.ln_mass)
    observable = clusters.observable
    columns: dict[str, ArrayLike] = {
        "name": clusters.rows.names,
        "z": clusters.z,
        observable.labels.column: observable.shown(clusters.value),
        observable.labels.true_mass_column: mass,
        "mass_err": mass * check.ln_mass_error,
        "mdef": [observable.mdef] * len(clusters),
    }
    return as_rows(columns | {"rareness p": check.rareness, "rank p": check.rank_p_value})


def summarise(checks: Sequence[WindowCheck]) -> Checks:
    """List the tests of some windows, and their clusters with the rarest first."""
    tests = []
    for check in checks:
        window = check.window
        where = ", z = {:g} to {:g}".format(*window.z_edges) if len(checks) > 1 else ""
        for name, p_value in check.p_values.items():
            counts = (len(window.clusters), float(check.above[0])) if name == "counts" else ()
            title = name.replace("value", window.clusters.observable.labels.quantity) + where
            tests.append(Check(title, p_value, *counts))
    rows = [row for check in checks for row in _cluster_rows(check)]
    rareness = np.nan_to_num(np.concatenate([check.rareness for check in checks]), nan=math.inf)
    return Checks(tests, [rows[index] for index in np.argsort(rareness, kind="stable")])
