"""`cmemu run`: fetch a YAML file's data, sample it, and plot the chain."""

import argparse
import contextlib
import io
import logging
import math
import time
from pathlib import Path
from typing import Any

from ..errors import InputError
from . import mock, plot, report, runs
from .arguments import add_command

_SECONDS_BETWEEN_LINES = 10


class _Progress(logging.Filter):
    """Of Cobaya's hundreds of lines, keeps the warnings and now and then the state of the chain."""

    _last = -math.inf

    def filter(self, record: logging.LogRecord) -> bool:
        text = record.getMessage()
        if (
            "Convergence of means" in text
            and time.monotonic() > self._last + _SECONDS_BETWEEN_LINES
        ):
            self._last = time.monotonic()
            return True
        return record.levelno >= logging.WARNING or text.startswith(
            ("Scoring", "Fitting", "Sampling c")
        )


def _install_data(info: dict[str, Any]) -> None:
    """The likelihoods' data alone, since pip has installed the codes."""
    from cobaya.install import install
    from cobaya.tools import resolve_packages_path

    blocks = info.get("post", {}).get("add", info)
    path = resolve_packages_path(info) or str(Path("packages").resolve())
    # Cobaya prints a banner for each component.
    with contextlib.redirect_stdout(io.StringIO()):
        install(
            {"likelihood": blocks.get("likelihood") or {}},
            path=path,
            no_set_global=True,
            skip_global=True,
        )
    if any(Path(path, "data").iterdir()):
        info["packages_path"] = path


def run(arguments: argparse.Namespace) -> None:
    """Fetch the data that a YAML file needs, sample or resume it, plot it, and judge its fit.

    Data go to Cobaya's packages path or, if there is none, to the folder `packages`.
    With --force the chain starts again. A file with a line `mock: {seed: 1}` gets any missing
    catalogue from `cmemu mock` first, and with --force a new one.
    """
    from cobaya import run as run_cobaya
    from cobaya.log import logger_setup

    logger_setup()
    progress, handlers = _Progress(), list(logging.root.handlers)
    for handler in () if arguments.verbose else handlers:
        handler.addFilter(progress)
    try:
        with runs.cobaya_errors():
            info = runs.read_run(file := Path(arguments.file))
            if not info.get("output"):
                raise InputError(f"{file} has no `output`, so it would leave no chain.")
            _install_data(info)
            force = bool(arguments.force or info.get("force"))
            if "mock" in info and mock.is_due(info, force):
                seed = (info["mock"] or {}).get("seed", 0)
                with runs.quiet_cobaya():
                    # The seed gives the same mock again, so a chain on an earlier one resumes.
                    info = mock.draw(file, seed, force=force, resume=True)
                file = Path(info["output"])
            restart = force or "post" in info
            run_cobaya(info, **{"force" if restart else "resume": True})
    finally:
        for handler in handlers:
            handler.removeFilter(progress)
    if {"minimize", "evaluate"} & set(info.get("sampler") or ()):
        print(f"There is no chain to plot. To see the fit: cmemu report {file}")
        return
    skipped = info.get("post", {}).get("skip")
    burn_in = 0 if skipped else plot.BURN_IN
    plot.run(plot.defaults(str(file), burn_in))
    report.print_verdict(str(file), burn_in)


def add_commands(commands: Any) -> None:
    """Add `run` to argparse's `commands`."""
    parser = add_command(commands, "run", run, "spt_fnl_w.yaml")
    parser.add_argument("file", help="a YAML file for Cobaya")
    parser.add_argument("-v", "--verbose", action="store_true", help="show all of Cobaya's log")
