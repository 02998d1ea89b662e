"""Measuring CPU time."""

import time

import numpy as np

from support import models

# The values about which parameters are drawn anew for each call, and how far.
SPREAD = {
    "H0": (69, 3),
    "ombh2": (0.022, 0.001),
    "omch2": (0.12, 0.01),
    "ns": (0.96, 0.02),
    "sigma8": (0.8, 0.04),
    "w": (-1, 0.2),
    "wa": (0, 0.2),
    "mnu": (0.1, 0.08),
    "f_NL": (50, 100),
    "mass_bias": (1, 0.15),
    "lensing_bias": (0.94, 0.05),
    "signal_amplitude": (4.1, 0.5),
    "signal_slope": (1.7, 0.1),
    "signal_evolution": (0.65, 0.3),
    "signal_scatter": (0.18, 0.05),
}
COSMOLOGY = tuple(SPREAD)[:8]
RNG = np.random.default_rng(0)


def new_values(names=COSMOLOGY):
    return {name: SPREAD[name][0] + SPREAD[name][1] * RNG.uniform(-1, 1) for name in names}


def milliseconds(work, prepare=lambda: None, seconds=1.0):
    """The median time of `work(prepare())`, after one call to warm up."""
    work(prepare())
    times, end = [], time.process_time() + seconds
    while len(times) < 3 or time.process_time() < end:
        argument = prepare()
        start = time.perf_counter()
        work(argument)
        times.append(time.perf_counter() - start)
    return 1e3 * np.median(times)


def step(model, moving=None, seconds=1.0):
    """One evaluation of the posterior as Cobaya's MCMC makes it, with `moving` parameters new."""
    names = list(model.parameterization.sampled_params())
    centre = {name: SPREAD[name][0] for name in names}

    def point():
        return np.array(list((centre | new_values(moving or names)).values()))

    def evaluate(values):
        if not np.isfinite(model.logposterior(values).logpost):
            raise RuntimeError("A benchmark timed a point that was rejected.")

    return milliseconds(evaluate, point, seconds)


def sampled_model(likelihood, options, *nuisance, exact=False, **blocks):
    free = models.free(*COSMOLOGY, *nuisance)
    centred = {name: each | {"ref": SPREAD[name][0]} for name, each in free.items()}
    return models.build(likelihood, options, exact=exact, **blocks, **centred)


def versus(job, ours, peer_name, peer):
    return f"{job}: {ours:.3g} ms; {peer_name} {peer:.3g} ms; {peer / ours:.0f} times as fast"
