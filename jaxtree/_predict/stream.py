"""Walking a large table in compiled code: in chunks of a fixed shape, on threads or devices."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Annotated

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather

from jaxtree._kernels.devices import Device, DeviceChoice, resolve_devices, thread_count
from jaxtree._kernels.threads import share_out
from jaxtree._predict.graph import capacity_for, graph, padded, records
from jaxtree._predict.memo import per_tree
from jaxtree._predict.walk import TILE_ROWS, Table, over_shards, walk_tiles, walk_together
from jaxtree._predict.words import split
from jaxtree._tree import Tree
from jaxtree._typing import Array, Host

# Tables grow from this size in steps of this factor, so that most trees share one compilation.
LEAST_SLOTS = 1 << 14
GROWTH = 4
# A millisecond of work hides the cost of a call. No power of two, or the columns of a
# column-major chunk would share their cache sets.
CPU_CHUNK_ROWS = 8 * TILE_ROWS
# Wide tables take fewer rows, since a chunk may have to be copied.
CPU_CHUNK_BYTES = 1 << 23
# Enough rows to fill a GPU many times over, in a small part of its memory.
ACCELERATOR_CHUNK_BYTES = 1 << 28
# One chunk is on its way to an accelerator while another is walked.
CHUNKS_IN_FLIGHT = 2
# XLA's CPU client reads host memory in place only if it starts on such a boundary.
ALIGNMENT_BYTES = 64
WORD_BYTES = 4

# Threads start as they are needed, and stay; each call limits its own share of them.
_POOL = ThreadPoolExecutor(max_workers=1024, thread_name_prefix="jaxtree-predict")

_walk_tiles = jax.jit(walk_tiles, static_argnums=(3, 4))


@jax.jit
def _walk_floats(table: Table, matrix: Annotated[Array, "rows features"]) -> Array:
    return over_shards(walk_together, table, split(matrix))


def look_up(
    tree: Tree,
    matrix: Annotated[Array, "rows features"],
    by_node: Annotated[Host, "nodes ..."],
    device: DeviceChoice,
    n_jobs: int | None,
) -> Annotated[Host, "rows ..."]:
    """The entry of `by_node` for the node where each row stops."""
    devices = _present_devices(device, matrix)
    if isinstance(matrix, jax.Array) and not is_host_memory(matrix):
        return by_node[graph(tree).node[_walk_in_place(tree, matrix)]]
    if devices[0].platform == "cpu":
        return stream_on_cpu(tree, np.asarray(matrix), by_node, devices[0], thread_count(n_jobs))
    return stream_on_accelerators(tree, np.asarray(matrix), by_node, devices)


def to_host(array: Array) -> Host:
    """An array in NumPy, also one that several processes share."""
    if isinstance(array, jax.Array) and not array.is_fully_addressable:
        with jax.enable_x64(True):
            return process_allgather(array, tiled=True)
    return np.asarray(array)


def _present_devices(device: DeviceChoice, matrix: Array) -> list[Device]:
    """A model predicts anywhere, also where the device that it was fitted on is absent."""
    try:
        devices = resolve_devices(device, matrix)
    except ValueError:
        devices = []
    local = [one for one in devices if one.process_index == jax.process_index()]
    return local or resolve_devices(None, None)


def is_host_memory(matrix: Array) -> bool:
    return (
        len(matrix.sharding.device_set) == 1
        and next(iter(matrix.sharding.device_set)).platform == "cpu"
    )


@per_tree
def _table(tree: Tree, words: int, device: Device | None) -> Table:
    """The graph on a device; for None, on the host, from where it follows any rows."""
    plan = graph(tree)
    capacity = capacity_for(len(plan.node), LEAST_SLOTS, GROWTH)
    table = Table(records(plan, words, capacity), np.uint32(plan.depth))
    return table if device is None else jax.device_put(table, device)


def _walk_in_place(tree: Tree, matrix: Array) -> Annotated[Host, "rows"]:
    """Rows that are on devices already stay there, however they are sharded."""
    devices = matrix.sharding.device_set
    home = next(iter(devices)) if len(devices) == 1 else None
    with jax.enable_x64(True):
        return to_host(_walk_floats(_table(tree, matrix.itemsize // WORD_BYTES, home), matrix))


def stream_on_cpu(tree: Tree, matrix: Host, by_node: Host, device: Device, threads: int) -> Host:
    rows = max(min(CPU_CHUNK_ROWS, CPU_CHUNK_BYTES // matrix[0].nbytes), 1)
    table = _table(tree, matrix.itemsize // WORD_BYTES, device)

    def walk_chunk(start: int) -> Array:
        flat, offset, strides = _window(matrix, start, rows)
        return _walk_tiles(table, flat.view(np.int32), np.uint32(offset), rows, strides)

    return _stream(tree, by_node, len(matrix), rows, [walk_chunk] * threads)


def _window(matrix: Host, start: int, rows: int) -> tuple[Host, int, tuple[int, int]]:
    """Aligned memory that holds a chunk, and the chunk's offset and strides there, in words."""
    features, words = matrix.shape[1], matrix.itemsize // WORD_BYTES
    size = rows * features + ALIGNMENT_BYTES // matrix.itemsize
    chunk = matrix[start : start + rows]
    if matrix.flags.c_contiguous:
        lead = chunk.ctypes.data % ALIGNMENT_BYTES // matrix.itemsize
        first = start * features - lead
        if 0 <= first <= matrix.size - size:
            return matrix.reshape(-1)[first : first + size], lead * words, (features * words, words)

    # A copy keeps the table's order, since transposing it would take longer than the walk.
    room = np.empty(size + ALIGNMENT_BYTES, matrix.dtype)
    flat = room[-room.ctypes.data % ALIGNMENT_BYTES // matrix.itemsize :][:size]
    by_rows = abs(matrix.strides[0]) >= abs(matrix.strides[1])
    copy = flat[: rows * features].reshape((rows, features), order="C" if by_rows else "F")
    copy[: len(chunk)], copy[len(chunk) :] = chunk, 0
    return flat, 0, (features * words, words) if by_rows else (words, rows * words)


def stream_on_accelerators(tree: Tree, matrix: Host, by_node: Host, devices: list[Device]) -> Host:
    most = max(ACCELERATOR_CHUNK_BYTES // matrix[0].nbytes, 1)
    rows = min(capacity_for(-(-len(matrix) // len(devices)), 1, GROWTH), most)

    def walk_chunk(table: Table, start: int) -> Array:
        chunk = matrix[start : start + rows]
        with jax.enable_x64(True):
            return _walk_floats(table, chunk if len(chunk) == rows else padded(chunk, rows))

    tables = [_table(tree, matrix.itemsize // WORD_BYTES, device) for device in devices]
    walkers = [partial(walk_chunk, table) for table in tables] * CHUNKS_IN_FLIGHT
    return _stream(tree, by_node, len(matrix), rows, walkers)


def _stream(
    tree: Tree, by_node: Host, count: int, rows: int, walkers: Sequence[Callable[[int], Array]]
) -> Host:
    """Have each walker, on a thread of its own, take the next chunk until none is left."""
    node, result = graph(tree).node, np.empty((count, *by_node.shape[1:]), by_node.dtype)
    # A long table repays putting the entries in order of the slots.
    by_slot = by_node.take(node, axis=0) if count > 4 * len(node) else None

    def work(walk_chunk: Callable[[int], Array], starts: Iterator[int]) -> None:
        for start in starts:
            slots = np.asarray(walk_chunk(start))[: count - start]
            table, index = (by_node, node.take(slots)) if by_slot is None else (by_slot, slots)
            # Any mode but "raise" writes straight into the result.
            table.take(index, axis=0, out=result[start : start + rows], mode="clip")

    share_out(_POOL, [partial(work, walker) for walker in walkers], range(0, count, rows))
    return result
