"""The form in which every likelihood says how well its model fits."""

import math
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from .numerics.arrays import ArrayLike

Cell: TypeAlias = str | float | None
"""One entry of a table. None is a blank."""

Row: TypeAlias = dict[str, Cell]


class Check(NamedTuple):
    """One test of a model, with what was seen and expected. A p-value that cannot be had is NaN."""

    name: str
    p_value: float
    seen: float | None = None
    expected: float | None = None

    def row(self) -> Row:
        """Return the test as a row of a table."""
        p_value = None if math.isnan(self.p_value) else float(self.p_value)
        return {"test": self.name, "seen": self.seen, "expected": self.expected, "p-value": p_value}


class Checks(NamedTuple):
    """The `tests` of one likelihood, and a table of its `clusters`."""

    tests: list[Check]
    clusters: list[Row]


def as_rows(columns: Mapping[str, ArrayLike]) -> list[Row]:
    """Turn columns of equal length into rows of plain values, with None in place of NaN."""
    rows = zip(*(np.asarray(column, object).tolist() for column in columns.values()), strict=True)
    return [
        {key: x if x == x else None for key, x in zip(columns, row, strict=True)} for row in rows
    ]
