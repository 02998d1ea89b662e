"""Sorting the rows of simulators' tables into models and snapshots, each with its cosmology."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..cosmology.parameters import NEUTRINO_MASS_PER_DENSITY
from ..errors import InputError
from ..files import file_and_table
from ..io.columns import Columns
from ..numerics.arrays import Array
from .concentration import FIXED_TOLERANCE, PARAMETERS, camb_parameters
from .haloes import header_values

_UNITS = {"H0": "km/s/Mpc", "mnu": "eV"}
# Halo finders overshoot the last snapshot a little, to a scale factor such as 1.0003.
_LAST_SCALE = 1.01
MAX_SNAPSHOTS = 1000
"""The most redshifts that one model may have."""


def groups(table: Columns, keys: Sequence[str]) -> Iterator[Array]:
    """Yield the indices of each set of rows that agree in whichever of `keys` the table has."""
    import pandas as pd

    code = np.zeros(len(table), int)
    for column in (table.cells[key] for key in keys if key in table):
        cells = column.astype(object) if column.dtype.kind == "T" else np.asarray(column)
        own = np.where(np.ma.getmask(column), 0, 2 + pd.factorize(cells)[0])
        code = pd.factorize(code * (len(table) + 2) + own)[0]
    order = np.argsort(code, kind="stable")
    yield from np.split(order, np.flatnonzero(np.diff(code[order])) + 1) if len(table) else ()


def _under_all_names(values: Mapping[str, float]) -> dict[str, float]:
    """Add the parameters that follow from those given, as far as they do."""
    known = dict(values)
    if h := values.get("h", values.get("H0", 0) / 100):
        known |= {"h": h, "H0": 100 * h}
    try:
        full = camb_parameters(values)
    except InputError:
        return known
    ommh2 = full["ombh2"] + full["omch2"] + full["mnu"] / NEUTRINO_MASS_PER_DENSITY
    return full | {"ommh2": ommh2, "omegam": ommh2 / h**2} | known


@dataclass
class Suite:
    """The models that have been met so far in some tables, with their `cosmologies`.

    `fixed` holds the parameters that all models share, and `known` the columns that may change from
    model to model without being parameters. `redshift` serves for tables that give none. If
    `listed_in` names a table of cosmologies, the measurements may add no other models.
    """

    fixed: Mapping[str, float]
    known: Collection[str]
    redshift: float | None = None
    cosmologies: dict[str, dict[str, float]] = field(default_factory=dict)
    listed_in: str = ""
    _others: dict[str, tuple[Path, set[tuple[str, float]]]] = field(default_factory=dict)
    _headers: dict[str, dict[str, float]] = field(default_factory=dict)
    _redshifts: dict[str, set[float]] = field(default_factory=dict)

    def list_models(self, table: Columns) -> None:
        """Take the models from a `table` that has a row of parameters for each."""
        for rows in map(table.take, groups(table, ["model", *PARAMETERS])):
            self._note_others(self._model(rows.take(np.array([0]))), rows)
        self.listed_in = str(table.path)

    def snapshots(self, table: Columns) -> Iterator[tuple[str, float, Columns]]:
        """Yield the model, the redshift and the rows of each snapshot in a `table`."""
        found: dict[tuple[str, float], list[Array]] = {}
        for rows in groups(table, ["model", "z", "scale", *PARAMETERS]):
            row = table.take(rows[:1])
            model, z = self._model(row), self._z(row)
            found.setdefault((model, z), []).append(rows)
            self._redshifts.setdefault(model, set()).add(z)
            if len(self._redshifts[model]) > MAX_SNAPSHOTS:
                raise InputError(
                    f"{table.path} has over {MAX_SNAPSHOTS} redshifts. Give each row that of its "
                    "snapshot: a light cone must be cut into shells first."
                )
        for (model, z), parts in found.items():
            snapshot = table.take(np.concatenate(parts))
            self._note_others(model, snapshot)
            yield model, z, snapshot

    def parameters(self, model: str, table: Columns) -> dict[str, float]:
        """Give a `model`'s parameters. The header of its `table` fills in h and the density."""
        values, header = {**self.cosmologies[model], **self.fixed}, header_values(table)
        for name, *others in (("h", "H0"), ("omegam", "omch2", "ommh2")):
            if name in header and values.keys().isdisjoint([name, *others]):
                values[name] = header[name]
        return values

    def refuse_unknown_parameters(self) -> None:
        """Refuse a column that changes only between models, whose effect would pass for noise."""
        for key, (path, pairs) in sorted(self._others.items()):
            models, values = ({pair[side] for pair in pairs} for side in (0, 1))
            if len(pairs) == len(models) and len(values) > 1 and math.inf not in values:
                raise InputError(
                    f"{path}: {key} changes from model to model, but is none of "
                    f"{', '.join(PARAMETERS)}. Map it with --column, or add --ignore {key}."
                )

    def _model(self, row: Columns) -> str:
        """Name the model of one row, and check what the row says of its cosmology."""
        values = {
            name: float(row.in_unit(_UNITS.get(name, ""), name).numbers(name)[0])
            for name in PARAMETERS
            if name in row
        }
        model = self._name(row, values)
        if not self.listed_in:
            first = self.cosmologies.setdefault(model, values)
            for name in sorted(first.keys() | values.keys()):
                if first.get(name) != values.get(name):
                    where = f"{row.path}, {row.label(0)}"
                    raise InputError(f"{where}: {name} differs from the other rows of this model.")
        elif model not in self.cosmologies:
            raise InputError(
                f"There is a gap: {self.listed_in} has no cosmology for the model {model}."
            )
        stated = {name: x for name, x in header_values(row).items() if name in PARAMETERS}
        if stated and self._headers.setdefault(model, stated) != stated:
            raise InputError(
                f"The header of {row.path} gives another cosmology than an earlier file of the "
                "same model. List the models with --cosmologies, and give each its own folder."
            )
        declared = _under_all_names({**self.fixed, **self.cosmologies[model]})
        # What a header states is checked if it can be. What a column states must be known.
        header = {name: x for name, x in stated.items() if name in declared}
        for name, value in (header | values).items():
            same = math.isclose(value, declared.get(name, math.nan), rel_tol=FIXED_TOLERANCE)
            if not (same or name in self.known):
                raise InputError(
                    f"{row.path} has {name} = {value:g} for the model {model}, which "
                    f"{self.listed_in or '--fixed'} does not say. Give it there, or correct it, "
                    f"or add --ignore {name}."
                )
        return model

    def _name(self, row: Columns, values: Mapping[str, float]) -> str:
        if "model" in row:
            row.require(row.text("model") != "", "model", "is missing. Fill it in.")
            return str(row.text("model")[0])
        if not self.listed_in:
            # Models without names are told apart by their parameters.
            same = (name for name, each in self.cosmologies.items() if each == values)
            return next(same, str(len(self.cosmologies) + 1))
        file = file_and_table(row.path)[0]
        names = {file.parent.name, file.stem, file.name.partition(".")[0]} & self.cosmologies.keys()
        if len(names := names if len(self.cosmologies) > 1 else {*self.cosmologies}) != 1:
            raise InputError(
                f"{row.path} has no column model. Add one, or name the file or its folder after "
                f"one of the models in {self.listed_in}."
            )
        return names.pop()

    def _z(self, row: Columns) -> float:
        scale = row.positive("scale")[0] if "scale" in row and "z" not in row else None
        scale = scale or header_values(row).get("scale")
        if "z" in row:
            z = row.positive("z", or_zero=True)[0]
        elif scale and scale < _LAST_SCALE:
            z = max(1 / scale - 1, 0)
        elif self.redshift is not None and not scale:
            z = self.redshift
        else:
            raise InputError(
                f"{row.path} has no column z, and no scale factor from 0 to 1. Map one with "
                "--column z=NAME or scale=NAME, or give --redshift."
            )
        if self.redshift is not None and abs(z - self.redshift) > 0.01:
            raise InputError(f"{row.path} is at z = {z:.4g}, but --redshift is {self.redshift:g}.")
        # Rounding lets rows of one snapshot agree, when their redshifts differ in the last digits.
        return round(float(z), 4)

    def _note_others(self, model: str, rows: Columns) -> None:
        """Remember the value of each other column in a model. Infinity stands for many, or text."""
        row = rows.take(np.array([0]))
        for key, column in rows.cells.items():
            if key in (*self.known, *PARAMETERS) or key.startswith("selection on "):
                continue
            try:
                same = (np.asarray(column) == np.asarray(column)[0]).all()
                value = float(row.in_unit(None, key).numbers(key)[0]) if same else math.inf
            except InputError:
                value = math.inf
            self._others.setdefault(key, (rows.path, set()))[1].add((model, value))
