"""A chain's posterior, through GetDist."""

import contextlib
import itertools
import re
from collections.abc import Mapping, Sequence

import numpy as np
from getdist import MCSamples, plots
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser
from matplotlib.pyplot import close

from ..errors import InputError


def _mark_edges(ax: Axes, samples: MCSamples, name: str, vertical: bool) -> None:
    """Draw the edges of a parameter's prior that are in view, and leave room to see them."""
    low, high = ax.get_xlim() if vertical else ax.get_ylim()
    margin = 0.03 * (high - low)
    for edge in (samples.getLower(name), samples.getUpper(name)):
        if edge is not None and low - margin < edge < high + margin:
            (ax.axvline if vertical else ax.axhline)(edge, color="C3", linewidth=1.2)
            low, high = min(low, edge - margin), max(high, edge + margin)
    (ax.set_xlim if vertical else ax.set_ylim)(low, high)


def _drawable(label: str, name: str) -> str:
    """Give a parameter's LaTeX label or, if it has none that matplotlib can set, its plain name."""
    with contextlib.suppress(ValueError):
        if label not in ("", name, name.replace("_", r"\ ")) and MathTextParser("path").parse(
            f"${label}$"
        ):
            return label
    return r"\mathrm{" + re.sub(r"\W|_", r"\\_", name) + "}"


def triangle(samples: MCSamples, names: Sequence[str], marks: Mapping[str, float]) -> Figure:
    """Draw 68% and 95% contours, with dashed lines at `marks` and red ones at edges of priors."""
    for parameter in map(samples.paramNames.parWithName, names):
        parameter.label = _drawable(parameter.label, parameter.name)
    plotter = plots.get_subplot_plotter(width_inch=max(1.5 * len(names), 5))
    try:
        plotter.triangle_plot(samples, list(names), filled=True, markers=dict(marks))
    except np.linalg.LinAlgError:
        raise InputError("The chain has too few distinct samples to plot. Let it run on.") from None
    for column, row in itertools.combinations_with_replacement(range(len(names)), 2):
        _mark_edges(plotter.subplots[row, column], samples, names[column], vertical=True)
        if row != column:
            _mark_edges(plotter.subplots[row, column], samples, names[row], vertical=False)
    close(plotter.fig)
    return plotter.fig
