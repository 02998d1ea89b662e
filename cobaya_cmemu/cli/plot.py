"""`cmemu plot`."""

import argparse
import sys
from typing import Any

from .arguments import add_command
from .output import free_path, free_picture, print_table, write_picture, write_table
from .runs import file_word, quiet_cobaya, with_packages

BURN_IN = 0.3


def _print_limits(rows: list[dict[str, Any]]) -> None:
    """Mark the limits on a side where the posterior reaches the edge of the prior."""
    shown = []
    for row in rows:
        sides = [side for side in ("low", "high") if side in (row["cut by prior"] or "")]
        keys = (f"{level}% {side}" for level in (68, 95) for side in sides)
        shown.append(row | {key: f"{row[key]:.4g}*" for key in keys})
    print_table(shown)
    if shown != rows:
        of_range = any("range" in (row["cut by prior"] or "") for row in rows)
        edge = "a model's range or of the prior" if of_range else "the prior"
        print(f"* The edge of {edge} sets this, so it is no limit from the data.")


def _plot(arguments: argparse.Namespace) -> None:
    from ..figures import chains

    prefix = chains.prefix_of(arguments.chain)
    picture = free_picture(arguments.output or f"{prefix}.png", arguments.force)
    table = arguments.table and free_path(arguments.table, arguments.force)
    info = with_packages(chains.run_info(prefix))
    samples = chains.load(prefix, arguments.burn_in)
    names = chains.chosen_parameters(samples, arguments.params)
    figures = {picture: chains.triangle(samples, names)}
    for name, figure in (chains.best_fits(samples, info) if arguments.fit else {}).items():
        word = file_word(name)
        figures[free_picture(picture.with_suffix(f".{word}{picture.suffix}"), arguments.force)] = (
            figure
        )
    converged = chains.converged(prefix)
    rows = chains.limits(samples, names, info, converged)
    _print_limits(rows)
    if notice := chains.floor_warning(samples, info):
        print(notice)
    if not converged:
        print("This chain has not converged. Resume it with cobaya-run -r.", file=sys.stderr)
    if table:
        write_table(rows, table)
    for path, figure in figures.items():
        write_picture(figure, path)


def run(arguments: argparse.Namespace) -> None:
    """Draw a chain's triangle plot and print its limits, through GetDist.

    `sd / prior sd` shows how much the data narrowed each prior: 1 means not at all.
    `cut by prior` names any edge of the prior, or of a model's range, that the posterior reaches.
    """
    with quiet_cobaya():
        _plot(arguments)


def defaults(chain: str, burn_in: float) -> argparse.Namespace:
    """Return the arguments of `cmemu plot --force` for a `chain`, with this share of `burn_in`."""
    unset = dict.fromkeys(("params", "output", "table", "fit"))
    return argparse.Namespace(chain=chain, burn_in=burn_in, force=True, **unset)


def add_commands(commands: Any) -> None:
    """Add `plot` to argparse's `commands`."""
    parser = add_command(commands, "plot", run, "chains/spt_fnl_w --fit")
    parser.add_argument("chain", help="the `output` of the run, or its YAML file")
    parser.add_argument(
        "-p", "--params", nargs="+", metavar="NAME", help="by default, all sampled ones"
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="by default CHAIN.png")
    parser.add_argument("--table", metavar="FILE", help="also write the limits as CSV")
    parser.add_argument(
        "--burn-in",
        type=float,
        default=BURN_IN,
        metavar="SHARE",
        help="of each chain, to drop (0.3)",
    )
    parser.add_argument(
        "--fit", action="store_true", help="also draw each likelihood's best fit over its data"
    )
