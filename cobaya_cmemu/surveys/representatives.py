"""A few clusters that stand for many, in sums that need not be exact."""

import itertools
import math

import numpy as np

from ..numerics.arrays import Array
from ..observables.measurements import Measurements

_FEWEST, _DOUBLINGS = 40, 3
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
    powers = [*itertools.combinations_with_replacement(traits, 3 if size >= _FOR_CUBICS else 2)]
    sums = np.array([np.prod(each, axis=0).sum() for each in powers])
    # Negative weights show that the chosen clusters miss some kind, so more are then taken.
    for count in np.minimum(size * 2 ** np.arange(_DOUBLINGS + 1), total):
        chosen = ((np.arange(count) + 0.5) * total / count).astype(int)
        own = np.array([np.prod([trait[chosen] for trait in each], axis=0) for each in powers])
        equal = np.full(count, total / count)
        # A trait that few clusters have cannot be matched without wild weights, and matters little.
        weights = equal + np.linalg.lstsq(own, sums - own @ equal, rcond=1e-3)[0]
        if weights.min() > -equal[0] / 2:
            break
    return chosen, weights
