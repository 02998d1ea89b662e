"""Many two-dimensional integrals at once, each on a grid that follows its own peak.

A grid lies in a sheared box. For a fixed template of nodes (a, b), in standard deviations,

    x = x0 + x_width a,      y = y0 + slope x_width a + y_width b.

A plain sum over such a grid is all but exact if the integrand is smooth across a cell and has died
away at the edges. Where it fails either test, the box takes the mean and covariance that the grid
found, and tries again.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .arrays import Array, ArrayLike

# A Gaussian that is this many cells wide is summed to 1e-3.
_RESOLVED = 0.62
# The most weight that may lie on the edges, and by which alternate nodes may disagree.
_ON_EDGES, _ROUGHNESS = 2e-3, 0.05
_ATTEMPTS = 40


@dataclass(frozen=True, eq=False)
class Template:
    """An even grid about zero, with rows in a and columns in b, spaced in standard deviations.

    With one column, the integral is over x alone. A `finer` grid takes over after some `attempts`.
    """

    rows: int
    row_step: float
    columns: int = 1
    column_step: float = 1.0
    finer: "Template | None" = None
    attempts: int = 3

    @cached_property
    def axes(self) -> tuple[Array, Array]:
        """The values of a, as a column, and the values of b."""
        a, b = (np.arange(size) - (size - 1) / 2 for size in (self.rows, self.columns))
        return self.row_step * a[:, None], self.column_step * b

    @cached_property
    def least_variances(self) -> tuple[float, float]:
        """The variances in a and in b of the narrowest Gaussian that the grid resolves."""
        return (_RESOLVED * self.row_step) ** 2, (_RESOLVED * self.column_step) ** 2

    @cached_property
    def basis(self) -> Array:
        """A row over the nodes for each of 1, a, b, their products, the edges and a chessboard."""
        a, b = np.broadcast_arrays(*self.axes)
        edges = (np.abs(a) == a.max()) / self.row_step
        signs = np.zeros(a.shape)
        if self.columns > 1:
            edges = edges + (np.abs(b) == b.max()) / self.column_step
            signs = (-1.0) ** np.indices(a.shape).sum(axis=0)
        return np.reshape([np.ones(a.shape), a, b, a * a, a * b, b * b, edges, signs], (8, -1))


LARGE, LARGE_LINE = Template(57, 0.25, 15, 0.75), Template(57, 0.25)
SMALL, SMALL_LINE = Template(9, 1.1, 9, 1.1, LARGE), Template(17, 0.8, finer=LARGE_LINE)


class Grid:
    """The nodes of some integrals. The arrays broadcast to (integral, row, column).

    `which` holds the indices of the integrals, and `boxes` their boxes, with shape (5, integral).
    `first` says whether these are the boxes that the search began with.
    """

    def __init__(self, which: Array, boxes: Array, template: Template, first: bool) -> None:
        self.which, self.first, self._template = which, first, template
        self._boxes = boxes = boxes[..., None, None]
        self.x = boxes[0] + boxes[1] * template.axes[0]
        self.x_step, self.y_step = boxes[1] * template.row_step, boxes[3] * template.column_step

    @cached_property
    def y(self) -> Array:
        """The y of the nodes, made on demand since an integrand may cache what depends on it."""
        x, _, y, y_width, slope = self._boxes
        return y + slope * (self.x - x) + y_width * self._template.axes[1]


class Piece(NamedTuple):
    """Some finished integrals, whose indices are `which`.

    `ln_sums` is ln of the sum of each integrand over its grid. `boxes`, of shape (5, integral), fit
    the integrands, so that a later search can begin with them. `values` holds the arrays that the
    integrand gave, each with the integral as its first axis.
    """

    which: Array
    ln_sums: Array
    boxes: Array
    values: list[Array]


def box(x: ArrayLike, x_width: ArrayLike, y: ArrayLike, y_width: ArrayLike) -> Array:
    """Return upright boxes of shape (5, integral), with centres `x` and `y` and these widths."""
    return np.array(np.broadcast_arrays(x, x_width, y, y_width, 0.0))


def spanning(span: tuple[float, float], template: Template) -> tuple[float, float]:
    """Return the x0 and x_width at which a `template` has its end rows just outside a `span`."""
    return (span[0] + span[1]) / 2, (span[1] - span[0]) / (template.row_step * (template.rows - 3))


def _moments(weights: Array, template: Template) -> tuple[Array, ...]:
    sums = template.basis @ weights.T
    a, b, aa, ab, bb, on_edges, roughness = sums[1:] / sums[0]
    return a, b, aa - a * a, ab - a * b, bb - b * b, on_edges, np.abs(roughness), sums[0]


def _judge(ln_f: Array, template: Template) -> tuple[Array, Array, Array, tuple[Array, ...]]:
    """Say if each grid resolves and holds its integrand, and give its ln sum and its moments."""
    peak = ln_f.max(axis=1)
    *moments, on_edges, roughness, total = _moments(np.exp(ln_f - peak[:, None]), template)
    (aa, ab, bb), (least_a, least_b) = moments[2:], template.least_variances
    if template.columns == 1:
        bb = bb + 1
    resolved = aa * bb - ab * ab > np.maximum(least_a * bb, least_b * aa)
    resolved &= roughness < _ROUGHNESS
    return resolved, on_edges < _ON_EDGES, peak + np.log(total), tuple(moments)


def _refit(
    ln_f: Array,
    boxes: Array,
    template: Template,
    moments: tuple[Array, ...],
    lost: Array,
    contained: Array,
) -> Array:
    """Make boxes with the `moments` that the old ones found. A box that `lost` its peak grows."""
    (a, b, aa, ab, bb), (least_a, least_b) = moments, template.least_variances
    line = template.columns == 1
    if lost.any():
        # If a few nodes hold all the weight, flatten it until the best of them show its shape.
        ln_f = ln_f[lost] - ln_f[lost].max(axis=1, keepdims=True)
        runner_up = -np.partition(-ln_f, kth := 2 if line else 6, axis=1)[:, kth]
        flatter = ln_f / np.maximum(-runner_up / 4, 1)[:, None]
        a[lost], b[lost], aa[lost], ab[lost], bb[lost] = _moments(np.exp(flatter), template)[:5]
        # A peak at the edge may lie far beyond it, so the box grows in that direction.
        growth, moved = np.where(contained, 1, 1.5), ~contained
        aa = growth * (aa + moved * a * a) + lost * least_a / 8
        bb = growth * (bb + moved * b * b) + lost * least_b / 8
        ab = growth * (ab + moved * a * b)
    x, x_width, y, y_width, slope = boxes
    better = [
        x + x_width * a,
        x_width * np.sqrt(aa),
        y + slope * x_width * a + y_width * b,
        y_width * (1 if line else np.sqrt(np.maximum(bb - ab * ab / aa, least_b / 8))),
        slope + y_width * ab / (x_width * aa),
    ]
    return np.array(better)


def follow(
    integrand: Callable[[Grid], list[Array]],
    boxes: Array,
    template: Template,
    fallback: Callable[[], Array] | None = None,
    span: tuple[float, float] | None = None,
) -> Iterator[Piece]:
    """Find a grid that suits each integrand, and yield pieces that hold every integral once.

    `integrand` takes a `Grid`, and gives a list of arrays of which the first is ln f, with shape
    (integral, row, column). The search begins at `boxes`, whose five rows are x0, x_width, y0,
    y_width and slope. If the `template` fails a few times, its finer one takes over.

    Give `fallback` if `boxes` come from an earlier search. It supplies the boxes to try next when
    the first shows too little of an integrand. `span` bounds x, and a box that would cover most of
    the span covers exactly the span.
    """
    which = np.arange(boxes.shape[1])
    for attempt in range(_ATTEMPTS):
        if attempt == template.attempts:
            template = template.finer or template
        values = integrand(Grid(which, boxes, template, not attempt))
        ln_f = values[0].reshape(len(which), -1)
        resolved, contained, ln_sums, moments = _judge(ln_f, template)
        done = resolved & contained
        if fallback is not None and done.all():
            # The search began from boxes that were fitted already, so nobody needs better ones.
            yield Piece(which, ln_sums, boxes, values)
            return
        boxes = _refit(ln_f, boxes, template, moments, ~done, contained)
        if span is not None:
            middle, widest = spanning(span, template)
            wide = boxes[1] > 0.6 * widest
            boxes[2] += wide * boxes[4] * (middle - boxes[0])
            boxes[:2, wide] = [[middle], [widest]]
        done |= attempt == _ATTEMPTS - 1
        if done.all():
            yield Piece(which, ln_sums, boxes, values)
            return
        if done.any():
            yield Piece(which[done], ln_sums[done], boxes[:, done], [each[done] for each in values])
        if fallback is not None and not attempt and not resolved.all():
            boxes = np.where(resolved, boxes, fallback())
        which, boxes = which[~done], boxes[:, ~done]


def share_inside(distance: Array, step: Array) -> Array:
    """Return ln of the share of cells of width `step` that lie within a bound `distance` away."""
    return np.log((distance / step + 0.5).clip(1e-300, 1))
