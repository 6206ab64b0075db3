"""The nodes and splits of all roots so far, in order of creation."""

from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Int

from jaxtree._grow.levels.children import SplitBatch
from jaxtree._grow.policies.candidates import NO_GROUPINGS
from jaxtree._grow.policies.cart import Policy
from jaxtree._grow.shared.assembly import assemble
from jaxtree._grow.shared.backend import Backend
from jaxtree._grow.shared.grown import Groupings, Grown, NodeRecords, SplitRecords
from jaxtree._grow.shared.nodes import Nodes
from jaxtree._grow.shared.records import join, select
from jaxtree._tree import Tree
from jaxtree._typing import Host

NO_PARENT = -1
NO_SPLITS = SplitRecords(*(np.zeros(0, kind) for kind in (int, int, float, float, bool, int, int)))


@dataclass
class TreeBuilder:
    """Roots come first, and then each split's children in turn."""

    backend: Backend
    policy: Policy
    n_nodes: int = 0
    # With each node's root.
    nodes: list[tuple[NodeRecords, Int[Host, "nodes"]]] = field(default_factory=list)
    splits: list[SplitRecords] = field(default_factory=lambda: [NO_SPLITS])
    groupings: list[Groupings] = field(default_factory=lambda: [NO_GROUPINGS])

    def add_nodes(self, nodes: Nodes, parent: Int[Host, "nodes"]) -> Nodes:
        """Note the nodes, and return them numbered."""
        n_rows, weight, impurity, _, raw, counts = nodes.summary
        records = NodeRecords(parent, n_rows, weight, impurity, raw, counts, nodes.bounds)
        self.nodes.append((records, nodes.root))
        self.n_nodes += len(parent)
        return nodes._replace(number=np.arange(self.n_nodes - len(parent), self.n_nodes))

    def add_splits(self, batch: SplitBatch) -> Nodes:
        """Note the splits and their children, and return the children numbered."""
        splits, n_children, groupings, children = batch
        self.splits.append(splits)
        if len(groupings.split):
            self.groupings.append(groupings._replace(split=splits.node[groupings.split]))
        return self.add_nodes(children, splits.node.repeat(n_children))

    def trees(self) -> list[Tree]:
        """Each root's tree, numbered in order of creation."""
        (nodes, root), splits, groupings = join(self.nodes), join(self.splits), join(self.groupings)
        is_numeric, thresholds = ~np.isnan(splits.low), splits.low.copy()
        if is_numeric.any():
            cuts = select(splits, is_numeric)
            thresholds[is_numeric] = self.policy.thresholds(
                self.backend, root[cuts.node], cuts.column, cuts.low, cuts.high
            )
        problem, n_roots = self.policy.problem, len(self.nodes[0][1])
        if n_roots == 1:
            return [assemble(problem, Grown(nodes, splits, groupings), thresholds)]

        own_nodes, number = _by_root(root, n_roots), np.empty(self.n_nodes, np.int64)
        for places in own_nodes:
            number[places] = np.arange(len(places))
        own_splits, listed = (_by_root(root[it], n_roots) for it in (splits.node, groupings.split))
        parent = np.where(nodes.parent == NO_PARENT, NO_PARENT, number[nodes.parent])
        nodes, splits = nodes._replace(parent=parent), splits._replace(node=number[splits.node])
        groupings, trees = groupings._replace(split=number[groupings.split]), []
        for of_nodes, of_splits, of_listed in zip(own_nodes, own_splits, listed, strict=True):
            own = select(nodes, of_nodes), select(splits, of_splits), select(groupings, of_listed)
            trees.append(assemble(problem, Grown(*own), thresholds[of_splits]))
        return trees


def _by_root(root: Int[Host, "records"], n_roots: int) -> list[Int[Host, "own"]]:
    """The places of each root's records, in order."""
    return np.split(root.argsort(kind="stable"), np.bincount(root, minlength=n_roots).cumsum()[:-1])


def proposal(backend: Backend, policy: Policy, parents: Nodes, batch: SplitBatch) -> Tree:
    """One step's splits and their children, under a root that stands for nothing."""
    builder = TreeBuilder(backend, policy)
    builder.add_nodes(select(parents, slice(1)), np.full(1, NO_PARENT))
    numbered = builder.add_nodes(parents, np.zeros(len(parents.size), np.int64))
    builder.add_splits(batch._replace(splits=batch.splits._replace(node=numbered.number)))
    return builder.trees()[0]
