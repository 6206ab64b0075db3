"""The level loop."""

from dataclasses import dataclass

import numpy as np

from jaxtree._data.dataset import Dataset
from jaxtree._grow.admission import Gate, gainful, splittable
from jaxtree._grow.best_first import Contest
from jaxtree._grow.blend import copy_out
from jaxtree._grow.children import Brood, renumbered, select_forks, split_nodes
from jaxtree._grow.choice import NO_COLUMN
from jaxtree._grow.frontier import Frontier, Step
from jaxtree._grow.nodes import Nodes, join, select
from jaxtree._grow.options import Options
from jaxtree._grow.problem import Problem
from jaxtree._grow.progress import Progress
from jaxtree._grow.record import Record, proposal
from jaxtree._grow.root import begin
from jaxtree._grow.search import find_splits, make_query
from jaxtree._grow.team import Team, assemble
from jaxtree._kernels.devices import DeviceChoice
from jaxtree._tree import Tree, cut


def grow(
    data: Dataset,
    options: Options,
    *,
    device: DeviceChoice = None,
    n_jobs: int | None = None,
    verbose: bool = False,
    gate: Gate | None = None,
) -> Tree:
    """Grow the exact tree. `gate` can refuse splits as they come."""
    with assemble(data, device, n_jobs) as team:
        problem, root, budget = begin(team, data, options)
        contest = None if options.max_leaf_nodes is None else Contest(options.max_leaf_nodes)
        growth = Growth(team, problem, Record(problem), root.summary.weight[0], gate, contest)
        root = growth.record.add_nodes(root, np.full(1, -1))
        frontier = Frontier(budget)
        frontier.push(growth.still_growing(root), None, problem.n_rows)
        with Progress(verbose, problem.n_rows, options.max_depth) as progress:
            while step := frontier.pop():
                progress.advance(step.nodes, growth.take(step, frontier))
        return growth.finish()


@dataclass
class Growth:
    team: Team
    problem: Problem
    record: Record
    root_weight: float
    gate: Gate | None
    contest: Contest | None

    def take(self, step: Step, frontier: Frontier) -> Nodes | None:
        """Split one step's nodes, and push and return the children that grow on."""
        team, problem = self.team, self.problem
        # The cutoff may have risen while they waited.
        nodes = step.nodes if self.contest is None else self.still_growing(step.nodes)
        if not len(nodes.size):
            return None
        nodes, top = copy_out(team, problem, nodes, step.top)
        query = make_query(problem, nodes, self.root_weight)
        splits, groupings, histograms = find_splits(team, problem, nodes, query, step.parents)

        found = splits.column != NO_COLUMN
        if not found.any():
            return None
        nodes, splits = select((nodes, splits), found)
        slot, groupings = np.flatnonzero(found), renumbered(groupings, found)
        brood = self._admit(nodes, split_nodes(team, problem, nodes, slot, splits, groupings))
        children = self.still_growing(self.record.add_brood(brood))
        frontier.push(children, histograms, top)
        return children

    def still_growing(self, nodes: Nodes) -> Nodes:
        growing = splittable(self.problem.options, nodes, self.root_weight)
        if self.contest is not None and nodes.priority is not None:
            growing &= nodes.priority >= self.contest.cutoff
        return select(nodes, growing)

    def finish(self) -> Tree:
        tree = self.record.tree()
        if self.contest is None or not self.record.forks:
            return cut(tree, np.zeros(tree.node_count, bool))
        return cut(tree, self.contest.losers(tree, join(self.record.forks)))

    def _admit(self, nodes: Nodes, brood: Brood) -> Brood:
        kept = gainful(self.problem.options, nodes, brood.forks, self.root_weight)
        if self.gate is not None and kept.any():
            step = proposal(self.problem, select(nodes, kept), select_forks(brood, kept))
            kept[kept] = self.gate.admit(step, nodes.number[kept], self.record.n_nodes)
        if self.contest is not None and nodes.priority is not None:
            priority = np.fmin(nodes.priority, brood.forks.gain)
            self.contest.enter(priority[kept])
            children = brood.children._replace(priority=priority.repeat(brood.forks.n_children))
            brood = brood._replace(children=children)
        return select_forks(brood, kept)
