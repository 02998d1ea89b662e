"""Mock catalogues, drawn halo by halo from the model that a survey's likelihood scores."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from ..cosmology import Cosmology
from ..cosmology.light_cone import FULL_SKY
from ..errors import InputError
from ..numerics.arrays import Array
from ..observables.measurements import Measurements
from ..observables.rows import Rows
from ..observables.true_masses import SurveyPoint
from .error_budget import ErrorBudget
from .groups import WindowGroup
from .slices import BIAS_POWER, Structure
from .windows import Window, require_scorable_number

_REDSHIFTS, _LN_MASS_STEP = 400, 0.01
# Haloes so light that they give less than this share of the detections are not drawn.
_NEGLECTED = 1e-5
_MAX_HALOES = 60_000_000


def _deep_enough(window: Window, top: int, point: SurveyPoint) -> Window:
    """Lower a window's threshold until it all but surely holds `top` clusters, even in a void."""
    exact = point.abundance.with_error([0, 0, 0])
    while True:
        # Only Lambda is wanted, so the clusters themselves are left out.
        empty = replace(window, clusters=window.clusters.take(np.zeros(0, int)))
        fit = ErrorBudget([WindowGroup([empty], exact.choices)]).fit(exact, point.parameters)
        in_void = math.exp(-4 * math.sqrt(math.log1p(fit.variances[0])))
        if fit.expected[0] * in_void >= top + 6 * math.sqrt(top) + 15:
            return window
        if (threshold := window.clusters.observable.lowered(window.threshold)) is None:
            raise InputError(f"This survey would hardly ever have top = {top} detections.")
        window = replace(window, threshold=threshold)


def _structure(
    window: Window, cosmo: Cosmology, z: Array, ln_virial: Array, detected: Array
) -> tuple[Array, Array]:
    """Give the variance of ln of each true slice's factor, and the slice of each z."""
    edges, weights = window.true_slice_edges, detected + 1e-300
    own = np.searchsorted(edges, z) - 1
    slices, powered = len(edges) - 1, weights * np.exp(BIAS_POWER * ln_virial)
    powers, number = (np.bincount(own, x.sum(axis=1), slices) + 1e-300 for x in (powered, weights))
    structure = Structure.between(edges, window.clusters.fields.whole_area)
    return structure.ln_variances(cosmo, np.log(powers / number) / BIAS_POWER), own


def _chance_of_detection(window: Window, point: SurveyPoint, z: Array, ln_mass: Array) -> Array:
    """Give a generous chance that a halo passes the threshold, by redshift and mass."""
    clusters, model = window.clusters, (point.abundance.cosmo, point.parameters)
    (cuts,), (areas,) = clusters.selection(np.array([window.threshold]), None, 2)
    weights = clusters.fields.area_deg2 if clusters.observable.by_field else np.ones(1)
    total = np.zeros((len(z), len(ln_mass)))
    for number, weight in enumerate(weights / weights.sum()):
        relation = clusters.relation(*model, z, field := np.full(len(z), number))
        mean, factor = relation.mean(ln_mass), clusters.scatter(*model, z, field, ln_mass[None])
        # Each halo takes the table of the next wider scatter, in steps of a fifth.
        level = np.ceil(np.log((relation.scatter * factor).clip(0.02, 5)) / 0.2) + 0 * mean
        for each in np.unique(level):
            scatter, some = math.exp(0.2 * each), level == each
            y = np.arange(cuts.min() - 8 * scatter, cuts.max() + 8 * scatter, 0.02)
            chance = ndtr((y[:, None] - cuts) / scatter) @ areas / clusters.fields.whole_area
            total[some] += weight * np.interp(mean[some], y, chance, left=0)
    return total


def _haloes(window: Window, point: SurveyPoint, rng: np.random.Generator) -> tuple[Array, Array]:
    """Draw ln M and the redshift of every halo that might pass the threshold."""
    abundance, clusters = point.abundance, window.clusters
    cosmo, area = abundance.cosmo, clusters.fields.whole_area
    # The likelihood learns of errors and limits from clusters on both sides of an edge.
    nearest, farthest = window.z_edges if window.sharp else (0, window.z_max)
    z_edges, dz = np.linspace(nearest, farthest, _REDSHIFTS + 1, retstep=True)
    table = abundance.table(tuple((z := z_edges[1:] - dz / 2).tolist()), clusters.definition)
    peaks = table(ln_mass := np.arange(table.splines.knots[0], math.log(3e16), _LN_MASS_STEP))
    volume = cosmo.volume_element(z) * dz * area / FULL_SKY
    counts = np.exp(abundance.ln_density(peaks)) * volume[:, None] * _LN_MASS_STEP
    detected = counts * _chance_of_detection(window, point, z, ln_mass)
    # That number is generous, so only one far past the limit is refused here.
    require_scorable_number(int(detected.sum() / 2))
    counts[detected.cumsum(axis=1) <= _NEGLECTED * detected.sum() / _REDSHIFTS] = 0
    if window.sample_variance:
        variances, own = _structure(window, cosmo, z, peaks.ln_mass, detected)
        counts *= rng.lognormal(-variances / 2, np.sqrt(variances))[own, None]
    if counts.sum() > _MAX_HALOES:
        raise InputError(f"The mock would need {counts.sum():.2g} haloes. Raise the threshold.")
    cells = np.arange(counts.size).repeat(rng.poisson(counts).ravel())
    row, column = np.divmod(cells, len(ln_mass))
    # Within a cell the volume grows as z^3, which matters for the nearest haloes.
    own_z = np.cbrt(rng.uniform(z_edges[row] ** 3, z_edges[row + 1] ** 3))
    return ln_mass[column] + _LN_MASS_STEP * rng.uniform(-0.5, 0.5, len(row)), own_z


def draw(
    window: Window, top: int | None, point: SurveyPoint, rng: np.random.Generator
) -> Measurements:
    """Draw what a survey finds in a window: enough to rank `top`, or all above its threshold."""
    window = _deep_enough(window, top, point) if top else window
    cosmo, haloes = point.abundance.cosmo, _haloes(window, point, rng)
    found = window.clusters.observe(cosmo, point.parameters, haloes, window.threshold, rng)
    found = found.followed_up(window.errors, window.confirmation, rng)
    found = found.take(np.argsort(-found.value, kind="stable"))
    # The tag keeps two mocks from being taken for lists of the same clusters.
    tag = rng.integers(16**6)
    names = [f"mock_{tag:06x}_{rank + 1}" for rank in range(len(found))]
    return replace(found, rows=Rows.counting(len(found), names, "the mock"))
