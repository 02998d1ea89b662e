"""The NFW profile, whose closed forms replace the tables of `HaloProfile`."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from ..concentration import mass_definitions
from ..numerics.arrays import Array
from .halo_profile import HaloProfile

# Below these values of |x^2 - 1| and of x, the closed forms lose digits, and series replace them.
_NEAR_SCALE_RADIUS = 1e-3
_NEAR_CENTRE = 1e-3


def _inside(x: Array) -> tuple[Array, Array]:
    """Return Sigma and F of `Nfw.projected`, inside the scale radius and close to it."""
    deficit = 1 - x * x
    safe = np.maximum(deficit, _NEAR_SCALE_RADIUS)
    root = np.sqrt(safe)
    arc = np.log((1 + root) / x) / root
    sigma = (arc - 1) / safe
    if (near := np.flatnonzero(deficit < _NEAR_SCALE_RADIUS)).size:
        # There both are 0/0, so use their series in 1 - x^2.
        small = deficit[near]
        sigma[near] = series = 1 / 3 + small * (1 / 5 + small * (1 / 7 + small / 9))
        arc[near] = 1 + small * series
    return sigma, arc


@dataclass(frozen=True)
class Nfw(HaloProfile):
    """The untruncated profile of Navarro, Frenk & White."""

    def __init_subclass__(cls) -> None:
        raise TypeError("Subclass HaloProfile: the closed forms of Nfw would ignore a new density.")

    def density(self, x: Array) -> Array:
        """Return rho / rho_s = 1 / (x (1 + x)^2)."""
        return 1 / (x * (1 + x) ** 2)

    def enclosed_mass(self, x: Array) -> Array:
        """Return m(x) = ln(1 + x) - x / (1 + x)."""
        return mass_definitions.enclosed_mass(x)

    def projected(self, x: Array) -> tuple[Array, Array]:
        """Return Sigma and Delta Sigma in units of 2 rho_s r_s, after Wright & Brainerd (2000).

        With F = arcsec(x) / sqrt(x^2 - 1), which is arcsech(x) / sqrt(1 - x^2) for x < 1,

            Sigma       = (1 - F) / (x^2 - 1),
            Delta Sigma = 2 [ln(x / 2) + F] / x^2 - Sigma.
        """
        x = np.asarray(x)
        flat = x.reshape(-1)
        square = flat * flat
        # Most radii lie outside the scale radius. The others are mended afterwards.
        excess = square - 1
        inner = np.flatnonzero(excess < _NEAR_SCALE_RADIUS)
        excess[inner] = 1
        # This is the inner loop of lensing, so arrays are reused where they can be.
        root = np.sqrt(excess)
        arc = np.arctan(root)
        arc /= root
        sigma = np.subtract(1, arc, out=root)
        sigma /= excess
        sigma[inner], arc[inner] = _inside(inner_x := flat[inner])
        delta_sigma = np.log(flat / 2, out=excess)
        delta_sigma += arc
        delta_sigma /= square
        delta_sigma *= 2
        delta_sigma -= sigma
        if (central := inner[inner_x < _NEAR_CENTRE]).size:
            ln_half = np.log(flat[central] / 2)
            delta_sigma[central] = 0.5 + square[central] * (12 * ln_half + 13) / 16
        return sigma.reshape(x.shape)[()], delta_sigma.reshape(x.shape)[()]

    def transform(self, y: Array) -> Array:
        """Return sin(y) [pi / 2 - Si(y)] - cos(y) Ci(y)."""
        sine, cosine = special.sici(y)
        exact = np.sin(y) * (math.pi / 2 - sine) - np.cos(y) * cosine
        # At large y the two terms nearly cancel, so their asymptotic series takes over.
        return np.where(y < 300, exact, (1 - 6 / y**2) / y**2)


NFW = Nfw()
