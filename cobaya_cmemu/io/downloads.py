"""Published files that are fetched from their authors, and checked at each use."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..errors import InputError
from ..files import checksum

_RETRIES = 2


@dataclass(frozen=True)
class Download:
    """Some files of a published data set.

    `files` maps each file's path to its SHA-256. The paths start from `url`, or from the address in
    the environment variable `mirror_variable` if that is set. The files go into `folder`, below the
    data folder of Cobaya's packages path.
    """

    folder: str
    url: str
    mirror_variable: str
    files: Mapping[str, str]

    def below(self, packages_path: str) -> Path:
        """Return the folder in which the files are installed, below Cobaya's packages path."""
        return Path(packages_path).expanduser() / "data" / self.folder

    def locate(self, folder: Path) -> list[Path]:
        """Find and check the files, up to two levels below a folder, as in a clone of the source.

        The paths come in the order of `files`. A missing or damaged file raises `InputError`.
        """
        remedy = "Run `cobaya-install` on your YAML file, or set `path` to a good copy's folder."
        found = []
        for source, expected in self.files.items():
            name = PurePosixPath(source).name
            path = next((p for depth in range(3) for p in folder.glob("*/" * depth + name)), None)
            if path is None:
                raise InputError(f"The file {name} is missing from {folder}. {remedy}")
            if checksum([path]) != expected:
                raise InputError(f"{path} is damaged: its checksum is wrong. {remedy}")
            found.append(path)
        return found

    def fetch(self, folder: Path) -> None:
        """Download whichever files are missing or damaged. None is ever left half written."""
        import pooch

        base = os.environ.get(self.mirror_variable, self.url)
        names = {source: PurePosixPath(source).name for source in self.files}
        store = pooch.Pooch(
            folder,
            base,
            registry={name: self.files[source] for source, name in names.items()},
            urls={name: f"{base}/{source}" for source, name in names.items()},
            retry_if_failed=_RETRIES,
        )
        for name in names.values():
            try:
                store.fetch(name)
            except (OSError, ValueError) as error:
                raise InputError(
                    f"Could not fetch {store.get_url(name)} ({error}). Try again, or set `path` "
                    "to a copy."
                ) from None
