"""The nodes that wait to be split, of all roots, in steps of bounded memory.

A step is a whole level where that fits. Otherwise the steps are taken depth-first, so that few
parents' carries are alive at once.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from jaxtree._grow.shared.backend import Budget, Carry
from jaxtree._grow.shared.nodes import Nodes
from jaxtree._grow.shared.records import select
from jaxtree._ragged import pack_runs


class Step(NamedTuple):
    """Nodes that are searched together. Only if they have `siblings` may some be large."""

    nodes: Nodes
    parents: Carry | None
    # Entries from here on are free.
    top: int


@dataclass
class Frontier:
    budget: Budget
    steps: list[Step] = field(default_factory=list)

    def push(self, nodes: Nodes, parents: Carry | None, top: int) -> None:
        if nodes.siblings is None:
            self._push_small(nodes, parents, top)
        else:
            self._push_mixed(nodes, parents, top)

    def pop(self) -> Step | None:
        return self.steps.pop() if self.steps else None

    def _push_mixed(self, nodes: Nodes, parents: Carry | None, top: int) -> None:
        budget, groups, first = self.budget, [], 0
        is_large = nodes.size > budget.small
        used = np.cumsum([is_large, ~is_large, nodes.size * ~is_large], axis=1)
        room = np.array([budget.large_nodes, budget.small_nodes, budget.small_entries])
        while first < len(is_large):
            limit = room + (used[:, first - 1] if first else 0)
            stop = min(
                row.searchsorted(most, "right") for row, most in zip(used, limit, strict=True)
            )
            groups.append(slice(first, max(stop, first + 1)))
            first = groups[-1].stop
        self._push_in_order([select(nodes, group) for group in groups], parents, top)

    def _push_in_order(self, groups: list[Nodes], parents: Carry | None, top: int) -> None:
        for nodes in groups[1:]:
            # By then an earlier sibling has been split, and its entries may be in other scales.
            assert nodes.siblings is not None
            nodes.siblings.subtracts[0] &= nodes.siblings.start[0] > nodes.start[0]
        self.steps += [Step(nodes, parents, top) for nodes in reversed(groups)]

    def _push_small(self, nodes: Nodes, parents: Carry | None, top: int) -> None:
        budget = self.budget
        size = nodes.size if nodes.shared is None else nodes.size + nodes.shared.size
        if 0 < len(size) <= budget.small_nodes and size.sum() <= budget.small_entries:
            self.steps.append(Step(nodes, parents, top))
            return
        cost = np.maximum(size, budget.small_entries // budget.small_nodes)
        # The largest goes last, or a lopsided tree would keep a carry alive for each level.
        groups = sorted(pack_runs(cost, budget.small_entries), key=lambda own: -size[own].sum())
        self.steps += [Step(select(nodes, group), parents, top) for group in groups]
