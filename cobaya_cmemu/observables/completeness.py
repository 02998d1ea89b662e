"""The share of the clusters above a survey's threshold that its catalogue lists."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import RegularGridInterpolator

from ..numerics.arrays import Array
from ..numerics.interpolation import locate
from ..numerics.quadrature import Nodes

# In ln of the signal: the longest step in which the table rises, and the cells of the result.
_STEP, _CELL = 0.04, 0.01
_LEAST = 1e-9


@dataclass(frozen=True, eq=False)
class Completeness:
    """A table of `shares` by signal and redshift. It is linear between entries and level outside.

    The signal is the measured one, unless `of_true_signal`.
    """

    signal: Array
    z: Array
    shares: Array
    of_true_signal: bool = False

    def __call__(self, signal: Array, z: Array) -> Array:
        """Return the completeness at signals and redshifts that broadcast."""
        inside = signal.clip(*self.signal[[0, -1]]), z.clip(*self.z[[0, -1]])
        return RegularGridInterpolator((self.signal, self.z), self.shares)(inside).clip(min=_LEAST)

    def applied(self, cuts_at: Callable[[Array], Nodes], threshold: float, z: Array) -> Nodes:
        """Return a survey's selection as sharp cuts in y, with a row for each redshift.

        `cuts_at` gives those cuts for a complete list above each of some thresholds. A table
        against the measured signal is a sum of such lists, one for each step by which it rises.
        """
        lowest = np.array([threshold])
        if not self.of_true_signal:
            fine = np.exp(np.arange(math.log(threshold), math.log(self.signal[-1]), _STEP))
            edges = np.union1d(self.signal.clip(min=threshold), np.append(fine, threshold))
            lowest = np.append(threshold, (edges[1:] + edges[:-1]) / 2)
        cuts = cuts_at(lowest)
        top = max(cuts.y.max(), math.log(self.signal[-1]))
        y = np.arange(cuts.y.min(), top + 2 * _CELL, _CELL)
        # Each cut is shared between its two neighbours on one even grid.
        index, fraction = locate(cuts.y, y[0], _CELL)
        shared, rows = np.zeros((len(lowest), len(y))), np.arange(len(lowest))[:, None]
        np.add.at(shared, (rows, index), cuts.weights * (1 - fraction))
        np.add.at(shared, (rows, index + 1), cuts.weights * fraction)
        if self.of_true_signal:
            weights = np.diff(shared.cumsum() * self(np.exp(y + _CELL / 2), z[:, None]), prepend=0)
        else:
            weights = np.diff(self(edges, z[:, None]), prepend=0) @ shared
        return Nodes(np.broadcast_to(y, weights.shape), weights)
