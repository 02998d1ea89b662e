"""Writing mock data as the tables that our readers take."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..clusters.catalogue import Catalogue
from ..clusters.detections import Detections
from ..files import replacing
from ..lensing.profiles import Profile

MARK = "Mock data, drawn by cmemu mock"
"""The start of every file's first line."""

Table = Mapping[str, Any]


def is_mock(path: Path) -> bool:
    """Say whether the file at `path` was written by `write`."""
    with path.open("rb") as file:
        return file.read(len(MARK) + 2) == f"# {MARK}".encode()


def write(tables: Sequence[Table], path: Path, note: str) -> None:
    """Write some tables as one CSV file.

    Parameters
    ----------
    tables : sequence of mapping
        Each has the same columns. A scalar is repeated down its column.
    path : Path
        Where to write.
    note : str
        How they were drawn, for the first line.
    """
    import pandas as pd

    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        file.write(f"# {MARK} {note}\n")
        pd.concat(map(pd.DataFrame, tables)).to_csv(file, index=False)


def of_masses(clusters: Catalogue) -> Table:
    """Return the columns of a catalogue of `clusters`, with each row's definition and unit."""
    mass = clusters.mass_times_h
    return {
        "name": clusters.rows.names,
        "z": clusters.z,
        "mass": mass,
        "mass_err": clusters.fractional_error * mass,
        "mdef": clusters.mdef,
        "mass_unit": np.where(clusters.h_power, "Msun/h", "Msun"),
    }


def of_detections(found: Detections) -> Table:
    """Return the columns of a catalogue of the detections `found`."""
    columns = {"name": found.rows.names, "signal": found.value, "z": np.nan_to_num(found.z)}
    return columns | {
        "z_err": found.z_error,
        "z_limit": found.z_limit,
        "field": np.array(found.fields.names)[found.field_index],
    }


def of_fields(found: Detections) -> Table:
    """Return the columns of the table of the fields in which detections were `found`."""
    return {"field": found.fields.names} | {
        k: x for k, x in vars(found.fields).items() if k != "names"
    }


def of_profile(profile: Profile) -> Table:
    """Return the columns of a `profile` of reduced shear, with its radii in radians."""
    columns = {"name": profile.name, "radius": profile.angle, "shear": profile.signal}
    columns["shear_err"] = np.sqrt(profile.covariance.diagonal())
    if profile.bin_edges is not None:
        columns["radius_low"], columns["radius_high"] = profile.bin_edges.T
    return columns
