"""Tiles: how stretches of entries, of any number and length, go through programs of one shape.

A tile is a grid of blocks. Each *run* of entries takes whole blocks, so what a run knows is
broadcast along its blocks, and its sums are taken along them before anything is scattered. With
blocks of four, runs of five and of two entries lie like this, and the last block is spare:

    a a a a | a . . . | b b . . | . . . .
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Bool, Int, Int32, Shaped

from jaxtree._grow.jax_backend.capacities import TileShape
from jaxtree._grow.shared.records import pad, select
from jaxtree._typing import Host

T = TypeVar("T")
WORD = 32
NO_RUNS = np.zeros(0, np.int64)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Tile:
    """Spare blocks belong to one more run, which is empty. The methods are for kernels."""

    # Each run's first block, its first entry and its length: one array is one transfer.
    table: Int32[Array, "3 runs+1"]
    blocks: int = field(metadata={"static": True})
    block: int = field(metadata={"static": True})

    @property
    def n_runs(self) -> int:
        return self.table.shape[1] - 1

    @property
    def first_block(self) -> Int32[Array, "runs+1"]:
        return self.table[0]

    @property
    def start(self) -> Int32[Array, "runs+1"]:
        return self.table[1]

    @property
    def length(self) -> Int32[Array, "runs+1"]:
        return self.table[2]

    @cached_property
    def run(self) -> Int32[Array, "blocks"]:
        """That of each block. The host would take longer to list and to send them."""
        begun = jnp.zeros(self.blocks, jnp.int32).at[self.first_block[1:]].add(1, mode="drop")
        return begun.cumsum(dtype=jnp.int32)

    @property
    def offset(self) -> Int32[Array, "blocks block"]:
        """Each item's place in its run."""
        blocks = jnp.arange(self.blocks, dtype=jnp.int32)[:, None]
        within = jnp.arange(self.block, dtype=jnp.int32)
        return (blocks - self.by_block(self.first_block)) * self.block + within

    @property
    def valid(self) -> Bool[Array, "blocks block"]:
        return self.offset < self.by_block(self.length)

    @property
    def position(self) -> Int32[Array, "blocks block"]:
        """Each item's place among the entries; 0 for padding."""
        return jnp.where(self.valid, self.by_block(self.start) + self.offset, 0)

    def by_block(self, tables: T) -> T:
        """Tables of shape (..., runs) as (..., blocks, 1)."""
        return by_block(tables, self.run)

    def reduce(
        self, how: Literal["sum", "min"], values: Int[Array, "*lead blocks block"]
    ) -> Int[Array, "*lead runs"]:
        """Padding must be neutral already. Integers only, since those have atomic operations."""
        chex.assert_type(values, int)
        chex.assert_axis_dimension(values, -1, self.block)
        shape = (*values.shape[:-2], self.n_runs)
        if how == "sum":
            blocks = values.sum(-1, dtype=values.dtype)
            return jnp.zeros(shape, values.dtype).at[..., self.run].add(blocks, mode="drop")
        highest = jnp.full(shape, jnp.iinfo(values.dtype).max, values.dtype)
        return highest.at[..., self.run].min(values.min(-1), mode="drop")


class Pieces(NamedTuple):
    """A tile, and which runs it holds. The first and the last may be there only in part."""

    tile: Tile
    runs: slice
    length: Int[Host, "pieces"]

    def table(self, tables: T) -> T:
        """Their part of tables with an item per run, ready for a kernel."""
        return pad(select(tables, self.runs), self.tile.n_runs)

    def trim(self, results: T) -> T:
        return select(results, slice(len(self.length)))


def cut_tiles(
    shape: TileShape, start: Int[Host, "runs"], length: Int[Host, "runs"], whole: bool = False
) -> Iterator[Pieces]:
    """Tiles that hold the runs, none of which is empty. `whole` runs must each fit a tile."""
    n_blocks = -(-length // shape.block)
    ends = n_blocks.cumsum()
    done, first = 0, 0
    while first < len(length):
        stop = int(ends.searchsorted(done + shape.blocks, "right"))
        if not whole and stop < len(length) and ends[stop] - n_blocks[stop] < done + shape.blocks:
            stop += 1
        runs = slice(first, min(stop, first + shape.runs))
        begins = ends[runs] - n_blocks[runs]
        skipped = np.maximum(done - begins, 0) * shape.block
        kept = np.minimum(length[runs], (done + shape.blocks - begins) * shape.block) - skipped
        yield Pieces(_lay_out(shape, start[runs] + skipped, kept), runs, kept)
        done = min(done + shape.blocks, int(ends[runs.stop - 1]))
        first = int(ends.searchsorted(done, "right"))


def merge_pieces(
    how: np.ufunc, tiles: list[Pieces], results: list[Host]
) -> Shaped[Host, "... runs"]:
    """Each run's result, from those of its pieces in all the tiles."""
    joined = np.concatenate([one.trim(own) for one, own in zip(tiles, results, strict=True)], -1)
    run = np.concatenate([np.arange(one.runs.start, one.runs.stop) for one in tiles])
    if len(run) == run[-1] + 1:
        return joined
    return how.reduceat(joined, np.flatnonzero(np.diff(run, prepend=-1)), -1, joined.dtype)


def no_pieces(shape: TileShape) -> Pieces:
    """An empty tile, to compile for."""
    return Pieces(_lay_out(shape, NO_RUNS, NO_RUNS), slice(0), NO_RUNS)


def padded_work(shape: TileShape, length: Int[Host, "runs"]) -> int:
    """About how many items the runs' tiles have."""
    blocks = int((-(-length // shape.block)).sum())
    return shape.size * max(-(-blocks // shape.blocks), -(-len(length) // shape.runs))


def by_block(tables: Any, run: Int32[Array, "blocks"]) -> Any:
    return jax.tree.map(lambda table: take(table, run, -1)[..., None], tables)


def take(array: Shaped[Array, "..."], index: Int[Array, "..."], axis: int = 0) -> Array:
    return jnp.take(array, index, axis, mode="clip")


def take_cells(
    matrix: Shaped[Array, "rows columns"], row: Int[Array, "..."], column: Int[Array, "..."]
) -> Array:
    """By row and column, since a flat index would pass 32 bits."""
    return matrix.at[row, column].get(mode="clip", wrap_negative_indices=False)


def marked_before(mask: Bool[Array, "blocks block"]) -> Int32[Array, "blocks block"]:
    """How many marked items precede each. Counting bits leaves a 32nd of the running sum to do."""
    bit = jnp.uint32(1) << jnp.arange(WORD, dtype=jnp.uint32)
    words = jnp.where(mask.reshape(-1, WORD), bit, 0).sum(1, dtype=jnp.uint32)
    count = lax.population_count(words)
    before = (count.cumsum(dtype=jnp.uint32) - count)[:, None]
    within = lax.population_count(words[:, None] & (bit - 1))
    return (before + within).astype(jnp.int32).reshape(mask.shape)


def first_not_below(
    listed: Int[Array, "listed"], first: Int32[Array, "..."], stop: Int32[Array, "..."], key: Array
) -> Int32[Array, "..."]:
    """A written-out binary search of the ascending `listed[first:stop]`; `stop` if none is."""
    for bit in reversed(range(len(listed).bit_length())):
        probe = first + ((1 << bit) - 1)
        first = jnp.where((probe < stop) & (take(listed, probe) < key), probe + 1, first)
    return first


def list_capacity(count: int) -> int:
    """The padded length of a list to search. Each is a program, so they are far apart."""
    capacity = 1 << 12
    while capacity < count:
        capacity *= 16
    return capacity


def _lay_out(shape: TileShape, start: Int[Host, "runs"], length: Int[Host, "runs"]) -> Tile:
    table, count = np.zeros((3, shape.runs + 1), np.int32), len(start)
    table[0, 1 : count + 1] = (-(-length // shape.block)).cumsum()
    table[0, count + 1 :] = table[0, count]
    table[1, :count], table[2, :count] = start, length
    return Tile(table, shape.blocks, shape.block)  # type: ignore[arg-type]
