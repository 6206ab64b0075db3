"""Each categorical column's split. No order of the categories is sure to hold the best subset."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Int, UInt64

from jaxtree._grow.absolute_error.groups import Grouped
from jaxtree._grow.absolute_error.steps import MedianSteps
from jaxtree._grow.backend import CategoryTally, Pairs, Query
from jaxtree._grow.categories.search import CategorySplits, drawn_sides, pool_rare, two_branches
from jaxtree._grow.categories.subsets import EXHAUSTIVE, ORDERS, WORKSPACE, ItemRuns, Parting
from jaxtree._grow.criteria.constraints import large_enough
from jaxtree._grow.problem import Problem
from jaxtree._grow.records import select
from jaxtree._ragged import owners, ranges, starts
from jaxtree._typing import Host


def split_by_medians(
    steps: MedianSteps,
    problem: Problem,
    query: Query,
    pairs: Pairs,
    tally: CategoryTally,
    lot: UInt64[Host, "pairs"] | None,
) -> CategorySplits:
    """As `categories.search.split_categories`."""
    options, length = problem.options, tally.length
    runs = ItemRuns(length, *select((query.total, query.limits, query.tie_scale), pairs.node))
    min_rows = np.broadcast_to(options.min_samples_category, len(problem.data.schema.columns))
    rare = problem.layout.rows(tally.stats) < min_rows[pairs.column].repeat(length)
    item, stats, runs = pool_rare(tally.stats, runs, rare & (not options.multiway))
    search = _Search(steps, problem, query, pairs, tally, item, stats, runs)
    if options.multiway:
        return CategorySplits(search.score(search.place), search.place)
    if lot is None:
        parting = search.best_subsets()
    else:
        goes_left = drawn_sides(runs.length, lot)
        parting = Parting(search.score(1 - goes_left), goes_left)
    branch = two_branches(parting.left[item], length, is_drawn=lot is not None)
    return CategorySplits(parting.score, branch)


@dataclass(frozen=True, eq=False)
class _Search:
    """Items are categories, or a pool of rare ones."""

    steps: MedianSteps
    problem: Problem
    query: Query
    pairs: Pairs
    tally: CategoryTally
    item: Int[Host, "listed"]
    stats: Int[Host, "stats items"]
    runs: ItemRuns

    @property
    def place(self) -> Int[Host, "items"]:
        """Each item's place in its pair."""
        return ranges(0 * self.runs.length, self.runs.length)

    def score(self, branch: Int[Host, "items"]) -> Host:
        """Of each pair's split into these branches."""
        grouped = self._grouped(np.arange(len(self.runs.length)), branch)
        first, n_branches = grouped.first_group[:-1], np.diff(grouped.first_group)
        gain = self.steps.group_gains(self.query, grouped)[0]
        stats = np.zeros((len(gain), len(self.stats)), self.stats.dtype)
        np.add.at(stats, first.repeat(self.runs.length) + branch, self.stats.T)
        limits = select(self.runs.limits, owners(n_branches))
        large = large_enough(self.problem.layout, stats.T, limits)
        allowed = np.logical_and.reduceat(large, first) & (n_branches > 1)
        return np.where(allowed, np.add.reduceat(gain, first), -np.inf)

    def best_subsets(self) -> Parting:
        length = self.runs.length
        best = Parting(np.full(len(length), -np.inf), np.zeros(length.sum(), bool))
        for count in np.unique(length[(length > 1) & (length <= EXHAUSTIVE)]).tolist():
            alike = np.flatnonzero(length == count)
            step = max(1, WORKSPACE // (len(self.stats) << count))
            for first in range(0, len(alike), step):
                self._try_all(alike[first : first + step], count, best)
        if (length > EXHAUSTIVE).any():
            self._try_orders(np.flatnonzero(length > EXHAUSTIVE), best)
        return best

    def _try_all(self, which: Int[Host, "some"], count: int, best: Parting) -> None:
        """Pairs of `count` items."""
        layout, runs = self.problem.layout, select(self.runs, which)
        items = starts(self.runs.length)[which, None] + np.arange(count)
        members = (2 * np.arange(1 << (count - 1))[:, None] + 1) >> np.arange(count) & 1
        left = members @ self.stats[:, items].transpose(0, 2, 1)
        allowed = large_enough(layout, left, runs.limits)
        allowed &= large_enough(layout, runs.total[:, None] - left, runs.limits)
        scores = self.steps.subset_scores(self.query, self._grouped(which, self.place), allowed.T)
        best.score[which] = highest = scores.max(1)
        floor = self.problem.criterion.tie_floor(highest, runs.tie_scale)
        best.left[items] = members[np.argmax(scores >= floor[:, None], 1)]

    def _try_orders(self, which: Int[Host, "some"], best: Parting) -> None:
        """Cut the items in order of their medians, for each of the first outputs."""
        runs, group = select(self.runs, which), self.place
        items, length = ranges(starts(self.runs.length)[which], runs.length), runs.length
        place, first = group[items], starts(length)
        for median in self.steps.group_gains(self.query, self._grouped(which, group))[1][:ORDERS]:
            group[items[np.lexsort((median, owners(length)))]] = place
            scores = self.steps.order_scores(self.query, self._grouped(which, group))
            highest = np.maximum.reduceat(scores, first)
            floor = self.problem.criterion.tie_floor(highest, runs.tie_scale)
            ties = scores >= floor.repeat(length)
            cut = np.minimum.reduceat(np.where(ties, place, len(place)), first)
            wins = best.score[which] < floor
            best.score[which[wins]] = highest[wins]
            won = wins.repeat(length)
            best.left[items[won]] = (group[items] <= cut.repeat(length))[won]

    def _grouped(self, which: Int[Host, "some"], group: Int[Host, "items"]) -> Grouped:
        length = self.tally.length[which]
        listed = ranges(starts(self.tally.length)[which], length)
        code, own_group = self.tally.code[listed], group[self.item[listed]]
        return self.steps.grouped(select(self.pairs, which), length, code, own_group)
