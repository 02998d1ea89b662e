"""The likelihood of a survey's strongest detections."""

import math

import numpy as np

from ..cosmology import Z_MAX
from ..cosmology.light_cone import sky_fraction
from ..errors import InputError, boolean, count, number, positive, within
from ..mass_function import MassFunctionModel
from ..observables.detections import Detections
from ..observables.redshifts import Confirmation, RedshiftErrors
from .completeness import require_fields_filled, require_no_gap
from .counts import CountsLikelihood
from .windows import Window, redshift_windows, require_scorable_number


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
    if z_limit is None or len(found.steps):
        return found
    return Confirmation(positive("z_limit", [number("z_limit", z_limit)]), np.array([1.0, 0.0]))


class DetectionsLikelihood(CountsLikelihood):
    """The exact likelihood of a survey's strongest detections, or of all above a threshold.

    Parameters
    ----------
    detections : Detections
        It may hold more than are scored.
    z_edges : (float, float)
        Only detections whose measured redshift is between these count. Candidates that have no
        redshift count too, if the deepest of their limits is between these.
    threshold : float, optional
        Score every detection with at least this signal. There may be none.
    top : int, optional
        Or score this many of the strongest.
    choices : MassFunctionModel, optional
        The mass function, and its correction for f_NL.
    sample_variance : bool
        Whether large-scale structure varies the counts of each slice of redshift.
    z_scatter : float, optional
        The error over 1 + z of the redshifts of clusters that are not listed. By default they have
        the errors of the listed ones.
    z_limit : float, optional
        How far the follow-up confirms clusters, if no detection gives a limit.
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
        z_edges: tuple[float, float],
        threshold: float | None = None,
        top: int | None = None,
        choices: MassFunctionModel | None = None,
        sample_variance: bool = True,
        *,
        z_scatter: float | None = None,
        z_limit: float | None = None,
        z_max: float = Z_MAX,
    ) -> None:
        choices = choices or MassFunctionModel()
        self.detections = detections
        sky_fraction(detections.fields.whole_area)
        if len(windows := redshift_windows(z_edges)) > 1:
            raise InputError("z_edges must be just the lowest and the highest redshift.")
        (low, high), z = windows[0], detections.z
        # Two windows that meet must share no detection, and no candidate either.
        below_edge = z < high if (z > high).any() else z <= high
        deepest = detections.z_limit[np.isnan(z)].max(initial=-1)
        with_candidates = bool(deepest == 0 or low <= deepest < high)
        inside = detections.take((np.isnan(z) & with_candidates) | ((z >= low) & below_edge))
        # Ties are broken by the data, so that the order of the rows never matters.
        order = np.lexsort((inside.field_index, inside.z, -inside.value))
        if (top is None) == (threshold is None):
            raise InputError("Give either threshold, to score every detection above it, or top.")
        if threshold is None and len(order) < count("top", top):
            raise InputError(
                f"{detections.rows.origin} lists {len(order)} detections from z = {low:g} to "
                f"{high:g}, fewer than top = {top}. Lower top, or give a threshold."
            )
        cut = inside.value[order[:top][-1]] if threshold is None else number("threshold", threshold)
        if cut <= (least := detections.observable.least_signal):
            raise InputError(
                f"A threshold of {cut:g} is inside the noise. It must be above {least:.3g}."
            )
        scored = inside.take(order[: top or (inside.value >= cut).sum()])
        require_scorable_number(len(scored))
        strong = detections.take(detections.value >= cut)
        confirmation = _confirmation(strong, z_limit)
        window = Window(
            (low, high),
            scored,
            cut,
            threshold is None,
            errors=_redshift_errors(strong, z_scatter, confirmation),
            confirmation=confirmation,
            with_candidates=with_candidates,
            z_max=max(min(z_max, choices.fit.z_max), high),
        )
        if not (window.sharp or window.scored_share.any()):
            raise InputError(
                f"No cluster beyond z = {window.confirmation.steps[-1]:g} is confirmed, so the "
                f"window from z = {low:g} to {high:g} can hold none. Check z_edges and z_limit."
            )
        require_no_gap(window, np.log(scored.value), math.log(cut))
        require_fields_filled(scored)
        super().__init__([window], [None], choices, boolean("sample_variance", sample_variance))
