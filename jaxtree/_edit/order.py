"""Which leaves must not predict more than which, under monotonic constraints.

A leaf is a box, with one range for each column. Two leaves are ordered if a row can pass from one
to the other by a change in a constrained column alone.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float64, Int, Shaped

from jaxtree._edit.splits import Split
from jaxtree._tree import Tree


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


def ordered_leaves(tree: Tree, signs: Int[np.ndarray, "features"]) -> Int[np.ndarray, "2 pairs"]:
    """Pairs of a lower and a higher leaf. They are neighbours; all other pairs follow from them."""
    splits, end = np.flatnonzero(~tree._is_leaf), _subtree_ends(tree)
    ranges = {each: _ranges(tree, each, end) for each in np.unique(tree.feature[splits]).tolist()}
    pairs = [np.zeros((2, 0), np.intp)]
    for node in splits[signs[tree.feature[splits]] != 0].tolist():
        feature, (first, second) = tree.feature.item(node), tree.children(node)
        lower, upper, _ = ranges[feature]
        below = np.arange(first, end[node])
        leaves = below[tree._is_leaf[below] & (lower[below] < upper[below])]
        left = leaves[(leaves < second) & (upper[leaves] == upper[first])]
        right = leaves[(leaves >= second) & (lower[leaves] == lower[second])]
        a, b = left.repeat(len(right)), np.tile(right, len(left))
        for other in set(tree.feature[below].tolist()) & ranges.keys() - {feature}:
            meet = ranges[other].overlap(a, b)
            a, b = a[meet], b[meet]
        pairs.append(np.stack([a, b] if signs[feature] > 0 else [b, a]))
    return np.concatenate(pairs, axis=1)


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
