"""Rebuilding the spectrum emulator from CAMB."""

from importlib.metadata import version
from pathlib import Path

import numpy as np

from ..cosmology import acoustic, background, densities, spectrum, spectrum_emulator
from ..cosmology.camb_interface import CambOutput
from ..cosmology.parameters import Parameters
from ..emulator import Emulator
from ..numerics.arrays import Array
from . import camb_runs
from .gaussian_process import train
from .spectrum_design import training_cosmologies

# Five processes are about as accurate as one for each component, and take half the time.
_COMPONENTS, _PROCESSES = 52, 5


def _target(parameters: Parameters, output: CambOutput) -> Array:
    """Compute the outputs that `spectrum_emulator.ln_power_over_shape` turns into a spectrum."""
    hubble = densities.hubble_rate(parameters, background.SCALE_FACTORS)
    expansion = background.Background.from_hubble(hubble, parameters.omcbh2)
    ratio = spectrum.ln_power_over_shape(output.k, output.power / output.As, parameters, expansion)
    amplitude = np.average(ratio[0, 0], weights=spectrum_emulator.IMPORTANCE)
    shape = (ratio - amplitude) * spectrum_emulator.IMPORTANCE
    return np.append(shape, amplitude * spectrum_emulator.AMPLITUDE_IMPORTANCE)


def build(folder: Path) -> Emulator:
    """Train the emulator on CAMB. The runs are kept in `folder`, and a second call reuses them."""
    cosmologies = training_cosmologies()
    runs = camb_runs.run_all(cosmologies, folder)
    rows = [spectrum_emulator.inputs(parameters) for parameters in cosmologies]
    design = np.array([list(row.values()) for row in rows])
    # The coefficients of `Acoustics` are fitted by least squares.
    terms = np.array([acoustic.recombination_terms(parameters) for parameters in cosmologies])
    recombination = np.linalg.lstsq(terms, np.log([(run.zstar, run.zdrag) for run in runs]))[0].T
    return train(
        design,
        [_target(*pair) for pair in zip(cosmologies, runs, strict=True)],
        {name: (min(x), max(x)) for name, x in zip(rows[0], design.T, strict=True)},
        components=_COMPONENTS,
        processes=_PROCESSES,
        provenance=f"{len(runs)} runs of CAMB {version('camb')}, by `cmemu rebuild spectrum`.",
        metadata={"recombination": recombination.tolist()},
        starts=1,
        progress=True,
    )
