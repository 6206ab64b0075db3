"""The table as pruning reads it: cell by cell, on the host."""

from dataclasses import dataclass
from typing import Annotated, Literal

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather

from jaxtree._data.dataset import Dataset
from jaxtree._data.sources import sortable
from jaxtree._predict.stream import is_host_memory, to_host
from jaxtree._typing import Array, Host

# The size of one exchange between processes: fixed, so that it compiles once.
EXCHANGED_WORDS = 1 << 16
# A request for cells is padded to this times a power of four, so that few shapes are compiled.
# Below it, a launch costs more than the work.
LEAST_CELLS = 1 << 12


def on_host(matrix: Annotated[Array, "rows features"]) -> Array:
    """Something with NumPy's `matrix[rows, columns]` and `matrix.take(rows, axis=0)`."""
    if not isinstance(matrix, jax.Array) or is_host_memory(matrix):
        return np.asarray(matrix)
    if matrix.is_fully_addressable:
        return DeviceTable(sortable(matrix), np.arange(len(matrix)))
    return SpreadTable(matrix)


def incomplete_rows(matrix: Array, columns: Annotated[Host, "some"]) -> Annotated[Host, "rows"]:
    """Which rows miss a value in one of the columns."""
    wanted = np.isin(np.arange(matrix.shape[1]), columns)
    if not isinstance(matrix, jax.Array):
        return _any_missing(matrix, wanted)
    with jax.enable_x64(True):
        return to_host(jax.jit(_any_missing)(sortable(matrix), wanted))


def _any_missing(matrix: Array, wanted: Array) -> Array:
    return matrix.__array_namespace__().isnan(matrix).any(1, where=wanted)


def row_weights(data: Dataset) -> Annotated[Host, "rows"]:
    return np.ones(len(data.y)) if data.weight is None else np.asarray(data.weight)


def weighed_rows(data: Dataset) -> Annotated[Host, "some"]:
    """The rows that take part."""
    return np.arange(len(data.y)) if data.weight is None else np.flatnonzero(row_weights(data) > 0)


@dataclass(frozen=True, eq=False)
class DeviceTable:
    """Rows of a table that stays on its devices. Only the cells asked for come to the host."""

    matrix: jax.Array
    rows: Annotated[Host, "rows"]

    def take(self, rows: Annotated[Host, "some"], axis: Literal[0]) -> "DeviceTable":
        return DeviceTable(self.matrix, self.rows[rows])

    def __getitem__(self, index: tuple[Annotated[Host, "cells"], Annotated[Host, "cells"]]) -> Host:
        count, padded = len(index[0]), LEAST_CELLS
        while padded < count:
            padded *= 4
        at = np.zeros((2, padded), np.int32)
        at[:, :count] = self.rows[index[0]], index[1]
        with jax.enable_x64(True):
            return jax.device_get(_cells(self.matrix, at))[:count]


@jax.jit
def _cells(matrix: Array, at: Annotated[Array, "2 cells"]) -> Annotated[Array, "cells"]:
    return matrix.at[at[0], at[1]].get(mode="promise_in_bounds")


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
