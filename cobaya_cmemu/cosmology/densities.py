"""The Friedmann equation of a flat universe, with radiation, one massive neutrino and w0-wa.

    (H / 100 km/s/Mpc)^2 = matter_and_radiation(a) + omega_de dark_energy_evolution(a),

where omega_de is whatever makes H = H0 today. All densities are physical ones, Omega h^2.
"""

import math
from functools import cache

import numpy as np

from ..numerics.arrays import Array
from ..numerics.quadrature import gauss_legendre
from .parameters import MASSLESS_SPECIES_DENSITY, PHOTON_DENSITY, Parameters


@cache
def _neutrino_table() -> tuple[Array, Array]:
    """Tabulate one species' energy against its rest energy u, both over that of a massless one.

    With y = m a / T, it is Integral dq q^2 sqrt(q^2 + y^2) / (e^q + 1), over its value at y = 0.
    That goes from 1 to u, so the table holds its ratio to sqrt(1 + u^2), against arctan(u).
    """
    root_q, weights = gauss_legendre(0, 7, 80)
    q = root_q**2
    occupied = weights * root_q * q**2 / (np.exp(q) + 1)
    mean_q = occupied @ q / occupied.sum()
    angle = np.linspace(0, math.pi / 2, 2000)
    energy = np.hypot(np.outer(np.cos(angle), q / mean_q), np.sin(angle)[:, None])
    return angle, energy @ (occupied / occupied.sum())


def matter_and_radiation(parameters: Parameters, a: Array) -> Array:
    """Compute the physical density of all but dark energy at scale factors `a`. H0 is not used."""
    u = a * (parameters.omnuh2 / MASSLESS_SPECIES_DENSITY)
    massive = np.sqrt(1 + u * u) * np.interp(np.arctan(u), *_neutrino_table())
    radiation = PHOTON_DENSITY + MASSLESS_SPECIES_DENSITY * (2 + massive)
    return (radiation + parameters.omcbh2 * a) / np.square(a * a)


def dark_energy_evolution(parameters: Parameters, a: Array) -> Array:
    """Compute the density of dark energy over today's, a^(-3 (1 + w + wa)) exp(-3 wa (1 - a))."""
    w, wa = parameters.w, parameters.wa
    return np.exp((-3 * (1 + w + wa)) * np.log(a) + (3 * wa) * (a - 1))


def hubble_rate(parameters: Parameters, a: Array) -> Array:
    """Compute H in km/s/Mpc at a row of scale factors, of which the last must be 1."""
    others = matter_and_radiation(parameters, a)
    dark_energy = (parameters.h**2 - others[-1]) * dark_energy_evolution(parameters, a)
    return 100 * np.sqrt(others + dark_energy)
