"""Integrating a survey's likelihood over the mass function's own error, and over sample variance.

Both are Gaussian modes of ln n. The fit's error adds

    a + b ln(M / pivot) + c ln((1 + z) / 1.6),

and large-scale structure adds one number for each of the `slices`. All but b scale whole nodes of
the integrals in z. The change of each node with b is taken as a parabola through three values,
which is drawn again if the peak lies too far from them. `numerics.laplace` then does the integral.

In a large survey a few `representatives` stand for the clusters while the peak is sought, and all
the clusters are then scored there. An error in the peak's place enters ln L only at second order.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse, special

from ..cosmology import Cosmology
from ..mass_function import HaloAbundance
from ..mass_function.factor import LN1PZ_PIVOT, ln_pivot_mass
from ..numerics.arrays import Array
from ..numerics.counting import ln_at_least
from ..numerics.laplace import Peak, Prior, Terms, find_peak
from ..observables.observable import RelationParameters
from .groups import Layout, WindowGroup
from .representatives import representatives
from .slices import BIAS_POWER, Structure
from .windows import Window

# The columns of the modes. Those of the slices follow.
_SLOPE, _BIAS, _EVOLUTION, _FIT_MODES = range(4)
_AS_ERROR_TERMS = [_BIAS, _SLOPE, _EVOLUTION]
# A prior with this variance holds a mode at zero.
_HELD = 1e-16
# The parabola in b holds while k |b sd(ln M)|^3 is below this, for k clusters.
_CUBIC_ERROR, _TYPICAL_SD, _WIDEST_TILT, _MOST_PARABOLAS = 0.08, 0.35, 0.15, 12
_LN_NONE = -1e4


class Fit(NamedTuple):
    """The counts of a survey at one point. The lists are by window.

    `expected` is Lambda with every mode at zero, and the modes give it the relative `variances`.
    At the most probable modes, `fitted` is ln Lambda and `ln_intensities` is the sum of ln lambda.
    `ln_volume` is what the integral over the modes adds to ln L there.
    """

    expected: list[float]
    variances: list[float]
    fitted: list[float]
    ln_intensities: float
    ln_volume: float = 0.0
    peak: Peak | None = None
    prior: Prior | None = None

    @property
    def modes(self) -> tuple[Array, Array]:
        """The most probable `ERROR_TERMS`, and ln of the most probable factor of each slice."""
        modes = np.zeros(_FIT_MODES) if self.peak is None else self.peak.modes
        return modes[_AS_ERROR_TERMS], modes[_FIT_MODES:]

    @property
    def p_value(self) -> float:
        """The chance that the data would pull the modes at least so far from their prior.

        The prior's chi^2 at the peak is a sum of squared Gaussians, whose variances are the
        eigenvalues of 1 - P / H. A gamma distribution with its mean and variance stands for it.
        """
        if self.peak is None or self.prior is None:
            return math.nan
        precision, offset = self.prior.precision, self.peak.modes - self.prior.mean
        scale = np.outer(*[precision.diagonal() ** -0.5] * 2)
        ratios = linalg.eigvalsh(precision * scale, self.peak.curvature * scale)
        measured = (1 - ratios).clip(min=1e-12)
        width = 2 * (measured @ measured) / measured.sum()
        return float(special.gammaincc(measured.sum() / width, offset @ precision @ offset / width))


class _Integral(NamedTuple):
    """How one integral enters: its term, its slice's mode or -1, and whether a scales it."""

    number: int
    term: int
    mode: int = -1
    scaled: bool = True


class ErrorBudget:
    """The modes of some groups of windows, which share the fit's error.

    Its terms are each window's Lambda, then the clusters that were chosen, then one spare term for
    integrals that are only checked.
    """

    def __init__(self, groups: Sequence[WindowGroup]) -> None:
        self._groups, self._windows = groups, [each for group in groups for each in group.windows]
        slices = [x.slices for group in groups for x in group.layouts if x.slices]
        self._structure = Structure.joined([each.structure for each in slices])
        self._correlation = linalg.block_diag(np.eye(_FIT_MODES), *(x.correlation for x in slices))
        self._inverse = np.linalg.inv(self._correlation)
        self._ln_determinant = np.linalg.slogdet(self._inverse)[1]
        self._size = sum(len(each.clusters) for each in self._windows)
        self._tilt = min(math.cbrt(_CUBIC_ERROR / max(self._size, 1)) / _TYPICAL_SD, _WIDEST_TILT)
        # How many clusters each mode scales. Candidates are left out, since they may be false.
        self._counts = np.zeros(len(self._inverse))
        self._weights, self._complete = [0.0] * len(self._windows), True
        chosen, self._first_modes = [], [_FIT_MODES]
        for group in groups:
            pairs = zip(group.windows, group.layouts, strict=True)
            chosen.append(sorted(each for pair in pairs for each in self._choose(*pair)))
        self._lay_out_nodes(chosen)

    def _choose(self, window: Window, layout: Layout) -> list[_Integral]:
        """Add the next window's modes and terms, and list the integrals that they need."""
        number, first = len(self._first_modes) - 1, self._first_modes[-1]
        modes = first + np.arange(len(layout.counts)) if layout.slices else np.full(1, -1)
        self._first_modes.append(first + (modes >= 0).sum())
        counts = zip(layout.counts, modes.tolist(), strict=True)
        chosen = [_Integral(each, number, mode) for each, mode in counts]
        if not len(layout.intensities):
            return chosen
        clusters = window.clusters
        self._counts[_BIAS] += clusters.confirmed.sum()
        if layout.slices:
            own = np.searchsorted(window.slice_edges[1:-1], clusters.z[clusters.confirmed], "right")
            self._counts += np.bincount(first + own, minlength=len(self._counts))
        for some, doubtful in ((clusters.confirmed, False), (~clusters.confirmed, True)):
            rows, weights = representatives(clusters.take(some))
            self._complete &= len(rows) == some.sum()
            chosen += [
                _Integral(each, term, modes[-1] if doubtful else -1, doubtful)
                for term, each in enumerate(layout.intensities[some][rows], len(self._weights))
            ]
            self._weights += weights.tolist()
        return chosen

    def _lay_out_nodes(self, chosen: list[list[_Integral]]) -> None:
        """Say how each node depends on the modes. A false detection is a node that does not."""
        spare, self._rules, columns, false = len(self._weights), [], [], []
        for group, integrals in zip(self._groups, chosen, strict=True):
            table = np.array([*integrals, *(_Integral(each, spare) for each in group.beyond)])
            self._rules.append(rules := group.integrals.rules.take(table[:, 0]))
            columns.append([*table[rules.owner, 1:].T, rules.z])
            false.append([table[:, 1], group.ln_false_rates[table[:, 0]]])
        term, mode, scaled, z = (np.concatenate(each) for each in zip(*columns, strict=True))
        false_term, ln_false = (np.concatenate(each) for each in zip(*false, strict=True))
        self._used, self._ln_false = np.flatnonzero(term < spare), ln_false[ln_false > -np.inf]
        ends = np.cumsum([len(group.beyond) for group in self._groups])
        self._beyond = np.split(np.flatnonzero(term == spare), ends)
        self._owner = np.append(term[self._used], false_term[ln_false > -np.inf])
        design = (mode[:, None] == np.arange(len(self._counts))).astype(float)
        design[:, _BIAS], design[:, _EVOLUTION] = scaled, np.log1p(z) - LN1PZ_PIVOT
        self._design = np.pad(design[self._used], [(0, len(self._ln_false)), (0, 0)])
        self._ln_pivot = ln_pivot_mass(self._design[:, _EVOLUTION] + LN1PZ_PIVOT)
        nodes = np.arange(len(self._owner))
        self._members = sparse.csr_array((np.ones(len(nodes)), (self._owner, nodes)))
        self._of_windows = self._members[: len(self._windows)].toarray()
        self._in_slices = self._design[:, _FIT_MODES:].T * self._of_windows.sum(axis=0)
        self._cluster_weights = np.array(self._weights)
        # The terms that cannot be zero: every cluster's, and that of a window that holds any.
        self._needed = np.ones(spare, bool)
        self._needed[: len(self._windows)] = [len(each.clusters) > 0 for each in self._windows]

    def _outer(self, ln_start: Array, changes: Array) -> tuple[float, Array, Array]:
        """Give the terms of ln L in the Poisson limit, and their derivatives by each ln I."""
        size, first = len(self._windows), self._cluster_weights.copy()
        ln_integrals, second = ln_start + changes, np.zeros(len(changes))
        of_clusters, expected = float(first @ ln_integrals), np.exp(ln_integrals[:size])
        first[:size] = second[:size] = -expected
        if self._windows[0].lower_limit:
            for i, k in enumerate(len(each.clusters) for each in self._windows):
                # The derivative of P(at least k) by ln Lambda is k P(exactly k).
                ln_exactly = k * ln_integrals[i] - expected[i] - math.lgamma(k + 1)
                first[i] = k and k * np.exp(ln_exactly - ln_at_least(ln_integrals[i], k, 0.0))
                second[i] = first[i] * (k - expected[i] - first[i])
        return of_clusters, first, second

    def _terms(self, by_node: Array, centre: float) -> tuple[Terms, Array]:
        """Draw a parabola in b through each node's three values. Also give each term's ln I."""
        values = np.maximum(by_node[self._used], _LN_NONE)
        design, variance = self._design.copy(), np.zeros(len(self._design))
        below, middle, above = values.T
        design[: len(values), _SLOPE] = (above - below) / (2 * self._tilt)
        variance[: len(values)] = ((above + below - 2 * middle) / self._tilt**2).clip(0, 10)
        if centre:
            design[:, _SLOPE] -= variance * centre
            middle = middle - centre * (design[:, _SLOPE] + variance * centre / 2)[: len(values)]
        ln_nodes = np.concatenate([middle, self._ln_false])
        largest = np.full(len(self._weights), -np.inf)
        np.maximum.at(largest, self._owner, ln_nodes)
        shares = np.exp(ln_nodes - largest[self._owner])
        totals = np.bincount(self._owner, shares)
        ln_start = largest + np.log(totals)
        nodes = self._members, self._owner, design, variance, shares / totals[self._owner]
        return Terms(*nodes, partial(self._outer, ln_start), self._counts), ln_start

    def _prior(self, cosmo: Cosmology, widths: list[float], terms: Terms) -> tuple[Prior, Array]:
        """Give the prior of the modes, and their standard deviations."""
        variances, mean = np.empty(len(self._counts)), np.zeros(len(self._counts))
        variances[_AS_ERROR_TERMS] = [x * x + _HELD for x in widths]
        if len(self._in_slices):
            counts = self._in_slices * (terms.shares + 1e-300)
            by_node = self._ln_pivot + terms.design[:, _SLOPE] + BIAS_POWER / 2 * terms.variance
            ln_mass = counts @ by_node / counts.sum(axis=1)
            variances[_FIT_MODES:] = self._structure.ln_variances(cosmo, ln_mass)
            mean[_FIT_MODES:] = variances[_FIT_MODES:] / -2
        deviations = np.sqrt(variances)
        precision = self._inverse / deviations / deviations[:, None]
        return Prior(mean, precision, self._ln_determinant - np.log(variances).sum()), deviations

    def _by_node(
        self, abundance: HaloAbundance, parameters: RelationParameters, centre: float
    ) -> Array:
        tilts = np.array([centre - self._tilt, centre, centre + self._tilt])
        pairs = zip(self._groups, self._rules, strict=True)
        parts = [x.integrals.tilted(rules, abundance, parameters, tilts) for x, rules in pairs]
        return np.concatenate(parts)

    def _score_all(
        self, abundance: HaloAbundance, parameters: RelationParameters, modes: Array | None = None
    ) -> tuple[float, list[float]]:
        """Give the sum of ln lambda and each ln Lambda, with any `modes` of the slices."""
        total, ln_counts = 0.0, list[float]()
        for group in self._groups:
            ln_integrals = group.integrals(abundance, parameters)
            for layout in group.layouts:
                if modes is None or not layout.slices:
                    ln_counts.append(ln_integrals[layout.whole])
                    continue
                own = modes[slice(*self._first_modes[len(ln_counts) :][:2])]
                ln_counts.append(np.logaddexp.reduce(ln_integrals[layout.counts] + own))
                ln_integrals[layout.candidates] += own[-1]
            total += group.ln_intensities(ln_integrals)
            group.require_few_beyond(ln_integrals[group.beyond], sum(map(math.exp, ln_counts)))
        return total, ln_counts

    def fit(self, abundance: HaloAbundance, parameters: RelationParameters) -> Fit:
        """Find the most probable modes, and what the likelihood needs there."""
        widths, size = abundance.error_widths, len(self._windows)
        if not (any(widths) or len(self._in_slices)):
            total, ln_counts = self._score_all(abundance, parameters)
            return Fit([math.exp(each) for each in ln_counts], [0.0] * size, ln_counts, total)
        terms, ln_start = self._terms(by_node := self._by_node(abundance, parameters, 0), 0)
        prior, deviations = self._prior(abundance.cosmo, widths, terms)
        expected = np.exp(ln_start[:size]).tolist()
        response = (self._of_windows * terms.shares) @ terms.design * deviations
        variances = np.expm1(np.vecdot(response @ self._correlation, response)).tolist()
        if ln_start[self._needed].min(initial=0) < _LN_NONE / 2:
            return Fit(expected, variances, ln_start[:size].tolist(), -math.inf)
        peak, centre = find_peak(terms, prior, prior.mean), 0.0
        spread = math.sqrt((self._of_windows @ (terms.shares * terms.variance)).max())
        for _ in range(_MOST_PARABOLAS):
            offset = peak.modes[_SLOPE] - centre
            excess = abs(offset) * spread * math.cbrt(self._size / _CUBIC_ERROR) - 1
            if excess <= 0:
                break
            # The move sets in gradually, so that ln L has no jump.
            centre += offset * min(2 * excess, 1)
            terms, ln_start = self._terms(self._by_node(abundance, parameters, centre), centre)
            peak = find_peak(terms, prior, peak.modes)
        if self._complete:
            total, ln_counts = peak.ln_likelihood, (ln_start + peak.changes)[:size].tolist()
            for group, nodes in zip(self._groups, self._beyond, strict=False):
                group.require_few_beyond(by_node[nodes, 1], sum(expected))
        else:
            shifted = abundance.with_error(peak.modes[_AS_ERROR_TERMS].tolist())
            total, ln_counts = self._score_all(shifted, parameters, peak.modes)
            total += float(self._counts[_FIT_MODES:] @ peak.modes[_FIT_MODES:])
        return Fit(expected, variances, ln_counts, total, peak.ln_volume, peak, prior)
