"""Quinlan's ID3."""

from __future__ import annotations

from typing import ClassVar

from jaxtree._data.dataset import Dataset
from jaxtree._data.hints import CategoryOrder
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
from jaxtree._grow.shared.options import Options


@documented
class ID3Classifier(TreeClassifier):
    """ID3: information gain, with one branch per category and thresholds for numbers.

    Examples
    --------
    >>> from jaxtree import ID3Classifier
    >>> ID3Classifier().fit([["sun"], ["rain"], ["fog"]], ["go", "stay", "stay"]).get_n_leaves()
    3
    """

    _parameters: ClassVar = tables.ID3

    min_gain: float

    def __init__(
        self,
        *,
        min_gain: float = 0.0,
        max_depth: int | None = None,
        min_samples_leaf: float = 1,
        class_weight: ClassWeight = None,
        random_state: Seed = None,
        ccp_alpha: float = 0.0,
        ccp_cost: Cost = "impurity",
        pruning: ClassifierPruning = None,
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
        require_one_output(data, "ID3Classifier")
        return Options(
            criterion="entropy",
            multiway=True,
            max_depth=self.max_depth,
            min_samples_leaf=count_rows(self.min_samples_leaf, len(data.y)),
            min_gain=float(self.min_gain),
        )
