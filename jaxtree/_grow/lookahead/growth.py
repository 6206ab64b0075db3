"""Growths on a sample's table of bins, where the back end tallies and the host scores the cuts.

All nodes keep the scale of the whole sample, so that costs add up across a tree.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float64, Int

from jaxtree._grow.criteria.constraints import SplitConstraints, large_enough
from jaxtree._grow.criteria.scales import FixedPointScale
from jaxtree._grow.criteria.statistics import Layout
from jaxtree._grow.levels.loop import TreeGrower
from jaxtree._grow.lookahead.cuts import BinRuns, Items, ScoredCuts, ordered_runs
from jaxtree._grow.lookahead.goal import LOSSES, Goal, Loss, are_strays
from jaxtree._grow.lookahead.sample import Sample
from jaxtree._grow.shared.backend import (
    NO_SLOT,
    Backend,
    BinnedTable,
    Groupings,
    Pairs,
    Query,
    Routings,
)
from jaxtree._grow.shared.problem import Root
from jaxtree._grow.shared.records import select
from jaxtree._ragged import pack_runs, starts
from jaxtree._typing import Host

# Statistics that are tallied and scored together: NumPy's temporaries then stay in the cache.
STEP_STATISTICS = 1 << 17
# A split must save this share of the sample's cost: far above rounding, far below a row.
LEAST_SAVING = 2.0**-40


class Level(NamedTuple):
    """Nodes of one growth."""

    start: Int[Host, "nodes"]
    size: Int[Host, "nodes"]
    total: Int[Host, "stats nodes"]
    # The share of the sample's rows that the node's root was thinned to. Limits shrink with it.
    share: Float64[Host, "nodes"]


class SampleTable:
    """A sample on its back end, and the goal in the units of its integer sums."""

    def __init__(self, sample: Sample, table: BinnedTable, goal: Goal) -> None:
        self.sample, self.table, self.problem = sample, table, table.problem
        problem, layout = table.problem, table.problem.layout
        whole = TreeGrower(table, problem, [Root()])
        self._scale, query = whole.roots.scale, whole.policy.query(whole.roots)
        self._min_weight = query.limits.min_weight[0]
        self.impurity = LOSSES[problem.criterion.impurity_name]
        self.loss = LOSSES[goal.cost] if layout.n_classes and goal.cost in LOSSES else self.impurity

        weight = float(layout.weight(query.total)[0]) * layout.n_outputs
        price = goal.alpha * weight / self.loss.factor
        if not layout.n_classes:
            unit = np.ldexp(self._scale.factor[0], problem.y_shift)
            for _ in range(self.loss.degree):
                price *= unit
        # Breaking ties does not pay for a leaf.
        least = LEAST_SAVING + self.loss.tie_break
        noise = least * weight * self._scale.span[0] ** self.loss.degree
        # What one more leaf must save.
        self.price = float(np.clip(price, noise, np.finfo(np.float32).max ** 2))

    def start(self, rows: Sequence[Int[Host, "_"]], share: Float64[Host, "roots"]) -> "Growth":
        backend = self.table.start(self.problem, [Root(own) for own in rows])
        size = np.array([len(own) for own in rows])
        total = backend.node_stats(starts(size), size, self.scales(len(size))).total
        return Growth(self, backend, Level(starts(size), size, total, share))

    def scales(self, n_nodes: int) -> FixedPointScale:
        return select(self._scale, np.zeros(n_nodes, np.int64))

    def cost(self, loss: Loss, stats: Int[Host, "stats leaves"]) -> Float64[Host, "leaves"]:
        layout, reals = self.problem.layout, stats.astype(np.float64)
        sums = layout.sums(reals).reshape(layout.n_outputs, -1, stats.shape[1])
        return loss.of_leaves(sums, np.maximum(layout.weight(reals), 1))

    def splittable(self, nodes: Level) -> Bool[Host, "nodes"]:
        options, layout = self.problem.options, self.problem.layout
        least_rows = max(options.min_samples_split, 2 * options.min_samples_leaf)
        able = nodes.size >= np.maximum(least_rows * nodes.share, 2)
        if layout.n_classes:
            able &= (layout.sums(nodes.total) > 0).sum(0) > layout.n_outputs
        return able

    def query(self, nodes: Level) -> Query:
        scale, unused = self.scales(len(nodes.size)), np.zeros(len(nodes.size))
        min_rows = np.ceil(self.problem.options.min_samples_leaf * nodes.share).astype(np.int64)
        limits = SplitConstraints(
            min_rows, self._min_weight * nodes.share, scale.unit, lower=unused, upper=unused
        )
        return Query(
            start=nodes.start,
            size=nodes.size,
            total=nodes.total,
            scale=scale,
            limits=limits,
            tie_scale=self.problem.criterion.tie_scale(nodes.total, scale.span),
            parent_slot=np.full(len(nodes.size), NO_SLOT),
            siblings=None,
        )


@dataclass(frozen=True, eq=False)
class Growth:
    table: SampleTable
    backend: Backend
    roots: Level

    def scan(self, nodes: Level) -> Iterator[ScoredCuts]:
        """The cuts of the nodes, some nodes at a time."""
        problem = self.table.problem
        n_codes = problem.data.schema.n_categories + 1
        most_listed = np.minimum(nodes.size * len(n_codes), n_codes.sum())
        for group in pack_runs(most_listed, STEP_STATISTICS // problem.layout.width):
            yield self._score(select(nodes, group))

    def split(self, nodes: Level, column: Int[Host, "nodes"], groupings: Groupings) -> Level:
        """Each node's two children in turn. One may be empty."""
        count = len(column)
        routings = Routings(
            start=nodes.start,
            size=nodes.size,
            n_parts=np.full(count, 2),
            column=column,
            low=np.full(count, np.nan),
            missing_part=np.ones(count, np.int64),
        )
        parts = self.backend.partition(routings, groupings, self.table.scales(count), None)
        start = nodes.start.repeat(2)
        start[1::2] += parts.size[::2]
        return Level(start, parts.size, parts.stats.total, nodes.share.repeat(2))

    def _score(self, nodes: Level) -> ScoredCuts:
        table, problem, query = self.table, self.table.problem, self.table.query(nodes)
        layout, options, n_columns = problem.layout, problem.options, len(table.sample.columns)
        pairs = Pairs(*np.divmod(np.arange(len(nodes.size) * n_columns), n_columns))
        tally = self.backend.tally_categories(query, pairs)
        runs, items = ordered_runs(problem, query, pairs, tally, table.sample.categorical)

        # Each run adds up to its node's total, so taking that away restarts the running sum.
        total, steps, last = nodes.total[:, runs.node], items.stats.copy(), runs.length.cumsum() - 1
        steps[:, last[:-1] + 1] -= total[:, :-1]
        left = steps.cumsum(1, layout.dtype)
        right = total.repeat(runs.length, 1) - left

        allowed = items.may_cut_after
        allowed[last] = False
        if options.min_samples_leaf > 1 or options.min_weight_fraction_leaf:
            limits = select(query.limits, runs.node.repeat(runs.length))
            allowed &= large_enough(layout, left, limits) & large_enough(layout, right, limits)
        if options.criterion == "poisson":
            allowed &= (np.minimum(layout.sums(left), layout.sums(right)) > 0).all(0)
        if items.is_missing.any():
            allowed &= ~_leaves_strays(layout, nodes, runs, items, left)

        def fall(loss: Loss) -> Float64[Host, "listed"]:
            before = table.cost(loss, total).repeat(runs.length)
            after = table.cost(loss, left) + table.cost(loss, right)
            return np.where(allowed, before - after, -np.inf)

        gain = fall(table.impurity)
        saving = gain if table.loss is table.impurity else fall(table.loss)
        return ScoredCuts(runs, items.code, layout.weight(left).astype(np.float64), gain, saving)


def _leaves_strays(
    layout: Layout, nodes: Level, runs: BinRuns, items: Items, left: Int[Host, "stats listed"]
) -> Bool[Host, "listed"]:
    """Where weights hide the rows, this takes them to be of equal weight."""
    first, total = starts(runs.length), layout.rows(nodes.total)
    n_missing = np.add.reduceat(layout.rows(items.stats) * items.is_missing, first)
    by_run = items.is_missing[first], n_missing, total[runs.node], (nodes.size / total)[runs.node]
    missing_left, n_missing, total, unit = (each.repeat(runs.length) for each in by_run)
    n_known = np.where(missing_left, layout.rows(left), total - layout.rows(left)) - n_missing
    return are_strays(n_known * unit, n_missing * unit)
