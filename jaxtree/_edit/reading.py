"""The editor's rows, read by a fitted tree's columns, which learn the categories that are new."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from jaxtree._data.cells import check_category_count, sorted_labels
from jaxtree._data.columns import encode_column
from jaxtree._data.dataset import Dataset, Matrix
from jaxtree._data.host_table import host_column
from jaxtree._data.jax_arrays import to_host
from jaxtree._data.matrix import BLOCK_CELLS
from jaxtree._data.names import fitted_positions, positions_by_key
from jaxtree._data.reading import count_classes, read_validation
from jaxtree._data.records import as_records
from jaxtree._data.sources import Source, columns_at, read_labels, unwrap
from jaxtree._data.targets import check_counts, refuse_rows
from jaxtree._data.weights import class_weights, weigh_rows
from jaxtree._schema import UNSEEN, Column, Schema
from jaxtree._tree import Tree


def read_rows(
    tree: Tree, X: Any, y: Any, sample_weight: Any, class_weight: Any
) -> tuple[Tree, Dataset]:
    """The tree with all the rows' categories among its own, and a copy of the rows."""
    schema, classes = tree._schema, tree._classes
    data = read_validation(
        X, y, sample_weight, schema=schema, classes=classes, n_outputs=tree.n_outputs, suffix=""
    )
    weight = deepcopy(data.weight)
    if classes is not None:
        refuse_rows(
            data.y.min(axis=1) < 0,
            "y has a label that the model does not know, first in row {row}. Pass the labels as "
            "they were in fit; a new class needs a new fit.",
        )
        if class_weight is not None:
            by_class = class_weights(class_weight, classes, count_classes(data.y, classes))
            weight = weigh_rows(weight, data.y, by_class, "sample_weight")
    elif tree._impurity_name == "poisson":
        check_counts(data.y, weight)

    matrix = _copy_by_column(to_host(data.matrix))
    tree = _without_stale_integers(tree, matrix)
    if schema.categorical.any():
        tree = _with_categories(tree, X, matrix)
    return tree, Dataset(tree._schema, matrix, data.y.copy(), classes, weight)


def _without_stale_integers(tree: Tree, matrix: Matrix) -> Tree:
    """A column that has gaps now is no longer sure to be free of NaN, as its SQL would assume."""
    columns = list(tree._schema.columns)
    stale = [
        at
        for at, it in enumerate(columns)
        if it.integers and np.isnan(host_column(matrix, at)).any()
    ]
    for feature in stale:
        columns[feature] = replace(columns[feature], integers=False)
    return replace(tree, _schema=replace(tree._schema, columns=tuple(columns))) if stale else tree


def _copy_by_column(matrix: Matrix) -> Matrix:
    """Edits read a column at a time, and must not see the user's later changes to the table."""
    if not isinstance(matrix, np.ndarray) or matrix.flags.f_contiguous:
        return deepcopy(matrix)
    copy, step = np.empty_like(matrix, order="F"), max(BLOCK_CELLS // matrix.shape[1], 1)
    # Blocks that fit in the cache are turned three times as fast as the whole.
    for start in range(0, len(matrix), step):
        copy[start : start + step] = matrix[start : start + step]
    return copy


def _with_categories(tree: Tree, X: Any, matrix: Float[np.ndarray, "rows features"]) -> Tree:
    """The matrix is given the new codes in place."""
    columns, code = list(tree._schema.columns), tree._category_code.copy()
    for feature in np.flatnonzero(tree._schema.categorical).tolist():
        column, x = columns[feature], matrix[:, feature]
        if (x == UNSEEN).any():
            column, new_code = _widened(column, _source(X, tree._schema, feature), x)
            listed = tree.feature[tree._category_node] == feature
            code[listed] = new_code[code[listed]]
        rows = np.bincount(x[~np.isnan(x)].astype(np.intp), minlength=len(column.categories))
        columns[feature] = replace(column, category_rows=tuple(rows.tolist()))
    return replace(tree, _schema=replace(tree._schema, columns=tuple(columns)), _category_code=code)


def _widened(
    column: Column, source: Source, x: Float[np.ndarray, "rows"]
) -> tuple[Column, Int[np.ndarray, "categories"]]:
    """The column with the unseen values too, and its old categories' new codes. It recodes `x`."""
    name = f"column {column.name!r}"
    cells = read_labels(source, name)
    unseen = [cells.labels[code] for code in np.unique(np.asarray(cells.codes)[x == UNSEEN])]
    wider = replace(column, categories=tuple(sorted_labels([*column.categories, *unseen])))
    check_category_count(len(wider.categories), name)
    x[:] = encode_column(wider, cells)
    return wider, np.array([wider.codes[label] for label in column.categories], np.int64)


def _source(X: Any, schema: Schema, feature: int) -> Source:
    """One of the model's columns, in a table that has been encoded without fault."""
    records = as_records(X, schema)
    table: Any = records.cells if records else to_host(unwrap(X, "X"))
    keys = records.keys if records else getattr(table, "columns", None)
    if records and not records.in_order:
        positions: Sequence[int] = positions_by_key(records.keys, schema, "X")
    else:
        positions = fitted_positions(keys, table.shape[1], schema, "X")
    if sparse.issparse(table):
        return table.tocsc()[:, [positions[feature]]].toarray()[:, 0]
    return columns_at(table, [positions[feature]])[0]
