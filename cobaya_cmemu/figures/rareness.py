"""Clusters on the mass-redshift plane, against what a survey should hold."""

import itertools
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtr

from .. import concentration, extremes
from ..cosmology import Cosmology
from ..observables.catalogue import Catalogue
from .canvas import labelled, panels
from .largest import QUANTILES, draw_bands, draw_masses

_WINDOWS = 15
_MAX_NAMES = 12


def mass_redshift_plane(
    cosmo: Cosmology,
    clusters: Catalogue,
    *,
    area_deg2: float,
    z_min: float,
    z_max: float,
    **options: Any,
) -> Figure:
    """Draw observed clusters over the largest masses that a survey expects, and exclusion curves.

    `options` holds keywords of `in_box`, other than `mdef` and `scatter`, which the first sets.
    """
    z, mass, error = clusters.z, clusters.mass(cosmo.h), clusters.fractional_error
    options |= {"mdef": str(clusters.mdef[0]), "scatter": float(error[0])}
    if (clusters.mdef != options["mdef"]).any():
        mass = clusters.converted(mass, concentration.relation(cosmo), options["mdef"])
    edges = np.linspace(z_min, z_max, _WINDOWS + 1)
    pairs = itertools.pairwise(edges)
    windows = (extremes.on_light_cone(cosmo, *pair, area_deg2, **options) for pair in pairs)
    bands = np.array([window.ppf(QUANTILES) for window in windows]).T
    _, (ax,) = panels(1, size=(7.5, 5))
    label = rf"largest in each $\Delta z$ = {edges[1] - edges[0]:.2g}: median, 68% and 95%"
    draw_bands(ax, edges, bands, "C0", label)
    sigmas = np.array([2, 3, 5])
    curves = extremes.exclusion_mass(
        cosmo, ndtr(-sigmas), edges, area_deg2=area_deg2, z_min=z_min, z_max=z_max, **options
    )
    for sigma, curve, style in zip(sigmas, curves.T, ("-", "--", ":"), strict=True):
        label = rf"excluded at {sigma}$\sigma$ over the survey, if ln M errs by {error[0]:.2g}"
        ax.plot(edges, curve, f"C3{style}", label=label)
    draw_masses(ax, z, mass, error, clusters.rows.names[:_MAX_NAMES], "k")
    ylabel = rf"observed $M_\mathrm{{{options['mdef']}}}\ [M_\odot]$"
    return labelled(ax, "z", ylabel, rf"{area_deg2:.6g} deg$^2$", yscale="log", xlim=(z_min, z_max))
