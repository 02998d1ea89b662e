"""A user's own relation between the true signal, mass and redshift."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, make_dataclass
from functools import cache, cached_property

import numpy as np

from ..cosmology import MASS_RANGE
from ..errors import InputError, OutOfRange
from ..numerics.arrays import Array, ArrayLike
from .observable import RelationParameters

# The relation is inverted on this grid, which starts just below the models.
_LN_MASS = np.arange(math.log(MASS_RANGE[0]) - 0.2, math.log(MASS_RANGE[1]), 0.1)
# No survey holds a halo above this mass times exp(-z), so there the relation need not rise.
_LN_HEAVIEST = math.log(1e16)
# A signal of zero is given this logarithm, and rows are laid further apart than twice that.
_LN_ZERO, _APART = -200.0, 512.0


@cache
def parameter_class(
    base: type[RelationParameters], added: tuple[tuple[str, float | None], ...]
) -> type[RelationParameters]:
    """Extend a dataclass by the parameters of some `UserFunction`s that it lacks."""
    own = {name: default for name, default in added if name not in base.__dataclass_fields__}
    fields = [(k, float, field() if x is None else field(default=x)) for k, x in own.items()]
    return make_dataclass("Parameters", fields, bases=(base,), frozen=True, kw_only=True)


@dataclass(frozen=True, eq=False)
class FunctionScaling:
    """The relation y = function(ln M) + Normal(0, scatter), with a row for each redshift in `z`."""

    function: Callable[[Array], Array]
    z: Array
    scatter: float

    def mean(self, ln_mass: ArrayLike) -> Array:
        """Return the mean y of haloes with these ln M. Where that is NaN they are never seen."""
        if isinstance(ln_mass, float):
            # The next node of the grid serves for one mass, and saves a call.
            return self._table[0][:, np.searchsorted(_LN_MASS, ln_mass), None]
        inside = np.atleast_2d(ln_mass).clip(_LN_MASS[0], _LN_MASS[-1])
        return np.fmax(self.function(inside), _LN_ZERO).clip(max=-_LN_ZERO)

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        """The mean y on the grid, held level wherever it fails to rise, and a mask of failures."""
        highest = np.maximum.accumulate(y := self.mean(_LN_MASS), axis=1)
        return highest, y[:, 1:] <= highest[:, :-1]

    def _require_rising(self, lowest: Array) -> None:
        """Refuse a relation that fails to rise at a mass whose signal may be above `lowest`."""
        highest, failed = self._table
        undefined = np.isnan(self.function(_LN_MASS[None]))
        if highest[:, _LN_MASS < _LN_HEAVIEST].max() == -_LN_ZERO:
            raise InputError(f"The relation reaches {-_LN_ZERO:g}. It must give ln of the signal.")
        # A failure at the start of the grid matters only if the first good value is needed.
        first = np.where(highest > _LN_ZERO, highest, -_LN_ZERO).min(axis=1, keepdims=True)
        at_start = undefined[:, :-1] | (first == -_LN_ZERO)
        level = np.where(at_start, np.maximum(highest[:, 1:], first), highest[:, 1:])
        matters = failed & (level > lowest) & (_LN_HEAVIEST - self.z > _LN_MASS[1:])
        if matters.any():
            row, column = np.argwhere(matters)[0]
            problem = "is NaN" if undefined[row, column + 1] else "does not rise with mass"
            raise OutOfRange(
                f"The relation {problem} at {math.exp(_LN_MASS[column + 1]):.3g} Msun and z = "
                f"{self.z[row, 0]:.3g}. It must give ln of a true signal that rises with the mass "
                "in Msun, wherever a halo could be detected."
            )

    def inverse(self, y: Array) -> tuple[Array, Array | float]:
        """Return the ln M whose mean is each y, and the slope dy/dln M there."""
        highest, failed = self._table
        if failed.any():
            self._require_rising(y.min(axis=-1, keepdims=True))
        # All the rows lie on one axis, so that one call interpolates them. So do the two results.
        apart, table = _APART * np.arange(len(highest))[:, None], np.empty(highest.shape, complex)
        table.real, table.imag[:, 1:-1] = _LN_MASS, (highest[:, 2:] - highest[:, :-2]) / 2
        table.imag[:, 0], table.imag[:, -1] = table.imag[:, 1], table.imag[:, -2]
        inside = np.minimum(np.maximum(y, highest[:, :1]), highest[:, -1:] - 1e-6)
        both = np.interp(inside + apart, (highest + apart).ravel(), table.ravel())
        ln_mass = np.where(y > highest[:, -1:], _LN_MASS[-1], both.real)
        return ln_mass, np.maximum(both.imag / (_LN_MASS[1] - _LN_MASS[0]), 1e-3)
