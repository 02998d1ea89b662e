"""Catalogue masses as an observable, whose value is ln(M / Msun) at the fiducial cosmology."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from ..cosmology import Cosmology
from ..errors import positive_parameter
from ..numerics.arrays import Array, ArrayLike
from ..numerics.quadrature import Nodes
from .catalogue import Catalogue
from .conventions import MassConventions
from .fields import Fields
from .measurements import Measurements
from .observable import Labels, Observable, PowerLaw, RelationParameters, require_relation

PIVOT_MASS, PIVOT_Z = 5e14, 0.5
"""Where the biases of masses and concentrations have their stated values, in Msun and redshift."""

MIN_SCATTER = 1e-4
"""Exact masses are given this width, so that one formula serves all."""


@dataclass(frozen=True)
class MassParameters(RelationParameters):
    """How a catalogue's masses relate to the true ones. `mass_scatter` adds to each error in ln M.

    M_catalogue / M = mass_bias (M / 5e14 Msun)^slope ((1 + z) / 1.5)^evolution
    """

    mass_bias: float = 1.0
    mass_bias_slope: float = 0.0
    mass_bias_evolution: float = 0.0
    mass_scatter: float = 0.0

    def __post_init__(self) -> None:
        positive_parameter("mass_bias", self.mass_bias)
        slope = 1 + self.mass_bias_slope
        require_relation("1 + mass_bias_slope", slope, "mass_scatter", self.mass_scatter)


@dataclass(frozen=True, eq=False)
class CatalogueMass(Observable[MassParameters]):
    """A mass whose logarithm has a Gaussian error, which is `scatter` for the unlisted clusters.

    `h_power` is the power of h in the unit of the masses, for all the clusters or for each.
    """

    conventions: MassConventions
    mdef: str
    h_power: Array | int
    scatter: float = MIN_SCATTER
    pivot: ClassVar[tuple[float, float]] = PIVOT_MASS, PIVOT_Z
    typical: ClassVar[MassParameters] = MassParameters()

    def of(self, clusters: Catalogue, area_deg2: float = 1.0) -> Measurements:
        """Return the measurements of some clusters, whose Eddington correction has been undone."""
        value = np.log(clusters.mass(self.conventions.fiducial.h))
        error = np.maximum(clusters.fractional_error, MIN_SCATTER)
        fields = Fields.uniform(area_deg2)
        return Measurements.exact(clusters.rows, value, error, clusters.z, fields, self)

    @property
    def parameters(self) -> type[MassParameters]:
        return type(self.typical)

    @property
    def labels(self) -> Labels:
        axis = rf"observed $M_\mathrm{{{self.mdef}}}\ [10^{{14}} M_\odot]$"
        return Labels("mass", "observed mass", "mass [Msun]", axis, 1e14)

    def scaling(self, cosmo: Cosmology, z: Array, parameters: MassParameters) -> PowerLaw:
        p, (pivot_mass, pivot_z) = parameters, self.pivot
        at_pivot = math.log(p.mass_bias) - p.mass_bias_slope * math.log(pivot_mass)
        evolution = p.mass_bias_evolution * np.log((1 + z) / (1 + pivot_z))
        rescaling = self.conventions.ln_rescaling(cosmo, z, self.h_power)
        return PowerLaw(evolution + (at_pivot - rescaling), 1 + p.mass_bias_slope, p.mass_scatter)

    def step(self, error: Array) -> float:
        """Return a step that is finer for precise masses, which show the steepest counts."""
        return 0.06 if error.min(initial=self.scatter) > 0.13 else 0.04

    def likelihood_rule(self, value: Array, error: Array, nodes_per_sd: int) -> Nodes:
        """Return a Gaussian about each value, which reaches further down, where haloes abound."""
        deviation = np.arange(-9 * nodes_per_sd, 6 * nodes_per_sd) / nodes_per_sd
        weights = np.exp(-(deviation**2) / 2) / (nodes_per_sd * math.sqrt(2 * math.pi))
        y = value[:, None] + error[:, None] * deviation
        return Nodes(y, np.broadcast_to(weights, y.shape))

    def cuts(self, thresholds: Array, error: Array | None, nodes_per_sd: int) -> Nodes:
        """Return cuts in y that are Gaussian about each threshold."""
        error = np.array([self.scatter]) if error is None else error
        return self.likelihood_rule(thresholds, error, nodes_per_sd)

    def as_gaussians(self, value: Array, error: Array) -> tuple[Nodes, Array]:
        """Return the one Gaussian of each cluster."""
        return Nodes(value[:, None], np.ones((len(value), 1))), error

    def measure(self, y: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw masses that have the error of the unlisted clusters."""
        return rng.normal(y, self.scatter), np.full(len(y), self.scatter)

    def lowered(self, value: float) -> float:
        """Return a threshold that is a tenth lower in mass."""
        return value - 0.1

    def of_clusters(self, which: Array) -> Self:
        """Return the observable of the clusters at a numpy index."""
        if not isinstance(self.h_power, np.ndarray):
            return self
        return replace(self, h_power=self.h_power[which])

    def shown(self, value: Array) -> Array:
        """Return the masses in Msun."""
        return np.exp(value)

    def columns(self, value: Array, error: Array) -> dict[str, ArrayLike]:
        """Return masses with no Eddington correction, whose errors lack the intrinsic scatter."""
        mass = np.exp(value) * self.conventions.fiducial.h**self.h_power
        variance = error**2 - self.conventions.intrinsic_scatter**2
        unit = "Msun/h" if self.h_power else "Msun"
        errors = mass * np.sqrt(variance.clip(min=0))
        return {"mass": mass, "mass_err": errors, "mdef": self.mdef, "mass_unit": unit}
