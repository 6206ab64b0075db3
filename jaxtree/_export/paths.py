"""The conditions of a tree: out of each split, and along the path to each node."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from jaxtree._export.conditions import Condition, Interval, Subset
from jaxtree._export.view import View
from jaxtree._tree import STOP, Tree


class Exit(NamedTuple):
    """A way out of a split: to a child, or to the split's own node for rows that stop there."""

    node: int
    condition: Condition


def exits(view: View, node: int) -> list[Exit]:
    """The branches in order, then the stop if there is one. A blended value takes none of them."""
    tree, saw_missing = view.tree, view.saw_missing(node)
    feature, missing = tree.feature.item(node), tree._missing_branch.item(node)
    column, children = view.columns[feature], tree.children(node).tolist()
    by_branch: dict[int, Condition] = {}
    if column.kind == "category":
        unseen = tree._unseen_branch.item(node)
        groups = _codes_by_branch(tree, node, len(children))
        for branch, own in groups.items():
            negated = branch == unseen
            codes = frozenset().union(*groups.values()) - own if negated else own
            by_branch[branch] = Subset(
                feature, column, codes, negated, branch == missing, saw_missing, learned=own
            )
    else:
        threshold = tree.threshold.item(node)
        bounds = {0: (None, threshold), 1: (threshold, math.inf), STOP: (math.inf, math.inf)}
        for branch, (lower, upper) in bounds.items():
            by_branch[branch] = Interval(
                feature, column, lower, upper, branch == missing, saw_missing
            )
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

    def __init__(self, view: View) -> None:
        self.view, self.tree = view, view.tree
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
        return self.reaching(node)

    def reaching(self, node: int) -> tuple[Condition, ...]:
        """The conditions on the rows that get to this node."""
        if node:
            self.exits(self.tree._parent.item(node))
        return self._reaching[node]

    def _read(self, node: int) -> None:
        path, feature = self._reaching[node], self.tree.feature.item(node)
        at = next((i for i, earlier in enumerate(path) if earlier.feature == feature), len(path))
        narrowed = []
        for end, condition in exits(self.view, node):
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
