"""`max_leaf_nodes`: the tree that best-first growth gives, found level by level.

A split's *priority* is the least gain on its path. Best-first growth takes no split while one of
higher priority is left, so nodes below the (leaves - 1)th priority need never be searched.
"""

import heapq

import numpy as np
from jaxtyping import Bool, Float64, Int

from jaxtree._tree import Tree
from jaxtree._typing import Host


class LeafBudget:
    """The priority that a split needs in each root's tree."""

    def __init__(self, max_leaves: int, n_roots: int) -> None:
        self.cutoff: Float64[Host, "roots"] = np.full(n_roots, -np.inf)
        self._n_splits = max_leaves - 1
        self._highest = [np.zeros(0)] * n_roots

    def enter(self, root: Int[Host, "splits"], priority: Float64[Host, "splits"]) -> None:
        for one in np.unique(root):
            entered = np.append(self._highest[one], priority[root == one])
            self._highest[one] = highest = np.sort(entered)[-self._n_splits :]
            if len(highest) == self._n_splits:
                self.cutoff[one] = highest[0]


def unsplit_nodes(tree: Tree, max_leaves: int) -> Bool[Host, "nodes"]:
    """Replay best-first growth, and mark the nodes that it leaves unsplit.

    Equal gains go to the node that comes first depth-first. Growth ends at the first multiway
    split that would make too many leaves.
    """
    unsplit, leaves = np.ones(tree.node_count, bool), 1
    if tree.node_count == 1:
        return unsplit
    cost, splits = tree.weighted_n_node_samples * tree.impurity, np.flatnonzero(~tree._is_leaf)
    gains = cost[splits] - np.add.reduceat(cost[tree._children], tree._child_start[splits])
    gain = dict(zip(splits.tolist(), gains.tolist(), strict=True))
    queue: list[tuple[float, tuple[int, ...], int]] = [(0.0, (), 0)]
    while queue:
        _, path, node = heapq.heappop(queue)
        children = tree.children(node).tolist()
        leaves += len(children) - 1
        if leaves > max_leaves:
            break
        unsplit[node] = False
        for branch, child in enumerate(children):
            if child in gain:
                heapq.heappush(queue, (-gain[child], (*path, branch), child))
    return unsplit
