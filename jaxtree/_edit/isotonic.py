"""The leaves' values that are nearest their own, by weight, and keep monotonic constraints."""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float64, Int
from scipy import sparse
from scipy.optimize import linprog

from jaxtree._edit.order import ordered_leaves
from jaxtree._tree import Tree

# A part of a block whose excess over the mean is under this share of all deviations has none.
EXCESS_TIE = 1e-12
# The least that HiGHS takes.
SOLVER_TOLERANCE = 1e-10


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
    """
    fit = y.copy()
    # A block's items, its pairs by their places in it, and the range that its values lie in.
    pending = [(np.arange(len(y)), pairs, -np.inf, np.inf)]
    while pending:
        items, (low, high), least, most = pending.pop()
        own = y[items]
        if (own[low] <= own[high]).all():
            fit[items] = own.clip(least, most)
            continue
        share = weight[items] / weight[items].sum()
        mean = share @ own
        is_upper = _best_upper_set(share * (own - mean), low, high)
        # The ranges only keep rounding from breaking the order.
        mean = min(max(mean, least), most)
        if is_upper.all() or not is_upper.any():
            fit[items] = mean
            continue
        for side, bounds in ((~is_upper, (least, mean)), (is_upper, (mean, most))):
            inside, place = side[low] & side[high], side.cumsum() - 1
            pending.append((items[side], place[np.stack([low[inside], high[inside]])], *bounds))
    return fit


def _best_upper_set(
    excess: Float64[np.ndarray, "items"],
    low: Int[np.ndarray, "pairs"],
    high: Int[np.ndarray, "pairs"],
) -> Bool[np.ndarray, "items"]:
    """The set of most excess that has the higher item wherever it has the lower; maybe empty.

    The constraints are those of a network, so the simplex method ends at whole numbers.
    """
    excess, pair = excess / (abs(excess).max() or 1.0), np.arange(len(low))
    entries = np.repeat([1.0, -1.0], len(low)), (np.tile(pair, 2), np.concatenate([low, high]))
    falls = sparse.csr_array(entries, shape=(len(low), len(excess)))
    options = {"dual_feasibility_tolerance": SOLVER_TOLERANCE}
    solved = linprog(
        -excess, falls, np.zeros(len(low)), bounds=(0, 1), method="highs-ds", options=options
    )
    if not solved.success:
        raise RuntimeError(f"The isotonic fit of the leaves failed: {solved.message}")
    chosen = solved.x > 0.5
    return chosen & (excess[chosen].sum() > EXCESS_TIE * abs(excess).sum())
