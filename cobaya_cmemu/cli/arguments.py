"""Options that several commands share."""

import argparse
import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeAlias, TypeVar

from ..cosmology import Cosmology
from ..cosmology.parameters import PARAMETER_NAMES, Parameters
from ..cosmology.standard import emulated_or_camb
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
    """Add a subcommand that calls `run`, and give it the option --force.

    The help is the docstring of `run`, followed by the arguments in `example`.
    """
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
        group.add_argument(
            f"--{name}", type=float, default=getattr(_PLANCK, name), metavar="X", help="%(default)s"
        )


def parameters_from(arguments: argparse.Namespace) -> dict[str, float]:
    """Collect the options of `add_cosmology`, as arguments for `Cosmology.emulated`."""
    return {name: getattr(arguments, name) for name in PARAMETER_NAMES}


def cosmology_from(arguments: argparse.Namespace) -> Cosmology:
    """Make the cosmology that the options give, with the emulator where it reaches, or CAMB."""
    return emulated_or_camb(**parameters_from(arguments))


def add_list(parser: _ParserOrGroup, flag: str, metavar: str, text: str) -> None:
    """Add an option that takes several values, and may be repeated."""
    parser.add_argument(flag, nargs="+", action="extend", default=[], metavar=metavar, help=text)


def add_number(
    parser: _ParserOrGroup, flag: str, default: float, metavar: str | None = None, text: str = ""
) -> None:
    """Add an option that takes one number, and show its default in the help.

    The option takes the type of its default, so write 1.0 for a float.
    """
    text = f"{text} ({default:g})".lstrip()
    parser.add_argument(flag, type=type(default), default=default, metavar=metavar, help=text)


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
