"""The option `select`: comparisons of columns with values, joined by and, or, not and brackets.

A comparison with a missing value is neither true nor false, and its row is kept only if the rest
of the selection settles the matter. With false as 0, unknown as 1/2 and true as 1, `and` is a
minimum, `or` is a maximum, and `not` is 1 - x.
"""

import ast
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias, cast

import numpy as np

from ..errors import LOG, InputError
from ..numerics.arrays import Array
from .columns import BLANKS, PLACEHOLDERS, Columns, name_key

RowFilter: TypeAlias = str | Sequence[str] | None

UNKNOWN = 0.5
_SIGNS = {"==": "eq", "!=": "ne", "<=": "le", ">=": "ge", "<": "lt", ">": "gt", "=": "eq"}
_TRUE, _FALSE = ["true", "t", "yes", "y", "1", "1.0"], ["false", "f", "no", "n", "0", "0.0"]
_TERM = r""""[^"]*"|'[^']*'|(?:(?!\s(?:and|or)\b)[^<>=!()&|])+"""
_TOKEN = re.compile(
    rf"\s*(?:((?:and|or|not)(?![^\s(])|&+|\|+|[()])|({_TERM})\s*({'|'.join(_SIGNS)})\s*({_TERM})"
    r"|([a-z_]\w*))",
    re.I,
)
_LOGIC = (ast.BoolOp, ast.And, ast.Or, ast.UnaryOp, ast.Not, ast.Name, ast.Load)


class Comparison(NamedTuple):
    """A column, a sign and a value, as the user wrote them. The value keeps any quotes."""

    column: str
    sign: str
    value: str

    @property
    def limit(self) -> float | None:
        """The value as a number. An identifier that is too long for a double counts as text."""
        is_number = re.fullmatch(r"(?i)[-+]?(inf|(\d+\.?\d*|\.\d+)(e[-+]?\d+)?)", self.bare)
        is_name = self.sign in "!==" and re.fullmatch(r"\d{16,}|['\"].*", self.value)
        return float(self.bare) if is_number and not is_name else None

    @property
    def bare(self) -> str:
        """The value without its quotes."""
        return self.value.strip("'\"")

    def compare(self, left: Array, right: float) -> Array:
        """Put the sign between two values or arrays."""
        return getattr(operator, _SIGNS[self.sign])(left, right)

    def truth(self, table: Columns) -> Array:
        """Give 0, `UNKNOWN` or 1 for each row of a table, in the units of its file."""
        key = f"selection on {self.column}"
        if self.limit is not None:
            values = table.in_unit(None, key).numbers(key, blank_ok=True)
            # -1 and -9 can be real values of a column that we know nothing about.
            marked = np.isin(values, PLACEHOLDERS) & (values <= -99) & (values != self.limit)
            return np.where(np.isnan(values) | marked, UNKNOWN, self.compare(values, self.limit))
        if self.sign not in "!==":
            raise InputError(f"In the selection {' '.join(self)}, the value must be a number.")
        cells, which = np.unique(table.text(key), return_inverse=True)
        words, value = np.array([name_key(x) for x in cells.tolist()], "T"), name_key(self.bare)
        if value in ("true", "false"):
            known = np.isin(words, [*_TRUE, *_FALSE, ""])
            table.require(known[which], key, "is neither true nor false. Compare it as it is.")
            same = np.isin(words, _TRUE if value == "true" else _FALSE)
        elif not (same := words == ("" if value in BLANKS else value)).any() and len(table):
            raise InputError(f"{table.path}: no row has the value {self.bare!r} of the {key}.")
        unknown = (words == "") & (value not in BLANKS)
        return np.where(unknown, UNKNOWN, self.compare(same, True))[which]


@dataclass(frozen=True)
class RowSelection:
    """Comparisons, and the logic that joins them, in which _0 stands for the first."""

    comparisons: list[Comparison]
    logic: ast.expr

    @classmethod
    def read(cls, select: str | Sequence[str]) -> "RowSelection":
        """Read a selection, or a list that must all hold. Python parses it, but runs nothing."""
        comparisons: list[Comparison] = []

        def stand_in(match: re.Match[str]) -> str:
            word, column, sign, value, flag = match.groups()
            if word:
                return " " + {"&": "and", "|": "or"}.get(word[0], word.lower())
            parts = (flag, "==", "true") if flag else (column.strip(" '\""), sign, value.strip())
            comparisons.append(Comparison(*parts))
            return f" _{len(comparisons) - 1}"

        items = map(str, select if isinstance(select, list | tuple) else [select])
        text = " and ".join(f"({_TOKEN.sub(stand_in, ' '.join(x.split()))})" for x in items)
        try:
            logic = ast.parse(text, mode="eval").body
            if "#" in text or not all(isinstance(node, _LOGIC) for node in ast.walk(logic)):
                raise SyntaxError
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise InputError(
                f"Cannot read the selection {select!r}. Compare columns with values, and join "
                "these by and, or, not and brackets, as in: SNR > 6 and (z < 1 or COSMO == true)."
            ) from None
        return cls(comparisons, logic)

    def combine(self, truths: Sequence[Array]) -> Array:
        """Join the truths of the comparisons, which are arrays of 0, `UNKNOWN` and 1."""

        def value(node: ast.expr) -> Array:
            if isinstance(node, ast.BoolOp):
                join = np.min if isinstance(node.op, ast.And) else np.max
                return join([value(each) for each in node.values], axis=0)
            if isinstance(node, ast.UnaryOp):
                return 1 - value(node.operand)
            return truths[int(cast(ast.Name, node).id[1:])]

        return value(self.logic)

    def apply(self, table: Columns) -> Columns:
        """Keep the rows of a table that pass, and log those that a missing value leaves open."""
        truth = self.combine([each.truth(table) for each in self.comparisons])
        if (unsettled := np.flatnonzero(truth == UNKNOWN)).size:
            LOG.warning(
                f"{table.path.name}: {len(unsettled)} of {len(table)} rows lack a value that "
                f"`select` needs, and are left out. The first is {table.label(unsettled[0])}."
            )
        return table.take(truth == 1)
