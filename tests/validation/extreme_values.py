"""Extreme-value statistics: the paper, the literature, mocks, and the SPT result."""

import logging
import os

import numpy as np
from cobaya.model import get_model
from cobaya.yaml import yaml_load_file
from scipy import stats

from cobaya_cmemu import Cosmology, extremes, mass_function, runs
from cobaya_cmemu.figures.harrison_coles import MODEL, cosmology, mock_log_maxima, sphere
from cobaya_cmemu.figures.kwan import named_cosmology
from cobaya_cmemu.io.catalogue import read_catalogue

from support import DATASETS, FIDUCIAL, ROOT, calibration, models
from support.models import CLUSTER_FITS

MOCKS = 2000


def harrison(folder):
    """The findings of Harrison & Coles, on 1e4 mock maxima of log10 M."""
    maxima = mock_log_maxima(20)
    exact = extremes.in_box(cosmology(), sphere(20), 0, **MODEL)
    p_value = stats.kstest(10**maxima, exact.cdf).pvalue
    yield f"exact against Monte Carlo, 20 Mpc/h: KS p = {p_value:.2f}"
    yield (
        "ln L of GEV over Gumbel: "
        f"{extremes.fit_gev(maxima).ln_likelihood - extremes.fit_gumbel(maxima).ln_likelihood:.0f}"
    )
    for radius in (5, 10, 20, 30, 50, 100, 300):
        # Evenly spaced quantiles give the gamma of an endless sample.
        limits = [
            extremes.fit_gev(
                np.log10(
                    extremes.in_box(cosmology(), sphere(radius), 0, f, **MODEL).ppf(
                        (np.arange(10_000) + 0.5) / 10_000
                    )
                )
            )
            for f in (0, 100, 300)
        ]
        yield (
            f"gamma at {radius} Mpc/h for f_NL = 0, 100, 300: "
            + ", ".join(f"{fit.gamma:.3f}" for fit in limits)
            + f" +- {np.ptp(limits[0].gamma_interval) / 2:.3f}"
        )
    for radius in (20, 100):
        box, levels = (cosmology(), sphere(radius), 0), [0.05, 0.5, 0.95]
        plain, clustered = (
            extremes.void_form(*box, clustering=each, **MODEL).ppf(levels)
            / extremes.in_box(*box, **MODEL).ppf(levels)
            - 1
            for each in (False, True)
        )
        yield (
            f"void form at {radius} Mpc/h: {np.abs(plain).max():.1e}; with clustering, 5, 50 and "
            "95% move by " + ", ".join(f"{x:+.1%}" for x in clustered)
        )
        for f_NL in (0, 300):
            yield (
                f"quantiles in 1e14 Msun, f_NL = {f_NL}: "
                f"{np.round(extremes.in_box(*box, f_NL, **MODEL).ppf(levels) / 1e14, 4)}"
            )


def literature(folder):
    """Published results on extremes."""
    wmap7, wmap5, edges = cosmology(), named_cosmology("WMAP5"), np.linspace(0, 1.5, 61)
    for model in ("castro23", "tinker08", "sheth_tormen"):
        options = {"mdef": "200m", "model": model}
        largest = extremes.on_light_cone(wmap7, 0, 3, **options)
        mass = largest.ppf((np.arange(200) + 0.5) / 200)
        density = mass_function.dn_dlnM(
            wmap7, mass[:, None], edges, **options
        ) * wmap7.volume_element(edges)
        by_z = (density / density.sum(axis=1, keepdims=True)).mean(axis=0)
        z = np.interp([0.16, 0.5, 0.84], by_z.cumsum() - by_z / 2, edges)
        yield (
            f"{model}: the largest M200m is "
            f"{np.round(largest.ppf([0.16, 0.5, 0.84]) / 1e15, 1)}e15, at z = {np.round(z, 2)}"
        )
        like_it = extremes.on_light_cone(
            wmap5, 1.4, 3, 11, mdef="200c", model=model
        ).expected_above(6e14)
        yield f"{model}: {like_it:.4f} clusters above M200c = 6e14 and z = 1.4 in 11 deg2"
    famous = read_catalogue(DATASETS / "famous_high_z.csv", mdef=None, mass_unit=None)
    for name, z, mass, error, mdef, area in zip(
        famous.rows.names,
        famous.z,
        famous.mass(wmap7.h),
        famous.fractional_error,
        famous.mdef,
        (755, 2500, 11),
        strict=True,
    ):
        options = {"mdef": mdef, "scatter": error}
        sky, found = (
            extremes.rareness(wmap7, mass, z, area_deg2=each, **options).p_value
            for each in (extremes.FULL_SKY, area)
        )
        yield (
            f"{name}: p = {sky:.3f} on the sky, {found:.3f} in {area} deg2; counting above its M "
            f"and z gives {extremes.on_light_cone(wmap7, z, 3, area, **options).sf(mass):.3f}"
        )
    for model in ("castro23", "sheth_tormen", "tinker08", "despali16", "bocquet16"):
        derived = models.build(
            "ExtremeClusters", models.SPT, mass_function={"model": model}
        ).loglike({})[1]
        counts = extremes.on_light_cone(
            Cosmology.emulated(**FIDUCIAL), 0.25, 2, 2459.39, mdef="500c", model=model
        ).expected_above([7e14, 9e14, 12e14])
        yield (
            "SPT, {}: {:.1f} expected above the tenth, tail probability {:.2f}; ".format(
                model, *derived
            )
            + f"above 7, 9, 12e14: {np.round(counts, 1)}"
        )


def coverage(folder):
    """Mock surveys, drawn halo by halo from CAMB."""
    for name, ranks in (("f_NL", calibration.f_NL_ranks), ("w", calibration.w_ranks)):
        found = ranks(folder, MOCKS, seed=100)
        yield (
            "{}: {} and {} of {} covered at 68% and 95%; ".format(
                name, *calibration.coverage(found), MOCKS
            )
            + f"KS p = {stats.kstest(found, 'uniform').pvalue:.2f}"
        )
    p_values = np.array(calibration.rareness_p_values(MOCKS, seed=100))
    yield (
        f"rareness: {(p_values < 0.05).sum()} of {MOCKS} below 0.05; KS p = "
        f"{stats.kstest(p_values, 'uniform').pvalue:.2f}"
    )


def theory_choices(folder):
    """The median and 68% and 95% intervals of f_NL under the priors of spt_fnl, on a grid."""
    blocks = yaml_load_file(str(ROOT / "yaml/spt_fnl.yaml"))
    f_NL = np.linspace(-980, 980, 50)
    choices = [{"model": name} for name in CLUSTER_FITS] + [
        MODEL,
        {"non_gaussianity": "lmsv"},
        {"non_gaussianity": "maggiore_riotto"},
        {"skewness": "spectrum"},
    ]
    cases = [(choice, {}) for choice in choices] + [
        ({}, {"eddington_corrected": False}),
        ({"model_error": False}, {"sample_variance": False}),
    ]
    for choice, options in cases:
        blocks["theory"] = models.FAST | {
            "cobaya_cmemu.Concentration": None,
            "cobaya_cmemu.MassFunction": choice,
        }
        blocks["likelihood"] = {
            "cmemu_likelihoods.ExtremeClusters": models.SPT | {"parameters": True} | options
        }
        model = get_model(blocks)
        density = sum(
            np.exp([model.logpost({"sigma8": sigma8, "mass_bias": bias, "f_NL": f}) for f in f_NL])
            for sigma8 in np.linspace(0.7, 0.92, 7)
            for bias in np.linspace(0.45, 1.55, 19)
        )
        limits = np.interp(
            [0.5, 0.16, 0.84, 0.025, 0.975], (density.cumsum() - density / 2) / density.sum(), f_NL
        )
        yield "{}: {:.0f}; {:.0f} to {:.0f}; {:.0f} to {:.0f}".format(choice | options, *limits)


def examples(folder):
    """The examples, from longer chains: mean, sd, 95% interval, and sd over the prior's.

    The variable EXAMPLES may name some of them.
    """
    for name in os.environ.get("EXAMPLES", "").split() or models.SAMPLED_EXAMPLES:
        blocks = models.example(name) | {"output": str(folder / name)}
        blocks["sampler"]["mcmc"] |= {"seed": 1, "Rminus1_stop": 0, "max_samples": 10_000}
        chain = runs.sample(blocks | {"debug": logging.WARNING})
        samples = chain.samples
        yield name
        known = samples.paramNames.list()
        derived = [each for each in ("signal_amplitude", "sigma8", "omegam", "H0") if each in known]
        names = dict.fromkeys([*chain.parameters(), *derived])
        for row in chain.limits(list(names)):
            narrowing = f"; {row['sd / prior sd']:.2f}" if row["sd / prior sd"] else ""
            text = "  {parameter}: {mean:.3g} +- {sd:.2g}; {95% low:.3g} to {95% high:.3g}"
            yield text.format_map(row) + narrowing
        (ROOT / "build").mkdir(exist_ok=True)
        shown = [each for each in ("f_NL", "w", "sigma8", "mass_bias") if each in known]
        figure = chain.triangle(shown)
        figure.savefig(ROOT / f"build/{name}.png", dpi=100, bbox_inches="tight")
        if largest := chain.largest_haloes():
            largest.savefig(ROOT / f"build/{name}.largest.png", dpi=100)


SECTIONS = [harrison, literature, coverage, theory_choices, examples]
