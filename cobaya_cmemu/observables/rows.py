"""Where each cluster of a list came from, so that a message can point to it."""

from dataclasses import dataclass
from functools import cached_property
from unicodedata import normalize

import numpy as np

from ..errors import InputError
from ..numerics.arrays import Array, ArrayLike


def name_key(name: str) -> str:
    """Strip a name of its case and spaces, so that "Abell 1" and "ABELL1" are the same."""
    return "".join(normalize("NFKC", name).casefold().split())


@dataclass(frozen=True, eq=False)
class Rows:
    """The names of some clusters, and their places in a table.

    `origin` is what messages call the table, and `numbers` count its rows from 1 below the header.
    A cluster may have an empty name. `ra_dec` holds any positions in degrees, which may be NaN.
    """

    origin: str
    numbers: Array
    given_names: Array
    ra_dec: Array | None = None

    @classmethod
    def counting(
        cls, size: int, names: ArrayLike | None = None, origin: str = "the catalogue"
    ) -> "Rows":
        """Number some clusters that came from no file."""
        given = np.array("" if names is None else names).astype("T")
        given = np.where(np.ma.getmask(given if names is None else names), "", given)
        return cls(origin, 1 + np.arange(size), np.broadcast_to(given, size))

    @property
    def names(self) -> list[str]:
        """Each cluster's name. One that has none is called by its row."""
        pairs = zip(self.given_names.tolist(), self.numbers.tolist(), strict=True)
        return [name or f"row {number}" for name, number in pairs]

    @cached_property
    def keys(self) -> list[str]:
        """Each name without its case, spaces and underscores, in which catalogues differ."""
        spelling = str.maketrans({"_": "", "\N{MINUS SIGN}": "-"})
        return [name_key(name).translate(spelling) for name in self.given_names.tolist()]

    def take(self, which: Array) -> "Rows":
        """Return the rows at the numpy index `which`."""
        ra_dec = None if self.ra_dec is None else self.ra_dec[which]
        return Rows(self.origin, self.numbers[which], self.given_names[which], ra_dec)

    def label(self, index: int) -> str:
        """Say how messages refer to the row at an index, as in "row 2 (Abell 1689)"."""
        name = self.given_names[index]
        return f"row {self.numbers[index]}" + (f" ({name})" if name else "")

    def require(self, good: Array, problem: str) -> None:
        """Refuse the first row that is not `good`, with a sentence on the cause and the remedy."""
        if not np.all(good):
            raise InputError(f"{self.origin}, {self.label(int(np.argmin(good)))}: {problem}")
