"""The likelihood of measured concentrations, given the mean relation and its scatter."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from ..checks import Check, Checks, as_rows
from ..concentration import ConcentrationRelation
from ..cosmology import MASS_RANGE
from ..errors import InputError, one_of, positive_parameter
from ..numerics.arrays import LN_ROOT_TWO_PI, Array, ArrayLike, ln_sum
from ..numerics.quadrature import gauss_hermite
from ..observables.catalogue import Catalogue
from ..observables.conventions import require_scorable
from .concentration_priors import draw_about, tilt
from .shared_error import marginalise

_CHUNK = 64
# Zero scatter is a natural edge for a prior, and the minimiser lands exactly on edges.
_MIN_SCATTER = 1e-4


def _gaussian_errors(c: Array, errors: Array, mean: Array, scatter: float) -> Array:
    """Return ln of the convolution of the error with the scatter, which is cut off at c = 0.

    The first of the `errors` holds where the true c is above the measured one, and the last below.
    """
    intrinsic = (scatter * mean) ** 2
    parts: list[Array] = []
    for error in errors:
        variance = intrinsic + error**2
        # The error times the scatter is a Gaussian in the true c, of this centre and width.
        width = np.sqrt(intrinsic / variance) * error
        centre = (mean * error**2 + c * intrinsic) / variance
        ln_whole = -((c - mean) ** 2 / variance + np.log(variance)) / 2
        if len(errors) == 1:
            return ln_whole + special.log_ndtr(centre / width)
        above = special.log_ndtr((centre - np.maximum(c, 0)) / width)
        if parts:
            under = special.log_ndtr((np.maximum(c, 1e-9) - centre) / width)
            above = under + np.log(-np.expm1(special.log_ndtr(-centre / width) - under) + 1e-300)
        parts.append(ln_whole + above + np.log(error / errors.mean(axis=0)))
    return np.logaddexp(*parts)


def _lognormal_errors(c: Array, errors: Array, mean: Array, scatter: float) -> Array:
    """Return ln of the convolution for errors in ln c, which `c` holds, by quadrature."""
    gap = c - np.log(mean)
    precision = np.where(gap < 0, errors[0], errors[-1]) ** -2
    # The nodes surround the peak in y = ln(true c / mean). Gauss-Newton steps find that peak,
    # starting from where two Gaussians would have it.
    y = gap * precision / (precision + scatter**-2)
    for _ in range(2):
        ratio = np.exp(y)
        curvature = precision + (ratio / scatter) ** 2
        y = y + (precision * (gap - y) - ratio * (ratio - 1) / scatter**2 + 1) / (curvature + 1)
    width = curvature**-0.5
    # An error with two sides has a kink, which takes more nodes.
    nodes, ln_weights = gauss_hermite(7 if len(errors) == 1 else 31)
    nodes = nodes.reshape(-1, *[1] * y.ndim)
    y = y + width * nodes
    if len(errors) > 1:
        precision = np.where(y > gap, errors[0], errors[1]) ** -2
    chi2 = precision * (gap - y) ** 2 + (np.expm1(y) / scatter) ** 2
    ln_terms = y - chi2 / 2 + ln_weights.reshape(nodes.shape) + nodes**2 / 2
    return ln_sum(ln_terms) + np.log(width / (errors.mean(axis=0) * scatter))


class ConcentrationPoint(NamedTuple):
    """The arguments of `ConcentrationLikelihood.ln_likelihood`, at one point of a chain."""

    relation: ConcentrationRelation
    c_bias: float = 1.0
    c_scatter: float | None = None
    c_slope: float = 0.0
    c_evolution: float = 0.0


@dataclass(frozen=True, eq=False)
class ConcentrationLikelihood:
    """The likelihood of measured concentrations.

    True concentrations are Gaussian about the relation, truncated at zero and normalised. Each true
    mass is marginalised over its error, and so is the error of the relation, which all share.

    Attributes
    ----------
    clusters : Catalogue
        The clusters, whose masses and concentrations all share one mass definition.
    c : ndarray, shape (cluster,)
        The measured concentrations.
    c_err : ndarray, shape (cluster,) or (2, cluster)
        The errors of c, or its upper and lower errors.
    correlation : ndarray or float
        The correlation between the errors on mass and concentration.
    c_errors : {"gaussian", "lognormal"}
        Whether the errors are Gaussian in c or in ln c.
    """

    clusters: Catalogue
    c: Array
    c_err: Array
    correlation: Array | float = 0.0
    c_errors: str = "gaussian"

    def __post_init__(self) -> None:
        clusters, rows = self.clusters, self.clusters.rows
        if len(set(clusters.mdef)) > 1:
            raise InputError(f"{rows.origin} mixes mass definitions. Give each its own likelihood.")
        rows.require(np.abs(self.correlation) < 1, "the correlation must lie between -1 and 1.")
        # A faint cluster's error may exceed its mass, but a whole sample's shows a wrong unit.
        limit = 10 if np.median(clusters.fractional_error) <= 1 else 1
        narrowed = replace(clusters, fractional_error=clusters.fractional_error / limit)
        require_scorable(clusters, narrowed)
        if one_of("c_errors", self.c_errors, ("gaussian", "lognormal")) == "lognormal":
            rows.require(self.c > 0, "c must be positive, since its errors are log-normal.")

    @cached_property
    def sides(self) -> Array:
        """The upper and the lower error of each c, with the shape (2, cluster)."""
        return np.broadcast_to(np.maximum(self.c_err, 1e-6), (2, len(self.c)))

    @cached_property
    def _measured(self) -> tuple[Array, Array]:
        """The measured c or ln c, and its errors, which have one row if they are symmetric."""
        c, (upper, lower) = self.c, self.sides
        if self.c_errors == "lognormal":
            two_sided = np.log1p(upper / c), -np.log1p(-np.minimum(lower / c, 0.95))
            c, (upper, lower) = np.log(c), np.where(upper == lower, upper / c, two_sided)
        return c, np.array([upper] if (upper == lower).all() else [upper, lower])

    def mean(
        self,
        deviation: Array,
        relation: ConcentrationRelation,
        c_bias: float = 1.0,
        c_slope: float = 0.0,
        c_evolution: float = 0.0,
    ) -> tuple[Array, Array]:
        """Compute each cluster's mean c, and the relation's fractional error, which all share.

        The true ln M lies `deviation` times its error above the listed one. That and the results
        have the shape (..., cluster). The other arguments are as for `ln_likelihood`.
        """
        clusters = self.clusters
        mass = clusters.mass(relation.cosmo.h) * np.exp(clusters.fractional_error * deviation)
        mass, z = mass.clip(*MASS_RANGE), clusters.z
        mean, error = relation.mean_and_error(mass, z, clusters.mdef[0])
        factor = tilt(np.log(mass), z, c_slope, c_evolution) if c_slope or c_evolution else 1
        return positive_parameter("c_bias", c_bias) * factor * mean, error / mean

    def scatter(self, relation: ConcentrationRelation, c_scatter: float | None) -> float:
        """Return `c_scatter` or, if it is None, the relation's own, averaged over the clusters."""
        if c_scatter is None:
            mass = self.clusters.mass(relation.cosmo.h).clip(*MASS_RANGE)
            each = relation.fractional_scatter(np.log(mass), np.log1p(self.clusters.z))
            c_scatter = float(np.mean(each))
        return max(positive_parameter("c_scatter", c_scatter, or_zero=True), _MIN_SCATTER)

    def ln_likelihood(
        self,
        relation: ConcentrationRelation,
        c_bias: float = 1.0,
        c_scatter: float | None = None,
        c_slope: float = 0.0,
        c_evolution: float = 0.0,
    ) -> float:
        """Compute ln of the density of the measured c.

        Parameters
        ----------
        relation : ConcentrationRelation
            The mean c(M, z) at the trial cosmology.
        c_bias : float
            The sample's mean c over the mean c of all haloes.
        c_scatter : float, optional
            The standard deviation of c over its mean. By default it is that of the relation.
        c_slope, c_evolution : float
            The powers of M / 5e14 Msun and (1 + z) / 1.5 that multiply the relation.
        """
        scatter = self.scatter(relation, c_scatter)
        # Axes: the node in mass, the value of the shared error, and the cluster.
        deviation, ln_weights = (each[:, None, None] for each in gauss_hermite(7))
        mean, model_error = self.mean(deviation, relation, c_bias, c_slope, c_evolution)
        (c, errors), lognormal = self._measured, self.c_errors == "lognormal"
        constant = -len(c) * (LN_ROOT_TWO_PI + special.log_ndtr(1 / scatter)) - lognormal * c.sum()
        density = _lognormal_errors if lognormal else _gaussian_errors
        c = c + self.correlation * errors.mean(axis=0) * deviation
        errors = errors * np.sqrt(1 - self.correlation**2)

        def given(offsets: Array) -> Array:
            shifted, total = mean * np.exp(model_error * offsets[:, None]), np.zeros(len(offsets))
            for start in range(0, len(self.c), _CHUNK):
                some = np.s_[..., start : start + _CHUNK]
                each = density(c[some], errors[some], shifted[some], scatter)
                total += ln_sum(each + ln_weights).sum(axis=-1)
            return total

        return float(constant + marginalise(given)[0])

    def mock(self, point: ConcentrationPoint, rng: np.random.Generator) -> Array:
        """Draw a new c for each cluster, with the mean of its two errors, as (2, cluster)."""
        relation, c_bias, c_scatter, *powers = point
        in_mass, own = rng.normal(size=(2, len(self.c)))
        mean, model_error = self.mean(in_mass, relation, c_bias, *powers)
        mean = mean * np.exp(model_error * rng.normal())
        true = draw_about(mean, self.scatter(relation, c_scatter), rng)
        correlation, error = self.correlation, self.sides.mean(axis=0)
        noise = error * (np.sqrt(1 - correlation**2) * own - correlation * in_mass)
        if self.c_errors == "gaussian":
            return np.array([true + noise, error])
        measured = true * np.exp(noise / self.c)
        return np.array([measured, measured * error / self.c])

    def check(self, points: Sequence[ConcentrationPoint]) -> Checks:
        """Test the relation over some points of a chain, taking each c's spread as Gaussian."""
        clusters, means, pulls, results = self.clusters, [], [], []
        for relation, c_bias, c_scatter, *powers in points:
            mean, shared = self.mean(np.zeros(len(clusters)), relation, c_bias, *powers)
            error = np.where(mean > self.c, self.sides[0], self.sides[1])
            if self.c_errors == "lognormal":
                error = error * mean / self.c
            width = np.hypot(error, self.scatter(relation, c_scatter) * mean)
            pull, slope = (self.c - mean) / width, shared * mean / width
            offset = pull.sum() / math.sqrt(len(pull) + slope.sum() ** 2)
            chi2 = pull @ pull - (pull @ slope) ** 2 / (1 + slope @ slope)
            means.append(mean)
            pulls.append(pull)
            results.append([chi2, special.chdtrc(len(pull), chi2), special.ndtr(-offset)])
        chi2, p_chi2, p_high = np.mean(results, axis=0).tolist()
        tests = [
            Check("chi2 about the relation", p_chi2, chi2, len(clusters)),
            Check("mean residual [sd]", 2 * min(p_high, 1 - p_high), float(np.mean(pulls)), 0),
        ]
        columns: dict[str, ArrayLike] = {"name": clusters.rows.names, "z": clusters.z}
        columns |= {"mass [Msun]": clusters.mass(points[0].relation.cosmo.h), "c": self.c}
        columns |= {"model c": np.mean(means, axis=0), "residual [sd]": np.mean(pulls, axis=0)}
        return Checks(tests, as_rows(columns))
