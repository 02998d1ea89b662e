"""Slow, plain calculations straight from CAMB. They import nothing from our packages."""

from functools import cache, partial

import camb
import numpy as np
from scipy.integrate import simpson
from scipy.interpolate import CubicSpline, RectBivariateSpline, interp1d
from scipy.special import gamma, ndtr
from scipy.stats import norm

RHO_CRITICAL = 2.77536627e11

TINKER = [
    [200, 300, 400, 600, 800, 1200, 1600, 2400, 3200],
    [0.1858659, 0.1995973, 0.2115659, 0.2184113, 0.2480968, 0.2546053, 0.26, 0.26, 0.26],
    [1.466904, 1.521782, 1.559186, 1.614585, 1.869936, 2.128056, 2.301275, 2.529241, 2.661983],
    [2.571104, 2.254217, 2.048674, 1.869559, 1.588649, 1.507134, 1.464374, 1.436827, 1.405210],
    [1.193958, 1.270316, 1.335191, 1.446266, 1.581345, 1.795050, 1.965613, 2.237466, 2.439729],
]


def sheth_tormen(sigma):
    x = 0.707 * (1.686 / sigma) ** 2
    return 0.322 * np.sqrt(2 * x / np.pi) * (1 + x**-0.3) * np.exp(-x / 2)


def castro(sigma, s, omega):
    s = np.clip(s, -1.2, -0.35)
    a = (0.7962 + 0.1449 * (s + 0.6125) ** 2) * omega**-0.0658
    p = -0.5612 - 0.4743 * (s + 0.5)
    q = (0.3688 - 0.2804 * (s + 0.5)) * omega**0.0251
    inverse_A = 2 ** (q / 2 - p - 0.5) * (2**p * gamma(q / 2) + gamma(q / 2 - p)) / np.sqrt(np.pi)
    x = a * (1.68647 * (1 + 0.0123 * np.log10(omega)) / sigma) ** 2
    return np.sqrt(2 / np.pi) * x ** (q / 2) * (1 + x**-p) * np.exp(-x / 2) / inverse_A


def tinker(sigma, z, delta):
    """With the unrounded table, cubic in ln Delta."""
    A, a, b, c = (interp1d(np.log(TINKER[0]), row, "cubic")(np.log(delta)) for row in TINKER[1:])
    A, a = A * (1 + z) ** -0.14, a * (1 + z) ** -0.06
    b = b * (1 + z) ** -(10 ** -((0.75 / np.log10(delta / 75)) ** 1.2))
    return A * ((sigma / b) ** -a + 1) * np.exp(-c / sigma**2)


def ln_lmsv(nu, k):
    with np.errstate(divide="ignore"):
        return np.log(np.maximum(1 + k / 6 * (nu**3 - 3 * nu), 0))


def ln_edgeworth(nu, k):
    """The series up to k x = 1.2, then the rational function with its slope and curvature."""
    x = np.sqrt(0.8) * nu
    last = np.minimum(k, 1.2 / x)
    series = last * (x**3 - 3 * x) / 6 - last**2 * (x**4 - 1) / 24
    slope, past = (x**3 - 3 * x) / 6 - last * (x**4 - 1) / 12, k - last
    return series + slope * past / (1 + past * (x**4 - 1) / 24 / slope)


def top_hat_sigma(k, power, radius):
    ln_k = np.linspace(np.log(k[0]), np.log(k[-1]), 6000)
    fine = np.exp(ln_k)
    dimensionless = (
        fine**3 * np.exp(CubicSpline(np.log(k), np.log(power), axis=-1)(ln_k)) / (2 * np.pi**2)
    )
    x = np.multiply.outer(fine, radius)
    return np.sqrt(
        dimensionless @ (3 * (np.sin(x) - x * np.cos(x)) / x**3) ** 2 * (ln_k[1] - ln_k[0])
    )


class Universe:
    """sigma(M, z), the background and the mass function, from a CAMB result."""

    def __init__(self, results, sigma8=None, lightest=5e9):
        self.results, params = results, results.Params
        self.h = params.H0 / 100
        self.rho = RHO_CRITICAL * (params.ombh2 + params.omch2)
        spectrum = results.get_linear_matter_power_spectrum
        k, z, power = spectrum("delta_nonu", "delta_nonu", hubble_units=False, k_hunit=False)
        if sigma8:
            total = spectrum("delta_tot", "delta_tot", hubble_units=False, k_hunit=False)[2][0]
            power = power * (sigma8 / top_hat_sigma(k, total, 8 / self.h)) ** 2
        self.k, self.power_today = k, power[0]
        self._ln_mass = ln_mass = np.linspace(np.log(lightest), np.log(1e18), 200)
        sigma = top_hat_sigma(k, power, np.cbrt(3 * np.exp(ln_mass) / (4 * np.pi * self.rho)))
        self._ln_sigma = RectBivariateSpline(np.log1p(z), ln_mass, np.log(sigma), kx=5)

    def _ln_sigma_at(self, mass, z, order):
        if np.ndim(z):
            return self._ln_sigma.ev(np.log1p(z), np.log(mass), dy=order)
        # The same spline along one redshift, which scipy evaluates several times faster.
        knots, row = self._ln_mass, self._ln_sigma(np.log1p(z), self._ln_mass)[0]
        return CubicSpline(knots, row)(np.log(mass).clip(knots[0], knots[-1]), order)[()]

    def sigma(self, mass, z):
        return np.exp(self._ln_sigma_at(mass, z, 0))

    def slope(self, mass, z):
        return self._ln_sigma_at(mass, z, 1)

    def volume_element(self, z):
        return 4 * np.pi * self.results.comoving_radial_distance(z) ** 2 / self.results.h_of_z(z)

    def omega(self, z):
        critical = RHO_CRITICAL * (self.results.hubble_parameter(np.ravel(z)) / 100) ** 2
        return self.rho * (1 + z) ** 3 / critical.reshape(np.shape(z))

    def dn_dlnM(self, mass, z, f_NL=0, model="castro23", non_gaussianity="log_edgeworth"):
        """In virial masses."""
        sigma, slope = self.sigma(mass, z), self.slope(mass, z)
        f = (
            sheth_tormen(sigma)
            if model == "sheth_tormen"
            else castro(sigma, 3 * slope, self.omega(z))
        )
        ln_ratio = {"lmsv": ln_lmsv, "log_edgeworth": ln_edgeworth}[non_gaussianity]
        return (
            -self.rho
            / mass
            * slope
            * f
            * np.exp(np.minimum(ln_ratio(1.686 / sigma, 3e-4 * f_NL), 700))
        )

    def overdensity(self, mdef, z):
        """Over the critical density."""
        omega = self.omega(z)
        if mdef == "vir":
            return 18 * np.pi**2 + 82 * (omega - 1) - 39 * (omega - 1) ** 2
        return float(mdef[:-1]) * (omega if mdef[-1] == "m" else 1)

    def ln_virial_mass(self, z, mdef, c200c):
        """As a spline in ln M of any definition, for NFW haloes with c200c(M200c, z)."""
        m200 = np.geomspace(1e11, 1e17, 120)
        if mdef == "vir":
            return CubicSpline(np.log(m200), np.log(m200))
        c = c200c(m200, z)
        ratios = np.reshape([self.overdensity(each, z) / 200 for each in (mdef, "vir")], (2, 1))
        return CubicSpline(*np.log(m200 * nfw_mass_ratio(c, ratios)))

    def per_ln_mass(self, ln_mass, z, mdef, c200c, f_NL=0, **models):
        """dn/dln M in any definition, at one z."""
        to_virial = self.ln_virial_mass(z, mdef, c200c)
        return self.dn_dlnM(np.exp(to_virial(ln_mass)), z, f_NL, **models) * to_virial(ln_mass, 1)


def nfw_mass_ratio(c, density_ratio):
    """By bisection for the radius whose mean density is `density_ratio` times that inside c."""

    def mass(y):
        return np.log(1 + y) - y / (1 + y)

    low, high, wanted = c * 0.01, c * 100, density_ratio * mass(c) / c**3
    for _ in range(50):
        y = np.sqrt(low * high)
        too_dense = mass(y) / y**3 > wanted
        low, high = np.where(too_dense, y, low), np.where(too_dense, high, y)
    return mass(y) / mass(c)


@cache
def universe(sigma8, z_max=3.2, k_max=10, lightest=5e9, **parameters):
    settings = camb.set_params(**parameters, dark_energy_model="ppf", WantCls=False)
    settings.set_matter_power(redshifts=np.geomspace(1 + z_max, 1, 21) - 1, kmax=k_max, silent=True)
    return Universe(camb.get_results(settings), sigma8, lightest)


def extremes_ln_likelihood(
    world,
    c200c,
    *,
    mass,
    z,
    width,
    z_edges,
    area_deg2,
    mdef,
    f_NL=0,
    mass_bias=1,
    scatter=None,
    lightest=1e11,
    **models,
):
    """ln L and Lambda for one window whose clusters are all scored, on dense grids."""
    sky = area_deg2 / (4 * np.pi * (180 / np.pi) ** 2)
    ln_mass = np.linspace(np.log(lightest), np.log(3e16), 12001)
    observed, k = np.log(mass / mass_bias), len(mass)

    def intensity(redshift):
        return (
            sky
            * world.volume_element(redshift)
            * world.per_ln_mass(ln_mass, redshift, mdef, c200c, f_NL, **models)
        )

    terms = [
        simpson(
            intensity(zi) * np.exp(-(((xi - ln_mass) / si) ** 2) / 2) / (si * np.sqrt(2 * np.pi)),
            x=ln_mass,
        )
        for xi, zi, si in zip(observed, z, width, strict=True)
    ]
    redshifts = np.linspace(*z_edges, 81)
    per_ln_mass = simpson([intensity(each) for each in redshifts], x=redshifts, axis=0)
    blurred = ndtr((ln_mass - observed.min()) / (scatter or np.sqrt(np.mean(np.square(width)))))
    expected, total = simpson(per_ln_mass * blurred, x=ln_mass), simpson(per_ln_mass, x=ln_mass)
    ln_like = (
        np.log(terms).sum()
        + np.log1p(-np.arange(k) / total).sum()
        + (total - k) * np.log1p(-expected / total)
    )
    return ln_like, expected


def tinker_500c(world, ln_mass, z):
    mass = np.exp(ln_mass)
    f = tinker(world.sigma(mass, z), z, 500 / world.omega(z))
    return -world.rho / mass * world.slope(mass, z) * f


def haloes_by_signal(world, per_ln_mass, relation, redshifts):
    """ln of the haloes per square degree, z and y = ln(zeta / depth), as a spline in z and y."""
    A, B, C, D = relation
    ln_mass = np.linspace(np.log(1e13), np.log(3e16), 1500)
    y, hubble = np.linspace(0, 6, 601), world.results.hubble_parameter
    table = []
    for z in redshifts:
        mean = np.log(A * (np.exp(ln_mass) * world.h / 3e14) ** B * (hubble(z) / hubble(0.6)) ** C)
        kernel = np.exp(-(((y[:, None] - mean) / D) ** 2) / 2) / (D * np.sqrt(2 * np.pi))
        haloes = world.volume_element(z) / 41252.96 * per_ln_mass(ln_mass, z)
        table.append(np.log(kernel @ haloes * (ln_mass[1] - ln_mass[0]) + 1e-200))
    return RectBivariateSpline(redshifts, y, table)


def detections_ln_likelihood(
    world,
    per_ln_mass,
    relation,
    rows,
    fields,
    threshold,
    z_edges,
    z_scatter=0,
    z_limit=3,
    confirmed=np.ones_like,
):
    """ln L and Lambda of a survey like SPT's, with Poisson counts, on dense grids.

    `per_ln_mass` gives dn/dln M500c at one z. `rows` holds (xi, z, z_err, z_limit, field) for each
    candidate, and `fields` holds (area, depth, alpha, beta) for each field. Errors grow as 1 + z,
    and are `z_scatter` (1 + z) for unlisted clusters. Clusters are confirmed up to `z_limit`,
    with the chance `confirmed(z)`.
    """
    spline = haloes_by_signal(world, per_ln_mass, relation, np.geomspace(0.01, 3, 130))
    ln_zeta, (low, high) = np.linspace(np.log(2), 5.5, 1201), z_edges
    mean_xi, expected, total = np.sqrt(np.exp(2 * ln_zeta) + 3), 0, 0

    def over_zeta(z, depth, weight):
        return simpson(np.exp(spline(z, ln_zeta - np.log(depth))) * weight, x=ln_zeta)

    def over_z(start, end, depth, weight, chance=lambda z: 1):
        z = np.linspace(start, end, 301)
        return simpson(over_zeta(z, depth, weight) * chance(z), x=z) if end > start else 0

    def inside(z):
        share = ndtr((high - z) / (z_scatter * (1 + z))) - ndtr((low - z) / (z_scatter * (1 + z)))
        return 1 + confirmed(z) * (share - 1)

    for area, depth, _, _ in fields:
        detected = depth, ndtr(mean_xi - threshold)
        if z_scatter:
            expected += area * over_z(0.01, z_limit, *detected, inside)
        else:
            expected += area * over_z(low, min(high, z_limit), *detected)
        expected += area * over_z(z_limit, 3, *detected)
    for xi, z, error, limit, field in rows:
        area, depth, alpha, beta = fields[field]
        noise = np.exp(-((xi - mean_xi) ** 2) / 2) / np.sqrt(2 * np.pi)
        if not z:
            rate = over_z(limit, 3, depth, noise) + alpha * beta / 2500 * np.exp(-beta * (xi - 5))
        elif error:
            ends = max(z - 7 * error, 0.01), min(z + 7 * error, z_limit)
            rate = over_z(*ends, depth, noise, partial(_measured, z, error / (1 + z), confirmed))
        else:
            rate = over_zeta([z], depth, noise)[0]
        total += np.log(area * rate)
    return total - expected, expected


def _measured(measured, scale, confirmed, z):
    return confirmed(z) * norm.pdf(measured, z, scale * (1 + z))
