"""The integrals of the mass function that a survey's likelihood needs, for any kind of signal.

With y the logarithm of the true signal (see `clusters.measurements`), a survey holds

    n(y, z) = dV/dz Integral dln M (dn/dln M) R(f_NL) Normal(y | intercept(z) + slope ln M, scatter)

haloes per unit y and z. A cluster's intensity lambda, and the number Lambda above a threshold, are
both sums of n over fixed nodes in y and z. So n is tabulated once on an even grid, as the
coefficients of a cubic B-spline in y. The sums over y are then one matrix product, and their
logarithms are interpolated in z. B-splines have no negative weights, so a sum stays positive
however steeply n falls.

The work is staged, and each stage is remembered: the mass function for each cosmology, its values
on the grid for each relation, and the sums for each f_NL.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline

from ..clusters.measurements import Measurements, Nodes, Scaling
from ..errors import OutOfRange, Range
from ..mass_function import HaloAbundance, MassFunctionModel
from ..mass_function.non_gaussianity import Terms
from ..numerics.arrays import Array
from ..numerics.caching import RecentResults
from ..numerics.interpolation import Splines, cubic_weights
from .halo_counts import UNCOVERED_SHARE
from .light_cone import FULL_SKY

# No cosmology in range has a halo this massive anywhere in the sky.
_LN_HEAVIEST = math.log(3e16)
# Haloes scatter up to a signal from at most this many standard deviations below it.
_SCATTER_REACH = 8
_TINY = 1e-300
_NODES_AT_ONCE = 2**18


class Resolution(NamedTuple):
    """How finely to integrate: nodes per sd of the noise and per `step`, and the step in ln a."""

    density: int
    refinement: int
    ln1pz_step: float

    @classmethod
    def suited_to(cls, choices: MassFunctionModel) -> "Resolution":
        """Return the finer one if the `choices` have a floor, whose kink must be resolved."""
        return cls(12, 9, 0.004) if choices.correction.floored else cls(2, 1, 0.06)


class Sums(NamedTuple):
    """Some integrals of n, each of the form Sum_z z_weight Sum_y weight n(y, z).

    Attributes
    ----------
    nodes : Nodes
        In y, with a row for each integral. With the weights in z they carry an area in deg^2.
    z, z_weights : ndarray, shape (integral, node)
        The redshifts must be above zero.
    above : bool
        Whether n stands for its own integral from each y upwards.
    window : int
        Each window has its own rows in z, so that its results do not depend on the others.
    """

    nodes: Nodes
    z: Array
    z_weights: Array
    above: bool = False
    window: int = 0


@dataclass(frozen=True, eq=False)
class _Table:
    """What depends on the cosmology alone."""

    splines: Splines
    covered: Range
    ln_volume: Array
    """(row,): ln of dV/dz / z^2 in one square degree, which is smooth down to z = 0."""


@dataclass(frozen=True, eq=False)
class _Grid:
    """What depends on the relation too. The arrays are by row, and then by node in y."""

    scaling: Scaling
    gaussian: Array
    """n for f_NL = 0 and no scatter, over a scale that keeps it from underflow."""
    ln_scale: Array
    terms: Terms
    below: int
    """How many nodes were added below the grid, for haloes that scatter up into it."""


def _spline_weights(nodes: Nodes, above: bool, start: float, step: float, size: int) -> Array:
    """(integral, size + 1): the weight of each B-spline, then that of all haloes past the last.

    The integral of a cubic B-spline from y upwards is a running sum of quartic ones at y + step/2.
    """
    degree, count = 3 + above, nodes.y.shape[1]
    knots = np.arange(size + degree + 1) - (degree + 1) / 2
    result = np.zeros((len(nodes.y), size + 1))
    for first in range(0, len(result), rows := max(_NODES_AT_ONCE // count, 1)):
        some = slice(first, first + rows)
        x = (nodes.y[some].ravel() - start) / step + above / 2
        starts = np.arange(0, x.size + 1, count)
        rules = sparse.csr_array((nodes.weights[some].ravel(), np.arange(x.size), starts))
        result[some, :-1] = (rules @ BSpline.design_matrix(x, knots, degree)).toarray()
    return step * result.cumsum(axis=1) if above else result


@cache
def _sampled_widths() -> tuple[Array, Array]:
    """The standard deviations of Gaussians that are sampled at the integers, and their widths."""
    width, offset = np.linspace(0.12, 1.2, 2000), np.arange(-8, 9)
    weights = np.exp(-((offset / width[:, None]) ** 2) / 2)
    return np.sqrt(weights @ offset**2 / weights.sum(axis=1)), width


@lru_cache(maxsize=4)
def _scatter_matrix(scatter: float, below: int, total: int, size: int) -> Array:
    """(total, size + 1): the share of each node's haloes that scatters to each node of the grid.

    `scatter` is in steps. The last column is for those that land past the grid. A Gaussian narrower
    than a step has too little variance once it is sampled, so a wider one stands in for it.
    """
    width = scatter if scatter > 1.2 else np.interp(scatter, *_sampled_widths())
    reach = total + below
    shares = np.exp(-((np.arange(-reach, reach) / width) ** 2) / 2)
    shares /= shares.sum()
    jump = np.arange(reach + below, reach + below + size + 1) - np.arange(total)[:, None]
    matrix = shares.take(jump, mode="clip")
    matrix[:, -1] = shares[::-1].cumsum()[::-1].take(jump[:, -1], mode="clip")
    return matrix


def _rows(z: Array, ln1pz_step: float) -> tuple[Array, Array, Array]:
    """The redshifts to tabulate, and the rows and weights that interpolate to each of `z`."""
    low, high = np.log1p([z.min(), z.max()])
    size = max(math.ceil((high - low) / ln1pz_step) + 1, 4)
    distinct, own_row = np.unique(z, return_inverse=True)
    if len(distinct) <= size:
        return distinct, own_row[:, None], np.ones((len(z), 1))
    rows, weights = cubic_weights(np.log1p(z), low, (high - low) / (size - 1), size)
    return np.expm1(np.linspace(low, high, size)), rows, weights


class Integrals:
    """Some fixed integrals of a survey's haloes, which can be evaluated at any point of a chain.

    Parameters
    ----------
    measurements : Measurements
        They give the mass definition and the relation between signal and mass.
    sums : sequence of Sums
        The integrals, in order.
    choices : MassFunctionModel
        Those of every `HaloAbundance` that will be given.

    Attributes
    ----------
    row_z : ndarray, shape (row,)
        The redshifts at which n is tabulated.
    """

    def __init__(
        self, measurements: Measurements, sums: Sequence[Sums], choices: MassFunctionModel
    ) -> None:
        self._measurements, self._choices = measurements, choices
        self._lacks_virial = choices.lacks_virial_mass(measurements.definition)
        resolution = Resolution.suited_to(choices)
        self._step = step = measurements.step / resolution.refinement
        # A B-spline reaches two and a half steps to either side.
        self._start = step * (min(each.nodes.y.min() for each in sums) // step - 3)
        self._size = math.ceil((max(each.nodes.y.max() for each in sums) - self._start) / step) + 4
        grid = self._start, step, self._size
        self._weights = np.concatenate([_spline_weights(s.nodes, s.above, *grid) for s in sums])
        self._lay_out_redshifts(sums, resolution.ln1pz_step)
        self._table = RecentResults(self._tabulate, 3)
        self._grid = RecentResults(self._place, 4)

    def _lay_out_redshifts(self, sums: Sequence[Sums], ln1pz_step: float) -> None:
        """Choose the rows, and make the matrix that interpolates from them to each node in z."""
        z = np.concatenate([each.z.ravel() for each in sums])
        counts = np.concatenate([np.full(len(each.z), each.z.shape[1]) for each in sums])
        self._first_nodes = counts.cumsum() - counts
        self._ln_z_weights = np.log(
            z * z * np.concatenate([each.z_weights.ravel() for each in sums])
        )
        integral = np.arange(len(counts)).repeat(counts)
        window = np.concatenate([np.full(each.z.size, each.window) for each in sums])
        row_z: list[float] = []
        least, entries = [], []
        for number in np.unique(window):
            nodes = np.flatnonzero(window == number)
            own_z, rows, weights = _rows(z[nodes], ln1pz_step)
            entries.append([weights, nodes[:, None] + 0 * rows, rows + len(row_z)])
            row_z += own_z.tolist()
            # A row that is interpolated from must have a finite logarithm.
            least += [_TINY * (rows.shape[1] > 1)] * len(own_z)
        self.row_z, self._least = np.array(row_z), np.array(least)
        weights, nodes, rows = (
            np.concatenate(part, axis=None) for part in zip(*entries, strict=True)
        )
        cells = rows + len(row_z) * integral[nodes]
        self._to_nodes = sparse.csr_array(
            (weights, (nodes, cells)), (len(z), len(counts) * len(row_z))
        )

    def _tabulate(self, abundance: HaloAbundance, skewed: bool) -> _Table:
        splines, covered = abundance.table(self.row_z, self._measurements.definition, skewed)
        volume = abundance.cosmo.volume_element(self.row_z) / (FULL_SKY * self.row_z**2)
        return _Table(splines, covered, np.log(volume))

    def _place(self, abundance: HaloAbundance, skewed: bool, parameters: Any) -> _Grid:
        table, step = self._table(abundance, skewed), self._step
        scaling = self._measurements.scaling(abundance.cosmo, self.row_z, parameters)
        intercept, slope, scatter = scaling
        below = math.ceil(_SCATTER_REACH * scatter / step)
        heaviest = (intercept[0] + slope * _LN_HEAVIEST - self._start) / step
        # One more node on either side is lost in making the B-spline's coefficients.
        nodes = np.arange(-below - 1, max(heaviest, self._size + below / 2 + 0.5 / step) + 1)
        ln_mass = (nodes * step + (self._start - intercept)[:, None]) / slope
        ln_gaussian, *peaks = table.splines(ln_mass)
        ln_first = ln_gaussian[:, 0]
        gaussian = np.exp(ln_gaussian - ln_first[:, None])
        ln_scale = ln_first + (table.ln_volume - math.log(slope))
        grid = _Grid(scaling, gaussian, ln_scale, self._choices.terms(peaks), below)
        low, high = table.covered
        if ln_mass[:, 0].min() < low or ln_mass[:, -1].max() > high:
            self._require_covered(grid, (ln_mass >= low) & (ln_mass <= high), table.covered)
        return grid

    def _require_covered(self, grid: _Grid, inside: Array, covered: Range) -> None:
        """Raise if more than a sliver of an integral comes from masses that the models lack."""
        # What lies outside changes too abruptly with redshift to be interpolated on its own.
        whole, kept = (
            self._add_up(self._scattered(grid, haloes[:, 1:-1]), grid.ln_scale)
            for haloes in (grid.gaussian, grid.gaussian * inside)
        )
        if not (kept >= whole + math.log1p(-UNCOVERED_SHARE)).all():
            raise OutOfRange(
                "The true masses of these clusters reach outside the range of the models, "
                "{:.3g} to {:.3g} Msun".format(*np.exp(covered))
                + f" ({self._measurements.mdef}). Check the units and the parameters of the "
                "relation to mass. If they are right, use a concentration model that reaches "
                "further."
            )

    def _scattered(self, grid: _Grid, haloes: Array) -> Array:
        """(row, size + 1): the haloes on the grid after their scatter, then all those past it."""
        if scatter := grid.scaling.scatter / self._step:
            return haloes @ _scatter_matrix(scatter, grid.below, haloes.shape[1], self._size)
        kept = haloes[:, : self._size + 1].copy()
        kept[:, -1] = haloes[:, self._size :].sum(axis=1)
        return kept

    def _coefficients(self, grid: _Grid, f_NL: float) -> Array:
        """Those of the B-spline through n.

        At a node the spline is (c_before + 4 c + c_after) / 6. Dividing n by the factor that this
        average makes of it is exact for an exponential, and keeps every coefficient positive.
        """
        haloes = grid.gaussian * self._choices.correction.factor(f_NL, grid.terms)
        inner = haloes[:, 1:-1]
        average = haloes[:, 2:] + haloes[:, :-2] + 4 * inner + _TINY
        return self._scattered(grid, 6 * inner * (inner / average))

    def _add_up(self, coefficients: Array, ln_scale: Array) -> Array:
        by_row = self._weights @ coefficients.T
        by_row += self._least
        with np.errstate(divide="ignore"):
            np.log(by_row, out=by_row)
        by_row += ln_scale
        by_node = self._to_nodes @ by_row.ravel() + self._ln_z_weights
        return np.logaddexp.reduceat(by_node, self._first_nodes)

    def __call__(self, abundance: HaloAbundance, f_NL: float, parameters: Any) -> Array:
        """Evaluate the integrals.

        Parameters
        ----------
        abundance : HaloAbundance
            The mass function at the trial cosmology.
        f_NL : float
            Local, in the CMB convention.
        parameters : MassParameters or SignalParameters
            Of the relation between signal and mass.

        Returns
        -------
        ndarray, shape (integral,)
            Their logarithms.

        Raises
        ------
        OutOfRange
            If they depend on masses that the models lack.
        """
        grid = self._grid(abundance, self._lacks_virial and f_NL != 0, parameters)
        return self._add_up(self._coefficients(grid, f_NL), grid.ln_scale)

    def all_haloes(self, abundance: HaloAbundance, skewed: bool) -> Array:
        """Count the haloes of any mass that the models cover, for f_NL = 0.

        Parameters
        ----------
        abundance : HaloAbundance
            The mass function.

        Returns
        -------
        ndarray, shape (row,)
            Per square degree and unit z, over z^2. It is a plain sum, good to a few percent.
        """
        table = self._table(abundance, self._lacks_virial and skewed)
        density, knots = np.exp(table.splines.values[0]), table.splines.knots
        return (
            (density.sum(axis=1) - density[:, 0] / 2)
            * (knots[1] - knots[0])
            * np.exp(table.ln_volume)
        )

    def by_redshift(
        self, integral: int, abundance: HaloAbundance, parameters: Any
    ) -> tuple[Array, Array]:
        """Resolve one integral in redshift, for f_NL = 0.

        Parameters
        ----------
        integral : int
            Which.
        abundance, parameters
            As for a call.

        Returns
        -------
        ln_counts : ndarray, shape (row,)
            ln of its haloes per unit z, over z^2.
        ln_mass : ndarray, shape (row,)
            The mean of their ln(M / Msun), roughly.
        """
        grid = self._grid(abundance, False, parameters)
        counts = self._weights[integral] * self._coefficients(grid, 0.0) + _TINY
        mean_y = self._start + self._step * (counts @ np.arange(self._size + 1)) / counts.sum(
            axis=1
        )
        ln_mass = (mean_y - grid.scaling.intercept) / grid.scaling.slope
        return np.log(counts.sum(axis=1)) + grid.ln_scale, ln_mass
