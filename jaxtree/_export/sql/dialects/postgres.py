"""PostgreSQL, where every plain number is a decimal."""

import math

from jaxtree._export import formatting
from jaxtree._export.sql.dialects.standard import Dialect, Operand


class Postgres(Dialect):
    title = "PostgreSQL"
    double_type = "DOUBLE PRECISION"
    # It cuts longer names short, in silence.
    NAME_BYTES = 63

    def identity(self, name: str) -> bytes:
        return name.encode()[: self.NAME_BYTES]

    def literal(self, text: str) -> str:
        # In a plain literal, the meaning of a backslash depends on a server setting.
        plain = super().literal(text)
        return "E" + plain.replace("\\", "\\\\") if "\\" in text else plain

    def real(self, value: float) -> str:
        return formatting.number(value) if math.isfinite(value) else super().real(value)

    def real_result(self, expression: str) -> str:
        return self.as_double(expression)

    def as_text(self, name: str, padded: bool) -> str:
        # A cast drops the padding of CHAR(n), which a driver keeps.
        if padded:
            return f'CASE WHEN {name} IS NOT NULL THEN concat({name}) END COLLATE "C"'
        return super().as_text(name, padded)

    def compare_number(self, x: Operand, operator: str, threshold: float) -> str:
        test = super().compare_number(x, operator, threshold)
        return f"{test}::float8" if math.isfinite(threshold) else test

    def is_nan(self, name: str) -> str:
        return f"{name} = 'NaN'::float8"

    def is_not_nan(self, name: str) -> str:
        return f"{name} <> 'NaN'::float8"
