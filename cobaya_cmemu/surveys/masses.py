"""The likelihood of a survey's largest masses, and how they are chosen from its catalogue."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .. import concentration
from ..cosmology import FULL_Z_MAX, MASS_RANGE, Z_MAX, Cosmology
from ..cosmology.light_cone import sky_fraction
from ..errors import InputError, Range, boolean, count, number, one_of, within
from ..mass_function import MassFunctionModel
from ..numerics.arrays import Array
from ..observables.catalogue import STELLAR, Catalogue, of_halo
from ..observables.conventions import (
    LIGHTEST_GALAXY,
    MassConventions,
    require_scatter,
    require_scorable,
)
from ..observables.galaxies import StellarMass
from ..observables.masses import MIN_SCATTER, CatalogueMass
from .completeness import FEWEST, require_no_gap, require_no_thinning, require_not_barren, safe_mass
from .counts import CountsLikelihood
from .windows import Window, by_window, redshift_windows, require_scorable_number

Cut = tuple[Range, int | None, float | None]


@dataclass(frozen=True)
class Survey:
    """Where a catalogue's clusters were sought, and which of them to score.

    ExtremeClusters.yaml describes each field. `area_deg2` is in square degrees, `threshold` is in
    Msun at the fiducial cosmology, and `scatter` is in ln M.
    """

    area_deg2: float
    z_edges: Sequence[float]
    top: int | Sequence[int | None] | None = None
    threshold: float | Sequence[float | None] | None = None
    statistic: str = "exact"
    scatter: float | None = None
    sample_variance: bool = True
    check_completeness: bool = True

    def __post_init__(self) -> None:
        sky_fraction(self.area_deg2)
        require_scorable_number(sum(top or 0 for _, top, _ in self.cuts()))
        one_of("statistic", self.statistic, ("exact", "lower_limit"))
        require_scatter("scatter", self.scatter or 0)
        for name in ("sample_variance", "check_completeness"):
            boolean(name, getattr(self, name))

    def cuts(self) -> list[Cut]:
        """Return each window's edges, with either its `top` or its threshold in Msun."""
        edges = redshift_windows(self.z_edges, FULL_Z_MAX)
        tops = by_window("top", self.top, len(edges))
        thresholds = by_window("threshold", self.threshold, len(edges))
        for window, (top, threshold) in enumerate(zip(tops, thresholds, strict=True)):
            if threshold is None:
                tops[window] = count("top", 1 if top is None else top)
            elif top is not None:
                raise InputError("Give a window either top or threshold, not both.")
            else:
                bounds = LIGHTEST_GALAXY, MASS_RANGE[1]
                within("threshold", number("threshold", threshold), bounds, "masses in Msun")
        return list(zip(edges, tops, thresholds, strict=True))


def _ranks(
    observed: Catalogue, conventions: MassConventions, may_convert: bool, window: str
) -> Array:
    """Give the masses by which the clusters of a window are ranked."""
    mass = observed.mass(conventions.fiducial.h)
    if len(np.unique(observed.mdef)) <= 1 and len(np.unique(observed.h_power)) <= 1:
        return mass
    if not may_convert:
        raise InputError(
            f"{observed.rows.origin} mixes mass definitions or powers of h in {window}, but a "
            "survey ranks its clusters on one scale. Convert them, or use statistic: lower_limit "
            "with top: 1."
        )
    relation = concentration.relation(conventions.fiducial)
    return observed.converted(mass.clip(*MASS_RANGE), relation, "vir")


def _inside(clusters: Catalogue, survey: Survey, edges: Range) -> Catalogue:
    (low, high), z = edges, clusters.z
    return clusters.take((z >= low) & ((z <= high) if high == survey.z_edges[-1] else (z < high)))


def _scored(
    inside: Catalogue, observed: Catalogue, survey: Survey, conventions: MassConventions, cut: Cut
) -> Catalogue:
    """Give the observed masses of one window that are scored, in descending order."""
    edges, top, threshold = cut
    window = "the window from z = {:g} to {:g}".format(*edges)
    if top and len(inside) < top:
        raise InputError(
            f"{inside.rows.origin} lists {len(inside)} clusters in {window}, fewer than top = "
            f"{top}. Lower top, change z_edges, or give that window a threshold."
        )
    rank = _ranks(observed, conventions, survey.statistic == "lower_limit" and top == 1, window)
    # Ties are broken by the data, so that the order of the rows never matters.
    size = top or (rank >= threshold).sum()
    order = np.lexsort((inside.fractional_error, inside.z, -rank))[:size]
    require_scorable(inside.take(order), observed.take(order))
    return observed.take(order)


def _require_above_corrected_cut(
    clusters: Catalogue,
    inside: Catalogue,
    observable: CatalogueMass,
    window: Window,
    ln_listed: Array,
) -> None:
    """Refuse a threshold in the range that a cut on corrected masses has left incomplete.

    That range depends on a cluster's error and redshift, so the window's own clusters measure it.
    """
    conventions = observable.conventions
    h, like = conventions.fiducial.h, inside if len(inside) else clusters
    like = like.take(np.argsort(like.mass(h))[:200])
    at_cut = replace(like, mass_times_h=clusters.mass(h).min() * h**like.h_power)
    complete = np.quantile(conventions.observed(at_cut).mass(h), 0.9)
    if math.log(complete) > window.threshold:
        # The test for thinning must not refuse this advice in turn.
        complete = max(complete, safe_mass(window, observable, ln_listed))
        top = max((window.clusters.value > math.log(complete)).sum(), FEWEST)
        raise InputError(
            f"The threshold, {math.exp(window.threshold):.4g} Msun, is below the catalogue's own. "
            "It applies to masses without their Eddington correction, and in those "
            f"{clusters.rows.origin} is complete only above {complete:.4g} Msun. "
            + (f"Lower top to {top}" if window.ranked else "Raise it above that")
            + ", or list smaller clusters too."
        )


def _require_complete(
    clusters: Catalogue,
    inside: Catalogue,
    observed: Catalogue,
    observable: CatalogueMass,
    window: Window,
) -> None:
    """Refuse a window from which clusters seem to be missing."""
    if not len(clusters) or (window.ranked and len(window.clusters) <= FEWEST):
        return
    conventions, h = observable.conventions, observable.conventions.fiducial.h
    ln_listed = -np.sort(-np.log(observed.mass(h)))
    require_no_thinning(window, observable, ln_listed)
    require_no_gap(window, window.clusters.value, window.threshold)
    if conventions.eddington_corrected:
        _require_above_corrected_cut(clusters, inside, observable, window, ln_listed)
    elif not (window.ranked or STELLAR in clusters.mdef):
        require_not_barren(window, observable, math.log(clusters.mass(h).min()))


def mass_windows(
    clusters: Catalogue, survey: Survey, conventions: MassConventions
) -> tuple[list[Window], list[Hashable]]:
    """Choose the observed masses to score in each window, and label its scale of mass."""
    if survey.scatter is not None and survey.scatter < conventions.intrinsic_scatter:
        raise InputError(
            f"scatter = {survey.scatter:g} is less than intrinsic_scatter, which it includes. Give "
            "the error of a typical mass and intrinsic_scatter, added in quadrature."
        )
    cuts, windows, scales = survey.cuts(), [], list[Hashable]()
    # Each window's clusters, as they are listed and as they were observed.
    listed = (_inside(clusters, survey, edges) for edges, _, _ in cuts)
    pairs = [(inside, conventions.observed(inside)) for inside in listed]
    scored = [_scored(*x, survey, conventions, cut) for x, cut in zip(pairs, cuts, strict=True)]
    require_scorable_number(sum(map(len, scored)))
    # An empty window takes its errors, and its scale of mass, from the rest of the catalogue.
    typical = max(scored, key=len) if any(map(len, scored)) else conventions.observed(clusters)
    for (edges, _, threshold), own, pair in zip(cuts, scored, pairs, strict=True):
        like = own if len(own) else typical
        if not len(like) and survey.scatter is None:
            raise InputError(
                "There is no cluster to show how well masses are measured. Set scatter to their "
                "whole error in ln M, with any intrinsic_scatter."
            )
        if (scatter := survey.scatter) is None:
            scatter = np.sqrt(np.mean(like.fractional_error**2))
        scale = (str(like.mdef[0]), int(like.h_power[0])) if len(like) else clusters.default_scale
        kind = StellarMass if scale[0] == STELLAR else CatalogueMass
        observable = kind(conventions, of_halo(scale[0]), scale[1], max(scatter, MIN_SCATTER))
        masses = observable.of(own, survey.area_deg2)
        cut = masses.value[-1] if threshold is None else math.log(threshold)
        lower_limit, z_max = survey.statistic == "lower_limit", max(edges[1], Z_MAX)
        windows.append(Window(edges, masses, cut, threshold is None, lower_limit, z_max=z_max))
        if survey.check_completeness and survey.statistic == "exact":
            _require_complete(clusters, *pair, observable, windows[-1])
        scales.append((*scale, observable.step(masses.error)))
    return windows, scales


class ExtremesLikelihood(CountsLikelihood):
    """The exact likelihood of the largest observed masses in each redshift window of a survey.

    The `survey` says which of the `clusters` are scored, and the `conventions` what their masses
    mean. `choices` is the mass function, with its correction for f_NL.
    """

    def __init__(
        self,
        clusters: Catalogue,
        survey: Survey,
        conventions: MassConventions,
        choices: MassFunctionModel | None = None,
    ) -> None:
        choices = choices or MassFunctionModel()
        self.conventions = replace(conventions, fitted_model=choices.model)
        windows, scales = mass_windows(clusters, survey, self.conventions)
        super().__init__(windows, scales, choices, survey.sample_variance)

    def ln_likelihood(
        self, cosmo: Cosmology, f_NL: float = 0.0, mass_bias: float = 1.0, **parameters: float
    ) -> float:
        """Compute ln L for a `Cosmology`, f_NL and the catalogue's mass over the true mass.

        The other `parameters` are `mass_bias_slope`, `mass_bias_evolution` and `mass_scatter`.
        Galaxies need `stellar_fraction` too.
        """
        return super().ln_likelihood(cosmo, f_NL, mass_bias=mass_bias, **parameters)
