"""Quinlan's ID3."""

from typing import Any, ClassVar

from jaxtree._data.dataset import Dataset
from jaxtree._estimators import parameters
from jaxtree._estimators.classifier import TreeClassifier, require_one_output
from jaxtree._grow.options import Options


class ID3Classifier(TreeClassifier):
    """ID3: information gain, with one branch per category and thresholds for numbers.

    A node splits only if its gain in bits exceeds `min_gain`. docs/api.md describes the other
    parameters.

    >>> ID3Classifier().fit([["sun"], ["rain"], ["fog"]], ["go", "stay", "stay"]).get_n_leaves()
    3
    """

    _parameter_constraints: ClassVar = {
        **parameters.CLASSIFIER,
        "min_gain": [parameters.NOT_NEGATIVE],
    }

    min_gain: float

    def __init__(
        self,
        *,
        min_gain: float = 0.0,
        max_depth: int | None = None,
        min_samples_leaf: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        ccp_alpha: float = 0.0,
        ccp_cost: str = "impurity",
        pruning: str | None = None,
        validation_fraction: float = 0.2,
        cv: Any = 5,
        scoring: Any = None,
        confidence: float = 0.25,
        categorical_features: Any = "from_dtype",
        device: Any = None,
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
            min_samples_leaf=parameters.count_rows(self.min_samples_leaf, len(data.y)),
            min_gain=float(self.min_gain),
        )
