"""Writing mock data as the tables that our readers take."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import numpy as np

from ..errors import InputError
from ..files import free_path, replacing
from ..numerics.arrays import Array, ArrayLike

MARK = "Mock data, drawn by cmemu mock"
"""The start of every table's first line."""

Table: TypeAlias = Mapping[str, ArrayLike]


def note_of(path: Path) -> str:
    """Return the first line of a mock table, or nothing if the file is no mock."""
    with path.open("rb") as file:
        line = file.readline(10_000).decode("utf-8", "replace")
    return line if line.startswith(f"# {MARK}") else ""


def _data_of(path: Path) -> list[bytes]:
    return [line for line in path.read_bytes().splitlines() if not line.startswith(b"#")]


@dataclass(frozen=True)
class MockFiles:
    """Writes the files of some mocks, with a `note` on how they were drawn, and lists them.

    Without `force`, a file that exists must hold the same data, and is left as it is.
    """

    note: str
    force: bool
    written: list[Path] = field(default_factory=list)

    def _write(self, path: Path, write: Callable[[Path], object]) -> None:
        with replacing(free_path(path, force=True)) as scratch:
            write(scratch)
            if not (path.is_file() and _data_of(path) == _data_of(scratch)):
                free_path(path, self.force)
            elif not self.force:
                shutil.copyfile(path, scratch)

    def table(self, parts: Sequence[Table], path: Path) -> str:
        """Write some tables as one CSV file, and return its name. A scalar fills its column."""
        import pandas as pd

        if path.is_file() and not note_of(path):
            raise InputError(f"{path} is not a mock, and so is never replaced. Use another -o.")
        text = pd.concat(map(pd.DataFrame, parts)).to_csv(index=False, lineterminator="\n")
        text = f"# {MARK} {self.note}\n{text}"
        self._write(path, lambda scratch: scratch.write_text(text, "utf-8"))
        self.written.append(path)
        return str(path)

    def matrix(self, values: Array, path: Path) -> None:
        """Write a matrix as text."""
        self._write(path, lambda scratch: np.savetxt(scratch, values))
