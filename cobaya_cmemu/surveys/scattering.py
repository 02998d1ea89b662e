"""The scatter of the true signal, as a matrix on the even grid of `integrals`.

A matrix has a row for each node before the scatter, of which the first `below` lie below the grid.
It has a column for each of the `size` nodes of the grid, and a last one for all that land past it.
Scatters are in steps of the grid.
"""

from functools import cache, lru_cache

import numpy as np

from ..numerics.arrays import LN_ROOT_TWO_PI, Array

# A Gaussian that is wider than this many steps keeps its variance when it is sampled.
_RESOLVED = 1.2


@cache
def _sampled_widths() -> tuple[Array, Array, Array]:
    """Give the sd of Gaussians that are sampled at the integers, their widths, and their sums."""
    width, offset = np.linspace(0.12, _RESOLVED, 2000), np.arange(-12, 13)
    weights = np.exp(-((offset / width[:, None]) ** 2) / 2)
    return np.sqrt(weights @ offset**2 / weights.sum(axis=1)), width, weights.sum(axis=1)


def scatter_matrices(scatter: Array, below: int, size: int) -> Array:
    """Give the share of each node's haloes that lands in each column, given the node's scatter.

    A Gaussian narrower than a step has too little variance once it is sampled, so a wider one
    stands in for it.
    """
    sampled, *narrow = _sampled_widths()
    wide = scatter, scatter * np.exp(LN_ROOT_TWO_PI)
    width, total = (
        np.where(scatter > _RESOLVED, own, np.interp(scatter, sampled, table))[..., None]
        for own, table in zip(wide, narrow, strict=True)
    )
    start = np.arange(scatter.shape[-1]) - below
    jump = np.arange(size + below + 2) - start[:, None]
    shares = np.exp((jump**2 * (-0.5 / width**2)).clip(min=-600)) / total
    inside, beyond = shares[..., :size], shares[..., size:]
    past = np.where(start < size, beyond.sum(axis=-1), 1 - inside.sum(axis=-1))
    return np.concatenate([inside, past[..., None]], axis=-1)


@lru_cache(maxsize=4)
def scatter_matrix(scatter: float, below: int, total: int, size: int) -> Array:
    """Give `scatter_matrices` for `total` nodes that share one scatter, which is far quicker."""
    width = scatter if scatter > _RESOLVED else np.interp(scatter, *_sampled_widths()[:2])
    reach = total + below
    shares = np.exp(-((np.arange(-reach, reach) / width) ** 2) / 2)
    shares /= shares.sum()
    jump = np.arange(reach + below, reach + below + size + 1) - np.arange(total)[:, None]
    matrix = shares.take(jump, mode="clip")
    matrix[:, -1] = shares[::-1].cumsum()[::-1].take(jump[:, -1], mode="clip")
    return matrix
