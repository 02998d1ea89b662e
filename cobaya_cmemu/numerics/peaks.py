"""Finding the peaks of a log-density inside a box, and the Gaussian that is most like each."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from .arrays import Array

LnDensity = Callable[[Array], float]

_ROUNDS, _MOST_GROWTH = 4, 4.0
# Two peaks are distinct at this chi^2, and one that is so much lower in ln density is dropped.
_APART, _NEGLIGIBLE = 9, 15
# What the optimiser is told of a point that has no density.
_IMPOSSIBLE = 1e12


def _conditional_widths(ln_density: LnDensity, point: Array, bounds: Array, widest: Array) -> Array:
    """Find for each parameter a step over which the curvature changes ln density by about 1."""
    widths, here = widest.copy(), ln_density(point)
    for k, axis in enumerate(np.eye(len(point))):
        for _ in range(12):
            # Beside an edge, the three points are moved inwards.
            inside = np.clip(point[k], bounds[k, 0] + widths[k], bounds[k, 1] - widths[k])
            middle = point + axis * (inside - point[k])
            sides = sum(ln_density(middle + sign * widths[k] * axis) for sign in (-1, 1))
            bend = abs(sides - 2 * (here if middle[k] == point[k] else ln_density(middle)))
            if bend < 2:
                break
            widths[k] /= min(np.sqrt(bend), 30) if np.isfinite(bend) else 4
    return widths


def _climb(ln_density: LnDensity, point: Array, bounds: Array, widths: Array) -> Array:
    def cost(steps: Array) -> float:
        return min(-ln_density(point + widths * steps), _IMPOSSIBLE)

    limits = (bounds - point[:, None]) / widths[:, None]
    options = {"eps": 1e-3, "ftol": 1e-3, "maxiter": 15 * len(point)}
    found = minimize(cost, np.zeros(len(point)), method="SLSQP", bounds=limits, options=options)
    return point + widths * found.x if found.fun < -ln_density(point) else point


def fitted_curvature(offsets: Array, values: Array) -> Array:
    """Fit a quadratic to the values at some offsets, and give minus its second derivatives."""
    size = offsets.shape[1]
    rows, columns = np.triu_indices(size)
    terms = np.hstack([offsets[:, rows] * offsets[:, columns], offsets, np.ones((len(values), 1))])
    curvature = np.zeros((size, size))
    curvature[rows, columns] = -np.linalg.lstsq(terms, values)[0][: len(rows)]
    return curvature + curvature.T


def _covariance_at(
    ln_density: LnDensity, peak: Array, bounds: Array, widest: Array, rng: np.random.Generator
) -> Array:
    size, root = len(peak), np.diag(_conditional_widths(ln_density, peak, bounds, widest))
    needed = (size + 1) * (size + 2) // 2
    for _ in range(_ROUNDS):
        # Small offsets keep to the ridge of a curved density. They are reflected at an edge.
        points = peak + rng.normal(0, 0.3, (3 * needed // 2 + 4, size)) @ root.T
        points = (2 * points.clip(*bounds.T) - points).clip(*bounds.T)
        values = np.array([ln_density(each) for each in points])
        if (found := np.isfinite(values)).sum() <= needed:
            break
        offsets = np.linalg.solve(root, (points[found] - peak).T).T
        curvature = fitted_curvature(offsets, values[found])
        sizes, axes = np.linalg.eigh(curvature)
        curvature = axes * np.maximum(np.abs(sizes), _MOST_GROWTH**-2) @ axes.T
        curvature += 0.3 * (root.T / widest**2) @ root
        root = root @ np.linalg.cholesky(np.linalg.inv(curvature))
    return root @ root.T


def gaussians_at_peaks(
    ln_density: LnDensity, starts: Array, bounds: Array, widest: Array, rng: np.random.Generator
) -> list[tuple[Array, Array]]:
    """Climb from each row of `starts`, and give each distinct peak and the covariance about it.

    The peak that holds most comes first. `bounds` has a row for each parameter, and may be
    infinite. No standard deviation is much above that in `widest`, which is under half the range.
    """
    # A hair inside the bounds, where a density may vanish.
    bounds, tops = bounds + np.outer(widest, [1e-6, -1e-6]), []
    for point in starts.clip(*bounds.T):
        for _ in range(2):
            widths = _conditional_widths(ln_density, point, bounds, widest)
            point = _climb(ln_density, point, bounds, widths)
        tops.append((ln_density(point), point))
    tops.sort(key=lambda top: -top[0])
    found: list[tuple[float, Array, Array]] = []
    for height, peak in tops:
        distances = (
            (peak - x) @ np.linalg.solve(covariance, peak - x) for _, x, covariance in found
        )
        matters = height > tops[0][0] - _NEGLIGIBLE - len(peak)
        if matters and min(distances, default=np.inf) > _APART:
            covariance = _covariance_at(ln_density, peak, bounds, widest, rng)
            found.append((height + np.linalg.slogdet(covariance)[1] / 2, peak, covariance))
    return [each[1:] for each in sorted(found, key=lambda each: -each[0])]
