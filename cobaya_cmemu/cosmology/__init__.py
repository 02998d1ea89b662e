"""A cosmological model: its parameters, background and linear spectrum, from CAMB or its emulator.

The rest of the package sees only `Cosmology`, whose grids stay inside this folder.
"""

from .model import Cosmology
from .spectrum import FULL_MASS_RANGE, FULL_Z_MAX, MASS_RANGE, Z_MAX

__all__ = ["FULL_MASS_RANGE", "FULL_Z_MAX", "MASS_RANGE", "Z_MAX", "Cosmology"]
