"""A sparse table in one canonical form, whatever SciPy format it came in."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from jaxtyping import Float, Int32, Int64, Integer
from scipy import sparse

from jaxtree._data.limits import MAX_SPARSE_CELLS, check_limit
from jaxtree._data.matrix import narrowest_float
from jaxtree._data.sparse_checks import checked_rows


@dataclass(frozen=True, eq=False)
class SparseMatrix:
    """Compressed rows. The arrays may be the user's own, so nothing writes to them."""

    # Row i holds the entries from `indptr[i]` up to `indptr[i + 1]`.
    indptr: Int64[np.ndarray, "rows+1"]
    # Strictly ascending within each row.
    indices: Int32[np.ndarray, "entries"]
    # Never zero; NaN is missing. float32 or float64.
    data: Float[np.ndarray, "entries"]
    shape: tuple[int, int]

    @classmethod
    def from_scipy(cls, matrix: Any, narrow: bool = True) -> "SparseMatrix":
        """Duplicate entries add up, as they do in `toarray`. Bad indices are a ValueError.

        Without `narrow`, float64 stays float64, which spares a prediction three passes.
        """
        rows, is_canonical = checked_rows(matrix)
        if not is_canonical:
            rows = rows.copy()
            rows.sum_duplicates()
        if narrow or rows.dtype != np.float64:
            rows.data = rows.data.astype(narrowest_float([rows.data]), copy=False)
        if (rows.data == 0).any():
            rows = rows.copy()
            rows.eliminate_zeros()
        return cls._of_canonical(rows)

    @classmethod
    def _of_canonical(cls, rows: sparse.csr_array) -> "SparseMatrix":
        return cls(
            indptr=np.ascontiguousarray(rows.indptr, np.int64),
            indices=np.ascontiguousarray(rows.indices, np.int32),
            data=np.ascontiguousarray(rows.data),
            shape=rows.shape,
        )

    @property
    def dtype(self) -> np.dtype:
        return self.data.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def take(self, rows: Integer[np.ndarray, "some"], axis: Literal[0] = 0) -> "SparseMatrix":
        return self._of_canonical(self.scipy[rows])

    def __getitem__(
        self, index: tuple[Integer[np.ndarray, "cells"], Integer[np.ndarray, "cells"]]
    ) -> Float[np.ndarray, "cells"]:
        """The cell of each (row, column) pair."""
        # For no pairs, SciPy would give a sparse array.
        return self.scipy[index] if len(index[0]) else self.data[:0].copy()

    def dense(self) -> Float[np.ndarray, "rows columns"]:
        check_dense_size(self.shape)
        return self.scipy.toarray()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """`np.asarray` would otherwise take it for a sequence of rows."""
        return np.asarray(self.dense(), dtype)

    @cached_property
    def scipy(self) -> sparse.csr_array:
        """The same entries, for reading only."""
        # With an int64 `indptr`, SciPy would copy `indices` to match it.
        is_short = len(self.data) <= np.iinfo(np.int32).max
        indptr = self.indptr.astype(np.int32) if is_short else self.indptr
        return sparse.csr_array((self.data, self.indices, indptr), shape=self.shape)


def check_dense_size(shape: tuple[int, ...]) -> None:
    check_limit(
        shape[0] * shape[-1],
        MAX_SPARSE_CELLS,
        "cells in the sparse matrix, which has to be made dense",
        'It stays sparse with device="cpu", backend="native" and no categorical columns; or else '
        "pass fewer rows or columns.",
    )
