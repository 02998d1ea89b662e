"""`cmemu run`: fetch a YAML file's data, sample it, and plot the chain."""

import argparse
import logging
import math
import sys
import time

from cobaya import mpi
from cobaya.log import logger_setup

from .. import runs
from ..runs.inputs import ours, quietly, read_run
from .arguments import Parser
from .output import write_picture
from .plot import pictures, print_limits

_SECONDS_BETWEEN_LINES = 10
_SAMPLES_FOR_VERDICT = 30


class _Progress(logging.Filter):
    """Of Cobaya's hundreds of lines, keeps the warnings and, if there is no bar, some of R-1."""

    _last = -math.inf

    def filter(self, record: logging.LogRecord) -> bool:
        text = record.getMessage()
        if (
            "Convergence of means" in text
            and not sys.stderr.isatty()
            and time.monotonic() > self._last + _SECONDS_BETWEEN_LINES
        ):
            self._last = time.monotonic()
            return True
        # A tuned chain finds its own start.
        if text.startswith("Reference pdf not defined"):
            return False
        milestones = "Scoring", "Fitting", "Sampling c"
        return record.levelno >= logging.WARNING or text.startswith(milestones)


def run(arguments: argparse.Namespace) -> int:
    """Fetch the data that a YAML file needs, sample or resume it, plot it, and judge its fit.

    Data go to Cobaya's packages path or, if there is none, to the folder `packages`.
    The chain tunes itself. Under mpirun, each process runs a chain.
    With --force the chain starts again. A file with a line `mock: {seed: 1}` gets any missing
    catalogue from `cmemu mock` first, and with --force a new one.
    The exit status is 3 if the chain has not converged.
    """
    logger_setup()
    progress, handlers = _Progress(), list(logging.root.handlers)
    for handler in () if arguments.verbose else handlers:
        handler.addFilter(progress)
    try:
        chain = runs.sample(arguments.file, arguments.force)
    finally:
        for handler in handlers:
            handler.removeFilter(progress)
    if not mpi.is_main_process():
        return 0
    # From here on the other processes are done, so Cobaya must not wait for them.
    mpi.set_mpi_disabled(mpi.more_than_one_process() or mpi.is_disabled())
    with quietly():
        info = read_run(arguments.file)
    if {"minimize", "evaluate"} & set(info.get("sampler") or ()):
        print(f"There is no chain to plot. To see the fit: cmemu report {chain.prefix}")
        return 0
    figures = pictures(chain, chain.picture)
    print_limits(chain)
    for path, figure in figures.items():
        write_picture(figure, path)
    if ours(chain.model, required=False):
        verdict = runs.report(chain, samples=_SAMPLES_FOR_VERDICT).verdict
        print(f"{verdict} For every test: cmemu report {chain.prefix}")
    return 0 if chain.converged else 3


def add_options(parser: Parser) -> None:
    """Add the options of this command."""
    parser.epilog = "Example: cmemu run largest_clusters.yaml"
    parser.add_argument("file", help="a YAML file for Cobaya")
    parser.add_argument("-v", "--verbose", action="store_true", help="show all of Cobaya's log")
