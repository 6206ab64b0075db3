"""Scoring every cut of a node's items in some order, in log(size) steps an item.

One side's items are held in a binary tree of sums. Positions 2 and 3 are the lower and the upper
half, and the leaves under each run from the node's median outwards. A sum is always taken afresh
from its two children, so it depends on which items are held and not on the order they came in.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float64, Int64, UInt32

from jaxtree._grow.absolute_error.ranks import (
    Ranked,
    RankedNodes,
    distance,
    excess_above,
    middle_units,
    ranked,
)
from jaxtree._grow.cpu_backend.cells import signed, unsigned
from jaxtree._grow.criteria.constraints import SplitConstraints, keeps_direction, meets_limits
from jaxtree._kernels.loops import inner
from jaxtree._typing import Host

LOWER, UPPER = 2, 3


class SumTree(NamedTuple):
    weight: Int64[Host, "positions"]
    # Weight × distance from the node's median.
    error: Float64[Host, "positions"]
    # Of leaves.
    target: Float64[Host, "positions"]
    # By cut, for monotonic constraints.
    left_median: Float64[Host, "items"]


def new_sum_tree(items: int) -> SumTree:
    # Unequal weights may put nearly all items in one half.
    positions = 4 << items.bit_length()
    error, target = np.empty((2, positions))
    return SumTree(np.empty(positions, np.int64), error, target, np.empty(items))


@inner
def _clear(tree: SumTree, own: Ranked) -> int:
    """Returns how many leaves each half has."""
    width = 1
    while width < max(own.n_lower, len(own.rank) - own.n_lower):
        width *= 2
    for at in range(4 * width):
        tree.weight[at], tree.error[at] = 0, 0.0
    return width


@inner
def _hold(tree: SumTree, width: int, own: Ranked, item: int) -> None:
    above = signed(own.rank[unsigned(item)]) - own.n_lower
    at = UPPER * width + above if above >= 0 else LOWER * width - above - 1
    weight, target = own.weight[unsigned(item)], own.target[unsigned(item)]
    error = weight * distance(own, target)
    tree.target[unsigned(at)] = target
    while at > 1:
        tree.weight[unsigned(at)] += weight
        tree.error[unsigned(at)] = error
        error += tree.error[unsigned(at ^ 1)]
        at >>= 1


@inner
def _walk_out(tree: SumTree, width: int, half: int, doubled: int) -> tuple[float, int, float]:
    """Go outwards by doubled / 2 of weight.

    Returns the target reached, what is left of `doubled` for it, and the error of those passed.
    """
    at, passed = half, 0.0
    while at < 2 * width:
        at *= 2
        nearer = 2 * tree.weight[unsigned(at)]
        # Arithmetic in place of a branch, which the processor could not predict.
        passes = signed(nearer < doubled)
        doubled -= nearer & -passes
        passed += tree.error[unsigned(at)] * passes
        at += passes
    return tree.target[unsigned(at)], doubled, passed


@inner
def _gain(tree: SumTree, width: int, own: Ranked) -> float:
    excess = excess_above(tree.weight[LOWER], tree.weight[UPPER])
    if not excess:
        return 0.0
    target, rest, passed = _walk_out(tree, width, LOWER + (excess > 0), abs(excess))
    return 2 * passed + rest * distance(own, target)


@inner
def _median(tree: SumTree, width: int) -> float:
    lower, median = tree.weight[LOWER], 0.0
    for unit in middle_units(lower + tree.weight[UPPER]):
        outwards = unit - lower if unit > lower else lower - unit + 1
        median += _walk_out(tree, width, LOWER + (unit > lower), 2 * outwards)[0] / 2
    return median


@inner
def score_cuts(
    nodes: RankedNodes,
    limits: SplitConstraints,
    node: int,
    direction: np.int8,
    words: UInt32[Host, "size"],
    tree: SumTree,
    score: Float64[Host, "_"],
) -> None:
    """Write the gain of the cut after each word; minus infinity where none is allowed."""
    size, weight = len(words), nodes.weight[nodes.start[node] :]
    least_weight, least_rows = limits.min_weight[node], limits.min_rows[node]
    total, left, first, last = 0, 0, size, -1
    for item in range(size):
        total += weight[item]
    for at in range(size):
        left += weight[words[at] >> 1]
        score[at] = -np.inf
        fits_left = meets_limits(left, at + 1, least_weight, least_rows)
        fits_right = meets_limits(total - left, size - at - 1, least_weight, least_rows)
        if words[at] & 1 and fits_left and fits_right:
            score[at], first, last = 0.0, min(first, at), at

    for output in range(len(nodes.ranks.rank) if last >= 0 else 0):
        own = ranked(nodes, node, output)
        width = _clear(tree, own)
        for at in range(last + 1):
            _hold(tree, width, own, signed(words[at] >> 1))
            if score[at] >= 0:
                score[at] += _gain(tree, width, own)
                if direction:
                    tree.left_median[at] = _median(tree, width)
        _clear(tree, own)
        for at in range(size - 2, first - 1, -1):
            _hold(tree, width, own, signed(words[at + 1] >> 1))
            if score[at] >= 0:
                score[at] += _gain(tree, width, own)
                if direction and not keeps_direction(
                    tree.left_median[at],
                    _median(tree, width),
                    direction,
                    limits.lower[node],
                    limits.upper[node],
                ):
                    score[at] = -np.inf
