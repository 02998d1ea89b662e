"""A survey's detections, ranked by their signal."""

from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError, positive
from ..numerics.arrays import Array, ArrayLike
from .fields import Fields
from .matching import Listing, best_matches
from .measurements import Measurements
from .rows import Rows
from .signals import Signal

MAX_SIGNAL = 1e4


@dataclass(frozen=True, eq=False)
class Detections(Measurements):
    """A list of detections. Make one with `from_arrays` or `io.detections.read_detections`.

    Attributes
    ----------
    value : ndarray, shape (cluster,)
        The signals.
    z, z_error, z_limit : ndarray, shape (cluster,)
        z is NaN for a candidate, which is either false or lies beyond its limit.
    field_index : ndarray of int, shape (cluster,)
        Which of the `fields` each was found in, or -1 if that is unknown.
    observable : Signal
        How the survey defines its signal.
    """

    observable: Signal

    def __post_init__(self) -> None:
        problem = f"the signal is above {MAX_SIGNAL:g}. Give it over its noise, or give signal_err."
        self.rows.require((self.value < MAX_SIGNAL) | (self.observable.noise != "unit"), problem)

    @classmethod
    def from_arrays(
        cls, signal: ArrayLike, z: ArrayLike, area_deg2: float, z_error: ArrayLike = 0.0
    ) -> "Detections":
        """Make the detections of a uniform survey of `area_deg2` square degrees, without a file.

        `signal`, which is over its noise, `z` and `z_error` have an entry for each cluster.
        """
        signal, z = np.atleast_1d(positive("signal", signal)), positive("z", z)
        z_error = positive("z_error", z_error, or_zero=True)
        signal, z, z_error = np.broadcast_arrays(signal, z, z_error)
        rows, fields = Rows.counting(len(z)), Fields.uniform(area_deg2)
        exact = cls.exact(rows, signal, np.ones(len(z)), z, fields, Signal())
        return replace(exact, z_error=z_error)

    def matching(self, others: Listing) -> tuple[Array, "Detections"]:
        """Find some clusters among the confirmed detections: -1 for each miss, and those found."""
        confirmed = self.take(self.confirmed)
        found = best_matches(others, confirmed.listing, confirmed.value)
        if (counts := np.bincount(found[found >= 0], minlength=1)).max() > 1:
            first, second = others.rows.take(found == counts.argmax()).names[:2]
            raise InputError(
                f"{first} and {second} both match {confirmed.rows.label(int(counts.argmax()))} of "
                f"{self.rows.origin}. Give each the name of its own detection."
            )
        return found, confirmed.take(found[found >= 0])

    def numbered(self, rows: Rows) -> "Detections":
        """Return the detections that came from some `rows` of their table."""
        return self.take(np.searchsorted(self.rows.numbers, rows.numbers))

    def columns(self) -> dict[str, ArrayLike]:
        """Return the columns of a catalogue that lists these detections."""
        field = np.array([*self.fields.names, ""])[self.field_index]
        return super().columns() | {"z_err": self.z_error, "z_limit": self.z_limit, "field": field}
