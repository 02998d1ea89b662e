"""The rule for an optional column that a table may hold under a name that we do not know.

Names differ without end, but values do not. So if a table lacks an optional column that would
change the result, and a column that is not used has values which it could have, the user must say
whether it is that column.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from .columns import PLACEHOLDERS, Columns

# A column is in doubt if this share of its values is in range, and some would matter by this much.
_MOST, _MATTERS = 0.9, 0.002


class Optional(NamedTuple):
    """What an optional column means, the range of its values, and the value taken without it.

    If `over` names another column, the range is that of the ratio to it.
    """

    meaning: str
    low: float
    high: float
    default: float = 0.0
    over: str | None = None


OPTIONAL = {
    "z_err": Optional("the error of the redshift", -0.45, 0.45),
    "mass_err": Optional("the error of the mass", 0.01, 0.6, over="mass"),
    "correlation": Optional("the correlation of the errors of mass and c", -1, 0),
    "depth": Optional(
        "the depth. A noise is no depth: give that as {noise: its_column}", 0, np.inf, 1
    ),
    "beta": Optional("how steeply false detections fall with the signal", 2, 8),
    "calibration": Optional("the factor that calibrates the shear", 0.8, 1.25, 1),
    "boost": Optional("the boost factor", 0.95, 3, 1),
}


def _could_be(table: Columns, label: str, column: Optional) -> bool:
    if column.over and column.over not in table:
        return False
    values, scale = table.readable(label), table.readable(column.over) if column.over else 1
    values = np.where(np.isin(values, PLACEHOLDERS), np.nan, values)
    values = values / np.where(scale, scale, np.nan)
    values = values[~np.isnan(values)]
    inside = values[(column.low < values) & (values < column.high)]
    matters = np.abs(inside - column.default) > _MATTERS
    return len(inside) >= _MOST * len(values) and bool(matters.any())


def require_no_stand_in(table: Columns, unused: Collection[str], lacking: Collection[str]) -> None:
    """Refuse a table in which one of the `unused` columns could be one that is `lacking`."""
    for key in lacking:
        if doubtful := [label for label in unused if _could_be(table, label, OPTIONAL[key])]:
            raise InputError(
                f"{table.path} has no column {key}, but {' or '.join(doubtful)} could be "
                f"{OPTIONAL[key].meaning}. That would change the result. If it is, map it in this "
                f"table's option for columns, as in {{{key}: {doubtful[0]}}}. If not, write "
                f"{{{key}: null}} there."
            )
