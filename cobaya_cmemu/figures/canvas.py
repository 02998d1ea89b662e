"""What all the figures share."""

import math
from typing import Any, cast

from matplotlib.axes import Axes
from matplotlib.figure import Figure

MASS_200C = r"$M_\mathrm{200c}\ [M_\odot]$"
C_200C = r"$c_\mathrm{200c}$"


def panels(
    count: int, columns: int = 1, size: tuple[float, float] = (6, 4), **sharing: Any
) -> tuple[Figure, list[Axes]]:
    """Make a figure outside pyplot, with `count` axes of this `size` in inches, row by row."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def labelled(ax: Axes, xlabel: str, ylabel: str, title: str, **settings: object) -> Figure:
    """Give the only axes of a figure their labels and a legend, and return that figure."""
    ax.set(xlabel=xlabel, ylabel=ylabel, title=title, **settings)
    ax.legend(fontsize="small")
    return cast(Figure, ax.figure)
