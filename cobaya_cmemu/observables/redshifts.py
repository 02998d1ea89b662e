"""How a survey gets its redshifts: their errors, and how far its follow-up can confirm a cluster.

A cluster at a true redshift z is confirmed if z is below the limit of its own follow-up, which
happens with the chance S(z). Its measured redshift is then Gaussian about z, with the error

    sigma(z) = s (1 + z)^growth,

where s differs from cluster to cluster, and is 0 for a spectroscopic redshift. A cluster that is
not confirmed is listed as a candidate, with its limit.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtr

from ..cosmology import Z_MAX
from ..numerics.arrays import Array

# The errors are summarised by so many quantiles, in groups of at least so many neighbours in z.
_QUANTILES, _GROUP_SIZE, _MOST_GROUPS = 32, 100, 12
_FEWEST_FOR_TREND = 10
# A measured redshift is hardly ever this many errors above the true one.
_OUTLIER = 3


@dataclass(frozen=True, eq=False)
class RedshiftErrors:
    """The errors of the redshifts of all a survey's clusters, listed or not.

    `scales` holds equally likely values of s, with a row for each of the redshifts `anchors`.
    """

    anchors: Array = field(default_factory=lambda: np.zeros(1))
    scales: Array = field(default_factory=lambda: np.zeros((1, 1)))
    growth: float = 0.0

    @classmethod
    def proportional(cls, scale: float) -> "RedshiftErrors":
        """Return errors of `scale` (1 + z) for every cluster."""
        return cls(scales=np.full((1, 1), scale), growth=1.0)

    @classmethod
    def like(cls, z: Array, error: Array) -> "RedshiftErrors":
        """Return errors that are distributed as those of some clusters near the same redshift."""
        if not error.any():
            return cls()
        growth = _growth(z, error)
        scale = error / (1 + z) ** growth
        groups = np.array_split(
            np.lexsort((scale, z)), np.clip(len(z) // _GROUP_SIZE, 1, _MOST_GROUPS)
        )
        shares = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
        scales = [np.quantile(scale[group], shares, method="inverted_cdf") for group in groups]
        return cls(np.array([np.median(z[group]) for group in groups]), np.array(scales), growth)

    def at(self, z: Array) -> Array:
        """Return equally likely errors at each true redshift, with the shape (z, quantile)."""
        scales = [np.interp(z, self.anchors, each) for each in self.scales.T]
        return np.transpose(scales * (1 + z) ** self.growth)

    def chance_below(self, z: Array, edges: Array, dz: Array | float = 1e-12) -> Array:
        """Return the chance that the true z of each cell is measured below each edge."""
        distance, least = edges - z[:, None], np.divide(dz, np.sqrt(12))
        below = (ndtr(distance / np.maximum(error, least)[:, None]) for error in self.at(z).T)
        return sum(below, np.zeros(distance.shape)) / self.scales.shape[1]

    def measure(self, z: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw a measured redshift for each true one, and the error that would be quoted for it."""
        if not self.scales.any():
            return z, np.zeros(len(z))
        error = self.at(z)[np.arange(len(z)), rng.integers(self.scales.shape[1], size=len(z))]
        measured = rng.normal(z, error)
        return measured, error * (np.abs(1 + measured) / (1 + z)) ** self.growth


def _growth(z: Array, error: Array) -> float:
    """Fit the power of 1 + z with which photometric errors grow. Without a clear trend it is 0."""
    relative = error / (1 + z)
    photometric = relative > np.quantile(relative[error > 0], 0.9) / 5
    if len(np.unique(z[photometric])) < _FEWEST_FOR_TREND:
        return 0.0
    ln1pz = np.log1p(z[photometric])
    (slope, _), covariance = np.polyfit(ln1pz, np.log(error[photometric]), 1, cov=True)
    if slope < 3 * np.sqrt(covariance[0, 0]) + 1e-9:
        return 0.0
    # If the quoted errors follow the true redshift, the errors themselves have flattened that
    # slope. A trend that is steeper than the usual 1 + z comes from a change of instrument.
    flattening = max(1 - np.mean(relative[photometric] ** 2) / ln1pz.var(), 0.3)
    return min(float(slope / flattening), 1.0)


@dataclass(frozen=True, eq=False)
class Confirmation:
    """The chance S(z) that follow-up confirms a cluster.

    S is 1 below the first of the ascending `limits`, and falls to its entry in `chances` at each.
    """

    limits: Array = field(default_factory=lambda: np.zeros(0))
    chances: Array = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def like(cls, z: Array, error: Array, limit: Array) -> "Confirmation":
        """Estimate S from a catalogue, in which z is NaN for a candidate.

        Most catalogues give a limit for candidates alone, and a confirmed cluster then shows only
        that its limit was beyond its redshift. So this is the estimator of Kaplan & Meier (1958),

            S(z) = Product over limits L below z of (1 - number that end at L / that reach L).
        """
        least_z = z - _OUTLIER * error
        ended = np.isnan(z) | ((limit > 0) & (limit >= least_z))
        if not ended.any():
            return cls()
        limits, ending = np.unique(limit[ended], return_counts=True)
        # An error may have carried a redshift past the deepest limit, which shows no deeper one.
        reached = np.where(least_z < limits[-1], np.minimum(z, limits[-1] - 1e-9), z)
        reached = np.sort(np.where(ended, limit, reached))
        reaching = len(z) - np.searchsorted(reached, limits)
        return cls(limits, np.cumprod(1 - ending / reaching))

    def chance(self, z: Array) -> Array:
        """Return S at each true redshift."""
        return np.append(1, self.chances)[np.searchsorted(self.limits, z, side="right")]

    def mean_chance(self, edges: Array) -> Array:
        """Return the mean of S between successive redshifts, along the last axis of `edges`."""
        knots = np.concatenate([[0], self.limits, [self.limits.max(initial=Z_MAX) + 1]])
        integral = np.append(0, np.cumsum(np.append(1, self.chances) * np.diff(knots)))
        return np.diff(np.interp(edges, knots, integral)) / np.diff(edges)

    def draw_limits(self, size: int, rng: np.random.Generator) -> Array:
        """Draw the limits of some detections. `Z_MAX` stands for one that misses nothing."""
        if not len(self.limits):
            return np.full(size, Z_MAX)
        return np.append(self.limits, Z_MAX)[np.searchsorted(-self.chances, -rng.random(size))]
