"""Exact order statistics of N independent draws: Harrison & Coles (2011), eqs. 2 and 3.

Everything is written in terms of Lambda = N (1 - F), the number expected above a value, and of
1/N. So F^N never loses precision, 1/N = 0 is the Poisson limit of eq. 15, and a negative 1/N
gives the counts of a Poisson process whose mean itself varies, with relative variance -1/N.

In the code Lambda is `expected`, 1/N is `inverse_total`, and k counts the draws above the value.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import special

from ..errors import InputError, as_floats, count, within
from ..numerics.arrays import Array, ArrayLike

MAX_RANK = 10**6
# A chance below this is near the end of the range of floats, so its logarithm comes from a series.
_UNDERFLOW = 1e-280
# Below this 1/N, the Poisson limit stands in for the binomial.
_NEARLY_POISSON = 1e-15


def ln_none_above(expected: Array | float, k: int, inverse_total: Array | float) -> Array:
    """Compute ln of the chance that none of the other N - k draws is above a value.

    ln F^(N - k) = (N - k) ln(1 - Lambda / N)
    """
    # Adding a tiny number gives the limit -Lambda at 1/N = 0, without a branch.
    inverse = inverse_total + 1e-100
    return (1 / inverse - k) * special.log1p(-np.minimum(expected * inverse, 1 - 1e-16))


def ln_orderings(k: int, inverse_total: Array | float) -> Array:
    """Compute ln of N (N - 1) ... (N - k + 1) / N^k, which is zero in the Poisson limit."""
    return np.log1p(-np.multiply.outer(inverse_total, np.arange(k))).sum(axis=-1)


def _ln_exactly(ln_expected: Array, k: int, inverse_total: float) -> Array:
    """Compute ln of the chance that exactly k draws are above a value."""
    ln_ways = ln_orderings(k, inverse_total) - math.lgamma(k + 1)
    ln_above = k * ln_expected if k else 0
    return ln_ways + ln_above + ln_none_above(np.exp(ln_expected), k, inverse_total)


def at_least(
    expected: Array | float, k: Array | int, inverse_total: float, *, complement: bool = False
) -> Array:
    """Compute the chance that at least k draws are above a value, or with `complement` fewer.

    It is the tail of a Poisson, binomial or negative binomial distribution. In terms of the
    regularised incomplete gamma and beta functions, with s = Lambda / N, it is

        P(k, Lambda)              for 1/N = 0,
        I(s; k, N - k + 1)        for 1/N > 0,
        I(s / (s - 1); k, -N)     for 1/N < 0.
    """
    if abs(inverse_total) < _NEARLY_POISSON:
        return (special.gammaincc if complement else special.gammainc)(k, expected)
    beta = special.betaincc if complement else special.betainc
    share = expected * inverse_total
    if inverse_total > 0:
        return beta(k, 1 / inverse_total - k + 1, np.minimum(share, 1))
    return beta(k, -1 / inverse_total, share / (share - 1))


def ln_at_least(
    ln_expected: Array, k: int, inverse_total: float, *, complement: bool = False
) -> Array:
    """Compute ln of `at_least` from ln Lambda. It stays finite where the chance underflows."""
    expected = np.exp(ln_expected)
    chance = at_least(expected, k, inverse_total, complement=complement)
    if chance.min(initial=1) > _UNDERFLOW:
        return np.log(chance)
    with np.errstate(divide="ignore", invalid="ignore"):
        # So far out, the terms of the sum fall off geometrically from the nearest one.
        ratio = (k - 1) / expected if complement else expected / (k + 1)
        series = _ln_exactly(ln_expected, k - complement, inverse_total) - np.log1p(-ratio)
        return np.where(chance > _UNDERFLOW, np.log(chance), series)[()]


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


class Parent(Protocol):
    """What `Draws` needs of a frozen scipy.stats distribution."""

    def logsf(self, x: ArrayLike, /) -> Array:
        """Compute ln(1 - F)."""

    def logpdf(self, x: ArrayLike, /) -> Array:
        """Compute ln f."""

    def isf(self, q: ArrayLike, /) -> Array:
        """Find the value that is exceeded with probability q."""


@dataclass(frozen=True)
class Draws:
    """A `Population` of `total` independent draws from the distribution `parent`."""

    parent: Parent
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

    The methods that take a `value` all take it as `cdf` does.

    Attributes
    ----------
    population : Population
        The draws.
    k : int
        The rank, with 1 for the largest.

    Raises
    ------
    InputError
        If k is not a whole number from 1 to N, or is above `MAX_RANK`.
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
        """Compute the chance that the k-th largest is at most a value. For k = 1 it is F^N (eq. 2).

        Parameters
        ----------
        value : array_like
            Values of the variable. For haloes they are masses in Msun.

        Returns
        -------
        ndarray
        """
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
        if self._inverse_total < _NEARLY_POISSON:
            expected = (special.gammaincinv if upper else special.gammainccinv)(k, q)
        else:
            inverse = special.betaincinv if upper else special.betainccinv
            expected = total * inverse(k, total - k + 1, q)
        return self.population.value_with_above(expected)

    def ppf(self, q: ArrayLike) -> Array:
        """Find the value that the k-th largest stays below with probability `q`.

        This inverts `cdf`. `q` may be an array, and a value outside 0 to 1 raises `OutOfRange`.
        """
        return self._quantile(q, upper=False)

    def isf(self, q: ArrayLike) -> Array:
        """Find the value that the k-th largest exceeds with probability `q`, from 0 to 1.

        This inverts `sf`, as `ppf` inverts `cdf`.
        """
        return self._quantile(q, upper=True)

    def rvs(
        self,
        size: int | tuple[int, ...] | None = None,
        random_state: int | np.random.Generator | None = None,
    ) -> Array:
        """Draw random values of the k-th largest, as one number or an array of shape `size`.

        `random_state` is an integer seed or a numpy Generator.
        """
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
