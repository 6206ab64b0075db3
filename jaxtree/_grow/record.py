"""The tree so far, in order of creation, and its assembly."""

from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

import numpy as np

from jaxtree._grow.candidates import NO_GROUPINGS, Groupings
from jaxtree._grow.children import Brood, Forks
from jaxtree._grow.nodes import Nodes, Summary, join, select
from jaxtree._grow.problem import Problem
from jaxtree._tree import STOP, UNDEFINED, Tree
from jaxtree._typing import Host


class Born(NamedTuple):
    parent: Annotated[Host, "nodes"]
    summary: Summary
    bounds: Annotated[Host, "2 nodes"] | None


@dataclass
class Record:
    problem: Problem
    n_nodes: int = 0
    born: list[Born] = field(default_factory=list)
    forks: list[Forks] = field(default_factory=list)
    groupings: list[Groupings] = field(default_factory=lambda: [NO_GROUPINGS])

    def add_nodes(self, nodes: Nodes, parent: Annotated[Host, "nodes"]) -> Nodes:
        """Note the nodes, and return them numbered."""
        self.born.append(Born(parent, nodes.summary, nodes.bounds))
        self.n_nodes += len(parent)
        return nodes._replace(number=np.arange(self.n_nodes - len(parent), self.n_nodes))

    def add_brood(self, brood: Brood) -> Nodes:
        """Note the splits and their children, and return the children numbered."""
        self.forks.append(brood.forks)
        self.groupings.append(brood.groupings._replace(node=brood.forks.node[brood.groupings.node]))
        return self.add_nodes(brood.children, brood.forks.node.repeat(brood.forks.n_children))

    def tree(self) -> Tree:
        """The tree, numbered in order of creation."""
        problem, groupings = self.problem, join(self.groupings)
        parent, summary, bounds = join(self.born)
        raw = np.moveaxis(summary.raw, -1, 0)
        value = raw / summary.weight[:, None, None] if problem.layout.n_classes else raw.copy()
        if bounds is not None:
            value[:, 0, -1] = np.clip(value[:, 0, -1], *bounds)
            if problem.layout.n_classes == 2:
                value[:, 0, 0] = 1 - value[:, 0, 1]
        feature, threshold = np.full(len(parent), UNDEFINED), np.full(len(parent), UNDEFINED, float)
        missing, unseen = np.full((2, len(parent)), STOP)
        saw_missing = np.zeros(len(parent), bool)
        for forks in self.forks:
            saw_missing[forks.node] = forks.saw_missing
            feature[forks.node], threshold[forks.node] = forks.feature, forks.threshold
            missing[forks.node], unseen[forks.node] = forks.missing_branch, forks.unseen_branch
        return Tree(
            _schema=problem.data.schema,
            _classes=problem.data.classes,
            _impurity_name=problem.criterion.impurity,
            _multiway=problem.options.multiway,
            _c45=problem.options.criterion == "c45",
            _parent=parent,
            feature=feature,
            threshold=threshold,
            _missing_branch=missing,
            _unseen_branch=unseen,
            _category_node=groupings.node,
            _category_code=groupings.code,
            _category_branch=groupings.branch,
            n_node_samples=summary.n_rows,
            weighted_n_node_samples=summary.weight,
            impurity=summary.impurity,
            value=value,
            _raw=raw,
            _counts=np.moveaxis(summary.counts, -1, 0),
            _saw_missing=saw_missing,
        )


def proposal(problem: Problem, parents: Nodes, brood: Brood) -> Tree:
    """One step's splits and their children, under a root that stands for nothing."""
    record, n_splits = Record(problem), len(parents.size)
    record.add_nodes(select(parents, slice(1)), np.full(1, -1))
    numbered = record.add_nodes(parents, np.zeros(n_splits, np.int64))
    record.add_brood(brood._replace(forks=brood.forks._replace(node=numbered.number)))
    return record.tree()
