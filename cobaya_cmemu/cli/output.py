"""What the commands print and write."""

import csv
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from unicodedata import normalize

from ..checks import Cell
from ..errors import one_of
from ..files import free_path, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PICTURES = (".png", ".pdf", ".svg")


def free_picture(path: str | Path, force: bool) -> Path:
    """Check a plot's path as `free_path` does, and require .png, .pdf or .svg."""
    one_of("kind of picture", Path(path).suffix.lower(), _PICTURES)
    return free_path(path, force)


def report(path: Path) -> None:
    """Say that a file was written, on standard error so that a pipe does not take it."""
    print(f"Wrote {path}", file=sys.stderr)


def write_picture(figure: "Figure", path: Path) -> None:
    """Save a figure, in the format of the file's suffix."""
    laid_out = figure.get_constrained_layout()
    with replacing(path) as partial:
        figure.savefig(partial, dpi=130, bbox_inches=None if laid_out else "tight")
    report(path)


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
