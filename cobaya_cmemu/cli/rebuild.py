"""`cmemu rebuild`."""

import argparse
from pathlib import Path

from ..concentration.stacked import INDIVIDUAL_FILE, QUADRATIC_FILE
from ..concentration.trained import COYOTE_FILE
from ..cosmology.spectrum_emulator import FILE as SPECTRUM_FILE
from ..files import free_path, replacing
from ..training import coyote, dark_quest, spectrum, stacked
from .arguments import Parser, add_option
from .output import report


def run(arguments: argparse.Namespace) -> None:
    """Rebuild the shipped data. CAMB's runs are kept, so an interrupted rebuild resumes.

    Each part builds on the installed copy of the one before it.
    `concentration` needs the dark_emulator package.
    """
    shipped = {
        "spectrum": [SPECTRUM_FILE],
        "concentration": [stacked.MEASUREMENTS_FILE, QUADRATIC_FILE, INDIVIDUAL_FILE],
        "coyote": [COYOTE_FILE],
    }[arguments.part]
    paths = [free_path(arguments.output / each.name, arguments.force) for each in shipped]
    if arguments.part == "spectrum":
        spectrum.build(arguments.cache).save(paths[0])
    elif arguments.part == "coyote":
        coyote.build().save(paths[0])
    else:
        measurements = dark_quest.measure(arguments.cache)
        with replacing(paths[0]) as table, replacing(paths[1]) as fit, replacing(paths[2]) as ratio:
            measurements.write(table, format="ascii.csv", comment="# ", formats={"M200c": "%.4e"})
            stacked.write_individual_over_stacked(stacked.write_quadratic(measurements, fit), ratio)
    for path in paths:
        report(path)


def add_options(parser: Parser) -> None:
    """Add the options of this command."""
    parser.epilog = "Example: cmemu rebuild concentration -o cobaya_cmemu/data --force"
    parser.add_argument("part", choices=("spectrum", "concentration", "coyote"), help="which data")
    add_option(parser, "-o --output", Path("build/data"), "FOLDER", "for the new files")
    add_option(parser, "--cache", Path("build/camb"), "FOLDER", "for CAMB's runs")
