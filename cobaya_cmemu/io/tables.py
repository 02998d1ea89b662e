"""Finding the wanted columns and rows of a table, whatever its format."""

import re
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from ..errors import InputError, as_floats, one_of
from ..files import FilePath, existing_file
from ..numerics.arrays import Array, ArrayLike, widened
from .columns import BRACKETS, Columns, normalised
from .formats import open_table, open_text
from .selection import UNKNOWN, Comparison, RowSelection
from .selection import RowFilter as RowFilter
from .units import inside_logarithm, is_unit
from .unknown_columns import OPTIONAL, require_no_stand_in

ColumnNames: TypeAlias = Mapping[str, str | Sequence[str] | None] | None

_HUGE = 1e300
_SYNONYMS = {
    "z": ("redshift",),
    "area_deg2": ("areadeg2",),
    "noise": ("y0rms",),
    "radius_low": ("rp_min", "radius_min"),
    "radius_high": ("rp_max", "radius_max"),
    "delta_sigma": ("ds",),
    "delta_sigma_err": ("ds_err",),
    "shear": ("gt",),
    "shear_err": ("gt_err",),
    "n_pairs": ("n_src",),
    "name": ("cluster", "id"),
    "ra": ("radeg", "ra_deg", "raj2000"),
    "dec": ("decdeg", "dec_deg", "dedeg", "dej2000"),
}
_LOGARITHM = re.compile(r"(?i)(?:e_)?(?:log|lg|(ln[_(m]))")


def _error_sides(key: str) -> tuple[str, ...]:
    return (f"{key}_plus", f"{key}_minus") if key.endswith("_err") else ()


def _user_labels(columns: ColumnNames, keys: Sequence[str]) -> dict[str, str]:
    if not isinstance(columns, Mapping | None):
        raise InputError(f"columns must map our names to yours, as in {{{keys[0]}: MY_COLUMN}}.")
    labels: dict[str, str] = {}
    for key, label in (columns or {}).items():
        one_of("key in columns", key, keys)
        if label is None:
            continue
        if not isinstance(label, list | tuple):
            labels[key] = str(label)
        elif len(label) == len(_error_sides(key)) == 2:
            labels.update(zip(_error_sides(key), map(str, label), strict=True))
        else:
            raise InputError(
                f"columns: {key} takes one name. Only an error takes two: [plus, minus]."
            )
    return labels


def _declined(columns: ColumnNames) -> set[str]:
    """Give the columns that the user says a table does not have."""
    names = (key for key, label in (columns or {}).items() if label is None)
    return {name for key in names for name in (key, *_error_sides(key))}


def _column_index(path: Path, labels: list[str], names: Sequence[str]) -> int | None:
    """Find the column of the first of `names` that the file has, preferring an exact match."""
    for name in names:
        found = [i for i, label in enumerate(labels) if label == name]
        found = found or [i for i, x in enumerate(labels) if normalised(x) == normalised(name)]
        if len(found) > 1:
            raise InputError(
                f"{path} has {len(found)} columns that could be {name}. Rename all but one."
            )
        if found:
            return found[0]
    return None


def _stated_unit(label: str, unit: str) -> str:
    """Give a column's unit, from its format or else from its name."""
    match = BRACKETS.search(label)
    found = next(filter(is_unit, [unit, *(match.groups("") if match else ())]), "")
    match = _LOGARITHM.match(label) if inside_logarithm(found) is None else None
    return f"{'ln' if match[1] else 'log'}({found})" if match else found


def read_pieces(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    columns: ColumnNames = None,
    tested: Sequence[str] = (),
    others: bool = False,
    marks: Sequence[str] = (),
) -> Generator[Columns, None, None]:
    """Read a table of any size, as at least one run of rows. See `read_table` for the arguments.

    `tested` names the columns that a selection needs. `marks` are further names by which the
    header of a text table is recognised.
    """
    keys = [name for key in (*required, *optional) for name in (key, *_error_sides(key))]
    mapped = _user_labels(columns, keys)
    # Two sides that the user names take the place of a column that happens to have our name.
    names = {
        key: (mapped[key],) if key in mapped else (key, *_SYNONYMS.get(key, ()))
        for key in keys
        if mapped.keys().isdisjoint(_error_sides(key))
        and (key in required or key not in _declined(columns))
    }
    names |= (selected := {f"selection on {name}": names.get(name, (name,)) for name in tested})
    needed = (*required, *mapped, *selected)
    wanted = {normalised(name) for key in (*needed, *marks) for name in names.get(key, ())}
    with open_table(path, wanted) as raw:
        places = {key: _column_index(path, raw.labels, each) for key, each in names.items()}
        found = {key: index for key, index in places.items() if index is not None}
        for key in (*needed, *(() if found else names)):
            if not (key in found or found.keys() >= set(_error_sides(key) or [key])):
                raise InputError(
                    f"{path} has no column {names.get(key, (key,))[0]}. Its columns are "
                    f"{', '.join(raw.labels)}. Rename one, or map it with `columns`."
                )
        if others:
            found = {x: i for i, x in enumerate(raw.labels) if i not in found.values()} | found
        labels = {key: raw.labels[index] for key, index in found.items()}
        units = {k: x for k, i in found.items() if (x := _stated_unit(labels[k], raw.units[i]))}
        start = 1
        for piece in raw.pieces(list(found.values())):
            cells = {k: x for k, x in zip(found, piece, strict=True) if x.ndim == 1 or k in names}
            rows = start + np.arange(len(piece[-1]))
            for key in (key for key, column in cells.items() if column.shape != rows.shape):
                raise InputError(f"{path}: the column {labels[key]} has not one value in each row.")
            yield Columns(path, cells, rows, labels, units, raw.notes).with_decimal_mark()
            start += len(rows)


def _joined(parts: Sequence[Array]) -> Array:
    return (np.ma if np.ma.isMaskedArray(parts[0]) else np).concatenate(parts)


def read_table(
    path: FilePath,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    columns: ColumnNames = None,
    select: RowFilter = None,
    others: bool = False,
    may_be_empty: bool = False,
) -> Columns:
    """Read a text, FITS, HDF5, ECSV, VOTable, IPAC or CDS table.

    `required` and `optional` are our names for the columns, and `columns` maps them to the file's.
    A name that ends in _err may come as two, _plus and _minus. `select` says what the rows must
    pass. With `others`, the file's remaining columns are kept under their own names.
    """
    path = existing_file(path, "table")
    selection = None if select in (None, [], ()) else RowSelection.read(select)
    tested = [each.column for each in selection.comparisons] if selection else []
    parts = [*read_pieces(path, required, optional, columns=columns, tested=tested, others=others)]
    table = replace(
        parts[0],
        cells={key: _joined([part.cells[key] for part in parts]) for key in parts[0].cells},
        rows=_joined([part.rows for part in parts]),
        decimal_commas=any(part.decimal_commas for part in parts),
    )
    lacking = [key for key in optional if key in OPTIONAL and key not in _declined(columns)]
    if lacking := [key for key in lacking if not (key in table or table.has_error(key))]:
        with closing(read_pieces(path, required, optional, columns=columns, others=True)) as pieces:
            sample = next(pieces)
        require_no_stand_in(sample, [key for key in sample.cells if key not in table], lacking)
    table = selection.apply(table) if selection else table
    for key in table.cells.keys() & {"name", "field"} if len(table) > 1 else ():
        ends = table.take(np.array([0, -1]))
        is_sum = np.isin(
            np.strings.lower(ends.text(key)), ("total", "totals", "sum", "grand total")
        )
        ends.require(~is_sum, key, "marks the sum of the other rows. Remove that row.")
    if not (len(table) or may_be_empty):
        raise InputError(f"{path} has no rows" + (f" that pass {select!r}." if selection else "."))
    return table


def comparisons_on(name: str, select: RowFilter, columns: ColumnNames) -> list[Comparison]:
    """Find the parts of a selection that cut on the column which has our `name`."""
    renamed = isinstance(columns, Mapping) and columns.get(name)
    own = [columns[name]] if renamed and columns else _SYNONYMS.get(name, ())
    names = {name, *(normalised(str(each)) for each in own)}
    comparisons = RowSelection.read(select).comparisons if select else ()
    return [each for each in comparisons if normalised(each.column) in names]


def _left_out(
    name: str, select: str | Sequence[str], columns: ColumnNames, low: float, high: float
) -> list[tuple[float, float]]:
    """Find the ranges of one column, from `low` to `high`, in which no row passes a selection."""
    selection = RowSelection.read(select)
    cuts = {x: x.limit for x in comparisons_on(name, select, columns) if x.limit is not None}
    steps = np.unique(np.clip([low, high, *cuts.values()], low, high))
    middle = (steps[1:] + steps[:-1]) / 2
    truths = [
        1.0 * x.compare(middle, cuts[x]) if x in cuts else np.full(len(middle), UNKNOWN)
        for x in selection.comparisons
    ]
    failing = np.flatnonzero(selection.combine(truths) == 0)
    return [(steps[index], steps[index + 1]) for index in failing]


def require_selection_within(
    select: RowFilter, columns: ColumnNames, z_edges: ArrayLike, ranked_by: str
) -> None:
    """Refuse a selection that leaves out some redshifts that are scored, or the largest clusters.

    A likelihood would take those to have been searched for, and not found. `ranked_by` is our name
    for the column by which the clusters are ranked.
    """
    if not select:
        return
    edges = as_floats("z_edges", z_edges)
    for low, high in _left_out("z", select, columns, edges.min(), edges.max()):
        raise InputError(
            f"select ({select}) leaves out every cluster from z = {low:g} to {high:g}, which "
            "z_edges counts as searched. Narrow z_edges instead."
        )
    if (gaps := _left_out(ranked_by, select, columns, 0, _HUGE)) and gaps[-1][1] == _HUGE:
        raise InputError(
            f"select ({select}) leaves out every {ranked_by} above {gaps[-1][0]:g}, and the fit "
            "would take their absence for cosmology. To drop a bad row, select by its name."
        )


def require_selection_modelled(select: RowFilter, columns: ColumnNames, ranked_by: str) -> None:
    """Refuse a selection from a data set on a column that the model knows nothing of.

    The data set's area is fixed, so the fit would take the rows that are dropped for cosmology.
    """
    known = [x for name in ("name", "z", ranked_by) for x in comparisons_on(name, select, columns)]
    for each in RowSelection.read(select).comparisons if select else ():
        if each not in known:
            raise InputError(
                f"select ({select}) cuts this data set on {each.column}, which the model knows "
                "nothing of. Its area is fixed, so the fit would take the missing clusters for "
                "cosmology. To use a part of the sky, give the catalogue as your own, with the "
                "area or the fields of that part."
            )


def read_matrix(path: FilePath) -> Array:
    """Read a matrix with no header: a .npy file, or text with any of the usual separators."""
    path = existing_file(path, "matrix file")
    try:
        if path.suffix == ".npy":
            return np.atleast_2d(widened(np.load(path, allow_pickle=False)))
        with open_text(path) as stream:
            text = re.sub(r"(?<=[\d.])[dD](?=[-+\d])", "e", stream.read())
        # Commas separate the cells, unless semicolons or tabs do and no number has a point.
        decimal_commas = "." not in text and re.search(r"[;\t]", text)
        text = re.sub("[,;]", " ", text.replace(",", ".") if decimal_commas else text)
        return np.loadtxt([*text.replace('"', "").split("\n"), "#"], ndmin=2)
    except (ValueError, EOFError, OSError) as error:
        raise InputError(f"{path} is not a matrix of numbers: {error} Correct the file.") from None
