"""A chain's posterior, through GetDist."""

from collections.abc import Sequence

import numpy as np
from getdist import MCSamples, plots
from matplotlib.figure import Figure

from ..errors import InputError


def triangle(samples: MCSamples, names: Sequence[str]) -> Figure:
    """Draw the posterior of each parameter, and the 68% and 95% contours of each pair."""
    plotter = plots.get_subplot_plotter(width_inch=max(1.5 * len(names), 5))
    try:
        plotter.triangle_plot(samples, list(names), filled=True)
    except np.linalg.LinAlgError:
        raise InputError("The chain has too few distinct samples to plot. Let it run on.") from None
    return plotter.fig
