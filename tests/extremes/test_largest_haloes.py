import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.integrate import simpson

from cobaya_cmemu import Cosmology, InputError, OutOfRange, extremes
from cobaya_cmemu.figures.harrison_coles import cosmology, sphere

from oracles import brute_force
from oracles.mocks import MockSky
from support import FIDUCIAL, PAPER, WMAP7

COSMO = Cosmology.emulated(**FIDUCIAL)


@pytest.mark.parametrize(
    ("radius", "f_NL", "quantiles"),
    [
        (20, 0, [0.509, 1.487, 6.17]),
        (20, 300, [0.513, 1.552, 6.86]),
        (100, 0, [8.50, 14.37, 29.3]),
        (100, 300, [9.58, 16.56, 34.5]),
    ],
)
def test_box_quantiles_have_the_reference_values(radius, f_NL, quantiles):
    for cosmo in (cosmology(), Cosmology.emulated(**WMAP7)):
        assert_allclose(
            extremes.in_box(cosmo, sphere(radius), 0, f_NL=f_NL, **PAPER).ppf([0.05, 0.5, 0.95])
            / 1e14,
            quantiles,
            rtol=3e-3,
        )


@pytest.mark.parametrize("k", [1, 3])
def test_the_exact_distribution_against_1e4_mock_catalogues(k):
    distribution = extremes.in_box(COSMO, 1e6, 0.5, 100, k)
    assert (
        stats.kstest(extremes.mock_maxima(distribution, 10_000, seed=k), distribution.cdf).pvalue
        > 0.01
    )


def test_mock_catalogues_are_poisson():
    distribution = extremes.in_box(COSMO, 1e7, 0)
    centres, counts = extremes.mock_catalogues(
        distribution, 4000, mass_min=1e14, bin_width=0.05, seed=0
    )
    totals, grid = counts.sum(axis=1), np.geomspace(1e14, 1e16, 400)
    expected = 1e7 * simpson(brute_force.universe(**FIDUCIAL).dn_dlnM(grid, 0), x=np.log(grid))
    assert centres[0] == pytest.approx(1e14 * 10**0.025)
    assert totals.mean() == pytest.approx(expected, rel=0.01)
    assert totals.var() == pytest.approx(expected, rel=0.08)


@pytest.mark.parametrize(("k", "scatter"), [(1, 0.0), (4, 0.25)])
def test_the_light_cone_against_haloes_drawn_one_by_one(k, scatter):
    sky, rng = (
        MockSky(brute_force.universe(**FIDUCIAL), (0.3, 1.0), 100, 1e14, 150),
        np.random.default_rng(k),
    )
    drawn = [np.sort(sky.draw(rng, scatter)[1])[-k] for _ in range(4000)]
    distribution = extremes.on_light_cone(COSMO, 0.3, 1.0, 100, 150, k, scatter=scatter)
    assert stats.kstest(drawn, distribution.cdf).pvalue > 0.01


@given(
    st.floats(5, 19),
    st.floats(0, 3),
    st.floats(-200, 500),
    st.sampled_from([1, 5]),
    st.sampled_from(["vir", "500c"]),
)
def test_the_density_integrates_to_one(log_volume, z, f_NL, k, mdef):
    distribution = extremes.in_box(COSMO, 10**log_volume, z, f_NL, k, mdef=mdef)
    ln_mass = np.linspace(np.log(distribution.ppf(1e-10)), np.log(distribution.isf(1e-10)), 20_001)
    assert simpson(distribution.pdf(np.exp(ln_mass)) * np.exp(ln_mass), x=ln_mass) == pytest.approx(
        1, abs=1e-3
    )
    assert distribution.cdf(distribution.ppf(0.3)) == pytest.approx(0.3, abs=1e-6)


def test_the_far_tail_is_finite_and_right():
    smooth = FIDUCIAL | {"sigma8": 0.6}
    world, distribution = (
        brute_force.universe(**smooth),
        extremes.in_box(Cosmology.emulated(**smooth), 1e9, 3),
    )
    mass = distribution.isf(1e-300)
    grid = np.geomspace(mass, 1.2 * mass, 2000)
    assert distribution.logsf(mass) == pytest.approx(np.log(1e-300))
    assert np.log(simpson(1e9 * world.dn_dlnM(grid, 3), x=np.log(grid))) == pytest.approx(
        np.log(1e-300), rel=1e-3
    )
    assert -np.inf < distribution.logsf(1e17) < -750


def test_it_behaves_like_scipy_outside_its_support():
    distribution = extremes.in_box(COSMO, 1e7, 0)
    assert distribution.cdf([0, 1e9, 1e18, np.inf]).tolist() == [0, 0, 1, 1]
    assert distribution.pdf([0, 1e9, 1e18]).tolist() == [0, 0, 0]
    assert np.isscalar(distribution.rvs(random_state=0))
    assert distribution.rvs((2, 3), random_state=0).shape == (2, 3)
    with pytest.raises(InputError, match="log mass"):
        distribution.cdf(14.5)


def test_early_galaxies():
    world = brute_force.universe(**WMAP7, z_max=20, k_max=150)
    halo = extremes.in_box(cosmology(), 1e9, 12).median()
    grid = np.geomspace(halo, 100 * halo, 500)
    assert 1e9 * simpson(world.dn_dlnM(grid, 12), x=np.log(grid)) == pytest.approx(
        np.log(2), rel=0.01
    )
    haloes, stars = (
        extremes.on_light_cone(cosmology(), 18, 20, 0.01, stellar_fraction=f).median()
        for f in (None, 0.1)
    )
    assert 1e8 < haloes < 1e10
    assert stars == pytest.approx(haloes * 0.1 * 0.02255 / 0.13485)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: extremes.in_box(COSMO, 0, 0), "volume must be"),
        (lambda: extremes.in_box(COSMO, -1, 0), "volume must be"),
        (lambda: extremes.in_box(COSMO, 0.01, 0), "too small to hold"),
        (lambda: extremes.on_light_cone(COSMO, 0, 1, 50_000), "no larger than the sky"),
        (lambda: extremes.on_light_cone(COSMO, 1, 1), "no volume"),
        (lambda: extremes.on_light_cone(COSMO, 1, 21), "z_max = 21"),
        (lambda: extremes.on_light_cone(COSMO, 0, 0.001, 1, k=50), "too small to hold k = 50"),
        (lambda: extremes.in_box(COSMO, 1e9, 0, non_gaussianity="mvj"), "diverges"),
        (lambda: extremes.in_box(COSMO, 1e9, 0, stellar_fraction=2), "stellar_fraction"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_concentration_model_is_not_extrapolated():
    assert (
        extremes.in_box(COSMO, 1e5, 1.5, mdef="200c", concentration_model="duffy08").median() > 1e13
    )
    with pytest.raises(OutOfRange, match="outside the range"):
        extremes.in_box(COSMO, 1e10, 0, mdef="200c", concentration_model="duffy08")
