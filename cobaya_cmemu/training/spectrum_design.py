"""The cosmologies on which the spectrum emulator is trained.

Each is made from a point of the unit cube, whose sides stand for H0, ombh2, omch2, mnu, w and wa.
"""

import itertools
import math

import numpy as np

from ..cosmology.parameters import NEUTRINO_MASS_PER_DENSITY, Parameters
from ..cosmology.spectrum_emulator import RANGES
from ..numerics.arrays import Array, ArrayLike
from .design import symmetric_latin_hypercube

# The nearest that w + wa comes to zero.
_CLOSEST = 0.002
# Where in the cube the usual cosmologies lie.
_USUAL = np.array([0.47, 0.48, 0.53, 0.07, 0.55, 0.72])


def _between(low: Array | float, high: Array | float, share: Array) -> Array:
    return low + (high - low) * share


def _matter(unit: Array) -> dict[str, Array]:
    """Choose the densities, and an H0 within what its own range and that of Omega_m allow."""
    ombh2, mnu = _between(*RANGES["ombh2"], unit[:, 1]), _between(*RANGES["mnu"], unit[:, 3])
    omch2 = np.exp(_between(math.log(RANGES["omch2"][0]), math.log(RANGES["omch2"][1]), unit[:, 2]))
    ommh2 = ombh2 + omch2 + mnu / NEUTRINO_MASS_PER_DENSITY
    lowest = np.maximum(RANGES["H0"][0], 100 * np.sqrt(ommh2 / RANGES["omegam"][1]))
    highest = np.minimum(RANGES["H0"][1], 100 * np.sqrt(ommh2 / RANGES["omegam"][0]))
    H0 = np.exp(_between(np.log(lowest), np.log(highest), unit[:, 0]))
    return {"H0": H0, "ombh2": ombh2, "omch2": omch2, "mnu": mnu}


def _dark_energy(unit: Array, deepest: float | None) -> dict[str, Array]:
    """Choose w and wa over the whole range, or with w + wa between -`deepest` and zero."""
    if deepest is None:
        w = _between(*RANGES["w"], unit[:, 4])
        highest = np.minimum(RANGES["wa"][1], -w - _CLOSEST)
        return {"w": w, "wa": _between(RANGES["wa"][0], highest, unit[:, 5])}
    early_w = -_between(_CLOSEST, deepest, unit[:, 5])
    w = _between(early_w - RANGES["wa"][1], RANGES["w"][1], unit[:, 4])
    return {"w": w, "wa": early_w - w}


def cosmologies_at(unit: Array, deepest: float | None, ns: ArrayLike = 0.96) -> list[Parameters]:
    """Make one for each point of the cube. `deepest` limits w + wa to above its negative."""
    values = _matter(unit) | _dark_energy(unit, deepest) | {"ns": np.broadcast_to(ns, len(unit))}
    # Rounded, so that a stored CAMB run is found again on any machine.
    rows = np.column_stack(list(values.values())).round(6).tolist()
    return [Parameters(**dict(zip(values, row, strict=True)), sigma8=0.8) for row in rows]


def _towards_edges(size: int, seed: int) -> Array:
    """Make a design that is crowded at the faces of the cube, where interpolation is weakest."""
    return np.sin(np.pi / 2 * symmetric_latin_hypercube(size, 6, seed=seed)) ** 2


def training_cosmologies() -> list[Parameters]:
    """Return designs over the whole range, near the usual values, and where w + wa nears zero.

    In that corner dark energy matters before recombination, and reshapes the spectrum. The tilt is
    not varied, because its effect is known exactly.
    """
    vertices = np.array(list(itertools.product((0.0, 1.0), repeat=6)))
    # Early dark energy is strongest where Omega_m is lowest and w is highest.
    deep = _towards_edges(320, 3) ** [0.5, 1, 1, 1, 1, 1]
    strongest = symmetric_latin_hypercube(456, 6, seed=4) ** [0.4, 1, 1.3, 1.3, 0.5, 1]
    ruling = _towards_edges(360, 5) ** [0.4, 1, 1.3, 1, 0.25, 1.3]
    near = (_USUAL + 0.35 * (symmetric_latin_hypercube(60, 6, seed=6) - 0.5)).clip(min=0)
    parts: list[tuple[Array, float | None]]
    parts = [(_towards_edges(900, 1)[:700], None), (vertices, None), (_towards_edges(560, 2), 0.9)]
    parts += [(deep, 0.2), (strongest, 0.2), (ruling, 0.1), (near, None)]
    return [cosmology for part in parts for cosmology in cosmologies_at(*part)]
