"""Placing a table on its devices while its programs compile, and starting growths on it."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from jaxtree._data.dataset import Dataset
from jaxtree._data.sparse import SparseMatrix, check_dense_size
from jaxtree._grow import exchange
from jaxtree._grow.backend import Budget
from jaxtree._grow.criteria.constraints import CutRules
from jaxtree._grow.jax_backend import capacities as sizes
from jaxtree._grow.jax_backend.backend import JaxBackend
from jaxtree._grow.jax_backend.bins import sampled_rows
from jaxtree._grow.jax_backend.bounds import bounding_call
from jaxtree._grow.jax_backend.capacities import Capacities
from jaxtree._grow.jax_backend.growth import ShardGrowth, host_targets, plan_growth
from jaxtree._grow.jax_backend.histograms import counting_call
from jaxtree._grow.jax_backend.memory import check_entries, check_free, held_bytes, program_bytes
from jaxtree._grow.jax_backend.open_bins import collecting_call
from jaxtree._grow.jax_backend.partition import halving_calls
from jaxtree._grow.jax_backend.programs import Call, Programs, compiling_bar, settings
from jaxtree._grow.jax_backend.scan import scanning_call
from jaxtree._grow.jax_backend.search import lanes_of
from jaxtree._grow.jax_backend.shard import Shard, column_spans, place, placing_calls, plan_shard
from jaxtree._grow.jax_backend.tallies import tallying_call
from jaxtree._grow.options import Options
from jaxtree._grow.problem import Problem, Root, make_problem
from jaxtree._kernels.devices import Device, check_not_forked

# Candidates that one step of small nodes brings to the host: some 100 MiB.
STEP_CANDIDATES = 1 << 22
# These rank columns by gain ratio, so each column needs its own best cut, and bins rule out little.
BY_RATIO = ("gain_ratio", "c45")


@dataclass(eq=False)
class JaxTable:
    problem: Problem
    # Of all processes, and this one's shards.
    devices: list[Device]
    shards: list[Shard]
    threads: Executor
    # The most numeric columns of any shard, and their bins.
    columns: int
    n_bins: int
    targets: list[Any] = field(default_factory=list)

    def start(self, problem: Problem, roots: Sequence[Root]) -> JaxBackend:
        growths = self.prepare(problem, roots)
        for growth, targets in zip(growths, self.targets, strict=True):
            growth.start(targets, roots)
        budget = _budget(growths[0])
        return JaxBackend(growths, self.devices, self.threads, budget, problem.sizes(roots))

    def plan(self, problem: Problem, roots: Sequence[Root]) -> list[ShardGrowth]:
        rows, total = self.shards[0].cells.keys.shape[0], int(problem.sizes(roots).sum())
        check_entries(total)
        entries = room = min(rows * -(-total // len(problem.data.y)), sizes.MAX_ENTRIES)
        if problem.blends:
            room = max(sizes.BLENDING_ROOM * entries, sizes.MIN_BLENDING_ENTRIES)
        tuning = sizes.tuning_for(self.devices[0].platform)
        n_bins = self.n_bins if _is_bounded(problem) else 0
        capacities = Capacities(tuning, problem.layout, entries, self.columns, n_bins)
        room = min(room, sizes.MAX_ENTRIES)
        return [plan_growth(shard, problem, roots, capacities, room) for shard in self.shards]

    def prepare(self, problem: Problem, roots: Sequence[Root]) -> list[ShardGrowth]:
        """Start compiling the programs that such a growth is all but sure to need."""
        growths = self.plan(problem, roots)
        for growth in growths:
            for planned in _likely_calls(growth, alone=len(self.devices) == 1):
                growth.shard.programs.prepare(planned)
        return growths


@contextmanager
def open_jax_table(
    data: Dataset,
    options: Options,
    rules: CutRules,
    roots: Sequence[Root],
    devices: list[Device],
    verbose: bool,
) -> Iterator[JaxTable]:
    """Every process that holds one of the devices must open the same table."""
    check_not_forked()
    devices = sorted(devices, key=lambda one: one.process_index)
    local = [one for one in devices if one.process_index == jax.process_index(one.client)]
    shared, matrix = len(local) < len(devices), data.matrix
    with (
        settings(),
        ThreadPoolExecutor(len(local), "jaxtree") as pool,
        compiling_bar(verbose) as watch,
    ):
        with exchange.all_or_none(shared):
            if isinstance(matrix, SparseMatrix):
                check_dense_size(matrix.shape)
            gaps = _sampled_gaps(matrix)
            problem = make_problem(data, options, rules, roots, bool(gaps.any()))
            programs = {device: Programs(device, watch) for device in local}
            table = _fitting_table(problem, roots, devices, programs, pool)

        for shard in table.shards:
            shard.has_missing = bool(gaps[shard.span].any())
            for planned in placing_calls(shard):
                shard.programs.prepare(planned)
        # A table on a device is not sampled, and is there too soon for a guess to gain anything.
        if not isinstance(matrix, jax.Array):
            table.prepare(problem, roots)
        place(matrix, table.shards)

        found = [any(shard.has_missing for shard in table.shards)]
        if (
            rules.missing_apart
            and any(exchange.gather(found[0]) if shared else found) > problem.blends
        ):
            table.problem = make_problem(data, options, rules, roots, True)
            with exchange.all_or_none(shared):
                _check_memory(table, roots, placed=True)
        targets = host_targets(table.problem, table.shards[0].cells.keys.shape[0])
        table.targets = [jax.device_put(targets, shard.device) for shard in table.shards]
        yield table


def _sampled_gaps(matrix: Any) -> Any:
    """For each column, whether a value is known to be missing before the table is placed."""
    if isinstance(matrix, jax.Array):
        return np.zeros(matrix.shape[1], bool)
    if isinstance(matrix, SparseMatrix):
        return np.bincount(matrix.indices[np.isnan(matrix.data)], minlength=matrix.shape[1]) > 0
    rows = sampled_rows(len(matrix), sizes.MIN_CELLS // matrix.shape[1])
    return np.isnan(matrix if matrix.size <= sizes.MIN_CELLS else matrix[rows]).any(0)


def _fitting_table(
    problem: Problem,
    roots: Sequence[Root],
    devices: list[Device],
    programs: dict[Device, Programs],
    threads: Executor,
) -> JaxTable:
    """A plan that fits the devices' memory, with an earlier table's shapes if possible."""
    (n_rows, n_columns), categorical = problem.data.matrix.shape, problem.data.schema.categorical
    spans = dict(zip(devices, column_spans(n_columns, len(devices)), strict=True))
    columns = max(int((~categorical[span]).sum()) for span in spans.values())

    def planned(rows: int) -> JaxTable:
        n_bins = sizes.bin_count(n_rows, rows, columns, problem.layout) * _is_bounded(problem)
        facts = categorical, problem.data.matrix.dtype, rows, n_bins
        shards = [plan_shard(own, spans[device], *facts) for device, own in programs.items()]
        table = JaxTable(problem, devices, shards, threads, columns, n_bins)
        _check_memory(table, roots)
        return table

    # Other processes may have fitted other tables before.
    if len(programs) == len(devices):
        with suppress(MemoryError):
            return planned(sizes.shared_rows(n_rows, n_columns))
    return planned(sizes.padded_rows(n_rows, n_columns))


def _check_memory(table: JaxTable, roots: Sequence[Root], placed: bool = False) -> None:
    for growth in table.plan(table.problem, roots):
        there = sum(array.nbytes for array in growth.shard.cells) if placed else 0
        check_free(growth.shard.device, held_bytes(growth) + program_bytes(growth) - there)


def _is_bounded(problem: Problem) -> bool:
    options = problem.options
    return (
        problem.criterion.bounded
        and options.splitter == "best"
        and options.criterion not in BY_RATIO
    )


def _likely_calls(growth: ShardGrowth, alone: bool) -> list[Call]:
    """Those that take longest to compile come first."""
    problem, capacities, calls = growth.problem, growth.capacities, []
    if problem.options.splitter == "best" and len(growth.shard.numeric):
        lanes = lanes_of(growth, problem.options.max_features)
        details, shape = problem.options.criterion in BY_RATIO, capacities.sorting(lanes)
        if lanes > 1:
            calls.append(scanning_call(growth, shape, lanes, details))
        if lanes == 1 or growth.workspace is not None or problem.n_rows > shape.size:
            longest = problem.n_rows if growth.workspace is None else 0
            calls.append(scanning_call(growth, capacities.sorting_one(longest), 1, details))
    if growth.workspace is not None:
        calls += [bounding_call(growth), counting_call(growth), collecting_call(growth)]
    if problem.data.schema.categorical[growth.shard.span].any():
        calls.append(tallying_call(growth, capacities.long_runs))
    calls += halving_calls(growth, capacities.long_runs, alone)
    depth = problem.options.max_depth
    if depth is None or depth > (capacities.long_runs.runs // growth.n_roots).bit_length():
        # A level may have more splits than a tile of long runs holds.
        calls += halving_calls(growth, capacities.short_runs, alone)
    return [growth.starting_call(), *calls]


def _budget(growth: ShardGrowth) -> Budget:
    problem, capacities = growth.problem, growth.capacities
    nodes = STEP_CANDIDATES // (problem.data.matrix.shape[1] + problem.layout.width)
    # The steps of C4.5 are copied out, each level on top of the last.
    entries = max(capacities.entries // 4, sizes.MIN_ROWS) if problem.blends else sizes.MAX_ENTRIES
    return Budget(capacities.small, capacities.large_nodes, max(nodes, 1), entries)
