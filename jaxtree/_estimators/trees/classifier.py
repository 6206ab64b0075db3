"""What the three classifiers of one tree share."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
from jaxtyping import Shaped
from sklearn.utils.metadata_routing import UNUSED

from jaxtree._data.dataset import Dataset
from jaxtree._data.hints import Table
from jaxtree._estimators.classifier import Classifier, Shares, stack_labels
from jaxtree._estimators.trees.base import BaseTree
from jaxtree._predict import batch


class TreeClassifier(Classifier, BaseTree):
    __metadata_request__predict_proba: ClassVar = {"check_input": UNUSED}

    def predict(self, X: Table, check_input: bool = True) -> Shaped[np.ndarray, "rows *outputs"]:
        """Each row's most probable class, or under `misclassification_cost` its cheapest.

        The first in `classes_` wins a tie.
        """
        return stack_labels(self._walk(batch.labels, X))

    def predict_proba(self, X: Table, check_input: bool = True) -> Shares | list[Shares]:
        """The class shares of each row's node, in the order of `classes_`."""
        return super().predict_proba(X)


def require_one_output(data: Dataset, name: str) -> None:
    if data.y.shape[1] > 1:
        raise ValueError(
            f"{name} takes one output, but y has {data.y.shape[1]}. For several outputs, use "
            "DecisionTreeClassifier."
        )
