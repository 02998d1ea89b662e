"""Clusters in mass and redshift, against the largest halo that their survey should hold."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..cosmology.light_cone import redshift_quadrature, sky_fraction
from ..extremes.halo_counts import count_haloes
from ..extremes.order_statistics import OrderStatistic
from ..numerics.arrays import Array
from ..observables.true_masses import MassInference, SurveyPoint
from ..surveys.windows import Window
from .canvas import panels

QUANTILES = 0.025, 0.16, 0.5, 0.84, 0.975
_MOST_SHOWN, _MOST_NAMED = 300, 2


def draw_bands(ax: Axes, edges: Array, bands: Array, colour: str, label: str | None) -> None:
    """Draw the median, and the 68% and 95% intervals, given a row for each of the `QUANTILES`."""
    ax.stairs(bands[2], edges, baseline=None, color=colour, label=label)
    for low, high in ((0, 4), (1, 3)):
        ax.stairs(bands[high], edges, baseline=bands[low], fill=True, color=colour, alpha=0.2)


def draw_masses(
    ax: Axes, z: Array, mass: Array, error: Array, names: Sequence[str], colour: str
) -> None:
    """Draw masses that have an `error` in ln M, and name the first few."""
    bars = mass * np.abs(np.expm1([-error, error]))
    ax.errorbar(z, mass, bars, fmt="o", color=colour, markersize=4, linewidth=0.8, mec="k", mew=0.5)
    # Names are the user's text, in which a dollar sign must not start a formula.
    for name, x, y in zip(names, z, mass, strict=False):
        text = ax.annotate(name, (x, y), (5, 4), textcoords="offset points")
        text.set(fontsize="x-small", parse_math=False, usetex=False)


def largest_bands(window: Window, point: SurveyPoint) -> tuple[Array, Array]:
    """Give bins of redshift, and the `QUANTILES` of the largest true mass in each, in Msun."""
    clusters, (low, high) = window.clusters, window.z_edges
    width = window.slice_edges[1] - low
    high = min(high, np.fmax.reduce(clusters.z, initial=low) + 3 * width)
    edges, bands = np.linspace(low, high, max(round((high - low) / width), 1) + 1), []
    share_of_sky = sky_fraction(clusters.fields.whole_area)
    for pair in itertools.pairwise(edges):
        z, dz = redshift_quadrature(*pair, 4)
        volumes = share_of_sky * dz * point.abundance.cosmo.volume_element(z)
        counts = count_haloes(point.abundance, z, volumes, clusters.observable.mdef, 0)[0]
        # A bin that may hold no halo of the masses that we cover has no band.
        bands.append(OrderStatistic(counts).ppf(QUANTILES) if counts.total > 10 else [np.nan] * 5)
    return edges, np.array(bands).T


def against_largest(surveys: Mapping[str, tuple[Sequence[Window], SurveyPoint]]) -> Figure:
    """Draw each named survey's windows at a point, with a panel for each definition of mass."""
    mdefs = sorted({x.clusters.observable.mdef for windows, _ in surveys.values() for x in windows})
    figure, axes = panels(len(mdefs), size=(7.5, 4.6))
    for number, (name, (windows, point)) in enumerate(surveys.items()):
        label = rf"{name}, {windows[0].clusters.fields.whole_area:,.5g} square degrees"
        labels = dict.fromkeys(mdefs, label)
        for window in windows:
            ax = axes[mdefs.index(mdef := window.clusters.observable.mdef)]
            draw_bands(ax, *largest_bands(window, point), f"C{number}", labels.pop(mdef, None))
            shown = window.clusters.take(np.flatnonzero(window.clusters.confirmed)[:_MOST_SHOWN])
            if len(shown):
                masses = MassInference(shown)(point).summary
                names = shown.rows.names[:_MOST_NAMED]
                draw_masses(ax, shown.z, np.exp(masses.centre), masses.width, names, f"C{number}")
    for ax, mdef in zip(axes, mdefs, strict=True):
        ax.set(xlabel="redshift", ylabel=rf"true $M_\mathrm{{{mdef}}}\ [M_\odot]$", yscale="log")
        title = "The largest halo in each bin: median, 68% and 95%"
        for text in ax.legend(title=title, fontsize="small", title_fontsize="small").get_texts():
            text.set_parse_math(False)
    return figure
