"""Reading users' lensing profiles, covariances and source distributions."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..cosmology import Cosmology
from ..errors import InputError, boolean, number, one_of, positive
from ..files import FilePath, existing_file
from ..lensing.profiles import Profile
from ..lensing.sources import Sources, efficiency, full_efficiency
from ..numerics.arrays import Array
from . import units
from .columns import PLACEHOLDERS, Columns, name_key
from .tables import ColumnNames, read_matrix, read_table

LENS_COLUMNS = ("z_source", "sigma_crit_inv", "calibration", "miscentring_scale")
"""The optional columns of the catalogue that lensing uses."""
_DELTA_SIGMA_H_POWER = {"Msun/pc^2": 0, "h Msun/pc^2": 1}
_SIGNALS = {"reduced_shear": "shear", "delta_sigma": "delta_sigma"}
_PATTERN = "{name}"


def rows_by_name(table: Columns) -> dict[str, Array]:
    """Give the indices of the rows under each `name_key`."""
    groups: dict[str, list[int]] = {}
    for index, name in enumerate(table.text("name").tolist()):
        groups.setdefault(name_key(name), []).append(index)
    return {key: np.array(rows) for key, rows in groups.items()}


def files_matching(pattern: FilePath) -> list[Path]:
    """List the files that a path with {name} in it stands for."""
    if _PATTERN not in str(pattern):
        return [existing_file(pattern, "file")]
    path = Path(str(pattern).replace(_PATTERN, "*")).expanduser().absolute()
    return sorted(Path(path.anchor).glob(str(path.relative_to(path.anchor))))


def require_behind(sources: Sources, name: str, z: float, origin: object) -> Sources:
    """Raise unless some sources are behind the lens."""
    if not np.any((np.asarray(sources.z) > z) & (np.asarray(sources.counts) > 0)):
        raise InputError(
            f"{origin}: no source lies behind {name}, at z = {z:.4g}, so it has no shear. "
            "Check the redshifts of the sources and of the lens."
        )
    return sources


def _bin_edges(rows: Columns, radians: float) -> Array | None:
    given = [key in rows for key in ("radius_low", "radius_high")]
    if not any(given):
        return None
    if not all(given):
        raise InputError(f"{rows.path} needs both radius_low and radius_high, or neither.")
    low, high = rows.positive("radius_low", or_zero=True), rows.positive("radius_high")
    radius = rows.positive("radius")
    inside = (low <= radius) & (radius <= high) & (low < high)
    rows.require(inside, "radius", "must lie between radius_low and radius_high, in the same unit.")
    return radians * np.column_stack([low, high])


@dataclass(frozen=True)
class ProfileFiles:
    """Where the measurements are, and what they mean. ClusterShear.yaml describes each field."""

    profiles: FilePath
    fiducial: Cosmology
    radius_unit: str | None = None
    observable: str = "reduced_shear"
    delta_sigma_unit: str | None = None
    comoving: bool = False
    profile_columns: ColumnNames = None
    covariance: FilePath | None = None
    sources: FilePath | None = None
    source_columns: ColumnNames = None
    z_source: float | None = None
    radius_min: float = 0.0
    radius_max: float = math.inf
    miscentring_scale: float | None = None

    def __post_init__(self) -> None:
        one_of("observable", self.observable, _SIGNALS)
        if self.radius_unit is None:
            raise InputError(
                f"The radii in {self.profiles} have no unit. Set radius_unit: deg, arcmin or "
                "arcsec for angles, or Mpc, Mpc/h or kpc."
            )
        if self.observable == "delta_sigma" and (
            self.delta_sigma_unit or units.radius_unit(self.radius_unit).h_power
        ):
            one_of("delta_sigma_unit", self.delta_sigma_unit, _DELTA_SIGMA_H_POWER)
        boolean("comoving", self.comoving)
        number("radius_min", self.radius_min)
        if self.radius_max != math.inf:
            number("radius_max", self.radius_max)

    def radians(self, z: Array) -> Array:
        """Give one `radius_unit` in radians at each lens. A length becomes the observed angle."""
        unit = units.radius_unit(self.radius_unit)
        if unit.is_angle:
            return np.full(np.shape(z), unit.factor)
        distance = (
            self.fiducial.comoving_distance
            if self.comoving
            else self.fiducial.angular_diameter_distance
        )
        return unit.scale(self.fiducial.h) / distance(z)

    def miscentring_angle(self, lenses: Columns) -> Array | None:
        """Give each lens's miscentring scale in radians, if its column or the option is set."""
        scale = (
            lenses.in_unit(self.radius_unit, "miscentring_scale").positive("miscentring_scale")
            if "miscentring_scale" in lenses
            else self.miscentring_scale
        )
        if scale is None:
            return None
        return positive("miscentring_scale", scale) * self.radians(lenses.positive("z"))

    def read_table(self) -> Columns:
        """Read the profiles of all lenses, with one row for each radius."""
        signal = _SIGNALS[self.observable]
        errors = () if self.covariance else (f"{signal}_err",)
        optional = ("radius_low", "radius_high", "boost", f"{signal}_err")
        required = ("name", "radius", signal, *errors)
        table = read_table(self.profiles, required, optional, columns=self.profile_columns)
        table.require(table.text("name") != "", "name", "is missing. Fill it in.")
        table = table.in_unit(self.radius_unit, "radius", "radius_low", "radius_high")
        return table.in_unit(self.delta_sigma_unit or "Msun/pc^2", "delta_sigma", "delta_sigma_err")

    def read(self, lenses: Columns, table: Columns) -> list[Profile]:
        """Make a profile for each row of `lenses`, from the rows of `table` under its name."""
        groups, z = rows_by_name(table), lenses.positive("z")
        names = lenses.text("name").tolist()
        calibration = lenses.positive("calibration") if "calibration" in lenses else np.ones(len(z))
        signal = _SIGNALS[self.observable]
        profiles = []
        parts = names, z, self.radians(z), calibration, self._sources(lenses, names, z)
        for name, redshift, radians, response, sources in zip(*parts, strict=True):
            rows = table.take(groups[name_key(name)])
            radius = rows.positive("radius")
            rows.require(
                np.isin(np.arange(len(rows)), np.unique(radius, return_index=True)[1]),
                "radius",
                "is listed twice for this lens. Remove one.",
            )
            used = (radius >= self.radius_min) & (radius <= self.radius_max)
            if not used.any():
                raise InputError(
                    f"{table.path}: no radius of {name} is between radius_min and radius_max."
                )
            all_rows, rows = len(rows), rows.take(used)
            if self.covariance:
                origin, covariance = self._covariance(name, all_rows, len(names))
                covariance = covariance[np.ix_(used, used)]
            else:
                rows.require(
                    rows.error(f"{signal}_err") > 0, "radius", "has an error of zero. Correct it."
                )
                origin, covariance = table.path, np.diag(rows.error(f"{signal}_err") ** 2)
            if self.observable == "delta_sigma":
                response = response * self._critical_density(redshift, sources)
            if "boost" in rows:
                response = response / np.nan_to_num(rows.measured("boost"), nan=1.0)
            measured = radians * radius[used], self._signal(rows), covariance, str(origin)
            edges = _bin_edges(rows, radians)
            profiles.append(Profile(name, redshift, *measured, sources, response, edges))
        return profiles

    def _signal(self, rows: Columns) -> Array:
        key = _SIGNALS[self.observable]
        values = rows.numbers(key)
        marked = np.isin(values, PLACEHOLDERS) & (values <= -99)
        possible = np.abs(values) < 1 if key == "shear" else ~marked
        rows.require(possible, key, "is a placeholder, or in the wrong unit. Correct or remove it.")
        return values

    def _critical_density(self, z: float, sources: Sources | None) -> Array:
        """Compute Sigma_crit at the catalogue's cosmology, in the unit of its Delta Sigma."""
        inverse = (
            full_efficiency(z, self.fiducial)
            if sources is None
            else efficiency(z, sources, self.fiducial)[0]
        )
        unit = self.fiducial.h ** _DELTA_SIGMA_H_POWER[self.delta_sigma_unit or "Msun/pc^2"]
        return 1 / (inverse * unit * ((1 + z) ** 2 if self.comoving else 1))

    def _covariance(self, name: str, size: int, lenses: int) -> tuple[Path, Array]:
        if lenses > 1 and _PATTERN not in str(self.covariance):
            raise InputError(
                f"covariance: {self.covariance} is one file, but there are {lenses} lenses. "
                f"Give a path with {_PATTERN} in it, for one file each."
            )
        path = existing_file(str(self.covariance).replace(_PATTERN, name), "covariance")
        matrix = read_matrix(path)
        if matrix.shape != (size, size):
            raise InputError(
                f"{path} has the wrong size, {' x '.join(map(str, matrix.shape))}: {name} has "
                f"{size} radii. Give a row and a column for each, before any cut in radius."
            )
        return path, matrix

    def _sources(self, lenses: Columns, names: Sequence[str], z: Array) -> Sequence[Sources | None]:
        ways = [
            f"the option {key}" for key in ("sources", "z_source") if getattr(self, key) is not None
        ]
        ways += [f"the column {key}" for key in ("z_source", "sigma_crit_inv") if key in lenses]
        if len(ways) > 1:
            raise InputError(f"The sources are given twice, by {' and '.join(ways)}. Keep one.")
        if self.sources is not None:
            table = read_table(
                self.sources, ("z", "counts"), ("name",), columns=self.source_columns
            )
            source_z = table.positive("z", or_zero=True)
            # An N(z) is normalised, so that any unit but a logarithm will do.
            linear = not re.search("log|dex", table.units.get("counts", ""))
            counts = table.in_unit(None if linear else "", "counts").positive(
                "counts", or_zero=True
            )
            groups = rows_by_name(table) if "name" in table else None
            if groups:
                # The whole catalogue is read again, since `lenses` holds only those that are used.
                listed = read_table(lenses.path, ["name"], columns={"name": lenses.labels["name"]})
                known = rows_by_name(listed).keys() - {""}
                good = np.array([name_key(x) in known for x in table.text("name").tolist()])
                table.require(good, "name", f"is no lens of {lenses.path}. Correct or remove it.")
            found = []
            for name, redshift in zip(names, z, strict=True):
                rows = slice(None) if groups is None else groups.get(name_key(name))
                if rows is None or not counts[rows].any():
                    raise InputError(f"{table.path} has no sources for {name}. Add its N(z).")
                sources = Sources(source_z[rows], counts[rows])
                found.append(require_behind(sources, name, redshift, table.path))
            return found
        if self.z_source is not None:
            planes = np.full(len(z), number("z_source", self.z_source))
        elif "z_source" in lenses:
            planes = lenses.positive("z_source")
        elif "sigma_crit_inv" in lenses:
            planes = self._effective_planes(lenses, z)
        elif self.observable == "delta_sigma":
            return [None] * len(z)
        else:
            raise InputError(
                f"The shear in {self.profiles} needs source redshifts. Set z_source, give it as a "
                "column of the catalogue, or give an N(z) table as `sources`."
            )
        return [
            require_behind(Sources([plane], [1.0]), name, redshift, lenses.path)
            for plane, name, redshift in zip(planes, names, z, strict=True)
        ]

    def _effective_planes(self, lenses: Columns, z: Array) -> Array:
        """Find the source redshift that gives each lens its listed 1 / Sigma_crit."""
        lenses = lenses.in_unit("pc^2/Msun", "sigma_crit_inv")
        beta = lenses.positive("sigma_crit_inv") / full_efficiency(z, self.fiducial)
        trial = np.geomspace(1e-3, 100, 2000)
        distances, lens = self.fiducial.comoving_distance(trial), self.fiducial.comoving_distance(z)
        lenses.require(
            beta < 1 - lens / distances[-1],
            "sigma_crit_inv",
            "is too large. Give it in physical pc^2/Msun.",
        )
        return np.interp(lens / (1 - beta), distances, trial)
