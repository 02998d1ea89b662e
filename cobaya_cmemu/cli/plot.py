"""`cmemu plot`."""

import argparse
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..checks import Row
from ..files import free_path
from .arguments import Commands, Parser, add_command
from .output import free_picture, print_table, write_picture, write_table

if TYPE_CHECKING:
    from ..runs import Chain


def _print_limits(rows: Sequence[Row]) -> None:
    """Mark the limits on a side where the posterior reaches the edge of the prior."""
    shown = []
    for row in rows:
        sides = [side for side in ("low", "high") if side in str(row["cut by prior"])]
        keys = (f"{level}% {side}" for level in (68, 95) for side in sides)
        shown.append(row | {key: f"{row[key]:.4g}*" for key in keys})
    print_table(shown)
    if shown != list(rows):
        of_range = any("range" in str(row["cut by prior"]) for row in rows)
        edge = "a model's range or of the prior" if of_range else "the prior"
        print(f"* The edge of {edge} sets this, so it is no limit from the data.")


def print_limits(chain: "Chain", names: Sequence[str] | None = None) -> list[Row]:
    """Print a chain's limits on some parameters, with any warnings, and return them."""
    _print_limits(rows := chain.limits(names))
    if notice := chain.floor_warning():
        print(notice)
    if not chain.converged:
        print("This chain has not converged. Resume it with cmemu run.", file=sys.stderr)
    return rows


def add_burn_in(parser: Parser) -> None:
    """Add the option --burn-in to a command."""
    text = "of each chain, to drop (0.3)"
    parser.add_argument("--burn-in", type=float, default=0.3, metavar="SHARE", help=text)


def run(arguments: argparse.Namespace) -> None:
    """Draw a chain's triangle plot and print its limits, through GetDist.

    `sd / prior sd` shows how much the data narrowed each prior: 1 means not at all.
    `cut by prior` names any edge of the prior, or of a model's range, that the posterior reaches.
    """
    from ..runs import Chain
    from ..runs.inputs import file_word

    chain = Chain.open(arguments.chain, arguments.burn_in)
    chain.record()
    picture = free_picture(arguments.output or chain.path("png"), arguments.force)
    table = arguments.table and free_path(arguments.table, arguments.force)
    figures = {picture: chain.triangle(arguments.params)}
    for name, figure in (chain.best_fits() if arguments.fit else {}).items():
        path = picture.with_suffix(f".{file_word(name)}{picture.suffix}")
        figures[free_picture(path, arguments.force)] = figure
    rows = print_limits(chain, arguments.params)
    if table:
        write_table(rows, table)
    for path, figure in figures.items():
        write_picture(figure, path)


def add_commands(commands: Commands) -> None:
    """Add `plot` to argparse's `commands`."""
    parser = add_command(commands, "plot", run, "chains/spt_fnl_w --fit")
    parser.add_argument("chain", help="the `output` of the run, or its YAML file")
    parser.add_argument(
        "-p", "--params", nargs="+", metavar="NAME", help="by default, all sampled ones"
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="by default CHAIN.png")
    parser.add_argument("--table", metavar="FILE", help="also write the limits as CSV")
    add_burn_in(parser)
    parser.add_argument(
        "--fit", action="store_true", help="also draw each likelihood's best fit over its data"
    )
