"""Fits to independent mocks that have photometric redshifts and unconfirmed candidates."""

from functools import cache, lru_cache, partial

import numpy as np
from scipy import stats
from scipy.optimize import minimize

from cobaya_cmemu import Cosmology, extremes
from cobaya_cmemu.io.detections import read_detections, read_fields
from cobaya_cmemu.mass_function import HaloAbundance
from cobaya_cmemu.observables.signals import SignalParameters

from . import FIDUCIAL, calibration, models
from oracles import brute_force, mocks

AREA = 30_000
# f_NL, w, A, B, C and D, with rough errors. As in the forecast, A is known to 5% and D to 0.02,
# and the other priors are about as wide as its flat ones.
TRUTH, UNIT = np.array([0, -1, 5, 1.7, 0.65, 0.18]), np.array([100, 0.03, 0.1, 0.03, 0.1, 0.02])
PRIOR_WIDTHS = np.array([580, 0.25, 0.25, 0.43, 0.87, 0.02]) / UNIT

# The window, the error's scale and its power of 1 + z, and the limit of the follow-up.
CASES = {
    "errors of 0.03 (1 + z)": ((0.25, 2), 0.03, 1, 3),
    "errors of 0.1 (1 + z)": ((0.25, 2), 0.1, 1, 3),
    "errors of 0.07, z from 0.3 to 1.1": ((0.3, 1.1), 0.07, 0, 3),
    "errors of 0.1 (1 + z), z from 0.4 to 0.7": ((0.4, 0.7), 0.1, 1, 3),
    "candidates from z = 1, an edge at 1.2": ((0.25, 1.2), 0, 0, 1.0),
    "both, with errors of 0.1 (1 + z)": ((0.25, 1.2), 0.1, 1, 1.0),
}


@lru_cache(maxsize=64)
def abundance_at(w, choices):
    """Under the CMB, which fixes the acoustic scale and the primordial amplitude."""
    truth = Cosmology.emulated(**FIDUCIAL)
    fixed = {name: getattr(truth, name) for name in ("ombh2", "omch2", "ns", "mnu", "As")}
    return HaloAbundance(
        Cosmology.emulated(**fixed, cosmomc_theta=truth.cosmomc_theta, w=w), choices
    )


def pulls(likelihood, prior_centres=0, choices=models.EXACT):
    """The best f_NL and w less the truth, over their errors, from the curvature there."""

    def ln_posterior(u):
        f_NL, w, *relation = TRUTH + UNIT * u
        ln_prior = -np.sum((u / PRIOR_WIDTHS - prior_centres) ** 2) / 2
        return (
            likelihood.score(
                abundance_at(w, choices).with_parameters(f_NL=f_NL), SignalParameters(*relation)
            ).ln_likelihood
            + ln_prior
        )

    return peak_in_sd(ln_posterior, 6)[:2]


def peak_in_sd(ln_posterior, size):
    """How far the peak lies from zero, in standard deviations from the curvature there."""

    def gradient(u):
        return (
            np.array([ln_posterior(u + h) - ln_posterior(u - h) for h in 0.05 * np.eye(size)]) / 0.1
        )

    def curvature(u):
        centre, steps, both = ln_posterior(u), 0.15 * np.eye(size), np.zeros((size, size))

        def bend(h):
            return (2 * centre - ln_posterior(u + h) - ln_posterior(u - h)) / 0.15**2

        along = np.array([bend(h) for h in steps])
        for i, j in zip(*np.triu_indices(size, 1), strict=True):
            both[i, j] = (bend(steps[i] + steps[j]) - along[i] - along[j]) / 2
        return both + both.T + np.diag(along)

    best = minimize(
        lambda u: -ln_posterior(u),
        np.zeros(size),
        jac=lambda u: -gradient(u),
        hess=curvature,
        method="trust-exact",
        options={"gtol": 0.02, "initial_trust_radius": 2, "max_trust_radius": 4},
    )
    return best.x / np.sqrt(np.linalg.inv(best.hess).diagonal())


@cache
def haloes():
    world = brute_force.universe(**FIDUCIAL)
    per_ln_mass = partial(world.per_ln_mass, mdef="500c", c200c=calibration.true_concentration())
    return brute_force.haloes_by_signal(world, per_ln_mass, TRUTH[2:], np.geomspace(0.002, 3, 130))


def noise_free_pulls(folder, z_edges, scale, power, z_limit):
    def error(z):
        return scale * (1 + z) ** power

    signal, z = mocks.noise_free_detections(haloes(), AREA, error, z_limit)
    columns = {"signal": signal, "z": z, "z_err": error(z), "z_limit": z_limit * (z == 0)}
    found = read_detections(models.write_csv(folder / "found.csv", **columns), AREA)
    return pulls(extremes.DetectionsLikelihood(found, z_edges, 5, sample_variance=False))


# The share of the clusters at each true redshift that have a spectrum.
SPECTRA = {
    "spectra below z = 0.6": lambda z: 1.0 * (z < 0.6),
    "spectra that thin out from z = 0.3 to 1": lambda z: np.clip(1.5 - 1.5 * z, 0, 1),
}


def pulls_with_spectra(folder, share):
    """The other clusters have errors of 0.06 (1 + z)."""
    exact = mocks.noise_free_detections(haloes(), AREA, np.zeros_like, share=share)
    blurred = mocks.noise_free_detections(
        haloes(), AREA, lambda z: 0.06 * (1 + z), share=lambda z: 1 - share(z)
    )
    signal, z = np.concatenate([exact, blurred], axis=1)
    error = np.append(0 * exact[1], 0.06 * (1 + blurred[1]))
    found = read_detections(
        models.write_csv(folder / "found.csv", signal=signal, z=z, z_err=error), AREA
    )
    return pulls(extremes.DetectionsLikelihood(found, (0.25, 2), 5, sample_variance=False))


@cache
def _sky():
    world, c200c = brute_force.universe(**FIDUCIAL), calibration.true_concentration()
    return mocks.MockSky(world, (0.005, 3), AREA, 5e13, mdef="500c", c200c=c200c)


def noisy_survey(folder, rng, area=AREA, limits=(0.9, 1.3), error=0.1):
    """A third has spectra, and the rest errors of 0.1 (1 + z). Some detections are false."""
    z, mass = _sky().draw(rng, 0, share=area / AREA)
    signal, false = mocks.detect(rng, z, mass, TRUTH[2:]), rng.poisson(20 * area / 2500)
    z = np.append(z[signal > 5], np.full(false, 9))
    signal = np.append(signal[signal > 5], 5 + rng.exponential(1 / 4, false))
    limit, scale = rng.uniform(*limits, len(z)), error * (rng.random(len(z)) > 1 / 3)
    measured = np.where(z < limit, rng.normal(z, scale * (1 + z)), 0)
    columns = {"signal": signal, "z": measured, "z_err": scale * (1 + measured), "z_limit": limit}
    table = models.write_csv(
        folder / "found.csv", **{k: x[measured >= 0] for k, x in columns.items()}
    )
    fields = models.write_csv(
        folder / "fields.csv", field=["all"], area_deg2=area, alpha=20, beta=4
    )
    return read_detections(table, read_fields(fields))


def noisy_ranks(folder, size, seed, **options):
    """The rank of the truth in Gaussian posteriors of f_NL and w, with the shape (2, mock)."""
    rng, found = np.random.default_rng(seed), []
    for _ in range(size):
        survey = noisy_survey(folder, rng, **options)
        likelihood = extremes.DetectionsLikelihood(survey, (0.3, 1.35), 5, sample_variance=False)
        found.append(pulls(likelihood, rng.normal(size=6)))
    return stats.norm.cdf(np.transpose(found))
