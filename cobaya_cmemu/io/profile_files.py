"""Reading users' lensing profiles, covariances and source distributions."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ..cosmology import Cosmology
from ..errors import LOG, InputError, boolean, count, number, one_of, positive
from ..files import FilePath, existing_file
from ..lensing.profiles import Profile, Units, noise_factor
from ..lensing.sources import Sources, efficiency, full_efficiency, require_behind
from ..numerics.arrays import Array
from . import units
from .columns import Columns, name_key
from .profile_tables import (
    bin_edges,
    from_dsigma,
    in_radius_unit,
    is_filled,
    is_first,
    read_profiles,
)
from .tables import ColumnNames, read_matrix, read_table

LENS_COLUMNS = ("z_source", "sigma_crit_inv", "calibration", "miscentring_scale", "mass_spread")
"""The optional columns of the catalogue that lensing uses."""
# In Msun/pc^2. It is ten times any critical density.
_DENSEST = 1e5
_OBSERVABLES = ("reduced_shear", "delta_sigma", "true_delta_sigma")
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


def _read_sources(path: FilePath, columns: ColumnNames, lenses: Columns) -> list[Sources]:
    """Read an N(z) for each lens, or one for them all."""
    table = read_table(path, ("z", "counts"), ("name",), columns=columns)
    source_z = table.positive("z", or_zero=True)
    # An N(z) is normalised, so that any unit but a logarithm will do.
    linear = not re.search("log|dex", table.units.get("counts", ""))
    counts = table.in_unit(None if linear else "", "counts").positive("counts", or_zero=True)
    groups = rows_by_name(table) if "name" in table else None
    if groups:
        # The whole catalogue is read again, since `lenses` holds only those that are used.
        listed = read_table(lenses.path, ["name"], columns={"name": lenses.labels["name"]})
        known = rows_by_name(listed).keys() - {""}
        good = np.array([name_key(x) in known for x in table.text("name").tolist()])
        table.require(good, "name", f"is no lens of {lenses.path}. Correct or remove it.")
    found = []
    for name, z in zip(lenses.text("name").tolist(), lenses.positive("z"), strict=True):
        rows = slice(None) if groups is None else groups.get(name_key(name))
        if rows is None or not counts[rows].any():
            raise InputError(f"{table.path} has no sources for {name}. Add its N(z).")
        found.append(require_behind(Sources(source_z[rows], counts[rows]), name, z, table.path))
    return found


@dataclass(frozen=True)
class ProfileFiles:
    """Where the measurements are, and what they mean. ClusterShear.yaml describes each field."""

    profiles: FilePath
    fiducial: Cosmology
    radius_unit: str | None = None
    observable: str = "reduced_shear"
    delta_sigma_unit: str | None = None
    comoving: bool | None = None
    profile_columns: ColumnNames = None
    covariance: FilePath | None = None
    covariance_samples: int | None = None
    sources: FilePath | None = None
    source_columns: ColumnNames = None
    z_source: float | None = None
    radius_min: float = 0.0
    radius_max: float = math.inf
    miscentring_scale: float | None = None

    def __post_init__(self) -> None:
        one_of("observable", self.observable, _OBSERVABLES)
        if self.radius_unit is None:
            raise InputError(
                f"The radii in {self.profiles} have no unit. Set radius_unit: deg, arcmin or "
                "arcsec for angles, or Mpc, Mpc/h or kpc."
            )
        if self.comoving is None and not units.radius_unit(self.radius_unit).is_angle:
            raise InputError(
                f"The radii in {self.profiles} are lengths, so comoving must be set: there is no "
                "default. Add `comoving: false` if they are physical, or `comoving: true`, which "
                "is dsigma's default."
            )
        boolean("comoving", False if self.comoving is None else self.comoving)
        if self.covariance_samples is not None and not self.covariance:
            raise InputError("covariance_samples describes a matrix, so it needs `covariance`.")
        number("radius_min", self.radius_min)
        if self.radius_max != math.inf:
            number("radius_max", self.radius_max)

    @property
    def _column(self) -> str:
        return "shear" if self.observable == "reduced_shear" else "delta_sigma"

    def radians(self, z: Array) -> Array:
        """Give one `radius_unit` in radians at each lens. A length becomes the observed angle."""
        unit = units.radius_unit(self.radius_unit)
        if unit.is_angle:
            return np.full(np.shape(z), unit.factor)
        cosmo = self.fiducial
        distance = cosmo.comoving_distance if self.comoving else cosmo.angular_diameter_distance
        return unit.scale(cosmo.h) / distance(z)

    def miscentring_angle(self, lenses: Columns) -> Array | None:
        """Give each lens's miscentring scale in radians, if its column or the option is set."""
        key, scale = "miscentring_scale", self.miscentring_scale
        given = lenses.in_unit(self.radius_unit, key).positive(key) if key in lenses else scale
        return None if given is None else positive(key, given) * self.radians(lenses.positive("z"))

    def read_tables(self, listed: Callable[[], list[str]]) -> dict[str, Columns]:
        """Read the rows of each lens, under its name. `listed` gives the catalogue's names."""
        with_errors, columns = not self.covariance, self.profile_columns
        read = partial(read_profiles, signal=self._column, with_errors=with_errors, columns=columns)
        if _PATTERN in str(self.profiles):
            paths = {x: str(self.profiles).replace(_PATTERN, x) for x in listed()}
            return {name: read(existing_file(x, f"profile of {name}")) for name, x in paths.items()}
        if "name" in (table := read(self.profiles)):
            parts = map(table.take, rows_by_name(table).values())
            return {str(each.text("name")[0]): each for each in parts}
        if len(names := listed()) > 1:
            raise InputError(
                f"{table.path} has no column name, but there are {len(names)} lenses. Add that "
                f"column, or give a path with {_PATTERN} in it, for one file each."
            )
        return {names[0]: table}

    def _signal_unit(self, table: Columns) -> str:
        """Give the unit of Delta Sigma: the option's, or else that which the file states."""
        unit = self.delta_sigma_unit or table.units.get("delta_sigma")
        may_hold_h = units.radius_unit(self.radius_unit).h_power or from_dsigma(table)
        if not unit and "delta_sigma" in table and may_hold_h:
            raise InputError(
                f"The Delta Sigma of {table.path} may hold an h, so set delta_sigma_unit: "
                "Msun/pc^2 or h Msun/pc^2."
            )
        return unit or "Msun/pc^2"

    def plotted_units(self, lenses: Columns, table: Columns) -> Units:
        """Give the units in which the profiles were measured."""
        radius, signal = str(self.radius_unit), "reduced shear"
        if self.comoving and "pc" in radius:
            radius = f"comoving {radius}"
        if "delta_sigma" in table:
            signal = f"Delta Sigma [{self._signal_unit(table)}]"
        return Units(self.radians(lenses.positive("z")), radius, signal)

    def read(self, lenses: Columns, tables: Mapping[str, Columns]) -> list[Profile]:
        """Make a profile for each row of `lenses`, from the table under its name."""
        names, z = lenses.text("name").tolist(), lenses.positive("z")
        by_key, empty = {name_key(name): table for name, table in tables.items()}, 0
        calibration = lenses.positive("calibration") if "calibration" in lenses else np.ones(len(z))
        signal, samples, profiles = self._column, self.covariance_samples, []
        parts = names, z, self.radians(z), calibration, self._sources(lenses, names, z)
        for name, redshift, radians, response, sources in zip(*parts, strict=True):
            rows = by_key[name_key(name)]
            rows = in_radius_unit(rows, str(self.radius_unit), self.comoving)
            rows = rows.in_unit(unit := self._signal_unit(rows), "delta_sigma", "delta_sigma_err")
            filled = is_filled(rows, signal)
            rows, empty = rows.take(filled), empty + (~filled).sum()
            rows = rows.take(used := self._radii_used(rows, name))
            origin, covariance = self._covariance(rows, name, filled, used, len(names))
            values, size = rows.numbers(signal), 1.0
            if signal == "shear":
                rows.require(np.abs(values) < 1, signal, "is too large for a shear. Correct it.")
            else:
                size = units.surface_density_unit(unit).scale(self.fiducial.h)
                problem = f"is far too large for {unit}. Set delta_sigma_unit, as in Msun/Mpc^2."
                rows.require(np.abs(values) * size < _DENSEST, signal, problem)
                response = response * self._critical_density(redshift, sources) / size
            if "boost" in rows:
                response = response / np.nan_to_num(rows.measured("boost"), nan=1.0)
            measured = radians * rows.positive("radius"), values, covariance, str(origin)
            edges = None if (edges := bin_edges(rows)) is None else radians * edges
            profiles.append(Profile(name, redshift, *measured, sources, response, edges, samples))
        if empty:
            LOG.warning("%s: %d empty bins are left out.", Path(self.profiles).name, empty)
        return profiles

    def _radii_used(self, rows: Columns, name: str) -> Array:
        radius = rows.positive("radius")
        rows.require(is_first(radius), "radius", "is listed twice for this lens. Remove one.")
        if not (used := (radius >= self.radius_min) & (radius <= self.radius_max)).any():
            raise InputError(
                f"{rows.path}: no radius of {name} has data between radius_min and radius_max."
            )
        return used

    def _critical_density(self, z: float, sources: Sources | None) -> Array:
        """Compute Sigma_crit at the catalogue's cosmology, in Msun per pc^2 of its own kind."""
        if sources is None:
            inverse = full_efficiency(z, self.fiducial)
        else:
            inverse = efficiency(z, sources, self.fiducial)[0]
        return 1 / (inverse * ((1 + z) ** 2 if self.comoving else 1))

    def _covariance(
        self, rows: Columns, name: str, filled: Array, used: Array, lenses: int
    ) -> tuple[Path, Array]:
        """Give the covariance of some `rows`, which are the `used` ones of the `filled` bins."""
        if not self.covariance:
            error = rows.error(f"{self._column}_err")
            rows.require(error > 0, self._column, "has an error of zero. Correct it.")
            return rows.path, np.diag(error**2)
        if lenses > 1 and _PATTERN not in str(self.covariance):
            raise InputError(
                f"covariance: {self.covariance} is one file, but there are {lenses} lenses. "
                f"Give a path with {_PATTERN} in it, for one file each."
            )
        path = existing_file(str(self.covariance).replace(_PATTERN, name), "covariance")
        matrix, size = read_matrix(path), len(filled)
        if matrix.shape == (size, size):
            matrix = matrix[np.ix_(filled, filled)]
        elif matrix.shape != (len(used), len(used)):
            raise InputError(
                f"{path} has the wrong size, {' x '.join(map(str, matrix.shape))}: {name} has "
                f"{size} radii. Give a row and a column for each, before any cut in radius."
            )
        if (samples := self.covariance_samples) is not None:
            samples = count(f"covariance_samples for {len(rows)} radii", samples, len(rows) + 3)
            matrix = matrix * noise_factor(samples, len(rows))
        variance, problem = matrix.diagonal()[used], "If the bin is empty, leave its signal blank."
        good = np.isfinite(variance) & (variance > 0)
        rows.require(good, "radius", f"has no positive variance in {path}. {problem}")
        return path, matrix[np.ix_(used, used)]

    def _sources(self, lenses: Columns, names: Sequence[str], z: Array) -> Sequence[Sources | None]:
        options = {"sources": self.sources, "z_source": self.z_source}
        ways = [f"the option {key}" for key, value in options.items() if value is not None]
        ways += [f"the column {key}" for key in ("z_source", "sigma_crit_inv") if key in lenses]
        if len(ways) > 1:
            raise InputError(f"The sources are given twice, by {' and '.join(ways)}. Keep one.")
        if self.observable == "true_delta_sigma":
            if ways:
                raise InputError(f"A true_delta_sigma has no sources, but {ways[0]} gives some.")
            return [None] * len(z)
        if self.sources is not None:
            return _read_sources(self.sources, self.source_columns, lenses)
        if self.z_source is not None:
            planes = np.full(len(z), number("z_source", self.z_source))
        elif "z_source" in lenses:
            planes = lenses.positive("z_source")
        elif "sigma_crit_inv" in lenses:
            planes = self._effective_planes(lenses, z)
        else:
            hint = " For a simulation, write `observable: true_delta_sigma`."
            raise InputError(
                f"The {self._column} in {self.profiles} needs source redshifts. Set z_source, give "
                "it as a column of the catalogue, or give an N(z) table as `sources`."
                + (hint if self.observable == "delta_sigma" else "")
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
        problem = "is too large. Give it in physical pc^2/Msun."
        lenses.require(beta < 1 - lens / distances[-1], "sigma_crit_inv", problem)
        return np.interp(lens / (1 - beta), distances, trial)
