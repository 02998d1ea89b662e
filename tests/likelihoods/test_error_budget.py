"""The fit's own error and sample variance, against sampling them and against independent mocks."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp, roots_hermitenorm

from cobaya_cmemu import Catalogue, Cosmology, Detections, MassConventions, extremes
from cobaya_cmemu.mass_function import HaloAbundance, MassFunctionModel, dn_dlnM
from cobaya_cmemu.mass_function.factor import ERROR_TERMS
from cobaya_cmemu.observables.fields import Fields
from cobaya_cmemu.observables.masses import MassParameters
from cobaya_cmemu.observables.signals import SignalParameters
from cobaya_cmemu.observables.true_masses import SurveyPoint
from cobaya_cmemu.surveys import representatives
from cobaya_cmemu.surveys.goodness import check_window

from oracles import brute_force
from support import FIDUCIAL, budget, redshifts
from support.models import EXACT, SPT, build, free, ln_like, the_likelihood

RELATION = SignalParameters(*budget.RELATION)
NODES, WEIGHTS = roots_hermitenorm(60)


def assert_agrees_with_sampling(likelihood, abundance, relation):
    def given(terms):
        return likelihood.score(abundance.with_parameters(**terms), relation).ln_likelihood

    assert given({}) == pytest.approx(budget.sampled(given), abs=0.025)


@pytest.mark.parametrize(
    ("area", "amplitude", "z_error"), [(100, 5, 0), (2500, 5, 0.05), (41000, 9, 0.02)]
)
def test_the_fits_error_is_integrated_as_sampling_it_would(cosmo, area, amplitude, z_error):
    found = budget.detections(np.random.default_rng(0), area, amplitude, z_error)
    likelihood = extremes.DetectionsLikelihood(found, (0.3, 1.2), 5, sample_variance=False)
    for f_NL, relation in (
        (0, (amplitude, 1.7, 0.65, 0.18)),
        (400, (1.2 * amplitude, 1.55, 1.2, 0.25)),
    ):
        abundance = HaloAbundance(cosmo).with_parameters(f_NL=f_NL)
        assert_agrees_with_sampling(likelihood, abundance, SignalParameters(*relation))


@pytest.mark.parametrize(
    "options", [SPT, {"dataset": "famous_high_z"}, SPT | {"z_edges": [0.25, 0.5, 2], "top": [4, 3]}]
)
def test_windows_and_lower_limits_share_that_error(cosmo, options):
    likelihood = the_likelihood(build("ExtremeClusters", options)).likelihood
    for mass_bias in (0.7, 1.3):
        assert_agrees_with_sampling(likelihood, HaloAbundance(cosmo), MassParameters(mass_bias))


def test_the_terms_are_those_that_the_manual_states(cosmo):
    terms = dict(zip(ERROR_TERMS, (0.1, -0.2, 0.3), strict=True))
    model = build(**terms)
    model.loglike({})
    mass, z = np.array([1e14, 2e15]), np.array([0.1, 1.2])
    ln_factor = 0.1 - 0.2 * np.log(mass / 5e14) + 0.3 * np.log((1 + z) / 1.6)
    assert model.provider.get_mass_function(mass, z) == pytest.approx(
        dn_dlnM(cosmo, mass, z) * np.exp(ln_factor)
    )
    # Another fit scales a halo as the default does, whatever its definition of mass.
    default, tinker = (
        HaloAbundance(cosmo, MassFunctionModel(each))
        .with_parameters(**terms)
        .dn_dlnM(mass, z, "500c")
        / dn_dlnM(cosmo, mass, z, "500c", model=each)
        for each in ("castro23", "tinker08")
    )
    assert tinker == pytest.approx(default, rel=0.03)


def test_the_budget_is_on_by_default_and_a_given_term_is_not_integrated():
    options = SPT | {"sample_variance": False}
    exact = ln_like(build("ExtremeClusters", options))
    assert (
        ln_like(build("ExtremeClusters", options, exact=False, **dict.fromkeys(ERROR_TERMS, 0)))
        == exact
    )
    one = build("ExtremeClusters", options, exact=False, **free("abundance_bias"))
    values = [ln_like(one, abundance_bias=budget.WIDTHS[0] * x) for x in NODES[20:40]]
    default = ln_like(build("ExtremeClusters", options, exact=False))
    assert default == pytest.approx(logsumexp(values, b=WEIGHTS[20:40] / WEIGHTS.sum()), abs=0.005)
    assert default > exact + 0.2
    assert ln_like(build("ExtremeClusters", SPT, exact=False)) != default


@pytest.mark.parametrize(
    ("area", "threshold", "changes"),
    [
        (1, 2e13, {}),
        (300, 3e13, {}),
        (20000, 2e14, {}),
        (300, 3e13, {"omch2": 0.16, "sigma8": 0.7, "w": -0.8}),
    ],
)
def test_the_variance_of_a_slice_against_a_direct_integral(area, threshold, changes):
    values = FIDUCIAL | changes
    world, ln_mass = brute_force.universe(**values), np.linspace(np.log(threshold), 37, 400)
    bias = np.average(
        budget.bias(1.686 / world.sigma(np.exp(ln_mass), 0.55)),
        weights=world.per_ln_mass(ln_mass, 0.55, "vir", None),
    )
    survey = extremes.Survey(
        area, [0.5, 0.6], threshold=threshold, scatter=0.01, check_completeness=False
    )
    empty = extremes.ExtremesLikelihood(
        Catalogue.from_arrays([], [], [], "vir"), survey, MassConventions(False)
    )
    fit = empty._budget.fit(HaloAbundance(Cosmology.emulated(**values), EXACT), MassParameters())
    direct = bias * budget.slice_variance(0.5, 0.6, area, brute_force.universe(**values)) ** 0.5
    assert fit.variances[0] ** 0.5 == pytest.approx(direct, rel=0.1 if changes else 0.04)


@pytest.mark.parametrize(("area", "amplitude"), [(1, 40), (40, 40), (20000, 8)])
def test_slices_are_integrated_as_sampling_each_would(cosmo, area, amplitude):
    found = budget.detections(np.random.default_rng(1), area, amplitude)
    whole, abundance = (
        extremes.DetectionsLikelihood(found, (0.3, 1.3), 5),
        HaloAbundance(cosmo, EXACT),
    )
    errors = []
    for relation in (replace(RELATION, signal_amplitude=x * amplitude) for x in (1, 1.03)):
        total = 0
        for edges in itertools.pairwise(np.linspace(0.3, 1.3, 11)):
            one = extremes.DetectionsLikelihood(found, edges, 5, sample_variance=False)
            score, k = one.score(abundance, relation), len(one.windows[0].clusters)
            varied = extremes.DetectionsLikelihood(found, edges, 5)._budget.fit(abundance, relation)
            width, (expected,) = np.log1p(varied.variances[0]) ** 0.5, score.expected
            ln_factor, step = np.linspace(-12 * width, 12 * width, 4001, retstep=True)
            ln_terms = k * ln_factor - expected * np.expm1(ln_factor)
            ln_terms += stats.norm.logpdf(ln_factor, -(width**2) / 2, width)
            # The finite number of haloes adds a small term, which is left out on both sides.
            exact = one._budget.fit(abundance, relation)
            total += exact.ln_intensities - expected + logsumexp(ln_terms, b=step)
        fit = whole._budget.fit(abundance, relation)
        errors.append(fit.ln_intensities + fit.ln_volume - np.exp(fit.fitted[0]) - total)
    assert max(np.ptp(errors), *np.abs(errors)) < 0.05


def test_a_few_clusters_stand_for_all_with_photometric_redshifts_and_candidates(
    tmp_path, cosmo, monkeypatch
):
    survey = redshifts.noisy_survey(tmp_path, np.random.default_rng(0), area=20000)
    few = extremes.DetectionsLikelihood(survey, (0.3, 1.35), 5)
    monkeypatch.setattr(representatives, "_FEWEST", 10**6)
    every = extremes.DetectionsLikelihood(survey, (0.3, 1.35), 5)
    assert len(few._budget._weights) < len(every._budget._weights) / 5
    for relation in (RELATION, SignalParameters(6, 1.6, 1.1, 0.22)):
        ours, theirs = (x.score(HaloAbundance(cosmo), relation).ln_likelihood for x in (few, every))
        assert ours == pytest.approx(theirs, abs=0.025)


def test_intervals_cover_on_perturbed_mocks_and_those_of_the_exact_likelihood_do_not(cosmo):
    rng, grid = np.random.default_rng(0), np.linspace(-1, 1, 5)
    ranks, p_values = {True: [], False: []}, []
    for _ in range(30):
        found = budget.perturbed(rng, 10_000)
        for on, choices in ((True, None), (False, EXACT)):
            likelihood = extremes.DetectionsLikelihood(found, budget.Z_EDGES, 5, sample_variance=on)
            abundance = HaloAbundance(cosmo, choices)
            values = [
                likelihood.score(abundance.with_parameters(f_NL=100 * x), RELATION).ln_likelihood
                for x in grid
            ]
            second, first, _ = np.polyfit(grid, values, 2)
            ranks[on].append(first / np.sqrt(-2 * second))
            if on:
                p_values.append(
                    check_window(likelihood.windows[0], [SurveyPoint(abundance, RELATION)]).p_values
                )
    assert stats.kstest(ranks[True], "norm").pvalue > 0.01
    assert 0.7 < np.std(ranks[True]) < 1.35 < 2 < np.std(ranks[False])
    for name in ("counts", "error budget"):
        assert stats.kstest([each[name] for each in p_values], "uniform").pvalue > 0.005
    assert min(min(each["N(z)"], each["N(>value)"]) for each in p_values) > 0.001


def test_the_report_rejects_modes_far_beyond_the_budget(cosmo):
    found = budget.detections(np.random.default_rng(0), 20000)
    (window,) = extremes.DetectionsLikelihood(found, budget.Z_EDGES, 5).windows
    wrong = SurveyPoint(HaloAbundance(cosmo), replace(RELATION, signal_slope=1.25))
    assert check_window(window, [wrong]).p_values["error budget"] < 1e-3


@pytest.mark.parametrize(("area", "amplitude", "choices"), [(1, 100, EXACT), (3000, 5, None)])
def test_mocks_vary_as_the_likelihood_says(cosmo, area, amplitude, choices):
    point = SurveyPoint(HaloAbundance(cosmo, choices), SignalParameters(amplitude, 1.0, 0.65, 0.18))
    empty, rng = (
        extremes.DetectionsLikelihood(Detections.from_arrays([], [], area), (0.25, 0.6), 5),
        np.random.default_rng(0),
    )
    fit = empty._budget.fit(*point[:2])
    (mean,), (variance,) = fit.expected, fit.variances
    counts = [len(empty.mock(point, rng)[0]) for _ in range(120)]
    assert variance * mean > 1
    assert np.mean(counts) == pytest.approx(mean, rel=0.07)
    assert np.var(counts) == pytest.approx(mean + variance * mean**2, rel=0.35)


def test_a_deeper_field_of_a_mock_holds_what_a_larger_amplitude_would_give(cosmo):
    fields = Fields(
        ["shallow", "deep"], np.full(2, 5000.0), np.array([1, 2.0]), np.zeros(2), np.ones(2)
    )
    empty, abundance = Detections.from_arrays([], [], 5000), HaloAbundance(cosmo, EXACT)
    one, both = (
        extremes.DetectionsLikelihood(x, (0.25, 2), 5, sample_variance=False)
        for x in (empty, replace(empty, fields=fields))
    )
    (found,) = both.mock(SurveyPoint(abundance, RELATION), np.random.default_rng(0))
    expected = [
        one.score(abundance, replace(RELATION, signal_amplitude=x)).expected[0] for x in (5, 10)
    ]
    assert np.bincount(found.field_index) == pytest.approx(expected, rel=0.12)


def test_the_last_of_a_ranked_list_is_no_free_draw(cosmo):
    found = Detections.from_arrays([20, 12, 9, 6], [0.4, 0.9, 0.5, 0.7], 100)
    point = SurveyPoint(HaloAbundance(cosmo, EXACT), RELATION)
    ranked, cut = (
        check_window(
            extremes.DetectionsLikelihood(x, (0.25, 2), sample_variance=False, **options).windows[
                0
            ],
            [point],
        )
        for x, options in ((found, {"top": 4}), (found.take(np.arange(3)), {"threshold": 6}))
    )
    for name in ("N(z)", "N(>value)"):
        assert ranked.p_values[name] == pytest.approx(cut.p_values[name], rel=1e-3)
