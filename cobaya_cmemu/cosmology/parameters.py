"""The parameters of a flat cosmology, and the physical constants."""

import math
from dataclasses import dataclass

import numpy as np

from ..numerics.arrays import Array

SPEED_OF_LIGHT = 299792.458
"""In km/s."""

CRITICAL_DENSITY_100 = 2.77536627e11
"""3 H^2 / (8 pi G) for H = 100 km/s/Mpc, in Msun/Mpc^3."""

COLLAPSE_THRESHOLD = 1.686
"""The linear overdensity delta_c of spherical collapse."""

# CAMB's defaults: T_CMB = 2.7255 K, N_eff = 3.044, and all the neutrino mass in one species.
# The densities are physical ones, Omega h^2.
N_EFF = 3.044
PHOTON_DENSITY = 2.4729753e-5
MASSLESS_SPECIES_DENSITY = PHOTON_DENSITY * 7 / 8 * (4 / 11) ** (4 / 3) * N_EFF / 3
NEUTRINO_MASS_PER_DENSITY = 94.0641 / (N_EFF / 3) ** 0.75

STANDARD_VALUES = {
    "nnu": N_EFF,
    "nrun": 0.0,
    "nrunrun": 0.0,
    "meffsterile": 0.0,
    "TCMB": 2.7255,
    "cs2": 1.0,
}
"""CAMB's other parameters that change the matter spectrum, with their defaults."""

PARAMETER_NAMES = ("H0", "ombh2", "omch2", "ns", "sigma8", "w", "wa", "mnu")
"""The parameters in which a cosmology is held, however it was given."""

EXPANSION_NAMES = ("H0", "cosmomc_theta", "thetastar")
"""Any one of these sets the expansion rate."""
AMPLITUDE_NAMES = ("sigma8", "As")
"""Either of these sets the amplitude of the fluctuations."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Parameters:
    """A flat cosmology, under CAMB's names and with CAMB's defaults.

    Attributes
    ----------
    H0 : float
        In km/s/Mpc.
    ombh2, omch2 : float
        The physical densities of baryons and of cold dark matter.
    ns : float
        The tilt of the primordial spectrum.
    sigma8 : float
        The rms linear fluctuation of all matter in spheres of 8 Mpc/h, at z = 0.
    w, wa : float
        The equation of state of dark energy is w + wa (1 - a).
    mnu : float
        The sum of the neutrino masses, in eV.
    extensions : tuple of str
        The names in `STANDARD_VALUES` for which CAMB was given another value.
    """

    H0: float
    ombh2: float
    omch2: float
    ns: float
    sigma8: float
    w: float = -1.0
    wa: float = 0.0
    mnu: float = 0.06
    extensions: tuple[str, ...] = ()

    @property
    def h(self) -> float:
        """H0 / (100 km/s/Mpc)."""
        return self.H0 / 100

    @property
    def omcbh2(self) -> float:
        """Physical density of the matter that forms haloes: cold matter and baryons."""
        return self.ombh2 + self.omch2

    @property
    def omnuh2(self) -> float:
        """Physical density of massive neutrinos."""
        return self.mnu / NEUTRINO_MASS_PER_DENSITY

    @property
    def ommh2(self) -> float:
        """Physical density of all matter."""
        return self.omcbh2 + self.omnuh2

    @property
    def omegam(self) -> float:
        """Omega_m today, massive neutrinos included."""
        return self.ommh2 / self.h**2

    @property
    def S8(self) -> float:
        """The combination sigma8 sqrt(Omega_m / 0.3)."""
        return self.sigma8 * math.sqrt(self.omegam / 0.3)

    @property
    def rho_cb(self) -> float:
        """Mean density of cold matter and baryons, in Msun per comoving Mpc^3."""
        return CRITICAL_DENSITY_100 * self.omcbh2

    def lagrangian_radius(self, mass: Array) -> Array:
        """Compute the comoving radius in Mpc that holds `mass`, in Msun, at the mean density."""
        return np.cbrt(mass * (3 / (4 * math.pi * self.rho_cb)))
