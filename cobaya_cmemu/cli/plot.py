"""`cmemu plot`."""

import argparse
import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from matplotlib.figure import Figure

from ..checks import Row
from ..errors import InputError
from ..files import free_path
from ..runs import Chain
from ..runs.inputs import file_word
from .arguments import Parser, add_option
from .output import free_picture, print_table, write_picture, write_table


def _rounded(row: Row) -> Row:
    """Give a row's values the digits that its sd deserves, and star any that an edge sets."""
    deviation = cast(float, row["sd"])
    decimals = 1 - math.floor(math.log10(deviation)) if deviation > 0 else 4
    shown = dict(row)
    for key in ("mean", "sd", "68% low", "68% high", "95% low", "95% high"):
        # Adding zero turns -0 into 0.
        value = round(cast(float, row[key]), decimals) + 0.0
        star = "*" * (key.partition("% ")[2] in str(row["cut by prior"]).replace(",", "").split())
        digits = f"{value:.{max(decimals, 0)}f}" if -6 < decimals < 8 else f"{value:.6g}"
        shown[key] = digits + star
    ratio = row["sd / prior sd"]
    return shown | {"sd / prior sd": ratio and f"{ratio:.2f}"}


def pictures(chain: Chain, path: Path, names: Sequence[str] | None = None) -> dict[Path, Figure]:
    """Draw a chain's triangle for this `path`, and beside it any surveys' largest clusters."""
    figures = {path: chain.triangle(names)}
    try:
        if largest := chain.largest_haloes():
            figures[path.with_suffix(f".largest{path.suffix}")] = largest
    except InputError as error:
        # A chain still plots after its catalogue has gone.
        print("The clusters are not drawn.", *str(error).split(), file=sys.stderr)
    return figures


def print_limits(chain: Chain, names: Sequence[str] | None = None) -> list[Row]:
    """Print a chain's limits on some parameters, with any warnings, and return them."""
    rows = chain.limits(names)
    print_table(shown := [_rounded(row) for row in rows])
    if any(str(row[key]).endswith("*") for row in shown for key in ("95% low", "95% high")):
        of_range = any("range" in str(row["cut by prior"]) for row in rows)
        edge = "a model's range or of the prior" if of_range else "the prior"
        print(f"* The edge of {edge} sets this, so it is no limit from the data.")
    # A reweighted chain has too few good samples to tell.
    sources = chain.sources() if chain.converged and ".post." not in chain.prefix else {}
    if parts := [f"{name} by {' + '.join(each)}" for name, each in sources.items() if each]:
        print(f"Limits are set: {'; '.join(parts)}.")
    if notice := chain.floor_warning():
        print(notice)
    if not chain.converged:
        print("This chain has not converged. Resume it with cmemu run.", file=sys.stderr)
    return rows


def add_burn_in(parser: Parser) -> None:
    """Add the option --burn-in to a command."""
    add_option(parser, "--burn-in", 0.3, "SHARE", "of each chain, to drop")


def run(arguments: argparse.Namespace) -> None:
    """Draw a chain's triangle plot and its largest clusters, and print its limits.

    In the triangle, dashed lines mark LCDM and red ones the edges of the priors.
    `sd / prior sd` shows how much the data narrowed each prior: 1 means not at all.
    `cut by prior` names any edge of the prior, or of a model's range, that the posterior reaches.
    """
    chain = Chain.open(arguments.chain, arguments.burn_in)
    chain.record()
    picture = free_picture(arguments.output or chain.picture, arguments.force)
    table = arguments.table and free_path(arguments.table, arguments.force)
    figures = pictures(chain, picture, arguments.params)
    for name, figure in (chain.best_fits() if arguments.fit else {}).items():
        figures[picture.with_suffix(f".{file_word(name)}{picture.suffix}")] = figure
    for path in figures:
        free_picture(path, arguments.force)
    rows = print_limits(chain, arguments.params)
    if table:
        write_table(rows, table)
    for path, figure in figures.items():
        write_picture(figure, path)


def add_options(parser: Parser) -> None:
    """Add the options of this command."""
    parser.epilog = "Example: cmemu plot chains/largest_clusters --fit"
    parser.add_argument("chain", help="the `output` of the run, or its YAML file")
    parser.add_argument(
        "-p", "--params", nargs="+", metavar="NAME", help="by default, those that the data measure"
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="by default CHAIN.png")
    parser.add_argument("--table", metavar="FILE", help="also write the limits as CSV")
    add_burn_in(parser)
    parser.add_argument(
        "--fit", action="store_true", help="also draw each likelihood's best fit over its data"
    )
