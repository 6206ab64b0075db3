"""The spelling that most databases share."""

import math
import re
from collections.abc import Sequence
from datetime import date, datetime
from typing import NamedTuple

from jaxtree._export import formatting
from jaxtree._schema import Column

# Whole numbers up to here are exact in every numeric type, float32 too.
SMALL_INTEGER = 2**24


class Operand(NamedTuple):
    """A column, as the conditions read it."""

    # What thresholds and categories are compared with.
    value: str
    # NULL where the value is missing, unless it is NaN.
    nullable: str
    may_be_nan: bool = False


class Dialect:
    title: str
    # How many CASE expressions may nest; None where no tree that fits in memory nests too deep.
    max_nesting: int | None = None
    # Whether a numeric column can hold NaN, which the database takes for the largest number.
    has_nan = True
    name_quote = '"'
    # The characters that go by their numbers: those that a terminal or an editor would obey.
    special = formatting.UNPRINTABLE
    double_type, integer_type = "DOUBLE", "BIGINT"

    # Names and values

    def identifier(self, name: str) -> str:
        if not name:
            raise ValueError(
                f"A column's name is empty, which {self.title} does not allow. Name it, with "
                "feature_names."
            )
        return quoted(name, self.name_quote)

    def identity(self, name: str) -> bytes:
        """Names with the same identity are one column to the database."""
        return name.encode().lower()

    def constant(self, value: object) -> str:
        """A category or a class label."""
        if isinstance(value, int):
            return str(value).upper()
        return self.real(value) if isinstance(value, float) else self.text(str(value))

    def text(self, value: str) -> str:
        return " || ".join(self.pieces(value)) or "''"

    def pieces(self, text: str) -> list[str]:
        """The special characters, and the literals between them."""
        _require_sql_text(text)
        parts = enumerate(re.split(f"({self.special.pattern})", text))
        return [self.character(part) if i % 2 else self.literal(part) for i, part in parts if part]

    def literal(self, text: str) -> str:
        return quoted(text, "'")

    def character(self, special: str) -> str:
        return f"chr({ord(special)})"

    def real(self, value: float) -> str:
        """A literal that the database reads as exactly this float64."""
        if math.isinf(value):
            return f"CAST('{value}' AS {self.double_type})"
        # Without an exponent the literal is a DECIMAL, which converts inexactly.
        literal = formatting.number(value)
        return literal if "e" in literal else f"{literal}e0"

    def real_result(self, expression: str) -> str:
        return expression

    def day(self, text: str) -> str:
        """A date literal, which no setting of the session reads in another way."""
        return f"DATE '{text}'"

    def moment(self, column: Column, microseconds: float) -> str:
        text = formatting.moment(microseconds)
        return f"TIMESTAMPTZ '{text}+00'" if column.time_zone else f"TIMESTAMP '{text}'"

    def duration(self, column: Column, microseconds: float) -> str:
        return f"INTERVAL '{math.floor(microseconds)} microseconds'"

    # Columns

    def operand(self, column: Column) -> Operand:
        name = self.identifier(column.name)
        if column.categories or column.levels:
            return self._label_operand(column, name)
        if column.kind == "date" or column.by_day:
            return self.as_day(name)
        match column.kind:
            case "boolean":
                return self.as_boolean(name)
            case "datetime":
                return self.as_moment(column, name)
            case "duration":
                return Operand(name, name)
        x = self.as_number(name)
        return x._replace(may_be_nan=False) if column.integers else x

    def _label_operand(self, column: Column, name: str) -> Operand:
        values = column.categories or column.levels
        if all(map(_is_day, values)):
            return self.as_day_category(name)
        if all(isinstance(value, str) or _is_day(value) for value in values):
            padded = any(str(value).endswith(" ") for value in values)
            return Operand(self.as_text(name, padded), name)
        if all(isinstance(value, bool) for value in values):
            return self.as_boolean(name)
        numbers = [value for value in values if isinstance(value, int | float)]
        if len(numbers) < len(values):
            raise ValueError(
                f"to_sql cannot write the categories of column {column.name!r}, such as "
                f"{values[-1]!r}. Convert that column to text and fit again."
            )
        if any(float(number) != number for number in numbers):
            return self.as_integer(name)
        x = self.as_number(name)
        return x if all(map(_is_small, numbers)) else x._replace(value=self.as_double(x.value))

    def as_number(self, name: str) -> Operand:
        """A threshold is a float64, so the database compares any numeric type as one."""
        return Operand(name, name, self.has_nan)

    def as_double(self, number: str) -> str:
        return f"CAST({number} AS {self.double_type})"

    def as_integer(self, name: str) -> Operand:
        """A column of integers that float64 would merge."""
        return Operand(name, name)

    def as_boolean(self, name: str) -> Operand:
        return Operand(f"CAST({name} AS INTEGER)", name)

    def as_text(self, name: str, padded: bool) -> str:
        """Text that compares byte by byte. `padded` says that some category ends in a space."""
        # As text, an enum can be compared with a label that its type lacks.
        return f'CAST({name} AS TEXT) COLLATE "C"'

    def as_day(self, name: str) -> Operand:
        return Operand(f"CAST({name} AS DATE)", name)

    def as_day_category(self, name: str) -> Operand:
        return Operand(name, name)

    def as_moment(self, column: Column, name: str) -> Operand:
        return Operand(name, name)

    # Tests

    def compare(self, column: Column, x: Operand, operator: str, threshold: float) -> str:
        """`operator` is `<=` or `>`."""
        if column.kind == "boolean":
            return f"{x.value} {'=' if operator == '<=' else '<>'} 0"
        if column.kind == "date" or column.by_day:
            bound = self.day(formatting.day(threshold))
        elif column.kind == "datetime":
            bound = self.moment(column, threshold)
        elif column.kind == "duration":
            bound = self.duration(column, threshold)
        else:
            return self.compare_number(x, operator, threshold)
        return f"{x.value} {operator} {bound}"

    def compare_number(self, x: Operand, operator: str, threshold: float) -> str:
        return f"{x.value} {operator} {self.real(threshold)}"

    def categories(self, values: Sequence[object], among: Sequence[object]) -> list[str]:
        """Some of a column's categories, for comparing with its operand."""
        if all(map(_is_day, among)):
            return [self.day(str(value)) for value in values]
        return [self.category(value) for value in values]

    def category(self, value: object) -> str:
        if isinstance(value, int | float) and _is_small(value):
            return str(int(value))
        return self.constant(value)

    def is_nan(self, name: str) -> str:
        return f"isnan({name})"

    def is_not_nan(self, name: str) -> str:
        return f"NOT isnan({name})"

    # The choice of a class in a blend

    def greatest(self, expressions: Sequence[str]) -> str:
        return "GREATEST({})".format(",\n".join(expressions))

    def pick(self, number: str, results: Sequence[str]) -> str:
        """The result at the number's remainder by their count."""
        # Some databases would copy the operand of a CASE for each WHEN.
        return f"(ARRAY[{', '.join(results)}])[1 + MOD({number}, {len(results)})]"


def numbered_case(index: str, results: Sequence[str]) -> str:
    cases = " ".join(f"WHEN {place} THEN {result}" for place, result in enumerate(results))
    return f"CASE {index} {cases} END"


def quoted(text: str, quote: str) -> str:
    _require_sql_text(text)
    return quote + text.replace(quote, quote * 2) + quote


def _require_sql_text(text: str) -> None:
    if found := re.search(r"[\0\ud800-\udfff]", text):
        culprit = "NUL character" if found[0] == "\0" else "lone surrogate"
        raise ValueError(f"SQL cannot hold the {culprit} in {text!r}. Remove it and fit again.")


def _is_day(value: object) -> bool:
    return isinstance(value, date) and not isinstance(value, datetime)


def _is_small(number: float) -> bool:
    return abs(number) < SMALL_INTEGER and number == int(number)
