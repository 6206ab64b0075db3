"""The table as pruning reads it: cell by cell, on the host."""

from typing import Annotated, Literal

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather

from jaxtree._data.dataset import Dataset
from jaxtree._typing import Array, Host

# The size of one exchange between processes: fixed, so that it compiles once.
EXCHANGED_WORDS = 1 << 16


def on_host(matrix: Annotated[Array, "rows features"]) -> Array:
    """Something with NumPy's `matrix[rows, columns]` and `matrix.take(rows, axis=0)`."""
    if isinstance(matrix, jax.Array) and not matrix.is_fully_addressable:
        return SpreadTable(matrix)
    return np.asarray(matrix)


def row_weights(data: Dataset) -> Annotated[Host, "rows"]:
    return np.ones(len(data.y)) if data.weight is None else np.asarray(data.weight)


class SpreadTable:
    """A table spread over processes, which must all ask for the same cells in the same order."""

    def __init__(self, matrix: jax.Array) -> None:
        self._columns, self._dtype = matrix.shape[1], matrix.dtype
        self._shards = [
            ([part.start or 0 for part in shard.index], np.asarray(shard.data))
            for shard in matrix.addressable_shards
        ]

    def take(self, rows: Annotated[Host, "some"], axis: Literal[0]) -> Host:
        return np.column_stack([self[rows, column] for column in range(self._columns)])

    def __getitem__(self, index: tuple[Host, Host | int]) -> Host:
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
            everyone = process_allgather(np.pad(some, (0, EXCHANGED_WORDS - len(some))))
            some[:] = everyone.max(0)[: len(some)]
        return cells
