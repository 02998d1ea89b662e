"""Lensing: CCL, mocks, and published results."""

import itertools
from dataclasses import dataclass, replace
from importlib.util import find_spec
from unittest import mock

import numpy as np
from astropy.table import Table
from scipy import optimize, stats
from scipy.integrate import cumulative_trapezoid

from cobaya_cmemu import Cosmology, concentration, nfw
from cobaya_cmemu.concentration import ConcentrationRelation
from cobaya_cmemu.concentration.colossus_interface import published
from cobaya_cmemu.concentration.mass_definitions import M200C
from cobaya_cmemu.concentration.stacked import PhysicalRelation
from cobaya_cmemu.lensing import two_halo
from cobaya_cmemu.lensing.shear_likelihood import ShearParameters

from oracles import ccl
from support import FIDUCIAL, SHARED, calibration, dark_quest_profiles, models, stacks

COSMO = Cosmology.emulated(**FIDUCIAL)


def profiles(folder):
    """Sigma and Delta Sigma against CCL, from 0.02 to 20 Mpc, in four mass definitions."""
    radius = np.geomspace(0.02, 20, 40)
    ratios = [
        np.divide(
            [f(radius, *halo, COSMO, mdef) for f in (nfw.surface_density, nfw.delta_sigma)],
            ccl.surface_densities(ccl.cosmology(**FIDUCIAL), radius, *halo, mdef),
        )
        for halo in ((1e15, 3.5, 0.3), (3e13, 8.0, 1.2))
        for mdef in ("200c", "500c", "200m", "vir")
    ]
    yield f"worst {np.abs(np.subtract(ratios, 1)).max():.1e}"


def lensing_mocks(folder):
    """500 mock samples each."""
    ranks, pulls = calibration.mass_bias_ranks(folder, 500, 100)
    yield (
        "mass_bias from 20 profiles: {} and {} covered; ".format(*calibration.coverage(ranks))
        + f"KS p = {stats.kstest(ranks, 'uniform').pvalue:.2f}"
    )
    yield f"their {len(pulls)} masses: pulls {pulls.mean():+.3f} +- {pulls.std():.3f}"
    ranks = calibration.sigma8_ranks(
        folder,
        500,
        100,
    )
    yield (
        "sigma8 from 100 concentrations: {} and {} covered; ".format(*calibration.coverage(ranks))
        + f"KS p = {stats.kstest(ranks, 'uniform').pvalue:.2f}"
    )


def lensing_coverage(folder):
    """200 mock samples of faint lenses and 800 of massive ones, with fixed true values."""
    for sample, listed in itertools.product(calibration.LENS_SAMPLES, (True, False)):
        size = 200 if sample == "faint" else 800
        for name, ranks in calibration.lensing_ranks(folder, sample, listed, size, 100).items():
            yield f"{sample}, masses {listed}, {name}: {calibration.describe(ranks)}"


def _mean_and_sd(values, weights):
    mean = np.average(values, weights=weights)
    return f"{mean:.3g} +- {np.average((values - mean) ** 2, weights=weights) ** 0.5:.2g}"


def clash(folder):
    """At its cosmology, with flat priors: c200c at 1.4e15 Msun and z = 0.34, and the scatter.

    This measures the sample's own c, so the relation's error is left out.
    """
    theirs = {"omch2": 0.27 * 0.49 - 0.022}
    predicted = concentration.relation(Cosmology.emulated(**FIDUCIAL | theirs)).mean(1.4e15, 0.34)
    bias, scatter = np.linspace(0.6, 1.7, 56), np.linspace(0.005, 0.595, 60)
    yield f"the model for all haloes: {predicted:.2f}"
    for errors in ("lognormal", "gaussian"):
        model = models.build(
            "ClusterConcentrations",
            {"dataset": "clash", "c_errors": errors},
            **theirs,
            **models.free("c_bias", "c_scatter"),
        )
        with mock.patch.object(PhysicalRelation, "fractional_error", return_value=0.0):
            weights = np.exp(
                [[models.ln_like(model, c_bias=b, c_scatter=s) for s in scatter] for b in bias]
            )
        yield (
            f"{errors} errors: c = {_mean_and_sd(predicted * bias, weights.sum(axis=1))}, scatter "
            f"{_mean_and_sd(scatter, weights.sum(axis=0))}"
        )


@dataclass(frozen=True, eq=False)
class _Formula(ConcentrationRelation):
    """c200c from a function of mass and one redshift, at any mass."""

    function: object

    def ln_c(self, ln_mass, ln1pz, definition):
        ln_mass, ln1pz = np.broadcast_arrays(ln_mass, ln1pz)
        return np.log(
            [
                self.function(np.exp(row.ravel()), np.expm1(z.flat[0])).reshape(row.shape)
                for row, z in zip(ln_mass, ln1pz, strict=True)
            ]
        )

    def fractional_error(self, ln_mass, ln1pz):
        return 0.0


def _masses_by_relation(options, **params):
    """The posteriors with our relation, and with c200c = 4 and Duffy et al. (2008), unscattered."""
    model = models.build("ClusterShear", options, **params)
    like, parameters = models.the_likelihood(model).likelihood, ShearParameters(**params)
    formulas = {
        "c200c = 4": lambda mass, z: 4 + 0 * mass,
        "Duffy": lambda mass, z: published("duffy08", COSMO, mass, z),
    }
    exact = replace(like, stacked=True, population=like.pooled, start=None)
    return like, {"ours": like.fit(COSMO, parameters).posteriors} | {
        name: exact.fit(COSMO, parameters, _Formula(name, COSMO, (M200C,), (0, 3), f)).posteriors
        for name, f in formulas.items()
    }


def _changes(fits):
    for name in list(fits)[1:]:
        change = np.expm1(fits[name].ln_mass - fits["ours"].ln_mass)
        yield (
            f"{name} changes the masses by {np.median(change):+.1%} ({change.min():+.0%} to "
            f"{change.max():+.0%})"
        )


def spt(folder):
    """Lensing over SZ masses, at the catalogue's cosmology."""
    plain = {"lensing_bias": 1, "lensing_scatter": 0}
    like, fits = _masses_by_relation(
        models.MEGACAM | {"catalogue_masses": False, "lensing_bias_error": 0}, **plain
    )
    with_masses = models.the_likelihood(models.build("ClusterShear", models.MEGACAM)).likelihood
    listed = with_masses.mass_prior(COSMO, ShearParameters()).centre
    for name, fit in fits.items():
        yield (
            f"{name}: the median ratio of single masses, uncalibrated, is "
            f"{np.exp(np.median(fit.ln_mass - listed)):.2f}"
        )
    yield from _changes(fits)
    model, grid = (
        models.build("ClusterShear", models.MEGACAM, **models.free("mass_bias")),
        np.linspace(0.7, 1.9, 61),
    )
    ln_like = np.array([models.ln_like(model, mass_bias=value) for value in grid])
    yield (
        f"{len(like.names)} clusters together, with the authors' calibration: "
        f"{_mean_and_sd(1 / grid, np.exp(ln_like - ln_like.max()))}"
    )


def des(folder):
    """DES Y1 stacks in 1e14 Msun (200m), beside the published relation at each bin's richness."""
    bins = Table.read(SHARED / "des_y1/bins.csv")
    # The files give only each bin's edges. Within them, richness follows a power law with an
    # exponential cut-off, fitted to the counts.
    edges = np.array([20, 30, 45, 60])
    above = [bins["n_clusters"][bins["richness_min"] >= edge].sum() for edge in edges]
    _, slope, rate = np.linalg.lstsq(np.c_[np.ones(4), np.log(edges), edges], np.log(above))[0]
    grid = np.arange(20.05, 400, 0.1)
    density = -np.gradient(grid**slope * np.exp(rate * grid))
    inside = (grid > np.c_[bins["richness_min"]]) & (grid < np.c_[bins["richness_max"]])
    mean_power = (inside @ (density * grid**1.356)) / (inside @ density)
    theirs, richness = 3.081 * mean_power / 40**1.356, mean_power ** (1 / 1.356)
    like, fits = _masses_by_relation(
        models.DES | {"miscentring_scale": 0.2}, miscentred_fraction=0.25
    )
    mass, error = np.exp(fits["ours"].ln_mass) / 1e14, fits["ours"].ln_mass_error
    for row in zip(like.names, richness, mass, mass * error, theirs, strict=True):
        yield "{}: richness {:.0f}, {:.2f} +- {:.2f}; relation {:.2f}".format(*row)
    terms = (
        np.column_stack([np.ones(12), np.log(richness / 40), np.log((1 + bins["z_mean"]) / 1.35)])
        / error[:, None]
    )
    fitted, spread = (
        np.linalg.lstsq(terms, np.log(mass) / error)[0],
        np.diag(np.linalg.inv(terms.T @ terms)) ** 0.5,
    )
    yield (
        f"at richness 40 and z = 0.35: {np.exp(fitted[0]):.2f} +- "
        f"{np.exp(fitted[0]) * spread[0]:.2f}; slope {fitted[1]:.2f} +- {spread[1]:.2f}"
    )
    chi2 = like.lenses(COSMO, ShearParameters(miscentred_fraction=0.25)).chi2(
        np.arange(12), fits["ours"].ln_mass[:, None], fits["ours"].concentration[:, None]
    )
    yield (
        f"chi^2 = {chi2.sum():.0f} for "
        f"{sum(len(each.angle) - 1 for each in like.profiles.profiles)} degrees of freedom"
    )
    yield from _changes(fits)


def _dark_quest_stacks(folder):
    """Yield the cosmology, z, M200m, radii and Delta Sigma of haloes in Dark Quest."""
    cosmo, separation, correlation = dark_quest_profiles.fiducial(folder)
    fine, t = np.geomspace(0.01, 30, 300), np.linspace(0, 10, 1500)
    radius = np.geomspace(0.26, 25, 11)
    for z, mass in itertools.product((0.3, 0.57), (1.4e14, 3e14, 7e14)):
        xi = correlation(mass * cosmo.h, z)
        r, known = fine[:, None] * np.cosh(t), (xi > 0) & (separation < 80)
        ln_xi = np.interp(
            np.log(r * cosmo.h * (1 + z)), np.log(separation[known]), np.log(xi[known]), right=-99
        )
        sigma = 2e-12 * cosmo.rho_cb * (1 + z) ** 3 * np.trapezoid(np.exp(ln_xi) * r, t)
        inside = cumulative_trapezoid(2 * sigma * fine, fine, initial=0) + sigma[0] * fine[0] ** 2
        yield cosmo, z, mass, radius, np.interp(radius, fine, inside / fine**2 - sigma)


def _mass_error(cosmo, z, mass, radius, truth):
    """ln of the fitted over the true mass, with c free."""

    def residuals(x):
        model = nfw.delta_sigma(radius, mass * np.exp(x[0]), x[1], z, cosmo, "200m", two_halo=True)
        # Shape noise in logarithmic bins falls as 1/R.
        return (model - truth) * radius

    return optimize.least_squares(residuals, [0, 5]).x[0]


def outskirts(folder):
    """Calibration: the steepening past R200m that makes the worst error in mass least."""
    if not (find_spec("dark_emulator") and SHARED.is_dir()):
        yield "needs dark_emulator and the stacks of MDPL2"
        return
    haloes = list(_dark_quest_stacks(folder))
    for steepening in (0, 0.5, 0.7, 0.75, 0.8, 1, 2):
        with mock.patch.object(two_halo, "STEEPENING", steepening):
            spread, ratio = stacks.mdpl2(folder)
            errors = np.expm1([_mass_error(*each) for each in haloes]), ratio[spread <= 1] - 1
        ranges = (f"{each.min():+.1%} to {each.max():+.1%}" for each in errors)
        yield "{}: Dark Quest {}; MDPL2 {}".format(steepening, *ranges)


SECTIONS = [
    profiles,
    lensing_mocks,
    lensing_coverage,
    clash,
    outskirts,
    *([spt, des] if SHARED.is_dir() else []),
]
