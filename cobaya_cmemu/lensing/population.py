"""The prior on lenses that have no catalogue mass: they come from one log-normal population.

A fixed prior would bias whatever many faint lenses share. So the population's centre mu and width
tau are integrated out, together with the lensing ln M of each lens, x:

    L = Integral dmu dtau p(mu, tau) Product_i Integral dx l_i(x) Normal(x | mu, s),

where s^2 = tau^2 + lensing_scatter^2. The prior on mu is exp(mu - s^2 / 2), which gives a lone lens
a prior that is flat in M. The caller normalises it.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.interpolate import CubicSpline

from ..errors import Range
from ..numerics import boxes
from ..numerics.arrays import LN_ROOT_TWO_PI, Array

# tau^2 = _LEAST_WIDTH^2 + exp(2 v), and v has a Gaussian prior.
_LEAST_WIDTH, _V_CENTRE, _V_WIDTH = 0.1, math.log(0.4), 0.7
# Each lens's likelihood is spread on to one grid in x, so that all share the population's values.
# Its nodes must first be closer than the narrowest population, or faint lenses, which all have the
# same nodes, would favour a population that lies on one.
_STEP, _NODE_STEP = 0.08, 1.3 * _LEAST_WIDTH
_DEPTH, _MANY, _WIDEST_LENS = 60.0, 20, 0.85


@cache
def _refinement(rows: int, factor: int) -> Array:
    """Build the matrix of a cubic spline. A local cubic would bias each lens ten times as much."""
    fine = np.arange((rows - 1) * factor + 1) / factor
    return CubicSpline(np.arange(rows), np.eye(rows), axis=1)(fine)


def _spread(x: Array, weights: Array, start: float, size: int) -> Array:
    """Share each node among three cells by a quadratic B-spline, giving (quantity, lens, cell)."""
    position = (x - start) / _STEP
    nearest = position.round()
    t = position - nearest
    shares = np.stack([(0.5 - t) ** 2 / 2, 0.75 - t * t, (0.5 + t) ** 2 / 2], axis=-1)
    cells = nearest.astype(int)[..., None] + [-1, 0, 1] + size * np.arange(len(x))[:, None, None]
    starts = np.arange(0, cells.size + 1, 3)
    matrix = sparse.csr_array((shares.ravel(), cells.ravel(), starts), (x.size, len(x) * size))
    return (weights.reshape(len(weights), -1) @ matrix).reshape(len(weights), len(x), size)


class Guide(NamedTuple):
    """A Gaussian in x that is safely wider than a population, and the `box` of its mu and v."""

    centre: float
    width: float
    box: Array


class Population:
    """The posterior of a population of lenses without masses, and their joint `ln_likelihood`.

    The arguments `x` and `ln_likelihood` have a row for each lens. They hold evenly spaced lensing
    ln(M / Msun), and ln of l(x) dx there. `bounds` limits the lensing masses, in Msun. The search
    for mu and tau begins at an earlier fit's `guide`.
    """

    def __init__(
        self, x: Array, ln_likelihood: Array, bounds: Range, scatter: float, guide: Guide | None
    ) -> None:
        factor = math.ceil((x[:, 1] - x[:, 0]).max() / _NODE_STEP)
        self._finer, self._scatter = _refinement(x.shape[1], factor), scatter
        (low, high), fine = np.log(bounds), x @ self._finer
        peaks = ln_likelihood.max(axis=1, keepdims=True)
        # ln l falls exponentially at large masses. Its logarithm does not make the spline ring.
        ln_fine = -_DEPTH * np.expm1(np.log1p((peaks - ln_likelihood) / _DEPTH) @ self._finer)
        margin, step = np.minimum(fine - low, high - fine), fine[:, 1:2] - fine[:, :1]
        ln_fine += boxes.share_inside(margin, step)
        self._x, self._weights = fine.clip(low, high), np.exp(ln_fine) / factor
        self._grid = np.arange(self._x.min() - 2 * _STEP, self._x.max() + 3 * _STEP, _STEP)
        self._spread = self._on_grid(np.ones((1, 1, 1)))[0]
        # A few lenses leave mu and tau in a funnel, which needs the larger grid.
        template = boxes.SMALL if len(x) > 12 else boxes.LARGE
        # mu is counted from the lenses' mean mass, so that one box serves for every cosmology.
        weights = self._spread * np.exp(self._grid - self._grid[-1])
        means = weights @ self._grid / weights.sum(axis=1)
        self._origin, narrowing = means.mean(), len(x) ** -0.35
        v = math.log(math.hypot(means.std(), 0.3 * narrowing + 0.1))
        box = guide.box if guide else boxes.box([0], narrowing, v, _V_WIDTH * narrowing)
        (piece,) = boxes.follow(self._integrand, box, template)
        self._ln_posterior, self._mu, self._variance = (each[0].ravel() for each in piece.values)
        ln_total, self._box = float(piece.ln_sums[0]), piece.boxes
        self._ln_posterior -= ln_total
        self.ln_likelihood = ln_total + peaks.sum()

    @property
    def guide(self) -> Guide | None:
        """The guide for later fits, if the lenses are many, and small grids can then hold each."""
        weights = np.exp(self._ln_posterior)
        centre = weights @ self._mu
        width = math.sqrt(1.5**2 * weights @ (self._variance + (self._mu - centre) ** 2) + 0.3**2)
        offsets = self._grid - centre
        powers = np.vander(offsets, 3).T * np.exp(-((offsets / width) ** 2) / 2)
        second, first, total = powers @ self._spread.T
        narrow = np.quantile(second / total - (first / total) ** 2, 0.98) < _WIDEST_LENS**2
        return Guide(centre, width, self._box) if narrow and len(self._x) >= _MANY else None

    def _on_grid(self, quantities: Array) -> Array:
        return _spread(self._x, quantities * self._weights, self._grid[0], len(self._grid))

    def _kernel(self, mu: Array, variance: Array) -> Array:
        """Return the population's density by (node, point), less the variance from `_spread`."""
        variance = variance - _STEP**2 / 4
        exponent = -((self._grid[:, None] - mu) ** 2) / (2 * variance)
        return np.exp(np.maximum(exponent, -200)) / np.sqrt(2 * math.pi * variance)

    def _integrand(self, grid: boxes.Grid) -> list[Array]:
        v = grid.y.clip(max=3)
        variance = _LEAST_WIDTH**2 + self._scatter**2 + np.exp(2 * v)
        # The grid follows mu - s^2 / N, which the prior's slope does not drag along with s.
        mu = self._origin + grid.x + variance / len(self._spread)
        each = self._spread @ self._kernel(mu.ravel(), variance.ravel())
        ln_prior = mu - variance / 2 - ((grid.y - _V_CENTRE) / _V_WIDTH) ** 2 / 2
        ln_cell = np.log(grid.x_step * grid.y_step / _V_WIDTH) - LN_ROOT_TWO_PI
        return [np.log(each).sum(axis=0).reshape(mu.shape) + ln_prior + ln_cell, mu, variance]

    def moments(self, c: Array, c_squared: Array) -> Array:
        """Return the posterior means of x, t, t^2, c, c^2 and t c, with the shape (6, lens).

        Here t is the true ln M plus ln lensing_bias. The arguments are the means of c and c^2 at
        each lens's values of x.
        """
        matters = self._ln_posterior > -_DEPTH / 3
        mu, variance = self._mu[matters], self._variance[matters]
        x, c, c_squared = self._x, c @ self._finer, c_squared @ self._finer
        kernel = self._kernel(mu, variance)
        sums = self._on_grid(np.array([x, x * x, c, c_squared, x * c])) @ kernel
        x, xx, c, c_squared, xc = sums / (self._spread @ kernel)
        # Given x, t is Gaussian about share x + (1 - share) mu.
        share = 1 - self._scatter**2 / variance
        pull = (1 - share) * mu
        tt = share**2 * xx + 2 * share * pull * x + pull**2 + share * self._scatter**2
        weights = np.exp(self._ln_posterior[matters])
        each = [x, share * x + pull, tt, c, c_squared, share * xc + pull * c]
        return np.array(each) @ (weights / weights.sum())
