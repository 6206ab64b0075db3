"""Sorting all the runs of a tile at once, as one flat array of 64-bit words.

That is the form which XLA hands to CUB's radix sort, and its quickest on a CPU. A run of n items
that begins at item s owns the words from 2s·2³² on. Each of its words is a 32-bit digit of the key,
followed by as many bits as n needs for the item's place. So it takes less than 2n·2³² words, and
ends before the next run's.
"""

import chex
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Int, Int32, UInt32

from jaxtree._grow.jax_backend.tiles import Tile

DIGIT = 32


def sort_runs(
    tile: Tile, keys: Int[Array, "lanes blocks block"]
) -> tuple[Int[Array, "lanes blocks block"], Int32[Array, "lanes blocks block"]]:
    """The keys in stable order within each run and lane, and each one's item in the tile."""
    chex.assert_shape(keys, (None, tile.blocks, tile.block))
    sign = jnp.iinfo(keys.dtype).min
    unsigned = (keys ^ sign).view(f"u{keys.dtype.itemsize}")
    digit, source = _sort_by_digit(tile, unsigned.astype(jnp.uint32))
    if keys.dtype.itemsize == 4:
        return digit.view(keys.dtype) ^ sign, source
    high = _reordered((unsigned >> DIGIT).astype(jnp.uint32), source)
    source = _reordered(source, _sort_by_digit(tile, high)[1])
    return _reordered(keys, source), source


def _sort_by_digit(
    tile: Tile, digit: UInt32[Array, "lanes blocks block"]
) -> tuple[UInt32[Array, "lanes blocks block"], Int32[Array, "lanes blocks block"]]:
    size, word = digit[0].size, jnp.uint64
    first = tile.first_block * tile.block
    first, span = tile.by_block((first, jnp.diff(first, append=size)))
    bits = (DIGIT - lax.clz(span.astype(jnp.uint32) - 1)).astype(word)
    lane = jnp.arange(len(digit), dtype=word)[:, None, None]
    base = (lane * size + first.astype(word)) << (DIGIT + 1)
    words = base + (digit.astype(word) << bits) + tile.offset.astype(word)
    words = lax.sort(words.ravel(), is_stable=False).reshape(digit.shape) - base
    place = (words & ((word(1) << bits) - 1)).astype(jnp.int32)
    return (words >> bits).astype(jnp.uint32), first + place


def _reordered(values: Array, source: Int32[Array, "lanes blocks block"]) -> Array:
    flat = values.reshape(len(values), -1), source.reshape(len(values), -1)
    return jnp.take_along_axis(*flat, axis=1, mode="clip").reshape(values.shape)
