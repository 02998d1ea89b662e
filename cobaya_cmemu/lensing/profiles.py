"""Measured lensing profiles, packed into arrays with one row for each lens."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.linalg import LinAlgError, cholesky, solve_triangular

from ..errors import InputError
from ..numerics.arrays import Array, ArrayLike, padded
from ..numerics.quadrature import gauss_legendre, gauss_rules
from .sources import Sources

MAX_POINTS = 200
_PLANES = 8
_BIN_NODES, _BIN_WEIGHTS = gauss_legendre(0, 1, 3)


def noise_factor(samples: int, points: int) -> float:
    """Give the factor on a covariance of p points from N samples that makes a mass's error right.

    The noise in such a matrix shrinks the variance that a fit of one parameter reports by
    (N - p) / (N - 1), much as Hartlap's factor allows for. It also widens the fit's true variance,
    by (N - 2) / (N - p - 1).
    """
    return (samples - 1) * (samples - 2) / ((samples - points) * (samples - points - 1))


@dataclass(frozen=True, eq=False)
class Profile:
    """The measurements of one lens, at angles in radians, which follow any trial cosmology.

    `origin` names the file that the errors came from, for messages. Without `sources`, the signal
    is a simulation's true Delta Sigma. `response` is the signal for a reduced shear of 1, so it
    holds the calibration, the boost and any Sigma_crit. If the signal is a mean over annuli,
    `bin_edges` holds their angles, with the shape (point, 2). A covariance that was estimated from
    some `samples` has been widened by `noise_factor`.
    """

    name: str
    z: float
    angle: Array
    signal: Array
    covariance: Array
    origin: str
    sources: Sources | None
    response: Array | float = 1.0
    bin_edges: Array | None = None
    samples: int | None = None

    def as_if_exact(self, chi2: float, dof: int) -> float:
        """Give the chi^2 that would be as improbable, were the covariance known exactly.

        With an estimated covariance, the least chi^2 has Hotelling's distribution.
        """
        if not self.samples or dof < 1:
            return chi2
        raw, spare = chi2 * noise_factor(self.samples, len(self.angle)), self.samples - dof
        p_value = special.fdtrc(dof, spare, raw * spare / (dof * (self.samples - 1)))
        return float(special.chdtri(dof, max(p_value, 1e-300)))

    def nodes(self) -> tuple[Array, Array]:
        """Return the angles at which the shear is needed, and the matrix from it to the signal."""
        if self.bin_edges is None:
            return self.angle, np.diag(self.response * np.ones(len(self.angle)))
        inner, outer = self.bin_edges.T[..., None]
        angles = inner + (outer - inner) * _BIN_NODES
        weights = _BIN_WEIGHTS * angles
        weights *= (self.response / weights.sum(axis=1))[:, None]
        in_bin = np.repeat(np.eye(len(angles)), len(_BIN_NODES), axis=0)
        return angles.ravel(), in_bin * weights.reshape(-1, 1)

    def columns(self) -> dict[str, ArrayLike]:
        """Return the columns of a table of this profile, as reduced shear at angles in radians."""
        columns: dict[str, ArrayLike] = {"name": self.name, "radius": self.angle}
        columns |= {"shear": self.signal, "shear_err": np.sqrt(self.covariance.diagonal())}
        if self.bin_edges is not None:
            columns["radius_low"], columns["radius_high"] = self.bin_edges.T
        return columns

    def whitening(self) -> Array:
        """Return the matrix that makes the residuals independent, with unit variance."""
        scale = np.sqrt(np.abs(self.covariance.diagonal()))
        try:
            asymmetry = np.abs(self.covariance - self.covariance.T)
            if not (asymmetry <= 1e-4 * np.outer(scale, scale)).all():
                raise LinAlgError
            factor = cholesky(self.covariance, lower=True)
        except (LinAlgError, ValueError):
            raise InputError(
                f"{self.origin}: the covariance of {self.name} is not symmetric and positive "
                "definite. Check the file, use fewer radii, or give diagonal errors instead."
            ) from None
        return solve_triangular(factor, np.eye(len(factor)), lower=True).T


class Units(NamedTuple):
    """The names of the units in which profiles were given, and the radians in a unit of radius."""

    radians: Array | float = math.radians(1 / 60)
    radius: str = "arcmin"
    signal: str = "reduced shear"


class Block(NamedTuple):
    """Profiles of about one length, for which chi^2 = |g(angle) @ operator - whitened|^2.

    The arrays have a row for each lens. The shorter profiles are padded with zero weight.
    """

    angle: Array
    operator: Array
    whitened: Array


def _block(profiles: Sequence[Profile], whitenings: Sequence[Array]) -> Block:
    angles, averages = zip(*(each.nodes() for each in profiles), strict=True)
    return Block(
        padded(angles, "edge"),
        padded([average @ white for average, white in zip(averages, whitenings, strict=True)]),
        padded([each.signal @ white for each, white in zip(profiles, whitenings, strict=True)]),
    )


def _condensed(sources: Sources, z_lens: float) -> tuple[Array, Array]:
    """Find a few source planes that lens as a whole N(z) does, in any cosmology.

    Behind the lens the strength is smooth in 1 / z, so a Gauss rule in 1 / z serves.
    """
    z, counts = np.asarray(sources.z), np.asarray(sources.counts)
    behind = (z > z_lens) & (counts > 0)
    planes, weights = 1 / z[behind], counts[behind]
    if len(np.unique(planes[: 100 * _PLANES])) > 2 * _PLANES:
        (planes,), (weights,) = gauss_rules(planes[None], weights[None], _PLANES)
    return np.append(1 / planes, 0), np.append(weights, counts[~behind].sum())


@dataclass(frozen=True, eq=False)
class ProfileSet:
    """Some profiles, ready for chi^2. Make a set with `pack`.

    The arrays and `sources` have a row for each lens. `ln_normalisation` normalises the lens's
    Gaussian likelihood, `block_of` says which block holds the lens, and `place_of` in which row.
    """

    profiles: Sequence[Profile]
    z: Array
    ln_normalisation: Array
    blocks: list[Block]
    block_of: Array
    place_of: Array
    sources: Sources | None

    @classmethod
    def pack(cls, profiles: Sequence[Profile]) -> "ProfileSet":
        """Pack some profiles, of which either all or none have sources."""
        for each in profiles:
            if len(each.angle) > MAX_POINTS:
                raise InputError(f"{each.name} has more than {MAX_POINTS} radii. Bin its profile.")
        whitenings = [each.whitening() for each in profiles]
        lengths = np.log([len(each.angle) for each in profiles])
        block_of = np.unique((lengths - lengths.min()) // 0.4, return_inverse=True)[1]
        blocks, place_of = [], np.zeros(len(profiles), int)
        for number in range(block_of.max() + 1):
            members = np.flatnonzero(block_of == number).tolist()
            place_of[members] = np.arange(len(members))
            blocks.append(_block([profiles[i] for i in members], [whitenings[i] for i in members]))
        given = [_condensed(each.sources, each.z) for each in profiles if each.sources is not None]
        sources = Sources(*map(padded, zip(*given, strict=True))) if given else None
        constants = [np.log(each.diagonal() / math.sqrt(2 * math.pi)).sum() for each in whitenings]
        z = np.array([each.z for each in profiles])
        return cls(profiles, z, np.array(constants), blocks, block_of, place_of, sources)
