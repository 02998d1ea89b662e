"""Lensing by any spherical density, by direct integration. Units are Msun and physical Mpc."""

import numpy as np
from scipy.integrate import quad, simpson
from scipy.interpolate import CubicSpline
from scipy.optimize import brentq

from . import brute_force, ccl

OFFSETS = {"gamma": lambda y: y * np.exp(-y), "rayleigh": lambda y: y * np.exp(-y * y / 2)}


def mass_inside(density, radius):
    def per_ln_radius(u):
        return 4 * np.pi * np.exp(3 * u) * density(np.exp(u))

    return quad(per_ln_radius, np.log(radius) - 20, np.log(radius), epsabs=0)[0]


def halo(shape, mass, concentration, threshold):
    """The density of a halo with this `shape`(r / r_s), whose mean density is `threshold`."""
    scale = np.cbrt(3 * mass / (4 * np.pi * threshold)) / concentration
    amplitude = mass / (scale**3 * mass_inside(shape, concentration))
    return lambda r: amplitude * shape(r / scale)


def mass_at(density, threshold):
    """The mass of the sphere whose mean density is `threshold`."""
    per_radius_cubed = 4 * np.pi / 3 * threshold
    radius = brentq(lambda r: mass_inside(density, r) / r**3 - per_radius_cubed, 0.01, 30)
    return per_radius_cubed * radius**3


def sigma(density, radius):
    t = np.linspace(0, 18, 4001)
    r = radius[:, None] * np.cosh(t)
    return 2 * simpson(density(r) * r, x=t)


def delta_sigma(radius, sigma):
    """From Sigma at ascending radii. It is good only well outside the first of them."""
    inside = CubicSpline(np.log(radius), 2 * sigma * radius**2).antiderivative()(np.log(radius))
    return inside / radius**2 + sigma[0] * (radius[0] / radius) ** 2 - sigma


def offset_sigma(density, radius, scale, distribution):
    """Sigma about a wrong centre, as a sum over rings about the true one."""
    rings, angle = np.geomspace(1e-4, 12, 900), (np.arange(300) + 0.5) * np.pi / 300
    weights, result = sigma(density, rings) * rings**2, []
    for r in radius:
        offset = np.sqrt(r * r + rings[:, None] ** 2 - 2 * r * rings[:, None] * np.cos(angle))
        chance = (OFFSETS[distribution](offset / scale) / (scale * offset)).mean(axis=1)
        result.append(simpson(weights * chance, x=np.log(rings)))
    return np.array(result)


def with_surroundings(density, z, parameters):
    """The larger of a steepened `density` and rho_m (1 + b xi), less rho_m, for `parameters`."""
    world, k = brute_force.universe(**parameters), np.arange(1e-4, 10, 4e-4)
    mean = world.rho * (1 + z) ** 3
    mass = mass_at(density, 200 * mean)
    power = np.exp(CubicSpline(np.log(world.k), np.log(world.power_today))(np.log(k)))
    power *= (world.sigma(mass, z) / world.sigma(mass, 0)) ** 2
    comoving = np.geomspace(0.8, 400, 200)
    x = k * comoving[:, None]
    xi = simpson(k * k * power * np.sin(x) / x * np.exp(-((k / 7) ** 4)), x=k) / (2 * np.pi**2)
    tinker = ccl.library().halos.HaloBiasTinker10(mass_def="200m")
    bias = tinker._get_bsigma(ccl.cosmology(**parameters), world.sigma(mass, z), 1 / (1 + z))

    def total(r):
        around = mean * bias * np.interp(r * (1 + z), comoving, xi, right=0)
        r200m = np.cbrt(3 * mass / (800 * np.pi * mean))
        return np.maximum(density(r) / np.maximum(r / r200m, 1) ** 0.75 - mean, around)

    return total
