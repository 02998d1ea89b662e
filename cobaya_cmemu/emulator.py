"""A trained emulator: principal components, each with a Gaussian process.

Kwan et al. (2013), section 4.1. `training.gaussian_process` makes one.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from .errors import InputError, Range, as_floats, within
from .files import FilePath, existing_file, replacing
from .numerics.arrays import Array, ArrayLike, read_only

FORMAT_VERSION = 2
"""Since format 1, an emulator may have no parameters, and one of c(M) may hold its scatter."""


def correlation(squared_separation: Array, ln_rho: Array) -> Array:
    """Compute the correlation between points of the design (Kwan et al., eq. 10, over lambda).

        R_ij = product over k of rho_k^(4 (theta_ik - theta_jk)^2)

    So rho_k is the correlation between points that differ by half the range of parameter k.
    The shapes are (parameter, pair), (..., parameter) and, for the result, (..., pair).
    """
    exponent = (4 * ln_rho) @ squared_separation
    return np.exp(exponent, out=exponent)


def squared_separations(design: Array) -> Array:
    """Compute (theta_ik - theta_jk)^2 in a (parameter, model) design, as (parameter, pair)."""
    parameters, models = design.shape
    return np.square(design[:, :, None] - design[:, None, :]).reshape(parameters, models**2)


def covariance(separations: Array, ln_rho: Array, amplitude: float, noise: float) -> Array:
    """Build C_ij = amplitude R_ij + noise delta_ij over the design, with R the `correlation`."""
    size = round(separations.shape[1] ** 0.5)
    matrix = amplitude * correlation(separations, ln_rho)
    matrix[:: size + 1] += noise
    return matrix.reshape(size, size)


@dataclass(frozen=True, eq=False)
class Emulator:
    """A map from a few parameters to a vector of outputs, with a predictive mean and variance.

    The outputs are `mean` plus a weighted sum of the rows of `basis`. Each weight is a Gaussian
    process in the parameters.

    Attributes
    ----------
    ranges : mapping
        The lowest and highest value of each parameter, in order. Each range is scaled to [0, 1].
    provenance : str
        Where the training data came from.
    metadata : mapping
        What the outputs mean, for the code that uses them. It can be anything that JSON holds.
    design : ndarray, shape (parameter, model)
        The scaled parameters of the training models.
    mean : ndarray, shape (output,)
        The mean of the training outputs.
    basis : ndarray, shape (component, output)
        The principal components, in the units of the outputs.
    truncation_variance : ndarray, shape (output,)
        The variance that the discarded components held.
    ln_rho : ndarray, shape (component, parameter)
        ln of the correlations of eq. 10.
    amplitude, noise : ndarray, shape (component,)
        lambda of eq. 10, and the variance 1 / lambda_p.
    coefficients : ndarray, shape (component, model)
        The amplitude, times the inverse covariance, times the training weights.
    """

    ranges: Mapping[str, Range]
    provenance: str
    metadata: Mapping[str, Any]
    design: Array
    mean: Array
    basis: Array
    truncation_variance: Array
    ln_rho: Array
    amplitude: Array
    noise: Array
    coefficients: Array

    @classmethod
    def constant(
        cls, mean: Array, variance: Array, provenance: str, metadata: Mapping[str, object]
    ) -> "Emulator":
        """Make an emulator that has no parameters, and always gives this mean and variance."""
        # It has one model, and one component that adds nothing.
        design, basis, one = np.empty((0, 1)), np.zeros((1, len(mean))), np.ones(1)
        process = design.T, one, one, np.zeros((1, 1))
        return cls({}, provenance, metadata, design, mean, basis, variance, *process)

    @cached_property
    def _origin_and_width(self) -> tuple[Array, Array]:
        low, high = np.array(list(self.ranges.values())).reshape(-1, 2).T
        return low, high - low

    @cached_property
    def _processes(self) -> tuple[Array, list[Array], Array]:
        """Each distinct ln rho, the coefficients that share it, and their basis in that order."""
        ln_rho, process = np.unique(self.ln_rho, axis=0, return_inverse=True)
        members = [np.flatnonzero(process == number) for number in range(len(ln_rho))]
        return ln_rho, [self.coefficients[m] for m in members], self.basis[np.concatenate(members)]

    def _correlations(self, point: ArrayLike, ln_rho: Array) -> Array:
        origin, width = self._origin_and_width
        separation = self.design - ((point - origin) / width)[:, None]
        separation *= separation
        return correlation(separation, ln_rho)

    def mean_unchecked(self, point: ArrayLike) -> Array:
        """Compute `predict` for a caller that has checked the range itself."""
        ln_rho, coefficients, basis = self._processes
        weights = map(np.dot, coefficients, self._correlations(point, ln_rho))
        return np.concatenate(list(weights)) @ basis + self.mean

    def predict(self, point: ArrayLike) -> Array:
        """Compute the predictive mean of each output at one `point`.

        The point has the order and the units of `ranges`. One of the wrong length raises
        `InputError`, and one outside them `OutOfRange`.
        """
        return self.mean_unchecked(self._checked_point(point))

    def variance(self, point: ArrayLike) -> Array:
        """Compute the predictive variance of each output at one point.

        With k the covariance between the point and the design, and C that within the design, a
        weight has the variance amplitude - k C^-1 k + noise. The components are independent.

        `point` and its limits are as in `predict`. The result includes `truncation_variance`.
        """
        point = self._checked_point(point)
        shared = self.amplitude[:, None] * self._correlations(point, self.ln_rho)
        explained = np.square(self._whitening @ shared[..., None]).sum(axis=(1, 2))
        of_weights = np.maximum(self.amplitude - explained, 0) + self.noise
        return of_weights @ self.basis**2 + self.truncation_variance

    def _checked_point(self, point: ArrayLike) -> Array:
        values = as_floats("the point", point)
        if values.shape != (len(self.ranges),):
            raise InputError(f"The emulator needs one value for each of {', '.join(self.ranges)}.")
        for (name, bounds), value in zip(self.ranges.items(), values.tolist(), strict=True):
            within(name, value, bounds, "the emulator")
        return values

    @cached_property
    def _whitening(self) -> Array:
        """The inverse Cholesky factor W of each component, such that k C^-1 k = |W k|^2."""
        separations, identity = squared_separations(self.design), np.eye(self.design.shape[1])
        factors = (
            cholesky(covariance(separations, *hyperparameters), lower=True)
            for hyperparameters in zip(self.ln_rho, self.amplitude, self.noise, strict=True)
        )
        return np.array([solve_triangular(factor, identity, lower=True) for factor in factors])

    def save(self, path: FilePath) -> None:
        """Write an .npz file of plain arrays and one JSON header. An existing file is replaced."""
        header = {"format": FORMAT_VERSION} | {name: getattr(self, name) for name in _HEADER}
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        with replacing(Path(path).expanduser()) as partial, partial.open("wb") as stream:
            np.savez_compressed(stream, header=json.dumps(header), **arrays)

    @classmethod
    def load(cls, path: FilePath) -> "Emulator":
        """Read the emulator that `save` wrote to `path`. Nothing in the file is executed.

        A file that is missing, is damaged, or comes from a newer release raises `InputError`.
        """
        path = existing_file(path, "emulator file")
        try:
            with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as stored:
                header = json.loads(str(stored["header"]))
                if header["format"] > FORMAT_VERSION:
                    raise InputError(
                        f"{path} has format {header['format']}, which is newer than this "
                        f"release reads ({FORMAT_VERSION}). Upgrade cobaya-cmemu."
                    )
                arrays = {name: read_only(stored[name]) for name in _ARRAYS}
            ranges = {name: (low, high) for name, (low, high) in header["ranges"].items()}
            emulator = cls(ranges, header["provenance"], header["metadata"], **arrays)
            # Arrays of the wrong shape fail here, not in the middle of a chain.
            if not np.isfinite(emulator.mean_unchecked([low for low, _ in ranges.values()])).all():
                raise ValueError("it holds NaN")
        except InputError:
            raise
        # A damaged archive can raise almost anything, from zipfile, zlib, json or numpy.
        except Exception as error:
            raise InputError(
                f"{path} is damaged, or is not an emulator file ({error}). "
                "Copy it again, or rebuild it with `cmemu train`."
            ) from None
        return emulator


_HEADER = ("ranges", "provenance", "metadata")
_ARRAYS = tuple(field.name for field in fields(Emulator) if field.name not in _HEADER)
