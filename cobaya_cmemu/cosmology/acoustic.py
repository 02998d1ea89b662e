"""The sound horizon and the angles that the CMB measures, as CAMB defines them.

    r_s(z)   = Integral from 0 to a(z) of da c / (a^2 H sqrt(3 (1 + R))),
    theta(z) = r_s(z) / D(z),

where R is the baryons' share of the inertia of the photons, and D is the comoving distance.
"""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from ..errors import OutOfRange
from ..numerics.arrays import Array
from ..numerics.quadrature import gauss_legendre
from . import densities
from .parameters import PHOTON_DENSITY, SPEED_OF_LIGHT, Parameters

# Both integrands are smooth in sqrt(a). These nodes give theta to 1e-7.
_BEFORE, _BEFORE_WEIGHTS = gauss_legendre(0, 1, 14)
_AFTER, _AFTER_WEIGHTS = gauss_legendre(0, 1, 40)
_SPLIT = len(_BEFORE)

# Recombination feels the cosmology only through the baryons, and through H around these times.
_AROUND_RECOMBINATION = np.array([1 / 1300, 1 / 850, 1])
_POWERS = np.array([p for p in itertools.product(range(4), repeat=3) if sum(p) <= 3])


def recombination_terms(parameters: Parameters) -> Array:
    """Compute the 20 terms of the cubic that is fitted to CAMB's ln z* and ln z_drag.

    They are products of ln ombh2, ln H and the slope of ln H, each measured from a typical value.
    """
    early, late, _ = np.log(densities.hubble_rate(parameters, _AROUND_RECOMBINATION)).tolist()
    x = math.log(parameters.ombh2 / 0.022), (early + late) / 2 - 14.2, early - late - 0.69
    return np.power(x, _POWERS).prod(axis=1)


def last_scattering_of_cosmomc(ombh2: float, ommh2: float) -> float:
    """Compute z* by the fit of Hu & Sugiyama (1996), on which `cosmomc_theta` is defined."""
    b1 = 0.0783 * ombh2**-0.238 / (1 + 39.5 * ombh2**0.763)
    b2 = 0.560 / (1 + 21.1 * ombh2**1.81)
    return 1048 * (1 + 0.00124 * ombh2**-0.738) * (1 + b1 * ommh2**b2)


class _Horizon:
    """The integrals for r_s and D at one redshift, as functions of the density of dark energy.

    R is `inertia` times a, and the first integral begins at a = `start`.
    """

    def __init__(self, parameters: Parameters, z: float, inertia: float, start: float) -> None:
        first, root = start**0.5, (1 + z) ** -0.5
        root_a = np.concatenate(
            [first + (root - first) * _BEFORE, root + (1 - root) * _AFTER, [1.0]]
        )
        a = root_a * root_a
        others = densities.matter_and_radiation(parameters, a)
        self.today, self._others = others[-1], others[:-1]
        self._evolution = densities.dark_energy_evolution(parameters, a[:-1])
        sound = (root - first) * _BEFORE_WEIGHTS / np.sqrt(3 + (3 * inertia) * a[:_SPLIT])
        # da / a^2 = 2 d sqrt(a) / a^(3/2). The first row is for r_s, and the second for D.
        self._weights = np.zeros((2, len(a) - 1))
        self._weights[0, :_SPLIT], self._weights[1, _SPLIT:] = sound, (1 - root) * _AFTER_WEIGHTS
        self._weights *= (SPEED_OF_LIGHT / 50) / (a * root_a)[:-1]

    def lengths(self, h: float) -> list[float]:
        """Return r_s and D in Mpc."""
        density = self._others + (h * h - self.today) * self._evolution
        return (self._weights @ density**-0.5).tolist()

    def h_for(self, theta: float) -> float:
        """Return the h at which r_s / D = theta, by Newton's method in ln omega_de. NaN if none."""
        ln_dark_energy = math.log(0.3)
        for _ in range(40):
            dark_energy = math.exp(ln_dark_energy) * self._evolution
            inverse = 1 / (self._others + dark_energy)
            root = np.sqrt(inverse)
            horizon, distance = (self._weights @ root).tolist()
            of_horizon, of_distance = (self._weights @ (root * inverse * dark_energy)).tolist()
            slope = (of_distance / distance - of_horizon / horizon) / 2
            step = math.log(theta * distance / horizon) / slope
            ln_dark_energy += min(max(step, -1), 1)
            # The error after a step is about its square.
            if abs(step) < 1e-5:
                return math.sqrt(self.today + math.exp(ln_dark_energy))
        return math.nan


@dataclass(frozen=True, eq=False)
class Acoustics:
    """The acoustic scales. `coefficients` turns `recombination_terms` into ln z* and ln z_drag."""

    coefficients: Array

    def _horizon(self, name: str, parameters: Parameters) -> _Horizon:
        # CAMB starts its integrals at these scale factors, which shows in H0 at 2 parts in 10,000.
        if name == "cosmomc_theta":
            z = last_scattering_of_cosmomc(parameters.ombh2, parameters.ommh2)
            return _Horizon(parameters, z, 3e4 * parameters.ombh2, 1e-8)
        ln_z = self.coefficients[int(name == "rdrag")] @ recombination_terms(parameters)
        return _Horizon(parameters, math.exp(ln_z), 0.75 * parameters.ombh2 / PHOTON_DENSITY, 1e-9)

    def value(self, name: str, parameters: Parameters) -> float:
        """Compute "rdrag" in Mpc, or "cosmomc_theta" or "thetastar" in radians."""
        horizon, distance = self._horizon(name, parameters).lengths(parameters.h)
        return horizon if name == "rdrag" else horizon / distance

    def with_angle(self, name: str, theta: float, parameters: Parameters) -> Parameters:
        """Solve for the H0 at which "cosmomc_theta" or "thetastar" is `theta` radians."""
        # z* depends on H0 only if there is dark energy at recombination.
        for _ in range(1 if name == "cosmomc_theta" else 3):
            if math.isnan(h := self._horizon(name, parameters).h_for(theta)):
                raise OutOfRange(f"No H0 gives {name} = {theta:.6g} with these other parameters.")
            parameters = replace(parameters, H0=100 * h)
        return parameters
