"""A table on its devices: the shapes and programs of its growths, and starting them."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any

from jaxtree._grow.jax_backend import capacities as sizes
from jaxtree._grow.jax_backend.backend import JaxBackend
from jaxtree._grow.jax_backend.bounds import bounding_call
from jaxtree._grow.jax_backend.capacities import Capacities
from jaxtree._grow.jax_backend.growth import ShardGrowth, plan_growth
from jaxtree._grow.jax_backend.histograms import counting_call
from jaxtree._grow.jax_backend.memory import check_entries
from jaxtree._grow.jax_backend.open_bins import collecting_call
from jaxtree._grow.jax_backend.partition import halving_calls
from jaxtree._grow.jax_backend.programs import Call, Programs
from jaxtree._grow.jax_backend.scan import scanning_call
from jaxtree._grow.jax_backend.search import lanes_of
from jaxtree._grow.jax_backend.shard import Shard
from jaxtree._grow.jax_backend.tallies import tallying_call
from jaxtree._grow.jax_backend.values import trying_call
from jaxtree._grow.shared.backend import STEP_TALLIES, Budget
from jaxtree._grow.shared.problem import Problem, Root
from jaxtree._kernels.devices import Device

# Candidates that one step of small nodes brings to the host: some 100 MiB.
STEP_CANDIDATES = 1 << 22
# The distinct rows of a sample vary by at most half their square root. Allow eight times that.
SAMPLE_MARGIN = 4


@dataclass(eq=False)
class JaxTable:
    """See `backend.BinnedTable`."""

    problem: Problem
    # Those that it was opened for; of a forest, one.
    roots: Sequence[Root]
    # Of all processes, and this one's shards.
    devices: list[Device]
    shards: list[Shard]
    # The most numeric columns of any shard, and their bins.
    columns: int
    n_bins: int
    # Every growth has room for so many entries per row, and for factors if these do. So growths
    # of different sizes share their programs.
    entries_per_row: int
    has_factors: bool
    is_forest: bool
    # Once it is placed.
    threads: Executor = field(init=False)
    targets: list[Any] = field(init=False)

    @property
    def rows(self) -> int:
        """With the padding."""
        return self.shards[0].cells.keys.shape[0]

    @property
    def tuning(self) -> sizes.Tuning:
        return sizes.tuning_for(self.devices[0].platform)

    def start(self, problem: Problem, roots: Sequence[Root]) -> JaxBackend:
        growths = self.plan(problem, roots)
        for growth, targets in zip(growths, self.targets, strict=True):
            growth.start(targets, roots)
        budget = _budget(growths[0])
        return JaxBackend(growths, self.devices, self.threads, budget, problem.sizes(roots))

    def roots_at_once(self, root: Root) -> int:
        return max(self.entries_per_row * self.rows // self._most_entries(root), 1)

    def make_room(self, n_trees: int) -> None:
        """For a batch that fills the device, and whose every level is one step."""
        root = self.roots[0]
        wanted = sizes.power_of_two_from(-(-n_trees * self._most_entries(root) // self.rows))
        most = sizes.power_of_two_up_to(self.tuning.batch_entries // self.rows)
        self.entries_per_row = min(wanted, most)
        while self.entries_per_row > 1 and not _is_one_step(self.plan(self.problem, [root])[0]):
            self.entries_per_row //= 2

    def plan(self, problem: Problem, roots: Sequence[Root]) -> list[ShardGrowth]:
        total = int(problem.sizes(roots).sum())
        check_entries(total)
        per_row = max(self.entries_per_row, -(-total // self.rows))
        entries = room = min(self.rows * per_row, sizes.MAX_ENTRIES)
        if problem.blends:
            room = max(sizes.BLENDING_ROOM * entries, sizes.MIN_BLENDING_ENTRIES)
        capacities = Capacities(
            self.tuning,
            problem.layout,
            entries,
            min(self.columns, problem.options.max_features or self.columns),
            self.n_bins if is_bounded(problem) else 0,
            step_factor=min(per_row, self.tuning.batch_steps) if self.is_forest else 1,
        )
        n_roots = self.roots_at_once(roots[0]) if self.is_forest else len(roots)
        has_factors = problem.blends or self.has_factors or any_factors(roots)
        facts = problem, n_roots, capacities, min(room, sizes.MAX_ENTRIES), has_factors
        return [plan_growth(shard, *facts) for shard in self.shards]

    def likely_calls(self) -> Iterator[tuple[Programs, Call]]:
        """What a growth is likely to run, at any depth."""
        for growth in self.plan(self.problem, self.roots):
            for planned in _likely_calls(growth, alone=len(self.devices) == 1):
                yield growth.shard.programs, planned

    def _most_entries(self, root: Root) -> int:
        """Of a sample that is drawn as this one was."""
        size = int(self.problem.sizes([root])[0])
        return min(size + SAMPLE_MARGIN * math.isqrt(size), self.problem.n_rows)


def any_factors(roots: Sequence[Root]) -> bool:
    return any(root.factor is not None for root in roots)


def is_bounded(problem: Problem) -> bool:
    options = problem.options
    return problem.criterion.bounded and options.splitter == "best" and not options.by_ratio


def _likely_calls(growth: ShardGrowth, alone: bool) -> list[Call]:
    """Those that take longest to compile come first, and those of deep levels last."""
    problem, capacities, calls = growth.problem, growth.capacities, []
    has_numbers = len(growth.shard.numeric) > 0
    if has_numbers and problem.options.splitter == "best":
        lanes = lanes_of(growth, problem.options.max_features)
        details, shape = problem.options.by_ratio, capacities.sorting(lanes)
        if lanes > 1:
            calls.append(scanning_call(growth, shape, lanes, details))
        if lanes == 1 or growth.workspace is not None or problem.n_rows > shape.size:
            longest = problem.n_rows if growth.workspace is None else 0
            calls.append(scanning_call(growth, capacities.sorting_one(longest), 1, details))
    if growth.workspace is not None:
        calls += [bounding_call(growth), counting_call(growth), collecting_call(growth)]
    for shape in (capacities.long_runs, capacities.short_runs):
        if has_numbers and problem.options.splitter == "random":
            calls.append(trying_call(growth, shape))
        if problem.data.schema.categorical[growth.shard.span].any():
            calls.append(tallying_call(growth, shape))
        calls += halving_calls(growth, shape, alone)
    return [growth.starting_call(), *calls]


def _budget(growth: ShardGrowth) -> Budget:
    problem, capacities = growth.problem, growth.capacities
    searched = problem.options.max_features or problem.data.matrix.shape[1]
    nodes = capacities.step_factor * STEP_CANDIDATES // (searched + problem.layout.width)
    # The steps of C4.5 are copied out, each level on top of the last.
    entries = max(capacities.entries // 4, sizes.MIN_ROWS) if problem.blends else sizes.MAX_ENTRIES
    return Budget(capacities.small, capacities.large_nodes, max(nodes, 1), entries)


def _is_one_step(growth: ShardGrowth) -> bool:
    """Whether the widest level that its entries are likely to make is within the budget."""
    budget, problem, entries = _budget(growth), growth.problem, growth.capacities.entries
    tallies = entries * int(problem.data.schema.categorical.sum()) * problem.layout.width
    return (
        entries // budget.small <= budget.large_nodes
        and entries // sizes.ROWS_PER_NODE_OF_A_LEVEL <= budget.small_nodes
        and tallies <= STEP_TALLIES
    )
