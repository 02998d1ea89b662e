"""What a cluster's measured value says of its true mass.

    p(ln M | value, z) is proportional to (dn/dln M)(M, z) p(value | M, z).

The mass function in it is the one that the counts use, so Eddington bias is allowed for exactly.
Any follow-up masses multiply it too. p(value | M, z) is a sum over the fields in which the cluster
may lie, and over Gaussians in y that stand for its noise.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from ..mass_function import HaloAbundance
from ..mass_function.gaussian import GaussianTable
from ..numerics.arrays import Array, ln_sum
from ..numerics.caching import RecentResults
from .follow_up import FollowUp, FollowUpParameters, Gaussian
from .measurements import Measurements
from .observable import RelationParameters, Scaling

# In units of the measurement's width. The posterior lies below it, and is a little narrower.
_STEP = 0.6
_DEVIATIONS = np.arange(-10.2, 7.5, _STEP)
# Narrower Gaussians than this share of the noise's width would leave gaps between its nodes.
_NARROWEST = 0.45
# In ln(1 + z). Splines through rows this close together hold ln dn/dln M to about 2e-4.
_WIDEST_GAP = 0.07
# The effective depths of a cluster whose field is unknown, which must be closer than its scatter.
_DEPTHS = 16
# A follow-up mass narrows and moves the posterior, which so many parabolas then find.
_PARABOLAS, _THREE_POINTS = 3, np.array([-1.0, 0.0, 1.0])


class SurveyPoint(NamedTuple):
    """The model of a survey at one point of a chain.

    `table_z` holds any redshifts at which its counts have just tabulated the mass function, which
    saves doing that again. `follow_ups` pairs each table of follow-up masses with its parameters.
    """

    abundance: HaloAbundance
    parameters: RelationParameters
    table_z: tuple[float, ...] = ()
    follow_ups: tuple[tuple[FollowUp, FollowUpParameters], ...] = ()


class Summary(NamedTuple):
    """Each true ln(M / Msun): its mean, its sd, and its shares at even (cluster, node) nodes."""

    centre: Array
    width: Array
    nodes: Array
    weights: Array
    ln_evidence: Array


@dataclass(frozen=True, eq=False)
class TrueMasses:
    """The posterior of each true ln M, at one point of a chain. `MassInference` makes it."""

    _data: "MassInference"
    _point: SurveyPoint
    _table: GaussianTable

    @cached_property
    def _relation(self) -> Scaling:
        data, cosmo = self._data, self._point.abundance.cosmo
        rows = np.broadcast_to(data.measurements.z, data.field.shape).ravel(), data.field.ravel()
        return data.measurements.relation(cosmo, self._point.parameters, *rows)

    def _signals(self, clusters: Array | None, ln_mass: Array) -> tuple[Array, Array | float]:
        """Give the mean y and its scatter, as (place, 1, cluster, node). None is every cluster."""
        data, some = self._data, slice(None) if clusters is None else clusters
        model, field = (self._point.abundance.cosmo, self._point.parameters), data.field[:, some]
        own = data.measurements if clusters is None else data.measurements.take(clusters)
        rows = np.tile(own.z, len(field)), field.ravel()
        relation = self._relation if clusters is None else own.relation(*model, *rows)
        shape, tiled = (len(field), 1, *ln_mass.shape), np.tile(ln_mass, (len(field), 1))
        factor = own.scatter(*model, *rows, tiled)
        scatter = relation.scatter * factor.reshape(shape) if factor.ndim else relation.scatter
        return relation.mean(tiled).reshape(shape) + data.shift[:, :, some], scatter

    def terms(
        self, clusters: Array | None, ln_mass: Array, wanted: bool = False
    ) -> tuple[Array, Gaussian]:
        """Give ln of each term of p(data | M), as (place, Gaussian, cluster, node), and its u.

        u is the deviation of the true signal, which is followed only if it is needed or `wanted`.
        """
        data, some = self._data, slice(None) if clusters is None else clusters
        (mean, scatter), variance = self._signals(clusters, ln_mass), data.variance[some]
        # If the Gaussians must be widened, their centres close up to keep the whole variance.
        added = np.maximum(_NARROWEST**2 * variance - scatter**2, 0)
        y = data.mean[some] + data.offsets[:, some] * np.sqrt(1 - added / (variance + 1e-300))
        total, distance = data.own_width[some] ** 2 + scatter**2 + added, y - mean
        ln_terms = (data.ln_weights[:, :, some] - np.log(total) / 2) - distance**2 / (2 * total)
        correlated = wanted or any(each.followup_correlation for _, each in self._point.follow_ups)
        u = Gaussian(scatter / total * (distance if correlated else 0), 1 - scatter**2 / total)
        for table, parameters in self._point.follow_ups:
            which = table.places(data.measurements.rows)[some]
            x = table.predicted(self._point.abundance.cosmo, parameters, which, ln_mass, u)
            ln_terms = ln_terms + np.where(which[:, None] < 0, 0, table.ln_likelihood(which, x))
            if correlated and (wanted or table is not self._point.follow_ups[-1][0]):
                pairs = zip(u, table.updated(parameters, which, x, u), strict=True)
                u = Gaussian(*(np.where(which[:, None] < 0, *pair) for pair in pairs))
        return ln_terms, u

    def _ln_product(self, clusters: Array | None, ln_mass: Array) -> Array:
        ln_haloes = self._point.abundance.ln_density(self._table(ln_mass, clusters))
        return ln_haloes + ln_sum(self.terms(clusters, ln_mass)[0].reshape(-1, *ln_mass.shape))

    def _whereabouts(self) -> tuple[Array, Array]:
        """Give a rough centre and width of each posterior, with the shape (cluster, 1)."""
        data, shape = self._data, (*self._data.field.shape, 1)
        shift = (data.shares * data.shift[:, 0]).sum(axis=0)
        ln_mass, slope = self._relation.inverse(np.tile(data.mean - shift, (shape[0], 1)))
        ln_mass, slope = ln_mass.reshape(shape), (slope + 0 * ln_mass).reshape(shape)
        middle = (data.shares * ln_mass).sum(axis=0)
        mean, scatter = self._signals(None, middle)
        variance = data.variance + data.own_width**2 + (mean - data.mean) ** 2 + scatter**2
        spread = np.sqrt((data.shares * variance[:, 0] / slope**2).sum(axis=0))
        for _ in range(_PARABOLAS if self._point.follow_ups else 0):
            below, at, above = self._ln_product(None, middle + spread * _THREE_POINTS).T[..., None]
            curvature = np.maximum(2 * at - below - above, 0.7)
            middle = middle + spread * ((above - below) / (2 * curvature)).clip(-5, 5)
            spread = spread / np.sqrt(curvature)
        return middle, spread

    @cached_property
    def summary(self) -> Summary:
        """Each posterior on an even grid of its own, and its moments."""
        middle, spread = self._whereabouts()
        nodes = middle + spread * _DEVIATIONS
        ln_product = self._ln_product(None, nodes)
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

    Each cluster must have a redshift, whose error is neglected. Its noise is a sum of Gaussians in
    ln true signal, at `offsets` from their `mean`. Each place in which it may lie has a `field`, a
    `shift` of y, and one of the `shares`.
    """

    def __init__(self, measurements: Measurements) -> None:
        self.measurements = clusters = measurements
        self._own_z = tuple(clusters.z.tolist())
        self._from_rows = RecentResults(self._interpolation, 1)
        self._at_own_z = RecentResults(self._interpolated, 3)
        (y, weights), width = clusters.observable.as_gaussians(clusters.value, clusters.error)
        weights = weights * clusters.listed_share(y, clusters.z[:, None]) + 1e-300
        weights, self.own_width = weights / weights.sum(axis=1, keepdims=True), width[:, None]
        self.mean = np.vecdot(weights, y)[:, None]
        self.offsets = (y - self.mean).T[..., None]
        self.variance = np.vecdot(weights, (y - self.mean) ** 2)[:, None]
        shift, area = (each.T[..., None] for each in clusters.places(_DEPTHS))
        self.field, self.shift = clusters.field_index.clip(min=0)[None], shift[:, None]
        if clusters.observable.by_field and (unknown := clusters.field_index < 0).any():
            every = np.flatnonzero(clusters.fields.area_deg2)[:, None]
            self.field = np.where(unknown, every, self.field)
            area = clusters.fields.area_deg2[self.field, None]
        self.shares = area / area.sum(axis=0)
        self.ln_weights = np.log(self.shares)[:, None] + np.log(weights).T[..., None]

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
        rows = self._own_z if self._from_rows(point.table_z) is None else point.table_z
        shared = point.abundance.table(rows, self.measurements.definition)
        return TrueMasses(self, point, self._at_own_z(shared, point.table_z))
