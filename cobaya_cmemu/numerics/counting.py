"""The chance that k of N independent draws lie above a value.

Everything is written in terms of Lambda = N (1 - F), the number expected above a value, and of
1/N. So F^N never loses precision, 1/N = 0 is the Poisson limit of Harrison & Coles
(2011), eq. 15, and a negative 1/N gives the counts of a Poisson process whose mean itself varies,
with relative variance -1/N.

In the code Lambda is `expected`, 1/N is `inverse_total`, and k counts the draws above the value.
"""

import math

import numpy as np
from scipy import special

from .arrays import Array

# A chance below this is near the end of the range of floats, so its logarithm comes from a series.
_UNDERFLOW = 1e-280
# Below this 1/N, the Poisson limit stands in for the binomial.
NEARLY_POISSON = 1e-15


def ln_none_above(expected: Array | float, k: int, inverse_total: Array | float) -> Array:
    """Compute ln F^(N - k) = (N - k) ln(1 - Lambda / N): no other draw is above a value."""
    # Adding a tiny number gives the limit -Lambda at 1/N = 0, without a branch.
    inverse = inverse_total + 1e-100
    return (1 / inverse - k) * special.log1p(-np.minimum(expected * inverse, 1 - 1e-16))


def ln_orderings(k: int, inverse_total: Array | float) -> Array:
    """Compute ln of N (N - 1) ... (N - k + 1) / N^k, which is zero in the Poisson limit."""
    return np.log1p(-np.multiply.outer(inverse_total, np.arange(k))).sum(axis=-1)


def _ln_exactly(ln_expected: Array, k: int, inverse_total: float) -> Array:
    """Compute ln of the chance that exactly k draws are above a value."""
    ln_ways = ln_orderings(k, inverse_total) - math.lgamma(k + 1)
    ln_above = k * ln_expected if k else 0
    return ln_ways + ln_above + ln_none_above(np.exp(ln_expected), k, inverse_total)


def at_least(
    expected: Array | float, k: Array | int, inverse_total: float, *, complement: bool = False
) -> Array:
    """Compute the chance that at least k draws are above a value, or with `complement` fewer.

    It is the tail of a Poisson, binomial or negative binomial distribution. In terms of the
    regularised incomplete gamma and beta functions, with s = Lambda / N, it is

        P(k, Lambda)              for 1/N = 0,
        I(s; k, N - k + 1)        for 1/N > 0,
        I(s / (s - 1); k, -N)     for 1/N < 0.
    """
    if abs(inverse_total) < NEARLY_POISSON:
        return (special.gammaincc if complement else special.gammainc)(k, expected)
    beta = special.betaincc if complement else special.betainc
    share = expected * inverse_total
    if inverse_total > 0:
        return beta(k, 1 / inverse_total - k + 1, np.minimum(share, 1))
    return beta(k, -1 / inverse_total, share / (share - 1))


def ln_at_least(
    ln_expected: Array, k: int, inverse_total: float, *, complement: bool = False
) -> Array:
    """Compute ln of `at_least` from ln Lambda. It stays finite where the chance underflows."""
    expected = np.exp(ln_expected)
    chance = at_least(expected, k, inverse_total, complement=complement)
    if chance.min(initial=1) > _UNDERFLOW:
        return np.log(chance)
    with np.errstate(divide="ignore", invalid="ignore"):
        # So far out, the terms of the sum fall off geometrically from the nearest one.
        ratio = (k - 1) / expected if complement else expected / (k + 1)
        series = _ln_exactly(ln_expected, k - complement, inverse_total) - np.log1p(-ratio)
        return np.where(chance > _UNDERFLOW, np.log(chance), series)[()]
