"""A new signal, parameter or profile is one file, and works in a chain, a mock and a report."""

import sys
from pathlib import Path

import numpy as np
import pytest
from cobaya.log import LoggedError
from cobaya.model import get_model
from cobaya.yaml import yaml_dump
from numpy.testing import assert_allclose
from scipy.special import ndtr

import cmemu_likelihoods
import cobaya_cmemu
from cobaya_cmemu import runs
from cobaya_cmemu.concentration.mass_definitions import mass_definition
from cobaya_cmemu.mass_function import HaloAbundance
from cobaya_cmemu.mass_function.gaussian import GaussianAbundance

from oracles import brute_force
from support import FIDUCIAL, calibration
from support.models import SPT, free, info, ln_like

NAMES = ("signal_amplitude", "signal_slope", "signal_evolution", "signal_scatter")
RELATION = dict(zip(NAMES, (4.1, 1.68, 0.65, 0.18), strict=True))
SURVEY = {"catalogue": "found.csv", "area_deg2": 20000, "z_edges": [0.25, 2.0], "threshold": 5}
SURVEY |= {"sample_variance": False}

SIGNAL = """
from dataclasses import dataclass

import numpy as np

from cmemu_likelihoods import ExtremeDetections
from cobaya_cmemu.observables.observable import PowerLaw
from cobaya_cmemu.observables.signals import Signal, SignalParameters


@dataclass(frozen=True)
class Parameters(SignalParameters):
    slope_per_z: float


class Evolving(Signal):
    parameters = Parameters

    def scaling(self, cosmo, z, parameters):
        intercept, slope, scatter = super().scaling(cosmo, z, parameters)
        extra = parameters.slope_per_z * z
        return PowerLaw(intercept - extra * np.log(3e14), slope + extra, scatter)


class Survey(ExtremeDetections):
    def signal_class(self):
        return Evolving
"""
FACTOR = """
from dataclasses import dataclass

import numpy as np

from cobaya_cmemu import MassFunction
from cobaya_cmemu.mass_function import AbundanceFactor


@dataclass(frozen=True)
class WithTurnover(AbundanceFactor):
    turnover: float = 0.0

    def ln_factor(self, peaks):
        return super().ln_factor(peaks) - self.turnover * np.exp(peaks.ln_mass) / 1e15


class Suppressed(MassFunction):
    def factor_class(self):
        return WithTurnover
"""
PROFILE = """
import numpy as np

from cmemu_likelihoods import ClusterShear
from cobaya_cmemu.lensing.halo_profile import HaloProfile


class Einasto(HaloProfile):
    def density(self, x):
        return np.exp(-2 / 0.45 * (x**0.45 - 1))


class Lenses(ClusterShear):
    def halo_profile(self):
        return Einasto()
"""


@pytest.fixture
def one_file(in_tmp, monkeypatch):
    """Write the user's one source file."""
    monkeypatch.syspath_prepend(in_tmp)
    sys.modules.pop("mine", None)
    yield (in_tmp / "mine.py").write_text
    sys.modules.pop("mine", None)


def renamed(blocks, block, old, new):
    return blocks | {
        block: {new if name.endswith(old) else name: x for name, x in blocks[block].items()}
    }


def mock_chain_and_report(blocks, name, truth, wrong):
    """The chain recovers the mock's truth and fits, and the `wrong` model does not fit."""
    sampler = {"mcmc": {"max_samples": 250, "seed": 0, "learn_every": 10_000}}
    Path("run.yaml").write_text(yaml_dump(blocks | {"output": "chain", "sampler": sampler}))
    mock = runs.mock("run.yaml", seed=1, truth={name: truth}).run
    chain = runs.sample(mock)
    (limits,) = chain.limits([name])
    assert abs(limits["mean"] - truth) < 3.5 * limits["sd"] < truth
    assert runs.report(chain, samples=5).fits
    assert not runs.report(
        wrong(mock), at={name: limits["mean"]} if wrong(mock) != mock else {name: 0}
    ).fits
    return chain


def expected_by_brute_force(ln_signal, ln_factor=lambda ln_virial: 0):
    world, c200c = brute_force.universe(**FIDUCIAL), calibration.true_concentration()
    ln_mass, ln_zeta = np.linspace(30.5, 37, 600), np.linspace(np.log(2), 6, 600)
    detected, total = ndtr(np.sqrt(np.exp(2 * ln_zeta) + 3) - 5), 0
    for z in np.linspace(0.25, 2, 141)[1::2]:
        hubble = world.results.hubble_parameter(z) / world.results.hubble_parameter(0.6)
        mean = np.log(4.1 * (np.exp(ln_mass) * 0.7 / 3e14) ** 1.68 * hubble**0.65) + ln_signal(
            ln_mass, z
        )
        scattered = np.exp(-(((ln_zeta - mean[:, None]) / 0.18) ** 2) / 2) / (
            0.18 * np.sqrt(2 * np.pi)
        )
        haloes = world.per_ln_mass(ln_mass, z, "500c", c200c) * world.volume_element(z) / 41252.96
        haloes *= np.exp(ln_factor(world.ln_virial_mass(z, "500c", c200c)(ln_mass)))
        total += 0.025 * np.trapezoid(haloes * np.trapezoid(scattered * detected, ln_zeta), ln_mass)
    return 20000 * total


def test_a_signal_whose_slope_depends_on_redshift(one_file):
    one_file(SIGNAL)
    prior = {"prior": {"min": -0.5, "max": 2}, "ref": 0.8, "proposal": 0.03}
    blocks = info("ExtremeDetections", SURVEY, slope_per_z=prior, **RELATION)
    blocks = renamed(blocks, "likelihood", "Detections", "mine.Survey")
    chain = mock_chain_and_report(blocks, "slope_per_z", 0.8, lambda run: run)
    theirs = expected_by_brute_force(lambda ln_mass, z: 0.8 * z * (ln_mass - np.log(3e14)))
    assert chain.model.loglike([0.8])[1][0] == pytest.approx(theirs, rel=5e-3)


def test_a_fast_parameter_of_the_mass_function(one_file, monkeypatch):
    one_file(FACTOR)
    prior = {"prior": {"min": -0.1, "max": 3}, "ref": 1, "proposal": 0.03}
    blocks = info("ExtremeDetections", SURVEY, turnover=prior, **RELATION)
    blocks = renamed(blocks, "theory", "MassFunction", "mine.Suppressed")
    model = mock_chain_and_report(blocks, "turnover", 1.0, lambda run: run).model
    theirs = expected_by_brute_force(lambda *_: 0, lambda ln_virial: -np.exp(ln_virial) / 1e15)
    assert model.loglike([1.0])[1][0] == pytest.approx(theirs, rel=5e-3)
    plain = cobaya_cmemu.mass_function.dn_dlnM(model.provider.get_cosmology(), 2e15, 0.3)
    assert model.provider.get_mass_function(2e15, 0.3) == pytest.approx(plain * np.exp(-2))
    monkeypatch.delattr(GaussianAbundance, "_evaluate")
    assert np.isfinite(model.loglike([1.2345])[0])


def test_a_miscentred_einasto_profile(one_file, in_tmp):
    one_file(PROFILE)
    lenses = calibration.mock_lenses(in_tmp, np.random.default_rng(0), 6, noise=0.0008)[0]
    prior = {"prior": {"min": 0.5, "max": 3}, "ref": 1.5, "proposal": 0.15}
    options = lenses | {"miscentring_scale": 0.5}
    blocks = info("ClusterShear", options, lensing_bias=prior, miscentred_fraction=0.4)
    blocks = renamed(blocks, "likelihood", "Shear", "mine.Lenses")

    def with_nfw(run):
        return renamed(run, "likelihood", "Lenses", "cmemu_likelihoods.ClusterShear")

    mock_chain_and_report(blocks, "lensing_bias", 1.5, with_nfw)


def test_components_may_be_instances():
    lenses = {"dataset": "clash"}
    blocks = info("ExtremeClusters", SPT, exact=False, **free("f_NL"))
    blocks["likelihood"]["cmemu_likelihoods.ClusterConcentrations"] = lenses
    theories = (cobaya_cmemu.FastCosmology, cobaya_cmemu.Concentration, cobaya_cmemu.MassFunction)
    instances = {
        "theory": {each.__name__: each() for each in theories},
        "likelihood": {
            "largest": cmemu_likelihoods.ExtremeClusters(SPT),
            "clash": {"external": cmemu_likelihoods.ClusterConcentrations(lenses)},
        },
    }
    by_name, by_instance = (get_model(blocks | each) for each in ({}, instances))
    assert_allclose(by_instance.loglikes([200])[0], by_name.loglikes([200])[0], rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "getter"),
    [("MassFunction", "get_mass_function"), ("Concentration", "get_concentration")],
)
def test_an_override_that_would_be_ignored_is_refused(name, getter):
    subclass = type("Mine", (getattr(cobaya_cmemu, name),), {getter: lambda self, *_, **__: 1.0})

    def model(*arguments):
        blocks = info(*arguments)
        blocks["theory"][f"cobaya_cmemu.{name}"] = {"external": subclass}
        return get_model(blocks)

    assert np.isfinite(ln_like(model()))
    with pytest.raises(LoggedError, match=f"Mine overrides {getter}"):
        model("ExtremeClusters", SPT)


def test_an_instance_serves_one_model_but_any_number_of_runs(one_file):
    one_file(SIGNAL)
    from mine import Survey

    prior = {"prior": {"min": -0.5, "max": 2}, "ref": 0.8, "proposal": 0.03}
    Path("found.csv").write_text("signal,z\n9,0.5\n")
    blocks = info("ExtremeDetections", slope_per_z=prior, **RELATION)
    blocks["likelihood"] = {"mine": Survey(SURVEY | {"area_deg2": 10})}
    blocks |= {"output": "chain", "sampler": {"mcmc": {"max_samples": 40, "seed": 0}}}
    assert runs.report(runs.sample(blocks), samples=2).tests[0]["likelihood"] == "mine"
    assert type(get_model(runs.mock(blocks, seed=1).run).likelihood["mine"]) is Survey
    get_model(blocks)
    with pytest.raises(LoggedError, match="set up for another model"):
        get_model(blocks)


def test_an_instance_keeps_the_default_parameters_of_its_class():
    class Biased(cmemu_likelihoods.ExtremeClusters):
        params = {"mass_bias": 0.8}  # noqa: RUF012

    blocks = info("ExtremeClusters", SPT, exact=False)
    by_instance = get_model(blocks | {"likelihood": {"mine": Biased(SPT)}})
    by_name = get_model(info("ExtremeClusters", SPT, exact=False, mass_bias=0.8))
    assert ln_like(by_instance) == ln_like(by_name)


def test_a_factor_sees_the_redshifts_of_a_table_that_lenses_interpolate(cosmo):
    table = HaloAbundance(cosmo).table((0.2, 0.8), mass_definition("vir"))
    between = table.interpolated(np.array([[0.5, 0.5], [0, 1]]))(np.full((2, 1), 33.0))
    assert_allclose(np.expm1(between.ln1pz[:, 0]), [np.sqrt(1.2 * 1.8) - 1, 0.8])
