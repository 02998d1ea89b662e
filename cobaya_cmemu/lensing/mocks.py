"""Mock shear profiles, drawn from the model that their likelihood scores."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..concentration import ConcentrationRelation
from ..observables.measurements import Measurements
from .concentration_priors import TYPICAL_C, draw_about
from .profiles import Profile, ProfileSet
from .sources import Sources, efficiency, full_efficiency

if TYPE_CHECKING:
    from .shear_likelihood import ShearLikelihood, ShearPoint


def on_detections(likelihood: ShearLikelihood, mock: Measurements) -> ShearLikelihood:
    """Move each lens to the detection of a `mock` survey that is most like it.

    The profiles keep their radii, errors and sources. Lenses that have no `detections` go to
    clusters at twice the weakest signal.
    """
    real = likelihood.detections
    mock = mock.most_like(likelihood.profiles.z, None if real is None else real.value)
    parts = zip(likelihood.profiles.profiles, mock.rows.names, mock.z, strict=True)
    profiles = ProfileSet.pack([replace(each, name=name, z=z) for each, name, z in parts])
    return replace(likelihood, profiles=profiles, masses=None, detections=mock, start=None)


def draw_shear(
    likelihood: ShearLikelihood, point: ShearPoint, rng: np.random.Generator
) -> list[Profile]:
    """Draw each lens's halo and noise. One with no prior on its mass keeps its fitted mass."""
    cosmo, parameters, relation, log10M, counts = point
    given = {lens: value * math.log(10) for lens, value in (log10M or {}).items()}
    if likelihood.detections is not None and likelihood.detections.truth is not None:
        # The mock's own haloes keep the shear in step with any follow-up masses.
        given = dict(enumerate(likelihood.detections.truth[:, 0].tolist())) | given
    prior = likelihood.mass_prior(cosmo, parameters, counts).given(given)[0]
    x, z = prior.draw(rng), likelihood.profiles.z
    if (unknown := np.isnan(x)).any():
        fit = likelihood.fit(*point)
        x[unknown] = fit.posteriors.lensing_ln_mass[unknown]
    mean = likelihood.mean_concentration(cosmo, parameters, relation or None)
    if not likelihood.needs_relation and likelihood.fixed_concentration is None:
        mean = replace(mean, relation=TYPICAL_C)
    mean = replace(mean, offsets=tuple(rng.normal(size=likelihood.relation_errors)))
    if isinstance(mean.relation, ConcentrationRelation):
        # It refuses a mass that the relation lacks.
        mean.relation.mean(np.exp(x), z, likelihood.mdef)
    c, error, scatter = mean.of_model(np.exp(x), z, likelihood.mdef)
    exact = likelihood.stacked or likelihood.fixed_concentration is not None
    c = draw_about(mean.adjusted(x, z, c, error), 0 if exact else scatter, rng)
    plain = []
    for each in likelihood.profiles.profiles:
        response, sources = each.response * np.ones(len(each.angle)), each.sources
        if sources is None:
            # Sources just behind the lens are so weakly lensed that they see the true Delta Sigma.
            sources = Sources([1.001 * each.z], [1.0])
            response *= full_efficiency(each.z, cosmo) / efficiency(each.z, sources, cosmo)[0]
        in_shear = replace(each, covariance=each.covariance / np.outer(response, response))
        plain.append(replace(in_shear, sources=sources, response=1.0))
    model = replace(likelihood, profiles=ProfileSet.pack(plain)).lenses(cosmo, parameters)
    means = (model.signal(lens, x[lens], c[lens], mean) for lens in range(len(plain)))
    return [
        replace(each, signal=rng.multivariate_normal(mean, each.covariance, method="cholesky"))
        for each, mean in zip(plain, means, strict=True)
    ]
