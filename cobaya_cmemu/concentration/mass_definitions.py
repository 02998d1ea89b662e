"""Spherical-overdensity masses, and how an NFW halo looks under each of them."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..cosmology import Cosmology
from ..errors import InputError
from ..numerics.arrays import Array

OVERDENSITY_RANGE = (20, 10000)
_LN_C = np.linspace(-6, 8, 16384)


@dataclass(frozen=True)
class MassDefinition:
    """The mass inside the radius where the mean density falls to a threshold.

    The threshold is `overdensity` times the critical density or, if `of_matter` is true, times the
    mean density of cold matter and baryons. The virial definition has no fixed overdensity.
    """

    name: str
    overdensity: float | None
    of_matter: bool

    def ln_threshold(self, cosmo: Cosmology, ln1pz: Array) -> Array | float:
        """Compute ln of the threshold over the critical density, at an array of ln(1 + z).

        The virial threshold is 18 pi^2 + 82 x - 39 x^2, with x = Omega_cb(z) - 1 (Bryan & Norman
        1998). A threshold that does not depend on redshift is returned as one number.
        """
        if self.overdensity is None:
            x = np.expm1(cosmo.ln_omega_cb(ln1pz))
            return np.log(18 * math.pi**2 + (82 - 39 * x) * x)
        return math.log(self.overdensity) + (cosmo.ln_omega_cb(ln1pz) if self.of_matter else 0.0)


@lru_cache(maxsize=64)
def _parse(name: str) -> MassDefinition:
    text = name.strip().lower().removeprefix("m")
    if text == "vir":
        return MassDefinition("vir", None, False)
    low, high = OVERDENSITY_RANGE
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([cm])", text)
    if not match or not low <= float(match[1]) <= high:
        raise InputError(
            f"Unknown mass definition (mdef) {name!r}. Use vir, or an overdensity from {low} to "
            f"{high} followed by c (critical density) or m (mean density): 200c, 500c, 200m."
        )
    return MassDefinition(f"{float(match[1]):g}{match[2]}", float(match[1]), match[2] == "m")


def mass_definition(mdef: str | MassDefinition) -> MassDefinition:
    """Read a name such as "500c", "200m" or "vir". Letter case and a leading M are ignored."""
    return mdef if isinstance(mdef, MassDefinition) else _parse(str(mdef))


M200C, M200M, VIRIAL = map(mass_definition, ("200c", "200m", "vir"))


def enclosed_mass(y: Array) -> Array:
    """Compute the NFW mass inside y scale radii, over 4 pi rho_s r_s^3: Kwan et al. (2013), eq. 2.

    m(y) = ln(1 + y) - y / (1 + y)
    """
    return np.log1p(y) - y / (1 + y)


@lru_cache(maxsize=32)
def _ln_dilution(enclosed: Callable[[Array], Array]) -> Array:
    """Tabulate ln(c^3 / m(c)), which rises as the mean density inside c scale radii falls."""
    return 3 * _LN_C - np.log(enclosed(np.exp(_LN_C)))


def change_threshold(
    ln_c: Array, ln_ratio: Array | float, enclosed: Callable[[Array], Array] = enclosed_mass
) -> tuple[Array, Array]:
    """Give ln(M_new / M_old) and the new ln c of a halo, by default NFW, under another threshold.

    `ln_ratio` is ln of the new density threshold over the old one. Both concentrations must lie
    between exp(-6) and exp(8), which is not checked.
    """
    dilution = _ln_dilution(enclosed)
    new_ln_c = np.interp(np.interp(ln_c, _LN_C, dilution) - ln_ratio, dilution, _LN_C)
    return 3 * (new_ln_c - ln_c) + ln_ratio, new_ln_c
