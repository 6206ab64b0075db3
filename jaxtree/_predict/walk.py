"""The walk down a graph in JAX: one step, taken by all rows at once or by a tile at a time."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxtree._predict.graph import FEATURE, KEY, LEFT, MISSING
from jaxtree._predict.words import exceeds, is_missing
from jaxtree._typing import Array

# Steps between two looks at whether the rows have stopped. On a GPU each look waits for the host,
# and on a CPU it is a branch that is hard to predict.
STEPS_PER_TURN = 4
# Rows that a CPU walks in step: enough to hide the dispatch of each operation, and few enough to
# stay in cache. XLA's attribute for compiling a loop into one kernel is slower, and can abort.
TILE_ROWS = 4100
# So few rows gain nothing from tiles.
FEW_ROWS = 128

# Gives one row's word, by (feature, word).
Reader = Callable[[Array, int], Array]


class Table(NamedTuple):
    """A graph, for numbers of one width."""

    records: Annotated[Array, "slots fields"]
    depth: Annotated[Array, ""]


def item(array: Array, *index: Array) -> Array:
    """`array[index]` for scalar indices, without the cost of allowing negative ones."""
    rest = array.shape[len(index) :]
    start = [jnp.asarray(i, np.uint32) for i in (*index, *[0] * len(rest))]
    return lax.dynamic_slice(array, start, (1,) * len(index) + rest).reshape(rest)


def _step(records: Annotated[Array, "slots fields"], read: Reader, slot: Array) -> Array:
    field, words = partial(item, records, slot), range(records.shape[1] - KEY)
    number = [lax.bitcast_convert_type(read(field(FEATURE), word), np.int32) for word in words]
    key = [field(KEY + word).astype(np.int32) for word in words]
    return jnp.where(is_missing(number), field(MISSING), field(LEFT) + exceeds(number, key))


def descend(table: Table, read: Reader, slot: Array) -> Array:
    """The slot where a row stops, starting from `slot`."""

    def step(_: Array, last: tuple[Array, Array]) -> tuple[Array, Array]:
        return last[1], _step(table.records, read, last[1])

    def turn(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        steps, _, slot = state
        before, slot = lax.fori_loop(0, STEPS_PER_TURN, step, (slot, slot))
        steps += STEPS_PER_TURN
        return steps, (before != slot) & (steps < table.depth), slot

    start = (np.uint32(0), jnp.ones_like(slot, bool), slot)
    return lax.while_loop(lambda state: state[1], turn, start)[2]


def zero_for(row: Array, dtype: Any, shape: tuple[int, ...] = ()) -> Array:
    """Zeros that count as varying with the row, which a loop under `shard_map` must start from."""
    return jnp.zeros_like(row, dtype, shape)


def walk_together(
    table: Table, cells: Annotated[Array, "rows features words"]
) -> Annotated[Array, "rows"]:
    """Each row's last slot, with all rows in step: for accelerators, and for sharded rows."""

    def walk_row(row: Annotated[Array, "features words"]) -> Array:
        return descend(table, partial(item, row), zero_for(row, np.uint32))

    return jax.vmap(walk_row)(cells)


def walk_tiles(
    table: Table, flat: Annotated[Array, "n"], offset: Array, rows: int, strides: tuple[int, int]
) -> Annotated[Array, "rows"]:
    """Each row's last slot, a tile at a time: for the CPU.

    A cell's words begin at `flat[offset + row * strides[0] + feature * strides[1]]`.
    """
    # Equal tiles, since `lax.map`'s batches would compile a second walk for the remainder.
    n_tiles = -(-rows // TILE_ROWS)
    size = -(-rows // n_tiles)

    def walk_row(first: Array) -> Array:
        def read(feature: Array, word: int) -> Array:
            return item(flat, first + word + feature * strides[1])

        return descend(table, read, np.uint32(0))

    def walk_tile(tile: Array) -> Array:
        # Places past the end walk the last row again.
        row = jnp.minimum(tile * size + jnp.arange(size, dtype=np.uint32), rows - 1)
        return jax.vmap(walk_row)(offset + row * strides[0])

    return lax.map(walk_tile, jnp.arange(n_tiles, dtype=np.uint32)).ravel()[:rows]


def by_platform(
    cpu_form: Callable[..., Array], portable: Callable[..., Array], tables: Any, cells: Array
) -> Array:
    """Call either form on `(tables, cells)`; the CPU's only where it is a plain loop over rows."""
    rows = cells.shape[0]
    plain = jax.typeof(cells).sharding.mesh.empty and not jax.export.is_symbolic_dim(rows)
    if not plain or rows <= FEW_ROWS or cells.size > np.iinfo(np.int32).max:
        return portable(tables, cells)

    @jax.custom_batching.custom_vmap
    def call(tables: Any, cells: Array) -> Array:
        return lax.platform_dependent(tables, cells, cpu=cpu_form, default=portable)

    @call.def_vmap
    def call_batched(_: int, batched: list[Any], *arguments: Any) -> tuple[Array, bool]:
        axes = jax.tree.map(lambda is_batched: 0 if is_batched else None, tuple(batched))
        return jax.vmap(portable, axes)(*arguments), True

    return call(*lax.stop_gradient((tables, cells)))


def over_shards(function: Callable[..., Array], tables: Any, cells: Array) -> Array:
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


def walk(table: Table, cells: Annotated[Array, "rows features words"]) -> Annotated[Array, "rows"]:
    """Each row's last slot, in the form that suits the platform."""

    def on_cpu(table: Table, cells: Array) -> Array:
        rows, features, words = cells.shape
        return walk_tiles(table, cells.ravel(), np.uint32(0), rows, (features * words, words))

    return by_platform(on_cpu, walk_together, table, cells)
