"""The parts of a survey, which differ in their noise."""

from dataclasses import dataclass

import numpy as np

from ..errors import number, positive
from ..numerics.arrays import Array, ArrayLike

# The area in square degrees and the signal at which a field's rate of false detections is quoted.
_FALSE_AREA, _FALSE_SIGNAL = 2500.0, 5.0


@dataclass(frozen=True, eq=False)
class Fields:
    """The name, area and depth of each field. The depth multiplies the true signal.

    A field has alpha (area / 2500) exp(-beta (xi - 5)) false detections above a signal xi.
    """

    names: list[str]
    area_deg2: Array
    depth: Array
    alpha: Array
    beta: Array

    @classmethod
    def uniform(cls, area_deg2: float) -> "Fields":
        """Return one field of `area_deg2` square degrees, with depth 1 and nothing false."""
        area = positive("area_deg2", [number("area_deg2", area_deg2)])
        return cls(["all"], area, np.ones(1), np.zeros(1), np.ones(1))

    @property
    def whole_area(self) -> float:
        """The area of the survey, in square degrees."""
        return float(self.area_deg2.sum())

    def false_above(self, signal: ArrayLike, which: Array | slice = slice(None)) -> Array:
        """Return the false detections above a signal, in the fields `which`, along a last axis."""
        at_five = (self.alpha * self.area_deg2 / _FALSE_AREA)[which]
        return at_five * np.exp(-self.beta[which] * np.subtract(signal, _FALSE_SIGNAL))

    def columns(self) -> dict[str, ArrayLike]:
        """Return the columns of a table of these fields."""
        numbers = {name: getattr(self, name) for name in ("area_deg2", "depth", "alpha", "beta")}
        return {"field": self.names} | numbers
