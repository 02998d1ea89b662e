"""Reading a survey's detections, and the table of its fields."""

import numpy as np

from ..errors import InputError, number
from ..files import FilePath
from ..numerics.arrays import Array, ArrayLike
from ..observables.detections import Detections
from ..observables.fields import Fields
from ..observables.signals import Signal
from .columns import Columns, name_key
from .tables import ColumnNames, RowFilter, comparisons_on, read_table


def _is_first(keys: ArrayLike) -> Array:
    return np.isin(np.arange(np.size(keys)), np.unique(keys, return_index=True)[1])


def read_fields(path: FilePath, columns: ColumnNames = None) -> Fields:
    """Read a table with the columns field and area_deg2, and optionally depth, alpha and beta."""
    optional = ("depth", "alpha", "beta", "ra", "dec")
    table = read_table(path, ("field", "area_deg2"), optional, columns=columns)
    names, ones = table.text("field").tolist(), np.ones(len(table))
    table.require(
        _is_first([name_key(name) for name in names]),
        "field",
        "is listed twice. Give each field one row.",
    )
    if ("alpha" in table) != ("beta" in table):
        raise InputError(f"{table.path} must have both alpha and beta, or neither.")
    return Fields(
        names,
        table.in_unit("deg2", "area_deg2").positive("area_deg2"),
        table.positive("depth") if "depth" in table else ones,
        table.positive("alpha", or_zero=True) if "alpha" in table else 0 * ones,
        table.positive("beta") if "beta" in table else ones,
    )


def _field_index(table: Columns, fields: Fields) -> Array:
    if "field" not in table:
        return np.zeros(len(table), int)
    known = {name_key(name): index for index, name in enumerate(fields.names)}
    names, which = np.unique(table.text("field"), return_inverse=True)
    index = np.array([known.get(name_key(name), -1) for name in names.tolist()], int)[which]
    problem = "is outside every field of the survey. Add it to `fields`, or correct the name."
    table.require(index >= 0, "field", problem)
    return index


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
    """Read how far each row's follow-up went. It is 0 for a cluster that does not say."""
    if "z_limit" not in table:
        problem = "marks a candidate, which needs a column z_limit: how far it was searched for."
        table.require(confirmed | (z_limit is not None), "z", problem)
        return np.full(len(table), 0.0 if z_limit is None else number("z_limit", z_limit))
    limit = np.nan_to_num(table.measured("z_limit"))
    limit[~confirmed] = table.take(~confirmed).positive("z_limit", or_zero=True)
    return limit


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
    """Read a table with the columns signal and z, and optionally name, field, z_err and z_limit.

    A blank or zero z marks a candidate. `fields` may be the area of a uniform survey, in square
    degrees. ExtremeDetections.yaml describes the other arguments. There may be no detections.
    """
    required, optional = ["signal", "z"], ["name", "ra", "dec", "z_err", "z_limit"]
    if isinstance(fields, Fields):
        (required if len(fields.names) > 1 else optional).append("field")
    else:
        fields = Fields.uniform(fields)
    table = read_table(
        path, required, optional, columns=columns, select=select, may_be_empty=not select
    )
    signal, z, index = table.positive("signal"), table.measured("z"), _field_index(table, fields)
    _require_fields_kept(path, select, columns, np.delete(fields.names, index).tolist())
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
        places = np.strings.add(np.array(keys, "T"), np.strings.add(" ", index.astype("T")))
        table.require(
            _is_first(places), "name", "is listed twice in one field. Remove one of the rows."
        )
    return Detections(
        table.located,
        signal,
        np.ones(len(z)),
        z,
        z_error,
        limit,
        index,
        fields,
        observable or Signal(),
    )
