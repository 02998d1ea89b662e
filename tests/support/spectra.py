"""The errors of the spectrum emulator, against CAMB at cosmologies that it was not trained on."""

from dataclasses import replace

import numpy as np

from cobaya_cmemu import Cosmology
from cobaya_cmemu.cosmology import spectrum_emulator
from cobaya_cmemu.cosmology.spectrum_emulator import RANGES
from cobaya_cmemu.training import camb_runs
from cobaya_cmemu.training.spectrum_design import cosmologies_at


def random_cosmologies(size, seed, deepest=None):
    """Draw cosmologies from the emulator's range, with w + wa above -`deepest` if that is given."""
    rng = np.random.default_rng(seed)
    return cosmologies_at(rng.random((size, 6)), deepest, rng.uniform(*RANGES["ns"], size))


def errors(cosmologies, folder):
    """Measure the fractional errors of `Cosmology.emulated` against CAMB, by (cosmology, point)."""
    clusters = np.geomspace(1e13, 1e16, 25)[:, None], np.linspace(0, 2, 9)
    late = np.geomspace(1e11, 1e17, 49)[:, None], np.linspace(0, 3, 13)
    everywhere = np.geomspace(1e8, 1e17, 73)[:, None], np.geomspace(1, 21, 29) - 1
    quantities = {
        "sigma, 1e13 to 1e16 Msun, z to 2": lambda c: c.sigma(*clusters),
        "its slope": lambda c: c.sigma_slope(*clusters),
        "sigma, 1e11 to 1e17 Msun, z to 3": lambda c: c.sigma(*late),
        "sigma, 1e8 to 1e17 Msun, z to 20": lambda c: c.sigma(*everywhere),
        "sigma8, z to 3": lambda c: c.sigma8_z(late[1]),
        "distance, z to 5": lambda c: c.comoving_distance(np.linspace(0.05, 5, 30)),
        "H(z), z to 5": lambda c: c.hubble(np.linspace(0, 5, 30)),
        "rdrag": lambda c: c.rdrag,
        "P(k), 0.001 to 5 per Mpc, z = 0": lambda c: c.power(np.geomspace(1e-3, 5, 200)),
    }
    found = {}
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
