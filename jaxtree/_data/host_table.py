"""A table that may lie on devices, read cell by cell on the host."""

from dataclasses import dataclass
from typing import Any, Literal

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather
from jaxtyping import Float, Int32, Integer

from jaxtree._data.dataset import Dataset
from jaxtree._data.jax_arrays import is_host_memory, sortable, where_it_lies
from jaxtree._data.sparse import SparseMatrix

Matrix = Float[np.ndarray, "rows features"] | Float[jax.Array, "rows features"] | SparseMatrix
Indices = Integer[np.ndarray, "cells"]

# The size of one exchange between processes: fixed, so that it compiles once.
EXCHANGED_WORDS = 1 << 16
# A request for cells is padded to this times a power of four, so that few shapes are compiled.
# Below it, a launch costs more than the work.
LEAST_CELLS = 1 << 12


def on_host(matrix: Matrix) -> Any:
    """Something with NumPy's `matrix[rows, columns]` and `matrix.take(rows, axis=0)`."""
    if not isinstance(matrix, jax.Array):
        return matrix
    if is_host_memory(matrix):
        return np.asarray(matrix)
    if matrix.is_fully_addressable:
        return DeviceTable(sortable(matrix), np.arange(len(matrix)))
    return SpreadTable(matrix)


def host_column(matrix: Matrix, feature: int) -> Float[np.ndarray, "rows"]:
    if isinstance(matrix, np.ndarray):
        return matrix[:, feature]
    return on_host(matrix)[np.arange(len(matrix)), np.full(len(matrix), feature)]


def row_weights(data: Dataset) -> Float[np.ndarray, "rows"]:
    return np.ones(len(data.y)) if data.weight is None else data.weight


def weighed_rows(data: Dataset) -> Integer[np.ndarray, "some"]:
    """The rows that take part."""
    return np.arange(len(data.y)) if data.weight is None else np.flatnonzero(data.weight > 0)


@dataclass(frozen=True, eq=False)
class DeviceTable:
    """Rows of a table that stays on its devices. Only the cells asked for come to the host."""

    matrix: jax.Array
    rows: Integer[np.ndarray, "rows"]

    def take(self, rows: Indices, axis: Literal[0]) -> "DeviceTable":
        return DeviceTable(self.matrix, self.rows[rows])

    def __getitem__(self, index: tuple[Indices, Indices]) -> Float[np.ndarray, "cells"]:
        count, padded = len(index[0]), LEAST_CELLS
        while padded < count:
            padded *= 4
        at = np.zeros((2, padded), np.int32)
        at[:, :count] = self.rows[index[0]], index[1]
        with where_it_lies():
            return jax.device_get(_cells(self.matrix, at))[:count]


@jax.jit
def _cells(
    matrix: Float[jax.Array, "rows features"], at: Int32[jax.Array, "2 cells"]
) -> Float[jax.Array, "cells"]:
    return matrix.at[at[0], at[1]].get(mode="promise_in_bounds")


class SpreadTable:
    """A table spread over processes, which must all ask for the same cells in the same order."""

    def __init__(self, matrix: jax.Array) -> None:
        self._columns, self._dtype = matrix.shape[1], matrix.dtype
        self._shards = [
            ([part.start or 0 for part in shard.index], np.asarray(shard.data))
            for shard in matrix.addressable_shards
        ]

    def take(self, rows: Indices, axis: Literal[0]) -> Float[np.ndarray, "cells features"]:
        return np.column_stack([self[rows, column] for column in range(self._columns)])

    def __getitem__(self, index: tuple[Indices, Indices | int]) -> Float[np.ndarray, "cells"]:
        rows, columns = np.broadcast_arrays(*index)
        cells = np.zeros(rows.shape, self._dtype)
        for (top, left), block in self._shards:
            row, column = rows - top, columns - left
            own = (row >= 0) & (row < block.shape[0]) & (column >= 0) & (column < block.shape[1])
            cells[own] = block[row[own], column[own]]

        # As 32-bit words, which JAX never rounds; a process that lacks a cell sends zeros.
        words = cells.reshape(-1).view(np.uint32)
        for start in range(0, len(words), EXCHANGED_WORDS):
            some = words[start : start + EXCHANGED_WORDS]
            with where_it_lies():
                everyone = process_allgather(np.pad(some, (0, EXCHANGED_WORDS - len(some))))
            some[:] = everyone.max(0)[: len(some)]
        return cells
