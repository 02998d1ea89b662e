"""Measuring stacked concentrations in the Dark Quest simulations (Nishimichi et al. 2019).

The halo-matter correlations come from the `dark_emulator` package, in Msun/h and comoving Mpc/h.
"""

import math
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np
from astropy.table import Table
from scipy.interpolate import CubicSpline
from tqdm import tqdm

from ..cosmology import Cosmology
from ..cosmology.parameters import NEUTRINO_MASS_PER_DENSITY, PARAMETER_NAMES, Parameters
from ..errors import InputError
from ..numerics.arrays import Array
from . import camb_runs
from .nfw_fit import SHELL_EDGES, NfwFit, fit_shells, virial_radius

if TYPE_CHECKING:
    from dark_emulator.darkemu.cross import cross_gp

_OMNUH2 = 0.00064
_RESOLVED_MASS = 8e12
"""The lowest M200c that is measured, in Msun/h."""
_SNAPSHOTS = range(0, 21, 2)
# Thresholds are 10^-2.5 to 10^-8.5 (h/Mpc)^3. The last bin holds too few haloes.
_BINS = range(11)

CREDIT = [
    "Stacked NFW concentrations, fitted by `cmemu rebuild concentration` to the halo-matter",
    "correlations of the Dark Quest simulations (Nishimichi et al. 2019, ApJ 884, 29), as served",
    "by dark_emulator 1.1.2 (MIT licence). M200c is in Msun.",
]


def load_emulator() -> ModuleType:
    """Import Dark Quest's own emulator, the module `dark_emulator.darkemu`."""
    with warnings.catch_warnings(action="ignore"):
        import scipy.misc

        # Two parts that we never call import functions that scipy has dropped.
        vars(scipy.misc).setdefault("derivative", None)
        sys.modules.setdefault("dark_emulator.model_hod", ModuleType("unused"))
        try:
            from dark_emulator import darkemu
        except ModuleNotFoundError:
            raise InputError("This needs Dark Quest: pip install dark_emulator==1.1.2") from None
    return darkemu


def cosmology(values: Array, folder: Path) -> Cosmology:
    """Run CAMB for a row of Dark Quest's design, unless `folder` holds the run already."""
    ombh2, omch2, omega_de, ln_amplitude, ns, w = values.tolist()
    H0 = round(100 * math.sqrt((ombh2 + omch2 + _OMNUH2) / (1 - omega_de)), 4)
    mnu = round(_OMNUH2 * NEUTRINO_MASS_PER_DENSITY, 5)
    shape = Parameters(H0=H0, ombh2=ombh2, omch2=omch2, ns=ns, sigma8=1.0, w=w, mnu=mnu)
    (run,) = camb_runs.run_all([shape], folder)
    return Cosmology.from_camb_output(shape, run, {"As": 1e-10 * math.exp(ln_amplitude)})


def fit_correlation(separation: Array, xi: Array, cosmo: Cosmology, z: float) -> NfwFit:
    """Fit NFW to rho_m (1 + xi), for the halo-matter xi at separations in comoving Mpc/h."""
    usable = (separation < 10) & (xi > 0)
    ln_radius = np.log(separation[usable] / (cosmo.h * (1 + z)))
    mean_density = cosmo.critical_density(0) * cosmo.omegam * (1 + z) ** 3
    fine = np.linspace(ln_radius[0], ln_radius[-1], 400)
    density = mean_density * (1 + np.exp(CubicSpline(ln_radius, np.log(xi[usable]))(fine)))
    per_ln_radius = 4 * math.pi * density * np.exp(3 * fine)
    outside_first = CubicSpline(fine, per_ln_radius).antiderivative()
    # Inside the first radius the density is taken to fall as 1/r.
    inside = outside_first(fine) + per_ln_radius[0] / 2
    edges = virial_radius(np.exp(fine), inside, cosmo, z) * SHELL_EDGES
    shell_mass = np.diff(outside_first(np.log(edges)))
    particles = shell_mass / shell_mass.sum()
    return fit_shells(edges, shell_mass, particles, float(cosmo.critical_density(z)))


def _measure_model(cross: "cross_gp", cosmo: Cosmology) -> Iterator[dict[str, float]]:
    for snapshot in _SNAPSHOTS:
        z = max(float(cross.redshift_list[snapshot]), 0.0)
        # n xi is additive, so the difference of two thresholds is a mass bin.
        weighted = cross.dens_list[:, None] * np.exp(cross.pred_table[:, snapshot])
        stacks = np.diff(weighted, axis=0) / np.diff(cross.dens_list)[:, None]
        for mass_bin in _BINS:
            fit = fit_correlation(cross.rscale, stacks[mass_bin], cosmo, z)
            if fit.mass * cosmo.h > _RESOLVED_MASS:
                yield {
                    "z": round(z, 4),
                    "mass_bin": mass_bin,
                    "M200c": float(f"{fit.mass:.4e}"),
                    "c200c": round(float(fit.concentration), 4),
                }


def measure(folder: Path) -> Table:
    """Tabulate c200c by snapshot and mass in all 80 cosmologies, with CAMB runs in `folder`."""
    darkemu = load_emulator()
    cross, holder = darkemu.cross.cross_gp(), darkemu.cosmo_util.cosmo_class()
    rows = []
    for model, values in enumerate(tqdm(cross.xdata, desc="Dark Quest", disable=None)):
        holder.set_cosmology(values)
        cross.set_cosmology(holder)
        cosmo = cosmology(values, folder)
        named = {"model": model} | {n: round(getattr(cosmo, n), 6) for n in PARAMETER_NAMES}
        rows += [named | row for row in _measure_model(cross, cosmo)]
    return Table(rows, meta={"comments": CREDIT})
