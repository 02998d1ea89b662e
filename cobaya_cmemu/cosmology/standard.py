"""Cosmologies that the package chooses for itself."""

from functools import cache

from ..errors import InputError, OutOfRange, number
from .model import Cosmology


def emulated_or_camb(**parameters: float) -> Cosmology:
    """Use the emulator of CAMB inside its range, and CAMB itself outside it."""
    try:
        return Cosmology.emulated(**parameters)
    except OutOfRange:
        return Cosmology.from_camb(**parameters)


def fiducial_cosmology(omegam: float = 0.3, H0: float = 70.0, sigma8: float = 0.8) -> Cosmology:
    """Make the flat LCDM model that a catalogue assumed, with round values for the rest."""
    ombh2, h = 0.022, number("fiducial_H0", H0) / 100
    omch2 = number("fiducial_omegam", omegam) * h * h - ombh2
    try:
        return Cosmology.emulated(H0=H0, ombh2=ombh2, omch2=omch2, ns=0.96, sigma8=sigma8, mnu=0.0)
    except InputError as error:
        raise InputError(f"In the catalogue's fiducial cosmology, {error}") from None


@cache
def typical_cosmology() -> Cosmology:
    """Return colossus's planck13, which stands in for the run's in checks at start-up."""
    return Cosmology.emulated(
        H0=67.77, ombh2=0.02218, omch2=0.1189, ns=0.9611, sigma8=0.8288, mnu=0
    )
