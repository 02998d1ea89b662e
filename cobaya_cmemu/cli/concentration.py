"""`cmemu concentration`."""

import argparse
from typing import TYPE_CHECKING

import numpy as np

from .. import concentration
from ..checks import as_rows
from ..concentration.mass_definitions import mass_definition
from ..cosmology import Cosmology
from ..cosmology.standard import emulated_or_camb
from ..errors import OutOfRange
from ..files import free_path
from ..numerics.arrays import Array
from .arguments import Parser, add_option
from .cosmology import add_cosmology, parameters_from
from .output import free_picture, print_table, write_picture, write_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LITERATURE = ["diemer19", "child18", "bhattacharya13", "duffy08"]


def _where_valid(cosmo: Cosmology, model: str, mass: Array, z: Array, mdef: str) -> Array:
    """Evaluate a model that is only shown for comparison, with NaN outside its range."""
    load = concentration.load_model(model)
    try:
        return load(cosmo).mean_or_nan(mass, z, mdef)
    except OutOfRange:
        return np.full((len(z), len(mass)), np.nan)


def _figure(
    mass: Array, z: Array, columns: dict[str, Array], arguments: argparse.Namespace
) -> "Figure":
    from ..figures.canvas import panels

    figure, axes = panels(len(z), 3, (4.5, 3.6), sharey=True)
    mdef = rf"\mathrm{{{mass_definition(arguments.mdef).name}}}"
    for row, ax in enumerate(axes):
        mean, error = columns["c"][row], columns["error"][row]
        lines = ax.semilogx(mass, mean, "k.-", linewidth=2)
        ax.fill_between(mass, mean - error, mean + error, color="k", alpha=0.12)
        for model in arguments.compare:
            lines += ax.plot(mass, columns[model][row], ".--", markersize=3)
        ax.set(xlabel=rf"$M_{mdef}\ [M_\odot]$", ylabel=f"$c_{mdef}$", title=f"z = {z[row, 0]:g}")
    for text in axes[-1].legend(lines, [arguments.model, *arguments.compare]).get_texts():
        text.set_parse_math(False)
    return figure


def run(arguments: argparse.Namespace) -> None:
    """Tabulate or plot c(M, z), with published models beside it.

    The columns are the mean c, its scatter from halo to halo, and the model's error on the mean.
    """
    table = arguments.output and free_path(arguments.output, arguments.force)
    picture = arguments.plot and free_picture(arguments.plot, arguments.force)
    cosmo, mdef = emulated_or_camb(**parameters_from(arguments)), arguments.mdef
    relation = concentration.relation(cosmo, arguments.model)
    z, mass = np.array(arguments.z)[:, None], np.sort(arguments.mass or np.logspace(12, 15.5, 15))
    if not arguments.mass:
        covered = np.isfinite(relation.mean_or_nan(mass, z, mdef)).all(axis=0)
        mass = mass[covered] if covered.any() else mass
    mean, error = relation.mean_and_error(mass, z, mdef)
    scatter = relation.scatter(mass, z, mdef)
    columns = {"z": z, "mass": mass, "c": mean, "scatter": scatter, "error": error}
    columns |= {model: _where_valid(cosmo, model, mass, z, mdef) for model in arguments.compare}
    flat = {name: np.broadcast_to(values, mean.shape).ravel() for name, values in columns.items()}
    rows = as_rows(flat)
    if table:
        write_table(rows, table)
    if picture:
        write_picture(_figure(mass, z, columns, arguments), picture)
    if not (table or picture):
        print_table(rows)


def add_options(parser: Parser) -> None:
    """Add the options of this command."""
    parser.epilog = "Example: cmemu concentration --mass 1e14 1e15 --z 0 0.5 --mdef 500c"
    parser.add_argument(
        "--mass", type=float, nargs="+", metavar="MSUN", help="by default 1e12 to 3e15"
    )
    parser.add_argument("--z", type=float, nargs="+", default=[0.0], help="redshifts (0)")
    add_option(parser, "--mdef", "200c", text="of both mass and c: 200c, 500c, 200m, vir, ...")
    models = "extended, stacked, coyote, a colossus model or a trained file"
    add_option(parser, "--model", "extended", text=models)
    parser.add_argument(
        "--compare",
        nargs="*",
        default=_LITERATURE,
        metavar="MODEL",
        help=f"models to show beside it ({' '.join(_LITERATURE)})",
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="write the table as CSV")
    parser.add_argument("--plot", metavar="FILE", help="write a .png, .pdf or .svg")
    add_cosmology(parser)
