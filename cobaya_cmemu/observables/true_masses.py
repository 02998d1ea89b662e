"""What a cluster's measured value says of its true mass.

    p(ln M | value, z) is proportional to (dn/dln M)(M, z) p(value | M, z).

The mass function in it is the one that the counts use, so Eddington bias is allowed for exactly.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from ..mass_function import HaloAbundance
from ..mass_function.gaussian import GaussianTable
from ..numerics.arrays import Array, ln_sum
from ..numerics.caching import RecentResults
from .measurements import Measurements
from .observable import RelationParameters

# In units of the measurement's width. The posterior lies below it, and is a little narrower.
_STEP = 0.6
_DEVIATIONS = np.arange(-10.2, 7.5, _STEP)
# Narrower Gaussians than this share of the noise's width would leave gaps between its nodes.
_NARROWEST = 0.45
# In ln(1 + z). Splines through rows this close together hold ln dn/dln M to about 2e-4.
_WIDEST_GAP = 0.07


class SurveyPoint(NamedTuple):
    """The model of a survey at one point of a chain.

    `table_z` holds any redshifts at which its counts have just tabulated the mass function, which
    saves doing that again.
    """

    abundance: HaloAbundance
    parameters: RelationParameters
    table_z: tuple[float, ...] = ()


class Summary(NamedTuple):
    """The posterior of each cluster's true ln(M / Msun).

    It has a mean `centre` and a standard deviation `width`. The `nodes` are evenly spaced in ln M,
    with the shape (cluster, node), and `weights` holds the share of the posterior at each.
    """

    centre: Array
    width: Array
    nodes: Array
    weights: Array
    ln_evidence: Array


@dataclass(frozen=True, eq=False)
class TrueMasses:
    """The posterior of each true ln M, at one point of a chain. `MassInference` makes it.

    p(value | M) is a sum of Gaussians in ln M, all of one width for each cluster.
    """

    _table: GaussianTable
    _abundance: HaloAbundance
    _centres: Array
    _ln_weights: Array
    _widths: Array

    def _ln_product(self, clusters: Array, ln_mass: Array) -> Array:
        ln_haloes = self._abundance.ln_density(self._table(ln_mass, clusters))
        scale = math.sqrt(2) * self._widths[clusters]
        distance = ln_mass / scale - self._centres[:, clusters] / scale
        distance *= distance
        return ln_haloes + ln_sum(self._ln_weights[:, clusters] - distance)

    @cached_property
    def summary(self) -> Summary:
        """Each posterior on an even grid of its own, and its moments."""
        weights = np.exp(self._ln_weights)
        middle = (weights * self._centres).sum(axis=0)
        spread = np.sqrt((weights * (self._centres - middle) ** 2).sum(axis=0) + self._widths**2)
        nodes = middle + spread * _DEVIATIONS
        ln_product = self._ln_product(np.arange(len(middle)), nodes)
        ln_total = ln_sum(ln_product, axis=1)
        posterior = np.exp(ln_product - ln_total[:, None])
        shift = posterior @ _DEVIATIONS
        variance = np.maximum(posterior @ _DEVIATIONS**2 - shift**2, _STEP**2 / 12)
        middle, spread = middle[:, 0], spread[:, 0]
        centre, width = middle + spread * shift, spread * np.sqrt(variance)
        return Summary(centre, width, nodes, posterior, ln_total + np.log(_STEP * spread))

    def ln_density(self, clusters: Array, ln_mass: Array) -> Array:
        """Compute ln p(ln M | value, z), where `clusters` says whose each row of `ln_mass` is."""
        return self._ln_product(clusters, ln_mass) - self.summary.ln_evidence[clusters, None]


class MassInference:
    """Infers the true masses of some clusters, and keeps what does not change between points.

    Each cluster must have a redshift, whose error is neglected.
    """

    def __init__(self, measurements: Measurements) -> None:
        self.measurements = measurements
        self._own_z = tuple(measurements.z.tolist())
        self._from_rows = RecentResults(self._interpolation, 1)
        self._at_own_z = RecentResults(self._interpolated, 3)
        nodes, width = measurements.observable.as_gaussians(measurements.value, measurements.error)
        (y, weights), self._own_width = measurements.at_unit_depth(nodes), width[:, None]
        weights = weights / weights.sum(axis=1, keepdims=True)
        self._mean = np.vecdot(weights, y)[:, None]
        self._offsets = (y - self._mean).T[..., None]
        self._ln_weights = np.log(weights).T[..., None]
        self._variance = np.vecdot(weights, (y - self._mean) ** 2)[:, None]

    def _interpolation(self, table_z: tuple[float, ...]) -> Array | None:
        """Give the matrix from a table's rows to the clusters, or None if they lie too far off."""
        rows, index = np.unique(np.log1p(table_z), return_index=True)
        own = np.log1p(self.measurements.z)
        if len(rows) < 4 or np.diff(rows).max() > _WIDEST_GAP:
            return None
        matrix = CubicSpline(rows, np.eye(len(table_z))[index], extrapolate=False)(own)
        return None if np.isnan(matrix).any() else matrix

    def _interpolated(self, shared: GaussianTable, table_z: tuple[float, ...]) -> GaussianTable:
        matrix = self._from_rows(table_z)
        return shared if matrix is None else shared.interpolated(matrix)

    def __call__(self, point: SurveyPoint) -> TrueMasses:
        """Infer the masses at one point."""
        abundance, parameters, table_z = point
        rows = self._own_z if self._from_rows(table_z) is None else table_z
        table = self._at_own_z(abundance.table(rows, self.measurements.definition), table_z)
        scaling = self.measurements.scaling(abundance.cosmo, parameters)
        # If the Gaussians must be widened, their centres close up to keep the whole variance.
        added = np.maximum(_NARROWEST**2 * self._variance - scaling.scatter**2, 0)
        y = self._mean + self._offsets * np.sqrt(1 - added / (self._variance + 1e-300))
        slope = scaling.inverse(self._mean)[1]
        widths = np.sqrt(self._own_width**2 + scaling.scatter**2 + added) / slope
        return TrueMasses(table, abundance, scaling.inverse(y)[0], self._ln_weights, widths)
