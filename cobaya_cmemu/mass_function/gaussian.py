"""The slow part of the mass function: its Gaussian fit at one cosmology, in any mass definition."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from ..concentration import ConcentrationRelation
from ..concentration.mass_definitions import VIRIAL, MassDefinition
from ..concentration.stacked import PhysicalRelation
from ..cosmology import MASS_RANGE, Z_MAX, Cosmology
from ..cosmology.parameters import COLLAPSE_THRESHOLD
from ..errors import Range, require_attributes_within, within
from ..numerics.arrays import Array, read_only
from ..numerics.caching import RecentResults
from ..numerics.interpolation import MassRedshiftTable, Splines
from . import skewness
from .factor import Peaks
from .model import MassFunctionModel
from .multiplicity import Haloes, Threshold, virial_threshold
from .non_gaussianity import Correction

UNCOVERED_SHARE = 1e-3
"""The largest share of a count that may come from masses which a model does not cover."""

# Concentrations are tabulated this much further in ln M, since definitions shift the mass.
_CONVERSION_RANGE = (MASS_RANGE[0] * math.exp(-1.2), MASS_RANGE[1] * math.exp(1.8))
# Cubic splines with knots this far apart in ln M hold ln dn/dln M to about 1e-4.
_KNOT_SPACING = 0.3
# -dln M/dln threshold of an NFW halo at 3.5 scale radii. It gives a rough virial mass.
_MASS_PER_THRESHOLD = 0.38
# For more haloes than this, a table of the change of definition saves time. It holds
# dn/dln M to about 0.1%.
_MANY = 4000


@cache
def _knots(mass_range: Range) -> Array:
    low, high = map(math.log, mass_range)
    return read_only(np.linspace(low, high, round((high - low) / _KNOT_SPACING) + 1))


@dataclass(frozen=True, eq=False)
class GaussianTable:
    """The fields of `Peaks` as splines in ln M, with a row for each of some redshifts.

    `covered` is the range of ln M in which the models hold, and `ln1pz` has the shape (row, 1).
    """

    splines: Splines
    ln1pz: Array
    covered: Range
    correction: Correction
    cosmo: Cosmology

    def __call__(self, ln_mass: Array, rows: Array | None = None) -> Peaks:
        """Return the haloes at each ln M, whose first axis runs over `rows`, or over every row."""
        ln1pz = self.ln1pz if rows is None else self.ln1pz[rows]
        return Peaks.of(self.splines(ln_mass, rows), ln1pz, self.correction, self.cosmo)

    def interpolated(self, matrix: Array) -> "GaussianTable":
        """Return a table at other redshifts, given the matrix from these rows to the new ones."""
        splines = Splines.through(self.splines.knots, matrix @ self.splines.values)
        return replace(self, splines=splines, ln1pz=matrix @ self.ln1pz)


@dataclass(frozen=True, eq=False)
class GaussianAbundance:
    """A Gaussian fit at one cosmology.

    The factor for f_NL belongs to the halo, and simulations test it at the virial mass. Where the
    fit has other masses, the peak height is made virial only if the argument `to_virial` says so,
    since a Gaussian run would otherwise be bound by the range of a concentration model.
    """

    cosmo: Cosmology
    choices: MassFunctionModel
    concentration_model: Callable[[Cosmology], ConcentrationRelation]

    def __post_init__(self) -> None:
        require_attributes_within(self.cosmo, self.choices.fit.ranges, self.choices.description)
        self.choices.require_modelled(self.cosmo.extensions)

    @cached_property
    def relation(self) -> ConcentrationRelation:
        """The c(M, z) relation with which masses are converted."""
        return self.concentration_model(self.cosmo)

    def at(
        self, ln_mass: Array, ln1pz: Array, definition: MassDefinition, to_virial: bool
    ) -> Peaks:
        """Return the haloes at each ln M and ln(1 + z), which broadcast."""
        threshold, converts = self._threshold(definition, ln1pz)
        own, jacobian = ln_mass, np.ones(())
        if converts:
            of_fit = self.choices.fit.ln_threshold
            own, jacobian = self._converted(ln_mass, ln1pz, definition, of_fit)
        virial = ln_mass if definition == VIRIAL else own
        if to_virial:
            virial = self._converted(ln_mass, ln1pz, definition, virial_threshold)[0]
        values = self._evaluate(own, virial, ln1pz, threshold, definition, np.log(jacobian))
        return Peaks.of(values, ln1pz, self.choices.correction, self.cosmo)

    def _converted(
        self, ln_mass: Array, ln1pz: Array, definition: MassDefinition, threshold: Threshold
    ) -> tuple[Array, Array]:
        """Give ln M at another threshold, and its Jacobian. Many haloes are read from a table."""
        self.relation.logarithms(np.exp(ln_mass), np.expm1(ln1pz))
        many = np.broadcast(ln_mass, ln1pz).size > _MANY
        if many and isinstance(self.relation, PhysicalRelation):
            return self._conversions(definition, threshold)(ln_mass, ln1pz)
        ln_threshold = threshold(definition, self.cosmo, ln1pz)
        return self.relation.to_threshold(ln_mass, ln1pz, definition, ln_threshold)

    @cached_property
    def _conversions(self) -> RecentResults[MassRedshiftTable]:
        return RecentResults(self._conversion_table, 4)

    def _conversion_table(
        self, definition: MassDefinition, threshold: Threshold
    ) -> MassRedshiftTable:
        nodes = np.linspace(math.log(MASS_RANGE[0]), math.log(MASS_RANGE[1]), 120)
        ln1pz, step = np.linspace(0, [math.log1p(Z_MAX)], 50, retstep=True)
        ln_threshold = threshold(definition, self.cosmo, ln1pz)
        converted = self.relation.to_threshold(nodes, ln1pz, definition, ln_threshold)
        return MassRedshiftTable.from_values(nodes, step.item(), *converted)

    def table(
        self, z: Sequence[float], definition: MassDefinition, to_virial: bool
    ) -> GaussianTable:
        """Tabulate the haloes at some redshifts, over the whole range of mass."""
        self.choices.require_integrable()
        redshifts = within("z", np.array(z), self.cosmo.z_range, "this cosmology")
        ln1pz = np.log1p(redshifts)[:, None]
        threshold, converts = self._threshold(definition, ln1pz)
        nodes = _knots(MASS_RANGE if converts or to_virial else self.cosmo.mass_range)
        own, ln_jacobian, covered = nodes, np.zeros(()), (nodes[0], nodes[-1])
        if converts or to_virial:
            model = f"the {self.relation.name} concentration model"
            within("z", redshifts, self.relation.z_range, model)
        if converts:
            own, ln_jacobian, covered = self._convert_nodes(nodes, ln1pz, definition, threshold)
        virial = nodes if definition == VIRIAL else own
        if to_virial:
            at_virial = VIRIAL.ln_threshold(self.cosmo, ln1pz)
            virial, _, covered = self._convert_nodes(nodes, ln1pz, definition, at_virial)
        values = self._evaluate(own, virial, ln1pz, threshold, definition, ln_jacobian)
        splines = Splines.through(nodes, np.array(values))
        return GaussianTable(splines, ln1pz, covered, self.choices.correction, self.cosmo)

    def _convert_nodes(
        self, nodes: Array, ln1pz: Array, definition: MassDefinition, threshold: Array | float
    ) -> tuple[Array, Array, Range]:
        """Give ln M at `threshold` for each node, ln of its Jacobian, and where those hold.

        Haloes are followed forwards from the concentration model's own mass, so nothing is solved.
        """
        relation, start = self.relation, _knots(_CONVERSION_RANGE)
        first = relation.definitions[0]
        asked, at_threshold = relation.trace_masses(start, ln1pz, definition, threshold)
        gain = Splines.through(start, (at_threshold - asked)[None])
        # Rows are laid far apart on one axis, so that one call interpolates them all.
        apart = 1e3 * np.arange(len(ln1pz))[:, None]
        step = nodes[1] - nodes[0]
        wider = nodes[0] + step * np.arange(-2, len(nodes) + 2)
        origin = np.interp(
            wider + apart, (asked + apart).ravel(), start[None].repeat(len(apart), 0).ravel()
        )
        own = wider + gain(origin)[0]
        low, high = nodes[0], nodes[-1]
        if (valid := relation.covers(start, ln1pz, first)) is not None:
            valid = np.broadcast_to(valid, asked.shape)
            low = max(low, np.where(valid, asked, np.inf).min(axis=1).max())
            high = min(high, np.where(valid, asked, -np.inf).max(axis=1).min())
        rise = 8 * (own[:, 3:-1] - own[:, 1:-3]) - (own[:, 4:] - own[:, :-4])
        return own[:, 2:-2], np.log(rise / (12 * step)), (low, high)

    def _threshold(self, definition: MassDefinition, ln1pz: Array) -> tuple[Array | float, bool]:
        """Give the fit's own threshold, and say whether `definition` has another."""
        fit = self.choices.fit
        if fit.z_range[1] < math.inf:
            within("z", np.expm1(ln1pz), fit.z_range, self.choices.description)
        threshold = fit.ln_threshold(definition, self.cosmo, ln1pz)
        differs = threshold != definition.ln_threshold(self.cosmo, ln1pz)
        return threshold, bool(np.count_nonzero(differs))

    def _evaluate(
        self,
        ln_mass: Array,
        ln_virial_mass: Array,
        ln1pz: Array,
        threshold: Array | float,
        requested: MassDefinition,
        ln_jacobian: Array | float,
    ) -> list[Array]:
        """Compute dn/dln M = f (rho / M) |dln sigma/dln M|, and the rest that `Peaks.of` takes."""
        ln_sigma, slope = self.cosmo.ln_sigma_and_slope(ln_mass, ln1pz)
        haloes = Haloes(self.cosmo, ln_mass, ln1pz, ln_sigma, slope, threshold, requested)
        ln_f = self.choices.fit.ln_f(haloes)
        ln_gaussian = ln_f + np.log(-self.cosmo.rho_cb * slope) + (ln_jacobian - ln_mass)
        if ln_virial_mass is not ln_mass:
            ln_sigma, slope = self.cosmo.ln_sigma_and_slope(ln_virial_mass, ln1pz)
        if not self.choices.fit.only_virial:
            excess = threshold - VIRIAL.ln_threshold(self.cosmo, ln1pz)
            ln_mass = ln_mass + _MASS_PER_THRESHOLD * excess
        values = [ln_gaussian, ln_mass + 0 * ln_sigma, COLLAPSE_THRESHOLD * np.exp(-ln_sigma)]
        if self.choices.skewness == "constant":
            return values
        kappa, per_ln_mass = skewness.from_spectrum(self.cosmo, ln_virial_mass)
        return [*values, *np.broadcast_arrays(kappa, per_ln_mass / slope)]
