"""Spark SQL, as Databricks speaks it too, with or without ANSI mode."""

import math
import re
from collections.abc import Sequence

from jaxtree._export import formatting
from jaxtree._export.sql.dialects.standard import Dialect, Operand
from jaxtree._schema import Column


class Spark(Dialect):
    title = "Spark"
    name_quote = "`"
    # How to escape a quote or a backslash depends on the version and on a setting. A dollar sign
    # can begin a variable, which is replaced before the query is parsed.
    special = re.compile(rf"['\\$]|{formatting.UNPRINTABLE.pattern}")

    def identifier(self, name: str) -> str:
        if "${" in name:
            raise ValueError(
                f"Spark would read a variable in the column name {name!r}. Rename it, with "
                "feature_names."
            )
        return super().identifier(name)

    def identity(self, name: str) -> bytes:
        return name.lower().encode()

    def character(self, special: str) -> str:
        # chr takes its argument modulo 256.
        if special.isascii():
            return super().character(special)
        return f"string(X'{special.encode().hex().upper()}')"

    def real(self, value: float) -> str:
        return f"{formatting.number(value)}D" if math.isfinite(value) else super().real(value)

    def moment(self, column: Column, microseconds: float) -> str:
        text = formatting.moment(microseconds)
        return f"TIMESTAMP_LTZ '{text}Z'" if column.time_zone else f"TIMESTAMP_NTZ '{text}'"

    def as_text(self, name: str, padded: bool) -> str:
        # Bytes have no collation. COLLATE would say the same, but only since Spark 4.
        return f"string(binary(string({name})))"

    def as_moment(self, column: Column, name: str) -> Operand:
        return Operand(name if column.time_zone else f"CAST({name} AS TIMESTAMP_NTZ)", name)

    def pick(self, number: str, results: Sequence[str]) -> str:
        return f"array({', '.join(results)})[int(MOD({number}, {len(results)}))]"
