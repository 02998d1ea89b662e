"""Training a c(M) emulator on measured relations, by sections 3 and 4.1 of Kwan et al. (2013)."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
from scipy.interpolate import make_interp_spline
from tqdm import tqdm

from ..concentration.mass_definitions import mass_definition
from ..concentration.trained import KIND, require_locked
from ..cosmology.parameters import NEUTRINO_MASS_PER_DENSITY
from ..emulator import Emulator
from ..errors import InputError, Range, count, one_of, positive, within
from ..numerics.arrays import Array
from . import gaussian_process

# Each of these quantities must be varied or fixed, under one of its names.
_REQUIRED = (("H0", "h"), ("ombh2",), ("omch2", "ommh2", "omegam"), ("ns",), ("sigma8",))
# A design that is silent on these is taken to be LCDM with light neutrinos.
_ASSUMED = {"w": (-1.0, -1.0), "wa": (0.0, 0.0), "mnu": (0.0, 0.1)}
PARAMETERS = (*(name for names in _REQUIRED for name in names), *_ASSUMED)
_MASS_POINTS = 16
FIXED_TOLERANCE = 0.01
"""The fraction by which a parameter that is declared fixed may differ."""
# How far apart the snapshots of two models may be in ln(1 + z), and still count as the same. A
# lone snapshot cannot be moved to the common redshift, so it gets the second, smaller limit.
_SAME_SNAPSHOT, _SAME_LONE_SNAPSHOT = 0.05, 0.01
# The fewest haloes from which a bin's scatter is taken.
_FOR_SCATTER = 10
# Errors and scatters are interpolated in their logarithms, so that neither may be zero.
_FLOOR = 1e-6


def camb_parameters(values: Mapping[str, float]) -> dict[str, float]:
    """Translate any complete set of `PARAMETERS` into the arguments of `Cosmology.from_camb`."""
    for names in _REQUIRED:
        if len(given := [name for name in names if name in values]) != 1:
            repeated = f"{' and '.join(given)} repeat one parameter"
            problem = repeated if given else f"{' or '.join(names)} is missing"
            raise InputError(
                f"In the cosmologies, {problem}. Give each once, as a column or as fixed."
            )
    result = {name: values.get(name, bounds[0]) for name, bounds in _ASSUMED.items()}
    h = values["h"] if "h" in values else values["H0"] / 100
    matter = values["ommh2"] if "ommh2" in values else values.get("omegam", 0) * h * h
    cold = values.get("omch2", matter - values["ombh2"] - result["mnu"] / NEUTRINO_MASS_PER_DENSITY)
    same_names = {name: values[name] for name in ("ombh2", "ns", "sigma8")}
    return result | {"H0": 100 * h, "omch2": cold} | same_names


@dataclass(frozen=True, eq=False)
class Measured:
    """The binned c(M) of one model at one redshift. Each array has an entry for each bin.

    `mass` is in Msun, and `concentration` is the mean c, both in the definition `mdef`. Without the
    `error` of c, the bins have equal weight in ln c. `haloes` counts the haloes in each bin, and
    `scatter` is the standard deviation of their c.
    """

    mass: Array
    concentration: Array
    error: Array | None = None
    mdef: str | None = None
    haloes: Array | None = None
    scatter: Array | None = None

    def __post_init__(self) -> None:
        for name in ("mass", "concentration", "error"):
            if (values := getattr(self, name)) is not None:
                object.__setattr__(self, name, positive(name, values))


def common_redshifts(snapshots: Mapping[str, Collection[float]]) -> list[float]:
    """Choose ascending redshifts for models whose snapshots differ a little, or refuse a gap."""
    fullest = max(snapshots, key=lambda model: len(snapshots[model]))
    wanted = sorted(snapshots[fullest])
    limit = _SAME_SNAPSHOT if len(wanted) > 1 else _SAME_LONE_SNAPSHOT
    for model, own in snapshots.items():
        apart = np.abs(np.log1p(wanted)[:, None] - np.log1p(sorted(own)))
        gaps = apart.diagonal() if len(own) == len(wanted) else apart.min(axis=1, initial=np.inf)
        if len(own) < len(wanted) or gaps.max(initial=0) > limit:
            raise InputError(
                f"There is a gap: the model {model} has no c(M) at z = {wanted[gaps.argmax()]:g}, "
                f"as {fullest} does. Every model needs every redshift, to {limit:.0%} in 1 + z."
            )
    table = np.array([sorted(own) for own in snapshots.values()])
    z = np.median(table, axis=0)
    # The two ends take in every snapshot.
    if len(z) > 1:
        z[0], z[-1] = table.min(), table.max()
    return z.tolist()


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Simulations, and how to turn them into an emulator.

    A single model gives a fixed c(M, z), which is served at any cosmology.

    Attributes
    ----------
    cosmologies : mapping
        For each model, the `PARAMETERS` that vary.
    relations : mapping
        For each model, its `Measured` relation at each redshift.
    fixed : mapping
        The parameters that all models share. The emulator refuses values more than 1% away.
    lock_h : bool
        Whether h follows from the other parameters, by `locked_H0`.
    ranges : mapping
        The lowest and highest value of each parameter. By default, the span of the models.
    mass_range : tuple of float, optional
        In Msun. By default, the masses that every relation covers.
    mdef : str, optional
        The mass definition, such as "500c", of relations that do not give their own. By default
        it is "200c".
    degree : int
        The degree of the polynomial in ln M that smooths ln c. 1 is the paper's power law.
    components, seed : int
        As in `gaussian_process.train`.

    Raises
    ------
    InputError
        If a parameter is unknown, missing or constant, two models are the same, or one lacks a
        redshift.
    """

    cosmologies: Mapping[str, Mapping[str, float]]
    relations: Mapping[str, Mapping[float, Measured]]
    fixed: Mapping[str, float] = field(default_factory=dict)
    lock_h: bool = False
    ranges: Mapping[str, Range] = field(default_factory=dict)
    mass_range: Range | None = None
    mdef: str | None = None
    degree: int = 1
    components: int = 3
    seed: int = 0

    def __post_init__(self) -> None:
        if not self.cosmologies:
            raise InputError("There are no models to train on.")
        for name in (*self.fixed, *self.ranges, *next(iter(self.cosmologies.values()))):
            one_of("parameter", name, PARAMETERS)
        for name in ("degree", "components"):
            count(name, getattr(self, name))
        for model, values in self.cosmologies.items():
            for name in self.fixed.keys() & values.keys():
                if not math.isclose(values[name], self.fixed[name], rel_tol=FIXED_TOLERANCE):
                    raise InputError(
                        f"{name} is declared fixed, but the model {model} has {values[name]:g}."
                    )
        if not self.z:
            raise InputError("There are no measurements to train on.")
        if len(self.cosmologies) > 1:
            self._require_design()

    def _require_design(self) -> None:
        seen: dict[tuple[float, ...], str] = {}
        for (model, values), point in zip(self.cosmologies.items(), self.design, strict=True):
            full = camb_parameters({**values, **self.fixed})
            if self.lock_h:
                ommh2 = full["ombh2"] + full["omch2"]
                require_locked(full["H0"], full["ombh2"], ommh2, full["w"], f"the lock, in {model}")
            if (twin := seen.setdefault(tuple(point), model)) != model:
                raise InputError(
                    f"The models {twin} and {model} have the same parameters. "
                    "Average them into one."
                )
        for name, column in zip(self.names, self.design.T, strict=True):
            if not np.ptp(column):
                raise InputError(
                    f"{name} is constant over the models. Declare it as fixed: --fixed "
                    f"{name}={column[0]:g}"
                )
            within(name, column, self._ranges[name], "--range")
        for name in self.ranges.keys() - self.names:
            raise InputError(f"{name} has a range, but does not vary from model to model.")
        gaussian_process.require_enough(*self.design.shape)

    @cached_property
    def names(self) -> list[str]:
        """The names of the emulator's inputs."""
        if len(self.cosmologies) == 1:
            return []
        left_out = {*self.fixed, *(("H0", "h") if self.lock_h else ())}
        return [name for name in next(iter(self.cosmologies.values())) if name not in left_out]

    @cached_property
    def design(self) -> Array:
        """The values of the emulator's inputs, with shape (model, parameter)."""
        return np.array(
            [[values[name] for name in self.names] for values in self.cosmologies.values()]
        )

    @cached_property
    def z(self) -> list[float]:
        """The redshifts at which the emulator predicts, ascending."""
        return common_redshifts({name: self.relations.get(name, {}) for name in self.cosmologies})

    @cached_property
    def definition(self) -> str:
        """The name of the mass definition that all the relations share."""
        own = (each.mdef for model in self.cosmologies for each in self.relations[model].values())
        names = sorted({mass_definition(mdef or self.mdef or "200c").name for mdef in own})
        if len(names) > 1:
            raise InputError(f"The measurements mix {' and '.join(names)}. Train on one of them.")
        return names[0]

    @cached_property
    def mass(self) -> Array:
        """The masses in Msun at which the emulator predicts, evenly spaced in ln M."""
        spans = [each.mass for model in self.cosmologies for each in self.relations[model].values()]
        lows, highs = [each.min() for each in spans], [each.max() for each in spans]
        low, high = positive("mass_range", self.mass_range or (max(lows), min(highs)))
        if not 1e4 < low < high:
            raise InputError(
                f"The masses to emulate run from {low:.3g} to {high:.3g} Msun, which is no range "
                "of halo masses. Check the mass unit, or give a mass range."
            )
        # A bin reaches somewhat past its mean mass.
        if low < min(lows) / 2 or high > 2 * max(highs):
            raise InputError(
                f"The mass range goes past the measurements, {min(lows):.3g} to "
                f"{max(highs):.3g} Msun. Narrow it."
            )
        return np.geomspace(low, high, _MASS_POINTS)

    def _smooth(self, model: str, z: float) -> tuple[Array, Array]:
        """Fit a polynomial in ln M to ln c. Give it at each `mass`, and its error there."""
        measured = self.relations[model][z]
        if len(np.unique(measured.mass)) <= self.degree:
            raise InputError(
                f"There is a gap: the model {model} has too few mass bins at z = {z:g} to fit."
            )
        at_bins = np.vander(np.log(measured.mass / self.mass[0]), self.degree + 1)
        at_grid = np.vander(np.log(self.mass / self.mass[0]), self.degree + 1)
        ln_c = np.log(measured.concentration)
        if measured.error is None:
            residuals = ln_c - at_bins @ np.linalg.lstsq(at_bins, ln_c)[0]
            variance = residuals @ residuals / max(len(ln_c) - self.degree - 1, 1)
            errors = np.full(len(ln_c), max(math.sqrt(variance), _FLOOR))
        else:
            errors = measured.error / measured.concentration
        response = at_grid @ np.linalg.pinv(at_bins / errors[:, None])
        return response @ (ln_c / errors), np.linalg.norm(response, axis=1)

    def _on_grid(self, model: str) -> Array:
        """Move a model's smoothed c to the common redshifts, as a power law in 1 + z."""
        own = sorted(self.relations[model])
        ln_c = np.array([self._smooth(model, z)[0] for z in own])
        if len(own) > 1 and own != self.z:
            ln_c = make_interp_spline(np.log1p(own), ln_c, k=1)(np.log1p(self.z))
        return np.exp(ln_c).ravel()

    @cached_property
    def targets(self) -> Array:
        """The smoothed c, with a row for each model that runs over mass and then over redshift."""
        return np.array([self._on_grid(model) for model in self.cosmologies])

    @cached_property
    def scatter(self) -> Array | None:
        """The sd of c over its mean by (z, mass), if measured, as power laws through all models."""
        rows, relations = [], [self.relations[model] for model in self.cosmologies]
        for snapshot in zip(*([each[z] for z in sorted(each)] for each in relations), strict=True):
            bins = [
                [each.mass, each.haloes, each.scatter / each.concentration]
                for each in snapshot
                if each.haloes is not None and each.scatter is not None
            ]
            mass, haloes, ratio = np.hstack([np.empty((3, 0)), *bins])
            if not (used := haloes >= _FOR_SCATTER).any():
                return None
            ln_mass, freedom = np.log(mass[used]), haloes[used] - 1
            # ln of a sample's standard deviation is low, on average, by 1 / (2 freedom).
            ln_ratio = np.log(ratio[used].clip(min=_FLOOR)) + 0.5 / freedom
            line = np.polyfit(ln_mass, ln_ratio, int(np.ptp(ln_mass) > 1), w=np.sqrt(freedom))
            # Past the bins that measure it, the scatter stays as it is.
            rows.append(np.polyval(line, np.log(self.mass).clip(ln_mass.min(), ln_mass.max())))
        return np.exp(rows)

    @cached_property
    def _ranges(self) -> dict[str, Range]:
        spans = zip(self.names, self.design.min(axis=0), self.design.max(axis=0), strict=True)
        return {name: self.ranges.get(name, (low, high)) for name, low, high in spans}

    def train(
        self, provenance: str, *, systematic_error: float = 0.0, progress: bool = False
    ) -> Emulator:
        """Train the emulator on all the models.

        Parameters
        ----------
        provenance : str
            Where the data came from. It is kept in the emulator's file.
        systematic_error : float
            The simulations' fractional error in c. It is added in quadrature to the emulator's.
        progress : bool
            Whether to show a progress bar, if the output is a terminal.

        Raises
        ------
        InputError
            If the models or their mass bins are too few, or the mass range passes the measurements.
        """
        fixed = {name: bounds for name, bounds in _ASSUMED.items() if name not in self.names}
        for name, value in self.fixed.items():
            margin = FIXED_TOLERANCE * abs(value)
            fixed[name] = (value - margin, value + margin)
        metadata = {
            "kind": KIND,
            "mass": self.mass.tolist(),
            "z": self.z,
            "mdef": self.definition,
            "fixed": fixed,
            "lock_h": self.lock_h,
            "systematic_error": float(positive("systematic_error", systematic_error, or_zero=True)),
        }
        if self.scatter is not None:
            metadata["scatter"] = self.scatter.tolist()
        if len(self.cosmologies) == 1:
            (model,), mean = self.cosmologies, self.targets[0]
            error = np.concatenate([self._smooth(model, z)[1] for z in self.z])
            metadata |= {"fixed": {}, "lock_h": False}
            return Emulator.constant(mean, (mean * error) ** 2, provenance, metadata)
        return gaussian_process.train(
            self.design,
            self.targets,
            self._ranges,
            components=self.components,
            provenance=provenance,
            metadata=metadata,
            seed=self.seed,
            progress=progress,
        )

    def leave_one_out(
        self, models: Sequence[str] | None = None, *, progress: bool = False
    ) -> tuple[Array, Array]:
        """Leave out each model in turn, train anew, and measure the error on it.

        By default, `models` names them all. `progress` is as in `train`.

        Returns
        -------
        errors, predicted : ndarray, shape (model, redshift, mass)
            The emulated c over its target, less 1, and the fractional error that was claimed.
        """
        rows = [list(self.cosmologies).index(model) for model in models or self.cosmologies]
        hold_out = partial(gaussian_process.hold_out, components=self.components, seed=self.seed)
        pairs = [
            np.divide(hold_out(self.design, self.targets, self._ranges, row), self.targets[row])
            for row in tqdm(rows, desc="Leave one out", disable=None if progress else True)
        ]
        errors, predicted = np.swapaxes(pairs, 0, 1).reshape(2, len(rows), len(self.z), -1)
        return errors, predicted
