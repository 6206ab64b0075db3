"""The leaves' values that are nearest their own, by weight, and keep monotonic constraints."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float64, Int
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from jaxtree._edit.closure import best_upper_set
from jaxtree._edit.order import ordered_leaves
from jaxtree._tree import Tree

# A part of a block whose excess over the mean is under this share of all deviations has none.
EXCESS_TIE = 1e-12


def with_isotonic_leaves(tree: Tree) -> Tree:
    """The fit under the tree's `_isotonic_signs`, if it has any.

    A split has its rows' own value, unless all its leaves came out equal.
    """
    if tree._isotonic_signs is None:
        return tree
    weight, is_regression = tree.weighted_n_node_samples, tree._classes is None
    value = tree._raw.copy() if is_regression else tree._raw / weight[:, None, None]
    own = value[:, 0, -1].copy()
    fit = isotonic_fit(own, weight, ordered_leaves(tree, tree._isotonic_signs))
    lowest, highest = (np.where(tree._is_leaf, fit, start) for start in (np.inf, -np.inf))
    for nodes in reversed(tree._levels[1:]):
        np.minimum.at(lowest, tree._parent[nodes], lowest[nodes])
        np.maximum.at(highest, tree._parent[nodes], highest[nodes])
    value[:, 0, -1] = np.where(lowest == highest, lowest, own)
    if value.shape[-1] == 2:
        value[:, 0, 0] = 1 - value[:, 0, 1]
    return replace(tree, value=value)


def isotonic_fit(
    y: Float64[np.ndarray, "items"],
    weight: Float64[np.ndarray, "items"],
    pairs: Int[np.ndarray, "2 pairs"],
) -> Float64[np.ndarray, "items"]:
    """Weighted least squares, with the first item of each pair at most the second.

    The items that end above a block's mean are the upper set with the greatest weighted excess
    over it. So each block is parted there, until it is in order as it stands or has no such set.
    A block is a set of items that pairs connect, and each round parts all blocks at once.
    """
    fit, items, (low, high) = y.copy(), np.arange(len(y)), pairs
    # The range that each item's value lies in. It only keeps rounding from breaking the order.
    least, most = np.full(len(y), -np.inf), np.full(len(y), np.inf)
    while len(items):
        links = sparse.coo_array((np.ones(len(low)), (low, high)), shape=(len(items),) * 2)
        n_blocks, block = connected_components(links, directed=False)
        own, share = y[items], weight[items] / np.bincount(block, weight[items])[block]
        is_open = (np.bincount(block[low], own[low] > own[high], n_blocks) > 0)[block]
        mean = np.bincount(block, share * own)[block]
        excess = share * (own - mean) * is_open
        deviations = np.bincount(block, abs(excess))
        excess /= np.where(deviations > 0, deviations, 1)[block]
        is_upper = best_upper_set(excess, low, high)
        is_upper &= (np.bincount(block, excess * is_upper) > EXCESS_TIE)[block]
        mean = mean.clip(least, most)
        fit[items] = np.where(is_open, mean, own.clip(least, most))

        n_upper = np.bincount(block, is_upper)
        is_parted = ((n_upper > 0) & (n_upper < np.bincount(block)))[block]
        least, most = np.where(is_upper, [mean, most], [least, mean])[:, is_parted]
        inside, place = is_parted[low] & (is_upper[low] == is_upper[high]), is_parted.cumsum() - 1
        items, low, high = items[is_parted], place[low[inside]], place[high[inside]]
    return fit
