"""A Cobaya chain through GetDist: its triangle, its limits, and its best point."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from cobaya.log import LoggedError
from cobaya.model import get_model
from cobaya.output import load_samples
from cobaya.parameterization import Parameterization
from cobaya.prior import Prior
from cobaya.yaml import yaml_load_file
from matplotlib.figure import Figure
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax

from ..errors import InputError, one_of
from ..files import existing_file
from ..mass_function.non_gaussianity import CORRECTIONS, floor_notice
from ..numerics.arrays import Array
from . import fits

_MIN_SAMPLES = 20
# The width of a prior is found from this many draws, of which so many must have weight.
_PRIOR_DRAWS, _FEWEST_DRAWS = 20_000, 100
_LOWEST_SAMPLES = 5
_NEGLIGIBLE = 0.03
"""Of the posterior's peak."""
# A posterior with that density at an edge has the largest of these shares within so many sd of it.
_TAILS, _NUDGE = (0.002, 0.003), 0.25


def prefix_of(chain: str) -> Path:
    """Find the path with which the names of a chain's files begin.

    Parameters
    ----------
    chain : str
        The `output` of a run, the YAML file that was run, or one of the chain's own files.

    Returns
    -------
    Path
        It is absolute.

    Raises
    ------
    InputError
        If the YAML file is missing or has no `output`, or there is no chain there.
    """
    if re.search(r"(?<!\.updated)(?<!\.input)\.ya?ml$", chain):
        info = yaml_load_file(str(existing_file(chain, "YAML file")))
        if not isinstance(info, dict) or not info.get("output"):
            raise InputError(f"{chain} has no `output`, so it leaves no chain to plot.")
        suffix = f".post.{info['post'].get('suffix')}" if "post" in info else ""
        chain = f"{info['output']}{suffix}"
    prefix = Path(re.sub(r"\.(\d+\.txt|(updated|input)\.yaml)$", "", chain)).expanduser().resolve()
    if not Path(f"{prefix}.updated.yaml").is_file():
        raise InputError(f"There is no chain at {prefix}. Give the `output` of its YAML file.")
    return prefix


def run_info(prefix: Path) -> dict[str, Any]:
    """Read the options with which a chain was run.

    Parameters
    ----------
    prefix : Path
        From `prefix_of`.

    Returns
    -------
    dict
        Cobaya's input, with all defaults filled in.
    """
    return yaml_load_file(f"{prefix}.updated.yaml")


def require_burn_in(burn_in: float) -> None:
    """Raise `InputError` unless `burn_in` is a share of a chain."""
    if not 0 <= burn_in < 1:
        raise InputError(f"The burn-in is a share of the chain, from 0 to 1, not {burn_in:g}.")


def load(prefix: Path, burn_in: float) -> Any:
    """Read all the chains of a run, and bring them to a temperature of 1.

    Parameters
    ----------
    prefix : Path
        From `prefix_of`.
    burn_in : float
        The share of each chain to drop from its start, at least 0 and below 1.

    Returns
    -------
    getdist.MCSamples

    Raises
    ------
    InputError
        If `burn_in` is no such share, or fewer than 20 samples are left.
    """
    require_burn_in(burn_in)
    # Cobaya takes zero for a number of rows, which must be an integer.
    chains = load_samples(str(prefix), skip=burn_in or 0)
    if sum(map(len, chains)) < _MIN_SAMPLES:
        raise InputError(f"The chain at {prefix} has too few samples to plot. Let it run longer.")
    chains[0].reset_temperature(with_batch=chains[1:])
    samples = chains[0].to_getdist(combine_with=chains[1:])
    for parameter in samples.paramNames.names:
        if parameter.label in ("", parameter.name, parameter.name.replace("_", r"\ ")):
            parameter.label = r"\mathrm{" + re.sub(r"\W|_", r"\\_", parameter.name) + "}"
    return samples


def chosen_parameters(samples: Any, names: Sequence[str] | None) -> list[str]:
    """Choose the parameters to show.

    Parameters
    ----------
    samples : getdist.MCSamples
        The chain, from `load`.
    names : sequence of str or None
        Those that the user asked for. If there are none, the sampled ones are chosen.

    Returns
    -------
    list of str

    Raises
    ------
    InputError
        If the chain lacks one of `names`.
    """
    known = samples.paramNames
    return (
        [one_of("parameter", name, known.list()) for name in names]
        if names
        else known.getRunningNames()
    )


def triangle(samples: Any, names: Sequence[str]) -> Figure:
    """Draw the posterior of each parameter, and the 68% and 95% contours of each pair.

    Parameters
    ----------
    samples : getdist.MCSamples
        The chain, from `load`.
    names : sequence of str
        The parameters.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If the chain has too few distinct samples.
    """
    from getdist import plots

    plotter = plots.get_subplot_plotter(width_inch=max(1.5 * len(names), 5))
    try:
        plotter.triangle_plot(samples, list(names), filled=True)
    except np.linalg.LinAlgError:
        raise InputError("The chain has too few distinct samples to plot. Let it run on.") from None
    return plotter.fig


def _edges_reached(samples: Any, name: str) -> str:
    """Name the edges of the prior at which the posterior has not yet died away."""
    density = samples.get1DDensity(name)
    edges = {"low": samples.getLower(name), "high": samples.getUpper(name)}
    high_at = [side for side, x in edges.items() if x is not None and _reaches(density, x)]
    return " and ".join(high_at) or "no"


def _range_edges(samples: Any, names: Sequence[str], info: dict[str, Any]) -> dict[str, str]:
    """Name, for each parameter, the sides on which `outside: reject` cuts its posterior.

    The outermost samples are moved a little further along the posterior's own direction. If the
    posterior is cut while still above `_NEGLIGIBLE` of its peak, that takes them out of range.
    """
    entries = [*(info.get("theory") or {}).values(), *info["likelihood"].values()]
    if not any((each or {}).get("outside") == "reject" for each in entries):
        return {}
    model = model_of(info)
    sampled = list(model.parameterization.sampled_params())
    points = np.column_stack([samples[name] for name in sampled])

    def rejected(point: Array) -> bool:
        before = sum(getattr(each, "rejections", 0) for each in model.components)
        model.logposterior(point)
        return sum(getattr(each, "rejections", 0) for each in model.components) > before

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


def converged(prefix: Path) -> bool:
    """Say whether the sampler stopped because the chain had converged, where it says."""
    checkpoint = Path(str(prefix).partition(".post.")[0] + ".checkpoint")
    samplers = yaml_load_file(str(checkpoint))["sampler"].values() if checkpoint.is_file() else ()
    return all(each.get("converged") for each in samplers)


def _reaches(density: Any, edge: float) -> bool:
    nearest = np.abs(density.x - edge).argmin()
    on_grid = abs(density.x[nearest] - edge) < density.x[1] - density.x[0]
    return on_grid and density.P[nearest] > _NEGLIGIBLE * density.P.max()


def _prior_widths(info: dict[str, Any]) -> dict[str, float | None]:
    """The sd of each sampled parameter under its own prior and those of the block `prior`."""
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


def limits(
    samples: Any, names: Sequence[str], info: dict[str, Any], settled: bool = True
) -> list[dict[str, Any]]:
    """Summarise the posterior of each parameter, and say how much of it is the prior's doing.

    Parameters
    ----------
    samples : getdist.MCSamples
        The chain, from `load`.
    names : sequence of str
        The parameters.
    info : dict
        The run's options, from `run_info`.
    settled : bool
        Whether the chain has converged, so that it shows which edges the posterior reaches.

    Returns
    -------
    list of dict
        One row for each parameter, with its mean, its standard deviation (sd) and the ends of
        its central 68% and 95% intervals, all in its own units. "sd / prior sd" is near 1 if
        the data add little. "cut by prior" names the edges of the prior that the posterior
        reaches. Those two are None for a derived parameter. The first is also None where a joint
        prior is too narrow for its width to be found.
    """
    prior_sd, ranges, rows = _prior_widths(info), _range_edges(samples, names, info), []
    for name in names:
        row = {"parameter": name, "mean": samples.mean(name), "sd": samples.std(name)}
        for level in (68, 95):
            row[f"{level}% low"], row[f"{level}% high"] = samples.twoTailLimits(name, level / 100)
        row["sd / prior sd"] = row["sd"] / width if (width := prior_sd.get(name)) else None
        cuts = [f"{ranges[name]} (a model's range)"] if ranges.get(name) else []
        if name in prior_sd:
            own = _edges_reached(samples, name) if settled else "unknown"
            cuts += [own] * (not cuts or own not in ("no", "unknown"))
        rows.append(row | {"cut by prior": ", ".join(cuts) or None})
    return rows


def model_of(info: dict[str, Any]) -> Any:
    """Build the Cobaya model of a run, without its sampler and without writing any file.

    Parameters
    ----------
    info : dict
        The run's options, from `run_info`.

    Returns
    -------
    cobaya.model.Model

    Raises
    ------
    cobaya.log.LoggedError
        If a component cannot be set up, as when its data have moved.
    """
    return get_model(
        {
            key: value
            for key, value in info.items()
            if key not in ("output", "sampler", "post", "mock")
        }
    )


def _evaluate(model: Any, samples: Any, row: int) -> None:
    point = samples.getParamSampleDict(row)
    model.logposterior({name: point[name] for name in model.parameterization.sampled_params()})


def floor_warning(samples: Any, info: dict[str, Any]) -> str | None:
    """Check whether the floor of a linear correction sets the chain's lower limit on f_NL.

    The likelihoods are asked at the samples with the lowest f_NL. If the model can no longer be
    built, the warning is given in general terms.

    Parameters
    ----------
    samples : getdist.MCSamples
        The chain, from `load`.
    info : dict
        The run's options, from `run_info`.

    Returns
    -------
    str or None
        The warning, if one is due.
    """
    options = (each or {} for each in (info.get("theory") or {}).values())
    correction = next(
        (each["non_gaussianity"] for each in options if "non_gaussianity" in each), None
    )
    if correction is None or not CORRECTIONS[correction].floored:
        return None
    if "f_NL" not in samples.paramNames.getRunningNames() or samples["f_NL"].min() >= 0:
        return None
    try:
        model = model_of(info)
    except LoggedError:
        return floor_notice(correction, "any lower limit on f_NL far below zero")
    for row in np.argsort(samples["f_NL"])[:_LOWEST_SAMPLES].tolist():
        _evaluate(model, samples, row)
        if any(getattr(each, "near_floor", bool)() for each in model.likelihood.values()):
            return floor_notice(correction, "the lower limit on f_NL")
    return None


def best_fits(samples: Any, info: dict[str, Any]) -> dict[str, Figure]:
    """Draw the fit of each of our likelihoods at the chain's most probable point.

    Parameters
    ----------
    samples : getdist.MCSamples
        The chain, from `load`.
    info : dict
        The run's options, from `run_info`.

    Returns
    -------
    dict of str to matplotlib.figure.Figure
        The keys are the likelihoods' names in the run.

    Raises
    ------
    cobaya.log.LoggedError
        If a component cannot be set up, as when its data have moved.
    """
    model = model_of(info)
    _evaluate(model, samples, int(samples.loglikes.argmin()))
    return {
        name: fits.DRAWINGS[type(each.likelihood)](each.likelihood, [each.current_point()])
        for name, each in model.likelihood.items()
        if hasattr(each, "current_point")
    }
