"""Reading a survey's detections, and the table of its fields."""

from dataclasses import replace

import numpy as np

from ..errors import InputError, number
from ..files import FilePath
from ..numerics.arrays import Array
from ..observables.completeness import Completeness
from ..observables.detections import Detections
from ..observables.fields import Fields
from ..observables.matching import namesake_groups
from ..observables.signals import Signal
from .columns import Columns, name_key
from .profile_tables import is_first
from .tables import ColumnNames, RowFilter, comparisons_on, read_table

_REQUIRED = ("signal", "z")
_OPTIONAL = ("name", "ra", "dec", "z_err", "z_limit", "signal_err")


def _redshift_bound(table: Columns, key: str, default: float) -> Array | float:
    if key not in table:
        return default
    return np.nan_to_num(table.numbers(key, blank_ok=True), nan=default)


def read_fields(path: FilePath, columns: ColumnNames = None) -> Fields:
    """Read a table with the column area_deg2. ExtremeDetections.yaml lists the optional ones."""
    optional = ["field", "depth", "alpha", "beta", "z_min", "z_max", "ra", "dec"]
    table = read_table(path, ("area_deg2",), [*optional, "noise"], columns=columns)
    if "field" in table and "noise" not in (columns or {}):
        # The noise changes the unit of the relation, so beside names the user must ask for it.
        table = read_table(path, ("area_deg2",), optional, columns=columns)
    table = table.in_unit("deg2", "area_deg2")
    area = table.positive("area_deg2", or_zero="field" not in table)
    if "field" not in table and ("z_min" in table or "z_max" in table):
        raise InputError(
            f"{table.path} needs a column field, to say which clusters z_min and z_max cut."
        )
    names, ones = [""] * len(table), np.ones(len(table))
    if "field" in table:
        names = table.text("field").tolist()
        keys = [name_key(name) for name in names]
        table.require(is_first(keys), "field", "is listed twice. Give each field one row.")
    if ("alpha" in table) != ("beta" in table):
        raise InputError(f"{table.path} must have both alpha and beta, or neither.")
    depth = np.ones(len(table))
    if "noise" in table:
        depth[area > 0] = 1 / table.take(area > 0).in_unit(None, "noise").positive("noise")
    z_range = _redshift_bound(table, "z_min", 0.0), _redshift_bound(table, "z_max", np.inf)
    depth = table.positive("depth") if "depth" in table else depth
    alpha = table.positive("alpha", or_zero=True) if "alpha" in table else 0 * ones
    beta = table.positive("beta") if "beta" in table else ones
    return Fields(names, area, depth, alpha, beta, z_range)


def read_completeness(path: FilePath) -> Completeness:
    """Read a table with the columns completeness and signal or true_signal, and optionally z."""
    table = read_table(path, ("completeness",), ("signal", "true_signal", "z"))
    if len(keys := [key for key in ("signal", "true_signal") if key in table]) != 1:
        raise InputError(
            f"{table.path} needs one column, signal or true_signal, to say whether the "
            "completeness is a function of the measured signal or of the true one."
        )
    shares = table.positive("completeness", or_zero=True)
    table.require(shares <= 1, "completeness", "is above 1. Give a fraction, not a percentage.")
    z = table.positive("z", or_zero=True) if "z" in table else np.zeros(len(table))
    axes = table.in_unit(None, keys[0]).positive(keys[0], or_zero=True), z
    (signal, row), (z, column) = (np.unique(each, return_inverse=True) for each in axes)
    grid = np.full((len(signal), len(z)), np.nan)
    grid[row, column] = shares
    if grid.size != len(table) or np.isnan(grid).any() or not (signal[-1] and shares.any()):
        raise InputError(
            f"{table.path} must list each {keys[0]} once, at every one of its redshifts, and "
            "cannot be zero everywhere."
        )
    return Completeness(signal, z, grid, keys[0] == "true_signal")


def _field_index(table: Columns, fields: Fields) -> Array:
    """Give each row's field, or -1 if that is unknown."""
    unknown = -(len(fields.names) > 1)
    if "field" not in table:
        return np.full(len(table), unknown)
    known = {name_key(name): index for index, name in enumerate(fields.names)} | {"": unknown}
    names, which = np.unique(table.text("field"), return_inverse=True)
    index = np.array([known.get(name_key(name), -2) for name in names.tolist()], int)[which]
    problem = "is outside every field of the survey. Add it to `fields`, or correct the name."
    table.require(index >= -1, "field", problem)
    return index


def _require_no_column_of_fields(path: FilePath, columns: ColumnNames, fields: Fields) -> None:
    """Refuse to average over the fields if some other column names them."""
    table = read_table(path, _REQUIRED, _OPTIONAL, columns=columns, others=True, may_be_empty=True)
    known = set(map(name_key, fields.names)) - {""}
    sample = table.take(np.arange(len(table))[:1000])
    for label in sample.cells.keys() - {*_REQUIRED, *_OPTIONAL}:
        if len(sample) and known >= set(map(name_key, sample.text(label).tolist())):
            raise InputError(
                f"{table.path} has no column field, but {label} could be it. Write {{field: "
                f"{label}}} in `columns`, or {{field: null}} to average over the fields."
            )


def _errors(table: Columns, signal: Signal) -> tuple[Columns, Array, Signal]:
    """Read each row's own error, if it has one. The signal may then have any unit."""
    if not table.has_error("signal_err"):
        if signal.noise == "signal_err" and len(table):
            raise InputError(f"{table.path} has no column signal_err. Map it with `columns`.")
        return table, np.ones(len(table)), signal
    if signal.noise == "poisson":
        raise InputError(
            f"The noise is poisson, but {table.path} has its own signal_err. Remove the option, or "
            "write {signal_err: null} in `columns`."
        )
    table = table.in_unit(table.units.get("signal"), "signal_err").in_unit(None, "signal")
    table.require((error := table.error("signal_err")) > 0, "signal", "needs an error above zero.")
    return table, error, replace(signal, noise="signal_err")


def _require_fields_kept(
    path: FilePath, select: RowFilter, columns: ColumnNames, empty: list[str]
) -> None:
    """Refuse a field that `select` has left `empty`, since it would count as searched."""
    if not (empty and comparisons_on("field", select, columns)):
        return
    own = {"field": columns["field"]} if columns and "field" in columns else None
    listed = set(map(name_key, read_table(path, ("field",), columns=own).text("field").tolist()))
    for name in empty:
        if name_key(name) in listed:
            raise InputError(
                f"select ({select}) leaves no detection in the field {name}, which counts as "
                "searched. Give a table of `fields` that has only the fields you keep."
            )


def _require_candidates_kept(kept: Columns, select: RowFilter, columns: ColumnNames) -> None:
    """Refuse a selection that drops every candidate, but hardly a cluster like those kept."""
    keys = [key for key in ("signal", "z", "field") if key in kept]
    own = {key: label for key, label in (columns or {}).items() if key in keys}
    whole = read_table(kept.path, keys, columns=own)
    z, kept_z = whole.readable("z"), kept.measured("z")
    alike = whole.readable("signal") >= kept.numbers("signal").min()
    if "field" in kept:
        alike &= np.isin(whole.text("field"), np.unique(kept.text("field")))
    confirmed = alike & (z >= kept_z.min()) & (z <= kept_z.max())
    if (alike & ~(z > 0)).any() and len(kept) > 0.9 * confirmed.sum():
        raise InputError(
            f"select ({select}) drops the candidates that have no redshift, though some may be "
            "real. Keep them, and leave any cut on the redshift to z_edges. If they belong to "
            "another survey, remove them from the file."
        )


def _limits(table: Columns, confirmed: Array, z_limit: float | None) -> Array:
    """Read how far each row's follow-up went: 0 or, for a candidate, NaN if it does not say."""
    if "z_limit" not in table:
        unknown = np.where(confirmed, 0, np.nan)
        return unknown if z_limit is None else np.full(len(table), number("z_limit", z_limit))
    limit = table.measured("z_limit")
    return np.where(confirmed | (table.readable("z_limit") == 0), np.nan_to_num(limit), limit)


def read_detections(
    path: FilePath,
    fields: Fields | float,
    observable: Signal | None = None,
    *,
    columns: ColumnNames = None,
    select: RowFilter = None,
    z_scatter: float | None = None,
    z_limit: float | None = None,
) -> Detections:
    """Read a table with the columns signal and z, and the optional ones of ExtremeDetections.yaml.

    A blank or zero z marks a candidate. `fields` may be the area of a uniform survey, in square
    degrees. That file also describes the other arguments. There may be no detections.
    """
    named = isinstance(fields, Fields) and any(fields.names)
    optional = (*_OPTIONAL, "field") if named else _OPTIONAL
    fields = fields if isinstance(fields, Fields) else Fields.uniform(fields)
    table = read_table(
        path, _REQUIRED, optional, columns=columns, select=select, may_be_empty=not select
    )
    table, error, observable = _errors(table, observable or Signal())
    if len(set(fields.names)) > 1 and "field" not in {*table.cells, *(columns or ())}:
        _require_no_column_of_fields(path, columns, fields)
    signal, z, index = table.positive("signal"), table.measured("z"), _field_index(table, fields)
    _require_fields_kept(path, select, columns, np.delete(fields.names, index[index >= 0]).tolist())
    confirmed = ~np.isnan(z)
    if select and confirmed.all():
        _require_candidates_kept(table, select, columns)
    z_error, limit = np.zeros(len(z)), _limits(table, confirmed, z_limit)
    if table.has_error("z_err"):
        z_error[confirmed] = table.take(confirmed).error("z_err")
    elif z_scatter is not None:
        z_error[confirmed] = number("z_scatter", z_scatter) * (1 + z[confirmed])
    table.listing.require(z_error < 1, "z_err is 1 or more. Give it in redshift, not in percent.")
    if "name" in table:
        keys = [name_key(name) or str(row) for row, name in enumerate(table.text("name").tolist())]
        places = namesake_groups([f"{x} {i}" for x, i in zip(keys, index.tolist(), strict=True)], z)
        problem = "is listed twice in one field. Remove one of the rows."
        table.require(is_first(places), "name", problem)
    return Detections(table.located, signal, error, z, z_error, limit, index, fields, observable)
