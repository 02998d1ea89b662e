"""Symmetric Latin hypercube designs (Kwan et al. 2013, section 3; Li & Ye 2000)."""

import numpy as np

from ..errors import InputError, count
from ..numerics.arrays import Array
from .gaussian_process import MAX_MODELS

# The power of 1/distance that the search minimises: high enough to act on the closest pairs.
_CROWDING_POWER = 10


def _crowding(points: Array, rows: list[int]) -> float:
    """Sum 1 / distance^10 from the points in `rows` to all the others."""
    squared = ((points[rows, None] - points) ** 2).sum(axis=-1)
    return float((squared[squared > 0] ** (-_CROWDING_POWER / 2)).sum())


def symmetric_latin_hypercube(
    size: int, dimensions: int, *, seed: int = 0, swaps: int = 4000
) -> Array:
    """Choose a space-filling design in the unit cube.

    Each column holds the centres of `size` equal cells once, and the mirror image of each
    point through the centre of the cube is a point too. A swap of two entries is kept if it
    spreads the points further apart.

    Parameters
    ----------
    size, dimensions : int
        The number of points, from 2 to `MAX_MODELS`, and of parameters. They shape the result.
    seed, swaps : int
        The seed of the random swaps, and how many to try.
    """
    half = count("size", size, least=2) // 2
    if size > MAX_MODELS:
        raise InputError(f"A design of {size} models is past the limit of {MAX_MODELS}.")
    rng = np.random.default_rng(count("seed", seed, least=0))
    levels = np.arange(half) - (size - 1) / 2
    first = rng.permuted(np.tile(levels[:, None], count("dimensions", dimensions)), axis=0)
    first *= rng.choice([-1, 1], first.shape)
    points = np.vstack([first, np.zeros((size % 2, dimensions)), -first[::-1]])
    for _ in range(swaps if half > 1 else 0):
        column = rng.integers(dimensions)
        one, other = rng.choice(half, 2, replace=False)
        other = rng.choice([other, size - 1 - other])
        rows = [one, other, size - 1 - one, size - 1 - other]
        before, old = _crowding(points, rows), points[rows, column]
        points[rows, column] = old[[1, 0, 3, 2]]
        if _crowding(points, rows) > before:
            points[rows, column] = old
    return points / size + 0.5
