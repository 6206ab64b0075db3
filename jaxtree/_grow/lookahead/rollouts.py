"""Judging candidate splits by what greedy growth makes of their two sides.

A *curve* holds the most cost that a subtree can save with at most 0, 1, 2, ... splits.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float64, Int

from jaxtree._grow.lookahead.cuts import ScoredCuts
from jaxtree._grow.lookahead.growth import Growth, Level, SampleTable
from jaxtree._grow.shared.grown import Groupings
from jaxtree._grow.shared.records import join, select
from jaxtree._ragged import owners, pack_runs, starts
from jaxtree._typing import Host

# The entries of one growth: some 10 MiB.
GROWTH_ENTRIES = 1 << 19


class Trial(NamedTuple):
    """One node's candidates."""

    cuts: ScoredCuts
    places: Int[Host, "candidates"]
    # Those of the node's rows that they are completed on, and what share they are.
    rows: Int[Host, "some"]
    share: float
    # The depth of the completed subtrees, the candidate included.
    depth: int


class Step(NamedTuple):
    """One level of the completions."""

    # What each node's best split saves, if it is the last on its path.
    last_saving: Float64[Host, "nodes"]
    # The nodes whose children make the next level, and what the splits taken there save.
    parents: Int[Host, "splits"]
    saving: Float64[Host, "splits"]


def roll_out(
    table: SampleTable, trials: Sequence[Trial], max_splits: int
) -> list[Float64[Host, "candidates splits"]]:
    """The curves of each trial's candidates. All are roots of one frontier, as far as they fit."""
    counts = np.array([len(trial.places) for trial in trials])
    owner, routings = owners(counts), [trial.cuts.routings(trial.places) for trial in trials]
    column = np.concatenate([own for own, _ in routings])
    groupings = join(
        [
            own._replace(split=own.split + first)
            for (_, own), first in zip(routings, starts(counts), strict=True)
        ]
    )
    size = np.array([len(trial.rows) for trial in trials])[owner]
    share = np.array([trial.share for trial in trials])[owner]
    depth = np.array([trial.depth for trial in trials])[owner]

    curves = np.empty((len(owner), min(2 ** depth.max(), max_splits + 1)))
    for group in pack_runs(size, GROWTH_ENTRIES):
        growth = table.start([trials[trial].rows for trial in owner[group]], share[group])
        own = select(groupings, slice(*groupings.split.searchsorted([group.start, group.stop])))
        own = own._replace(split=own.split - group.start)
        steps = _complete(growth, column[group], own, depth[group])
        curves[group] = _widened(_curves(steps, curves.shape[1]), curves.shape[1])
    return np.split(curves / share[:, None], counts.cumsum()[:-1])


def _complete(
    growth: Growth, column: Int[Host, "roots"], groupings: Groupings, depth: Int[Host, "roots"]
) -> list[Step]:
    """Split the roots as told, and grow on by the criterion."""
    table, nodes = growth.table, growth.roots
    last_saving, parents, steps = np.zeros(len(depth)), np.arange(len(depth)), []
    while len(parents):
        nodes, depth = select(nodes, parents), depth[parents].repeat(2) - 1
        before = table.cost(table.loss, nodes.total)
        nodes = growth.split(nodes, column, groupings)
        after = table.cost(table.loss, nodes.total)
        steps.append(Step(last_saving, parents, before - after[::2] - after[1::2]))
        last_saving, parents, column, groupings = _greedy_splits(growth, nodes, depth)
    return [*steps, Step(last_saving, parents, np.zeros(0))]


def _greedy_splits(
    growth: Growth, nodes: Level, depth: Int[Host, "nodes"]
) -> tuple[Float64[Host, "nodes"], Int[Host, "splits"], Int[Host, "splits"], Groupings]:
    """Each node's `last_saving`; and the nodes that grow on, with their routings."""
    searched = np.flatnonzero(growth.table.splittable(nodes))
    last_saving, none = np.zeros(len(depth)), np.zeros(0, np.int64)
    found, n_splits, done = [(none, none, Groupings(none, none, none))], 0, 0
    for cuts in growth.scan(select(nodes, searched)):
        best = cuts.best(cuts.gain)
        own, done = searched[done : done + len(best)], done + len(best)
        last_saving[own] = np.maximum(cuts.saving[cuts.best(cuts.saving)], 0)
        grows_on = (depth[own] > 1) & (cuts.gain[best] > -np.inf)
        column, groupings = cuts.routings(best[grows_on])
        found.append((own[grows_on], column, groupings._replace(split=groupings.split + n_splits)))
        n_splits += len(column)
    return last_saving, *join(found)


def _curves(steps: list[Step], most_width: int) -> Float64[Host, "roots splits"]:
    """From the leaves up: a split's curve shares the other splits between its sides."""
    below = np.zeros((0, 1))
    for step in reversed(steps):
        left, right, width = below[::2], below[1::2], min(2 * below.shape[1], most_width)
        joint = np.zeros((len(left), width - 1))
        for n_left in range(min(left.shape[1], width - 1)):
            with_these = joint[:, n_left : n_left + right.shape[1]]
            saved = left[:, n_left, None] + right[:, : with_these.shape[1]]
            np.maximum(with_these, saved, out=with_these)
        below = np.zeros((len(step.last_saving), width))
        below[step.parents, 1:] = step.saving[:, None] + joint
        below[:, 1:] = np.maximum(below[:, 1:], step.last_saving[:, None])
    return below


def _widened(curves: Float64[Host, "n some"], width: int) -> Float64[Host, "n width"]:
    return curves[:, np.minimum(np.arange(width), curves.shape[1] - 1)]
