"""Haloes as a halo finder lists them: a row for each, with its mass and its c or its radii."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..concentration.mass_definitions import VIRIAL, mass_definition
from ..cosmology.standard import emulated_or_camb
from ..errors import InputError
from ..io.columns import Columns
from ..numerics.arrays import Array
from .concentration import camb_parameters

PARENT_LABELS = ("pid", "upid", "hosthalo")
RADII = ("rs", "radius", "rvir")
"""The scale radius, the radius that holds the listed mass, and the virial radius."""
# These parameters have no effect on the ratio of two density thresholds.
_IMMATERIAL = {"ombh2": 0.022, "ns": 0.96, "sigma8": 0.8}
# A table is taken for single haloes if a snapshot has at least so many rows, and half of them lie
# further than so much in ln c from a smooth relation.
_ROUGH = {20: 0.06, 500: 0.01}


def header_values(table: Columns) -> dict[str, float]:
    """Read whichever of scale, omegam and h the comments of a Rockstar list give."""
    names = {"scale": "a", "omegam": "Om|Omega_M", "h": "h|h0"}
    found = {
        ours: re.search(rf"(?m)(?:^#|; )(?:{theirs}) ?= ?(\d\.\d+)(?:;|\s*$)", table.notes)
        for ours, theirs in names.items()
    }
    return {name: float(match[1]) for name, match in found.items() if match}


def with_header_unit(table: Columns) -> Columns:
    """Give the masses of a Rockstar list the unit that its comments state."""
    match = re.search(
        r"(?i)#\s*(?:Units:.*?masses in |Mvir: [^(\n]*\()(Msun(?: ?/ ?h\b)?)", table.notes
    )
    stated = {key: match[1] for key in ("mass", "mvir") if key in table} if match else {}
    return replace(table, units=stated | dict(table.units))


def parsed(table: Columns, keys: Sequence[str]) -> Columns:
    """Turn the clean text columns among `keys` into numbers, which sort faster. NaN is blank."""
    cells = dict(table.cells)
    for key in keys:
        if key in table and cells[key].dtype.kind == "T" and not table.decimal_commas:
            with suppress(ValueError):
                values = cells[key].astype(float)
                cells[key] = np.ma.array(values, mask=np.isnan(values))
    return replace(table, cells=cells)


def are_single(mass: Array, c: Array) -> bool:
    """Say whether the rows of one snapshot scatter as single haloes do, and as means do not."""
    known = (mass > 0) & (c > 0)
    if known.sum() < min(_ROUGH):
        return False
    powers, ln_c = np.vander(np.log(mass[known] / mass[known][0]), 3), np.log(c[known])
    offset = np.median(np.abs(ln_c - powers @ np.linalg.lstsq(powers, ln_c)[0]))
    return any(len(ln_c) >= rows and offset > least for rows, least in _ROUGH.items())


def hosts(table: Columns, mark: float) -> tuple[Columns, float]:
    """Leave out the subhaloes, which are the rows that have a parent, and give the new `mark`.

    A host's parent is blank or `mark`. Start `mark` at 0, and carry it from one piece of a file to
    the next. It turns negative once the column has a negative number, since 0 can then be a
    parent's identifier.
    """
    parent = table.numbers("parent", blank_ok=True)
    mark = np.nanmin(parent, initial=mark)
    return table.take(~(parent > (-1 if mark < 0 else 0))), mark


def _ratio(table: Columns, top: str, bottom: str) -> Array:
    unit = table.units.get(top) or table.units.get(bottom)
    table = table.in_unit(unit and re.sub(".*(log|dex).*", "", unit), top, bottom)
    return table.measured(top) / table.measured(bottom)


def concentrations(table: Columns, mdef: str, parameters: Mapping[str, float], z: float) -> Array:
    """Give the c of each halo in a snapshot, as listed or as R / rs, or NaN if it is missing.

    For a mass M at another threshold Delta, R = Rvir (M Delta_vir / (Mvir Delta))^(1/3).
    """
    if "c" in table:
        # Finders mark a failed fit with any c that is not positive.
        c = table.numbers("c", blank_ok=True)
        return np.where(c > 0, c, np.nan)
    if "rs" in table and "radius" in table:
        return _ratio(table, "radius", "rs")
    if not ("rs" in table and "rvir" in table):
        raise InputError(
            f"{table.path} needs the column c, or rvir and rs. Map yours with --column."
        )
    c, definition = _ratio(table, "rvir", "rs"), mass_definition(mdef)
    if definition == VIRIAL:
        return c
    if "mvir" not in table:
        raise InputError(
            f"{table.path}: rvir / rs is the virial c, but the masses are {mdef}. Give mvir too, "
            f"or map the radius of {mdef} with --column radius=NAME."
        )
    cosmo, ln1pz = emulated_or_camb(**camb_parameters({**_IMMATERIAL, **parameters})), np.log1p(z)
    rise = definition.ln_threshold(cosmo, ln1pz) - VIRIAL.ln_threshold(cosmo, ln1pz)
    return c * np.cbrt(_ratio(table, "mass", "mvir") / np.exp(rise))
