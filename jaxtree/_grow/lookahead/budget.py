"""Sharing a number of splits among nodes."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float64, Int

from jaxtree._typing import Host


def allot(profits: Sequence[Float64[Host, "_"]], n_splits: int) -> Int[Host, "nodes"]:
    """How many splits each node gets, given its profit from 0, 1, 2, ... of them: a knapsack."""
    wanted = np.array([profit.argmax() for profit in profits])
    if wanted.sum() <= n_splits:
        return wanted
    # The most profit of the nodes so far, with at most so many splits.
    best = np.zeros(n_splits + 1)
    taken = np.zeros((len(profits), n_splits + 1), np.min_scalar_type(wanted.max()))
    for node, profit in enumerate(profits):
        without = best.copy()
        for own in range(1, min(wanted[node], n_splits) + 1):
            with_own = without[:-own] + profit[own]
            better = with_own > best[own:]
            best[own:][better], taken[node, own:][better] = with_own[better], own
    allotted = np.zeros(len(profits), np.int64)
    for node in reversed(range(len(profits))):
        allotted[node] = taken[node, n_splits]
        n_splits -= int(allotted[node])
    return allotted
