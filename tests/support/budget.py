"""The error budget by brute force, and independent mocks that have its modes."""

import copy
import itertools
from functools import cache

import numpy as np
from scipy.integrate import simpson
from scipy.optimize import minimize
from scipy.special import j1, logsumexp, roots_hermitenorm

from cobaya_cmemu import Detections
from cobaya_cmemu.mass_function.factor import ERROR_TERMS
from cobaya_cmemu.mass_function.multiplicity import MULTIPLICITIES

from . import FIDUCIAL, calibration
from oracles import brute_force, mocks

WIDTHS = np.array(MULTIPLICITIES["castro23"].error)
RELATION = (5, 1.7, 0.65, 0.18)
Z_EDGES = (0.25, 1.45)


def sampled(ln_likelihood, widths=WIDTHS, nodes=3):
    """ln of the integral over three Gaussian terms, by a Gauss-Hermite rule about the peak."""

    def ln_posterior(u):
        return ln_likelihood(dict(zip(ERROR_TERMS, widths * u, strict=True))) - u @ u / 2

    def covariance_root(u, axes):
        def second(a, b):
            corners = itertools.product((1, -1), repeat=2)
            return -sum(i * j * ln_posterior(u + i * a + j * b) for i, j in corners) / 4

        curvature = [[second(a, b) for a in axes.T] for b in axes.T]
        return axes @ np.linalg.cholesky(np.linalg.inv(curvature))

    peak, root = np.zeros(3), 0.01 * np.eye(3)
    for _ in range(2):
        found = minimize(
            lambda x, u, axes: -ln_posterior(u + axes @ x),
            np.zeros(3),
            (peak, root),
            options={"eps": 1e-4, "gtol": 1e-3},
        )
        peak = peak + root @ found.x
        root = covariance_root(peak, root / 3)
    x, weights = roots_hermitenorm(nodes)
    grid = np.array(list(itertools.product(range(nodes), repeat=3)))
    values = [ln_posterior(peak + root @ each) + each @ each / 2 for each in x[grid]]
    return logsumexp(values, b=(weights / weights.sum())[grid].prod(1)) + np.linalg.slogdet(root)[1]


@cache
def sky():
    world = brute_force.universe(**FIDUCIAL)
    return mocks.MockSky(world, Z_EDGES, 41253, 4e13, 0, "500c", calibration.true_concentration())


def detections(rng, area, amplitude=RELATION[0], z_error=0.0):
    """Every detection above 5 on some area, with no modes."""
    z, mass = sky().draw(rng, 0, area / 41253)
    signal = mocks.detect(rng, z, mass, (amplitude, *RELATION[1:]))
    z, signal = z[signal > 5], signal[signal > 5]
    z = np.abs(rng.normal(z, z_error * (1 + z)))
    return Detections.from_arrays(signal, z, area, z_error * (1 + z))


def slice_variance(z_low, z_high, area, world=None):
    """The variance of the linear density in a cylinder like a slice, at its own redshift."""
    world = world or brute_force.universe(**FIDUCIAL)
    near, far = world.results.comoving_radial_distance(np.array([z_low, z_high]))
    radius = np.sqrt(area / 41253 * 4 / 3 * (far**3 - near**3) / (far - near))
    across = np.linspace(1e-6, 60 / radius, 400)[:, None]
    along = np.linspace(0, 120 / (far - near), 800)
    window = (
        2 * j1(across * radius) / (across * radius) * np.sinc(along * (far - near) / (2 * np.pi))
    )
    power = np.exp(
        np.interp(np.log(np.hypot(across, along)), np.log(world.k), np.log(world.power_today))
    )
    today = simpson(simpson(across * power * window**2, x=along), x=across[:, 0]) / (2 * np.pi**2)
    return today * (world.sigma(1e15, (z_low + z_high) / 2) / world.sigma(1e15, 0)) ** 2


def bias(nu):
    """Sheth & Tormen (1999)."""
    return 1 + (0.707 * nu**2 - 1 + 0.6 / (1 + (0.707 * nu**2) ** 0.3)) / 1.686


@cache
def _slice_deviations(area):
    edges = np.linspace(*Z_EDGES, 13)
    return np.sqrt([slice_variance(*pair, area) for pair in itertools.pairwise(edges)])


def perturbed(rng, area, relation=RELATION, widths=WIDTHS):
    """Detections above 5 from a perturbed mass function, with structure in each slice of 0.1."""
    base = sky()
    z = (base.z_edges[1:] + base.z_edges[:-1])[:, None] / 2
    a, b, c = rng.normal(0, widths)
    ln_factor = a + b * (base.ln_virial - np.log(5e14)) + c * np.log((1 + z) / 1.6)
    # Each halo follows the density of its slice with its own bias.
    width = bias(base.nu) * _slice_deviations(area).repeat(25)[:, None]
    width = np.sqrt(np.log1p(width**2))
    ln_factor += width * rng.normal(size=12).repeat(25)[:, None] - width**2 / 2
    drawn = copy.copy(base)
    drawn.cumulative = (base.gaussian * np.exp(ln_factor) * base.cell_volume).cumsum()
    z, mass = drawn.draw(rng, 0, area / 41253)
    signal = mocks.detect(rng, z, mass, relation)
    return Detections.from_arrays(signal[signal > 5], z[signal > 5], area)
