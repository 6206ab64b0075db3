"""Collecting the entries in each pair's open bins, and scanning them."""

from collections.abc import Iterator
from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Int, Int32, UInt8

from jaxtree._grow.jax_backend.bounds import OpenRanges
from jaxtree._grow.jax_backend.capacities import with_row_count
from jaxtree._grow.jax_backend.entries import Entries
from jaxtree._grow.jax_backend.growth import ShardGrowth, facts_of
from jaxtree._grow.jax_backend.programs import Call, call
from jaxtree._grow.jax_backend.scan import Runs, Scan, scan_runs
from jaxtree._grow.jax_backend.tiles import (
    NO_RUNS,
    Pieces,
    Tile,
    cut_tiles,
    marked_before,
    no_pieces,
    take_cells,
)
from jaxtree._grow.shared.backend import Query
from jaxtree._grow.shared.records import select
from jaxtree._ragged import pack_runs, starts
from jaxtree._typing import Host


def scan_open_bins(
    growth: ShardGrowth,
    query: Query,
    node: Int[Host, "pairs"],
    binned: Int[Host, "pairs"],
    ranges: OpenRanges,
) -> Iterator[Scan]:
    """`binned` counts the shard's numeric columns. Histograms tell the sizes, so nothing waits."""
    layout = growth.problem.layout
    rows, before = with_row_count(layout).rows(ranges.before), ranges.before[: layout.width]
    skipped, missing = before[:, 2] - before[:, 1], ranges.missing[: layout.width]
    n_lower = (rows[1] - rows[0]).astype(np.int64)
    length = n_lower + rows[3] - rows[2]
    runs = Runs(
        node=node,
        column=growth.shard.numeric[binned][None],
        start=starts(length),
        length=length,
        inside=before[:, 3] - before[:, 0] - skipped,
        left=before[:, 0] - missing,
        skipped=skipped,
        n_lower=n_lower,
        missing=missing,
    )
    for group in pack_runs(length, len(growth.entries.row)):
        own = select(runs, group)
        hits = _collect(growth, query, own.node, binned[group], ranges.bins[:, group])
        own = own._replace(start=own.start - own.start[0])
        yield from scan_runs(growth, hits, own, facts_of(query), details=False)


def collecting_call(growth: ShardGrowth) -> Call:
    pieces = no_pieces(growth.capacities.long_runs)
    return _collect_call(growth, pieces, np.int32(0), NO_RUNS, np.zeros((4, 0), np.int32))


@partial(jax.jit, donate_argnames="hits")
def collect(
    hits: Entries,
    filled: Int32[Array, ""],
    bins: UInt8[Array, "rows numeric"],
    entries: Entries,
    tile: Tile,
    column: Int32[Array, "runs"],
    ranges: Int32[Array, "4 runs"],
) -> tuple[Entries, Int32[Array, ""]]:
    """Append the entries whose bins lie in their run's ranges."""
    chex.assert_trees_all_equal_shapes(hits, entries)
    picked = entries.at(tile.position)
    own = take_cells(bins, picked.row, tile.by_block(column))
    first, pause, resume, stop = tile.by_block(ranges)
    hit = tile.valid & (((first <= own) & (own < pause)) | ((resume <= own) & (own < stop)))
    hit = jax.lax.optimization_barrier(hit)
    place = filled + marked_before(hit)
    return hits.put(jnp.where(hit, place, len(hits.row)), picked), place[-1, -1] + hit[-1, -1]


def _collect(
    growth: ShardGrowth,
    query: Query,
    node: Int[Host, "pairs"],
    binned: Int[Host, "pairs"],
    ranges: Int32[Host, "4 pairs"],
) -> Entries:
    assert growth.workspace is not None
    filled = np.int32(0)
    for pieces in cut_tiles(growth.capacities.long_runs, query.start[node], query.size[node]):
        hits, filled = growth.run(_collect_call(growth, pieces, filled, binned, ranges))
        growth.workspace = growth.workspace._replace(hits=hits)
    return growth.workspace.hits


def _collect_call(
    growth: ShardGrowth,
    pieces: Pieces,
    filled: Array | np.int32,
    binned: Int[Host, "pairs"],
    ranges: Int32[Host, "4 pairs"],
) -> Call:
    assert growth.workspace is not None
    state = growth.workspace.hits, filled, growth.shard.cells.bins, growth.entries
    return call(collect, *state, pieces.tile, *pieces.table((binned.astype(np.int32), ranges)))
