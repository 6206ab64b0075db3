"""Scoring trees with the user's `scoring`, which takes estimators and the user's own table."""

from collections.abc import Iterable
from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np
from jaxtyping import Float, Integer, Shaped
from sklearn.metrics import check_scoring, get_scorer
from sklearn.utils import _safe_indexing, indexable

from jaxtree._data.dataset import Dataset
from jaxtree._data.table import encode_table
from jaxtree._estimators.fitted_tree import with_tree
from jaxtree._tree import Tree

_METRIC_SCORER = type(get_scorer("r2"))


class Scorer:
    def __init__(self, estimator: Any, X: Any, y: Any, data: Dataset) -> None:
        scoring = estimator.scoring
        self._scorer = check_scoring(estimator, scoring)
        self.name = scoring if isinstance(scoring, str) else getattr(scoring, "__name__", "score")
        takes_weights = "sample_weight" in signature(self._scorer).parameters
        self._weight = data.weight if takes_weights else None
        # Such a scorer only hands X to the model. The user's own function might change it.
        self._is_metric = isinstance(self._scorer, _METRIC_SCORER)
        self._estimator, self._schema, self._classes = estimator, data.schema, data.classes
        if self._is_metric and data.classes is not None and len(data.classes) == 1:
            self._classes = (_labels_for_metrics(data.classes[0]),)
            y = self._classes[0].take(data.y[:, 0])
        self._table = indexable(X, y)

    def score(
        self, trees: Iterable[Tree], rows: Integer[np.ndarray, "some"]
    ) -> Float[np.ndarray, "trees"]:
        # In spite of its name, `_safe_indexing` is in scikit-learn's public API.
        X, y = (_safe_indexing(each, rows) for each in self._table)
        weights = {} if self._weight is None else {"sample_weight": self._weight[rows]}
        known = (X, encode_table(X, self._schema)) if self._is_metric else None
        scores = []
        for tree in trees:
            model = with_tree(self._estimator, replace(tree, _classes=self._classes))
            model._known_rows = known
            scores.append(self._scorer(model, X, y, **weights))
        return np.array(scores, float)


def _labels_for_metrics(classes: Shaped[np.ndarray, "classes"]) -> Shaped[np.ndarray, "classes"]:
    """scikit-learn's metrics refuse bytes, and objects other than text, so those are numbered."""
    is_taken = classes.dtype.kind not in "OS" or all(isinstance(label, str) for label in classes)
    return classes if is_taken else np.arange(len(classes))
