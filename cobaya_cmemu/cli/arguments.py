"""Options that several commands share."""

import argparse
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn, TypeAlias, TypeVar

from ..cosmology.parameters import PARAMETER_NAMES, Parameters
from ..errors import InputError

Commands: TypeAlias = "argparse._SubParsersAction[Parser]"
"""The subcommands of `cmemu`."""
_ParserOrGroup: TypeAlias = argparse._ActionsContainer
_Value = TypeVar("_Value")

# Planck 2018 (TT,TE,EE+lowE+lensing): colossus's planck18-only, less 0.06 eV of neutrinos.
_PLANCK = Parameters(H0=67.36, ombh2=0.02237, omch2=0.1200, ns=0.9649, sigma8=0.8111)


class Parser(argparse.ArgumentParser):
    """A parser that reports a mistake in one line, and takes -1e2 for a number."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        """Print a mistake in one line, and exit with status 2."""
        self.exit(2, f"{self.prog}: error: {message}. See `{self.prog} --help`.\n")


def add_command(
    commands: Commands, name: str, run: Callable[[argparse.Namespace], None], example: str
) -> Parser:
    """Add a subcommand with the option --force, whose help is the docstring of `run`."""
    summary = str(run.__doc__).partition("\n")[0].replace("%", "%%")
    parser = commands.add_parser(
        name, help=summary, description=run.__doc__, epilog=f"Example: cmemu {name} {example}"
    )
    parser.add_argument(
        "-f", "--force", action="store_true", help="overwrite existing output files"
    )
    parser.set_defaults(run=run)
    return parser


def add_cosmology(parser: Parser) -> None:
    """Add an option for each cosmological parameter, with Planck 2018 as the default."""
    group = parser.add_argument_group(
        "cosmology", "Flat, under CAMB's names. The default is Planck 2018."
    )
    for name in PARAMETER_NAMES:
        add_option(group, f"--{name}", getattr(_PLANCK, name), "X")


def parameters_from(arguments: argparse.Namespace) -> dict[str, float]:
    """Collect the options of `add_cosmology`, as arguments for `Cosmology.emulated`."""
    return {name: getattr(arguments, name) for name in PARAMETER_NAMES}


def add_list(parser: _ParserOrGroup, flag: str, metavar: str, text: str) -> None:
    """Add an option that takes several values, and may be repeated."""
    parser.add_argument(flag, nargs="+", action="extend", default=[], metavar=metavar, help=text)


def add_option(
    parser: _ParserOrGroup,
    flags: str,
    default: float | str | Path,
    metavar: str | None = None,
    text: str = "",
    **options: Any,
) -> None:
    """Add an option that takes one value of the type of its `default`, which the help shows."""
    shown = f"{default:g}" if isinstance(default, float) else default
    options |= {"type": type(default), "default": default, "help": f"{text} ({shown})".lstrip()}
    parser.add_argument(*flags.split(), metavar=metavar, **options)


def add_column(parser: _ParserOrGroup) -> None:
    """Add --column, which maps our names for a table's columns to the user's."""
    text = "your name for a column, as in z=REDSHIFT. Two sides of an error: mass_err=UP,LOW"
    add_list(parser, "--column", "OURS=YOURS", text)


def assignments(items: Sequence[str], convert: Callable[[str], _Value]) -> dict[str, _Value]:
    """Read options of the form NAME=VALUE. `convert` raises ValueError for a bad value."""
    result = {}
    for item in items:
        try:
            name, value = item.split("=", 1)
            result[name] = convert(value)
        except ValueError:
            raise InputError(f"Cannot read {item!r}. See --help for its form.") from None
    return result


def columns_from(arguments: argparse.Namespace) -> dict[str, str | list[str]]:
    """Collect the values of --column, as the keyword `columns` of `read_table`."""
    return assignments(arguments.column, lambda names: names.split(",") if "," in names else names)
