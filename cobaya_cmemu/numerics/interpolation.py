"""Interpolation on evenly spaced grids.

An even grid needs no search, and a look-up is a few array operations. On the small arrays of an
MCMC step that is several times faster than scipy's interpolators, as the `interpolation` benchmark
shows, and look-ups are most of a step.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.interpolate import CubicSpline

from .arrays import Array, read_only


def locate(x: Array, start: float, step: float) -> tuple[Array, Array]:
    """Give the node at or below each point inside an even grid, and the fraction past it."""
    position = (x - start) * (1 / step)
    index = position.astype(np.intp)
    return index, position - index


def between(table: Array, index: Array, fraction: Array, stride: int = 1) -> Array:
    """Interpolate linearly along the last axis of a table.

    That axis may hold several rows, end to end. `index` and `fraction` come from `locate`, with the
    start of each point's row added to `index`, and neighbouring nodes are `stride` entries apart.
    """
    near = table.take(index, axis=-1, mode="clip")
    far = table.take(index + stride, axis=-1, mode="clip")
    far -= near
    far *= fraction
    far += near
    return far


@dataclass(frozen=True, eq=False)
class MassRedshiftTable:
    """A function that is piecewise quadratic in ln M and linear in ln(1 + z), inside its table."""

    _ln_mass_min: float
    _ln_mass_step: float
    _ln1pz_step: float
    _columns: int
    _cells: Array

    @classmethod
    def from_values(
        cls, ln_mass: Array, ln1pz_step: float, values: Array, slopes: Array
    ) -> "MassRedshiftTable":
        """Tabulate values and slopes in ln M, of shape (z, mass), on even grids from z = 0."""
        # The rows lie end to end. The last cell of each is only ever read at its start.
        cells = np.zeros((4, values.size))
        cells[0], cells[2] = values.ravel(), slopes.ravel()
        np.subtract(cells[::2, 1:], cells[::2, :-1], out=cells[1::2, :-1])
        first, second = ln_mass[:2].tolist()
        return cls(first, second - first, ln1pz_step, len(ln_mass), read_only(cells))

    def __call__(self, ln_mass: Array, ln1pz: Array) -> tuple[Array, Array]:
        """Return the function and its slope in ln M, at arguments that broadcast.

        A fraction t across a cell of width h, in which the function rises by `rise` and its slope
        by `bend`, the slope has gained t bend, and the function t rise + t (t - 1) h bend / 2.
        """
        column, t = locate(ln_mass, self._ln_mass_min, self._ln_mass_step)
        row, down = locate(ln1pz, 0.0, self._ln1pz_step)
        cell = row * self._columns + column
        value, rise, slope, bend = between(self._cells, cell, down, self._columns)
        bend = bend * t
        return value + rise * t + bend * ((t - 1) * (self._ln_mass_step / 2)), slope + bend


@cache
def _spline_matrices(size: int) -> Array:
    """Make the (power, knot, interval) matrices from values to cubics, highest power first."""
    return np.ascontiguousarray(CubicSpline(np.arange(size), np.eye(size)).c.transpose(0, 2, 1))


@dataclass(frozen=True, eq=False)
class Splines:
    """Cubic splines on even `knots`, through `values` of shape (quantity, row, knot)."""

    knots: Array
    values: Array
    _polynomials: Array

    @classmethod
    def through(cls, knots: Array, values: Array) -> "Splines":
        """Make the not-a-knot splines through some values, which become read-only."""
        polynomials = values.reshape(-1, len(knots)) @ _spline_matrices(len(knots))
        return cls(knots, read_only(values), polynomials.reshape(4, len(values), -1))

    def __call__(self, x: Array, rows: Array | None = None) -> Array:
        """Return (quantity, row, point), for `x` of shape (point,) or (row, point).

        `rows` may list the rows that are wanted. Past its ends each spline is level.
        """
        rows = np.arange(self.values.shape[1]) if rows is None else rows
        start, second, end = self.knots[0], self.knots[1], self.knots[-1]
        interval, t = locate(x.clip(start, end - 1e-9), start, second - start)
        cell = interval + (len(self.knots) - 1) * rows[:, None]
        result = self._polynomials[0].take(cell, axis=1)
        for coefficients in self._polynomials[1:]:
            result *= t
            result += coefficients.take(cell, axis=1)
        return result


def cubic_weights(x: Array, start: float, step: float, size: int) -> tuple[Array, Array]:
    """Give the four nearest nodes inside an even grid and their cubic weights, as (point, 4)."""
    first = (locate(x, start, step)[0] - 1).clip(0, size - 4)
    t = (x - start) / step - first
    a, b, c = t - 1, t - 2, t - 3
    lagrange = np.column_stack([-a * b * c / 6, t * b * c / 2, -t * a * c / 2, t * a * b / 6])
    return first[:, None] + np.arange(4), lagrange
