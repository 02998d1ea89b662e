"""`cmemu rebuild`."""

import argparse
from collections.abc import Callable
from pathlib import Path

from ..concentration.stacked import INDIVIDUAL_FILE, QUADRATIC_FILE
from ..concentration.trained import COYOTE_FILE
from ..cosmology.spectrum_emulator import FILE as SPECTRUM_FILE
from ..files import free_path, replacing
from .arguments import Commands, add_command
from .output import report


def _spectrum(cache: Path, target: Callable[[Path], Path]) -> None:
    from ..training import spectrum

    path = target(SPECTRUM_FILE)
    spectrum.build(cache).save(path)
    report(path)


def _concentration(cache: Path, target: Callable[[Path], Path]) -> None:
    from ..training import dark_quest, stacked

    paths = [
        target(shipped) for shipped in (stacked.MEASUREMENTS_FILE, QUADRATIC_FILE, INDIVIDUAL_FILE)
    ]
    measurements = dark_quest.measure(cache)
    with replacing(paths[0]) as table, replacing(paths[1]) as fit, replacing(paths[2]) as ratio:
        measurements.write(table, format="ascii.csv", comment="# ", formats={"M200c": "%.4e"})
        stacked.write_individual_over_stacked(stacked.write_quadratic(measurements, fit), ratio)
    for path in paths:
        report(path)


def _coyote(cache: Path, target: Callable[[Path], Path]) -> None:
    from ..training import coyote

    path = target(COYOTE_FILE)
    coyote.build().save(path)
    report(path)


_PARTS = {"spectrum": _spectrum, "concentration": _concentration, "coyote": _coyote}


def run(arguments: argparse.Namespace) -> None:
    """Rebuild the shipped data. CAMB's runs are kept, so an interrupted rebuild resumes.

    Each part builds on the installed copy of the one before it.
    `concentration` needs the dark_emulator package.
    """
    _PARTS[arguments.part](
        arguments.cache, lambda shipped: free_path(arguments.output / shipped.name, arguments.force)
    )


def add_commands(commands: Commands) -> None:
    """Add `cmemu rebuild`."""
    parser = add_command(commands, "rebuild", run, "concentration -o cobaya_cmemu/data --force")
    parser.add_argument("part", choices=_PARTS, help="which data to rebuild")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("build/data"),
        metavar="FOLDER",
        help="for the new files (build/data)",
    )
    parser.add_argument(
        "--cache",
        type=Path,
        default=Path("build/camb"),
        metavar="FOLDER",
        help="for CAMB's runs (build/camb)",
    )
