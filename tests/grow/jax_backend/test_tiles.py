"""Tiles, and the kernels' building blocks, against plain NumPy."""

import jax
import numpy as np
import pytest

from jaxtree._grow.jax_backend.bins import make_grid
from jaxtree._grow.jax_backend.capacities import TileShape
from jaxtree._grow.jax_backend.programs import settings
from jaxtree._grow.jax_backend.sorting import sort_runs
from jaxtree._grow.jax_backend.tiles import cut_tiles, marked_before, merge_pieces, take_cells
from jaxtree._ragged import ranges

SHAPE = TileShape(blocks=8, block=4, runs=5)
LENGTH = np.array([1, 4, 5, 32, 3, 1, 1, 1, 1, 1, 1, 17, 16])
START = 100 * np.arange(len(LENGTH))


@pytest.mark.parametrize(("length", "whole"), [(LENGTH, True), (LENGTH * 3, False)])
def test_tiles_hold_every_entry_once_and_in_order(length, whole):
    tiles = list(cut_tiles(SHAPE, START, length, whole))
    look = jax.jit(lambda tile: (tile.position, tile.valid, tile.reduce("sum", tile.position)))
    position, valid, sums = zip(*(jax.device_get(look(one.tile)) for one in tiles), strict=True)
    np.testing.assert_array_equal(np.array(position)[np.array(valid)], ranges(START, length))
    expected = START * length + length * (length - 1) // 2
    np.testing.assert_array_equal(merge_pieces(np.add, tiles, sums), expected)
    assert (sum(len(one.length) for one in tiles) == len(length)) == whole


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_each_run_and_lane_is_sorted_stably(dtype):
    limits, length = np.iinfo(dtype), np.array([8, 4, 20])
    values = np.array([limits.min, limits.min + 1, -1, 0, 1, limits.max // 2, limits.max], dtype)
    keys = np.random.default_rng(0).choice(values, (3, SHAPE.size))
    [pieces] = cut_tiles(SHAPE, START[:3], length)
    with settings():
        ordered, source = jax.jit(sort_runs)(pieces.tile, keys.reshape(3, SHAPE.blocks, -1))
    expected = np.array([np.lexsort((lane, np.arange(3).repeat(length))) for lane in keys])
    np.testing.assert_array_equal(source.reshape(3, -1), expected)
    np.testing.assert_array_equal(ordered.reshape(3, -1), np.take_along_axis(keys, expected, 1))


def test_marks_are_counted_across_words():
    mask = np.random.default_rng(0).random((24, 8)) < 0.7
    mask[4:8] = True
    expected = mask.cumsum().reshape(mask.shape) - mask
    np.testing.assert_array_equal(jax.jit(marked_before)(mask), expected)


def test_a_table_is_indexed_by_row_and_column_and_never_flattened():
    matrix = jax.ShapeDtypeStruct((2**27, 32), np.int32)
    index = jax.ShapeDtypeStruct((8,), np.int32)
    text = jax.jit(take_cells).lower(matrix, index, index).as_text()
    assert "134217728x32xi32" in text and str(2**32) not in text


def bin_sizes(keys, n_bins):
    """How many keys, and how many different ones, each bin gets."""
    lowest = make_grid(keys[:, None], n_bins).lowest[0]
    bins = lowest.searchsorted(keys, "right") - 1
    return bins, np.bincount(bins), np.bincount(bins[np.unique(keys, return_index=True)[1]])


def test_a_frequent_value_gets_a_bin_of_its_own_and_the_rest_share_the_others_evenly():
    keys = np.concatenate([np.arange(-1000, 1000), np.zeros(6000, int)]).astype(np.int32)
    bins, rows, values = bin_sizes(keys, 64)
    assert values[bins[-1]] == 1 and np.sort(rows)[-2] < 50


def test_each_of_few_values_gets_a_bin_of_its_own():
    assert bin_sizes(np.arange(63, dtype=np.int32).repeat(np.arange(1, 64)), 64)[2].max() == 1
