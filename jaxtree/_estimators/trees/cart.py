"""CART, with the parameters of scikit-learn's two trees."""

from __future__ import annotations

from typing import Any, ClassVar, Literal

import numpy as np
from jaxtyping import Float
from sklearn.base import RegressorMixin
from sklearn.tree import BaseDecisionTree
from sklearn.utils import Tags

from jaxtree._data.costs import read_costs
from jaxtree._data.dataset import Dataset
from jaxtree._data.hints import CategoryOrder, Table
from jaxtree._data.targets import check_counts
from jaxtree._estimators.fitting.lookahead import check_lookahead
from jaxtree._estimators.fitting.rare_categories import auto_thresholds
from jaxtree._estimators.parameters import tables
from jaxtree._estimators.parameters.docstrings import documented
from jaxtree._estimators.parameters.hints import (
    Backend,
    CategoricalFeatures,
    ClassCriterion,
    ClassifierPruning,
    ClassWeight,
    Cost,
    Devices,
    Folds,
    MaxFeatures,
    MisclassificationCost,
    Pruning,
    Scoring,
    Seed,
    Signs,
    ValueCriterion,
)
from jaxtree._estimators.parameters.options import (
    by_position,
    count_features,
    count_rows,
    draw_seed,
    monotonic_signs,
)
from jaxtree._estimators.trees.base import BaseTree
from jaxtree._estimators.trees.classifier import TreeClassifier
from jaxtree._grow.lookahead.goal import Goal
from jaxtree._grow.shared.options import Options
from jaxtree._prune.cost_complexity import check_regression_cost

SYNONYMS = {"log_loss": "entropy", "friedman_mse": "squared_error"}


class Cart(BaseTree):
    criterion: str
    splitter: Literal["best", "random", "lookahead"]
    n_candidates: int
    min_samples_split: float
    min_weight_fraction_leaf: float
    max_features: float | str | None
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    monotonic_cst: Any
    multiway: bool
    min_samples_category: int | str

    def to_sklearn(self) -> BaseDecisionTree:
        converted = super().to_sklearn()
        # scikit-learn's trees take the signs by position alone.
        return converted.set_params(
            monotonic_cst=by_position(self.monotonic_cst, self._tree()._schema)
        )

    to_sklearn.__doc__ = BaseTree.to_sklearn.__doc__

    def _options(self, data: Dataset) -> Options:
        criterion: Any = SYNONYMS.get(self.criterion, self.criterion)
        if data.classes is None:
            check_regression_cost(self.ccp_cost, criterion)
        if criterion == "poisson":
            check_counts(data.y, data.weight)
        n_rows, n_features = data.matrix.shape
        max_features = count_features(self.max_features, n_features)
        draws_columns = max_features < n_features
        draws = draws_columns or self.splitter == "random"
        return Options(
            criterion=criterion,
            splitter="random" if self.splitter == "random" else "best",
            multiway=bool(self.multiway),
            max_depth=self.max_depth,
            min_samples_split=max(2, count_rows(self.min_samples_split, n_rows)),
            min_samples_leaf=count_rows(self.min_samples_leaf, n_rows),
            min_weight_fraction_leaf=float(self.min_weight_fraction_leaf),
            min_impurity_decrease=float(self.min_impurity_decrease),
            min_samples_category=self._category_thresholds(data),
            max_features=max_features if draws_columns else None,
            max_leaf_nodes=self.max_leaf_nodes,
            monotonic=monotonic_signs(self.monotonic_cst, data, self.multiway),
            seed=draw_seed(self.random_state) if draws else 0,
        )

    def _goal(self, options: Options) -> Goal | None:
        if self.splitter != "lookahead":
            return None
        check_lookahead(self, options)
        seed = draw_seed(self.random_state)
        return Goal(self.ccp_cost, float(self.ccp_alpha), int(self.n_candidates), seed)

    def _category_thresholds(self, data: Dataset) -> int | tuple[int, ...]:
        if self.multiway:
            return 1
        if self.min_samples_category == "auto":
            return auto_thresholds(data)
        return int(self.min_samples_category)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


@documented
class DecisionTreeClassifier(Cart, TreeClassifier):
    """An exact CART classifier, in place of `sklearn.tree.DecisionTreeClassifier`.

    It also takes categories, dates and data frames as they are, and prunes by `pruning`.

    Examples
    --------
    >>> from jaxtree import DecisionTreeClassifier
    >>> model = DecisionTreeClassifier().fit([[1, "a"], [2, "b"], [3, "a"]], ["no", "yes", "no"])
    >>> model.predict([[9, "b"]]).tolist()
    ['yes']
    """

    _parameters: ClassVar = tables.CART_CLASSIFIER

    class_weight: Any
    misclassification_cost: Any

    def __init__(
        self,
        *,
        criterion: ClassCriterion = "gini",
        splitter: Literal["best", "random", "lookahead"] = "best",
        n_candidates: int = 32,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = None,
        random_state: Seed = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: ClassWeight = None,
        misclassification_cost: MisclassificationCost = None,
        monotonic_cst: Signs = None,
        multiway: bool = False,
        min_samples_category: int | Literal["auto"] = "auto",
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

    def _costs(self, data: Dataset) -> Float[np.ndarray, "classes classes"] | None:
        if self.misclassification_cost is None or data.classes is None:
            return None
        if self.class_weight is not None:
            raise ValueError(
                "misclassification_cost cannot go with class_weight, since the costs weigh the "
                "classes themselves. Leave out one of the two. To undo the oversampling of a "
                "class, pass sample_weight."
            )
        return read_costs(self.misclassification_cost, data.classes)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


@documented
class DecisionTreeRegressor(RegressorMixin, Cart):
    """An exact CART regressor, in place of `sklearn.tree.DecisionTreeRegressor`.

    It also takes categories, dates and data frames as they are, and prunes by `pruning`.

    Examples
    --------
    >>> from jaxtree import DecisionTreeRegressor
    >>> DecisionTreeRegressor().fit([[1], [2], [3]], [5, 5, 8]).predict([[2.6]]).tolist()
    [8.0]
    """

    _parameters: ClassVar = tables.CART_REGRESSOR

    def __init__(
        self,
        *,
        criterion: ValueCriterion = "squared_error",
        splitter: Literal["best", "random", "lookahead"] = "best",
        n_candidates: int = 32,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = None,
        random_state: Seed = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        monotonic_cst: Signs = None,
        multiway: bool = False,
        min_samples_category: int | Literal["auto"] = "auto",
        ccp_alpha: float = 0.0,
        ccp_cost: Literal["impurity", "error"] = "impurity",
        pruning: Pruning = None,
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

    def predict(self, X: Table, check_input: bool = True) -> Float[np.ndarray, "rows *outputs"]:
        """The mean target of each row's node; its median under `criterion="absolute_error"`."""
        means = self._values(X)[:, :, 0]
        return means[:, 0] if means.shape[1] == 1 else means
