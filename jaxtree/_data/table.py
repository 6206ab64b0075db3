"""A table as a schema and one float matrix: for fitting, and again for prediction."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import narwhals as nw
import numpy as np
from jaxtyping import Shaped
from scipy import sparse

from jaxtree._data.cells import Labels, Numbers, as_numbers
from jaxtree._data.columns import encode_column, learn_column
from jaxtree._data.dataset import Matrix
from jaxtree._data.hints import CategoryOrder
from jaxtree._data.jax_arrays import host_numbers, is_host_memory, sortable, where_it_lies
from jaxtree._data.limits import MAX_COLUMNS, MAX_ROWS, check_limit
from jaxtree._data.matrix import FLOATS, float_matrix, stack_columns
from jaxtree._data.names import (
    are_text,
    chosen_columns,
    column_names,
    fitted_positions,
    key_texts,
    positions_by_key,
    require_distinct,
)
from jaxtree._data.records import Records, as_records
from jaxtree._data.sources import Source, columns_at, read_cells, read_labels, unwrap
from jaxtree._data.sparse import SparseMatrix, check_dense_size
from jaxtree._data.sparse_checks import checked_rows
from jaxtree._data.survey import surveyed
from jaxtree._schema import Column, NumberedColumns, Schema


class OpenTable(NamedTuple):
    source: Source
    # What it calls its columns; None for an array.
    keys: Sequence[Any] | None


def read_table(
    X: Any, categorical_features: Any = "from_dtype", use_category_order: CategoryOrder = "auto"
) -> tuple[Schema, Matrix]:
    """Learn the columns' names, kinds and categories, and encode the table by them."""
    table, keys = _open(as_records(X) or X, "X")
    n_rows, n_columns = table.shape
    check_limit(n_rows, MAX_ROWS, "rows in X", "Fit on a sample.")
    check_limit(n_columns, MAX_COLUMNS, "columns in X", "Select fewer.")
    texts = [] if keys is None else require_distinct(key_texts(keys))
    given = None if keys is None else column_names(keys)
    chosen = chosen_columns(categorical_features, given, n_columns)
    if _is_numeric_array(table):
        schema, matrix = _read_array(table, np.flatnonzero(chosen).tolist())
        return surveyed(schema, matrix, table.dtype.kind in "iu"), matrix

    names = given or [f"x{position}" for position in range(n_columns)]
    by_dtype = isinstance(categorical_features, str) and categorical_features == "from_dtype"
    columns, values = [], []
    sources = columns_at(table, range(n_columns))
    for name, source, is_chosen in zip(names, sources, chosen, strict=True):
        cells = (read_labels if is_chosen else read_cells)(source, f"column {name!r}")
        by_order = _splits_by_order(cells, use_category_order, is_chosen, by_dtype)
        if not (is_chosen or by_dtype or by_order):
            cells = as_numbers(cells, f"column {name!r}")
        columns.append(learn_column(name, cells, by_order))
        values.append(encode_column(columns[-1], cells))
    named, matrix = are_text(keys or ()), stack_columns(values)
    schema = Schema(tuple(columns), named, () if named else tuple(texts))
    pairs = zip(columns, values, strict=True)
    of_integers = all(column.categories or cells.dtype.kind in "iu" for column, cells in pairs)
    return surveyed(schema, matrix, of_integers), matrix


def _splits_by_order(
    cells: Numbers | Labels, use_order: CategoryOrder, is_chosen: bool, by_dtype: bool
) -> bool:
    """Under "auto", an explicit `categorical_features` has the last word.

    A column that it names is unordered, and one that it leaves out is numbers, unless it is text.
    """
    if not isinstance(cells, Labels):
        return False
    if use_order != "auto":
        return bool(use_order) and cells.ordered
    if is_chosen or not cells.flagged:
        return False
    return by_dtype or any(isinstance(label, str) for label in cells.labels)


def encode_table(X: Any, schema: Schema, *, name: str = "X") -> Matrix:
    """Encode new rows as the training rows were. `name` is how errors refer to them."""
    records = as_records(X, schema)
    table, keys = _open(records or X, name)
    if records and not records.in_order:
        positions: Sequence[int] = _positions_in_dicts(records.keys, schema, name)
    else:
        positions = fitted_positions(keys, table.shape[1], schema, name)
    if _is_numeric_array(table):
        if isinstance(table, jax.Array) and (schema.coded or table.dtype not in FLOATS):
            # NumPy converts it without compiling for its length, also in a forked child.
            table = host_numbers(table) if is_host_memory(table) else table
        if sparse.issparse(table) and not schema.coded:
            return _sparse_rows(table, narrow=False)
        return _encode_array(table, schema.coded, lambda position, _: schema.columns[position])
    pairs = zip(schema.columns, columns_at(table, positions), strict=True)
    return stack_columns([_encode(source, column) for column, source in pairs])


def _open(X: Any, name: str) -> OpenTable:
    """The messages keep scikit-learn's wording, which its checks and its users look for."""
    table = X.cells if isinstance(X, Records) else unwrap(X, name)
    shape = table.shape
    if len(shape) != 2:
        raise ValueError(
            f"{name} must be a table of rows and columns, but this {type(X).__name__} has shape "
            f"{shape}. Reshape your data: (-1, 1) for a single column, (1, -1) for a single row."
        )
    if 0 in shape:
        lack = "no columns: 0 feature(s)" if shape[0] else "no rows: 0 sample(s)"
        raise ValueError(f"{name} has {lack} (shape={shape}) while a minimum of 1 is required.")
    if isinstance(table, nw.DataFrame):
        return OpenTable(table, table.columns)
    if table.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, and {name} is complex.")
    return OpenTable(table, X.keys if isinstance(X, Records) else None)


def _positions_in_dicts(keys: list[Any], schema: Schema, name: str) -> list[int]:
    """The order of a dict's keys means nothing, so even x0, x1, ... go by name."""
    if not schema.keys and not are_text(keys):
        raise TypeError(
            f"The keys of the dicts in {name} must be column names, not {keys[0]!r}; pass rows "
            "without names as lists."
        )
    return positions_by_key(keys, schema, name)


def _is_numeric_array(table: Source) -> bool:
    if isinstance(table, np.ndarray):
        return table.dtype.kind in "biuf"
    return isinstance(table, jax.Array) or sparse.issparse(table)


def _encode(source: Source, column: Column) -> Shaped[np.ndarray, "rows"]:
    name = f"column {column.name!r}"
    if column.empty:
        return np.full(len(source), np.nan, np.float32)
    if column.kind in ("category", "ordered"):
        return encode_column(column, read_labels(source, name))
    return encode_column(column, as_numbers(read_cells(source, name), name))


def _sparse_rows(array: Source, narrow: bool) -> SparseMatrix:
    check_limit(array.shape[0], MAX_ROWS, "rows in a sparse matrix", "Pass fewer at a time.")
    return SparseMatrix.from_scipy(array, narrow)


def _read_array(array: Source, categorical: list[int]) -> tuple[Schema, Matrix]:
    numbered = NumberedColumns(array.shape[1], "boolean" if array.dtype == bool else "number")
    learned: dict[int, Column] = {}

    def learn(position: int, labels: Labels) -> Column:
        learned[position] = learn_column(numbered[position].name, labels)
        return learned[position]

    matrix = sortable(_encode_array(array, categorical, learn))
    if not learned:
        return Schema(numbered), matrix
    return Schema(tuple(learned.get(i, column) for i, column in enumerate(numbered))), matrix


def _encode_array(
    array: Source, coded: list[int], describe: Callable[[int, Labels], Column]
) -> Matrix:
    """A numeric array as floats, with codes in the `coded` columns, which `describe` gives."""

    if sparse.issparse(array):
        if not coded:
            return _sparse_rows(array, narrow=True)
        # A category's code is seldom 0, so its zeros would all be stored.
        check_dense_size(array.shape)
        array = checked_rows(array)[0].toarray()
    if not coded:
        return float_matrix(array)

    def codes(position: int) -> Any:
        labels = read_labels(array[:, position], f"column 'x{position}'")
        return encode_column(describe(position, labels), labels)

    if isinstance(array, np.ndarray):
        columns = list(array.T)
        for position in coded:
            columns[position] = codes(position)
        return stack_columns(columns)
    with where_it_lies():
        array = sortable(array)
        by_column = jnp.stack([codes(position) for position in coded], axis=1)
        return jnp.asarray(float_matrix(array)).at[:, np.array(coded)].set(by_column)
