"""Background sources, and how strongly a lens acts on them."""

import math
from dataclasses import dataclass

import numpy as np

from ..cosmology import Cosmology
from ..cosmology.parameters import CRITICAL_DENSITY_100, SPEED_OF_LIGHT
from ..errors import InputError, as_floats, positive
from ..numerics.arrays import Array, ArrayLike

PC2_PER_MPC2 = 1e12
# 4 pi G / c^2, in pc^2 / (Msun Mpc). It follows from rho_crit = 3 H^2 / (8 pi G), so 1.5e4 is
# (3/2) 100^2.
_LENSING_CONSTANT = 1.5e4 / (CRITICAL_DENSITY_100 * SPEED_OF_LIGHT**2) * PC2_PER_MPC2


@dataclass(frozen=True, eq=False)
class Sources:
    """A distribution N(z) of source redshifts.

    Attributes
    ----------
    z, counts : array_like, shape (..., plane)
        The redshifts, and the number of sources at each, with any normalisation. The other axes
        broadcast with the lens redshift.
    """

    z: ArrayLike
    counts: ArrayLike

    def __post_init__(self) -> None:
        z = positive("source z", self.z, or_zero=True)
        counts = positive("N(z)", self.counts, or_zero=True)
        if not z.ndim or z.shape[-1:] != counts.shape[-1:] or not counts.sum(axis=-1).all():
            raise InputError("An N(z) needs one count for each redshift, and some sources.")
        object.__setattr__(self, "z", z)
        object.__setattr__(self, "counts", counts)


def as_sources(sources: Sources | ArrayLike) -> Sources:
    """Take bare redshifts as single planes of sources, and leave an N(z) as it is."""
    if isinstance(sources, Sources):
        return sources
    return Sources(as_floats("source z", sources)[..., None], [1.0])


def require_behind(sources: Sources, name: str, z: float, origin: object) -> Sources:
    """Raise unless some sources are behind the lens."""
    if not np.any((np.asarray(sources.z) > z) & (np.asarray(sources.counts) > 0)):
        raise InputError(
            f"{origin}: no source lies behind {name}, at z = {z:.4g}, so it has no shear. "
            "Check the redshifts of the sources and of the lens."
        )
    return sources


def full_efficiency(z: ArrayLike, cosmo: Cosmology) -> Array:
    """Compute 1 / Sigma_crit = 4 pi G D_l / c^2 in physical pc^2/Msun, for D_ls / D_s = 1."""
    return _LENSING_CONSTANT * cosmo.angular_diameter_distance(as_floats("z", z))


def efficiency(z: ArrayLike, sources: Sources, cosmo: Cosmology) -> tuple[Array, Array]:
    """Compute the sources' mean 1 / Sigma_crit in physical pc^2/Msun, and <beta^2> / <beta>^2.

    In a flat universe beta = D_ls / D_s = 1 - chi_l / chi_s, with comoving distances chi. Sources
    in front of the lens, which is at `z`, have beta = 0.
    """
    lens = np.expand_dims(cosmo.comoving_distance(z), -1)
    # The tiny terms here and below avoid 0/0, for a lens at z = 0 or with no source behind it.
    beta = 1 - lens / np.maximum(cosmo.comoving_distance(sources.z), lens + math.ulp(0))
    weighted = beta * sources.counts / np.sum(sources.counts, axis=-1, keepdims=True)
    mean = weighted.sum(axis=-1)
    return full_efficiency(z, cosmo) * mean, np.vecdot(weighted, beta) / (mean * mean + 1e-300)
