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
from typing import NamedTuple

import numpy as np

from ..cosmology import Cosmology
from ..cosmology.light_cone import FULL_SKY
from ..errors import OutOfRange, Range
from ..mass_function import HaloAbundance, MassFunctionModel, Peaks
from ..mass_function.factor import ln_pivot_mass
from ..mass_function.gaussian import UNCOVERED_SHARE, GaussianTable
from ..numerics.arrays import Array
from ..numerics.caching import RecentResults
from ..observables.measurements import Measurements
from ..observables.observable import RelationParameters
from .rules import WHOLE_SURVEY, EvenGrid, Rules, Sums
from .scattering import scatter_matrices, scatter_matrix

# No cosmology in range has a halo this massive anywhere in the sky.
_LN_HEAVIEST = math.log(3e16)
# Haloes scatter up to a signal from at most this many standard deviations below it.
_SCATTER_REACH = 8
_COARSE_LN_MASS = np.arange(math.log(1e11), _LN_HEAVIEST, 0.25)[None]
_TINY, _LN_HUGE = 1e-300, 600


class Resolution(NamedTuple):
    """How finely to integrate: nodes per sd of the noise and per `step`, and the step in ln a."""

    nodes_per_sd: int
    refinement: int
    ln1pz_step: float

    @classmethod
    def suited_to(cls, choices: MassFunctionModel) -> "Resolution":
        """Return the finer one if the `choices` have a floor, whose kink must be resolved."""
        return cls(12, 9, 0.004) if choices.correction.floored else cls(2, 1, 0.06)


@dataclass(frozen=True, eq=False)
class _Grid:
    """What depends on the cosmology and the relation. Arrays are by row, and then by node in y.

    If the relation differs between the fields, each redshift has a row for every field. `gaussian`
    is n for the Gaussian fit with no scatter, over a scale for each redshift that keeps it from
    underflow. `scattering` is a matrix of `scatter_matrices`, or one for each row, or None if
    there is no scatter.
    """

    peaks: Peaks
    gaussian: Array
    ln_scale: Array
    scattering: Array | None


class Integrals:
    """Some fixed integrals of a survey's haloes, which can be evaluated at any point of a chain.

    The `measurements` give the observable and the fields, and `choices` are those of every mass
    function that will be given. n is tabulated at the redshifts `row_z`.
    """

    def __init__(
        self, measurements: Measurements, sums: Sequence[Sums], choices: MassFunctionModel
    ) -> None:
        self._survey, observable = measurements, measurements.observable
        self._definition, resolution = measurements.definition, Resolution.suited_to(choices)
        step = observable.step(measurements.error) / resolution.refinement
        self._y = EvenGrid.spanning(sums, step)
        self.rules, self.row_z, interpolated = Rules.of(
            sums, self._y, resolution.ln1pz_step, observable.steep_nearby
        )
        # A row that is interpolated from must have a finite logarithm.
        self._least, self.table_z = _TINY * interpolated, tuple(self.row_z.tolist())
        area = measurements.fields.area_deg2 if observable.by_field else np.ones(1)
        self._shares = area / area.sum()
        self._row, self._field = np.divmod(np.arange(len(self.row_z) * len(area)), len(area))
        self._ln_volume = RecentResults(self._ln_volume_element, 3)
        self._grid = RecentResults(self._place, 4)

    def table(self, abundance: HaloAbundance) -> GaussianTable:
        """Return the Gaussian mass function at each of the rows."""
        return abundance.table(self.table_z, self._definition)

    def _ln_volume_element(self, cosmo: Cosmology) -> Array:
        """Give ln of dV/dz / z^2 in one square degree, which is smooth down to z = 0."""
        return np.log(cosmo.volume_element(self.row_z) / (FULL_SKY * self.row_z**2))

    def _place(
        self, cosmo: Cosmology, table: GaussianTable, parameters: RelationParameters
    ) -> _Grid:
        start, step, size = self._y
        model = cosmo, parameters, self.row_z[self._row], self._field
        scaling = self._survey.relation(*model)
        reach = _SCATTER_REACH * scaling.scatter
        if reach and self._survey.observable.varying_scatter:
            # The grid goes down to the weakest halo that its own scatter can lift into it.
            gaps = start - scaling.mean(_COARSE_LN_MASS)
            reached = gaps < reach * self._survey.scatter(*model, _COARSE_LN_MASS)
            reach = gaps[reached].max(initial=0) + 0.5
        below = math.ceil(reach / step)
        heaviest = (scaling.mean(_LN_HEAVIEST)[: len(self._shares)].max() - start) / step
        # One more node on either side is lost in making the B-spline's coefficients.
        nodes = np.arange(-below - 1, max(heaviest, size + below / 2 + 0.5 / step) + 1)
        ln_mass, slope = scaling.inverse(nodes * step + start)
        if not scaling.scatter:
            scattering = None
        elif not (factor := self._survey.scatter(*model, ln_mass[:, 1:-1])).ndim:
            scattering = scatter_matrix(scaling.scatter / step, below, len(nodes) - 2, size)
        else:
            scattering = scatter_matrices(scaling.scatter * factor / step, below, size)
        peaks = table(ln_mass, self._row)
        ln_first = peaks.ln_gaussian[:, 0].reshape(len(self.row_z), -1).max(axis=1)
        gaussian = np.exp(peaks.ln_gaussian - ln_first[self._row, None]) / slope
        grid = _Grid(peaks, gaussian, ln_first + self._ln_volume(cosmo), scattering)
        low, high = table.covered
        if ln_mass[:, 0].min() < low or ln_mass[:, -1].max() > high:
            self._require_covered(grid, (ln_mass >= low) & (ln_mass <= high), table.covered)
        return grid

    def _require_covered(self, grid: _Grid, inside: Array, covered: Range) -> None:
        """Raise if more than a sliver of an integral comes from masses that the models lack."""
        # What lies outside changes too abruptly with redshift to be interpolated on its own.
        both = np.stack([grid.gaussian, grid.gaussian * inside], axis=1)
        whole, kept = self._add_up(grid, both).T
        if not (kept >= whole + math.log1p(-UNCOVERED_SHARE)).all():
            low, high = np.exp(covered)
            raise OutOfRange(
                "The true masses of these clusters reach outside the range of the models, "
                f"{low:.3g} to {high:.3g} Msun ({self._definition.name}). Check the units and the "
                "parameters of the relation to mass. If they are right, use a concentration model "
                "that reaches further."
            )

    def _coefficients(self, grid: _Grid, haloes: Array) -> Array:
        """Give the coefficients of the B-spline through n, from the haloes before their scatter.

        At a node the spline is (c_before + 4 c + c_after) / 6. Dividing n by the factor that this
        average makes of it is exact for an exponential, and keeps every coefficient positive. Both
        arrays are by row, then by version of n, and then by node.
        """
        inner = haloes[..., 1:-1]
        average = haloes[..., 2:] + haloes[..., :-2] + 4 * inner + _TINY
        before = 6 * inner * (inner / average)
        if grid.scattering is None:
            past = before[..., self._y.size :].sum(axis=-1, keepdims=True)
            return np.concatenate([before[..., : self._y.size], past], axis=-1)
        if grid.scattering.ndim == 2:
            before = before.reshape(-1, before.shape[2])
        return before @ grid.scattering

    def _by_node(self, rules: Rules, grid: _Grid, haloes: Array) -> Array:
        """Give ln of each node's part of its integral, with a column for each version of n."""
        versions, coefficients = haloes.shape[1], self._coefficients(grid, haloes)
        if len(self._shares) == 1:
            by_row = rules.weights @ coefficients.reshape(-1, self._y.size + 1).T
        else:
            by_row = np.empty((len(rules.weights), len(self.row_z) * versions))
            in_fields = coefficients.reshape(len(self.row_z), len(self._shares), -1)
            for field, some in rules.by_field:
                own = self._shares @ in_fields if field == WHOLE_SURVEY else in_fields[:, field]
                by_row[some] = rules.weights[some] @ own.reshape(-1, self._y.size + 1).T
        by_row += self._least.repeat(versions)
        with np.errstate(divide="ignore"):
            np.log(by_row, out=by_row)
        by_row += grid.ln_scale.repeat(versions)
        return rules.to_nodes @ by_row.reshape(-1, versions) + rules.ln_z_weights[:, None]

    def _add_up(self, grid: _Grid, haloes: Array) -> Array:
        by_node = self._by_node(self.rules, grid, haloes)
        return np.logaddexp.reduceat(by_node, self.rules.first_nodes)

    def _haloes(
        self, abundance: HaloAbundance, parameters: RelationParameters
    ) -> tuple[_Grid, Array]:
        """Give the grid, and n on it before any scatter, by row, one version, and node."""
        grid = self._grid(abundance.cosmo, self.table(abundance), parameters)
        factor = np.exp(np.minimum(abundance.factor.ln_factor(grid.peaks), _LN_HUGE))
        return grid, (grid.gaussian * factor)[:, None]

    def __call__(self, abundance: HaloAbundance, parameters: RelationParameters) -> Array:
        """Return the logarithm of each integral."""
        return self._add_up(*self._haloes(abundance, parameters))[:, 0]

    def tilted(
        self, rules: Rules, abundance: HaloAbundance, parameters: RelationParameters, tilts: Array
    ) -> Array:
        """Give ln of each node of some `rules`, with a column for n times each power of mass."""
        grid, haloes = self._haloes(abundance, parameters)
        over_pivot = grid.peaks.ln_mass - ln_pivot_mass(grid.peaks.ln1pz)
        powers = np.exp(over_pivot[:, None] * tilts[:, None])
        return self._by_node(rules, grid, haloes * powers)

    def all_haloes(self, cosmo: Cosmology, table: GaussianTable) -> Array:
        """Count all Gaussian haloes at each row, per square degree and z, over z^2, to a few %."""
        density, knots = np.exp(table.splines.values[0]), table.splines.knots
        per_volume = (density.sum(axis=1) - density[:, 0] / 2) * (knots[1] - knots[0])
        return per_volume * np.exp(self._ln_volume(cosmo))
