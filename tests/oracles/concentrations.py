"""The `stacked` and `extended` models as the manual describes them, from CAMB and colossus.

Only the fitted coefficients are ours: they are read from the shipped JSON file.
"""

import json
from functools import cache

import numpy as np
from colossus.cosmology import cosmology
from colossus.halo.concentration import modelChild18
from scipy.integrate import solve_ivp

from . import brute_force
from support import ROOT

FIT = json.loads((ROOT / "cobaya_cmemu/data/stacked.json").read_text())["quadratic"]
REACH = np.array([0.5, 0.3, 0.5, 0.2])
CHILD = {"H0": 71, "ombh2": 0.02258, "omch2": 0.11092, "ns": 0.963, "sigma8": 0.8, "mnu": 0}


@cache
def _ln_growth_over_a(world):
    """From z = 100, where D = a."""

    def hubble(ln_a):
        return world.results.hubble_parameter(np.expm1(-ln_a))

    def rates(ln_a, state):
        friction = np.exp(2 * ln_a) * hubble(ln_a)
        return [state[1] / friction, 1.5 * world.omega(np.expm1(-ln_a)) * friction * state[0]]

    start = -np.log(101)
    rate = (np.sqrt(1 + 24 * world.omega(100.0)) - 1) / 4
    first = np.exp(start) * np.array([1, rate * np.exp(2 * start) * hubble(start)])
    growth = solve_ivp(rates, (start, 0), first, rtol=1e-8, atol=1e-12, dense_output=True).sol
    return lambda z: np.log(growth(-np.log1p(z.ravel()))[0].reshape(z.shape) * (1 + z))


def _variables(world, mass, z, amplitude):
    """Inside the measured box, and how far past it in units of the reach."""
    mass, z = np.broadcast_arrays(mass, np.asarray(z, dtype=float))
    ln_nu = np.log(1.686 / (amplitude * world.sigma(mass, z)))
    n_eff = -3 - 6 * world.slope(mass * 0.42**3, z)
    x = np.stack([ln_nu, n_eff, np.log(world.omega(z)), _ln_growth_over_a(world)(z)], axis=-1)
    inside = np.clip(x, FIT["low"], FIT["high"])
    return inside, (x - inside) / REACH


def stacked(world, mass, z, amplitude=1):
    """c200c, with sigma8 raised by the factor `amplitude`."""
    x, past = _variables(world, mass, z, amplitude)
    half_gradient = x @ FIT["square"]
    at_edge = FIT["constant"] + x @ FIT["linear"] + (half_gradient * x).sum(axis=-1)
    beyond = (FIT["linear"] + 2 * half_gradient) * REACH * np.tanh(past)
    return np.exp(at_edge + beyond.sum(axis=-1))


def extended(world, mass, z, amplitude=1):
    mass, z = np.broadcast_arrays(mass, z)
    flat = {"flat": True, "H0": 71, "Om0": 0.1335 / 0.71**2, "Ob0": 0.02258 / 0.71**2}
    cosmology.current_cosmo = _child_cosmology(**flat)
    child = np.empty(mass.shape)
    for redshift in np.unique(z):
        child[z == redshift] = modelChild18(0.71 * mass[z == redshift], redshift)[0]
    ratio = child / stacked(brute_force.universe(**CHILD, k_max=40), mass, z)
    return stacked(world, mass, z, amplitude) * (1 + ratio**25) ** (1 / 25)


@cache
def _child_cosmology(**flat):
    return cosmology.Cosmology(name="child", sigma8=0.8, ns=0.963, persistence="", **flat)


def extended_error(world, mass, z, amplitude=1):
    """In ln c."""
    past = _variables(world, mass, z, amplitude)[1]
    w, wa = world.results.Params.DarkEnergy.w, world.results.Params.DarkEnergy.wa
    untested = ((w - np.clip(w, -1.3, -0.7)) / 0.5) ** 2 + (wa - np.clip(wa, -0.5, 0.5)) ** 2
    baryons = np.interp(np.log10(mass), np.log10([2e13, 1e14, 3e14, 1e15]), [18, 12.5, 7, 8])
    rare = np.interp(1.686 / (amplitude * world.sigma(mass, z)), [2, 3, 4, 5], [0, 8, 12, 20])
    of_model = 3**2 + 5**2 + 5**2 * ((past**2).sum(axis=-1) + untested)
    return np.sqrt(of_model + baryons**2 + 9**2 + rare**2) / 100
