"""`cmemu mock`."""

import argparse
from pathlib import Path

from .. import runs
from .arguments import Parser, add_list, add_option, assignments
from .output import report


def run(arguments: argparse.Namespace) -> None:
    """Draw seeded mock data for each cluster likelihood of a run.

    The truth is the centre of each sampled parameter's `ref`, unless --at gives it. A survey whose
    `catalogue` does not exist yet gets it there. Otherwise the mocks go into a folder, with a copy
    of the YAML file that reads them. Real data are never replaced, and others, such as BAO, are
    kept.
    """
    truth = assignments(arguments.at, float)
    drawn = runs.mock(arguments.file, arguments.seed, truth, arguments.output, arguments.force)
    for path in drawn.files:
        report(path)


def add_options(parser: Parser) -> None:
    """Add the options of this command."""
    parser.epilog = "Example: cmemu mock forecast.yaml --seed 2 --at f_NL=100"
    parser.add_argument("file", type=Path, help="the YAML file of a run")
    add_option(parser, "--seed", 0, text="of the random numbers")
    add_list(parser, "--at", "NAME=VALUE", "the true value of a sampled parameter")
    parser.add_argument("-o", "--output", type=Path, metavar="FOLDER", help="by default RUN_mock")
