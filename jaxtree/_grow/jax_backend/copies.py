"""Copying entries in part, for the rows that C4.5 sends down several branches."""

from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float64, Int, Int32

from jaxtree._grow.jax_backend.capacities import MAX_ENTRIES
from jaxtree._grow.jax_backend.entries import Entries
from jaxtree._grow.jax_backend.growth import ShardGrowth
from jaxtree._grow.jax_backend.memory import check_entries, check_free
from jaxtree._grow.jax_backend.programs import call
from jaxtree._grow.jax_backend.tiles import Tile, cut_tiles
from jaxtree._grow.shared.records import pad
from jaxtree._ragged import starts
from jaxtree._typing import Host

# Longer entries mean new programs, so they grow by much at a time.
GROWTH = 4


def copy_runs(
    growth: ShardGrowth,
    start: Int[Host, "runs"],
    size: Int[Host, "runs"],
    share: Float64[Host, "runs"],
    top: int,
) -> None:
    _make_room(growth, top + int(size.sum()))
    for pieces in cut_tiles(growth.shape_for(size), start, size):
        target = pad((top + starts(pieces.length)).astype(np.int32), pieces.tile.n_runs)
        arrays = growth.entries, pieces.tile, pieces.table(share), target
        growth.entries = growth.run(call(copy, *arrays))
        top += int(pieces.length.sum())


@partial(jax.jit, donate_argnames="entries")
def copy(
    entries: Entries, tile: Tile, share: Float64[Array, "runs"], target: Int32[Array, "runs"]
) -> Entries:
    chex.assert_equal_shape([share, target])
    row, factor = jax.lax.optimization_barrier(entries.at(tile.position))
    position = jnp.where(tile.valid, tile.by_block(target) + tile.offset, len(entries.row))
    return entries.put(position, Entries(row, factor * tile.by_block(share)))


@partial(jax.jit, static_argnames="room")
def lengthen(entries: Entries, *, room: int) -> Entries:
    return jax.tree.map(lambda array: jnp.pad(array, (0, room - len(array))), entries)


def _make_room(growth: ShardGrowth, needed: int) -> None:
    room = len(growth.entries.row)
    if needed <= room:
        return
    check_entries(needed)
    while room < needed:
        room = min(GROWTH * room, MAX_ENTRIES)
    entry_bytes = sum(array.itemsize for array in jax.tree.leaves(growth.entries))
    check_free(growth.shard.device, room * entry_bytes)
    growth.entries = growth.run(call(lengthen, growth.entries, room=room))
