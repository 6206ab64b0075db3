"""What lies on either side of one given value, in each of some (node, column) pairs."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float64, Int, Int64

from jaxtree._grow.backend import Pairs, Query
from jaxtree._grow.cpu_backend.cells import Cells, dense_cell, signed, stored
from jaxtree._grow.cpu_backend.node_stats import Entries, add_entry
from jaxtree._grow.cpu_backend.state import GrowthState
from jaxtree._grow.criteria.statistics import Layout
from jaxtree._kernels.loops import inner, loop
from jaxtree._typing import Host

CELL_COST = 4
# Rows that are read column by column: they stay in the cache meanwhile.
TILE_ROWS = 256
LEFT, RIGHT, MISSING = range(3)


class Sides(NamedTuple):
    # Of the values that are not up to the pivot; infinities the wrong way round if there is none.
    least: Float64[Host, "pairs"]
    greatest: Float64[Host, "pairs"]
    # Empty unless asked for.
    stats: Int[Host, "pairs 3 stats"]
    n_stored: Int64[Host, "pairs"]


def value_ranges(
    state: GrowthState, query: Query, pairs: Pairs, above: Float64[Host, "pairs"]
) -> tuple[Float64[Host, "pairs"], Float64[Host, "pairs"]]:
    least, greatest, _, n_stored = _sides(state, query, pairs, above, with_stats=False)
    has_zeros = (n_stored < query.size[pairs.node]) & ~(above >= 0)
    np.minimum(least, 0, out=least, where=has_zeros)
    np.maximum(greatest, 0, out=greatest, where=has_zeros)
    none = least > greatest
    return np.where(none, np.nan, least), np.where(none, np.nan, greatest)


def left_totals(
    state: GrowthState, query: Query, pairs: Pairs, low: Float64[Host, "pairs"]
) -> tuple[Int[Host, "stats pairs"], Int[Host, "stats pairs"]]:
    left, right, missing = _sides(state, query, pairs, low, with_stats=True).stats.transpose(
        1, 2, 0
    )
    # A sparse table's zeros are in none of the three.
    return np.where(low >= 0, query.total[:, pairs.node] - right - missing, left), missing


def _sides(
    state: GrowthState, query: Query, pairs: Pairs, pivot: Float64[Host, "pairs"], with_stats: bool
) -> Sides:
    layout, count, workers = state.layout, len(pivot), state.workers
    stats = np.zeros((count * with_stats, 3, layout.width), layout.dtype)
    sides = Sides(np.full(count, np.inf), np.full(count, -np.inf), stats, np.zeros(count, np.int64))
    node, column = map(np.ascontiguousarray, pairs)
    inputs = layout, state.table.cells, state.entries, query.start, query.size, node, column, pivot
    cells, n_columns = state.table.cells, len(state.table.codes.lane)
    density = len(cells.indices) / (len(cells.indptr) * n_columns) if len(cells.indptr) else 1

    def task(_: int, task: tuple[int, int]) -> None:
        workers.form(_add_up_sides)(*task, *inputs, np.full(n_columns, -1), sides)

    workers.map(task, workers.split(query.size[node] * (CELL_COST * density) + 1))
    return sides


@inner
def _note_cell(
    layout: Layout,
    entries: Entries,
    entry: int,
    value: float,
    pivot: float,
    pair: int,
    sides: Sides,
) -> None:
    side = MISSING if value != value else LEFT if value <= pivot else RIGHT
    if len(sides.stats):
        add_entry(layout, entries, entry, sides.stats[pair, side])
    elif side == RIGHT:
        sides.least[pair] = min(sides.least[pair], value)
        sides.greatest[pair] = max(sides.greatest[pair], value)
    sides.n_stored[pair] += 1


@loop
def _add_up_sides(
    first: int,
    stop: int,
    layout: Layout,
    cells: Cells,
    entries: Entries,
    start: Int64[Host, "nodes"],
    size: Int64[Host, "nodes"],
    node: Int64[Host, "pairs"],
    column: Int64[Host, "pairs"],
    pivot: Float64[Host, "pairs"],
    pair_of_column: Int64[Host, "columns"],
    sides: Sides,
) -> None:
    while first < stop:
        own, after = node[first], first
        while after < stop and node[after] == own:
            pair_of_column[column[after]] = after
            after += 1
        end = start[own] + size[own]
        for tile in range(start[own], end, TILE_ROWS):
            tile_end = min(tile + TILE_ROWS, end)
            if len(cells.indptr):
                for entry in range(tile, tile_end):
                    row = signed(entries.row[entry])
                    for at in range(cells.indptr[row], cells.indptr[row + 1]):
                        pair = pair_of_column[cells.indices[at]]
                        if pair >= first:
                            _note_cell(
                                layout, entries, entry, stored(cells, at), pivot[pair], pair, sides
                            )
                continue
            for pair in range(first, after):
                for entry in range(tile, tile_end):
                    value = dense_cell(cells, entries.row[entry], column[pair])
                    _note_cell(layout, entries, entry, value, pivot[pair], pair, sides)
        first = after
