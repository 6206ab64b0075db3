"""The tree as one SQL expression.

Parsers limit nesting, so each split passes its bushiest branch on to the next WHEN of the same
CASE. Nesting then grows with the logarithm of the number of leaves, whatever the depth.
"""

import math
from collections.abc import Callable
from typing import Annotated

import numpy as np

from jaxtree._export import words
from jaxtree._export.conditions import Condition, Subset, exits
from jaxtree._export.dialects import DIALECTS, Dialect
from jaxtree._schema import Column
from jaxtree._tree import BLEND, Tree
from jaxtree._typing import Host

OUTPUTS = ("prediction", "probability", "node")
# Characters of class labels that an error message lists: about a line.
LISTED_CLASSES = 80


def to_sql(tree: Tree, dialect_name: str, output: str, class_label: object) -> str:
    if dialect_name not in DIALECTS:
        raise ValueError(f"dialect must be one of {tuple(DIALECTS)}, not {dialect_name!r}.")
    if output not in OUTPUTS:
        raise ValueError(f"output must be one of {OUTPUTS}, not {output!r}.")
    if class_label is not None and output != "probability":
        raise ValueError('class_label applies only to output="probability".')
    dialect = DIALECTS[dialect_name]

    if output == "node":
        return _expression(tree, dialect, str)
    if output == "prediction" and tree._classes is not None:
        labels = [dialect.constant(label) for label in tree._classes[0].tolist()]
        best = tree._best_class(tree.value[:, 0])
        return _expression(tree, dialect, lambda node: labels[best[node]])
    values = tree.value[:, 0, _class_index(tree, class_label) if output == "probability" else 0]
    return dialect.real_result(
        _expression(tree, dialect, lambda node: dialect.real(values.item(node)))
    )


def _class_index(tree: Tree, class_label: object) -> int:
    if tree._classes is None:
        raise ValueError('A regression tree has no probabilities; use output="prediction".')
    labels = tree._classes[0].tolist()
    if class_label not in labels:
        known = words.listing([repr(label) for label in labels], LISTED_CLASSES)
        raise ValueError(
            f'output="probability" needs a class_label among {known}; got {class_label!r}.'
        )
    return labels.index(class_label)


def _expression(tree: Tree, dialect: Dialect, result: Callable[[int], str]) -> str:
    nesting = _nesting(tree)
    if dialect.max_nesting is not None and nesting[0] > dialect.max_nesting:
        raise ValueError(
            f"This tree is too deep for {dialect.title}: it needs {nesting[0]} nested CASE "
            f"expressions, and the limit is {dialect.max_nesting}. Prune it, fit it with "
            f"max_depth={dialect.max_nesting}, or use another dialect."
        )
    operands = _operands(tree, dialect)

    def case(node: int, indent: str) -> list[str | tuple[int, str]]:
        """The pieces of one CASE: text, and the subtrees still to be written."""
        pieces: list[str | tuple[int, str]] = ["CASE"]
        when, split = f"\n{indent}  WHEN", -1
        while node != split and not tree._is_leaf[node]:
            split, ways, operand = node, exits(tree, node), operands[tree.feature[node]]
            if tree._missing_branch[split] == BLEND:
                pieces.append(f"{when} {operand} IS NULL THEN NULL")
            node = max(reversed(ways), key=lambda way: nesting[way.node] * (way.node != split)).node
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


def _nesting(tree: Tree) -> Annotated[Host, "nodes"]:
    """How many CASE expressions nest in each subtree: its Strahler number, from 0 at a leaf."""
    nesting = np.zeros(tree.node_count, np.intp)
    for nodes in reversed(tree._levels[1:]):
        parents = tree._parent[nodes]
        np.maximum.at(nesting, parents, nesting[nodes])
        deepest, counts = np.unique(parents[nesting[nodes] == nesting[parents]], return_counts=True)
        nesting[deepest] += counts > 1
    return nesting


def _operands(tree: Tree, dialect: Dialect) -> dict[int, str]:
    """The SQL for the value of each column that the tree tests."""
    columns = tree._schema.columns
    alike: dict[bytes, list[str]] = {}
    for column in columns:
        alike.setdefault(dialect.identity(column.name), []).append(column.name)

    def operand(column: Column) -> str:
        if len(names := alike[dialect.identity(column.name)]) > 1:
            raise ValueError(
                f"{dialect.title} cannot tell the columns {names} apart. Rename one and fit again."
            )
        is_category = column.kind == "category"
        return dialect.category_operand(column) if is_category else dialect.operand(column)

    return {f: operand(columns[f]) for f in np.unique(tree.feature[~tree._is_leaf]).tolist()}


def _test(condition: Condition, operand: str, dialect: Dialect) -> str:
    """True for the rows that meet a split's own condition; false or NULL for the others."""
    column = condition.column
    if not condition.admits_values:
        return f"{operand} IS NULL"
    if isinstance(condition, Subset):
        values = (column.categories[code] for code in sorted(condition.codes))
        listed = ", ".join(dialect.constant(int(v) if isinstance(v, bool) else v) for v in values)
        test = f"{'NOT IN' if condition.negated else 'IN'} ({listed})" if listed else "IS NOT NULL"
    elif condition.lower is not None:
        test = f"> {dialect.threshold(column, condition.lower)}"
    elif condition.upper < math.inf:
        test = f"<= {dialect.threshold(column, condition.upper)}"
    else:
        test = "IS NOT NULL"
    return f"{operand} {test} OR {operand} IS NULL" if condition.missing else f"{operand} {test}"
