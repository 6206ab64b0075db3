"""The fitted tree: flat arrays, numbered depth-first."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped, UInt8

from jaxtree._ragged import ranges, starts
from jaxtree._schema import Schema

# scikit-learn's marks: no child, and no feature or threshold.
NO_CHILD = -1
UNDEFINED = -2
# In place of a branch: the row goes no further and is predicted as this node.
STOP = -1
# In place of a branch: the row goes down every branch, in proportion to training weight.
BLEND = -2
# C4.5 takes numbers this close for equal.
C45_EPSILON = 1e-6
# Expected costs this close, relatively, differ only by the rounding of the shares.
COST_TIE = 1e-12

# What a leaf holds in the fields that describe a split.
LEAF = {
    "feature": UNDEFINED,
    "threshold": UNDEFINED,
    "_missing_branch": STOP,
    "_unseen_branch": STOP,
}
STATISTICS = ("n_node_samples", "weighted_n_node_samples", "impurity", "value", "_raw", "_counts")


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """A node's branches are its children in order of their numbers.

    At a numeric split, `x <= threshold` takes branch 0; a threshold of infinity asks only whether
    the value is missing. At a categorical split, a listed category takes its listed branch.
    """

    _schema: Schema
    # The labels of each output; None for regression.
    _classes: tuple[Shaped[np.ndarray, "classes"], ...] | None
    # What `impurity` measures: "gini", "entropy" (bits), "squared_error", "poisson" or
    # "absolute_error". Under the last, a node's mean below stands for its weighted median.
    _impurity_name: str
    # Categorical splits have one branch per category.
    _multiway: bool
    # Grown by C4.5. Ask `_blends`, `_class_tolerance` or `_cuts_at_values` for what follows.
    _c45: bool

    # -1 at the root, else a smaller number.
    _parent: Int[np.ndarray, "nodes"]
    feature: Int[np.ndarray, "nodes"]
    # NaN at a categorical split.
    threshold: Float[np.ndarray, "nodes"]
    # A branch, STOP or BLEND.
    _missing_branch: Int[np.ndarray, "nodes"]
    # A branch or STOP, for the categories that are not listed.
    _unseen_branch: Int[np.ndarray, "nodes"]
    # The categories that each split saw in training, sorted by (node, code).
    _category_node: Int[np.ndarray, "listed"]
    _category_code: Int[np.ndarray, "listed"]
    _category_branch: Int[np.ndarray, "listed"]

    # Rows of positive weight; under C4.5, also those that arrive in part.
    n_node_samples: Int[np.ndarray, "nodes"]
    weighted_n_node_samples: Float[np.ndarray, "nodes"]
    # Per unit of weight, averaged over the outputs.
    impurity: Float[np.ndarray, "nodes"]
    # Class shares, or the mean on a last axis of one; clipped by monotonic constraints.
    value: Float[np.ndarray, "nodes outputs classes"]
    # Class weights, or the mean; never clipped.
    _raw: Float[np.ndarray, "nodes outputs classes"]
    # Rows by class, free of weights; for regression the last axis is empty.
    _counts: Int[np.ndarray, "nodes outputs classes"]
    # Whether a training row of the split lacked its column's value; False at a leaf. None for a
    # model of format version 1, which did not record it.
    _saw_missing: Bool[np.ndarray, "nodes"] | None
    # By true and predicted class, for one output; None counts every error alike. The statistics
    # above are free of them.
    _costs: Float[np.ndarray, "classes classes"] | None = None
    # Of an edited tree: the monotonic signs under which its leaves' values are the isotonic fit.
    _isotonic_signs: Int[np.ndarray, "features"] | None = None

    @property
    def node_count(self) -> int:
        return len(self._parent)

    @property
    def capacity(self) -> int:
        """The nodes that the arrays have room for, as in scikit-learn: here, exactly all."""
        return self.node_count

    @property
    def max_depth(self) -> int:
        return len(self._levels) - 1

    @property
    def n_leaves(self) -> int:
        return int(self._is_leaf.sum())

    @property
    def n_features(self) -> int:
        return len(self._schema.columns)

    @property
    def n_outputs(self) -> int:
        return self.value.shape[1]

    @property
    def n_classes(self) -> Int[np.ndarray, "outputs"]:
        if self._classes is None:
            return np.ones(self.n_outputs, np.intp)
        return np.array([len(labels) for labels in self._classes], np.intp)

    @cached_property
    def children_left(self) -> Int[np.ndarray, "nodes"]:
        return self._binary_child(0)

    @cached_property
    def children_right(self) -> Int[np.ndarray, "nodes"]:
        return self._binary_child(1)

    @cached_property
    def missing_go_to_left(self) -> UInt8[np.ndarray, "nodes"]:
        self._require_binary()
        return (self._missing_branch == 0).astype(np.uint8)

    def children(self, node: int) -> Int[np.ndarray, "branches"]:
        """The node's children, in branch order."""
        return self._children[self._child_start[node] :][: self._n_children[node]]

    def categories(self, node: int) -> list[list[object]]:
        """The category values that lead to each child; empty unless the split is categorical."""
        feature = self.feature[node]
        if feature < 0 or not self._schema.categorical[feature]:
            return []
        values = self._schema.columns[feature].categories
        listed = slice(*np.searchsorted(self._category_node, [node, node + 1]))
        groups: list[list[object]] = [[] for _ in self.children(node)]
        for code, branch in zip(
            self._category_code[listed], self._category_branch[listed], strict=True
        ):
            groups[branch].append(values[code])
        return groups

    def __repr__(self) -> str:
        return f"<Tree of {self.n_leaves} leaves, depth {self.max_depth}>"

    @property
    def _blends(self) -> bool:
        """Whether a row with a missing value goes down every branch, in parts."""
        return self._c45

    @property
    def _class_tolerance(self) -> float:
        """Class shares this close to the largest tie with it."""
        return C45_EPSILON if self._c45 else 0.0

    @property
    def _cuts_at_values(self) -> bool:
        """Whether a threshold stands for one training value, and not for the middle of two."""
        return self._c45

    @cached_property
    def _is_leaf(self) -> Bool[np.ndarray, "nodes"]:
        return self.feature < 0

    @cached_property
    def _may_stop(self) -> Bool[np.ndarray, "nodes"]:
        """The splits that have no branch for some value."""
        stops_unseen = np.isnan(self.threshold) & (self._unseen_branch == STOP)
        return ~self._is_leaf & ((self._missing_branch == STOP) | stops_unseen)

    @cached_property
    def _n_children(self) -> Int[np.ndarray, "nodes"]:
        return np.bincount(self._parent[1:], minlength=self.node_count)

    @cached_property
    def _child_start(self) -> Int[np.ndarray, "nodes"]:
        """Where each node's children begin in `_children`."""
        return starts(self._n_children)

    @cached_property
    def _children(self) -> Int[np.ndarray, "nodes-1"]:
        return np.argsort(self._parent[1:], kind="stable") + 1

    @cached_property
    def _levels(self) -> list[Int[np.ndarray, "level"]]:
        """The nodes at each depth, siblings adjacent and in branch order."""
        levels, nodes = [], np.zeros(1, np.intp)
        while len(nodes):
            levels.append(nodes)
            nodes = self._children[ranges(self._child_start[nodes], self._n_children[nodes])]
        return levels

    def _best_class(self, shares: Float[np.ndarray, "... classes"]) -> Int[np.ndarray, "..."]:
        """The likeliest class, or that of the least expected cost; the first wins a tie."""
        if self._costs is not None:
            expected = shares @ self._costs
            return np.argmax(expected <= expected.min(-1, keepdims=True) * (1 + COST_TIE), axis=-1)
        if tolerance := self._class_tolerance:
            return np.argmax(shares >= shares.max(-1, keepdims=True) - tolerance, axis=-1)
        return np.argmax(shares, axis=-1)

    def _require_binary(self) -> None:
        if self._n_children.max() > 2:
            raise AttributeError("This tree has multiway splits; use children(node) instead.")

    def _binary_child(self, branch: int) -> Int[np.ndarray, "nodes"]:
        self._require_binary()
        child = np.full(self.node_count, NO_CHILD, np.intp)
        child[~self._is_leaf] = self._children[branch::2]
        return child


def collapse_nodes(tree: Tree, leaves: Bool[np.ndarray, "nodes"]) -> Tree:
    """Make leaves of the marked nodes, drop what lay below them, and number the rest depth-first.

    The input may be numbered in any way that puts a parent before its children.
    """
    is_leaf = tree._is_leaf | leaves
    levels, kept = [], ~is_leaf
    for nodes in tree._levels[1:]:
        alive = kept[tree._parent[nodes]]
        kept[nodes] &= alive
        levels.append(nodes[alive])

    size = np.ones(tree.node_count, np.intp)
    for nodes in reversed(levels):
        np.add.at(size, tree._parent[nodes], size[nodes])
    number = np.zeros(tree.node_count, np.intp)
    order = np.zeros(size[0], np.intp)
    for nodes in levels:
        # A node comes after its parent, and after the subtrees of its earlier siblings.
        parent, before = tree._parent[nodes], starts(size[nodes])
        is_first_sibling = np.diff(parent, prepend=-1) != 0
        before_siblings = np.maximum.accumulate(np.where(is_first_sibling, before, 0))
        number[nodes] = number[parent] + 1 + before - before_siblings
        order[number[nodes]] = nodes

    listed = np.flatnonzero(kept[tree._category_node])
    listed = listed[np.argsort(number[tree._category_node[listed]], kind="stable")]
    fields = {name: getattr(tree, name)[order] for name in (*LEAF, *STATISTICS)}
    for name, blank in LEAF.items():
        fields[name][is_leaf[order]] = blank
    if tree._saw_missing is not None:
        fields["_saw_missing"] = tree._saw_missing[order] & ~is_leaf[order]
    return replace(
        tree,
        _parent=np.concatenate([[-1], number[tree._parent[order[1:]]]]),
        _category_node=number[tree._category_node[listed]],
        _category_code=tree._category_code[listed],
        _category_branch=tree._category_branch[listed],
        **fields,
    )
