"""Testing c(M) models against a table of stacked concentrations from other simulations."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from .. import concentration
from ..cosmology.parameters import PARAMETER_NAMES
from ..cosmology.standard import emulated_or_camb
from ..errors import InputError, OutOfRange
from ..files import FilePath
from ..io.tables import read_table
from ..numerics.arrays import Array


@dataclass(frozen=True, eq=False)
class Comparison:
    """The measured ln c in each row of a table, and the ln c that each model predicts.

    A prediction is NaN where its model makes none. Rows have the same number in `cell` if they
    share a redshift and a mass bin.
    """

    measured: Array
    predicted: dict[str, Array]
    cell: Array

    def centred(self, ln_c: Array) -> Array:
        """Subtract the mean of each `cell`, less any NaN, which leaves the effect of cosmology."""
        known = np.isfinite(ln_c)
        sums = np.bincount(self.cell, np.where(known, ln_c, 0))
        counts = np.bincount(self.cell, known)
        return ln_c - (sums / np.maximum(counts, 1))[self.cell]

    def rms(self, model: str) -> float:
        """Measure the error of a model's dependence on cosmology: the rms centred ln c residual."""
        return float(np.sqrt(np.nanmean(self.centred(self.predicted[model] - self.measured) ** 2)))


def compare(path: FilePath, models: Sequence[str]) -> Comparison:
    """Evaluate concentration models at each row of a table of c200c, against M200c in Msun."""
    table = read_table(path, ("model", "z", "mass_bin", "M200c", "c200c", *PARAMETER_NAMES))
    z, mass, names = table.numbers("z"), table.positive("M200c"), table.text("model")
    predicted = {model: np.full(len(table), np.nan) for model in models}
    for name in np.unique(names):
        rows = np.flatnonzero(names == name)
        values = {key: table.take(rows[:1]).numbers(key)[0] for key in PARAMETER_NAMES}
        cosmo = emulated_or_camb(**values)
        for model in models:
            with suppress(OutOfRange):
                relation = concentration.relation(cosmo, model)
                predicted[model][rows] = np.log(relation.mean(mass[rows], z[rows]))
    if not any(np.isfinite(each).any() for each in predicted.values()):
        raise InputError(f"No model covers the cosmologies and masses of {table.path}.")
    pairs = np.column_stack([z, table.numbers("mass_bin")])
    cell = np.unique(pairs, axis=0, return_inverse=True)[1]
    return Comparison(np.log(table.positive("c200c")), predicted, cell.ravel())
