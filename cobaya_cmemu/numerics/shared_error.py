"""Marginalising a costly likelihood over one Gaussian error, wherever the data put that error.

ln L is smooth in the error, so a polynomial through a few values serves for a fine sum. The window
of those values moves until it holds the peak.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from .arrays import LN_ROOT_TWO_PI, Array, ln_sum

_COUNT = 7
_NODES, _FINE = chebyshev.chebpts1(_COUNT), np.linspace(-1, 1, 501)
_TO_FINE = chebyshev.chebvander(_FINE, _COUNT - 1) @ np.linalg.inv(
    chebyshev.chebvander(_NODES, _COUNT - 1)
)
_REACH = 5.0
# How far, in ln, the integrand must have fallen at both ends of the window.
_DEPTH = 8.0
_MOVES = 60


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
        elif sd < step:
            centre, reach = mean, reach / 10
        else:
            break
    return ln_total + math.log(step) - LN_ROOT_TWO_PI, mean, sd
