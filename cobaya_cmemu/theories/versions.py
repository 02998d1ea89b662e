"""What a component records with a chain, so that a resume never mixes two models or data sets.

Cobaya stores each component's `version`, and compares it on a resume. Ours reads like
"0.3.0+data.1a2b3c4d5e6f; model: castro23": the release, a checksum of the files, and those options
whose change we explain ourselves. A cosmology's version also lists the run's cluster likelihoods.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cobaya.typing import InfoDict
from packaging.version import parse

from .. import __version__
from ..errors import InputError
from ..files import checksum

_DATA_TAG, _LIKELIHOODS_TAG = "+data.", " beside "
_ANEW = "or start a new chain under another `output`."


@dataclass(frozen=True)
class Version:
    """The parts of a component's `version`. All but the release may be empty."""

    release: str
    data: str
    options: str
    likelihoods: dict[str, InfoDict] = field(default_factory=dict)

    @classmethod
    def of(cls, files: Sequence[Path], options: Mapping[str, object]) -> "Version":
        """Make today's version, for a component's data and the options that have a value."""
        given = "; ".join(f"{name}: {x}" for name, x in options.items() if x is not None)
        return cls(__version__, checksum(files)[:12] if files else "", given)

    @classmethod
    def read(cls, text: object) -> "Version":
        """Split a recorded version."""
        own, _, likelihoods = str(text).partition(_LIKELIHOODS_TAG)
        first, _, options = own.partition("; ")
        release, _, data = first.partition(_DATA_TAG)
        return cls(release, data, options, json.loads(likelihoods or "{}"))

    def __str__(self) -> str:
        text = self.release + (_DATA_TAG + self.data if self.data else "")
        text += f"; {self.options}" if self.options else ""
        likelihoods = json.dumps(self.likelihoods, default=_plain)
        return text + (_LIKELIHOODS_TAG + likelihoods if self.likelihoods else "")

    def predates(self, release: str) -> bool:
        """Say whether this version was recorded before some release."""
        return bool(self.release[:1].isdigit() and parse(self.release) < parse(release))

    def require_same_data(self, current: "Version", component: str) -> None:
        """Refuse the files of a component if they have changed since this version was recorded."""
        if self.data and current.data and self.data != current.data:
            raise InputError(
                f"A data file or trained emulator of {component} has changed since this chain "
                f"began (checksum {self.data}, now {current.data}). Restore the old file to "
                f"resume, {_ANEW}"
            )

    def require_resumable(self, current: "Version", component: str, since: str) -> None:
        """Refuse to resume with other options or data, or across the release `since`."""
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


def _plain(value: object) -> object:
    """Turn a path or one of numpy's values into what JSON can hold."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
