"""What N-body simulations give for the abundance of haloes, in our units."""

from functools import cache

import numpy as np
from astropy.table import Table
from scipy.integrate import cumulative_trapezoid

from support import SHARED

NEUTRINO_EV_PER_DENSITY = 93.04
RARE = (1e-9, 1e-7)
"""dn/dln M of the haloes that we score, per Mpc^3."""

_H2 = 0.6711**2
F_NL_COSMOLOGY = {"H0": 67.11, "ombh2": 0.049 * _H2, "omch2": (0.3175 - 0.049) * _H2} | {
    "ns": 0.9624,
    "sigma8": 0.834,
    "mnu": 0.0,
}


def f_NL_errors(dn_dlnM):
    """The fractional errors in N(>M, f_NL) / N(>M, 0), given dn_dlnM(virial mass, z, f_NL)."""
    errors = []
    for row in Table.read(SHARED / "f_nl_ratios.csv"):
        mass = np.geomspace(row["Mvir"], 5e16, 400)
        with_f_NL, gaussian = (
            np.trapezoid(dn_dlnM(mass, row["z"], f_NL), np.log(mass)) for f_NL in (row["f_NL"], 0)
        )
        errors.append(with_f_NL / gaussian / row["ratio"] - 1)
    return np.array(errors)


def f_NL_errors_by_abundance(dn_dlnM):
    """The same in any definition of mass, whose thresholds are those with as many haloes above."""
    errors, grid = [], np.geomspace(2e16, 1e13, 1500)
    for row in Table.read(SHARED / "f_nl_ratios.csv"):
        with_f_NL, gaussian = (
            np.log(cumulative_trapezoid(dn_dlnM(grid, row["z"], f_NL), -np.log(grid)) + 1e-300)
            for f_NL in (row["f_NL"], 0)
        )
        ratio = np.exp(np.interp(np.log(row["n_gaussian"]), gaussian, with_f_NL - gaussian))
        errors.append(ratio / row["ratio"] - 1)
    return np.array(errors)


def rare(parameters, z, mass, density, densest=RARE[1]):
    keep = (density > RARE[0]) & (density < densest)
    return parameters, z, mass[keep], density[keep]


@cache
def mira_titan(size, seed, densest=RARE[1]):
    """(cosmology, z, M200c, dn/dln M) of rare haloes, at random cosmologies with w0, wa and mnu."""
    from MiraTitanHMFemulator import Emulator

    emulator, rng, found = Emulator(), np.random.default_rng(seed), []
    mass_times_h = np.geomspace(1e13, 9e15, 100)
    for _ in range(size):
        theirs = {name: rng.uniform(*bounds) for name, bounds in emulator.param_limits.items()}
        mnu, h = rng.uniform(0, 0.1), theirs["h"]
        # Their w_b is (-w - wa)^(1/4). This keeps wa inside the range of our concentrations.
        del theirs["w_b"]
        theirs |= {"w_a": rng.uniform(-1.2, 0.5), "Omnuh2": mnu / NEUTRINO_EV_PER_DENSITY}
        ours = {"H0": 100 * h, "ombh2": theirs["Ombh2"], "ns": theirs["n_s"], "mnu": mnu}
        ours |= {"sigma8": theirs["sigma_8"], "w": theirs["w_0"], "wa": theirs["w_a"]}
        ours["omch2"] = theirs["Ommh2"] - theirs["Ombh2"] - theirs["Omnuh2"]
        if not 0.15 < theirs["Ommh2"] / h**2 < 0.5:
            continue
        z = np.array([0, 0.242, 0.434, 0.656, 1.01, 1.61])
        densities = emulator.predict(theirs, z, mass_times_h, get_errors=False)[0] * h**3
        found += [
            rare(ours, each, mass_times_h / h, n, densest)
            for each, n in zip(z, densities, strict=True)
        ]
    return found


def ln_ratios(simulated, dn_dlnM):
    """ln(model / N-body) for each rare halo mass, given dn_dlnM(cosmology, mass, z)."""
    return np.concatenate(
        [
            np.log(dn_dlnM(parameters, mass, z) / density)
            for parameters, z, mass, density in simulated
        ]
    )


def running_errors(dn_dlnM):
    """As `f_NL_errors`, for a running f_NL. It is given dn_dlnM(virial mass, z, f_NL, running)."""
    errors = []
    for row in Table.read(SHARED / "f_nl_running.csv"):
        mass = np.geomspace(row["Mvir"], 5e16, 400)
        skewed, gaussian = (
            np.trapezoid(dn_dlnM(mass, row["z"], f_NL, row["f_NL_running"]), np.log(mass))
            for f_NL in (row["f_NL"], 0)
        )
        errors.append(skewed / gaussian / row["ratio"] - 1)
    return np.array(errors)
