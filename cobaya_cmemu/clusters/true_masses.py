"""What a cluster's measured value says of its true mass.

    p(ln M | value, z) is proportional to (dn/dln M)(M, z) R(f_NL) p(value | M, z).

The mass function in it is the one that the counts use, so Eddington bias is allowed for exactly.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from ..mass_function import HaloAbundance
from ..numerics.arrays import Array, ln_sum
from ..numerics.caching import RecentResults
from ..numerics.interpolation import Splines
from .measurements import Measurements, ObservedMasses

# In units of the measurement's width. The posterior lies below it, and is a little narrower.
_STEP = 0.6
_DEVIATIONS = np.arange(-10.2, 7.5, _STEP)
# Narrower Gaussians than this share of the noise's width would leave gaps between its nodes.
_NARROWEST = 0.45
# In ln(1 + z). Splines through rows this close together hold ln dn/dln M to about 2e-4.
_WIDEST_GAP = 0.07


class Summary(NamedTuple):
    """The posteriors of some clusters' true ln(M / Msun).

    Attributes
    ----------
    centre, width : ndarray, shape (cluster,)
        Their means and standard deviations.
    nodes, weights : ndarray, shape (cluster, node)
        Evenly spaced ln M, and the share of the posterior at each.
    ln_evidence : ndarray, shape (cluster,)
        What normalises each.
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

    _table: Splines
    _abundance: HaloAbundance
    _f_NL: float
    _centres: Array
    _ln_weights: Array
    _widths: Array

    def _ln_product(self, clusters: Array, ln_mass: Array) -> Array:
        ln_gaussian, *peaks = self._table(ln_mass, clusters)
        choices = self._abundance.choices
        ln_haloes = ln_gaussian + choices.correction.ln_factor(self._f_NL, choices.terms(peaks))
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
        """Compute ln p(ln M | value, z).

        Parameters
        ----------
        clusters : ndarray of int, shape (row,)
            Which cluster each row is for.
        ln_mass : ndarray, shape (row, node)
            Of masses in Msun.

        Returns
        -------
        ndarray, shape (row, node)
        """
        return self._ln_product(clusters, ln_mass) - self.summary.ln_evidence[clusters, None]


class MassInference:
    """Infers the true masses of some clusters, and keeps what does not change between points.

    Parameters
    ----------
    measurements : Measurements
        Each must have a redshift, whose error is neglected.
    """

    def __init__(self, measurements: Measurements) -> None:
        self.measurements = measurements
        self._table = RecentResults(self._tabulate, 3)
        self._from_rows = RecentResults(self._interpolation, 1)
        if isinstance(measurements, ObservedMasses):
            y, weights = measurements.value[:, None], np.ones((len(measurements), 1))
            self._own_width = measurements.width[:, None]
        else:
            (y, weights), self._own_width = measurements.noise(2), np.zeros((1, 1))
        weights = weights / weights.sum(axis=1, keepdims=True)
        self._mean = np.vecdot(weights, y)[:, None]
        self._offsets, self._ln_weights = (
            (y - self._mean).T[..., None],
            np.log(weights).T[..., None],
        )
        self._variance = np.vecdot(weights, (y - self._mean) ** 2)[:, None]

    def _interpolation(self, table_z: tuple[float, ...]) -> Array | None:
        """(cluster, row): from a table's rows to the clusters. None if those lie too far off."""
        rows, index = np.unique(np.log1p(table_z), return_index=True)
        own = np.log1p(self.measurements.z)
        if len(rows) < 4 or np.diff(rows).max() > _WIDEST_GAP:
            return None
        matrix = CubicSpline(rows, np.eye(len(table_z))[index], extrapolate=False)(own)
        return None if np.isnan(matrix).any() else matrix

    def _tabulate(
        self, abundance: HaloAbundance, skewed: bool, table_z: tuple[float, ...]
    ) -> Splines:
        definition = self.measurements.definition
        if (matrix := self._from_rows(table_z)) is None:
            return abundance.table(self.measurements.z, definition, skewed)[0]
        shared = abundance.table(np.array(table_z), definition, skewed)[0]
        return Splines.through(shared.knots, matrix @ shared.values)

    def __call__(
        self,
        abundance: HaloAbundance,
        f_NL: float,
        parameters: Any,
        table_z: tuple[float, ...] = (),
    ) -> TrueMasses:
        """Infer the masses at one point.

        Parameters
        ----------
        abundance : HaloAbundance
            The mass function.
        f_NL : float
            The amplitude of local non-Gaussianity.
        parameters : MassParameters or SignalParameters
            The relation of the measurements to mass.
        table_z : tuple of float, optional
            Redshifts at which the mass function has just been tabulated. That saves doing it again.

        Returns
        -------
        TrueMasses
        """
        intercept, slope, scatter = self.measurements.scaling(
            abundance.cosmo, self.measurements.z, parameters
        )
        # If the Gaussians must be widened, their centres close up to keep the whole variance.
        added = np.maximum(_NARROWEST**2 * self._variance - scatter**2, 0)
        y = self._mean + self._offsets * np.sqrt(1 - added / (self._variance + 1e-300))
        widths = np.sqrt(self._own_width**2 + scatter**2 + added) / slope
        centres = (y - intercept[:, None]) / slope
        skewed = f_NL != 0 and abundance.choices.lacks_virial_mass(self.measurements.definition)
        table = self._table(abundance, skewed, table_z)
        return TrueMasses(table, abundance, f_NL, centres, self._ln_weights, widths)
