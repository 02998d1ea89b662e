"""Mock catalogues, drawn halo by halo from the model that a survey's likelihood scores."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import gammaincinv, ndtr

from ..clusters.detections import Detections
from ..clusters.rows import Rows
from ..errors import InputError
from ..mass_function import HaloAbundance
from ..numerics.arrays import Array
from .counts import counts_above, relative_variance
from .light_cone import FULL_SKY
from .survey import require_scorable_number
from .windows import Window

_REDSHIFTS, _LN_MASS_STEP = 400, 0.01
# Haloes so light that they give less than this share of the detections are not drawn.
_NEGLECTED = 1e-5
_MAX_HALOES = 30_000_000


def _count(
    window: Window, abundance: HaloAbundance, f_NL: float, parameters: Any
) -> tuple[float, float]:
    """The count that a window expects, and the relative variance of that expectation."""
    integrals = counts_above(window, np.array([window.threshold]), abundance.choices)
    expected = math.exp(integrals(abundance, f_NL, parameters)[0])
    return expected, relative_variance(window, integrals, 0, abundance, parameters)


def _fewest_expected(window: Window, *point: Any) -> float:
    """The count that a window expects if it lies in a deep void."""
    expected, variance = _count(window, *point)
    return expected * (variance * gammaincinv(1 / variance, 1e-3) if variance else 1)


def threshold_for(window: Window, top: int, *point: Any) -> float:
    """Find a value above which a mock all but surely holds enough clusters to rank.

    Parameters
    ----------
    window : Window
        The search goes down from its threshold.
    top : int
        How many are needed.
    *point
        The arguments of `CountsLikelihood.score`.

    Returns
    -------
    float
    """
    value, signal = window.threshold, isinstance(window.clusters, Detections)
    enough = top + 6 * math.sqrt(top) + 15
    while _fewest_expected(replace(window, threshold=value), *point) < enough:
        value = 0.9 * value if signal else value - 0.1
        if signal and value < 3:
            raise InputError(f"This survey would hardly ever have top = {top} detections.")
    return value


def _haloes(
    window: Window, rng: np.random.Generator, abundance: HaloAbundance, f_NL: float, parameters: Any
) -> tuple[Array, Array]:
    """The redshift and true signal y of every halo that might pass the threshold."""
    clusters, cosmo = window.clusters, abundance.cosmo
    # The likelihood learns of errors and limits from clusters on both sides of an edge.
    nearest, farthest = window.z_edges if window.sharp else (0, window.z_max)
    z_edges, dz = np.linspace(nearest, farthest, _REDSHIFTS + 1, retstep=True)
    z, ln_mass = z_edges[1:] - dz / 2, np.arange(math.log(1e11), math.log(3e16), _LN_MASS_STEP)
    cuts, areas = (each[0] for each in clusters.selection(np.array([window.threshold]), 2))
    table = abundance.table(z, clusters.definition, f_NL != 0)[0]
    ln_gaussian, *peaks = table(ln_mass)
    factor = abundance.choices.correction.factor(f_NL, abundance.choices.terms(peaks))
    volume = cosmo.volume_element(z) * dz * clusters.whole_area / FULL_SKY
    counts = np.exp(ln_gaussian) * factor * volume[:, None] * _LN_MASS_STEP
    intercept, slope, scatter = clusters.scaling(cosmo, z, parameters)
    y = np.arange(cuts.min() - 8 * scatter - 0.1, cuts.max() + 8 * scatter + 0.1, 0.02)
    chance = ndtr((y[:, None] - cuts) / max(scatter, 0.02)) @ areas / clusters.whole_area
    detected = counts * np.interp(intercept[:, None] + slope * ln_mass, y, chance, left=0)
    require_scorable_number(int(detected.sum()))
    counts[detected.cumsum(axis=1) <= _NEGLECTED * detected.sum() / _REDSHIFTS] = 0
    if window.sample_variance:
        variance = _count(window, abundance, f_NL, parameters)[1]
        counts *= rng.gamma(1 / variance, variance)
    if counts.sum() > _MAX_HALOES:
        raise InputError(f"The mock would need {counts.sum():.2g} haloes. Raise the threshold.")
    cells = np.arange(counts.size).repeat(rng.poisson(counts).ravel())
    row, column = np.divmod(cells, len(ln_mass))
    own_z = z[row] + dz * rng.uniform(-0.5, 0.5, len(row))
    own_mass = ln_mass[column] + _LN_MASS_STEP * rng.uniform(-0.5, 0.5, len(row))
    return own_z, rng.normal(
        clusters.scaling(cosmo, own_z, parameters)[0] + slope * own_mass, scatter
    )


def draw(window: Window, threshold: float, rng: np.random.Generator, *point: Any) -> Any:
    """Draw what a survey would find in one window.

    Parameters
    ----------
    window : Window
        It gives the redshifts, the fields and the noise. Its clusters play no part.
    threshold : float
        The lowest value to keep.
    rng : numpy.random.Generator
        The source of randomness.
    *point
        The arguments of `CountsLikelihood.score`.

    Returns
    -------
    Measurements
        Of the window's own kind, in descending order.

    Raises
    ------
    InputError
        If there would be too many.
    """
    window = replace(window, threshold=threshold)
    z, y = _haloes(window, rng, *point)
    found = window.clusters.observe(y, z, threshold, rng)
    if isinstance(found, Detections):
        found = found.followed_up(window.errors, window.confirmation, rng)
    found = found.take(np.argsort(-found.value, kind="stable")[: (found.value >= threshold).sum()])
    # The tag keeps two mocks from being taken for lists of the same clusters.
    tag = rng.integers(16**6)
    names = [f"mock_{tag:06x}_{rank + 1}" for rank in range(len(found))]
    return found.named(Rows.counting(len(found), names, "the mock"))
