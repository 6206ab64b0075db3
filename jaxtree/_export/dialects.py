"""How each database spells names, values and a column's value, with nothing lost on the way."""

import math
import re
from collections.abc import Sequence
from datetime import date, datetime
from fractions import Fraction

from jaxtree._export import formatting
from jaxtree._schema import Column, Kind


class Dialect:
    """Standard SQL, as PostgreSQL and DuckDB share it."""

    title: str
    # How many CASE expressions may nest; None where no tree that fits in memory nests too deep.
    max_nesting: int | None = None
    # The collation that compares text byte by byte, whatever the column's own.
    exact_collation = '"C"'
    # The function that gives the character of a code point.
    character = "chr"

    def identifier(self, name: str) -> str:
        if not name:
            raise ValueError(
                f"A column's name is empty, which {self.title} does not allow. Name it, with "
                "feature_names."
            )
        return _quoted(name, '"')

    def identity(self, name: str) -> bytes:
        """Names with the same identity are one column to the database."""
        return name.encode().lower()

    def text(self, value: str) -> str:
        """Characters that a terminal or an editor would obey or change go by their numbers."""
        _require_sql_text(value)
        pieces = re.split(f"({formatting.UNPRINTABLE.pattern})", value)
        pieces[::2] = [self.literal(plain) for plain in pieces[::2]]
        pieces[1::2] = [f"{self.character}({ord(special)})" for special in pieces[1::2]]
        return " || ".join(pieces)

    def literal(self, value: str) -> str:
        return _quoted(value, "'")

    def real(self, value: float) -> str:
        """A literal that the database reads as exactly this float64."""
        return formatting.number(value) if math.isfinite(value) else f"CAST('{value}' AS FLOAT8)"

    def real_result(self, expression: str) -> str:
        return expression

    def as_number(self, column: str) -> str:
        # NaN is missing to the tree, but the largest number to the database.
        return f"NULLIF(CAST({column} AS DOUBLE PRECISION), 'NaN')"

    def as_integer(self, column: str) -> str:
        """A column of integers that float64 would merge."""
        return column

    def as_boolean(self, column: str) -> str:
        return f"CAST({column} AS INTEGER)"

    def as_text(self, column: str, padded: bool) -> str:
        """`padded` says that some category ends in a space."""
        # As text, an enum can be compared with a label that its type lacks.
        return f"CAST({column} AS TEXT)"

    def as_day_category(self, column: str) -> str:
        return column

    def day(self, text: str) -> str:
        """A date literal, which no setting of the session reads in another way."""
        return f"DATE '{text}'"

    def greatest(self, expressions: Sequence[str]) -> str:
        return "GREATEST({})".format(",\n".join(expressions))

    def pick(self, number: str, results: Sequence[str]) -> str:
        """The result at the number's remainder by their count."""
        # DuckDB would copy the operand of a CASE for each WHEN.
        return f"(ARRAY[{', '.join(results)}])[1 + MOD({number}, {len(results)})]"

    def operand(self, column: Column) -> str:
        """The value that a column's thresholds apply to; NULL where it is missing."""
        name = self.identifier(column.name)
        if column.kind == "boolean":
            return self.as_boolean(name)
        if _compared_as(column) == "date":
            return f"CAST({name} AS DATE)"
        return self.as_number(name) if column.kind == "number" else name

    def threshold(self, column: Column, value: float) -> str:
        match _compared_as(column):
            case "date":
                return self.day(formatting.day(value))
            case "datetime" if column.time_zone:
                return f"TIMESTAMPTZ '{formatting.moment(value)}+00'"
            case "datetime":
                return f"TIMESTAMP '{formatting.moment(value)}'"
            case "duration":
                return f"INTERVAL '{math.floor(value)} microseconds'"
        return self.real(value)

    def label_operand(self, column_name: str, values: Sequence[object]) -> str:
        """The value that is compared with these categories or levels; NULL where it is missing."""
        name = self.identifier(column_name)
        if all(map(_is_day, values)):
            return self.as_day_category(name)
        if all(isinstance(value, str) or _is_day(value) for value in values):
            padded = any(str(value).endswith(" ") for value in values)
            return f"{self.as_text(name, padded)} COLLATE {self.exact_collation}"
        if all(isinstance(value, bool) for value in values):
            return self.as_boolean(name)
        numbers = [value for value in values if isinstance(value, int | float)]
        if len(numbers) == len(values):
            fits_float = all(float(n) == n for n in numbers)
            return self.as_number(name) if fits_float else self.as_integer(name)
        raise ValueError(
            f"to_sql cannot write the categories of column {column_name!r}, such as "
            f"{values[-1]!r}. Convert that column to text and fit again."
        )

    def categories(self, values: Sequence[object], among: Sequence[object]) -> list[str]:
        """Some of a column's categories, for comparing with its `label_operand`."""
        if all(map(_is_day, among)):
            return [self.day(str(value)) for value in values]
        return [self.constant(int(value) if isinstance(value, bool) else value) for value in values]

    def constant(self, value: object) -> str:
        """A category or a class label."""
        if isinstance(value, int):
            return str(value).upper()
        return self.real(value) if isinstance(value, float) else self.text(str(value))


class Postgres(Dialect):
    title = "PostgreSQL"
    # It cuts longer names short, in silence.
    NAME_BYTES = 63

    def identity(self, name: str) -> bytes:
        return name.encode()[: self.NAME_BYTES]

    def literal(self, value: str) -> str:
        # In a plain literal, the meaning of a backslash depends on a server setting.
        plain = super().literal(value)
        return "E" + plain.replace("\\", "\\\\") if "\\" in value else plain

    def as_text(self, column: str, padded: bool) -> str:
        # A cast drops the padding of CHAR(n), which a driver keeps.
        if padded:
            return f"CASE WHEN {column} IS NOT NULL THEN concat({column}) END"
        return super().as_text(column, padded)

    def real_result(self, expression: str) -> str:
        return f"CAST({expression} AS DOUBLE PRECISION)"


class DuckDB(Dialect):
    title = "DuckDB"

    def real(self, value: float) -> str:
        # Without an exponent the literal is a DECIMAL, which converts inexactly.
        literal = super().real(value)
        return literal if "e" in literal or math.isinf(value) else f"{literal}e0"


class SQLite(Dialect):
    title = "SQLite"
    # Up to version 3.45 the parser's stack holds 100 symbols. Measured on 3.40 in a plain
    # SELECT: 12 levels with conditions on timestamps, the longest, and 14 with others.
    max_nesting = 12
    exact_collation = "BINARY"
    character = "char"
    # Its number parser can round twice, which only matters this close, in units of the last
    # place, to the middle between two floats.
    SAFE_ERROR = 0.495
    # The largest power of two that is an integer literal.
    MAX_SHIFT = 62

    def identifier(self, name: str) -> str:
        # In double quotes, the name of an absent column would be read as a string.
        return _quoted(name, "`")

    def real(self, value: float) -> str:
        if math.isinf(value):
            return "9e999" if value > 0 else "-9e999"
        if self._parses_exactly(value):
            return repr(value)
        mantissa, exponent = math.frexp(value)
        whole, shift = int(mantissa * 2**53), exponent - 53
        times, rest = divmod(abs(shift), self.MAX_SHIFT)
        factors = [f"{whole}.0", *[str(2**self.MAX_SHIFT)] * times, str(2**rest)]
        return f"({(' * ' if shift > 0 else ' / ').join(factors)})"

    def _parses_exactly(self, value: float) -> bool:
        """Whether the digits and their power of ten are exact floats, and one rounding is safe."""
        decimal = Fraction(repr(value))
        if not (decimal == 0 or 1e-7 <= abs(value) < 1e15) or float(f"{value:.15g}") != value:
            return False
        # Below a power of two the floats lie twice as close.
        spacing = Fraction(math.ulp(math.nextafter(value, 0)))
        return abs(decimal - Fraction(value)) / spacing < self.SAFE_ERROR

    def as_number(self, column: str) -> str:
        return f"CAST({column} AS REAL) / {self._is_number(column)}"

    def as_integer(self, column: str) -> str:
        return f"CAST({column} AS NUMERIC) / {self._is_number(column)}"

    def as_boolean(self, column: str) -> str:
        return self.as_integer(column)

    def as_day_category(self, column: str) -> str:
        return f"NULLIF(CAST({column} AS TEXT), '')"

    def day(self, text: str) -> str:
        return f"'{text}'"

    def greatest(self, expressions: Sequence[str]) -> str:
        return "max({})".format(",\n".join(expressions))

    def pick(self, number: str, results: Sequence[str]) -> str:
        cases = " ".join(f"WHEN {index} THEN {result}" for index, result in enumerate(results))
        return f"CASE {number} % {len(results)} {cases} END"

    def _is_number(self, column: str) -> str:
        """1 or 0, so that a division by it leaves a number as it is and makes other text NULL.

        Any column can hold text, such as the '' or 'NA' of an imported file, which a cast reads
        as 0. The comparison converts text only if all of it is a number.
        """
        return f"(CAST({column} AS NUMERIC) = {column})"

    def operand(self, column: Column) -> str:
        name = self.identifier(column.name)
        match _compared_as(column):
            case "date":
                return f"date(substr({name}, 1, 10))"
            case "datetime":
                # Its date functions round to milliseconds, so the fraction is kept from them.
                tail = f"substr({name}, 20)"
                seconds = f"datetime(substr({name}, 1, 19) || ltrim({tail}, '.0123456789'))"
                return f"({seconds} || substr(printf('%.9f', '0' || {tail}), 2, 7))"
            case "duration":
                raise ValueError(
                    f"SQLite has no type for the durations in column {column.name!r}. "
                    "Convert that column to a number, such as seconds, and fit again."
                )
        return super().operand(column)

    def threshold(self, column: Column, value: float) -> str:
        match _compared_as(column):
            case "date":
                return self.day(formatting.day(value))
            case "datetime":
                seconds, _, fraction = formatting.moment(value).partition(".")
                return f"'{seconds}.{fraction:0<6}'"
        return self.real(value)


DIALECTS = {"sqlite": SQLite(), "duckdb": DuckDB(), "postgres": Postgres()}


def _quoted(text: str, quote: str) -> str:
    _require_sql_text(text)
    return quote + text.replace(quote, quote * 2) + quote


def _require_sql_text(text: str) -> None:
    if found := re.search(r"[\0\ud800-\udfff]", text):
        culprit = "NUL character" if found[0] == "\0" else "lone surrogate"
        raise ValueError(f"SQL cannot hold the {culprit} in {text!r}. Remove it and fit again.")


def _compared_as(column: Column) -> Kind:
    return "date" if column.by_day else column.kind


def _is_day(value: object) -> bool:
    return isinstance(value, date) and not isinstance(value, datetime)
