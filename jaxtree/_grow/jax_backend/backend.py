"""The steps of a growth, shared out among the shards and put together again."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from jaxtyping import Float64, Int

from jaxtree._grow.criteria.scales import FixedPointScale, NodeStats
from jaxtree._grow.jax_backend.copies import copy_runs
from jaxtree._grow.jax_backend.growth import ShardGrowth
from jaxtree._grow.jax_backend.partition import Halves, Halving, halve, sending_none
from jaxtree._grow.jax_backend.parts import make_parts, side_of
from jaxtree._grow.jax_backend.programs import settings
from jaxtree._grow.jax_backend.search import Bounded, bound_nodes, finish_search
from jaxtree._grow.jax_backend.tallies import tally_pairs
from jaxtree._grow.jax_backend.values import Sides, largest_values, survey_pairs
from jaxtree._grow.shared import exchange
from jaxtree._grow.shared.backend import (
    Budget,
    Carry,
    CategoryTally,
    Cuts,
    Groupings,
    Pairs,
    Parts,
    Query,
    Routings,
)
from jaxtree._grow.shared.records import join, select
from jaxtree._kernels.devices import Device
from jaxtree._ragged import starts
from jaxtree._typing import Host

T = TypeVar("T")


@dataclass(eq=False)
class JaxBackend:
    """`growths` are this process's. Every process runs the same steps in lockstep."""

    growths: list[ShardGrowth]
    devices: list[Device]
    threads: Executor
    budget: Budget
    root_size: Int[Host, "roots"]

    def node_stats(
        self, start: Int[Host, "nodes"], size: Int[Host, "nodes"], scale: FixedPointScale
    ) -> NodeStats:
        # Any one shard knows all that it takes.
        alone = None if len(self.devices) == 1 else list
        tests = sending_none(len(size)), np.zeros(0)
        return side_of(halve(self.growths[:1], alone, start, size, scale, *tests, False).stats, 0)

    def find_cuts(
        self,
        query: Query,
        columns: Int[Host, "nodes drawn"] | None,
        parents: Carry | None,
        every_column: bool,
    ) -> tuple[Cuts, Carry]:
        first = self.growths[0]
        is_large = (query.size > first.capacities.small) & (query.siblings is not None)
        large = np.flatnonzero(is_large)

        def bound(growth: ShardGrowth, own: Any) -> Bounded | None:
            return bound_nodes(growth, query, large, columns, own)

        def finish(growth: ShardGrowth, own: Bounded | None) -> Cuts:
            return finish_search(growth, query, is_large, columns, own, floor, every_column)

        bounded = self._each(bound, parents or [None] * len(self.growths))
        incumbent = np.full(len(large), -np.inf)
        if len(large):
            edges = self._gather([own.bounds.incumbent for own in bounded if own is not None])
            incumbent = np.max([incumbent, *edges], 0)
        floor = first.problem.criterion.open_floor(incumbent, query.tie_scale[large])
        cuts = join(self._gather(self._each(finish, bounded)))
        return cuts, [own and own.histograms for own in bounded]

    def tally_categories(self, query: Query, pairs: Pairs) -> CategoryTally:
        tallies = join(self._gather(self._each(lambda growth: tally_pairs(growth, query, pairs))))
        identity = tallies.pair * (int(tallies.code.max()) + 1) + tallies.code
        order = identity.argsort(kind="stable")
        first = np.flatnonzero(np.diff(identity[order], prepend=-1))
        stats = np.add.reduceat(tallies.stats[:, order], first, 1, tallies.stats.dtype)
        length = np.bincount(tallies.pair[order[first]], minlength=len(pairs.node))
        return CategoryTally(length, tallies.code[order[first]], stats)

    def partition(
        self, routings: Routings, groupings: Groupings, scale: FixedPointScale, carry: Carry | None
    ) -> Parts:
        schema = self.growths[0].problem.data.schema
        return make_parts(self._halve, schema.n_categories, routings, groupings, scale)

    def value_ranges(
        self, query: Query, pairs: Pairs, above: Float64[Host, "pairs"]
    ) -> tuple[Float64[Host, "pairs"], Float64[Host, "pairs"]]:
        least, greatest = self._survey(query, pairs, above).extremes
        return least, greatest

    def left_totals(
        self, query: Query, pairs: Pairs, low: Float64[Host, "pairs"]
    ) -> tuple[Int[Host, "stats pairs"], Int[Host, "stats pairs"]]:
        stats = self._survey(query, pairs, low).stats
        return stats[:, 0], stats[:, 1]

    def copy_entries(
        self,
        start: Int[Host, "runs"],
        size: Int[Host, "runs"],
        share: Float64[Host, "runs"],
        top: int,
    ) -> None:
        runs = select((start, size, share), size > 0)
        with exchange.all_or_none(self._spans_processes):
            self._each(lambda growth: copy_runs(growth, *runs, top))

    def largest_up_to(
        self, root: Int[Host, "cuts"], column: Int[Host, "cuts"], limit: Float64[Host, "cuts"]
    ) -> Float64[Host, "cuts"]:
        asked = starts(self.root_size)[root], self.root_size[root], column, limit
        if not len(column):
            return limit
        return self._by_owner(
            column, lambda growth, own: largest_values(growth, *select(asked, own))
        )

    @property
    def _spans_processes(self) -> bool:
        return len(self.growths) < len(self.devices)

    def _halve(
        self,
        start: Int[Host, "runs"],
        size: Int[Host, "runs"],
        scale: FixedPointScale,
        halving: Halving,
        codes: Float64[Host, "listed"],
    ) -> Halves:
        if len(self.devices) == 1:
            return halve(self.growths, None, start, size, scale, halving, codes)
        combine = lambda sides: exchange.any_of(sides, self.devices)  # noqa: E731
        halves = halve(self.growths, combine, start, size, scale, halving, codes)
        high, saw_missing = zip(*self._gather([(halves.high, halves.saw_missing)]), strict=True)
        return halves._replace(high=np.fmin.reduce(high), saw_missing=np.any(saw_missing, 0))

    def _survey(self, query: Query, pairs: Pairs, low: Float64[Host, "pairs"]) -> Sides:
        def survey(growth: ShardGrowth, own: Host) -> Sides:
            return survey_pairs(growth, query, select(pairs, own), low[own])

        return self._by_owner(pairs.column, survey)

    def _by_owner(
        self, column: Int[Host, "asked"], answer: Callable[[ShardGrowth, Int[Host, "own"]], T]
    ) -> T:
        """Each shard's answers about its own columns, in the order of the questions."""

        def ask(growth: ShardGrowth) -> tuple[Host, T] | None:
            own = np.flatnonzero(growth.shard.owns(column))
            return (own, answer(growth, own)) if len(own) else None

        asked, answers = join([one for one in self._gather(self._each(ask)) if one is not None])
        return select(answers, asked.argsort(kind="stable"))

    def _each(self, task: Callable[..., T], *arguments: Sequence[Any]) -> list[T]:
        """Call `task(growth, ...)` for every local shard at once. It must not exchange."""

        def on_thread(growth: ShardGrowth, *own: Any) -> T:
            with settings(), np.errstate(all="ignore"):
                return task(growth, *own)

        if len(self.growths) == 1:
            return [task(self.growths[0], *(argument[0] for argument in arguments))]
        return list(self.threads.map(on_thread, self.growths, *arguments))

    def _gather(self, items: list[T]) -> list[T]:
        """Every process's items, in order of the processes."""
        if not self._spans_processes:
            return items
        return [item for own in exchange.gather(items) for item in own]
