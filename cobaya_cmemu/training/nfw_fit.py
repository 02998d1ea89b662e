"""Measuring concentrations in simulations: Kwan et al. (2013), eqs. 1 to 7.

Radii are physical, in Mpc, and masses are in Msun.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..concentration.mass_definitions import VIRIAL, change_threshold, enclosed_mass
from ..cosmology import Cosmology
from ..errors import InputError, as_floats, positive
from ..numerics.arrays import Array, ArrayLike, padded

FIT_RANGE = (0.1, 1.0)
"""The radii between which a profile is fitted, in virial radii."""
SHELL_EDGES = np.geomspace(*FIT_RANGE, 21)
_MIN_SHELLS = 4
# The outer fitted radius over the scale radius.
_TRIAL_LN_C = np.linspace(math.log(0.2), math.log(200), 36)


class Shells(NamedTuple):
    """One halo's radial bins.

    Attributes
    ----------
    edges : ndarray, shape (shell + 1,)
        In physical Mpc.
    mass, particles : ndarray, shape (shell,)
        The mass in each shell, in Msun, and its number of particles.
    """

    edges: Array
    mass: Array
    particles: Array


@dataclass(frozen=True)
class NfwFit:
    """The fits of some haloes. All are NaN for a halo whose chi^2 has no minimum.

    Attributes
    ----------
    mass : ndarray, shape (halo,)
        M200c in Msun.
    concentration, concentration_error : ndarray, shape (halo,)
        c200c, and its error from the curvature of chi^2.
    """

    mass: Array
    concentration: Array
    concentration_error: Array


@dataclass(frozen=True)
class BinnedRelation:
    """The c-M relation, in the mass bins that hold any halo.

    Attributes
    ----------
    mass : ndarray, shape (bin,)
        The mean M200c in Msun.
    concentration, error : ndarray, shape (bin,)
        The mass-weighted mean c200c, and its error.
    haloes, scatter : ndarray, shape (bin,)
        The number of haloes, and the standard deviation of their c, which is 0 for a single one.
    """

    mass: Array
    concentration: Array
    error: Array
    haloes: Array
    scatter: Array


def fit_shells(
    edges: Array, shell_mass: Array, particles: Array, critical_density: float
) -> NfwFit:
    """Fit NFW profiles, by minimising eq. 4 over the mass and the concentration.

        chi^2 = sum over shells of particles (1 - NFW mass / shell_mass)^2

    Shells run along the last axis, and haloes along any others.

    Parameters
    ----------
    edges, shell_mass, particles : ndarray
        As in `Shells`, in physical Mpc and Msun. A shell with no particles has no weight.
    critical_density : float
        At the haloes' redshift, in Msun per physical Mpc^3.
    """
    edges, shell_mass = as_floats("edges", edges), as_floats("shell_mass", shell_mass)
    particles = as_floats("particles", particles)
    weight = np.divide(particles, shell_mass**2, np.zeros(shell_mass.shape), where=particles > 0)
    outer = edges[..., -1]

    def chi2_and_amplitude(ln_c: Array) -> tuple[Array, Array]:
        # Eqs. 2 and 3 are linear in their amplitude, so the best one is known at once.
        shape = np.diff(enclosed_mass(edges * (np.exp(ln_c) / outer)[..., None]))
        amplitude = np.vecdot(weight * shape, shell_mass) / np.vecdot(weight * shape, shape)
        return np.vecdot(weight, (shell_mass - amplitude[..., None] * shape) ** 2), amplitude

    trials = [chi2_and_amplitude(np.full(outer.shape, trial))[0] for trial in _TRIAL_LN_C]
    best = np.argmin(trials, axis=0)
    found = (best > 0) & (best < len(_TRIAL_LN_C) - 1)
    ln_c = _TRIAL_LN_C[best]
    # Three Newton steps on ever finer differences refine the best trial, from a grid 0.2 apart.
    for step in (0.2, 0.03, 0.003):
        below, here, above = (chi2_and_amplitude(ln_c + shift)[0] for shift in (-step, 0, step))
        curvature = np.maximum(above - 2 * here + below, 1e-300) / step**2
        gradient = (above - below) / (2 * step)
        ln_c = ln_c - np.clip(gradient, -step * curvature, step * curvature) / curvature

    def overdensity_200(ln_c: Array) -> tuple[Array, Array]:
        mass = chi2_and_amplitude(ln_c)[1] * enclosed_mass(np.exp(ln_c))
        density = mass / (4 * math.pi / 3 * outer**3)
        ln_gain, ln_c200 = change_threshold(ln_c, np.log(200 * critical_density / density))
        return mass * np.exp(ln_gain), np.exp(ln_c200)

    mass, concentration = overdensity_200(ln_c)
    slope = (overdensity_200(ln_c + 0.01)[1] - overdensity_200(ln_c - 0.01)[1]) / 0.02
    # chi^2 rises by 1 at sqrt(2 / curvature) in ln c, and the slope carries that over to c200c.
    error = np.abs(slope) * np.sqrt(2 / curvature)
    return NfwFit(*(np.where(found, x, np.nan)[()] for x in (mass, concentration, error)))


def virial_radius(radius: Array, mass_inside: Array, cosmo: Cosmology, z: float) -> float:
    """Find where the mean density inside a radius last falls to the virial threshold.

    Parameters
    ----------
    radius, mass_inside : ndarray, shape (radius,)
        Ascending radii in physical Mpc, like the result, and the mass inside each in Msun.
    cosmo, z
        The cosmology and the redshift of the simulation's snapshot.

    Raises
    ------
    InputError
        If the profile does not cross the threshold.
    """
    radius, mass_inside = as_floats("radius", radius), as_floats("mass_inside", mass_inside)
    threshold = np.exp(VIRIAL.ln_threshold(cosmo, np.log1p(z))) * cosmo.critical_density(z)
    excess = mass_inside / (4 * math.pi / 3 * radius**3 * threshold)
    dense = np.flatnonzero(excess >= 1)
    # Halo finders often cut at the virial radius, so the last point may sit just inside it.
    if not dense.size or excess[-1] > 1.3:
        raise InputError(
            "The profile does not cross the virial density. Give physical radii in Mpc and "
            "masses in Msun, from the centre out to at least the virial radius."
        )
    last = dense[-1]
    if last == len(radius) - 1:
        return float(radius[-1] * np.cbrt(excess[-1]))
    pair = [last + 1, last]
    return math.exp(np.interp(0, np.log(excess[pair]), np.log(radius[pair])))


def profile_shells(
    radius: ArrayLike, shell_mass: ArrayLike, particle_mass: float, cosmo: Cosmology, z: float
) -> Shells:
    """Choose the `Shells` inside `FIT_RANGE` from a halo's binned profile.

    `radius` holds the outer radius of each shell in physical Mpc, ascending, and the first shell
    starts at the centre. `shell_mass` and `particle_mass` are in Msun. `cosmo` and `z` are as in
    `virial_radius`. Radii that do not ascend or reach the virial radius, or that leave too few
    shells to fit, raise `InputError`.
    """
    radius = positive("radius", radius)
    shell_mass = positive("shell_mass", shell_mass, or_zero=True)
    if radius.shape != shell_mass.shape or (np.diff(radius) <= 0).any():
        raise InputError("Give one radius for each shell, ascending, with none repeated.")
    inner, outer = np.multiply(FIT_RANGE, virial_radius(radius, shell_mass.cumsum(), cosmo, z))
    middle = np.sqrt(radius[1:] * radius[:-1])
    used = np.flatnonzero((middle > inner) & (middle < outer) & (shell_mass[1:] > 0))
    if len(used) < _MIN_SHELLS:
        raise InputError(
            f"Only {len(used)} filled shells lie between {FIT_RANGE[0]} and {FIT_RANGE[1]} "
            f"virial radii; the fit needs {_MIN_SHELLS}. Use finer shells, or larger haloes."
        )
    mass = shell_mass[used[0] + 1 : used[-1] + 2]
    edges = radius[used[0] : used[-1] + 2]
    return Shells(edges, mass, mass / positive("particle_mass", particle_mass))


def particle_shells(radius: ArrayLike, particle_mass: float, cosmo: Cosmology, z: float) -> Shells:
    """Bin a halo's particles into `Shells`, with edges at `SHELL_EDGES` times the virial radius.

    `radius` holds each particle's distance from the centre, in physical Mpc. The other arguments
    are as in `profile_shells`. Particles that do not reach the virial radius raise `InputError`.
    """
    radius = np.sort(positive("radius", radius, or_zero=True))
    mass_inside = positive("particle_mass", particle_mass) * np.arange(1, len(radius) + 1)
    off_centre = radius > 0
    edges = virial_radius(radius[off_centre], mass_inside[off_centre], cosmo, z) * SHELL_EDGES
    particles = np.diff(np.searchsorted(radius, edges))
    return Shells(edges, particles * particle_mass, particles)


def fit_haloes(haloes: Sequence[Shells], cosmo: Cosmology, z: float) -> NfwFit:
    """Fit the `Shells` of many haloes at redshift `z` at once. They may differ in length."""
    edges, mass, particles = zip(*haloes, strict=True)
    density = float(cosmo.critical_density(z))
    return fit_shells(padded(edges, "edge"), padded(mass), padded(particles), density)


def sums_by_mass(fit: NfwFit, edges: ArrayLike) -> Array:
    """Add up what eqs. 5 to 7 need in each mass bin. The sums of several sets of haloes add.

    The `edges` of the bins are in Msun. Haloes that have no `fit` are left out. The result has
    shape (5, bin), for the sums of 1, M, M c, M c_err and M c^2.
    """
    edges = as_floats("edges", edges)
    mass, c, error = (as_floats(name, values) for name, values in vars(fit).items())
    place = np.where(np.isfinite(c), np.searchsorted(edges, mass, "right"), 0)
    place -= (mass == edges[-1]) & (place > 0)
    weights = (None, mass, mass * c, mass * error, mass * c * c)
    return np.array([np.bincount(place, w, len(edges) + 1)[1:-1] for w in weights])


def binned_from_sums(sums: Array) -> BinnedRelation:
    """Compute the mass-weighted mean concentration (eq. 5), mean mass (eq. 6) and error (eq. 7).

    For the n haloes of a bin, with <> a mean weighted by mass, error^2 = <c_err>^2 + <c>^2 / n.
    `sums` comes from `sums_by_mass`.
    """
    haloes, total, *weighted = sums[:, sums[0] > 0]
    c, mean_error, mean_square = np.divide(weighted, total)
    error = np.sqrt(mean_error**2 + c**2 / haloes)
    variance = (mean_square - c**2).clip(min=0) * haloes / (haloes - 1).clip(min=1)
    return BinnedRelation(total / haloes, c, error, haloes.astype(int), np.sqrt(variance))


def bin_by_mass(fit: NfwFit, edges: ArrayLike) -> BinnedRelation:
    """Apply `sums_by_mass` and then `binned_from_sums`, for bins with `edges` in Msun."""
    return binned_from_sums(sums_by_mass(fit, edges))
