"""`max_leaf_nodes`: the tree that best-first growth gives, found level by level.

A split's *priority* is the least gain on its path. Best-first growth takes no split while one of
higher priority is left, so nodes below the (leaves - 1)th priority need never be searched.
"""

import heapq
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np

from jaxtree._grow.children import Forks
from jaxtree._tree import Tree
from jaxtree._typing import Host


@dataclass
class Contest:
    max_leaves: int
    best: Annotated[Host, "splits"] = field(default_factory=lambda: np.zeros(0))

    @property
    def cutoff(self) -> float:
        return -np.inf if len(self.best) < self.max_leaves - 1 else float(self.best[0])

    def enter(self, priority: Annotated[Host, "splits"]) -> None:
        self.best = np.sort(np.append(self.best, priority))[-(self.max_leaves - 1) :]

    def losers(self, tree: Tree, forks: Forks) -> Annotated[Host, "nodes"]:
        """Replay best-first growth, and mark the nodes that it leaves unsplit.

        Equal gains go to the node that comes first depth-first. Growth ends at the first
        multiway split that would make too many leaves.
        """
        gain = dict(zip(forks.node.tolist(), forks.gain.tolist(), strict=True))
        unsplit, leaves = np.ones(tree.node_count, bool), 1
        queue: list[tuple[float, tuple[int, ...], int]] = [(0.0, (), 0)]
        while queue:
            _, path, node = heapq.heappop(queue)
            children = tree.children(node).tolist()
            leaves += len(children) - 1
            if leaves > self.max_leaves:
                break
            unsplit[node] = False
            for branch, child in enumerate(children):
                if child in gain:
                    heapq.heappush(queue, (-gain[child], (*path, branch), child))
        return unsplit
