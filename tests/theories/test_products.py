import gc
import logging
import sys
import tracemalloc

import numpy as np
import pytest
from cobaya.log import LoggedError
from cobaya.model import get_model
from numpy.testing import assert_array_equal

from cobaya_cmemu import Cosmology, concentration, mass_function
from cobaya_cmemu.mass_function import HaloAbundance
from cobaya_cmemu.mass_function.gaussian import GaussianAbundance

from support import FIDUCIAL
from support.models import SPT, build, free, info, ln_like

START = FIDUCIAL | {"w": -1.0, "wa": 0.0, "mnu": 0.1}


def products(model, **point):
    ln_like(model, **point)
    provider = model.provider
    return np.array(
        [
            provider.get_cosmology().sigma(1e14, 1),
            provider.get_concentration(1e14, 1),
            provider.get_mass_function(1e14, 1),
        ]
    )


def test_the_getters_give_what_the_library_does(cosmo):
    model = build(
        mass_function={"model": "tinker08", "non_gaussianity": "log_edgeworth"},
        concentration={"model": "stacked"},
        f_NL=80,
    )
    ln_like(model)
    relation, where = concentration.relation(cosmo, "stacked"), ([1e13, 1e15], [0, 1], "500c")
    assert_array_equal(model.provider.get_concentration(*where), relation.mean(*where))
    assert_array_equal(model.provider.get_concentration_scatter(*where), relation.scatter(*where))
    assert_array_equal(model.provider.get_concentration_error(*where), relation.error(*where))
    tinker, stacked = (
        mass_function.MassFunctionModel("tinker08"),
        concentration.load_model("stacked"),
    )
    expected = HaloAbundance(cosmo, tinker, stacked).dn_dlnM(*where, 80)
    assert_array_equal(model.provider.get_mass_function(*where), expected)


@pytest.mark.parametrize("product", ["concentration", "mass_function"])
def test_one_requirement_is_complete(product):
    model = build(options={"wants": [product]})
    ln_like(model)
    assert getattr(model.provider, f"get_{product}")(1e14, 0, "500c") > 0


def test_every_parameter_moves_every_product_and_a_b_a_returns():
    model = build(**free(*START))
    first = products(model, **START)
    for name, value in START.items():
        assert (products(model, **START | {name: value * 1.05 + 0.05 * (not value)}) != first).all()
        assert_array_equal(products(model, **START), first)


def test_a_step_in_f_nl_repeats_no_integral(monkeypatch):
    model = build("ExtremeClusters", SPT, **free("f_NL", "mass_bias", "sigma8"))
    first = ln_like(model, f_NL=0, mass_bias=1, sigma8=0.8)
    monkeypatch.delattr(Cosmology, "emulated")
    monkeypatch.delattr(GaussianAbundance, "_evaluate")
    assert ln_like(model, f_NL=90, mass_bias=0.7, sigma8=0.8) != first


def test_memory_does_not_grow():
    model = build("ExtremeClusters", SPT, **free("sigma8", "mass_bias"))
    tracemalloc.start()
    used = []
    # The two passes share no point, but end on tables of the same size.
    for values in np.linspace(0.7, 0.9, 600).reshape(-1, 2).T:
        for value in values:
            ln_like(model, sigma8=value, mass_bias=value)
        # Python keeps up to 4,096 names of attributes, which scipy makes anew at each call.
        sys._clear_type_cache()
        gc.collect()
        used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert used[1] - used[0] < 10_000


def test_derived_parameters():
    derived = build(omegam=None, S8=None, mnu=0.06).loglikes({}, as_dict=True)[1]
    assert derived == pytest.approx(
        {"omegam": 0.301316, "S8": 0.8 * (0.301316 / 0.3) ** 0.5}, rel=1e-5
    )


@pytest.mark.parametrize(
    "params",
    [{"nnu": 3.5}, {"nrun": {"prior": {"min": -0.1, "max": 0.1}}}, {"YHe": 0.3}],
)
def test_fast_cosmology_refuses_what_it_does_not_model(params):
    absorbing = info(**params)
    absorbing["likelihood"]["one"] = None
    with pytest.raises(LoggedError, match=f"{next(iter(params))} is not modelled"):
        get_model(absorbing)


def test_fast_cosmology_accepts_cambs_defaults_and_names_what_is_missing():
    assert ln_like(build(omk=0, nnu=3.044)) == 0
    with pytest.raises(LoggedError, match="Add ns"):
        build(ns="absent")


def test_outside_stops_by_default_and_names_both_remedies():
    message = (
        r"sigma8 = 1.3 .* 0.5 to 1.25.* narrower prior.* `outside: reject` for "
        r"cobaya_cmemu.Concentration"
    )
    with pytest.raises(LoggedError, match=message):
        ln_like(build(**free("sigma8")), sigma8=1.3)
    with pytest.raises(LoggedError, match=r"H0 = 119.*FastCosmology"):
        ln_like(build(**free("H0")), H0=119)


@pytest.mark.parametrize(
    "params", [{"sigma8": 1.3}, {"H0": 119}, {"w": {"prior": {"min": -2.9, "max": -2.6}}}]
)
def test_a_parameter_that_is_never_in_range_is_refused_at_start_up(params):
    with pytest.raises(LoggedError, match="No point of this run is inside it"):
        build(concentration={"outside": "reject"}, **params)


def test_a_users_likelihood_meets_the_concentration_model_only_if_it_converts():
    model = build(options={"wants": ["mass_function"]}, sigma8=1.3)
    ln_like(model)
    assert model.provider.get_mass_function(1e14, 0) > 0
    with pytest.raises(LoggedError, match=r"sigma8 = 1\.3 .* extended"):
        model.provider.get_mass_function(1e14, 0, "500c")


def test_outside_reject_counts(caplog):
    with (
        caplog.at_level(logging.WARNING),
        build(concentration={"outside": "reject"}, **free("sigma8")) as model,
    ):
        assert [ln_like(model, sigma8=x) for x in (1.3, 0.8, 0.4)] == [-np.inf, 0, -np.inf]
    assert "sigma8 = 1.3" in caplog.text
    assert "Rejected 2 points in all" in caplog.text


def test_a_users_likelihood_cannot_swallow_our_errors():
    with pytest.raises(LoggedError, match="log mass"):
        ln_like(build(options={"probe_mass": 14.5}))
    assert (
        ln_like(build(options={"probe_mass": 1e10}, concentration={"outside": "reject"})) == -np.inf
    )


@pytest.mark.parametrize("fault", [ValueError, IndexError, RuntimeError])
@pytest.mark.parametrize(
    "name",
    [
        "cobaya_cmemu.FastCosmology",
        "cobaya_cmemu.Concentration",
        "cobaya_cmemu.MassFunction",
        "cmemu_likelihoods.ExtremeClusters",
    ],
)
def test_a_bug_is_never_a_silent_minus_infinity(name, fault):
    def broken(*_, **__):
        raise fault

    model = build("ExtremeClusters", SPT | {"outside": "reject"})
    {**model.theory, **model.likelihood}[name].compute = broken
    with pytest.raises(fault):
        ln_like(model)


def test_a_nan_is_never_a_silent_rejection():
    model = build("ExtremeClusters", SPT)
    model.likelihood["cmemu_likelihoods.ExtremeClusters"].logp = lambda **_: np.nan
    with pytest.raises(LoggedError, match="ln L is nan"):
        ln_like(model)


def test_coyote_with_the_lock_in_a_yaml_lambda():
    lock = "lambda ombh2, omch2, w: __import__('cobaya_cmemu').locked_H0(ombh2, omch2, w)"
    model = build(concentration={"model": "coyote"}, H0={"value": lock}, **free("w"))
    assert products(model, w=-0.75)[1] > products(model, w=-1.25)[1]


@pytest.mark.parametrize(
    "blocks",
    [
        {"concentration": {"model": "extnded"}},
        {"concentration": {"model": "gone.npz"}},
        {"mass_function": {"skewness": "real"}},
    ],
)
def test_bad_options_stop_the_run_at_start_up(blocks):
    with pytest.raises(LoggedError, match=r"Choose from|no emulator file"):
        build(**blocks)
