"""MySQL 8 and MariaDB, in any `sql_mode`.

The mode decides what `"`, `||`, a backslash and, in MariaDB, `''` mean, so none of them is used.
"""

import math
import re
from collections.abc import Sequence

from jaxtree._export import formatting
from jaxtree._export.sql.dialects.standard import Dialect, Operand, numbered_case
from jaxtree._schema import Column

SECOND = 1_000_000


class MySQL(Dialect):
    title = "MySQL"
    has_nan = False
    name_quote = "`"
    special = re.compile(rf"\\|{formatting.UNPRINTABLE.pattern}")
    integer_type = "SIGNED"
    NAME_LENGTH = 64
    # The ranges of TIMESTAMP and TIME, in seconds.
    LAST_TIMESTAMP = 2**31 - 1
    LONGEST_TIME = 839 * 3600 - 1

    def identifier(self, name: str) -> str:
        if len(name) > self.NAME_LENGTH or re.search(r"\s\Z|[^\0-\uffff]", name, re.ASCII):
            raise ValueError(
                f"MySQL cannot name a column {name!r}: a name has at most {self.NAME_LENGTH} "
                "characters, no emoji, and no space at its end. Rename it, with feature_names."
            )
        return super().identifier(name)

    def identity(self, name: str) -> bytes:
        return name.lower().encode()

    def text(self, value: str) -> str:
        if value and not self.special.search(value):
            return self.literal(value)
        return f"CAST({_joined(self.pieces(value))} AS CHAR)"

    def character(self, special: str) -> str:
        return f"X'{special.encode().hex().upper()}'"

    def real(self, value: float) -> str:
        if math.isinf(value):
            raise ValueError("MySQL has no infinity. Replace that label and fit again.")
        return super().real(value)

    def moment(self, column: Column, microseconds: float) -> str:
        if not column.time_zone:
            return super().moment(column, microseconds)
        seconds, fraction = divmod(math.floor(microseconds), SECOND)
        utc = f"{formatting.moment(microseconds)} UTC"
        if not 0 <= seconds <= self.LAST_TIMESTAMP:
            raise ValueError(
                f"MySQL's TIMESTAMP runs from 1970 to 2038, and column {column.name!r} is split "
                f"at {utc}. Drop that column's time zone, fit again, and store it as DATETIME."
            )
        return f"{seconds}{_decimals(fraction)} /* {utc} */"

    def duration(self, column: Column, microseconds: float) -> str:
        length = abs(math.floor(microseconds))
        if length > self.LONGEST_TIME * SECOND:
            raise ValueError(
                f"MySQL's TIME ends before 839 hours, and column {column.name!r} is split beyond "
                "that. Convert that column to a number, such as seconds, and fit again."
            )
        seconds, fraction = divmod(length, SECOND)
        clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        return f"TIME '{'-' * (microseconds < 0)}{clock}{_decimals(fraction)}'"

    def as_boolean(self, name: str) -> Operand:
        return Operand(name, name)

    def as_text(self, name: str, padded: bool) -> str:
        # Even utf8mb4_bin ignores trailing spaces, and the two servers share no collation that
        # does not.
        return f"CAST(CONVERT({name} USING utf8mb4) AS BINARY)"

    def as_day(self, name: str) -> Operand:
        return Operand(f"DATE{_valid(name)}", _valid(name))

    def as_day_category(self, name: str) -> Operand:
        return Operand(_valid(name), _valid(name))

    def as_moment(self, column: Column, name: str) -> Operand:
        # A TIMESTAMP compares by the session's clock, which repeats an hour in autumn.
        value = f"NULLIF(UNIX_TIMESTAMP({name}), 0)" if column.time_zone else _valid(name)
        return Operand(value, value)

    def compare_number(self, x: Operand, operator: str, threshold: float) -> str:
        if threshold == -math.inf:
            return f"{x.nullable} IS NOT NULL" if operator == ">" else "FALSE"
        # Beside a BIGINT, a whole constant is turned into one and compared exactly.
        value = self.as_double(x.value) if abs(threshold) >= 2**53 else x.value
        return f"{value} {operator} {self.real(threshold)}"

    def categories(self, values: Sequence[object], among: Sequence[object]) -> list[str]:
        return super().categories([v for v in values if v not in (math.inf, -math.inf)], among)

    def category(self, value: object) -> str:
        if not isinstance(value, str):
            return super().category(value)
        # With an introducer, the bytes are not converted to the connection's character set.
        pieces = self.pieces(value)
        return _joined([piece if piece.isascii() else f"_utf8mb4{piece}" for piece in pieces])

    def pick(self, number: str, results: Sequence[str]) -> str:
        return numbered_case(f"MOD({number}, {len(results)})", results)


def _joined(pieces: list[str]) -> str:
    if len(pieces) > 1:
        return f"CONCAT({', '.join(pieces)})"
    return pieces[0] if pieces else "X''"


def _decimals(microseconds: int) -> str:
    return f".{microseconds:06}".rstrip(".0") if microseconds else ""


def _valid(name: str) -> str:
    """Arithmetic makes NULL of a zero date, such as 0000-00-00, which stands for a missing one."""
    return f"({name} + INTERVAL 0 DAY)"
