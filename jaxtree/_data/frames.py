"""One column of a pandas, Polars or Arrow table, with no Python loop over its rows."""

import weakref
from dataclasses import replace
from itertools import groupby
from typing import Any

import narwhals as nw
import numpy as np
from jaxtyping import Shaped

from jaxtree._data.cells import (
    Labels,
    Numbers,
    array_cells,
    array_labels,
    check_category_count,
    plain_labels,
)

TEXT = (nw.String, nw.Categorical, nw.Enum)
# Polars and Arrow cannot hand these to NumPy, or cannot hash them: Python's objects stand in.
OPAQUE = (nw.Object, nw.Unknown, nw.Binary, nw.Int128, nw.UInt128)
# The labels of pandas' immutable lists of categories, by `id`, while those live. All parts of a
# frame share its list, which may be far longer than a batch of rows.
_DECLARED: dict[int, list[Any]] = {}


def series_cells(series: nw.Series[Any], name: str) -> Numbers | Labels:
    """The column in the form that its dtype suggests."""
    series = _flat(series, name)
    if (objects := _objects(series)) is not None:
        return array_cells(objects, name)
    dtype = series.dtype
    if dtype in TEXT:
        return _factorized(series, name)
    if dtype == nw.Boolean:
        return Numbers(series.cast(nw.Float32).to_numpy(), "boolean")
    cells = array_cells(series.to_numpy(), name)
    if isinstance(dtype, nw.Datetime) and isinstance(cells, Numbers):
        return replace(cells, time_zone=dtype.time_zone)
    return cells


def series_labels(series: nw.Series[Any], name: str) -> Labels:
    """The column as categories, whatever its dtype."""
    series = _flat(series, name)
    if (objects := _objects(series)) is not None:
        return array_labels(objects, name)
    return _factorized(series, name)


def _flat(series: nw.Series[Any], name: str) -> nw.Series[Any]:
    """A column of single values. Where pandas only wraps Arrow's column, that column."""
    native = series.to_native()
    if series.implementation.is_pandas():
        if not hasattr(native.dtype, "pyarrow_dtype"):
            return series
        series = nw.from_native(native.array.__arrow_array__(), series_only=True)
    if series.dtype.is_nested():
        raise TypeError(
            f"Found {series.dtype} values in {name}; give each part a column, or drop it."
        )
    return series


def _objects(series: nw.Series[Any]) -> Shaped[np.ndarray, "rows"] | None:
    """The cells of a column whose dtype says too little about them; None for any other."""
    if not series.implementation.is_pandas_like():
        return np.fromiter(series.to_list(), object) if series.dtype in OPAQUE else None
    native = series.to_native()
    # Narwhals would judge objects by the first hundred, and pandas hashes Python's strings only
    # up to a NUL.
    if native.dtype == np.dtype(object) or getattr(native.dtype, "storage", None) == "python":
        return native.to_numpy(object)
    return None


def _factorized(series: nw.Series[Any], name: str) -> Labels:
    """Narwhals has no factorisation, so each library does its own."""
    native = series.to_native()
    if series.implementation.is_pandas_like():
        return _pandas_labels(native, name)
    if series.implementation.is_pyarrow():
        return _arrow_labels(native.dictionary_encode(), name)
    if series.dtype == nw.Enum:
        check_category_count(len(native.dtype.categories), name)
        labels = [*native.dtype.categories.to_list(), None]
        codes = nw.from_native(native.to_physical(), series_only=True).cast(nw.Int64)
        return Labels(codes.fill_null(len(labels) - 1).to_numpy(), labels, ordered=True)
    distinct = native.unique()
    check_category_count(len(distinct) - distinct.null_count(), name)
    codes = native.replace_strict(distinct, range(len(distinct)), return_dtype=int)
    try:
        return Labels(codes.to_numpy(), plain_labels(distinct.to_list()))
    except ValueError as error:  # How Polars reports a year that Python lacks.
        raise OverflowError(error) from error


def _pandas_labels(series: Any, name: str) -> Labels:
    """pandas codes a missing value as -1, so None comes first."""
    if series.dtype.name != "category":
        codes, distinct = series.factorize()
        check_category_count(len(distinct), name)
        return Labels(codes + 1, [None, *plain_labels(distinct.tolist())])
    declared = series.dtype.categories
    if id(declared) not in _DECLARED:
        check_category_count(len(declared), name)
        _DECLARED[id(declared)] = [None, *plain_labels(declared.tolist())]
        weakref.finalize(declared, _DECLARED.pop, id(declared), None)
    codes = np.add(series.array.codes, 1, dtype=np.intp)
    ordered = bool(series.dtype.ordered)
    return Labels(codes, _DECLARED[id(declared)], ordered, flagged=ordered)


def _arrow_labels(encoded: Any, name: str) -> Labels:
    """Chunk by chunk, since Arrow cannot unify dictionaries that hold a null."""
    labels: list[Any] = [None]
    codes, n_dictionaries = [], 0
    for dictionary, chunks in groupby(encoded.chunks, lambda chunk: chunk.dictionary):
        check_category_count(len(dictionary) - dictionary.null_count, name)
        first = len(labels)
        labels += plain_labels(dictionary.to_pylist())
        for chunk in chunks:
            codes.append(chunk.indices.cast("int64").fill_null(-first).to_numpy() + first)
        n_dictionaries += 1
    # Two dictionaries do not say how their values are ordered among each other.
    ordered = encoded.type.ordered and n_dictionaries == 1
    return Labels(np.concatenate(codes), labels, ordered, flagged=ordered)
