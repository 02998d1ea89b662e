"""Reading a cluster catalogue from a table."""

import math
import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..cosmology import FULL_MASS_RANGE
from ..errors import LOG, InputError
from ..files import FilePath
from ..numerics.arrays import Array
from ..observables.catalogue import STELLAR, Catalogue, definition_name
from ..observables.conventions import LIGHTEST_GALAXY
from ..observables.matching import namesake_groups
from . import units
from .columns import PLACEHOLDERS, Columns, name_key
from .tables import ColumnNames, RowFilter, read_table

PER_ROW = ("mdef", "mass_unit")
"""Options that a column may set row by row."""
_NOTED_UNIT = re.compile(r"(?i)\b(?:1e\+?|10\^\{?)(\d\d)\}? ?(?:h\S* )?(?:m_?s[uo]|solm)\w+")
_NOTED_H = re.compile(r"(?i)m_?s[uo]\w+ ?/ ?h\b|\bh\^?\{?-1\}? ?m_?s[uo]\w+")
_SAME_CLUSTER = 0.05
"""The most by which two entries under one name may differ in redshift."""
# From an error in these units to one in ln M.
_RELATIVE = {"%": 0.01, "dex": math.log(10)}
# The name of a column that gives its definition, such as M500c, cvir or Rockstar's M200b.
_DEFINED = re.compile(r"(?i)[mc]_?(vir|\d{3,4}[cmb](?![a-z]))")
# Marks of a missing name, and long numbers that a spreadsheet or a float has rounded.
_NO_NAME = re.compile(r"\W*|nan|0|-1|-9[9.]*|\d([.,]\d+)?e\+\d+")


def _per_row(
    table: Columns, key: str, default: str | None, parse: Callable[[str], object]
) -> Array:
    """Read an option that a column may set, for each row. `parse` gives a number or a string."""
    texts, which = np.array([""][: len(table)]), np.zeros(len(table), int)
    if key in table:
        texts, which = np.unique(table.text(key), return_inverse=True)
    parsed = []
    for index, text in enumerate(texts.tolist()):
        if not text and default is None:
            raise InputError(
                f"{key} has no default. Set it, or give it as a column of {table.path}."
            )
        try:
            parsed.append(parse(text or str(default)))
        except InputError as error:
            where = f"{table.path}, {table.label(int(np.argmax(which == index)))}: " if text else ""
            raise InputError(f"{where}{error}") from None
    return np.array(parsed)[which]


def mass_definitions(table: Columns, mdef: str | None, default: str | None = None) -> Array:
    """Give the definition of each row's mass, and refuse a column whose name says otherwise.

    A row's own comes first, and then `mdef`. If there is a `default`, a name such as M500c comes
    next, and that default last.
    """
    matches = [_DEFINED.match(table.labels.get(key, "")) for key in ("mass", "c")]
    named = {match.string: match[1].lower().replace("b", "m") for match in matches if match}
    option = mdef or (default and next(iter(named.values()), default))
    found = _per_row(table, "mdef", option, definition_name).astype(str)
    if 0 < (found == STELLAR).sum() < len(found):
        raise InputError(f"{table.path} mixes galaxies with haloes. Choose one kind with `select`.")
    for label, own in named.items():
        if others := found[found != own].tolist():
            raise InputError(f"{table.path}: {label} would be read as {others[0]}. Check mdef.")
    return found


def mass_scales(table: Columns, mass_unit: str | None, *keys: str) -> tuple[Columns, Array, Array]:
    """Give the factor and the power of h in the unit of each row's masses, in the columns `keys`.

    A row's own unit comes first, then `mass_unit`, and then the one that the file states. The table
    is returned too, with those columns ready to be read.
    """
    comments = "" if keys[0] in table.units else table.notes
    noted = {int(match[1]): match[0] for match in _NOTED_UNIT.finditer(comments)}

    def parse(text: str) -> tuple[float, int]:
        unit = units.mass_unit(text)
        table.in_unit(text, *keys)
        # The power of masses in plain Msun is clear, and a comment may then give a cut.
        other_power = unit.factor > 10 and round(math.log10(unit.factor)) not in noted
        said = [*noted.values()] if other_power else []
        if said := said or ([] if unit.h_power else _NOTED_H.findall(comments)):
            raise InputError(
                f"A comment in {table.path} says {max(said)!r}, but the masses would be "
                f"read in {text!r}. Correct mass_unit, or put it in brackets after their name."
            )
        return unit.factor, unit.h_power

    scales = _per_row(table, "mass_unit", mass_unit or table.units.get(keys[0]), parse)
    factor, h_power = scales.reshape(-1, 2).T
    return table.in_unit(None, *keys), factor, h_power.astype(int)


def _require_plausible(clusters: Catalogue, table: Columns, listed: Array) -> None:
    kind = "galaxy" if STELLAR in clusters.mdef else "halo"
    low, high = (LIGHTEST_GALAXY, 1e13) if kind == "galaxy" else FULL_MASS_RANGE
    mass, errors = clusters.mass(0.7), clusters.fractional_error * listed
    remedy = "Check mass_unit. If the column holds log masses, it is log10(Msun)."
    # Catalogues of simulations reach below the range, where nothing is ever scored.
    plausible = (mass < high) & (mass > (1e4 if mass.max() > low else low))
    table.require(plausible, "mass", f"is not a {kind}'s, {low:g} to {high:g} Msun. {remedy}")
    # Masses that all lie from 11 to 16, with errors under 0.25, are log10 M with errors in dex.
    # Without errors it takes more rows to tell, since a few real ones in 1e14 Msun can lie there.
    enough = len(listed) > (1 if errors.any() else 3)
    if enough and listed.min() > 11 and listed.max() < 16 and np.median(errors) < 0.25:
        raise InputError(
            f"{table.path}: the masses and errors look like logarithms. {remedy} "
            "If they are not, give them in Msun."
        )
    clusters.require_errors_in_unit()


def require_same_redshift(table: Columns, z: Array, of_namesake: Array) -> None:
    """Refuse rows whose redshift is too far from that of the entry whose name they share."""
    problem = "differs from another row of the same name. Give different clusters different names."
    table.require(np.abs(z - of_namesake) < _SAME_CLUSTER, "z", problem)


def _without_repeats(clusters: Catalogue, table: Columns) -> Catalogue:
    """Keep the most precise of the entries under one name. Nameless ones must match exactly."""
    names = map(name_key, clusters.rows.given_names.tolist())
    nameless = zip(clusters.z.tolist(), clusters.mass_times_h.tolist(), strict=True)
    keys = [
        repr(x) if _NO_NAME.fullmatch(key) else key for key, x in zip(names, nameless, strict=True)
    ]
    group = namesake_groups(keys, clusters.z) - 1
    if group.max() + 1 == len(group):
        return clusters
    order = np.lexsort((clusters.z, -clusters.mass_times_h, clusters.fractional_error, group))
    kept = order[np.diff(group[order], prepend=-1) > 0]
    require_same_redshift(table, clusters.z, clusters.z[kept][group])
    LOG.info(
        "%s: %d rows repeat a cluster; the most precise entry of each is used.",
        table.path.name,
        len(group) - len(kept),
    )
    return clusters.take(kept)


def read_catalogue(
    path: FilePath,
    *,
    mdef: str | None,
    mass_unit: str | None,
    columns: ColumnNames = None,
    select: RowFilter = None,
    may_be_empty: bool = False,
    errors_optional: bool = False,
) -> Catalogue:
    """Read a table with the columns z, mass and mass_err. ExtremeClusters.yaml gives the options.

    Rows without a redshift or a mass are left out, and counted in the log. Of a cluster that is
    listed twice, the more precise entry is kept. With `errors_optional` the table may lack
    mass_err, because an intrinsic scatter stands in for it.
    """
    required, optional = ["z", "mass"], ["name", "ra", "dec", *PER_ROW]
    (optional if errors_optional else required).append("mass_err")
    table = read_table(
        path, required, optional, columns=columns, select=select, may_be_empty=may_be_empty
    )
    if errors_optional and not table.has_error("mass_err"):
        LOG.warning("%s has no column mass_err, so the errors are taken as 0.", table.path.name)
    return from_table(table, mdef, mass_unit)


def _without_logarithms(table: Columns, mass_unit: str | None) -> tuple[Columns, str | None]:
    """Undo the logarithm of masses whose unit is like log10(Msun). Their errors are in dex."""
    stated = table.units.get("mass")
    if not (inner := units.inside_logarithm(mass_unit or stated)) or "mass_unit" in table:
        return table, inner or mass_unit
    own = dict(table.units)
    for key in table.cells.keys() & {"mass", "mass_err", "mass_err_plus", "mass_err_minus"}:
        if (said := units.inside_logarithm(own.get(key, "dex"))) is None:
            raise InputError(f"{table.path}: {table.labels[key]} is in {own[key]!r}, not in dex.")
        own[key] = "dex" if key != "mass" else said or inner
    ln_mass = math.log(10) * table.in_unit(None, "mass").measured("mass")
    table.require(~(ln_mass > 50), "mass", "is no logarithm of a mass. Check mass_unit.")
    cells = {**table.cells, "mass": np.ma.masked_invalid(np.exp(ln_mass))}
    return replace(table, cells=cells, units=own), inner


def from_table(table: Columns, mdef: str | None, mass_unit: str | None) -> Catalogue:
    """Make a catalogue, as `read_catalogue` does, from a table that is already read."""
    table, mass_unit = _without_logarithms(table, mass_unit)
    sides = ["mass_err_plus", "mass_err_minus"] if table.has_error("mass_err") else []
    errors = ["mass_err"] if "mass_err" in table else sides
    stated = table.units.get(errors[0], "") if errors else ""
    relative = next((unit for unit in _RELATIVE if stated and units.agree(stated, unit)), None)
    z, listed = table.measured("z"), table.in_unit(None, "mass").measured("mass")
    complete = ~np.isnan(z + listed)
    if not complete.all():
        if not complete.any():
            raise InputError(f"{table.path} has no row with both a redshift and a mass.")
        LOG.warning(
            f"{table.path.name}: {(~complete).sum()} of {len(table)} rows have no redshift or no "
            f"mass, and are left out. The first is {table.label(int(complete.argmin()))}."
        )
        table, z, listed = table.take(complete), z[complete], listed[complete]
    if relative:
        for key in errors:
            # Both sides must say so, or one could be in the unit of the masses.
            table.require(np.full(len(z), key in table.units), key, f"must be in {relative} too.")
        table = table.in_unit(relative, "mass_err")
    definitions = mass_definitions(table, mdef)
    table, factor, h_power = mass_scales(table, mass_unit, "mass", "mass_err")
    error = table.error("mass_err") if errors else 0 * listed
    error = error * _RELATIVE[relative] if relative else error / listed
    scale = definition_name(mdef or "vir"), units.mass_unit(mass_unit or "Msun").h_power
    clusters = Catalogue(table.located, z, listed * factor, h_power, error, definitions, scale)
    if len(clusters):
        _require_plausible(clusters, table, listed)
        clusters = _without_repeats(clusters, table)
    return clusters


def read_concentrations(
    path: FilePath,
    *,
    mdef: str | None,
    mass_unit: str | None,
    columns: ColumnNames = None,
    select: RowFilter = None,
) -> tuple[Catalogue, Array, Array, Array | float]:
    """Read a catalogue that also has the columns c and c_err, and optionally correlation.

    The results are the clusters, their c, its upper and lower errors as (2, cluster), and the
    correlation between the errors of mass and c, which is 0 where none is given.
    """
    required, optional = ("z", "mass", "mass_err", "c", "c_err"), ("name", *PER_ROW, "correlation")
    table = read_table(path, required, optional, columns=columns, select=select)
    clusters = from_table(table, mdef, mass_unit)
    table = table.of_rows(clusters.rows)
    c = table.numbers("c")
    table.require(~np.isin(c, PLACEHOLDERS), "c", "is a placeholder. Remove or deselect the row.")
    given = table.numbers("correlation", blank_ok=True) if "correlation" in table else 0.0
    return clusters, c, table.error_sides("c_err"), np.nan_to_num(given)
