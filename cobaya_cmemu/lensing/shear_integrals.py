"""The integral of each lens's likelihood over its mass and concentration.

    L_i = Integral dx p(x) Integral dc p(c | x) exp(-chi^2(x, c) / 2),

where x is the ln M that lensing sees. Each lens has its own grid, which follows its posterior
(`numerics.boxes`). If the grids begin where an earlier fit left them, chi^2 on them depends on the
cosmology alone, and is remembered for steps in the other parameters.
"""

import math
import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Generic, NamedTuple

import numpy as np
from scipy.special import softmax

from ..concentration import ConcentrationRelation
from ..errors import OutOfRange, Range
from ..numerics import boxes
from ..numerics.arrays import Array, ln_sum
from ..numerics.caching import RecentResults, Result
from .concentration_priors import (
    TYPICAL_C,
    AboutRelation,
    ConcentrationPrior,
    Free,
    MeanConcentration,
    OnRelation,
)
from .lenses import Lenses
from .mass_priors import MassPrior
from .population import Guide, Population
from .shared_error import Stencil

# The most of a lens's posterior that may lie at masses which the relation lacks.
_UNCOVERED_SHARE = 1e-3
# For a few lenses a second attempt costs more than a few more nodes, so their grids reach further.
_FEW, _ROOMY = 100, boxes.Template(13, 1.05, 11, 1.1, boxes.LARGE)
# Lenses without masses need a large grid over the whole range, until their population is known.
# A box that failed grows, and nine columns would then miss the narrow range of c at large masses.
_GUIDED = boxes.Template(17, 0.75, 9, 1.1, boxes.Template(17, 0.75, 15, 0.75), attempts=1)


class Posteriors(NamedTuple):
    """Each lens's posterior means and standard deviations. Masses are true ones, in Msun."""

    ln_mass: Array
    ln_mass_error: Array
    concentration: Array
    concentration_error: Array
    correlation: Array
    lensing_ln_mass: Array

    @classmethod
    def from_moments(cls, moments: Array) -> "Posteriors":
        """Make posteriors from the means of x, t, t^2, c, c^2 and t c, with t the true ln M."""
        x, t, tt, c, cc, tc = moments
        errors = np.sqrt(np.maximum([tt - t * t, cc - c * c], 0))
        correlation = (tc - t * c) / np.maximum(errors[0] * errors[1], 1e-7)
        return cls(t, errors[0], c, errors[1], correlation.clip(-1, 1), x)


@dataclass(frozen=True, eq=False)
class ShearFit:
    """ln L at one point, with the (5, lens) `grids` and shared `errors` of its posteriors.

    `h` is that of its cosmology, and `guide` is the `Population.guide` of lenses without masses.
    """

    ln_likelihood: float
    grids: Array
    h: float
    _parts: Sequence[tuple[Array, Callable[[], Array]]]
    errors: Stencil | None = None
    guide: Guide | None = None

    def as_start(self) -> "ShearFit":
        """Return only what a later fit can begin from."""
        return replace(self, _parts=())

    @cached_property
    def moments(self) -> Array:
        """The (6, lens) input of `Posteriors.from_moments`, which can be averaged over a chain."""
        moments = np.empty((6, self.grids.shape[1]))
        for lens, compute in self._parts:
            moments[:, lens] = compute()
        return moments

    @property
    def posteriors(self) -> Posteriors:
        """Each lens's mass and concentration."""
        return Posteriors.from_moments(self.moments)


class _Rows(NamedTuple):
    """The integrand: `ln_f` and `c` are by (lens, row, column); the rest by (lens, row)."""

    ln_f: Array
    c: Array
    x: Array
    ln_prior: Array
    true_mean: Array
    true_variance: Array
    uncovered: Array

    def weights(self) -> Array:
        """Return each row's share of its lens's posterior."""
        return softmax(self.ln_f, axis=(1, 2)).sum(axis=2)

    def c_moments(self) -> Array:
        """Return each row's means of c and c^2."""
        return np.vecdot(softmax(self.ln_f, axis=2), [self.c, self.c**2])

    def flat_in_mass(self, calibration: MassPrior) -> "_Rows":
        """Apply a prior that is flat in the lensing mass, with the `calibration` of lensing."""
        true = self.x - math.log(calibration.lensing_bias)
        variance = np.full(true.shape, calibration.lensing_scatter**2)
        ln_f = self.ln_f + self.x[..., None]
        return self._replace(ln_f=ln_f, true_mean=true, true_variance=variance)

    def moments(self) -> Array:
        """Return the input of `Posteriors.from_moments`."""
        (c, cc), t = self.c_moments(), self.true_mean
        return np.vecdot([self.x, t, t * t + self.true_variance, c, cc, t * c], self.weights())


@dataclass(frozen=True)
class Keyed(Generic[Result]):
    """A calculation for `RecentResults(operator.call, size)`, whose result depends on its `key`."""

    key: Hashable
    compute: Callable[[], Result] = field(compare=False)

    def __call__(self) -> Result:
        """Do the calculation."""
        return self.compute()


class StartingGrids:
    """The `grids` of an earlier fit, and the recent results of each group of lenses on them."""

    def __init__(self, earlier: ShearFit) -> None:
        self.grids, self.h, self.guide = earlier.grids, earlier.h, earlier.guide
        self.memory = RecentResults(self._new_memory, 24)

    @staticmethod
    def _new_memory(stage: str, listed: bool, members: bytes) -> RecentResults:
        # A chain returns to its current point and its proposal, at each of two cosmologies. The
        # last stage is also needed at three values of the relation's error.
        return RecentResults(operator.call, 8 if stage == "shear" else 4)


@dataclass(frozen=True, eq=False)
class _Group:
    """Lenses that have the same kind of prior on c, and either all have a mass or all lack one."""

    members: Array
    model: Lenses
    masses: MassPrior
    listed: bool
    concentrations: ConcentrationPrior
    mean: MeanConcentration
    bounds: Range
    start: StartingGrids | None

    def _recent(
        self, stage: str, key: Hashable, grid: boxes.Grid | None, compute: Callable[[], Result]
    ) -> Result:
        """Compute one stage of the integrand. On the starting grid, it depends on `key` alone."""
        if self.start is None or grid is None or not grid.first:
            return compute()
        return self.start.memory(stage, self.listed, self.members.tobytes())(Keyed(key, compute))

    def _mean(self, lens: Array, x: Array, grid: boxes.Grid | None = None) -> tuple[Array, ...]:
        """Return the mean c at each x, its scatter, and a mask of the masses that have no c."""
        mean, z = self.mean, self.model.data.z[lens].reshape(-1, *[1] * (x.ndim - 1))
        if self.concentrations == Free():
            mean = replace(mean, relation=TYPICAL_C)
        mass = np.exp(x).clip(*self.bounds)
        compute = partial(mean.of_model, mass, z, self.model.definition.name)
        c, error, scatter = self._recent("c", mean.relation, grid, compute)
        return mean.adjusted(x, z, c, error), scatter, np.isnan(c)

    def _without_mass_prior(self, grid: boxes.Grid) -> tuple[Array, Array, Array, Array]:
        """Return ln f for a flat prior on x, c, ln of the share in bounds, and `_mean`'s mask."""
        lens, (low, high) = self.members[grid.which], self._span
        x = grid.x.clip(low, high)
        mean, scatter, uncovered = self._mean(lens, x, grid)
        c, ln_cells = self.concentrations.at(grid, x, mean, scatter)
        flat_x, flat_c = (each.reshape(len(lens), -1) for each in (x.repeat(c.shape[2], 2), c))
        compute = partial(self.model.chi2, lens, flat_x, flat_c, self.mean)
        if isinstance(self.concentrations, OnRelation):
            chi2 = compute()
        else:
            key = self.model, self.concentrations, self.model.mass_spread is None or self.mean
            chi2 = self._recent("chi2", key, grid, compute)
        ln_inside = boxes.share_inside(np.minimum(grid.x - low, high - grid.x), grid.x_step)
        ln_f = ln_cells + np.log(grid.x_step) - chi2.reshape(c.shape) / 2
        return ln_f, c, ln_inside[..., 0], uncovered[..., 0]

    def _integrand(self, grid: boxes.Grid) -> list[Array]:
        key, compute = (self.model, self.mean), partial(self._without_mass_prior, grid)
        ln_f, c, ln_inside, uncovered = self._recent("shear", key, grid, compute)
        lens, x = self.members[grid.which], grid.x[..., 0]
        ln_prior, *true = self.masses.at(lens, x) if self.listed else (np.zeros(x.shape),) * 3
        if self._guide:
            # This only places the grid, since `Population` is given the rows without their prior.
            ln_prior = -(((x - self._guide.centre) / self._guide.width) ** 2) / 2
        ln_prior = ln_prior + ln_inside
        return [ln_f + ln_prior[..., None], c, x, ln_prior, *true, uncovered]

    @property
    def _guide(self) -> Guide | None:
        guide = self.start.guide if self.start and not self.listed else None
        return guide and guide._replace(centre=guide.centre + self._shift)

    @property
    def _shift(self) -> float:
        """How far x has moved since the start. The mass that lensing alone finds goes as 1 / h."""
        return math.log(self.start.h / self.model.cosmo.h) if self.start and not self.listed else 0

    @property
    def _span(self) -> tuple[float, float]:
        return math.log(self.bounds[0]), math.log(self.bounds[1])

    def _from_prior(self) -> Array:
        if self.listed:
            x, width = (each[self.members] for each in self.masses.lensing)
        else:
            box = self._guide or boxes.spanning(self._span, boxes.LARGE)
            x, width = np.outer(box[:2], np.ones(len(self.members)))
        inside = x.clip(*self._span)
        y = self.concentrations.start(inside, lambda x: self._mean(self.members, x)[0])
        return boxes.box(inside, width, *y)

    def pieces(self) -> Iterator[boxes.Piece]:
        """Yield the integrals, a few lenses at a time, with the fields of `_Rows` as values."""
        template = self.concentrations.templates[not self.listed]
        if template is boxes.SMALL and len(self.members) < _FEW:
            template = _ROOMY
        if self._guide and template is boxes.LARGE:
            template = _GUIDED
        span = None if self.listed or self._guide else self._span
        if self.start is None:
            return boxes.follow(self._integrand, self._from_prior(), template, span=span)
        start = self.start.grids[:, self.members]
        start[0] += self._shift
        return boxes.follow(self._integrand, start, template, self._from_prior, span)


def _require_covered(model: Lenses, mean: MeanConcentration, lens: Array, rows: _Rows) -> None:
    if not (isinstance(mean.relation, ConcentrationRelation) and rows.uncovered.any()):
        return
    if (shares := np.vecdot(rows.weights(), rows.uncovered)).max() > _UNCOVERED_SHARE:
        raise OutOfRange(
            f"The mass of {model.data.profiles[lens[shares.argmax()]].name} may lie outside the "
            f"range of the {mean.relation.name} concentration model, "
            f"{mean.relation.describe_mass_range()}. If the lenses lie well inside that, limit the "
            "masses searched with mass_range."
        )


def fit(
    model: Lenses,
    masses: MassPrior,
    concentrations: Sequence[tuple[Array, ConcentrationPrior]],
    mean: MeanConcentration,
    bounds: Range,
    start: StartingGrids | None = None,
    pooled: bool = True,
) -> ShearFit:
    """Integrate over the mass and concentration of each lens.

    `concentrations` pairs each prior on c with a mask of the lenses that have it, and `bounds`
    limits the lensing masses, in Msun. Lenses that have no prior in `masses` are drawn from one
    `Population`. If `pooled` is false, each of those lenses has a prior that is flat in M h.
    `OutOfRange` is raised if a lens's mass may lie where the relation has no c.
    """
    has_mass, grids = ~np.isnan(masses.centre), np.empty((5, len(masses.centre)))
    ln_likelihood, parts, unlisted = float(model.data.ln_normalisation.sum()), [], []
    # A prior that is flat in M h says nothing about H0.
    ln_flat = math.log(model.cosmo.h / 0.7 / (bounds[1] - bounds[0]))
    for some, prior in concentrations:
        for listed in (True, False):
            if not len(members := np.flatnonzero(some & (has_mass == listed))):
                continue
            on_c = prior
            if isinstance(prior, AboutRelation) and not listed:
                on_c = AboutRelation(mean.c_slope)
            group = _Group(members, model, masses, listed, on_c, mean, bounds, start)
            for piece in group.pieces():
                lens, rows = members[piece.which], _Rows(*piece.values)
                _require_covered(model, mean, lens, rows)
                grids[:, lens] = piece.boxes
                if listed:
                    ln_likelihood += piece.ln_sums.sum()
                    parts.append((lens, rows.moments))
                elif not pooled:
                    rows = rows.flat_in_mass(masses)
                    ln_likelihood += (ln_sum(rows.ln_f.reshape(len(lens), -1), 1) + ln_flat).sum()
                    parts.append((lens, rows.moments))
                else:
                    unlisted.append((lens, rows))
    if not unlisted:
        return ShearFit(float(ln_likelihood), grids, model.cosmo.h, parts)
    lenses, pooled_rows = zip(*unlisted, strict=True)
    x = np.concatenate([rows.x for rows in pooled_rows])
    ln_shear = np.concatenate([ln_sum(rows.ln_f, axis=2) - rows.ln_prior for rows in pooled_rows])
    guide = start.guide if start else None
    population = Population(x, ln_shear, bounds, masses.lensing_scatter, guide)
    moments = partial(_pooled_moments, population, pooled_rows, masses.lensing_bias)
    parts.append((np.concatenate(lenses), moments))
    ln_likelihood += population.ln_likelihood + ln_flat
    return ShearFit(float(ln_likelihood), grids, model.cosmo.h, parts, guide=population.guide)


def _pooled_moments(population: Population, rows: Sequence[_Rows], lensing_bias: float) -> Array:
    x, t, tt, c, cc, tc = population.moments(*np.hstack([each.c_moments() for each in rows]))
    shift = math.log(lensing_bias)
    return np.array([x, t - shift, tt - 2 * shift * t + shift**2, c, cc, tc - shift * c])
