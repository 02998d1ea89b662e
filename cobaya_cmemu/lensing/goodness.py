"""Does the model fit the lensing profiles, and do they agree with the catalogue?"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from ..checks import Check, Checks, as_rows
from ..numerics.arrays import Array, ArrayLike
from . import shear_integrals
from .concentration_priors import MeanConcentration, OnRelation
from .lenses import Lenses
from .shear_integrals import Posteriors

if TYPE_CHECKING:
    from .shear_likelihood import ShearLikelihood, ShearPoint

TENSION = 3.0
"""A difference of this many standard deviations is flagged."""

_C_RANGE = (0.3, 50.0)
# The fit without the catalogue is ten times slower, and changes little along a chain.
_POINTS_ALONE = 12
# After a step of this size in ln of a factor on the masses, the next would be negligible.
_SETTLED = 0.03
# Many lenses leave a chain so narrow that fewer points describe each: at most so many in all.
_MOST_DESCRIBED = 10_000
_NEIGHBOURS, _ROUNDS = np.array(list(itertools.product((0, -1, 1), repeat=2))), 40


def mass_offset(likelihood: ShearLikelihood, point: ShearPoint) -> tuple[float, float]:
    """Fit a factor, from 0.1 to 10, on the predicted masses. Also give its significance in sd.

    Newton's method takes its differences so close to each point that they can reuse its grids.
    """

    def fit(ln_ratio: float) -> shear_integrals.ShearFit:
        bias = point.parameters.lensing_bias * math.exp(ln_ratio)
        parameters = replace(point.parameters, lensing_bias=bias)
        return likelihood.fit(*point._replace(parameters=parameters))

    ln_ratio, step, heights = 0.0, 0.1 / math.sqrt(len(likelihood.names)), []
    for _ in range(_ROUNDS):
        heights.append((middle := fit(ln_ratio)).ln_likelihood)
        likelihood = replace(likelihood, start=middle.as_start())
        below, above = (fit(ln_ratio + x).ln_likelihood - heights[-1] for x in (-step, step))
        move = step * (above - below) / (2 * max(-above - below, 1e-9))
        move = float(np.clip(ln_ratio + np.clip(move, -0.7, 0.7), -2.3, 2.3)) - ln_ratio
        ln_ratio += move
        if abs(move) < _SETTLED:
            break
    peak = heights[-1] + move * (above - below) / (4 * step)
    return math.exp(ln_ratio), math.sqrt(2 * max(peak - heights[0], 0))


def _least_chi2(
    model: Lenses, mean: MeanConcentration, near: Posteriors, c_is_free: Array, bounds: Array
) -> Array:
    """Minimise every lens's chi^2 in ln M and ln c at once, by a search that starts `near` it.

    Each round tries the eight neighbours along the axes of the posterior, and shortens the step if
    none is better.
    """
    best = np.column_stack([near.lensing_ln_mass, np.log(near.concentration)])
    ln_c_error = c_is_free * near.concentration_error / near.concentration
    along = np.column_stack([near.ln_mass_error, near.correlation * ln_c_error])
    across = np.column_stack([0 * ln_c_error, np.sqrt(1.01 - near.correlation**2) * ln_c_error])
    lens, steps = np.arange(len(best)), _NEIGHBOURS @ np.stack([along, across], axis=1)
    for _ in range(_ROUNDS):
        trial = (best[:, None] + steps).clip(*bounds)
        chi2 = model.chi2(lens, trial[..., 0], np.exp(trial[..., 1]), mean)
        winner = chi2.argmin(axis=1)
        best = trial[lens, winner]
        steps *= np.where(winner, 1.4, 0.5)[:, None, None]
    return chi2.min(axis=1)


def _alone(likelihood: ShearLikelihood, points: Sequence[ShearPoint]) -> tuple[Posteriors, Array]:
    """Fit each lens by its own shear, flat in mass. Give its excess over any catalogue in sd."""
    blind = replace(likelihood, masses=None, detections=None)
    moments, tensions = [], []
    for point in points[:: math.ceil(len(points) / _POINTS_ALONE)]:
        cosmo, parameters = point.cosmo, point.parameters
        model, flat = likelihood.lenses(cosmo, parameters), blind.mass_prior(cosmo, parameters)
        mean = likelihood.mean_concentration(cosmo, parameters, point.relation)
        priors, (low, high) = likelihood.concentration_priors, likelihood.mass_range
        fit = shear_integrals.fit(model, flat, priors, mean, (low, high), pooled=False)
        prior = likelihood.mass_prior(cosmo, parameters, point.counts)
        error = np.hypot(fit.posteriors.ln_mass_error, prior.width)
        moments.append(fit.moments)
        tensions.append((fit.posteriors.ln_mass - prior.centre) / error)
    return Posteriors.from_moments(np.mean(moments, axis=0)), np.mean(tensions, axis=0)


def summarise(likelihood: ShearLikelihood, points: Sequence[ShearPoint]) -> Checks:
    """Test the profiles and the predicted masses, and give each lens a row.

    A lens's chi^2 is that of the best halo, whose mass is free, as is its c if c has any scatter.
    """
    points = points[:: math.ceil(len(points) * len(likelihood.names) / _MOST_DESCRIBED)]
    joint = Posteriors.from_moments(np.mean([likelihood.fit(*p).moments for p in points], axis=0))
    (alone, tension), ln10 = _alone(likelihood, points), math.log(10)
    model = likelihood.lenses(points[0].cosmo, points[0].parameters)
    fitted = np.full(len(likelihood.names), 2)
    for some, on_c in likelihood.concentration_priors:
        fitted[some] -= on_c == OnRelation()
    bounds, profiles = np.log([likelihood.mass_range, _C_RANGE]).T, likelihood.profiles.profiles
    mean = likelihood.mean_concentration(*points[0][:3])
    least = _least_chi2(model, mean, alone, fitted > 1, bounds)
    dofs = np.array([len(each.angle) for each in profiles]) - fitted
    chi2s = [each.as_if_exact(x, n) for each, x, n in zip(profiles, least, dofs, strict=True)]
    chi2, dof = float(sum(chi2s)), int(dofs.clip(min=0).sum())
    p_value = special.chdtrc(dof, chi2) if dof else math.nan
    tests = [Check("chi2 of the profiles", p_value, chi2, dof)]
    if likelihood.known_masses is not None:
        ratio, significance = mass_offset(likelihood, points[0])
        p_value = 2 * special.ndtr(-significance)
        tests.append(Check("lensing over predicted mass", p_value, ratio, 1))
    columns: dict[str, ArrayLike] = {"name": likelihood.names, "z": likelihood.profiles.z}
    for key, found in (("log10M_lensing", alone), ("log10M", joint)):
        columns |= {key: found.ln_mass / ln10, f"{key}_err": found.ln_mass_error / ln10}
    columns |= {"c": joint.concentration, "c_err": joint.concentration_error}
    columns |= {"correlation": joint.correlation, "chi2": chi2s, "dof": dofs}
    flag = np.where(np.abs(tension) > TENSION, "tension", "")
    return Checks(tests, as_rows(columns | {"tension [sd]": tension, "flag": flag}))
