"""Marginalising a costly likelihood over a Gaussian error or two, wherever the data put them.

ln L is smooth in the error, so a polynomial through a few values serves for a fine sum. The window
of those values moves until it holds the peak.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from ..errors import OutOfRange
from ..numerics.arrays import LN_ROOT_TWO_PI, Array, ln_sum

_COUNT = 9
_NODES, _FINE = chebyshev.chebpts1(_COUNT), np.linspace(-1, 1, 501)
_TO_FINE = chebyshev.chebvander(_FINE, _COUNT - 1) @ np.linalg.inv(
    chebyshev.chebvander(_NODES, _COUNT - 1)
)
_REACH = 5.0
# How far, in ln, the integrand must have fallen at both ends of the window.
_DEPTH = 8.0
_MOVES = 60
# In standard deviations: the spacing of a quadratic's values, and how far off its peak may lie.
_SPACING, _NEAR, _FLATTEST = 1.5, 0.9, 0.2


def marginalise(ln_likelihood: Callable[[Array], Array]) -> tuple[float, float, float]:
    """Integrate a likelihood over an error whose prior is a unit Gaussian.

    `ln_likelihood` takes an array of values of the error. The results are ln of the integral, and
    the mean and standard deviation of the error's posterior.
    """
    centre, reach = 0.0, _REACH
    for _ in range(_MOVES):
        error = centre + reach * _FINE
        ln_f = _TO_FINE @ ln_likelihood(centre + reach * _NODES) - error**2 / 2
        ln_total = float(ln_sum(ln_f))
        weights = np.exp(ln_f - ln_total)
        mean, step = float(weights @ error), error[1] - error[0]
        sd = math.sqrt(weights @ (error - mean) ** 2)
        if max(ln_f[0], ln_f[-1]) > ln_f.max() - _DEPTH:
            centre, reach = mean, max(reach, _REACH * sd) * 1.2
        elif sd < reach / 14:
            centre, reach = mean, max(1.2 * _REACH * sd, reach / 10)
        else:
            break
    return ln_total + math.log(step) - LN_ROOT_TWO_PI, mean, sd


class Stencil(NamedTuple):
    """Where some errors' posterior lies: its `centre`, and the columns of its `axes`, in sd."""

    centre: Array
    axes: Array

    @classmethod
    def of_prior(cls, size: int) -> "Stencil":
        """Return that of `size` independent unit Gaussians."""
        return cls(np.zeros(size), np.eye(size))

    @property
    def points(self) -> Array:
        """Equally likely points that have the posterior's mean and covariance."""
        return self.centre + math.sqrt(len(self.axes)) * np.vstack([self.axes.T, -self.axes.T])


def marginalise_smooth(
    ln_likelihood: Callable[[Array], float], start: Stencil
) -> tuple[float, Stencil]:
    """Integrate a nearly Gaussian likelihood over a few errors with unit Gaussian priors.

    A quadratic through values along each axis and diagonal serves, and is drawn again until it
    holds the peak. The axes are triangular, so the first error takes only three values. The results
    are ln of the integral, and where the posterior lies.
    """
    centre, axes = start
    units = np.eye(len(centre))
    first, second = np.triu_indices(len(centre), 1)
    steps = _SPACING * np.vstack([units, units[first] + units[second]])
    for _ in range(_MOVES):
        points = centre + np.vstack([0 * centre, steps, -steps]) @ axes.T
        ln_f = np.array([ln_likelihood(each) - each @ each / 2 for each in points])
        above, below = (ln_f[1:] - ln_f[0]).reshape(2, -1)
        slope, bend = (above - below)[: len(units)] / (2 * _SPACING), -(above + below) / _SPACING**2
        curvature = np.diag(bend[: len(units)])
        curvature[second, first] = (bend[len(units) :] - bend[first] - bend[second]) / 2
        values, vectors = np.linalg.eigh(curvature)
        values = values.clip(min=_FLATTEST)
        covariance = vectors / values @ vectors.T
        shift = covariance @ slope
        ln_total = ln_f[0] + slope @ shift / 2 + np.log(axes.diagonal() / np.sqrt(values)).sum()
        # However narrow the posterior is, a move may be as long as the prior's sd.
        longest = np.maximum(_REACH, 1 / axes.diagonal())
        centre = centre + axes @ shift.clip(-longest, longest)
        axes = np.linalg.cholesky(axes @ covariance @ axes.T)
        if shift @ shift < _NEAR**2 and np.abs(np.log(values)).max() < 1:
            return float(ln_total), Stencil(centre, axes)
    raise OutOfRange("The integral over the shared errors did not settle, so far off is the model.")
