"""Cutting numeric columns into bins, from a sample. The bins decide the speed, never the tree."""

from functools import partial
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Bool, Int, Int32, UInt8

from jaxtree._grow.jax_backend.tiles import take, take_cells
from jaxtree._kernels.keys import missing_key
from jaxtree._typing import Host

# Rows that place the cuts: at least 32 to a bin.
SAMPLE = 1 << 13
# Steps of this share of the rows spread the sample without following any period in them.
GOLDEN = 0.6180339887498949
MISSING_BIN = 0


class Grid(NamedTuple):
    """Bin b > 0 holds the keys from `lowest[b]` up to the next bin's."""

    lowest: Int[Host, "columns bins"]
    # A key from the sample, and whether the bin is likely to hold no other.
    key: Int[Host, "columns bins"]
    repeated: Bool[Host, "columns bins"]


def sampled_rows(n_rows: int, padded: int) -> Int32[Host, "sample"]:
    return np.sort(np.arange(min(SAMPLE, padded)) * GOLDEN % 1 * n_rows).astype(np.int32)


def make_grid(sample: Int[Host, "sample columns"], n_bins: int) -> Grid:
    """Bins of about equal rows, in which a frequent value stands alone.

    With four bins for numbers, the sample 1 2 3 3 3 3 7 9 has steps at 1 3 3 7. Two steps hit 3, so
    it is cut on both sides: the bins begin at -inf, 3, just above 3, and 7.
    """
    keys = np.sort(np.ascontiguousarray(sample.T), axis=1)
    (n_columns, size), known = keys.shape, keys != missing_key(keys)

    def differs(lag: int) -> Bool[Host, "columns sample"]:
        return known & np.concatenate([known[:, :lag], keys[:, lag:] != keys[:, :-lag]], 1)

    # Steps are even among the keys that count. With few values each counts once; else for at most
    # two bins' worth of the sample, which is enough to be hit twice.
    is_new = differs(1)
    few = is_new.sum(1, keepdims=True) < n_bins
    counts = np.where(few, is_new, differs(2 * size // n_bins + 1))
    total, column = counts.sum(1, keepdims=True), np.arange(n_columns)[:, None]
    steps = total.cumsum(0) - total + np.arange(n_bins - 1) * total // (n_bins - 1)
    at = np.clip(counts.cumsum().searchsorted(steps, "right") - column * size, 0, size - 1)
    # The missing values' bin comes first.
    at = np.concatenate([at[:, :1], at], 1)
    key = keys[column, at]
    hit_again = (key == np.roll(key, 1, 1)) & known[column, at]
    lowest = key + hit_again
    lowest[:, :2] = np.iinfo(keys.dtype).min
    repeated = key == keys[column, np.minimum(at + 1, size - 1)]
    return Grid(lowest, key, repeated)


@partial(jax.jit, static_argnames="rows", donate_argnames=("bins", "mixed"))
def bin_rows(
    bins: UInt8[Array, "padded numeric"],
    mixed: Int32[Array, "numeric bins"],
    keys: Int[Array, "padded columns"],
    numeric: Int32[Array, "numeric"],
    grid: Grid,
    first: Int32[Array, ""],
    n_rows: Int32[Array, ""],
    *,
    rows: int,
) -> tuple[UInt8[Array, "padded numeric"], Int32[Array, "numeric bins"]]:
    """Bin so many rows from `first` on, and mark the bins that may hold several values."""
    chex.assert_equal_shape([mixed, *grid])
    n_bins, column = mixed.shape[1], jnp.arange(len(numeric), dtype=jnp.int32)
    piece = lax.dynamic_slice_in_dim(keys, first, rows)
    if len(numeric) < piece.shape[1]:
        piece = take(piece, numeric, 1)
    lowest, own_key, repeated = map(jnp.asarray, grid)
    found = jnp.zeros(piece.shape, jnp.int32)
    for bit in reversed(range((n_bins - 1).bit_length())):
        probe = found + (1 << bit)
        found = jnp.where(take_cells(lowest, column, probe) <= piece, probe, found)
    found = jnp.where(piece == missing_key(piece), MISSING_BIN, found).astype(jnp.uint8)
    # Or else the search would be repeated in each kernel that reads its result.
    found = lax.optimization_barrier(found)

    real = (first + jnp.arange(rows, dtype=jnp.int32) < n_rows)[:, None]
    stray = take_cells(repeated, column, found) & (piece != take_cells(own_key, column, found))
    at = jnp.where(real & stray, column * n_bins + found, mixed.size)
    marks = (mixed | ~repeated).ravel().at[at].set(1, mode="drop", wrap_negative_indices=False)
    return lax.dynamic_update_slice_in_dim(bins, found, first, 0), marks.reshape(mixed.shape)
