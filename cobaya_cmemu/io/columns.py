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
    """Strip a column's name of its case, its style of spacing and any trailing unit in brackets.

    Parameters
    ----------
    label : str
        As the header has it.

    Returns
    -------
    str
        Such as "mass_err" for "Mass Err [Msun]".
    """
    return re.sub(r"[\s_-]+", "_", BRACKETS.sub("", label.strip())).casefold()


@dataclass(frozen=True, eq=False)
class Columns:
    """Some rows and columns of a user's table.

    Attributes
    ----------
    path : Path
        The file, for messages.
    cells : mapping
        The columns under our names. Each is text, or a masked array of the file's own type.
    rows : ndarray of int, shape (row,)
        The number of each row in the file, counting from 1 below the header.
    labels : mapping
        The file's name for each column.
    units : mapping
        The units that the file states, and that `in_unit` has not yet checked.
    notes : str
        The comments at the top of a text file.
    decimal_commas : bool
        Whether the table writes 0,35 for 0.35.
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
        """Check the units that the file states. A column that has one cannot be read until then.

        Parameters
        ----------
        unit : str or None
            The unit that the numbers will be taken in. None allows any.
        *keys : str
            Our names for the columns. Each includes its two sides, `key`_plus and `key`_minus.

        Returns
        -------
        Columns

        Raises
        ------
        InputError
            If the file states another unit. The message quotes both.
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
        """Keep some of the rows.

        Parameters
        ----------
        which : ndarray of int or bool
            A numpy index.

        Returns
        -------
        Columns
        """
        cells = {key: column[which] for key, column in self.cells.items()}
        return replace(self, cells=cells, rows=self.rows[which])

    @property
    def listing(self) -> Rows:
        """The rows' numbers and names, without their cells."""
        names = self.text("name") if "name" in self else np.full(len(self), "", dtype="T")
        return Rows(str(self.path), self.rows, names)

    @property
    def located(self) -> Rows:
        """The `listing`, with the positions in any columns ra and dec."""
        try:
            ra_dec = np.column_stack(
                [self._degrees("ra", "hourangle"), self._degrees("dec", "deg")]
            )
        except (KeyError, ValueError):
            # Positions only help to match clusters, so a table may lack them or use these names.
            return self.listing
        return replace(self.listing, ra_dec=np.where(abs(ra_dec[:, 1:]) <= 90, ra_dec, np.nan))

    def _degrees(self, key: str, sexagesimal_unit: str) -> Array:
        try:
            values = self.in_unit(None, key).numbers(key, blank_ok=True)
            if key not in self.units:
                return values
            angles, unit = values, self.units[key]
        except InputError:
            cells = self.text(key).tolist()
            angles, unit = np.array([cell or "0" for cell in cells]), sexagesimal_unit
            values = np.where([cell == "" for cell in cells], np.nan, 0)
        from astropy.coordinates import Angle

        return Angle(angles, unit).deg + 0 * values

    def of_rows(self, rows: Rows) -> "Columns":
        """Keep the rows that remain in a selection from `listing`.

        Parameters
        ----------
        rows : Rows
            The selection, whose order the result takes.

        Returns
        -------
        Columns
        """
        return self.take(np.searchsorted(self.rows, rows.numbers))

    def label(self, index: int) -> str:
        """Say how messages refer to a row.

        Parameters
        ----------
        index : int
            Its place among these rows, from 0.

        Returns
        -------
        str
            Such as "row 2 (Abell 1689)".
        """
        return self.take(np.array([index])).listing.label(0)

    def require(self, good: Array, key: str, problem: str) -> None:
        """Refuse the first row that fails a check, and quote its cell.

        Parameters
        ----------
        good : ndarray of bool, shape (row,)
            Which rows pass.
        key : str
            Our name for the column.
        problem : str
            The rest of a sentence about the cell, with the remedy.

        Raises
        ------
        InputError
            If any row fails.
        """
        if not np.all(good):
            index = int(np.argmin(good))
            cell = str(self.cells[key][index])
            raise InputError(f"{self.path}, {self.label(index)}: {key} = {cell!r} {problem}")

    def text(self, key: str) -> Array:
        """Read a column as strings.

        Parameters
        ----------
        key : str
            Our name for the column.

        Returns
        -------
        ndarray of str, shape (row,)
            It is empty for a missing value, however the file marks that.
        """
        column = self.cells[key]
        cells = np.asarray(column).astype("T").tolist()
        if column.dtype.kind == "f":
            cells = [cell.removesuffix(".0") for cell in cells]
        pairs = zip(cells, np.ma.getmaskarray(column).tolist(), strict=True)
        return np.array(["" if gap or x.lower() in BLANKS else x for x, gap in pairs], dtype="T")

    def numbers(self, key: str, *, blank_ok: bool = False) -> Array:
        """Read a column as finite floats.

        Parameters
        ----------
        key : str
            Our name for the column.
        blank_ok : bool
            Whether blank cells are allowed. They become NaN.

        Returns
        -------
        ndarray, shape (row,)

        Raises
        ------
        InputError
            If a cell is not a finite number, its decimal mark is in doubt, or the column has a
            unit that `in_unit` has not checked.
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
        """Read a column of positive numbers.

        Parameters
        ----------
        key : str
            Our name for the column.
        or_zero : bool
            Whether zero is allowed too.

        Returns
        -------
        ndarray, shape (row,)

        Raises
        ------
        InputError
            If a cell is anything else.
        """
        values = self.numbers(key)
        wanted = "zero or positive" if or_zero else "positive"
        self.require(values >= 0 if or_zero else values > 0, key, f"must be {wanted}. Correct it.")
        return values

    def measured(self, key: str) -> Array:
        """Read a positive quantity that some rows may lack.

        Parameters
        ----------
        key : str
            Our name for the column.

        Returns
        -------
        ndarray, shape (row,)
            It has NaN for a blank, and for a placeholder such as 0, -1 or -99.9.

        Raises
        ------
        InputError
            If any other cell is negative, or is not a number.
        """
        values = self.numbers(key, blank_ok=True)
        values = np.where(np.isin(values, PLACEHOLDERS), np.nan, values)
        self.require(~(values < 0), key, "is negative. Correct it, or leave it blank if unknown.")
        return values

    def has_error(self, key: str) -> bool:
        """Say whether `error` has anything to read.

        Parameters
        ----------
        key : str
            Our name for the column.

        Returns
        -------
        bool
        """
        return key in self or f"{key}_plus" in self or f"{key}_minus" in self

    def error_sides(self, key: str) -> Array:
        """Read an error from its one column, or from the two, `key`_plus and `key`_minus.

        Parameters
        ----------
        key : str
            Our name for the column.

        Returns
        -------
        ndarray, shape (2, row)
            The upper side and then the lower. Neither is negative.

        Raises
        ------
        InputError
            If a cell is missing or negative. Only the lower side may have either sign.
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
        """Read an error as the mean of its `error_sides`.

        Parameters
        ----------
        key : str
            Our name for the column.

        Returns
        -------
        ndarray, shape (row,)
        """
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
