"""What the three classifiers share."""

from __future__ import annotations

from typing import Any, ClassVar, TypeAlias

import numpy as np
from jaxtyping import Float, Integer, Shaped
from sklearn.base import ClassifierMixin
from sklearn.utils.metadata_routing import UNUSED

from jaxtree._data.dataset import Dataset
from jaxtree._data.hints import Table
from jaxtree._estimators.base import BaseTree
from jaxtree._predict import batch

Shares: TypeAlias = Float[np.ndarray, "rows classes"]
Labels: TypeAlias = Shaped[np.ndarray, "classes"]


class TreeClassifier(ClassifierMixin, BaseTree):
    """With several outputs, probabilities and `classes_` are lists, one item per output."""

    __metadata_request__predict_proba: ClassVar = {"check_input": UNUSED}

    def predict(self, X: Table, check_input: bool = True) -> Shaped[np.ndarray, "rows *outputs"]:
        """Each row's most probable class; the first in `classes_` wins a tie."""
        columns = self._walk(batch.labels, X)
        if len(columns) == 1:
            return columns[0]
        same_kind = len({column.dtype.kind for column in columns}) == 1
        return np.stack(columns, axis=1, dtype=None if same_kind else object)

    def predict_proba(self, X: Table, check_input: bool = True) -> Shares | list[Shares]:
        """The class shares of each row's node, in the order of `classes_`."""
        shares = self._walk(batch.values, X)
        return _unwrap([shares[:, i, : len(labels)] for i, labels in enumerate(self._labels())])

    def predict_log_proba(self, X: Table) -> Shares | list[Shares]:
        """The logarithm of `predict_proba`; -inf for a class that the node does not hold."""
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return [np.log(each) for each in shares] if self.n_outputs_ > 1 else np.log(shares)

    @property
    def classes_(self) -> Labels | list[Labels]:
        """The sorted labels."""
        return _unwrap(list(self._labels()))

    @property
    def n_classes_(self) -> int | Integer[np.ndarray, "outputs"]:
        """The number of classes."""
        return _unwrap(self._tree().n_classes)

    def _labels(self) -> tuple[Labels, ...]:
        return self._tree()._classes or ()


def require_one_output(data: Dataset, name: str) -> None:
    if data.y.shape[1] > 1:
        raise ValueError(
            f"{name} takes one output, but y has {data.y.shape[1]}. For several outputs, use "
            "DecisionTreeClassifier."
        )


def _unwrap(by_output: Any) -> Any:
    return by_output[0] if len(by_output) == 1 else by_output
