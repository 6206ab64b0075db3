"""Every cut of some nodes, from their histograms.

A *run* lists the bins that a node has in one column, and a cut sends a run's first items left.
Numbers come in their order and then the missing; if any are missing, a second run has those first.
Categories come in an order in which their best subset is one of the cuts.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float64, Int

from jaxtree._grow.categories.search import branch_for_each, split_categories
from jaxtree._grow.shared.backend import CategoryTally, Groupings, Pairs, Query
from jaxtree._grow.shared.problem import Problem
from jaxtree._grow.shared.records import select
from jaxtree._ragged import owners, ranges, starts
from jaxtree._typing import Host


class BinRuns(NamedTuple):
    """Sorted by node. Every node has some."""

    node: Int[Host, "runs"]
    column: Int[Host, "runs"]
    length: Int[Host, "runs"]


class Items(NamedTuple):
    code: Int[Host, "listed"]
    stats: Int[Host, "stats listed"]
    may_cut_after: Bool[Host, "listed"]
    # In a numeric column.
    is_missing: Bool[Host, "listed"]


@dataclass(frozen=True, eq=False)
class ScoredCuts:
    """A cut has the place of the last item that it sends left."""

    runs: BinRuns
    code: Int[Host, "listed"]
    left_weight: Float64[Host, "listed"]
    # The fall in the criterion's impurity, and in the goal's cost; -inf if the cut is not allowed.
    gain: Float64[Host, "listed"]
    saving: Float64[Host, "listed"]

    @cached_property
    def run_start(self) -> Int[Host, "runs"]:
        return starts(self.runs.length)

    @cached_property
    def _first_run(self) -> Int[Host, "nodes+1"]:
        return self.runs.node.searchsorted(np.arange(self.runs.node[-1] + 2))

    def best(self, score: Float64[Host, "listed"]) -> Int[Host, "nodes"]:
        """Each node's first cut with its highest score."""
        return first_highest(score, self.run_start[self._first_run[:-1]])

    def run_of(self, places: Int[Host, "cuts"]) -> Int[Host, "cuts"]:
        return self.run_start.searchsorted(places, "right") - 1

    def routings(self, places: Int[Host, "cuts"]) -> tuple[Int[Host, "cuts"], Groupings]:
        """The columns of these cuts, and where they send each bin."""
        run = self.run_of(places)
        length = self.runs.length[run]
        split, item = owners(length), ranges(self.run_start[run], length)
        item = item[np.lexsort((self.code[item], split))]
        branch = (item > places[split]).astype(np.int64)
        return self.runs.column[run], Groupings(split, self.code[item], branch)

    def left_bins(self, place: int) -> tuple[int, Int[Host, "listed"]]:
        """A cut's column, and the bins that it sends left."""
        run = self.run_of(np.array([place]))[0]
        return int(self.runs.column[run]), self.code[self.run_start[run] : place + 1]

    def of_node(self, node: int) -> "ScoredCuts":
        first, stop = self._first_run[node : node + 2]
        runs = select(self.runs, slice(first, stop))
        own = slice(self.run_start[first], self.run_start[first] + runs.length.sum())
        by_item = select((self.code, self.left_weight, self.gain, self.saving), own)
        return ScoredCuts(runs._replace(node=runs.node - node), *by_item)


def first_highest(
    score: Float64[Host, "listed"], first: Int[Host, "groups"]
) -> Int[Host, "groups"]:
    """In each group, which begins at `first`, the first place of the highest score."""
    highest = np.maximum.reduceat(score, first).repeat(np.diff(first, append=len(score)))
    places = np.flatnonzero(score == highest)
    return places[places.searchsorted(first)]


def ordered_runs(
    problem: Problem,
    query: Query,
    pairs: Pairs,
    tally: CategoryTally,
    categorical: Bool[Host, "columns"],
) -> tuple[BinRuns, Items]:
    """`problem` is that of the binned table; `categorical` tells what its columns were."""
    runs, last = BinRuns(*pairs, tally.length), tally.length.cumsum() - 1
    everywhere = np.ones(len(tally.code), bool)
    items = Items(tally.code, tally.stats, may_cut_after=everywhere, is_missing=~everywhere)
    unordered = categorical[pairs.column]
    if unordered.any():
        own = ranges(starts(runs.length)[unordered], runs.length[unordered])
        own_tally = CategoryTally(runs.length[unordered], *select(items[:2], own))
        order, differs = _category_order(problem, query, select(pairs, unordered), own_tally)
        place = np.arange(len(tally.code))
        place[own] = own[order]
        items = select(items, place)
        items.may_cut_after[own] = differs
    has_missing = ~unordered & (tally.code[last] == problem.data.schema.n_categories[pairs.column])
    items.is_missing[last] = has_missing
    return _with_missing_first(runs, items, has_missing) if has_missing.any() else (runs, items)


def _category_order(
    problem: Problem, query: Query, pairs: Pairs, tally: CategoryTally
) -> tuple[Int[Host, "listed"], Bool[Host, "listed"]]:
    """By their side in the best subset split, and then by how they lean to it.

    Also tells which differ from the next in that order, as the rare ones of a pool do not.
    """
    layout, first, pair = problem.layout, starts(tally.length), owners(tally.length)
    branch = split_categories(problem, query, pairs, tally, branch_for_each, None).branch

    def means(stats: Int[Host, "stats n"]) -> Float64[Host, "sums n"]:
        return layout.sums(stats) / np.maximum(layout.weight(stats), 1)

    min_rows = problem.min_category_rows[pairs.column]
    rare = layout.rows(tally.stats) < min_rows[pair]
    stats = np.where(rare, np.add.reduceat(tally.stats * rare, first, 1)[:, pair], tally.stats)
    right = np.add.reduceat(tally.stats * branch, first, 1)
    direction = means(right) - means(query.total[:, pairs.node] - right)
    lean = (means(stats) * direction[:, pair]).sum(0)
    order = np.lexsort((~rare, lean, branch, pair))
    return order, ~(rare[order] & np.append(rare[order][1:], False))


def _with_missing_first(
    runs: BinRuns, items: Items, has_missing: Bool[Host, "runs"]
) -> tuple[BinRuns, Items]:
    source = owners(1 + has_missing)
    is_second, length = np.diff(source, prepend=-1) == 0, runs.length[source]
    place = ranges(starts(runs.length)[source] - is_second, length)
    front = starts(length)[is_second]
    place[front] += length[is_second]
    items = select(items, place)
    # The first run has the cut that parts the missing from all others.
    items.may_cut_after[front] = False
    return select(runs, source), items
