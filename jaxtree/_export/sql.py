"""The tree as one SQL expression.

Parsers limit nesting, so each split passes its bushiest branch on to the next WHEN of the same
CASE. Nesting then grows with the logarithm of the number of leaves, whatever the depth.
"""

from collections.abc import Callable

import numpy as np
from jaxtyping import Int

from jaxtree._export.dialects import DIALECTS
from jaxtree._export.paths import exits
from jaxtree._export.sql_blend import Blend
from jaxtree._export.sql_conditions import Conditions
from jaxtree._export.view import View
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
    conditions = Conditions(view, dialect)
    if output == "node":
        return _cases(conditions, str, blends=False)

    # The cases give NULL for the rows that blend, and only those pay for the arithmetic.
    blends = tree._blends and tree.node_count > 1
    if output == "prediction" and view.labels is not None:
        labels = [dialect.constant(label) for label in view.labels[0]]
        best = tree._best_class(tree.value[:, 0])
        cases = _cases(conditions, lambda node: labels[best[node]], blends)
        return f"COALESCE({cases},\n{Blend(conditions).prediction(labels)})" if blends else cases
    of_class = view.class_index(class_label) if output == "probability" else 0
    cases = _cases(
        conditions, lambda node: dialect.real(tree.value.item(node, 0, of_class)), blends
    )
    if blends:
        cases = f"COALESCE({cases},\n{Blend(conditions).probability(of_class)})"
    return dialect.real_result(cases)


def _cases(conditions: Conditions, result: Callable[[int], str], blends: bool) -> str:
    """The `result` of the node where a row stops; with `blends`, NULL where it would blend."""
    view, dialect, tree = conditions.view, conditions.dialect, conditions.view.tree
    nesting = _nesting(tree)
    if dialect.max_nesting is not None and nesting[0] > dialect.max_nesting:
        raise ValueError(
            f"This tree is too deep for {dialect.title}: it needs {nesting[0]} nested CASE "
            f"expressions, and the limit is {dialect.max_nesting}. Prune it, fit it with "
            f"max_depth={dialect.max_nesting}, or use another dialect."
        )

    def case(node: int, indent: str) -> list[str | tuple[int, str]]:
        """The pieces of one CASE: text, and the subtrees still to be written."""
        pieces: list[str | tuple[int, str]] = ["CASE"]
        when, split = f"\n{indent}  WHEN", -1
        while node != split and not tree._is_leaf[node]:
            split, feature = node, tree.feature.item(node)
            ways = exits(view, split)
            if tree._missing_branch[split] == BLEND:
                stop = "NULL" if blends else result(split)
                pieces.append(f"{when} {conditions.is_missing(feature)} THEN {stop}")
            # The last of the bushiest ways continues this CASE. A stop nests nothing.
            depths = {end: 0 if end == split else nesting[end] for end, _ in reversed(ways)}
            node = max(depths, key=depths.__getitem__)
            for end, condition in ways:
                if end != node:
                    pieces.append(f"{when} {conditions.holds(condition)} THEN ")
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
