"""Does the model fit the lensing profiles, and do they agree with the catalogue?"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import optimize, special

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


@dataclass(frozen=True, eq=False)
class LensChecks:
    """What each lens says, averaged over some points of a chain. Arrays are by lens.

    `joint` uses the catalogue's masses or signals. `alone` uses the lens's own shear, with a prior
    that is flat in mass. `chi2` and `dof` belong to the halo that fits best, whose mass is free, as
    is its c unless c has no scatter. `tension` is the lensing mass less the catalogue's prediction,
    in standard deviations of ln M.
    """

    joint: Posteriors
    alone: Posteriors
    chi2: Array
    dof: Array
    tension: Array


def mass_offset(likelihood: ShearLikelihood, point: ShearPoint) -> tuple[float, float]:
    """Fit a factor, from 0.1 to 10, on the predicted masses. Also give its significance in sd."""
    parameters = point.parameters

    def deviance(ln_ratio: float) -> float:
        scaled = replace(parameters, lensing_bias=parameters.lensing_bias * math.exp(ln_ratio))
        return -2 * likelihood.fit(*point._replace(parameters=scaled)).ln_likelihood

    best = optimize.minimize_scalar(deviance, bounds=(-2.3, 2.3), options={"xatol": 3e-3})
    return math.exp(best.x), math.sqrt(max(deviance(0) - best.fun, 0))


def _least_chi2(
    model: Lenses, mean: MeanConcentration, lens: int, first: Array, free: int, bounds: Array
) -> float:
    """Minimise chi^2 from a `first` guess of ln M and ln c, varying the first `free` of the two."""
    profile = model.data.profiles[lens]
    whitening = profile.whitening()

    def residuals(values: Array) -> Array:
        x, ln_c = *values, *first[free:]
        return (model.signal(lens, x, math.exp(ln_c), mean) - profile.signal) @ whitening

    start = first.clip(*bounds)[:free]
    chi2 = 2 * optimize.least_squares(residuals, start, bounds=bounds[:, :free]).cost
    return profile.as_if_exact(chi2, len(profile.angle) - free)


def check_lenses(likelihood: ShearLikelihood, points: Sequence[ShearPoint]) -> LensChecks:
    """Find each lens's mass, concentration, chi^2 and tension with its catalogue."""
    joint = Posteriors.from_moments(np.mean([likelihood.fit(*p).moments for p in points], axis=0))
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
    alone = Posteriors.from_moments(np.mean(moments, axis=0))
    model = likelihood.lenses(points[0].cosmo, points[0].parameters)
    fitted = np.full(len(likelihood.names), 2)
    for some, on_c in likelihood.concentration_priors:
        fitted[some] -= on_c == OnRelation()
    first = np.column_stack([alone.lensing_ln_mass, np.log(alone.concentration)])
    bounds = np.log([likelihood.mass_range, _C_RANGE]).T
    mean = likelihood.mean_concentration(*points[0][:3])
    chi2 = [_least_chi2(model, mean, i, first[i], n, bounds) for i, n in enumerate(fitted)]
    sizes = np.array([len(each.angle) for each in likelihood.profiles.profiles])
    return LensChecks(joint, alone, np.array(chi2), sizes - fitted, np.mean(tensions, axis=0))


def summarise(likelihood: ShearLikelihood, points: Sequence[ShearPoint]) -> Checks:
    """Test the profiles and the predicted masses, and give each lens a row."""
    check, ln10 = check_lenses(likelihood, points), math.log(10)
    chi2, dof = float(check.chi2.sum()), int(check.dof.clip(min=0).sum())
    p_value = special.chdtrc(dof, chi2) if dof else math.nan
    tests = [Check("chi2 of the profiles", p_value, chi2, dof)]
    if likelihood.known_masses is not None:
        ratio, significance = mass_offset(likelihood, points[0])
        p_value = 2 * special.ndtr(-significance)
        tests.append(Check("lensing over predicted mass", p_value, ratio, 1))
    joint = check.joint
    columns: dict[str, ArrayLike] = {"name": likelihood.names, "z": likelihood.profiles.z}
    for key, found in (("log10M_lensing", check.alone), ("log10M", joint)):
        columns |= {key: found.ln_mass / ln10, f"{key}_err": found.ln_mass_error / ln10}
    columns |= {"c": joint.concentration, "c_err": joint.concentration_error}
    columns |= {"correlation": joint.correlation, "chi2": check.chi2, "dof": check.dof}
    flag = np.where(np.abs(check.tension) > TENSION, "tension", "")
    return Checks(tests, as_rows(columns | {"tension [sd]": check.tension, "flag": flag}))
