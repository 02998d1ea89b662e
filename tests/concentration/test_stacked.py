import numpy as np
import pytest
from colossus.cosmology import cosmology
from colossus.halo import concentration as their_concentration
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from cobaya_cmemu import Cosmology, InputError, OutOfRange, concentration
from cobaya_cmemu.concentration import stacked
from cobaya_cmemu.concentration.real_clusters import error_of_real_clusters
from cobaya_cmemu.training.comparison import compare
from cobaya_cmemu.training.stacked import CHILD_COSMOLOGY

from oracles import brute_force, concentrations
from support import EXOTIC, FIDUCIAL, SHARED, needs_shared

DEFINITIONS = st.sampled_from(["200c", "500c", "2500c", "200m", "178.5m", "vir"])
MODELS = st.sampled_from(["extended", "stacked"])


@st.composite
def cosmologies(draw):
    values = {name: draw(st.floats(*bounds)) for name, bounds in stacked.RANGES.items()}
    h = np.sqrt(0.145 / values.pop("omegam")).clip(0.45, 1.1)
    values |= {
        "ns": max(values["ns"], 0.85),
        "wa": min(values["wa"], -values["w"] - 0.001),
        "H0": 100 * h,
    }
    return Cosmology.emulated(**values, ombh2=0.022, omch2=0.123 - values["mnu"] / 93.04)


@needs_shared
def test_the_dependence_on_cosmology_holds_in_an_independent_suite():
    kun = compare(SHARED / "kun_concentrations.csv", ["stacked", "extended", "diemer19"])
    for model in ("stacked", "extended"):
        assert np.isfinite(kun.predicted[model]).all()
        assert kun.rms(model) < min(0.025, kun.rms("diemer19") / 2)


def test_extended_is_calibrated_to_child18():
    theirs = cosmology.setCosmology(
        "child",
        {
            "flat": True,
            "H0": 71,
            "Om0": 0.1335 / 0.71**2,
            "Ob0": 0.02258 / 0.71**2,
            "sigma8": 0.8,
            "ns": 0.963,
            "persistence": "",
        },
    )
    cosmo, mass = Cosmology.emulated(**CHILD_COSMOLOGY), np.geomspace(4e11, 1e16, 20)
    for z in (0, 0.37, 2.9):
        child = their_concentration.concentration(mass * theirs.h, "200c", z, model="child18")
        ours, stack = (
            concentration.relation(cosmo, x).mean(mass, z) for x in ("extended", "stacked")
        )
        # Where their fit nears the stacks, ours bends smoothly on to those.
        apart = np.abs(np.log(child / stack)) > 0.17
        assert_allclose(ours[apart], np.maximum(child, stack)[apart], rtol=1e-3)
        assert_allclose(ours, np.maximum(child, stack), rtol=0.03)


@pytest.mark.parametrize("mdef", ["500c", "2500c", "200m", "vir"])
def test_other_definitions_against_bisection(cosmo, mdef):
    relation, world = concentration.relation(cosmo), brute_force.universe(**FIDUCIAL)
    m200, z = np.geomspace(1e12, 1e16, 9), 0.6
    c200, ratio = relation.mean(m200, z), world.overdensity(mdef, z) / 200
    growth = brute_force.nfw_mass_ratio(c200, ratio)
    assert_allclose(relation.convert_mass(m200, z, "200c", mdef), m200 * growth, rtol=2e-5)
    assert_allclose(
        relation.mean(m200 * growth, z, mdef), c200 * np.cbrt(growth / ratio), rtol=2e-5
    )


@given(cosmologies(), MODELS, DEFINITIONS, DEFINITIONS, st.floats(12, 16), st.floats(0, 3))
def test_conversions_round_trip(cosmo, model, one, other, log_mass, z):
    relation = concentration.relation(cosmo, model)
    there = relation.convert_mass(10**log_mass, z, one, other)
    if 1e11 < there < 1e17:
        assert relation.convert_mass(there, z, other, one) == pytest.approx(10**log_mass, rel=3e-5)


@given(cosmologies(), MODELS, DEFINITIONS, DEFINITIONS, st.floats(0, 3))
def test_conversions_are_monotonic_and_c_is_bounded(cosmo, model, one, other, z):
    relation, mass = concentration.relation(cosmo, model), np.geomspace(1e11, 1e17, 300)
    assert (np.diff(np.log(relation.convert_mass(mass, z, one, other))) > 0.02).all()
    c = relation.mean(mass, z)
    assert c.min() > 1
    assert c.max() < 60


def test_scatter_and_error(cosmo):
    relation = concentration.relation(cosmo)
    assert relation.scatter(1e14, 0.5, "500c") == pytest.approx(
        relation.mean(1e14, 0.5, "500c") / 3
    )
    mass = np.array([1e11, 1e14, 1e17])
    below, measured, above = relation.error(mass, 1) / relation.mean(mass, 1)
    assert 0.15 < measured < 0.2 < min(below, above)


def test_the_error_grows_as_dark_energy_leaves_the_simulations():
    def error(**changes):
        mean, error = concentration.relation(
            Cosmology.emulated(**FIDUCIAL | changes)
        ).mean_and_error(3e14, 0)
        ln_mass, cosmo = np.log([3e14]), Cosmology.emulated(**FIDUCIAL | changes)
        return np.sqrt(
            (error / mean) ** 2 - error_of_real_clusters(cosmo, ln_mass, 0 * ln_mass)[0] ** 2
        )

    assert error() == pytest.approx(np.hypot(0.03, 0.05))
    assert error(w=-1.1, wa=1) == pytest.approx(np.linalg.norm([0.03, 0.05, 0.025]))
    assert min(error(w=-0.35), error(w=-2.5, H0=110)) > 1.5 * error()


def test_shapes(cosmo):
    relation = concentration.relation(cosmo)
    assert all(
        np.isscalar(f(1e14, 0, "vir")) for f in (relation.mean, relation.scatter, relation.error)
    )
    assert relation.mean([1e13, 1e14], [0, 1]).shape == (2,)
    assert relation.mean([], 0, "500c").shape == (0,)


def test_many_haloes_give_what_few_do(cosmo):
    rng, relation = np.random.default_rng(0), concentration.relation(cosmo)
    mass, z = 10 ** rng.uniform(12, 16, (300, 1)), rng.uniform(0, 3, 200)
    assert_allclose(
        relation.mean(mass, z, "500c")[::50], relation.mean(mass[::50], z, "500c"), rtol=1e-5
    )


def test_refusals(cosmo):
    with pytest.raises(OutOfRange, match=r"sigma8 = 1.3 .* extended .* 0.5 to 1.25"):
        concentration.relation(Cosmology.emulated(**FIDUCIAL | {"sigma8": 1.3}))
    with pytest.raises(InputError, match="log mass"):
        concentration.relation(cosmo).mean(14.5, 0)
    with pytest.raises(InputError, match=r"mass definition.*200c, 500c"):
        concentration.relation(cosmo).mean(1e14, 0, "500")
    with pytest.raises(InputError, match="Did you mean diemer19"):
        concentration.relation(cosmo, "diemer_19")


@pytest.mark.parametrize("parameters", [FIDUCIAL, EXOTIC])
def test_both_models_and_the_error_against_brute_force(parameters):
    cosmo, world = Cosmology.emulated(**parameters), brute_force.universe(**parameters, k_max=40)
    where = np.geomspace(3e11, 1e16, 12)[:, None], np.array([0, 0.6, 2.5])
    ours = concentration.relation(cosmo, "stacked")
    assert_allclose(ours.mean(*where), concentrations.stacked(world, *where), rtol=2e-3)
    mean, error = concentration.relation(cosmo).mean_and_error(*where)
    assert_allclose(mean, concentrations.extended(world, *where), rtol=2e-3)
    assert_allclose(error / mean, concentrations.extended_error(world, *where), rtol=5e-3)


def test_a_remembered_grid_is_known_by_its_values_and_its_shape():
    relation = concentration.relation(Cosmology.emulated(**FIDUCIAL))
    mass, z = np.geomspace(1e13, 1e15, 3), np.array([0, 0.5, 1])
    for _ in range(2):
        for shaped in (mass, mass[:, None]):
            too_many_to_remember = relation.mean(shaped * np.ones((200, 1, 1)), z)[0]
            assert_allclose(relation.mean(shaped, z), too_many_to_remember.squeeze(), rtol=1e-12)
        mass *= 2
