"""CART, with the parameters of scikit-learn's two trees."""

from typing import Annotated, Any, ClassVar

from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import StrOptions

from jaxtree._data.dataset import Dataset
from jaxtree._data.targets import check_counts
from jaxtree._estimators import parameters
from jaxtree._estimators.base import BaseTree
from jaxtree._estimators.cautions import warn_of_many_categories
from jaxtree._estimators.classifier import TreeClassifier
from jaxtree._grow.options import CriterionName, Options
from jaxtree._predict import batch
from jaxtree._typing import Host

# What users call a criterion: what the engine calls it.
CLASS_CRITERIA: dict[str, CriterionName] = {
    "gini": "gini",
    "entropy": "entropy",
    "log_loss": "entropy",
    "gain_ratio": "gain_ratio",
}
VALUE_CRITERIA: dict[str, CriterionName] = {
    "squared_error": "squared_error",
    "friedman_mse": "squared_error",
    "poisson": "poisson",
}


class Cart(BaseTree):
    criterion: str
    min_samples_split: float
    min_weight_fraction_leaf: float
    max_features: float | str | None
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    monotonic_cst: Any
    multiway: bool
    min_samples_category: int

    def _options(self, data: Dataset) -> Options:
        if self.criterion == "poisson":
            check_counts(data.y, data.weight)
        if self.min_samples_category == 1 and not self.multiway:
            warn_of_many_categories(data.schema)
        n_rows, n_features = data.matrix.shape
        max_features = parameters.count_features(self.max_features, n_features)
        draws = max_features < n_features
        return Options(
            criterion=(CLASS_CRITERIA | VALUE_CRITERIA)[self.criterion],
            multiway=bool(self.multiway),
            max_depth=self.max_depth,
            min_samples_split=max(2, parameters.count_rows(self.min_samples_split, n_rows)),
            min_samples_leaf=parameters.count_rows(self.min_samples_leaf, n_rows),
            min_weight_fraction_leaf=float(self.min_weight_fraction_leaf),
            min_impurity_decrease=float(self.min_impurity_decrease),
            min_samples_category=int(self.min_samples_category),
            max_features=max_features if draws else None,
            max_leaf_nodes=self.max_leaf_nodes,
            monotonic=parameters.monotonic_signs(self.monotonic_cst, data, self.multiway),
            seed=parameters.draw_seed(self.random_state) if draws else 0,
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class DecisionTreeClassifier(Cart, TreeClassifier):
    """An exact CART classifier, in place of `sklearn.tree.DecisionTreeClassifier`.

    It also splits on categories, and prunes by `pruning`. `criterion` is "gini", "entropy",
    "log_loss" or "gain_ratio". docs/api.md describes every parameter.

    >>> model = DecisionTreeClassifier().fit([[1, "a"], [2, "b"], [3, "a"]], ["no", "yes", "no"])
    >>> model.predict([[9, "b"]]).tolist()
    ['yes']
    """

    _parameter_constraints: ClassVar = {
        **parameters.CLASSIFIER,
        **parameters.CART,
        "criterion": [StrOptions(set(CLASS_CRITERIA))],
    }

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        monotonic_cst: Any = None,
        multiway: bool = False,
        min_samples_category: int = 1,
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class DecisionTreeRegressor(RegressorMixin, Cart):
    """An exact CART regressor, in place of `sklearn.tree.DecisionTreeRegressor`.

    It also splits on categories, and prunes by `pruning`. `criterion` is "squared_error" or
    "poisson". docs/api.md describes every parameter.

    >>> DecisionTreeRegressor().fit([[1], [2], [3]], [5, 5, 8]).predict([[2.6]]).tolist()
    [8.0]
    """

    _parameter_constraints: ClassVar = {
        **parameters.COMMON,
        **parameters.CART,
        "criterion": [StrOptions(set(VALUE_CRITERIA))],
    }

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        monotonic_cst: Any = None,
        multiway: bool = False,
        min_samples_category: int = 1,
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

    def predict(self, X: Any, check_input: bool = True) -> Annotated[Host, "rows *outputs"]:
        """The mean target of each row's node."""
        means = self._walk(batch.values, X)[:, :, 0]
        return means[:, 0] if means.shape[1] == 1 else means
