"""Scoring trees with the user's `scoring`, which takes estimators and the user's own table."""

from collections.abc import Iterable
from inspect import signature
from typing import Any

import numpy as np
from jaxtyping import Float, Integer
from sklearn.metrics import check_scoring
from sklearn.utils import _safe_indexing, indexable

from jaxtree._estimators.pruned import with_tree
from jaxtree._tree import Tree


class Scorer:
    def __init__(self, estimator: Any, X: Any, y: Any, weight: Any) -> None:
        self._estimator, self._table = estimator, indexable(X, y)
        scoring = estimator.scoring
        self._scorer = check_scoring(estimator, scoring)
        self.name = scoring if isinstance(scoring, str) else getattr(scoring, "__name__", "score")
        takes_weights = "sample_weight" in signature(self._scorer).parameters
        self._weight = np.asarray(weight) if takes_weights and weight is not None else None

    def score(
        self, trees: Iterable[Tree], rows: Integer[np.ndarray, "some"]
    ) -> Float[np.ndarray, "trees"]:
        # In spite of its name, `_safe_indexing` is in scikit-learn's public API.
        X, y = (_safe_indexing(each, rows) for each in self._table)
        weights = {} if self._weight is None else {"sample_weight": self._weight[rows]}
        models = (with_tree(self._estimator, tree) for tree in trees)
        return np.array([self._scorer(model, X, y, **weights) for model in models], float)
