from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import exp1

from cobaya_cmemu import Cosmology, InputError, OutOfRange, concentration, mass_function
from cobaya_cmemu.concentration.mass_definitions import mass_definition
from cobaya_cmemu.mass_function import HaloAbundance, MassFunctionModel

from oracles import brute_force, colossus_fits, concentrations, simulations
from support import EXOTIC, FIDUCIAL, PAPER
from support.models import CLUSTER_FITS

MASS = np.geomspace(1e13, 2e15, 12)


@pytest.mark.parametrize("mdef", ["vir", "500c", "200m"])
@pytest.mark.parametrize("parameters", [FIDUCIAL, FIDUCIAL | {"mnu": 0.06, "w": -1.3}, EXOTIC])
@pytest.mark.parametrize("choices", [{}, PAPER])
def test_against_brute_force(parameters, mdef, choices):
    cosmo, world = Cosmology.emulated(**parameters), brute_force.universe(**parameters)
    for z, f_NL in ((0, 0), (0.55, -20), (1.2, 300)):
        expected = world.per_ln_mass(
            np.log(MASS), z, mdef, partial(concentrations.extended, world), f_NL, **choices
        )
        assert_allclose(
            mass_function.dn_dlnM(cosmo, MASS, z, mdef, f_NL, **choices), expected, rtol=5e-3
        )


@pytest.mark.parametrize(("model", "mdef"), colossus_fits.CASES)
def test_each_fit_agrees_with_colossus_on_the_same_sigma(cosmo, model, mdef):
    for z in (0.0, 0.5, 1.1):
        ours = mass_function.dn_dlnM(cosmo, MASS, z, mdef, model=model)
        assert_allclose(ours, colossus_fits.dn_dlnM(cosmo, MASS, z, mdef, model), rtol=0.01)


@pytest.mark.parametrize("mdef", ["200m", "700m", "3200m", "200c", "500c"])
def test_tinker_has_the_unrounded_table(cosmo, mdef):
    world = brute_force.universe(**FIDUCIAL)
    for z in (0.0, 0.5, 1.1):
        ours = mass_function.dn_dlnM(cosmo, MASS, z, mdef, model="tinker08")
        f = brute_force.tinker(cosmo.sigma(MASS, z), z, world.overdensity(mdef, z) / world.omega(z))
        assert_allclose(ours, -f * cosmo.rho_cb / MASS * cosmo.sigma_slope(MASS, z), rtol=1e-3)
        # colossus has the rounded one, which matters more the rarer the halo.
        rounded = colossus_fits.dn_dlnM(cosmo, MASS[:7], z, mdef, "tinker08")
        assert_allclose(ours[:7], rounded, rtol=0.06)


def test_the_default_agrees_with_mira_titan_for_rare_haloes():
    def ln_ratios(**choices):
        def ours(parameters, mass, z):
            cosmo = Cosmology.emulated(**parameters)
            return mass_function.dn_dlnM(cosmo, mass, z, "200c", **choices)

        return simulations.ln_ratios(simulations.mira_titan(40, seed=0), ours)

    default = ln_ratios()
    assert abs(default.mean()) < np.log(1.1)
    assert np.mean(default**2) < np.mean(ln_ratios(model="tinker08") ** 2)


def test_bocquet16_needs_more_matter_in_200c_than_in_500c():
    light = Cosmology.emulated(H0=80, ombh2=0.022, omch2=0.06, ns=0.96, sigma8=0.8)
    assert mass_function.dn_dlnM(light, 1e14, 0, "500c", model="bocquet16") > 0
    with pytest.raises(OutOfRange, match="bocquet16 mass function in 200c"):
        mass_function.dn_dlnM(light, 1e14, 0, "200c", model="bocquet16")


def test_maggiore_riotto_in_its_published_form(cosmo):
    nu = np.sqrt(0.8) * 1.686 / cosmo.sigma(MASS)
    memory = 0.8 * (0.4592 - 0.0031 * 0.7 * np.cbrt(3 * MASS / (4 * np.pi * cosmo.rho_cb)))
    f = (1 - memory) * np.sqrt(2 / np.pi) * nu * np.exp(-(nu**2) / 2) + memory / np.sqrt(
        2 * np.pi
    ) * nu * exp1(nu**2 / 2)
    assert_allclose(
        mass_function.dn_dlnM(cosmo, MASS, 0, model="maggiore_riotto"),
        -f * cosmo.rho_cb / MASS * cosmo.sigma_slope(MASS),
    )


@pytest.mark.parametrize("mdef", ["vir", "200c", "500c", "2500c", "200m", "100m"])
@pytest.mark.parametrize("model", CLUSTER_FITS)
def test_every_fit_in_every_definition_by_both_routes(cosmo, model, mdef):
    abundance, z = HaloAbundance(cosmo, MassFunctionModel(model)), np.array([0, 0.7, 1.9])
    mass = np.geomspace(1e12, 4e14, 9)
    tabulated = np.exp(abundance.table(tuple(z), mass_definition(mdef))(np.log(mass)).ln_gaussian)
    assert_allclose(tabulated, abundance.dn_dlnM(mass, z[:, None], mdef), rtol=4e-3)


def test_conversion_conserves_haloes(cosmo):
    def above(mass, mdef):
        grid = np.geomspace(mass, 2e16, 2000)
        return np.trapezoid(mass_function.dn_dlnM(cosmo, grid, 0.4, mdef), np.log(grid))

    virial = concentration.relation(cosmo).convert_mass(5e14, 0.4, "500c", "vir")
    assert above(5e14, "500c") == pytest.approx(above(virial, "vir"), rel=1e-4)


def test_tinker_is_smooth_in_the_matter_density():
    values = [
        mass_function.dn_dlnM(
            Cosmology.emulated(**FIDUCIAL | {"H0": H0}), 1e15, 0.5, "500c", model="tinker08"
        )
        for H0 in np.linspace(70, 70.2, 12)
    ]
    assert np.abs(np.diff(np.log(values), 2)).max() < 1e-4


def test_virial_masses_need_no_concentration():
    cosmo = Cosmology.emulated(**FIDUCIAL | {"sigma8": 1.3})
    assert np.isscalar(mass_function.dn_dlnM(cosmo, 1e14, 0))
    with pytest.raises(OutOfRange, match="extended"):
        mass_function.dn_dlnM(cosmo, 1e14, 0, "500c")


def test_refusals(cosmo):
    with pytest.raises(InputError, match="Did you mean tinker08"):
        mass_function.dn_dlnM(cosmo, 1e14, 0, model="tinker")
    with pytest.raises(OutOfRange, match=r"z = 2\.5.*bocquet16"):
        mass_function.dn_dlnM(cosmo, 1e14, 2.5, "200m", model="bocquet16")


@pytest.mark.parametrize(("model", "f_NL"), [("castro23", 0), ("tinker08", 300)])
def test_many_haloes_at_once_are_as_a_few_at_a_time(cosmo, model, f_NL):
    rng = np.random.default_rng(0)
    mass, z = 10 ** rng.uniform(12, 15, 5000), rng.uniform(0, 2, 5000)
    at_once, few = (
        mass_function.dn_dlnM(cosmo, mass[:size], z[:size], "500c", f_NL, model=model)
        for size in (5000, 500)
    )
    assert_allclose(at_once[:500], few, rtol=3e-3)
