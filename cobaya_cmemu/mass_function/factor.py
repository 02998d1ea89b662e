"""The fast part of the mass function: the factor that multiplies its Gaussian fit.

A new parameter of the mass function is a field of `AbundanceFactor` and a term of its `ln_factor`.
It is then a Cobaya parameter, a step in it repeats no table, and mocks and reports follow it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import number
from ..numerics.arrays import Array
from . import skewness
from .non_gaussianity import Correction, Terms

ERROR_TERMS = ("abundance_bias", "abundance_slope", "abundance_evolution")
LN_PIVOT_MASS, LN1PZ_PIVOT = math.log(5e14), math.log(1.6)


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
    """

    ln_gaussian: Array
    ln_mass: Array
    ln1pz: Array
    correction: Correction
    terms: Terms

    @classmethod
    def of(cls, values: Sequence[Array] | Array, ln1pz: Array, correction: Correction) -> "Peaks":
        """Make them from ln dn/dln M, ln M and nu, and any kappa and dkappa/dln sigma."""
        ln_gaussian, ln_mass, nu, *from_spectrum = values
        terms = correction.terms(nu, *from_spectrum or (skewness.CONSTANT, 0.0))
        return cls(ln_gaussian, ln_mass, ln1pz, correction, terms)


@dataclass(frozen=True)
class AbundanceFactor:
    """The parameters of the mass function, and the factor that they make.

    Attributes
    ----------
    f_NL : float
        The amplitude of local non-Gaussianity, in the CMB convention.
    abundance_bias, abundance_slope, abundance_evolution : float, optional
        The terms a, b and c of the fit's own error, which adds
        a + b ln(M / 5e14 Msun) + c ln((1 + z) / 1.6) to ln n. A likelihood integrates out each one
        that is None, and everything else takes it as 0.
    """

    f_NL: float = 0.0
    abundance_bias: float | None = None
    abundance_slope: float | None = None
    abundance_evolution: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None or name not in ERROR_TERMS:
                number(name, value)

    def ln_factor(self, peaks: Peaks) -> Array:
        """Return ln of the number of haloes over that of the Gaussian fit, at some `Peaks`."""
        ln_factor = peaks.correction.ln_factor(self.f_NL, peaks.terms)
        if self.abundance_slope:
            ln_factor = ln_factor + self.abundance_slope * (peaks.ln_mass - LN_PIVOT_MASS)
        if self.abundance_evolution:
            ln_factor = ln_factor + self.abundance_evolution * (peaks.ln1pz - LN1PZ_PIVOT)
        return ln_factor + self.abundance_bias if self.abundance_bias else ln_factor
