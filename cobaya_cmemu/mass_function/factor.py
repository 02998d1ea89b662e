"""The fast part of the mass function: the factor that multiplies its Gaussian fit.

A new parameter of the mass function is a field of `AbundanceFactor` and a term of its `ln_factor`.
It is then a Cobaya parameter, a step in it repeats no table, and mocks and reports follow it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..cosmology import Cosmology
from ..errors import InputError, number, within
from ..numerics.arrays import Array
from . import skewness
from .non_gaussianity import Correction, Terms

ERROR_TERMS = ("abundance_bias", "abundance_slope", "abundance_evolution")
LN1PZ_PIVOT = math.log(1.6)
_STEP = np.linspace(0, 1, 200)
_PIVOTS = np.log(4 * (7 / 4) ** _STEP), np.log(5e14 * (1e9 / 5e14) ** (_STEP**2 * (3 - 2 * _STEP)))


def ln_pivot_mass(ln1pz: Array) -> Array:
    """Give ln of the mass in Msun about which the fit's error tilts, at each ln(1 + z).

    It is 5e14 up to z = 3, and falls smoothly to 1e9 at z = 6. From there on, simulations agree on
    the common haloes and differ more and more on the rare ones.
    """
    return np.interp(ln1pz, *_PIVOTS)


@dataclass(frozen=True, eq=False)
class Peaks:
    """Some haloes, with all that the factor may depend on. The arrays broadcast.

    Attributes
    ----------
    ln_gaussian : ndarray
        ln dn/dln M of the Gaussian fit, with n per comoving Mpc^3.
    ln_mass : ndarray
        ln of the virial mass in Msun. It is approximate for a fit in another definition.
    ln1pz : ndarray
        ln(1 + z).
    correction, terms
        The correction for f_NL, and those of its parts that do not depend on f_NL.
    nu, cosmo
        The peak height of the virial mass, and the cosmology.
    """

    ln_gaussian: Array
    ln_mass: Array
    ln1pz: Array
    correction: Correction
    terms: Terms
    nu: Array
    cosmo: Cosmology

    @classmethod
    def of(
        cls, values: Sequence[Array] | Array, ln1pz: Array, correction: Correction, cosmo: Cosmology
    ) -> "Peaks":
        """Make them from ln dn/dln M, ln M and nu, and any kappa and dkappa/dln sigma."""
        ln_gaussian, ln_mass, nu, *from_spectrum = values
        terms = correction.terms(nu, *from_spectrum or (skewness.CONSTANT, 0.0))
        return cls(ln_gaussian, ln_mass, ln1pz, correction, terms, nu, cosmo)


@dataclass(frozen=True)
class AbundanceFactor:
    """The parameters of the mass function, and the factor that they make.

    Attributes
    ----------
    f_NL : float
        The amplitude of local non-Gaussianity, in the CMB convention.
    abundance_bias, abundance_slope, abundance_evolution : float, optional
        The terms a, b and c of the fit's own error, which adds
        a + b ln(M / pivot) + c ln((1 + z) / 1.6) to ln n. The pivot is 5e14 Msun up to z = 3. A
        likelihood integrates out each term that is None, and everything else takes it as 0.
    f_NL_running : float
        f_NL goes as (k / 0.05 per Mpc) to this power. Unless it is 0, the skewness comes from the
        bispectrum.
    """

    f_NL: float = 0.0
    abundance_bias: float | None = None
    abundance_slope: float | None = None
    abundance_evolution: float | None = None
    f_NL_running: float = 0.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None or name not in ERROR_TERMS:
                number(name, value)
        if self.f_NL_running:
            within("f_NL_running", self.f_NL_running, (-1, 2), "the skewness")

    def ln_of_f_NL(self, peaks: Peaks) -> Array:
        """Return ln of the factor that f_NL alone makes."""
        if not (self.f_NL and self.f_NL_running):
            return peaks.correction.ln_factor(self.f_NL, peaks.terms)
        if {"nrun", "nrunrun"} & set(peaks.cosmo.extensions):
            raise InputError("f_NL_running assumes a power-law spectrum, so it would ignore nrun.")
        kappa = skewness.from_spectrum(peaks.cosmo, peaks.ln_mass, self.f_NL_running)[0]
        # Simulations agree better without the term in the slope of kappa.
        return peaks.correction.ln_factor(self.f_NL, peaks.correction.terms(peaks.nu, kappa, 0.0))

    def ln_factor(self, peaks: Peaks) -> Array:
        """Return ln of the number of haloes over that of the Gaussian fit, at some `Peaks`."""
        ln_factor = self.ln_of_f_NL(peaks)
        if self.abundance_slope:
            over_pivot = peaks.ln_mass - ln_pivot_mass(peaks.ln1pz)
            ln_factor = ln_factor + self.abundance_slope * over_pivot
        if self.abundance_evolution:
            ln_factor = ln_factor + self.abundance_evolution * (peaks.ln1pz - LN1PZ_PIVOT)
        return ln_factor + self.abundance_bias if self.abundance_bias else ln_factor
