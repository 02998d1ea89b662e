"""What the commands print and write."""

import csv
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, TypeAlias
from unicodedata import normalize

from ..errors import InputError, one_of
from ..files import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Cell: TypeAlias = str | float | None
"""One entry of a table. None is a blank."""

_PICTURES = (".png", ".pdf", ".svg")


def free_path(path: str | Path, force: bool) -> Path:
    """Expand ~ in a path, and check that the file may be written.

    An existing file is refused unless `force` is true. Call this before the work, so that a refusal
    wastes none.
    """
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path.resolve()} is a folder. Name a file.")
    if path.exists() and not force:
        raise InputError(f"{path.resolve()} already exists. Add --force to overwrite it.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    try:
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror}. Choose another.") from None
    return path


def free_picture(path: str | Path, force: bool) -> Path:
    """Check a plot's path as `free_path` does, and require .png, .pdf or .svg."""
    one_of("kind of picture", Path(path).suffix.lower(), _PICTURES)
    return free_path(path, force)


def report(path: Path) -> None:
    """Say that a file was written, on standard error so that a pipe does not take it."""
    print(f"Wrote {path}", file=sys.stderr)


def write_picture(figure: "Figure", path: Path) -> None:
    """Save a figure, in the format of the file's suffix."""
    with replacing(path) as partial:
        figure.savefig(partial, dpi=130, bbox_inches="tight")
    report(path)


def as_rows(columns: Mapping[str, Iterable[Cell]]) -> list[dict[str, Cell]]:
    """Turn columns of equal length into the rows that `print_table` and `write_table` take."""
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _cell_text(value: Cell) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str):
        return "".join(char if char.isprintable() else " " for char in normalize("NFC", value))
    return "-" if value is None else f"{value:.4g}"


def print_table(rows: Sequence[Mapping[str, Cell]]) -> None:
    """Print a table in aligned columns, with numbers to four figures and None as a dash."""
    lines = [list(rows[0]), *([_cell_text(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    text = "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def _without_formula(value: Cell) -> Cell:
    """Put a quote before text that a spreadsheet would run as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value


def write_table(rows: Sequence[Mapping[str, Cell]], path: Path) -> None:
    """Write a table as CSV, at full precision and with None as a blank."""
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as stream:
        lines: list[Iterable[Cell]] = [rows[0].keys(), *(row.values() for row in rows)]
        csv.writer(stream).writerows(map(_without_formula, line) for line in lines)
    report(path)
