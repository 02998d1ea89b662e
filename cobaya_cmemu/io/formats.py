"""From a file to labelled columns, each with its own type, mask and unit.

astropy reads astronomy's formats, h5py reads HDF5, and pandas reads text.
"""

import io
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TextIO, TypeAlias

import numpy as np

from ..errors import InputError
from ..files import file_and_table
from ..numerics.arrays import Array
from .columns import normalised

if TYPE_CHECKING:
    import h5py
    import pandas as pd
    from astropy.table import Column

_Column: TypeAlias = "Column | h5py.Dataset"

_SUFFIXES = {
    "FITS": "fits fit fts",
    "VOTable": "vot votable xml",
    "HDF5": "h5 hdf5 hdf he5",
    "Excel": "xlsx xls xlsm",
    "OpenDocument": "ods",
    "Parquet": "parquet pq",
    "LaTeX": "tex",
    "NumPy": "npy npz",
    "zip": "zip",
}
# What marks each of astropy's text formats, at the top of a file.
_MARKS = {
    "ecsv": r"\A# %ECSV",
    "cds": "Byte-by-byte Description",
    "ipac": r"(?im)^\|.*\n(\|[ -]*(char|double|float|real|int|long|date|[cdfril])[ -]*)+\|\s*$",
}
_COMPRESSED = re.compile(r"\.(gz|bz2|xz)$")
_WHITESPACE = r"\s+"
# How many characters at the top of a file are searched for its header.
_TOP = 2**18
# Empty rows, rules and comments. A spreadsheet's error, such as #DIV/0!, starts no comment.
_NO_ROW = re.compile(r'[\s,;|"+=:-]*$|\s*#(?!(DIV/0!|N/A|VALUE!|REF!|NAME\?|NUM!|NULL!))')
# pandas cannot tell this from a row that is a cell short.
_EMPTY_LAST_CELL = re.compile(r'(?m)""(?<=\s"")(?=[ \t]*$)')
_NUMBER = re.compile(r"(?i)(^|[\t;|]) *[-+]?[\d.,]+([ed][-+]?\d+)? *($|[\t;|])")
_RULE = re.compile(r"[# ]*[-=]+( +[-=]+)+\s*")
_DECIMAL = re.compile(r"\d[.,e]\d")
_UNIT = re.compile(r"(?i)m_?sun|solmass|mpc\b|kpc\b|arcmin")
# The sizes of the pieces in which binary tables and text are read.
_ROWS, _CHARACTERS = 2**19, 2**24


class RawTable(NamedTuple):
    """An open table, with the label and the unit of each column.

    Given the indices of some columns, `pieces` yields their cells for each run of rows, at least
    once. Text is an array of strings, and any other column is a masked array. `notes` holds the
    metadata, or the comments at the top of a text file.
    """

    labels: list[str]
    units: list[str]
    pieces: Callable[[list[int]], Iterator[list[Array]]]
    notes: str = ""


@contextmanager
def open_text(path: Path) -> Iterator[io.TextIOWrapper]:
    """Open UTF-8 text, which may be compressed, and may have a byte-order mark."""
    from astropy.utils.data import get_readable_fileobj

    try:
        with get_readable_fileobj(path, encoding="binary") as stream:
            yield io.TextIOWrapper(stream, "utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8", or as FITS.') from None


@contextmanager
def open_table(path: Path, wanted: Collection[str]) -> Iterator[RawTable]:
    """Open a table of any format. A text header is recognised by the normalised names `wanted`."""
    file, choice = file_and_table(path)
    suffix = _COMPRESSED.sub("", file.name.lower()).rpartition(".")[2]
    form = next((name for name, each in _SUFFIXES.items() if suffix in each.split()), "text")
    readers = {"FITS": _fits, "VOTable": _votable, "HDF5": _hdf5}
    if form not in (*readers, "text"):
        raise InputError(f"{file} is in the {form} format, which is not read. Save it as CSV.")
    if choice and form == "text":
        raise InputError(f"{file} is text, which holds one table. Remove [{choice}].")
    try:
        with ExitStack() as stack:
            # Real catalogues are full of units and keywords that astropy would warn about.
            with warnings.catch_warnings(action="ignore"):
                read = readers.get(form)
                table = _binary(read(file, choice, stack)) if read else _text(file, wanted, stack)
            yield table
    except InputError:
        raise
    except ModuleNotFoundError as error:
        raise InputError(f"To read {file}, run: pip install {error.name}") from None
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{file} is damaged, or is not a {form} table ({reason}). Copy or export it again."
        ) from None


def _chosen(file: Path, choice: str, names: Mapping[int, str]) -> int:
    """Give the number of the table that the user chose, or of the only one."""
    key = choice.strip("/").casefold()
    found = [n for n, name in names.items() if not choice or key in (str(n), name.casefold())]
    if len(found) != 1:
        listed = ", ".join(f"[{number}] {name}".strip() for number, name in names.items())
        raise InputError(
            f"{file} holds {len(names)} tables: {listed or 'none'}. Choose one by its number or "
            f"its name, as in {file.name}[{min(names, default=1)}]."
        )
    return found[0]


def _fits(file: Path, choice: str, stack: ExitStack) -> Mapping[str, _Column]:
    from astropy.io import fits
    from astropy.table import Column, Table

    hdus = stack.enter_context(fits.open(file, character_as_bytes=True))
    names = {number: hdu.name for number, hdu in enumerate(hdus) if "TFIELDS" in hdu.header}
    hdu = hdus[_chosen(file, choice, names)]
    # astropy takes an undefined logical for false, and overlooks some nulls among numbers.
    stored, nulls = hdu.data.view(np.ndarray), {}
    for column in hdu.columns:
        # Otherwise astropy would copy each column into memory as the file closes.
        stack.callback(delattr, column, "array")
        cells = stored[column.name]
        if isinstance(hdu, fits.TableHDU):
            nulls[column.name] = np.isin(np.strings.strip(cells), [b"", f"{column.null}".encode()])
        elif column.format.endswith("L") or column.null is not None:
            nulls[column.name] = cells == (column.null or 0)
    if isinstance(hdu, fits.TableHDU):
        table = Table([Column(hdu.data[x.name], x.name, unit=x.unit) for x in hdu.columns])
    else:
        table = Table.read(hdu, mask_invalid=False)
    for name in nulls.keys() & table.colnames:
        mask = nulls[name] | np.ma.getmask(table[name])
        table[name] = table.MaskedColumn(table[name], mask=mask, copy=False)
    return table


def _votable(file: Path, choice: str, stack: ExitStack) -> Mapping[str, _Column]:
    from astropy.io import votable

    tables = dict(enumerate(votable.parse(str(file), unit_format="generic").iter_tables(), 1))
    names = {number: table.name or table.ID or "" for number, table in tables.items()}
    return tables[_chosen(file, choice, names)].to_table(use_names_over_ids=True)


def _hdf5(file: Path, choice: str, stack: ExitStack) -> Mapping[str, _Column]:
    """Read a table that is a data set of records, or a group with a data set for each column."""
    import h5py
    from astropy.table import Table

    root, paths = stack.enter_context(h5py.File(file)), [""]
    tables: dict[str, dict[str, h5py.Dataset]] = {}
    root.visit(paths.append)
    for path in paths[1:]:
        group, _, name = path.rpartition("/")
        if getattr(item := root[path], "shape", ()) and "__table_column_meta__" not in name:
            if item.dtype.names:
                tables[path] = {}
            else:
                tables.setdefault(group, {})[name] = item
    path = list(tables)[_chosen(file, choice, dict(enumerate(tables, 1))) - 1]
    return tables[path] or Table.read(root, path=path, format="hdf5")


def _cells(column: Array, mask: Array | bool) -> Array:
    values, blank = np.asarray(column), np.ma.getmaskarray(column) | mask
    if values.dtype.kind in "biuf":
        native = values.astype(values.dtype.newbyteorder("="))
        return np.ma.array(native, mask=blank | np.isnan(native))
    if values.dtype.kind == "O":
        values = np.array([x.decode() if isinstance(x, bytes) else str(x) for x in values], "T")
    return np.strings.strip(np.where(blank, "", values.astype("T")))


def _binary(table: Mapping[str, _Column]) -> RawTable:
    """Wrap columns that can be sliced. In HDF5, astropy may store a mask as one more column."""
    columns, meta = getattr(table, "columns", table), getattr(table, "meta", {})
    labels, notes = list(columns), "\n".join(f"{key}: {x}" for key, x in meta.items())

    def pieces(indices: list[int]) -> Iterator[list[Array]]:
        chosen = [(columns[labels[i]], columns.get(f"{labels[i]}.mask")) for i in indices]
        for start in range(0, max(len(column) for column, _ in chosen) or 1, _ROWS):
            rows = slice(start, start + _ROWS)
            yield [_cells(x[rows], mask is not None and mask[rows]) for x, mask in chosen]

    def unit(column: _Column) -> str:
        stated = {key.lower(): x for key, x in getattr(column, "attrs", {}).items()}
        found = getattr(column, "unit", None) or stated.get("unit", stated.get("units", ""))
        found = found.item() if isinstance(found, np.ndarray) else found
        return found.decode() if isinstance(found, bytes) else str(found)

    return RawTable(labels, [unit(column) for column in columns.values()], pieces, notes)


def _text(file: Path, wanted: Collection[str], stack: ExitStack) -> RawTable:
    stream = stack.enter_context(open_text(file))
    top, readme = stream.read(_TOP) + stream.readline(_CHARACTERS), file.with_name("ReadMe")
    if re.search(r"\\begin\{(tabular|deluxetable)", top):
        raise InputError(f"{file} is in the LaTeX format, which is not read. Save it as CSV.")
    form = next((name for name, mark in _MARKS.items() if re.search(mark, top)), None)
    described = readme.is_file() and _COMPRESSED.sub("", file.name).encode() in readme.read_bytes()
    if not (form or described):
        # A merger tree gives the number of its trees on a line of its own.
        top = re.sub(r"(?m)^\d+ *(?=\n#tree )", "", top, count=1)
        return _delimited(file, io.StringIO(top).readlines(), stream, wanted)
    from astropy.io import ascii

    if form:
        lines = (top + stream.read()).rstrip("\n").split("\n")
        return _binary(ascii.read(lines, guess=False, format=form))
    return _binary(ascii.read(str(file), format="cds", readme=str(readme), guess=False))


def _columns_under_rule(lines: list[str]) -> re.Pattern[str] | None:
    """Give a pattern for a row's cells, if a header and all its rows lie exactly along a rule."""
    rows = [_uncommented(lines[0]), *(line for line in lines[1:] if not _NO_ROW.match(line))]
    for rule in filter(_RULE.fullmatch, lines[1:3]):
        # The first column takes in any comment mark.
        rule = re.sub("^[# ]*", lambda mark: "-" * len(mark[0]), rule.rstrip())
        pattern = re.compile(re.sub("[-=]+", lambda run: f"(.{{{len(run[0])}}})", rule) + " *")
        if all(pattern.fullmatch(row.rstrip().ljust(len(rule))) for row in rows):
            return pattern
    return None


def _uncommented(line: str) -> str:
    return re.sub("^[# ]*", lambda mark: " " * len(mark[0]), line)


def _quoted(line: str, columns: re.Pattern[str] | None) -> str:
    """Quote the cells of an aligned row, which may be empty or hold spaces."""
    if not (match := columns and columns.fullmatch(line.rstrip() + " " * 999)):
        return line
    return " ".join('"{}"'.format(x.strip(' "').replace('"', '""')) for x in match.groups()) + "\n"


def _header(file: Path, lines: list[str], wanted: Collection[str]) -> tuple[int, str]:
    """Find the line and the separator that give the most of the wanted names."""
    lines = lines[:2000]
    is_row = [not _NO_ROW.match(x) and bool(_DECIMAL.search(x)) for x in lines]
    rows_above = np.cumsum([False, *is_row])

    def names(number: int, separator: str) -> list[str]:
        labels = re.split(separator.replace("|", r"\|"), lines[number].lstrip("# ").strip())
        return [normalised(label.strip(" \"'")) for label in labels]

    def score(candidate: tuple[int, str]) -> tuple[int, ...]:
        number, found = candidate[0], len(set(names(*candidate)).intersection(wanted))
        # A comment may name the columns too. The header is the last one above the first row.
        commented = lines[number].lstrip().startswith("#")
        return found, -rows_above[number], not commented, number if commented else -number

    # Most lines hold no part of any such name.
    words = re.compile("|".join(re.escape(name.partition("_")[0]) for name in wanted))
    worded = [n for n, line in enumerate(lines) if words.search(line.casefold())]
    candidates = [(n, each) for n in worded for each in (*"\t;,|", _WHITESPACE)]
    if not worded or not score(best := max(candidates, key=score))[0]:
        first = next((line.strip() for line in lines if not _NO_ROW.match(line)), "")
        raise InputError(
            f"{file} has no header line with any of the columns {', '.join(sorted(wanted))}. "
            f"Its first line is {first[:120]!r}. Add a header, or map its names with `columns`."
        )
    for other in (names(number, best[1]) for number in worded if number > best[0]):
        if other != names(*best) and sorted(other) == sorted(names(*best)):
            raise InputError(f"{file} joins tables whose columns differ in order. Reorder them.")
    return best


def _delimited(file: Path, lines: list[str], stream: TextIO, wanted: Collection[str]) -> RawTable:
    import pandas as pd

    start, separator = _header(file, lines, wanted)
    aligned = _columns_under_rule(lines[start:]) if separator == _WHITESPACE else None
    header = _quoted(_uncommented(lines[start]), aligned).lstrip(" ")
    remedy = "Quote any cell that holds the separator, and give every row a cell for each column."

    def parse(
        rows: list[str], dtype: type | Mapping[int, type], first_line: int = 0
    ) -> "pd.DataFrame":
        options = {"header": None, "na_filter": False, "skipinitialspace": True}
        try:
            text = io.BytesIO(_EMPTY_LAST_CELL.sub("--", "".join(rows)).encode())
            return pd.read_csv(text, sep=separator, dtype=dtype, low_memory=False, **options)
        except pd.errors.ParserError as error:
            reason = str(error).strip().rpartition("error: ")[2]
            reason = re.sub(r"(?<=line )\d+", lambda n: str(int(n[0]) + first_line), reason)
            raise InputError(f"{file}: {reason}. {remedy}") from None

    labels = [label.strip() for label in parse([header], object).iloc[0]]
    body, units = lines[start + 1 :], [""] * len(labels)
    # A line of units may stand under the header or its rule, as a comment or above a rule.
    above_rule = len(body) > 1 and re.match(r"-+([\t;|]| +)-", body[1])
    place = int(len(body) > 1 and bool(_RULE.fullmatch(body[0])))
    under = _quoted(_uncommented(body[place]), aligned).strip(" \r\n") if body else ""
    cells = under[1:-1].split('" "') if aligned else re.split(separator.replace("|", r"\|"), under)
    is_units = (above_rule or _UNIT.search(under)) and not any(map(_NUMBER.match, cells))
    if is_units and len(cells) == len(labels):
        units, body[place] = [x.strip(' "') for x in cells], "\n"

    def pieces(indices: list[int]) -> Iterator[list[Array]]:
        # A first row of zeros tells pandas how many cells to expect.
        zeros = separator.replace(_WHITESPACE, " ").join("0" * len(labels)) + "\n"
        headers = header, lines[start]
        batch, line, row = body + stream.readlines(_CHARACTERS) or ["\n"], start, 0
        while batch:
            # Lines are blanked, not dropped, so that the parser's line numbers stay right.
            kept = ["\n" if x in headers or _NO_ROW.match(x) else x for x in batch]
            kept = [x if x == "\n" else _quoted(x, aligned) for x in kept] if aligned else kept
            frame = parse([zeros, *kept], dict.fromkeys(indices, object), line)
            if separator == _WHITESPACE and (short := frame.iloc[:, -1] == "").any():
                where = f"{file}, row {row + short.argmax()}"
                raise InputError(f"{where}: there are fewer cells than columns. {remedy}")
            yield [np.strings.strip(frame[i].to_numpy()[1:].astype("T")) for i in indices]
            line, row = line + len(batch), row + len(frame) - 1
            batch = stream.readlines(_CHARACTERS)

    return RawTable(labels, units, pieces, "".join(x for x in lines if x.startswith("#")))
