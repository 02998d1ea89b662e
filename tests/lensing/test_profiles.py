import numpy as np
import pytest
from astropy import units
from numpy.testing import assert_allclose
from scipy.integrate import quad, simpson
from scipy.interpolate import CubicSpline

from cobaya_cmemu import InputError, nfw

from oracles import brute_force, ccl
from support import FIDUCIAL

RADIUS = np.geomspace(0.02, 20, 15)


@pytest.mark.parametrize("mdef", ["200c", "500c", "200m", "vir"])
@pytest.mark.parametrize(("mass", "c", "z"), [(1e15, 3.5, 0.3), (3e13, 8.0, 1.2)])
def test_profiles_agree_with_ccl(cosmo, mdef, mass, c, z):
    ours = [f(RADIUS, mass, c, z, cosmo, mdef) for f in (nfw.surface_density, nfw.delta_sigma)]
    assert_allclose(
        ours, ccl.surface_densities(ccl.cosmology(**FIDUCIAL), RADIUS, mass, c, z, mdef), rtol=2e-4
    )


def test_shears_agree_with_ccl(cosmo):
    halo = RADIUS[4:], 1e15, 4.0, 0.3
    kappa, gamma = np.multiply(
        ccl.surface_densities(ccl.cosmology(**FIDUCIAL), *halo),
        ccl.inverse_critical_density(ccl.cosmology(**FIDUCIAL), 0.3, 1.1),
    )
    assert_allclose(nfw.convergence(*halo, cosmo, 1.1), kappa, rtol=2e-4)
    assert_allclose(nfw.shear(*halo, cosmo, 1.1), gamma, rtol=2e-4)
    assert_allclose(nfw.reduced_shear(*halo, cosmo, 1.1), gamma / (1 - kappa), rtol=2e-4)


def test_reduced_shear_is_not_shear(cosmo):
    halo = 0.2, 1e15, 4, 0.3, cosmo, 1.0
    assert nfw.reduced_shear(*halo) > 1.15 * nfw.shear(*halo)


@pytest.mark.parametrize(
    "x", [1e-6, 9e-4, 1.1e-3, 1 - 6e-4, 1 - 4e-4, 1 - 1e-9, 1, 1 + 1e-12, 1 + 4e-4, 1 + 6e-4, 300]
)
def test_exact_at_the_centre_and_through_the_scale_radius(cosmo, x):
    mass, c = 1e14, 5
    scale = np.cbrt(3 * mass / (800 * np.pi * cosmo.critical_density(0))) / c
    amplitude = mass / (2 * np.pi * scale**2 * (np.log(1 + c) - c / (1 + c))) / 1e12

    def projected(y):
        return (
            amplitude
            * quad(lambda t: (1 + y * np.cosh(t)) ** -2, 0, 60, epsabs=0, epsrel=1e-11, limit=200)[
                0
            ]
        )

    sigma = projected(x)
    excess = quad(
        lambda u: 2 * np.exp(2 * u) * (projected(x * np.exp(u)) - sigma), -20, 0, epsrel=1e-9
    )[0]
    assert nfw.surface_density(x * scale, mass, c, 0, cosmo) == pytest.approx(sigma, rel=1e-8)
    assert nfw.delta_sigma(x * scale, mass, c, 0, cosmo) == pytest.approx(excess, rel=1e-7)


def test_a_source_distribution_is_the_mean_over_its_planes(cosmo):
    z_source = np.linspace(0.05, 3, 60)
    counts = z_source**2 * np.exp(-2.5 * z_source)
    halo = np.geomspace(0.4, 5, 6)[:, None], 1e15, 4, 0.5, cosmo
    for function, tolerance in ((nfw.shear, 1e-12), (nfw.reduced_shear, 2e-3)):
        by_plane = np.average(function(*halo, z_source), weights=counts, axis=1)
        assert_allclose(
            function(*halo, nfw.Sources(z_source, counts))[:, 0], by_plane, rtol=tolerance
        )


def test_sources_in_front_carry_no_shear(cosmo):
    assert not nfw.reduced_shear(1, 1e15, 4, 0.5, cosmo, [0, 0.2, 0.5]).any()
    assert nfw.shear(1, 1e15, 4, 0, cosmo, 0) == 0
    assert nfw.critical_surface_density(0.5, cosmo, 0.4) == np.inf


def _excess(radius, sigma):
    inside = CubicSpline(np.log(radius), 2 * sigma * radius**2).antiderivative()(np.log(radius))
    return inside / radius**2 + sigma[0] * (radius[0] / radius) ** 2 - sigma


@pytest.mark.parametrize(
    ("distribution", "density"),
    [("gamma", lambda y: y * np.exp(-y)), ("rayleigh", lambda y: y * np.exp(-y * y / 2))],
)
def test_miscentring_against_a_direct_convolution(cosmo, distribution, density):
    halo, scale = (1e15, 4, 0.3, cosmo), 0.25
    radius, rings = np.geomspace(2e-3, 3, 70), np.geomspace(1e-4, 8, 900)
    angle = (np.arange(300) + 0.5) * np.pi / 300
    weights = nfw.surface_density(rings, *halo) * rings**2
    sigma = []
    for r in radius:
        offset = np.sqrt(r * r + rings[:, None] ** 2 - 2 * r * rings[:, None] * np.cos(angle))
        sigma.append(
            simpson(
                weights * (density(offset / scale) / (scale * offset)).mean(axis=1), x=np.log(rings)
            )
        )
    sigma, outer = np.array(sigma), radius > 0.1
    offsets = nfw.Miscentring(1, scale, distribution)
    assert_allclose(nfw.surface_density(radius, *halo, miscentring=offsets), sigma, rtol=1e-3)
    assert_allclose(
        nfw.delta_sigma(radius, *halo, miscentring=offsets)[outer],
        _excess(radius, sigma)[outer],
        rtol=2e-3,
    )
    mixed = nfw.delta_sigma(0.3, *halo, miscentring=nfw.Miscentring(0.25, scale, distribution))
    assert mixed == pytest.approx(
        0.75 * nfw.delta_sigma(0.3, *halo) + 0.25 * nfw.delta_sigma(0.3, *halo, miscentring=offsets)
    )


@pytest.mark.parametrize(("mass", "c", "z"), [(3e14, 5, 0.5), (2e13, 8, 0)])
def test_two_halo_term_against_a_direct_projection(cosmo, mass, c, z):
    world, k = brute_force.universe(**FIDUCIAL), np.arange(1e-4, 10, 4e-4)
    power = np.exp(CubicSpline(np.log(world.k), np.log(world.power_today))(np.log(k)))
    power *= (world.sigma(mass, z) / world.sigma(mass, 0)) ** 2
    comoving = np.geomspace(0.8, 400, 200)
    x = k * comoving[:, None]
    xi = simpson(k * k * power * np.sin(x) / x * np.exp(-((k / 7) ** 4)), x=k) / (2 * np.pi**2)
    bias = (
        ccl.library()
        .halos.HaloBiasTinker10(mass_def="200m")
        ._get_bsigma(ccl.cosmology(**FIDUCIAL), world.sigma(mass, z), 1 / (1 + z))
    )
    scale = np.cbrt(3 * mass / (800 * np.pi * world.rho)) / c

    def contrast(r):
        halo = 200 / 3 * c**3 / (np.log(1 + c) - c / (1 + c)) / (r / scale * (1 + r / scale) ** 2)
        halo = halo / np.maximum(r / (c * scale), 1) ** 0.75
        return np.maximum(halo - 1, bias * np.interp(r, comoving, xi, right=0))

    radius, t = np.geomspace(1e-3, 40, 300), np.linspace(0, 14, 4000)
    r = radius[:, None] * np.cosh(t)
    sigma = 2 * world.rho * (1 + z) ** 2 / 1e12 * simpson(contrast(r) * r, x=t)
    halo, outer = (radius / (1 + z), mass, c, z, cosmo, "200m"), radius > 0.2
    for function, direct in (
        (nfw.surface_density, sigma),
        (nfw.delta_sigma, _excess(radius, sigma)),
    ):
        assert_allclose(function(*halo, two_halo=True)[outer], direct[outer], rtol=0.01)


def test_broadcasting(cosmo):
    mass, z = np.array([[1e14], [1e15]]), np.array([[0.2], [0.6]])
    extras = {"miscentring": nfw.Miscentring(0.2, [[0.1], [0.3]]), "two_halo": True}
    together = nfw.reduced_shear(RADIUS, mass, 4, z, cosmo, 1.0, **extras)
    alone = nfw.reduced_shear(
        RADIUS[3], 1e15, 4, 0.6, cosmo, 1.0, miscentring=nfw.Miscentring(0.2, 0.3), two_halo=True
    )
    assert np.isscalar(alone)
    assert together[1, 3] == pytest.approx(alone, rel=1e-12)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0, 1e14, 4, 0.3), "radius"),
        ((500 * units.kpc, 1e14, 4, 0.3), "radius has a unit"),
        ((1, 14.5, 4, 0.3), "log mass"),
        ((1, 1e14, -1, 0.3), "concentration"),
        ((1, 1e14, 4, np.nan), "z is NaN"),
    ],
)
def test_bad_input(cosmo, arguments, message):
    with pytest.raises(InputError, match=message):
        nfw.delta_sigma(*arguments, cosmo)
