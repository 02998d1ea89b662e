"""`cmemu train`."""

import argparse
from collections.abc import Collection, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from ..checks import as_rows
from ..errors import InputError, count, one_of, positive
from ..files import checksum, free_path
from ..training.concentration import PARAMETERS, TrainingSet
from ..training.simulations import SimulationFiles
from .arguments import (
    Parser,
    add_column,
    add_list,
    add_option,
    assignments,
    columns_from,
    low_to_high,
)
from .output import print_table, report

# Each model that is left out costs a whole training, so a large design is only sampled.
_MAX_LEFT_OUT = 50


def _require_options(arguments: argparse.Namespace) -> None:
    """Refuse, before a large table is read, what the training would refuse after."""
    for name, least in (("degree", 1), ("components", 1), ("seed", 0)):
        count(f"--{name}", getattr(arguments, name), least)
    positive("--systematic-error", arguments.systematic_error, or_zero=True)
    low, high = positive("--mass-range", arguments.mass_range or (1e12, 1e15))
    if not 1e4 < low < high:
        raise InputError(f"--mass-range: {low:g} to {high:g} Msun is no range of halo masses.")


def run(arguments: argparse.Namespace) -> None:
    """Train a c(M) emulator on your own simulations, for `model: FILE`.

    Each row of the table names its model, and gives that model's parameters unless a second
    table does. They are H0 or h, ombh2, omch2 or ommh2 or omegam, ns and sigma8, and
    optionally w, wa and mnu. One model alone gives a fixed c(M, z).
    """
    path = free_path(arguments.output, arguments.force)
    given: dict[str, Any] = vars(arguments) | {
        "columns": columns_from(arguments),
        "fixed": assignments(arguments.fixed, float),
        "ranges": assignments(arguments.range, low_to_high),
    }

    def options_of(kind: type[SimulationFiles | TrainingSet]) -> dict[str, Any]:
        return {field.name: given[field.name] for field in fields(kind) if field.name in given}

    def training_set(
        cosmologies: Mapping[str, Mapping[str, float]], relations: Mapping[str, Collection[float]]
    ) -> TrainingSet:
        tables: dict[str, Any] = {"cosmologies": cosmologies, "relations": relations}
        return TrainingSet(**options | tables)

    _require_options(arguments)
    for name in given["ranges"]:
        one_of("parameter", name, PARAMETERS)
    files, options = SimulationFiles(**options_of(SimulationFiles)), options_of(TrainingSet)
    cosmologies, relations = files.read(progress=True, check=training_set)
    training, paths = training_set(cosmologies, relations), files.paths
    source = paths[0].name + (f" and {len(paths) - 1} more" if paths[1:] else "")
    provenance = f"{arguments.provenance} Trained on {source} (SHA-256 {checksum(paths)})."
    error = arguments.systematic_error
    training.train(provenance.strip(), systematic_error=error, progress=True).save(path)
    report(path)
    varied = f"{len(cosmologies)} models in {', '.join(training.names)}"
    print(
        f"{varied if training.names else 'One model, which is served at any cosmology'}; "
        f"{training.mass[0]:.3g} to {training.mass[-1]:.3g} Msun ({training.definition})."
    )
    if (scatter := training.scatter) is not None:
        print(f"The scatter of c is {scatter.min():.3f} to {scatter.max():.3f} of its mean.")
    if arguments.leave_one_out and len(cosmologies) > len(training.names) + 3:
        models = list(cosmologies)[:: 1 + (len(cosmologies) - 1) // _MAX_LEFT_OUT]
        errors, predicted = training.leave_one_out(models, progress=True)
        print(f"Errors in c, in percent, with each of {len(models)} models left out in turn:")
        columns = {
            "z": training.z,
            "rms": 100 * np.sqrt(np.mean(errors**2, axis=(0, 2))),
            "worst": 100 * np.abs(errors).max(axis=(0, 2)),
            "predicted rms": 100 * np.sqrt(np.mean(predicted**2, axis=(0, 2))),
        }
        print_table(as_rows(columns))


def add_options(parser: Parser) -> None:
    """Add the options of this command."""
    parser.epilog = "Example: cmemu train measurements.csv --cosmologies design.csv -o mine.npz"
    parser.add_argument("measurements", nargs="+", help="one or more tables")
    parser.add_argument(
        "-o", "--output", required=True, type=Path, metavar="FILE", help="the emulator to write"
    )
    data = parser.add_argument_group("the simulations")
    data.add_argument(
        "--kind",
        choices=("binned", "haloes", "profiles", "particles"),
        help="by default, binned or haloes, as the table looks. binned has the columns model, z, "
        "mass, c and optionally c_err. haloes has a row for each, with the same columns or with "
        "mvir, rvir and rs; --column parent=pid leaves out subhaloes. "
        "profiles has model, z, halo, radius (the outer one of each shell), shell_mass and "
        "particle_mass. particles has model, z, halo, radius and particle_mass",
    )
    data.add_argument("--cosmologies", metavar="TABLE", help="with a row for each model")
    add_column(data)
    data.add_argument("--select", metavar="ROWS", help='as in "mvir > 1e12"')
    data.add_argument("--redshift", type=float, metavar="Z", help="of tables that give none")
    add_list(data, "--fixed", "NAME=X", "parameters that all models share")
    add_list(data, "--ignore", "COLUMN", "columns that vary by model but are not parameters")
    data.add_argument(
        "--lock-h", action="store_true", help="h is locked to the CMB, as in Kwan et al."
    )
    data.add_argument("--mdef", help="of the masses; by default what the table says, or 200c")
    data.add_argument(
        "--mass-unit",
        metavar="UNIT",
        help="Msun or Msun/h, with any factor; by default the file's or, except for haloes, Msun",
    )
    data.add_argument(
        "--radius-unit",
        metavar="UNIT",
        help="Mpc, kpc, Mpc/h or kpc/h; by default the file's, or Mpc",
    )
    data.add_argument("--comoving", action="store_true", help="radii are comoving, not physical")
    add_option(data, "--bin-width", 0.25, "DEX", "of the bins for haloes")
    data.add_argument("--provenance", default="", metavar="TEXT", help="the data's origin, to keep")
    add_option(data, "--systematic-error", 0.0, "X", "fractional, added to the model error")
    method = parser.add_argument_group("the emulator")
    add_list(method, "--range", "NAME=LOW:HIGH", "by default what the models span")
    method.add_argument(
        "--mass-range", type=float, nargs=2, metavar="MSUN", help="by default what all models cover"
    )
    add_option(method, "--degree", 1, text="of the fit of ln c in ln M; 1 is a power law")
    add_option(method, "--components", 3, text="principal components to keep")
    add_option(method, "--seed", 0)
    method.add_argument(
        "--leave-one-out",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="report the errors (on)",
    )
