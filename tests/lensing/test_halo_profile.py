"""A profile that gives only its density must work wherever NFW does."""

import pickle
from dataclasses import dataclass, replace

import numpy as np
import pytest
from colossus.halo.profile_einasto import EinastoProfile
from numpy.testing import assert_allclose
from scipy.integrate import quad

from cobaya_cmemu import InputError
from cobaya_cmemu.concentration.mass_definitions import mass_definition
from cobaya_cmemu.lensing.goodness import summarise
from cobaya_cmemu.lensing.halo import projected
from cobaya_cmemu.lensing.halo_profile import HaloProfile
from cobaya_cmemu.lensing.miscentring import Miscentring
from cobaya_cmemu.lensing.nfw_profile import Nfw
from cobaya_cmemu.lensing.profiles import Profile, ProfileSet
from cobaya_cmemu.lensing.shear_likelihood import ShearLikelihood, ShearParameters, ShearPoint
from cobaya_cmemu.lensing.sources import Sources

from oracles import ccl, projection
from support import FIDUCIAL

MASS, C, Z = 6e14, 4.0, 0.3


@dataclass(frozen=True)
class Einasto(HaloProfile):
    alpha: float = 0.25

    def density(self, x):
        return np.exp(-2 / self.alpha * (x**self.alpha - 1))


class PlainNfw(HaloProfile):
    def density(self, x):
        return 1 / (x * (1 + x) ** 2)


@dataclass(frozen=True)
class Formula(HaloProfile):
    function: object

    def density(self, x):
        return self.function(x)


def ours(profile, radius, cosmo, mdef="200c", miscentring=None, two_halo=False, mass=MASS):
    """Sigma and Delta Sigma in Msun / Mpc^2."""
    halo = np.log(mass), np.array(C), np.array(Z), cosmo, mass_definition(mdef)
    return 1e12 * np.array(projected(profile, radius, *halo, miscentring, two_halo))


def direct(profile, overdensity=200, mass=MASS):
    critical = ccl.library().rho_x(ccl.cosmology(**FIDUCIAL), 1 / (1 + Z), "critical")
    return projection.halo(profile.density, mass, C, overdensity * critical)


def test_the_density_of_nfw_is_enough_to_reproduce_its_closed_forms():
    x, plain = np.geomspace(1e-4, 1e4, 201), PlainNfw()
    for method in ("density", "enclosed_mass", "projected", "transform"):
        assert_allclose(getattr(plain, method)(x), getattr(Nfw(), method)(x), rtol=3e-4)
    change = np.log([[0.5], [4], [30]]), np.array([-2, -0.3, 0, 1.5])
    assert_allclose(plain.ln_mass_ratio(*change), Nfw().ln_mass_ratio(*change), atol=1e-5)


@pytest.mark.parametrize("scale", [1e-4, 0.01, 0.3, 3])
def test_the_density_of_nfw_is_enough_with_offsets_and_surroundings(cosmo, scale):
    arguments = np.geomspace(0.01, 30, 40), cosmo, "500c", Miscentring(0.9, scale), True
    assert_allclose(ours(PlainNfw(), *arguments), ours(Nfw(), *arguments), rtol=1e-3)


@pytest.mark.parametrize("alpha", [0.15, 0.3])
def test_einasto_agrees_with_colossus(alpha):
    x, profile = np.geomspace(0.01, 40, 12), Einasto(alpha)
    theirs = EinastoProfile(rhos=1.0, rs=1.0, alpha=alpha)
    mass, sigma = theirs.enclosedMass(x), theirs.surfaceDensity(x, interpolate=False)
    assert_allclose(4 * np.pi * profile.enclosed_mass(x), mass, rtol=1e-4)
    assert_allclose(2 * profile.projected(x)[0], sigma, rtol=1e-3)


@pytest.mark.parametrize("y", [0.01, 0.5, 3, 40])
def test_the_transform_of_einasto(y):
    integral = quad(lambda x: x * Einasto().density(x), 0, 3000, weight="sin", wvar=y, limit=500)
    assert Einasto().transform(y) == pytest.approx(integral[0] / y, rel=1e-4)


def test_an_isothermal_sphere_has_its_known_forms():
    x, profile = np.geomspace(1e-3, 1e3, 13), Formula(lambda x: x**-2.0)
    assert_allclose(profile.enclosed_mass(x), x, rtol=1e-4)
    assert_allclose(profile.projected(x), [np.pi / (2 * x)] * 2, rtol=1e-4)


def test_the_tables_are_level_past_their_ends():
    masses = Einasto().enclosed_mass(np.array([1e-30, 1e-12, 1e6, np.inf]))
    assert 0 < masses[0] == masses[1]
    assert masses[2] == pytest.approx(masses[3])
    assert_allclose(PlainNfw().projected(np.array([1e-300])), PlainNfw().projected(np.exp([-20.0])))


def test_the_transform_of_nfw_is_exact_where_its_series_takes_over():
    for y in (290.0, 310.0):
        integral = quad(lambda x: (1 + x) ** -2, 0, np.inf, weight="sin", wvar=y, epsabs=1e-11)
        assert Nfw().transform(y) == pytest.approx(integral[0] / y, rel=1e-7, abs=0)


def test_a_miscentred_core_is_finite_at_every_radius_and_offset():
    x, scale = np.geomspace(1e-7, 1e3, 200), np.geomspace(1e-5, 100, 50)[:, None]
    cored = Formula(lambda x: np.exp(-x * x))
    assert np.isfinite(Miscentring(1, scale).shapes(x, 1.0, cored)).all()


def test_far_outside_the_offsets_nfw_has_its_centred_sigma():
    x = np.geomspace(30, 3000, 20)
    assert_allclose(Miscentring(1, 1e-3).shapes(x, 1.0)[0], Nfw().projected(x)[0], rtol=2e-5)


def test_a_change_of_mass_definition_follows_the_profile():
    density = projection.halo(Einasto().density, MASS, C, 5e13)
    for ratio in (0.1, 2.5):
        expected = np.log(projection.mass_at(density, ratio * 5e13) / MASS)
        found = Einasto().ln_mass_ratio(np.log(C), np.log(ratio))
        assert found == pytest.approx(expected, abs=1e-4)


def test_centred_einasto_against_a_direct_projection(cosmo):
    radius = np.geomspace(1e-5, 10, 300)
    sigma, outer = projection.sigma(direct(Einasto()), radius), radius > 0.01
    expected = np.array([sigma, projection.delta_sigma(radius, sigma)])
    assert_allclose(ours(Einasto(), radius[outer], cosmo), expected[:, outer], rtol=1e-3)


@pytest.mark.parametrize(
    ("profile", "distribution"),
    [
        (Einasto(), "gamma"),
        (Einasto(), "rayleigh"),
        (Formula(lambda x: (1 + x * x) ** -1.5), "gamma"),
        (Formula(lambda x: Nfw().density(x) / (1 + (x / 10) ** 2) ** 2), "rayleigh"),
    ],
    ids=["einasto-gamma", "einasto-rayleigh", "cored", "truncated"],
)
def test_miscentred_haloes_against_a_direct_convolution(cosmo, profile, distribution):
    radius = np.geomspace(2e-3, 3, 70)
    sigma, outer = (
        projection.offset_sigma(direct(profile), radius, 0.25, distribution),
        radius > 0.1,
    )
    found = ours(profile, radius, cosmo, miscentring=Miscentring(1, 0.25, distribution))
    assert_allclose(found[0], sigma, rtol=1e-3)
    assert_allclose(found[1, outer], projection.delta_sigma(radius, sigma)[outer], rtol=2e-3)


@pytest.mark.parametrize("alpha", [0.15, 0.5])
def test_far_outside_the_offsets_a_fading_halo_looks_centred(cosmo, alpha):
    radius, profile = np.geomspace(1, 300, 50), Einasto(alpha)
    centred = ours(profile, radius, cosmo)
    offset = ours(profile, radius, cosmo, miscentring=Miscentring(1, 0.003))
    assert (np.abs(offset - centred) < 1e-3 * centred[1]).all()


def test_einasto_with_its_surroundings_against_a_direct_projection(cosmo):
    radius = np.geomspace(1e-3, 30, 300)
    density = projection.with_surroundings(direct(Einasto(), 2500), Z, FIDUCIAL)
    sigma, outer = projection.sigma(density, radius), radius > 0.2
    expected = np.array([sigma, projection.delta_sigma(radius, sigma)])
    found = ours(Einasto(), radius[outer], cosmo, "2500c", two_halo=True)
    assert_allclose(found, expected[:, outer], rtol=0.01)


@pytest.fixture(scope="module")
def stack():
    """A likelihood whose data are the noiseless shear of Einasto haloes, 30% of them offset."""
    radius, density = np.geomspace(2e-3, 3, 70), direct(Einasto())
    sigma = 0.7 * projection.sigma(density, radius)
    sigma += 0.3 * projection.offset_sigma(density, radius, 0.25, "gamma")
    background = ccl.cosmology(**FIDUCIAL)
    strength = ccl.inverse_critical_density(background, Z, 1.0) / 1e12
    shear = (strength * projection.delta_sigma(radius, sigma) / (1 - strength * sigma))[42::3]
    distance = ccl.library().angular_diameter_distance(background, 1 / (1 + Z))
    measured = radius[42::3] / distance, shear, np.diag((0.01 * shear) ** 2)
    return ShearLikelihood(
        ProfileSet.pack([Profile("stack", Z, *measured, "test", Sources([1.0], [1]))]),
        "200c",
        miscentring_angle=np.array([0.25 / distance]),
        fixed_concentration=C,
        halo_profile=Einasto(),
    )


OFFSET = ShearParameters(miscentred_fraction=0.3)


def test_a_fit_finds_the_mass_and_concentration_of_einasto_haloes(cosmo, stack):
    found = replace(stack, free_concentration=True).fit(cosmo, OFFSET).posteriors
    assert np.exp(found.ln_mass) == pytest.approx(MASS, rel=3e-3)
    assert found.concentration == pytest.approx(C, rel=3e-3)


def test_the_checks_use_the_profile(cosmo, stack):
    points = [ShearPoint(cosmo, OFFSET)]
    (row,) = summarise(stack, points).clusters
    assert row["chi2"] < 0.05
    assert 10 ** row["log10M_lensing"] == pytest.approx(MASS, rel=3e-3)
    assert summarise(replace(stack, halo_profile=Nfw()), points).clusters[0]["chi2"] > 30


def test_mocks_use_the_profile(cosmo, stack):
    (data,) = stack.profiles.profiles
    exact = ProfileSet.pack([replace(data, covariance=1e-8 * data.covariance)])
    rng, log10M = np.random.default_rng(0), {0: np.log10(MASS)}
    (mock,) = replace(stack, profiles=exact).mock(ShearPoint(cosmo, OFFSET, log10M=log10M), rng)
    assert_allclose(mock.signal, data.signal, rtol=2e-3)


def test_mass_noise_follows_the_slope_of_the_profile(cosmo, stack):
    noisy = stack.with_mass_noise(5e13, cosmo)
    assert noisy.halo_profile == Einasto()
    # The slope is taken at the default parameters, which have no miscentring.
    mass = np.exp(stack.fit(cosmo, ShearParameters()).posteriors.lensing_ln_mass[0])
    radius = np.geomspace(2e-3, 3, 70)
    strength = ccl.inverse_critical_density(ccl.cosmology(**FIDUCIAL), Z, 1.0) / 1e12

    def shear(mass):
        kappa = strength * projection.sigma(direct(Einasto(), mass=mass), radius)
        return (projection.delta_sigma(radius, kappa) / (1 - kappa))[42::3]

    change = 5e13 * (shear(1.01 * mass) - shear(0.99 * mass)) / (0.02 * mass)
    added = noisy.profiles.profiles[0].covariance - stack.profiles.profiles[0].covariance
    assert_allclose(added, np.outer(change, change), rtol=3e-3)


def test_profiles_are_values_that_can_be_hashed_and_pickled(cosmo, stack):
    assert len({Einasto(0.2), Einasto(0.2), Einasto(0.3), Nfw(), Nfw(), PlainNfw()}) == 4
    before = stack.fit(cosmo, OFFSET).ln_likelihood
    assert pickle.loads(pickle.dumps(stack)).fit(cosmo, OFFSET).ln_likelihood == before


@pytest.mark.parametrize(
    ("density", "message"),
    [
        (lambda x: 1.0, "at each radius"),
        (lambda x: np.where(x < 5, 1 / x, np.nan), "finite"),
        (lambda x: Nfw().density(x) - 1e-3, "not negative"),
        (lambda x: x * np.exp(-x), "must not rise"),
        (lambda x: x**-3.0, "does not converge"),
        (lambda x: Nfw().density(x) + 1e-3, "does not converge"),
        (lambda x: Nfw().density(x) * (x < 4), "sharp edge"),
        (lambda x: Nfw().density(x) * (x < 100), "sharp edge"),
        (np.zeros_like, "does not converge"),
    ],
)
def test_a_density_that_is_not_a_halo_is_refused(density, message):
    with pytest.raises(InputError, match=message):
        Formula(density).projected(np.ones(1))


def test_a_profile_that_would_silently_be_another_is_refused(stack):
    with pytest.raises(TypeError, match="Subclass HaloProfile"):
        type("Truncated", (Nfw,), {})
    with pytest.raises(TypeError, match="frozen dataclass"):
        type("Mutable", (HaloProfile,), {"__init__": lambda self, alpha: None})
    with pytest.raises(InputError, match="halo_profile must be an instance"):
        replace(stack, halo_profile=Einasto)
