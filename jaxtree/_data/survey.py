"""Facts about a table's columns that only its training rows can tell."""

from dataclasses import replace

import jax
import numpy as np
from jaxtyping import Bool, Float, Float64, Int

from jaxtree._data.dataset import Matrix
from jaxtree._data.jax_arrays import is_host_memory, to_host, where_it_lies
from jaxtree._data.sparse import SparseMatrix
from jaxtree._ragged import ranges
from jaxtree._schema import Schema

# A sample is this many runs of neighbouring rows, so that a sorted column shows its smallest steps.
RUNS, RUN_ROWS = 32, 32
# float32 is too coarse for a column if it merges this share of the sample's distinct values. That
# takes a column which spans under 5,000 of its steps; measurements span millions.
MERGED_SHARE = 0.1
# Only a column with two values this close, for their size, in a few of those rows is sampled.
FEW_ROWS, CLOSE = 64, 2.0**-18
# Fractions this close, for their size, differ by rounding alone, like 0.3 and 0.1 + 0.2.
NOISE = 2.0**-44
# A wider sparse table is text, or the like, which nobody passes as a dense array.
MAX_SPARSE_COLUMNS = 2**10

INT32_LIMIT = 2**31
TINY, HUGE = float(np.finfo(np.float32).tiny), float(np.finfo(np.float32).max)


def surveyed(schema: Schema, matrix: Matrix, of_integers: bool) -> Schema:
    """The schema with its `empty`, `too_fine` and `too_wide` columns marked.

    `of_integers` says that the table's type was. Of one on a GPU, a sample is read.
    """
    if isinstance(matrix, jax.Array):
        if matrix.dtype == np.float32:
            return schema
        if not is_host_memory(matrix):
            return _surveyed_on_device(schema, matrix, of_integers)
        matrix = jax.device_get(matrix)
    elif isinstance(matrix, SparseMatrix):
        if matrix.dtype == np.float32 or matrix.shape[1] > MAX_SPARSE_COLUMNS:
            return schema
        return _marked(schema, "too_fine", _too_fine(matrix.scipy[_sample(len(matrix))].toarray()))
    schema = _marked(schema, "empty", _empty(matrix))
    if matrix.dtype == np.float32:
        return schema
    if of_integers:
        schema = _marked(schema, "too_wide", np.flatnonzero(_is_wide(matrix)))
    return _marked(schema, "too_fine", _too_fine(matrix))


def _surveyed_on_device(
    schema: Schema, matrix: Float64[jax.Array, "rows features"], of_integers: bool
) -> Schema:
    with where_it_lies():
        if of_integers:
            schema = _marked(schema, "too_wide", np.flatnonzero(to_host(_is_wide(matrix))))
        return _marked(schema, "too_fine", _too_fine(to_host(matrix[_sample(len(matrix))])))


def _is_wide(matrix: Matrix) -> Bool[np.ndarray | jax.Array, "features"]:
    return (matrix.min(axis=0) < -INT32_LIMIT) | (matrix.max(axis=0) >= INT32_LIMIT)


def _marked(schema: Schema, fact: str, features: Int[np.ndarray, "some"]) -> Schema:
    if not len(features):
        return schema
    columns = list(schema.columns)
    for feature in features.tolist():
        columns[feature] = replace(columns[feature], **{fact: True})  # type: ignore[arg-type]
    return replace(schema, columns=tuple(columns))


def _empty(matrix: Float[np.ndarray, "rows features"]) -> Int[np.ndarray, "some"]:
    """In blocks that double, so that a column is read only about as far as its first value."""
    features, start = np.flatnonzero(np.isnan(matrix[0])), 1
    while len(features) and start < len(matrix):
        features = features[np.isnan(matrix[start : 2 * start, features]).all(axis=0)]
        start *= 2
    return features


def _sample(n_rows: int) -> Int[np.ndarray, "sampled"]:
    if n_rows <= RUNS * RUN_ROWS:
        return np.arange(n_rows)
    return ranges(np.arange(RUNS) * (n_rows // RUNS), np.full(RUNS, RUN_ROWS))


def _too_fine(matrix: Float64[np.ndarray, "rows features"]) -> Int[np.ndarray, "some"]:
    rows = _sample(len(matrix))
    with np.errstate(all="ignore"):
        # Neighbours, and rows from all over.
        few = np.append(rows[: FEW_ROWS // 2], rows[:: len(rows) // (FEW_ROWS // 2) + 1])
        values = np.sort(matrix[few].T)
        gap, size = values[:, 1:] - values[:, :-1], abs(values[:, 1:])
        is_close = (gap > 0) & ((gap < CLOSE * size + TINY) | (size > HUGE))
        features = np.flatnonzero(is_close.any(axis=1))
        if not len(features):
            return features
        values = np.sort(matrix[np.ix_(rows, features)].T)
        gap, rounded = np.diff(values), values.astype(np.float32)
        differ = (gap >= 1) | (gap > NOISE * abs(values[:, 1:]))
        merged = differ & (rounded[:, 1:] == rounded[:, :-1])
    return features[merged.sum(axis=1) > MERGED_SHARE * differ.sum(axis=1)]
