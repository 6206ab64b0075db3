"""The nodes that wait to be split, in steps of bounded memory.

A step is a whole level where that fits. Otherwise the steps are taken depth-first, so that few
parents' histograms are alive at once. Small nodes wait until no large one is left, and then go
together.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from jaxtree._grow.histograms import Histograms
from jaxtree._grow.nodes import Nodes, join, select
from jaxtree._grow.tiles import pack_runs


class Step(NamedTuple):
    nodes: Nodes
    # Per worker, for large nodes.
    parents: list[Histograms] | None
    # Entries from here on are free.
    top: int


class Budget(NamedTuple):
    # Nodes with more entries than this go through histograms.
    small: int
    # Large nodes in a step.
    histograms: int
    # Small nodes in a step, and their entries.
    nodes: int
    entries: int


@dataclass
class Frontier:
    budget: Budget
    steps: list[Step] = field(default_factory=list)
    waiting: list[Step] = field(default_factory=list)

    def push(self, nodes: Nodes, parents: list[Histograms] | None, top: int) -> None:
        if nodes.kin is None:
            self._push_small(nodes, top)
            return
        is_large = nodes.size > self.budget.small
        self.waiting.append(Step(select(nodes._replace(kin=None), ~is_large), None, top))
        large = np.flatnonzero(is_large)
        if len(large):
            groups = np.array_split(large, -(-len(large) // self.budget.histograms))
            self.steps += [Step(select(nodes, group), parents, top) for group in reversed(groups)]

    def pop(self) -> Step | None:
        if not self.steps and self.waiting:
            self._push_small(join([step.nodes for step in self.waiting]), self.waiting[0].top)
            self.waiting.clear()
        return self.steps.pop() if self.steps else None

    def _push_small(self, nodes: Nodes, top: int) -> None:
        size = nodes.size if nodes.shared is None else nodes.size + nodes.shared.size
        cost = np.maximum(size, self.budget.entries // self.budget.nodes)
        groups = pack_runs(cost, self.budget.entries)
        if len(groups) == 1:
            self.steps.append(Step(nodes, None, top))
        else:
            self.steps += [Step(select(nodes, group), None, top) for group in reversed(groups)]
