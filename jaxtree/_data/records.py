"""Rows that carry their columns' names: dicts, and a pandas Series."""

from collections.abc import Mapping
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Shaped
from narwhals.dependencies import is_pandas_series
from scipy.sparse import issparse


class Records(NamedTuple):
    keys: list[Any]
    # Python objects; None where a row lacks the key.
    cells: Shaped[np.ndarray, "rows keys"]


def as_records(data: Any) -> Records | None:
    """A dict or a list of dicts as a table; None for anything else."""
    # SciPy's dictionary of keys is a dict too.
    rows = [data] if isinstance(data, Mapping) and not issparse(data) else data
    if not isinstance(rows, list | tuple) or not rows or not isinstance(rows[0], Mapping):
        return None
    for number, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise TypeError(
                f"Row 0 is a dict, but row {number} is a {type(row).__name__}; make them all dicts."
            )
    keys = list(dict.fromkeys(chain.from_iterable(rows)))
    cells = np.fromiter(chain.from_iterable(map(row.get, keys) for row in rows), object)
    return Records(keys, cells.reshape(len(rows), len(keys)))


def series_as_record(data: Any) -> Records | None:
    """A Series as one row. One whose index is only numbered may as well be a column: None."""
    if not is_pandas_series(data) or not any(isinstance(key, str | tuple) for key in data.index):
        return None
    return Records(list(data.index), data.to_numpy(object)[None])
