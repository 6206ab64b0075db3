"""Which leaves must not predict more than which, under monotonic constraints.

A leaf is a box, with one range for each column. Two leaves are ordered if a row can pass from one
to the other by a change in a constrained column alone.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float64, Int, Shaped

from jaxtree import _ragged
from jaxtree._edit.splits import Split
from jaxtree._tree import Tree

# Pairs can grow as the square of the leaves. The isotonic fit of this many takes some seconds.
MOST_PAIRS = 200_000


class Ranges(NamedTuple):
    """The values of one column that can reach each node."""

    # Numbers in (lower, upper].
    lower: Float64[np.ndarray, "nodes"]
    upper: Float64[np.ndarray, "nodes"]
    # Python integers with a bit for missing, one for unseen, and then one for each category.
    others: Shaped[np.ndarray, "nodes"]

    def overlap(
        self, a: Int[np.ndarray, "pairs"], b: Int[np.ndarray, "pairs"]
    ) -> Bool[np.ndarray, "pairs"]:
        lower, upper, others = self
        meet = np.maximum(lower[a], lower[b]) < np.minimum(upper[a], upper[b])
        meet[~meet] = (others[a[~meet]] & others[b[~meet]]) != 0
        return meet

    def adjoin(
        self, a: Int[np.ndarray, "pairs"], b: Int[np.ndarray, "pairs"]
    ) -> Bool[np.ndarray, "pairs"]:
        """Whether both hold numbers, and those of `b` begin where those of `a` end."""
        lower, upper, _ = self
        return (lower[a] < upper[a]) & (upper[a] == lower[b]) & (lower[b] < upper[b])


def ordered_leaves(tree: Tree, signs: Int[np.ndarray, "features"]) -> Int[np.ndarray, "2 pairs"]:
    """Pairs of a lower and a higher leaf. They are neighbours; all other pairs follow from them.

    The two children of each constrained split are a pair. The larger node of a pair is replaced by
    those of its children that still touch the other, until both are leaves.
    """
    splits, end = np.flatnonzero(~tree._is_leaf), _subtree_ends(tree)
    ranges = {each: _ranges(tree, each, end) for each in np.unique(tree.feature[splits]).tolist()}
    size, tops = end - np.arange(tree.node_count), splits[signs[tree.feature[splits]] != 0]
    n_children = np.bincount(tree._parent[1:], minlength=tree.node_count)
    # Columns: the two nodes, and the constrained column that they lie along.
    pairs = np.stack([tops + 1, end[tops + 1], tree.feature[tops]], axis=1)
    pairs, found = pairs[_touch(ranges, pairs, pairs[:, 2])], [pairs[:0]]
    while len(pairs):
        are_leaves = tree._is_leaf[pairs[:, :2]].all(1)
        found.append(pairs[are_leaves])
        pairs = pairs[~are_leaves]
        if len(pairs) + sum(map(len, found)) > MOST_PAIRS:
            raise ValueError(
                f"Under monotonic_cst this tree's {tree.n_leaves:,} leaves make more than "
                f"{MOST_PAIRS:,} pairs of neighbours, which is too many for the isotonic fit. "
                "Prune the model before you edit it, or collapse some nodes."
            )
        side = size[pairs[:, :2]].argmax(1)
        parent = pairs[np.arange(len(pairs)), side]
        count = n_children[parent]
        pairs, children = pairs.repeat(count, 0), _ragged.ranges(tree._child_start[parent], count)
        pairs[np.arange(len(pairs)), side.repeat(count)] = tree._children[children]
        pairs = pairs[_touch(ranges, pairs, tree.feature[parent].repeat(count))]
    first, second, along = np.concatenate(found).T
    return np.where(signs[along] > 0, [first, second], [second, first])


def _touch(
    ranges: dict[int, Ranges], pairs: Int[np.ndarray, "pairs 3"], feature: Int[np.ndarray, "pairs"]
) -> Bool[np.ndarray, "pairs"]:
    """In one column each: whether the two adjoin, if they lie along it, and else overlap."""
    touch = np.zeros(len(pairs), bool)
    for each in np.unique(feature).tolist():
        own = feature == each
        a, b, along = pairs[own].T
        touch[own] = np.where(along == each, ranges[each].adjoin(a, b), ranges[each].overlap(a, b))
    return touch


def _subtree_ends(tree: Tree) -> Int[np.ndarray, "nodes"]:
    """The nodes below a node follow it, up to this number."""
    end = np.arange(1, tree.node_count + 1)
    for nodes in reversed(tree._levels[1:]):
        np.maximum.at(end, tree._parent[nodes], end[nodes])
    return end


def _ranges(tree: Tree, feature: int, end: Int[np.ndarray, "nodes"]) -> Ranges:
    kind, count = tree._schema.columns[feature].kind, tree.node_count
    lower, upper = np.full(count, np.inf if kind == "category" else -np.inf), np.full(count, np.inf)
    others = np.full(count, -1 if kind == "category" else 1, object)
    for node in np.flatnonzero(tree.feature == feature).tolist():
        split = Split.of(tree, node)
        # No value lies between two levels, so all thresholds there are one.
        cut = np.floor(split.threshold) if kind in ("ordered", "boolean") else split.threshold
        for branch, child in enumerate(tree.children(node).tolist()):
            below = slice(child, end[child])
            others[below] = others[node] & _bits(split, branch)
            if split.is_numeric and branch == 0:
                upper[below] = min(upper[node], cut)
            elif split.is_numeric:
                lower[below] = max(lower[node], cut)
    return Ranges(lower, upper, others)


def _bits(split: Split, branch: int) -> int:
    """As in `Ranges.others`: what takes this branch."""
    own = sum(4 << code for code, taken in split.listed.items() if taken == branch)
    unlisted = ~1 & ~sum(4 << code for code in split.listed)
    return own | (split.missing == branch) | (unlisted if split.unseen == branch else 0)
