"""Drawing and writing the mock data of one Cobaya likelihood, for `cmemu mock`.

Each `write_` function returns the options with which that likelihood reads its mock.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..clusters.detections import Detections
from ..errors import InputError
from ..extremes import mocks as survey_mocks
from ..files import replacing
from ..io import mock_files
from ..lensing import mocks as lensing_mocks
from ..lensing.mass_priors import Counts
from .output import free_path, report


def _data_of(path: Path) -> list[bytes]:
    return [line for line in path.read_bytes().splitlines() if not line.startswith(b"#")]


@dataclass(frozen=True)
class Files:
    """Where one likelihood's mock goes, the `note` on how it was drawn, and whether to replace."""

    stem: Path
    note: str
    force: bool

    @contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        """Yield a scratch copy of `path`. Without `force`, it replaces only an identical file."""
        with replacing(free_path(path, force=True)) as scratch:
            yield scratch
            if not (path.is_file() and _data_of(path) == _data_of(scratch)):
                free_path(path, self.force)

    def write(self, tables: list[Any], end: str = ".csv") -> str:
        """Write `tables` as one file, whose name is the stem and this `end`. Return that name."""
        path = Path(f"{self.stem}{end}")
        if path.is_file() and not mock_files.is_mock(path):
            raise InputError(f"{path} is not a mock, and so is never replaced. Use another -o.")
        with self.writing(path) as scratch:
            mock_files.write(tables, scratch, self.note)
        report(path)
        return str(path)


def draw_survey(component: Any, options: Any, rng: np.random.Generator) -> list[Any]:
    """Draw each window of a survey at its current point.

    Parameters
    ----------
    component : SurveyLikelihood
        The survey.
    options : mapping or None
        The user's own, if `component` was made without them because it has no catalogue yet.
    rng : numpy.random.Generator
        The source of randomness.

    Returns
    -------
    list of Measurements
    """
    point, windows, found = component.current_point().values(), component.likelihood.windows, []
    if options is None:
        tops = [len(window.clusters) * window.ranked for window in windows]
    else:
        cuts = np.broadcast_arrays(options.get("top"), options.get("threshold"), [0] * len(windows))
        tops = [0 if threshold else top or 1 for top, threshold, _ in zip(*cuts, strict=True)]
    for window, top in zip(windows, tops, strict=True):
        lowest = survey_mocks.threshold_for(window, top, *point) if top else window.threshold
        found.append(survey_mocks.draw(window, lowest, rng, *point))
    return found


def write_survey(found: list[Any], files: Files, end: str = ".csv") -> dict[str, Any]:
    """Write what `draw_survey` `found` to `files`, under a name with this `end`."""
    if isinstance(found[0], Detections):
        return {"catalogue": files.write([mock_files.of_detections(found[0])], end)}
    tables = [mock_files.of_masses(each.listed()) for each in found]
    return {"catalogue": files.write(tables, end), "eddington_corrected": False}


def write_lenses(
    component: Any, surveys: dict[Any, list[Any]], rng: np.random.Generator, files: Files
) -> dict[str, Any]:
    """Draw and write shear profiles.

    Parameters
    ----------
    component : ClusterShear
        The lenses.
    surveys : dict
        From each survey of the run to its mock. Lenses that calibrate one are put on its clusters.
    rng : numpy.random.Generator
        The source of randomness.
    files : Files
        Where to write.

    Returns
    -------
    dict
    """
    likelihood, point = component.likelihood, component.current_point()
    # A survey that had no catalogue could not be matched with the lenses.
    related = (each for each in surveys if each.parameter_prefix == component.parameter_prefix)
    for survey in [component.survey] if component.survey else related:
        if isinstance(mock := surveys[survey][0], Detections):
            likelihood = lensing_mocks.on_detections(likelihood, mock)
            point["counts"] = Counts(**survey.current_point())
            break
    profiles = lensing_mocks.draw_shear(likelihood, rng, **point)
    lenses = pd.DataFrame({"name": likelihood.names, "z": likelihood.profiles.z})
    if listed := likelihood.masses:
        masses = pd.DataFrame(mock_files.of_masses(listed.clusters), listed.lenses)
        lenses = lenses.join(masses.drop(columns=["name", "z"]))
    if likelihood.miscentring_angle is not None:
        lenses["miscentring_scale"] = likelihood.miscentring_angle
    sources = [{"name": p.name, **vars(p.sources)} for p in profiles]
    options = {
        "catalogue": files.write([lenses]),
        "profiles": files.write(list(map(mock_files.of_profile, profiles)), ".profiles.csv"),
        "sources": files.write(sources, ".sources.csv"),
        "radius_unit": "rad",
        "catalogue_masses": listed is not None,
    }
    if any(np.triu(each.covariance, 1).any() for each in profiles):
        options["covariance"] = pattern = f"{files.stem}.covariance/{{name}}.txt"
        for each in profiles:
            if Path(each.name).name != each.name:
                raise InputError(f"The name {each.name} cannot be a file's. Rename that lens.")
            with files.writing(Path(pattern.replace("{name}", each.name))) as path:
                np.savetxt(path, each.covariance)
    return options


def write_concentrations(component: Any, rng: np.random.Generator, files: Files) -> dict[str, Any]:
    """Draw the measurements of a ClusterConcentrations `component` from `rng`, into `files`."""
    likelihood = component.likelihood
    c, error = lensing_mocks.draw_concentrations(likelihood, rng, **component.current_point())
    measured = {"c": c, "c_err": error, "correlation": likelihood.correlation}
    return {"catalogue": files.write([{**mock_files.of_masses(likelihood.clusters), **measured}])}
