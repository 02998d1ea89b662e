"""The errors that users can cause, and the checks that raise them."""

import logging
import math
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from numbers import Integral, Real
from typing import TypeAlias

import numpy as np

from .numerics.arrays import Array, ArrayLike, widened

Range: TypeAlias = tuple[float, float]
LOG = logging.getLogger("cmemu")

# Lets a value that is on a bound, but went through a logarithm or a unit change, count as inside.
_ROUNDING = 1e-9


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy."""


class OutOfRange(InputError):
    """A value for which a model makes no prediction."""


class Meaningless(OutOfRange):
    """A value such as a negative scale. No posterior loses anything by leaving it out."""

    def __init__(self, parameter: str, value: float, bounds: Range = (0, math.inf)) -> None:
        super().__init__(parameter, value, bounds)
        self.parameter, self.value, self.bounds = parameter, value, bounds

    def __str__(self) -> str:
        low, high = self.bounds
        end = "upwards" if high == math.inf else f"to {high:g}"
        return f"{self.parameter} = {self.value:.6g} is outside its range, from {low:g} {end}."


def _is_within(smallest: float, largest: float, bounds: Range) -> bool:
    low, high = bounds
    return low - _ROUNDING * abs(low) <= smallest and largest <= high + _ROUNDING * abs(high)


def _out_of_range(name: str, value: float, bounds: Range, model: str) -> InputError:
    if math.isnan(value):
        return InputError(f"{name} is NaN; give a number.")
    message = f"{name} = {value:.6g} is outside the range of {model}, "
    message += f"{bounds[0]:.6g} to {bounds[1]:.6g}."
    # No halo is this light, but log10 M, or a mass in units of 1e14 Msun, is.
    if name == "mass" and 0 < value < 1e4:
        message += " Masses are in Msun: this looks like a log mass, or lacks a factor like 1e14."
    return OutOfRange(message)


def _require_plain(name: str, values: object) -> None:
    if isinstance(values, list | tuple):
        for each in values:
            if not isinstance(each, float | int):
                _require_plain(name, each)
    unit = str(getattr(values, "unit", None) or getattr(values, "units", None) or "")
    if unit not in ("", "dimensionless"):
        raise InputError(
            f"{name} has a unit, {unit}. Give plain numbers, in Msun or Mpc, with .to_value "
            "(for a table's column, .quantity.to_value)."
        )
    mask = getattr(values, "mask", None)
    if isinstance(mask, np.ndarray | np.bool_) and mask.any():
        raise InputError(f"{name} has masked values. Leave them out, or fill them in.")


def as_floats(name: str, values: ArrayLike) -> Array:
    """Turn a caller's argument into doubles. Refuse a unit or a mask, which numpy would drop."""
    if type(values) not in (np.ndarray, float):
        _require_plain(name, values)
    try:
        return widened(np.asarray(values))
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a number, not {values!r}.") from None


def within(name: str, values: ArrayLike, bounds: Range, model: str) -> Array:
    """Give values as floats, or raise `OutOfRange` if one is outside the `bounds` of a `model`.

    Both bounds are allowed. NaN, and whatever `as_floats` refuses, raises a plain `InputError`.
    """
    array = as_floats(name, values)
    if array.size:
        smallest, largest = float(array.min()), float(array.max())
        if not _is_within(smallest, largest, bounds):
            culprit = largest if _is_within(smallest, smallest, bounds) else smallest
            raise _out_of_range(name, culprit, bounds, model)
    return array


def require_attributes_within(holder: object, ranges: Mapping[str, Range], model: str) -> None:
    """Check the attributes of an object, usually a `Cosmology`, against a model's ranges."""
    for name, bounds in ranges.items():
        value = getattr(holder, name)
        if not (bounds[0] <= value <= bounds[1] or _is_within(value, value, bounds)):
            raise _out_of_range(name, value, bounds, model)


def positive(name: str, values: ArrayLike, *, or_zero: bool = False) -> Array:
    """Give values as floats, after checking that they are finite and positive."""
    array = as_floats(name, values)
    good = np.isfinite(array) & ((array >= 0) if or_zero else (array > 0))
    if not good.all():
        wanted = "zero or positive" if or_zero else "positive"
        raise InputError(f"{name} must be finite and {wanted}, not {array[~good].flat[0]:.6g}.")
    return array


def number(name: str, value: object) -> float:
    """Check that a value is one finite number. True and false do not count as numbers."""
    if isinstance(value, (float, Real)) and not isinstance(value, bool) and math.isfinite(value):
        return float(widened(np.asarray(value)) if isinstance(value, np.float32) else value)
    raise InputError(f"{name} must be a finite number, not {value!r}.")


def boolean(name: str, value: object) -> bool:
    """Check that a value is true or false, since Python would take any other word for true."""
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {value!r}.")
    return value


def count(name: str, value: object, least: int = 1) -> int:
    """Check that a value is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    """Check that a value is one of some names. The error lists them, and suggests the closest."""
    if isinstance(value, str) and value in choices:
        return value
    close = get_close_matches(str(value), list(choices), n=1)
    hint = f" Did you mean {close[0]}?" if close else ""
    raise InputError(f"Unknown {name} {value!r}. Choose from: {', '.join(choices)}.{hint}")


def positive_parameter(name: str, value: float, *, or_zero: bool = False) -> float:
    """Check that a sampled parameter is positive, or raise `Meaningless`, an `OutOfRange`."""
    if not (number(name, value) > 0 or (or_zero and value == 0)):
        raise Meaningless(name, value)
    return value
