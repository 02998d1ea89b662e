"""How a survey sees a halo of mass M at a redshift z.

Every observable has the same two steps. A halo has a true signal whose logarithm is

    y = mean(ln M, z) + Normal(0, scatter),

and this relation comes from the parameters that a chain samples. The survey then measures a value
whose noise, p(value | y), is known in advance. A catalogue mass is the special case in which the
signal is a mass, and the noise is Gaussian in y.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from ..cosmology import Cosmology
from ..errors import OutOfRange, positive_parameter
from ..numerics.arrays import Array, ArrayLike
from ..numerics.quadrature import Nodes
from .completeness import Completeness
from .conventions import MAX_SCATTER


class Scaling(Protocol):
    """A rising relation between ln(M / Msun) and y. Its arrays have a row for each redshift."""

    @property
    def scatter(self) -> float:
        """The standard deviation of y at a given mass."""

    def mean(self, ln_mass: ArrayLike) -> Array:
        """Return the mean y of haloes with these ln M."""

    def inverse(self, y: Array) -> tuple[Array, Array | float]:
        """Return the ln M whose mean is each y, and the slope dy/dln M there."""


class PowerLaw(NamedTuple):
    """y = intercept + slope ln(M / Msun) + Normal(0, scatter). Its arrays have the shape (z, 1)."""

    intercept: Array
    slope: Array | float
    scatter: float

    def mean(self, ln_mass: ArrayLike) -> Array:
        return self.intercept + np.multiply(self.slope, ln_mass)

    def inverse(self, y: Array) -> tuple[Array, Array | float]:
        return (y - self.intercept) / self.slope, self.slope


@dataclass(frozen=True)
class RelationParameters:
    """The sampled parameters of a relation. Each field of a subclass is a Cobaya parameter."""


class Deepened(NamedTuple):
    """A relation whose signals are multiplied by a depth, which has the shape (z, 1)."""

    relation: Scaling
    ln_depth: Array

    @property
    def scatter(self) -> float:
        return self.relation.scatter

    def mean(self, ln_mass: ArrayLike) -> Array:
        return self.relation.mean(ln_mass) + self.ln_depth

    def inverse(self, y: Array) -> tuple[Array, Array | float]:
        return self.relation.inverse(y - self.ln_depth)


def require_relation(slope_name: str, slope: float, scatter_name: str, scatter: float) -> None:
    """Refuse a slope or a scatter that the integrals are not built for, by the user's names."""
    positive_parameter(scatter_name, scatter, or_zero=True)
    limits = (slope_name, slope, 0.2, 5), (scatter_name, scatter, 0, MAX_SCATTER)
    for name, value, low, high in limits:
        if not low <= value <= high:
            raise OutOfRange(f"{name} = {value:.6g} is outside its range, {low:g} to {high:g}.")


class Labels(NamedTuple):
    """What reports call an observable: in a test, as a column, and on an axis that has a unit.

    Values that span decades are tabulated on a `logarithmic` grid.
    """

    quantity: str
    column: str
    true_mass_column: str
    axis: str
    axis_unit: float = 1.0
    logarithmic: bool = False


Parameters = TypeVar("Parameters", bound=RelationParameters)


class Observable(ABC, Generic[Parameters]):
    """One way in which haloes are seen. `mdef` defines the mass on which the signal depends.

    Here y is the true signal in a field of depth 1. Where a method takes an `error`, it holds each
    cluster's own noise, which an observable with one noise for all may ignore.
    """

    mdef: str
    completeness: Completeness | None = None

    @property
    def by_field(self) -> bool:
        """Whether the fields differ in more than their depth."""
        return False

    @property
    def steep_nearby(self) -> bool:
        """Whether the signal may grow without bound towards z = 0, as a flux does."""
        return False

    @property
    def varying_scatter(self) -> bool:
        """Whether the scatter depends on mass and redshift."""
        return False

    @property
    def spacing(self) -> float:
        """The gap between the values that can be measured, which is 0 if they are continuous."""
        return 0.0

    @property
    @abstractmethod
    def parameters(self) -> type[Parameters]:
        """The dataclass of the parameters of the relation."""

    @property
    @abstractmethod
    def labels(self) -> Labels:
        """What reports call the measured value."""

    @abstractmethod
    def scaling(self, cosmo: Cosmology, z: Array, parameters: Parameters) -> Scaling:
        """Return the relation at some redshifts, which have the shape (z, 1)."""

    def scaling_in(
        self, cosmo: Cosmology, z: Array, field: Array, parameters: Parameters
    ) -> Scaling:
        """Return the relation at some redshifts and fields, which have the shape (z, 1)."""
        return self.scaling(cosmo, z, parameters)

    def scatter_factor(
        self, cosmo: Cosmology, z: Array, field: Array, parameters: Parameters, ln_mass: Array
    ) -> Array:
        """Return the scatter of some haloes over the relation's own, if it is `varying_scatter`."""
        raise NotImplementedError

    @abstractmethod
    def step(self, error: Array) -> float:
        """Return a spacing in y that resolves the number of haloes."""

    @abstractmethod
    def likelihood_rule(self, value: Array, error: Array, nodes_per_sd: int) -> Nodes:
        """Return a rule for Integral dy p(value | y), for each of some clusters."""

    @abstractmethod
    def cuts(self, thresholds: Array, error: Array | None, nodes_per_sd: int) -> Nodes:
        """Return, for each threshold on the value, the selection as sharp cuts in y.

        The weights of the nodes below a y add up to the chance that a halo of that y is measured
        above the threshold. Without an `error`, it is measured as the unlisted clusters are.
        """

    @abstractmethod
    def measure(self, y: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw the value and the error of each halo. The value is -inf if the halo is missed."""

    @abstractmethod
    def lowered(self, value: float) -> float | None:
        """Return a slightly lower threshold than `value`, or None if that is inside the noise."""

    @abstractmethod
    def columns(self, value: Array, error: Array) -> dict[str, ArrayLike]:
        """Return the columns with which a catalogue would list these measurements."""

    def of_clusters(self, which: Array) -> Self:
        """Return the observable of the clusters at a numpy index, if it holds anything of each."""
        return self

    def shown(self, value: Array) -> Array:
        """Return values as a user knows them."""
        return value

    def as_gaussians(self, value: Array, error: Array) -> tuple[Nodes, Array]:
        """Return p(value | y) as a sum of Gaussians in y: their centres and weights, and widths."""
        return self.likelihood_rule(value, error, 2), np.zeros(len(value))
