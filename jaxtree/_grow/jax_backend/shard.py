"""One device's block of columns, for all rows: placing it, and binning it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import NamedSharding
from jaxtyping import Bool, Float, Float64, Int, Int32, UInt8

from jaxtree._data.dataset import Matrix
from jaxtree._data.sparse import SparseMatrix
from jaxtree._grow.jax_backend.bins import Grid, bin_rows, make_grid, sampled_rows
from jaxtree._grow.jax_backend.capacities import MIN_CELLS
from jaxtree._grow.jax_backend.programs import Call, Programs, call
from jaxtree._grow.jax_backend.tiles import take
from jaxtree._kernels.devices import Device
from jaxtree._kernels.keys import from_keys, missing_key, to_keys
from jaxtree._typing import Host

# The table goes over in pieces of this many bytes, so that no second copy of it is staged.
PIECE_BYTES = 1 << 27


class Cells(NamedTuple):
    """Rows of padding follow the table's. Without bins, their arrays have no columns."""

    keys: Int[Array, "rows columns"]
    bins: UInt8[Array, "rows numeric"]
    # Not 0 if the bin may hold several values.
    mixed: Int32[Array, "numeric bins"]


@dataclass(eq=False)
class Shard:
    """Its columns are numbered from 0. Until it is placed, shapes stand for its cells."""

    programs: Programs
    # Where its columns lie in the table.
    span: slice
    numeric: Int32[Host, "numeric"]
    dtype: np.dtype
    cells: Cells
    grid: Grid
    # The rows that go over at a time; the same for all shards.
    piece_rows: int
    # A guess, until the shard is placed.
    has_missing: bool = False

    @property
    def device(self) -> Device:
        return self.programs.device

    @property
    def is_binned(self) -> bool:
        return self.cells.mixed.size > 0

    def owns(self, column: Int[Host, "..."]) -> Bool[Host, "..."]:
        return (self.span.start <= column) & (column < self.span.stop)

    def keys_up_to(self, values: Float64[Host, "n"]) -> Int[Host, "n"]:
        """The key of the largest number of the table's type up to each value."""
        narrow = values.astype(self.dtype)
        below = np.nextafter(narrow, self.dtype.type(-np.inf))
        return to_keys(np.where(narrow > values, below, narrow))

    def values_of(self, keys: Int[Host, "..."]) -> Float64[Host, "..."]:
        return from_keys(keys, self.dtype)


def column_spans(n_columns: int, n_devices: int) -> list[slice]:
    """Blocks of one width; devices beyond the columns get none."""
    width = -(-n_columns // n_devices)
    edges = np.minimum(np.arange(n_devices + 1) * width, n_columns).tolist()
    return [slice(*edges[at : at + 2]) for at in range(n_devices)]


def plan_shard(
    programs: Programs,
    span: slice,
    categorical: Bool[Host, "columns"],
    dtype: np.dtype,
    rows: int,
    n_bins: int,
) -> Shard:
    """A shard without columns gets one to ignore."""
    numeric = np.flatnonzero(~categorical[span]).astype(np.int32)
    binned, key = len(numeric) if n_bins else 0, np.dtype(f"i{dtype.itemsize}")
    shapes: Any = (
        jax.ShapeDtypeStruct((rows, max(span.stop - span.start, 1)), key),
        jax.ShapeDtypeStruct((rows, binned), np.uint8),
        jax.ShapeDtypeStruct((binned, n_bins), np.int32),
    )
    blank = np.zeros((binned, n_bins), key)
    grid = Grid(blank, blank, blank > 0)
    # Half its padded rows are fewer than a table has, and so need no padded copy on the host.
    most = rows if rows * len(categorical) <= MIN_CELLS else -(-rows // 2)
    piece_rows = min(max(PIECE_BYTES // dtype.itemsize // len(categorical), 1), most)
    return Shard(programs, span, numeric, dtype, Cells(*shapes), grid, piece_rows)


def placing_calls(shard: Shard) -> list[Call]:
    piece = jax.ShapeDtypeStruct((shard.piece_rows, shard.cells.keys.shape[1]), shard.dtype)
    calls = [zeros_call(shard.cells), _store_call(shard, piece, 0), _survey_call(shard, 1)]
    return calls + [_bin_call(shard, 0, 1)] * shard.is_binned


def place(matrix: Matrix, shards: Sequence[Shard]) -> None:
    """Fill this process's shards, in lockstep with the other processes."""
    step = shards[0].piece_rows
    for shard in shards:
        shard.cells = shard.programs.run(zeros_call(shard.cells))
    for first in _piece_starts(len(matrix), step):
        for shard, piece in zip(shards, _pieces(matrix, first, step, shards), strict=True):
            keys = shard.programs.run(_store_call(shard, piece, first))
            shard.cells = shard.cells._replace(keys=keys)

    surveys = [shard.programs.run(_survey_call(shard, len(matrix))) for shard in shards]
    for shard, (sample, has_missing) in zip(shards, jax.device_get(surveys), strict=True):
        shard.has_missing = bool(has_missing)
        if shard.is_binned:
            shard.grid = make_grid(sample, shard.cells.mixed.shape[1])
            for first in _piece_starts(len(matrix), step):
                bins, mixed = shard.programs.run(_bin_call(shard, first, len(matrix)))
                shard.cells = shard.cells._replace(bins=bins, mixed=mixed)


def zeros_call(shapes: Any) -> Call:
    """Unlike `jnp.zeros`, it touches no other device."""
    leaves, structure = jax.tree.flatten(shapes)
    return call(allocate, structure=structure, types=tuple((x.shape, x.dtype) for x in leaves))


@partial(jax.jit, static_argnames=("structure", "types"))
def allocate(*, structure: Any, types: Any) -> Any:
    return structure.unflatten([jnp.zeros(*one) for one in types])


@partial(jax.jit, donate_argnames="keys")
def store_rows(
    keys: Int[Array, "rows columns"], piece: Float[Array, "some columns"], first: Int32[Array, ""]
) -> Int[Array, "rows columns"]:
    chex.assert_equal_shape_suffix([keys, piece], 1)
    return lax.dynamic_update_slice_in_dim(keys, to_keys(piece), first, 0)


@jax.jit
def survey(
    keys: Int[Array, "rows columns"], rows: Int32[Array, "sample"], columns: Int32[Array, "numeric"]
) -> tuple[Int[Array, "sample numeric"], Bool[Array, ""]]:
    """A sample, and whether any value is missing."""
    return take(take(keys, rows), columns, 1), keys.max() == missing_key(keys)


@partial(jax.jit, static_argnames=("count", "sharding"))
def read_rows(matrix: Array, first: Int32[Array, ""], *, count: int, sharding: Any) -> Array:
    # A gather stays sharded, where a slice would first collect the whole table.
    rows = matrix.at[first + jnp.arange(count, dtype=jnp.int32)].get(mode="clip")
    return lax.with_sharding_constraint(rows, sharding)


def _piece_starts(n_rows: int, step: int) -> list[int]:
    """The last piece overlaps the one before, so that only a table of one piece is padded."""
    return [min(first, max(n_rows - step, 0)) for first in range(0, n_rows, step)]


def _pieces(matrix: Matrix, first: int, step: int, shards: Sequence[Shard]) -> list[Any]:
    """Each shard's columns of so many rows. The table's last row repeats to fill them."""
    spans = [s.span if s.span.stop > s.span.start else slice(0, 1) for s in shards]
    if not isinstance(matrix, jax.Array):
        chosen = slice(first, first + step)
        rows = (
            matrix.scipy[chosen].toarray() if isinstance(matrix, SparseMatrix) else matrix[chosen]
        )
        if len(rows) < step:
            rows = np.pad(rows, [(0, step - len(rows)), (0, 0)], "edge")
        return [rows[:, span] for span in spans]

    # `device_put` would reshard through the host, so each piece goes to every device instead.
    source = matrix.sharding
    everywhere = source.update(spec=jax.P()) if isinstance(source, NamedSharding) else source
    if source.device_set != {shards[0].device} or len(shards) > 1:
        # Pieces that are queued for other devices would all be allocated at once.
        jax.block_until_ready([shard.cells for shard in shards])
    rows = read_rows(matrix, np.int32(first), count=step, sharding=everywhere).addressable_data(0)
    blocks = [rows if span == slice(0, rows.shape[1]) else rows[:, span] for span in spans]
    return jax.device_put(blocks, [shard.device for shard in shards])


def _store_call(shard: Shard, piece: Any, first: int) -> Call:
    return call(store_rows, shard.cells.keys, piece, np.int32(first))


def _survey_call(shard: Shard, n_rows: int) -> Call:
    keys, binned = shard.cells.keys, shard.numeric[: shard.cells.bins.shape[1]]
    return call(survey, keys, sampled_rows(n_rows, keys.shape[0]), binned)


def _bin_call(shard: Shard, first: int, n_rows: int) -> Call:
    (keys, bins, mixed), rows = shard.cells, (np.int32(first), np.int32(n_rows))
    return call(
        bin_rows, bins, mixed, keys, shard.numeric, shard.grid, *rows, rows=shard.piece_rows
    )
