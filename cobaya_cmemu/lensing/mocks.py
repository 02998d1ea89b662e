"""Mock lensing measurements, drawn from the models that the two likelihoods score."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import stats

from ..clusters.measurements import Measurements
from ..concentration import SCATTER, ConcentrationRelation
from ..cosmology import Cosmology
from ..errors import InputError
from ..numerics.arrays import Array
from .concentration_likelihood import ConcentrationLikelihood
from .concentration_priors import tilt
from .mass_priors import Counts
from .profiles import Profile, ProfileSet
from .shear_likelihood import ShearLikelihood, ShearParameters
from .sources import Sources

# This plane stands for the distant sources of a Delta Sigma that names none.
_DISTANT = Sources([100.0], [1.0])


def _about(mean: Array, scatter: float, rng: np.random.Generator) -> Array:
    """Draw from a Gaussian about each `mean`, with a fractional `scatter`, cut off at zero."""
    scatter = max(scatter, 1e-9)
    return mean * stats.truncnorm.rvs(-1 / scatter, np.inf, 1, scatter, len(mean), random_state=rng)


def on_detections(likelihood: ShearLikelihood, mock: Measurements) -> ShearLikelihood:
    """Move each lens to the detection of a `mock` survey that is most like it.

    The profiles keep their radii, errors and sources. Lenses that have no `detections` go to
    clusters at twice the weakest signal.
    """
    real, mock = likelihood.detections, mock.take(~np.isnan(mock.z))
    if len(mock) < len(lens_z := likelihood.profiles.z):
        raise InputError(
            "The mock survey has too few clusters for the lenses. Lower its threshold."
        )
    chosen: list[int] = []
    values = np.full(len(lens_z), 2 * mock.value.min()) if real is None else real.value
    for z, value in zip(lens_z, values, strict=True):
        distance = np.hypot(mock.z - z, np.log(mock.value / value) / 3)
        distance[chosen] = np.inf
        chosen.append(int(distance.argmin()))
    mock = mock.take(np.array(chosen))
    parts = zip(likelihood.profiles.profiles, mock.rows.names, mock.z, strict=True)
    profiles = ProfileSet.pack([replace(each, name=name, z=z) for each, name, z in parts])
    return replace(likelihood, profiles=profiles, masses=None, detections=mock, start=None)


def draw_shear(
    likelihood: ShearLikelihood,
    rng: np.random.Generator,
    cosmo: Cosmology,
    parameters: ShearParameters,
    relation: ConcentrationRelation | None = None,
    log10M: Mapping[int, float] | None = None,
    counts: Counts | None = None,
) -> list[Profile]:
    """Draw a new halo and new noise for each lens, as a plain reduced shear with sources.

    The likelihood gives the radii, errors and sources, and a lens with no prior keeps its fitted
    mass. The arguments after `rng` are as for `ShearLikelihood.fit`.
    """
    given = {lens: value * math.log(10) for lens, value in (log10M or {}).items()}
    prior = likelihood.mass_prior(cosmo, parameters, counts).given(given)[0]
    x, z = prior.draw(rng), likelihood.profiles.z
    if (unknown := np.isnan(x)).any():
        fit = likelihood.fit(cosmo, parameters, relation, log10M, counts)
        x[unknown] = fit.posteriors.lensing_ln_mass[unknown]
    mean = likelihood.mean_concentration(cosmo, parameters, relation or None)
    if not likelihood.needs_relation and likelihood.fixed_concentration is None:
        mean = replace(mean, relation=4.0)
    if isinstance(mean.relation, ConcentrationRelation):
        c = mean.relation.mean(np.exp(x), z, likelihood.mdef)
    else:
        c = np.full(len(x), mean.relation)
    c = mean.bias * c * tilt(x, z, mean.c_slope, mean.c_evolution)
    exact = likelihood.stacked or likelihood.fixed_concentration is not None
    c = _about(c, 0 if exact else SCATTER, rng)
    plain = [
        replace(
            each,
            covariance=each.covariance / np.outer(*[each.response * np.ones(len(each.angle))] * 2),
            sources=each.sources or _DISTANT,
            response=1.0,
        )
        for each in likelihood.profiles.profiles
    ]
    model = replace(likelihood, profiles=ProfileSet.pack(plain)).lenses(cosmo, parameters)
    means = (model.signal(lens, x[lens], c[lens]) for lens in range(len(plain)))
    return [
        replace(each, signal=rng.multivariate_normal(mean, each.covariance, method="cholesky"))
        for each, mean in zip(plain, means, strict=True)
    ]


def draw_concentrations(
    likelihood: ConcentrationLikelihood,
    rng: np.random.Generator,
    relation: ConcentrationRelation,
    c_bias: float = 1.0,
    c_scatter: float = SCATTER,
    c_slope: float = 0.0,
    c_evolution: float = 0.0,
) -> Array:
    """Draw a new measured c for each cluster, and return it with its error as (2, cluster).

    The likelihood gives the masses, redshifts and errors, and two-sided errors are averaged. The
    arguments after `rng` are as for `ConcentrationLikelihood.ln_likelihood`.
    """
    size = len(likelihood.c)
    in_mass, own = rng.normal(size=(2, size))
    mean, model_error = likelihood.mean(in_mass, relation, c_bias, c_slope, c_evolution)
    true = _about(mean * np.exp(model_error * rng.normal()), c_scatter, rng)
    correlation, error = likelihood.correlation, likelihood.sides.mean(axis=0)
    noise = error * (np.sqrt(1 - correlation**2) * own - correlation * in_mass)
    if likelihood.c_errors == "gaussian":
        return np.array([true + noise, error])
    return true * np.exp(noise / likelihood.c) * np.array([np.ones(size), error / likelihood.c])
