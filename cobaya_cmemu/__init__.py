"""Emulated halo concentrations, exact extreme-value statistics and cluster lensing."""

from importlib import import_module

from . import concentration, extremes, mass_function, nfw
from .concentration.cmb_lock import locked_H0
from .cosmology import Cosmology
from .errors import InputError, OutOfRange
from .observables.catalogue import Catalogue
from .observables.conventions import MassConventions
from .observables.detections import Detections

__version__ = "0.3.0"
__all__ = [
    "Catalogue",
    "Cosmology",
    "Detections",
    "InputError",
    "MassConventions",
    "OutOfRange",
    "concentration",
    "extremes",
    "locked_H0",
    "mass_function",
    "nfw",
]

# Imported on first use, so that the library and the command line start without Cobaya.
_THEORIES = {
    "CambCosmology": "camb_cosmology",
    "Concentration": "concentration",
    "FastCosmology": "fast_cosmology",
    "MassFunction": "mass_function",
}


def __getattr__(name: str) -> type:
    if name not in _THEORIES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".theories.{_THEORIES[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*globals(), *_THEORIES]
