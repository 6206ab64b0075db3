"""Cutting numeric columns into bins, once. The bins decide the speed, never the tree.

A value falls into a *slice* by the sign and the leading bits of its distance from the column's
median, which spreads offsets like 1e9 + small as well as heavy tails. A sample then joins
neighbouring slices into bins of about equal counts. Both steps keep the order of the values.

For example, 1, 2, 2, 2, 9 lie at -1, 0, 0, 0, 7 from their median: three slices, and as these are
few, three bins. Each is *single*: it holds one value, so its upper edge is its only cut.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Float64, Int32, Int64, UInt8, UInt32

from jaxtree._grow.cpu_backend.cells import Cells, dense_cell, signed, unsigned
from jaxtree._grow.cpu_backend.workers import Workers
from jaxtree._grow.criteria.numerics import bits_of
from jaxtree._kernels.loops import inner, loop
from jaxtree._typing import Host

# As many as a byte can name.
MAX_BINS = 256
MISSING_BIN = 0
# A slice keeps 7 of the 52 bits of a fraction, and 32 octaves of them lie on either side.
DROPPED_BITS = 45
SIDE_SLICES = 32 << 7
MISSING_SLICE = 0
MEDIAN_SLICE = SIDE_SLICES + 1
N_SLICES = 2 * SIDE_SLICES + 2
# The slices reach this many times as far from the median as all but a few of a small sample.
SMALL_SAMPLE = 256
OUTLIERS = 2
HEADROOM = 64
# Rows that place the edges, for each bin.
SAMPLE_PER_BIN = 32
# Steps of this share of the rows spread a sample without following any period in them.
GOLDEN = 0.6180339887498949
# Rows that are binned column by column: they stay in the cache meanwhile.
TILE_ROWS = 512
CELL_COST = 3
# A node with less than one row in so many reads its bins by row. With 64, A takes longer.
SCATTERED = 512


class Grid(NamedTuple):
    """From a value to its bin, by column."""

    median: Float64[Host, "columns"]
    # The leading bits of the least distance that gets a slice of its own.
    nearest: Int64[Host, "columns"]
    bin_of_slice: UInt8[Host, "columns slices"]
    # 0 for a categorical column.
    n_bins: Int64[Host, "columns"]
    single: Bool[Host, "columns bins"]
    # The value of each single bin.
    value: Float64[Host, "columns bins"]


class Bins(NamedTuple):
    """Each cell's bin, twice: histograms read a row at a time, and the other steps a column."""

    grid: Grid
    by_row: UInt8[Host, "rows columns"]
    by_column: UInt8[Host, "columns rows"]


def no_bins() -> Bins:
    return Bins(_empty_grid(0), *np.zeros((2, 0, 0), np.uint8))


def make_bins(
    workers: Workers,
    matrix: Float[Host, "rows columns"],
    cells: Cells,
    numeric: Int64[Host, "numeric"],
    most_bins: int,
) -> Bins:
    (n_rows, n_columns), grid = matrix.shape, _empty_grid(matrix.shape[1])
    few, sample = (
        _spread_rows(SMALL_SAMPLE, n_rows),
        _spread_rows(SAMPLE_PER_BIN * most_bins, n_rows),
    )

    def place_edges(_: int, task: tuple[int, int]) -> None:
        columns = numeric[slice(*task)]
        grid.median[columns], grid.nearest[columns] = _centres(matrix[few[:, None], columns].T)
        room = np.empty(N_SLICES, np.int64), np.empty(N_SLICES)
        workers.form(_join_slices)(cells, sample, columns, most_bins, grid, *room)

    workers.map(place_edges, workers.split(np.full(len(numeric), 8 * (len(sample) + N_SLICES))))
    shape = n_rows, n_columns
    # Cells of categorical columns stay in the bin of missing values.
    bins = Bins(grid, np.zeros(shape, np.uint8), np.empty(shape[::-1], np.uint8))
    tasks = workers.split(np.array([CELL_COST * n_rows * len(numeric)]), n_rows)
    inputs = cells, numeric, bins, grid.single.any(1)

    def bin_rows(_: int, task: tuple[int, int]) -> None:
        room = np.empty(TILE_ROWS), np.empty(TILE_ROWS, np.uint32)
        workers.form(_bin_rows)(*task, *inputs, *room)

    workers.map(bin_rows, tasks)
    return bins


@inner
def bin_of(grid: Grid, column: int, value: float) -> int:
    own = _slice_of(value, grid.median[column], grid.nearest[column])
    return signed(grid.bin_of_slice[column, own])


@inner
def read_bins(bins: Bins, rows: UInt32[Host, "size"], column: int, out: Int32[Host, "_"]) -> None:
    """A loop with no branch, so that many rows are on their way from memory at once."""
    # Rows this far apart share no cache line in a column, while a row's columns do.
    if len(rows) * SCATTERED < len(bins.by_row):
        for at in range(len(rows)):
            out[at] = bins.by_row[rows[at], unsigned(column)]
    else:
        of_row = bins.by_column[column]
        for at in range(len(rows)):
            out[at] = of_row[rows[at]]


def _empty_grid(n_columns: int) -> Grid:
    return Grid(
        median=np.zeros(n_columns),
        nearest=np.zeros(n_columns, np.int64),
        bin_of_slice=np.empty((n_columns, N_SLICES), np.uint8),
        n_bins=np.zeros(n_columns, np.int64),
        single=np.zeros((n_columns, MAX_BINS), bool),
        value=np.empty((n_columns, MAX_BINS)),
    )


def _spread_rows(count: int, n_rows: int) -> Int64[Host, "sample"]:
    if count >= n_rows:
        return np.arange(n_rows)
    return np.sort((np.arange(count) * GOLDEN % 1 * n_rows).astype(np.int64))


def _centres(
    sample: Float[Host, "columns rows"],
) -> tuple[Float64[Host, "columns"], Int64[Host, "columns"]]:
    """Each column's `median` and `nearest`."""
    values, column = np.sort(sample.astype(np.float64), axis=1), np.arange(len(sample))
    median = values[column, (~np.isnan(values)).sum(1) // 2]
    median[~np.isfinite(median)] = 0
    distance = np.sort(np.nan_to_num(abs(values - median[:, None]), posinf=0), axis=1)
    far = distance[:, -1 - OUTLIERS]
    for fallback in (distance[:, -1], np.maximum(abs(median), 1)):
        far = np.where(far > 0, far, fallback)
    return median, (bits_of(far * HEADROOM) >> DROPPED_BITS) - SIDE_SLICES


@inner
def _slice_of(value: float, median: float, nearest: int) -> int:
    distance = value - median
    steps = min(max((bits_of(abs(distance)) >> DROPPED_BITS) - nearest, 1), SIDE_SLICES)
    offset = (steps if distance > 0 else 0) - (steps if distance < 0 else 0)
    return MEDIAN_SLICE + offset if value == value else MISSING_SLICE


@loop
def _join_slices(
    cells: Cells,
    sample: Int64[Host, "sample"],
    columns: Int64[Host, "some"],
    most_bins: int,
    grid: Grid,
    count: Int64[Host, "slices"],
    example: Float64[Host, "slices"],
) -> None:
    """Fill the grid. A bin is taken for single until a row shows otherwise."""
    for column in columns:
        median, nearest = grid.median[column], grid.nearest[column]
        for own in range(N_SLICES):
            count[own] = 0
        occupied = repeats = 0
        for row in sample:
            value = dense_cell(cells, row, column)
            own = _slice_of(value, median, nearest)
            occupied += count[own] == 0 and own != MISSING_SLICE
            repeats += count[own] > 0 and example[own] == value
            count[own], example[own] = count[own] + 1, value

        # A slice counts for at most two bins' worth of the sample, which gives it a bin of its
        # own. Where slices are few, each counts once.
        cap = 1 if occupied < most_bins else 2 * len(sample) // most_bins + 1
        total = 0
        for own in range(1, N_SLICES):
            total += min(count[own], cap)
        per_count, counted = (most_bins - 1) / max(total, 1), 0
        current, last_step = MISSING_BIN, -1
        grid.bin_of_slice[column, MISSING_SLICE] = MISSING_BIN
        for own in range(1, N_SLICES):
            share = min(count[own], cap)
            step = min(int((counted + share / 2) * per_count), most_bins - 2)
            current, last_step, counted = current + (step > last_step), step, counted + share
            grid.bin_of_slice[column, own] = current
            if share and 8 * repeats > len(sample):
                grid.single[column, current], grid.value[column, current] = True, example[own]
        grid.n_bins[column] = current + 1


@loop
def _bin_rows(
    first: int,
    stop: int,
    cells: Cells,
    columns: Int64[Host, "numeric"],
    bins: Bins,
    has_singles: Bool[Host, "columns"],
    values: Float64[Host, "tile"],
    slices: UInt32[Host, "tile"],
) -> None:
    grid = bins.grid
    for tile in range(first, stop, TILE_ROWS):
        size = min(TILE_ROWS, stop - tile)
        for column in columns:
            median, nearest = grid.median[column], grid.nearest[column]
            table, own = grid.bin_of_slice[column], bins.by_column[column, tile : tile + size]
            for at in range(size):
                values[at] = dense_cell(cells, tile + at, column)
            for at in range(size):
                slices[at] = _slice_of(values[at], median, nearest)
            for at in range(size):
                own[at] = bins.by_row[unsigned(tile + at), unsigned(column)] = table[slices[at]]
            if has_singles[column]:
                single, expected, any_mixed = grid.single[column], grid.value[column], False
                for at in range(size):
                    any_mixed |= single[own[at]] & (values[at] != expected[own[at]])
                for at in range(size if any_mixed else 0):
                    if values[at] != expected[own[at]]:
                        single[own[at]] = False
