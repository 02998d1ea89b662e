"""The goodness of fit of each kind of likelihood, as two tables and a figure."""

import math
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from ..clusters.detections import Detections
from ..extremes.counts import CountsLikelihood
from ..extremes.goodness import WindowCheck, check_window
from ..lensing.concentration_likelihood import ConcentrationLikelihood
from ..lensing.goodness import TENSION, check_lenses, mass_offset
from ..lensing.shear_likelihood import ShearLikelihood
from . import fits

_LN10 = math.log(10)
Table = list[dict[str, Any]]


class Report(NamedTuple):
    """The `tests` of one likelihood, its `rows`, with one for each cluster, and its `figure`."""

    tests: Table
    rows: Table
    figure: Figure


def _table(columns: dict[str, Any]) -> Table:
    """Rows of plain Python values, in which what is unknown is None."""
    rows = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
    return [
        {key: x if x == x else None for key, x in zip(columns, row, strict=True)} for row in rows
    ]


def _test(name: str, p_value: float, seen: Any = None, expected: Any = None) -> dict[str, Any]:
    known = None if math.isnan(p_value) else float(p_value)
    return {"test": name, "seen": seen, "expected": expected, "p-value": known}


def _cluster_rows(check: WindowCheck) -> Table:
    clusters = check.window.clusters
    signal = isinstance(clusters, Detections)
    measured = {"signal": clusters.value} if signal else {"observed mass": np.exp(clusters.value)}
    mass = np.exp(check.ln_mass)
    return _table(
        {"name": clusters.rows.names, "z": clusters.z}
        | measured
        | {f"M{clusters.mdef} [Msun]" if signal else "mass [Msun]": mass}
        | {"mass_err": mass * check.ln_mass_error, "mdef": [clusters.mdef] * len(clusters)}
        | {"rareness p": check.rareness, "rank p": check.rank_p_value}
    )


def _counts(likelihood: CountsLikelihood, points: fits.Points) -> Report:
    checks, tests = [check_window(window, points) for window in likelihood.windows], []
    for check in checks:
        window, p = check.window, check.p_values
        where = ", z = {:g} to {:g}".format(*window.z_edges) if len(checks) > 1 else ""
        ranked_by = "signal" if isinstance(window.clusters, Detections) else "mass"
        counts = len(window.clusters), float(check.above[0])
        tests += [
            _test(name.replace("value", ranked_by) + where, p_value, *counts * (name == "counts"))
            for name, p_value in p.items()
        ]
    rows = [row for check in checks for row in _cluster_rows(check)]
    rows.sort(key=lambda row: math.inf if row["rareness p"] is None else row["rareness p"])
    return Report(tests, rows, fits.windows(checks))


def _shear(likelihood: ShearLikelihood, points: fits.Points) -> Report:
    check = check_lenses(likelihood, points)
    chi2, dof = float(check.chi2.sum()), int(check.dof.clip(min=0).sum())
    tests = [_test("chi2 of the profiles", stats.chi2.sf(chi2, dof), chi2, dof)]
    if likelihood.known_masses is not None:
        ratio, significance = mass_offset(likelihood, **points[0])
        tests.append(
            _test("lensing over predicted mass", 2 * stats.norm.sf(significance), ratio, 1)
        )
    columns = {
        "name": likelihood.names,
        "z": likelihood.profiles.z,
        "log10M_lensing": check.alone.ln_mass / _LN10,
        "log10M_lensing_err": check.alone.ln_mass_error / _LN10,
        "log10M": check.joint.ln_mass / _LN10,
        "log10M_err": check.joint.ln_mass_error / _LN10,
        "c": check.joint.concentration,
        "c_err": check.joint.concentration_error,
        "correlation": check.joint.correlation,
        "chi2": check.chi2,
        "dof": check.dof,
        "tension [sd]": check.tension,
        "flag": np.where(np.abs(check.tension) > TENSION, "tension", ""),
    }
    return Report(tests, _table(columns), fits.shear(likelihood, points))


def _concentrations(likelihood: ConcentrationLikelihood, points: fits.Points) -> Report:
    """A Gaussian approximation to each cluster's spread serves for these tests."""
    clusters, means, pulls, p_values = likelihood.clusters, [], [], []
    for point in map(dict, points):
        scatter = point.pop("c_scatter")
        mean, shared = likelihood.mean(np.zeros(len(clusters)), **point)
        error = np.where(mean > likelihood.c, likelihood.sides[0], likelihood.sides[1])
        if likelihood.c_errors == "lognormal":
            error = error * mean / likelihood.c
        width = np.hypot(error, scatter * mean)
        pull, slope = (likelihood.c - mean) / width, shared * mean / width
        offset = pull.sum() / math.sqrt(len(pull) + slope.sum() ** 2)
        chi2 = pull @ pull - (pull @ slope) ** 2 / (1 + slope @ slope)
        means.append(mean)
        pulls.append(pull)
        p_values.append([chi2, stats.chi2.sf(chi2, len(pull)), stats.norm.sf(offset)])
    chi2, p_chi2, p_high = np.mean(p_values, axis=0).tolist()
    tests = [
        _test("chi2 about the relation", p_chi2, chi2, len(clusters)),
        _test("mean residual [sd]", 2 * min(p_high, 1 - p_high), float(np.mean(pulls)), 0),
    ]
    columns = {
        "name": clusters.rows.names,
        "z": clusters.z,
        "mass [Msun]": clusters.mass(points[0]["relation"].cosmo.h),
        "c": likelihood.c,
        "model c": np.mean(means, axis=0),
        "residual [sd]": np.mean(pulls, axis=0),
    }
    return Report(tests, _table(columns), fits.concentrations(likelihood, points))


def report(likelihood: Any, points: fits.Points) -> Report:
    """Judge the fit of one likelihood.

    Parameters
    ----------
    likelihood : CountsLikelihood, ShearLikelihood or ConcentrationLikelihood
        The library's object.
    points : sequence of mapping
        Its arguments at some points of a chain, with the most probable first.

    Returns
    -------
    Report
    """
    if isinstance(likelihood, CountsLikelihood):
        return _counts(likelihood, points)
    return (_shear if isinstance(likelihood, ShearLikelihood) else _concentrations)(
        likelihood, points
    )
