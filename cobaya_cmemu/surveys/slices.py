"""The slices of redshift whose counts large-scale structure varies, beyond Poisson noise.

Each slice of true redshift is a cylinder on one round patch of sky, and is independent of the
others. Its haloes, whose linear bias is b, are scaled by a log-normal factor of mean 1 and variance

    b^2 D(z)^2 cylinder_variance(radius, length).

The clusters are sliced by their measured redshifts, so errors in those mix the factors.
"""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
from scipy import special

from ..cosmology import Cosmology, light_cone
from ..cosmology.standard import typical_cosmology
from ..mass_function.bias import sheth_tormen_bias
from ..numerics.arrays import Array
from ..numerics.quadrature import gauss_legendre
from .windows import Window

BIAS_POWER = 0.35
"""The bias of clusters grows roughly as this power of mass, which sets their mean mass for it."""

_NODES_IN_SLICE, _NODES_IF_BLURRED, _NODES_OF_CANDIDATES = 3, 5, 8

# Wavenumbers over the lowest that the cosmology has. The highest is about 10 per Mpc.
_LN_K, _STEP = np.linspace(0, math.log(1e5), 96, retstep=True)
# Directions, crowded towards the plane of the sky and the line of sight, for beams and slabs.
_ANGLES, _ANGLE_WEIGHTS = gauss_legendre(-9, 9, 64)
# The variable is a = ln(mu / sqrt(1 - mu^2)), so that dmu = mu (1 - mu^2) da.
_ALONG, _ACROSS = np.sqrt(special.expit(2 * _ANGLES)), np.sqrt(special.expit(-2 * _ANGLES))
_DIRECTION_WEIGHTS = _ANGLE_WEIGHTS * _ALONG * _ACROSS**2


def _faded_to_mean(square: Array, mean: Array, phase: Array) -> Array:
    """Replace a squared window by its mean where it oscillates too quickly for the nodes."""
    resolved = np.exp(-((phase / 12) ** 4))
    return resolved * square + (1 - resolved) * mean


def cylinder_variance(cosmo: Cosmology, radius: float, length: float) -> float:
    """Compute the variance today of the mean linear density in a cylinder.

    With mu the cosine of the angle between k and the axis, from 0 to 1,

        variance = Integral dln k dmu [k^3 P / (2 pi^2)] [2 J_1(x) / x]^2 [sin(y) / y]^2,

    where x = k radius sqrt(1 - mu^2) and y = k mu length / 2.
    The radius and the length are in comoving Mpc.
    """
    k = cosmo.k_range[0] * np.exp(_LN_K)
    x, y = np.outer(k, _ACROSS * radius), np.outer(k, _ALONG * length / 2)
    disc = _faded_to_mean((2 * special.j1(x) / x) ** 2, 4 / (math.pi * x**3), x)
    slab = _faded_to_mean((np.sin(y) / y) ** 2, 0.5 / y**2, y)
    per_node = k**3 * cosmo.power(k) * (_STEP / (2 * math.pi**2))
    return float(per_node @ ((disc * slab) @ _DIRECTION_WEIGHTS))


@dataclass(frozen=True, eq=False)
class Structure:
    """How much the matter in some slices varies, as a multiple of sigma(M, z) at a like scale.

    That multiple is found once, at a typical cosmology, and sigma then carries it to any other.
    """

    ln1pz: Array
    ln_scale_mass: Array
    ln_multiple: Array

    @classmethod
    def between(cls, z_edges: Array, area_deg2: float) -> "Structure":
        """Describe the slices between some true redshifts."""
        cosmo, z = typical_cosmology(), (z_edges[1:] + z_edges[:-1]) / 2
        distance = cosmo.comoving_distance(z_edges)
        length = np.diff(distance)
        radius = np.sqrt(4 / 3 * light_cone.sky_fraction(area_deg2) * np.diff(distance**3) / length)
        variance = [cylinder_variance(cosmo, *each) for each in zip(radius, length, strict=True)]
        mass = (cosmo.rho_cb * math.pi * radius**2 * length).clip(*cosmo.mass_range)
        multiple = np.sqrt(variance) * cosmo.growth(z) / cosmo.sigma(mass, z)
        return cls(np.log1p(z), np.log(mass), np.log(multiple))

    @classmethod
    def joined(cls, parts: Sequence["Structure"]) -> "Structure":
        """Describe the slices of any number of windows together."""
        return cls(*np.hstack([np.zeros((3, 0)), *map(astuple, parts)]))

    def ln_variances(self, cosmo: Cosmology, ln_mass: Array) -> Array:
        """Give the variance of ln of each slice's factor, if its haloes have this virial ln M."""
        ln_mass = ln_mass.clip(math.log(cosmo.mass_range[0]), math.log(cosmo.mass_range[1]))
        both = np.array([ln_mass, self.ln_scale_mass])
        of_haloes, of_slice = cosmo.ln_sigma_and_slope(both, self.ln1pz)[0]
        deviation = sheth_tormen_bias(np.exp(of_haloes)) * np.exp(of_slice + self.ln_multiple)
        return np.log1p(deviation**2)


@dataclass(frozen=True, eq=False)
class Slices:
    """A window's slices of measured redshift, and last its candidates, if it scores them.

    Each pair in `rules` holds true redshifts, and weights that integrate the counts over them, with
    a row for each of some slices. `correlation` is that of the slices' factors.
    """

    rules: list[tuple[Array, Array]]
    structure: Structure
    correlation: Array

    @classmethod
    def of(cls, window: Window) -> "Slices":
        """Cut a window at its `slice_edges`."""
        edges, area = window.slice_edges, window.clusters.fields.whole_area
        if window.sharp:
            unit, weights = gauss_legendre(0, 1, window.detail * _NODES_IN_SLICE)
            widths = np.diff(edges)[:, None]
            rule = edges[:-1, None] + widths * unit, widths * weights
            return cls([rule], Structure.between(edges, area), np.eye(len(widths)))
        share = window.scored_share
        z, dz, confirmed = (each[share > 1e-6 * share.max()] for each in window.cells())
        weights = (dz * confirmed) * np.diff(window.errors.chance_below(z, edges)).T
        if window.with_candidates:
            weights = np.vstack([weights, dz * (1 - confirmed).clip(min=0)])
        # A slice that follow-up never reaches still needs nodes.
        weights += 1e-12 * dz
        nodes = _NODES_IF_BLURRED if window.errors.scales.max() > 0.03 else _NODES_IN_SLICE
        of_slices, of_candidates = np.split(weights, [len(edges) - 1])
        rules = [
            window.fewer_nodes(np.tile(z, (len(part), 1)), part, count)
            for part, count in ((of_slices, nodes), (of_candidates, _NODES_OF_CANDIDATES))
            if len(part)
        ]
        counts = weights * z * z * np.exp(-3 * z)
        return cls(rules, *_mixed(window, z, counts / counts.sum(axis=1, keepdims=True)))


def _mixed(window: Window, z: Array, shares: Array) -> tuple[Structure, Array]:
    """Mix the true slices, given the share of each measured slice that comes from each true z."""
    edges = window.true_slice_edges
    true = Structure.between(edges, window.clusters.fields.whole_area)
    mixing = shares @ (np.searchsorted(edges, z)[:, None] - 1 == np.arange(len(edges) - 1))
    mixed = mixing * np.exp(true.ln_multiple)
    covariance = mixed @ mixed.T
    # Large errors make neighbouring slices nearly the same, and this keeps the matrix invertible.
    covariance += 1e-3 * np.diag(covariance.diagonal())
    multiple = np.sqrt(covariance.diagonal())
    structure = Structure(mixing @ true.ln1pz, mixing @ true.ln_scale_mass, np.log(multiple))
    return structure, covariance / np.outer(multiple, multiple)
