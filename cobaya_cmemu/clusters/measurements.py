"""What a survey measures of each cluster, and how that depends on the cluster's mass.

Every observable has the same two steps. A halo of mass M has a true signal whose logarithm is

    y = intercept(z) + slope ln M + Normal(0, scatter),

and these three come from the parameters that a chain samples. The survey then measures a value
whose noise, p(value | y), is known in advance. A catalogue mass is the special case in which the
signal is a mass, and the noise is Gaussian in y.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ..concentration.mass_definitions import MassDefinition, mass_definition
from ..cosmology import Cosmology
from ..errors import OutOfRange, positive_parameter
from ..numerics.arrays import Array
from .catalogue import Catalogue
from .conventions import MAX_SCATTER, MassConventions
from .matching import Listing
from .rows import Rows

PIVOT_MASS, PIVOT_Z = 5e14, 0.5
"""Where the biases of masses and concentrations have their stated values, in Msun and redshift."""

MIN_SCATTER = 1e-4
"""Exact masses are given this width, so that one formula serves all."""


class Scaling(NamedTuple):
    """The relation y = intercept + slope ln(M / Msun) + Normal(0, scatter), at some redshifts."""

    intercept: Array
    slope: float
    scatter: float


class Nodes(NamedTuple):
    """Quadrature rules in y: the nodes and their weights, each of shape (rule, node)."""

    y: Array
    weights: Array


class Measurements(ABC):
    """Some clusters of one survey, all measured on one scale.

    Attributes
    ----------
    rows : Rows
        Their names.
    z, z_error : ndarray, shape (cluster,)
        z is NaN for a candidate that has none.
    z_limit : ndarray, shape (cluster,)
        Such a candidate is either false or beyond this redshift.
    value : ndarray, shape (cluster,)
        What the survey ranks them by.
    mdef : str
        The definition of the mass on which the signal depends.
    """

    rows: Rows
    z: Array
    z_error: Array
    z_limit: Array
    value: Array
    mdef: str

    def __len__(self) -> int:
        return len(self.z)

    @abstractmethod
    def take(self, which: Array) -> Self:
        """Return the clusters at the numpy index `which`."""

    @abstractmethod
    def scaling(self, cosmo: Cosmology, z: Array, parameters: Any) -> Scaling:
        """Return the relation at redshifts `z`, for a cosmology and this kind's `parameters`."""

    @abstractmethod
    def noise(self, density: int) -> Nodes:
        """Return each cluster's rule for Integral dy p(value | y), with `density` nodes per sd."""

    @abstractmethod
    def areas(self) -> Array:
        """Return the area in square degrees of the field in which each cluster was found."""

    @abstractmethod
    def selection(self, thresholds: Array, density: int) -> Nodes:
        """Return, for each of some `thresholds` on the value, the survey as sharp cuts in y.

        The weights are in square degrees. Those of the nodes below a y add up to the area in which
        a halo of that y would be measured above the threshold.
        """

    @abstractmethod
    def own_selection(self, density: int) -> Nodes:
        """Return `selection` at each cluster's value, as if all the survey were like its field."""

    @abstractmethod
    def observe(self, y: Array, z: Array, threshold: float, rng: np.random.Generator) -> Self:
        """Return mock measurements of haloes at `y` and `z`, and false ones above `threshold`."""

    @abstractmethod
    def named(self, rows: Rows) -> Self:
        """Return the same clusters under the names of other `rows`."""

    @property
    @abstractmethod
    def whole_area(self) -> float:
        """That of the survey, in square degrees."""

    @property
    def definition(self) -> MassDefinition:
        """That of the mass on which the signal depends."""
        return mass_definition(self.mdef)

    @property
    def listing(self) -> Listing:
        """What identifies these clusters in another catalogue."""
        return Listing(self.rows, self.z, self.z_error)

    def selection_by_field(self, threshold: float, density: int) -> Nodes:
        """Return `selection` for one threshold, with a rule for each of the survey's fields."""
        return self.selection(np.array([threshold]), density)

    def false_rate(self) -> Array:
        """Return the false detections per unit value, at each cluster and in its field."""
        return np.zeros(len(self))

    def false_above(self, thresholds: Array) -> Array:
        """Return the number of false detections in the survey above each of some `thresholds`."""
        return np.zeros(len(thresholds))

    @property
    @abstractmethod
    def step(self) -> float:
        """A spacing in y that resolves the number of haloes."""


@dataclass(frozen=True)
class MassParameters:
    """How a catalogue's masses relate to the true ones.

        M_catalogue / M = mass_bias (M / 5e14 Msun)^slope ((1 + z) / 1.5)^evolution

    Attributes
    ----------
    mass_bias, mass_bias_slope, mass_bias_evolution : float
    mass_scatter : float
        In ln M. It is added in quadrature to each cluster's error.

    Raises
    ------
    OutOfRange
        If the catalogue's mass would hardly rise with the true one, or a scale is not positive.
    """

    mass_bias: float = 1.0
    mass_bias_slope: float = 0.0
    mass_bias_evolution: float = 0.0
    mass_scatter: float = 0.0

    def __post_init__(self) -> None:
        positive_parameter("mass_bias", self.mass_bias)
        require_relation(
            "1 + mass_bias_slope", 1 + self.mass_bias_slope, "mass_scatter", self.mass_scatter
        )


def require_relation(slope_name: str, slope: float, scatter_name: str, scatter: float) -> None:
    """Refuse a relation that the integrals are not built for.

    Parameters
    ----------
    slope_name, scatter_name : str
        What the user calls the two.
    slope, scatter : float
        Those of `Scaling`.

    Raises
    ------
    OutOfRange
        Unless the slope is 0.2 to 5, and the scatter 0 to `MAX_SCATTER`.
    """
    positive_parameter(scatter_name, scatter, or_zero=True)
    for name, value, low, high in (
        (slope_name, slope, 0.2, 5),
        (scatter_name, scatter, 0, MAX_SCATTER),
    ):
        if not low <= value <= high:
            raise OutOfRange(f"{name} = {value:.6g} is outside its range, {low:g} to {high:g}.")


def _gaussian_nodes(centre: Array, width: Array, density: int) -> Nodes:
    # They reach further down, because smaller haloes are more common.
    deviation = np.arange(-9 * density, 6 * density) / density
    weights = np.exp(-(deviation**2) / 2) / (density * math.sqrt(2 * math.pi))
    y = centre[:, None] + width[:, None] * deviation
    return Nodes(y, np.broadcast_to(weights, y.shape))


@dataclass(frozen=True, eq=False)
class ObservedMasses(Measurements):
    """Catalogue masses, whose value is ln(M_observed / Msun) at the fiducial cosmology.

    Attributes
    ----------
    clusters : Catalogue
        From `MassConventions.observed`.
    conventions : MassConventions
    mdef : str
    h_power : int or ndarray
        Those of the clusters, which there may be none of.
    area_deg2 : float
        Of the survey.
    scatter : float
        The error in ln M of the clusters that are not listed.
    """

    clusters: Catalogue
    conventions: MassConventions
    mdef: str
    h_power: Array | int
    area_deg2: float = 0.0
    scatter: float = MIN_SCATTER

    def __post_init__(self) -> None:
        clusters, none = self.clusters, np.zeros(len(self.clusters))
        value = np.log(clusters.mass(self.conventions.fiducial.h))
        vars(self).update(rows=clusters.rows, z=clusters.z, z_error=none, z_limit=none, value=value)

    @property
    def width(self) -> Array:
        """Each cluster's error in ln M."""
        return np.maximum(self.clusters.fractional_error, MIN_SCATTER)

    @property
    def step(self) -> float:
        """Finer for precise masses, at which the steepest parts of the mass function show."""
        return 0.06 if self.width.min(initial=self.scatter) > 0.13 else 0.04

    def take(self, which: Array) -> Self:
        """Return the clusters at the numpy index `which`."""
        return replace(self, clusters=self.clusters.take(which))

    def scaling(self, cosmo: Cosmology, z: Array, parameters: MassParameters) -> Scaling:
        """Return the relation at redshifts `z`, for a cosmology and `MassParameters`."""
        p = parameters
        at_pivot = math.log(p.mass_bias) - p.mass_bias_slope * math.log(PIVOT_MASS)
        evolution = p.mass_bias_evolution * np.log((1 + z) / (1 + PIVOT_Z))
        rescaling = self.conventions.ln_rescaling(cosmo, z, self.h_power)
        return Scaling(evolution + (at_pivot - rescaling), 1 + p.mass_bias_slope, p.mass_scatter)

    def noise(self, density: int) -> Nodes:
        """Return each cluster's Gaussian in y, with `density` nodes per sd."""
        return _gaussian_nodes(self.value, self.width, density)

    def areas(self) -> Array:
        """Return the survey's area for each cluster, in square degrees."""
        return np.full(len(self), self.area_deg2)

    def selection(self, thresholds: Array, density: int) -> Nodes:
        """Return cuts in y that are Gaussian about each of the `thresholds`."""
        y, weights = _gaussian_nodes(thresholds, np.array([self.scatter]), density)
        return Nodes(y, self.area_deg2 * weights)

    def own_selection(self, density: int) -> Nodes:
        """Return cuts in y that are Gaussian about each cluster's value, with its own error."""
        y, weights = self.noise(density)
        return Nodes(y, self.area_deg2 * weights)

    @property
    def whole_area(self) -> float:
        """That of the survey, in square degrees."""
        return self.area_deg2

    def observe(self, y: Array, z: Array, threshold: float, rng: np.random.Generator) -> Self:
        """Return mock masses, with the errors of the unlisted clusters. None is false."""
        mass, same = np.exp(rng.normal(y, self.scatter)), np.ones(len(y), int)
        mass *= self.conventions.fiducial.h**self.h_power
        columns = z, mass, self.h_power * same, self.scatter * same, np.full(len(y), self.mdef)
        return replace(self, clusters=Catalogue(Rows.counting(len(y)), *columns))

    def named(self, rows: Rows) -> Self:
        """Return the same clusters under the names of other `rows`."""
        return replace(self, clusters=replace(self.clusters, rows=rows))

    def listed(self) -> Catalogue:
        """Return them as an uncorrected catalogue, whose errors leave out the intrinsic scatter."""
        variance = self.width**2 - self.conventions.intrinsic_scatter**2
        return replace(self.clusters, fractional_error=np.sqrt(variance.clip(min=0)))
