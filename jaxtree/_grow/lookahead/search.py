"""The search, from the root down: try each node's candidates, share out the leaves, and split."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import ceil
from typing import TypeAlias

import numpy as np
from jaxtyping import Float64, Int

from jaxtree._grow.lookahead.budget import allot
from jaxtree._grow.lookahead.cuts import ScoredCuts
from jaxtree._grow.lookahead.goal import Goal
from jaxtree._grow.lookahead.growth import SampleTable
from jaxtree._grow.lookahead.rollouts import Trial, roll_out
from jaxtree._grow.lookahead.sample import Split, spread
from jaxtree._grow.lookahead.shortlist import neighbours, shortlist
from jaxtree._grow.shared.records import select
from jaxtree._typing import Host

# A tree's splits. The root is node 1, and the children of node n are 2n and 2n + 1.
Sketch: TypeAlias = dict[int, Split]
ROOT = 1

# Completions are no deeper than this, which keeps the time linear in the depth of a deep tree.
HORIZON = 6
# Under a budget of leaves, they go this much deeper than a full tree of that many.
EXTRA_DEPTH = 1
# They run on about so many of the sample's rows, and on no fewer than so many of a node's.
ROLLOUT_ROWS = 1 << 14
LEAST_ROLLOUT_ROWS = 1 << 10
# A node's shortlist is so many times `n_candidates`. Where the completions are deep, a heat picks
# the candidates from it: shallow completions on few rows. The first few need not qualify.
SHORTLIST_FACTOR = 3
HEAT_DEPTH = 2
HEAT_ROWS = 1 << 11
N_SEEDED = 4
# For every so many candidates, one more is placed near the best of them.
CANDIDATES_PER_NEIGHBOUR = 4


@dataclass(eq=False)
class OpenNode:
    """A leaf that may yet be split."""

    number: int
    rows: Int[Host, "rows"]
    cuts: ScoredCuts
    # The depth of its completions.
    horizon: int
    # The cuts that were tried, and the most that each saves with at most 0, 1, 2, ... splits.
    places: Int[Host, "tried"] = field(init=False)
    curves: Float64[Host, "tried splits"] = field(init=False)

    def begin(self, max_splits: int) -> None:
        """What the best single split saves is known without a completion."""
        self.places = self.cuts.best(self.cuts.saving)
        self.curves = np.zeros((1, min(2**self.horizon, max_splits + 1)))
        self.curves[0, 1:] = self.cuts.saving[self.places]

    def note(self, places: Int[Host, "some"], curves: Float64[Host, "some _"]) -> None:
        curves[:, 1] = 0
        self.places = np.append(self.places, places)
        self.curves = np.concatenate([self.curves, curves[:, : self.curves.shape[1]]])

    def profit(self, price: float) -> Float64[Host, "splits"]:
        return self.curves.max(0) - price * np.arange(self.curves.shape[1])


class Search:
    def __init__(self, table: SampleTable, goal: Goal) -> None:
        self.table, self.goal, self.sample = table, goal, table.sample
        options, n_rows = table.problem.options, table.sample.n_rows
        self.max_depth = options.max_depth or n_rows
        self.max_splits = min(options.max_leaf_nodes or n_rows, n_rows) - 1

    def run(self, report: Callable[[float], object]) -> Sketch:
        """`report` is told the share of the work that is done."""
        sketch: Sketch = {}
        waiting: list[OpenNode] = []
        new, n_levels = [(ROOT, np.arange(self.sample.n_rows), self.max_splits)], 0
        n_later = self.goal.n_candidates // CANDIDATES_PER_NEIGHBOUR
        while new and (n_left := self.max_splits - len(sketch)):
            opened = self._open(new)
            self._try(self._candidates([node for node in opened if node.horizon > 1]))
            waiting += opened
            self._try(
                {
                    node: neighbours(node.cuts, node.places, node.curves[:, count], n_later)
                    for node, count in self._allot(waiting, n_left).items()
                    if count > 1
                }
            )
            allotted = self._allot(waiting, n_left)
            new, spare = [], n_left - sum(allotted.values())
            for node, count in allotted.items():
                place = int(node.places[node.curves[:, count].argmax()])
                split = sketch[node.number] = self.sample.split_of_bins(*node.cuts.left_bins(place))
                if node.number.bit_length() < self.max_depth:
                    for side, rows in enumerate(self.sample.sides(split, node.rows)):
                        new.append((2 * node.number + side, rows, count + spare))
            waiting = [node for node in waiting if node not in allotted]
            n_levels += 1
            report(len(sketch) / (len(sketch) + sum(allotted.values()) + 1))
        return sketch

    def _open(self, new: list[tuple[int, Int[Host, "_"], int]]) -> list[OpenNode]:
        """The nodes that have a cut."""
        growth = self.table.start([rows for _, rows, _ in new], np.ones(len(new)))
        able = np.flatnonzero(self.table.splittable(growth.roots))
        scanned = (
            cuts.of_node(node)
            for cuts in growth.scan(select(growth.roots, able))
            for node in range(cuts.runs.node[-1] + 1)
        )
        opened = []
        for place, cuts in zip(able, scanned, strict=True):
            number, rows, max_splits = new[place]
            if cuts.gain.max() == -np.inf:
                continue
            levels_left = self.max_depth - number.bit_length() + 1
            horizon = min(levels_left, max_splits, max_splits.bit_length() + EXTRA_DEPTH, HORIZON)
            opened.append(OpenNode(number, rows, cuts, horizon))
            opened[-1].begin(max_splits)
        return opened

    def _candidates(self, nodes: list[OpenNode]) -> dict[OpenNode, Int[Host, "_"]]:
        count = self.goal.n_candidates
        listed = {node: shortlist(node.cuts, SHORTLIST_FACTOR * count) for node in nodes}
        racing = [node for node in nodes if node.horizon > HEAT_DEPTH and len(listed[node]) > count]
        if not racing:
            return listed
        heats = [self._trial(node, listed[node], HEAT_DEPTH, HEAT_ROWS) for node in racing]
        results = roll_out(self.table, heats, max_splits=2**HEAT_DEPTH - 1)
        for node, curves in zip(racing, results, strict=True):
            saving = curves[:, -1].copy()
            saving[:N_SEEDED] = np.inf
            qualified = (-saving).argsort(kind="stable")[:count]
            listed[node] = listed[node][np.sort(qualified)]
        return listed

    def _try(self, candidates: dict[OpenNode, Int[Host, "_"]]) -> None:
        nodes = [node for node, places in candidates.items() if len(places)]
        if not nodes:
            return
        trials = [self._trial(node, candidates[node], node.horizon, ROLLOUT_ROWS) for node in nodes]
        max_splits = max(node.curves.shape[1] for node in nodes) - 1
        for node, curves in zip(nodes, roll_out(self.table, trials, max_splits), strict=True):
            node.note(candidates[node], curves)

    def _trial(self, node: OpenNode, places: Int[Host, "_"], depth: int, most_rows: int) -> Trial:
        size = len(node.rows)
        count = max(ceil(size * ROLLOUT_ROWS / self.sample.n_rows), LEAST_ROLLOUT_ROWS)
        rows = node.rows[spread(size, min(count, most_rows), self.goal.seed + 1)]
        return Trial(node.cuts, places, rows, len(rows) / size, depth)

    def _allot(self, nodes: list[OpenNode], n_splits: int) -> dict[OpenNode, int]:
        """The nodes that get any splits, and how many."""
        counts = allot([node.profit(self.table.price) for node in nodes], n_splits).tolist()
        return {node: count for node, count in zip(nodes, counts, strict=True) if count}
