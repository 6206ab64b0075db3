"""Giving each device its block of columns, without ever holding the table twice."""

from functools import partial
from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import NamedSharding

from jaxtree._data.dataset import Dataset
from jaxtree._kernels.devices import Device
from jaxtree._kernels.ops import Ops
from jaxtree._typing import Array

# What a fit takes on a device beside its input: this many times its columns, so many bytes a
# row, and a workspace. `benchmarks.h100` holds the compiled stages to it.
TABLE_FACTOR = 1.5
BYTES_PER_ROW = 64
WORKSPACE = 4 << 30
# Resharding takes several times its input, so it goes in pieces of this many bytes.
RESHARD_BYTES = 1 << 27


def column_spans(n_columns: int, devices: list[Device]) -> dict[Device, slice]:
    """Blocks of one width; devices beyond the columns get none."""
    width = -(-n_columns // len(devices))
    edges = np.minimum(np.arange(len(devices) + 1) * width, n_columns).tolist()
    return {device: slice(*edges[at : at + 2]) for at, device in enumerate(devices)}


def check_memory(data: Dataset, spans: dict[Device, slice], local: list[Device]) -> None:
    """Refuse a table that cannot fit, before anything is allocated."""
    rows, widest = len(data.matrix), max(span.stop - span.start for span in spans.values())
    table = rows * widest * data.matrix.dtype.itemsize
    for device in local:
        stats = device.memory_stats() or {}
        if "bytes_limit" not in stats:
            continue
        in_place = isinstance(data.matrix, jax.Array) and data.matrix.sharding.device_set == set(
            spans
        ) == {device}
        needed = (TABLE_FACTOR - in_place) * table + BYTES_PER_ROW * rows
        # A small table never fills the workspace.
        needed += min(WORKSPACE, BYTES_PER_ROW * table)
        free = stats["bytes_limit"] - stats["bytes_in_use"]
        if needed > free:
            raise MemoryError(
                f"Fitting this table needs {needed / 2**30:.1f} GiB on {device}, which has "
                f"{free / 2**30:.1f} GiB free. Pass device='cpu' or a list of more devices, "
                "convert the table to float32, or fit on fewer rows or columns."
            )


def place_columns(
    matrix: Annotated[Array, "rows columns"], spans: dict[Device, slice], forms: list[Ops]
) -> list[Array]:
    """The matrix of each local worker. One without columns gets a column to ignore."""
    if len(spans) == 1:
        return [forms[0].place(matrix)]
    own = [spans[ops.device] for ops in forms]
    own = [span if span.stop > span.start else slice(0, 1) for span in own]
    if not isinstance(matrix, jax.Array):
        return [ops.place(matrix[:, span]) for ops, span in zip(forms, own, strict=True)]

    # `device_put` would reshard through the host, so each piece goes to every device instead.
    rows, source = len(matrix), matrix.sharding
    everywhere = source.update(spec=jax.P()) if isinstance(source, NamedSharding) else source
    step = min(-(-rows // len(spans)), max(1, RESHARD_BYTES * rows // matrix.nbytes))
    placed = [
        jnp.zeros((rows, span.stop - span.start), matrix.dtype, device=ops.device)
        for ops, span in zip(forms, own, strict=True)
    ]
    for first in range(0, rows, step):
        piece = _rows(matrix, first, step, everywhere).addressable_data(0)
        for at, (ops, span) in enumerate(zip(forms, own, strict=True)):
            block = jax.device_put(piece[:, span], ops.device)
            placed[at] = ops.update(Ops.put_slab, placed[at], first, block)
        # Queued pieces would all be allocated at once.
        jax.block_until_ready(placed)
    return placed


@partial(jax.jit, static_argnums=(2, 3))
def _rows(matrix: Array, first: Array, count: int, sharding: jax.sharding.Sharding) -> Array:
    # A gather stays sharded, where a slice would first collect the whole table.
    rows = matrix.at[first + jnp.arange(count)].get(mode="clip")
    return lax.with_sharding_constraint(rows, sharding)
