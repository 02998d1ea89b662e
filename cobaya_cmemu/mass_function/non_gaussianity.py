"""The factor R(f_NL) by which local non-Gaussianity changes the mass function.

Each correction is split into terms that do not depend on f_NL, and a cheap step that does. The
terms are made from nu = 1.686 / sigma, from kappa = sigma S_3 / f_NL, and from the derivative of
kappa in ln sigma.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ..errors import OutOfRange
from ..numerics.arrays import Array
from .multiplicity import DIFFUSING_BARRIER

Skew: TypeAlias = Array | float
Terms: TypeAlias = Sequence[Array]

LN_NOTHING = -1e30
"""Stands for ln 0, so that the difference of two such values is not NaN."""

NEAR_FLOOR = 0.5
"""Below this R, a linear series has cancelled half the haloes and is heading for its floor."""


@dataclass(frozen=True)
class Correction:
    """A correction, in two steps: ln R = ln_factor(f_NL, terms(nu, kappa, dkappa/dln sigma)).

    It is `integrable` if the number of haloes above a mass is finite.
    """

    terms: Callable[[Array, Skew, Skew], Terms]
    ln_factor: Callable[[float, Terms], Array]
    integrable: bool = True

    @property
    def floored(self) -> bool:
        """Whether R = max(1 + f_NL terms[0], 0)."""
        return self.ln_factor is _ln_floored_linear


def lmsv(nu: Array, kappa: Skew, kappa_slope: Skew) -> Terms:
    """Give the term of LoVerde et al. (2008), as in Harrison & Coles (2011), eq. 12.

    (R - 1) / f_NL = kappa (nu^3 - 3 nu) / 6 + (dkappa/dln sigma) (nu - 1/nu) / 6
    """
    return (kappa / 6 * nu * (nu * nu - 3) + kappa_slope / 6 * (nu - 1 / nu),)


def maggiore_riotto(nu: Array, kappa: Skew, kappa_slope: Skew) -> Terms:
    """Give the term of Maggiore & Riotto (2010) at leading order.

    It is `lmsv` with their lowered barrier, so with sqrt(0.8) nu in place of nu. The abstract
    of their third paper confirms that at high mass their memory terms give the Press-Schechter
    result, to which they add the diffusing barrier. Their subleading terms are left out. Neither
    the factor 0.8 nor the term in dkappa/dln sigma has been checked against their equations.
    """
    return lmsv(math.sqrt(DIFFUSING_BARRIER) * nu, kappa, kappa_slope)


def _ln_floored_linear(f_NL: float, terms: Terms) -> Array:
    # For negative f_NL the series turns negative in the tail, where there are then no haloes.
    linear = np.asarray(1 + f_NL * terms[0])
    return np.log(linear, out=np.full(linear.shape, LN_NOTHING), where=linear > 0)


# N-body data test the series up to about this kappa f_NL x, and it turns over near 2.
_LAST_TESTED = 1.2
_TINY = 1e-100


def log_edgeworth(nu: Array, kappa: Skew, kappa_slope: Skew) -> Terms:
    """Give the LMSV series in ln R (LoVerde & Smith 2011), with kurtosis and a lowered barrier.

    With x = sqrt(0.8) nu and k = kappa f_NL,

        ln R = k (x^3 - 3x) / 6 + f_NL (dkappa/dln sigma) (x - 1/x) / 6 - k^2 (x^4 - 1) / 24.

    The last term is k^2 [2 H_4 / 24 + (H_6 - H_3^2) / 72], for the kurtosis of 2 k^2 that local
    f_NL makes. The terms are those of ln R = f_NL (rise - bend f_NL), then the f_NL at which k x =
    1.2, and then twice the distance in f_NL from there to the peak of that parabola.
    """
    x = math.sqrt(DIFFUSING_BARRIER) * nu
    (rise,) = lmsv(x, kappa, kappa_slope)
    bend = kappa**2 / 24 * (np.square(x * x) - 1)
    last_tested = (_LAST_TESTED / kappa) / x
    reach = np.maximum(rise / np.maximum(bend, _TINY) - 2 * last_tested, _TINY)
    return rise, bend, last_tested, reach


def _ln_continued_parabola(f_NL: float, terms: Terms) -> Array:
    """Compute ln R, continued past the last tested f_NL so that it never turns over.

    A distance d past that point, ln R has gained bend reach d / (1 + d / reach). That has the
    parabola's slope and curvature at d = 0, always rises, and stays below x^2 / 4 in all, so the
    Gaussian tail still wins. It is the parabola plus bend d^3 / (d + reach).
    """
    rise, bend, last_tested, reach = terms
    if f_NL <= 0:
        return f_NL * (rise - f_NL * bend)
    past = np.maximum(f_NL - last_tested, 0)
    return f_NL * rise + bend * (past * past * past / (past + reach) - f_NL * f_NL)


def mvj(nu: Array, kappa: Skew, kappa_slope: Skew) -> Terms:
    """Give the terms of Matarrese, Verde & Jimenez (2000).

        R = exp(f_NL exponent) |f_NL slope / B + B|,  with B = sqrt(1 - f_NL shift)

    The terms are the exponent, the shift and the slope.
    """
    return kappa * nu**3 / 6, kappa * nu / 3, (kappa_slope - kappa) * nu / 6


def _ln_saddle_point(f_NL: float, terms: Terms) -> Array:
    if np.any(f_NL * terms[1] >= 1):
        raise OutOfRange("The mvj correction is undefined here, where delta_c S_3 exceeds 3.")
    barrier = np.sqrt(1 - f_NL * terms[1])
    return f_NL * terms[0] + np.log(np.abs(f_NL * terms[2] / barrier + barrier))


CORRECTIONS = {
    "log_edgeworth": Correction(log_edgeworth, _ln_continued_parabola),
    "lmsv": Correction(lmsv, _ln_floored_linear),
    "maggiore_riotto": Correction(maggiore_riotto, _ln_floored_linear),
    "mvj": Correction(mvj, _ln_saddle_point, integrable=False),
}


def floor_notice(correction: str, result: str) -> str:
    """Word the warning for a `result`, such as a p-value, that a correction's floor sets."""
    return (
        f"The floor of {correction}, and not the data, sets {result}. For a negative f_NL that "
        "series falls to zero haloes, which simulations do not. The default, log_edgeworth, has "
        "no floor."
    )
