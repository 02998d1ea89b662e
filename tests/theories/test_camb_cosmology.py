import numpy as np
import pytest
from cobaya.likelihood import Likelihood
from cobaya.log import LoggedError
from cobaya.model import get_model
from cobaya.theory import Theory
from numpy.testing import assert_allclose

from cobaya_cmemu import Cosmology, InputError, concentration, mass_function

from support import FIDUCIAL, PAPER
from support.models import CAMB, FAST, SPT, build, free, info, ln_like

MASS = np.array([1e13, 1e15, 3e15])


def camb(**extra_args):
    return CAMB | {"camb": {"extra_args": extra_args}}


def evaluated(model, **point):
    ln_like(model, **point)
    return model.provider.get_cosmology()


@pytest.mark.parametrize(
    ("theory", "params", "expected"),
    [
        (CAMB, {"mnu": "absent"}, {"mnu": 0.06, "w": -1, "wa": 0, "sigma8": 0.8}),
        (CAMB, {"sigma8": "absent", "As": 2e-9, "ns": 0.99}, {"As": 2e-9, "ns": 0.99, "mnu": 0}),
        (CAMB, {"H0": "absent", "cosmomc_theta": 0.0104, "w": -0.9}, {"w": -0.9}),
        (
            camb(w=-0.8, wa=-0.5, dark_energy_model="ppf"),
            {"mnu": 0.3},
            {"w": -0.8, "wa": -0.5, "mnu": 0.3},
        ),
    ],
)
def test_however_the_cosmology_is_given(theory, params, expected):
    model = build(cosmology=theory, **params)
    cosmo = evaluated(model)
    results = model.provider.get_CAMBdata()
    radius = np.cbrt(3 * MASS / (4 * np.pi * cosmo.rho_cb))
    theirs = results.get_sigmaR(radius, var1="delta_nonu", var2="delta_nonu", hubble_units=False)
    assert_allclose(cosmo.sigma(MASS, np.c_[results.transfer_redshifts[1:]]), theirs[1:], rtol=4e-4)
    assert {name: getattr(cosmo, name) for name in expected} == pytest.approx(expected, rel=1e-4)
    assert cosmo.H0 == results.Params.H0
    assert cosmo.comoving_distance(1.3) == pytest.approx(
        results.comoving_radial_distance(1.3), rel=2e-5
    )


def test_switching_from_fast_cosmology_changes_only_the_theory_block():
    point = {"sigma8": 0.77, "w": -0.85}
    slow, fast = (
        build(
            "ExtremeClusters",
            SPT,
            cosmology=each,
            mass_function=PAPER,
            omegam=None,
            S8=None,
            **free(*point),
        ).loglikes(point, as_dict=True)
        for each in (CAMB, FAST)
    )
    assert slow[0] == pytest.approx(fast[0], abs=0.03)
    assert slow[1] == pytest.approx(fast[1], rel=0.02)


class Neighbour(Likelihood):
    """Pools a non-linear spectrum and awkward redshifts with ours."""

    def get_requirements(self):
        return {"Pk_grid": {"z": [0.1 + 0.2, 0.2214027581601699, 5], "k_max": 1}, "Cl": {"tt": 100}}

    def logp(self, **params):
        return 0.0


def test_it_shares_one_camb_call_with_other_likelihoods():
    shared = info(cosmology=camb(lens_potential_accuracy=0), tau=0.05, **free("sigma8", "f_NL"))
    shared["likelihood"] |= {"neighbour": Neighbour, "cmemu_likelihoods.bao.Sixdf": None}
    model = get_model(shared | {"timing": True})
    for sigma8, f_NL in ((0.7, 0), (0.9, 0), (0.9, 50), (0.7, 50)):
        cosmo = evaluated(model, sigma8=sigma8, f_NL=f_NL)
        assert_allclose(
            cosmo.sigma(MASS, 1.5),
            Cosmology.emulated(**FIDUCIAL | {"sigma8": sigma8}).sigma(MASS, 1.5),
            rtol=1e-3,
        )
    assert model.theory["camb.transfers"].timer.n == 1
    assert model.theory["cobaya_cmemu.CambCosmology"].timer.n == 2


@pytest.mark.parametrize(
    ("theory", "params", "message"),
    [
        (CAMB, {"omk": 0.01}, "curved"),
        (CAMB, {"omk": {"prior": {"min": -0.1, "max": 0.1}}}, "curved"),
        (camb(omk=0.02), {}, "curved"),
        (CAMB, {"wa": {"prior": {"min": -1, "max": 0.3}}}, "ppf"),
        (CAMB, {"sigma8": {"prior": {"min": 0, "max": 1}}}, "sigma8 can be 0"),
        (camb(AccuracyBoost=0.3), {}, "AccuracyBoost"),
        (CAMB, {"sigma8": -0.8}, "sigma8 can be -0.8"),
        (CAMB, {"omch2": np.nan}, "omch2 can be nan"),
        (CAMB, {"ombh2": 0.001}, "ombh2 can be 0.001"),
    ],
)
def test_what_camb_cannot_do_stops_the_run_at_start_up(theory, params, message):
    with pytest.raises(LoggedError, match=message):
        build(cosmology=theory, **params)


class StandInForClassy(Theory):
    """Like classy, it takes any parameter and has a spectrum, but no CAMBdata."""

    def get_allow_agnostic(self):
        return True

    def get_Pk_grid(self):
        raise NotImplementedError


def test_classy_in_place_of_camb():
    with pytest.raises(LoggedError, match=r"needs `camb:`.*cannot use classy"):
        build(cosmology={"classy": StandInForClassy, "cobaya_cmemu.CambCosmology": None})


def test_a_table_of_w_is_not_taken_for_minus_one():
    a = np.geomspace(1e-5, 1, 50)
    table = {"use_tabulated_w": True, "wde_a_array": a, "wde_w_array": -0.7 - 0.1 * a}
    with pytest.raises(LoggedError, match=r"table of w\(a\)"):
        build(cosmology=camb(**table))


@pytest.mark.parametrize("model", ["diemer19", "coyote"])
@pytest.mark.parametrize(
    ("theory", "params", "name"),
    [(CAMB, {"nrun": -0.02}, "nrun"), (CAMB, free("nnu"), "nnu"), (camb(nnu=4), {}, "nnu")],
)
def test_a_model_that_would_ignore_a_parameter_is_refused(model, theory, params, name):
    with pytest.raises(LoggedError, match=f"{name} would be ignored by the {model}"):
        build(cosmology=theory, concentration={"model": model}, **params)


def test_our_own_models_follow_the_running_of_the_spectrum():
    model = build(cosmology=CAMB, nnu=3.046, **free("nrun"))
    plain, running = (evaluated(model, nrun=value) for value in (0, -0.05))
    assert (plain.extensions, running.extensions) == ((), ("nrun",))
    assert concentration.relation(running).mean(1e12, 0) < 0.98 * concentration.relation(
        plain
    ).mean(1e12, 0)
    with pytest.raises(InputError, match="nrun would be ignored"):
        concentration.relation(running, "diemer19")
    with pytest.raises(InputError, match="would ignore nrun"):
        mass_function.dn_dlnM(running, 1e14, 0, skewness="spectrum")


@pytest.mark.parametrize(
    ("name", "params", "extra_args"),
    [
        ("nnu", {"nnu": {"prior": {"min": 2, "max": 4}}}, {}),
        ("nrun", {"nrun": {"prior": {"min": -0.1, "max": 0.1}}}, {}),
        ("nnu", {}, {"nnu": 3.5}),
        ("mnu", {}, {"mnu": 0.3}),
    ],
)
def test_the_cmb_prior_is_refused_where_it_does_not_hold(name, params, extra_args):
    def model(params, extra_args):
        theory = {"camb": {"extra_args": extra_args}, "cobaya_cmemu.CambCosmology": None}
        standard = {key: x for key, x in FIDUCIAL.items() if key != "mnu"}
        likelihood = {"cmemu_likelihoods.Planck2018Prior": None}
        return get_model({"theory": theory, "likelihood": likelihood, "params": standard | params})

    assert model({"nrun": 0}, {"mnu": 0.06, "nnu": 3.044})
    with pytest.raises(LoggedError, match=f"does not hold if {name} is changed"):
        model(params, extra_args)
