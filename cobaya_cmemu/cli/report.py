"""`cmemu report`: does a run's model fit its clusters?"""

import argparse

from ..files import free_path
from ..runs import Chain, report
from ..runs.inputs import file_word
from .arguments import Parser, add_list, add_option, assignments
from .output import free_picture, print_table, write_picture, write_table
from .plot import add_burn_in

_SHOWN = 10


def run(arguments: argparse.Namespace) -> None:
    """Say whether a run's model fits, with p-values, plots and a row for each cluster.

    It uses the run's chain or its minimum. If there is neither, it uses the centre of each
    parameter's `ref`. The verdict allows for the number of tests.
    """
    stem = arguments.output or Chain.open(arguments.file).path("report")
    summary = free_path(f"{stem}.csv", arguments.force)
    at = assignments(arguments.at, float)
    found = report(arguments.file, at, arguments.samples, arguments.burn_in)
    stems = {name: f"{stem}.{file_word(name)}" for name in found.checks}
    tables = {name: free_path(f"{x}.csv", arguments.force) for name, x in stems.items()}
    pictures = {name: free_picture(f"{x}.png", arguments.force) for name, x in stems.items()}
    for name, (tests, clusters) in found.checks.items():
        print(f"\n{name}, {found.origin}:")
        print_table([test.row() for test in tests])
        if clusters:
            print()
            print_table(clusters[: None if len(clusters) <= 2 * _SHOWN else _SHOWN])
            write_table(clusters, tables[name])
        write_picture(found.figure(name), pictures[name])
    write_table(found.tests, summary)
    print(f"\n{found.verdict}")


def add_options(parser: Parser) -> None:
    """Add the options of this command."""
    parser.epilog = "Example: cmemu report spt_detections.yaml"
    parser.add_argument("file", help="the YAML file of a run, or its `output`")
    add_list(parser, "--at", "NAME=VALUE", "judge this one point, and not the chain")
    parser.add_argument("-o", "--output", metavar="PREFIX", help="by default OUTPUT.report")
    add_option(parser, "--samples", 100, text="of the chain, to use")
    add_burn_in(parser)
