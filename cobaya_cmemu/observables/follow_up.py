"""Masses that were measured for some of a survey's clusters, by lensing or X-rays.

A halo of true mass M has a follow-up mass whose logarithm is

    x = ln(bias M) + slope ln(M / 5e14 Msun) + evolution ln((1 + z) / 1.5) + scatter e,

before its measurement error. The unit Gaussian e is correlated with u, the deviation of the halo's
true signal in units of its own scatter.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .. import concentration
from ..cosmology import Cosmology
from ..errors import LOG, Meaningless, positive_parameter
from ..numerics.arrays import LN_ROOT_TWO_PI, Array, ArrayLike, ln_sum
from ..numerics.quadrature import gauss_hermite
from .catalogue import Catalogue
from .conventions import MassConventions
from .detections import Detections
from .masses import CatalogueMass, MassParameters
from .matching import Listing
from .observable import PowerLaw, require_relation
from .rows import Rows

_NODES, _LN_WEIGHTS = gauss_hermite(7)


@dataclass(frozen=True)
class FollowUpParameters:
    """How follow-up masses relate to the true ones. ClusterMasses.yaml describes each."""

    followup_bias: float = 1.0
    followup_slope: float = 0.0
    followup_evolution: float = 0.0
    followup_scatter: float = 0.0
    followup_correlation: float = 0.0

    def __post_init__(self) -> None:
        positive_parameter("followup_bias", self.followup_bias)
        slope, scatter = 1 + self.followup_slope, self.followup_scatter
        require_relation("1 + followup_slope", slope, "followup_scatter", scatter)
        if abs(self.followup_correlation) > 1:
            raise Meaningless("followup_correlation", self.followup_correlation, (-1, 1))


class Gaussian(NamedTuple):
    """A mean and a variance."""

    mean: Array
    variance: Array


@dataclass(frozen=True, eq=False)
class FollowUp:
    """The follow-up masses of the detections that are in the survey's `rows`.

    `mass` and `error` are in Msun at the fiducial cosmology, and `scale` says how they change away
    from it. If the errors are `gaussian` in the mass, a mass may be negative. Otherwise error /
    mass is the standard deviation of its logarithm.
    """

    rows: Rows
    z: Array
    mass: Array
    error: Array
    gaussian: bool
    scale: CatalogueMass

    def places(self, rows: Rows) -> Array:
        """Find some rows of the survey's catalogue among ours, and give -1 for any that we lack."""
        place = np.full(max(self.rows.numbers.max(), rows.numbers.max()) + 1, -1)
        place[self.rows.numbers] = np.arange(len(self.z))
        return place[rows.numbers]

    def predicted(
        self, cosmo: Cosmology, p: FollowUpParameters, which: Array, ln_mass: Array, u: Gaussian
    ) -> Gaussian:
        """Give x for the clusters at the indices `which`, given their true ln M and their u."""
        relation = MassParameters(p.followup_bias, p.followup_slope, p.followup_evolution)
        intercept, slope, _ = self.scale.scaling(cosmo, self.z[:, None], relation)
        mean, variance = PowerLaw(intercept[which], slope, 0).mean(ln_mass), p.followup_scatter**2
        if not (shared := p.followup_correlation * p.followup_scatter):
            return Gaussian(mean, np.array(variance))
        return Gaussian(mean + shared * u.mean, variance + shared**2 * (u.variance - 1))

    def as_gaussian(self, which: Array) -> Gaussian:
        """Give the measurements as Gaussians in x, which is rough for `gaussian` errors."""
        mass, error = self.mass[which, None], self.error[which, None]
        mass = np.maximum(mass, error) if self.gaussian else mass
        return Gaussian(np.log(mass), (error / mass) ** 2)

    def ln_likelihood(self, which: Array, x: Gaussian) -> Array:
        """Compute ln of the density of each measured mass, per 1e14 Msun or per unit ln M."""
        measured = self.as_gaussian(which)
        total = x.variance + measured.variance
        if not self.gaussian:
            return -((measured.mean - x.mean) ** 2 / total + np.log(total)) / 2 - LN_ROOT_TWO_PI
        # The nodes follow the product of the two Gaussians, and correct it to the exact error.
        share, nodes = x.variance / total, _NODES.reshape(-1, *[1] * x.mean.ndim)
        deviation = np.sqrt(share / total) * (measured.mean - x.mean) + np.sqrt(1 - share) * nodes
        mass, error = self.mass[which, None], self.error[which, None]
        chi = (np.exp(x.mean + np.sqrt(x.variance) * deviation) - mass) / error
        ln_terms = _LN_WEIGHTS.reshape(nodes.shape) + (nodes**2 - deviation**2 - chi**2) / 2
        return ln_sum(ln_terms) + np.log(np.sqrt(1 - share) / (error / 1e14)) - LN_ROOT_TWO_PI

    def updated(self, p: FollowUpParameters, which: Array, x: Gaussian, u: Gaussian) -> Gaussian:
        """Give what is known of u once these masses are measured, for the next table's sake."""
        measured, covariance = self.as_gaussian(which), p.followup_correlation * p.followup_scatter
        gain = covariance * u.variance / (x.variance + measured.variance)
        shift = gain * (measured.mean - x.mean)
        return Gaussian(u.mean + shift, u.variance * (1 - gain * covariance))

    def columns(self) -> dict[str, ArrayLike]:
        """Return the columns of a table of these masses."""
        h_power = np.ravel(self.scale.h_power)
        mass, error = np.array([self.mass, self.error]) * self.scale.conventions.fiducial.h**h_power
        measured = {"mass": mass, "mass_err": error, "mdef": self.scale.mdef}
        unit = np.where(h_power, "Msun/h", "Msun")
        return {"name": self.rows.names, "z": self.z, **measured, "mass_unit": unit}


def among_detections(
    table: Catalogue, detections: Detections, gaussian: bool, conventions: MassConventions
) -> FollowUp | None:
    """Pair the clusters of a table with a survey's, or return None if it has none of them."""
    found, clusters = detections.matching(Listing(table.rows, table.z, np.zeros(len(table))))
    if not len(clusters):
        return None
    if (found < 0).any():
        lost = table.rows.take(found < 0)
        LOG.warning(
            f"{lost.origin}: {len(lost.names)} of {len(table)} clusters are not among the "
            f"confirmed detections, and are left out. The first is {lost.label(0)}."
        )
    table = replace(table.take(found >= 0), z=clusters.z)
    fiducial, mdef = conventions.fiducial, clusters.observable.mdef
    mass = table.mass(fiducial.h)
    error = mass * table.fractional_error
    typical = np.maximum(mass, error)
    ratio = table.converted(typical, concentration.relation(fiducial), mdef) / typical
    scale = CatalogueMass(conventions, mdef, table.h_power[:, None])
    return FollowUp(clusters.rows, clusters.z, ratio * mass, ratio * error, gaussian, scale)
