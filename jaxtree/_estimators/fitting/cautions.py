"""Warnings about input that can be fitted, but perhaps not as the user means."""

import warnings

from sklearn.exceptions import DataConversionWarning

from jaxtree._data.dataset import Dataset
from jaxtree._data.host_table import row_weights, weighed_rows
from jaxtree._schema import Schema

# To C4.5, a column with this many categories per row is many-valued.
C45_MANY_VALUES = 0.3
# From a function here, through `_plan` and `fit`, to the user's line.
USER_FRAME = 4
# From this mean weight on, rows likely stand for many cases each. A bootstrap's counts average 1.6.
HEAVY_ROW = 5
# In a larger table, a row that is held out has others like it among the rest.
FEW_ROWS = 1000


class RowsNotWeightsWarning(UserWarning):
    """Heavy weights, at a step that counts rows."""


def warn_of_column_vector() -> None:
    """scikit-learn asks for these words from an estimator that takes one output."""
    warnings.warn(
        "A column-vector y was passed when a 1d array was expected. Its one column is used.",
        DataConversionWarning,
        stacklevel=USER_FRAME,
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
        stacklevel=USER_FRAME,
    )


def _c45_counts_rows(schema: Schema, n_rows: int) -> bool:
    many_valued = schema.n_categories >= C45_MANY_VALUES * n_rows
    return not schema.categorical.all() or bool(many_valued.any() and not many_valued.all())
