"""The steps that medians need, on the entries of the CPU back end."""

from typing import Any

import numpy as np
from jaxtyping import Float64, Int

from jaxtree._grow.absolute_error.groups import (
    Grouped,
    GroupRoom,
    score_groups,
    score_order,
    score_subsets,
)
from jaxtree._grow.absolute_error.numbers import BestCuts, find_best_cuts
from jaxtree._grow.absolute_error.ranks import RankedNodes, new_ranks, rank_nodes
from jaxtree._grow.absolute_error.scan import new_sum_tree
from jaxtree._grow.backend import Cuts, Pairs, Query
from jaxtree._grow.cpu_backend.sorting import new_sorter
from jaxtree._grow.cpu_backend.state import GrowthState
from jaxtree._grow.records import select
from jaxtree._kernels.loops import Loop
from jaxtree._typing import Host

# Rough nanoseconds for an entry and output: to rank it, to scan it, and to pass over it.
RANK_COST = 30
SCAN_COST = 80
PASS_COST = 5


class MedianSteps:
    """Nodes can be searched once `medians` has ranked them."""

    def __init__(self, state: GrowthState) -> None:
        self._state = state
        self._ranks = new_ranks(state.layout.n_outputs, len(state.entries.row))

    def medians(
        self, start: Int[Host, "nodes"], size: Int[Host, "nodes"]
    ) -> tuple[Float64[Host, "outputs nodes"], Float64[Host, "outputs nodes"]]:
        """The weighted medians and the mean absolute deviations, in the user's unit."""
        state, workers = self._state, self._state.workers
        found = np.empty((2, state.layout.n_outputs, len(size)))
        inputs = state.table.targets.y, state.entries.row, self._nodes(start, size, np.zeros(0))

        def rank(_: int, task: tuple[int, int]) -> None:
            sorter = new_sorter(_largest(size, task))
            workers.form(rank_nodes)(*task, *inputs, sorter, *found)

        workers.map(rank, self._tasks(size, RANK_COST))
        median, deviation = np.ldexp(found, -state.problem.y_shift)
        return median, deviation

    def best_cuts(self, query: Query, pairs: Pairs, pivot: Float64[Host, "pairs"] | None) -> Cuts:
        """Each numeric pair's best cut, or its cut at the pivot, if one is allowed."""
        state, count = self._state, len(pairs.node)
        best = BestCuts(np.empty(count), np.empty(count), np.zeros(count, bool))
        self._scan(
            find_best_cuts,
            query.size[pairs.node],
            state.criterion,
            state.table.cells,
            state.entries.row,
            self._nodes(query.start, query.size, query.scale.factor),
            query.limits,
            state.problem.directions,
            Pairs(*map(np.ascontiguousarray, pairs)),
            np.full(count, np.nan) if pivot is None else pivot,
            best,
        )
        low = best.low if pivot is None else pivot
        return select(Cuts(*pairs, best.score, low, best.missing_left, None), best.score > -np.inf)

    def grouped(
        self,
        pairs: Pairs,
        n_listed: Int[Host, "pairs"],
        code: Int[Host, "listed"],
        group: Int[Host, "listed"],
    ) -> Grouped:
        """Pairs with their categories' codes and groups, for the three methods below."""
        codes, first_listed = self._state.table.codes, np.append(0, n_listed.cumsum())
        n_groups = np.maximum.reduceat(group, first_listed[:-1]) + 1
        return Grouped(
            node=np.ascontiguousarray(pairs.node),
            first_listed=first_listed,
            code=code.astype(np.int64),
            group=group.astype(np.int64),
            first_group=np.append(0, n_groups.cumsum()),
            lane=codes.lane[pairs.column],
            code_of_row=codes.of_row,
            row=self._state.entries.row,
        )

    def group_gains(
        self, query: Query, grouped: Grouped
    ) -> tuple[Float64[Host, "groups"], Float64[Host, "outputs groups"]]:
        """Each group's gain as a branch, and its medians."""
        count = grouped.first_group[-1]
        gain, median = np.zeros(count), np.empty((self._state.layout.n_outputs, count))
        self._on_groups(score_groups, PASS_COST, query, grouped, gain, median)
        return gain, median

    def subset_scores(
        self, query: Query, grouped: Grouped, allowed: Host
    ) -> Float64[Host, "pairs subsets"]:
        """For pairs with equally many groups."""
        score = np.ascontiguousarray(np.where(allowed, 0.0, -np.inf))
        self._on_groups(score_subsets, PASS_COST + score.shape[1], query, grouped, score)
        return score

    def order_scores(self, query: Query, grouped: Grouped) -> Float64[Host, "groups"]:
        """Of the cut after each group."""
        score = np.empty(grouped.first_group[-1])
        self._on_groups(score_order, SCAN_COST, query, grouped, query.limits, score, scans=True)
        return score

    def _nodes(
        self, start: Int[Host, "nodes"], size: Int[Host, "nodes"], factor: Float64[Host, "_"]
    ) -> RankedNodes:
        weight = self._state.layout.weight(self._state.entries.amount)
        return RankedNodes(self._ranks, weight, start, size, factor)

    def _tasks(self, size: Int[Host, "items"], entry_cost: int) -> list[tuple[int, int]]:
        cost = size * entry_cost * self._state.layout.n_outputs
        return self._state.workers.split(cost)

    def _scan(self, loop: Loop[..., None], size: Int[Host, "pairs"], *arguments: Any) -> None:
        workers = self._state.workers

        def scan(_: int, task: tuple[int, int]) -> None:
            workers.form(loop)(*task, *arguments, *_scanning_room(_largest(size, task)))

        workers.map(scan, self._tasks(size, SCAN_COST))

    def _on_groups(
        self,
        loop: Loop[..., None],
        entry_cost: int,
        query: Query,
        grouped: Grouped,
        *arguments: Any,
        scans: bool = False,
    ) -> None:
        workers, size = self._state.workers, query.size[grouped.node]
        nodes = self._nodes(query.start, query.size, query.scale.factor)
        n_codes = int(grouped.code.max()) + 1

        def score(_: int, task: tuple[int, int]) -> None:
            items = _largest(size, task)
            room = GroupRoom(*(np.empty(n, np.int64) for n in (n_codes, items, (3, n_codes))))
            more = _scanning_room(items) if scans else ()
            workers.form(loop)(*task, nodes, grouped, room, *arguments, *more)

        workers.map(score, self._tasks(size, entry_cost))


def _largest(size: Int[Host, "items"], task: tuple[int, int]) -> int:
    return int(size[slice(*task)].max(initial=0))


def _scanning_room(items: int) -> tuple[Any, ...]:
    orders, scores = np.empty((2, items), np.uint32), np.empty((2, items))
    return new_sorter(items), new_sum_tree(items), orders, scores
