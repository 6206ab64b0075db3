"""The tree as if-then rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, overload

import numpy as np

from jaxtree._data.table import encode_table
from jaxtree._export import words
from jaxtree._export.conditions import Condition, Paths
from jaxtree._predict.route import destinations
from jaxtree._tree import STOP, Tree
from jaxtree._typing import Host

# A notebook echoes the last value of a cell; this many rules fill a screen.
ECHOED_RULES = 30


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Rule:
    """The rows that end at one node, and what the tree predicts for them."""

    _paths: Paths
    node: int

    @property
    def conditions(self) -> tuple[Condition, ...]:
        """One for each column on the path, in the order that the tree first tests them."""
        return self._paths.ending_at(self.node)

    @property
    def prediction(self) -> Any:
        tree = self._paths.tree
        if tree._classes is None:
            return tree.value.item(self.node, 0, 0)
        return tree._classes[0].item(tree._best_class(tree.value[self.node, 0]))

    @property
    def probability(self) -> float | None:
        """Of the predicted class; None for regression."""
        tree = self._paths.tree
        shares = tree.value[self.node, 0]
        return None if tree._classes is None else shares.item(tree._best_class(shares))

    @property
    def n_rows(self) -> int:
        """Training rows, free of weights. None of them stops at a split."""
        tree = self._paths.tree
        return tree.n_node_samples.item(self.node) if tree._is_leaf[self.node] else 0

    @property
    def class_counts(self) -> dict[Any, int] | None:
        """`n_rows` by class; None for regression."""
        tree = self._paths.tree
        if tree._classes is None:
            return None
        counts = tree._counts[self.node, 0] * tree._is_leaf[self.node]
        return dict(zip(tree._classes[0].tolist(), counts.tolist(), strict=True))

    def matches(self, X: Any) -> Annotated[Host, "rows"]:
        """Whether each row of `X` meets every condition."""
        matrix = np.asarray(encode_table(X, self._paths.tree._schema))
        met = np.ones(len(matrix), bool)
        for condition in self.conditions:
            met &= condition.holds(matrix[:, condition.feature])
        return met

    def _premise(self) -> str:
        texts = [str(condition) for condition in self.conditions]
        if len(texts) > 1:
            texts = [f"({t})" if t.endswith((" or missing", " or unseen")) else t for t in texts]
        return " and ".join(texts) or "true"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Rule):
            return NotImplemented
        return self._paths.tree is other._paths.tree and self.node == other.node

    def __hash__(self) -> int:
        return hash(self.node)

    def __repr__(self) -> str:
        outcome = words.prediction(self._paths.tree, self.node)
        return f"if {self._premise()} then {outcome} [node {self.node}, {words.rows(self.n_rows)}]"


class Rules(Sequence[Rule]):
    """A tree's rules in order of their nodes: mutually exclusive and complete."""

    def __init__(self, paths: Paths, nodes: list[int]) -> None:
        self._paths = paths
        self._nodes = nodes

    def __len__(self) -> int:
        return len(self._nodes)

    @overload
    def __getitem__(self, index: int) -> Rule: ...
    @overload
    def __getitem__(self, index: slice) -> "Rules": ...
    def __getitem__(self, index: int | slice) -> "Rule | Rules":
        if isinstance(index, slice):
            return Rules(self._paths, self._nodes[index])
        return Rule(self._paths, self._nodes[index])

    def __iter__(self) -> Iterator[Rule]:
        return (Rule(self._paths, node) for node in self._nodes)

    def to_dict(self) -> dict[str, list[Any]]:
        """Equal-length columns, one row per rule, ready for a data frame."""
        table: dict[str, list[Any]] = {
            "node": list(self._nodes),
            "conditions": [rule._premise() for rule in self],
            "prediction": [rule.prediction for rule in self],
            "n_rows": [rule.n_rows for rule in self],
        }
        if (classes := self._paths.tree._classes) is not None:
            table["probability"] = [rule.probability for rule in self]
            counts = [rule.class_counts or {} for rule in self]
            for label in classes[0].tolist():
                table[f"count_{label}"] = [by_class[label] for by_class in counts]
        return table

    def __str__(self) -> str:
        return "\n".join(map(str, self))

    def __repr__(self) -> str:
        hidden = len(self) - ECHOED_RULES
        return f"{self[:ECHOED_RULES]}\n... {hidden:,} more" if hidden > 0 else str(self)


def rules(tree: Tree) -> Rules:
    """One rule for each leaf, and one for each split at which a row can stop."""
    paths, ends = Paths(tree), tree._is_leaf.copy()
    stops = (tree._missing_branch == STOP) | (
        np.isnan(tree.threshold) & (tree._unseen_branch == STOP)
    )
    for node in np.flatnonzero(stops & ~ends).tolist():
        ends[node] = paths.exits(node)[-1].node == node
    return Rules(paths, np.flatnonzero(ends).tolist())


def explain(tree: Tree, X: Any) -> list[list[tuple[Rule, float]]]:
    """Each row's rules with their weights, the heaviest first."""
    matrix, paths = np.asarray(encode_table(X, tree._schema)), Paths(tree)
    row, node, weight = destinations(tree, matrix)
    order = np.argsort(-weight, kind="stable")
    explained: list[list[tuple[Rule, float]]] = [[] for _ in range(len(matrix))]
    for i, end, part in zip(*(array[order].tolist() for array in (row, node, weight)), strict=True):
        explained[i].append((Rule(paths, end), part))
    return explained
