"""Exact order statistics of N independent draws: Harrison & Coles (2011), eqs. 2 and 3."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import scipy
from scipy import special

from ..errors import InputError, as_floats, count, positive, within
from ..numerics.arrays import Array, ArrayLike
from ..numerics.counting import NEARLY_POISSON, at_least, ln_at_least, ln_none_above, ln_orderings

MAX_RANK = 10**6


class Population(Protocol):
    """N draws, described by how many are expected above each value."""

    @property
    def total(self) -> float:
        """The number of draws, N. Infinity gives the Poisson limit."""

    def ln_above(self, value: ArrayLike) -> Array:
        """Compute ln N (1 - F), the logarithm of the number expected above a value."""

    def ln_density(self, value: ArrayLike) -> Array:
        """Compute ln N f, the logarithm of the number expected per unit value."""

    def value_with_above(self, expected: Array) -> Array:
        """Invert N (1 - F), to find the value above which so many draws are expected."""


@dataclass(frozen=True)
class Draws:
    """A `Population` of `total` independent draws from the distribution `parent`."""

    parent: "scipy.stats.distributions.rv_frozen"
    total: float

    def ln_above(self, value: ArrayLike) -> Array:
        """Compute ln N (1 - F) from the parent distribution."""
        return math.log(self.total) + self.parent.logsf(value)

    def ln_density(self, value: ArrayLike) -> Array:
        """Compute ln N f from the parent distribution."""
        return math.log(self.total) + self.parent.logpdf(value)

    def value_with_above(self, expected: Array) -> Array:
        """Invert N (1 - F), to find the value above which so many draws are expected."""
        return self.parent.isf(expected / self.total)


@dataclass(frozen=True)
class OrderStatistic:
    """The distribution of the k-th largest of a population, with the methods of scipy.stats.

    A `value` is a number or an array, in Msun for haloes. So is a probability `q`, which raises
    `OutOfRange` outside 0 to 1.

    Attributes
    ----------
    population : Population
        The draws.
    k : int
        The rank, from 1 for the largest up to N or `MAX_RANK`. Any other raises `InputError`.
    """

    population: Population
    k: int = 1

    def __post_init__(self) -> None:
        if count("k", self.k) > min(self.population.total, MAX_RANK):
            raise InputError(
                f"k = {self.k} is more than the {self.population.total:.6g} draws, "
                f"or than the limit of {MAX_RANK}."
            )

    @property
    def _inverse_total(self) -> float:
        return 1 / self.population.total

    def expected_above(self, value: ArrayLike) -> Array:
        """Compute Lambda, the number of the population expected above a value."""
        return np.exp(self.population.ln_above(value))

    def cdf(self, value: ArrayLike) -> Array:
        """Compute the chance that the k-th largest is at most a value: F^N for k = 1 (eq. 2)."""
        return at_least(self.expected_above(value), self.k, self._inverse_total, complement=True)

    def sf(self, value: ArrayLike) -> Array:
        """Compute 1 - cdf, without losing precision where it is small."""
        return at_least(self.expected_above(value), self.k, self._inverse_total)

    def logcdf(self, value: ArrayLike) -> Array:
        """Compute ln cdf, which stays finite where the cdf underflows."""
        ln_above = self.population.ln_above(value)
        return ln_at_least(ln_above, self.k, self._inverse_total, complement=True)

    def logsf(self, value: ArrayLike) -> Array:
        """Compute ln sf, which stays finite where the sf underflows."""
        return ln_at_least(self.population.ln_above(value), self.k, self._inverse_total)

    def logpdf(self, value: ArrayLike) -> Array:
        """Compute ln of the probability density.

            pdf = N! / [(N - k)! (k - 1)!] f (1 - F)^(k - 1) F^(N - k)

        For k = 1 this is eq. 3, N f F^(N - 1).
        """
        k, ln_above = self.k, self.population.ln_above(value)
        ln_ways = ln_orderings(k, self._inverse_total) - math.lgamma(k)
        larger = (k - 1) * ln_above if k > 1 else 0
        smaller = ln_none_above(np.exp(ln_above), k, self._inverse_total)
        return self.population.ln_density(value) + ln_ways + larger + smaller

    def pdf(self, value: ArrayLike) -> Array:
        """Compute the probability density per unit value, which is per Msun for masses."""
        return np.exp(self.logpdf(value))

    def _quantile(self, q: ArrayLike, upper: bool) -> Array:
        q, k, total = within("probability", q, (0, 1), "a quantile"), self.k, self.population.total
        if self._inverse_total < NEARLY_POISSON:
            expected = (special.gammaincinv if upper else special.gammainccinv)(k, q)
        else:
            inverse = special.betaincinv if upper else special.betainccinv
            expected = total * inverse(k, total - k + 1, q)
        return self.population.value_with_above(expected)

    def ppf(self, q: ArrayLike) -> Array:
        """Invert `cdf`: find the value that the k-th largest stays below with probability `q`."""
        return self._quantile(q, upper=False)

    def isf(self, q: ArrayLike) -> Array:
        """Invert `sf`: find the value that the k-th largest exceeds with probability `q`."""
        return self._quantile(q, upper=True)

    def rvs(
        self,
        size: int | tuple[int, ...] | None = None,
        random_state: int | np.random.Generator | None = None,
    ) -> Array:
        """Draw one value of the k-th largest, or an array of shape `size`, given any seed."""
        return self.ppf(np.random.default_rng(random_state).random(size))

    def median(self) -> Array:
        """Give the median of the k-th largest."""
        return self.ppf(0.5)

    def interval(self, confidence: ArrayLike) -> tuple[Array, Array]:
        """Give the two ends of the central interval with probability `confidence`, from 0 to 1."""
        tail = (1 - as_floats("confidence", confidence)) / 2
        return self.ppf(tail), self.isf(tail)

    def _moments(self) -> tuple[float, float]:
        """Give the mean and variance, by Gauss-Hermite quadrature over the normal score."""
        scores, weights = special.roots_hermitenorm(20)
        values = self.ppf(special.ndtr(scores))
        mean = np.average(values, weights=weights)
        return float(mean), float(np.average((values - mean) ** 2, weights=weights))

    def mean(self) -> float:
        """Give the mean of the k-th largest."""
        return self._moments()[0]

    def var(self) -> float:
        """Give the variance of the k-th largest."""
        return self._moments()[1]

    def std(self) -> float:
        """Give the standard deviation of the k-th largest."""
        return math.sqrt(self.var())


def exact(parent: "scipy.stats.distributions.rv_frozen", n: float, k: int = 1) -> OrderStatistic:
    """The distribution of the k-th largest of `n` draws from a frozen scipy.stats distribution."""
    return OrderStatistic(Draws(parent, float(positive("n", n))), k)
