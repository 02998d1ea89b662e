"""The fast part of the mass function: the factor that multiplies its Gaussian fit.

A new parameter of the mass function is a field of `AbundanceFactor` and a term of its `ln_factor`.
It is then a Cobaya parameter, a step in it repeats no table, and mocks and reports follow it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import number
from ..numerics.arrays import Array
from . import skewness
from .non_gaussianity import Correction, Terms


@dataclass(frozen=True, eq=False)
class Peaks:
    """Some haloes, with all that the factor may depend on. The arrays broadcast.

    Attributes
    ----------
    ln_gaussian : ndarray
        ln dn/dln M of the Gaussian fit, with n per comoving Mpc^3.
    ln_mass : ndarray
        ln of the mass in Msun by which the fit counts the haloes. For the default it is virial.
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
    """

    f_NL: float = 0.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            number(name, value)

    def ln_factor(self, peaks: Peaks) -> Array:
        """Return ln of the number of haloes over that of the Gaussian fit, at some `Peaks`."""
        return peaks.correction.ln_factor(self.f_NL, peaks.terms)
