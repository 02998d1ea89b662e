"""The figures of Harrison & Coles (2011), redrawn. Masses are in Msun, with no h."""

import math
from functools import cache, partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from .. import extremes, mass_function
from ..cosmology import Cosmology
from ..numerics.arrays import Array
from .canvas import labelled, panels

WMAP7 = {"H0": 70.4, "ombh2": 0.02255, "omch2": 0.1123, "ns": 0.967, "sigma8": 0.81, "mnu": 0.0}
"""WMAP7+BAO+H0, as in the first author's code."""

MODEL: dict[str, Any] = {"model": "sheth_tormen", "non_gaussianity": "lmsv"}
"""The paper's mass function and its correction for f_NL."""
REALISATIONS = 10_000
_LOG_MASS = r"$\log_{10}(M_\mathrm{max} / M_\odot)$"


@cache
def cosmology() -> Cosmology:
    """Run CAMB for the paper's cosmology."""
    return Cosmology.from_camb(**WMAP7)


def sphere(radius: float) -> float:
    """Compute the comoving volume in Mpc^3, with no h, of a sphere of `radius` Mpc/h."""
    return 4 * math.pi / 3 * (radius / cosmology().h) ** 3


def _largest(radius: float, f_NL: float = 0.0) -> extremes.OrderStatistic:
    """Give the distribution of the largest mass in a sphere of `radius` Mpc/h at z = 0."""
    return extremes.in_box(cosmology(), sphere(radius), 0, f_NL, **MODEL)


def mock_log_maxima(radius: float, f_NL: float = 0.0) -> Array:
    """Draw log10 of the largest mass in `REALISATIONS` seeded spheres of `radius` Mpc/h."""
    seed = round(1000 * radius + f_NL)
    return np.log10(extremes.mock_maxima(_largest(radius, f_NL), REALISATIONS, seed=seed))


def _per_dex(distribution: extremes.OrderStatistic, log_mass: Array) -> Array:
    return distribution.pdf(10**log_mass) * 10**log_mass * math.log(10)


def non_gaussian_mass_functions(f_NL: float = 300.0, z: float = 1.0) -> Figure:
    """Draw Fig. 1: the mass function with each of three corrections for f_NL."""
    mass = np.geomspace(1e13, 9e16, 200)
    _, (ax,) = panels(1)
    density = partial(mass_function.dn_dlnM, cosmology(), mass, z, model="maggiore_riotto")
    ax.loglog(mass, density(), "k", label="Gaussian")
    corrections = (("maggiore_riotto", "MR", "-"), ("lmsv", "LMSV", "--"), ("mvj", "MVJ", "-."))
    for name, label, style in corrections:
        ax.loglog(mass, density(f_NL=f_NL, non_gaussianity=name), style, label=label)
    title = rf"The Maggiore-Riotto mass function at z = {z:g}, with $f_\mathrm{{NL}}$ = {f_NL:g}"
    density_label = r"$dn/d\ln M\ [\mathrm{Mpc}^{-3}]$"
    return labelled(ax, r"$M\ [M_\odot]$", density_label, title, ylim=(1e-60, 1))


def exact_and_asymptotic(radius: float = 20.0) -> Figure:
    """Draw Fig. 2: the largest mass in a sphere of `radius` Mpc/h, with mocks and fits to them."""
    maxima = mock_log_maxima(radius)
    # Whole numbers of the mocks' own bins, so that the histogram does not alias.
    counts, edges = np.histogram(maxima, np.arange(maxima.min() - 0.001, maxima.max() + 0.06, 0.06))
    scale, grid = REALISATIONS * 0.06, np.linspace(edges[0] - 0.1, edges[-1] + 0.1, 300)
    gev = extremes.fit_gev(maxima)
    _, (ax,) = panels(1)
    ax.errorbar(
        edges[:-1] + 0.03, counts / scale, np.sqrt(counts) / scale, fmt="k.", label="Monte Carlo"
    )
    ax.plot(grid, _per_dex(_largest(radius), grid), label="exact")
    ax.plot(grid, gev.distribution.pdf(grid), "--", label=rf"GEV, $\gamma$ = {gev.gamma:.3f}")
    ax.plot(grid, extremes.fit_gumbel(maxima).distribution.pdf(grid), "-.", label="Gumbel")
    title = f"Sheth-Tormen haloes in a sphere of radius {radius:g} Mpc/h"
    return labelled(ax, _LOG_MASS, "density per dex", title, yscale="log", ylim=(1e-3, 3))


def shape_parameter() -> Figure:
    """Draw Fig. 3: the fitted shape gamma against the radius of the sphere, for three f_NL."""
    radii = np.array([5, 10, 20, 30, 50, 70, 100])
    _, (ax,) = panels(1)
    for f_NL, shift in ((0, 0), (100, 1), (300, 2)):
        fits = [extremes.fit_gev(mock_log_maxima(radius, f_NL)) for radius in radii]
        gamma = np.array([fit.gamma for fit in fits])
        errors = np.abs(np.transpose([fit.gamma_interval for fit in fits]) - gamma)
        label = rf"$f_\mathrm{{NL}}$ = {f_NL}"
        ax.errorbar(radii + shift, gamma, errors, fmt="o", markersize=3, label=label)
    shape = r"$\gamma$ of $\log M_\mathrm{max}$, with its 95% interval"
    return labelled(ax, "radius [Mpc/h], offset for clarity", shape, "Sheth-Tormen with LMSV")


def void_comparison() -> Figure:
    """Draw Fig. 4: the exact distribution beside those from the void probability."""
    grid = np.linspace(13, 16, 400)
    _, (ax,) = panels(1)
    for radius, colour in ((20, "C0"), (100, "C3")):
        exact = _per_dex(_largest(radius), grid)
        ax.plot(grid, exact, colour, linewidth=4, alpha=0.35, label=f"exact, {radius} Mpc/h")
        for clustered, style, label in ((False, "--", "void form"), (True, ":", "with clustering")):
            void = extremes.void_form(cosmology(), sphere(radius), 0, clustering=clustered, **MODEL)
            ax.plot(grid, _per_dex(void, grid), colour + style, label=label)
    return labelled(ax, _LOG_MASS, "density per dex", "Sheth-Tormen haloes")
