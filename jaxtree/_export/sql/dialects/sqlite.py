"""SQLite, where any column can hold anything, and dates are text."""

import math
from collections.abc import Sequence
from fractions import Fraction

from jaxtree._export import formatting
from jaxtree._export.sql.dialects.standard import Dialect, Operand, numbered_case, quoted
from jaxtree._schema import Column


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
        return quoted(name, "`")

    def character(self, special: str) -> str:
        return f"char({ord(special)})"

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

    def day(self, text: str) -> str:
        return f"'{text}'"

    def moment(self, column: Column, microseconds: float) -> str:
        seconds, _, fraction = formatting.moment(microseconds).partition(".")
        return f"'{seconds}.{fraction:0<6}'"

    def duration(self, column: Column, microseconds: float) -> str:
        raise ValueError(
            f"SQLite has no type for the durations in column {column.name!r}. "
            "Convert that column to a number, such as seconds, and fit again."
        )

    def as_number(self, name: str) -> Operand:
        return _parsed(f"CAST({name} AS REAL) / {_is_number(name)}")

    def as_double(self, number: str) -> str:
        return number

    def as_integer(self, name: str) -> Operand:
        return _parsed(f"CAST({name} AS NUMERIC) / {_is_number(name)}")

    def as_boolean(self, name: str) -> Operand:
        return self.as_integer(name)

    def as_text(self, name: str, padded: bool) -> str:
        return f"CAST({name} AS TEXT) COLLATE BINARY"

    def as_day(self, name: str) -> Operand:
        return _parsed(f"date(substr({name}, 1, 10))")

    def as_day_category(self, name: str) -> Operand:
        return _parsed(f"NULLIF(CAST({name} AS TEXT), '')")

    def as_moment(self, column: Column, name: str) -> Operand:
        # Its date functions round to milliseconds, so the fraction is kept from them.
        tail = f"substr({name}, 20)"
        seconds = f"datetime(substr({name}, 1, 19) || ltrim({tail}, '.0123456789'))"
        return Operand(f"({seconds} || substr(printf('%.9f', '0' || {tail}), 2, 7))", seconds)

    def greatest(self, expressions: Sequence[str]) -> str:
        return "max({})".format(",\n".join(expressions))

    def pick(self, number: str, results: Sequence[str]) -> str:
        return numbered_case(f"{number} % {len(results)}", results)


def _parsed(value: str) -> Operand:
    """An operand that is NULL for a cell that it cannot read."""
    return Operand(value, value)


def _is_number(name: str) -> str:
    """1 or 0, so that a division by it leaves a number as it is and makes other text NULL.

    Any column can hold text, such as the '' or 'NA' of an imported file, which a cast reads as 0.
    The comparison converts text only if all of it is a number.
    """
    return f"(CAST({name} AS NUMERIC) = {name})"
