"""The walk down a graph in JAX: one step, taken by all rows at once or by a tile at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Shaped, UInt32

from jaxtree._predict.in_jax.graph import FEATURE, KEY, LEFT, MISSING
from jaxtree._predict.in_jax.words import exceeds, is_missing

# Steps between two looks at whether the rows have stopped. On a GPU each look waits for the host,
# and on a CPU it is a branch that is hard to predict.
STEPS_PER_TURN = 4
# Rows that a CPU walks in step: enough to hide the dispatch of each operation, and few enough to
# stay in cache. XLA's attribute for compiling a loop into one kernel is slower, and can abort.
TILE_ROWS = 4100
# So few rows gain nothing from tiles.
FEW_ROWS = 128

# Numbers as the 32-bit words of `words.py`.
Cells = Shaped[jax.Array, "rows features words"]
Slot = UInt32[jax.Array, ""]
# Gives one row's word, by (feature, word).
Reader = Callable[[jax.Array | int, int], jax.Array]


class Table(NamedTuple):
    """A graph, for numbers of one width."""

    records: UInt32[np.ndarray | jax.Array, "slots fields"]
    depth: np.uint32 | UInt32[jax.Array, ""]


def item(array: np.ndarray | jax.Array, *index: jax.Array | int) -> jax.Array:
    """`array[index]` for scalar indices, without the cost of allowing negative ones."""
    rest = array.shape[len(index) :]
    start = [jnp.asarray(i, np.uint32) for i in (*index, *[0] * len(rest))]
    return lax.dynamic_slice(array, start, (1,) * len(index) + rest).reshape(rest)


def _step(
    records: UInt32[np.ndarray | jax.Array, "slots fields"], read: Reader, slot: Slot
) -> Slot:
    field, words = partial(item, records, slot), range(records.shape[1] - KEY)
    number = [lax.bitcast_convert_type(read(field(FEATURE), word), np.int32) for word in words]
    key = [field(KEY + word).astype(np.int32) for word in words]
    return jnp.where(is_missing(number), field(MISSING), field(LEFT) + exceeds(number, key))


def descend(table: Table, read: Reader, slot: Slot) -> Slot:
    """The slot where a row stops, starting from `slot`."""

    def step(_: jax.Array, last: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        return last[1], _step(table.records, read, last[1])

    def turn(
        state: tuple[jax.Array, jax.Array, jax.Array],
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        steps, _, slot = state
        before, slot = lax.fori_loop(0, STEPS_PER_TURN, step, (slot, slot))
        steps += STEPS_PER_TURN
        return steps, (before != slot) & (steps < table.depth), slot

    start = (jnp.uint32(0), jnp.ones_like(slot, bool), slot)
    return lax.while_loop(lambda state: state[1], turn, start)[2]


def zero_for(read: Reader, dtype: Any, shape: tuple[int, ...] = ()) -> jax.Array:
    """Zeros that count as varying with the row, which a loop under `shard_map` must start from."""
    return jnp.zeros_like(read(0, 0), dtype, shape)


def walk(table: Table, cells: Cells) -> UInt32[jax.Array, "rows"]:
    """Each row's last slot."""

    def walk_row(table: Table, read: Reader) -> Slot:
        return descend(table, read, zero_for(read, np.uint32))

    return map_rows(walk_row, table, cells, TILE_ROWS)


def map_rows(
    function: Callable[[Any, Reader], jax.Array], tables: Any, cells: Cells, tile_rows: int
) -> jax.Array:
    """Call a function of `(tables, read)` on all rows in step, or on a CPU a tile at a time.

    Rows that are sharded, under `vmap` or of a symbolic count go in step on a CPU too.
    """
    together = jax.vmap(lambda tables, row: function(tables, partial(item, row)), (None, 0))
    rows = cells.shape[0]
    plain = jax.typeof(cells).sharding.mesh.empty and not jax.export.is_symbolic_dim(rows)
    if not plain or rows <= FEW_ROWS or cells.size > np.iinfo(np.int32).max:
        return together(tables, cells)

    in_tiles = partial(_map_tiles, function, tile_rows)

    @jax.custom_batching.custom_vmap
    def call(tables: Any, cells: jax.Array) -> jax.Array:
        return lax.platform_dependent(tables, cells, cpu=in_tiles, default=together)

    @call.def_vmap
    def call_batched(_: int, batched: list[Any], *arguments: Any) -> tuple[jax.Array, bool]:
        axes = jax.tree.map(lambda is_batched: 0 if is_batched else None, tuple(batched))
        return jax.vmap(together, axes)(*arguments), True

    return call(*lax.stop_gradient((tables, cells)))


def _map_tiles(
    function: Callable[[Any, Reader], jax.Array], tile_rows: int, tables: Any, cells: Cells
) -> jax.Array:
    # One index into flat words takes half the time of slicing the rows.
    (rows, features, words), flat = cells.shape, cells.ravel()
    # Equal tiles, since `lax.map`'s batches would compile a second walk for the remainder.
    n_tiles = -(-rows // tile_rows)
    size = -(-rows // n_tiles)

    def on_row(first: jax.Array) -> jax.Array:
        return function(tables, lambda feature, word: item(flat, first + feature * words + word))

    def on_tile(tile: jax.Array) -> jax.Array:
        # Places past the end take the last row again.
        row = jnp.minimum(tile * size + jnp.arange(size, dtype=np.uint32), rows - 1)
        return jax.vmap(on_row)(row * (features * words))

    tiles = lax.map(on_tile, jnp.arange(n_tiles, dtype=np.uint32))
    return tiles.reshape(-1, *tiles.shape[2:])[:rows]


def over_shards(function: Callable[..., jax.Array], tables: Any, cells: jax.Array) -> jax.Array:
    """Call a function of `(tables, cells)` whose result is sharded like the rows.

    Under explicit sharding JAX refuses lookups that cross shards, so XLA places them instead.
    """
    sharding = jax.typeof(cells).sharding
    if not sharding.mesh.explicit_axes:
        return function(tables, cells)
    by_rows = sharding.update(spec=jax.P(*sharding.spec[:-2]))
    with jax.sharding.use_abstract_mesh(sharding.mesh):
        return jax.sharding.auto_axes(
            function, axes=sharding.mesh.explicit_axes, out_sharding=by_rows
        )(tables, cells)
