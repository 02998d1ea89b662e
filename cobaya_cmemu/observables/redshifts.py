"""How a survey gets its redshifts: their errors, and how far its follow-up can confirm a cluster.

A cluster at a true redshift z is confirmed if z is below the limit of its own follow-up, which
happens with the chance S(z). Its measured redshift is then Gaussian about z, with the error

    sigma(z) = s (1 + z)^growth,

where s differs from cluster to cluster, and is 0 for a spectroscopic redshift. The values of s fall
into a few kinds, whose shares change with z, as where nearby clusters have spectra. A cluster that
is not confirmed is listed as a candidate, with its limit.
"""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import ndtr

from ..cosmology import FULL_Z_MAX, Z_MAX
from ..numerics.arrays import Array

# The kinds of error are a factor of 2 apart in s, and each is summarised by so many quantiles.
_KIND_EDGES, _QUANTILES = 0.004 * 2.0 ** np.arange(6), 8
# Their shares are constant in groups of at least so many clusters that are neighbours in z.
_GROUP_SIZE, _MOST_GROUPS = 100, 24
# They are estimated in cells this wide in z. The number of all clusters is smooth over the next.
_CELL, _SMOOTH, _ITERATIONS = 0.02, 0.15, 150
_FEWEST_FOR_TREND = 10
# A measured redshift is hardly ever this many errors above the true one, and so beyond the
# limit of its follow-up in more than this share of a catalogue.
_OUTLIER, _BEYOND_LIMIT = 3, 0.002


@dataclass(frozen=True, eq=False)
class Steps:
    """A function of redshift that starts at its first value, and takes the next at each step."""

    steps: Array = field(default_factory=lambda: np.zeros(0))
    values: Array = field(default_factory=lambda: np.ones(1))

    def __call__(self, z: Array) -> Array:
        """Return the function at each redshift."""
        return self.values[np.searchsorted(self.steps, z, side="right")]

    def mean(self, edges: Array) -> Array:
        """Return its mean between successive redshifts, along the last axis of `edges`."""
        knots = np.concatenate([[0], self.steps, [self.steps.max(initial=FULL_Z_MAX) + 1]])
        integral = np.append(0, np.cumsum(self.values * np.diff(knots)))
        return np.diff(np.interp(edges, knots, integral)) / np.diff(edges)


@dataclass(frozen=True, eq=False)
class RedshiftErrors:
    """The errors of the redshifts of all a survey's clusters, listed or not.

    Each kind of error has a row of equally likely values of s in `scales`, and its share of the
    clusters at each true redshift in `shares`.
    """

    scales: Array = field(default_factory=lambda: np.zeros((1, 1)))
    shares: tuple[Steps, ...] = (Steps(),)
    growth: float = 0.0

    @classmethod
    def proportional(cls, scale: float) -> "RedshiftErrors":
        """Return errors of `scale` (1 + z) for every cluster."""
        return cls(np.full((1, 1), scale), growth=1.0)

    @classmethod
    def like(cls, z: Array, error: Array, confirmation: "Confirmation") -> "RedshiftErrors":
        """Return errors that are distributed as those of some confirmed clusters are."""
        if not error.any():
            return cls()
        growth = _growth(z, error)
        scale = error / (1 + z) ** growth
        kind = np.unique(np.searchsorted(_KIND_EDGES, scale), return_inverse=True)[1]
        counts, levels = np.bincount(kind), (np.arange(_QUANTILES) + 0.5) / _QUANTILES
        scales = np.array([np.quantile(scale[kind == each], levels) for each in range(len(counts))])
        errors = cls(scales, tuple(Steps(values=np.array([x / len(z)])) for x in counts), growth)
        if len(counts) == 1 or len(z) < 2 * _GROUP_SIZE:
            return errors
        return replace(errors, shares=errors._shares_by_true_redshift(z, kind, confirmation))

    def _shares_by_true_redshift(
        self, z: Array, kind: Array, confirmation: "Confirmation"
    ) -> tuple[Steps, ...]:
        """Undo the blurring of each kind's redshifts, by expectation and maximisation.

        Each pass shares out the measured redshifts among the true ones, by Bayes' theorem, and
        adds the clusters that would be measured beyond the ends of the catalogue. The shares may
        then change abruptly from group to group, but the sum of all kinds must be smooth.
        """
        edges = np.arange(0, Z_MAX + _CELL / 2, _CELL)
        true_z, measured_edges = edges[1:] - _CELL / 2, edges.clip(z.min() - 1e-6, z.max() + 1e-6)
        below = [self._below(each, true_z, measured_edges, _CELL / 9) for each in self.scales]
        blurring = np.diff(below)
        seen = np.array([np.histogram(z[kind == each], edges)[0] for each in range(len(blurring))])
        levels = np.linspace(0, 1, min(len(z) // _GROUP_SIZE, _MOST_GROUPS) + 1)[1:-1]
        firsts = np.union1d(0, np.searchsorted(true_z, np.quantile(z, levels).clip(max=true_z[-1])))
        group = np.searchsorted(firsts, np.arange(len(true_z)), side="right") - 1
        shape = true_z**2 * np.exp(-4 * true_z) * np.maximum(confirmation.mean(edges), 1e-6)
        smooth = partial(gaussian_filter1d, sigma=_SMOOTH / _CELL, mode="constant")
        true = seen.sum(axis=1, keepdims=True) * shape / shape.sum()
        for _ in range(_ITERATIONS):
            ratio = seen / (np.einsum("kt,ktm->km", true, blurring) + 1e-9)
            true = true * (1 + np.einsum("ktm,km->kt", blurring, ratio - 1)) + 1e-12
            in_groups = np.add.reduceat(true, firsts, axis=1)
            shares = in_groups / in_groups.sum(axis=0)
            true = shares[:, group] * shape * smooth(true.sum(axis=0)) / smooth(shape)
        return tuple(Steps(edges[firsts[1:]], each) for each in shares)

    def _below(self, scales: Array, z: Array, edges: Array, dz: Array | float) -> Array:
        """Give one kind's chance that the true z of each cell is measured below each edge."""
        errors = np.maximum(scales[:, None] * (1 + z) ** self.growth, np.divide(dz, np.sqrt(12)))
        return ndtr((edges - z[:, None]) / errors[..., None]).mean(axis=0)

    def chance_below(self, z: Array, edges: Array, dz: Array | float = 1e-12) -> Array:
        """Return the chance that the true z of each cell is measured below each edge."""
        kinds = zip(self.shares, self.scales, strict=True)
        return np.sum([share(z)[:, None] * self._below(x, z, edges, dz) for share, x in kinds], 0)

    def mean_share(self, z: Array, error: Array, edges: Array) -> Array:
        """Return the share of each cluster's kind of error, between the z in its row of edges."""
        ln_scales = np.log(self.scales + _KIND_EDGES[0])
        own = np.log(error / (1 + z) ** self.growth + _KIND_EDGES[0])
        kind = np.searchsorted((ln_scales[:-1, -1] + ln_scales[1:, 0]) / 2, np.nan_to_num(own))
        result = np.empty((len(z), edges.shape[1] - 1))
        for number, share in enumerate(self.shares):
            result[kind == number] = share.mean(edges[kind == number])
        return result

    def measure(self, z: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw a measured redshift for each true one, and the error that would be quoted for it."""
        if not self.scales.any():
            return z, np.zeros(len(z))
        kind = (np.cumsum([each(z) for each in self.shares], 0)[:-1] < rng.random(len(z))).sum(0)
        scale = self.scales[kind, rng.integers(self.scales.shape[1], size=len(z))]
        measured = rng.normal(z, scale * (1 + z) ** self.growth)
        return measured, scale * np.abs(1 + measured) ** self.growth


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
class Confirmation(Steps):
    """The chance S(z) that follow-up confirms a cluster, which falls from 1 at each limit."""

    @classmethod
    def like(cls, z: Array, error: Array, limit: Array) -> "Confirmation":
        """Estimate S from a catalogue, in which z is NaN for a candidate.

        Most catalogues give a limit for candidates alone, and a confirmed cluster then shows only
        that its limit was beyond its redshift. So this is the estimator of Kaplan & Meier (1958),

            S(z) = Product over limits L below z of (1 - number that end at L / that reach L).
        """
        least_z = z - _OUTLIER * error
        # If clusters are often confirmed beyond their own limits, those limits say little.
        trusted = np.mean((limit > 0) & (limit < least_z)) < _BEYOND_LIMIT if len(z) else True
        ended = np.isnan(z) | (trusted & (limit > 0) & (limit >= least_z))
        if not ended.any():
            return cls()
        limits, ending = np.unique(limit[ended], return_counts=True)
        # An error may have carried a redshift past the deepest limit, which shows no deeper one.
        reached = np.where(least_z < limits[-1], np.minimum(z, limits[-1] - 1e-9), z)
        reached = np.sort(np.where(ended, limit, reached))
        reaching = len(z) - np.searchsorted(reached, limits)
        return cls(limits, np.append(1, np.cumprod(1 - ending / reaching)))

    def draw_limits(self, size: int, rng: np.random.Generator) -> Array:
        """Draw the limits of some detections. `Z_MAX` stands for one that misses nothing."""
        if not len(self.steps):
            return np.full(size, Z_MAX)
        return np.append(self.steps, Z_MAX)[np.searchsorted(-self.values[1:], -rng.random(size))]
