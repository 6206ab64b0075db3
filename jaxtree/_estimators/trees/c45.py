"""Quinlan's C4.5, as Weka's J48 grows it."""

from __future__ import annotations

from itertools import compress
from typing import Any, ClassVar

import jax
import numpy as np
from jaxtyping import Integer

from jaxtree._data.dataset import Dataset
from jaxtree._data.hints import CategoryOrder
from jaxtree._data.jax_arrays import sortable, where_it_lies
from jaxtree._data.sparse import SparseMatrix
from jaxtree._estimators.parameters import tables
from jaxtree._estimators.parameters.docstrings import documented
from jaxtree._estimators.parameters.hints import (
    Backend,
    CategoricalFeatures,
    ClassifierPruning,
    ClassWeight,
    Cost,
    Devices,
    Folds,
    Scoring,
    Seed,
)
from jaxtree._estimators.parameters.options import count_rows
from jaxtree._estimators.trees.classifier import TreeClassifier, require_one_output
from jaxtree._grow.policies.c45 import MIN_GAP
from jaxtree._grow.shared.options import Options

# With this many cuts left in a column, the lost ones hardly matter: large tables always lose some.
ENOUGH_CUTS = 100


@documented
class C45Classifier(TreeClassifier):
    """C4.5: gain ratio, one branch per category, and rows with a missing value sent down all.

    `min_samples_leaf` is J48's -M, the weight that two branches of a split must each have;
    `confidence` is its -C, `subtree_raising=False` its -S and `pruning=None` its -U.
    Weights count as rows, so those that sum to 1, which would allow no split, are scaled to
    average 1.

    Examples
    --------
    >>> from jaxtree import C45Classifier
    >>> model = C45Classifier().fit([["sun"]] * 6 + [["rain"]] * 2, ["go"] * 6 + ["stay"] * 2)
    >>> model.predict_proba([[None]]).tolist()
    [[0.75, 0.25]]
    """

    _parameters: ClassVar = tables.C45
    _weights_are_rows = True

    def __init__(
        self,
        *,
        subtree_raising: bool = True,
        max_depth: int | None = None,
        min_samples_leaf: float = 2,
        class_weight: ClassWeight = None,
        random_state: Seed = None,
        ccp_alpha: float = 0.0,
        ccp_cost: Cost = "impurity",
        pruning: ClassifierPruning = "pessimistic",
        validation_fraction: float = 0.2,
        cv: Folds = 5,
        scoring: Scoring = None,
        confidence: float = 0.25,
        categorical_features: CategoricalFeatures = "from_dtype",
        use_category_order: CategoryOrder = "auto",
        device: Devices = None,
        backend: Backend = "auto",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    def _options(self, data: Dataset) -> Options:
        require_one_output(data, "C45Classifier")
        return Options(
            criterion="c45",
            multiway=True,
            max_depth=self.max_depth,
            min_samples_leaf=count_rows(self.min_samples_leaf, len(data.y)),
            exact_columns=_finer_than_the_tolerance(data),
        )


def _finer_than_the_tolerance(data: Dataset) -> tuple[int, ...]:
    """The columns in which J48's tolerance would rule out most cuts and leave few."""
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
    gaps, cuts = np.reshape(counts, (-1, 2)).T
    return tuple(compress(numeric, cuts < np.minimum(gaps / 2, ENOUGH_CUTS)))


def _count_gaps(matrix: Any, feature: int) -> tuple[Any, Any]:
    """How many pairs of neighbours differ, and how many by enough for C4.5 to part them."""
    values = matrix.__array_namespace__().sort(matrix[:, feature]).astype(np.float64)
    low, high = values[:-1], values[1:]
    return (low < high).sum(), (low + MIN_GAP < high).sum()


def _count_sparse_gaps(matrix: SparseMatrix) -> Integer[np.ndarray, "features 2"]:
    """The same for every column at once, one zero standing for all that a column has."""
    n_rows, n_columns = matrix.shape
    has_zeros = np.flatnonzero(np.bincount(matrix.indices, minlength=n_columns) < n_rows)
    columns = np.concatenate([matrix.indices, has_zeros])
    values = np.concatenate([matrix.data, np.zeros(len(has_zeros))])
    order = np.lexsort((values, columns))
    columns, values = columns[order], values[order]
    low, high, in_one_column = values[:-1], values[1:], columns[:-1] == columns[1:]
    kinds = (low < high, low + MIN_GAP < high)
    counts = [np.bincount(columns[1:][in_one_column & kind], minlength=n_columns) for kind in kinds]
    return np.stack(counts, axis=1)
