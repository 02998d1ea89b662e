"""A survey's own signal as an observable, with the conventions of SPT-SZ by default.

After Bocquet et al. (2019), a halo's true signal is

    zeta = depth A (M / pivot_mass)^B (E(z) / E(pivot_z))^C,   with a Gaussian scatter D in ln zeta,

and xi is Gaussian about sqrt(zeta^2 + search_freedom), with a width of 1. A user's function may
take the place of that power law, and `noise` has the other kinds of noise.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from ..concentration.mass_definitions import mass_definition
from ..cosmology import MASS_RANGE, Cosmology
from ..errors import InputError, OutOfRange, number, one_of, positive, positive_parameter, within
from ..numerics.arrays import Array, ArrayLike
from ..numerics.quadrature import Nodes, gauss_legendre
from ..user_functions import Function, UserFunction
from .completeness import Completeness
from .noise import ListedErrors, Noise, PoissonNoise, UnitNoise
from .observable import Labels, Observable, PowerLaw, RelationParameters, Scaling, require_relation
from .relations import FunctionScaling, parameter_class

# True signals end at this share of the threshold, except for a signal-to-noise ratio.
_LEAST_SHARE = 0.1


def signal_functions(options: Mapping[str, Any]) -> dict[str, UserFunction]:
    """Take the user's functions from some options. Each may also ask for the `field`."""
    given = (key for key in ("relation", "scatter_relation") if options.get(key) is not None)
    inputs = ("mass", "z", "cosmo"), ("field",), options.get("python_path")
    return {key: UserFunction.of(key, options[key], *inputs) for key in given}


@dataclass(frozen=True)
class ScatterParameters(RelationParameters):
    """The one parameter that a user's relation does not name: the scatter of ln of the signal."""

    signal_scatter: float

    def __post_init__(self) -> None:
        require_relation("", 1, "signal_scatter", self.signal_scatter)


@dataclass(frozen=True)
class SignalParameters(RelationParameters):
    """The relation between signal and mass, whose fields are A, B, C and D in turn.

    It raises `OutOfRange` if the signal would hardly rise with mass, or a scale is not positive.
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
    """A survey's signal. ExtremeDetections.yaml describes each field.

    `calibrated_noise` is set by `for_catalogue`, from what the catalogue shows of its noise.
    """

    mdef: str = "500c"
    pivot_mass: float = 3e14
    pivot_z: float = 0.6
    search_freedom: float | None = None
    min_true_signal: float | None = None
    relation: UserFunction | Function | str | None = None
    scatter_relation: UserFunction | Function | str | None = None
    noise: str = "unit"
    completeness: Completeness | None = None
    calibrated_noise: Noise | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "mdef", mass_definition(self.mdef).name)
        pivot = number("pivot_mass", self.pivot_mass)
        within("pivot_mass", pivot, MASS_RANGE, "halo masses in Msun/h")
        for name in ("pivot_z", "search_freedom", "min_true_signal"):
            if (value := getattr(self, name)) is not None:
                positive(name, number(name, value), or_zero=name != "min_true_signal")
        one_of("noise", self.noise, ("unit", "poisson", "signal_err"))
        if self.search_freedom and self.noise != "unit":
            raise InputError(
                f"search_freedom is for a signal-to-noise ratio, but the noise is {self.noise}."
            )

    @cached_property
    def functions(self) -> dict[str, UserFunction]:
        """The user's functions, by their options."""
        return signal_functions(vars(self))

    @cached_property
    def noise_model(self) -> Noise:
        """The noise between the true and the measured signal."""
        freedom = 3.0 if self.search_freedom is None else self.search_freedom
        return self.calibrated_noise or UnitNoise(self.min_true_signal or 2.0, freedom)

    def for_catalogue(self, value: Array, error: Array, threshold: float) -> Self:
        """Return this signal with the noise of a catalogue that is cut at a `threshold`."""
        least = self.min_true_signal or _LEAST_SHARE * threshold
        if self.noise == "poisson":
            least = self.min_true_signal or min(least, 0.5)
            return replace(self, calibrated_noise=PoissonNoise(least, float(not (value % 1).any())))
        if self.noise == "unit":
            return self
        if not len(value):
            raise InputError("No detection is listed with a signal_err, so the noise is unknown.")
        return replace(self, calibrated_noise=ListedErrors.like(least, value, error))

    @property
    def parameters(self) -> type:
        base = SignalParameters if self.relation is None else ScatterParameters
        added = tuple(each for function in self.functions.values() for each in function.parameters)
        return parameter_class(base, added) if added else base

    @property
    def labels(self) -> Labels:
        return Labels("signal", "signal", f"M{self.mdef} [Msun]", "signal", logarithmic=True)

    @property
    def by_field(self) -> bool:
        return any(each.asked for each in self.functions.values())

    @property
    def steep_nearby(self) -> bool:
        return self.relation is not None

    @property
    def varying_scatter(self) -> bool:
        return self.scatter_relation is not None

    @property
    def spacing(self) -> float:
        """The gap between the values that can be measured."""
        return self.noise_model.spacing

    def _call(
        self, option: str, cosmo: Cosmology, z: Array, values: dict[str, object], ln_mass: Array
    ) -> Array:
        shape = np.broadcast_shapes(ln_mass.shape, z.shape)
        return self.functions[option](shape, values, np.exp(ln_mass), z, cosmo)

    def scaling(self, cosmo: Cosmology, z: Array, parameters: SignalParameters) -> Scaling:
        p, ln_pivot = parameters, math.log(self.pivot_mass / cosmo.h)
        at_pivot = math.log(p.signal_amplitude) - p.signal_slope * ln_pivot
        ln_hubble = cosmo.ln_hubble(np.log1p(np.append(z, self.pivot_z)))
        evolution = p.signal_evolution * (ln_hubble[:-1, None] - ln_hubble[-1])
        return PowerLaw(at_pivot + evolution, p.signal_slope, p.signal_scatter)

    def scaling_in(
        self, cosmo: Cosmology, z: Array, field: Array, parameters: SignalParameters
    ) -> Scaling:
        if self.relation is None:
            return self.scaling(cosmo, z, parameters)
        function = partial(self._call, "relation", cosmo, z, vars(parameters) | {"field": field})
        return FunctionScaling(function, z, parameters.signal_scatter)

    def scatter_factor(
        self, cosmo: Cosmology, z: Array, field: Array, parameters: SignalParameters, ln_mass: Array
    ) -> Array:
        """Return the scatter of some haloes over signal_scatter."""
        values = vars(parameters) | {"field": field}
        factor = self._call("scatter_relation", cosmo, z, values, ln_mass)
        if not (factor >= 0).all():
            raise OutOfRange("scatter_relation must give a factor that is not negative, nor NaN.")
        return factor

    def step(self, error: Array) -> float:
        """Return a wide step for a signal-to-noise ratio, which rises faster than the mass."""
        return 0.1 if self.noise == "unit" else 0.06

    def _about(self, value: Array, error: Array, nodes_per_sd: int) -> Nodes:
        """Give a rule for Integral dln zeta, over the true signals that may give each value."""
        noise = self.noise_model
        ends = np.maximum(noise.span(value, error), [[noise.least], [1.01 * noise.least]])
        low, high = np.log(ends)[..., None]
        unit, weights = gauss_legendre(0, 1, (12 if self.noise == "unit" else 16) * nodes_per_sd)
        return Nodes(low + (high - low) * unit, (high - low) * weights)

    def likelihood_rule(self, value: Array, error: Array, nodes_per_sd: int) -> Nodes:
        """Return each detection's rule for Integral dy p(value | y), above the least zeta."""
        y, weights = self._about(value, error, nodes_per_sd)
        density = self.noise_model.density(value[:, None], error[:, None], np.exp(y))
        return Nodes(y, weights * density)

    def cuts(self, thresholds: Array, error: Array | None, nodes_per_sd: int) -> Nodes:
        """Return the chance of detection, which jumps at the least zeta and then rises smoothly."""
        if error is None:
            kinds = self.noise_model.errors_at(thresholds)
            y, weights = np.concatenate([self.cuts(thresholds, x, nodes_per_sd) for x in kinds], -1)
            return Nodes(y, weights / len(kinds))
        y, weights = self._about(thresholds, error, nodes_per_sd)
        first = np.maximum(y[:, :1] - 0.1, math.log(self.noise_model.least))
        y = np.hstack([first, y])
        chance, rise = self.noise_model.chance_above(thresholds[:, None], error[:, None], np.exp(y))
        return Nodes(y, np.hstack([chance[:, :1], weights * rise[:, 1:]]))

    def measure(self, y: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw a value for each halo that is strong enough to be detected at all."""
        zeta, value, error = np.exp(y), np.full(len(y), -np.inf), np.ones(len(y))
        seen = zeta >= self.noise_model.least
        value[seen], error[seen] = self.noise_model.draw(zeta[seen], rng)
        return value, error

    def lowered(self, value: float) -> float | None:
        """Return a threshold that is a tenth lower, unless that is inside the noise."""
        lower = math.floor(0.9 * value) - 0.5 if self.spacing else 0.9 * value
        return lower if lower > 1.13 * self.noise_model.floor else None

    def columns(self, value: Array, error: Array) -> dict[str, ArrayLike]:
        """Return the column of the signal, and that of any errors of its own."""
        return {"signal": value} | ({"signal_err": error} if self.noise == "signal_err" else {})
