"""Lensing by NFW haloes.

Radii are physical, in Mpc. Masses are in Msun, and share the definition `mdef` with the
concentration. Surface densities are in Msun per physical pc^2. All arrays broadcast.

`sources` is a source redshift, or `Sources` for an N(z). The other arguments that the functions
share are described in `surface_density`. Convergences and shears have no unit.
"""

from typing import TypedDict, Unpack

import numpy as np

from .concentration.mass_definitions import mass_definition
from .cosmology import Cosmology
from .errors import positive, within
from .lensing.halo import projected, reduced
from .lensing.miscentring import Miscentring
from .lensing.nfw_profile import NFW
from .lensing.sources import Sources, as_sources, efficiency
from .numerics.arrays import Array, ArrayLike

__all__ = [
    "Miscentring",
    "Sources",
    "convergence",
    "critical_surface_density",
    "delta_sigma",
    "reduced_shear",
    "shear",
    "surface_density",
]

# In Msun. A lone NFW profile needs no sigma(M), so this only catches mistakes of unit.
_MASS_RANGE = (1e4, 1e18)


class _Extras(TypedDict, total=False):
    miscentring: Miscentring | None
    two_halo: bool


def _profiles(
    radius: ArrayLike,
    mass: ArrayLike,
    concentration: ArrayLike,
    z: ArrayLike,
    cosmo: Cosmology,
    mdef: str,
    miscentring: Miscentring | None = None,
    two_halo: bool = False,
) -> tuple[Array, Array]:
    mass_range = cosmo.mass_range if two_halo else _MASS_RANGE
    ln_mass = np.log(within("mass", mass, mass_range, "the lensing profile"))
    radius = positive("radius", radius)
    concentration = positive("concentration", concentration)
    z = within("z", z, cosmo.background_z_range, "the background")
    definition = mass_definition(mdef)
    return projected(
        NFW, radius, ln_mass, concentration, z, cosmo, definition, miscentring, two_halo
    )


def surface_density(
    radius: ArrayLike,
    mass: ArrayLike,
    concentration: ArrayLike,
    z: ArrayLike,
    cosmo: Cosmology,
    mdef: str = "200c",
    **extras: Unpack[_Extras],
) -> Array:
    """Compute Sigma, the density integrated along the line of sight, in Msun per physical pc^2.

    Parameters
    ----------
    radius : array_like
        The projected distance from the centre, in physical Mpc.
    mass, concentration, z : array_like
        The halo's mass in Msun, its concentration in the same definition, and its redshift.
    mdef : str
        The mass definition, such as "200c", "500c", "200m" or "vir".
    **extras
        `miscentring`, a `Miscentring`, offsets the centre. `two_halo=True` adds the matter around
        the halo.
    """
    return _profiles(radius, mass, concentration, z, cosmo, mdef, **extras)[0]


def delta_sigma(
    radius: ArrayLike,
    mass: ArrayLike,
    concentration: ArrayLike,
    z: ArrayLike,
    cosmo: Cosmology,
    mdef: str = "200c",
    **extras: Unpack[_Extras],
) -> Array:
    """Compute the mean of Sigma inside the radius less Sigma at it, in Msun per physical pc^2."""
    return _profiles(radius, mass, concentration, z, cosmo, mdef, **extras)[1]


def critical_surface_density(z: ArrayLike, cosmo: Cosmology, sources: Sources | ArrayLike) -> Array:
    """Compute the effective critical density, 1 / <1 / Sigma_crit>, averaged over the sources.

        Sigma_crit = c^2 D_s / (4 pi G D_l D_ls)

    The result is in Msun per physical pc^2, and is infinite if no source is behind the lens.
    """
    with np.errstate(divide="ignore"):
        return 1 / efficiency(z, as_sources(sources), cosmo)[0]


def convergence(
    radius: ArrayLike,
    mass: ArrayLike,
    concentration: ArrayLike,
    z: ArrayLike,
    cosmo: Cosmology,
    sources: Sources | ArrayLike,
    mdef: str = "200c",
    **extras: Unpack[_Extras],
) -> Array:
    """Compute kappa = `surface_density` / `critical_surface_density`."""
    sigma = surface_density(radius, mass, concentration, z, cosmo, mdef, **extras)
    return sigma / critical_surface_density(z, cosmo, sources)


def shear(
    radius: ArrayLike,
    mass: ArrayLike,
    concentration: ArrayLike,
    z: ArrayLike,
    cosmo: Cosmology,
    sources: Sources | ArrayLike,
    mdef: str = "200c",
    **extras: Unpack[_Extras],
) -> Array:
    """Compute the tangential shear gamma = `delta_sigma` / `critical_surface_density`."""
    excess = delta_sigma(radius, mass, concentration, z, cosmo, mdef, **extras)
    return excess / critical_surface_density(z, cosmo, sources)


def reduced_shear(
    radius: ArrayLike,
    mass: ArrayLike,
    concentration: ArrayLike,
    z: ArrayLike,
    cosmo: Cosmology,
    sources: Sources | ArrayLike,
    mdef: str = "200c",
    **extras: Unpack[_Extras],
) -> Array:
    """Compute g = gamma / (1 - kappa), which is what the shapes of galaxies measure.

    It is exact for one source plane. For an N(z), see `lensing.halo.reduced`.
    """
    sigma, excess = _profiles(radius, mass, concentration, z, cosmo, mdef, **extras)
    return reduced(excess, sigma, *efficiency(z, as_sources(sources), cosmo))
