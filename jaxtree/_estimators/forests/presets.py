"""Random forests and extra trees, with the parameters of scikit-learn's."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar, Literal

import numpy as np
from jaxtyping import Float
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from jaxtree._data.hints import CategoryOrder, Table
from jaxtree._estimators.classifier import Classifier
from jaxtree._estimators.forests import parameters
from jaxtree._estimators.forests.base import BaseForest
from jaxtree._estimators.parameters.docstrings import documented
from jaxtree._estimators.parameters.hints import (
    Backend,
    CategoricalFeatures,
    ClassCriterion,
    ClassWeight,
    Devices,
    MaxFeatures,
    Seed,
    Signs,
    ValueCriterion,
)
from jaxtree._estimators.trees.cart import DecisionTreeClassifier, DecisionTreeRegressor


class ForestClassifier(Classifier, BaseForest):
    _parameters: ClassVar = parameters.CLASSIFIER
    _attributes: ClassVar = parameters.CLASSIFIER_ATTRIBUTES
    _tree_class = DecisionTreeClassifier

    @property
    def oob_decision_function_(self) -> Float[np.ndarray, "rows classes *outputs"]:
        """Each training row's class shares by the trees that did not draw it; NaN if all did."""
        shares = self._scored().values
        return shares[:, 0] if self.n_outputs_ == 1 else shares.swapaxes(1, 2)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class ForestRegressor(RegressorMixin, BaseForest):
    _parameters: ClassVar = parameters.REGRESSOR
    _attributes: ClassVar = parameters.REGRESSOR_ATTRIBUTES
    _tree_class = DecisionTreeRegressor

    def predict(self, X: Table) -> Float[np.ndarray, "rows *outputs"]:
        """The mean of the trees' predictions."""
        return _by_output(self._values(X))

    @property
    def oob_prediction_(self) -> Float[np.ndarray, "rows *outputs"]:
        """Each training row's prediction by the trees that did not draw it; NaN if all did."""
        return _by_output(self._scored().values)


def _by_output(means: Float[np.ndarray, "rows outputs 1"]) -> Float[np.ndarray, "rows *outputs"]:
    return means[:, 0, 0] if means.shape[1] == 1 else means[:, :, 0]


@documented
class RandomForestClassifier(ForestClassifier):
    """A random forest, in place of `sklearn.ensemble.RandomForestClassifier`.

    Every split is the best among its drawn columns.
    It also takes categories, dates and data frames as they are.

    Examples
    --------
    >>> from jaxtree import RandomForestClassifier
    >>> X, y = [[1, "a"], [2, "b"], [3, "a"], [4, "b"]] * 5, ["no", "yes"] * 10
    >>> RandomForestClassifier().fit(X, y).predict([[2, "b"]]).tolist()
    ['yes']
    """

    _splitter = "best"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: ClassCriterion = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: ClassWeight | Literal["balanced_subsample"] = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Signs = None,
        min_samples_category: int | Literal["auto"] = "auto",
        categorical_features: CategoricalFeatures = "from_dtype",
        use_category_order: CategoryOrder = "auto",
        device: Devices = None,
        backend: Backend = "auto",
    ) -> None:
        self._keep(locals())


@documented
class RandomForestRegressor(ForestRegressor):
    """A random forest, in place of `sklearn.ensemble.RandomForestRegressor`.

    Every split is the best among its drawn columns.
    It also takes categories, dates and data frames as they are.

    Examples
    --------
    >>> from jaxtree import RandomForestRegressor
    >>> model = RandomForestRegressor().fit([[1], [2], [3]] * 20, [5, 5, 8] * 20)
    >>> model.predict([[3]]).tolist()
    [8.0]
    """

    _splitter = "best"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: ValueCriterion = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Signs = None,
        min_samples_category: int | Literal["auto"] = "auto",
        categorical_features: CategoricalFeatures = "from_dtype",
        use_category_order: CategoryOrder = "auto",
        device: Devices = None,
        backend: Backend = "auto",
    ) -> None:
        self._keep(locals())


@documented
class ExtraTreesClassifier(ForestClassifier):
    """Extremely randomised trees, in place of `sklearn.ensemble.ExtraTreesClassifier`.

    Each drawn column offers one random split.
    It also takes categories, dates and data frames as they are.

    Examples
    --------
    >>> from jaxtree import ExtraTreesClassifier
    >>> X, y = [[1, "a"], [2, "b"], [3, "a"], [4, "b"]] * 5, ["no", "yes"] * 10
    >>> ExtraTreesClassifier().fit(X, y).predict([[2, "b"]]).tolist()
    ['yes']
    """

    _splitter = "random"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: ClassCriterion = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: ClassWeight | Literal["balanced_subsample"] = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Signs = None,
        min_samples_category: int | Literal["auto"] = "auto",
        categorical_features: CategoricalFeatures = "from_dtype",
        use_category_order: CategoryOrder = "auto",
        device: Devices = None,
        backend: Backend = "auto",
    ) -> None:
        self._keep(locals())


@documented
class ExtraTreesRegressor(ForestRegressor):
    """Extremely randomised trees, in place of `sklearn.ensemble.ExtraTreesRegressor`.

    Each drawn column offers one random split.
    It also takes categories, dates and data frames as they are.

    Examples
    --------
    >>> from jaxtree import ExtraTreesRegressor
    >>> model = ExtraTreesRegressor().fit([[1], [2], [3]] * 20, [5, 5, 8] * 20)
    >>> model.predict([[3]]).tolist()
    [8.0]
    """

    _splitter = "random"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: ValueCriterion = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Signs = None,
        min_samples_category: int | Literal["auto"] = "auto",
        categorical_features: CategoricalFeatures = "from_dtype",
        use_category_order: CategoryOrder = "auto",
        device: Devices = None,
        backend: Backend = "auto",
    ) -> None:
        self._keep(locals())
