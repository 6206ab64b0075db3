"""From the weights and `max_samples` to each tree's rows."""

import warnings
import zlib
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from jaxtyping import Float64, Int, Shaped

from jaxtree._data.dataset import Dataset, Matrix
from jaxtree._data.host_table import on_host, weighed_rows
from jaxtree._data.sparse import SparseMatrix
from jaxtree._data.weights import class_weights, weigh_rows
from jaxtree._forest.samples import Sampling
from jaxtree._grow.shared.problem import WHOLE_TOTAL, Root

# A sample of fewer rows than this, or than the cube root of all, is likely a mistake.
FEW_DRAWS = 10
# A checksum reads so many cells or so, from rows spread over the table.
CHECKED_CELLS = 1 << 16
# From a function here, through `_plan` and `fit`, to the user's line.
USER_FRAME = 5


def with_class_weights(data: Dataset, class_weight: Any) -> Dataset:
    """Unlike a tree's, a forest's "balanced" goes by the sample weights, as in scikit-learn."""
    if class_weight is None:
        return data
    return replace(data, weight=_class_weighted(data, class_weight, data.y, data.weight))


def plan_sampling(data: Dataset, bootstrap: bool, max_samples: float | None) -> Sampling:
    n_rows, checksum = len(data.y), _checksum(data.matrix)
    if not bootstrap:
        return Sampling(n_rows, None, None, checksum)
    # The user may go on to change the weights in place.
    odds = None if data.weight is None else data.weight.copy()
    return Sampling(n_rows, _count_draws(data, max_samples), odds, checksum)


def root_of(data: Dataset, sampling: Sampling, is_balanced: bool, seed: int) -> Root:
    if sampling.n_draws is None:
        return Root(seed=seed)
    counts = sampling.counts(seed)
    rows = np.flatnonzero(counts > 0)
    factor: Any = counts.take(rows).astype(np.float64)
    if is_balanced:
        factor = _class_weighted(data, "balanced", data.y.take(rows, axis=0), factor)
    return Root(rows, factor, seed)


def _class_weighted(
    data: Dataset,
    class_weight: Any,
    y: Int[np.ndarray, "rows outputs"],
    weight: Float64[np.ndarray, "rows"] | None,
) -> Float64[np.ndarray, "rows"] | None:
    assert data.classes is not None
    if isinstance(class_weight, str):
        totals = (np.bincount(labels, weight) for labels in y.T)
        by_class = [it.sum() / np.count_nonzero(it) / np.where(it > 0, it, np.inf) for it in totals]
    else:
        by_class = class_weights(class_weight, data.classes, [])
    return weigh_rows(weight, y, by_class, "sample_weight")


def _count_draws(data: Dataset, max_samples: float | None) -> int:
    n_rows = len(data.y)
    if max_samples is None:
        return n_rows
    total = n_rows if data.weight is None else data.weight.sum()
    wanted = max_samples if isinstance(max_samples, Integral) else max_samples * total
    if wanted >= WHOLE_TOTAL:
        raise ValueError(
            f"max_samples={max_samples} would draw {wanted:.3g} rows for each tree, and the limit "
            f"is {WHOLE_TOTAL - 1:,}. Pass a smaller number of rows, as an integer."
        )
    n_draws = max(int(wanted), 1)
    if not isinstance(max_samples, Integral) and n_draws < max(FEW_DRAWS, n_rows ** (1 / 3)):
        warnings.warn(
            f"max_samples={max_samples} of a total weight of {total:g} draws only {n_draws} rows "
            "for each tree. Pass the number of rows as an integer.",
            stacklevel=USER_FRAME,
        )
    return n_draws


def _checksum(matrix: Matrix) -> int:
    """Rows that were replaced or reordered all but surely change it."""
    n_rows, n_columns = matrix.shape
    cells: Shaped[np.ndarray, "cells"]
    if isinstance(matrix, SparseMatrix):
        cells = np.concatenate([matrix.indptr, matrix.indices[:CHECKED_CELLS]])
        cells = np.concatenate([cells, matrix.data[:CHECKED_CELLS]])
    else:
        step = -(-n_rows * n_columns // CHECKED_CELLS)
        rows = np.arange(0, n_rows, step)
        cells = on_host(matrix)[rows.repeat(n_columns), np.tile(np.arange(n_columns), len(rows))]
    return zlib.crc32(np.nan_to_num(cells.astype(np.float64), nan=np.pi).data)


def for_growth(data: Dataset, sampling: Sampling) -> Dataset:
    """A bootstrap has spent the weights on its odds. Rows that it cannot draw stay out."""
    if sampling.n_draws is None or data.weight is None:
        return data
    has_all = len(weighed_rows(data)) == len(data.y)
    return replace(data, weight=None if has_all else (data.weight > 0).astype(np.float64))
