"""Walking a large table in JAX: where it lies, or sent to devices in chunks of one shape."""

from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
from jaxtyping import Float, Shaped, UInt32

from jaxtree._data.jax_arrays import to_host, where_it_lies
from jaxtree._kernels.devices import Device, resolve_devices
from jaxtree._predict.in_jax.graph import capacity_for, graph, padded, records
from jaxtree._predict.in_jax.walk import Table, over_shards, walk
from jaxtree._predict.in_jax.words import split
from jaxtree._predict.memo import per_tree
from jaxtree._tree import Tree

# Tables grow from this size in steps of this factor, so that most trees share one compilation.
LEAST_SLOTS = 1 << 14
GROWTH = 4
# Enough rows to fill a GPU many times over, in a small part of its memory.
ACCELERATOR_CHUNK_BYTES = 1 << 28
# A millisecond of work or more, which hides the cost of a call.
CPU_CHUNK_BYTES = 1 << 22
# One chunk is on its way to an accelerator while another is walked.
CHUNKS_IN_FLIGHT = 2
WORD_BYTES = 4


def look_up_in_place(
    tree: Tree, matrix: Float[jax.Array, "rows features"], by_node: Shaped[np.ndarray, "nodes ..."]
) -> Shaped[np.ndarray, "rows ..."]:
    """Each row's entry of `by_node`. The rows stay on their devices, however they are sharded."""
    devices = resolve_devices(None, matrix)
    home = devices[0] if len(devices) == 1 else None
    with where_it_lies():
        slots = _walk_floats(_table(tree, matrix.itemsize // WORD_BYTES, home), matrix)
    return by_node[graph(tree).node[to_host(slots)]]


def look_up_on_devices(
    tree: Tree,
    matrix: Float[np.ndarray, "rows features"],
    by_node: Shaped[np.ndarray, "nodes ..."],
    devices: list[Device],
    threads: int,
) -> Shaped[np.ndarray, "rows ..."]:
    """Each row's entry of `by_node`. `threads` counts where the devices are CPUs."""
    if devices[0].platform == "cpu":
        chunk_bytes, n_walkers = CPU_CHUNK_BYTES, max(threads, len(devices))
    else:
        chunk_bytes, n_walkers = ACCELERATOR_CHUNK_BYTES, CHUNKS_IN_FLIGHT * len(devices)
    rows_per_device = -(-len(matrix) // len(devices))
    most_rows = max(chunk_bytes // matrix[0].nbytes, 1)
    rows = min(capacity_for(rows_per_device, 1, GROWTH), most_rows)

    with where_it_lies():
        tables = [_table(tree, matrix.itemsize // WORD_BYTES, device) for device in devices]
    node, result = graph(tree).node, np.empty((len(matrix), *by_node.shape[1:]), by_node.dtype)

    def walk_chunk(start: int) -> None:
        chunk, table = matrix[start : start + rows], tables[start // rows % len(tables)]
        with where_it_lies():
            slots = _walk_floats(table, chunk if len(chunk) == rows else padded(chunk, rows))
        nodes = node.take(to_host(slots)[: len(chunk)])
        # Any mode but "raise" writes straight into the result.
        by_node.take(nodes, axis=0, out=result[start : start + rows], mode="clip")

    # A pool that outlived the call would have no threads in a forked child.
    with ThreadPoolExecutor(n_walkers, "jaxtree-predict") as pool:
        for_each = pool.map if n_walkers > 1 else map
        list(for_each(walk_chunk, range(0, len(matrix), rows)))
    return result


@jax.jit
def _walk_floats(
    table: Table, matrix: Float[jax.Array, "rows features"]
) -> UInt32[jax.Array, "rows"]:
    return over_shards(walk, table, split(matrix))


@per_tree
def _table(tree: Tree, words: int, device: Device | None) -> Table:
    """The graph on a device; for None, on the host, from where it follows any rows."""
    plan = graph(tree)
    capacity = capacity_for(len(plan.node), LEAST_SLOTS, GROWTH)
    table = Table(records(plan, words, capacity), np.uint32(plan.depth))
    return table if device is None else jax.device_put(table, device)
