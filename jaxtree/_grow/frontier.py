"""The nodes that wait to be split, of all roots, in steps of bounded memory.

A step is a whole level where that fits. Otherwise the steps are taken depth-first, so that few
parents' carries are alive at once. Small nodes wait until no large one is left, and then go
together.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from jaxtree._grow.backend import NO_SLOT, Budget, Carry
from jaxtree._grow.nodes import Nodes
from jaxtree._grow.records import join, select
from jaxtree._ragged import pack_runs
from jaxtree._typing import Host


class Step(NamedTuple):
    """Small nodes, or nodes with `siblings`: large ones, or a mix where the budget says so."""

    nodes: Nodes
    parents: Carry | None
    # Entries from here on are free.
    top: int


@dataclass
class Frontier:
    budget: Budget
    steps: list[Step] = field(default_factory=list)
    waiting: list[Step] = field(default_factory=list)

    def push(self, nodes: Nodes, parents: Carry | None, top: int) -> None:
        if nodes.siblings is None:
            self._push_small(nodes, parents, top)
            return
        is_large = nodes.size > self.budget.small
        if self.budget.mixed:
            self._push_mixed(nodes, is_large, parents, top)
            return
        if not is_large.all():
            small = select(nodes._replace(siblings=None), ~is_large)
            small.parent_slot[:] = NO_SLOT
            self.waiting.append(Step(small, None, top))
        large = np.flatnonzero(is_large)
        if len(large):
            groups = np.array_split(large, -(-len(large) // self.budget.large_nodes))
            self._push_in_order([select(nodes, group) for group in groups], parents, top)

    def pop(self) -> Step | None:
        if not self.steps and self.waiting:
            self._push_small(join([step.nodes for step in self.waiting]), None, self.waiting[0].top)
            self.waiting.clear()
        return self.steps.pop() if self.steps else None

    def _push_mixed(
        self, nodes: Nodes, is_large: Bool[Host, "nodes"], parents: Carry | None, top: int
    ) -> None:
        budget, groups, first = self.budget, [], 0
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
