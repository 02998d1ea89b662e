"""Finding the survey whose counts share their model of the masses with some lenses."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cobaya_cmemu.clusters.matching import Listing, best_matches
from cobaya_cmemu.concentration.mass_definitions import mass_definition
from cobaya_cmemu.errors import InputError
from cobaya_cmemu.lensing.shear_likelihood import ShearLikelihood

from .base import conventions_from
from .extreme_clusters import ExtremeClusters
from .extreme_detections import ExtremeDetections

_CONVENTIONS = (
    *("intrinsic_scatter", "distance_exponent", "hubble_exponent"),
    *("fiducial_omegam", "fiducial_H0", "fiducial_sigma8"),
)


def _with_signals(shear: Any, survey: ExtremeDetections) -> ShearLikelihood | None:
    """The lenses as that survey detected them, or None if it detected none of them."""
    likelihood = shear.likelihood
    names, z = likelihood.names, likelihood.profiles.z
    confirmed = survey.detections.take(~np.isnan(survey.detections.z))
    found = best_matches(Listing(shear.rows, z, 0 * z), confirmed.listing, confirmed.value)
    if (found < 0).all():
        return None
    if (found < 0).any():
        raise InputError(
            f"{names[found.argmin()]}, at z = {z[found.argmin()]:.3g}, is not among the detections "
            f"of {survey.get_name()}, though other lenses are. Correct its name or redshift, or "
            "give it a ClusterShear of its own, with a parameter_prefix."
        )
    if (counts := np.bincount(found)).max() > 1:
        first, second = np.flatnonzero(found == counts.argmax())[:2]
        raise InputError(
            f"{names[first]} and {names[second]} both match {confirmed.rows.label(found[first])} "
            f"of {survey.get_name()}. Give each lens the name of its own detection."
        )
    return replace(likelihood, masses=None, detections=confirmed.take(found))


def _with_conventions(shear: Any, survey: ExtremeClusters) -> ShearLikelihood | None:
    """The lenses with that survey's conventions, or None if they do not share its mass_bias."""
    likelihood, ours, theirs = shear.likelihood, shear.options(), survey.options()
    shared = (
        shear.parameter_prefix == survey.parameter_prefix and survey.survey.statistic == "exact"
    )
    if not (shared and likelihood.masses):
        return None
    conventions = conventions_from(
        ours | {key: theirs[key] for key in _CONVENTIONS if key in theirs}
    )
    wanted, used = (conventions_from(each) for each in (theirs | ours, theirs))
    for key in _CONVENTIONS:
        name = key.removeprefix("fiducial_")
        pair = [getattr(each if name == key else each.fiducial, name) for each in (wanted, used)]
        if pair[0] != pair[1]:
            raise InputError(
                f"It shares mass_bias with {survey.get_name()}, so the two need one model of the "
                f"masses, but {key} is {pair[0]} here and {pair[1]} there. Set it there alone. If "
                "the samples are unrelated, give one a parameter_prefix."
            )
    conventions = replace(conventions, fitted_model=shear._theory_with("choices").choices.model)
    return replace(likelihood, masses=replace(likelihood.masses, conventions=conventions))


def survey_of(shear: Any, surveys: Sequence[Any]) -> tuple[Any, ShearLikelihood]:
    """Find the survey from whose model a run's lenses must be drawn, so that none counts twice.

    Parameters
    ----------
    shear : ClusterShear
        The lenses.
    surveys : sequence of SurveyLikelihood
        Those of the run. One that detected the lenses comes before one that shares `mass_bias`.

    Returns
    -------
    survey : SurveyLikelihood or None
    likelihood : ShearLikelihood
        With that survey's measurements of the lenses.

    Raises
    ------
    InputError
        If the two cannot share one model.
    """
    if shear._theory_with("choices") is None:
        return None, shear.likelihood
    for survey in sorted(surveys, key=lambda each: isinstance(each, ExtremeClusters)):
        if isinstance(survey, ExtremeClusters):
            likelihood = _with_conventions(shear, survey)
        else:
            likelihood = _with_signals(shear, survey)
        if likelihood is None:
            continue
        if survey.definitions != [mass_definition(likelihood.mdef).name]:
            raise InputError(
                f"It shares its masses with {survey.get_name()}, so mdef must be the same, and not "
                f"{likelihood.mdef} here and {', '.join(survey.definitions)} there. If the samples "
                "are unrelated, give one a parameter_prefix."
            )
        return survey, likelihood
    for survey in surveys:
        related = survey.parameter_prefix == shear.parameter_prefix
        if related and isinstance(survey, ExtremeDetections) and len(survey.detections):
            raise InputError(
                f"None of its lenses, such as {shear.likelihood.names[0]}, is among the detections "
                f"of {survey.get_name()}, so they would calibrate nothing. Give that catalogue a "
                "column `name` with the lenses' names. If the samples are unrelated, give one a "
                "parameter_prefix."
            )
    return None, shear.likelihood
