"""Array types, and the read-only arrays that make our objects immutable."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike as ArrayLike
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
LN_ROOT_TWO_PI = float(np.log(2 * np.pi) / 2)
# The elements in one piece of `in_chunks`, which is 64 KiB of floats.
_CHUNK = 8192


def read_only(array: Array) -> Array:
    """Lock an array against writing. No copy is made, so the caller must own the array."""
    array.flags.writeable = False
    return array


def widened(values: Array) -> Array:
    """Turn numbers into doubles, taking those in single precision for the decimals that they show.

    A single-precision 0.7 would otherwise become 0.69999999, and fall out of a window from 0.7.
    """
    result = wide = values.astype(float, copy=False)
    if values.dtype.kind == "f" and values.dtype.itemsize == 4:
        with np.errstate(all="ignore"):
            exponent = np.floor(np.log10(np.abs(wide)))
            for digits in (7, 6):
                # Only positive powers of ten are exact.
                shift = digits - 1 - exponent
                up, down = 10 ** shift.clip(min=0), 10 ** (-shift).clip(min=0)
                decimal = np.rint(wide * up / down) * down / up
                result = np.where(decimal.astype(values.dtype) == values, decimal, result)
    return result


def ln_sum(ln_values: Array, axis: int = 0) -> Array:
    """Compute ln of a sum from the finite logarithms of its terms, without overflow.

    On small arrays scipy's logsumexp is far slower.
    """
    peak = ln_values.max(axis=axis, keepdims=True)
    terms = ln_values - peak
    return np.log(np.exp(terms, out=terms).sum(axis=axis)) + peak.squeeze(axis)


def padded(arrays: Sequence[Array], mode: Literal["constant", "edge"] = "constant") -> Array:
    """Stack arrays along a new first axis, filling out the ends of small ones as np.pad does."""
    shape = tuple(np.max([array.shape for array in arrays], axis=0))

    def filled(array: Array) -> Array:
        return np.pad(array, [(0, n) for n in np.subtract(shape, array.shape)], mode)

    return np.array([array if array.shape == shape else filled(array) for array in arrays])


def in_chunks(function: Callable[..., Any], *arguments: Array) -> Any:
    """Apply an element-wise function to arrays that broadcast.

    Large inputs go through in pieces, whose temporaries then stay in the processor's cache.
    If the function returns several arrays of one shape, they lie along the first axis.
    """
    whole = np.broadcast(*arguments)
    if whole.size <= _CHUNK:
        return function(*arguments)
    pieces = np.nditer(arguments, ["external_loop", "buffered"], order="C", buffersize=_CHUNK)
    results = np.concatenate([np.array(function(*piece)) for piece in pieces], axis=-1)
    return results.reshape(results.shape[:-1] + whole.shape)
