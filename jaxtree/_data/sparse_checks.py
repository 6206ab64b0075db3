"""Any SciPy format as compressed rows, without trusting its indices.

SciPy checks little when it makes a matrix and nothing afterwards, and its conversions write
wherever an index points.
"""

from typing import Any

import numpy as np
from jaxtyping import Integer
from scipy import sparse


def checked_rows(matrix: Any) -> tuple[sparse.csr_array, bool]:
    """A new object, which may share the arrays; and whether each row's indices strictly ascend.

    An array of one axis becomes one row.
    """
    shape = matrix.shape if len(matrix.shape) == 2 else (1, *matrix.shape)
    match matrix.format:
        case "csc":
            _check_compressed(matrix, shape[1], shape[0])
            matrix = matrix.tocsr()
        case "bsr":
            _check_blocks(matrix)
            matrix = matrix.tocsr()
        case "coo" | "dok":
            matrix = _from_coordinates(matrix.tocoo(), shape)
        case "lil":
            _check_lists(matrix)
            matrix = matrix.tocsr()
        case "dia":
            matrix = _from_diagonals(matrix)
        case _:
            matrix = matrix.tocsr()
    ascends = _check_compressed(matrix, *shape)
    return sparse.csr_array((matrix.data, matrix.indices, matrix.indptr), shape=shape), ascends


def _check_compressed(matrix: Any, n_major: int, n_minor: int, data_axes: int = 1) -> bool:
    """Returns whether the indices strictly ascend within each row, or column."""
    indptr, indices = _index_array(matrix.indptr), _index_array(matrix.indices)
    data = matrix.data
    _require(isinstance(data, np.ndarray) and data.ndim == data_axes, "data has the wrong shape")
    _require(len(data) == len(indices), "data and indices differ in length")
    _require(len(indptr) == n_major + 1, "indptr does not suit its shape")
    starts, ends = indptr[:-1], indptr[1:]
    _require(
        indptr[0] == 0 and indptr[-1] <= len(indices) and (starts <= ends).all(),
        "indptr does not rise from 0 to the number of entries",
    )
    indices = indices[: indptr[-1]]
    _check_range(indices, n_minor)
    rises = np.empty(len(indices) + 1, bool)
    np.greater(indices[1:], indices[:-1], out=rises[1:-1])
    rises[indptr] = True
    return bool(rises.all())


def _check_blocks(matrix: Any) -> None:
    block = np.shape(matrix.data)[1:]
    _require(len(block) == 2 and all(block), "data has the wrong shape")
    counts, left_over = np.divmod(matrix.shape, block)
    _require(not left_over.any(), "blocks do not divide its shape")
    _check_compressed(matrix, int(counts[0]), int(counts[1]), data_axes=3)


def _from_coordinates(matrix: Any, shape: tuple[int, ...]) -> sparse.csr_array:
    coords = [_index_array(axis) for axis in matrix.coords]
    _require(len(coords) == len(matrix.shape), "coords do not suit its shape")
    for axis, size in zip(coords, matrix.shape, strict=True):
        _require(axis.shape == np.shape(matrix.data), "data and coords differ in length")
        _check_range(axis, size)
    if len(coords) == 1:
        coords.insert(0, np.zeros_like(coords[0]))
    # A new object, since the user's may wrongly claim to have no duplicates.
    return sparse.coo_array((matrix.data, tuple(coords)), shape=shape).tocsr()


def _check_lists(matrix: Any) -> None:
    lengths = [list(map(len, lists)) for lists in (matrix.rows, matrix.data)]
    _require(len(lengths[0]) == matrix.shape[0], "rows do not suit its shape")
    _require(lengths[0] == lengths[1], "data and rows differ in length")
    _require(
        all(0 <= index < matrix.shape[1] for row in matrix.rows for index in row),
        f"indices must be >= 0 and < {matrix.shape[1]}",
    )


def _from_diagonals(matrix: Any) -> sparse.csr_array:
    offsets, data = _index_array(matrix.offsets), np.asarray(matrix.data)
    _require(data.ndim == 2 and len(data) == len(offsets), "data and offsets differ in length")
    _require(len(np.unique(offsets)) == len(offsets), "offsets repeat")
    # A diagonal outside the matrix is allowed, and holds nothing.
    inside = (offsets > -matrix.shape[0]) & (offsets < matrix.shape[1])
    return sparse.dia_array((data[inside], offsets[inside]), shape=matrix.shape).tocsr()


def _index_array(array: Any) -> Integer[np.ndarray, "entries"]:
    is_array = isinstance(array, np.ndarray) and array.ndim == 1
    _require(is_array and array.dtype.kind in "iu", "indices are not vectors of integers")
    return array


def _check_range(indices: Integer[np.ndarray, "entries"], size: int) -> None:
    # As unsigned, a negative index is larger than any that its type can hold: one pass tells both.
    unsigned = indices.view(indices.dtype.str.replace("i", "u"))
    limit = min(size, np.iinfo(indices.dtype).max + 1)
    _require(not len(indices) or int(unsigned.max()) < limit, f"indices must be >= 0 and < {size}")


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(
            f"The sparse matrix is malformed: its {fault}. Check the arrays that it was made "
            "from, and any change made to them since."
        )
