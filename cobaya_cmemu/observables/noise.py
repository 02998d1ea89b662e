"""The noise between a halo's true signal S and the value that a survey measures."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np
from scipy.special import gammainc, gammaln, ndtr

from ..numerics.arrays import LN_ROOT_TWO_PI, Array, ArrayLike

# How many standard deviations of the noise are integrated over, on either side.
_REACH = 5.5
# An error that grows with the signal has a long upper tail, which is cut at this factor.
_WIDEST_FACTOR = 10.0
_QUANTILES, _FEWEST_FOR_TREND = 8, 10


def _gaussian(deviation: Array) -> Array:
    return np.exp(-(deviation**2) / 2 - LN_ROOT_TWO_PI)


def _span(value: Array, error: Array, growth: float) -> Array:
    """Give the least and greatest S that may be measured at each value, as (2, cluster).

    If the error grows as S^g, it is nearly the same everywhere in S^(1 - g).
    """
    power, steps = max(1 - growth, 1e-6), np.outer([-_REACH, _REACH], error / value)
    ln_factor = np.log1p((power * steps).clip(min=-1 + 1e-9)) / power
    return value * np.exp(ln_factor.clip(max=np.log(_WIDEST_FACTOR)))


class Noise(ABC):
    """One kind of noise. `error` is each cluster's own, which a kind may ignore.

    No halo with a true signal below `least` is ever detected. Values are multiples of `spacing`, or
    are continuous if that is 0.
    """

    least: float
    spacing = 0.0

    @abstractmethod
    def span(self, value: Array, error: Array) -> Array:
        """Return the least and greatest S that may be measured at each value, as (2, cluster)."""

    @abstractmethod
    def density(self, value: Array, error: Array, true: Array) -> Array:
        """Return p(value | S)."""

    @abstractmethod
    def chance_above(self, value: Array, error: Array, true: Array) -> tuple[Array, Array]:
        """Return the chance of being measured above a value, and its derivative by ln S."""

    @abstractmethod
    def draw(self, true: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw a value and its quoted error for each true signal."""

    @property
    def floor(self) -> float:
        """The value below which a threshold would be inside the noise."""
        return self.least

    def errors_at(self, value: Array) -> Array:
        """Return equally likely errors of the unlisted clusters at each value, as (kind, value)."""
        return np.ones((1, len(value)))


@dataclass(frozen=True)
class UnitNoise(Noise):
    """A signal-to-noise ratio, which is Gaussian about sqrt(S^2 + freedom) with a width of 1."""

    least: float
    freedom: float

    def _mean(self, true: ArrayLike) -> Array:
        return np.sqrt(np.square(true) + self.freedom)

    @property
    def floor(self) -> float:
        """The mean value of the weakest halo that can be detected."""
        return float(self._mean(self.least))

    def span(self, value: Array, error: Array) -> Array:
        ends = np.maximum([value - _REACH, value + _REACH], [[self.floor], [self.floor + 1]])
        return np.sqrt(ends**2 - self.freedom)

    def density(self, value: Array, error: Array, true: Array) -> Array:
        return _gaussian(value - self._mean(true))

    def chance_above(self, value: Array, error: Array, true: Array) -> tuple[Array, Array]:
        mean = self._mean(true)
        return ndtr(mean - value), _gaussian(mean - value) * true**2 / mean

    def draw(self, true: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw a value for each true signal."""
        return rng.normal(self._mean(true)), np.ones(len(true))


@dataclass(frozen=True)
class PoissonNoise(Noise):
    """A richness, which is a Poisson count with the mean S.

    A whole number stands for the values within half a unit of it. So one formula also serves a
    richness that adds up probabilities of membership, whose `spacing` is 0.
    """

    least: float
    spacing: float = 1.0

    def span(self, value: Array, error: Array) -> Array:
        return _span(value + 1, np.sqrt(value + 1), 0.5)

    def density(self, value: Array, error: Array, true: Array) -> Array:
        """Return S^value exp(-S) / value!."""
        return np.exp(value * np.log(true) - true - gammaln(value + 1))

    def chance_above(self, value: Array, error: Array, true: Array) -> tuple[Array, Array]:
        return gammainc(value + 0.5, true), true * self.density(value - 0.5, error, true)

    def draw(self, true: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw a whole number for each true signal."""
        return 1.0 * rng.poisson(true), np.ones(len(true))


@dataclass(frozen=True, eq=False)
class ListedErrors(Noise):
    """A value that is Gaussian about S, with the error s S^growth.

    Each cluster has its own s, and its error is quoted at its measured value. The unlisted clusters
    have the equally likely `scales`.
    """

    least: float
    scales: Array = field(default_factory=lambda: np.ones(1))
    growth: float = 0.0

    @classmethod
    def like(cls, least: float, value: Array, error: Array) -> "ListedErrors":
        """Return errors like some listed ones. Their growth is 0 unless the trend is clear."""
        growth = 0.0
        if len(np.unique(value)) >= _FEWEST_FOR_TREND:
            (slope, _), covariance = np.polyfit(np.log(value), np.log(error), 1, cov=True)
            growth = min(float(slope), 1.0) if slope > 3 * np.sqrt(covariance[0, 0]) + 1e-9 else 0.0
        # The counts respond to the variance, so each group of errors stands at its rms.
        groups = np.array_split(np.sort(error / value**growth), min(_QUANTILES, len(value)))
        return cls(least, np.array([np.sqrt(np.mean(each**2)) for each in groups]), growth)

    def errors_at(self, value: Array) -> Array:
        return np.outer(self.scales, value**self.growth)

    def span(self, value: Array, error: Array) -> Array:
        return _span(value, error, self.growth)

    def density(self, value: Array, error: Array, true: Array) -> Array:
        width = error * (true / value) ** self.growth
        return _gaussian((true - value) / width) / width

    def chance_above(self, value: Array, error: Array, true: Array) -> tuple[Array, Array]:
        rise = self.density(value, error, true) * (true - self.growth * (true - value))
        return ndtr((true - value) / (error * (true / value) ** self.growth)), rise

    def draw(self, true: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        scale = rng.choice(self.scales, len(true))
        value = rng.normal(true, scale * true**self.growth)
        return value, scale * np.abs(value) ** self.growth
