"""The asymptotic laws of maxima: Harrison & Coles (2011), eqs. 4 to 6."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy
from scipy.optimize import brentq, minimize

from ..errors import InputError, as_floats
from ..numerics.arrays import Array, ArrayLike
from .order_statistics import OrderStatistic

# Half the 95% point of chi^2 with one degree of freedom.
_PROFILE_DROP = 1.959964**2 / 2
_MIN_SAMPLES = 20


def normalising_constants(distribution: OrderStatistic) -> tuple[float, float]:
    """Find the constants that bring the `distribution` of a maximum m to its limiting form.

        (m - a_N) / b_N,  with a_N = F^-1(1 - 1/N),  b_N = r(a_N)

    r = (1 - F) / f is the reciprocal hazard of eq. 4. As printed, eq. 5 swaps the two. The results
    are a_N and b_N, in the unit of the values.
    """
    population = distribution.population
    location = population.value_with_above(np.ones(()))
    scale = math.exp(population.ln_above(location) - population.ln_density(location))
    return float(location), scale


@dataclass(frozen=True)
class GevFit:
    """A fitted generalised extreme value distribution (eq. 6).

        G = exp(-[1 + gamma (m - location) / scale]^(-1/gamma))

    Attributes
    ----------
    location, scale : float
        In the unit of the maxima.
    gamma : float
        The shape. Gumbel's distribution has gamma = 0.
    gamma_interval : tuple of float
        Its 95% interval, from the profile likelihood.
    ln_likelihood : float
        ln of the likelihood at the best fit.
    """

    location: float
    scale: float
    gamma: float
    gamma_interval: tuple[float, float]
    ln_likelihood: float

    @property
    def distribution(self) -> "scipy.stats.distributions.rv_frozen":
        """The fit as a frozen scipy.stats distribution, whose shape c is -gamma."""
        return scipy.stats.genextreme(-self.gamma, self.location, self.scale)


def _minimise(
    cost: Callable[..., float], start: Array, args: tuple[Array, ...], disp: int = 0
) -> Array:
    """Optimise for scipy's fits, in a tenth of the default's calls when the start is close."""
    size = len(args[0])
    return minimize(lambda x: cost(x, *args) / size, start, method="SLSQP", tol=1e-10).x


def _gamma_interval(x: Array, best: tuple[float, ...]) -> tuple[float, float]:
    """Find where the profile likelihood of gamma has fallen to its 95% level, on either side."""
    gev = scipy.stats.genextreme
    gamma, peak = -best[0], -gev.nnlf(best, x)

    @cache
    def excess(trial: float) -> float:
        """Give the root of the fall in ln L less that of its target, which is nearly linear."""
        if trial == gamma:
            return -math.sqrt(_PROFILE_DROP)
        # The start must be so wide that its support holds every sample.
        scale = max(best[2], 1.02 * (-trial * (x - best[1])).max())
        fit = gev.fit(x, f0=-trial, loc=best[1], scale=scale, optimizer=_minimise)
        return math.sqrt(max(peak + gev.nnlf(fit, x), 0)) - math.sqrt(_PROFILE_DROP)

    def edge(step: float) -> float:
        while excess(gamma + step) < 0:
            if abs(step := 2 * step) > 4:
                return math.copysign(math.inf, step)
        return brentq(excess, gamma, gamma + step, xtol=1e-4)

    # The error of gamma scales as 1 / sqrt(n), which sets the first step of each search.
    return edge(-2 / math.sqrt(len(x))), edge(2 / math.sqrt(len(x)))


def _fit(maxima: ArrayLike, free_gamma: bool) -> GevFit:
    samples = np.ravel(as_floats("maxima", maxima))
    if len(samples) < _MIN_SAMPLES or not np.isfinite(samples).all() or not np.ptp(samples):
        raise InputError(f"A fit needs at least {_MIN_SAMPLES} finite maxima, not all equal.")
    centre, width = samples.mean(), samples.std()
    x = (samples - centre) / width
    best = (0.0, *scipy.stats.gumbel_r.fit(x))
    if free_gamma:
        best = scipy.stats.genextreme.fit(x, 0.0, loc=best[1], scale=best[2], optimizer=_minimise)
    shape, location, scale = best[0], centre + width * best[1], width * best[2]
    ln_likelihood = -scipy.stats.genextreme.nnlf((shape, location, scale), samples)
    interval = _gamma_interval(x, best) if free_gamma else (0.0, 0.0)
    return GevFit(float(location), float(scale), -float(shape), interval, float(ln_likelihood))


def fit_gumbel(maxima: ArrayLike) -> GevFit:
    """Fit the Type I (Gumbel) distribution, which is `fit_gev` with gamma fixed at zero."""
    return _fit(maxima, free_gamma=False)


def fit_gev(maxima: ArrayLike) -> GevFit:
    """Fit the generalised extreme value distribution by maximum likelihood.

    Parameters
    ----------
    maxima : array_like
        At least 20 independent maxima, in any unit. If they are fewer, are not finite, or are all
        equal, `InputError` is raised.
    """
    return _fit(maxima, free_gamma=True)
