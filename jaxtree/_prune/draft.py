"""A C4.5 tree that can be changed in place, as subtree raising needs."""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Integer

from jaxtree._ragged import ranges
from jaxtree._tree import BLEND, STOP, UNDEFINED, Tree, cut

# A leaf without rows, which stands for every branch that a split does not have yet.
EMPTY = -1
SPLIT_FIELDS = ("feature", "threshold", "first", "fan", "saw_missing")
FIELDS = (
    *SPLIT_FIELDS,
    *("code", "weights", "complete_weights", "counts", "charge", "complete_charge"),
)


class Draft:
    """Node 0 is the root, and siblings are adjacent. Only the root starts with statistics.

    A row is *complete* if it has a value in every column that the tree tests.
    """

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._used = tree.node_count
        order = np.concatenate(tree._levels)
        code = np.zeros(tree.node_count, np.intp)
        code[tree._children] = ranges(np.zeros_like(code), tree._n_children)
        listed = tree._children[tree._child_start[tree._category_node] + tree._category_branch]
        code[listed] = tree._category_code

        self.feature = tree.feature[order].astype(np.intp)
        self.threshold = tree.threshold[order]
        self.saw_missing = np.zeros(tree.node_count, bool)
        # A node's children are `fan` nodes from `first` on.
        self.fan = tree._n_children[order]
        self.first = 1 + self.fan.cumsum() - self.fan
        # The category that leads to the node, or its side of a threshold.
        self.code = code[order]

        shape = tree.node_count, tree.value.shape[-1]
        self.weights, self.complete_weights = np.zeros(shape), np.zeros(shape)
        self.counts = np.zeros(shape, tree._counts.dtype)
        self.weights[0], self.counts[0] = tree._raw[0, 0], tree._counts[0, 0]
        # The errors that the subtree is charged, and would be for its complete rows alone.
        self.charge, self.complete_charge = np.zeros(shape[0]), np.zeros(shape[0])
        self._reserve(0)

    def splits(self, nodes: Integer[np.ndarray, "n"]) -> Bool[np.ndarray, "n"]:
        return self.fan[nodes] > 0

    def lift(self, children: Integer[np.ndarray, "n"], parents: Integer[np.ndarray, "n"]) -> None:
        """Give each parent the subtree of its child."""
        for name in SPLIT_FIELDS:
            field = getattr(self, name)
            field[parents] = field[children]

    def rebuild(
        self,
        nodes: Integer[np.ndarray, "n"],
        first: Integer[np.ndarray, "n"],
        children: Integer[np.ndarray, "children"],
        codes: Integer[np.ndarray, "children"],
    ) -> Integer[np.ndarray, "children"]:
        """Give the nodes copies of these children, each from its `first` on; return the copies."""
        self._reserve(len(children))
        copies = self._used + np.arange(len(children))
        for name in FIELDS:
            field = getattr(self, name)
            field[copies] = field[children]
        self.code[copies] = codes
        self.first[nodes], self.fan[nodes] = copies[first], np.diff(first, append=len(children))
        self._used += len(children)
        return copies

    def finish(self) -> Tree:
        """The tree as it now stands, without the branches that no row reaches."""
        order, parent = self._walk()
        fan = np.bincount(parent[1:], minlength=len(order))
        split, weights = fan > 0, self.weights[order]
        weight = weights.sum(-1)
        value = weights / weight[:, None]
        branch = ranges(np.zeros_like(fan), fan)
        listed = np.isnan(self.threshold[order])[parent[1:]]
        tree = replace(
            self._tree,
            _parent=parent,
            feature=np.where(split, self.feature[order], UNDEFINED),
            threshold=self.threshold[order],
            _missing_branch=np.full(len(order), BLEND, self._tree._missing_branch.dtype),
            _unseen_branch=np.full(len(order), STOP, self._tree._unseen_branch.dtype),
            _category_node=parent[1:][listed],
            _category_code=self.code[order[1:]][listed],
            _category_branch=branch[listed],
            n_node_samples=self.counts[order].sum(-1),
            weighted_n_node_samples=weight,
            impurity=(value * np.log2(1 / np.where(value > 0, value, 1))).sum(-1),
            value=value[:, None],
            _raw=weights[:, None],
            _counts=self.counts[order, None],
            _saw_missing=self.saw_missing[order],
        )
        return cut(tree, fan < 2)

    def _walk(self) -> tuple[Integer[np.ndarray, "nodes"], Integer[np.ndarray, "nodes"]]:
        """The nodes that hold rows, level by level, and the place of each one's parent."""
        levels, parents, done = [np.zeros(1, np.intp)], [np.full(1, -1)], 0
        while len(nodes := levels[-1]):
            children = ranges(self.first[nodes], self.fan[nodes])
            filled = self.weights[children].any(-1)
            levels.append(children[filled])
            parents.append((done + np.arange(len(nodes))).repeat(self.fan[nodes])[filled])
            done += len(nodes)
        return np.concatenate(levels), np.concatenate(parents)

    def _reserve(self, count: int) -> None:
        """Make room for more nodes, and for EMPTY after them."""
        if self._used + count >= len(self.fan):
            for name in FIELDS:
                field = getattr(self, name)
                wider = np.zeros((2 * (self._used + count), *field.shape[1:]), field.dtype)
                wider[: self._used] = field[: self._used]
                setattr(self, name, wider)
