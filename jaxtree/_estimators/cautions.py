"""Warnings about input that can be fitted, but perhaps not as the user means."""

import warnings
from typing import Annotated

import jax
import numpy as np
from sklearn.exceptions import DataConversionWarning

from jaxtree._data.dataset import Dataset
from jaxtree._schema import Schema
from jaxtree._typing import Array

# Past about this many, subset splits overfit on the rare ones; scikit-learn refuses here.
MANY_CATEGORIES = 255
# C4.5 cuts only between neighbours that are further apart than this.
C45_MIN_GAP = 1e-5
# With this many cuts left in a column, the lost ones hardly matter: large tables always lose some.
ENOUGH_CUTS = 100
# From a function here, through `_options`, `_prepare` and `fit`, to the user's line.
USER_FRAME = 5


def warn_of_column_vector() -> None:
    """scikit-learn asks for these words from an estimator that takes one output."""
    warnings.warn(
        "A column-vector y was passed when a 1d array was expected. Its one column is used.",
        DataConversionWarning,
        stacklevel=USER_FRAME - 1,  # `_prepare` calls this itself.
    )


def warn_of_many_categories(schema: Schema) -> None:
    for feature in np.flatnonzero(schema.n_categories > MANY_CATEGORIES):
        column = schema.columns[feature]
        warnings.warn(
            f"Column {column.name!r} has {len(column.categories):,} categories, and subset splits "
            "overfit on the rare ones. Set min_samples_category (100, say), or drop the column.",
            stacklevel=USER_FRAME,
        )


def warn_of_hidden_variation(data: Dataset) -> None:
    """Name the columns in which C4.5's tolerance rules out most cuts and leaves few."""
    numeric = np.flatnonzero(~data.schema.categorical)
    with jax.enable_x64(True):
        counts = jax.device_get([_count_gaps(data.matrix[:, feature]) for feature in numeric])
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


def _count_gaps(column: Annotated[Array, "rows"]) -> tuple[Array, Array]:
    """How many pairs of neighbours differ, and how many by enough for C4.5 to part them."""
    values = column.__array_namespace__().sort(column).astype(np.float64)
    low, high = values[:-1], values[1:]
    return (low < high).sum(), (low + C45_MIN_GAP < high).sum()
