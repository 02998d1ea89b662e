"""The three priors that a lens's concentration can have.

Each prior has its own coordinate y for the integrals. Its `start` places the first grid in y, for
lenses near `ln_mass` whose mean c is `mean`(ln M). Its `at` takes the `mean` c and its fractional
`scatter` at each `ln_mass` of a grid.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from ..concentration import SCATTER, ConcentrationRelation
from ..numerics import boxes
from ..numerics.arrays import LN_ROOT_TWO_PI, Array
from ..observables.masses import PIVOT_MASS, PIVOT_Z

FREE_CENTRE, FREE_WIDTH = math.log(5), 1.0
"""The Gaussian prior on ln c of a lens that is freed from the relation."""

TYPICAL_C = 4.0
# Baryons tilt ln c by about 0.05 per unit ln M, which is this share of its error.
_TURN_PER_LN_MASS = 0.3
_LEAST, _KNEE = 0.02, 0.5


def tilt(ln_mass: Array, z: Array, c_slope: float, c_evolution: float) -> Array:
    """Compute the factor (M / 5e14 Msun)^c_slope ((1 + z) / 1.5)^c_evolution."""
    ln_ratios = ln_mass - math.log(PIVOT_MASS), np.log((1 + z) / (1 + PIVOT_Z))
    return np.exp(c_slope * ln_ratios[0] + c_evolution * ln_ratios[1])


def draw_about(mean: Array, scatter: Array | float, rng: np.random.Generator) -> Array:
    """Draw from a Gaussian about each `mean`, with a fractional `scatter`, cut off at zero."""
    scatter = np.maximum(scatter, 1e-9)
    return mean * stats.truncnorm.rvs(-1 / scatter, np.inf, 1, scatter, len(mean), random_state=rng)


def _typical(ln_mass: Array, slope: float) -> Array:
    """Give a rough shape for c(M), which keeps the grid near the relation and cancels in a sum."""
    return np.exp((slope - 0.08) * (ln_mass - math.log(PIVOT_MASS)))


@dataclass(frozen=True)
class MeanConcentration:
    """The mean c: `bias` times a tilted `relation` or number, moved by some `offsets` in ln c.

    One offset is in units of the relation's error. Two turn into each other as the mass changes, so
    that haloes of very different masses err differently, and each by that same error.
    """

    relation: ConcentrationRelation | float
    bias: float = 1.0
    c_slope: float = 0.0
    c_evolution: float = 0.0
    offsets: tuple[float, ...] = ()

    def of_model(self, mass: Array, z: Array, mdef: str) -> tuple[Array, Array, Array]:
        """Give the relation's c, or NaN where it has none, and its fractional error and scatter."""
        if isinstance(self.relation, ConcentrationRelation):
            return self.relation.distribution_or_nan(mass, z, mdef)
        return np.full(mass.shape, self.relation), np.zeros(()), np.array(SCATTER)

    def adjusted(self, ln_mass: Array, z: Array, c: Array, error: Array) -> Array:
        """Give the mean c from the first two results of `of_model`, taking NaN as typical."""
        factor = self.bias * tilt(ln_mass, z, self.c_slope, self.c_evolution)
        offset: Array | float = sum(self.offsets)
        if len(self.offsets) == 2:
            angle = _TURN_PER_LN_MASS * (ln_mass - math.log(PIVOT_MASS))
            offset = self.offsets[0] * np.cos(angle) + self.offsets[1] * np.sin(angle)
        return np.where(np.isnan(c), TYPICAL_C, c) * factor * np.exp(offset * error)


@dataclass(frozen=True)
class OnRelation:
    """c is the mean for the lens's mass, as for a stack."""

    templates = boxes.SMALL_LINE, boxes.LARGE_LINE

    def start(self, ln_mass: Array, mean: Callable[[Array], Array]) -> tuple[Array, Array]:
        """Return the centre and width in y, which is not used."""
        return np.zeros(1), np.ones(1)

    def at(
        self, grid: boxes.Grid, ln_mass: Array, mean: Array, scatter: Array
    ) -> tuple[Array, Array]:
        """Return c, and ln of the prior's weight, in each cell of the grid."""
        return mean, np.zeros(1)


@dataclass(frozen=True)
class AboutRelation:
    """c is Gaussian about the mean, with the relation's scatter, and is cut off at zero.

    Over its typical trend with mass, c is u = k ln(1 + exp(y / k)), so du/dy = exp((y - u) / k).
    The cut then lies at no finite y, and no cell of a grid crosses it.
    """

    slope: float = 0.0
    """The c_slope that the grid follows, which matters if it spans a wide range of mass."""
    templates = boxes.SMALL, boxes.LARGE

    def start(self, ln_mass: Array, mean: Callable[[Array], Array]) -> tuple[Array, Array]:
        """Return the centre and width in y."""
        centre = mean(ln_mass) / _typical(ln_mass, self.slope)
        slope = -np.expm1(-centre / _KNEE)
        return centre + _KNEE * np.log(slope), SCATTER * centre / slope

    def at(
        self, grid: boxes.Grid, ln_mass: Array, mean: Array, scatter: Array
    ) -> tuple[Array, Array]:
        """Return c, and ln of the prior's weight, in each cell of the grid."""
        scale = _typical(ln_mass, self.slope)
        centre = mean / scale
        width = scatter * centre
        constant = LN_ROOT_TWO_PI + special.log_ndtr(1 / scatter)
        u = np.maximum(grid.y, 0) + _KNEE * np.log1p(np.exp(np.abs(grid.y) / -_KNEE))
        ln_cell = np.log(grid.y_step / width) - constant + (grid.y - u) / _KNEE
        return np.maximum(u * scale, _LEAST), ln_cell - ((u - centre) / width) ** 2 / 2


@dataclass(frozen=True)
class Free:
    """c has a broad log-normal prior, whatever the mass."""

    templates = boxes.SMALL, boxes.LARGE

    def start(self, ln_mass: Array, mean: Callable[[Array], Array]) -> tuple[Array, Array]:
        """Return the centre and width in y, which is ln c."""
        return np.array([FREE_CENTRE]), np.array([FREE_WIDTH])

    def at(
        self, grid: boxes.Grid, ln_mass: Array, mean: Array, scatter: Array
    ) -> tuple[Array, Array]:
        """Return c, and ln of the prior's weight, in each cell of the grid."""
        deviation = (grid.y - FREE_CENTRE) / FREE_WIDTH
        ln_prior = np.log(grid.y_step / FREE_WIDTH) - LN_ROOT_TWO_PI - deviation**2 / 2
        return np.exp(grid.y.clip(-4, 8)), ln_prior


ConcentrationPrior = OnRelation | AboutRelation | Free
