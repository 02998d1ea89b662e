"""Integrals over a survey's haloes, as fixed weights on the table that `integrals` makes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline

from ..numerics.arrays import Array
from ..numerics.interpolation import cubic_weights
from ..numerics.quadrature import Nodes

WHOLE_SURVEY = -1
_NODES_AT_ONCE = 2**18
# Where signals grow towards z = 0, rows are even in asinh(sqrt z), with this share of the step.
_CROWDED_STEP = 0.7


class Sums(NamedTuple):
    """Some integrals of n, each of the form Sum_z z_weight Sum_y weight n(y, z).

    The nodes in z have a row for each integral. Those in y have a row for each integral, or else
    for each node in z. Their weights together carry an area in square degrees. With `above`, n
    stands for its own integral from each y upwards. Each `window` has its own rows in z, so that
    its results do not depend on the other windows. If the relation differs between the fields, n
    is that of each integral's `field`, or the mean over the survey.
    """

    nodes: Nodes
    z: Array
    z_weights: Array
    above: bool = False
    window: int = 0
    field: Array | int = WHOLE_SURVEY


class EvenGrid(NamedTuple):
    """The nodes in y of a cubic B-spline."""

    start: float
    step: float
    size: int

    @classmethod
    def spanning(cls, sums: Sequence[Sums], step: float) -> "EvenGrid":
        """Return a grid for some integrals. A B-spline reaches two and a half steps each way."""
        start = step * (min(each.nodes.y.min() for each in sums) // step - 3)
        size = math.ceil((max(each.nodes.y.max() for each in sums) - start) / step) + 4
        return cls(start, step, size)

    def weights(self, nodes: Nodes, above: bool, result: Array) -> None:
        """Put each rule's weight of each B-spline into `result`, and last that of all haloes past.

        The integral of a cubic B-spline from y upwards is a running sum of quartic ones at
        y + step/2.
        """
        degree, count = 3 + above, nodes.y.shape[1]
        knots = np.arange(self.size + degree + 1) - (degree + 1) / 2
        for first in range(0, len(result), rows := max(_NODES_AT_ONCE // count, 1)):
            some = slice(first, first + rows)
            x = (nodes.y[some].ravel() - self.start) / self.step + above / 2
            starts = np.arange(0, x.size + 1, count)
            rules = sparse.csr_array((nodes.weights[some].ravel(), np.arange(x.size), starts))
            result[some, :-1] = (rules @ BSpline.design_matrix(x, knots, degree)).toarray()
            if above:
                result[some] = (self.step * result[some].cumsum(axis=1)).clip(min=0)


def _rows(z: Array, step: float, crowded: bool) -> tuple[Array, Array, Array]:
    """Choose the redshifts to tabulate, and the rows and weights that interpolate to each z."""
    u, step = (np.arcsinh(np.sqrt(z)), _CROWDED_STEP * step) if crowded else (np.log1p(z), step)
    low, high = u.min(), u.max()
    size = max(math.ceil((high - low) / step) + 1, 4)
    if len(distinct := np.unique(z)) <= size:
        return distinct, np.searchsorted(distinct, z)[:, None], np.ones((len(z), 1))
    even = np.linspace(low, high, size)
    row_z = np.sinh(even) ** 2 if crowded else np.expm1(even)
    return row_z, *cubic_weights(u, low, (high - low) / (size - 1), size)


@dataclass(frozen=True, eq=False)
class Rules:
    """What turns the coefficients of n into some integrals.

    `weights` has a row for each rule in y, which is for one `field`. `to_nodes` interpolates from
    each rule's rows to its nodes in z. The other arrays are by node: `rule` names its row of the
    weights, and `owner` its integral.
    """

    weights: Array
    field: Array
    to_nodes: sparse.csr_array
    rule: Array
    owner: Array
    z: Array
    ln_z_weights: Array

    @classmethod
    def of(
        cls, sums: Sequence[Sums], grid: EvenGrid, ln1pz_step: float, crowded: bool
    ) -> tuple["Rules", Array, Array]:
        """Make the rules. Also give the rows' redshifts, and which are interpolated between."""
        ends = np.cumsum([len(each.nodes.y) for each in sums])
        in_y = np.zeros((ends[-1], grid.size + 1))
        for each, part in zip(sums, np.split(in_y, ends[:-1]), strict=True):
            grid.weights(each.nodes, each.above, part)

        def numbered(counts: list[int]) -> Array:
            nodes = [np.full(n, each.z.size // n) for each, n in zip(sums, counts, strict=True)]
            return np.arange(sum(counts)).repeat(np.concatenate(nodes))

        rule, owner = numbered([len(x.nodes.y) for x in sums]), numbered([len(x.z) for x in sums])
        field = np.zeros(len(in_y), int)
        field[rule] = np.concatenate([np.broadcast_to(x.field, len(x.z)) for x in sums])[owner]
        z = np.concatenate([each.z.ravel() for each in sums])
        ln_z_weights = np.log(z * z * np.concatenate([each.z_weights.ravel() for each in sums]))
        window = np.concatenate([np.full(each.z.size, each.window) for each in sums])
        row_z, interpolated = list[float](), list[bool]()
        rows, shares = np.zeros((len(z), 4), int), np.zeros((len(z), 4))
        for number in np.unique(window):
            nodes = window == number
            own_z, own_rows, weights = _rows(z[nodes], ln1pz_step, crowded)
            rows[nodes], shares[nodes, : weights.shape[1]] = own_rows + len(row_z), weights
            row_z += own_z.tolist()
            interpolated += [weights.shape[1] > 1] * len(own_z)
        rows += len(row_z) * rule[:, None]
        starts, shape = np.arange(0, rows.size + 1, 4), (len(z), len(in_y) * len(row_z))
        to_nodes = sparse.csr_array((shares.ravel(), rows.ravel(), starts), shape)
        to_nodes.eliminate_zeros()
        rules = cls(in_y, field, to_nodes, rule, owner, z, ln_z_weights)
        return rules, np.array(row_z), np.array(interpolated)

    @cached_property
    def first_nodes(self) -> Array:
        """The first node of each integral."""
        return np.flatnonzero(np.diff(self.owner, prepend=-1))

    @cached_property
    def by_field(self) -> list[tuple[int, Array]]:
        """Each field that has any rules in y, and which rules those are."""
        return [(each, np.flatnonzero(self.field == each)) for each in np.unique(self.field)]

    def take(self, integrals: Array) -> "Rules":
        """Return the rules of some of the integrals, whose numbers must ascend."""
        nodes = np.flatnonzero(np.isin(self.owner, integrals))
        kept, rule = np.unique(self.rule[nodes], return_inverse=True)
        rows, old = self.to_nodes.shape[1] // len(self.weights), self.to_nodes[nodes]
        cells = rows * np.searchsorted(kept, old.indices // rows) + old.indices % rows
        to_nodes = sparse.csr_array((old.data, cells, old.indptr), (len(nodes), rows * len(kept)))
        owner = np.searchsorted(integrals, self.owner[nodes])
        by_node = rule, owner, self.z[nodes], self.ln_z_weights[nodes]
        return Rules(self.weights[kept], self.field[kept], to_nodes, *by_node)
