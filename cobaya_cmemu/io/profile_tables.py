"""The table of one or more lensing profiles, as users, dsigma and CLMM write it."""

import re
from contextlib import closing
from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..files import FilePath, existing_file
from ..numerics.arrays import Array, ArrayLike
from . import units
from .columns import PLACEHOLDERS, Columns, normalised
from .tables import ColumnNames, read_pieces, read_table

RADII = ("radius", "radius_low", "radius_high")
_STATED = re.compile(r"(?im)\bcomoving\W{1,4}(true|t|yes|1|false|f|no|0)\b")


def is_first(keys: ArrayLike) -> Array:
    """Say which keys repeat no earlier one."""
    return np.isin(np.arange(np.size(keys)), np.unique(keys, return_index=True)[1])


def read_profiles(path: FilePath, signal: str, with_errors: bool, columns: ColumnNames) -> Columns:
    """Read a row for each radius, with the column `signal`, and give any bare bins a radius."""
    required = (signal, *(f"{signal}_err",) * with_errors)
    optional = ("name", *RADII, "boost", "n_pairs", f"{signal}_err")
    file = existing_file(path, "table")
    with closing(read_pieces(file, required, optional, columns=columns)) as pieces:
        found = next(pieces).labels
    if "n_pairs" in found and found[signal] != "ds_raw":
        # These are the tables of dsigma and CLMM, whose final signal needs no boost.
        if found[signal] == "ds" and found.get("boost") == "b":
            raise InputError(
                f"{path}: dsigma's column ds already holds the boost b, which would count twice. "
                "Remove boost from profile_columns."
            )
        columns = {**({} if "boost" in found else {"boost": None}), **(columns or {})}
    table = read_table(path, required, optional, columns=columns)
    if ("radius_low" in table) != ("radius_high" in table):
        raise InputError(f"{table.path} needs both radius_low and radius_high, or neither.")
    if "radius" not in table and "radius_low" not in table:
        raise InputError(
            f"{table.path} has no column radius, nor radius_low and radius_high. Rename one, or "
            "map it with `profile_columns`."
        )
    if "name" in table:
        table.require(table.text("name") != "", "name", "is missing. Fill it in.")
    return table


def from_dsigma(table: Columns) -> bool:
    """Say whether dsigma wrote a table."""
    label = normalised(table.labels.get("delta_sigma", ""))
    return "n_pairs" in table and label in ("ds", "ds_raw")


def in_radius_unit(table: Columns, unit: str, comoving: bool | None) -> Columns:
    """Check a table's radii against the options, and give a bin that has no radius its middle."""
    said = " ".join([table.notes, *(table.labels.get(key, "") for key in RADII)]).lower()
    words = "comoving" in said, bool(re.search(r"\b(physical|proper)\b", said))
    if stated := _STATED.search(said):
        words = stated[1][0] in "ty1", stated[1][0] not in "ty1"
    if comoving is None and from_dsigma(table):
        raise InputError(
            f"{table.path} is from dsigma, whose Delta Sigma is comoving by default even in bins "
            "of angle. Add `comoving: true`, or `comoving: false` if you turned that off."
        )
    matters = "delta_sigma" in table or not units.radius_unit(unit).is_angle
    if matters and words == (not comoving, bool(comoving)):
        raise InputError(
            f"{table.path} says that it is {'physical' if comoving else 'comoving'}, but "
            f"the option comoving is {str(bool(comoving)).lower()}. Correct the option or the file."
        )
    if of_bins := re.search(r"(?im)^bin_units: (.+)$", table.notes):
        of_radii = dict.fromkeys(table.cells.keys() & RADII, of_bins[1])
        table = replace(table, units={**of_radii, **table.units})
    table = table.in_unit(unit, *RADII)
    if "radius" in table:
        return table
    low, high = table.positive("radius_low", or_zero=True), table.positive("radius_high")
    middle = np.where(low, np.sqrt(low * high), high / 2)
    return replace(table, cells={**table.cells, "radius": np.ma.array(middle)})


def _unsigned(table: Columns, key: str) -> Array:
    return np.strings.lstrip(np.strings.lower(table.text(key)), "+-")


def is_filled(table: Columns, signal: str) -> Array:
    """Say which bins hold a measurement. One source alone gives no error, and so none."""
    values = table.readable(signal)
    marked = np.isin(values, PLACEHOLDERS)
    # A shear of 0, or a Delta Sigma of -9, is a placeholder only if its error is one too.
    empty = marked & (values <= (-1 if signal == "shear" else -99))
    empty |= np.isin(_unsigned(table, signal), ("", "nan"))
    if (error := f"{signal}_err") in table:
        empty |= np.isin(_unsigned(table, error), ("nan", "inf", "infinity"))
        empty |= marked & ~(table.readable(error) > 0)
    return ~(empty | (table.readable("n_pairs") <= 1 if "n_pairs" in table else False))


def bin_edges(rows: Columns) -> Array | None:
    """Give the inner and outer radius of each row, if the table has them."""
    if "radius_low" not in rows:
        return None
    low, high = rows.positive("radius_low", or_zero=True), rows.positive("radius_high")
    radius = rows.positive("radius")
    inside = (low <= radius) & (radius <= high) & (low < high)
    rows.require(inside, "radius", "must lie between radius_low and radius_high, in the same unit.")
    return np.column_stack([low, high])
