"""The emulator of CAMB's linear spectra that stands behind `Cosmology.emulated`.

It holds only what is left once the primordial tilt, an analytic transfer function and the growth
factor are divided out. Its file also holds the fit of the redshifts of recombination.
"""

import math
from functools import cache

import numpy as np

from ..emulator import Emulator
from ..files import DATA
from ..numerics.arrays import Array
from . import spectrum
from .acoustic import Acoustics
from .parameters import Parameters

FILE = DATA / "spectrum.npz"
DESCRIPTION = "the spectrum emulator"
RANGES = {
    "ombh2": (0.019, 0.026),
    "omch2": (0.05, 0.26),
    "ns": (0.85, 1.1),
    "w": (-2.5, 0.3),
    "wa": (-3.0, 1.0),
    "mnu": (0.0, 0.4),
    "H0": (45.0, 110.0),
    "omegam": (0.09, 0.93),
}

IMPORTANCE = 0.02 + 1 / ((1 + (0.01 / spectrum.Q) ** 2) * (1 + spectrum.Q / 2))
"""Outputs are multiplied by this, so that training attends to the wavenumbers that set sigma."""
AMPLITUDE_IMPORTANCE = 30.0
"""The weight of the overall amplitude, which gives it a principal component of its own."""


def inputs(parameters: Parameters) -> dict[str, float]:
    """Compute the variables in which the spectrum is smoothest."""
    p = parameters
    # Dark energy over matter at three early times. Near w + wa = 0 it matters, and steeply.
    today, power = 1 / p.omegam - 1, -3 * (p.w + p.wa)
    early = {a: today * math.exp(3 * p.wa * (a - 1)) * a**power for a in (3e-4, 0.01, 0.1)}
    return {
        "ln_omegam": math.log(p.omegam),
        "ombh2": p.ombh2,
        "ln_omcbh2": math.log(p.omcbh2),
        "w": p.w,
        "wa": p.wa,
        "sqrt_mnu": math.sqrt(abs(p.mnu)),
        **{f"dark_energy_at_{a}": math.log1p(ratio) for a, ratio in early.items()},
    }


@cache
def _emulator() -> Emulator:
    return Emulator.load(FILE)


@cache
def acoustics() -> Acoustics:
    """Return the shipped fit to CAMB's recombination."""
    return Acoustics(np.array(_emulator().metadata["recombination"]))


def ln_power_over_shape(parameters: Parameters) -> Array:
    """Predict `spectrum.ln_power_over_shape` of both spectra, for As = 1 and unchecked ranges."""
    outputs = _emulator().mean_unchecked(list(inputs(parameters).values()))
    shape = outputs[:-1].reshape(2, -1, len(IMPORTANCE)) / IMPORTANCE
    return shape + outputs[-1] / AMPLITUDE_IMPORTANCE
