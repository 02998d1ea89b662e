"""A survey's detections, ranked by their signal-to-noise ratio xi.

The defaults are the conventions of the SPT-SZ survey (Bocquet et al. 2019). A halo's true signal is

    zeta = depth A (M / pivot_mass)^B (E(z) / E(pivot_z))^C,   with a Gaussian scatter D in ln zeta,

and xi is Gaussian about sqrt(zeta^2 + search_freedom), with a width of 1. Here y is ln(zeta /
depth), which is the same in every field.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.special import ndtr

from ..concentration.mass_definitions import mass_definition
from ..cosmology import MASS_RANGE, Cosmology
from ..errors import number, positive, positive_parameter, within
from ..numerics.arrays import LN_ROOT_TWO_PI, Array, ArrayLike
from ..numerics.quadrature import gauss_legendre
from .measurements import Measurements, Nodes, Scaling, require_relation
from .redshifts import Confirmation, RedshiftErrors
from .rows import Rows

# The area in square degrees and the signal at which a field's rate of false detections is quoted.
_FALSE_AREA, _FALSE_SIGNAL = 2500.0, 5.0
# How many standard deviations of the noise are integrated over, on either side.
_REACH = 5.5
MAX_SIGNAL = 1e4


@dataclass(frozen=True)
class SignalParameters:
    """The relation between signal and mass.

    Attributes
    ----------
    signal_amplitude, signal_slope, signal_evolution, signal_scatter : float
        A, B, C and D.

    Raises
    ------
    OutOfRange
        If the signal would hardly rise with mass, or a scale is not positive.
    """

    signal_amplitude: float
    signal_slope: float
    signal_evolution: float
    signal_scatter: float

    def __post_init__(self) -> None:
        positive_parameter("signal_amplitude", self.signal_amplitude)
        require_relation("signal_slope", self.signal_slope, "signal_scatter", self.signal_scatter)


@dataclass(frozen=True)
class SignalConventions:
    """How a survey defines its signal.

    Attributes
    ----------
    mdef : str
        Of the mass in the relation.
    pivot_mass : float
        In Msun/h.
    pivot_z : float
    search_freedom : float
        How many parameters were searched to maximise xi: two of position and one of size.
    min_true_signal : float
        Haloes with a lower zeta are never detected.

    Raises
    ------
    InputError
        If an attribute is out of its range.
    """

    mdef: str = "500c"
    pivot_mass: float = 3e14
    pivot_z: float = 0.6
    search_freedom: float = 3.0
    min_true_signal: float = 2.0

    def __post_init__(self) -> None:
        mass_definition(self.mdef)
        within(
            "pivot_mass", number("pivot_mass", self.pivot_mass), MASS_RANGE, "halo masses in Msun/h"
        )
        for name in ("pivot_z", "search_freedom", "min_true_signal"):
            positive(name, number(name, getattr(self, name)), or_zero=name != "min_true_signal")

    def mean_signal(self, zeta: ArrayLike) -> Array:
        """Return the mean xi of haloes with true signals `zeta`."""
        return np.sqrt(np.square(zeta) + self.search_freedom)


@dataclass(frozen=True, eq=False)
class Fields:
    """The parts of a survey, which differ in their noise.

    A field has alpha (area / 2500) exp(-beta (xi - 5)) false detections above xi.

    Attributes
    ----------
    names : list of str
    area_deg2, depth, alpha, beta : ndarray, shape (field,)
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

    def false_above(self, signal: Array) -> Array:
        """Return each field's false detections above a `signal`, along a last axis."""
        return (
            self.alpha
            * self.area_deg2
            / _FALSE_AREA
            * np.exp(-self.beta * (signal - _FALSE_SIGNAL))
        )


@dataclass(frozen=True, eq=False)
class Detections(Measurements):
    """A list of detections, whose value is xi.

    Attributes
    ----------
    rows, z, z_error, z_limit, value
        As for `Measurements`.
    field_index : ndarray of int, shape (cluster,)
        Which of `fields` each was found in.
    fields : Fields
    conventions : SignalConventions
    """

    rows: Rows
    value: Array
    z: Array
    z_error: Array
    z_limit: Array
    field_index: Array
    fields: Fields
    conventions: SignalConventions = field(default_factory=SignalConventions)

    def __post_init__(self) -> None:
        vars(self).update(mdef=mass_definition(self.conventions.mdef).name)
        self.rows.require(
            self.value < MAX_SIGNAL, f"the signal is above {MAX_SIGNAL:g}. Give it over its noise."
        )

    @classmethod
    def from_arrays(
        cls, signal: ArrayLike, z: ArrayLike, area_deg2: float, z_error: ArrayLike = 0.0
    ) -> "Detections":
        """Make the detections of a uniform survey, without a file.

        Parameters
        ----------
        signal, z, z_error : array_like, shape (cluster,)
            The signal is over its noise.
        area_deg2 : float
            Of the survey.

        Returns
        -------
        Detections

        Raises
        ------
        InputError
            If a value is negative or not finite.
        """
        columns = np.broadcast_arrays(
            np.atleast_1d(positive("signal", signal)),
            positive("z", z),
            positive("z_error", z_error, or_zero=True),
            0.0,
            0,
        )
        signal, z, z_error, z_limit, field_index = columns
        return cls(
            Rows.counting(len(z)),
            signal,
            z,
            z_error,
            z_limit,
            field_index,
            Fields.uniform(area_deg2),
        )

    @property
    def step(self) -> float:
        """The signal rises faster than the mass, so its logarithm needs fewer nodes."""
        return 0.1

    def take(self, which: Array) -> Self:
        """Return the detections at the numpy index `which`."""
        names = ("value", "z", "z_error", "z_limit", "field_index")
        return replace(
            self, rows=self.rows.take(which), **{n: getattr(self, n)[which] for n in names}
        )

    def scaling(self, cosmo: Cosmology, z: Array, parameters: SignalParameters) -> Scaling:
        """Return the relation at redshifts `z`, for a cosmology and `SignalParameters`."""
        p, conventions = parameters, self.conventions
        at_pivot = math.log(p.signal_amplitude) - p.signal_slope * math.log(
            conventions.pivot_mass / cosmo.h
        )
        ln_hubble = cosmo.ln_hubble(np.log1p(np.append(z, conventions.pivot_z)))
        evolution = p.signal_evolution * (ln_hubble[:-1] - ln_hubble[-1])
        return Scaling(at_pivot + evolution, p.signal_slope, p.signal_scatter)

    def _about(self, signal: Array, density: int) -> tuple[Array, Array, Array]:
        """Nodes in ln zeta about each signal, weights for Normal(xi | zeta), and dxi/dln zeta."""
        conventions = self.conventions
        lowest = conventions.mean_signal(conventions.min_true_signal)
        ends = np.maximum([signal - _REACH, signal + _REACH], [[lowest], [lowest + 1]])
        low, high = np.log(ends**2 - conventions.search_freedom)[..., None] / 2
        unit, unit_weights = gauss_legendre(0, 1, 12 * density)
        ln_zeta = low + (high - low) * unit
        square = np.exp(2 * ln_zeta)
        mean = np.sqrt(square + conventions.search_freedom)
        gaussian = np.exp(-((signal[:, None] - mean) ** 2) / 2 - LN_ROOT_TWO_PI)
        return ln_zeta, (high - low) * unit_weights * gaussian, square / mean

    def noise(self, density: int) -> Nodes:
        """Return each detection's rule for Integral dy Normal(xi | zeta), above the least zeta."""
        ln_zeta, weights, _ = self._about(self.value, density)
        return Nodes(ln_zeta - np.log(self.fields.depth)[self.field_index, None], weights)

    def areas(self) -> Array:
        """Return the area of each detection's field, in square degrees."""
        return self.fields.area_deg2[self.field_index]

    def _cuts(self, thresholds: Array, density: int) -> Nodes:
        """In ln zeta. The chance of detection jumps at the least zeta, and then rises smoothly."""
        ln_zeta, weights, slope = self._about(thresholds, density)
        least = self.conventions.min_true_signal
        jump = ndtr(self.conventions.mean_signal(least) - thresholds)
        first = np.maximum(ln_zeta[:, 0] - 0.1, math.log(least))
        return Nodes(np.column_stack([first, ln_zeta]), np.column_stack([jump, weights * slope]))

    def selection(self, thresholds: Array, density: int) -> Nodes:
        """Return the cuts in y of all the fields, for each of the `thresholds` on xi."""
        ln_zeta, weights = (each[:, None] for each in self._cuts(thresholds, density))
        y = ln_zeta - np.log(self.fields.depth)[:, None]
        weights = weights * self.fields.area_deg2[:, None]
        return Nodes(y.reshape(len(y), -1), weights.reshape(len(y), -1))

    def selection_by_field(self, threshold: float, density: int) -> Nodes:
        """Return the cuts in y of each field, for a `threshold` on xi."""
        cuts = self.selection(np.array([threshold]), density)
        return Nodes(*(each.reshape(len(self.fields.names), -1) for each in cuts))

    def own_selection(self, density: int) -> Nodes:
        """Return the cuts in y at each detection's xi and depth, over the whole area."""
        ln_zeta, weights = self._cuts(self.value, density)
        y = ln_zeta - np.log(self.fields.depth)[self.field_index, None]
        return Nodes(y, weights * self.whole_area)

    def false_rate(self) -> Array:
        """Return the false detections per unit xi, at each detection's xi and in its field."""
        fields, own = self.fields, self.field_index
        chosen = Fields(
            [], *(x[own] for x in (fields.area_deg2, fields.depth, fields.alpha, fields.beta))
        )
        return chosen.beta * chosen.false_above(self.value)

    def false_above(self, thresholds: Array) -> Array:
        """Return the false detections of the whole survey above each of the `thresholds`."""
        return self.fields.false_above(thresholds[:, None]).sum(axis=1)

    @property
    def whole_area(self) -> float:
        """That of all the fields, in square degrees."""
        return float(self.fields.area_deg2.sum())

    def observe(self, y: Array, z: Array, threshold: float, rng: np.random.Generator) -> Self:
        """Return mock detections at their true redshifts, which are NaN for the false ones."""
        fields = self.fields
        own = rng.choice(len(fields.names), len(y), p=fields.area_deg2 / self.whole_area)
        zeta = np.exp(y) * fields.depth[own]
        seen = zeta >= self.conventions.min_true_signal
        false = np.arange(len(fields.names)).repeat(
            rng.poisson(fields.false_above(np.array(threshold)))
        )
        noise = threshold + rng.exponential(1 / fields.beta[false])
        signal = np.append(rng.normal(self.conventions.mean_signal(zeta[seen])), noise)
        z = np.append(z[seen], np.full(len(false), np.nan))
        columns = signal, z, np.zeros(len(z)), np.zeros(len(z)), np.append(own[seen], false)
        return type(self)(Rows.counting(len(z)), *columns, fields, self.conventions)

    def followed_up(
        self, errors: RedshiftErrors, confirmation: Confirmation, rng: np.random.Generator
    ) -> Self:
        """Return mock detections with measured redshifts and limits, in place of true redshifts."""
        limit = confirmation.draw_limits(len(self), rng)
        confirmed = self.z < limit
        z, z_error = np.full(len(self), np.nan), np.zeros(len(self))
        z[confirmed], z_error[confirmed] = errors.measure(self.z[confirmed], rng)
        # A redshift below zero is outside every window, and cannot be listed.
        return replace(self, z=z, z_error=z_error, z_limit=limit).take(~(z <= 0))

    def named(self, rows: Rows) -> Self:
        """Return the same detections under the names of other `rows`."""
        return replace(self, rows=rows)
