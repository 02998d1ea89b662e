"""Serving a trained c(M) emulator: `coyote`, or a user's own."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..cosmology import Cosmology
from ..emulator import Emulator
from ..errors import InputError, OutOfRange, Range
from ..files import DATA, FilePath
from ..numerics.arrays import Array
from ..numerics.interpolation import between, locate
from .base import ConcentrationModel, ConcentrationRelation
from .cmb_lock import locked_H0
from .mass_definitions import MassDefinition, mass_definition

COYOTE_FILE = DATA / "coyote.npz"
KIND = "concentration"
LOCK_TOLERANCE = 0.03
"""The largest fraction by which H0 may differ from its locked value."""


def require_locked(H0: float, ombh2: float, ommh2: float, w: float, model: str) -> None:
    """Raise `OutOfRange` unless H0, in km/s/Mpc, is within `LOCK_TOLERANCE` of `locked_H0`."""
    locked = locked_H0(ombh2, ommh2 - ombh2, w)
    if abs(H0 / locked - 1) > LOCK_TOLERANCE:
        raise OutOfRange(
            f"H0 = {H0:.6g} is outside the range of {model}, {locked * (1 - LOCK_TOLERANCE):.4g} "
            f"to {locked * (1 + LOCK_TOLERANCE):.4g}: its design locks H0 to the CMB. "
            "Derive H0 with cobaya_cmemu.locked_H0."
        )


@dataclass(frozen=True, eq=False)
class TrainedModel:
    """An emulator whose outputs are c on a grid of shape (z, mass), flattened.

    `z` ascends, and `ln_mass` is evenly spaced, with masses in Msun. `ranges` limits the emulator's
    inputs, and also the parameters that its design held fixed. `scatter` is the standard deviation
    of c over its mean on the same grid, if that was measured.
    """

    name: str
    emulator: Emulator
    ln_mass: Array
    z: Array
    definition: MassDefinition
    ranges: Mapping[str, Range]
    scatter: Array | None = None

    @classmethod
    def load(cls, path: FilePath, name: str) -> "TrainedModel":
        """Read a file from `cmemu train`. Messages will call the model `name`."""
        emulator = Emulator.load(path)
        about = emulator.metadata
        if about.get("kind") != KIND:
            raise InputError(f"{path} is no concentration emulator. Make one with `cmemu train`.")
        try:
            ranges = {**emulator.ranges, **about["fixed"]}
            ln_mass, z = np.log(about["mass"]), np.array(about["z"])
            shape = emulator.mean.reshape(len(z), len(ln_mass)).shape
            scatter = np.reshape(about["scatter"], shape) if "scatter" in about else None
            return cls(name, emulator, ln_mass, z, mass_definition(about["mdef"]), ranges, scatter)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{path} is damaged ({error}). Rebuild it with `cmemu train`."
            ) from None

    def as_model(self) -> ConcentrationModel:
        """Wrap the emulator in a `ConcentrationModel`, which checks each cosmology."""
        # The relation of a single simulation claims no dependence on the cosmology.
        varies, check = bool(self.emulator.ranges), self._require_lock
        return ConcentrationModel(self.name, self._relation, self.ranges, varies, check)

    def _require_lock(self, cosmo: Cosmology) -> None:
        if self.emulator.metadata["lock_h"]:
            model = f"the {self.name} concentration model"
            require_locked(cosmo.H0, cosmo.ombh2, cosmo.ommh2, cosmo.w, model)

    def _relation(self, cosmo: Cosmology) -> "TrainedRelation":
        point = [getattr(cosmo, name) for name in self.emulator.ranges]
        grid = self.emulator.mean_unchecked(point).reshape(len(self.z), -1)
        z_range = (float(self.z[0]), float(self.z[-1]))
        return TrainedRelation(self.name, cosmo, (self.definition,), z_range, self, point, grid)


@dataclass(frozen=True, eq=False)
class TrainedRelation(ConcentrationRelation):
    """A power law between the masses of the grid, and linear in z (Kwan et al., section 4.1).

    `point` holds the emulator's inputs at this cosmology, and `grid` the emulated c by (z, mass).
    """

    model: TrainedModel
    point: list[float]
    grid: Array

    def _interpolate(self, grid: Array, ln_mass: Array, ln1pz: Array) -> Array:
        nodes, ln_grid = self.model.ln_mass, np.log(grid).ravel()
        step = nodes[1] - nodes[0]
        # Past the grid, the power law of the last cell goes on.
        on_grid = np.minimum(np.maximum(ln_mass, nodes[0]), nodes[-2] + step / 2)
        column = locate(on_grid, nodes[0], step)[0]
        across = (ln_mass - nodes[column]) / step
        row, down = locate(np.interp(np.expm1(ln1pz), self.model.z, np.arange(len(grid))), 0, 1)
        cell = row * len(nodes) + column
        near, far = np.exp(between(ln_grid, np.array([cell, cell + len(nodes)]), across))
        return near + down * (far - near)

    def ln_c(self, ln_mass: Array, ln1pz: Array, definition: MassDefinition) -> Array:
        """Interpolate the emulated ln c, in the emulator's only mass definition."""
        return np.log(self._interpolate(self.grid, ln_mass, ln1pz))

    @cached_property
    def _error_grid(self) -> Array:
        emulator = self.model.emulator
        interpolation = np.sqrt(emulator.variance(self.point)).reshape(self.grid.shape) / self.grid
        return np.hypot(interpolation, emulator.metadata["systematic_error"])

    def fractional_error(self, ln_mass: Array, ln1pz: Array) -> Array:
        """Add the emulator's predictive error and the simulations' own in quadrature."""
        return self._interpolate(self._error_grid, ln_mass, ln1pz)

    def fractional_scatter(self, ln_mass: Array, ln1pz: Array) -> Array | float:
        """Give the scatter of the haloes that the model was trained on, if it had any."""
        if self.model.scatter is None:
            return super().fractional_scatter(ln_mass, ln1pz)
        return self._interpolate(self.model.scatter, ln_mass, ln1pz)

    def covers(self, ln_mass: Array, ln1pz: Array, definition: MassDefinition) -> Array:
        """Say which masses are on the grid, allowing for rounding at its ends."""
        return (ln_mass > self.model.ln_mass[0] - 1e-5) & (ln_mass < self.model.ln_mass[-1] + 1e-5)

    def describe_mass_range(self) -> str:
        """Put the grid's range of mass into words, for error messages."""
        low, high = (math.exp(end) for end in self.model.ln_mass[[0, -1]])
        return f"{low:.4g} to {high:.4g} Msun ({self.model.definition.name})"
