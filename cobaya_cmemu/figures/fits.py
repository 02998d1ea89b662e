"""A likelihood's data, with its model drawn over them."""

from collections.abc import Callable, Sequence
from itertools import islice

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator
from numpy.typing import ArrayLike

from ..lensing.concentration_likelihood import ConcentrationLikelihood, ConcentrationPoint
from ..lensing.concentration_priors import tilt
from ..lensing.shear_likelihood import ShearLikelihood, ShearPoint
from ..numerics.arrays import Array
from ..observables.true_masses import SurveyPoint
from ..surveys.counts import CountsLikelihood
from ..surveys.follow_up import FollowUpLikelihood
from ..theories.data_component import DataComponent
from .canvas import panels

MAX_PANELS, _FEW_PANELS = 48, 16
_MAX_WINDOWS, _MAX_POINTS = 12, 3000


def _points(ax: Axes, x: Array, y: Array, *errors: ArrayLike, label: str | None = None) -> None:
    """Draw data, with any errors in y and then in x."""
    yerr, xerr = (*errors, None, None)[:2]
    ax.errorbar(x, y, yerr, xerr, fmt="ko", markersize=3, linewidth=0.7, label=label)


def _grid(count: int) -> tuple[Figure, list[Axes]]:
    """Make axes for `count` plots or, if that is over `MAX_PANELS`, for the first few."""
    shown = count if count <= MAX_PANELS else _FEW_PANELS
    figure, axes = panels(shown, 4, (6, 4) if count == 1 else (3.3, 2.5))
    if shown < count:
        figure.suptitle(f"The first {shown} of {count}")
    return figure, axes


def _logarithmic(ax: Axes, title: str, x: Array, **settings: object) -> None:
    """Set up a logarithmic x axis. The title is users' text, and is never read as mathematics."""
    ax.set(xscale="log", **settings)
    ax.xaxis.set_minor_locator(LogLocator(subs=(2, 3, 5)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter("{x:g}" if x.max() < 30 * x.min() else "")
    ax.set_title(title, parse_math=False, usetex=False)


def _compare(axes: Sequence[Axes], x: Array, seen: Array, expected: Array) -> None:
    """Draw the model with its Poisson band, and below it the residuals."""
    expected = expected.clip(min=0)
    error = np.sqrt(expected)
    axes[0].plot(x, expected, label="model")
    axes[0].fill_between(x, np.maximum(expected - error, 0), expected + error, alpha=0.2)
    axes[1].axhspan(-1, 1, alpha=0.2)
    # This root makes a Poisson count nearly Gaussian, even where few are expected.
    _points(axes[1], x, 2 * (np.sqrt(seen + 3 / 8) - np.sqrt(expected + 3 / 8)))
    axes[1].set_ylabel("residual [sd]")


def counts(likelihood: CountsLikelihood, points: Sequence[SurveyPoint]) -> Figure:
    """Draw each window's N(>value) and N(z) beside the mean model, with their residuals."""
    checks = list(islice(likelihood.window_checks(points, describe=False), _MAX_WINDOWS))
    figure = Figure(figsize=(9, 4.2 * len(checks)), layout="constrained")
    grid = figure.subplots(2 * len(checks), 2, height_ratios=[3, 1] * len(checks))
    for check, (by_value, by_z) in zip(checks, grid.reshape(-1, 2, 2).swapaxes(1, 2), strict=True):
        clusters, title = check.window.clusters, "z = {:g} to {:g}".format(*check.window.z_edges)
        observable, unit = clusters.observable, clusters.observable.labels.axis_unit
        x, listed = observable.shown(check.values) / unit, observable.shown(clusters.value) / unit
        _compare(by_value, x, np.searchsorted(-clusters.value, -check.values, "right"), check.above)
        spaced = np.geomspace(1, max(len(listed), 1), _MAX_POINTS)
        ranks = np.unique(spaced.round().astype(int))[: len(listed)]
        _points(by_value[0], listed[ranks - 1], ranks, label="data")
        _logarithmic(by_value[0], title, x, ylabel="number above", yscale="log")
        _logarithmic(by_value[1], "", x, xlabel=observable.labels.axis, xlim=by_value[0].get_xlim())
        by_value[0].legend()
        z = (check.z_edges[1:] + check.z_edges[:-1]) / 2
        seen = np.histogram(clusters.z, check.z_edges)[0]
        _compare(by_z, z, seen, check.by_redshift)
        _points(by_z[0], z, seen)
        by_z[0].set(ylabel="number in each bin", title=title)
        by_z[1].set_xlabel("redshift")
    return figure


def follow_up(likelihood: FollowUpLikelihood, points: Sequence[SurveyPoint]) -> Figure:
    """Draw follow-up masses against those that the clusters' signals predict."""
    table, (figure, (ax,)), x = likelihood.table, _grid(1), likelihood.predicted(points)
    predicted = np.exp(x.mean) / 1e14
    _points(ax, predicted, table.mass / 1e14, table.error / 1e14, predicted * np.sqrt(x.variance))
    ax.plot(*[np.geomspace(predicted.min() / 1.3, predicted.max() * 1.3)] * 2)
    unit = rf"$M_\mathrm{{{table.scale.mdef}}}\ [10^{{14}} M_\odot]$"
    _logarithmic(ax, "", predicted, xlabel=f"predicted {unit}", ylabel=f"follow-up {unit}")
    return figure


def concentrations(
    likelihood: ConcentrationLikelihood, points: Sequence[ConcentrationPoint]
) -> Figure:
    """Draw a `likelihood`'s data, and the relation at their median z, at the first point."""
    clusters, (figure, (ax,)) = likelihood.clusters, _grid(1)
    relation, c_bias, c_scatter, *powers = points[0]
    scatter = likelihood.scatter(relation, c_scatter)
    mass, z, mdef = clusters.mass(relation.cosmo.h), np.median(clusters.z), clusters.mdef[0]
    grid = np.geomspace(mass.min() / 1.5, mass.max() * 1.5, 40)
    mean = c_bias * relation.mean_or_nan(grid, z, mdef) * tilt(np.log(grid), z, *powers)
    errors = likelihood.sides[::-1], mass * clusters.fractional_error / 1e14
    _points(ax, mass / 1e14, likelihood.c, *errors)
    ax.plot(grid / 1e14, mean)
    ax.fill_between(grid / 1e14, mean * (1 - scatter), mean * (1 + scatter), alpha=0.2)
    xlabel = rf"$M_\mathrm{{{mdef}}}\ [10^{{14}} M_\odot]$"
    ylabel = rf"$c_\mathrm{{{mdef}}}$"
    _logarithmic(ax, f"z = {z:.2f}", grid, xlabel=xlabel, ylabel=ylabel, yscale="log")
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_formatter("{x:g}")
    return figure


def shear(likelihood: ShearLikelihood, points: Sequence[ShearPoint]) -> Figure:
    """Draw a `likelihood`'s profiles, with their posterior mean haloes at the first point."""
    units, point = likelihood.units, points[0]
    found, profiles = likelihood.fit(*point).posteriors, likelihood.profiles.profiles
    model = likelihood.lenses(point.cosmo, point.parameters)
    mean = likelihood.mean_concentration(*point[:3])
    radians = np.broadcast_to(units.radians, len(profiles))
    figure, axes = _grid(len(profiles))
    for lens, (ax, profile) in enumerate(zip(axes, profiles, strict=False)):
        radius, order = profile.angle / radians[lens], np.argsort(profile.angle)
        signal = model.signal(lens, found.lensing_ln_mass[lens], found.concentration[lens], mean)
        errors = np.sqrt(profile.covariance.diagonal())
        _points(ax, radius, profile.signal, errors)
        ax.plot(radius[order], signal[order])
        # A logarithmic axis would hide the negative points of a noisy profile.
        scale = "log" if (profile.signal > 0).all() else "linear"
        labels = {"xlabel": f"radius [{units.radius}]", "ylabel": units.signal}
        _logarithmic(ax, profile.name, radius, yscale=scale, **labels)
    return figure


def draw(component: DataComponent, points: Sequence[object]) -> Figure:
    """Draw a Cobaya likelihood's data, with its model at some points of a chain."""
    kinds: dict[type, Callable[..., Figure]] = {CountsLikelihood: counts, ShearLikelihood: shear}
    kinds |= {FollowUpLikelihood: follow_up, ConcentrationLikelihood: concentrations}
    kind = next(each for each in kinds if isinstance(component.likelihood, each))
    return kinds[kind](component.likelihood, points)
