"""A split's conditions in SQL."""

import math
from collections.abc import Sequence

import numpy as np

from jaxtree._export.conditions import Condition, Interval, Subset
from jaxtree._export.dialects import Dialect
from jaxtree._export.view import View
from jaxtree._schema import Column


class Conditions:
    """Writes the conditions of one tree in one dialect."""

    def __init__(self, view: View, dialect: Dialect) -> None:
        self.view, self.dialect = view, dialect
        self._operands = _operands(view, dialect)

    def holds(self, condition: Condition) -> str:
        """True for the rows that meet a split's own condition; false or NULL for the others."""
        column, dialect = condition.column, self.dialect
        if not condition.admits_values:
            return self.is_missing(condition.feature)
        if isinstance(condition, Subset):
            test = self._among(column, sorted(condition.codes), condition.negated)
        elif column.kind == "ordered":
            test = self._among_levels(condition)
        elif condition.lower is not None:
            test = f"> {dialect.threshold(column, condition.lower)}"
        elif condition.upper < math.inf:
            test = f"<= {dialect.threshold(column, condition.upper)}"
        else:
            test = "IS NOT NULL"
        x = self._operands[condition.feature]
        return f"{x} {test} OR {x} IS NULL" if condition.missing else f"{x} {test}"

    def is_missing(self, feature: int) -> str:
        column, x = self.view.columns[feature], self._operands[feature]
        if column.kind == "ordered":
            return f"{x} {self._among(column, range(len(column.levels)), True)} OR {x} IS NULL"
        return f"{x} IS NULL"

    def _among_levels(self, condition: Interval) -> str:
        """A value that is no level is missing, so the side that takes those lists the other's."""
        inside = condition.holds(np.arange(len(condition.column.levels), dtype=float))
        listed = np.flatnonzero(inside != condition.missing).tolist()
        return self._among(condition.column, listed, condition.missing)

    def _among(self, column: Column, codes: Sequence[int], negated: bool) -> str:
        if not codes:
            return "IS NOT NULL" if negated else "IN (NULL)"
        labels = column.categories or column.levels
        values = [labels[code] for code in codes]
        if len(column.codes) > len(labels):
            wanted = set(codes)
            values = [value for value, code in column.codes.items() if code in wanted]
        listed = ", ".join(self.dialect.categories(values, labels))
        return f"{'NOT IN' if negated else 'IN'} ({listed})"


def _operands(view: View, dialect: Dialect) -> dict[int, str]:
    """The SQL for the value of each column that the tree tests."""
    tree, columns = view.tree, view.columns
    alike: dict[bytes, list[str]] = {}
    for column in columns:
        alike.setdefault(dialect.identity(column.name), []).append(column.name)

    def operand(column: Column) -> str:
        if len(names := alike[dialect.identity(column.name)]) > 1:
            raise ValueError(
                f"{dialect.title} cannot tell the columns {names} apart. Rename one, with "
                "feature_names."
            )
        if labels := column.categories or column.levels:
            return dialect.label_operand(column.name, labels)
        return dialect.operand(column)

    return {f: operand(columns[f]) for f in np.unique(tree.feature[~tree._is_leaf]).tolist()}
