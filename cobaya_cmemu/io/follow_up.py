"""Reading a table of follow-up masses."""

import numpy as np

from ..errors import InputError, one_of
from ..files import FilePath
from ..observables.catalogue import Catalogue
from .catalogue import PER_ROW, mass_definitions, mass_scales
from .columns import PLACEHOLDERS
from .tables import ColumnNames, RowFilter, read_table


def read_follow_up(
    path: FilePath,
    *,
    mdef: str | None,
    mass_unit: str | None,
    errors: str,
    columns: ColumnNames = None,
    select: RowFilter = None,
) -> Catalogue:
    """Read the columns mass and mass_err, with name or with ra and dec, and optionally z.

    Rows with no mass are left out. If the `errors` are gaussian, a mass may be negative.
    """
    gaussian = one_of("errors", errors, ("gaussian", "lognormal")) == "gaussian"
    optional = ("name", "ra", "dec", "z", *PER_ROW)
    table = read_table(path, ("mass", "mass_err"), optional, columns=columns, select=select)
    definitions = mass_definitions(table, mdef)
    table, factor, h_power = mass_scales(table, mass_unit, "mass", "mass_err")
    mass = table.numbers("mass", blank_ok=True)
    error = table.readable("mass_err" if "mass_err" in table else "mass_err_plus")
    # A mass of -1 can be a noisy measurement, but only if it has an error to match.
    marked = np.isin(mass, PLACEHOLDERS) & ~(gaussian & (error > 0) & (-mass < 3 * error))
    if not (given := ~np.isnan(mass) & ~marked).any():
        raise InputError(f"{table.path} has no row with a mass.")
    table, mass = table.take(given), mass[given]
    table.require(gaussian | (mass > 0), "mass", "is not positive, so its error is not lognormal.")
    error, scale = table.error("mass_err"), factor[given]
    plausible = (np.hypot(mass, error) * scale > 1e11) & (mass * scale < 1e17)
    table.require(plausible, "mass", "is not a halo's. Check mass_unit, and undo any logarithm.")
    problem = "is too far from its error, which must be positive and in the same unit."
    table.require((error > 1e-4 * abs(mass)) & (error * scale < 1e17), "mass", problem)
    # The error is kept as a share of the mass, so a mass of zero is given a trace.
    mass = np.where(mass, mass, 1e-9 * error)
    z = table.measured("z") if "z" in table else np.full(len(mass), np.nan)
    h_power, definitions = h_power[given], definitions[given]
    return Catalogue(table.located, z, mass * scale, h_power, error / mass, definitions)
