"""The tree as one SQL expression.

Parsers limit nesting, so each split passes its bushiest branch on to the next WHEN of the same
CASE. Nesting then grows with the logarithm of the number of leaves, whatever the depth.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Int

from jaxtree._export.conditions import Condition, Interval, Subset
from jaxtree._export.dialects import DIALECTS, Dialect
from jaxtree._export.paths import exits
from jaxtree._export.view import View
from jaxtree._schema import Column
from jaxtree._tree import BLEND, Tree

OUTPUTS = ("prediction", "probability", "node")


def to_sql(view: View, dialect_name: str, output: str, class_label: object) -> str:
    if dialect_name not in DIALECTS:
        raise ValueError(f"dialect must be one of {tuple(DIALECTS)}, not {dialect_name!r}.")
    if output not in OUTPUTS:
        raise ValueError(f"output must be one of {OUTPUTS}, not {output!r}.")
    if class_label is not None and output != "probability":
        raise ValueError('class_label applies only to output="probability".')
    tree, dialect = view.tree, DIALECTS[dialect_name]

    if output == "node":
        return _expression(view, dialect, str)
    if output == "prediction" and view.labels is not None:
        labels = [dialect.constant(label) for label in view.labels[0]]
        best = tree._best_class(tree.value[:, 0])
        return _expression(view, dialect, lambda node: labels[best[node]])
    values = tree.value[:, 0, view.class_index(class_label) if output == "probability" else 0]
    return dialect.real_result(
        _expression(view, dialect, lambda node: dialect.real(values.item(node)))
    )


def _expression(view: View, dialect: Dialect, result: Callable[[int], str]) -> str:
    tree = view.tree
    nesting = _nesting(tree)
    if dialect.max_nesting is not None and nesting[0] > dialect.max_nesting:
        raise ValueError(
            f"This tree is too deep for {dialect.title}: it needs {nesting[0]} nested CASE "
            f"expressions, and the limit is {dialect.max_nesting}. Prune it, fit it with "
            f"max_depth={dialect.max_nesting}, or use another dialect."
        )
    operands = _operands(view, dialect)

    def case(node: int, indent: str) -> list[str | tuple[int, str]]:
        """The pieces of one CASE: text, and the subtrees still to be written."""
        pieces: list[str | tuple[int, str]] = ["CASE"]
        when, split = f"\n{indent}  WHEN", -1
        while node != split and not tree._is_leaf[node]:
            split, feature = node, tree.feature.item(node)
            ways, operand = exits(view, split), operands[feature]
            if tree._missing_branch[split] == BLEND:
                is_missing = _is_missing(view.columns[feature], operand, dialect)
                pieces.append(f"{when} {is_missing} THEN NULL")
            # The last of the bushiest ways continues this CASE. A stop nests nothing.
            depths = {end: 0 if end == split else nesting[end] for end, _ in reversed(ways)}
            node = max(depths, key=depths.__getitem__)
            for end, condition in ways:
                if end != node:
                    pieces.append(f"{when} {_test(condition, operand, dialect)} THEN ")
                    nested = end != split and not tree._is_leaf[end]
                    pieces.append((end, indent + "  ") if nested else result(end))
        return [*pieces, f"\n{indent}  ELSE {result(node)}\n{indent}END"]

    written: list[str] = []
    pending: list[str | tuple[int, str]] = [result(0) if tree._is_leaf[0] else (0, "")]
    while pending:
        piece = pending.pop()
        if isinstance(piece, str):
            written.append(piece)
        else:
            pending.extend(reversed(case(*piece)))
    return "".join(written)


def _nesting(tree: Tree) -> Int[np.ndarray, "nodes"]:
    """How many CASE expressions nest in each subtree: its Strahler number, from 0 at a leaf."""
    nesting = np.zeros(tree.node_count, np.intp)
    for nodes in reversed(tree._levels[1:]):
        parents = tree._parent[nodes]
        np.maximum.at(nesting, parents, nesting[nodes])
        deepest, counts = np.unique(parents[nesting[nodes] == nesting[parents]], return_counts=True)
        nesting[deepest] += counts > 1
    return nesting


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


def _test(condition: Condition, operand: str, dialect: Dialect) -> str:
    """True for the rows that meet a split's own condition; false or NULL for the others."""
    column = condition.column
    if not condition.admits_values:
        return _is_missing(column, operand, dialect)
    if isinstance(condition, Subset):
        listed = [column.categories[code] for code in sorted(condition.codes)]
        test = _membership(listed, condition.negated, dialect)
    elif column.kind == "ordered":
        test = _among_levels(condition, dialect)
    elif condition.lower is not None:
        test = f"> {dialect.threshold(column, condition.lower)}"
    elif condition.upper < math.inf:
        test = f"<= {dialect.threshold(column, condition.upper)}"
    else:
        test = "IS NOT NULL"
    return f"{operand} {test} OR {operand} IS NULL" if condition.missing else f"{operand} {test}"


def _is_missing(column: Column, operand: str, dialect: Dialect) -> str:
    if column.kind == "ordered":
        return f"{operand} {_membership(column.levels, True, dialect)} OR {operand} IS NULL"
    return f"{operand} IS NULL"


def _among_levels(condition: Interval, dialect: Dialect) -> str:
    """A value that is no level is missing, so the side that takes those lists the other's."""
    levels = condition.column.levels
    inside = condition.holds(np.arange(len(levels), dtype=float))
    listed = [levels[rank] for rank in np.flatnonzero(inside != condition.missing)]
    return _membership(listed, condition.missing, dialect)


def _membership(values: Sequence[object], negated: bool, dialect: Dialect) -> str:
    if not values:
        return "IS NOT NULL" if negated else "IN (NULL)"
    listed = ", ".join(dialect.constant(int(v) if isinstance(v, bool) else v) for v in values)
    return f"{'NOT IN' if negated else 'IN'} ({listed})"
