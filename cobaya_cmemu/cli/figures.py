"""`cmemu figures`."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

from tqdm import tqdm

from ..errors import InputError, one_of
from ..figures import harrison_coles, kwan
from .arguments import Parser, add_option
from .output import free_picture, write_picture

_FIGURES: dict[str, Callable] = {
    "kwan1": kwan.design_relations,
    "kwan3": kwan.principal_components,
    "kwan4": kwan.control_model,
    "kwan5": kwan.hold_outs,
    "kwan6": kwan.literature_ratios,
    "kwan6_extended": partial(kwan.literature_ratios, "extended"),
    "kwan7": kwan.sensitivity,
    "kun": kwan.other_simulations,
    "harrison1": harrison_coles.non_gaussian_mass_functions,
    "harrison2": harrison_coles.exact_and_asymptotic,
    "harrison3": harrison_coles.shape_parameter,
    "harrison4": harrison_coles.void_comparison,
}


def run(arguments: argparse.Namespace) -> None:
    """Redraw the figures of Kwan et al. (2013) and of Harrison & Coles (2011)."""
    names = arguments.names or [name for name in _FIGURES if name != "kun" or arguments.kun]
    if "kun" in names and not arguments.kun:
        raise InputError("The kun figure needs a table of that suite's c(M): --kun TABLE.")
    paths = {}
    for name in names:
        file = f"{one_of('figure', name, _FIGURES)}.{arguments.format}"
        paths[name] = free_picture(arguments.output / file, arguments.force)
    figures = _FIGURES | {"kun": partial(kwan.other_simulations, arguments.kun)}
    for name, path in tqdm(paths.items(), disable=None):
        with tqdm.external_write_mode():
            write_picture(figures[name](), path)


def add_options(parser: Parser) -> None:
    """Add the options of this command."""
    parser.epilog = "Example: cmemu figures kwan6 harrison2"
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"by default all: {', '.join(_FIGURES)}"
    )
    add_option(parser, "-o --output", Path("figures"), "FOLDER")
    parser.add_argument("--format", choices=("png", "pdf", "svg"), default="png")
    parser.add_argument(
        "--kun",
        metavar="TABLE",
        help="stacked concentrations, with the columns of the shipped dark_quest.csv",
    )
