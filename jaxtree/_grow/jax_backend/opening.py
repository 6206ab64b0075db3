"""Planning a table for its devices' memory, and placing it while its programs compile."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

import jax
import numpy as np

from jaxtree._data.sparse import SparseMatrix, check_dense_size
from jaxtree._grow.jax_backend import capacities as sizes
from jaxtree._grow.jax_backend.bins import sampled_rows
from jaxtree._grow.jax_backend.growth import host_targets
from jaxtree._grow.jax_backend.memory import check_free, held_bytes, program_bytes
from jaxtree._grow.jax_backend.programs import Programs, compiling_bar, settings
from jaxtree._grow.jax_backend.shard import column_spans, place, placing_calls, plan_shard
from jaxtree._grow.jax_backend.table import JaxTable, any_factors, is_bounded
from jaxtree._grow.shared import exchange
from jaxtree._grow.shared.problem import Job, Problem, make_problem
from jaxtree._kernels.devices import Device, check_not_forked


@contextmanager
def open_jax_table(job: Job, devices: list[Device], verbose: bool) -> Iterator[JaxTable]:
    """Every process that holds one of the devices must open the same table."""
    check_not_forked()
    devices = sorted(devices, key=lambda one: one.process_index)
    local = [one for one in devices if one.process_index == jax.process_index(one.client)]
    shared, matrix = len(local) < len(devices), job.data.matrix
    with (
        settings(),
        ThreadPoolExecutor(len(local), "jaxtree") as pool,
        compiling_bar(verbose) as watch,
    ):
        with exchange.all_or_none(shared):
            table = _fitting_table(job, devices, [Programs(device, watch) for device in local])
        if shared and table.is_forest:
            table.entries_per_row = min(exchange.gather(table.entries_per_row))
        table.threads = pool
        sizes.note_rows(table.rows, matrix.shape[1])

        for shard in table.shards:
            for planned in placing_calls(shard):
                shard.programs.prepare(planned)
        # A table on a device is not sampled, and is there too soon for a guess to gain anything.
        guessed = None
        if not isinstance(matrix, jax.Array):
            guessed = [shard.has_missing for shard in table.shards], table.problem
            _prepare(table)
        place(matrix, table.shards)

        found = [any(shard.has_missing for shard in table.shards)]
        if (
            job.rules.missing_apart
            and any(exchange.gather(found[0]) if shared else found) > table.problem.blends
        ):
            table.problem = make_problem(*job[:4], True)
            with exchange.all_or_none(shared):
                _check_memory(table, placed=True)
        if guessed != ([shard.has_missing for shard in table.shards], table.problem):
            _prepare(table)
        table.targets = _placed_targets(table)
        if len(devices) > 1:
            _prepare_exchange(table)
        yield table


def is_compiled(job: Job, device: Device) -> bool:
    """Whether this process has the programs that the job is likely to need on the device."""
    table = _fitting_table(job, [device], [Programs(device, watch=lambda _: None)])
    return all(programs.has(planned) for programs, planned in table.likely_calls())


def _fitting_table(job: Job, devices: list[Device], programs: list[Programs]) -> JaxTable:
    """A plan that fits the devices' memory, with an earlier table's shapes if possible."""
    matrix = job.data.matrix
    if isinstance(matrix, SparseMatrix):
        check_dense_size(matrix.shape)
    gaps = _sampled_gaps(matrix)
    problem = make_problem(*job[:4], bool(gaps.any()))

    def planned(rows: int) -> JaxTable:
        table = _padded_table(job, problem, devices, programs, rows)
        for shard in table.shards:
            shard.has_missing = bool(gaps[shard.span].any())
        while table.is_forest and table.entries_per_row > 1:
            with suppress(MemoryError):
                return _check_memory(table)
            table.entries_per_row //= 2
        return _check_memory(table)

    # Other processes may have fitted other tables before.
    if len(programs) == len(devices):
        with suppress(MemoryError):
            return planned(sizes.shared_rows(*matrix.shape))
    return planned(sizes.padded_rows(*matrix.shape))


def _padded_table(
    job: Job, problem: Problem, devices: list[Device], programs: list[Programs], rows: int
) -> JaxTable:
    (n_rows, n_columns), categorical = job.data.matrix.shape, job.data.schema.categorical
    spans = dict(zip(devices, column_spans(n_columns, len(devices)), strict=True))
    columns = max(int((~categorical[span]).sum()) for span in spans.values())
    n_bins = sizes.bin_count(n_rows, rows, columns, problem.layout) * is_bounded(problem)
    facts = categorical, job.data.matrix.dtype, rows, n_bins
    table = JaxTable(
        problem=problem,
        roots=job.roots if job.n_trees is None else job.roots[:1],
        devices=devices,
        shards=[plan_shard(own, spans[own.device], *facts) for own in programs],
        columns=columns,
        n_bins=n_bins,
        entries_per_row=-(-int(problem.sizes(job.roots).sum()) // n_rows),
        has_factors=any_factors(job.roots),
        is_forest=job.n_trees is not None,
    )
    if job.n_trees is not None:
        table.make_room(job.n_trees)
    return table


def _sampled_gaps(matrix: Any) -> Any:
    """For each column, whether a value is known to be missing before the table is placed."""
    if isinstance(matrix, jax.Array):
        return np.zeros(matrix.shape[1], bool)
    if isinstance(matrix, SparseMatrix):
        return np.bincount(matrix.indices[np.isnan(matrix.data)], minlength=matrix.shape[1]) > 0
    rows = sampled_rows(len(matrix), sizes.MIN_CELLS // matrix.shape[1])
    return np.isnan(matrix if matrix.size <= sizes.MIN_CELLS else matrix[rows]).any(0)


def _check_memory(table: JaxTable, placed: bool = False) -> JaxTable:
    for growth in table.plan(table.problem, table.roots):
        there = sum(array.nbytes for array in growth.shard.cells) if placed else 0
        check_free(growth.shard.device, held_bytes(growth) + program_bytes(growth) - there)
    return table


def _prepare(table: JaxTable) -> None:
    """Start compiling. Only once the table is placed is it sure whether values are missing."""
    for programs, planned in table.likely_calls():
        programs.prepare(planned)


def _placed_targets(table: JaxTable) -> list[Any]:
    targets = host_targets(table.problem, table.rows)
    return [jax.device_put(targets, shard.device) for shard in table.shards]


def _prepare_exchange(table: JaxTable) -> None:
    """Run that of deep levels once, so that a later and deeper fit has nothing to compile."""
    shape = table.plan(table.problem, table.roots)[0].capacities.short_runs
    nothing = np.zeros((shape.blocks, shape.block), bool)
    exchange.any_of([jax.device_put(nothing, one.device) for one in table.shards], table.devices)
