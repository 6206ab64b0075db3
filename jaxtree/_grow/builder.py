"""The nodes and splits of all roots so far, in order of creation, and their assembly into trees."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from jaxtyping import Float64, Int

from jaxtree._grow.backend import Backend, Groupings
from jaxtree._grow.candidates import NO_GROUPINGS
from jaxtree._grow.children import SplitBatch, SplitRecords
from jaxtree._grow.nodes import Nodes, Summary
from jaxtree._grow.policy import Policy
from jaxtree._grow.records import join, select
from jaxtree._ragged import starts
from jaxtree._tree import STOP, UNDEFINED, Tree
from jaxtree._typing import Host

NO_PARENT = -1


class NodeRecords(NamedTuple):
    parent: Int[Host, "nodes"]
    root: Int[Host, "nodes"]
    summary: Summary
    bounds: Float64[Host, "2 nodes"] | None


class NodeTests(NamedTuple):
    """The fields of `Tree` that describe a split, for every node."""

    feature: Int[Host, "nodes"]
    threshold: Float64[Host, "nodes"]
    missing_branch: Int[Host, "nodes"]
    unseen_branch: Int[Host, "nodes"]
    saw_missing: Host


@dataclass
class TreeBuilder:
    """Roots come first, and then each split's children in turn."""

    backend: Backend
    policy: Policy
    n_nodes: int = 0
    nodes: list[NodeRecords] = field(default_factory=list)
    splits: list[SplitRecords] = field(default_factory=list)
    # Here `split` is the node's number.
    groupings: list[Groupings] = field(default_factory=lambda: [NO_GROUPINGS])

    def add_nodes(self, nodes: Nodes, parent: Int[Host, "nodes"]) -> Nodes:
        """Note the nodes, and return them numbered."""
        self.nodes.append(NodeRecords(parent, nodes.root, nodes.summary, nodes.bounds))
        self.n_nodes += len(parent)
        return nodes._replace(number=np.arange(self.n_nodes - len(parent), self.n_nodes))

    def add_splits(self, batch: SplitBatch) -> Nodes:
        """Note the splits and their children, and return the children numbered."""
        splits, groupings, children = batch
        self.splits.append(splits)
        if len(groupings.split):
            self.groupings.append(groupings._replace(split=splits.node[groupings.split]))
        return self.add_nodes(children, splits.node.repeat(splits.n_children))

    def trees(self) -> list[Tree]:
        """Each root's tree, numbered in order of creation."""
        nodes = join(self.nodes)
        tests, groupings = self._tests(nodes, join(self.groupings))
        n_roots = len(self.nodes[0].parent)
        if n_roots == 1:
            return [self._tree(nodes, tests, groupings)]
        trees, number = [], np.zeros(self.n_nodes, np.int64)
        for root in range(n_roots):
            places = np.flatnonzero(nodes.root == root)
            number[places] = np.arange(len(places))
            own, own_tests = select((nodes, tests), places)
            own.parent[1:] = number[own.parent[1:]]
            listed = select(groupings, nodes.root[groupings.split] == root)
            trees.append(self._tree(own, own_tests, listed._replace(split=number[listed.split])))
        return trees

    def _tests(self, nodes: NodeRecords, groupings: Groupings) -> tuple[NodeTests, Groupings]:
        """The tests, and the groupings without the missing values."""
        problem, count = self.policy.problem, self.n_nodes
        tests = NodeTests(
            feature=np.full(count, UNDEFINED),
            threshold=np.full(count, UNDEFINED, float),
            missing_branch=np.full(count, STOP),
            unseen_branch=np.full(count, STOP),
            saw_missing=np.zeros(count, bool),
        )
        if not self.splits:
            return tests, groupings
        splits, weight = join(self.splits), nodes.summary.weight
        node, numeric = splits.node, ~np.isnan(splits.low)
        tests.feature[node], tests.threshold[node] = splits.column, np.nan
        if numeric.any():
            cuts = select(splits, numeric)
            tests.threshold[cuts.node] = self.policy.thresholds(
                self.backend, nodes.root[cuts.node], cuts.column, cuts.low, cuts.high
            )

        # A value of a kind that the split never saw takes the heavier of two branches.
        first_child = count - splits.n_children.sum() + starts(splits.n_children)
        heavier = np.where(weight[first_child] > weight[first_child + 1], 0, 1)
        unseen = np.where(numeric | problem.options.multiway, STOP, heavier)
        for_numbers = np.where(splits.saw_missing, splits.missing_part, heavier)
        tests.unseen_branch[node] = unseen
        tests.missing_branch[node] = np.where(numeric, for_numbers, unseen)
        tests.saw_missing[node] = numeric & splits.saw_missing

        n_categories = problem.data.schema.n_categories[tests.feature[groupings.split]]
        missing = select(groupings, groupings.code == n_categories)
        tests.missing_branch[missing.split], tests.saw_missing[missing.split] = missing.branch, True
        tests.missing_branch[node] = self.policy.missing_branches(tests.missing_branch[node])
        return tests, select(groupings, groupings.code != n_categories)

    def _tree(self, nodes: NodeRecords, tests: NodeTests, groupings: Groupings) -> Tree:
        problem, summary = self.policy.problem, nodes.summary
        raw = np.moveaxis(summary.raw, -1, 0)
        value = raw / summary.weight[:, None, None] if problem.layout.n_classes else raw.copy()
        if nodes.bounds is not None:
            value[:, 0, -1] = np.clip(value[:, 0, -1], *nodes.bounds)
            if problem.layout.n_classes == 2:
                value[:, 0, 0] = 1 - value[:, 0, 1]
        return Tree(
            _schema=problem.data.schema,
            _classes=problem.data.classes,
            _impurity_name=problem.criterion.impurity_name,
            _multiway=problem.options.multiway,
            _c45=problem.rules.missing_apart,
            _parent=nodes.parent,
            feature=tests.feature,
            threshold=tests.threshold,
            _missing_branch=tests.missing_branch,
            _unseen_branch=tests.unseen_branch,
            _saw_missing=tests.saw_missing,
            _category_node=groupings.split,
            _category_code=groupings.code.astype(np.int64),
            _category_branch=groupings.branch,
            n_node_samples=summary.n_rows,
            weighted_n_node_samples=summary.weight,
            impurity=summary.impurity,
            value=value,
            _raw=raw,
            _counts=np.moveaxis(summary.counts, -1, 0),
        )


def proposal(backend: Backend, policy: Policy, parents: Nodes, batch: SplitBatch) -> Tree:
    """One step's splits and their children, under a root that stands for nothing."""
    builder = TreeBuilder(backend, policy)
    builder.add_nodes(select(parents, slice(1)), np.full(1, NO_PARENT))
    numbered = builder.add_nodes(parents, np.zeros(len(parents.size), np.int64))
    builder.add_splits(batch._replace(splits=batch.splits._replace(node=numbered.number)))
    return builder.trees()[0]
