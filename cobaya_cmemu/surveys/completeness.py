"""Does a list of clusters thin out towards its threshold?

A survey selects on its own signal, so its list of masses is incomplete near the bottom, and a fit
would take the missing clusters for cosmology. For a complete list in descending order, the spacings

    d_i = i [ln Lambda(> x_(i+1)) - ln Lambda(> x_i)]

are independent and exponential, with a mean of 1. A wrong cosmology or mass scale changes that mean
by nearly one factor at every rank, but missing clusters stretch only the last spacings. So the mean
of the last ones is compared with that of the rest, by an F test.

That test sees thinning only once it is far advanced. So it also looks past the scored clusters, at
the rest of the catalogue, and a list is safe only well above the mass at which any shows.
"""

import math

import numpy as np
from scipy.special import bdtr, fdtrc, pdtr

from ..errors import InputError
from ..mass_function import HaloAbundance
from ..numerics.arrays import Array
from ..observables.masses import CatalogueMass
from ..observables.measurements import Measurements
from .windows import Window

# The shares of the list that count as its end. Each is tried.
_SHARES = (0.1, 0.25, 0.5)
# How far the model's shape may be off, in the ratio of the two means.
_TOLERATED = 1.1
# A list is refused below the first chance. Above the second it shows no sign of thinning.
_REFUSED, _UNSEEN = 1e-3, 0.1
FEWEST = 20
"""Lists no longer than this are too short to test."""
# How far the test looks past the threshold: in multiples of the scored number, and in ln M.
_MORE_ROWS, _FURTHER = 4, 1.0
# Large-scale structure, or a depth that is a little off, may leave a field this share of its count.
_FIELD_TOLERANCE = 0.75


def _chances(spacings: Array) -> Array:
    """Give, for each number of spacings, the least chance that a complete list ends so thinly."""
    total, count = np.append(0, spacings.cumsum()), np.arange(FEWEST, len(spacings) + 1)
    chance = np.ones(len(total))
    for share in _SHARES:
        last = np.round(share * count).astype(int)
        first = count - last
        ratio = (total[count] - total[first]) / last / (total[first] / first + 1e-100)
        of_share = fdtrc(2 * last, 2 * first, ratio / _TOLERATED)
        chance[FEWEST:] = np.minimum(chance[FEWEST:], of_share)
    return chance


def _expected(window: Window, observable: CatalogueMass, ln_masses: Array) -> Array:
    """Count the clusters above some masses, in the catalogue's own cosmology."""
    fiducial = HaloAbundance(observable.conventions.fiducial)
    return np.exp(window.counter(ln_masses, fiducial.choices)(fiducial, observable.typical))


def _place(window: Window) -> str:
    return "{} from z = {:g} to {:g}".format(window.clusters.rows.origin, *window.z_edges)


def _onset(window: Window, observable: CatalogueMass, ln_masses: Array) -> int | None:
    """Count the first masses that show no thinning, or give None if the whole list shows none."""
    grid = np.linspace(ln_masses[-1], ln_masses[0] + 0.01, 60)
    ln_counts = np.interp(ln_masses, grid, np.log(_expected(window, observable, grid)))
    chances = _chances(np.arange(1, len(ln_masses)) * np.diff(ln_counts))
    if chances[-1] >= _REFUSED:
        return None
    return int(np.flatnonzero(chances[: np.argmax(chances < _REFUSED)] > _UNSEEN)[-1]) + 1


def _safe_top(observable: CatalogueMass, ln_masses: Array, onset: int) -> int:
    """Count the first masses that lie well clear of the `onset` of thinning."""
    # A cut on the survey's signal is blurred in mass by about the error of a mass.
    clear = (ln_masses > ln_masses[onset - 1] + 2 * observable.scatter).sum()
    return max(min(onset // 2, clear), FEWEST)


def safe_mass(window: Window, observable: CatalogueMass, ln_listed: Array) -> float:
    """Give the mass in Msun above which a descending list is clear of any thinning, or else 0."""
    if len(ln_listed) <= FEWEST or (onset := _onset(window, observable, ln_listed)) is None:
        return 0.0
    return math.exp(ln_listed[_safe_top(observable, ln_listed, onset) - 1])


def require_no_thinning(window: Window, observable: CatalogueMass, ln_listed: Array) -> None:
    """Refuse a list of masses that thins out towards its threshold, or just below it.

    `ln_listed` holds the observed ln(M / Msun) of all the window's clusters, descending. The
    message names the largest safe `top`.
    """
    clusters = window.clusters
    if len(clusters) <= FEWEST:
        return
    scored = clusters.value if window.ranked else np.append(clusters.value, window.threshold)
    longer = ln_listed[ln_listed > window.threshold - _FURTHER][: (1 + _MORE_ROWS) * len(clusters)]
    for ln_masses in [longer] * (len(longer) > len(scored)) + [scored]:
        if (onset := _onset(window, observable, ln_masses)) is None:
            continue
        safe = _safe_top(observable, ln_masses, onset)
        # That moves a little with the number scored, and the advice must not be refused in turn.
        if len(clusters) > 1.15 * safe:
            raise InputError(
                f"The masses of {_place(window)} thin out below "
                f"{math.exp(ln_masses[onset - 1]):.3g} Msun. Clusters are missing there and a "
                "little above, and the fit would take that for cosmology. The largest safe top is "
                f"{safe}, above {math.exp(ln_masses[safe - 1]):.3g} Msun. To use a whole survey, "
                "rank it by its own signal with cmemu_likelihoods.ExtremeDetections."
            )


def require_not_barren(window: Window, observable: CatalogueMass, ln_lightest: float) -> None:
    """Refuse a threshold well below every listed mass, if the window then holds absurdly few.

    So few must be all but impossible, even for masses that are biased low by a fifth.
    """
    if ln_lightest < window.threshold + 0.05:
        return
    at_threshold, if_biased = _expected(window, observable, window.threshold + np.log([1, 1.25]))
    if pdtr(len(window.clusters), if_biased) < _REFUSED / 100:
        raise InputError(
            f"The threshold, {math.exp(window.threshold):.4g} Msun, is below the catalogue's own: "
            f"it lists nothing under {math.exp(ln_lightest):.4g} Msun, and {_place(window)} has "
            f"{len(window.clusters)} clusters where about {at_threshold:.0f} are expected. Raise "
            "the threshold, or list smaller clusters too."
        )


def require_no_gap(window: Window, ln_values: Array, ln_threshold: float, share: float = 1) -> None:
    """Refuse a threshold that lies well below the one at which the catalogue was cut.

    If the m lowest spacings add up to s, a gap g has the chance (1 + share g / s)^-m or less,
    because clusters only become more common downwards. `share` is the mean completeness in the
    gap. The logarithms of the masses or signals must descend.
    """
    tied = int((ln_values == ln_values[-1:]).sum())
    spacings = min(len(ln_values) - 1, max(50, tied))
    if spacings < max(5, tied):
        return
    span, gap = ln_values[-1 - spacings] - ln_values[-1], ln_values[-1] - ln_threshold
    # Published values are often rounded. Ties show by how much.
    rounding = ln_values[-1 - tied] - ln_values[-1] if tied > 1 else 0.003
    if gap > rounding and (1 + share * gap / span) ** -spacings < _REFUSED / 100:
        raise InputError(
            f"The threshold, {math.exp(ln_threshold):.4g}, is below the catalogue's own: "
            f"{window.clusters.rows.origin} lists nothing under {math.exp(ln_values[-1]):.4g}. "
            "Raise the threshold to where the catalogue, and any `select`, is complete."
        )


def require_fields_filled(detections: Measurements) -> None:
    """Refuse a field that holds far fewer of a survey's scored detections than its area implies.

    The relation between signal and mass is not yet known, so each field is compared with the
    others. The signals of a deeper field are lowered to its depth. A shallower field counts for
    less area, by a power of the depth that is safely below how steeply counts fall with the signal.
    """
    detections, observable = detections.take(detections.field_index >= 0), detections.observable
    fields, index = detections.fields, detections.field_index
    if len(fields.names) < 2 or len(detections) < 2 or observable.by_field:
        return
    confirmed, seen = detections.confirmed, np.bincount(index, minlength=len(fields.names))
    over_weakest = detections.value / detections.value.min()
    power = min(0.55 / (np.log(over_weakest).mean() + 1e-9), 2)
    # The least depth at which each detection would still pass the threshold.
    needed = fields.depth[index] / over_weakest
    for number, name in enumerate(fields.names):
        area, depth = fields.area_deg2[number], fields.depth[number]
        elsewhere = (confirmed & (index != number) & (needed <= depth)).sum()
        areas = fields.area_deg2 * np.minimum(fields.depth / depth, 1) ** power
        other_area = np.delete(areas, number).sum()
        share = _FIELD_TOLERANCE * area / (_FIELD_TOLERANCE * area + other_area)
        if elsewhere and bdtr(seen[number], seen[number] + elsewhere, share) < _REFUSED / len(seen):
            raise InputError(
                f"The field {name} holds {seen[number]} of the scored detections, but the other "
                f"fields imply {elsewhere * area / other_area:.0f} or more for its area and depth. "
                "The fit would take the missing ones for cosmology. Check its area_deg2 and depth, "
                "and any `select`. If the catalogue does not cover it, remove it from `fields`."
            )
