"""What a row must satisfy to take a branch: the one reading of a split that all exports share."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple

import numpy as np

from jaxtree._export import words
from jaxtree._schema import Column
from jaxtree._tree import STOP, Tree
from jaxtree._typing import Host


@dataclass(frozen=True, repr=False, slots=True)
class Interval:
    """`lower < x <= upper`. No lower bound is None, since -inf is a value like any other."""

    feature: int
    column: Column
    lower: float | None
    upper: float
    # Whether a missing value satisfies the condition.
    missing: bool

    @property
    def admits_values(self) -> bool:
        return self.lower is None or self.lower < self.upper

    def __and__(self, other: "Interval") -> "Interval":
        lower = max((side.lower for side in (self, other) if side.lower is not None), default=None)
        upper, missing = min(self.upper, other.upper), self.missing and other.missing
        return Interval(self.feature, self.column, lower, upper, missing)

    def holds(self, x: Annotated[Host, "rows"]) -> Annotated[Host, "rows"]:
        # NumPy would round the bounds to the column's float32.
        x = x.astype(np.float64)
        inside = x <= self.upper if self.lower is None else (self.lower < x) & (x <= self.upper)
        return inside | (np.isnan(x) & self.missing)

    def phrase(self, subject: str, limit: int | None = None) -> str:
        if not self.admits_values:
            return f"{subject} is missing"
        if self.lower is None and self.upper == math.inf:
            return f"{subject} is not missing"
        if self.column.kind == "boolean":
            text = f"{subject} is {'false' if self.lower is None else 'true'}"
        elif self.lower is None:
            text = f"{subject} <= {words.threshold(self.column, self.upper)}"
        elif self.upper == math.inf:
            text = f"{subject} > {words.threshold(self.column, self.lower)}"
        else:
            lower, upper = (words.threshold(self.column, x) for x in (self.lower, self.upper))
            text = f"{lower} < {subject} <= {upper}"
        return f"{text} or missing" if self.missing else text

    def __repr__(self) -> str:
        return self.phrase(words.name(self.column.name))


@dataclass(frozen=True, repr=False, slots=True)
class Subset:
    """One of these categories; if negated, any other value, even one never seen in training."""

    feature: int
    column: Column
    codes: frozenset[int]
    negated: bool
    missing: bool

    @property
    def admits_values(self) -> bool:
        return self.negated or bool(self.codes)

    def __and__(self, other: "Subset") -> "Subset":
        if self.negated:
            codes = self.codes | other.codes if other.negated else other.codes - self.codes
        else:
            codes = self.codes - other.codes if other.negated else self.codes & other.codes
        negated, missing = self.negated and other.negated, self.missing and other.missing
        return Subset(self.feature, self.column, codes, negated, missing)

    def holds(self, x: Annotated[Host, "rows"]) -> Annotated[Host, "rows"]:
        listed = np.isin(x, list(self.codes), invert=self.negated)
        return np.where(np.isnan(x), self.missing, listed)

    def phrase(self, subject: str, limit: int | None = None) -> str:
        """`limit` is the number of characters after which the list of categories is cut."""
        codes, negated, others = self.codes, self.negated, ["missing"] * self.missing
        known = self.column.categories
        if negated and not codes:
            return f"{subject} is {'anything' if self.missing else 'not missing'}"
        if negated and 2 * len(codes) >= len(known):
            # Naming the categories that are left is no longer, and easier to read.
            codes, negated = frozenset(range(len(known))) - codes, False
            others.insert(0, "unseen")
        if not codes:
            return f"{subject} is {' or '.join(others)}"
        names = [words.category(known[code]) for code in sorted(codes)]
        if len(names) == 1:
            text = f"{subject} {'!=' if negated else '='} {names[0]}"
        else:
            text = f"{subject} {'not in' if negated else 'in'} {{{words.listing(names, limit)}}}"
        return " or ".join([text, *others])

    def __repr__(self) -> str:
        return self.phrase(words.name(self.column.name))


Condition = Interval | Subset


class Exit(NamedTuple):
    """A way out of a split: to a child, or to the split's own node for rows that stop there."""

    node: int
    condition: Condition


def exits(tree: Tree, node: int) -> list[Exit]:
    """The branches in order, then the stop if there is one. A blended value takes none of them."""
    feature, missing = tree.feature.item(node), tree._missing_branch.item(node)
    column, children = tree._schema.columns[feature], tree.children(node).tolist()
    by_branch: dict[int, Condition]
    if column.kind == "category":
        unseen = tree._unseen_branch.item(node)
        groups = _codes_by_branch(tree, node, len(children))
        groups[unseen] = frozenset().union(*(groups[b] for b in groups if b != unseen))
        by_branch = {
            b: Subset(feature, column, codes, b == unseen, b == missing)
            for b, codes in groups.items()
        }
    else:
        threshold = tree.threshold.item(node)
        by_branch = {
            0: Interval(feature, column, None, threshold, missing == 0),
            1: Interval(feature, column, threshold, math.inf, missing == 1),
            STOP: Interval(feature, column, math.inf, math.inf, missing == STOP),
        }
    found = [Exit(child, by_branch[branch]) for branch, child in enumerate(children)]
    return [*found, Exit(node, by_branch[STOP])] if _possible(by_branch[STOP]) else found


def _codes_by_branch(tree: Tree, node: int, n_branches: int) -> dict[int, frozenset[int]]:
    # Keys of another dtype would make NumPy convert the whole array on every call.
    keys = np.array([node, node + 1], tree._category_node.dtype)
    listed = slice(*tree._category_node.searchsorted(keys))
    codes, branches = tree._category_code[listed].tolist(), tree._category_branch[listed].tolist()
    groups: dict[int, list[int]] = {branch: [] for branch in (*range(n_branches), STOP)}
    for code, branch in zip(codes, branches, strict=True):
        groups[branch].append(code)
    return {branch: frozenset(group) for branch, group in groups.items()}


def _possible(condition: Condition) -> bool:
    return condition.missing or condition.admits_values


class Paths:
    """The conditions from the root to any node, merged per column.

    Each split is read once, when first needed, so that a few paths cost little in a large tree
    and all paths cost no more than their length in print.
    """

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._reaching: dict[int, tuple[Condition, ...]] = {0: ()}
        self._stopping: dict[int, tuple[Condition, ...]] = {}
        self._exits: dict[int, list[Exit]] = {}

    def exits(self, node: int) -> list[Exit]:
        """A split's exits, less the categories and missing values that cannot get there."""
        pending, above = [], node
        while above >= 0 and above not in self._exits:
            pending.append(above)
            above = self.tree._parent.item(above)
        for split in reversed(pending):
            self._read(split)
        return self._exits[node]

    def ending_at(self, node: int) -> tuple[Condition, ...]:
        """The conditions on the rows that go no further than this node."""
        if not self.tree._is_leaf[node]:
            self.exits(node)
            return self._stopping[node]
        if node:
            self.exits(self.tree._parent.item(node))
        return self._reaching[node]

    def _read(self, node: int) -> None:
        path, feature = self._reaching[node], self.tree.feature.item(node)
        at = next((i for i, earlier in enumerate(path) if earlier.feature == feature), len(path))
        narrowed = []
        for end, condition in exits(self.tree, node):
            merged: Any = condition
            if at < len(path):
                merged = merged & path[at]
                if isinstance(merged, Subset):
                    condition = merged
                elif condition.missing != merged.missing:
                    condition = replace(condition, missing=False)
            if end != node or _possible(merged):
                paths = self._stopping if end == node else self._reaching
                paths[end] = (*path[:at], merged, *path[at + 1 :])
                narrowed.append(Exit(end, condition))
        self._exits[node] = narrowed
