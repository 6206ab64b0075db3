"""Regrouping each split node's entries by part, keeping their order.

A large node is cut into *pieces*, so that all threads work at the root too. Each piece is regrouped
into a spare array, and its runs, one for each part, are then moved to their places and added up.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float64, Int32, Int64, UInt32

from jaxtree._grow.backend import Groupings, Parts, Tests
from jaxtree._grow.cpu_backend.binning import MAX_BINS, MISSING_BIN, Bins, bin_of, read_bins
from jaxtree._grow.cpu_backend.cells import Cells, cell, dense_cell, signed, unsigned
from jaxtree._grow.cpu_backend.codes import CategoryCodes
from jaxtree._grow.cpu_backend.node_stats import RunAdder, Runs, entry_cost, merge_runs
from jaxtree._grow.cpu_backend.state import GrowthState, cut_into_pieces
from jaxtree._grow.criteria.scales import FixedPointScale
from jaxtree._grow.records import select
from jaxtree._kernels.loops import inner, loop
from jaxtree._ragged import ranges, starts
from jaxtree._typing import Host

ROUTE_COST = 5
# With fewer rows than this, most would be read from the table anyway, in search of `high`.
FEW_ROWS = 32


class Routed(NamedTuple):
    """What routing the pieces shows."""

    # Where each piece's runs begin among all runs.
    first_run: Int64[Host, "pieces+1"]
    source: Int64[Host, "runs"]
    size: Int64[Host, "runs"]
    high: Float64[Host, "pieces"]
    saw_missing: Bool[Host, "pieces"]


def partition(
    state: GrowthState, tests: Tests, groupings: Groupings, scale: FixedPointScale
) -> Parts:
    table, workers, entries = state.table, state.workers, state.entries
    cost = ROUTE_COST + entry_cost(state.layout)
    pieces = cut_into_pieces(workers, tests.start, tests.size, cost)
    are_whole = len(pieces.node) == len(tests.size)
    n_runs = tests.n_parts if are_whole else tests.n_parts[pieces.node]
    first_run = np.zeros(len(n_runs) + 1, np.int64)
    n_runs.cumsum(out=first_run[1:])
    source, size = np.empty((2, first_run[-1]), np.int64)
    routed = Routed(first_run, source, size, np.empty(len(n_runs)), np.empty(len(n_runs), bool))
    runs = Runs(source if are_whole else np.empty_like(source), size, pieces.node.repeat(n_runs))
    adder = RunAdder(workers, state.criterion, table.targets, entries, runs, scale)
    listed = groupings.split.searchsorted(np.arange(len(tests.size) + 1))
    longest = int(pieces.size.max())

    def route(worker: int, task: tuple[int, int]) -> None:
        room = state.rooms[worker].for_routing(longest)
        inputs = table.cells, table.bins, table.codes, pieces, tests, listed, groupings
        workers.form(_route)(
            *task, *inputs, entries.row, entries.factor, *state.spare, routed, *room
        )

    def move(_: int, task: tuple[int, int]) -> None:
        first, stop = int(first_run[task[0]]), int(first_run[task[1]])
        workers.form(_move)(first, stop, source, runs, *state.spare, entries.row, entries.factor)
        adder.add_up(first, stop)

    def route_and_move(worker: int, task: tuple[int, int]) -> None:
        route(worker, task)
        move(worker, task)

    tasks = workers.split(pieces.size * cost + 50)
    if are_whole:
        workers.map(route_and_move, tasks)
        return Parts(size, adder.stats, routed.high, routed.saw_missing)

    workers.map(route, tasks)
    part = ranges(starts(tests.n_parts)[pieces.node], n_runs)
    order = part.argsort(kind="stable")
    runs.start[order] = starts(size[order]) + (tests.start - starts(tests.size))[runs.node[order]]
    workers.map(move, tasks)
    first_of_part, first_piece = starts(np.bincount(part)), starts(np.bincount(pieces.node))
    return Parts(
        size=np.add.reduceat(size[order], first_of_part),
        stats=merge_runs(select(adder.stats, order), first_of_part),
        high=np.fmin.reduceat(routed.high, first_piece),
        saw_missing=np.logical_or.reduceat(routed.saw_missing, first_piece),
    )


@inner
def _route_by_values(
    cells: Cells,
    rows: UInt32[Host, "size"],
    column: int,
    low: float,
    missing_part: int,
    part: Int32[Host, "_"],
) -> tuple[float, bool]:
    """Write each row's part. Returns the least value above `low`, and whether any is missing."""
    high, saw_missing = np.nan, False
    for at in range(len(rows)):
        value = cell(cells, rows[at], column)
        right, missing = value > low, value != value
        high = value if right & (not value >= high) else high
        part[at] = missing_part if missing else right
        saw_missing |= missing
    return high, saw_missing


@inner
def _route_by_bins(
    cells: Cells,
    bins: Bins,
    rows: UInt32[Host, "size"],
    column: int,
    low: float,
    missing_part: int,
    part: Int32[Host, "_"],
) -> tuple[float, bool]:
    """The same, reading the table only for bins that the cut divides or that may hold `high`."""
    single = bins.grid.single[column]
    first_unsure = bin_of(bins.grid, column, low)
    first_unsure += single[first_unsure] and bins.grid.value[column, first_unsure] <= low
    n_unsure, high, saw_missing = MAX_BINS, np.nan, False
    read_bins(bins, rows, column, part)
    for at in range(len(rows)):
        own = signed(part[at])
        right = own >= first_unsure
        # One comparison, which seldom holds: two would branch on the side as well.
        if (own - first_unsure) & (2 * MAX_BINS - 1) < n_unsure:
            value = dense_cell(cells, rows[at], column)
            right = value > low
            if right:
                high = high if high < value else value
                n_unsure = own - first_unsure + (not single[own])
        part[at] = missing_part if own == MISSING_BIN else right
        saw_missing |= own == MISSING_BIN
    return high, saw_missing


@loop
def _route(
    first: int,
    stop: int,
    cells: Cells,
    bins: Bins,
    codes: CategoryCodes,
    pieces: Runs,
    tests: Tests,
    first_listed: Int64[Host, "splits+1"],
    groupings: Groupings,
    row: UInt32[Host, "entries"],
    factor: Float64[Host, "_"],
    spare_row: UInt32[Host, "entries"],
    spare_factor: Float64[Host, "_"],
    routed: Routed,
    part: Int32[Host, "longest"],
    part_of_code: Int32[Host, "codes"],
) -> None:
    """Regroup each piece into the spare arrays."""
    for piece in range(first, stop):
        start, size, split = pieces.start[piece], pieces.size[piece], pieces.node[piece]
        rows, column, low = row[start : start + size], tests.column[split], tests.low[split]
        high, saw_missing, missing_part = np.nan, False, tests.missing_part[split]
        if low != low:
            for listed in range(first_listed[split], first_listed[split + 1]):
                part_of_code[groupings.code[listed]] = groupings.branch[listed]
            of_row = codes.of_row[codes.lane[column]]
            for at in range(size):
                part[at] = part_of_code[of_row[rows[at]]]
        elif len(bins.by_column) and size > FEW_ROWS:
            high, saw_missing = _route_by_bins(cells, bins, rows, column, low, missing_part, part)
        else:
            high, saw_missing = _route_by_values(cells, rows, column, low, missing_part, part)
        routed.high[piece], routed.saw_missing[piece] = high, saw_missing

        runs = slice(routed.first_run[piece], routed.first_run[piece + 1])
        count, free = routed.size[runs], routed.source[runs]
        if len(count) == 2 and not len(factor):
            # The usual case, with its counters in registers.
            n_right = 0
            for at in range(size):
                n_right += signed(part[at])
            count[0], count[1] = size - n_right, n_right
            free[0], free[1] = left, right = start, start + size - n_right
            for at in range(size):
                side = signed(part[at])
                spare_row[unsigned(left + side * (right - left))] = rows[at]
                left, right = left + 1 - side, right + side
            continue
        for own in range(len(count)):
            count[own] = 0
        for at in range(size):
            count[part[at]] += 1
        end = start
        for own in range(len(count)):
            free[own] = end = end + count[own]
        for at in range(size - 1, -1, -1):
            free[part[at]] -= 1
            spare_row[free[part[at]]] = rows[at]
            if len(factor):
                spare_factor[free[part[at]]] = factor[start + at]


@loop
def _move(
    first: int,
    stop: int,
    source: Int64[Host, "runs"],
    runs: Runs,
    spare_row: UInt32[Host, "entries"],
    spare_factor: Float64[Host, "_"],
    row: UInt32[Host, "entries"],
    factor: Float64[Host, "_"],
) -> None:
    for run in range(first, stop):
        origin, target = source[run], runs.start[run]
        for at in range(runs.size[run]):
            row[unsigned(target + at)] = spare_row[unsigned(origin + at)]
        for at in range(runs.size[run] if len(factor) else 0):
            factor[unsigned(target + at)] = spare_factor[unsigned(origin + at)]
