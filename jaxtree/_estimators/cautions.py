"""Warnings about input that can be fitted, but perhaps not as the user means."""

import warnings
from collections.abc import Iterable
from typing import Any

import jax
import numpy as np
from jaxtyping import Integer
from sklearn.exceptions import DataConversionWarning

from jaxtree._data.dataset import Dataset
from jaxtree._data.jax_arrays import sortable, where_it_lies
from jaxtree._data.sparse import SparseMatrix
from jaxtree._estimators.rare_categories import memorised_columns
from jaxtree._prune.host_table import row_weights, weighed_rows
from jaxtree._schema import Schema
from jaxtree._tree import Tree

# C4.5 cuts only between neighbours that are further apart than this.
C45_MIN_GAP = 1e-5
# To C4.5, a column with this many categories per row is many-valued.
C45_MANY_VALUES = 0.3
# With this many cuts left in a column, the lost ones hardly matter: large tables always lose some.
ENOUGH_CUTS = 100
# From a function here, through `_options`, `_plan` and `fit`, to the user's line.
USER_FRAME = 5
# From this mean weight on, rows likely stand for many cases each. A bootstrap's counts average 1.6.
HEAVY_ROW = 5
# In a larger table, a row that is held out has others like it among the rest.
FEW_ROWS = 1000


class RareCategoriesWarning(UserWarning):
    """The tree rests on categories with too few rows, of these columns."""

    def __init__(self, message: str, columns: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.columns = tuple(columns)


class RowsNotWeightsWarning(UserWarning):
    """Heavy weights, at a step that counts rows."""


def warn_of_column_vector() -> None:
    """scikit-learn asks for these words from an estimator that takes one output."""
    warnings.warn(
        "A column-vector y was passed when a 1d array was expected. Its one column is used.",
        DataConversionWarning,
        stacklevel=USER_FRAME - 1,  # `_plan` calls this itself.
    )


def warn_of_counted_rows(data: Dataset, is_c45: bool, draws_rows: bool) -> None:
    """`draws_rows` says that the fit holds out rows of its own choice."""
    if not (is_c45 or draws_rows):
        return
    n_rows, total = len(weighed_rows(data)), row_weights(data).sum()
    if total < HEAVY_ROW * n_rows:
        return
    if draws_rows and n_rows < FEW_ROWS:
        where = "when rows are held out for pruning, each with all its weight"
        otherwise = "Otherwise divide sample_weight by its mean."
    elif is_c45 and _c45_counts_rows(data.schema, n_rows):
        where = "where C4.5 asks whether a node can take a threshold, or a column has many values"
        otherwise = "J48 does the same."
    else:
        return
    warnings.warn(
        f"The weights of these {n_rows:,} rows add up to {total:,.0f}, but rows, not weights, are "
        f"counted {where}. If sample_weight counts cases, the tree may come out too small: repeat "
        f"the rows instead. {otherwise}",
        RowsNotWeightsWarning,
        stacklevel=USER_FRAME - 1,  # `_plan` calls this itself.
    )


def _c45_counts_rows(schema: Schema, n_rows: int) -> bool:
    many_valued = schema.n_categories >= C45_MANY_VALUES * n_rows
    return not schema.categorical.all() or bool(many_valued.any() and not many_valued.all())


def warn_of_rare_categories(grown: Tree, data: Dataset) -> None:
    """Judge the tree before pruning, which does not bring back the splits that these displaced."""
    if shares := memorised_columns(grown, data):
        message = (
            f"About {sum(shares.values()):.0%} of the tree's decrease in impurity comes from "
            f"parting rare categories of {', '.join(map(repr, shares))}, which it may only "
            'memorise. Set min_samples_category="auto" to have them move together.'
        )
        # `fit` calls this itself.
        warnings.warn(RareCategoriesWarning(message, shares), stacklevel=USER_FRAME - 2)


def warn_of_hidden_variation(data: Dataset) -> None:
    """Name the columns in which C4.5's tolerance rules out most cuts and leaves few."""
    numeric = np.flatnonzero(~data.schema.categorical).tolist()
    counts: Any
    if isinstance(data.matrix, SparseMatrix):
        counts = _count_sparse_gaps(data.matrix)[numeric]
    elif isinstance(data.matrix, np.ndarray):
        counts = [_count_gaps(data.matrix, feature) for feature in numeric]
    else:
        with where_it_lies():
            matrix, count_gaps = sortable(data.matrix), jax.jit(_count_gaps)
            counts = jax.device_get([count_gaps(matrix, feature) for feature in numeric])
    hidden = [
        data.schema.columns[feature].name
        for feature, (gaps, cuts) in zip(numeric, counts, strict=True)
        if cuts < min(gaps / 2, ENOUGH_CUTS)
    ]
    if hidden:
        warnings.warn(
            f"C4.5 never splits between values within {C45_MIN_GAP} of each other, which hides "
            f"most of the variation in {', '.join(map(repr, hidden))}. Scale the values up, or "
            'use DecisionTreeClassifier(criterion="gain_ratio", multiway=True).',
            stacklevel=USER_FRAME,
        )


def _count_gaps(matrix: Any, feature: int) -> tuple[Any, Any]:
    """How many pairs of neighbours differ, and how many by enough for C4.5 to part them."""
    values = matrix.__array_namespace__().sort(matrix[:, feature]).astype(np.float64)
    low, high = values[:-1], values[1:]
    return (low < high).sum(), (low + C45_MIN_GAP < high).sum()


def _count_sparse_gaps(matrix: SparseMatrix) -> Integer[np.ndarray, "features 2"]:
    """The same for every column at once, one zero standing for all that a column has."""
    n_rows, n_columns = matrix.shape
    has_zeros = np.flatnonzero(np.bincount(matrix.indices, minlength=n_columns) < n_rows)
    columns = np.concatenate([matrix.indices, has_zeros])
    values = np.concatenate([matrix.data, np.zeros(len(has_zeros))])
    order = np.lexsort((values, columns))
    columns, values = columns[order], values[order]
    low, high, in_one_column = values[:-1], values[1:], columns[:-1] == columns[1:]
    kinds = (low < high, low + C45_MIN_GAP < high)
    counts = [np.bincount(columns[1:][in_one_column & kind], minlength=n_columns) for kind in kinds]
    return np.stack(counts, axis=1)
