"""The surface density of a halo and its surroundings, with no checks of the arguments."""

import math

import numpy as np

from ..concentration.mass_definitions import M200M, MassDefinition
from ..cosmology import Cosmology
from ..cosmology.parameters import CRITICAL_DENSITY_100
from ..numerics.arrays import Array
from .halo_profile import HaloProfile
from .miscentring import Miscentring
from .sources import PC2_PER_MPC2
from .two_halo import surroundings

# ln of (4 pi / 3) rho_crit / H^2, in Msun/Mpc^3 for H in km/s/Mpc.
_LN_SPHERE = math.log(4 * math.pi / 3 * CRITICAL_DENSITY_100 / 1e4)


def projected(
    halo_profile: HaloProfile,
    radius: Array,
    ln_mass: Array,
    concentration: Array,
    z: Array,
    cosmo: Cosmology,
    definition: MassDefinition,
    miscentring: Miscentring | None,
    two_halo: bool,
) -> tuple[Array, Array]:
    """Compute a halo's Sigma and Delta Sigma, in Msun per physical pc^2.

    The profile's shapes are multiplied by 2 rho_s r_s = M / (2 pi r_s^2 m(c)). The projected radius
    is in physical Mpc, and the mass in Msun. Mass and concentration share the `definition`. All
    arrays broadcast.
    """
    ln1pz = np.log1p(z)
    threshold = definition.ln_threshold(cosmo, ln1pz)
    ln_mass_per_radius_cubed = _LN_SPHERE + threshold + 2 * cosmo.ln_hubble(ln1pz)
    scale_radius = np.exp((ln_mass - ln_mass_per_radius_cubed) / 3) / concentration
    enclosed = halo_profile.enclosed_mass(concentration)
    amplitude = np.exp(ln_mass) / (2 * math.pi * PC2_PER_MPC2 * scale_radius**2 * enclosed)
    x = radius * (1 / scale_radius)
    if miscentring is None:
        sigma, delta_sigma = halo_profile.projected(x)
    else:
        sigma, delta_sigma = miscentring.shapes(x, scale_radius, halo_profile)
    sigma, delta_sigma = amplitude * sigma, amplitude * delta_sigma
    if not two_halo:
        return sigma, delta_sigma
    to_m200m = M200M.ln_threshold(cosmo, ln1pz) - threshold
    ln_m200m = ln_mass + halo_profile.ln_mass_ratio(np.log(concentration), to_m200m)
    scale_density = amplitude * PC2_PER_MPC2 / (2 * scale_radius)
    around = surroundings(halo_profile, radius, scale_radius, scale_density, ln_m200m, z, cosmo)
    around /= PC2_PER_MPC2
    return sigma + around[0], delta_sigma + around[1]


def reduced(delta_sigma: Array, sigma: Array, efficiency: Array, spread: Array) -> Array:
    """Average gamma / (1 - kappa) over the sources, after Seitz & Schneider (1997).

        g = <gamma> / (1 - <kappa> <beta^2> / <beta>^2)

    The formula is exact for one source plane. The surface densities are in Msun per physical pc^2,
    and `sources.efficiency` gives the other two arguments.
    """
    return efficiency * delta_sigma / (1 - (efficiency * spread) * sigma)
