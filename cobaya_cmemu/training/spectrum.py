"""Rebuilding the spectrum emulator from CAMB, and measuring its errors."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from ..cosmology import Cosmology, acoustic, background, densities, spectrum, spectrum_emulator
from ..cosmology.camb_interface import CambOutput
from ..cosmology.parameters import Parameters
from ..emulator import Emulator
from ..numerics.arrays import Array
from . import camb_runs
from .gaussian_process import train
from .spectrum_design import training_cosmologies

# Five processes are about as accurate as one for each component, and take half the time.
_COMPONENTS, _PROCESSES = 24, 5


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


def errors(cosmologies: Sequence[Parameters], folder: Path) -> dict[str, Array]:
    """Measure the fractional errors of `Cosmology.emulated` against CAMB, by (cosmology, point)."""
    clusters = np.geomspace(1e13, 1e16, 25)[:, None], np.linspace(0, 2, 9)
    everywhere = np.geomspace(1e11, 1e17, 49)[:, None], np.linspace(0, 3, 13)
    quantities = {
        "sigma, 1e13 to 1e16 Msun, z to 2": lambda c: c.sigma(*clusters),
        "its slope": lambda c: c.sigma_slope(*clusters),
        "sigma, 1e11 to 1e17 Msun, z to 3": lambda c: c.sigma(*everywhere),
        "sigma8, z to 3": lambda c: c.sigma8_z(everywhere[1]),
        "distance, z to 5": lambda c: c.comoving_distance(np.linspace(0.05, 5, 30)),
        "H(z), z to 5": lambda c: c.hubble(np.linspace(0, 5, 30)),
        "rdrag": lambda c: c.rdrag,
        "P(k), 0.001 to 5 per Mpc, z = 0": lambda c: c.power(np.geomspace(1e-3, 5, 200)),
    }
    found: dict[str, list[Array]] = {}
    for p, run in zip(cosmologies, camb_runs.run_all(cosmologies, folder), strict=True):
        shared = {name: getattr(p, name) for name in ("ombh2", "omch2", "ns", "w", "wa", "mnu")}
        ours = Cosmology.emulated(**shared, H0=p.H0, As=run.As)
        camb = Cosmology.from_camb_output(p, run, {"As": run.As})
        ratios = {name: get(ours) / get(camb) for name, get in quantities.items()}
        for angle in ("cosmomc_theta", "thetastar"):
            solved = spectrum_emulator.acoustics().with_angle(
                angle, getattr(run, angle), replace(p, H0=70)
            )
            ratios[f"H0 from {angle}"] = solved.H0 / p.H0
        for name, ratio in ratios.items():
            found.setdefault(name, []).append(np.ravel(ratio - 1))
    return {name: np.array(rows) for name, rows in found.items()}
