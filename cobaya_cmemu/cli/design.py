"""`cmemu design`."""

import argparse

import numpy as np

from ..checks import as_rows
from ..files import free_path
from ..training.design import symmetric_latin_hypercube
from .arguments import Parser, add_option, assignments, low_to_high
from .output import write_table


def run(arguments: argparse.Namespace) -> None:
    """Choose cosmologies to simulate, as a symmetric Latin hypercube."""
    path = free_path(arguments.output, arguments.force)
    ranges = assignments(arguments.ranges, low_to_high)
    low, high = np.transpose(list(ranges.values()))
    in_unit_cube = symmetric_latin_hypercube(arguments.size, len(ranges), seed=arguments.seed)
    points = (low + (high - low) * in_unit_cube).round(10)
    names = [f"M{number:03}" for number in range(1, len(points) + 1)]
    write_table(as_rows({"model": names} | dict(zip(ranges, points.T.tolist(), strict=True))), path)


def add_options(parser: Parser) -> None:
    """Add the options of this command."""
    parser.epilog = "Example: cmemu design 37 sigma8=0.6:0.9 w=-1.3:-0.7 -o design.csv"
    parser.add_argument("size", type=int, help="how many models")
    parser.add_argument("ranges", nargs="+", metavar="NAME=LOW:HIGH", help="one for each parameter")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="a CSV file")
    add_option(parser, "--seed", 0)
