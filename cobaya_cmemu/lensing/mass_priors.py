"""What is known of each lens's mass before its shear is looked at.

Lensing sees a mass whose logarithm x is Gaussian about t + ln(lensing_bias), where t is the true
ln M. So the prior that the integrals need is

    p(x) = Integral dt p(t) Normal(x | t + ln lensing_bias, lensing_scatter).
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from .. import concentration
from ..cosmology import Cosmology
from ..errors import InputError
from ..mass_function import HaloAbundance
from ..numerics.arrays import LN_ROOT_TWO_PI, Array, ln_sum
from ..numerics.caching import RecentResults
from ..numerics.quadrature import gauss_hermite
from ..observables.catalogue import Catalogue
from ..observables.conventions import MassConventions, require_scorable
from ..observables.masses import CatalogueMass, MassParameters
from ..observables.measurements import Measurements
from ..observables.true_masses import MassInference, SurveyPoint

_MIN_WIDTH = 1e-4
# These nodes correct a Gaussian p(t) to the exact p(t), which is close to it.
_NODES, _LN_WEIGHTS = gauss_hermite(4)
# A sum over fixed nodes is good to about 1e-3 if the scatter spans this many of their cells, and if
# the two end nodes hold less than this share of it.
_CELLS_IN_SCATTER, _AT_ENDS = 0.75, 3e-3


@cache
def _powers_and_ends(size: int) -> Array:
    """Return four rows: 1, each node's index, its square, and 1 for the two end nodes alone."""
    index = np.arange(size)
    return np.array([index**0, index, index**2, (index == 0) | (index == size - 1)], float)


def _ln_gaussian(x: Array, centre: Array, width: Array) -> Array:
    return -(((x - centre) / width) ** 2) / 2 - np.log(width) - LN_ROOT_TWO_PI


@dataclass(frozen=True, eq=False)
class MassPrior:
    """The prior on the mass of each lens.

    `centre` and `width` are the mean and standard deviation of t, and the centre is NaN for a lens
    with no prior of its own. If p(t) is not Gaussian, `ln_density`(lens, t) gives its logarithm.
    `nodes` and `weights`, of shape (lens, node), hold the same p(t) on even grids, which serve if
    the lensing scatter is wider than their cells.
    """

    centre: Array
    width: Array
    ln_density: Callable[[Array, Array], Array] | None = None
    nodes: Array | None = None
    weights: Array | None = None
    lensing_bias: float = 1.0
    lensing_scatter: float = 0.0

    @cached_property
    def lensing(self) -> tuple[Array, Array]:
        """The mean and standard deviation of x."""
        width = np.maximum(np.hypot(self.width, self.lensing_scatter), _MIN_WIDTH)
        return self.centre + math.log(self.lensing_bias), width

    def at(self, lens: Array, x: Array) -> tuple[Array, Array, Array]:
        """Return ln p(x), and the mean and variance of t given x.

        The results and `x` have the shape (row, node), and `lens` says which lens each row is for.
        """
        if (summed := self._sum_over_nodes(lens, x)) is not None:
            return summed
        centre, width, *own = (p[lens, None] for p in (*self.lensing, self.centre, self.width))
        share = (own[1] / width) ** 2
        ln_prior, mean = _ln_gaussian(x, centre, width), own[0] + share * (x - centre)
        variance = np.broadcast_to(share * self.lensing_scatter**2, x.shape)
        if self.ln_density is None:
            return ln_prior, mean, variance
        offset = np.sqrt(variance[..., None]) * _NODES
        t = (mean[..., None] + offset).reshape(len(x), -1)
        ratio = self.ln_density(lens, t) - _ln_gaussian(t, own[0], np.maximum(own[1], 1e-100))
        # A mass that is given has no width, and needs no correction.
        ln_weights = np.where(own[1] > 0, ratio, 0).reshape(offset.shape) + _LN_WEIGHTS
        ln_total = ln_sum(ln_weights, axis=2)
        weights = np.exp(ln_weights - ln_total[..., None])
        shift = np.vecdot(weights, offset)
        return ln_prior + ln_total, mean + shift, np.vecdot(weights, offset**2) - shift**2

    def _sum_over_nodes(self, lens: Array, x: Array) -> tuple[Array, Array, Array] | None:
        """Compute `at` as a plain sum, or return None if the nodes are too coarse or end early."""
        if self.nodes is None or self.weights is None:
            return None
        t, scatter = self.nodes[lens], self.lensing_scatter
        start, step = t[:, :1], t[:, 1:2] - t[:, :1]
        if scatter < _CELLS_IN_SCATTER * step.max():
            return None
        # The axes of the terms are the node, the lens and x.
        scale = math.sqrt(0.5) / scatter
        terms = scale * (x - math.log(self.lensing_bias)) - (scale * t.T)[..., None]
        terms *= -terms
        np.exp(terms, out=terms)
        terms *= self.weights[lens].T[..., None]
        sums = _powers_and_ends(len(terms)).dot(terms.reshape(len(terms), -1))
        total, first, second, at_ends = sums.reshape(4, *x.shape)
        if not (at_ends < _AT_ENDS * total).all():
            return None
        mean = first / total
        ln_prior = np.log(total) - (math.log(scatter) + LN_ROOT_TWO_PI)
        return ln_prior, start + step * mean, step * step * (second / total - mean * mean)

    def draw(self, rng: np.random.Generator) -> Array:
        """Draw a random x for each lens, or NaN for a lens with no prior."""
        lens, (centre, width) = np.flatnonzero(~np.isnan(self.centre)), self.lensing
        x = centre[lens, None] + width[lens, None] * np.linspace(-6, 6, 601)
        # The largest of ln p plus Gumbel noise is a draw from p.
        chosen = (self.at(lens, x)[0] + rng.gumbel(size=x.shape)).argmax(axis=1)
        drawn = np.full(len(centre), np.nan)
        drawn[lens] = x[np.arange(len(lens)), chosen]
        return drawn

    def given(self, ln_mass: Mapping[int, float]) -> tuple["MassPrior", float]:
        """Fix t for the lenses with these indices, and sum ln p(t) over any that had a prior."""
        if not ln_mass:
            return self, 0.0
        lens, t = np.array(list(ln_mass)), np.array(list(ln_mass.values()))
        centre, width = self.centre.copy(), self.width.copy()
        centre[lens], width[lens] = t, 0
        lens, t = (each[self.width[lens] > 0] for each in (lens, t))
        ln_density = _ln_gaussian(t, self.centre[lens], self.width[lens])
        if self.ln_density is not None:
            ln_density = self.ln_density(lens, t[:, None])
        return replace(self, centre=centre, width=width, nodes=None), float(ln_density.sum())


@dataclass(frozen=True, eq=False)
class ListedMasses:
    """A catalogue's masses for some of the lenses. `lenses` says which lens each cluster is."""

    lenses: Array
    clusters: Catalogue
    conventions: MassConventions

    def measurements(self, mdef: str, observed: bool = True) -> Measurements:
        """Return the masses in `mdef`: as they were `observed`, or else as they are listed."""
        require_scorable(self.clusters, self.clusters)
        clusters = self.conventions.observed(self.clusters) if observed else self.clusters
        fiducial = self.conventions.fiducial
        mass = clusters.converted(clusters.mass(fiducial.h), concentration.relation(fiducial), mdef)
        clusters = replace(clusters, mass_times_h=mass * fiducial.h**clusters.h_power)
        return CatalogueMass(self.conventions, mdef, clusters.h_power[:, None]).of(clusters)


class KnownMasses:
    """Turns what a survey measured of some lenses into a `MassPrior`, at any point of a chain.

    Of `count` lenses, `lenses` says which one each measured cluster is. Catalogue masses come with
    their `fiducial` cosmology, and as `corrected` too if they are listed without Eddington bias.
    `beside_counts` gives the prior at the `SurveyPoint` with which the survey's counts are scored.
    """

    def __init__(
        self,
        count: int,
        lenses: Array,
        measurements: Measurements,
        fiducial: Cosmology | None = None,
        corrected: Measurements | None = None,
    ) -> None:
        self.lenses, self.measurements, self._corrected = lenses, measurements, corrected
        self._fiducial, self._abundance = fiducial, RecentResults(HaloAbundance, 1)
        self._inference = MassInference(measurements)
        # A step in the calibration of lensing leaves the inferred masses as they were.
        self.beside_counts = RecentResults(self._inferred, 3)
        self._cluster_of = np.zeros(count, int)
        self._cluster_of[lenses] = np.arange(len(lenses))
        self._all_in_order = np.array_equal(lenses, np.arange(count))

    def _by_lens(self, values: Array) -> Array:
        if self._all_in_order:
            return values
        result = np.full((len(self._cluster_of), *values.shape[1:]), np.nan)
        result[self.lenses] = values
        return result

    def _inferred(self, point: SurveyPoint, shift: Array | None = None) -> MassPrior:
        masses = self._inference(point)
        shifts, found = np.zeros(len(self.lenses)) if shift is None else shift, masses.summary

        def ln_density(lens: Array, t: Array) -> Array:
            clusters = self._cluster_of[lens]
            return masses.ln_density(clusters, t - shifts[clusters, None])

        arrays = found.centre + shifts, found.width, found.nodes + shifts[:, None], found.weights
        centre, width, nodes, weights = map(self._by_lens, arrays)
        return MassPrior(centre, width, ln_density, nodes, weights)

    def alone(self, cosmo: Cosmology, parameters: MassParameters) -> MassPrior:
        """Return the prior from a catalogue's masses, in a run with no mass function of its own.

        The trial `cosmo` only rescales the masses. Eddington bias is computed at the catalogue's
        own cosmology.
        """
        if self._fiducial is None:
            raise InputError("Lenses that have a survey's signals need that survey's `counts`.")
        scaling = self.measurements.scaling(cosmo, parameters)
        value = self.measurements.value[:, None]
        if self._corrected is not None and not scaling.scatter:
            centre, slope = scaling.inverse(self._corrected.value[:, None])
            width = self._corrected.error[:, None] / slope
            return MassPrior(self._by_lens(centre[:, 0]), self._by_lens(width[:, 0]))
        as_listed = self.measurements.scaling(self._fiducial, parameters).inverse(value)[0]
        shift = scaling.inverse(value)[0] - as_listed
        return self._inferred(SurveyPoint(self._abundance(self._fiducial), parameters), shift[:, 0])
