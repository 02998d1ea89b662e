"""Many mock lenses at once. The haloes behind mock shears are read back with CCL."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.interpolate import CubicSpline

from cobaya_cmemu import concentration
from cobaya_cmemu.lensing.concentration_likelihood import ConcentrationPoint
from cobaya_cmemu.lensing.profiles import Profile, ProfileSet
from cobaya_cmemu.lensing.shear_likelihood import ShearLikelihood, ShearParameters, ShearPoint
from cobaya_cmemu.lensing.sources import Sources

from oracles import brute_force, ccl, concentrations
from support import FIDUCIAL
from support.models import build, the_likelihood, write_csv

COUNT, MASS, Z, Z_SOURCE = 600, 2e14, 0.3, 1.0
ANGLE = np.radians(np.array([1.0, 4.0]) / 60)
NOISELESS = 1e-16 * np.eye(2)


def draw(cosmo, parameters, covariance=NOISELESS, response=1.0, **options):
    """(lens, angle): the mock shears of many copies of one lens, whose true mass is given."""
    sources = Sources([Z_SOURCE], [1])
    lens = Profile("lens", Z, ANGLE, np.zeros(2), covariance, "test", sources, response)
    options = {"concentration_error": False} | options
    likelihood = ShearLikelihood(ProfileSet.pack([lens] * COUNT), "200c", **options)
    log10M = dict.fromkeys(range(COUNT), np.log10(MASS))
    mock = likelihood.mock(ShearPoint(cosmo, parameters, log10M=log10M), np.random.default_rng(0))
    return np.array([each.signal for each in mock])


def ccl_shear(mass, c):
    return ccl.reduced_shear(ccl.cosmology(**FIDUCIAL), ANGLE, mass, c, Z, Z_SOURCE)


def concentrations_of(shears):
    grid = np.geomspace(0.05, 12, 40)
    return CubicSpline([ccl_shear(MASS, c)[0] for c in grid], grid)(shears[:, 0])


def test_single_lenses_scatter_about_the_relation_by_a_third(cosmo):
    mean = concentrations.extended(brute_force.universe(**FIDUCIAL), MASS, Z)
    ratio = concentrations_of(draw(cosmo, ShearParameters())) / mean
    assert stats.kstest(ratio, stats.truncnorm(-3, np.inf, 1, 1 / 3).cdf).pvalue > 0.01
    assert ratio.std() == pytest.approx(1 / 3, abs=0.03)


def test_stacks_lie_on_their_own_tilted_relation(cosmo):
    mean = concentrations.stacked(brute_force.universe(**FIDUCIAL), MASS, Z)
    parameters = ShearParameters(shear_c_bias=1.2, c_slope=-0.2, c_evolution=0.7)
    expected = 1.2 * mean * (MASS / 5e14) ** -0.2 * ((1 + Z) / 1.5) ** 0.7
    assert_allclose(concentrations_of(draw(cosmo, parameters, stacked=True)), expected, rtol=5e-3)


def test_lensing_masses_are_log_normal_about_the_biased_true_mass(cosmo):
    parameters = ShearParameters(lensing_bias=0.8, lensing_scatter=0.25)
    shears = draw(cosmo, parameters, fixed_concentration=4)
    grid = np.linspace(-2, 2, 30)
    ln_ratio = CubicSpline([ccl_shear(MASS * np.exp(x), 4)[1] for x in grid], grid)(shears[:, 1])
    assert stats.kstest(ln_ratio, stats.norm(np.log(0.8), 0.25).cdf).pvalue > 0.01


def test_the_noise_has_the_covariance_of_the_data_in_units_of_shear(cosmo):
    covariance, response = 1e-4 * np.array([[4, 1.2], [1.2, 1]]), np.array([2.0, 3.0])
    measured = covariance * np.outer(response, response)
    shears = draw(cosmo, ShearParameters(), measured, response, fixed_concentration=4)
    white = np.linalg.solve(np.linalg.cholesky(covariance), (shears - ccl_shear(MASS, 4)).T)
    assert_allclose(white @ white.T / COUNT, np.eye(2), atol=3 * np.sqrt(2 / COUNT))


def test_mock_concentrations_have_the_bias_tilt_and_scatter_that_were_asked_for(cosmo, tmp_path):
    columns = {"name": np.arange(COUNT), "z": Z + 1e-6 * np.arange(COUNT)}
    columns |= {"mass": MASS, "mass_err": 1e-3 * MASS, "c": 4, "c_err": 1e-3}
    options = {"catalogue": write_csv(tmp_path / "c.csv", **columns), "mass_unit": "Msun"}
    model = build("ClusterConcentrations", options | {"mdef": "200c"})
    likelihood, rng = the_likelihood(model).likelihood, np.random.default_rng(0)
    point = {"c_bias": 1.2, "c_scatter": 0.15, "c_slope": -0.2, "c_evolution": 0.7}
    relation = concentration.relation(cosmo)
    c = np.array(
        [likelihood.mock(ConcentrationPoint(relation, **point), rng)[0] for _ in range(200)]
    )
    world = brute_force.universe(**FIDUCIAL)
    mean = 1.2 * (MASS / 5e14) ** -0.2 * ((1 + Z) / 1.5) ** 0.7
    ratio = c / (mean * concentrations.extended(world, MASS, Z))
    assert ratio.mean() == pytest.approx(1, abs=0.015)
    assert (ratio.std(axis=1) / ratio.mean(axis=1)).mean() == pytest.approx(0.15, rel=0.01)
    shared = concentrations.extended_error(world, MASS, Z)
    assert ratio.mean(axis=1).std() == pytest.approx(shared, rel=0.15)
