"""A halo's density profile, and everything that lensing derives from it.

A density that falls outwards is a sum of uniform spheres, in which the sphere of radius a has the
density -d rho(a). Each sphere has closed forms. With q = sqrt(1 - x^2 / a^2), or 0 outside it,

    enclosed mass = a^3 min(x / a, 1)^3 / 3,
    Sigma         = a q,
    Delta Sigma   = a min(x / a, a / x)^2 (2 + q) / (3 (1 + q)^2),
    transform     = a^3 W(y a) / 3,

for a unit density, where W is the top hat. On an even grid in ln a, each sum is a convolution. The
terms of the first three sums are all positive, so no digits are lost in a core or far outside.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..concentration.mass_definitions import change_threshold
from ..errors import InputError
from ..numerics.arrays import Array
from ..numerics.interpolation import between, locate
from ..numerics.transforms import top_hat

# The spheres' radii and the tables share one grid, in ln x or ln y. Past its ends a table is level.
_REACH, _STEP = 20.0, 0.004
_LN_GRID = np.linspace(-_REACH, _REACH, round(2 * _REACH / _STEP) + 1)
# Beyond this y a, the oscillations of W are faded out. They cancel if the density is smooth, and
# the Hankel transforms of miscentring could not resolve them.
_FADE = 25.0
# The most that either end of the grid may add to the mass or to Sigma, as a share of the mass
# inside r_s.
_AT_ENDS = 1e-4
# The largest share of the enclosed mass that one sphere may hold. Miscentring's table cannot
# follow a sharper edge: beside a step in the density, its Delta Sigma is off by 6%.
_AT_EDGE = 0.02


@dataclass(frozen=True)
class HaloProfile(ABC):
    """The shape of a spherical halo. A subclass needs to give only its `density`.

    The other methods read tables that are made once for each profile, and are good to 1e-3 for a
    smooth density. A subclass may override them with closed forms. Equal profiles share their
    tables, so a subclass that has parameters must hold them as the fields of a frozen dataclass.

    Radii are in units of the scale radius r_s. A halo's concentration is its radius over r_s.
    """

    def __init_subclass__(cls) -> None:
        # Equality would ignore what such an __init__ sets, and unlike profiles would share tables.
        if "__init__" in vars(cls) and "__dataclass_fields__" not in vars(cls):
            raise TypeError(f"Make {cls.__name__} a frozen dataclass, in place of its __init__.")

    @abstractmethod
    def density(self, x: Array) -> Array:
        """Return rho / rho_s at x = r / r_s, for an array of any shape. It must not rise with x."""

    def enclosed_mass(self, x: Array) -> Array:
        """Return m(x) = Integral dx x^2 rho / rho_s: the mass inside x, over 4 pi rho_s r_s^3."""
        return _look_up(_tables(self).enclosed_mass, x)

    def projected(self, x: Array) -> tuple[Array, Array]:
        """Return Sigma and Delta Sigma at x = R / r_s > 0, in units of 2 rho_s r_s."""
        sigma, delta_sigma = _look_up(_tables(self).projected, x)
        return sigma, delta_sigma

    def transform(self, y: Array) -> Array:
        """Return the Fourier transform of the density at y = k r_s, over 4 pi rho_s r_s^3."""
        return _look_up(_tables(self).transform, y)

    def ln_mass_ratio(self, ln_c: Array, ln_ratio: Array | float) -> Array:
        """Return ln(new mass / old mass), when the density threshold is raised by exp(`ln_ratio`).

        `ln_c` is under the old threshold. Both concentrations must lie between exp(-6) and exp(8).
        """
        return change_threshold(ln_c, ln_ratio, self.enclosed_mass)[0]


class _Tables(NamedTuple):
    """The results of the methods of the same names, on `_LN_GRID`."""

    enclosed_mass: Array
    projected: Array
    transform: Array


def _look_up(table: Array, x: Array) -> Array:
    return between(table, *locate(np.log(x).clip(-_REACH, _REACH), -_REACH, _STEP))


def _sphere_densities(profile: HaloProfile) -> Array:
    """Split a profile into uniform spheres, and refuse a density that is not a halo's."""
    x = np.exp(_LN_GRID - _STEP / 2)
    with np.errstate(over="ignore", under="ignore"):
        density = np.asarray(profile.density(x), float)
    if density.shape != x.shape or not (np.isfinite(density) & (density >= 0)).all():
        raise InputError(
            f"The density of {profile} must be finite and not negative at each radius."
        )
    spheres = -np.diff(density, append=0)
    if (spheres < -1e-12 * density).any():
        raise InputError(f"The density of {profile} must not rise with radius.")
    mass = _STEP * np.cumsum(density * x**3)
    inner_mass = mass[x < 1][-1]
    if max(density[0] * x[0] ** 3, density[-1] * x[-1]) >= _AT_ENDS * inner_mass:
        raise InputError(
            f"The mass or the surface density of {profile} does not converge. Its density must be "
            "well shallower than r^-3 at the centre, and well steeper than r^-1 far outside."
        )
    # The last sphere is left out, since its edge is only the end of the grid.
    if (spheres * x**3 / 3 > _AT_EDGE * np.maximum(mass, inner_mass))[:-1].any():
        raise InputError(f"The density of {profile} has a sharp edge. Truncate it smoothly.")
    return spheres


@lru_cache(maxsize=32)
def _tables(profile: HaloProfile) -> _Tables:
    """Add up the spheres of the module's docstring."""
    spheres, radius = _sphere_densities(profile), np.exp(_LN_GRID)
    # Every value that x / a, or y a, takes on the grid.
    ratio = np.exp(_STEP * np.arange(1 - len(radius), len(radius)))
    inside = np.minimum(ratio, 1)
    q = np.sqrt(1 - inside**2)
    excess = np.minimum(ratio, 1 / ratio) ** 2 * (2 + q) / (3 * (1 + q) ** 2)
    window = top_hat(ratio) * np.exp(-(np.minimum(ratio / _FADE, 4) ** 4))
    masses = spheres * radius**3 / 3
    return _Tables(
        np.convolve(inside**3, masses, "valid"),
        np.array([np.convolve(kernel, spheres * radius, "valid") for kernel in (q, excess)]),
        np.correlate(window, masses, "valid"),
    )
