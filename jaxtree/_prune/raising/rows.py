"""The training rows, as the loops read them."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Float64, Int32, Int64

from jaxtree._data.dataset import Dataset
from jaxtree._data.sparse import SparseMatrix
from jaxtree._kernels.loops import inner
from jaxtree._prune.host_table import host_column, on_host


class Rows(NamedTuple):
    """A dense table has no `indptr`, and its cell at `row * row_stride + column_start[column]`."""

    values: Float[np.ndarray, "cells"]
    row_stride: int
    column_start: Int64[np.ndarray, "features"]
    indptr: Int64[np.ndarray, "rows+1"]
    indices: Int32[np.ndarray, "cells"]
    y: Int32[np.ndarray, "rows"]
    incomplete: Bool[np.ndarray, "rows"]

    @property
    def dtype(self) -> np.dtype:
        """What a loop is compiled for."""
        return self.values.dtype


def rows_of(data: Dataset, tested: Int64[np.ndarray, "some"]) -> Rows:
    """Of a table on a device, the tested columns are copied to the host."""
    matrix, (n_rows, n_columns) = on_host(data.matrix), data.matrix.shape
    is_tested = np.isin(np.arange(n_columns), tested)
    indptr, indices = np.zeros(0, np.int64), np.zeros(0, np.int32)
    row_stride, column_start = 0, np.zeros(n_columns, np.int64)
    incomplete = np.zeros(n_rows, bool)
    if isinstance(matrix, SparseMatrix):
        values, indptr, indices = matrix.data, matrix.indptr, matrix.indices
        gaps = np.flatnonzero(np.isnan(values) & is_tested[indices])
        incomplete[indptr.searchsorted(gaps, "right") - 1] = True
    else:
        place = np.arange(n_columns)
        if not isinstance(matrix, np.ndarray):
            matrix = np.stack([host_column(data.matrix, column) for column in tested], axis=1)
            place, is_tested = is_tested.cumsum() - 1, is_tested[tested]
        if matrix.flags.f_contiguous:
            values, row_stride, column_start = matrix.ravel("F"), 1, place * n_rows
        else:
            values, row_stride, column_start = matrix.ravel(), matrix.shape[1], place
        # One quick pass tells that most tables have no gap at all.
        if np.isnan(values.max()):
            incomplete = np.isnan(matrix).any(1, where=is_tested)
    values, indptr, indices, y = map(_read_only, (values, indptr, indices, data.y[:, 0].copy()))
    return Rows(values, row_stride, column_start, indptr, indices, y, incomplete)


def _read_only(array: np.ndarray) -> np.ndarray:
    """The user's array may be so, and would then need a compilation of its own."""
    view = array.view()
    view.flags.writeable = False
    return view


@inner
def read_column(
    rows: Rows,
    column: int,
    some: Int32[np.ndarray, "rows"],
    count: int,
    x: Float64[np.ndarray, "rows"],
) -> None:
    """Write the column's cells in the first so many of these rows to `x`."""
    if not len(rows.indptr):
        # Nothing else in this loop, so that the waits for memory overlap.
        first = rows.column_start[column]
        for i in range(count):
            x[i] = rows.values[np.uint64(first + np.int64(some[i]) * rows.row_stride)]
        return
    for i in range(count):
        low, high, x[i] = rows.indptr[some[i]], rows.indptr[some[i] + 1], 0.0
        while low < high:
            middle = (low + high) // 2
            if rows.indices[middle] == column:
                x[i] = rows.values[middle]
            low, high = (middle + 1, high) if rows.indices[middle] < column else (low, middle)
