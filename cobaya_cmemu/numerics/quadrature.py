"""Rules for one-dimensional integrals."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import roots_hermitenorm

from .arrays import Array

_unit_legendre = cache(np.polynomial.legendre.leggauss)


class Nodes(NamedTuple):
    """Quadrature rules in a variable y: the nodes and their weights, each of shape (rule, node)."""

    y: Array
    weights: Array


def gauss_legendre(low: float, high: float, count: int) -> tuple[Array, Array]:
    """Give the nodes and weights of the Gauss-Legendre rule from `low` to `high`."""
    nodes, weights = _unit_legendre(count)
    half_width = (high - low) / 2
    return low + half_width * (nodes + 1), half_width * weights


def gauss_rules(x: Array, weights: Array, count: int) -> tuple[Array, Array]:
    """Replace many fine rules by the Gaussian rules that have the same first moments.

    The polynomials that are orthogonal under each rule obey p' = (x - a) p - b p_before. The
    eigenvalues of the tridiagonal matrix of a and sqrt(b) are the new nodes (Golub & Welsch 1969).

    `x` and the positive `weights` have shape (rule, node), and the results (rule, count). The new
    rules integrate polynomials up to degree 2 count - 1 as the old ones did.
    """
    total = weights.sum(axis=1, keepdims=True)
    matrix = np.zeros((len(x), count, count))
    before, current, root_b = np.zeros(x.shape), np.sqrt(weights / total), np.zeros((len(x), 1))
    for degree in range(count):
        matrix[:, degree, degree - 1] = root_b[:, 0]
        matrix[:, degree, degree] = a = np.vecdot(current * x, current)
        following = (x - a[:, None]) * current - root_b * before
        root_b = np.linalg.norm(following, axis=1, keepdims=True)
        before, current = current, following / root_b
    nodes, vectors = np.linalg.eigh(matrix)
    return nodes, total * vectors[:, 0] ** 2


@cache
def gauss_hermite(size: int) -> tuple[Array, Array]:
    """Return `size` nodes for the mean over a unit Gaussian, and ln of their weights."""
    nodes, weights = roots_hermitenorm(size)
    return nodes, np.log(weights / weights.sum())
