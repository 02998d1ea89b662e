"""The units in which tables and options give masses and radii. astropy parses them."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING
from unicodedata import normalize

from ..errors import InputError

if TYPE_CHECKING:
    from astropy.units import UnitBase

_H70 = r"h_?70"
# From what people write to what astropy reads. Its hour stands in for the Hubble parameter h.
_SPELLINGS: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"[${}]|\\(rm|mathrm|,)|^(-+|none|unitless|dimensionless)$": "",
    r"(?<=10)([\u2070-\u2079\u00b9\u00b2\u00b3]+)": r"^\1",
    r"m[_ ]?(solar|sun|sol|\\?odot|\u2609|\u2299)|solmass|solar mass(es)?": " solMass",
    rf"{_H70}|littleh|\bh\b": "h",
    r"^(1 ?)?[x\u00d7] ?(?=10)": "",
    r"\b(deg|rad|arcmin|arcsec)(ree|ian|ute|ond)?s?\b": lambda match: match[1].lower(),
    "mpc": "Mpc",
    "kpc": "kpc",
    "per ?cent": "%",
}
# Brackets after a column's name may hold a remark, as in z (spec). These words mark a unit.
_LIKE_A_UNIT = re.compile(
    r"(?i)sun|sol|odot|10|1e|log|\bln|dex|pc\b|arc|deg|%|frac|\brel|/|\bh\b|\bk?g\b|\brad"
)


@dataclass(frozen=True)
class Unit:
    """A unit of mass, length or angle.

    A number in this unit, times factor / h^h_power, is in Msun, Mpc or radians.
    """

    factor: float
    h_power: int
    is_angle: bool = False

    def scale(self, h: float) -> float:
        """Give the size of the unit in Msun, Mpc or radians, for h = H0 / (100 km/s/Mpc)."""
        return self.factor / h**self.h_power


@lru_cache(maxsize=256)
def _parsed(text: str) -> "UnitBase | None":
    """Give the astropy unit, or None if there is none."""
    from astropy import units

    spelt = text.strip()
    for theirs, ours in _SPELLINGS.items():
        spelt = re.sub(theirs, ours, spelt, flags=re.I)
    try:
        return units.Unit(normalize("NFKC", spelt).replace("\N{MINUS SIGN}", "-").strip())
    except (ValueError, TypeError, ArithmeticError):
        return None


@lru_cache(maxsize=256)
def _measure(text: str, base: str, powers: tuple[int, ...] = (0, 1)) -> Unit | None:
    """Express a unit as a multiple of `base` over a power of h, if it is one."""
    unit, wanted, h = _parsed(text), _parsed(base), _parsed("h")
    if unit is None or h is None:
        return None
    for power in powers:
        if (unit * h**power).is_equivalent(wanted):
            # h70 is h / 0.7.
            reference = 0.7**power if re.search(_H70, text, re.I) else 1.0
            # astropy converts through SI, which would leave 1e14 a digit short.
            factor = float(f"{(unit * h**power).to(wanted):.15g}") * reference
            return Unit(factor, power, base == "rad") if 0 < factor < math.inf else None
    return None


def is_unit(text: str) -> bool:
    """Say whether the text that a file attaches to a column is a unit, and not a mere remark."""
    unit = _parsed(text) if text else ""
    return bool(_LIKE_A_UNIT.search(text)) if unit is None else unit != ""


def agree(in_file: str, expected: str) -> bool:
    """Say whether a column's unit is the expected one.

    Few formats can write h70, so a file may leave it out.
    """
    unit = _parsed(in_file)
    return unit is not None and any(
        unit == _parsed(form) and ("70" in form) == ("70" in in_file)
        for form in (expected, re.sub(rf"(?i)/\s*{_H70}", "", expected))
    )


def mass_unit(text: object) -> Unit:
    """Read a unit of mass, such as "Msun", "Msun/h" or "1e14 Msun/h70"."""
    if (unit := _measure(str(text), "solMass")) and "solMass" in str(_parsed(str(text))):
        return unit
    raise InputError(
        f"Unknown mass_unit {text!r}. Use Msun, Msun/h or Msun/h70, with an optional factor, "
        "as in 1e14 Msun/h70. For logarithms, set the option to log10(Msun)."
    )


def inside_logarithm(text: object) -> str | None:
    """Give the unit inside log10(...), dex(...) or log(...), or None if there is no logarithm."""
    match = re.fullmatch(r"(?i)\s*(?:log_?10|log|dex)\s*(?:\((.*)\)|(.*))\s*", str(text))
    return match and (match[1] or match[2] or "")


def radius_unit(text: object) -> Unit:
    """Read an angle (deg, arcmin, arcsec, rad) or a physical length (Mpc or kpc, over h or h70)."""
    unit = _measure(str(text), "Mpc") or _measure(str(text), "rad")
    if unit and not (unit.is_angle and unit.h_power):
        return unit
    raise InputError(
        f"Unknown radius_unit {text!r}. Use deg, arcmin, arcsec or rad for angles, "
        "or Mpc, Mpc/h, Mpc/h70 or kpc for physical radii."
    )


def surface_density_unit(text: object) -> Unit:
    """Read a unit of Delta Sigma, as a multiple of Msun/pc^2."""
    if unit := _measure(str(text), "solMass/pc^2", (0, -1, 1)):
        return unit
    raise InputError(
        f"Unknown delta_sigma_unit {text!r}. Use a mass over an area, such as Msun/pc^2, "
        "h Msun/pc^2 or Msun/Mpc^2."
    )
