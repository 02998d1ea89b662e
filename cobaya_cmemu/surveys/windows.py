"""A redshift window of a survey, and the integrals that score its clusters.

The window is a cut on the measured redshift, so its integrals run over true redshifts beyond both
edges. With the S(z) of `observables.redshifts`, a real cluster at z is scored with the chance

    P(z) = S(z) P(measured inside the window | z) + [1 - S(z)],

where the last term counts only if the window scores the candidates.
"""

import itertools
import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..cosmology import Z_MAX
from ..cosmology.light_cone import redshift_quadrature
from ..errors import InputError, Range, positive
from ..mass_function import MassFunctionModel
from ..numerics.arrays import LN_ROOT_TWO_PI, Array, ArrayLike
from ..numerics.quadrature import Nodes, gauss_legendre, gauss_rules
from ..observables.measurements import Measurements
from ..observables.redshifts import Confirmation, RedshiftErrors
from .integrals import Integrals, Resolution
from .rules import Sums

_WINDOW_NODES, _SLICE = 14, 0.1
# P(z) is followed in cells this wide in z, and down to this share of its peak.
_CELL, _NEGLIGIBLE = 0.002, 1e-6
# A photometric redshift is integrated to this many errors.
_Z_REACH = 5
# Up to each error in z, this many nodes hold ln lambda to about 1e-4 for the steepest haloes.
_NODES_BY_ERROR = {0.0: 1, 0.01: 2, 0.04: 3, 0.08: 4, 0.15: 6, np.inf: 10}
_FINE, _FINE_WEIGHTS = gauss_legendre(0, 1, 28)
# A redshift that lies past every limit of the follow-up is improbable, but must not be impossible.
_LEAST_CONFIRMED = 1e-6
MAX_SCORED = 1_000_000


def redshift_windows(z_edges: ArrayLike, z_max: float = Z_MAX) -> list[Range]:
    """Check that the edges of some windows ascend inside the models' range, and pair them up."""
    edges = positive("z_edges", z_edges, or_zero=True)
    if edges.ndim != 1 or len(edges) < 2 or (np.diff(edges) <= 0).any() or edges[-1] > z_max:
        raise InputError(
            f"z_edges = {edges.tolist()} must be two or more ascending redshifts, from 0 to "
            f"{z_max:g}."
        )
    return list(itertools.pairwise(edges.tolist()))


def by_window(name: str, given: Any, windows: int) -> list[Any]:
    """Give an option for each window, from a list of them or from one for all."""
    if np.ndim(given) and len(given) != windows:
        raise InputError(f"{name} has {len(given)} entries, but z_edges makes {windows} windows.")
    return list(given) if np.ndim(given) else [given] * windows


def require_scorable_number(scored: int) -> None:
    """Raise `InputError` if more clusters would be `scored` than the limit."""
    if scored > MAX_SCORED:
        raise InputError(f"{scored} clusters would be scored, past the limit of {MAX_SCORED}.")


@dataclass(frozen=True, eq=False)
class Window:
    """The clusters of one redshift window that lie above a threshold.

    The `clusters` descend in their value, and there may be none. If the window is `ranked`, its
    threshold is the value of the last cluster, and was not chosen in advance. A `lower_limit`
    scores only the chance of at least this many clusters. By default every cluster has an exact
    redshift. `z_max` is the highest true redshift that the models cover.
    """

    z_edges: Range
    clusters: Measurements
    threshold: float
    ranked: bool
    lower_limit: bool = False
    sample_variance: bool = False
    errors: RedshiftErrors = field(default_factory=RedshiftErrors)
    confirmation: Confirmation = field(default_factory=Confirmation)
    with_candidates: bool = False
    z_max: float = Z_MAX

    @property
    def sharp(self) -> bool:
        """Whether a cluster is scored just if its true redshift is between the edges."""
        confirmed = self.confirmation(np.array(self.z_edges[1] - 1e-9)) == 1
        return bool(confirmed and not self.with_candidates and not self.errors.scales.any())

    @property
    def detail(self) -> int:
        """The factor on the nodes in z, for a selection that may change quickly with it."""
        observable = self.clusters.observable
        tabulated = observable.completeness is not None and len(observable.completeness.z) > 1
        return 4 if tabulated else 1 + observable.steep_nearby

    def fewer_nodes(self, z: Array, weights: Array, count: int) -> tuple[Array, Array]:
        """Condense fine rules for the integral of the counts over z, which have a row each.

        The counts go roughly as z^2 exp(-3 z), or as z exp(-3 z) if light haloes are seen nearby.
        That shape goes into the weights of a Gauss rule, which then has only a slowly changing
        function left to integrate.
        """

        def shape(z: Array) -> Array:
            return z ** (2 - self.clusters.observable.steep_nearby) * np.exp(-3 * z)

        if (count := self.detail * count) >= z.shape[1]:
            return z, weights
        start, span = z[:, :1], z[:, -1:] - z[:, :1]
        unit, weights = gauss_rules((z - start) / span, weights * shape(z), count)
        nodes = start + span * unit
        return nodes, weights / shape(nodes)

    @property
    def slice_edges(self) -> Array:
        """The edges of equal slices of the window, whose counts large-scale structure varies."""
        # Slices are taken as independent, so at high redshift they are kept over 100 Mpc deep.
        width = _SLICE * max((1 + self.z_edges[0]) / (1 + Z_MAX), 1) ** 2
        return np.linspace(*self.z_edges, max(round(np.ptp(self.z_edges) / width), 1) + 1)

    @property
    def true_slice_edges(self) -> Array:
        """The `slice_edges`, and more on either side, from where clusters may be scored too."""
        low, high = self.z_edges
        nearer = np.linspace(0, low, math.ceil(low / _SLICE - 1e-6) + 1)[:-1]
        farther = np.linspace(high, self.z_max, math.ceil((self.z_max - high) / _SLICE - 1e-6) + 1)
        return np.concatenate([nearer, self.slice_edges, farther[1:]])

    def cells(self) -> tuple[Array, Array, Array]:
        """Return narrow cells in true redshift: their middles, their widths, and their mean S."""
        edges = np.linspace(0, self.z_max, round(self.z_max / _CELL) + 1)
        # A window may be narrower than those cells, so it gets more, which reach past its edges.
        own = self.z_edges[0] + np.ptp(self.z_edges) * np.linspace(-1, 2, 91)
        own = np.append(own.clip(0, self.z_max), self.slice_edges)
        edges = np.union1d(edges.round(9), own.round(9))
        return (edges[1:] + edges[:-1]) / 2, np.diff(edges), self.confirmation.mean(edges)

    @cached_property
    def scored_share(self) -> Array:
        """P(z) in each of the `cells`."""
        z, _, confirmed = self.cells()
        inside = np.diff(self.errors.chance_below(z, np.array(self.z_edges)))[:, 0]
        return confirmed * inside + self.with_candidates * (1 - confirmed).clip(min=0)

    @cached_property
    def quadrature(self) -> tuple[Array, Array]:
        """True redshifts, and weights that integrate the counts over P(z) dz."""
        if self.sharp:
            return redshift_quadrature(*self.z_edges, self.detail * _WINDOW_NODES)
        z, dz, _ = self.cells()
        kept = self.scored_share > _NEGLIGIBLE * self.scored_share.max()
        weights = (self.scored_share * dz)[kept]
        (z,), (dz,) = self.fewer_nodes(z[None, kept], weights[None], _WINDOW_NODES)
        return z, dz

    def above(self, thresholds: Array, nodes_per_sd: int) -> Sums:
        """Describe the integrals Lambda, the numbers of real clusters above some thresholds."""
        z, dz = (np.tile(each, (len(thresholds), 1)) for each in self.quadrature)
        return Sums(self.clusters.selection(thresholds, z, nodes_per_sd), z, dz, above=True)

    def counter(self, thresholds: Array, choices: MassFunctionModel) -> Integrals:
        """Return the integrals Lambda above some thresholds, ready to be evaluated."""
        sums = self.above(thresholds, Resolution.suited_to(choices).nodes_per_sd)
        return Integrals(self.clusters, [sums], choices)

    def above_at(self, z: Array, weights: Array, nodes_per_sd: int) -> Sums:
        """Describe numbers of haloes above the threshold, given a rule in true z for each."""
        cuts = self.clusters.selection(np.full(len(z), self.threshold), z, nodes_per_sd)
        return Sums(cuts, z, weights, above=True)

    def per_redshift(self, z: Array, nodes_per_sd: int) -> Sums:
        """Describe the number of haloes above the threshold per unit z, at each true redshift."""
        return self.above_at(z[:, None], np.ones((len(z), 1)), nodes_per_sd)

    def false_above(self, thresholds: Array) -> Array:
        """Return the number of false detections that are scored above each of the thresholds."""
        by_field = self.clusters.fields.false_above(thresholds[:, None])
        return self.with_candidates * by_field.sum(axis=1)

    def redshift_rules(self) -> list[tuple[Array, Array, Array]]:
        """Return rules for the integral over each cluster's true redshift.

        Clusters that need the same number of nodes are grouped. Each group has the indices of its
        clusters, and then the nodes and weights, with a row for each cluster.
        """
        clusters = self.clusters
        error = np.where(np.isnan(clusters.z), np.inf, clusters.z_error)
        kind = np.searchsorted(list(_NODES_BY_ERROR), error)
        counts = np.array(list(_NODES_BY_ERROR.values()))[kind]
        groups = {count: np.flatnonzero(counts == count) for count in np.unique(counts)}
        return [(some, *self._rule(clusters.take(some), count)) for count, some in groups.items()]

    def intensities(self, nodes_per_sd: int) -> tuple[list[Sums], Array]:
        """Describe the integrals lambda, the intensities, and say which cluster each is for."""
        noise, rules = self.clusters.noise(nodes_per_sd), self.redshift_rules()
        field = self.clusters.field_index
        sums = [
            Sums(Nodes(noise.y[some], noise.weights[some]), z, weights, field=field[some])
            for some, z, weights in rules
        ]
        return sums, np.concatenate([some for some, _, _ in rules])

    def _rule(self, clusters: Measurements, count: int) -> tuple[Array, Array]:
        """Make rules for the true redshifts of some clusters, or for all z past a limit."""
        measured, error = clusters.z[:, None], clusters.z_error[:, None]
        if count == 1:
            return measured, np.ones(measured.shape)
        unknown = np.isnan(measured)
        nearest = np.where(unknown, clusters.z_limit[:, None], measured - _Z_REACH * error)
        nearest = nearest.clip(min=0)
        span = np.fmin(measured + _Z_REACH * error, self.z_max) - nearest
        z = nearest + span * _FINE
        width = error * ((1 + z) / (1 + measured)) ** self.errors.growth
        gaussian = np.exp(-(((z - measured) / width) ** 2) / 2 - LN_ROOT_TWO_PI) / width
        # These two have steps, so each node takes their mean over the cell that its weight spans.
        cells = nearest + span * np.append(0, _FINE_WEIGHTS.cumsum())
        confirmed = np.maximum(self.confirmation.mean(cells), _LEAST_CONFIRMED)
        share = self.errors.mean_share(clusters.z, clusters.z_error, cells) + _LEAST_CONFIRMED
        # Only the way in which the share changes with z says anything of a cluster's redshift.
        share /= np.average(share, 1, np.nan_to_num(gaussian, nan=1) * _FINE_WEIGHTS, keepdims=True)
        density = np.where(unknown, 1.0, gaussian * confirmed * share)
        if clusters.observable.completeness:
            # The rule in y has the completeness at one redshift, and this is its change with z.
            y, typical = np.log(clusters.value)[:, None], clusters.typical_z[:, None]
            density *= clusters.listed_share(y, z) / clusters.listed_share(y, typical)
        return self.fewer_nodes(z, span * _FINE_WEIGHTS * density, count)
