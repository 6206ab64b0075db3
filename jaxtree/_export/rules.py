"""The tree as if-then rules."""

from collections.abc import Iterator, Sequence
from typing import Any, overload

import numpy as np
from jaxtyping import Bool

from jaxtree._data.hints import Table, Values
from jaxtree._data.jax_arrays import to_host
from jaxtree._data.table import encode_table
from jaxtree._export.conditions import Condition
from jaxtree._export.evaluation import scores_by_node
from jaxtree._export.outcomes import closing_sentences, outcome
from jaxtree._export.paths import Paths
from jaxtree._export.view import View
from jaxtree._predict.route import destinations
from jaxtree._tree import Tree

# A notebook echoes the last value of a cell; this many rules fill a screen.
ECHOED_RULES = 30


class Rule(Sequence[Any]):
    """The rows that end at one node, and what the tree predicts for them.

    Like a named tuple, a rule is also its row of `Rules.to_dict()`, which is how pandas reads it.
    """

    __slots__ = ("_node", "_of_class", "_paths")

    def __init__(self, paths: Paths, node: int, of_class: int | None = None) -> None:
        self._paths, self._node, self._of_class = paths, node, of_class

    @property
    def node(self) -> int:
        """The node's number, as in `apply`."""
        return self._node

    @property
    def conditions(self) -> tuple[Condition, ...]:
        """One for each column on the path, in the order that the tree first tests them."""
        return self._paths.ending_at(self.node)

    @property
    def prediction(self) -> Any:
        """The class, or the number."""
        tree, labels = self._paths.tree, self._paths.view.labels
        if labels is None:
            return tree.value.item(self.node, 0, 0)
        return labels[0][tree._best_class(tree.value[self.node, 0])]

    @property
    def probability(self) -> float | None:
        """Of the rules' `class_label`, or else of the predicted class; None for regression."""
        tree = self._paths.tree
        if tree._classes is None:
            return None
        shares = tree.value[self.node, 0]
        return shares.item(tree._best_class(shares) if self._of_class is None else self._of_class)

    @property
    def n_rows(self) -> int:
        """Training rows, free of weights. None of them stops at a split."""
        return 0 if self._is_stop else self._paths.tree.n_node_samples.item(self.node)

    @property
    def class_counts(self) -> dict[Any, int] | None:
        """`n_rows` by class; None for regression."""
        if (labels := self._paths.view.labels) is None:
            return None
        counts = self._paths.tree._counts[self.node, 0] * (not self._is_stop)
        return dict(zip(labels[0], counts.tolist(), strict=True))

    def matches(self, X: Table) -> Bool[np.ndarray, "rows"]:
        """Whether each row of `X` meets every condition, fallbacks included."""
        matrix = to_host(encode_table(X, self._paths.tree._schema))
        rows, met = np.arange(len(matrix)), np.ones(len(matrix), bool)
        for condition in self.conditions:
            met &= condition.holds(matrix[rows, np.full_like(rows, condition.feature)])
        return met

    @property
    def _is_stop(self) -> bool:
        return not self._paths.tree._is_leaf[self.node]

    def _premise(self, *, full: bool = False) -> str:
        conditions, texts = self.conditions, []
        for condition in conditions:
            phrase = condition.phrase(full=full)
            text = phrase.about(condition.column)
            texts.append(f"({text})" if phrase.alternatives and len(conditions) > 1 else text)
        return " and ".join(texts) or "true"

    @property
    def _fields(self) -> list[str]:
        return _table_columns(self._paths.view)

    def __len__(self) -> int:
        return len(self._fields)

    def __iter__(self) -> Iterator[Any]:
        yield from (self.node, self._premise(full=True), self.prediction, self.n_rows)
        if (counts := self.class_counts) is not None:
            yield from (self.probability, *counts.values())

    def __getitem__(self, index: Any) -> Any:
        return tuple(self)[index]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Rule):
            return NotImplemented
        return self._paths.tree is other._paths.tree and self.node == other.node

    def __hash__(self) -> int:
        return hash(self.node)

    def __repr__(self) -> str:
        said = outcome(self._paths.view, self.node, stop=self._is_stop, of_class=self._of_class)
        return f"if {self._premise()} then {said.prediction} [node {self.node}, {said.rows}]"


class Rules(Sequence[Rule]):
    """A tree's rules, mutually exclusive and complete.

    In print, a closing line stands for the rules of the rows that stop at a split.
    """

    def __init__(self, paths: Paths, nodes: list[int], of_class: int | None = None) -> None:
        self._paths, self._nodes, self._of_class = paths, nodes, of_class

    def __len__(self) -> int:
        return len(self._nodes)

    @overload
    def __getitem__(self, index: int) -> Rule: ...
    @overload
    def __getitem__(self, index: slice) -> "Rules": ...
    def __getitem__(self, index: int | slice) -> "Rule | Rules":
        if isinstance(index, slice):
            return Rules(self._paths, self._nodes[index], self._of_class)
        return Rule(self._paths, self._nodes[index], self._of_class)

    def __iter__(self) -> Iterator[Rule]:
        return (Rule(self._paths, node, self._of_class) for node in self._nodes)

    def to_dict(self) -> dict[str, list[Any]]:
        """Equal-length columns, one row per rule, with the conditions in their full form."""
        table: dict[str, list[Any]] = {name: [] for name in _table_columns(self._paths.view)}
        for rule in self:
            for column, cell in zip(table.values(), rule, strict=True):
                column.append(cell)
        return table

    def evaluate(
        self, X: Table, y: Values, sample_weight: Values | None = None
    ) -> dict[str, list[Any]]:
        """How each rule does on these rows, as equal-length columns ready for a data frame.

        They are `node`, `conditions` and `prediction`, as in `to_dict`, and `n_rows`; then
        `accuracy`, the `share` of `class_label` if there is one, and `mean_cost` under costs; or,
        for regression, `mean`, `mean_absolute_error`, `mean_squared_error`, `quantile_10` and
        `quantile_90`. A rule that no row reaches scores NaN.

        A rule's figure is its `share`, or else its `accuracy` or `mean`. `training` is that
        figure in training, `lower` and `upper` are its 95% limits now (Wilson's or Student's),
        and `lift` is its ratio to that of all these rows. `training_row_share` and `row_share`
        are the rule's share of the rows then and now, and `psi` its term of the population
        stability index, in which an empty rule counts half a row.
        """
        scores = scores_by_node(self._paths.tree, X, y, self._of_class, sample_weight)
        return {
            "node": list(self._nodes),
            "conditions": [rule._premise(full=True) for rule in self],
            "prediction": [rule.prediction for rule in self],
            **{name: by_node[self._nodes].tolist() for name, by_node in scores.items()},
        }

    def __str__(self) -> str:
        return self._printed(len(self))

    def __repr__(self) -> str:
        return self._printed(ECHOED_RULES)

    def _printed(self, limit: int) -> str:
        view = self._paths.view
        printed = [rule for rule in self if view.full or not rule._is_stop]
        lines = [str(rule) for rule in printed[:limit]]
        if len(printed) > limit:
            lines.append(f"... {len(printed) - limit:,} more")
        if closing := closing_sentences(view):
            lines.append(" ".join(closing))
        return "\n".join(lines)


def _table_columns(view: View) -> list[str]:
    names = ["node", "conditions", "prediction", "n_rows"]
    if view.labels is None:
        return names
    return [*names, "probability", *(f"count_{label}" for label in view.labels[0])]


def rules(view: View, class_label: object = None) -> Rules:
    """One rule for each leaf, and one for each split at which a row can stop."""
    tree, paths = view.tree, Paths(view)
    ends = tree._is_leaf.copy()
    for node in np.flatnonzero(tree._may_stop).tolist():
        ends[node] = paths.exits(node)[-1].node == node
    nodes = np.flatnonzero(ends)
    if class_label is None:
        return Rules(paths, nodes.tolist())
    of_class = view.class_index(class_label)
    highest_first = np.argsort(-tree.value[nodes, 0, of_class], kind="stable")
    return Rules(paths, nodes[highest_first].tolist(), of_class)


def explain(tree: Tree, X: Any) -> list[list[tuple[Rule, float]]]:
    """Each row's rules with their weights, the heaviest first."""
    matrix, paths = to_host(encode_table(X, tree._schema)), Paths(View.of(tree))
    row, node, weight = destinations(tree, matrix)
    order = np.argsort(-weight, kind="stable")
    explained: list[list[tuple[Rule, float]]] = [[] for _ in range(len(matrix))]
    for i, end, part in zip(*(array[order].tolist() for array in (row, node, weight)), strict=True):
        explained[i].append((Rule(paths, end), part))
    return explained
