"""The level loop."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from jaxtyping import Bool, Int

from jaxtree._grow.criteria.scales import coarse_scale
from jaxtree._grow.levels.best_first import LeafBudget, unsplit_nodes
from jaxtree._grow.levels.builder import NO_PARENT, TreeBuilder, proposal
from jaxtree._grow.levels.children import SplitBatch, gains, select_splits, split_nodes
from jaxtree._grow.levels.frontier import Frontier, Step
from jaxtree._grow.levels.search import find_splits
from jaxtree._grow.policies.absolute_error import MedianPolicy
from jaxtree._grow.policies.c45 import C45Policy
from jaxtree._grow.policies.cart import GainRatioPolicy, Policy
from jaxtree._grow.shared.backend import NO_SLOT, STEP_TALLIES, BinnedTable, Budget, Siblings
from jaxtree._grow.shared.draws import root_paths
from jaxtree._grow.shared.nodes import Nodes
from jaxtree._grow.shared.options import Options
from jaxtree._grow.shared.problem import Problem, Root
from jaxtree._grow.shared.progress import Report
from jaxtree._grow.shared.records import select
from jaxtree._grow.shared.summaries import measure
from jaxtree._ragged import starts
from jaxtree._tree import Tree, collapse_nodes
from jaxtree._typing import Host

POLICIES: dict[str, type[Policy]] = {
    "gain_ratio": GainRatioPolicy,
    "c45": C45Policy,
    "absolute_error": MedianPolicy,
}


class SplitFilter(Protocol):
    """Decides on splits as they are proposed; see `builder.proposal` for the form of `step`."""

    def admit(self, step: Tree, nodes: Int[Host, "splits"]) -> Bool[Host, "splits"]: ...

    def follow(self, children: Int[Host, "children"]) -> None:
        """Called with the numbers of the children, if any split was admitted."""


def policy_for(options: Options) -> type[Policy]:
    return POLICIES.get(options.criterion, Policy)


class TreeGrower:
    """Grows all its roots as one frontier."""

    def __init__(
        self,
        table: BinnedTable,
        problem: Problem,
        roots: Sequence[Root],
        gate: SplitFilter | None = None,
    ) -> None:
        self.problem, self.backend, self.gate = problem, table.start(problem, roots), gate
        nodes, max_leaves = self._root_nodes(roots), problem.options.max_leaf_nodes
        self.policy = policy_for(problem.options)(problem, nodes.size, nodes.summary.weight)
        self.leaf_budget = None if max_leaves is None else LeafBudget(max_leaves, len(roots))
        self.builder = TreeBuilder(self.backend, self.policy)
        nodes = self.policy.describe(self.backend, nodes)
        self.roots = self.builder.add_nodes(nodes, np.full(len(roots), NO_PARENT))

    def grow(self, report: Report | None = None) -> "TreeGrower":
        frontier, done, deepest = Frontier(self._budget()), 0.0, 0
        frontier.push(self._still_growing(self.roots), None, int(self.roots.size.sum()))
        while step := frontier.pop():
            children = self.take(step, frontier)
            if report is not None:
                done += self._work(step.nodes) - (0 if children is None else self._work(children))
                deepest = max(deepest, int(step.nodes.depth.max()) + 1)
                report(done / self._work(self.roots), deepest)
        return self

    def take(self, step: Step, frontier: Frontier) -> Nodes | None:
        """Split one step's nodes, and push and return the children that grow on."""
        backend, policy = self.backend, self.policy
        # The cutoff may have risen while they waited.
        nodes = step.nodes if self.leaf_budget is None else self._still_growing(step.nodes)
        if not len(nodes.size):
            return None
        nodes, top = policy.gather(backend, nodes, step.top)
        splits, groupings, carry = find_splits(backend, policy, nodes, step.parents)
        if not len(splits.node):
            return None
        parents = nodes if len(splits.node) == len(nodes.size) else select(nodes, splits.node)
        batch = self._admit(
            parents, split_nodes(backend, policy, parents, splits, groupings, carry)
        )
        children = self.builder.add_splits(batch)
        if self.gate is not None and len(children.number):
            self.gate.follow(children.number)
        children = self._still_growing(children)
        frontier.push(children, carry, top)
        return children

    def trees(self) -> list[Tree]:
        """Each root's tree, numbered depth-first."""
        max_leaves = self.problem.options.max_leaf_nodes
        if max_leaves is None:
            return [collapse_nodes(tree, tree._is_leaf) for tree in self.builder.trees()]
        return [collapse_nodes(t, unsplit_nodes(t, max_leaves)) for t in self.builder.trees()]

    def _root_nodes(self, roots: Sequence[Root]) -> Nodes:
        problem, options, size = self.problem, self.problem.options, self.problem.sizes(roots)
        start, zero = starts(size), np.zeros(len(roots), np.int64)
        scale = coarse_scale(problem.criterion, len(roots))
        stats = self.backend.node_stats(start, size, scale)
        own = measure(self.backend, problem, start, size, scale, stats)
        may_be_large = size.max() > self.backend.budget.small
        return Nodes(
            start=start,
            size=size,
            scale=own.scale,
            total=own.total,
            summary=own.summary,
            root=np.arange(len(roots)),
            number=zero,
            depth=zero,
            parent_slot=zero + NO_SLOT,
            siblings=Siblings(zero > 0, zero, zero) if may_be_large else None,
            path=root_paths(roots, options.seed) if options.draws else None,
            priority=None if options.max_leaf_nodes is None else zero + np.inf,
            bounds=None if options.monotonic is None else zero + np.array([[-np.inf], [np.inf]]),
        )

    def _budget(self) -> Budget:
        budget = self.backend.budget
        per_entry = int(self.problem.data.schema.categorical.sum()) * self.problem.layout.width
        if not per_entry:
            return budget
        entries = min(budget.small_entries, max(STEP_TALLIES // per_entry, 1))
        return budget._replace(small_entries=entries)

    def _work(self, nodes: Nodes) -> float:
        """The nodes' rows, times the levels that may lie ahead."""
        ahead, max_depth = np.log2(np.maximum(nodes.size, 2)), self.problem.options.max_depth
        if max_depth is not None:
            ahead = np.minimum(ahead, max_depth - nodes.depth)
        return float((nodes.size * ahead).sum())

    def _still_growing(self, nodes: Nodes) -> Nodes:
        growing, max_depth = self.policy.splittable(nodes), self.problem.options.max_depth
        if max_depth is not None:
            growing &= nodes.depth < max_depth
        if self.leaf_budget is not None:
            growing &= nodes.priority >= self.leaf_budget.cutoff[nodes.root]
        return select(nodes, growing)

    def _admit(self, parents: Nodes, batch: SplitBatch) -> SplitBatch:
        """The splits that gain enough, and that the gate lets pass."""
        options, n_children = self.problem.options, batch.n_children
        asks_gain = options.min_impurity_decrease > 0 or options.min_gain is not None
        if not asks_gain and self.gate is None and self.leaf_budget is None:
            return batch
        gain = gains(parents.summary, batch.children.summary, n_children)
        kept = self.policy.gainful(parents.summary, parents.root, gain)
        if self.gate is not None and kept.any():
            proposed = select(parents, kept), select_splits(batch, kept)
            step = proposal(self.backend, self.policy, *proposed)
            kept[kept] = self.gate.admit(step, parents.number[kept])
        if self.leaf_budget is not None and parents.priority is not None:
            priority = np.fmin(parents.priority, gain)
            self.leaf_budget.enter(parents.root[kept], priority[kept])
            children = batch.children._replace(priority=priority.repeat(n_children))
            batch = batch._replace(children=children)
        return select_splits(batch, kept)
