"""The fit's own error and sample variance."""

import numpy as np
from scipy import stats

from cobaya_cmemu import Cosmology, Detections, extremes
from cobaya_cmemu.mass_function import HaloAbundance, MassFunctionModel
from cobaya_cmemu.observables.signals import SignalParameters
from cobaya_cmemu.observables.true_masses import SurveyPoint

from support import FIDUCIAL, budget, calibration, models, redshifts

COSMO, RELATION = Cosmology.emulated(**FIDUCIAL), SignalParameters(*budget.RELATION)
DEFAULT = MassFunctionModel()


def integrated_modes(folder):
    """The span of ln L less that from sampling the fit's three terms, over four points."""
    rng = np.random.default_rng(100)
    for area, amplitude in ((100, 5), (1000, 5), (10_000, 5), (41_000, 7.5), (41_000, 27)):
        found = budget.detections(rng, area, amplitude, 0.02)
        likelihood = extremes.DetectionsLikelihood(found, (0.3, 1.35), 5, sample_variance=False)
        errors = []
        for f_NL, scale, slope, evolution in (
            (0, 1, 1.7, 0.65),
            (400, 1, 1.7, 0.65),
            (0, 1.2, 1.55, 1.2),
            (-300, 0.9, 1.8, 0.3),
        ):
            abundance = HaloAbundance(COSMO).with_parameters(f_NL=f_NL)
            relation = SignalParameters(scale * amplitude, slope, evolution, 0.18)

            def given(terms, score=likelihood.score, abundance=abundance, relation=relation):
                return score(abundance.with_parameters(**terms), relation).ln_likelihood

            errors.append(given({}) - budget.sampled(given))
        yield f"{len(likelihood.windows[0].clusters)} clusters: {np.ptp(errors):.3f}"


def budget_coverage(folder):
    """Independent mocks of the whole sky, with a perturbed mass function and structure."""
    rng, pulls = np.random.default_rng(100), {"the defaults": [], "the exact likelihood": []}
    for _ in range(150):
        found, centres = budget.perturbed(rng, 41_000), rng.normal(size=6)
        for each, choices in zip(pulls.values(), (DEFAULT, models.EXACT), strict=True):
            likelihood = extremes.DetectionsLikelihood(
                found, budget.Z_EDGES, 5, sample_variance=choices.model_error
            )
            each.append(redshifts.pulls(likelihood, centres, choices))
    for label, each in pulls.items():
        for name, ranks in zip(("f_NL", "w"), stats.norm.cdf(np.transpose(each)), strict=True):
            yield f"{label}, {name}: {calibration.describe(ranks)}"


def other_fits(folder):
    """All-sky mocks from another fit: the mean and largest error in sd, over 12 mocks."""
    empty = Detections.from_arrays([], [], 41_252)
    survey = extremes.DetectionsLikelihood(empty, (0.25, 2), 5, sample_variance=False)
    for model in ("tinker08", "despali16", "bocquet16"):
        rng = np.random.default_rng(100)
        truth = SurveyPoint(
            HaloAbundance(COSMO, MassFunctionModel(model, model_error=False)), RELATION
        )
        drawn = [survey.mock(truth, rng)[0] for _ in range(12)]
        mocks = [Detections.from_arrays(each.value, each.z, 41_252) for each in drawn]
        for label, choices in (("the defaults", DEFAULT), ("exact", models.EXACT)):
            likelihoods = (
                extremes.DetectionsLikelihood(x, (0.25, 2), 5, sample_variance=choices.model_error)
                for x in mocks
            )
            pulls = np.array([redshifts.pulls(each, 0, choices) for each in likelihoods])
            mean, worst = pulls.mean(0).round(2), np.abs(pulls).max(0).round(2)
            yield f"{model}, {label}: f_NL and w {mean}; at most {worst}"


SECTIONS = [integrated_modes, budget_coverage, other_fits]
