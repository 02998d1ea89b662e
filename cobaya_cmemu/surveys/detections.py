"""The likelihood of a survey's strongest detections."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..cosmology import Z_MAX
from ..cosmology.light_cone import sky_fraction
from ..errors import InputError, Range, boolean, count, number, positive, within
from ..mass_function import MassFunctionModel
from ..observables.detections import Detections
from ..observables.redshifts import Confirmation, RedshiftErrors
from ..observables.signals import Signal
from .completeness import require_fields_filled, require_no_gap
from .counts import CountsLikelihood
from .windows import Window, by_window, redshift_windows, require_scorable_number

_MOST = 0.9


def _redshift_errors(
    detections: Detections, z_scatter: float | None, confirmation: Confirmation
) -> RedshiftErrors:
    if z_scatter is not None:
        scale = within("z_scatter", number("z_scatter", z_scatter), (0, 0.3), "errors over 1 + z")
        return RedshiftErrors.proportional(float(scale))
    confirmed = detections.confirmed
    return RedshiftErrors.like(detections.z[confirmed], detections.z_error[confirmed], confirmation)


def _confirmation(detections: Detections, z_limit: float | None) -> Confirmation:
    found = Confirmation.like(detections.z, detections.z_error, detections.z_limit)
    if not z_limit or len(found.steps):
        return found
    return Confirmation(positive("z_limit", [number("z_limit", z_limit)]), np.array([1.0, 0.0]))


def _holds_candidates(detections: Detections, edges: Range) -> bool:
    """Say whether a window scores the candidates, which no two windows that meet may share.

    It does if it holds the deepest of their limits. Those with no limit are at any redshift, and go
    with most of the confirmed clusters.
    """
    z = detections.z[detections.confirmed]
    if deepest := detections.z_limit[~detections.confirmed].max(initial=-1):
        return bool(edges[0] <= deepest < edges[1])
    return bool(not len(z) or np.mean((edges[0] <= z) & (z <= edges[1])) > _MOST)


def _scored(
    detections: Detections, edges: Range, last_edge: float, threshold: float | None, top: int | None
) -> Window:
    """Choose the detections of one window."""
    (low, high), z, fields = edges, detections.z, detections.fields.between(edges)
    with_candidates = _holds_candidates(detections, edges)
    # Two windows that meet must share no detection.
    below_edge = z < high if high < last_edge or (z > high).any() else z <= high
    inside = (np.isnan(z) & with_candidates) | ((z >= low) & below_edge)
    if fields is not detections.fields:
        problem = "it needs a field, since some fields do not count at its redshift."
        detections.rows.require(~inside | (detections.field_index >= 0), problem)
        inside &= fields.area_deg2[detections.field_index] > 0
    found = replace(detections.take(inside), fields=fields)
    # Ties are broken by the data, so that the order of the rows never matters.
    order = np.lexsort((found.error, found.field_index, found.z, -found.value))
    if (top is None) == (threshold is None):
        raise InputError("Give either threshold, to score every detection above it, or top.")
    if threshold is None and len(order) < count("top", top):
        raise InputError(
            f"{detections.rows.origin} lists {len(order)} detections from z = {low:g} to "
            f"{high:g}, fewer than top = {top}. Lower top, or give a threshold."
        )
    cut = found.value[order[:top][-1]] if threshold is None else number("threshold", threshold)
    # A count often ties with the last of the top, and all of those are then scored.
    top = None if detections.observable.noise == "poisson" else top
    scored = found.take(order[: top or (found.value >= cut).sum()])
    return Window(edges, scored, cut, threshold is None, with_candidates=with_candidates)


def _require_sound(window: Window, signal: Signal, cut: float) -> None:
    """Refuse a window whose catalogue cannot be what its options say."""
    clusters, noise = window.clusters, signal.noise_model
    if cut <= (least := noise.floor):
        raise InputError(
            f"A threshold of {cut:g} is inside the noise. It must be above {least:.3g}. If the "
            "signal is not over its noise, give a column signal_err, or the option noise."
        )
    typical = np.median(noise.errors_at(np.array([cut])))
    if signal.noise == "signal_err" and typical > cut / 2:
        raise InputError(
            f"A threshold of {cut:g} is inside the noise, since signal_err is about {typical:.3g} "
            "there. Give it in the unit of the signal, or raise the threshold."
        )
    if not (window.sharp or window.scored_share.any()):
        low, high = window.z_edges
        raise InputError(
            f"No cluster beyond z = {window.confirmation.steps[-1]:g} is confirmed, so the window "
            f"from z = {low:g} to {high:g} can hold none. Check z_edges and z_limit."
        )
    share = 1.0
    if (table := signal.completeness) and len(clusters):
        # A true signal may lie well below the measured one.
        gap = np.geomspace(cut, clusters.value[-1], 20, endpoint=False)[:, None]
        share = table(gap - 2 * typical * table.of_true_signal, clusters.typical_z[-200:]).mean()
    require_no_gap(window, np.log(clusters.value), math.log(cut), share)
    if table and not table.of_true_signal:
        listed = table(clusters.value, clusters.typical_z)
        problem = "it is listed, but the completeness is 0 at its signal and redshift."
        clusters.rows.require((listed > 1e-6) | ~clusters.confirmed, problem)
    require_fields_filled(clusters)


class DetectionsLikelihood(CountsLikelihood):
    """The exact likelihood of a survey's strongest detections, or of all above a threshold.

    Parameters
    ----------
    detections : Detections
        It may hold more than are scored.
    z_edges : sequence of float
        The edges of one or more windows in measured redshift. Candidates that have no redshift
        count in the window that holds the deepest of their limits.
    threshold, top, sample_variance, z_scatter, z_limit
        As in ExtremeDetections.yaml. Give either `threshold` or `top`, for all windows or for each.
    choices : MassFunctionModel, optional
        The mass function, and its correction for f_NL.
    z_max : float
        The highest redshift that the concentration model covers.

    Attributes
    ----------
    detections : Detections
        All the detections that were given.

    Raises
    ------
    InputError
        If the detections cannot be scored so, or the threshold is below the catalogue's own.
    """

    def __init__(
        self,
        detections: Detections,
        z_edges: Sequence[float],
        threshold: float | Sequence[float | None] | None = None,
        top: int | Sequence[int | None] | None = None,
        choices: MassFunctionModel | None = None,
        sample_variance: bool = True,
        *,
        z_scatter: float | None = None,
        z_limit: float | None = None,
        z_max: float = Z_MAX,
    ) -> None:
        choices, edges = choices or MassFunctionModel(), redshift_windows(z_edges)
        sky_fraction(detections.fields.whole_area)
        thresholds = by_window("threshold", threshold, len(edges))
        cuts = zip(edges, thresholds, by_window("top", top, len(edges)), strict=True)
        unsearched = np.isnan(detections.z_limit)
        doubtful, detections = detections.take(unsearched), detections.take(~unsearched)
        chosen = [_scored(detections, each, edges[-1][1], *cut) for each, *cut in cuts]
        require_scorable_number(sum(len(each.clusters) for each in chosen))
        lowest = min(each.threshold for each in chosen)
        doubtful.rows.require(
            doubtful.value < lowest,
            "it has no z, and so is a candidate, which needs a z_limit: how far it was searched "
            "for. If it is real, and may be at any redshift, give it a z_limit of 0, as a column "
            "or an option.",
        )
        strong = detections.take(detections.value >= lowest)
        signal = detections.observable.for_catalogue(strong.value, strong.error, lowest)
        self.detections = replace(detections, observable=signal)
        confirmation = _confirmation(strong, z_limit)
        errors = _redshift_errors(strong, z_scatter, confirmation)
        z_max = max(min(z_max, choices.fit.z_range[1]), edges[-1][1])
        windows = []
        for given in chosen:
            clusters = replace(given.clusters, observable=signal)
            # A whole number stands for the values within half a unit of it.
            cut = math.ceil(given.threshold) - 0.5 if signal.spacing else given.threshold
            window = replace(given, clusters=clusters, threshold=cut)
            windows.append(replace(window, errors=errors, confirmation=confirmation, z_max=z_max))
            _require_sound(windows[-1], signal, given.threshold)
        areas = [each.clusters.fields.area_deg2.tobytes() for each in windows]
        super().__init__(windows, areas, choices, boolean("sample_variance", sample_variance))
