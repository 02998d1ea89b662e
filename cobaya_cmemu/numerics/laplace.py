"""Integrating a likelihood over Gaussian modes, by Laplace's method.

The likelihood is a sum of terms f_i(ln I_i), and each I_i is a sum over nodes q that the modes t
reweight:

    I_i(t) = Sum_q exp(l_q + x_q . t + v_q t_0^2 / 2).

So only the first mode enters beyond first order. With a Gaussian prior of precision P and mean m,

    ln Integral dt prior(t) L(t) = ln L - (t - m) . P (t - m) / 2 + ln(det P / det H) / 2

at the peak, which Newton's method finds. H is the curvature of -ln(prior L) there.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from .arrays import Array

# The search ends when ln L can gain only this much. It is tight so that the result is smooth enough
# for finite differences.
_TOLERANCE, _MOST_STEPS = 1e-8, 80


class Prior(NamedTuple):
    """A Gaussian prior on the modes, with ln of the determinant of its precision."""

    mean: Array
    precision: Array
    ln_determinant: float


class Terms(NamedTuple):
    """The nodes of a likelihood, and its terms.

    `members` has a row for each term, with ones at its nodes, and `owner` gives each node's term.
    `design` holds x with a row for each node, and `variance` holds v. `shares` is each node's share
    of its term's I at t = 0. `outer` takes each ln I less its value there, and gives the part of
    ln L to report, with the first and second derivatives of each f. `linear` . t is a further term.
    """

    members: sparse.csr_array
    owner: Array
    design: Array
    variance: Array
    shares: Array
    outer: Callable[[Array], tuple[float, Array, Array]]
    linear: Array


class Peak(NamedTuple):
    """The most probable `modes`, the reported part of ln L there, and what the integral adds.

    `changes` holds each term's ln I less its value at t = 0, and `curvature` is H.
    """

    modes: Array
    ln_likelihood: float
    ln_volume: float
    changes: Array
    curvature: Array


def find_peak(terms: Terms, prior: Prior, start: Array) -> Peak:
    """Maximise prior times likelihood. The result is at the last point that was evaluated."""
    members, owner, design, variance, shares, outer, linear = terms
    modes, slopes = start, design.copy()
    for count in range(1, _MOST_STEPS + 1):
        bend = variance * modes[0]
        nodes = shares * np.exp(design @ modes + bend * (modes[0] / 2))
        totals = np.bincount(owner, nodes)
        changes = np.log(totals)
        value, first, second = outer(changes)
        slopes[:, 0] = design[:, 0] + bend
        nodes /= totals[owner]
        weighted = slopes * nodes[:, None]
        means, by_node = members @ weighted, first[owner]
        pull = prior.precision @ (modes - prior.mean)
        gradient = first @ means + linear - pull
        curvature = prior.precision - (slopes.T * by_node) @ weighted
        curvature += (means.T * (first - second)) @ means
        curvature[0, 0] -= (by_node * nodes) @ variance
        root, step, failed = lapack.dposv(curvature, gradient)
        if failed:
            # Far from the peak the function may not be concave, but its concave part is.
            curvature = prior.precision - (slopes.T * by_node.clip(max=0)) @ weighted
            root, step, _ = lapack.dposv(curvature, gradient)
        gain = gradient @ step / 2
        if gain < _TOLERANCE or count == _MOST_STEPS:
            break
        # The modes are logarithms, so a longer step would overshoot.
        modes = modes + step / max(np.abs(step).max(), 1)
    ln_volume = (prior.ln_determinant - pull @ (modes - prior.mean)) / 2
    ln_volume -= np.log(root.diagonal()).sum()
    return Peak(modes, value + linear @ modes, ln_volume, changes, curvature)
