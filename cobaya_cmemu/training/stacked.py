"""Fitting the `stacked` model to measured concentrations, and the table behind `extended`."""

import json
from pathlib import Path

import numpy as np
from astropy.table import Table

from ..concentration import colossus_interface
from ..concentration.stacked import VARIABLES, Quadratic, variables
from ..cosmology import Cosmology
from ..cosmology.parameters import PARAMETER_NAMES
from ..files import DATA
from ..numerics.arrays import Array

MEASUREMENTS_FILE = DATA / "dark_quest.csv"
CHILD_COSMOLOGY = {
    "H0": 71.0,
    "ombh2": 0.02258,
    "omch2": 0.1335 - 0.02258,
    "ns": 0.963,
    "sigma8": 0.8,
    "mnu": 0.0,
}
_ROUNDING = 0.04
_PAIRS = np.triu_indices(len(VARIABLES))


def measured_variables(table: Table) -> Array:
    """Compute the `VARIABLES` of each row of a table of measurements, as (variable, row)."""
    result = np.empty((len(VARIABLES), len(table)))
    for model in np.unique(table["model"]):
        rows = np.flatnonzero(table["model"] == model)
        cosmo = Cosmology.emulated(**{name: table[name][rows[0]] for name in PARAMETER_NAMES})
        ln_mass, ln1pz = cosmo.logarithms(table["M200c"][rows], table["z"][rows])
        result[:, rows] = variables(cosmo, ln_mass, ln1pz)
    return result


def fit_quadratic(x: Array, ln_c: Array) -> Quadratic:
    """Fit ln c200c by least squares, as a full quadratic in the `measured_variables` x."""
    terms = np.vstack([np.ones_like(ln_c), x, x[_PAIRS[0]] * x[_PAIRS[1]]])
    constant, linear, products = np.split(np.linalg.lstsq(terms.T, ln_c)[0], [1, 1 + len(x)])
    upper = np.zeros((len(x), len(x)))
    upper[_PAIRS] = products
    return Quadratic(constant[0], linear, (upper + upper.T) / 2, x.min(axis=1), x.max(axis=1))


def cross_validated_error(x: Array, ln_c: Array, model: Array) -> float:
    """Measure the rms error in ln c when the rows of each `model` in turn are left out."""
    errors = [
        fit_quadratic(x[:, ~out], ln_c[~out])(x[:, out]) - ln_c[out]
        for out in (model == np.unique(model)[:, None])
    ]
    return float(np.sqrt(np.mean(np.concatenate(errors) ** 2)))


def write_quadratic(measurements: Table, path: Path) -> Quadratic:
    """Fit the column c200c, and write the fit and its cross-validated error as JSON."""
    x, ln_c = measured_variables(measurements), np.log(np.asarray(measurements["c200c"]))
    quadratic = fit_quadratic(x, ln_c)
    stored = {
        "provenance": "Fitted to dark_quest.csv by `cmemu rebuild concentration`.",
        "variables": VARIABLES,
        "cross_validated_rms": cross_validated_error(x, ln_c, np.asarray(measurements["model"])),
        "quadratic": {name: np.asarray(value).tolist() for name, value in vars(quadratic).items()},
    }
    path.write_text(json.dumps(stored, indent=1) + "\n", encoding="utf-8")
    return quadratic


def write_individual_over_stacked(quadratic: Quadratic, path: Path) -> None:
    """Tabulate ln of Child et al. (2018, all haloes) over `stacked`, at their cosmology.

    Their fit levels off for rare haloes, while stacks turn up. Single haloes are no less
    concentrated than their stack, so the ratio bends smoothly to 1 there.
    """
    cosmo = Cosmology.emulated(**CHILD_COSMOLOGY)
    # The 71 rows reach ln(1 + z) = 1.4, just past z = 3.
    step = 0.02
    ln1pz = step * np.arange(71)[:, None]
    # Wider than the model's range, for masses that are given in another definition.
    ln_mass = np.arange(np.log(1e10), np.log(8e18), 0.25)
    child = colossus_interface.published("child18", cosmo, np.exp(ln_mass), np.expm1(ln1pz))
    ln_ratio = np.log(child) - quadratic(variables(cosmo, ln_mass, ln1pz))
    ln_ratio = _ROUNDING * np.logaddexp(0, ln_ratio / _ROUNDING)
    np.savez_compressed(path, ln_mass=ln_mass, ln1pz_step=step, ln_ratio=ln_ratio)
