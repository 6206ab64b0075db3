"""Rows that carry their columns' names: dicts, pandas Series, named tuples and databases' rows."""

import re
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Shaped
from narwhals.dependencies import is_pandas_series
from scipy.sparse import issparse

from jaxtree._data.names import are_text, key_texts
from jaxtree._schema import Schema

# What a named tuple calls a field whose own name is no identifier, as in pandas' `itertuples`.
STAND_IN = re.compile(r"_\d+")


class Records(NamedTuple):
    keys: list[Any]
    # Python objects; None where a row lacks the key.
    cells: Shaped[np.ndarray, "rows keys"]
    # False for dicts, the order of whose keys means nothing.
    in_order: bool


def as_records(data: Any, schema: Schema | None = None) -> Records | None:
    """One such row, or a list of them, as a table; None for anything else.

    `schema` is that of the fitted model, if there is one.
    """
    if type(data) is np.ndarray:
        return None
    if is_pandas_series(data):
        return _records([data]) if schema and _is_row(data, schema) else None
    if _has_keys(data):
        rows = [data]
    elif not isinstance(data, list | tuple) or not data:
        return None
    else:
        rows = list(data)
    examples = dict(zip(map(type, rows), rows, strict=True)).values()
    if not any(map(_has_keys, examples)):
        return None
    if not all(map(_has_keys, examples)):
        with_keys = list(map(_has_keys, rows))
        named, bare = with_keys.index(True), with_keys.index(False)
        raise TypeError(
            f"Row {named} is a {type(rows[named]).__name__}, which names its columns, but row "
            f"{bare} is a {type(rows[bare]).__name__}; give them all names, or none."
        )
    return _with_lost_names(_records(rows), schema)


def _has_keys(row: Any) -> bool:
    if isinstance(row, Mapping):
        # SciPy's dictionary of keys is a dict too.
        return not issparse(row)
    if isinstance(row, np.void):
        return row.dtype.names is not None
    is_sequence_with_names = hasattr(type(row), "_fields") or hasattr(type(row), "keys")
    return is_pandas_series(row) or (is_sequence_with_names and isinstance(row, Sequence))


def _keys(row: Any) -> list[Any]:
    if isinstance(row, np.void):
        return list(row.dtype.names or ())
    return list(row._fields if hasattr(type(row), "_fields") else row.keys())


def _is_row(series: Any, schema: Schema) -> bool:
    """A Series whose index is only numbered may as well be a column."""
    keys = series.index
    if are_text(keys):
        return True
    return schema.has_names and sorted(key_texts(list(keys))) == sorted(schema.keys)


def _records(rows: list[Any]) -> Records:
    in_order = not any(issubclass(cls, Mapping) for cls in set(map(type, rows)))
    keys = _keys(rows[0])
    if in_order and all(_keys(row) == keys for row in rows):
        cells = chain.from_iterable(rows)
    else:
        rows = [row if isinstance(row, Mapping) else _as_dict(row) for row in rows]
        keys = list(dict.fromkeys(chain.from_iterable(rows)))
        cells = chain.from_iterable(map(row.get, keys) for row in rows)
    return Records(keys, np.fromiter(cells, object).reshape(len(rows), len(keys)), in_order)


def _as_dict(row: Any) -> dict[Any, Any]:
    return dict(zip(_keys(row), row, strict=True))


def _with_lost_names(records: Records, schema: Schema | None) -> Records | None:
    """Named tuples that lost some names go by position (None), unless the rest contradict it."""
    keys = records.keys
    lost = [isinstance(key, str) and bool(STAND_IN.fullmatch(key)) for key in keys]
    if not records.in_order or not any(lost):
        return records
    if schema is None:
        return None
    fitted = [column.name for column in schema.columns]
    if set(fitted) <= set(keys) or len(fitted) != len(keys):
        return records
    in_place = (gone or key == name for key, name, gone in zip(keys, fitted, lost, strict=True))
    return None if all(in_place) else records
