from functools import partial

import numpy as np
import pytest
from cobaya.log import LoggedError
from cobaya.model import get_model
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import ndtr

from cobaya_cmemu import Cosmology, mass_function
from cobaya_cmemu.mass_function import skewness
from cobaya_cmemu.mass_function.non_gaussianity import CORRECTIONS

from oracles import brute_force, concentrations, simulations
from support import FIDUCIAL, WMAP7, needs_shared
from support.models import CLUSTER_FITS, SPT, build, free, info, ln_like, the_likelihood

MASS = np.geomspace(1e13, 2e15, 9)


def ratio(cosmo, mass, z, f_NL, **choices):
    return mass_function.dn_dlnM(cosmo, mass, z, f_NL=f_NL, **choices) / mass_function.dn_dlnM(
        cosmo, mass, z
    )


def s3(cosmo, mass, z, f_NL, kind):
    kappa = 3e-4 if kind == "constant" else skewness.from_spectrum(cosmo, np.log(mass))[0]
    return f_NL * kappa / cosmo.sigma(mass, z)


def per_ln_sigma(cosmo, z, function):
    low, high = MASS * 0.99, MASS / 0.99
    return (function(high) - function(low)) / np.log(cosmo.sigma(high, z) / cosmo.sigma(low, z))


@pytest.mark.parametrize("kind", ["constant", "spectrum"])
def test_lmsv_is_equation_12(cosmo, kind):
    sigma, slope = (
        cosmo.sigma(MASS, 0.5),
        per_ln_sigma(cosmo, 0.5, lambda m: s3(cosmo, m, 0.5, 200, kind)),
    )
    x = (1.686 / sigma) ** 2
    expected = 1 + sigma**2 / (6 * 1.686) * (
        s3(cosmo, MASS, 0.5, 200, kind) * (x * x - 2 * x - 1) + slope * (x - 1)
    )
    assert_allclose(
        ratio(cosmo, MASS, 0.5, 200, skewness=kind, non_gaussianity="lmsv"), expected, rtol=1e-4
    )


def test_lmsv_is_floored(cosmo):
    floored, above = (ratio(cosmo, 3e15, 1, f, non_gaussianity="lmsv") for f in (-100, -60))
    assert floored == 0 < above


def test_mvj_is_the_derivative_of_its_shifted_barrier(cosmo):
    def tail(mass, f_NL):
        barrier = 1.686 * np.sqrt(1 - 1.686 * s3(cosmo, mass, 0.5, f_NL, "constant") / 3)
        return ndtr(-barrier / cosmo.sigma(mass, 0.5))

    expected = per_ln_sigma(cosmo, 0.5, lambda m: tail(m, 300)) / per_ln_sigma(
        cosmo, 0.5, lambda m: tail(m, 0)
    )
    assert_allclose(ratio(cosmo, MASS, 0.5, 300, non_gaussianity="mvj"), expected, rtol=1e-3)


def test_mvj_diverges(cosmo):
    density = mass_function.dn_dlnM(cosmo, [5e16, 1e17], 1, f_NL=400, non_gaussianity="mvj")
    assert density[1] > density[0]


@needs_shared
def test_the_default_agrees_with_simulations():
    cosmo = Cosmology.emulated(**simulations.F_NL_COSMOLOGY)
    errors = simulations.f_NL_errors(
        lambda mass, z, f: mass_function.dn_dlnM(cosmo, mass, z, f_NL=f)
    )
    assert np.sqrt(np.mean(errors**2)) < 0.08


@needs_shared
@pytest.mark.parametrize("model", ["castro23", "tinker08", "despali16", "bocquet16"])
def test_every_calibrated_fit_agrees_with_simulations_in_500c(model):
    cosmo = Cosmology.emulated(**simulations.F_NL_COSMOLOGY)
    errors = simulations.f_NL_errors_by_abundance(
        lambda mass, z, f_NL: mass_function.dn_dlnM(cosmo, mass, z, "500c", f_NL, model=model)
    )
    assert np.sqrt(np.mean(errors**2)) < 0.09


@pytest.mark.parametrize("mdef", ["vir", "500c", "200m", "2500c"])
@pytest.mark.parametrize("model", ["castro23", "tinker08", "despali16", "bocquet16"])
def test_a_halo_has_the_factor_of_its_virial_mass_whichever_fit_counts_it(cosmo, model, mdef):
    world = brute_force.universe(**FIDUCIAL)
    for z in (0.3, 1.5):
        virial = world.ln_virial_mass(z, mdef, partial(concentrations.extended, world))
        nu = 1.686 / world.sigma(np.exp(virial(np.log(MASS[:7]))), z)
        skewed, gaussian = (
            mass_function.dn_dlnM(cosmo, MASS[:7], z, mdef, f_NL, model=model) for f_NL in (300, 0)
        )
        assert_allclose(
            np.log(skewed / gaussian), brute_force.ln_edgeworth(nu, 0.09), rtol=3e-3, atol=1e-4
        )


@pytest.mark.parametrize("has_concentration", [True, False])
def test_a_survey_counted_by_tinker_has_the_factor_of_virial_masses(has_concentration):
    world, blocks = brute_force.universe(**FIDUCIAL), info("ExtremeClusters", SPT, **free("f_NL"))
    blocks["theory"]["cobaya_cmemu.MassFunction"] = {"model": "tinker08"}
    blocks["likelihood"]["cmemu_likelihoods.ExtremeClusters"] = SPT | {"sample_variance": False}
    if not has_concentration:
        del blocks["theory"]["cobaya_cmemu.Concentration"]
    model, ln_mass = get_model(blocks), np.linspace(np.log(2e14), np.log(1e16), 800)
    (window,) = the_likelihood(model).likelihood.windows
    listed = ndtr((ln_mass - window.threshold) / window.clusters.observable.scatter)
    expected = 0
    for z in np.linspace(0.25, 2, 101)[1::2]:
        virial = world.ln_virial_mass(z, "500c", partial(concentrations.extended, world))(ln_mass)
        factor = np.exp(brute_force.ln_edgeworth(1.686 / world.sigma(np.exp(virial), z), 0.15))
        haloes = brute_force.tinker_500c(world, ln_mass, z) * factor * world.volume_element(z)
        expected += np.trapezoid(haloes * listed, ln_mass) * 0.035 * 2459.39 / 41252.96
    assert model.loglike({"f_NL": 500})[1][0] == pytest.approx(expected, rel=5e-3)


def test_gaussian_counts_in_a_fits_own_definition_are_free_of_the_concentrations_range():
    options = {"concentration": {"model": "coyote"}, "mass_function": {"model": "tinker08"}}
    exact = SPT | {"sample_variance": False}
    assert np.isfinite(ln_like(build("ExtremeClusters", exact, **options)))
    with pytest.raises(LoggedError, match="outside the range of the coyote"):
        build("ExtremeClusters", exact, f_NL=100, **options)


def test_log_edgeworth_against_the_second_order_edgeworth_series(cosmo):
    k, x = 3e-4 * 10, np.sqrt(0.8) * 1.686 / cosmo.sigma(MASS, 0.5)
    series = np.polynomial.hermite_e.hermeval(x, [1, 0, 0, k / 6, 2 * k**2 / 24, 0, k**2 / 72])
    assert_allclose(ratio(cosmo, MASS, 0.5, 10), series, rtol=1e-5)


def test_log_edgeworth_has_the_slope_of_the_skewness(cosmo):
    kappa = s3(cosmo, MASS, 0.5, 1, "spectrum") * cosmo.sigma(MASS, 0.5)
    slope = per_ln_sigma(cosmo, 0.5, lambda m: skewness.from_spectrum(cosmo, np.log(m))[0])
    k, x = -400 * kappa, np.sqrt(0.8) * 1.686 / cosmo.sigma(MASS, 0.5)
    expected = k * (x**3 - 3 * x) / 6 - 400 * slope * (x - 1 / x) / 6 - k**2 * (x**4 - 1) / 24
    assert_allclose(ratio(cosmo, MASS, 0.5, -400, skewness="spectrum"), np.exp(expected), rtol=1e-4)


@given(st.floats(2.7, 60), st.floats(2.3e-4, 3.4e-4), st.floats(0, 1e-4))
def test_log_edgeworth_is_positive_smooth_and_rising_for_rare_haloes(nu, kappa, kappa_slope):
    correction, f_NL = CORRECTIONS["log_edgeworth"], np.linspace(-1000, 1000, 1001)
    terms = correction.terms(np.array(nu), kappa, kappa_slope)
    ln_ratio = np.array([correction.ln_factor(each, terms) for each in f_NL])
    assert np.isfinite(ln_ratio).all()
    assert (np.diff(ln_ratio) > 0).all()
    # A kink would make one second difference stand out from its neighbours.
    curvature = np.diff(ln_ratio, 2)
    assert np.abs(np.diff(curvature)).max() < 0.1 * np.abs(curvature).max()


@pytest.mark.parametrize("model", CLUSTER_FITS)
@given(st.floats(-1000, 3000), st.floats(0, 2))
def test_log_edgeworth_is_integrable(cosmo, model, f_NL, z):
    density = mass_function.dn_dlnM(cosmo, np.geomspace(1e11, 1e17, 200), z, f_NL=f_NL, model=model)
    assert (np.diff(density[density > 0]) < 0).all()
    assert density[-1] < 1e-13 * density[100]


def test_maggiore_riotto_is_lmsv_at_the_lowered_barrier(cosmo):
    nu = np.sqrt(0.8) * 1.686 / cosmo.sigma(MASS)
    assert_allclose(
        ratio(cosmo, MASS, 0, 100, non_gaussianity="maggiore_riotto"), 1 + 0.005 * (nu**3 - 3 * nu)
    )


def test_skewness_against_a_direct_integral():
    world, cosmo = brute_force.universe(**WMAP7), Cosmology.emulated(**WMAP7)
    amplitude = (
        world.results.Params.InitPower.As * (WMAP7["sigma8"] / world.results.get_sigma8_0()) ** 2
    )
    for mass in (1e13, 3e15):
        radius = np.cbrt(3 * mass / (4 * np.pi * world.rho))

        def potential(k):
            return 9 / 25 * amplitude * (k / 0.05) ** (WMAP7["ns"] - 1)

        def transfer(k, radius=radius):
            power = np.exp(np.interp(np.log(k), np.log(world.k), np.log(world.power_today)))
            x = k * radius
            return (
                np.sqrt(k**3 * power / (2 * np.pi**2) / potential(k))
                * 3
                * (np.sin(x) - x * np.cos(x))
                / x**3
            )

        k = np.geomspace(1e-3, 25, 260) / radius
        cosine, weights = np.polynomial.legendre.leggauss(40)
        third_side = np.sqrt(
            k[:, None, None] ** 2 + k[:, None] ** 2 + 2 * np.multiply.outer(np.outer(k, k), cosine)
        )
        leg = potential(k) * transfer(k) * np.log(k[1] / k[0])
        expected = 6 * leg @ (transfer(third_side) @ weights / 2) @ leg / world.sigma(mass, 0) ** 3
        assert skewness.from_spectrum(cosmo, np.log(mass))[0] == pytest.approx(expected, rel=5e-3)
