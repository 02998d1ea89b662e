"""A few clusters that stand for many, in sums that need not be exact."""

import itertools
import math

import numpy as np

from ..numerics.arrays import Array
from ..observables.measurements import Measurements

_FEWEST = 40
# So many representatives can also match the cubic moments of all the clusters.
_FOR_CUBICS = 150


def _traits(clusters: Measurements) -> Array:
    """Give what sets each cluster's true mass and redshift, and its chance of being false."""
    y, weights = clusters.noise(1)
    mean = np.average(y, 1, weights)
    spread = np.average((y - mean[:, None]) ** 2, 1, weights)
    ln1pz = np.log1p(clusters.typical_z)
    ln_false = np.log(clusters.false_rate() + 1e-6)
    last = np.where(clusters.confirmed, clusters.z_error, ln_false)
    traits = np.array([mean, ln1pz, spread, last])
    traits = traits[np.ptp(traits, axis=1) > 1e-9]
    return (traits - traits.mean(axis=1, keepdims=True)) / traits.std(axis=1, keepdims=True)


def representatives(clusters: Measurements) -> tuple[Array, Array]:
    """Choose some clusters, which are all confirmed or all candidates, and give each a weight.

    The chosen ones are evenly spaced in rank. Their weights are as nearly equal as they can be,
    while any low polynomial in the clusters' traits has the same sum over them as over all.
    """
    total = len(clusters)
    size = max(_FEWEST, round(2 * math.sqrt(total)))
    if total <= size:
        return np.arange(total), np.ones(total)
    traits = np.vstack([np.ones(total), _traits(clusters)])
    chosen = ((np.arange(size) + 0.5) * total / size).astype(int)
    powers = itertools.combinations_with_replacement(traits, 3 if size >= _FOR_CUBICS else 2)
    products = (np.prod(each, axis=0) for each in powers)
    sums, own = map(np.array, zip(*((x.sum(), x[chosen]) for x in products), strict=True))
    equal = np.full(size, total / size)
    # A trait that few clusters have cannot be matched without wild weights, and matters little.
    return chosen, equal + np.linalg.lstsq(own, sums - own @ equal, rcond=1e-3)[0]
