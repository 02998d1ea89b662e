"""The columns of a user's table, and how their cells become numbers."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..numerics.arrays import Array, widened
from ..observables.rows import Rows
from ..observables.rows import name_key as name_key
from . import units

BLANKS = {"", "-", "--", "---", "\u2013", "\u2014", "...", "?", "na", "n/a", "#n/a", "null", "none"}
"""What text tables write for a missing value."""
_NINES = [-float("9" * whole + "." + "9" * part) for whole in range(1, 10) for part in range(7)]
PLACEHOLDERS = [0, -1, *_NINES, -(2**15), -(2**31), -(2**63), -1e30, -1.6375e30]
"""The numbers that catalogues write in place of a missing value, such as -99.9."""
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")
_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_SIDE = re.compile("_(plus|minus)$")
# A halo finder numbers its columns, as in mvir(10). Anything else in brackets may be a unit.
BRACKETS = re.compile(r"\(\d+\)$|\s+\((.*)\)$|\s*\[(.*)\]$")


def normalised(label: str) -> str:
    """Strip a column's name of its case, spacing and unit, so "Mass Err [Msun]" is "mass_err"."""
    return re.sub(r"[\s_-]+", "_", BRACKETS.sub("", label.strip())).casefold()


@dataclass(frozen=True, eq=False)
class Columns:
    """Some rows and columns of a user's table.

    `cells` holds the columns under our names, as text or as masked arrays of the file's own type,
    and `labels` the file's names for them. `rows` counts from 1 below the header. `units` holds
    those that the file states and `in_unit` has not yet checked. `notes` are the comments at the
    top of a text file, and `decimal_commas` says whether the table writes 0,35 for 0.35.
    """

    path: Path
    cells: Mapping[str, Array]
    rows: Array
    labels: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    notes: str = ""
    decimal_commas: bool = False

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, key: str) -> bool:
        return key in self.cells

    def with_decimal_mark(self) -> "Columns":
        """Take the table's commas as decimal if some cell, such as 0,35, allows nothing else."""
        texts = (x for key, x in self.cells.items() if x.dtype.kind == "T" and key != "name")
        with_commas = (cell for text in texts for cell in text[np.strings.find(text, ",") >= 0])
        decimal = (_DECIMAL_COMMA.fullmatch(x) and not _THOUSANDS.fullmatch(x) for x in with_commas)
        return replace(self, decimal_commas=any(decimal))

    def in_unit(self, unit: str | None, *keys: str) -> "Columns":
        """Check that any stated units of some columns, and of their two sides, agree with `unit`.

        A column that has a unit cannot be read until then. None allows any unit.
        """
        checked = [key for key in self.units if {key, _SIDE.sub("", key)} & set(keys)]
        for key in checked:
            if unit is not None and not units.agree(self.units[key], unit):
                raise InputError(
                    f"{self.path}: the column {self.labels[key]} is in {self.units[key]!r}, but "
                    f"would be read {f'in {unit!r}' if unit else 'as a plain number'}. Correct "
                    "the option or the file, and undo any logarithm."
                )
        return replace(self, units={k: x for k, x in self.units.items() if k not in checked})

    def take(self, which: Array) -> "Columns":
        """Return the rows at the numpy index `which`."""
        cells = {key: column[which] for key, column in self.cells.items()}
        return replace(self, cells=cells, rows=self.rows[which])

    @property
    def listing(self) -> Rows:
        """The rows' numbers and names, without their cells."""
        names = self.text("name") if "name" in self else np.full(len(self), "", dtype="T")
        return Rows(str(self.path), self.rows, names)

    @property
    def located(self) -> Rows:
        """The `listing`, with whatever positions can be read from any columns ra and dec."""
        if not ("ra" in self and "dec" in self):
            return self.listing
        ra_dec = np.column_stack([self._degrees("ra", "hourangle"), self._degrees("dec", "deg")])
        return replace(self.listing, ra_dec=np.where(abs(ra_dec[:, 1:]) <= 90, ra_dec, np.nan))

    def _degrees(self, key: str, sexagesimal_unit: str) -> Array:
        values = self.readable(key)
        if key not in self.units and not np.isnan(values).any():
            return values
        from astropy.coordinates import Angle

        def angle(value: str | float, unit: str) -> float:
            try:
                return Angle(value, unit).deg
            except (ValueError, TypeError):
                return np.nan

        values = values * angle(1, self.units.get(key, "deg"))
        if self.cells[key].dtype.kind == "T":
            for row in np.flatnonzero(np.isnan(values)):
                values[row] = angle(self.cells[key][row], sexagesimal_unit)
        return values

    def readable(self, key: str) -> Array:
        """Read a column that we only glance at, with NaN for each cell that is not a number."""
        column = self.cells[key]
        if column.dtype.kind == "T":
            cells = (cell.replace("\N{MINUS SIGN}", "-").lower() for cell in column.tolist())
            values = np.fromiter(map(_to_float, cells), float, len(column))
        elif column.dtype.kind in "iuf":
            values = np.where(np.ma.getmaskarray(column), np.nan, np.asarray(column, float))
        else:
            values = np.full(len(column), np.nan)
        return np.where(np.isfinite(values), values, np.nan)

    def of_rows(self, rows: Rows) -> "Columns":
        """Return the rows that remain in a selection from `listing`, in its order."""
        return self.take(np.searchsorted(self.rows, rows.numbers))

    def label(self, index: int) -> str:
        """Say how messages refer to the row at an index, as in "row 2 (Abell 1689)"."""
        return self.take(np.array([index])).listing.label(0)

    def require(self, good: Array, key: str, problem: str) -> None:
        """Refuse the first row that is not `good`. The `problem` ends a sentence about its cell."""
        if not np.all(good):
            index = int(np.argmin(good))
            cell = str(self.cells[key][index])
            raise InputError(f"{self.path}, {self.label(index)}: {key} = {cell!r} {problem}")

    def text(self, key: str) -> Array:
        """Read a column as strings, which are empty where the file marks a missing value."""
        column = self.cells[key]
        cells = np.asarray(column).astype("T").tolist()
        if column.dtype.kind == "f":
            cells = [cell.removesuffix(".0") for cell in cells]
        pairs = zip(cells, np.ma.getmaskarray(column).tolist(), strict=True)
        return np.array(["" if gap or x.lower() in BLANKS else x for x, gap in pairs], dtype="T")

    def numbers(self, key: str, *, blank_ok: bool = False) -> Array:
        """Read a column as finite floats. With `blank_ok`, a blank cell becomes NaN.

        A cell whose decimal mark is in doubt is refused, and so is a unit that is unchecked.
        """
        column = (self.in_unit("", key) if self.units else self).cells[key]
        if column.dtype.kind == "T":
            values, blank = self._parse(key)
        else:
            blank = np.ma.getmaskarray(column)
            values = np.where(blank, np.nan, widened(np.asarray(column)))
        # A value that was once in single precision, such as 0.699999988079071, means 0.7 still.
        single = values.clip(-1e38, 1e38).astype("f4")
        once = (np.abs(single - values) < 1e-14 * np.abs(values)) & (values != np.rint(values))
        values[once] = widened(single[once])
        readable = blank | np.isfinite(values)
        self.require(readable, key, "is not a finite number. Correct it, or remove the row.")
        self.require(blank_ok | ~blank, key, "is missing. Fill it in, or remove the row.")
        return values

    def positive(self, key: str, *, or_zero: bool = False) -> Array:
        """Read a column of positive numbers."""
        values = self.numbers(key)
        wanted = "zero or positive" if or_zero else "positive"
        self.require(values >= 0 if or_zero else values > 0, key, f"must be {wanted}. Correct it.")
        return values

    def measured(self, key: str) -> Array:
        """Read a positive quantity, with NaN for a blank or a placeholder such as 0 or -99.9."""
        values = self.numbers(key, blank_ok=True)
        values = np.where(np.isin(values, PLACEHOLDERS), np.nan, values)
        self.require(~(values < 0), key, "is negative. Correct it, or leave it blank if unknown.")
        return values

    def has_error(self, key: str) -> bool:
        """Say whether `error` has anything to read."""
        return key in self or f"{key}_plus" in self or f"{key}_minus" in self

    def error_sides(self, key: str) -> Array:
        """Read an error from its one column, or from `key`_plus and `key`_minus, as (2, row).

        The upper side is first. The file may give the lower side either sign.
        """
        if key in self:
            return np.tile(self.positive(key, or_zero=True), (2, 1))
        if f"{key}_plus" not in self or f"{key}_minus" not in self:
            raise InputError(f"{self.path} needs {key}, or both {key}_plus and {key}_minus.")
        plus, minus = self.positive(f"{key}_plus", or_zero=True), self.numbers(f"{key}_minus")
        # A lower side of -1 or -9 can be real, unless it dwarfs the upper.
        real = ~np.isin(minus, PLACEHOLDERS) | (-minus <= 10 * plus)
        self.require(real, f"{key}_minus", "is a placeholder. Fill it in, or remove the row.")
        return np.array([plus, np.abs(minus)])

    def error(self, key: str) -> Array:
        """Read an error as the mean of its `error_sides`."""
        return self.error_sides(key).mean(axis=0)

    def _parse(self, key: str) -> tuple[Array, Array]:
        text = self.cells[key]
        # 1,234 among decimal points, and 1.234 among decimal commas, may group thousands.
        doubtful = np.strings.find(text, "." if self.decimal_commas else ",") >= 0
        self.require(
            ~doubtful | (text == "..."),
            key,
            "has a comma or point that may be a decimal mark or may group thousands. "
            "Write every number with a decimal point, and no grouping.",
        )
        try:
            return text.astype(float), np.zeros(len(text), dtype=bool)
        except ValueError:
            cells = [cell.replace("\N{MINUS SIGN}", "-").lower() for cell in text.tolist()]
            return np.array(list(map(_to_float, cells))), np.array([x in BLANKS for x in cells])


def _to_float(cell: str) -> float:
    """Read a number that may have a decimal comma, or Fortran's exponent, as in 1.35d15."""
    try:
        return float(cell.replace(",", ".").replace("d", "e"))
    except ValueError:
        return np.nan
