"""`cmemu rareness`."""

import argparse
import json
import math
import sys
from pathlib import Path

import numpy as np

from .. import extremes
from ..checks import Cell, as_rows
from ..cosmology import Z_MAX
from ..cosmology.standard import emulated_or_camb
from ..errors import InputError, OutOfRange, count, positive
from ..extremes.rarity import rarest_first
from ..files import free_path
from ..io import catalogue
from ..io.columns import Columns
from ..mass_function import MassFunctionModel
from ..mass_function.multiplicity import DEFAULT_FIT, MULTIPLICITIES
from ..mass_function.non_gaussianity import CORRECTIONS, floor_notice
from ..observables.catalogue import STELLAR, Catalogue
from ..observables.conventions import MassConventions
from .arguments import Parser, add_column, add_option, columns_from
from .cosmology import add_cosmology, parameters_from
from .output import free_picture, print_table, write_picture, write_table

MAX_CLUSTERS = 100_000


def _read_clusters(arguments: argparse.Namespace) -> Catalogue:
    single = {"z": arguments.z, "mass": arguments.mass, "mass_err": arguments.mass_err}
    if arguments.table:
        if any(value is not None for value in single.values()):
            raise InputError("Give either a table, or --mass, --mass-err and --z, not both.")
        if arguments.eddington_corrected is None:
            raise InputError(
                "Say whether the table's masses allow for Eddington bias: --eddington-corrected "
                "or --no-eddington-corrected."
            )
        reading = {
            "columns": columns_from(arguments),
            "select": arguments.select,
            "errors_optional": arguments.intrinsic_scatter > 0,
        }
        return catalogue.read_catalogue(
            arguments.table, mdef=arguments.mdef, mass_unit=arguments.mass_unit, **reading
        )
    if None in single.values() or arguments.mdef is None:
        raise InputError("Give a table, or one cluster's --mass, --mass-err, --z and --mdef.")
    cells = {
        key: positive(f"--{key}".replace("_", "-"), [value], or_zero=key == "mass_err")
        for key, value in single.items()
    }
    cells["name"] = np.array([arguments.name], dtype="T")
    table = Columns(Path("the command line"), cells, np.array([1]))
    return catalogue.from_table(table, arguments.mdef, arguments.mass_unit or "Msun")


def _result_rows(
    clusters: Catalogue, results: list[extremes.Rareness], h: float, floored: bool
) -> list[dict[str, Cell]]:
    columns = {
        "name": clusters.rows.names,
        "z": clusters.z.tolist(),
        "observed_mass": clusters.mass(h).tolist(),
        "mdef": clusters.mdef.tolist(),
        "scatter": clusters.fractional_error.tolist(),
    }
    for key in ("p_value", "ln_p_value", "sigma", "expected", *(["near_floor"] if floored else [])):
        columns[key] = [getattr(result, key) for result in results]
    return as_rows(columns)


def run(arguments: argparse.Namespace) -> None:
    """Say how likely a survey is to hold something at least as extreme as each cluster.

    The p-value allows for the mass error, and for the search over the survey's whole area and
    range of redshift. `expected` counts the clusters that should be at least as extreme.
    """
    table = arguments.output and free_path(arguments.output, arguments.force)
    picture = arguments.plot and free_picture(arguments.plot, arguments.force)
    top = None if arguments.top is None else count("--top", arguments.top)
    if picture and table and picture.resolve() == table.resolve():
        raise InputError("--output and --plot name the same file. Give each its own.")
    clusters = _read_clusters(arguments)
    inside = (clusters.z >= arguments.z_min) & (clusters.z <= arguments.z_max)
    clusters.rows.require(
        inside, "z is outside the search. Change --z-min or --z-max, or use --select."
    )
    if len(clusters) > MAX_CLUSTERS:
        raise InputError(
            f"There are more than {MAX_CLUSTERS} clusters. Keep the large ones with --select."
        )
    parameters = parameters_from(arguments)
    cosmo = emulated_or_camb(**parameters)
    conventions = MassConventions(
        bool(arguments.eddington_corrected),
        intrinsic_scatter=arguments.intrinsic_scatter,
        fitted_model=arguments.model,
    )
    keys = ("area_deg2", "z_min", "z_max", "f_NL", "f_NL_running", "model", "non_gaussianity")
    options = {key: getattr(arguments, key) for key in keys}
    if (STELLAR in clusters.mdef) != (arguments.stellar_fraction is not None):
        raise InputError("Galaxies need both --mdef stellar and --stellar-fraction.")
    if arguments.stellar_fraction is not None:
        options["stellar_fraction"] = arguments.stellar_fraction
    clusters, results = rarest_first(
        cosmo, clusters, conventions, mass_bias=arguments.mass_bias, top=top, **options
    )
    rows = _result_rows(clusters, results, cosmo.h, CORRECTIONS[arguments.non_gaussianity].floored)
    if floored := [row["name"] for row in rows if row.get("near_floor")]:
        more = f" and {len(floored) - 1} more" if len(floored) > 1 else ""
        result_of = f"the p-value of {floored[0]}{more}"
        print(floor_notice(arguments.non_gaussianity, result_of), file=sys.stderr)
    if picture:
        from ..figures.rareness import mass_redshift_plane

        try:
            figure = mass_redshift_plane(cosmo, clusters, **options)
        except OutOfRange as error:
            problem = f"The plot spans the whole search, where {error}"
            raise InputError(f"{problem} Lower --z-max.") from None
    if arguments.json:
        # JSON has no infinity, which a negative f_NL can give.
        finite = [
            {k: None if v in (math.inf, -math.inf) else v for k, v in row.items()} for row in rows
        ]
        print(json.dumps({"cosmology": parameters, **options, "clusters": finite}, indent=1))
    else:
        values = ", ".join(f"{name} = {value:g}" for name, value in parameters.items())
        search = "{area_deg2:.6g} square degrees, from z = {z_min:g} to {z_max:g}".format(**options)
        print(f"The search covers {search}. The cosmology has {values}.", file=sys.stderr)
        if not table:
            print_table(rows)
    if table:
        write_table(rows, table)
    if picture:
        write_picture(figure, picture)


def add_options(parser: Parser) -> None:
    """Add the options of this command."""
    parser.epilog = "Example: cmemu rareness --mass 2e15 --mass-err 3e14 --z 0.87 --mdef 200m"
    clusters = parser.add_argument_group("the clusters")
    clusters.add_argument("table", nargs="?", help="with the columns name, z, mass and mass_err")
    clusters.add_argument("--mass", type=float, help="of one cluster")
    clusters.add_argument("--mass-err", type=float, help="its error, in the same unit")
    clusters.add_argument("--z", type=float, help="its redshift")
    clusters.add_argument("--name", default="cluster", help="its name")
    clusters.add_argument("--mdef", help="200c, 500c, 200m, vir, ..., or stellar; no default")
    clusters.add_argument(
        "--mass-unit",
        metavar="UNIT",
        help='as in "1e14 Msun/h70" or "log10(Msun)"; Msun for one cluster',
    )
    clusters.add_argument(
        "--eddington-corrected",
        action=argparse.BooleanOptionalAction,
        help="whether the masses already allow for Eddington bias; a table must say",
    )
    add_option(clusters, "--mass-bias", 1.0, "B", "listed mass over true mass")
    add_option(clusters, "--intrinsic-scatter", 0.0, "S", "in ln M, added to the errors")
    clusters.add_argument(
        "--stellar-fraction", type=float, metavar="X", help="of the baryons, for galaxies"
    )
    add_column(clusters)
    clusters.add_argument(
        "--select", metavar="ROWS", help='as in "z > 0.25 and not (merger or SNR < 5)"'
    )
    search = parser.add_argument_group(
        "the search", "Give all that was searched, not just where the cluster was found."
    )
    add_option(search, "--area", extremes.FULL_SKY, "DEG2", "by default, all sky", dest="area_deg2")
    add_option(search, "--z-min", 0.0)
    add_option(search, "--z-max", Z_MAX, text="up to 20; above 3, masses must be vir or stellar")
    theory = parser.add_argument_group("the mass function")
    add_option(theory, "--f-nl --f_NL", 0.0, "X", dest="f_NL")
    add_option(
        theory, "--f-nl-running", 0.0, "N", "the power of k / 0.05 per Mpc", dest="f_NL_running"
    )
    fits = ", ".join(MULTIPLICITIES)
    add_option(theory, "--mass-function", DEFAULT_FIT, "NAME", fits, dest="model")
    corrections = "log_edgeworth, lmsv or maggiore_riotto"
    add_option(theory, "--non-gaussianity", MassFunctionModel.non_gaussianity, "NAME", corrections)
    output = parser.add_argument_group("output")
    output.add_argument("--top", type=int, metavar="N", help="only the N rarest")
    output.add_argument("--json", action="store_true", help="print JSON in place of a table")
    output.add_argument("-o", "--output", metavar="FILE", help="write the table as CSV")
    output.add_argument("--plot", metavar="FILE", help="draw the mass-redshift plane")
    add_cosmology(parser)
