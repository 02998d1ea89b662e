"""Options that several commands share."""

import argparse
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn, TypeAlias, TypeVar

from ..errors import InputError

_ParserOrGroup: TypeAlias = argparse._ActionsContainer
_Value = TypeVar("_Value")


class Parser(argparse.ArgumentParser):
    """A parser that reports a mistake in one line, and takes -1e2 for a number."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        """Print a mistake in one line, and exit with status 2."""
        self.exit(2, f"{self.prog}: error: {message}. See `{self.prog} --help`.\n")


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


def low_to_high(text: str) -> tuple[float, float]:
    """Read a range of the form LOW:HIGH."""
    low, high = map(float, text.split(":"))
    if not -math.inf < low < high < math.inf:
        raise ValueError(text)
    return low, high
