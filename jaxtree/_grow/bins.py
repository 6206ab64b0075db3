"""Cutting numeric columns into bins, once.

A value falls into one of 65,536 *slices*, by the leading bits of its distance from the column's
median, which spreads offsets like 1e9 + small as well as heavy tails. A table made from a sample
takes slices to bins. Only the order matters for the tree, and every step keeps it.
"""

from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxtree._grow.worker import Bins, Block, Worker
from jaxtree._kernels.accelerator import power_of_four
from jaxtree._kernels.keys import to_keys
from jaxtree._kernels.ops import Ops
from jaxtree._typing import Array

# As many as a byte can name. Bin 0 holds the missing values.
MAX_BINS = 256
# A bin costs a sum per statistic in every node, so a table with few rows for each gets fewer.
FEW_BINS = 64
FEW_ROWS_PER_STATISTIC = 1 << 14
N_SLICES = 1 << 16
# Rows that place the cuts: at least 32 to a bin.
SAMPLE = 1 << 13
# Steps of this share of the rows spread the sample without following any period in them.
GOLDEN = 0.6180339887498949


class Grid(NamedTuple):
    centre: Annotated[Array, "width"]
    bin_of_slice: Annotated[Array, "width slices"]
    # A key from the sample for each bin; None if no bin is likely to hold only one.
    key: Annotated[Array, "width bins"] | None


def bin_count(n_rows: int, statistics: int) -> int:
    return FEW_BINS if n_rows < FEW_ROWS_PER_STATISTIC * statistics else MAX_BINS


def make_bins(worker: Worker, n_rows: int, n_bins: int) -> list[Bins]:
    return [_bin_block(worker, block, n_rows, n_bins) for block in worker.blocks]


def _bin_block(worker: Worker, block: Block, n_rows: int, n_bins: int) -> Bins:
    ops, width = worker.ops, len(block.columns)
    sampled = np.sort(np.arange(SAMPLE) * GOLDEN % 1 * n_rows).astype(np.int32)
    grid, repeats = ops.run(_make_grid, worker.matrix, sampled, block.columns, n_bins=n_bins)
    key, repeats = ops.fetch((grid.key, repeats))
    grid = jax.device_put(grid if repeats else grid._replace(key=None), ops.device)

    # A value takes four times the room of its bin, or more.
    size = min(1 << max(ops.sizes.cells // 4 // width, 1).bit_length() - 1, power_of_four(n_rows))
    of_row = ops.xp.empty((len(worker.matrix), width), np.uint8)

    def task(first: int) -> Array | None:
        nonlocal of_row
        bins, mixed = ops.run(_bin_rows, worker.matrix, block.columns, grid, first, size=size)
        of_row = ops.update(_store, of_row, first, bins)
        return mixed

    mixed = ops.fetch(ops.map(task, range(0, n_rows, size)))
    single = ~np.any(np.array(mixed), 0) if repeats else np.zeros((width, n_bins), bool)
    single[:, 0] = True
    # Rows are looked up only in bins of several values.
    return Bins(of_row, of_row if single.all() else ops.by_column(of_row), single, np.asarray(key))


def _slices(values: Annotated[Array, "size width"], centre: Array) -> Array:
    """Missing values alone fall into the last slice."""
    return (to_keys((values - centre).astype(np.float32)) >> 16) + N_SLICES // 2


def _make_grid(
    ops: Ops, matrix: Array, rows: Array, columns: Array, n_bins: int
) -> tuple[Grid, Array]:
    """The grid, and whether some value is frequent."""
    xp, width = ops.xp, len(columns)
    column = xp.arange(width)[:, None]
    values = xp.sort(ops.take_block(matrix, rows, columns).T, axis=1)
    known = ~xp.isnan(values)
    centre = xp.nan_to_num(values[column, known.sum(1, keepdims=True) // 2], posinf=0, neginf=0)
    slices = _slices(values, centre)
    # A value counts for at most two bins' worth of the sample, which is enough to get its own bin.
    heavy = 2 * SAMPLE // n_bins + 1

    def fresh(lag: int) -> Array:
        return known & xp.concatenate([known[:, :lag], slices[:, lag:] != slices[:, :-lag]], 1)

    # Cuts stand at even steps through the values that count: with few values, each counts once.
    few = fresh(1).sum(1, keepdims=True) < n_bins
    counted = xp.where(few, fresh(1), fresh(heavy)).cumsum(1) + column * (SAMPLE + 1)
    total = counted[:, -1:] - column * (SAMPLE + 1)
    steps = xp.arange(n_bins - 1) * total // (n_bins - 1) + column * (SAMPLE + 1)
    at = ops.search(counted.ravel(), steps + 1) - column * SAMPLE
    at = xp.clip(at, 0, SAMPLE - 1)
    first = slices[column, at]
    # A slice that two steps hit is cut on both sides.
    cuts = xp.minimum(first[:, 1:] + (first[:, 1:] == first[:, :-1]), N_SLICES - 1)
    edges = [xp.full((width, 1), edge) for edge in (0, N_SLICES - 1, N_SLICES)]
    length = xp.diff(xp.concatenate([edges[0], cuts, *edges[1:]], 1)).ravel()
    names = xp.tile(xp.roll(xp.arange(n_bins), -1).astype(np.uint8), width)
    table = ops.repeat(names, length, width * N_SLICES).reshape(width, N_SLICES)
    key = to_keys(values[column, xp.concatenate([at[:, :1], at], 1)])
    repeats = (values[:, heavy // 4 :] == values[:, : -(heavy // 4)]).any()
    return Grid(centre[:, 0], table, key), repeats


def _bin_rows(
    ops: Ops, matrix: Array, columns: Array, grid: Grid, first: Array, size: int
) -> tuple[Array, Array | None]:
    return ops.fuse(_look_up_bins, None, (ops.take_slab(matrix, first, size, columns), grid))


def _look_up_bins(
    _: None, arrays: tuple[Annotated[Array, "size width"], Grid]
) -> tuple[Annotated[Array, "size width"], Annotated[Array, "width bins"] | None]:
    """The bins, and which of them got a value other than their key."""
    values, grid = arrays
    column = jnp.arange(values.shape[1], dtype=jnp.uint32)
    at = _slices(values, grid.centre).astype(jnp.uint32) + column * N_SLICES
    bins = grid.bin_of_slice.ravel().at[at].get(mode="promise_in_bounds")
    if grid.key is None:
        return bins, None
    at = bins + column * grid.key.shape[1]
    other = to_keys(values) != grid.key.ravel().at[at].get(mode="promise_in_bounds")
    mixed = jnp.zeros(grid.key.size, bool).at[jnp.where(other, at, grid.key.size)]
    return bins, mixed.set(True, mode="drop").reshape(grid.key.shape)


def _store(ops: Ops, of_row: Array, first: Array, bins: Array) -> Array:
    return ops.put_slab(of_row, first, bins)
