"""The limits that a chain gives, and how much of them is the doing of its prior."""

from collections.abc import Mapping, Sequence

import numpy as np
from cobaya.model import Model
from cobaya.parameterization import Parameterization
from cobaya.prior import Prior
from cobaya.typing import InputDict
from getdist import MCSamples
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax

from ..checks import Row
from ..numerics.arrays import Array
from ..numerics.peaks import fitted_curvature
from ..theories.component import Component

# The width of a prior is found from this many draws, of which so many must have weight.
_PRIOR_DRAWS, _FEWEST_DRAWS = 20_000, 100
# A posterior has died away at this share of its peak.
_NEGLIGIBLE = 0.03
# A posterior with that density at an edge has the largest of these shares within so many sd of it.
_TAILS, _NUDGE = (0.002, 0.003), 0.25
# A flat prior has no curvature, so this share of the posterior's precision stands for its edges.
_LEAST_CURVATURE = 0.03


def _edges_reached(samples: MCSamples, name: str) -> str:
    """Name the edges of the prior at which the posterior has not yet died away."""
    density = samples.get1DDensity(name)
    edges = {"low": samples.getLower(name), "high": samples.getUpper(name)}

    def reaches(edge: float) -> bool:
        nearest = np.abs(density.x - edge).argmin()
        on_grid = abs(density.x[nearest] - edge) < density.x[1] - density.x[0]
        return on_grid and density.P[nearest] > _NEGLIGIBLE * density.P.max()

    return " and ".join(side for side, x in edges.items() if x is not None and reaches(x)) or "no"


def range_edges(samples: MCSamples, names: Sequence[str], model: Model) -> dict[str, str]:
    """Name, for each parameter, the sides on which `outside: reject` cuts its posterior.

    The outermost samples are moved a little further along the posterior's own direction. If the
    posterior is cut while still above `_NEGLIGIBLE` of its peak, that takes them out of range.
    """
    components = [each for each in model.components if isinstance(each, Component)]
    sampled = list(model.parameterization.sampled_params())
    points = np.column_stack([samples[name] for name in sampled])

    def rejected(point: Array) -> bool:
        before = sum(each.rejections for each in components)
        model.logposterior(point)
        return sum(each.rejections for each in components) > before

    def cut(values: Array) -> bool:
        covariance = np.cov(values, points.T, aweights=samples.weights)[0]
        step = _NUDGE * covariance[1:] / np.sqrt(covariance[0] + 1e-300)
        order = np.argsort(-values)
        shares = samples.weights[order].cumsum() / samples.weights.sum()
        return any(rejected(points[row] + step) for row in order[np.searchsorted(shares, _TAILS)])

    signs = {"low": -1, "high": 1}
    return {
        name: " and ".join(side for side, sign in signs.items() if cut(sign * samples[name]))
        for name in names
    }


def prior_widths(info: InputDict) -> dict[str, float | None]:
    """Give the sd of each sampled parameter under its own prior and those of the block `prior`."""
    parameters = Parameterization(info["params"])
    # A chain's record keeps a prior that was given as text, but not a Python function.
    joint = {name: x for name, x in (info.get("prior") or {}).items() if isinstance(x, str)}
    prior, feeds = Prior(parameters, joint), parameters.sampled_input_dependence()
    draws = prior.sample(_PRIOR_DRAWS, ignore_external=True, random_state=np.random.default_rng(0))
    ln_priors = np.zeros((len(draws), len(joint)))
    if joint:
        with np.errstate(all="ignore"):
            ln_priors += [prior.logps_external(parameters.to_input(each)) for each in draws]
    # Each parameter is weighted only by the priors that reach it, or too few draws would count.
    uses = np.zeros((len(prior.params), len(joint)), bool)
    for column, each in enumerate(prior.external.values()):
        uses[:, column] = [bool({x, *feeds.get(x, ())} & set(each.params)) for x in prior.params]
    groups, widths = connected_components(uses @ uses.T)[1], {}
    for name, group, values in zip(prior.params, groups, draws.T, strict=True):
        ln_weights = ln_priors[:, uses[groups == group].any(axis=0)].sum(axis=1)
        weights = softmax(np.nan_to_num(ln_weights, nan=-1e300, neginf=-1e300))
        enough = weights @ weights < 1 / _FEWEST_DRAWS
        widths[name] = np.cov(values, aweights=weights).item() ** 0.5 if enough else None
    return widths


def summarise(
    samples: MCSamples,
    names: Sequence[str],
    info: InputDict,
    ranges: Mapping[str, str],
    settled: bool,
) -> list[Row]:
    """Give the rows of `Chain.limits`. Only a `settled` chain shows which edges it reaches."""
    prior_sd, rows = prior_widths(info), []
    for name in names:
        row = {"parameter": name, "mean": samples.mean(name), "sd": samples.std(name)}
        for level in (68, 95):
            row[f"{level}% low"], row[f"{level}% high"] = samples.twoTailLimits(name, level / 100)
        row["sd / prior sd"] = row["sd"] / width if (width := prior_sd.get(name)) else None
        cuts = [f"{ranges[name]} (a model's range)"] if ranges.get(name) else []
        if name in prior_sd:
            own = _edges_reached(samples, name) if settled else "unknown"
            own = "no" if info["params"][name].get("periodic") else own
            cuts += [own] * (not cuts or own not in ("no", "unknown"))
        rows.append(row | {"cut by prior": ", ".join(cuts) or None})
    return rows


def widening_without(samples: MCSamples, likelihoods: Sequence[str]) -> dict[str, Array]:
    """Estimate by what factor each sampled parameter's sd would grow without each likelihood.

    Quadratics are fitted over the samples to ln of the posterior, and to each ln L. The difference
    of their curvatures is the precision without that likelihood.
    """
    names = samples.paramNames.getRunningNames()
    rows = slice(None, None, samples.numrows // 5000 + 1)
    deviations = np.array([samples.std(name) for name in names])
    offsets = np.column_stack([samples[name] - samples.mean(name) for name in names]) / deviations
    root = np.linalg.cholesky(np.atleast_2d(np.cov(offsets.T, aweights=samples.weights, ddof=0)))
    white = np.linalg.solve(root, offsets[rows].T).T

    def deviations_given(curvature: Array) -> Array:
        sizes, axes = np.linalg.eigh(curvature)
        return np.sqrt((root @ axes) ** 2 @ (1 / (sizes.clip(min=0) + _LEAST_CURVATURE)))

    whole, factors = fitted_curvature(white, -samples.loglikes[rows]), []
    for column in (f"chi2__{each}" for each in likelihoods):
        # GetDist drops a column that is constant.
        chi2 = samples[column][rows] if samples.paramNames.hasParam(column) else 0 * white[:, 0]
        without = whole - fitted_curvature(white, chi2 / -2)
        factors.append(deviations_given(without) / deviations_given(whole))
    return dict(zip(names, np.transpose(factors), strict=True))
