"""One column of a pandas, Polars or Arrow table, with no Python loop over its rows."""

from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np

from jaxtree._data.cells import Labels, Numbers, array_cells, array_labels, plain_labels

TEXT = (nw.String, nw.Categorical, nw.Enum)


def series_cells(series: nw.Series[Any], name: str) -> Numbers | Labels:
    """The column in the form that its dtype suggests."""
    if _holds_objects(series):
        return array_cells(series.to_native().to_numpy(), name)
    dtype = series.dtype
    if dtype in TEXT:
        return series_labels(series, name)
    if dtype == nw.Boolean:
        return Numbers(series.cast(nw.Float32).to_numpy(), "boolean")
    if dtype.is_nested():
        raise TypeError(f"Found {dtype} values in {name}; give each part a column, or drop it.")
    cells = array_cells(series.to_numpy(), name)
    if isinstance(dtype, nw.Datetime) and isinstance(cells, Numbers):
        return replace(cells, time_zone=dtype.time_zone)
    return cells


def series_labels(series: nw.Series[Any], name: str) -> Labels:
    """The column as categories. Narwhals has no factorisation, so each library does its own."""
    native = series.to_native()
    if _holds_objects(series):
        return array_labels(native.to_numpy(), name)
    if series.implementation.is_pandas_like():
        codes, distinct = native.factorize(use_na_sentinel=False)
        return Labels(codes, plain_labels(distinct.tolist()))
    if series.implementation.is_pyarrow():
        return _arrow_labels(native.dictionary_encode().combine_chunks())
    distinct = series.unique().to_list()
    codes = series.replace_strict(distinct, range(len(distinct)), return_dtype=nw.Int32)
    return Labels(codes.to_numpy(), plain_labels(distinct))


def _arrow_labels(encoded: Any) -> Labels:
    labels = plain_labels([*encoded.dictionary.to_pylist(), None])
    codes = encoded.indices.cast("int32").fill_null(len(labels) - 1).to_numpy()
    # A dictionary that came with the table may list values that no row has.
    counts = np.bincount(codes, minlength=len(labels))
    return Labels(codes, [label if n else None for label, n in zip(labels, counts, strict=True)])


def _holds_objects(series: nw.Series[Any]) -> bool:
    """Narwhals would judge such a column by its first hundred cells."""
    return series.implementation.is_pandas_like() and series.to_native().dtype == np.dtype(object)
