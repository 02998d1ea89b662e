"""A function that a user gives as an option, whose further arguments are sampled parameters."""

import inspect
import pkgutil
import traceback
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .errors import InputError
from .numerics.arrays import Array

Function = Callable[..., object]


def _imported(option: str, text: str, python_path: str | None) -> object:
    from cobaya.tools import PythonPath, get_external_function

    try:
        with PythonPath(python_path or "."):
            if text.lstrip().startswith(("lambda ", "import_module(")):
                return get_external_function(text, option)
            return pkgutil.resolve_name(text)
    except Exception as error:
        raise InputError(
            f"{option}: {text} cannot be imported ({type(error).__name__}: {error}). Write "
            "my_module.my_function, for a file my_module.py in this folder or in `python_path`."
        ) from None


def as_written(option: object) -> object:
    """Return an option as YAML can hold it: a function becomes its import path, if it has one."""
    if inspect.isfunction(option) and "<" not in option.__qualname__:
        return f"{option.__module__}:{option.__qualname__}"
    return option


@dataclass(frozen=True)
class UserFunction:
    """A user's `function`, and the `option` by which messages know it. Make one with `of`.

    `parameters` pairs each of its sampled arguments with its default, or with None. `asked` names
    the optional inputs that it takes.
    """

    option: str
    function: Function
    parameters: tuple[tuple[str, float | None], ...]
    asked: tuple[str, ...]

    @classmethod
    def of(
        cls,
        option: str,
        given: object,
        inputs: tuple[str, ...],
        offered: Collection[str] = (),
        python_path: str | None = None,
    ) -> "UserFunction":
        """Take a function or its import path. It is given `inputs`, and any that are `offered`."""
        if isinstance(given, UserFunction):
            return given
        function = _imported(option, given, python_path) if isinstance(given, str) else given
        arguments = [*inspect.signature(function).parameters.values()] if callable(function) else []
        named = [x for x in arguments if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)]
        misplaced = any(
            x.name in inputs and x.name != y for x, y in zip(named, inputs, strict=False)
        )
        if not callable(function) or len(named) < max(len(inputs), len(arguments)) or misplaced:
            raise InputError(
                f"{option} must be a function ({', '.join(inputs)}, ...) that names each of its "
                f"arguments, or the import path of one, and not {given!r}."
            )
        # An argument whose default is no number, such as a table, is left to that default.
        parameters = tuple(
            (x.name, x.default if isinstance(x.default, float | int) else None)
            for x in named[len(inputs) :]
            if x.name not in offered
            and (x.default is x.empty or isinstance(x.default, float | int))
        )
        return cls(option, function, parameters, tuple(x.name for x in named if x.name in offered))

    @property
    def source_files(self) -> list[Path]:
        """The file that defines it, if there is one, which must not change along a chain."""
        path = Path(getattr(getattr(self.function, "__code__", None), "co_filename", ""))
        return [path] if path.is_file() else []

    def __call__(
        self, shape: tuple[int, ...], values: Mapping[str, object], *inputs: object
    ) -> Array:
        """Return its result with this `shape`. `values` holds its parameters, and may hold more."""
        keywords = {name: values[name] for name in (*dict(self.parameters), *self.asked)}
        try:
            # It is also asked for masses that do not matter, where it may overflow.
            with np.errstate(all="ignore"):
                result = np.asarray(self.function(*inputs, **keywords), float)
        except InputError:
            raise
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            place = frames[min(1, len(frames) - 1)]
            raise InputError(
                f"{self.option} failed at line {place.lineno} of {Path(place.filename).name}, with "
                f"{type(error).__name__}: {error}. It must take arrays that broadcast, over the "
                "whole range of the models, and return one array."
            ) from error
        fits = all(x in (1, y) for x, y in zip(result.shape, shape, strict=False))
        if result.ndim and not (result.ndim == len(shape) and fits):
            raise InputError(
                f"{self.option} returned the shape {result.shape}, but its arguments broadcast to "
                f"{shape}. It must return one number for each halo."
            )
        return np.broadcast_to(result, shape)
