"""What a whole run may ask of a likelihood of clusters, whatever its kind."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

import numpy as np
from cobaya.typing import InfoDict

from ..checks import Checks
from ..io.downloads import Download
from ..io.mock_files import MockFiles
from ..observables.measurements import Measurements
from ..surveys.windows import Window
from .component import Component, Options

Point = TypeVar("Point")


class DataComponent(Component, Generic[Point]):
    """A likelihood that draws its own mock, and checks its own fit.

    A `Point` holds the arguments of its library likelihood at one point of a chain. Where a method
    takes several, the most probable is the first.
    """

    # Surveys are mocked first, since lenses may then be put on their clusters.
    _mock_order: ClassVar[int] = 1

    @classmethod
    def downloads(cls, options: Options) -> list[Download]:
        """Return what must be fetched before a likelihood with these `options` can run."""
        return []

    def point(self, params: Mapping[str, float]) -> Point:
        """Return the arguments of the library likelihood, given our `params`."""
        raise NotImplementedError

    def current_point(self) -> Point:
        """Return `point` for the parameters that Cobaya last evaluated."""
        return self.point(self._own_values | self.current_state["params"])

    def check(self, points: Sequence[Point]) -> Checks:
        """Test the model at some points of a chain."""
        return self.likelihood.check(points)

    def windows(self) -> Sequence[Window]:
        """Return the redshift windows in which it counts clusters, if it is a survey."""
        return ()

    def near_floor(self) -> bool:
        """Say whether the floor of a linear correction for f_NL sets ln L at the current point."""
        return False

    def write_mock(
        self, files: MockFiles, stem: Path, rng: np.random.Generator, drawn: dict[str, Measurements]
    ) -> InfoDict:
        """Draw a mock at the current point, and return the options with which it is read.

        The names of its files begin with `stem`. A survey puts its clusters into `drawn`, under its
        own name.
        """
        raise NotImplementedError

    def entry(self) -> InfoDict:
        """Return an entry for a YAML file that names our general class, and means the same."""
        raise NotImplementedError

    def entry_without_files(self) -> InfoDict:
        """Return an `entry` that lacks the data set, and whatever describes the real files."""
        raise NotImplementedError
