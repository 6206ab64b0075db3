"""Adding up rows by category, for (node, column) pairs.

A pair gets a slot for each of its column's codes, or for each of its entries if those are fewer.
So nothing is sorted on the device, and the host knows beforehand how much comes back.
"""

from functools import partial
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Int, Int32

from jaxtree._grow.criteria.formulas import Criterion
from jaxtree._grow.criteria.scales import FixedPointScale
from jaxtree._grow.jax_backend.capacities import TileShape, power_of_two_from
from jaxtree._grow.jax_backend.entries import Entries, Targets, add_to, amounts_of
from jaxtree._grow.jax_backend.growth import ShardGrowth, no_facts
from jaxtree._grow.jax_backend.programs import Call, call
from jaxtree._grow.jax_backend.tiles import NO_RUNS, Pieces, Tile, cut_tiles, no_pieces, take_cells
from jaxtree._grow.shared.backend import Pairs, Query
from jaxtree._grow.shared.records import join, pad, select
from jaxtree._kernels.keys import floats_of, missing_key
from jaxtree._ragged import owners, pack_runs, ranges, starts
from jaxtree._typing import Host

# Statistics that a tile of long runs sends back: 1 MiB or two.
TALLIES = 1 << 18


class Tallies(NamedTuple):
    """A pair may list a code more than once."""

    pair: Int[Host, "listed"]
    code: Int[Host, "listed"]
    stats: Int[Host, "stats listed"]


def tally_pairs(growth: ShardGrowth, query: Query, pairs: Pairs) -> Tallies:
    """The categories that occur, in those of the pairs that are the shard's."""
    layout, own = growth.problem.layout, np.flatnonzero(growth.shard.owns(pairs.column))
    node, column = select(pairs, own)
    size, n_codes = query.size[node], growth.problem.data.schema.n_categories[column] + 1
    shape, planned, results = growth.shape_for(size), [], []
    for group in pack_runs(np.minimum(size, n_codes), _slots(growth, shape)):
        scale = select(query.scale, node[group])
        for pieces in cut_tiles(shape, query.start[node[group]], size[group]):
            tables = select((own[group], column[group], n_codes[group], scale), pieces.runs)
            results.append(growth.run(_tally_call(growth, shape, pieces, *tables[1:])))
            planned.append((tables[0], pieces.length, tables[2]))

    found = [Tallies(NO_RUNS, NO_RUNS, no_facts(growth.problem.criterion).total)]
    for (pair, length, n_codes), (stats, code) in zip(
        planned, jax.device_get(results), strict=True
    ):
        n_slots = np.minimum(length, n_codes)
        run = owners(n_slots)
        code = np.where((length < n_codes)[run], code[: len(run)], ranges(0 * n_slots, n_slots))
        listed = Tallies(pair[run], code, stats[: len(run)].T)
        found.append(select(listed, layout.weight(listed.stats) > 0))
    return join(found)


def tallying_call(growth: ShardGrowth, shape: TileShape) -> Call:
    scale = no_facts(growth.problem.criterion).scale
    return _tally_call(growth, shape, no_pieces(shape), NO_RUNS, NO_RUNS, scale)


@partial(jax.jit, static_argnames=("criterion", "slots", "copies"))
def tally(
    keys: Int[Array, "rows columns"],
    targets: Targets,
    entries: Entries,
    tile: Tile,
    column: Int32[Array, "runs"],
    n_codes: Int32[Array, "runs"],
    first_slot: Int32[Array, "runs"],
    scale: FixedPointScale,
    *,
    criterion: Criterion,
    slots: int,
    copies: int,
) -> tuple[Int[Array, "slots stats"], Int32[Array, "slots"]]:
    """Each slot's statistics, and its code if the slot is an entry's."""
    chex.assert_equal_shape([column, n_codes, first_slot])
    layout, picked, valid = criterion.layout, entries.at(tile.position), tile.valid
    column, n_codes, first_slot = tile.by_block((column, n_codes, first_slot))
    key = take_cells(keys, picked.row, column)
    code = jnp.where(key == missing_key(key), n_codes - 1, floats_of(key).astype(jnp.int32))
    by_entry = tile.by_block(tile.length) < n_codes
    slot = first_slot + jnp.where(by_entry, tile.offset, code)

    amounts = amounts_of(criterion, *targets.of(picked), tile.by_block(scale))
    spread = jnp.where(valid, tile.offset % copies * slots + slot, copies * slots)
    stats = add_to(layout, jnp.zeros((copies * slots, layout.width), layout.dtype), spread, amounts)
    codes = jnp.zeros(slots, jnp.int32).at[jnp.where(valid & by_entry, slot, slots)]
    return stats.reshape(copies, slots, -1).sum(0, dtype=stats.dtype), codes.set(code, mode="drop")


def _slots(growth: ShardGrowth, shape: TileShape) -> int:
    """Enough for any one piece."""
    schema, width = growth.problem.data.schema, growth.problem.layout.width
    most_codes = power_of_two_from(int(schema.n_categories.max()) + 1)
    return min(max(TALLIES // width, most_codes), shape.size)


def _tally_call(
    growth: ShardGrowth,
    shape: TileShape,
    pieces: Pieces,
    column: Int[Host, "pieces"],
    n_codes: Int[Host, "pieces"],
    scale: FixedPointScale,
) -> Call:
    criterion, slots = growth.problem.criterion, _slots(growth, shape)
    first_slot = starts(np.minimum(pieces.length, n_codes))
    tables = [
        table.astype(np.int32) for table in (column - growth.shard.span.start, n_codes, first_slot)
    ]
    # Many slots are seldom crowded, and would take much memory to copy.
    copies = max(
        growth.capacities.tuning.tally_copies * TALLIES // (slots * criterion.layout.width), 1
    )
    copies = min(copies, growth.capacities.tuning.tally_copies, shape.block)
    state = growth.shard.cells.keys, growth.targets, growth.entries, pieces.tile
    arrays = pad((*tables, scale), shape.runs)
    return call(tally, *state, *arrays, criterion=criterion, slots=slots, copies=copies)
