"""Some clusters of one survey, with the observable that selected them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from ..concentration.mass_definitions import MassDefinition, mass_definition
from ..cosmology import Cosmology
from ..errors import InputError
from ..numerics.arrays import Array, ArrayLike, padded
from ..numerics.quadrature import Nodes
from .fields import Fields
from .matching import Listing
from .observable import Deepened, Observable, RelationParameters, Scaling
from .redshifts import Confirmation, RedshiftErrors
from .rows import Rows

_BY_CLUSTER = ("value", "error", "z", "z_error", "z_limit", "field_index")
# So many effective depths hold a cluster's lambda to about 1e-4, however many fields there are.
_DEPTHS = 6


def _shifted(nodes: Nodes, shift: Array, area: Array) -> Nodes:
    """Turn rules in ln true signal into rules in y, summed over the places along a last axis."""
    y, weights = nodes.y[:, None] - shift[..., None], nodes.weights[:, None] * area[..., None]
    shape = len(y), y.shape[1] * y.shape[2]
    return Nodes(y.reshape(shape), weights.reshape(shape))


@dataclass(frozen=True, eq=False)
class Measurements:
    """The `value` by which a survey ranks each cluster, with its `error`, redshift and field.

    z is NaN for a candidate that has none, which is either false or lies beyond its `z_limit`. The
    rules that the methods give are in y, the logarithm of the true signal at a depth of 1 or, if
    the relation is `by_field`, in each field. A `field_index` of -1 is an unknown field. A mock
    keeps the `truth`: each halo's ln M, and the deviation of its signal in units of the scatter.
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
    truth: Array | None = None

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
        truth = None if self.truth is None else self.truth[which]
        rows, observable = self.rows.take(which), self.observable.of_clusters(which)
        return replace(self, rows=rows, truth=truth, observable=observable, **columns)

    @staticmethod
    def joined(parts: Sequence["Measurements"]) -> "Measurements":
        """Return the clusters of all the windows of one mock."""
        keys = (*_BY_CLUSTER, "truth")
        columns: dict[str, Any] = {k: np.concatenate([vars(x)[k] for x in parts]) for k in keys}
        names = [name for each in parts for name in each.rows.names]
        return replace(parts[0], rows=Rows.counting(len(names), names, "the mock"), **columns)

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

    def relation(
        self, cosmo: Cosmology, parameters: RelationParameters, z: Array, field: Array
    ) -> Scaling:
        """Return the relation between y and mass, with a row for each of some z and fields."""
        scaling = self.observable.scaling_in(cosmo, z[:, None], field[:, None], parameters)
        if not self.observable.by_field:
            return scaling
        return Deepened(scaling, np.log(self.fields.depth)[field, None])

    def scatter(
        self,
        cosmo: Cosmology,
        parameters: RelationParameters,
        z: Array,
        field: Array,
        ln_mass: Array,
    ) -> Array:
        """Return the factor on the scatter of that `relation` at each ln M. It may be a plain 1."""
        if not self.observable.varying_scatter:
            return np.ones(())
        z, field = z[:, None], field[:, None]
        return self.observable.scatter_factor(cosmo, z, field, parameters, ln_mass)

    def scaling(self, cosmo: Cosmology, parameters: RelationParameters) -> Scaling:
        """Return the `relation` of each cluster. The first field stands for an unknown one."""
        return self.relation(cosmo, parameters, self.z, self.field_index.clip(min=0))

    @property
    def _shifts(self) -> Array:
        """How far ln of the true signal in each field lies above y."""
        return np.log(self.fields.depth) * (not self.observable.by_field)

    def _every_field(self, count: int) -> tuple[Array, Array]:
        """Give `_shifts` that stand for all the fields, and their areas."""
        if self.observable.by_field:
            return np.zeros(1), np.array([self.fields.whole_area])
        return self.fields.effective(count)

    def places(self, count: int = _DEPTHS) -> tuple[Array, Array]:
        """Give the `_shifts` that each cluster may have, and their areas, as (cluster, place)."""
        own = self.field_index[:, None]
        shift, area = self._shifts[own], self.fields.area_deg2[own]
        if (own >= 0).all():
            return shift, area
        shifts, areas = self._every_field(count)
        return np.where(own < 0, shifts, shift), np.where(own < 0, areas, area / len(areas))

    @property
    def typical_z(self) -> Array:
        """Each cluster's redshift or, if it has none, its limit."""
        return np.where(self.confirmed, self.z, self.z_limit)

    def listed_share(self, y: Array, z: Array) -> Array:
        """Return the completeness for each cluster's value, at rows of ln true signal and of z."""
        if (table := self.observable.completeness) is None:
            return np.ones(())
        return table(np.exp(y) if table.of_true_signal else self.value[:, None], z)

    def noise(self, nodes_per_sd: int) -> Nodes:
        """Return each cluster's rule for Integral dy p(value | y), times the area of its field."""
        y, weights = self.observable.likelihood_rule(self.value, self.error, nodes_per_sd)
        own = Nodes(y, weights * self.listed_share(y, self.typical_z[:, None]))
        return _shifted(own, *self.places())

    def _cuts(self, thresholds: Array, z: Array | None, nodes_per_sd: int) -> Nodes:
        """Give the chance of being listed above each threshold, as cuts in ln true signal."""
        cuts_at = partial(self.observable.cuts, error=None, nodes_per_sd=nodes_per_sd)
        if (table := self.observable.completeness) is None or z is None:
            return cuts_at(thresholds)
        rows = z if len(table.z) > 1 else z[:, :1]
        y, weights = zip(*map(partial(table.applied, cuts_at), thresholds, rows), strict=True)
        return Nodes(np.concatenate(padded(y, "edge")), np.concatenate(padded(weights)))

    def selection(self, thresholds: Array, z: Array | None, nodes_per_sd: int) -> Nodes:
        """Return, for each threshold on the value, the survey as sharp cuts in y.

        The weights are in square degrees, and those of the nodes below a y add up to the area in
        which a halo of that y would be listed above the threshold. `z` has a row of redshifts for
        each threshold, and each of those has its own rule if the completeness depends on z. Without
        `z` the list is taken as complete.
        """
        return _shifted(self._cuts(thresholds, z, nodes_per_sd), *self._every_field(2 * _DEPTHS))

    def selection_by_field(self, threshold: float, z: Array, nodes_per_sd: int) -> Nodes:
        """Return `selection` for one threshold and some redshifts, in each field in turn."""
        y, weights = self._cuts(np.array([threshold]), z[None], nodes_per_sd)
        y, weights = y - self._shifts[:, None, None], weights * self.fields.area_deg2[:, None, None]
        return Nodes(y.reshape(-1, y.shape[2]), weights.reshape(-1, y.shape[2]))

    def own_selection(self, nodes_per_sd: int) -> Nodes:
        """Return `selection` at each cluster's value, as if all the survey were like its field."""
        y, weights = self.observable.cuts(self.value, self.error, nodes_per_sd)
        (shift, area), weights = self.places(), weights * self.listed_share(y, self.z[:, None])
        share = area / area.sum(axis=1, keepdims=True)
        return _shifted(Nodes(y, weights), shift, share * self.fields.whole_area)

    def false_rate(self) -> Array:
        """Return the false detections per unit value, at each cluster's value and in its field."""
        own, fields = self.field_index, self.fields
        if not fields.alpha.any():
            return np.zeros(len(self))
        rate = fields.beta[own] * fields.false_above(self.value, own)
        rate[own < 0] = fields.false_above(self.value[own < 0, None]) @ fields.beta
        return rate

    def observe(
        self,
        cosmo: Cosmology,
        parameters: RelationParameters,
        haloes: tuple[Array, Array],
        threshold: float,
        rng: np.random.Generator,
    ) -> Self:
        """Draw what this survey would list of haloes with some ln M and z, and false detections."""
        (ln_mass, z), fields = haloes, self.fields
        own = rng.choice(len(fields.names), len(z), p=fields.area_deg2 / fields.whole_area)
        relation, deviation = self.relation(cosmo, parameters, z, own), rng.normal(size=len(z))
        factor = self.scatter(cosmo, parameters, z, own, ln_mass[:, None])
        scatter = relation.scatter * factor.ravel()
        y = relation.mean(ln_mass[:, None])[:, 0] + scatter * deviation + self._shifts[own]
        value, error = self.observable.measure(y, rng)
        real = self.exact(Rows.counting(len(z)), value, error, z, fields, self.observable)
        kept = value >= threshold
        if self.observable.completeness:
            kept &= rng.random(len(z)) < real.listed_share(y[:, None], z[:, None])[:, 0]
        false = np.arange(len(fields.names)).repeat(rng.poisson(fields.false_above(threshold)))
        noise, blank = threshold + rng.exponential(1 / fields.beta[false]), np.nan + 0 * false
        parts = [(value, noise), (error, 1 + 0 * false), (z, blank), (own, false)]
        parts += [(ln_mass, blank), (deviation, blank)]
        value, error, z, own, *truth = (np.append(x[kept], added) for x, added in parts)
        # The mock knows the fields of as many clusters as the catalogue does.
        if unknown := np.mean(self.field_index < 0) if len(self) else not any(fields.names):
            own[rng.random(len(own)) < unknown] = -1
        found = self.exact(Rows.counting(len(z)), value, error, z, fields, self.observable)
        return replace(found, field_index=own, truth=np.transpose(truth))

    def most_like(self, z: Array, value: Array | None) -> Self:
        """Return a different confirmed cluster for each z and value, by default twice the least."""
        mock, chosen = self.take(self.confirmed), list[int]()
        if len(mock) < len(z):
            raise InputError("The mock has too few clusters to follow up. Lower its threshold.")
        for own_z, own_value in np.broadcast(z, 2 * mock.value.min() if value is None else value):
            distance = np.hypot(mock.z - own_z, np.log(mock.value / own_value) / 3)
            distance[chosen] = np.inf
            chosen.append(int(distance.argmin()))
        return mock.take(np.array(chosen))

    def followed_up(
        self, errors: RedshiftErrors, confirmation: Confirmation, rng: np.random.Generator
    ) -> Self:
        """Return mock clusters with measured redshifts and limits, in place of true redshifts."""
        limit = confirmation.draw_limits(len(self), rng)
        confirmed = (self.z < limit) | (not len(confirmation.steps))
        z, z_error = np.full(len(self), np.nan), np.zeros(len(self))
        z[confirmed], z_error[confirmed] = errors.measure(self.z[confirmed], rng)
        # A redshift below zero is outside every window, and cannot be listed.
        return replace(self, z=z, z_error=z_error, z_limit=limit).take(~(z <= 0))

    def columns(self) -> dict[str, ArrayLike]:
        """Return the columns of a catalogue that lists these clusters."""
        measured = self.observable.columns(self.value, self.error)
        return {"name": self.rows.names} | measured | {"z": np.nan_to_num(self.z)}
