"""Opening a run's options as a Cobaya model, and bringing that to a point."""

import logging
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import numpy as np
from cobaya.log import LoggedError, NoLogging
from cobaya.model import Model, get_model
from cobaya.tools import deepcopy_where_possible, resolve_packages_path
from cobaya.typing import InputDict
from cobaya.yaml import InputSyntaxError, yaml_load_file
from getdist import chains

from ..errors import InputError, one_of
from ..files import FilePath, existing_file
from ..theories.component import Component
from ..theories.data_component import DataComponent
from ..theories.run import central_point

RunInput: TypeAlias = "FilePath | InputDict"
"""A run's YAML file, or the dictionary that it would hold."""


@contextmanager
def cobaya_errors() -> Iterator[None]:
    """Turn Cobaya's refusals into ours."""
    try:
        yield
    except (LoggedError, InputSyntaxError) as error:
        raise InputError(str(error)) from None


@contextmanager
def quietly() -> Iterator[None]:
    """Silence Cobaya and GetDist, and turn Cobaya's refusals into ours."""
    chains.print_load_details = False
    # As it ends, a nested NoLogging would turn the log on again.
    with cobaya_errors(), NoLogging(0 if logging.root.manager.disable else logging.CRITICAL):
        yield


def _as_entry(entry: object) -> object:
    """Replace an instance of ours by its class and options, since a run opens several models."""
    instance = entry.get("external") if isinstance(entry, Mapping) else entry
    if not isinstance(instance, Component):
        return entry
    defaults = instance.get_defaults()
    options = {key: getattr(instance, key) for key in defaults.keys() - {"params", "version"}}
    changed = {key: x for key, x in options.items() if not np.array_equal(x, defaults[key])}
    return changed | {"external": type(instance)}


def read_run(run: RunInput) -> InputDict:
    """Return a copy of a run's options. If they name no packages path, `packages` serves."""
    if isinstance(run, Mapping):
        info = deepcopy_where_possible(run)
        for block in filter(None, map(info.get, ("theory", "likelihood"))):
            block.update({name: _as_entry(entry) for name, entry in block.items()})
    elif not isinstance(info := yaml_load_file(str(existing_file(run, "YAML file"))), dict):
        raise InputError(f"{run} is not the YAML file of a Cobaya run.")
    if "params" in info and not info["params"]:
        del info["params"]
    if not resolve_packages_path(info) and Path("packages/data").is_dir():
        info["packages_path"] = str(Path("packages").resolve())
    return info


def entries(info: InputDict, *blocks: str) -> dict[str, InputDict]:
    """Return the options of the components in some blocks. A function or a class has none."""
    listed = {name: x for block in blocks for name, x in (info.get(block) or {}).items()}
    return {name: x or {} for name, x in listed.items() if isinstance(x, Mapping | None)}


def model_of(info: InputDict) -> Model:
    """Build the Cobaya model of a run, without its sampler and without writing any file."""
    return get_model(
        {k: x for k, x in info.items() if k not in ("output", "sampler", "post", "mock")}
    )


def ours(model: Model, *, required: bool = True) -> dict[str, DataComponent]:
    """Return the cluster likelihoods of a model, by their names in it."""
    found = {name: x for name, x in model.likelihood.items() if isinstance(x, DataComponent)}
    if required and not found:
        raise InputError("This run has none of the cluster likelihoods of cmemu_likelihoods.")
    return found


def file_word(name: str) -> str:
    """Return the `name` of a likelihood as a part of a file's name."""
    return re.sub(r"\W", "_", name.removeprefix("cmemu_likelihoods."))


def chosen_point(model: Model, given: Mapping[str, float]) -> dict[str, float]:
    """Return the centre of each sampled parameter's `ref`, apart from the values `given`."""
    point = central_point(model)
    return point | {one_of("sampled parameter", name, point): x for name, x in given.items()}


def evaluate(model: Model, point: Mapping[str, float]) -> None:
    """Bring a model to a point, even one at which its data are impossible."""
    if not model.logposterior(dict(point)).logprior > -math.inf:
        raise InputError(f"The point {dict(point)} is outside the prior.")
    for each in model.components:
        if isinstance(each, Component) and each.last_rejection:
            raise InputError(f"The point {dict(point)} is rejected. {each.last_rejection}")
