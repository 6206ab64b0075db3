"""A split's conditions in SQL, with only those guards that a missing value could get past."""

import math
from collections.abc import Sequence

import numpy as np

from jaxtree._export.conditions import Condition, Interval, Subset
from jaxtree._export.sql.dialects import Dialect, Operand
from jaxtree._export.view import View


class Conditions:
    """Writes the conditions of one tree in one dialect."""

    def __init__(self, view: View, dialect: Dialect) -> None:
        self.view, self.dialect = view, dialect
        self._operands: dict[int, Operand] = {}
        self._alike: dict[bytes, list[str]] = {}
        for column in view.columns:
            self._alike.setdefault(dialect.identity(column.name), []).append(column.name)

    def holds(self, condition: Condition, is_present: bool) -> str:
        """True for the rows that meet a split's own condition; false or NULL for the others.

        `is_present` says that no row with a missing value gets as far as this test.
        """
        feature, column = condition.feature, condition.column
        if not condition.admits_values:
            return self.is_missing(feature) if condition.missing else "FALSE"
        x = self._operand(feature)
        # NaN is the largest number to the database, and on no list.
        if isinstance(condition, Subset):
            passes_nan = condition.negated
            test = self._among(feature, sorted(condition.codes), condition.negated)
        elif column.kind == "ordered":
            passes_nan, test = condition.missing, self._among_levels(condition)
        elif condition.lower is not None:
            passes_nan, test = True, self.dialect.compare(column, x, ">", condition.lower)
        elif condition.upper < math.inf:
            passes_nan, test = False, self.dialect.compare(column, x, "<=", condition.upper)
        else:
            passes_nan, test = True, f"{x.nullable} IS NOT NULL"

        if is_present:
            return test
        if condition.missing:
            return f"{test} OR {f'{x.nullable} IS NULL' if passes_nan else self._is_gap(x)}"
        if passes_nan and x.may_be_nan:
            return f"{test} AND {self.dialect.is_not_nan(x.nullable)}"
        return test

    def is_missing(self, feature: int) -> str:
        column, x = self.view.columns[feature], self._operand(feature)
        if column.kind == "ordered":
            no_level = self._among(feature, range(len(column.levels)), negated=True)
            return f"{no_level} OR {x.nullable} IS NULL"
        return self._is_gap(x)

    def _is_gap(self, x: Operand) -> str:
        is_null = f"{x.nullable} IS NULL"
        return f"{is_null} OR {self.dialect.is_nan(x.nullable)}" if x.may_be_nan else is_null

    def _among_levels(self, condition: Interval) -> str:
        """A value that is no level is missing, so the side that takes those lists the other's."""
        inside = condition.holds(np.arange(len(condition.column.levels), dtype=float))
        listed = np.flatnonzero(inside != condition.missing).tolist()
        return self._among(condition.feature, listed, condition.missing)

    def _among(self, feature: int, codes: Sequence[int], negated: bool) -> str:
        column, x = self.view.columns[feature], self._operand(feature)
        labels = column.categories or column.levels
        values = [labels[code] for code in codes]
        if len(column.codes) > len(labels):
            wanted = set(codes)
            values = [value for value, code in column.codes.items() if code in wanted]
        listed = self.dialect.categories(values, labels)
        if not listed:
            return f"{x.nullable} IS NOT NULL" if negated else "FALSE"
        if len(listed) == 1:
            return f"{x.value} {'<>' if negated else '='} {listed[0]}"
        return f"{x.value} {'NOT IN' if negated else 'IN'} ({', '.join(listed)})"

    def _operand(self, feature: int) -> Operand:
        """Made on first use, so that a column is refused only if the SQL needs it."""
        if feature not in self._operands:
            column = self.view.columns[feature]
            if len(names := self._alike[self.dialect.identity(column.name)]) > 1:
                raise ValueError(
                    f"{self.dialect.title} cannot tell the columns {names} apart. Rename one, "
                    "with feature_names."
                )
            self._operands[feature] = self.dialect.operand(column)
        return self._operands[feature]
