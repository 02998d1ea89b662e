"""The haloes of a volume as a `Population`: Harrison & Coles (2011), eqs. 9 to 11."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from ..concentration.mass_definitions import mass_definition
from ..errors import Range, as_floats, within
from ..mass_function import HaloAbundance
from ..mass_function.non_gaussianity import LN_NOTHING
from ..numerics.arrays import Array, ArrayLike, ln_sum
from ..observables.conventions import require_scatter

LN_MASS_STEP = 0.02
# In standard deviations. Far in the tail, an observed mass comes mostly from much smaller haloes.
_SCATTER_NODES = np.arange(-40, 8, 0.4)


def _ln_integral(ln_start: Array, ln_end: Array, width: Array | float) -> Array:
    """Give ln of the integral of a function whose logarithm is linear between two ends.

    It is width * peak * (1 - exp(-d)) / d, where d is the fall of the logarithm from its peak.
    """
    mean_over_peak = special.exprel(-np.abs(ln_end - ln_start))
    return np.maximum(ln_start, ln_end) + np.log(np.maximum(width * mean_over_peak, 1e-300))


def _finite_or_minus_infinity(ln_values: Array) -> Array:
    # Interpolation towards LN_NOTHING gives a fraction of it, which also stands for ln 0.
    return np.where(ln_values > LN_NOTHING / 1e9, ln_values, -np.inf)[()]


@dataclass(frozen=True, eq=False)
class HaloCounts:
    """A table of the expected numbers of haloes, by mass. There are none outside it.

    `ln_mass` is evenly spaced and ascends, for masses in Msun. The next two hold ln dN/dln M, and
    ln of the number above each mass. `total` is N, the number of haloes in the table, since
    Sheth-Tormen has no finite total without a lowest mass.
    """

    ln_mass: Array
    ln_per_ln_mass: Array
    ln_above_nodes: Array
    total: float

    @classmethod
    def from_density(cls, ln_mass: Array, ln_per_ln_mass: Array) -> "HaloCounts":
        """Integrate dN/dln M downwards from the top of a grid.

        The count at the top is that of the last step's power law, made to fall at least as 1 / M.
        """
        step = ln_mass[1] - ln_mass[0]
        pieces = _ln_integral(ln_per_ln_mass[:-1], ln_per_ln_mass[1:], step)
        fall = max((ln_per_ln_mass[-2] - ln_per_ln_mass[-1]) / step, 1.0)
        ln_above = np.logaddexp.accumulate([ln_per_ln_mass[-1] - math.log(fall), *pieces[::-1]])
        return cls(ln_mass, ln_per_ln_mass, ln_above[::-1], math.exp(ln_above[-1]))

    def _checked_ln_mass(self, mass: ArrayLike) -> Array:
        mass = as_floats("mass", mass)
        lowest = math.exp(self.ln_mass[0])
        # A mass below 100 Msun is taken for a logarithm given by mistake.
        suspect = np.isnan(mass) | ((mass > 0) & (mass < min(100, lowest)))
        within("mass", mass[suspect], (lowest, math.exp(self.ln_mass[-1])), "these haloes")
        return np.log(np.clip(mass, 1e-300, 1e300))

    def ln_above(self, mass: ArrayLike) -> Array:
        """Compute ln of the number of haloes above a mass in Msun, or -inf past the table's top."""
        ln_mass = self._checked_ln_mass(mass)
        inside = ln_mass.clip(self.ln_mass[0], self.ln_mass[-1])
        node = np.searchsorted(self.ln_mass, inside)
        here = np.interp(inside, self.ln_mass, self.ln_per_ln_mass)
        to_node = _ln_integral(here, self.ln_per_ln_mass[node], self.ln_mass[node] - inside)
        ln_above = np.logaddexp(self.ln_above_nodes[node], to_node)
        return _finite_or_minus_infinity(np.where(ln_mass > inside + 1e-9, LN_NOTHING, ln_above))

    def ln_density(self, mass: ArrayLike) -> Array:
        """Compute ln dN/dM for masses in Msun, or -inf outside the table."""
        ln_mass = self._checked_ln_mass(mass)
        inside = np.abs(ln_mass - ln_mass.clip(self.ln_mass[0], self.ln_mass[-1])) < 1e-9
        per_ln_mass = np.interp(ln_mass, self.ln_mass, self.ln_per_ln_mass)
        return _finite_or_minus_infinity(np.where(inside, per_ln_mass - ln_mass, LN_NOTHING))

    def value_with_above(self, expected: Array) -> Array:
        """Find the mass in Msun above which so many haloes are expected, inside the table."""
        wanted = np.log(np.clip(expected, 1e-320, 1e300))
        node = np.searchsorted(-self.ln_above_nodes, -wanted).clip(1, len(self.ln_mass) - 1) - 1
        step = self.ln_mass[1] - self.ln_mass[0]
        # Within a step the density is exponential in ln M, so its integral inverts exactly.
        start = self.ln_per_ln_mass[node]
        slope = (self.ln_per_ln_mass[node + 1] - start) / step - 1e-100
        at_node = self.ln_above_nodes[node]
        passed = -np.expm1(np.minimum(wanted - at_node, 0)) * np.exp(at_node - start)
        advance = np.log1p(np.maximum(slope * passed, 1e-16 - 1)) / slope
        return np.exp(self.ln_mass[node] + advance.clip(0, step))


def count_haloes(
    abundance: HaloAbundance, z: Array, volumes: Array, mdef: str, scatter: float
) -> tuple[HaloCounts, Range]:
    """Tabulate the haloes of some slices of the universe, and give the ln M that models cover.

        dN/dln M = sum over slices of V dn/dln M

    The volumes are in comoving Mpc^3. With a `scatter`, masses are observed ones, whose ln M has
    that Gaussian width about the true one.
    """
    table = abundance.table(tuple(z.tolist()), mass_definition(mdef))
    low, high = table.splines.knots[[0, -1]]
    ln_mass = np.linspace(low, high, round((high - low) / LN_MASS_STEP) + 1)
    ln_density = ln_sum(abundance.ln_density(table(ln_mass)) + np.log(volumes)[:, None], axis=0)
    require_scatter("scatter", scatter)
    if scatter > 0:
        true = ln_mass[:, None] + scatter * _SCATTER_NODES
        ln_weights = -(_SCATTER_NODES**2) / 2 - ln_sum(-(_SCATTER_NODES**2) / 2, axis=0)
        shifted = np.interp(true, ln_mass, ln_density, LN_NOTHING, LN_NOTHING)
        ln_density = ln_sum(shifted + ln_weights, axis=1)
    return HaloCounts.from_density(ln_mass, ln_density), table.covered
