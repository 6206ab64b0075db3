"""The best way to part a node's categories into two subsets.

A (node, column) pair is a run of *items*: categories, or a pool of rare ones.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float64, Int

from jaxtree._grow.criteria.constraints import SplitConstraints, limited_score
from jaxtree._grow.criteria.formulas import Criterion
from jaxtree._grow.shared.records import select
from jaxtree._ragged import owners, ranges, starts
from jaxtree._typing import Host

# Up to this many items every subset can be tried: 2,047 of them.
EXHAUSTIVE = 12
# Beyond that, orders by so many classes and then so many refinements reach about 99% of the best
# known gain, against 90-96% for the orders alone.
ORDERS = 8
REFINEMENTS = 3
# Statistics scored at once when all subsets are tried.
WORKSPACE = 1 << 18


class ItemRuns(NamedTuple):
    """Each pair's number of items, and what its node asks of a split."""

    length: Int[Host, "pairs"]
    total: Int[Host, "stats pairs"]
    limits: SplitConstraints
    tie_scale: Float64[Host, "pairs"]


class Parting(NamedTuple):
    score: Float64[Host, "pairs"]
    left: Bool[Host, "items"]


Search = Callable[[Criterion, Host, ItemRuns], Parting]


def best_subsets(
    criterion: Criterion, stats: Int[Host, "stats items"], pairs: ItemRuns, limited: bool
) -> Parting:
    """`limited` says that something may forbid the split with the best score."""
    layout = criterion.layout
    if layout.n_outputs == 1 and layout.n_classes <= 2:
        # Ordering by the mean is exact, unless a limit forbids its winner.
        means = layout.sums(stats)[-1] / layout.weight(stats)
        best = _scan_order(criterion, stats, pairs, means)
        redo = limited & (pairs.length > 2) & (pairs.length <= EXHAUSTIVE)
    else:
        best = Parting(np.full(len(pairs.length), -np.inf), np.zeros(stats.shape[1], bool))
        redo = (pairs.length > 1) & (pairs.length <= EXHAUSTIVE)
        _improve(criterion, stats, pairs, pairs.length > EXHAUSTIVE, _search_orders, best)
    for length in np.unique(pairs.length[redo]):
        alike = np.flatnonzero(redo & (pairs.length == length))
        step = max(1, WORKSPACE // (layout.width * 2 ** (length - 1)))
        for first in range(0, len(alike), step):
            _improve(criterion, stats, pairs, alike[first : first + step], _try_all, best)
    return best


def _improve(
    criterion: Criterion,
    stats: Int[Host, "stats items"],
    pairs: ItemRuns,
    which: Host,
    search: Search,
    best: Parting,
) -> None:
    """Search the chosen pairs, and keep in `best` what does better."""
    part = select(pairs, which)
    if not len(part.length):
        return
    items = ranges(starts(pairs.length)[which], part.length)
    held = Parting(best.score[which], best.left[items])
    found = _better(criterion, part, held, search(criterion, stats[:, items], part))
    best.score[which], best.left[items] = found


def _better(criterion: Criterion, pairs: ItemRuns, held: Parting, new: Parting) -> Parting:
    wins = held.score < criterion.tie_floor(new.score, pairs.tie_scale)
    left = np.where(wins.repeat(pairs.length), new.left, held.left)
    return Parting(np.where(wins, new.score, held.score), left)


def _scan_order(
    criterion: Criterion,
    stats: Int[Host, "stats items"],
    pairs: ItemRuns,
    key: Float64[Host, "items"],
) -> Parting:
    """The first best cut of the items in order of `key`."""
    length, first = pairs.length, starts(pairs.length)
    owner = owners(length)
    order = np.lexsort((key, owner))
    before = pairs.total.cumsum(1, dtype=stats.dtype) - pairs.total
    left = stats.take(order, 1).cumsum(1, dtype=stats.dtype) - before.repeat(length, 1)
    right = pairs.total.repeat(length, 1) - left
    scores = limited_score(criterion, left, right, select(pairs.limits, owner))
    best = np.maximum.reduceat(scores, first)
    ties = ~(scores < criterion.tie_floor(best, pairs.tie_scale).repeat(length))
    place = np.arange(len(order))
    cut = np.minimum.reduceat(np.where(ties, place, len(order)), first)
    goes_left = np.empty(len(order), bool)
    goes_left[order] = place <= cut.repeat(length)
    return Parting(best, goes_left)


def _search_orders(
    criterion: Criterion, stats: Int[Host, "stats items"], pairs: ItemRuns
) -> Parting:
    """Order by each of the largest sums, then by the pull between the sides found so far."""
    layout, length = criterion.layout, pairs.length
    means, items = layout.sums(stats) / layout.weight(stats), np.arange(stats.shape[1])
    largest = np.argsort(-abs(layout.sums(pairs.total)), axis=0, kind="stable")[:ORDERS]
    best = _scan_order(criterion, stats, pairs, means[largest[0].repeat(length), items])
    for which in largest[1:]:
        ordered = _scan_order(criterion, stats, pairs, means[which.repeat(length), items])
        best = _better(criterion, pairs, best, ordered)
    for _ in range(REFINEMENTS):
        left = np.add.reduceat(stats * best.left, starts(length), 1)
        sides = (
            layout.sums(s) / np.maximum(layout.weight(s), 1) for s in (left, pairs.total - left)
        )
        pull = (means * criterion.affinity(*sides).repeat(length, 1)).sum(0)
        best = _better(criterion, pairs, best, _scan_order(criterion, stats, pairs, pull))
    return best


def _try_all(criterion: Criterion, stats: Int[Host, "stats items"], pairs: ItemRuns) -> Parting:
    """Pairs of one length. Subset m holds the first item, and item i + 1 if bit i of m is set."""
    length = int(pairs.length[0])
    items = stats.reshape(len(stats), -1, length)
    left = items[:, None, :, 0]
    for item in range(1, length):
        left = np.concatenate([left, left + items[:, None, :, item]], 1)
    scores = limited_score(criterion, left, pairs.total[:, None] - left, pairs.limits)
    best = scores.max(0)
    subset = np.argmax(scores >= criterion.tie_floor(best, pairs.tie_scale), 0)
    members = 2 * subset[:, None] + 1
    return Parting(best, ((members >> np.arange(length)) & 1).ravel() == 1)
