"""Haloes whose assumed centre is offset from the true one."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import ndimage

from ..errors import as_floats, one_of, positive, within
from ..numerics.arrays import Array, ArrayLike
from ..numerics.transforms import hankel_matrix
from .halo_profile import HaloProfile
from .nfw_profile import NFW

# The two-dimensional Fourier transform of each distribution of offsets, at k times its scale.
_TRANSFORMS = {"gamma": lambda y: (1 + y * y) ** -1.5, "rayleigh": lambda y: np.exp(-y * y / 2)}
# The table's grid. Its columns are _STEP apart, and its rows four times that.
_STEP = 0.025
_LN_RADIUS_OVER_SCALE = np.arange(-5, 7, _STEP)
_LN_SCALE_OVER_RS = np.arange(-9, 6, 4 * _STEP)
# Where a halo's Sigma is below this share of its Delta Sigma, the transforms cannot resolve Sigma.
_FADED = 0.01


@lru_cache(maxsize=32)
def _ln_ratios(halo_profile: HaloProfile, distribution: str) -> tuple[Array, bool]:
    """Tabulate ln of the offset profile over the centred one, and say whether Sigma fades.

    An offset is a convolution on the sky, so the halo's Fourier transform is multiplied by that of
    the offsets. Hankel transforms of order 0 and 2 then give Sigma and Delta Sigma, which lie along
    the first axis. The other axes are scale / r_s and R / scale.

    If Sigma fades far outside, as an Einasto halo's does, its ratio would be noise over zero. The
    mean Sigma inside R, which is Sigma + Delta Sigma, then takes its place in the table.
    """
    ln_k = np.arange(-22, 13, 0.1)
    ratio = np.exp(_LN_SCALE_OVER_RS)[:, None]
    halo = halo_profile.transform(np.exp(ln_k) / ratio)
    transform = 2 * math.pi * halo * _TRANSFORMS[distribution](np.exp(ln_k)) / ratio**2
    offset = [transform @ hankel_matrix(order, ln_k, _LN_RADIUS_OVER_SCALE) for order in (0, 2)]
    centred = list(halo_profile.projected(ratio * np.exp(_LN_RADIUS_OVER_SCALE)))
    if fades := bool((centred[0] < _FADED * centred[1]).any()):
        offset[0] += offset[1]
        centred[0] += centred[1]
    return np.log(np.divide(offset, centred)), fades


@dataclass(frozen=True, eq=False)
class Miscentring:
    """A population of haloes of which some are offset by a random distance r.

    Attributes
    ----------
    fraction : array_like
        The share of haloes that are offset, from 0 to 1.
    scale : array_like
        The scale s of the offsets, in physical Mpc.
    distribution : str
        "gamma" for a density proportional to r exp(-r/s), or "rayleigh" for r exp(-r^2 / 2 s^2).
    """

    fraction: ArrayLike
    scale: ArrayLike
    distribution: str = "gamma"

    def __post_init__(self) -> None:
        within("the miscentred fraction", self.fraction, (0, 1), "a fraction")
        positive("the miscentring scale", self.scale)
        one_of("miscentring distribution", self.distribution, _TRANSFORMS)

    def shapes(
        self, x: Array, scale_radius: Array, halo_profile: HaloProfile = NFW
    ) -> tuple[Array, Array]:
        """Give the mean Sigma and Delta Sigma over 2 rho_s r_s, at x = R / r_s, for r_s in Mpc."""
        ratio = as_floats("scale", self.scale) / scale_radius
        # Well inside the offset, Sigma is flat and Delta Sigma grows as R^2.
        tabulated = np.maximum(x, ratio * math.exp(_LN_RADIUS_OVER_SCALE[0]))
        row = (np.log(ratio) - _LN_SCALE_OVER_RS[0]) / (4 * _STEP)
        column = (np.log(tabulated / ratio) - _LN_RADIUS_OVER_SCALE[0]) / _STEP
        where = np.reshape(np.broadcast_arrays(row, column), (2, -1))

        def offset(shape: Array, ln_ratios: Array) -> Array:
            ln_ratio = ndimage.map_coordinates(ln_ratios, where, order=1, mode="nearest")
            return shape * np.exp(ln_ratio).reshape(np.shape(shape))

        tables, fades = _ln_ratios(halo_profile, self.distribution)
        sigma, delta_sigma = halo_profile.projected(tabulated)
        sigma = offset(sigma + delta_sigma if fades else sigma, tables[0])
        delta_sigma = offset(delta_sigma, tables[1])
        if fades:
            sigma = sigma - delta_sigma
        plain_sigma, plain_delta_sigma = halo_profile.projected(x)
        share = np.asarray(self.fraction)
        sigma = (1 - share) * plain_sigma + share * sigma
        return sigma, (1 - share) * plain_delta_sigma + share * delta_sigma * (x / tabulated) ** 2
