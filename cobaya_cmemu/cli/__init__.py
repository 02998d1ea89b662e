"""The `cmemu` command."""

import logging
import os
import sys
from collections.abc import Collection, Sequence
from importlib import import_module

from .. import __version__
from ..errors import LOG, InputError
from .arguments import Parser

# Each command is the module of that name, which has the functions `run` and `add_options`.
COMMANDS = {
    "example": "write out an example YAML file, or list them",
    "run": "sample a YAML file, plot the chain and judge its fit",
    "plot": "draw a chain, and print its limits",
    "report": "say whether a run's model fits",
    "mock": "draw mock data for a run",
    "concentration": "tabulate or plot c(M, z)",
    "rareness": "say whether a cluster or a galaxy is too big",
    "train": "train an emulator of c(M, z) on your own simulations",
    "design": "choose cosmologies to simulate",
    "figures": "redraw the figures of the two papers",
    "rebuild": "rebuild the shipped data",
}


def parser(chosen: Collection[str] = COMMANDS) -> Parser:
    """Return the parser of the command line. Only the `chosen` commands are imported."""
    top = Parser(
        prog="cmemu",
        description="Concentrations, extreme haloes and lensing. Masses are in Msun, with no h.",
        epilog="To start: cmemu example largest_clusters && cmemu run largest_clusters.yaml",
    )
    top.add_argument("--version", action="version", version=__version__)
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        own = commands.add_parser(name, help=summary)
        if name in chosen:
            module = import_module(f".{name}", __name__)
            own.description = module.run.__doc__
            own.add_argument("-f", "--force", action="store_true", help="overwrite existing files")
            own.set_defaults(run=module.run)
            module.add_options(own)
    return top


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. A mistake in its input is printed in one line, with no traceback.

    The exit status is 0 for success, 1 for bad input, 2 for a bad option, 3 for a run that ended
    before it converged, and 130 for an interruption.
    """
    words = sys.argv[1:] if argv is None else argv
    # The pictures go to files, and need no screen.
    os.environ.setdefault("MPLBACKEND", "agg")
    arguments = parser(words[:1]).parse_args(words)
    LOG.addHandler(handler := logging.StreamHandler())
    LOG.setLevel(logging.INFO)
    try:
        return arguments.run(arguments) or 0
    except (InputError, OSError) as error:
        print("cmemu: error:", " ".join(str(error).split()), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        LOG.removeHandler(handler)
