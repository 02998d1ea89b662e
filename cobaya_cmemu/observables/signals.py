"""A signal-to-noise ratio xi as an observable, with the conventions of SPT-SZ by default.

After Bocquet et al. (2019), a halo's true signal is

    zeta = depth A (M / pivot_mass)^B (E(z) / E(pivot_z))^C,   with a Gaussian scatter D in ln zeta,

and xi is Gaussian about sqrt(zeta^2 + search_freedom), with a width of 1.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from ..concentration.mass_definitions import mass_definition
from ..cosmology import MASS_RANGE, Cosmology
from ..errors import number, positive, positive_parameter, within
from ..numerics.arrays import LN_ROOT_TWO_PI, Array, ArrayLike
from ..numerics.quadrature import gauss_legendre
from .observable import (
    Labels,
    Nodes,
    Observable,
    PowerLaw,
    RelationParameters,
    Scaling,
    require_relation,
)

# How many standard deviations of the noise are integrated over, on either side.
_REACH = 5.5


@dataclass(frozen=True)
class SignalParameters(RelationParameters):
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
class Signal(Observable[SignalParameters]):
    """A survey's signal. ExtremeDetections.yaml describes each field."""

    mdef: str = "500c"
    pivot_mass: float = 3e14
    pivot_z: float = 0.6
    search_freedom: float = 3.0
    min_true_signal: float = 2.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "mdef", mass_definition(self.mdef).name)
        pivot = number("pivot_mass", self.pivot_mass)
        within("pivot_mass", pivot, MASS_RANGE, "halo masses in Msun/h")
        for name in ("pivot_z", "search_freedom", "min_true_signal"):
            positive(name, number(name, getattr(self, name)), or_zero=name != "min_true_signal")

    @property
    def parameters(self) -> type[SignalParameters]:
        """The dataclass of the parameters of the relation."""
        return SignalParameters

    @property
    def labels(self) -> Labels:
        """What reports call the measured value."""
        return Labels("signal", "signal", f"M{self.mdef} [Msun]", "signal")

    @property
    def least_signal(self) -> float:
        """The mean xi of the weakest halo that can be detected."""
        return float(self._mean_signal(self.min_true_signal))

    def _mean_signal(self, zeta: ArrayLike) -> Array:
        """Return the mean xi of haloes with true signals `zeta`."""
        return np.sqrt(np.square(zeta) + self.search_freedom)

    def scaling(self, cosmo: Cosmology, z: Array, parameters: SignalParameters) -> Scaling:
        """Return the relation at some redshifts, which have the shape (z, 1)."""
        p, ln_pivot = parameters, math.log(self.pivot_mass / cosmo.h)
        at_pivot = math.log(p.signal_amplitude) - p.signal_slope * ln_pivot
        ln_hubble = cosmo.ln_hubble(np.log1p(np.append(z, self.pivot_z)))
        evolution = p.signal_evolution * (ln_hubble[:-1, None] - ln_hubble[-1])
        return PowerLaw(at_pivot + evolution, p.signal_slope, p.signal_scatter)

    def step(self, error: Array) -> float:
        """Return a wide step, since the signal rises faster than the mass."""
        return 0.1

    def _about(self, signal: Array, nodes_per_sd: int) -> tuple[Array, Array, Array]:
        """Give nodes in ln zeta about each xi, weights for Normal(xi | zeta), and dxi/dln zeta."""
        lowest = self.least_signal
        ends = np.maximum([signal - _REACH, signal + _REACH], [[lowest], [lowest + 1]])
        low, high = np.log(ends**2 - self.search_freedom)[..., None] / 2
        unit, unit_weights = gauss_legendre(0, 1, 12 * nodes_per_sd)
        ln_zeta = low + (high - low) * unit
        square = np.exp(2 * ln_zeta)
        mean = np.sqrt(square + self.search_freedom)
        gaussian = np.exp(-((signal[:, None] - mean) ** 2) / 2 - LN_ROOT_TWO_PI)
        return ln_zeta, (high - low) * unit_weights * gaussian, square / mean

    def noise(self, value: Array, error: Array, nodes_per_sd: int) -> Nodes:
        """Return each detection's rule for Integral dy Normal(xi | zeta), above the least zeta."""
        return Nodes(*self._about(value, nodes_per_sd)[:2])

    def cuts(self, thresholds: Array, error: Array | None, nodes_per_sd: int) -> Nodes:
        """Return the chance of detection, which jumps at the least zeta and then rises smoothly."""
        ln_zeta, weights, slope = self._about(thresholds, nodes_per_sd)
        jump = ndtr(self.least_signal - thresholds)
        first = np.maximum(ln_zeta[:, 0] - 0.1, math.log(self.min_true_signal))
        return Nodes(np.column_stack([first, ln_zeta]), np.column_stack([jump, weights * slope]))

    def measure(self, y: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw xi for each halo that is strong enough to be detected at all."""
        zeta, signal = np.exp(y), np.full(len(y), -np.inf)
        seen = zeta >= self.min_true_signal
        signal[seen] = rng.normal(self._mean_signal(zeta[seen]))
        return signal, np.ones(len(y))

    def lowered(self, value: float) -> float | None:
        """Return a threshold that is a tenth lower, unless that is inside the noise."""
        return 0.9 * value if 0.9 * value > self.least_signal + 0.35 else None

    def columns(self, value: Array, error: Array) -> dict[str, ArrayLike]:
        """Return the column of the signal."""
        return {"signal": value}
