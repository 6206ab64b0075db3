"""Quinlan's C4.5, as Weka's J48 grows it."""

from __future__ import annotations

from typing import ClassVar

from jaxtree._data.dataset import Dataset
from jaxtree._estimators import parameters
from jaxtree._estimators.cautions import warn_of_hidden_variation
from jaxtree._estimators.classifier import TreeClassifier, require_one_output
from jaxtree._estimators.docstrings import documented
from jaxtree._estimators.hints import (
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
from jaxtree._estimators.options import count_rows
from jaxtree._grow.options import Options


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

    _parameters: ClassVar = parameters.C45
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
        use_category_order: bool = False,
        device: Devices = None,
        backend: Backend = "auto",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    def _options(self, data: Dataset) -> Options:
        require_one_output(data, "C45Classifier")
        warn_of_hidden_variation(data)
        return Options(
            criterion="c45",
            multiway=True,
            max_depth=self.max_depth,
            min_samples_leaf=count_rows(self.min_samples_leaf, len(data.y)),
        )
