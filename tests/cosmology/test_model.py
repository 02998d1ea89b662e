from dataclasses import FrozenInstanceError, replace
from functools import cache

import camb
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import hyp2f1

from cobaya_cmemu import Cosmology, InputError, OutOfRange
from cobaya_cmemu.cosmology import spectrum_emulator

from oracles import brute_force
from support import EXOTIC, FIDUCIAL, WMAP7

MASS, Z = np.geomspace(1e13, 1e16, 13)[:, None], np.array([0, 0.13, 0.7, 1.45, 2])
PHANTOM = {
    "H0": 91.0,
    "ombh2": 0.0195,
    "omch2": 0.18,
    "ns": 0.87,
    "sigma8": 1.1,
    "w": -1.9,
    "mnu": 0.06,
}
EARLY_DARK_ENERGY = FIDUCIAL | {"H0": 88.0, "omch2": 0.08, "w": -0.53, "wa": 0.48, "mnu": 0.1}


@cache
def from_camb(**parameters):
    return Cosmology.from_camb(**parameters)


@pytest.mark.parametrize("make", [from_camb, Cosmology.emulated])
def test_sigma_has_the_reference_values(make):
    assert_allclose(make(**WMAP7).sigma([1e13, 1e14, 1e15]), [1.4901, 0.9687, 0.5701], rtol=3e-4)


@pytest.mark.parametrize(
    ("make", "parameters", "tolerance"),
    [
        (from_camb, WMAP7, 1e-4),
        (from_camb, EXOTIC, 1e-4),
        (Cosmology.emulated, EXOTIC, 5e-4),
        (Cosmology.emulated, PHANTOM, 3e-4),
        (Cosmology.emulated, EARLY_DARK_ENERGY, 1e-3),
    ],
)
def test_against_brute_force(make, parameters, tolerance):
    ours, world = make(**parameters), brute_force.universe(**parameters)
    assert_allclose(ours.sigma(MASS, Z), world.sigma(MASS, Z), rtol=tolerance)
    assert_allclose(ours.sigma_slope(MASS, Z), world.slope(MASS, Z), rtol=1e-3)
    z = np.geomspace(1e-3, 20, 40)
    assert_allclose(ours.hubble(z), world.results.hubble_parameter(z), rtol=1e-4)
    assert_allclose(
        ours.angular_diameter_distance(z), world.results.angular_diameter_distance(z), rtol=5e-5
    )
    assert_allclose(ours.volume_element(z), world.volume_element(z), rtol=2e-4)
    inside = (world.k > 1e-3) & (world.k < 4)
    assert_allclose(ours.power(world.k[inside]), world.power_today[inside], rtol=0.02)


def test_early_galaxies_against_camb():
    world = brute_force.universe(**WMAP7, z_max=20, k_max=150)
    radius = np.cbrt(3 * np.array([1e8, 1e9, 1e11]) / (4 * np.pi * world.rho))
    theirs = world.results.get_sigmaR(
        radius, var1="delta_nonu", var2="delta_nonu", hubble_units=False
    )
    theirs *= WMAP7["sigma8"] / world.results.get_sigma8_0()
    assert_allclose(
        from_camb(**WMAP7).sigma([1e8, 1e9, 1e11], [[20], [0]]), theirs[[0, -1]], rtol=2e-3
    )


def test_growth_is_that_of_wcdm():
    omega, w = 0.2796, -0.7
    cosmo = Cosmology.emulated(**FIDUCIAL | {"omch2": omega * 0.49 - 0.022, "w": w})
    a = np.array([1, 0.5, 0.25])
    exact = a * hyp2f1(
        -1 / (3 * w), (w - 1) / (2 * w), 1 - 5 / (6 * w), (1 - 1 / omega) * a ** (-3 * w)
    )
    assert_allclose(cosmo.growth(1 / a - 1), exact / exact[0], rtol=1e-3)
    assert cosmo.growth(1) == pytest.approx(0.6452, abs=3e-4)


def test_power_grows_like_sigma_squared(cosmo):
    assert cosmo.power(0.2, 0.9) / cosmo.power(0.2) == pytest.approx(
        cosmo.growth(0.9) ** 2, rel=1e-3
    )


def test_scalars_give_scalars_and_equal_lengths_pair_up(cosmo):
    assert all(
        np.isscalar(x) for x in (cosmo.sigma(1e14, 0), cosmo.growth(1), cosmo.comoving_distance(0))
    )
    mass, z = [1e13, 1e14, 1e15], [0, 1, 2]
    assert_allclose(cosmo.sigma(mass, z), np.diag(cosmo.sigma(np.c_[mass], z)))
    assert cosmo.sigma([], 0).shape == (0,)


def test_is_immutable(cosmo):
    with pytest.raises(FrozenInstanceError):
        cosmo.sigma8 = 1
    with pytest.raises(ValueError, match="read-only"):
        cosmo._tables.power.fill(0)
    with pytest.raises((TypeError, ValueError), match="tables_of_these_parameters"):
        replace(cosmo, sigma8=1)


@pytest.mark.parametrize(
    ("mass", "z", "message"),
    [
        (14.5, 0, "log mass"),
        (1e7, 0, r"1e\+08 to 1e\+17"),
        (1e14, 20.1, "z = 20.1"),
        (1e14, -0.1, "z = -0.1"),
        (np.nan, 0, "NaN"),
    ],
)
def test_nothing_is_extrapolated(cosmo, mass, z, message):
    with pytest.raises(InputError, match=message):
        cosmo.sigma(mass, z)


@pytest.mark.parametrize("make", [Cosmology.from_camb, Cosmology.emulated])
@pytest.mark.parametrize(
    "bad",
    [
        {"sigma8": 0},
        {"sigma8": -0.8},
        {"omch2": 0},
        {"omch2": np.nan},
        {"ombh2": 0.001},
        {"H0": 0.7},
        {"wa": 0.5, "w": -0.5},
        {"ns": "high"},
    ],
)
def test_what_would_crash_camb_is_refused(make, bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        make(**FIDUCIAL | bad)


@pytest.mark.parametrize(
    ("name", "bounds", "others"),
    [
        ("H0", (45, 110), {}),
        ("ombh2", (0.019, 0.026), {}),
        ("omch2", (0.05, 0.26), {}),
        ("ns", (0.85, 1.1), {}),
        ("w", (-2.5, 0.3), {"wa": -1}),
        ("wa", (-3, 1), {"w": -1.2}),
        ("mnu", (0, 0.4), {}),
    ],
)
def test_the_emulator_reaches_its_bounds_and_no_further(name, bounds, others):
    for bound, outwards in zip(bounds, (-1e-4, 1e-4), strict=True):
        assert 0.2 < Cosmology.emulated(**FIDUCIAL | others | {name: bound}).sigma(1e14) < 2
        with pytest.raises(OutOfRange, match=name):
            Cosmology.emulated(**FIDUCIAL | others | {name: bound + outwards})
    with pytest.raises(OutOfRange, match=r"omegam = 1\.3"):
        Cosmology.emulated(**FIDUCIAL | {"H0": 45, "omch2": 0.25})


CMB = {"ombh2": 0.0224, "omch2": 0.12, "ns": 0.965, "As": 2.1e-9}


@pytest.mark.parametrize(
    ("make", "given"),
    [
        (Cosmology.emulated, {"cosmomc_theta": 0.010409}),
        (Cosmology.emulated, {"thetastar": 0.0104, "w": -1.9, "wa": 0.8, "mnu": 0.3}),
        (Cosmology.emulated, {"cosmomc_theta": 0.0106, "w": -0.4, "wa": -2.5, "omch2": 0.16}),
        (Cosmology.emulated, {"H0": 52, "w": -0.5, "wa": 0.15, "mnu": 0}),
        (Cosmology.from_camb, {"thetastar": 0.0104, "w": -0.8}),
    ],
)
def test_from_the_cmbs_parameters_against_camb(make, given):
    ours, z = make(**CMB | given), np.array([2.9, 1.5, 0.57, 0.1, 0])
    settings = camb.set_params(
        **CMB | given, theta_H0_range=(30, 130), dark_energy_model="ppf", WantCls=False
    )
    # CAMB's own sigma8 integral needs these extra wavenumbers to converge.
    settings.set_matter_power(redshifts=z, kmax=5, k_per_logint=30, silent=True)
    theirs = camb.get_results(settings)
    derived = theirs.get_derived_params()
    assert_allclose([ours.H0, ours.rdrag], [theirs.Params.H0, derived["rdrag"]], rtol=1e-4)
    assert_allclose(
        [ours.cosmomc_theta, 100 * ours.thetastar],
        [theirs.cosmomc_theta(), derived["thetastar"]],
        rtol=2e-5,
    )
    assert_allclose(
        [ours.sigma8, *ours.sigma8_z(z)], theirs.get_sigma8()[[-1, *range(5)]], rtol=4e-4
    )
    assert_allclose(ours.fsigma8(z), theirs.get_fsigma8(), rtol=3e-3)


def test_each_way_of_giving_a_cosmology_leads_back_to_the_others():
    first = Cosmology.emulated(**EXOTIC)
    shared = {name: EXOTIC[name] for name in EXOTIC.keys() - {"H0", "sigma8"}}
    for angle in ("cosmomc_theta", "thetastar"):
        again = Cosmology.emulated(**shared, As=first.As, **{angle: getattr(first, angle)})
        assert_allclose([again.H0, again.sigma8], [64, 0.86], rtol=1e-6)


@pytest.mark.parametrize("make", [Cosmology.from_camb, Cosmology.emulated])
@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "Add H0 or cosmomc_theta or thetastar"),
        ({"H0": 70, "thetastar": 0.0104}, "H0 and thetastar set the same"),
        ({"H0": 70, "sigma8": 0.8}, "sigma8 and As set the same"),
        ({"cosmomc_theta": 1.04}, "not 100 times that"),
        ({"H0": 70, "As": 3.04}, "not its logarithm"),
        ({"H0": 70, "w0": -1}, "Did you mean w"),
        ({"cosmomc_theta": 0.005}, "H0"),
    ],
)
def test_slips_in_the_parameters_are_named(make, given, message):
    with pytest.raises(InputError, match=message):
        make(**CMB | given)


def test_the_shipped_data_leave_the_wheel_under_5_megabytes():
    assert sum(each.stat().st_size for each in spectrum_emulator.FILE.parent.iterdir()) < 4e6
