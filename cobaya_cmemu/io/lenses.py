"""The catalogue of a set of lenses: matching its rows to their profiles, and writing a mock."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import InputError, boolean
from ..files import FilePath, existing_file
from ..lensing.mass_priors import ListedMasses
from ..lensing.profiles import Profile
from ..lensing.shear_likelihood import ShearLikelihood
from ..observables.conventions import MassConventions, without_noisy
from . import catalogue
from .columns import Columns, name_key
from .mock_files import MockFiles
from .profile_files import LENS_COLUMNS, rows_by_name
from .tables import ColumnNames, RowFilter, read_table


@dataclass(frozen=True)
class LensCatalogue:
    """A table with a row for each lens. ClusterShear.yaml describes each attribute."""

    catalogue: FilePath
    mdef: str
    columns: ColumnNames = None
    select: RowFilter = None
    mass_unit: str | None = None
    catalogue_masses: bool = True

    def read(
        self, measured: Iterable[str], conventions: MassConventions | None
    ) -> tuple[Columns, ListedMasses | None]:
        """Read a row for each `measured` lens, in the order of their names, and any masses."""
        table = self._rows_of(measured)
        keys, z = [name_key(name) for name in table.text("name").tolist()], table.positive("z")
        kept = {key: row for row, key in enumerate(keys)}
        catalogue.require_same_redshift(table, z, z[[kept[key] for key in keys]])
        place, masses = {key: lens for lens, key in enumerate(sorted(kept))}, None
        expected = "mass" in table or self.mass_unit or conventions
        if boolean("catalogue_masses", self.catalogue_masses) and expected:
            intrinsic = conventions and conventions.intrinsic_scatter
            has_error = table.has_error("mass_err") or intrinsic
            if not ("mass" in table and has_error and conventions):
                raise InputError(
                    f"To use masses from {table.path}, it needs the columns mass and mass_err (see "
                    "`columns`), and eddington_corrected must be set. To do without them, set "
                    "catalogue_masses: false."
                )
            if (listed := ~np.isnan(table.in_unit(None, "mass").measured("mass"))).any():
                clusters = catalogue.from_table(table.take(listed), self.mdef, self.mass_unit)
                clusters = without_noisy(clusters, conventions)
                rows = np.searchsorted(table.rows, clusters.rows.numbers)
                kept |= {keys[row]: row for row in rows}
                lenses = np.array([place[keys[row]] for row in rows])
                masses = ListedMasses(lenses, clusters, conventions)
        return table.take(np.array([kept[key] for key in place])), masses

    def names(self) -> list[str]:
        """Give the names of the lenses that pass `select`."""
        table = self._read(select=self.select)
        return [name for name in dict.fromkeys(table.text("name").tolist()) if name]

    def _read(self, select: RowFilter = None) -> Columns:
        optional = ("mass", "mass_err", "ra", "dec", *catalogue.PER_ROW, *LENS_COLUMNS)
        path = existing_file(self.catalogue, "catalogue")
        return read_table(path, ("name", "z"), optional, columns=self.columns, select=select)

    def _rows_of(self, measured: Iterable[str]) -> Columns:
        table, keys = self._read(), {name_key(name): name for name in measured}
        if unlisted := keys.keys() - rows_by_name(table):
            raise InputError(
                f"{table.path} has no row for {keys[min(unlisted)]}, which has a profile. Correct "
                "the name, or add the row. `select` can then leave it out."
            )
        table = table if self.select is None else self._read(self.select)
        used = [name_key(name) in keys for name in table.text("name").tolist()]
        if not any(used):
            raise InputError(f"No row of {table.path} that passes `select` has a profile.")
        return table.take(np.array(used))


def write_lenses(
    likelihood: ShearLikelihood, profiles: Sequence[Profile], files: MockFiles, stem: Path
) -> dict[str, object]:
    """Write some lenses with their mock `profiles`, and return the options that read them."""
    import pandas as pd

    lenses = pd.DataFrame({"name": likelihood.names, "z": likelihood.profiles.z})
    if listed := likelihood.masses:
        masses = pd.DataFrame(listed.clusters.columns(), listed.lenses)
        lenses = lenses.join(masses.drop(columns=["name", "z"]))
    if likelihood.miscentring_angle is not None:
        lenses["miscentring_scale"] = likelihood.miscentring_angle
    if likelihood.mass_spread is not None:
        lenses["mass_spread"] = likelihood.mass_spread
    sources = [{"name": each.name, **vars(each.sources)} for each in profiles]
    measured = [each.columns() for each in profiles]
    options: dict[str, object] = {
        "catalogue": files.table([lenses], Path(f"{stem}.csv")),
        "profiles": files.table(measured, Path(f"{stem}.profiles.csv")),
        "sources": files.table(sources, Path(f"{stem}.sources.csv")),
        "radius_unit": "rad",
        "catalogue_masses": listed is not None,
    }
    if any(np.triu(each.covariance, 1).any() for each in profiles):
        options["covariance"] = f"{stem}.covariance/{{name}}.txt"
        for each in profiles:
            if Path(each.name).name != each.name:
                raise InputError(f"The name {each.name} cannot be a file's. Rename that lens.")
            files.matrix(each.covariance, Path(f"{stem}.covariance/{each.name}.txt"))
    return options
