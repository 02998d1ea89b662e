"""The earliest galaxies: coverage, cosmic variance, evstats, and a running f_NL."""

import itertools
import json
import os
import subprocess

import numpy as np

from cobaya_cmemu import Cosmology, extremes, runs

from support import calibration, galaxies, models

EVSTATS = """
import json, sys, hmf, numpy as np
from astropy.cosmology import FlatLambdaCDM
from evstats import evs
counts = hmf.MassFunction(
    hmf_model="SMT", hmf_params={"A": 0.322}, sigma_8=0.8, n=0.96,
    cosmo_model=FlatLambdaCDM(70, 0.3, Tcmb0=2.7255, Ob0=0.022 / 0.49),
    transfer_params={"extrapolate_with_eh": True},
)
step, sky = float(sys.argv[1]), 100 / 3600 / 41252.96
pdf, log_mass = evs.evs_bin_pdf(counts, 7, 10, 0.1, 9, 13.5, step, sky)
print(json.dumps([np.asarray(each, float).tolist() for each in (pdf, log_mass)]))
"""


def galaxy_coverage(folder):
    """Intervals of the stellar fraction, on 200 mocks with structure and a wrong mass function."""
    for top in (1, 20):
        for label, exact in (("the defaults", False), ("the exact likelihood", True)):
            ranks = galaxies.fraction_ranks(folder, 200, 100, top, exact)
            yield f"top {top}, {label}: {calibration.describe(ranks)}"


def cosmic_variance(folder):
    """The deviation of the matter in a slice of 0.2 in z, over that of Moster et al. (2011)."""
    for (field, z), ratio in galaxies.over_moster().items():
        yield f"{field}, z = {z}: {ratio:.2f}"


def evstats(folder):
    """log10 of the largest halo in 100 square arcminutes from z = 7 to 10, less that of evstats."""
    if not (python := os.environ.get("EVSTATS_PYTHON")):
        yield "Set EVSTATS_PYTHON to a Python that has evstats."
        return
    cosmo = Cosmology.emulated(H0=70, ombh2=0.022, omch2=0.125, ns=0.96, sigma8=0.8, mnu=0)
    ours = extremes.on_light_cone(cosmo, *galaxies.WINDOW, galaxies.AREA, model="sheth_tormen")
    levels = np.array([0.025, 0.16, 0.5, 0.84, 0.975])
    for step in ("0.02", "0.01", "0.005"):
        printed = subprocess.check_output([python, "-c", EVSTATS, step])
        pdf, log_mass = map(np.array, json.loads(printed.splitlines()[-1]))
        theirs = np.interp(levels, (pdf.cumsum() - pdf / 2) / pdf.sum(), log_mass)
        offsets = (np.log10(ours.ppf(levels)) - theirs).round(3)
        yield f"with its step of {step} in log M, at the quantiles {levels}: {offsets}"


def running_limits(folder):
    """The central 95% of f_NL at each running: from largest_clusters, and with early_galaxies."""
    early = models.example("early_galaxies")
    for running, joined in itertools.product((0, 0.6, 1.2), (False, True)):
        blocks = models.example("largest_clusters") | {"output": str(folder / "run")}
        blocks["theory"]["cobaya_cmemu.MassFunction"] = {"skewness": "spectrum"}
        blocks["params"]["f_NL_running"], blocks["sampler"]["mcmc"]["seed"] = running, 1
        if joined:
            blocks["likelihood"]["cmemu_likelihoods.ExtremeClusters"] = {"dataset": "labbe_2023"}
            blocks["params"] |= early["params"]
        samples = runs.sample(blocks, force=True).samples
        low, high = (samples.confidence("f_NL", 0.025, upper) for upper in (False, True))
        yield f"n = {running}, {'with galaxies' if joined else 'clusters'}: {low:.0f} to {high:.0f}"


SECTIONS = [galaxy_coverage, cosmic_variance, evstats, running_limits]
