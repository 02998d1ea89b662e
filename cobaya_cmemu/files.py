"""Finding users' files, and writing ours without ever leaving half of one."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import TypeAlias

from .errors import InputError

FilePath: TypeAlias = str | PathLike[str]

DATA = Path(__file__).with_name("data")
"""The shipped data."""

# Inputs are read into memory whole.
MAX_BYTES = 2**30


def file_and_table(path: FilePath) -> tuple[Path, str]:
    """Split a path such as clusters.fits[2] into the file, with ~ expanded, and any table."""
    whole = Path(path).expanduser()
    match = re.fullmatch(r"(.+)\[(.+)\]", str(whole))
    return (Path(match[1]), match[2]) if match and not whole.is_file() else (whole, "")


def existing_file(path: FilePath, what: str, *, any_size: bool = False) -> Path:
    """Give the absolute path of an input file, with any [table]. Messages call it `what`."""
    if not isinstance(path, str | PathLike):
        raise InputError(f"The {what} must be the path of a file, not {path!r}.")
    file, table = file_and_table(path)
    resolved = file.resolve()
    if not resolved.is_file():
        raise InputError(
            f"There is no {what} at {resolved}. Correct the path: "
            "a relative one starts from the working directory, not from the YAML file."
        )
    if resolved.stat().st_size > MAX_BYTES and not any_size:
        raise InputError(
            f"{resolved} is larger than the limit of {MAX_BYTES // 2**30} GiB. "
            "Keep only the rows and columns that are needed."
        )
    return Path(f"{resolved}[{table}]") if table else resolved


def checksum(paths: Iterable[Path]) -> str:
    """Compute the SHA-256 of a file, or that of several files' digests and names of tables."""
    digests = []
    for file, table in map(file_and_table, paths):
        with file.open("rb") as stream:
            digests += [hashlib.file_digest(stream, "sha256").hexdigest(), *filter(None, [table])]
    combined = hashlib.sha256("".join(digests).encode()).hexdigest()
    return digests[0] if len(digests) == 1 else combined


def free_path(path: FilePath, force: bool) -> Path:
    """Expand ~ in a path, and check before the work that it is writable, and new or forced."""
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


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch file that replaces `path`, in a folder made if need be, on success only."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".partial-") as scratch:
        partial = Path(scratch, path.name)
        yield partial
        partial.replace(path)
