"""The parts of a survey, which differ in their noise."""

from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError, Range, number, positive
from ..numerics.arrays import Array, ArrayLike
from ..numerics.quadrature import gauss_rules

# The area in square degrees and the signal at which a field's rate of false detections is quoted.
_FALSE_AREA, _FALSE_SIGNAL = 2500.0, 5.0


@dataclass(frozen=True, eq=False)
class Fields:
    """The name, area and depth of each field. The depth multiplies the true signal.

    A field has alpha (area / 2500) exp(-beta (xi - 5)) false detections above a signal xi. The
    names may all be empty. `z_range` holds the redshifts between which each field counts.
    """

    names: list[str]
    area_deg2: Array
    depth: Array
    alpha: Array
    beta: Array
    z_range: tuple[ArrayLike, ArrayLike] = (0.0, np.inf)

    @classmethod
    def uniform(cls, area_deg2: float) -> "Fields":
        """Return one field of `area_deg2` square degrees, with depth 1 and nothing false."""
        area = positive("area_deg2", [number("area_deg2", area_deg2)])
        return cls(["all"], area, np.ones(1), np.zeros(1), np.ones(1))

    @property
    def whole_area(self) -> float:
        """The area of the survey, in square degrees."""
        return float(self.area_deg2.sum())

    def between(self, z_edges: Range) -> "Fields":
        """Return the fields of one redshift window, with no area for any that do not count."""
        (low, high), (first, last) = z_edges, np.broadcast_arrays(*self.z_range, self.depth)[:2]
        inside = (first <= low) & (high <= last)
        if not inside.any() or (~inside & (first < high) & (low < last)).any():
            raise InputError(
                f"The window from z = {low:g} to {high:g} needs a field that covers it, and none "
                "that covers only a part. Add the fields' z_min and z_max to z_edges."
            )
        return self if inside.all() else replace(self, area_deg2=self.area_deg2 * inside)

    def effective(self, count: int) -> tuple[Array, Array]:
        """Return ln of at most `count` depths, and the areas with which they stand for them all."""
        ln_depth, which = np.unique(np.log(self.depth).round(9), return_inverse=True)
        area = np.bincount(which, self.area_deg2)
        ln_depth, area = ln_depth[area > 0], area[area > 0]
        if len(area) <= count:
            return ln_depth, area
        # Counts go roughly as the square of the depth, so that goes into the weights.
        offset = ln_depth - ln_depth[-1]
        (nodes,), (weights,) = gauss_rules(offset[None], (area * np.exp(2 * offset))[None], count)
        return nodes + ln_depth[-1], weights * np.exp(-2 * nodes)

    def false_above(self, signal: ArrayLike, which: Array | slice = slice(None)) -> Array:
        """Return the false detections above a signal, in the fields `which`, along a last axis."""
        at_five = (self.alpha * self.area_deg2 / _FALSE_AREA)[which]
        return at_five * np.exp(-self.beta[which] * np.subtract(signal, _FALSE_SIGNAL))

    def columns(self) -> dict[str, ArrayLike]:
        """Return the columns of a table of these fields."""
        numbers = {name: getattr(self, name) for name in ("area_deg2", "depth", "alpha", "beta")}
        limits = {"z_min": self.z_range[0], "z_max": np.minimum(self.z_range[1], 1e3)}
        return {"field": self.names, **numbers, **limits} if any(self.names) else numbers
