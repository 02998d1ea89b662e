"""The `cmemu` command."""

import logging
import os
import sys
from collections.abc import Sequence

from .. import __version__
from ..errors import InputError
from . import concentration, example, figures, mock, plot, rareness, rebuild, report, run, train
from .arguments import Parser


def parser() -> Parser:
    """Return the parser of the command line, with every command added."""
    top = Parser(
        prog="cmemu",
        description=(
            "Halo concentrations, extreme clusters and cluster lensing. Masses are in Msun, with "
            "no h."
        ),
        epilog=("To start: cmemu example largest_clusters && cmemu run largest_clusters.yaml"),
    )
    top.add_argument("--version", action="version", version=__version__)
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)
    modules = example, run, plot, report, mock, concentration, rareness, train, figures, rebuild
    for module in modules:
        module.add_commands(commands)
    return top


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. A mistake in its input is printed in one line, with no traceback.

    The exit status is 0 for success, 1 for bad input and 130 for an interruption.
    """
    arguments = parser().parse_args(argv)
    # The pictures go to files, and need no screen.
    os.environ.setdefault("MPLBACKEND", "agg")
    log, handler = logging.getLogger("cmemu"), logging.StreamHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        arguments.run(arguments)
    except (InputError, OSError) as error:
        print("cmemu: error:", " ".join(str(error).split()), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        log.removeHandler(handler)
    return 0
