"""A Gaussian in curved coordinates, fitted to values of a log-density.

The coordinates are built one after another. With v the parameters after whitening,

    t_k = [v_k - polynomial(v_1 ... v_k-1)] exp(linear(v_1 ... v_k-1)),
    r_k = t_k + skew_k sqrt(1 + t_k^2),

and the r are unit Gaussians. So the density is normalised whatever its coefficients, and is drawn
from exactly. Values of the density, unlike the spread of samples, carry no noise, so a few
thousand points fix a few hundred coefficients.
"""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from .arrays import Array

# Only so many coordinates bend, and each coefficient needs so many points.
_MOST_BENT, _POINTS_FOR_EACH = 8, 4
# The widths of the priors on the coefficients, for residuals of 1 in the log-density.
_LINEAR_WIDTH, _CURVED_WIDTH, _STEPS = 1.0, 0.3, 12
# A few draws are wider, so that the tails are never much thinner than the target's.
_WIDTHS, _SHARES = np.array([1.0, 1.5]), np.array([0.9, 0.1])


def _powers(size: int, bent: int) -> tuple[Array, Array]:
    """List the polynomial's terms as three factors each, and say which coordinates use each.

    Factor 0 is 1, and factor k + 1 is v_k. The last `bent` coordinates depend on products of
    each other.
    """
    curved = range(size - bent + 1, size)
    terms = [(0, 0, k) for k in range(size + 1)]
    terms += [(0, *pair) for pair in itertools.combinations_with_replacement(curved, 2)]
    terms += [(k, k, k) for k in curved]
    factors = np.array(terms)
    return factors, factors[:, 2:] <= np.arange(size)


@dataclass(frozen=True, eq=False)
class BentGaussian:
    """A density of parameters x, with v = whitening (x - centre).

    `shifts` and `scales` have a row for each term of the polynomial and a column for each
    coordinate. `skews` holds artanh of each skew.
    """

    centre: Array
    whitening: Array
    factors: Array
    shifts: Array
    scales: Array
    skews: Array

    @classmethod
    def straight(
        cls, centre: Array, covariance: Array, order: Array, bent: int = 0
    ) -> "BentGaussian":
        """Return a Gaussian, whose coordinates are built from the parameters in this `order`."""
        deviations = np.sqrt(covariance.diagonal())
        correlation = covariance / np.outer(deviations, deviations)
        root = np.linalg.cholesky(correlation[np.ix_(order, order)])
        whitening = np.linalg.inv(root)[:, np.argsort(order)] / deviations
        factors = _powers(len(centre), bent)[0]
        zeros = np.zeros((len(factors), len(centre)))
        return cls(centre, whitening, factors, zeros, zeros, np.zeros(len(centre)))

    @cached_property
    def _colouring(self) -> Array:
        return np.linalg.inv(self.whitening)

    @cached_property
    def _ln_determinant(self) -> float:
        return float(np.linalg.slogdet(self.whitening)[1])

    def _terms(self, v: Array) -> Array:
        first, second, third = np.hstack([np.ones((len(v), 1)), v]).T[self.factors.T]
        return (first * second * third).T

    def _forward(self, v: Array, terms: Array) -> tuple[Array, Array, Array]:
        """Give t, r and ln of the Jacobian dr/dv."""
        ln_scale, skew = terms @ self.scales, np.tanh(self.skews)
        t = (v - terms @ self.shifts) * np.exp(ln_scale)
        root = np.hypot(1, t)
        return t, t + skew * root, (ln_scale + np.log1p(skew * t / root)).sum(axis=1)

    def ln_density(self, x: Array) -> Array:
        """Compute ln of the density of `draw` at each row of x, less (size / 2) ln 2 pi."""
        v = (x - self.centre) @ self.whitening.T
        _, r, ln_jacobian = self._forward(v, self._terms(v))
        exponents = np.vecdot(r, r)[:, None] / (2 * _WIDTHS**2)
        by_width = np.log(_SHARES / _WIDTHS ** v.shape[1]) - exponents
        return np.logaddexp(*by_width.T) + ln_jacobian + self._ln_determinant

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """Draw some points, with a row for each."""
        r = rng.normal(size=(size, len(self.centre))) * rng.choice(_WIDTHS, (size, 1), p=_SHARES)
        skew, v = np.tanh(self.skews), np.zeros(r.shape)
        t = (r - skew * np.sqrt(r * r + 1 - skew**2)) / (1 - skew**2)
        for k in range(len(self.centre)):
            terms = self._terms(v)
            v[:, k] = t[:, k] * np.exp(-terms @ self.scales[:, k]) + terms @ self.shifts[:, k]
        return self.centre + v @ self._colouring.T

    def _ln_core(self, v: Array, terms: Array) -> tuple[Array, Array, Array, Array]:
        """Give ln of the narrow part, and its derivatives by shift, ln scale and artanh skew."""
        (t, r, ln_jacobian), skew = self._forward(v, terms), np.tanh(self.skews)
        root = np.hypot(1, t)
        slope = 1 + skew * t / root
        by_t = skew / (slope * root**3) - r * slope
        by_skew = (t / (root * slope) - r * root) * (1 - skew**2)
        by_shift = -by_t * np.exp(terms @ self.scales)
        return ln_jacobian - np.vecdot(r, r) / 2, by_shift, by_t * t + 1, by_skew


def _loosest_first(x: Array) -> Array:
    """Order the parameters so that those which parabolas in the others predict best come last."""
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    unexplained = []
    for k, values in enumerate(x.T):
        others = np.delete(x, k, axis=1)
        terms = np.hstack([np.ones((len(x), 1)), others, others**2])
        unexplained.append(np.var(values - terms @ np.linalg.lstsq(terms, values)[0]))
    return np.argsort(unexplained)[::-1]


def _through_points(start: BentGaussian, v: Array, terms: Array, used: Array) -> BentGaussian:
    """Bend a Gaussian along the points' ridge, which the values on that ridge would not reveal."""
    shifts, scales = np.zeros((2, *used.shape))
    for k, own in enumerate(used.T):
        normal = terms[:, own].T @ terms[:, own] + np.eye(own.sum())
        shifts[own, k] = np.linalg.solve(normal, v[:, k] @ terms[:, own])
    scales[0] = -np.log((v - terms @ shifts).std(axis=0))
    return replace(start, shifts=shifts, scales=scales)


def fit(x: Array, ln_density: Array, centre: Array, covariance: Array) -> BentGaussian:
    """Fit a log-density, which is known at each row of x, starting from a Gaussian.

    It is a Levenberg-Marquardt search, with a weak prior that holds the start where the values
    say nothing, as along a direction in which the density is flat.
    """
    size = len(centre)
    bent = min(size, _MOST_BENT)
    while bent and _powers(size, bent)[1].sum() * _POINTS_FOR_EACH > len(x):
        bent -= 1
    start = BentGaussian.straight(centre, covariance, _loosest_first(x), bent)
    factors, shifted = _powers(size, bent)
    linear = factors[:, 1:2] == 0
    scaled = shifted & linear & ((factors[:, 2:] == 0) | (factors[:, 2:] > size - bent))
    (shift_term, shift_of), (scale_term, scale_of) = np.nonzero(shifted), np.nonzero(scaled)
    gentle = np.concatenate([~linear[shift_term, 0], scale_term > 0, np.ones(size, bool)])
    precision = np.where(gentle, _CURVED_WIDTH, _LINEAR_WIDTH) ** -2.0
    v = (x - centre) @ start.whitening.T
    terms = start._terms(v)
    start = _through_points(start, v, terms, shifted)

    def evaluate(coefficients: Array) -> tuple[float, BentGaussian, Array, Array]:
        shifts, scales = np.zeros((2, *shifted.shape))
        shifts[shifted], scales[scaled], skews = np.split(coefficients, [len(shift_of), -size])
        trial = replace(
            start, shifts=start.shifts + shifts, scales=start.scales + scales, skews=skews
        )
        ours, by_shift, by_scale, by_skew = trial._ln_core(v, terms)
        of_shifts = terms[:, shift_term] * by_shift[:, shift_of]
        of_scales = terms[:, scale_term] * by_scale[:, scale_of]
        jacobian = np.hstack([of_shifts, of_scales, by_skew])
        residuals = ln_density - ours
        residuals -= residuals.mean()
        cost = residuals @ residuals + precision @ coefficients**2
        return cost, trial, residuals, jacobian - jacobian.mean(axis=0)

    coefficients, damping = np.zeros(len(precision)), 0.01
    cost, best, residuals, jacobian = evaluate(coefficients)
    for _ in range(_STEPS):
        normal = jacobian.T @ jacobian + np.diag(precision)
        normal += damping * np.diag(normal.diagonal())
        step = linalg.solve(normal, residuals @ jacobian - precision * coefficients, assume_a="pos")
        with np.errstate(all="ignore"):
            result = evaluate(coefficients + step)
        if result[0] < cost:
            (cost, best, residuals, jacobian), coefficients = result, coefficients + step
            damping /= 5
        else:
            damping *= 20
    return best
