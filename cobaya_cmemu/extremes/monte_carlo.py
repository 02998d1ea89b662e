"""Poisson mock catalogues: Harrison & Coles (2011), end of section 2.2."""

import math
from collections.abc import Iterator

import numpy as np

from ..errors import InputError, count, positive
from ..numerics.arrays import Array
from .order_statistics import OrderStatistic

# A cell is one bin of one catalogue. They are drawn in batches, to bound the temporary arrays.
MAX_CELLS = 2 * 10**9
_CELLS_AT_ONCE = 2 * 10**6


def _bins(
    distribution: OrderStatistic, mass_min: float | None, bin_width: float
) -> tuple[Array, Array]:
    """Give the central mass of each bin, and the number of haloes expected in it."""
    # The bins leave out a chance of 1e-12 at either end, which no set of mocks would sample.
    lowest = distribution.ppf(1e-12) if mass_min is None else positive("mass_min", mass_min)
    highest = max(distribution.population.value_with_above(np.array(1e-12)), 2 * lowest)
    step = float(positive("bin_width", bin_width))
    if (size := math.ceil(math.log10(highest / lowest) / step)) > _CELLS_AT_ONCE:
        raise InputError(f"bin_width = {step:.3g} gives over {_CELLS_AT_ONCE} bins. Widen it.")
    edges = lowest * 10 ** (step * np.arange(size + 1))
    return np.sqrt(edges[1:] * edges[:-1]), -np.diff(distribution.expected_above(edges))


def _draw(expected: Array, size: int, seed: int | np.random.Generator | None) -> Iterator[Array]:
    if count("size", size) * len(expected) > MAX_CELLS:
        raise InputError(f"{size} catalogues of {len(expected)} bins exceed {MAX_CELLS} cells.")
    rng, chunk = np.random.default_rng(seed), _CELLS_AT_ONCE // len(expected)
    for start in range(0, size, chunk):
        yield rng.poisson(expected, (min(chunk, size - start), len(expected)))


def mock_catalogues(
    distribution: OrderStatistic,
    size: int,
    *,
    mass_min: float | None = None,
    bin_width: float = 0.002,
    seed: int | np.random.Generator | None = None,
) -> tuple[Array, Array]:
    """Draw Poisson counts of haloes in bins of mass.

    Parameters
    ----------
    distribution : OrderStatistic
        The distribution whose haloes are drawn, as from `in_box`.
    size : int
        The number of catalogues. More than `MAX_CELLS` cells in all raise `InputError`.
    mass_min : float, optional
        The lower edge of the first bin, in Msun. By default it is below any plausible k-th largest
        mass.
    bin_width : float
        The width of the mass bins in dex.
    seed : int or numpy.random.Generator, optional
        The seed of the random numbers.

    Returns
    -------
    centres : ndarray, shape (bin,)
        The central mass of each bin, in Msun.
    counts : ndarray of int, shape (size, bin)
        The number of haloes in each bin.
    """
    centres, expected = _bins(distribution, mass_min, bin_width)
    return centres, np.concatenate(list(_draw(expected, size, seed)))


def mock_maxima(
    distribution: OrderStatistic,
    size: int,
    *,
    bin_width: float = 0.002,
    seed: int | np.random.Generator | None = None,
) -> Array:
    """Draw `size` catalogues, and give the centre of the bin of each one's k-th largest, in Msun.

    The arguments and their limit are as in `mock_catalogues`.
    """
    centres, expected = _bins(distribution, None, bin_width)
    found = []
    for counts in _draw(expected, size, seed):
        at_or_above = counts[:, ::-1].cumsum(axis=1)
        found.append((at_or_above >= distribution.k).sum(axis=1) - 1)
    return centres[np.maximum(np.concatenate(found), 0)]
