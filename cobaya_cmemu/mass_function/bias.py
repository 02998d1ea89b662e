"""The linear bias of haloes."""

import math

import numpy as np

from ..cosmology.parameters import COLLAPSE_THRESHOLD
from ..numerics.arrays import Array
from .multiplicity import SHETH_TORMEN_A, SHETH_TORMEN_P


def sheth_tormen_bias(sigma: Array) -> Array:
    """Compute the bias of Sheth & Tormen (1999), the peak-background split of their fit.

        b = 1 + [x - 1 + 2 p / (1 + x^p)] / delta_c,  with x = a (delta_c / sigma)^2

    sigma is taken at the halo's virial mass and redshift.
    """
    x = SHETH_TORMEN_A * (COLLAPSE_THRESHOLD / sigma) ** 2
    return 1 + (x - 1 + 2 * SHETH_TORMEN_P / (1 + x**SHETH_TORMEN_P)) / COLLAPSE_THRESHOLD


def tinker10_bias(sigma: Array) -> Array:
    """Compute the bias of Tinker et al. (2010), for haloes of 200 times the mean density.

        b = 1 - A nu^a / (nu^a + delta_c^a) + 0.183 nu^1.5 + C nu^2.4,  with nu = delta_c / sigma

    A, a and C are their fits in y = log10 of the overdensity. sigma is taken at the halo's M200m.
    """
    y = math.log10(200)
    damping = math.exp(-((4 / y) ** 4))
    nu, a = COLLAPSE_THRESHOLD / np.asarray(sigma), 0.44 * y - 0.88
    dip = (1 + 0.24 * y * damping) * nu**a / (nu**a + COLLAPSE_THRESHOLD**a)
    return 1 - dip + 0.183 * nu**1.5 + (0.019 + 0.107 * y + 0.19 * damping) * nu**2.4
