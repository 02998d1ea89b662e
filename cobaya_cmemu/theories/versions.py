"""What a component records with a chain, so that a resume never mixes two models or data sets.

Cobaya stores each component's `version`, and compares it on a resume. Ours reads like
"0.2.0+data.1a2b3c4d5e6f; model: castro23": the release, a checksum of the files, and those options
whose change we explain ourselves.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.version import parse

from .. import __version__
from ..errors import InputError
from ..files import checksum

_DATA_TAG = "+data."
_ANEW = "or start a new chain under another `output`."


@dataclass(frozen=True)
class Version:
    """The parts of a component's `version`.

    Attributes
    ----------
    release, data, options : str
        The last two may be empty.
    """

    release: str
    data: str
    options: str

    @classmethod
    def of(cls, files: Sequence[Path], options: Mapping[str, Any]) -> "Version":
        """Make today's version.

        Parameters
        ----------
        files : sequence of Path
            The component's data.
        options : mapping
            Those to record. One that has no value is left out.

        Returns
        -------
        Version
        """
        given = "; ".join(f"{name}: {x}" for name, x in options.items() if x is not None)
        return cls(__version__, checksum(files)[:12] if files else "", given)

    @classmethod
    def read(cls, text: object) -> "Version":
        """Split a recorded version.

        Parameters
        ----------
        text : str
            As `str` of a `Version` gives it.

        Returns
        -------
        Version
        """
        first, _, options = str(text).partition("; ")
        release, _, data = first.partition(_DATA_TAG)
        return cls(release, data, options)

    def __str__(self) -> str:
        first = self.release + (_DATA_TAG + self.data if self.data else "")
        return f"{first}; {self.options}" if self.options else first

    def predates(self, release: str) -> bool:
        """Say whether this version was recorded before some release."""
        return bool(self.release[:1].isdigit() and parse(self.release) < parse(release))

    def require_same_data(self, current: "Version", component: str) -> None:
        """Refuse files that have changed since this version was recorded.

        Parameters
        ----------
        current : Version
            Today's.
        component : str
            Its name, for the message.

        Raises
        ------
        InputError
            If the checksums differ.
        """
        if self.data and current.data and self.data != current.data:
            raise InputError(
                f"A data file or trained emulator of {component} has changed since this chain "
                f"began (checksum {self.data}, now {current.data}). Restore the old file to "
                f"resume, {_ANEW}"
            )

    def require_resumable(self, current: "Version", component: str, since: str) -> None:
        """Refuse to continue a chain of this version with another model, options or data.

        Parameters
        ----------
        current, component
            As for `require_same_data`.
        since : str
            The release since which the component's model is as it is today.

        Raises
        ------
        InputError
            It says what has changed.
        """
        if self.predates(since):
            raise InputError(
                f"This chain was begun by cobaya-cmemu {self.release}, whose models differ from "
                f"those of {__version__} (see CHANGELOG.md), so resuming would mix the two. It "
                f"still opens and plots. Finish it with {self.release}, {_ANEW}"
            )
        if self.options != current.options:
            raise InputError(
                f"This chain was begun with ({self.options}), but {component} now has "
                f"({current.options}). Restore those options to resume, {_ANEW}"
            )
        self.require_same_data(current, component)
