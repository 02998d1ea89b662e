"""Some clusters of one survey, with the observable that selected them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..concentration.mass_definitions import MassDefinition, mass_definition
from ..cosmology import Cosmology
from ..numerics.arrays import Array, ArrayLike
from .fields import Fields
from .matching import Listing
from .observable import Nodes, Observable, RelationParameters, Scaling
from .redshifts import Confirmation, RedshiftErrors
from .rows import Rows

_BY_CLUSTER = ("value", "error", "z", "z_error", "z_limit", "field_index")


@dataclass(frozen=True, eq=False)
class Measurements:
    """The `value` by which a survey ranks each cluster, with its `error`, redshift and field.

    z is NaN for a candidate that has none, which is either false or lies beyond its `z_limit`. The
    rules that the methods give are in y, the logarithm of the true signal at a depth of 1.
    """

    rows: Rows
    value: Array
    error: Array
    z: Array
    z_error: Array
    z_limit: Array
    field_index: Array
    fields: Fields
    observable: Observable

    @classmethod
    def exact(
        cls,
        rows: Rows,
        value: Array,
        error: Array,
        z: Array,
        fields: Fields,
        observable: Observable,
    ) -> Self:
        """Return clusters that have exact redshifts, and that all lie in the first field."""
        zeros = np.zeros(len(z))
        return cls(rows, value, error, z, zeros, zeros, zeros.astype(int), fields, observable)

    def __len__(self) -> int:
        return len(self.z)

    def take(self, which: Array) -> Self:
        """Return the clusters at the numpy index `which`."""
        columns = {name: getattr(self, name)[which] for name in _BY_CLUSTER}
        return replace(self, rows=self.rows.take(which), **columns)

    @property
    def confirmed(self) -> Array:
        """Which of the clusters have a redshift."""
        return ~np.isnan(self.z)

    @property
    def definition(self) -> MassDefinition:
        """The definition of the mass on which the signal depends."""
        return mass_definition(self.observable.mdef)

    @property
    def listing(self) -> Listing:
        """What identifies these clusters in another catalogue."""
        return Listing(self.rows, self.z, self.z_error)

    def scaling(self, cosmo: Cosmology, parameters: RelationParameters) -> Scaling:
        """Return the relation between signal and mass, with a row for each cluster."""
        return self.observable.scaling(cosmo, self.z[:, None], parameters)

    def at_unit_depth(self, nodes: Nodes) -> Nodes:
        """Turn a rule for each cluster in its own field into a rule in y."""
        return nodes._replace(y=nodes.y - np.log(self.fields.depth)[self.field_index, None])

    def noise(self, nodes_per_sd: int) -> Nodes:
        """Return each cluster's rule for Integral dy p(value | y), times the area of its field."""
        y, weights = self.at_unit_depth(self.observable.noise(self.value, self.error, nodes_per_sd))
        return Nodes(y, weights * self.fields.area_deg2[self.field_index, None])

    def selection(self, thresholds: Array, nodes_per_sd: int) -> Nodes:
        """Return, for each threshold on the value, the survey as sharp cuts in y.

        The weights are in square degrees, and those of the nodes below a y add up to the area in
        which a halo of that y would be measured above the threshold. The nodes run field by field.
        """
        y, weights = (
            each[:, None] for each in self.observable.cuts(thresholds, None, nodes_per_sd)
        )
        y, weights = (
            y - np.log(self.fields.depth)[:, None],
            weights * self.fields.area_deg2[:, None],
        )
        return Nodes(y.reshape(len(y), -1), weights.reshape(len(y), -1))

    def own_selection(self, nodes_per_sd: int) -> Nodes:
        """Return `selection` at each cluster's value, as if all the survey were like its field."""
        y, weights = self.at_unit_depth(self.observable.cuts(self.value, self.error, nodes_per_sd))
        return Nodes(y, weights * self.fields.whole_area)

    def false_rate(self) -> Array:
        """Return the false detections per unit value, at each cluster's value and in its field."""
        own = self.field_index
        return self.fields.beta[own] * self.fields.false_above(self.value, own)

    def observe(self, y: Array, z: Array, threshold: float, rng: np.random.Generator) -> Self:
        """Draw what this survey would list of some haloes, and false detections with a z of NaN."""
        fields = self.fields
        own = rng.choice(len(fields.names), len(y), p=fields.area_deg2 / fields.whole_area)
        false = np.arange(len(fields.names)).repeat(rng.poisson(fields.false_above(threshold)))
        noise = threshold + rng.exponential(1 / fields.beta[false])
        value, error = self.observable.measure(y + np.log(fields.depth)[own], rng)
        value, error = np.append(value, noise), np.append(error, np.ones(len(false)))
        z = np.append(z, np.full(len(false), np.nan))
        found = self.exact(Rows.counting(len(z)), value, error, z, fields, self.observable)
        return replace(found, field_index=np.append(own, false)).take(value > -np.inf)

    def followed_up(
        self, errors: RedshiftErrors, confirmation: Confirmation, rng: np.random.Generator
    ) -> Self:
        """Return mock clusters with measured redshifts and limits, in place of true redshifts."""
        limit = confirmation.draw_limits(len(self), rng)
        confirmed = self.z < limit
        z, z_error = np.full(len(self), np.nan), np.zeros(len(self))
        z[confirmed], z_error[confirmed] = errors.measure(self.z[confirmed], rng)
        # A redshift below zero is outside every window, and cannot be listed.
        return replace(self, z=z, z_error=z_error, z_limit=limit).take(~(z <= 0))

    def columns(self) -> dict[str, ArrayLike]:
        """Return the columns of a catalogue that lists these clusters."""
        measured = self.observable.columns(self.value, self.error)
        return {"name": self.rows.names} | measured | {"z": np.nan_to_num(self.z)}
