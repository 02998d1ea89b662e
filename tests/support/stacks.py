"""Fits to N-body stacks, and to mock stacks with estimated covariances or with baryons."""

import numpy as np
from astropy.table import Table
from scipy import stats

from cobaya_cmemu import Cosmology, concentration

from . import FIDUCIAL, SHARED, calibration, models
from oracles import brute_force

MDPL2 = {"H0": 67.77, "ns": 0.96, "sigma8": 0.8228, "mnu": 0.0}
MDPL2 |= {"ombh2": 0.048206 * 0.6777**2, "omch2": (0.307115 - 0.048206) * 0.6777**2}
FOX = {"H0": 67.0435, "ns": 0.96191, "sigma8": 0.83495, "mnu": 0.0}
FOX |= {"ombh2": 0.049017 * 0.670435**2, "omch2": (0.31834 - 0.049017) * 0.670435**2}
TRUE = {"observable": "true_delta_sigma", "radius_unit": "Mpc", "comoving": False, "stacked": True}


def masses_of(options, **params):
    """Each lens's posterior mean and sd of ln M."""
    model = models.build("ClusterShear", options, **params)
    model.loglike({})
    return np.log(10) * np.transpose([*models.the_likelihood(model).mass_posteriors().values()])


def mdpl2(folder, with_spread=True, **changes):
    """Each stack's spread, and its fitted over its true mean mass."""
    table = Table.read(SHARED / "mdpl2_stacks.csv")
    rows = table[np.unique(table["name"], return_index=True)[1]]
    columns = {"name": rows["name"], "z": rows["z"], "mass_spread": with_spread * rows["sd_ln_M"]}
    options = TRUE | {"profiles": str(SHARED / "mdpl2_stacks.csv"), "mdef": "vir", "two_halo": True}
    options |= {"catalogue": models.write_csv(folder / "stacks.csv", **columns)}
    options |= {"profile_columns": {"boost": None}, "radius_min": 0.2, "radius_max": 18}
    fiducial = {"fiducial_omegam": 0.307115, "fiducial_H0": 67.77}
    return rows["sd_ln_M"], np.exp(masses_of(options | fiducial | changes, **MDPL2)[0]) / rows[
        "mean_Mvir"
    ]


def fox():
    """ln of `stacked` over the concentrations of that box."""
    rows, relation = (
        Table.read(SHARED / "fox_concentrations.csv"),
        concentration.relation(Cosmology.emulated(**FOX), "stacked"),
    )
    return np.log(relation.mean(np.array(rows["M200c"]), np.array(rows["z"])) / rows["c200c"])


def nfw(radius, mass, c, z):
    """Delta Sigma in Msun/pc^2, for M200c at the fiducial cosmology, after Wright & Brainerd."""
    density = brute_force.RHO_CRITICAL * (0.147 * (1 + z) ** 3 + 0.49 - 0.147)
    scale = np.cbrt(3 * mass / (800 * np.pi * density)) / c
    x = (radius / scale).astype(complex)
    arc = np.arccos(1 / x) / np.sqrt(x * x - 1)
    arc = np.abs(arc)
    shape = 2 * (np.log(x / 2) + arc) / x**2 - (1 - arc) / (x * x - 1)
    return shape.real * mass / (2e12 * np.pi * scale**2 * (np.log1p(c) - c / (1 + c)))


def _write(folder, radius, signal, error, z=0.3):
    names = np.array([f"s{number:04}" for number in range(len(signal))])
    rows = {"name": names.repeat(len(radius)), "radius": np.tile(radius, len(names))}
    rows |= {"delta_sigma": signal.ravel(), "delta_sigma_err": (error + 0 * signal).ravel()}
    tables = {"catalogue": models.write_csv(folder / "lenses.csv", name=names, z=z)}
    return names, TRUE | tables | {
        "mdef": "200c",
        "profiles": models.write_csv(folder / "p.csv", **rows),
    }


def with_jackknife(folder, size, rng, samples=45, **options):
    """Options for stacks of 3e14 Msun and c = 4, each with a covariance from `samples` regions."""
    radius = np.geomspace(0.3, 3, 11)
    truth = nfw(radius, 3e14, 4, 0.3)
    lag = np.abs(np.subtract.outer(*[np.arange(11)] * 2))
    of_region = samples * 0.5**lag * np.outer(truth, truth) * 0.04**2
    regions = rng.multivariate_normal(truth, of_region, (size, samples))
    names, files = _write(folder, radius, regions.mean(axis=1), 1)
    for name, each in zip(names, regions, strict=True):
        np.savetxt(folder / f"{name}.txt", np.cov(each.T) / samples)
    return files | {"covariance": str(folder / "{name}.txt"), "fixed_concentration": 4} | options


def jackknife_pulls(folder, size, rng, **options):
    mean, sd = masses_of(with_jackknife(folder, size, rng, **options))
    return (mean - np.log(3e14)) / sd


# c with baryons over c without, at these masses: TNG300, CAMELS and Magneticum.
MASSES = np.array([2e13, 1e14, 3e14, 1e15])
BARYONS = [[0.91, 0.98, 1.06], [0.8, 0.85, 0.95], [0.82, 0.87, 0.91, 0.92]]


def baryon_pulls(folder, size, rng, **options):
    """Each mock has one stack at each mass of one suite, measured to 6% at each of 8 radii."""
    relation, found = concentration.relation(Cosmology.emulated(**FIDUCIAL), "stacked"), []
    radius = np.geomspace(0.1, 1.5, 8)
    for number in range(size):
        ratio = np.array(BARYONS[number % 3])
        mass = MASSES[: len(ratio), None]
        truth = nfw(radius, mass, ratio[:, None] * relation.mean(mass, 0.3), 0.3)
        _, files = _write(folder, radius, rng.normal(truth, 0.06 * truth), 0.06 * truth)
        mean, sd = masses_of(files | options)
        found += list((mean - np.log(mass[:, 0])) / sd)
    return np.array(found)


def describe(pulls):
    coverage = calibration.describe(stats.norm.cdf(pulls))
    return f"pulls {pulls.mean():+.2f} +- {pulls.std():.2f}; {coverage}"
