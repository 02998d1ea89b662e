"""Fetching a run's data, and sampling it."""

import contextlib
import io
from pathlib import Path

from cobaya import run as run_cobaya
from cobaya.component import get_component_class
from cobaya.install import install
from cobaya.tools import resolve_packages_path
from cobaya.typing import InputDict

from ..errors import InputError
from ..theories.data_component import DataComponent
from . import mocks
from .chains import BURN_IN, Chain, prefix_of
from .inputs import RunInput, cobaya_errors, entries, read_run


def _install_data(info: InputDict) -> None:
    """Fetch the data that the likelihoods need, and no code, since pip has installed that."""
    path, wanted = resolve_packages_path(info) or str(Path("packages").resolve()), False
    for name, options in entries((info.get("post") or {}).get("add", info), "likelihood").items():
        where = {"class_name": options.get("class"), "component_path": options.get("python_path")}
        kind = options.get("external") or get_component_class(name, "likelihood", **where)
        if isinstance(kind, type) and issubclass(kind, DataComponent):
            for download in kind.downloads(options):
                download.fetch(download.below(path))
                wanted = True
        elif getattr(kind, "install_options", None) and not options.get("path"):
            # Cobaya prints a banner for each component.
            with contextlib.redirect_stdout(io.StringIO()):
                install(
                    {"likelihood": {name: dict(options)}},
                    path=path,
                    no_set_global=True,
                    skip_global=True,
                )
            wanted = True
    if wanted:
        info["packages_path"] = path


def sample(run: RunInput, force: bool = False) -> Chain:
    """Fetch the data that a run needs, and sample it or resume its chain.

    Data go to Cobaya's packages path or, if there is none, to the folder `packages`. A run with a
    line `mock: {seed: 1}` first gets any missing catalogue from `mock`.

    Parameters
    ----------
    run : str, path-like or dict
        The run's YAML file, or its options. It must have an `output`.
    force : bool
        Whether to start the chain again, and to draw any mock again.
    """
    with cobaya_errors():
        info = read_run(run)
        if not prefix_of(info):
            raise InputError("The run has no `output`, so it would leave no chain.")
        _install_data(info)
        force = bool(force or info.get("force"))
        if "mock" in info and mocks.is_due(info, force):
            # The seed gives the same mock again, so a chain on an earlier one resumes.
            seed = (info["mock"] or {}).get("seed", 0)
            info = mocks.mock(run, seed, force=force, resume=True).run
        run_cobaya(info, **{"force" if force or "post" in info else "resume": True})
    skipped = (info.get("post") or {}).get("skip")
    return Chain(str(prefix_of(info)), 0 if skipped else BURN_IN, info.get("packages_path"))
