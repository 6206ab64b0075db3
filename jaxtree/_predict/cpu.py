"""The walk down a graph on the CPU: compiled loops, over chunks of rows that threads share."""

import numpy as np
from jaxtyping import Float, Int, Int32, Int64, Shaped, UInt32, UInt64

from jaxtree._data.sparse import SparseMatrix
from jaxtree._kernels.loops import loop, prefetch
from jaxtree._predict.chunks import Walker, look_up_in_chunks
from jaxtree._predict.steps import Steps, cpu_graph, next_slot, steps
from jaxtree._tree import Tree

# Half a millisecond of work or more: it hides the cost of a call, and its slots stay in cache.
CHUNK_ROWS = 1 << 15
# Likewise for sparse rows, each of which takes longer.
SPARSE_CHUNK_ROWS = 1 << 12
# Rows that take their steps in turn, so that the processor overlaps their waits for memory. On a
# million rows of 28 columns, 32 and 64 were the fastest of 16 to 128.
LANES = 64
# Steps between two looks at which rows have stopped. Looking every 4 took up to a fifth longer.
STEPS_PER_TURN = 12
# Cache lines of the next lanes' rows to ask for at each level: 64 rows of 28 float32 in 7 levels.
LINES_PER_LEVEL = 16
LINE_BYTES = 64


def look_up(
    tree: Tree,
    matrix: Float[np.ndarray, "rows features"] | SparseMatrix,
    by_node: Shaped[np.ndarray, "nodes ..."],
    threads: int,
) -> Shaped[np.ndarray, "rows ..."]:
    """The entry of `by_node` for the node where each row stops."""
    plan, own_steps = cpu_graph(tree), steps(tree, matrix.dtype)
    if isinstance(matrix, SparseMatrix):
        chunk_rows = SPARSE_CHUNK_ROWS
        walkers = [_sparse_walker(own_steps, matrix) for _ in range(threads)]
    else:
        chunk_rows = CHUNK_ROWS
        walkers = [_dense_walker(own_steps, int(plan.depth), matrix)] * threads
    return look_up_in_chunks(plan.node, by_node, len(matrix), chunk_rows, walkers)


def _dense_walker(steps: Steps, depth: int, matrix: Float[np.ndarray, "rows features"]) -> Walker:
    # As flat cells with strides, both orders share one compilation.
    matrix = np.require(matrix, requirements=["ALIGNED"] if matrix.flags.forc else ["ALIGNED", "C"])
    n_rows, n_features = matrix.shape
    row_stride, column_stride = (n_features, 1) if matrix.flags.c_contiguous else (1, n_rows)
    cells = _read_only(matrix.ravel("K"))

    def walk(start: int, stop: int) -> np.ndarray:
        slots = np.empty(stop - start, np.int64)
        lanes = np.empty(LANES, np.uint64), np.empty(LANES, np.uint32)
        chunk = cells[start * row_stride :]
        _walk_dense(*steps, depth, chunk, row_stride, column_stride, *lanes, slots)
        return slots

    return walk


def _sparse_walker(steps: Steps, matrix: SparseMatrix) -> Walker:
    indptr, indices, data = map(_read_only, (matrix.indptr, matrix.indices, matrix.data))
    dense_row = np.zeros(matrix.shape[1], matrix.dtype)

    def walk(start: int, stop: int) -> np.ndarray:
        slots = np.empty(stop - start, np.int64)
        _walk_sparse(*steps, indptr[start:], indices, data, dense_row, slots)
        return slots

    return walk


def _read_only(array: np.ndarray) -> np.ndarray:
    """Numba would compile once for arrays that can be written to, and again for the others."""
    view = array.view()
    view.flags.writeable = False
    return view


@loop
def _walk_dense(
    records: Shaped[np.ndarray, "slots"],
    spans: Shaped[np.ndarray, "slots"],
    branches: Int[np.ndarray, "codes"],
    depth: int,
    cells: Float[np.ndarray, "cells"],
    row_stride: int,
    column_stride: int,
    lane_row: UInt64[np.ndarray, "lanes"],
    lane_slot: UInt32[np.ndarray, "lanes"],
    slots: Int64[np.ndarray, "rows"],
) -> None:
    """Fill in each row's last slot. Indices are unsigned, which spares the test for negatives."""
    per_row, per_column = np.uint64(row_stride), np.uint64(column_stride)
    line = LINE_BYTES // cells.itemsize
    for first in range(0, len(slots), LANES):
        moving = min(LANES, len(slots) - first)
        for lane in range(moving):
            lane_row[lane], lane_slot[lane] = first + lane, 0
        ahead, end = (first + LANES) * row_stride, (first + 2 * LANES) * row_stride

        for level in range(1, depth + 1):
            until = min(ahead + LINES_PER_LEVEL * line, end)
            while ahead < until:
                prefetch(cells, ahead)
                ahead += line

            drops_stopped_rows = level % STEPS_PER_TURN == 0 and level < depth
            kept = 0
            for lane in range(moving):
                row, slot = lane_row[lane], lane_slot[lane]
                x = cells[row * per_row + records[slot]["feature"] * per_column]
                lane_slot[lane] = reached = next_slot(records, spans, branches, slot, x)
                if drops_stopped_rows:
                    slots[row] = reached
                    lane_row[kept], lane_slot[kept] = row, reached
                    kept += reached != slot
            if drops_stopped_rows:
                moving = kept
                if not moving:
                    break

        for lane in range(moving):
            slots[lane_row[lane]] = lane_slot[lane]


@loop
def _walk_sparse(
    records: Shaped[np.ndarray, "slots"],
    spans: Shaped[np.ndarray, "slots"],
    branches: Int[np.ndarray, "codes"],
    indptr: Int64[np.ndarray, "rows+1"],
    indices: Int32[np.ndarray, "entries"],
    data: Float[np.ndarray, "entries"],
    dense_row: Float[np.ndarray, "features"],
    slots: Int64[np.ndarray, "rows"],
) -> None:
    """Fill in each row's last slot. `dense_row` is all zeros before and after."""
    for row in range(len(slots)):
        for entry in range(indptr[row], indptr[row + 1]):
            dense_row[indices[entry]] = data[entry]
        slot = np.uint32(0)
        while True:
            x = dense_row[records[slot]["feature"]]
            reached = next_slot(records, spans, branches, slot, x)
            if reached == slot:
                break
            slot = reached
        slots[row] = slot
        for entry in range(indptr[row], indptr[row + 1]):
            dense_row[indices[entry]] = 0
