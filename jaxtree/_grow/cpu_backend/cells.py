"""The table in one type, whatever its width and order, so that a loop is compiled only once."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Float32, Float64, Int32, Int64

from jaxtree._data.sparse import SparseMatrix
from jaxtree._kernels.loops import in_loops_as, inner
from jaxtree._typing import Host

# Widens a number that a loop has read, so that Python's arithmetic on it is the same as Numba's.
signed: Any = np.int64


class Cells(NamedTuple):
    # One of the two is empty.
    narrow: Float32[Host, "cells"]
    wide: Float64[Host, "cells"]
    row_stride: int
    column_stride: int
    # Compressed rows, as in `SparseMatrix`; empty for a dense table.
    indptr: Int64[Host, "_"]
    indices: Int32[Host, "cells"]


def as_cells(matrix: Float[Host, "rows columns"] | SparseMatrix) -> Cells:
    """Views of a contiguous or sparse matrix."""
    indptr, indices, strides = np.zeros(0, np.int64), np.zeros(0, np.int32), (0, 0)
    if isinstance(matrix, SparseMatrix):
        flat, indptr, indices = matrix.data, matrix.indptr, matrix.indices
    elif matrix.flags.c_contiguous:
        flat, strides = matrix.ravel(), (matrix.shape[1], 1)
    else:
        flat, strides = matrix.ravel("F"), (1, matrix.shape[0])
    narrow, wide = (flat if flat.dtype == kind else np.zeros(0, kind) for kind in ("f4", "f8"))
    return Cells(frozen(narrow), frozen(wide), *strides, frozen(indptr), frozen(indices))


def frozen(array: Host) -> Host:
    """A read-only view: the user's array may be one, and to Numba that is another type."""
    view = np.require(array, requirements=["C", "A"]).view()
    view.flags.writeable = False
    return view


@in_loops_as(lambda index: np.uint64(index))
def unsigned(index: int) -> int:
    """An index that is not negative, which spares a loop the check for counting from the end."""
    return index


@inner
def stored(cells: Cells, at: int) -> float:
    if len(cells.narrow):
        return np.float64(cells.narrow[unsigned(at)])
    return cells.wide[unsigned(at)]


@inner
def dense_cell(cells: Cells, row: int, column: int) -> float:
    return stored(cells, signed(row) * cells.row_stride + column * cells.column_stride)


@inner
def first_stored(cells: Cells, row: int, column: int) -> int:
    """Where a sparse row's entries from this column on begin."""
    low, high = cells.indptr[row], cells.indptr[row + 1]
    while low < high:
        middle = (low + high) >> 1
        if cells.indices[middle] < column:
            low = middle + 1
        else:
            high = middle
    return low


@inner
def cell(cells: Cells, row: int, column: int) -> float:
    if not len(cells.indptr):
        return dense_cell(cells, row, column)
    at = first_stored(cells, row, column)
    return stored(cells, at) if at < cells.indptr[row + 1] and cells.indices[at] == column else 0.0
