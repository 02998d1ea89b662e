"""Training an `Emulator`, by section 4.1 of Kwan et al. (2013)."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.linalg import cho_factor, cho_solve
from scipy.linalg.lapack import dpotri
from scipy.optimize import minimize
from tqdm import tqdm

from ..emulator import Emulator, covariance, squared_separations
from ..errors import InputError, Range, as_floats, count, within
from ..numerics.arrays import Array, ArrayLike

# Each step of the fit inverts a matrix of this size, at a cost that grows as its cube.
MAX_MODELS = 3000

# Hyperparameters are sought as ln(-ln rho_k), ln lambda and ln(1 / (lambda lambda_p)), under
# broad normal priors. The floor on the last keeps the covariance invertible, and the rounding
# error of a prediction near 1e-9.
_PRIOR_MEANS = (-2.0, 1.0, -12.0)
_PRIOR_WIDTHS = (2.0, 2.0, 6.0)
_BOUNDS = ((-14.0, 5.0), (-4.0, 12.0), (-20.0, 4.0))


def _unpack(logs: Array) -> tuple[Array, float, float]:
    """Turn the variables of the search into ln rho, the amplitude and the noise."""
    return -np.exp(logs[:-2]), np.exp(logs[-2]), np.exp(logs[-2] + logs[-1])


def _per_hyperparameter(values: ArrayLike, dimensions: int) -> Array:
    return np.repeat(values, [dimensions, 1, 1], axis=0)


def _scales(weights: Array, solved: Array) -> Array:
    """Give the best factor on the covariance of each column w, from C^-1 w. Their product is 1."""
    ln_squares = np.log((weights * solved).sum(axis=0))
    return np.exp(ln_squares - ln_squares.mean())


def _negative_ln_posterior(logs: Array, separations: Array, weights: Array) -> tuple[float, Array]:
    """Compute the cost of the hyperparameters that some components share, and its gradient.

    Each column w of `weights`, with covariance C, costs w C^-1 w / 2 + ln det C / 2. The derivative
    of that with respect to C is (C^-1 - C^-1 w w C^-1) / 2. The priors are added once. The
    columns may differ in amplitude, so each is first brought to a common one.
    """
    ln_rho, amplitude, noise = _unpack(logs)
    matrix = covariance(separations, ln_rho, amplitude, noise)
    factor = cho_factor(matrix, lower=True, check_finite=False)
    solved = cho_solve(factor, weights, check_finite=False)
    root_scales, components = np.sqrt(_scales(weights, solved)), weights.shape[1]
    weights, solved = weights / root_scales, solved / root_scales
    inverse = components * np.tril(dpotri(factor[0], lower=True)[0])
    # The derivative of the likelihood term with respect to each element of the covariance.
    gradient_by_element = (inverse + np.tril(inverse, -1).T - solved @ solved.T) / 2
    weighted = (gradient_by_element * matrix).ravel()
    gradient = np.r_[
        4 * ln_rho * (separations @ weighted), weighted.sum(), noise * np.trace(gradient_by_element)
    ]
    widths = _per_hyperparameter(_PRIOR_WIDTHS, len(ln_rho))
    tension = (logs - _per_hyperparameter(_PRIOR_MEANS, len(ln_rho))) / widths
    value = np.vdot(weights, solved) / 2 + components * np.log(factor[0].diagonal()).sum()
    return value + tension @ tension / 2, gradient + tension / widths


def _fit_process(
    design: Array, weights: Array, starts: int, rng: np.random.Generator
) -> list[tuple[Array, float, float, Array]]:
    """Fit one process to the rows of `weights`. Give each one's fields of `Emulator`, in order."""
    dimensions, separations = len(design), squared_separations(design)
    centre = _per_hyperparameter((-1.0, 0.0, -7.0), dimensions)
    fits = [
        minimize(
            _negative_ln_posterior,
            centre + (start > 0) * rng.uniform(-2, 2, len(centre)),
            args=(separations, weights.T),
            jac=True,
            method="L-BFGS-B",
            bounds=_per_hyperparameter(_BOUNDS, dimensions),
            options={"ftol": 1e-6},
        )
        for start in range(starts)
    ]
    ln_rho, amplitude, noise = _unpack(min(fits, key=lambda fit: fit.fun).x)
    factor = cho_factor(covariance(separations, ln_rho, amplitude, noise))
    solved = cho_solve(factor, weights.T)
    return [
        (ln_rho, scale * amplitude, scale * noise, amplitude * column)
        for scale, column in zip(_scales(weights.T, solved), solved.T, strict=True)
    ]


def _alike(ln_rho: Array, groups: int) -> list[Array]:
    """Sort the components into `groups` that have similar correlation lengths."""
    # Lengths far beyond the size of the design all count as the same.
    labels = fcluster(linkage(np.log(0.01 - ln_rho), "ward"), groups, "maxclust")
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def require_enough(models: int, parameters: int) -> None:
    """Refuse a design that has too few models for its parameters, or too many."""
    if not parameters + 3 <= models <= MAX_MODELS:
        raise InputError(
            f"There are {models} models, but {parameters} parameters need at least "
            f"{parameters + 3} (about seven each is good), and the limit is {MAX_MODELS}."
        )


def _require_trainable(design: Array, outputs: Array, ranges: Mapping[str, Range]) -> None:
    if design.shape[1:] != (len(ranges),) or outputs.ndim != 2 or len(outputs) != len(design):
        raise InputError(
            f"Give one row for each model in both the design {design.shape} and the outputs "
            f"{outputs.shape}, and one column of the design for each of {len(ranges)} ranges."
        )
    require_enough(*design.shape)
    for what, values in (("parameters", design), ("outputs", outputs)):
        if (gaps := np.flatnonzero(~np.isfinite(values).all(axis=1))).size:
            raise InputError(f"Model {gaps[0] + 1} has a gap (NaN or infinity) in its {what}.")
    for (name, bounds), column in zip(ranges.items(), design.T, strict=True):
        if np.ptp(column) == 0:
            raise InputError(f"{name} is constant over the models. Leave it out of the design.")
        within(name, column, bounds, "the emulator")
    _, first, group = np.unique(design, axis=0, return_index=True, return_inverse=True)
    if (repeats := np.flatnonzero(first[group.ravel()] != np.arange(len(design)))).size:
        raise InputError(
            f"Models {first[group.ravel()][repeats[0]] + 1} and {repeats[0] + 1} have the same "
            "parameters. Average repeated models into one."
        )
    if not np.ptp(outputs, axis=0).any():
        raise InputError("The outputs are the same for every model: there is nothing to emulate.")


def train(
    design: ArrayLike,
    outputs: ArrayLike,
    ranges: Mapping[str, Range],
    *,
    components: int = 3,
    processes: int | None = None,
    provenance: str = "",
    metadata: Mapping[str, object] | None = None,
    seed: int = 0,
    starts: int = 3,
    progress: bool = False,
) -> Emulator:
    """Standardise the outputs, keep their principal components, and fit a process to each.

    Parameters
    ----------
    design : array_like, shape (model, parameter)
        The parameters of each model, in the order of `ranges`.
    outputs : array_like, shape (model, output)
        What each model gave.
    ranges, provenance, metadata
        As in `Emulator`.
    components : int
        The most principal components to keep.
    processes : int, optional
        How many Gaussian processes the components share. By default each has its own. The time of
        a prediction grows with their number, which matters for designs of a thousand models.
    starts, seed : int
        How many searches for the maximum of the posterior each component gets, and the seed with
        which all but the first start at random.
    progress : bool
        Whether to show a progress bar, if the output is a terminal.

    Raises
    ------
    InputError
        If the models are too few or too many, repeat, have gaps, or lie outside `ranges`.
    """
    design, outputs = as_floats("design", design), as_floats("outputs", outputs)
    _require_trainable(design, outputs, ranges)
    low, high = np.array(list(ranges.values()), dtype=float).T
    unit_design = np.ascontiguousarray(((design - low) / (high - low)).T)

    mean = outputs.mean(axis=0)
    scale = (outputs - mean).std()
    left, singular, right = np.linalg.svd((outputs - mean) / scale, full_matrices=False)
    kept = min(count("components", components), int((singular > 1e-10 * singular[0]).sum()))
    # The weights are scaled to unit variance over the models, which the priors assume.
    weights = left[:, :kept].T * np.sqrt(len(design))
    basis = singular[:kept, None] * right[:kept] * (scale / np.sqrt(len(design)))

    rng = np.random.default_rng(count("seed", seed, least=0))
    groups = kept if processes is None else min(count("processes", processes), kept)
    bar = tqdm(weights, desc="Components", disable=None if progress else True)
    fit = partial(_fit_process, starts=count("starts", starts), rng=rng)
    # To sort the components into groups, fits to some of the models are enough.
    step = 1 + len(design) // 1000 if groups < kept else 1
    fits = [fit(unit_design[:, ::step], row[None, ::step])[0] for row in bar]
    for group in _alike(np.array([each[0] for each in fits]), groups) if groups < kept else ():
        for component, shared in zip(group, fit(unit_design, weights[group]), strict=True):
            fits[component] = shared
    ln_rho, amplitude, noise, coefficients = map(np.array, zip(*fits, strict=True))
    return Emulator(
        ranges={name: (float(low), float(high)) for name, (low, high) in ranges.items()},
        provenance=provenance,
        metadata=dict(metadata or {}),
        design=unit_design,
        mean=mean,
        basis=basis,
        truncation_variance=np.square(outputs - mean - weights.T @ basis).mean(axis=0),
        ln_rho=ln_rho,
        amplitude=amplitude,
        noise=noise,
        coefficients=coefficients,
    )


def hold_out(
    design: Array, outputs: Array, ranges: Mapping[str, Range], model: int, **options: Any
) -> tuple[Array, Array]:
    """Test an emulator on the row `model`, after training it anew without that row.

    The other arguments, and any keywords, are passed to `train`. For each output, the results are
    the prediction less the truth, and the standard deviation that the emulator claimed.
    """
    others = np.arange(len(design)) != model
    emulator = train(design[others], outputs[others], ranges, **options)
    point = design[model]
    return emulator.predict(point) - outputs[model], np.sqrt(emulator.variance(point))
