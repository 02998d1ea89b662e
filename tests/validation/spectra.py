"""sigma(M), the mass functions and the likelihood, against CAMB and colossus."""

import logging
import os
from functools import partial

import camb
import numpy as np
from cobaya import run
from cobaya.model import get_model

from cobaya_cmemu import Cosmology, mass_function
from cobaya_cmemu.cosmology.parameters import PARAMETER_NAMES
from cobaya_cmemu.mass_function import skewness

from oracles import brute_force, colossus_fits, concentrations
from support import EXOTIC, FIDUCIAL, PAPER, ROOT, SHARED, WMAP7, models, spectra

CACHE = ROOT / "build/camb"
MASS = np.geomspace(1e13, 2e15, 30)


def emulator(folder):
    """Cosmology.emulated against CAMB runs that neither training nor tuning saw."""
    whole = spectra.random_cosmologies(200, 22)
    for label, cosmologies in (
        ("at random, with w + wa below -0.3", [p for p in whole if p.w + p.wa < -0.3]),
        ("of the same draws, with w below -0.35", [p for p in whole if p.w < -0.35]),
        ("with w + wa above -0.3", spectra.random_cosmologies(60, 23, 0.3)),
        ("more of those, which tuning did see", spectra.random_cosmologies(60, 13, 0.3)),
        ("with w + wa above -0.05", spectra.random_cosmologies(40, 24, 0.05)),
    ):
        yield f"{len(cosmologies)} {label}"
        for name, errors in spectra.errors(cosmologies, CACHE).items():
            yield f"  {name}: {_rms_and_worst(errors)}"


def _rms_and_worst(errors):
    return f"rms {np.sqrt(np.mean(np.square(errors))):.4%}, worst {np.abs(errors).max():.4%}"


def growth(folder):
    """sigma8(z) and fsigma8 from As, against CAMB's own values at 30 unseen cosmologies."""
    z, errors = np.array([3, 2, 1, 0.5, 0.2, 0]), {}
    for p in spectra.random_cosmologies(30, 14):
        given = {name: getattr(p, name) for name in PARAMETER_NAMES if name != "sigma8"}
        ours = Cosmology.emulated(**given, As=2e-9)
        for label, density in (("at CAMB's defaults", None), ("with k_per_logint 30", 30)):
            settings = camb.set_params(**given, As=2e-9, dark_energy_model="ppf", WantCls=False)
            settings.set_matter_power(redshifts=z, kmax=5, k_per_logint=density, silent=True)
            theirs = camb.get_results(settings)
            errors.setdefault(f"sigma8 {label}", []).append(
                ours.sigma8_z(z) / theirs.get_sigma8() - 1
            )
            errors.setdefault(f"fsigma8 {label}", []).append(
                ours.fsigma8(z) / theirs.get_fsigma8() - 1
            )
    for name, each in errors.items():
        yield f"{name}: {_rms_and_worst(each)}"


def abundance(folder):
    """dn/dlnM against brute force from CAMB: 1e13 to 2e15 Msun, z to 1.2, vir and 500c."""
    sets = [
        FIDUCIAL,
        EXOTIC,
        *(
            FIDUCIAL | change
            for change in (
                {"w": -1.3, "mnu": 0.06},
                {"w": -0.7, "mnu": 0.3},
                {"w": -1.2, "wa": 0.5},
            )
        ),
    ]
    for make in (Cosmology.from_camb, Cosmology.emulated):
        worst = max(
            np.abs(
                mass_function.dn_dlnM(cosmo, MASS, z, mdef, f_NL, **choices)
                / world.per_ln_mass(
                    np.log(MASS), z, mdef, partial(concentrations.extended, world), f_NL, **choices
                )
                - 1
            ).max()
            for cosmo, world in ((make(**each), brute_force.universe(**each)) for each in sets)
            for z in (0, 0.6, 1.2)
            for mdef in ("vir", "500c")
            for choices in ({}, PAPER)
            for f_NL in (0, 300)
        )
        yield f"{make.__name__}: worst {worst:.3%}"
    cosmo, worst = Cosmology.emulated(**FIDUCIAL), {}
    for model, mdef in colossus_fits.CASES:
        for z in (0.0, 0.5, 1.1):
            ratio = mass_function.dn_dlnM(
                cosmo, MASS, z, mdef, model=model
            ) / colossus_fits.dn_dlnM(cosmo, MASS, z, mdef, model)
            worst[model] = max(worst.get(model, 0), np.abs(ratio - 1).max())
    yield "against colossus: " + ", ".join(f"{model} {value:.2%}" for model, value in worst.items())
    kappa = skewness.from_spectrum(
        Cosmology.emulated(**WMAP7), np.log(np.array([1e13, 1e14, 1e15, 3e15]) / 0.704)
    )[0]
    yield f"1e4 sigma S3 / f_NL at 1e13, 1e14, 1e15 and 3e15 Msun/h: {np.round(1e4 * kappa, 2)}"


def likelihood(folder):
    """The SPT ln L against brute force on the same spectrum, within 20 of its peak."""
    yield from _likelihood({}, -1000)
    yield from _likelihood(PAPER, -250)


def _likelihood(choices, lowest_f_NL):
    model = models.build(
        "ExtremeClusters",
        models.SPT,
        cosmology=models.CAMB,
        mass_function=choices,
        **models.free("f_NL", "mass_bias", "sigma8"),
    )
    scored = models.the_likelihood(model).likelihood.windows[0].clusters
    differences, offsets = [], []
    clusters = {"mass": np.exp(scored.value), "z": scored.z, "width": scored.error}
    for sigma8, mass_bias, f_NL in np.random.default_rng(0).uniform(
        [0.72, 0.7, lowest_f_NL], [0.88, 1.3, 1000], (80, 3)
    ):
        if (ours := models.ln_like(model, sigma8=sigma8, mass_bias=mass_bias, f_NL=f_NL)) > 2:
            results = model.provider.get_CAMBdata()
            world = brute_force.Universe(results)
            theirs = brute_force.extremes_ln_likelihood(
                world,
                partial(concentrations.extended, world),
                **clusters,
                z_edges=(0.25, 2),
                area_deg2=2459.39,
                mdef="500c",
                f_NL=f_NL,
                mass_bias=mass_bias,
                **choices,
            )
            differences.append(ours - theirs[0])
            offsets.append(
                brute_force.top_hat_sigma(world.k, world.power_today, 8 / 0.7) / sigma8 - 1
            )
    yield f"{choices}, {len(differences)} points: worst {np.abs(differences).max():.4f}"
    yield f"CAMB's spectrum has a sigma8 {np.mean(offsets):.3%} above the one that it is given"


def reweighting(folder):
    """How far real CAMB moves the means of an example in their own sd, and each chi^2."""
    for name in os.environ.get("EXAMPLES", "spt_fnl_w_desi desi_w0wa").split():
        yield name
        yield from _reweighted(models.example(name) | {"output": str(folder / name)})


def _reweighted(blocks):
    blocks["sampler"]["mcmc"]["seed"] = 1
    samples = run(blocks, debug=logging.WARNING)[1].samples(skip_samples=0.3)
    fast = get_model(blocks, debug=logging.ERROR)
    del blocks["theory"]["cobaya_cmemu.FastCosmology"]
    settings = {"dark_energy_model": "ppf", "theta_H0_range": [20, 120]}
    exact = models.CAMB | {"camb": {"extra_args": settings}}
    slow = get_model(blocks | {"theory": blocks["theory"] | exact}, debug=logging.ERROR)
    names = list(fast.parameterization.sampled_params())
    points = samples.data.sample(150, weights="weight", replace=True, random_state=0)[
        names
    ].to_numpy()
    changes = np.array([slow.loglikes(x)[0] - fast.loglikes(x)[0] for x in points])
    means = np.average(points, axis=0, weights=np.exp(changes.sum(axis=1)))
    shifts = (means - points.mean(axis=0)) / points.std(axis=0)
    yield ", ".join(f"{name} {shift:+.4f}" for name, shift in zip(names, shifts, strict=True))
    worst = zip(fast.likelihood, 2 * np.abs(changes).max(axis=0), strict=True)
    yield "worst change of chi^2: " + ", ".join(f"{name} {change:.3f}" for name, change in worst)


SECTIONS = [emulator, growth, abundance, likelihood, *([reweighting] if SHARED.is_dir() else [])]
