"""The Hubble constant that keeps the CMB's acoustic scale fixed, as in the Coyote Universe."""

import math

import numpy as np

from ..cosmology.acoustic import last_scattering_of_cosmomc
from ..cosmology.parameters import SPEED_OF_LIGHT
from ..errors import OutOfRange, number
from ..numerics.quadrature import gauss_legendre

ACOUSTIC_MULTIPOLE = 302.4
"""pi d / r_s (Heitmann et al. 2009)."""

# Omega h^2 of the photons, scaled to 2.725 K, and of all radiation.
_PHOTONS = 2.4888e-5 * (2.725 / 2.73) ** 4
_RADIATION = 4.15e-5
_NODES, _WEIGHTS = gauss_legendre(0, 1, 24)


def _last_scattering(ommh2: float, ombh2: float) -> tuple[float, float]:
    """Give z* (Hu & Sugiyama 1996), and the sound horizon there in Mpc.

    With R = 3 rho_b / (4 rho_photons) at last scattering, and R_eq at equality,

        r_s = 3997 sqrt(omega_photons / (omega_m omega_b))
              ln[(sqrt(1 + R) + sqrt(R + R_eq)) / (1 + sqrt(R_eq))].

    The factor 3997 Mpc is 4/3 of c / (100 km/s/Mpc).
    """
    z_star = last_scattering_of_cosmomc(ombh2, ommh2)
    baryon_loading = 0.75 * ombh2 / _PHOTONS
    # 1 + z at the equality of matter and radiation.
    equality_expansion = 5464 * (ommh2 / 0.135) / 1.6851
    at_star, at_equality = baryon_loading / (1 + z_star), baryon_loading / equality_expansion
    ratio = (math.sqrt(1 + at_star) + math.sqrt(at_star + at_equality)) / (1 + at_equality**0.5)
    return z_star, 3997 * math.sqrt(_PHOTONS / (ommh2 * ombh2)) * math.log(ratio)


def locked_H0(ombh2: float, omch2: float, w: float = -1.0) -> float:
    """Find H0, in km/s/Mpc, of the flat wCDM cosmology whose acoustic scale is that of the CMB.

    This is how Kwan et al. (2013, section 3) choose h. The distance to last scattering,

        d = (c / 100) Integral da / sqrt(omega_r + omega_m a + omega_de a^(1 - 3w)),

    is solved for omega_de, and then h^2 = omega_m + omega_de. With no solution it is `OutOfRange`.

    Parameters
    ----------
    ombh2, omch2 : float
        The physical densities of baryons and cold matter. Add any neutrinos to `omch2`.
    w : float
        The equation of state of dark energy.
    """
    ommh2 = number("ombh2", ombh2) + number("omch2", omch2)
    if not (ombh2 > 0 and omch2 > 0 and number("w", w) < 0):
        raise OutOfRange("The lock of H0 needs positive ombh2 and omch2, and a negative w.")
    z_star, sound_horizon = _last_scattering(ommh2, ombh2)
    target = ACOUSTIC_MULTIPOLE * sound_horizon / (math.pi * SPEED_OF_LIGHT / 100)
    # The integrand of the distance is smooth in sqrt(a).
    start = (1 + z_star) ** -0.5
    root_a = start + (1 - start) * _NODES
    weights = (2 * (1 - start)) * _WEIGHTS * root_a
    early, late = _RADIATION + ommh2 * root_a * root_a, root_a ** (2 - 6 * w)
    # The distance is convex in the dark-energy density, so Newton's method needs no bracket.
    dark_energy = 0.3
    for _ in range(50):
        inverse = 1 / (early + dark_energy * late)
        integrand = weights * np.sqrt(inverse)
        step = 2 * (integrand.sum() - target) / (integrand @ (late * inverse))
        dark_energy = max(dark_energy + step, 0.0)
        if abs(step) < 1e-4:
            return 100 * math.sqrt(ommh2 + dark_energy)
    raise OutOfRange(
        f"No flat cosmology with ombh2 = {ombh2:.6g}, omch2 = {omch2:.6g} and w = {w:.6g} "
        "has the acoustic scale of the CMB."
    )
