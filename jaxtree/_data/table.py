"""A table as a schema and one float matrix: for fitting, and again for prediction."""

from collections.abc import Sequence
from difflib import get_close_matches
from itertools import repeat
from typing import Annotated, Any
from weakref import WeakKeyDictionary

import jax
import narwhals as nw
import numpy as np

from jaxtree._data.cells import Labels, Numbers, as_numbers, sorted_labels
from jaxtree._data.limits import MAX_CATEGORIES, MAX_COLUMNS, MAX_ROWS, check_limit
from jaxtree._data.matrix import float_matrix, stack_columns
from jaxtree._data.sources import (
    Source,
    column_names,
    columns_at,
    read_cells,
    read_labels,
    sortable,
    unwrap,
)
from jaxtree._schema import UNSEEN, Column, Kind, Schema
from jaxtree._typing import Array, Host

Matrix = Annotated[Array, "rows features"]

# Columns whose kinds share a description can stand in for each other.
DESCRIPTIONS = {
    "number": "numbers",
    "boolean": "numbers",
    "date": "dates or times",
    "datetime": "dates or times",
    "duration": "durations",
}
# Each category's code, kept so that predicting a few rows does not cost a pass over them all.
_CODES: WeakKeyDictionary[Column, dict[object, float]] = WeakKeyDictionary()


def read_table(X: Any, categorical_features: Any = "from_dtype") -> tuple[Schema, Matrix]:
    """Learn the columns' names, kinds and categories, and encode the table by them."""
    table = sortable(_open(X, "X"))
    n_rows, n_columns = table.shape
    check_limit(n_rows, MAX_ROWS, "rows in X", "Fit on a sample.")
    check_limit(n_columns, MAX_COLUMNS, "columns in X", "Select fewer.")
    given = column_names(table)
    names = given or [f"x{position}" for position in range(n_columns)]
    chosen = _chosen_columns(categorical_features, given, n_columns)

    if _is_numeric_array(table):
        kind: Kind = "boolean" if table.dtype == bool else "number"
        columns = [Column(name, kind) for name in names]
        codes = {}
        for position in np.flatnonzero(chosen):
            with jax.enable_x64(True):
                labels = read_labels(table[:, position], names[position])
                columns[position] = _learn(names[position], labels)
                codes[position] = _encode(columns[position], labels)
        return Schema(tuple(columns)), _with_codes(table, codes)

    by_dtype = isinstance(categorical_features, str) and categorical_features == "from_dtype"
    columns, values = [], []
    for name, source, is_chosen in zip(
        names, columns_at(table, range(n_columns)), chosen, strict=True
    ):
        cells = _read(source, name, True if is_chosen else None if by_dtype else False)
        columns.append(_learn(name, cells))
        values.append(_encode(columns[-1], cells))
    return Schema(tuple(columns), named=given is not None), stack_columns(values)


def encode_table(X: Any, schema: Schema, *, name: str = "X") -> Matrix:
    """Encode new rows as the training rows were. `name` is how errors refer to them."""
    table = _open(X, name)
    positions = _positions(table, schema, name)
    if _is_numeric_array(table):
        codes = {}
        for position in schema.categorical.nonzero()[0]:
            column, table = schema.columns[position], sortable(table)
            with jax.enable_x64(True):
                codes[position] = _encode(column, read_labels(table[:, position], column.name))
        return _with_codes(table, codes)
    return stack_columns(
        [
            _encode(column, _read(source, column.name, column.kind == "category"))
            for column, source in zip(schema.columns, columns_at(table, positions), strict=True)
        ]
    )


def _open(X: Any, name: str) -> Source:
    """The messages keep scikit-learn's wording, which its checks and its users look for."""
    table = unwrap(X, name)
    shape = table.shape
    if len(shape) != 2:
        raise ValueError(
            f"{name} must be a table of rows and columns, but this {type(X).__name__} has shape "
            f"{shape}. Reshape your data: (-1, 1) for a single column, (1, -1) for a single row."
        )
    if 0 in shape:
        lack = "no columns: 0 feature(s)" if shape[0] else "no rows: 0 sample(s)"
        raise ValueError(f"{name} has {lack} (shape={shape}) while a minimum of 1 is required.")
    if not isinstance(table, nw.DataFrame) and table.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, and {name} is complex.")
    return table


def _is_numeric_array(table: Source) -> bool:
    if isinstance(table, np.ndarray):
        return table.dtype.kind in "biuf"
    return isinstance(table, jax.Array)


def _chosen_columns(choice: Any, names: list[str] | None, n_columns: int) -> Host:
    """A mask of the columns that `categorical_features` makes categorical whatever their type."""
    mask = np.zeros(n_columns, bool)
    if choice is None or (isinstance(choice, str) and choice in ("from_dtype", "all")):
        return mask | (choice == "all")
    items = np.asarray(choice)
    if items.ndim == 1 and not items.size:
        return mask
    if items.ndim == 1 and items.dtype == bool:
        if len(items) != n_columns:
            raise ValueError(
                f"categorical_features is a mask of {len(items)}, but X has {n_columns} columns."
            )
        return items
    if items.ndim == 1 and items.dtype.kind in "iu":
        if items.min() < 0 or items.max() >= n_columns:
            raise ValueError(
                f"categorical_features must be indices from 0 to {n_columns - 1}, "
                f"but is {items.tolist()}."
            )
        mask[items] = True
        return mask
    if items.ndim != 1 or not all(isinstance(item, str) for item in choice):
        raise ValueError(
            'categorical_features must be "from_dtype", "all", None, or a list of names, of '
            f"indices or of booleans, but is {choice!r}."
        )
    if names is None:
        raise ValueError("categorical_features has names, but X has none; give indices instead.")
    mask[_find(items.tolist(), names, "X", "named in categorical_features")] = True
    return mask


def _positions(table: Source, schema: Schema, name: str) -> Sequence[int]:
    """Where the table has each of the schema's columns: by name if both have names."""
    if schema.named and (names := column_names(table)):
        return _find([column.name for column in schema.columns], names, name, "used in fitting")
    if table.shape[1] != len(schema.columns):
        raise ValueError(
            f"{name} has {table.shape[1]} features, but jaxtree is expecting "
            f"{len(schema.columns)} features as input: the columns that it was fitted on."
        )
    return range(len(schema.columns))


def _find(wanted: list[str], names: list[str], table: str, role: str) -> list[int]:
    position = {name: i for i, name in enumerate(names)}
    if absent := [name for name in wanted if name not in position]:
        near = get_close_matches(absent[0], set(names) - set(wanted), n=1)
        raise ValueError(
            f"{table} lacks {len(absent)} column(s) {role}: {', '.join(map(repr, absent[:10]))}"
            + (", ..." if absent[10:] else ".")
            + (f" Is {near[0]!r} meant to be {absent[0]!r}?" if near else "")
        )
    return [position[name] for name in wanted]


def _read(source: Source, name: str, categorical: bool | None) -> Numbers | Labels:
    """Where `categorical` is None, the column's type decides."""
    name = f"column {name!r}"
    if categorical:
        return read_labels(source, name)
    cells = read_cells(source, name)
    return cells if categorical is None else as_numbers(cells, name)


def _learn(name: str, cells: Numbers | Labels) -> Column:
    if isinstance(cells, Numbers):
        return Column(name, cells.kind, time_zone=cells.time_zone)
    check_limit(
        len(cells.labels), MAX_CATEGORIES, f"categories in column {name!r}", "Drop or group them."
    )
    return Column(name, "category", tuple(sorted_labels(cells.labels)))


def _encode(column: Column, cells: Numbers | Labels) -> Annotated[Array, "rows"]:
    if isinstance(cells, Numbers):
        fitted, given = _describe(column), _describe(cells)
        # A column with nothing in it comes in any type.
        if fitted != given and not np.isnan(cells.values).all():
            raise _changed_kind(column, fitted, given)
        return cells.values

    if column not in _CODES:
        _CODES[column] = {None: np.nan} | {label: i for i, label in enumerate(column.categories)}
    codes = np.fromiter(map(_CODES[column].get, cells.labels, repeat(UNSEEN)), np.float32)
    if not (codes >= 0).any():
        _check_text_stays_text(column, cells.labels)
    return cells.codes.__array_namespace__().take(codes, cells.codes)


def _check_text_stays_text(column: Column, labels: list[Any]) -> None:
    """Codes in place of their words, or 7 for "007", would all pass for unseen categories."""
    fitted = set(map(type, column.categories))
    given = set(map(type, labels)) - {type(None)}
    if fitted == {str} and given and str not in given:
        raise _changed_kind(column, "text", "other values")
    if given == {str} and fitted and str not in fitted:
        raise _changed_kind(column, "no text", "text")


def _describe(column: Column | Numbers) -> str:
    return DESCRIPTIONS[column.kind] + (" with a time zone" if column.time_zone else "")


def _changed_kind(column: Column, fitted: str, given: str) -> ValueError:
    return ValueError(
        f"Column {column.name!r} held {fitted} in fitting, but now holds {given}. "
        "Convert it to the type that it had."
    )


def _with_codes(array: Array, codes: dict[Any, Annotated[Array, "rows"]]) -> Matrix:
    """The numeric array as floats, with some of its columns replaced."""
    if not codes:
        return float_matrix(array)
    if isinstance(array, np.ndarray):
        return stack_columns([codes.get(i, column) for i, column in enumerate(array.T)])
    with jax.enable_x64(True):
        matrix = float_matrix(array)
        return matrix.at[:, np.array(list(codes))].set(jax.numpy.stack(list(codes.values()), 1))
