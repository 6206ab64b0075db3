"""How each database spells names, values and a column's value, with nothing lost on the way."""

import math
from datetime import date, datetime
from fractions import Fraction

from jaxtree._export import words
from jaxtree._schema import Column


class Dialect:
    """Standard SQL, as PostgreSQL and DuckDB share it."""

    title: str
    # How many CASE expressions may nest; None where no tree that fits in memory nests too deep.
    max_nesting: int | None = None

    def identifier(self, name: str) -> str:
        return _quoted(name, '"')

    def identity(self, name: str) -> bytes:
        """Names with the same identity are one column to the database."""
        return name.encode().lower()

    def text(self, value: str) -> str:
        return _quoted(value, "'")

    def real(self, value: float) -> str:
        """A literal that the database reads as exactly this float64."""
        return words.number(value) if math.isfinite(value) else f"CAST('{value}' AS FLOAT8)"

    def real_result(self, expression: str) -> str:
        return expression

    def as_number(self, column: str) -> str:
        # NaN is missing to the tree, but the largest number to the database.
        return f"NULLIF(CAST({column} AS DOUBLE PRECISION), 'NaN')"

    def operand(self, column: Column) -> str:
        """The value that an ordered column's thresholds apply to; NULL where it is missing."""
        name = self.identifier(column.name)
        if column.kind == "boolean":
            return f"CAST({name} AS INTEGER)"
        return self.as_number(name) if column.kind == "number" else name

    def threshold(self, column: Column, value: float) -> str:
        match column.kind:
            case "date":
                return f"DATE '{words.day(value)}'"
            case "datetime" if column.time_zone:
                return f"TIMESTAMPTZ '{words.moment(value)}+00'"
            case "datetime":
                return f"TIMESTAMP '{words.moment(value)}'"
            case "duration":
                return f"INTERVAL '{math.floor(value)} microseconds'"
        return self.real(value)

    def category_operand(self, column: Column) -> str:
        name, values = self.identifier(column.name), column.categories
        # As text, an enum can be compared with a label that its type lacks.
        if all(isinstance(value, str) or _is_day(value) for value in values):
            return f"CAST({name} AS TEXT)"
        if all(isinstance(value, bool) for value in values):
            return f"CAST({name} AS INTEGER)"
        numbers = [value for value in values if isinstance(value, int | float)]
        if len(numbers) == len(values):
            return self.as_number(name) if all(float(n) == n for n in numbers) else name
        raise ValueError(
            f"to_sql cannot write the categories of column {column.name!r}, such as "
            f"{values[-1]!r}. Convert that column to text and fit again."
        )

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

    def text(self, value: str) -> str:
        # In a plain literal, the meaning of a backslash depends on a server setting.
        plain = super().text(value)
        return "E" + plain.replace("\\", "\\\\") if "\\" in value else plain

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
        return f"CAST({column} AS REAL)"

    def operand(self, column: Column) -> str:
        name = self.identifier(column.name)
        match column.kind:
            case "date":
                return f"date({name})"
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
        match column.kind:
            case "date":
                return f"'{words.day(value)}'"
            case "datetime":
                seconds, _, fraction = words.moment(value).partition(".")
                return f"'{seconds}.{fraction:0<6}'"
        return self.real(value)


DIALECTS = {"sqlite": SQLite(), "duckdb": DuckDB(), "postgres": Postgres()}


def _quoted(text: str, quote: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}. Remove it and fit again.")
    return quote + text.replace(quote, quote * 2) + quote


def _is_day(value: object) -> bool:
    return isinstance(value, date) and not isinstance(value, datetime)
