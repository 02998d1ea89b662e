"""The geometry of a survey: its share of the sky, and integrals over a redshift window."""

import math

import numpy as np

from ..errors import InputError, number
from ..numerics.arrays import Array
from ..numerics.quadrature import gauss_legendre

FULL_SKY = 4 * math.pi * (180 / math.pi) ** 2
"""Square degrees."""


def sky_fraction(area_deg2: float) -> float:
    """Convert an area in square degrees to f_sky. The whole sky may be rounded to 41253."""
    if not 0 < number("area_deg2", area_deg2) <= math.ceil(FULL_SKY):
        raise InputError(
            f"area_deg2 = {area_deg2:.6g} must be positive, and no larger than the sky, "
            f"{FULL_SKY:.0f} square degrees."
        )
    return min(area_deg2 / FULL_SKY, 1.0)


def redshift_quadrature(z_min: float, z_max: float, count: int) -> tuple[Array, Array]:
    """Make the nodes and weights of a Gauss-Legendre rule for Integral dz over a window.

    ln(1 + z) crosses the window as 0.2 t + 0.8 t^2, for t from 0 to 1. That crowds the nodes at
    the near edge, where the rarest haloes are.
    """
    if not 0 <= number("z_min", z_min) < number("z_max", z_max):
        raise InputError(
            f"A window from z = {z_min:.6g} to {z_max:.6g} has no volume. "
            "Its edges must ascend, from zero or above."
        )
    t, weights = gauss_legendre(0, 1, count)
    span = math.log1p(z_max) - math.log1p(z_min)
    expansion = (1 + z_min) * np.exp(span * t * (0.2 + 0.8 * t))
    return expansion - 1, span * (0.2 + 1.6 * t) * weights * expansion
