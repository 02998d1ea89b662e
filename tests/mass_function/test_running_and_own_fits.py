"""A running f_NL, and a user's own mass function."""

import numpy as np
import pytest
from cobaya.log import LoggedError
from numpy.testing import assert_allclose

from cobaya_cmemu import Cosmology, InputError, extremes, mass_function, runs
from cobaya_cmemu.mass_function import skewness

from oracles import brute_force, simulations
from support import FIDUCIAL, needs_shared
from support.models import SPT, build, free, info, ln_like, the_likelihood

# kappa / f_NL in units of 1e-4, from a separate integral in real space, by mass and running.
RUNNING = (-0.5, 0, 0.6, 1.2)
KAPPA = {
    1e10: (0.652, 3.95, 43.2, 566),
    1e12: (1.05, 3.54, 17.7, 100),
    1e14: (1.68, 3.09, 7.08, 17.8),
    1e15: (2.12, 2.86, 4.43, 7.46),
}


def sheth_tormen(mass, z, cosmo, amplitude, mass_power=0.0):
    per_ln_mass = -cosmo.rho_cb / mass * cosmo.sigma_slope(mass, z)
    f = amplitude * brute_force.sheth_tormen(cosmo.sigma(mass, z))
    return np.log(f * per_ln_mass) + mass_power * np.log(mass / 5e14)


def test_the_skewness_of_a_running_f_NL():
    cosmo = Cosmology.from_camb(**simulations.F_NL_COSMOLOGY)
    ours = [skewness.from_spectrum(cosmo, np.log([*KAPPA]), each)[0] for each in RUNNING]
    assert_allclose(1e4 * np.transpose(ours), [*KAPPA.values()], rtol=0.02)


@needs_shared
def test_the_factor_of_a_running_f_NL_against_simulations():
    cosmo = Cosmology.emulated(**simulations.F_NL_COSMOLOGY)
    errors = simulations.running_errors(
        lambda m, z, *f: mass_function.dn_dlnM(cosmo, m, z, "vir", *f)
    )
    assert np.sqrt(np.mean(errors**2)) < 0.08


def test_a_running_reaches_chains_and_extremes_and_is_smooth_through_zero():
    model = build("ExtremeClusters", SPT, f_NL=300, **free("f_NL_running"))
    below, at, above, steep = (ln_like(model, f_NL_running=x) for x in (-1e-3, 0, 1e-3, 1))
    assert at == pytest.approx((below + above) / 2, abs=1e-4)
    assert abs(steep - at) > 1
    unmoved = build("ExtremeClusters", SPT, f_NL=300, f_NL_running=0)
    assert ln_like(unmoved) == ln_like(build("ExtremeClusters", SPT, f_NL=300))
    cosmo = Cosmology.emulated(**FIDUCIAL)
    plain, running = (
        extremes.in_box(cosmo, 1e9, 0.5, 300, f_NL_running=x).ppf(0.5) for x in (0, 1)
    )
    assert running > 1.05 * plain


@pytest.mark.parametrize("function", [sheth_tormen, f"{__name__}.sheth_tormen"])
def test_a_users_mass_function_with_sampled_parameters(function):
    # The named model would undo an Eddington correction with its own slope.
    raw = SPT | {"eddington_corrected": False}
    own = build(
        "ExtremeClusters",
        raw,
        mass_function={"model": function},
        f_NL=200,
        **free("amplitude", "mass_power"),
    )
    terms = free("abundance_bias", "abundance_slope")
    named = build(
        "ExtremeClusters", raw, mass_function={"model": "sheth_tormen"}, f_NL=200, **terms
    )
    points = [(1, 0), (0.6, 0), (0.6, -0.3)]
    ours = [ln_like(own, amplitude=a, mass_power=b) for a, b in points]
    theirs = [ln_like(named, abundance_bias=np.log(a), abundance_slope=b) for a, b in points]
    assert np.ptp(ours) > 0.5
    assert_allclose(ours, theirs, atol=1e-3)
    cosmo, mass = Cosmology.emulated(**FIDUCIAL), np.geomspace(1e13, 3e15, 5)
    found = mass_function.dn_dlnM(
        cosmo, mass, 0.5, "500c", 200, model=function, parameters={"amplitude": 2}
    )
    assert_allclose(
        found, 2 * mass_function.dn_dlnM(cosmo, mass, 0.5, "500c", 200, model="sheth_tormen")
    )


def test_a_users_mass_function_may_have_its_own_definitions_and_be_mocked(in_tmp):
    cosmo = Cosmology.emulated(**FIDUCIAL)

    def tinker(mass, z, cosmo, mdef):
        return np.log(mass_function.dn_dlnM(cosmo, mass, z, mdef, model="tinker08"))

    pair = (mass_function.dn_dlnM(cosmo, 1e15, 0.5, "500c", model=x) for x in (tinker, "tinker08"))
    assert_allclose(*pair)
    model = {"model": f"{__name__}.sheth_tormen"}
    runs.mock(info("ExtremeClusters", SPT, mass_function=model, amplitude=0.5), folder="mock")
    assert runs.report("mock/run.yaml").fits


def test_a_faulty_mass_function_is_named():
    with pytest.raises(LoggedError, match="Give amplitude a value or a prior"):
        build("ExtremeClusters", SPT, mass_function={"model": sheth_tormen})
    cosmo = Cosmology.emulated(**FIDUCIAL)
    with pytest.raises(InputError, match="It must give ln of dn/dln M"):
        mass_function.dn_dlnM(cosmo, 1e15, 0, model=lambda mass, z, cosmo: 1e-7 + 0 * mass)
    with pytest.raises(InputError, match=r"is NaN at 1e\+15"):
        mass_function.dn_dlnM(cosmo, 1e15, 0, model=lambda mass, z, cosmo: np.log(-mass))


def test_the_library_likelihood_takes_a_running(cosmo):
    model = build("ExtremeClusters", SPT, f_NL=200, f_NL_running=0.6)
    through_cobaya, library = ln_like(model), the_likelihood(model).likelihood
    assert library.ln_likelihood(cosmo, 200, f_NL_running=0.6) == pytest.approx(through_cobaya)
    assert abs(library.ln_likelihood(cosmo, 200) - through_cobaya) > 0.01
