"""The one module that talks to colossus, whose state is global and whose masses are in Msun/h."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from threading import RLock
from typing import TYPE_CHECKING

import numpy as np

from ..cosmology.parameters import Parameters
from ..errors import OutOfRange
from ..numerics.arrays import Array

if TYPE_CHECKING:
    from colossus.cosmology.cosmology import Cosmology as ColossusCosmology
    from colossus.utils.storage import StorageUser

# How far each parameter may be from a cosmology that klypin16_m was fitted at.
_KLYPIN_TOLERANCE = 0.03
_PLACEHOLDER = 4.0
"""Stands in where colossus has no value at all."""
_ONE_THREAD = RLock()


def models() -> dict[str, list[str]]:
    """List colossus's c(M) models by name, each with its own mass definitions."""
    from colossus.halo import concentration

    return {name: list(model.mdefs) for name, model in concentration.models.items()}


def named_parameters(name: str) -> dict[str, float]:
    """Give the arguments of `Cosmology.emulated` for one of colossus's named flat cosmologies."""
    from colossus.cosmology.cosmology import cosmologies

    theirs = cosmologies[name]
    h2 = (theirs["H0"] / 100) ** 2
    ombh2, omch2 = theirs["Ob0"] * h2, (theirs["Om0"] - theirs["Ob0"]) * h2
    same_names = {key: theirs[key] for key in ("H0", "ns", "sigma8")}
    return {"ombh2": ombh2, "omch2": omch2, "mnu": 0.0} | same_names


def make_cosmology(parameters: Parameters, model: str) -> "ColossusCosmology":
    """Make a colossus cosmology for a concentration model, without making it the current one.

    Since colossus has no massive neutrinos, they count as cold matter.
    """
    from colossus.cosmology import cosmology

    p = parameters
    options = {"H0": p.H0, "Om0": p.omegam, "Ob0": p.ombh2 / p.h**2, "sigma8": p.sigma8, "ns": p.ns}
    name = _klypin_cosmology(options, p) if model == "klypin16_m" else "cobaya_cmemu"
    # Without de_model, colossus ignores w0 and wa.
    dark_energy: dict[str, str | float] = {}
    if p.wa != 0:
        dark_energy = {"de_model": "w0wa", "w0": p.w, "wa": p.wa}
    elif p.w != -1:
        dark_energy = {"de_model": "w0", "w0": p.w}
    return cosmology.Cosmology(name=name, flat=True, persistence="", **options, **dark_energy)


def _klypin_cosmology(options: dict[str, float], parameters: Parameters) -> str:
    """Name the cosmology of klypin16_m, which is two fits that colossus picks by name."""
    from colossus.cosmology.cosmology import cosmologies

    for name in ("planck13", "bolshoi"):
        theirs = cosmologies[name]
        offsets = [options[key] / theirs[key] - 1 for key in ("H0", "Om0", "sigma8", "ns")]
        if max(map(abs, [*offsets, parameters.w + 1, parameters.wa])) < _KLYPIN_TOLERANCE:
            return name
    raise OutOfRange(
        f"This cosmology is outside the range of klypin16_m, which is within "
        f"{_KLYPIN_TOLERANCE:.0%} of colossus's planck13 or bolshoi. Use klypin16_nu."
    )


@cache
def _storage_in_memory() -> "StorageUser":
    from colossus.utils.storage import StorageUser

    return StorageUser("halo.concentration", "", lambda: "tables", lambda: "tables", None)


@contextmanager
def _colossus_globals(colossus_cosmology: "ColossusCosmology") -> Iterator[None]:
    """Set colossus's globals, then restore the user's. Other threads of ours wait meanwhile.

    Its own storage would write under the home folder, where parallel chains would race.
    """
    from colossus.cosmology import cosmology
    from colossus.halo import concentration

    with _ONE_THREAD:
        theirs = cosmology.current_cosmo, concentration.storageUser
        cosmology.current_cosmo = colossus_cosmology
        concentration.storageUser = _storage_in_memory()
        try:
            yield
        finally:
            cosmology.current_cosmo, concentration.storageUser = theirs


def concentrations(
    colossus_cosmology: "ColossusCosmology", model: str, mass: Array, z: Array, mdef: str
) -> tuple[Array, Array]:
    """Evaluate a colossus model at masses in Msun, asking for the mean c if the model has one.

    The results are c, which is a finite placeholder where colossus has no value, and a mask of
    where colossus holds the model valid. A cosmology that colossus refuses raises `OutOfRange`.
    """
    from colossus.halo.concentration import concentration

    mass, z = np.broadcast_arrays(mass * colossus_cosmology.h, z)
    c, valid = np.empty(mass.size), np.empty(mass.size, dtype=bool)
    order = np.argsort(z, axis=None)
    # Rounded, so that a redshift on the edge of a model's range survives the trip through ln(1+z).
    redshifts, starts = np.unique(z.ravel()[order].round(12), return_index=True)
    mean_c = partial(concentration, model=model, statistic="mean", range_return=True)
    with _colossus_globals(colossus_cosmology):
        for redshift, rows in zip(redshifts, np.split(order, starts[1:]), strict=False):
            try:
                c[rows], valid[rows] = mean_c(mass.ravel()[rows], mdef, float(redshift))
            except Exception as error:
                # colossus refuses with a bare Exception. Any other kind is a fault.
                if type(error) is not Exception:
                    raise
                raise OutOfRange(f"colossus has no {model} for this cosmology: {error}") from None
    real = c > 0
    return np.where(real, c, _PLACEHOLDER).reshape(mass.shape), (valid & real).reshape(mass.shape)


def published(model: str, parameters: Parameters, mass: Array, z: Array | float) -> Array:
    """Evaluate a published c200c at M200c in Msun, even past its range. It is NaN if undefined."""
    c = concentrations(make_cosmology(parameters, model), model, mass, np.array(z), "200c")[0]
    return np.where(c == _PLACEHOLDER, np.nan, c)
