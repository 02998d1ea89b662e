"""A memory of recent results that does not stop its owner from being pickled."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Generic, TypeVar

Result = TypeVar("Result")


class RecentResults(Generic[Result]):
    """A function that remembers its last `size` results. A pickled copy starts with none.

    The arguments must be immutable. This package's own objects are compared by identity.
    """

    def __init__(self, function: Callable[..., Result], size: int) -> None:
        self._arguments = function, size
        self._cached = lru_cache(maxsize=size)(function)

    def __call__(self, *arguments: Hashable) -> Result:
        """Return the function's result, from memory if it is there."""
        return self._cached(*arguments)

    def __reduce__(self) -> tuple[type, tuple[Callable[..., Result], int]]:
        return type(self), self._arguments
