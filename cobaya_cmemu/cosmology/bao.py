"""The baryon acoustic oscillations of DESI's second data release (arXiv:2503.14738)."""

import numpy as np

from ..numerics.arrays import Array
from .parameters import SPEED_OF_LIGHT

# The nearest sample measures only D_V / r_d. These are its redshift, that value and its error.
_NEAREST = 0.295, 7.942, 0.0761
# The others: z, D_M / r_d and its error, D_H / r_d and its error, and their correlation.
_ANISOTROPIC = np.array(
    [
        (0.510, 13.588, 0.1684, 21.863, 0.4289, -0.452),
        (0.706, 17.351, 0.1799, 19.455, 0.3339, -0.395),
        (0.934, 21.576, 0.1618, 17.641, 0.2010, -0.347),
        (1.321, 27.601, 0.3246, 14.176, 0.2246, -0.398),
        (1.484, 30.512, 0.7636, 12.817, 0.5180, -0.494),
        (2.330, 38.989, 0.5317, 8.632, 0.1011, -0.431),
    ]
).T

DESI_REDSHIFTS = np.append(_NEAREST[0], _ANISOTROPIC[0])


def desi_dr2(angular_diameter_distance: Array, hubble: Array, rdrag: float) -> float:
    """Compute -chi^2 / 2, from lengths in Mpc and H in km/s/Mpc at the `DESI_REDSHIFTS`.

    D_M = (1 + z) D_A,  D_H = c / H,  D_V = (z D_M^2 D_H)^(1/3)
    """
    across = (1 + DESI_REDSHIFTS) * angular_diameter_distance / rdrag
    along = SPEED_OF_LIGHT / rdrag / hubble
    z, measured, error = _NEAREST
    nearest = ((z * across[0] ** 2 * along[0]) ** (1 / 3) - measured) / error
    _, across_seen, across_error, along_seen, along_error, correlation = _ANISOTROPIC
    x, y = (across[1:] - across_seen) / across_error, (along[1:] - along_seen) / along_error
    chi2 = nearest**2 + x @ x + ((y - correlation * x) ** 2 / (1 - correlation**2)).sum()
    return -float(chi2) / 2
