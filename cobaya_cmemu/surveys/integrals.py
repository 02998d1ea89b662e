"""The integrals of the mass function that a survey's likelihood needs, for any kind of signal.

With y the logarithm of the true signal (see `observables.observable`), a survey holds

    n(y, z) = dV/dz Integral dln M (dn/dln M) Normal(y | mean(ln M, z), scatter)

haloes per unit y and z. A cluster's intensity lambda, and the number Lambda above a threshold, are
both sums of n over fixed nodes in y and z. So n is tabulated once on an even grid, as the
coefficients of a cubic B-spline in y. The sums over y are then one matrix product, and their
logarithms are interpolated in z. B-splines have no negative weights, so a sum stays positive
however steeply n falls.

The work is staged, and each stage is remembered: the Gaussian mass function for each cosmology, and
its values on the grid for each relation. A step in f_NL then only reweights that grid.

`extremes.halo_counts` also counts haloes, for the whole distribution of the largest mass. Each is
two to four times slower at the other's job: see the benchmark `twins`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline

from ..cosmology import Cosmology
from ..cosmology.light_cone import FULL_SKY
from ..errors import OutOfRange, Range
from ..mass_function import HaloAbundance, MassFunctionModel, Peaks
from ..mass_function.factor import LN_PIVOT_MASS
from ..mass_function.gaussian import UNCOVERED_SHARE, GaussianTable
from ..numerics.arrays import Array
from ..numerics.caching import RecentResults
from ..numerics.interpolation import cubic_weights
from ..observables.measurements import Measurements
from ..observables.observable import Nodes, RelationParameters, Scaling

# No cosmology in range has a halo this massive anywhere in the sky.
_LN_HEAVIEST = math.log(3e16)
# Haloes scatter up to a signal from at most this many standard deviations below it.
_SCATTER_REACH = 8
_TINY, _LN_HUGE = 1e-300, 600
_NODES_AT_ONCE = 2**18


class Resolution(NamedTuple):
    """How finely to integrate: nodes per sd of the noise and per `step`, and the step in ln a."""

    nodes_per_sd: int
    refinement: int
    ln1pz_step: float

    @classmethod
    def suited_to(cls, choices: MassFunctionModel) -> "Resolution":
        """Return the finer one if the `choices` have a floor, whose kink must be resolved."""
        return cls(12, 9, 0.004) if choices.correction.floored else cls(2, 1, 0.06)


class Sums(NamedTuple):
    """Some integrals of n, each of the form Sum_z z_weight Sum_y weight n(y, z).

    The nodes in y and z have a row for each integral, and their weights together carry an area in
    square degrees. With `above`, n stands for its own integral from each y upwards. Each `window`
    has its own rows in z, so that its results do not depend on the other windows.
    """

    nodes: Nodes
    z: Array
    z_weights: Array
    above: bool = False
    window: int = 0


@dataclass(frozen=True, eq=False)
class _Grid:
    """What depends on the cosmology and the relation. Arrays are by row, and then by node in y.

    `gaussian` is n for the Gaussian fit with no scatter, over a scale that keeps it from underflow.
    `below` nodes were added below the grid, for haloes that scatter up into it.
    """

    scaling: Scaling
    peaks: Peaks
    gaussian: Array
    ln_scale: Array
    below: int


def _spline_weights(nodes: Nodes, above: bool, start: float, step: float, size: int) -> Array:
    """Give each integral's weight of each B-spline, and last that of all haloes past the grid.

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
    """Give the standard deviations of Gaussians sampled at the integers, and their widths."""
    width, offset = np.linspace(0.12, 1.2, 2000), np.arange(-8, 9)
    weights = np.exp(-((offset / width[:, None]) ** 2) / 2)
    return np.sqrt(weights @ offset**2 / weights.sum(axis=1)), width


@lru_cache(maxsize=4)
def _scatter_matrix(scatter: float, below: int, total: int, size: int) -> Array:
    """Give the share of each node's haloes that scatters to each node of the grid.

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
    """Choose the redshifts to tabulate, and the rows and weights that interpolate to each z."""
    low, high = np.log1p([z.min(), z.max()])
    size = max(math.ceil((high - low) / ln1pz_step) + 1, 4)
    distinct, own_row = np.unique(z, return_inverse=True)
    if len(distinct) <= size:
        return distinct, own_row[:, None], np.ones((len(z), 1))
    rows, weights = cubic_weights(np.log1p(z), low, (high - low) / (size - 1), size)
    return np.expm1(np.linspace(low, high, size)), rows, weights


@dataclass(frozen=True, eq=False)
class Rules:
    """What turns the coefficients of n into some integrals.

    `weights` has a row for each integral, and sums over y. `to_nodes` interpolates from each
    integral's rows to its nodes in z. The other arrays are by node, and `owner` names its integral.
    """

    weights: Array
    to_nodes: sparse.csr_array
    owner: Array
    z: Array
    ln_z_weights: Array

    @cached_property
    def first_nodes(self) -> Array:
        """The first node of each integral."""
        return np.searchsorted(self.owner, np.arange(len(self.weights)))

    def take(self, integrals: Array) -> "Rules":
        """Return the rules of some of the integrals, whose numbers must ascend."""
        nodes = np.flatnonzero(np.isin(self.owner, integrals))
        cells = np.arange(self.to_nodes.shape[1]).reshape(len(self.weights), -1)[integrals]
        to_nodes = self.to_nodes[nodes][:, cells.ravel()]
        owner = np.searchsorted(integrals, self.owner[nodes])
        return Rules(
            self.weights[integrals], to_nodes, owner, self.z[nodes], self.ln_z_weights[nodes]
        )


class Integrals:
    """Some fixed integrals of a survey's haloes, which can be evaluated at any point of a chain.

    The `measurements` give the observable, and `choices` are those of every mass function that will
    be given. n is tabulated at the redshifts `row_z`.
    """

    def __init__(
        self, measurements: Measurements, sums: Sequence[Sums], choices: MassFunctionModel
    ) -> None:
        self._observable, self._definition = measurements.observable, measurements.definition
        resolution = Resolution.suited_to(choices)
        self._step = step = self._observable.step(measurements.error) / resolution.refinement
        # A B-spline reaches two and a half steps to either side.
        self._start = step * (min(each.nodes.y.min() for each in sums) // step - 3)
        self._size = math.ceil((max(each.nodes.y.max() for each in sums) - self._start) / step) + 4
        grid = self._start, step, self._size
        weights = np.concatenate([_spline_weights(s.nodes, s.above, *grid) for s in sums])
        self.rules = self._lay_out_redshifts(weights, sums, resolution.ln1pz_step)
        self.table_z = tuple(self.row_z.tolist())
        self._ln_volume = RecentResults(self._ln_volume_element, 3)
        self._grid = RecentResults(self._place, 4)

    def _lay_out_redshifts(self, in_y: Array, sums: Sequence[Sums], ln1pz_step: float) -> Rules:
        """Choose the rows, and make the matrix that interpolates from them to each node in z."""
        z = np.concatenate([each.z.ravel() for each in sums])
        counts = np.concatenate([np.full(len(each.z), each.z.shape[1]) for each in sums])
        ln_z_weights = np.log(z * z * np.concatenate([each.z_weights.ravel() for each in sums]))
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
        to_nodes = sparse.csr_array((weights, (nodes, cells)), (len(z), len(counts) * len(row_z)))
        return Rules(in_y, to_nodes, integral, z, ln_z_weights)

    def table(self, abundance: HaloAbundance) -> GaussianTable:
        """Return the Gaussian mass function at each of the rows."""
        return abundance.table(self.table_z, self._definition)

    def _ln_volume_element(self, cosmo: Cosmology) -> Array:
        """Give ln of dV/dz / z^2 in one square degree, which is smooth down to z = 0."""
        return np.log(cosmo.volume_element(self.row_z) / (FULL_SKY * self.row_z**2))

    def _place(
        self, cosmo: Cosmology, table: GaussianTable, parameters: RelationParameters
    ) -> _Grid:
        scaling, step = self._observable.scaling(cosmo, self.row_z[:, None], parameters), self._step
        below = math.ceil(_SCATTER_REACH * scaling.scatter / step)
        heaviest = (scaling.mean(_LN_HEAVIEST)[0, 0] - self._start) / step
        # One more node on either side is lost in making the B-spline's coefficients.
        nodes = np.arange(-below - 1, max(heaviest, self._size + below / 2 + 0.5 / step) + 1)
        ln_mass, slope = scaling.inverse(nodes * step + self._start)
        peaks = table(ln_mass)
        ln_first = peaks.ln_gaussian[:, :1]
        gaussian = np.exp(peaks.ln_gaussian - (ln_first + np.log(slope)))
        grid = _Grid(scaling, peaks, gaussian, ln_first[:, 0] + self._ln_volume(cosmo), below)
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
                + f" ({self._observable.mdef}). Check the units and the parameters of the "
                "relation to mass. If they are right, use a concentration model that reaches "
                "further."
            )

    def _scattered(self, grid: _Grid, haloes: Array) -> Array:
        """Give the haloes on the grid after their scatter, and last all the haloes past it."""
        if scatter := grid.scaling.scatter / self._step:
            return haloes @ _scatter_matrix(scatter, grid.below, haloes.shape[1], self._size)
        kept = haloes[:, : self._size + 1].copy()
        kept[:, -1] = haloes[:, self._size :].sum(axis=1)
        return kept

    def _coefficients(self, grid: _Grid, haloes: Array) -> Array:
        """Give the coefficients of the B-spline through n, from the haloes before their scatter.

        At a node the spline is (c_before + 4 c + c_after) / 6. Dividing n by the factor that this
        average makes of it is exact for an exponential, and keeps every coefficient positive.
        """
        inner = haloes[:, 1:-1]
        average = haloes[:, 2:] + haloes[:, :-2] + 4 * inner + _TINY
        return self._scattered(grid, 6 * inner * (inner / average))

    def _by_node(self, rules: Rules, coefficients: Array, ln_scale: Array) -> Array:
        """Give ln of each node's part of its integral, with a column for each version of n.

        The `coefficients` are by row, and then by version.
        """
        versions = len(coefficients) // len(ln_scale)
        by_row = rules.weights @ coefficients.T
        by_row += self._least.repeat(versions)
        with np.errstate(divide="ignore"):
            np.log(by_row, out=by_row)
        by_row += ln_scale.repeat(versions)
        return rules.to_nodes @ by_row.reshape(-1, versions) + rules.ln_z_weights[:, None]

    def _add_up(self, coefficients: Array, ln_scale: Array) -> Array:
        by_node = self._by_node(self.rules, coefficients, ln_scale)[:, 0]
        return np.logaddexp.reduceat(by_node, self.rules.first_nodes)

    def _haloes(
        self, abundance: HaloAbundance, parameters: RelationParameters
    ) -> tuple[_Grid, Array]:
        """Give the grid, and n on it before any scatter."""
        grid = self._grid(abundance.cosmo, self.table(abundance), parameters)
        factor = np.exp(np.minimum(abundance.factor.ln_factor(grid.peaks), _LN_HUGE))
        return grid, grid.gaussian * factor

    def __call__(self, abundance: HaloAbundance, parameters: RelationParameters) -> Array:
        """Return the logarithm of each integral."""
        grid, haloes = self._haloes(abundance, parameters)
        return self._add_up(self._coefficients(grid, haloes), grid.ln_scale)

    def tilted(
        self, rules: Rules, abundance: HaloAbundance, parameters: RelationParameters, tilts: Array
    ) -> Array:
        """Give ln of each node of some `rules`, with a column for n times each power of mass."""
        grid, haloes = self._haloes(abundance, parameters)
        powers = np.exp((grid.peaks.ln_mass - LN_PIVOT_MASS)[:, None] * tilts[:, None])
        versions = (haloes[:, None] * powers).reshape(-1, haloes.shape[1])
        return self._by_node(rules, self._coefficients(grid, versions), grid.ln_scale)

    def all_haloes(self, cosmo: Cosmology, table: GaussianTable) -> Array:
        """Count the Gaussian haloes of any mass at each row, per square degree and z, over z^2.

        It is a plain sum, which is good to a few percent.
        """
        density, knots = np.exp(table.splines.values[0]), table.splines.knots
        per_volume = (density.sum(axis=1) - density[:, 0] / 2) * (knots[1] - knots[0])
        return per_volume * np.exp(self._ln_volume(cosmo))
