"""What ClusterShear assumes of the masses and concentrations, against brute force and mocks."""

import logging
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from cobaya.log import LoggedError
from cobaya.model import get_model
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp

from cobaya_cmemu import Cosmology, nfw
from cobaya_cmemu.lensing.concentration_priors import AboutRelation
from cobaya_cmemu.numerics import boxes

from oracles import brute_force, concentrations, mocks
from support import FIDUCIAL, calibration, needs_shared
from support.models import (
    MEGACAM,
    SPT_SZ,
    build,
    free,
    info,
    ln_like,
    survey,
    the_likelihood,
    write_csv,
)

COSMO, Z = Cosmology.emulated(**FIDUCIAL), 0.35
ARCMIN = np.geomspace(1.5, 14, 7)
RADIUS = np.radians(ARCMIN / 60) * COSMO.angular_diameter_distance(Z)
LN_MASS, C = np.linspace(np.log(1e12), np.log(2e16), 700), np.linspace(0.02, 24, 600)
STEP = LN_MASS[1] - LN_MASS[0]
SIGNAL = {
    "signal_amplitude": 4,
    "signal_slope": 1.6,
    "signal_evolution": 0.6,
    "signal_scatter": 0.2,
}


def shear_of(mass, c, mdef="200c"):
    """tests/lensing checks this function against CCL."""
    return nfw.reduced_shear(RADIUS, mass, c, Z, COSMO, 1.2, mdef)


def lenses(folder, shear, error, listed=None, **changes):
    names = np.array(list("abcdefgh"))[: len(shear := np.atleast_2d(shear))]
    masses = {"mass": listed, "mass_err": 0.1 * listed} if listed else {}
    profile = {"radius": np.tile(ARCMIN, len(names)), "shear": shear.ravel(), "shear_err": error}
    return {
        "catalogue": write_csv(folder / "lenses.csv", name=names, z=Z, **masses),
        "profiles": write_csv(folder / "shear.csv", name=names.repeat(7), **profile),
        "radius_unit": "arcmin",
        "z_source": 1.2,
        "mdef": "200c",
        "comoving": False,
        # The oracles take the relation as exact. test_stacks.py integrates over its error.
        "concentration_error": False,
        **({"mass_unit": "Msun", "eddington_corrected": True} if listed else {}),
        **changes,
    }


def on_grid(shear, error, ln_mass=LN_MASS, c=C, mdef="200c"):
    """(mass, c): ln of the likelihood of one profile."""
    model = shear_of(np.exp(ln_mass)[:, None, None], c[:, None], mdef)
    return stats.norm.logpdf(shear, model, error).sum(axis=-1)


def about_relation(ln_mass=LN_MASS, c=C, factor=1):
    """(mass, c): ln of the prior in each cell of c."""
    world = brute_force.universe(**FIDUCIAL)
    mean = (factor * concentrations.extended(world, np.exp(ln_mass), Z))[:, None]
    return stats.norm.logpdf(c, mean, mean / 3) - stats.norm.logcdf(3) + np.log(c[1] - c[0])


def score(options, **params):
    return ln_like(build("ClusterShear", options, **params))


def peak(model, name, grid, **others):
    values = np.array([ln_like(model, **{name: x}, **others) for x in grid])
    weights = np.exp(values - values.max())
    return np.average(grid, weights=weights), np.cov(grid, aweights=weights, ddof=0) ** 0.5


def test_a_precise_lens_far_from_its_catalogue_mass(tmp_path, caplog):
    shear, near = shear_of(2e15, 3.0), np.log(2e15) + np.linspace(-0.08, 0.05, 500)
    c = np.linspace(2.8, 3.3, 500)
    prior = stats.norm.logpdf(near, np.log(5e14), 0.1)[:, None] + about_relation(near, c)
    theirs = logsumexp(on_grid(shear, 4e-4, near, c) + prior) + np.log(near[1] - near[0])
    with caplog.at_level(logging.WARNING):
        assert score(lenses(tmp_path, shear, 4e-4, 5e14)) == pytest.approx(theirs, abs=0.01)
    assert "Lensing finds masses 4.0" in caplog.text


def test_the_bias_slope_and_evolution_of_c(tmp_path):
    shear, params = shear_of(1.5e15, 5.0), {"shear_c_bias": 1.3, "c_slope": 0.2, "c_evolution": 2}
    factor = 1.3 * (np.exp(LN_MASS) / 5e14) ** 0.2 * ((1 + Z) / 1.5) ** 2
    prior = stats.norm.logpdf(LN_MASS, np.log(1.4e15), 0.1)[:, None] + about_relation(factor=factor)
    ln_f = on_grid(shear, 0.01) + prior
    model = build(
        "ClusterShear", lenses(tmp_path, shear, 0.01, 1.4e15), **params, c_a=None, c_a_err=None
    )
    ours, derived = model.loglike({})
    assert ours == pytest.approx(logsumexp(ln_f) + np.log(STEP), abs=0.01)
    by_c = np.exp(ln_f - ln_f.max()).sum(axis=0)
    assert_allclose(
        derived, [np.average(C, weights=by_c), np.cov(C, aweights=by_c, ddof=0) ** 0.5], 5e-3
    )


def test_a_population_against_brute_force(tmp_path):
    rng, calibrated = np.random.default_rng(0), {"lensing_bias": 0.9, "lensing_scatter": 0.2}
    shear = rng.normal([shear_of(mass, 4.0) for mass in (5e13, 2e14, 4e14, 1.2e15)], 0.012)
    by_mass = np.exp([logsumexp(on_grid(each, 0.012) + about_relation(), axis=1) for each in shear])
    mu, v = np.linspace(28, 39, 220)[:, None], np.linspace(-4.5, 1.3, 80)
    variance = 0.1**2 + np.exp(2 * v) + 0.2**2
    kernel = stats.norm.pdf(LN_MASS[:, None, None], mu, np.sqrt(variance)) * STEP
    each = np.tensordot(by_mass, kernel, 1) + 1e-300
    prior = np.exp(mu - variance / 2) / 1e17 * stats.norm.pdf(v, np.log(0.4), 0.7)
    posterior = each.prod(axis=0) * prior * (mu[1] - mu[0]) * (v[1] - v[0])
    model = build("ClusterShear", lenses(tmp_path, shear, 0.012), **calibrated)
    assert ln_like(model) == pytest.approx(np.log(posterior.sum()), abs=0.02)
    seen = np.tensordot(by_mass * LN_MASS, kernel, 1) / each
    true = seen + 0.2**2 / variance * (mu - seen) - np.log(0.9)
    ours = [mean for mean, _ in the_likelihood(model).mass_posteriors().values()]
    assert_allclose(
        ours, (true * posterior).sum(axis=(1, 2)) / posterior.sum() / np.log(10), atol=3e-3
    )


@pytest.mark.parametrize("count", [1, 50])
def test_lenses_without_masses_say_nothing_of_the_hubble_constant(tmp_path, count):
    options = calibration.mock_lenses(tmp_path, np.random.default_rng(0), count)[0]
    options |= {"catalogue_masses": False, "fixed_concentration": 4}
    low, high = (score(options, **calibration.at_fixed_densities(H0)) for H0 in (62, 78))
    assert low == pytest.approx(high, abs=0.03)


def test_faint_groups_give_back_their_concentration(tmp_path):
    rng, faint = np.random.default_rng(0), {"log10_range": (13.8, 13.9), "noise": 0.008}
    options = calibration.mock_lenses(tmp_path, rng, 800, **faint)[0] | {"catalogue_masses": False}
    model = build("ClusterShear", options, **free(shear_c_bias=1.2))
    mean, sd = peak(model, "shear_c_bias", np.linspace(0.5, 1.8, 27))
    assert abs(mean - 1) < 2.5 * sd < 0.3


@pytest.mark.parametrize("listed", [True, False])
def test_intervals_cover_on_independent_mocks(tmp_path, listed):
    for ranks in calibration.lensing_ranks(tmp_path, "massive", listed, 20, 0).values():
        assert stats.kstest(ranks, "uniform").pvalue > 0.003


def test_clusters_chosen_by_a_scattered_mass_give_back_its_bias(tmp_path):
    rng = np.random.default_rng(0)
    c200c, world = calibration.true_concentration(), brute_force.universe(**FIDUCIAL)
    z, mass = mocks.MockSky(world, (0.2, 0.6), 2500, 1.5e14, mdef="200c", c200c=c200c).draw(rng, 0)
    listed = 0.65 * mass * rng.lognormal(0, np.hypot(0.2, 0.05), len(z))
    haloes = [each[np.argsort(listed)[-150:]] for each in (z, mass, listed)]
    options = calibration.mock_lenses(tmp_path, rng, 150, mass_error=0.05, haloes=haloes)[0]
    options |= {"eddington_corrected": False, "intrinsic_scatter": 0.2}
    mean, sd = peak(
        build("ClusterShear", options, **free(mass_bias=0.7)),
        "mass_bias",
        np.linspace(0.5, 0.9, 81),
    )
    assert abs(mean - 0.65) < 2.5 * sd < 0.06


def beside(options, name, counts, **params):
    """The two likelihoods in one run, and ln L of the lensing."""
    blocks = info(name, counts, **params)
    blocks["likelihood"]["cmemu_likelihoods.ClusterShear"] = options
    return get_model(blocks).loglikes({}, return_derived=False)[1]


def given_the_counts(shear, measured, f_NL, sigma8, scatter=0.15):
    """ln L of a lens with c = 3, where `measured` is the chance of its survey's value at each M."""
    world = brute_force.universe(**FIDUCIAL | {"sigma8": sigma8})
    c200c = partial(concentrations.extended, world)
    prior = world.per_ln_mass(LN_MASS, Z, "500c", c200c, f_NL) * measured
    seen = stats.norm.pdf(LN_MASS[:, None], LN_MASS + np.log(0.9), scatter) @ (prior / prior.sum())
    return np.log(seen @ np.exp(on_grid(shear, 0.008, c=np.array([3.0]), mdef="500c")[:, 0]) * STEP)


TRIAL = {"f_NL": 700, "sigma8": 0.7, "lensing_bias": 0.9, "lensing_scatter": 0.15}


@pytest.mark.parametrize("signal", [5.2, 14])
def test_beside_detections_a_lens_is_scored_given_its_signal(tmp_path, signal):
    found = write_csv(tmp_path / "found.csv", name=["A", "x"], signal=[signal, 6], z=[Z, 0.8])
    counts = {"catalogue": found, "area_deg2": 10, "z_edges": [0.25, 2], "threshold": 5}
    shear = shear_of(7e14, 3.0, "500c")
    options = lenses(tmp_path, shear, 0.008, 1e14, mdef="500c", fixed_concentration=3)
    zeta, hubble = (
        np.geomspace(2, 200, 3000),
        brute_force.universe(**FIDUCIAL).results.hubble_parameter,
    )
    mean = 4 * (np.exp(LN_MASS) * 0.7 / 3e14) ** 1.6 * (hubble(Z) / hubble(0.6)) ** 0.6
    measured = stats.norm.pdf(np.log(zeta / mean[:, None]), 0, 0.2) @ stats.norm.pdf(
        signal, np.sqrt(zeta**2 + 3)
    )
    ours = beside(options, "ExtremeDetections", counts, **TRIAL, **SIGNAL)
    assert ours == pytest.approx(given_the_counts(shear, measured, 700, 0.7), abs=0.01)


@pytest.mark.parametrize("scatter", [0.01, 0.09, 0.3])
@pytest.mark.parametrize("mass", [7e14, 4e15])
def test_beside_counts_any_lensing_scatter_and_tension_is_integrated(tmp_path, scatter, mass):
    table = write_csv(tmp_path / "c.csv", z=[0.5], mass=1e15, mass_err=1e14)
    shear = shear_of(mass, 3.0, "500c")
    options = lenses(tmp_path, shear, 0.008, 6e14, mdef="500c", fixed_concentration=3)
    options["eddington_corrected"] = False
    measured = stats.norm.pdf(np.log(6e14), LN_MASS, np.hypot(0.1, 0.15))
    point = TRIAL | {"lensing_scatter": scatter}
    ours = beside(options, "ExtremeClusters", survey(table, intrinsic_scatter=0.15), **point)
    assert ours == pytest.approx(given_the_counts(shear, measured, 700, 0.7, scatter), abs=0.05)


def test_beside_counts_the_true_mass_has_the_posterior_of_brute_force(tmp_path):
    """With this many clusters, the counts have a table that the lens can share."""
    table = write_csv(tmp_path / "c.csv", z=[0.3, 0.4, 0.5, 0.6], mass=1e15, mass_err=1e14)
    shear = shear_of(7e14, 3.0, "500c")
    options = lenses(tmp_path, shear, 0.008, 9e14, mdef="500c", fixed_concentration=3)
    blocks = info(
        "ExtremeClusters", survey(table, top=4, intrinsic_scatter=0.25), lensing_scatter=0.3
    )
    blocks["likelihood"]["cmemu_likelihoods.ClusterShear"] = options | {
        "eddington_corrected": False
    }
    (model := get_model(blocks)).loglike({})
    world = brute_force.universe(**FIDUCIAL)
    haloes = world.per_ln_mass(LN_MASS, Z, "500c", partial(concentrations.extended, world), 0)
    of_shear = np.exp(on_grid(shear, 0.008, c=np.array([3.0]), mdef="500c")[:, 0])
    weights = haloes * stats.norm.pdf(np.log(9e14), LN_MASS, np.hypot(0.1, 0.25))
    weights *= stats.norm.pdf(LN_MASS[:, None], LN_MASS, 0.3) @ of_shear
    mean = np.average(LN_MASS, weights=weights)
    theirs = np.array([mean, np.average((LN_MASS - mean) ** 2, weights=weights) ** 0.5]) / np.log(
        10
    )
    ours = model.likelihood["cmemu_likelihoods.ClusterShear"].mass_posteriors()["a"]
    assert_allclose(ours, theirs, atol=1e-3, rtol=0)


def test_the_two_halo_term_follows_a_step_in_sigma8(tmp_path):
    options = lenses(tmp_path, shear_of(7e14, 3.0), 0.008, 6e14, two_halo=True, radius_unit="Mpc")
    models = [build("ClusterShear", options, H0=68, **free("sigma8")) for _ in range(2)]
    before = ln_like(models[0], sigma8=0.6)
    assert ln_like(models[0], sigma8=1.0) == ln_like(models[1], sigma8=1.0) != before


def test_remembered_results_never_go_stale(tmp_path):
    """Each parameter is stepped in turn, and then stepped back."""
    table = write_csv(tmp_path / "c.csv", z=[0.5], mass=1e15, mass_err=1e14)
    point = {"sigma8": 0.8, "H0": 70, "f_NL": 0, "mass_bias": 1, "shear_c_bias": 1}
    point |= {"lensing_bias": 1, "lensing_scatter": 0.2}
    blocks = info(
        "ExtremeClusters", survey(table), **{n: free(n)[n] | {"ref": x} for n, x in point.items()}
    )
    shear = shear_of(7e14, 3.0, "500c")
    blocks["likelihood"]["cmemu_likelihoods.ClusterShear"] = lenses(
        tmp_path, shear, 0.008, 6e14, mdef="500c"
    )
    model = get_model(blocks)
    first = ln_like(model, **point)
    for name, value in point.items():
        moved = point | {name: 1.05 * value or 300}
        assert ln_like(model, **moved) == ln_like(get_model(blocks), **moved) != first
        assert model.loglike(point, return_derived=False, cached=False) == first


def test_lensing_that_would_calibrate_nothing_or_count_twice_is_refused(tmp_path):
    counts = {"area_deg2": 10, "z_edges": [0.25, 2], "threshold": 5}
    nameless = counts | {"catalogue": write_csv(tmp_path / "n.csv", signal=[9], z=Z)}
    named = counts | {"catalogue": write_csv(tmp_path / "a.csv", name="a", signal=[9], z=Z)}
    options = lenses(tmp_path, shear_of(7e14, 3.0, "500c"), 0.008, 6e14, mdef="500c")
    with pytest.raises(LoggedError, match="would calibrate nothing"):
        beside(options, "ExtremeDetections", nameless, **SIGNAL)
    unrelated = beside(
        options | {"parameter_prefix": "x_"}, "ExtremeDetections", nameless, **SIGNAL
    )
    assert unrelated == pytest.approx(ln_like(build("ClusterShear", options)))
    with pytest.raises(LoggedError, match="mass_bias does nothing"):
        beside(options, "ExtremeDetections", named, **SIGNAL, **free("mass_bias"))
    blocks = info("ClusterShear", options)
    blocks["likelihood"]["again"] = {"class": "cmemu_likelihoods.ClusterShear", **options}
    with pytest.raises(LoggedError, match="profile of a is also fitted"):
        get_model(blocks)


def test_beside_extreme_clusters_the_two_share_one_model_or_refuse(tmp_path):
    table = write_csv(tmp_path / "c.csv", z=[0.5], mass=1e15, mass_err=1e14)
    counts, shear = survey(table, intrinsic_scatter=0.25), shear_of(7e14, 3.0, "500c")
    options = lenses(tmp_path, shear, 0.008, 9e14, mdef="500c", fixed_concentration=3)
    options["eddington_corrected"] = False
    measured = stats.norm.pdf(np.log(9e14), LN_MASS + np.log(0.8), np.hypot(0.1, 0.25))
    ours = beside(options, "ExtremeClusters", counts, **TRIAL, mass_bias=0.8)
    assert ours == pytest.approx(given_the_counts(shear, measured, 700, 0.7), abs=0.01)
    with pytest.raises(LoggedError, match=r"intrinsic_scatter is 0\.1 here and 0\.25 there"):
        beside(options | {"intrinsic_scatter": 0.1}, "ExtremeClusters", counts)
    with pytest.raises(LoggedError, match="mdef must be the same"):
        beside(options | {"mdef": "200c"}, "ExtremeClusters", counts)


def test_a_stack_follows_the_concentration_model(tmp_path):
    # Duffy et al. (2008), Table 1: all haloes from z = 0 to 2, in 200c.
    c = 5.71 * (6e14 * 0.7 / 2e12) ** -0.084 * (1 + Z) ** -0.47
    options = lenses(tmp_path, shear_of(6e14, c), 1e-3, stacked=True)
    duffy, diemer = (
        score(options, concentration={"model": name}, log10M_a=np.log10(6e14))
        for name in ("duffy08", "diemer19")
    )
    assert duffy == pytest.approx(7 * stats.norm.logpdf(0, 0, 1e-3), abs=0.01)
    assert diemer < duffy - 5


def test_a_freed_lens_has_a_broad_prior_on_c(tmp_path):
    shear, c = shear_of(8e14, 9.0), np.geomspace(1, 60, 600)
    options = lenses(tmp_path, [shear, shear], 0.004, 8e14, free_concentration=["B"])
    prior = stats.norm.logpdf(LN_MASS, np.log(8e14), 0.1)[:, None] + np.log(STEP)
    tied = logsumexp(on_grid(shear, 0.004) + prior + about_relation())
    broad = stats.norm.logpdf(np.log(c), np.log(5), 1) + np.log(np.log(c[1] / c[0]))
    ours, (held, freed) = build("ClusterShear", options, c_a=None, c_b=None).loglike({})
    assert ours == pytest.approx(
        tied + logsumexp(on_grid(shear, 0.004, c=c) + prior + broad), abs=0.05
    )
    assert held < 8 < 8.8 < freed < 9.2


def test_the_shared_error_of_the_lensing_bias_is_marginalised(tmp_path):
    options = lenses(tmp_path, [shear_of(1e15, 3.5)] * 8, 0.006, 7e14, lensing_bias_error=0.1)
    sampled, errors = build("ClusterShear", options, **free("lensing_bias")), np.linspace(-4, 7, 56)
    values = [ln_like(sampled, lensing_bias=np.exp(0.1 * each)) for each in errors]
    assert score(options) == pytest.approx(
        logsumexp(values + stats.norm.logpdf(errors)) + np.log(0.2), abs=0.01
    )


def test_structure_along_the_line_of_sight_adds_its_noise_to_the_mass(tmp_path):
    model = build(
        "ClusterShear",
        lenses(tmp_path, shear_of(8e14, 4.0), 1e-4, fixed_concentration=4, mass_noise=3e13),
    )
    ln_like(model)
    error = the_likelihood(model).mass_posteriors()["a"][1] * np.log(10) * 8e14
    assert error == pytest.approx(3e13 / 0.7, rel=0.4)


def test_a_long_source_distribution_is_condensed_without_loss(tmp_path):
    z_source = np.linspace(0.01, 4, 3000)
    counts = z_source**2 * np.exp(-((z_source / 0.7) ** 1.5))
    shear = nfw.reduced_shear(RADIUS, 8e14, 4, Z, COSMO, nfw.Sources(z_source, counts))
    sources = write_csv(tmp_path / "nz.csv", z=z_source, counts=counts)
    options = lenses(tmp_path, shear, 1e-3, sources=sources, z_source=None, fixed_concentration=4)
    assert score(options, log10M_a=np.log10(8e14)) == pytest.approx(
        7 * stats.norm.logpdf(0, 0, 1e-3), abs=5e-3
    )


@needs_shared
def test_the_megacam_lenses_are_found_among_the_spt_detections():
    blocks = info("ExtremeDetections", SPT_SZ, **SIGNAL)
    blocks["likelihood"]["shear"] = {"class": "cmemu_likelihoods.ClusterShear", **MEGACAM}
    likelihood = get_model(blocks).likelihood["shear"].likelihood
    assert likelihood.detections.rows.names == likelihood.names
    assert likelihood.lensing_bias_error == 0.056


@pytest.mark.parametrize("c_slope", [-0.4, 0.3])
def test_a_faint_lens_without_a_mass_follows_a_tilted_relation(tmp_path, c_slope):
    shear = np.random.default_rng(1).normal([shear_of(6e13, 6.0)] * 8, 0.008)
    factor, c = (np.exp(LN_MASS) / 5e14) ** c_slope, np.linspace(0.02, 90, 900)
    prior = about_relation(c=c, factor=factor)
    by_mass = np.exp([logsumexp(on_grid(each, 0.008, c=c) + prior, axis=1) for each in shear])
    mu, v = np.linspace(28, 36, 160)[:, None], np.linspace(-4.5, 1.3, 50)
    variance = 0.1**2 + np.exp(2 * v)
    each = np.tensordot(
        by_mass, stats.norm.pdf(LN_MASS[:, None, None], mu, variance**0.5) * STEP, 1
    )
    cells = np.exp(mu - variance / 2) / 1e17 * stats.norm.pdf(v, np.log(0.4), 0.7)
    theirs = np.log((each.prod(axis=0) * cells).sum() * (mu[1, 0] - mu[0, 0]) * (v[1] - v[0]))
    assert score(lenses(tmp_path, shear, 0.008), c_slope=c_slope) == pytest.approx(theirs, abs=0.05)


def test_ln_l_of_a_population_changes_as_it_does_on_far_finer_grids(tmp_path, monkeypatch):
    options = calibration.mock_lenses(tmp_path, np.random.default_rng(1), 300)[0]
    options |= {"catalogue_masses": False, "concentration_error": False}
    start = {"H0": 70, "omch2": 0.12, "lensing_scatter": 0, "shear_c_bias": 0.9}
    shear = the_likelihood(model := build("ClusterShear", options, **free(**start)))
    assert shear.likelihood.start.guide
    found, points = [], []
    for change in ({}, {"H0": 58}, {"H0": 85}, {"omch2": 0.2}, {"lensing_scatter": 0.3}):
        found.append(ln_like(model, **start | change))
        points.append(shear.current_point())
    monkeypatch.setattr(AboutRelation, "templates", [boxes.Template(101, 0.15, 41, 0.35)] * 2)
    finer = [replace(shear.likelihood, start=None).fit(*each).ln_likelihood for each in points]
    assert np.ptp(np.subtract(found, finer)) < 0.15


def test_ln_l_of_many_faint_lenses_is_smooth_as_the_relation_is_tilted(tmp_path):
    rng, faint = np.random.default_rng(100), {"log10_range": (13.6, 14.1), "noise": 0.008}
    options = calibration.mock_lenses(tmp_path, rng, 200, **faint)[0] | {"catalogue_masses": False}
    model = build("ClusterShear", options, **free("c_slope"))
    values = [ln_like(model, c_slope=each) for each in np.linspace(-0.7, -0.1, 6)]
    assert np.abs(np.diff(values, 3)).max() < 1


def test_lenses_with_and_without_masses_are_scored_independently(tmp_path):
    options = calibration.mock_lenses(tmp_path, np.random.default_rng(2), 6)[0]
    options |= {"concentration_error": False, "eddington_corrected": False}
    table = pd.read_csv(options["catalogue"])
    table.loc[[0, 3], ["mass", "mass_err"]] = np.nan
    table.assign(listed=table["mass"] > 0).to_csv(options["catalogue"], index=False)
    parts = ({"select": "listed"}, {"select": "not listed", "catalogue_masses": False})
    apart = sum(ln_like(build("ClusterShear", options | each)) for each in parts)
    assert ln_like(build("ClusterShear", options)) == pytest.approx(apart, abs=0.01)


def test_lenses_that_are_nearly_all_noise_favour_no_population(tmp_path):
    rng, faint = np.random.default_rng(1), {"log10_range": (13.9, 14), "noise": 0.12}
    options = calibration.mock_lenses(tmp_path, rng, 150, **faint)[0]
    options |= {"catalogue_masses": False}
    model = build("ClusterShear", options, **free(shear_c_bias=1))
    values = [ln_like(model, shear_c_bias=each) for each in np.linspace(0.6, 1.5, 10)]
    assert np.abs(np.diff(values, 2)).max() < 0.5
