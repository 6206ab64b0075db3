"""Questions about the values in (node, column) pairs: for random cuts, and C4.5's thresholds."""

from functools import partial
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float64, Int, Int32

from jaxtree._grow.criteria.formulas import Criterion
from jaxtree._grow.criteria.scales import FixedPointScale
from jaxtree._grow.jax_backend.capacities import TileShape
from jaxtree._grow.jax_backend.entries import Entries, Targets, add_up, amounts_of
from jaxtree._grow.jax_backend.growth import ShardGrowth, no_facts
from jaxtree._grow.jax_backend.programs import Call, call
from jaxtree._grow.jax_backend.tiles import (
    Pieces,
    Tile,
    cut_tiles,
    first_not_below,
    list_capacity,
    merge_pieces,
    no_pieces,
    take_cells,
)
from jaxtree._grow.shared.backend import Pairs, Query
from jaxtree._grow.shared.records import pad, select
from jaxtree._kernels.keys import missing_key
from jaxtree._typing import Host


class Sides(NamedTuple):
    """What a cut leaves on its sides."""

    # The least and the greatest value above it; NaN if there is none.
    extremes: Float64[Host, "2 pairs"]
    # What the rows up to it add up to, and the missing ones.
    stats: Int[Host, "stats 2 pairs"]


def survey_pairs(
    growth: ShardGrowth, query: Query, pairs: Pairs, low: Float64[Host, "pairs"]
) -> Sides:
    """The pairs are the shard's, and there are some. Every value lies above a `low` of NaN."""
    shard, (start, size, scale) = (
        growth.shard,
        select((query.start, query.size, query.scale), pairs.node),
    )
    cut = shard.keys_up_to(low)
    cut[np.isnan(low)] = np.iinfo(cut.dtype).min
    tables = (pairs.column - shard.span.start).astype(np.int32), cut, scale
    tiles, results = list(cut_tiles(growth.shape_for(size), start, size)), []
    for pieces in tiles:
        results.append(growth.run(_try_call(growth, pieces, *tables)))
    least, stats = map(list, zip(*jax.device_get(results), strict=True))
    extremes = shard.values_of(merge_pieces(np.minimum, tiles, least)) * [[1], [-1]]
    return Sides(extremes, merge_pieces(np.add, tiles, stats))


def trying_call(growth: ShardGrowth, shape: TileShape) -> Call:
    cut, scale = growth.shard.keys_up_to(np.zeros(0)), no_facts(growth.problem.criterion).scale
    return _try_call(growth, no_pieces(shape), np.zeros(0, np.int32), cut, scale)


def largest_values(
    growth: ShardGrowth,
    start: Int[Host, "cuts"],
    size: Int[Host, "cuts"],
    column: Int[Host, "cuts"],
    limit: Float64[Host, "cuts"],
) -> Float64[Host, "cuts"]:
    """The largest value up to each limit in a stretch, by one pass for each (stretch, column).

    A value can be the answer only for the first limit that it does not pass, and those after.
    """
    shard, order = growth.shard, np.lexsort((limit, column, start))
    start, size, column, limit = select((start, size, column, limit), order)
    starts_pair = (np.diff(start, prepend=-1) != 0) | (np.diff(column, prepend=-1) != 0)
    first = np.flatnonzero(starts_pair)
    stop = np.append(first[1:], len(order))
    tables = tuple(x.astype(np.int32) for x in (column[first] - shard.span.start, first, stop))
    limits = pad(shard.keys_up_to(limit), list_capacity(len(limit)))
    copies = growth.capacities.tuning.tally_copies
    found: Any = np.full((copies, len(limits)), np.iinfo(limits.dtype).min, limits.dtype)
    for pieces in cut_tiles(growth.capacities.long_runs, start[first], size[first]):
        arrays = shard.cells.keys, growth.entries, pieces.tile, *pieces.table(tables), limits
        found = growth.run(call(approach_limits, found, *arrays))

    keys = jax.device_get(found).max(0)[: len(order)]
    # A pair's first limit always has a value.
    latest = np.where(keys > np.iinfo(keys.dtype).min, np.arange(len(keys)), 0)
    values = np.empty(len(order))
    values[order] = shard.values_of(keys[np.maximum.accumulate(latest)])
    return values


@partial(jax.jit, static_argnames="criterion")
def try_cuts(
    keys: Int[Array, "rows columns"],
    targets: Targets,
    entries: Entries,
    tile: Tile,
    column: Int32[Array, "runs"],
    cut: Int[Array, "runs"],
    scale: FixedPointScale,
    *,
    criterion: Criterion,
) -> tuple[Int[Array, "2 runs"], Int[Array, "stats 2 runs"]]:
    """As `Sides`, with the greatest key negated."""
    chex.assert_equal_shape([column, cut])
    picked, valid, top = entries.at(tile.position), tile.valid, missing_key(keys)
    key = take_cells(keys, picked.row, tile.by_block(column))
    left, missing = valid & (key <= tile.by_block(cut)), valid & (key == top)
    least = tile.reduce("min", jnp.where(valid & ~left & ~missing, jnp.stack([key, -key]), top))
    amounts = amounts_of(criterion, *targets.of(picked), tile.by_block(scale))
    return least, add_up(criterion.layout, tile, amounts, jnp.stack([left, missing]))


@jax.jit
def approach_limits(
    found: Int[Array, "copies listed"],
    keys: Int[Array, "rows columns"],
    entries: Entries,
    tile: Tile,
    column: Int32[Array, "runs"],
    first: Int32[Array, "runs"],
    stop: Int32[Array, "runs"],
    limits: Int[Array, "listed"],
) -> Int[Array, "copies listed"]:
    """Raise what is found for each key's first limit to that key."""
    chex.assert_equal_shape_suffix([found, limits], 1)
    column, first, stop = tile.by_block((column, first, stop))
    key = take_cells(keys, entries.at(tile.position).row, column)
    at = first_not_below(limits, first, stop, key)
    at = jnp.where(tile.valid & (at < stop), at, len(limits))
    return found.at[tile.offset % len(found), at].max(key, mode="drop")


def _try_call(
    growth: ShardGrowth,
    pieces: Pieces,
    column: Int32[Host, "pairs"],
    cut: Int[Host, "pairs"],
    scale: FixedPointScale,
) -> Call:
    state = growth.shard.cells.keys, growth.targets, growth.entries, pieces.tile
    tables = pieces.table((column, cut, scale))
    return call(try_cuts, *state, *tables, criterion=growth.problem.criterion)
