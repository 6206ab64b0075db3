"""What the four forests share: fitting, and the fitted attributes."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, ClassVar, Self, cast

import numpy as np
from jaxtyping import Float, Int32, Integer
from scipy import sparse
from sklearn.utils import Tags, check_random_state

from jaxtree._data.dataset import Dataset
from jaxtree._data.hints import Table, Values
from jaxtree._data.reading import read_training
from jaxtree._data.table import encode_table
from jaxtree._estimators.base import Estimator
from jaxtree._estimators.fitting.processes import agree, is_shared
from jaxtree._estimators.forests import pooling, warm_start
from jaxtree._estimators.forests.distilling import DistillingMixin
from jaxtree._estimators.forests.exports import ExportingMixin
from jaxtree._estimators.forests.growing import ForestPlan, grow_trees
from jaxtree._estimators.forests.members import Estimators
from jaxtree._estimators.forests.out_of_bag import score_out_of_bag
from jaxtree._estimators.forests.parameters import PASSED_ON
from jaxtree._estimators.forests.sampling import for_growth, plan_sampling, with_class_weights
from jaxtree._estimators.parameters.options import count_rows
from jaxtree._estimators.trees.cart import Cart
from jaxtree._estimators.trees.importances import feature_importances
from jaxtree._forest.forest import Forest, Member, OutOfBag
from jaxtree._grow.criteria.formulas import CRITERIA
from jaxtree._grow.shared.exchange import all_or_none
from jaxtree._predict import batch
from jaxtree._predict.forest import mean_values
from jaxtree._predict.memo import per_tree

MAX_SEED = 2**31 - 1


class BaseForest(DistillingMixin, ExportingMixin, Estimator):
    """A fitted forest's whole state is its parameters, `_forest` and `_out_of_bag`."""

    _learned_as = "_forest"
    _tree_class: ClassVar[type[Cart]]
    _splitter: ClassVar[str]
    _out_of_bag: OutOfBag | None = None

    n_estimators: int
    min_samples_split: float
    min_samples_leaf: float
    min_samples_category: int | str
    bootstrap: bool
    max_samples: float | None
    oob_score: bool | Callable[..., float]
    warm_start: bool
    ccp_alpha: float

    def fit(self, X: Table, y: Values, sample_weight: Values | None = None) -> Self:
        """Grow the trees. A fit that fails or is interrupted leaves the estimator as it was.

        Parameters
        ----------
        X : table of shape (rows, columns)
            An array, a sparse matrix, or a pandas, Polars or Arrow table. It may hold
            categories, dates and missing values.
        y : array-like of shape (rows,) or (rows, outputs)
            Labels for a classifier, and numbers for a regressor.
        sample_weight : array-like of shape (rows,), optional
            Not negative. A row of weight 0 takes no part.
        """
        if shared := is_shared(X, self.device):
            y, sample_weight = agree(self, {"X": X}, {"y": y, "sample_weight": sample_weight})
        with all_or_none(shared):
            self._check_parameters(*self._parameters)
            data = read_training(X, y, sample_weight, **self._reading_options())
            plan = self._plan(data)
            kept = self._kept_forest(plan)

        random = check_random_state(0 if self.random_state is None else self.random_state)
        seeds = random.randint(MAX_SEED, size=self.n_estimators)[len(kept.members) :].tolist()
        impurity_name = CRITERIA[plan.options.criterion].impurity_name
        grown = zip(grow_trees(plan, seeds) if seeds else [], seeds, strict=True)
        new = (Member(tree, impurity_name, seed, plan.sampling) for tree, seed in grown)
        forest, out_of_bag = replace(kept, members=(*kept.members, *new)), None
        if self.oob_score:
            metric = self.oob_score if callable(self.oob_score) else None
            out_of_bag = score_out_of_bag(forest, data, metric, plan.placement)
        self._replace_fit({"_forest": forest, "_out_of_bag": out_of_bag})
        return self

    def apply(self, X: Table) -> Integer[np.ndarray, "rows trees"]:
        """The leaf that each row reaches in each tree."""
        return np.stack(self._walk_each(batch.apply, X), axis=1)

    def decision_path(
        self, X: Table
    ) -> tuple[sparse.csr_matrix | sparse.csr_array, Integer[np.ndarray, "trees+1"]]:
        """The trees' `decision_path` matrices side by side, and the column where each begins."""
        paths = self._walk_each(batch.decision_path, X)
        return sparse.hstack(paths, "csr"), np.cumsum([0, *(path.shape[1] for path in paths)])

    @property
    def estimator(self) -> Cart:
        """An unfitted tree with the forest's parameters."""
        return self._template()

    @property
    def estimator_(self) -> Cart:
        """An unfitted tree with the forest's parameters, as `estimator`, once it is fitted."""
        self._fitted()
        return self._template()

    @property
    def estimators_(self) -> Estimators:
        """The trees, as fitted estimators. Each is made when it is asked for."""
        return Estimators(self._fitted(), self._template())

    @property
    def estimators_samples_(self) -> list[Int32[np.ndarray, "draws"]]:
        """For each tree, the rows that it drew, ascending."""
        counts = (member.counts() for member in self._fitted().members)
        return [np.arange(len(each), dtype=np.int32).repeat(each) for each in counts]

    @property
    def feature_importances_(self) -> Float[np.ndarray, "features"]:
        """Each column's share of the decrease in impurity, averaged over the trees."""
        return _importances(self._fitted()).copy()

    @property
    def oob_score_(self) -> float:
        """The score of the rows that are out of bag for some tree."""
        return self._scored().score

    def __len__(self) -> int:
        return len(self.estimators_)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Cart]:
        return iter(self.estimators_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _plan(self, data: Dataset) -> ForestPlan:
        if not self.bootstrap and (self.oob_score or self.max_samples is not None):
            name = "oob_score" if self.oob_score else "max_samples"
            raise ValueError(f"{name} needs bootstrap=True; without it every tree has all rows.")
        class_weight = getattr(self, "class_weight", None)
        balances_each = bool(self.bootstrap) and class_weight == "balanced_subsample"
        data = with_class_weights(data, None if balances_each else class_weight)
        sampling = plan_sampling(data, self.bootstrap, self.max_samples)
        n_rows = min(sampling.n_draws or sampling.n_rows, sampling.n_rows)
        options = replace(
            self._template()._options(data),
            min_samples_split=max(2, count_rows(self.min_samples_split, n_rows)),
            min_samples_leaf=count_rows(self.min_samples_leaf, n_rows),
            draws_ties=True,
            fractional_factors=balances_each,
        )
        pools_each = False
        if self.min_samples_category == "auto":
            options = replace(options, min_samples_category=pooling.least_rows(data))
            pools_each = options.min_samples_category != 1
        return ForestPlan(
            data=for_growth(data, sampling),
            options=options,
            sampling=sampling,
            pools_each=pools_each,
            ccp_alpha=self.ccp_alpha,
            placement=self._placement(),
            verbose=bool(self.verbose),
        )

    def _kept_forest(self, plan: ForestPlan) -> Forest:
        """What the new trees are added to."""
        if not (self.warm_start and self.__sklearn_is_fitted__()):
            return Forest(plan.data.schema, plan.data.classes, ())
        forest = self._fitted()
        schema, n_trees = warm_start.shared_schema(forest, plan.data), len(forest.members)
        if self.oob_score:
            warm_start.check_same_rows(forest, plan.sampling)
        if self.n_estimators < n_trees:
            raise ValueError(
                f"A warm start cannot shrink {n_trees} trees to n_estimators={self.n_estimators}. "
                f"{warm_start.AFRESH}"
            )
        if self.n_estimators == n_trees:
            message = "Warm-start fitting without increasing n_estimators does not fit new trees."
            warnings.warn(message, stacklevel=3)
        return replace(forest, _schema=schema)

    def _template(self) -> Cart:
        parameters = {name: getattr(self, name) for name in PASSED_ON}
        pooled = 1 if self.min_samples_category == "auto" else self.min_samples_category
        kind: Any = self._tree_class
        return kind(**parameters, splitter=self._splitter, min_samples_category=pooled)

    def _fitted(self) -> Forest:
        return cast(Forest, self._learned())

    def _scored(self) -> OutOfBag:
        if self._out_of_bag is None:
            raise AttributeError("There are no out-of-bag figures; fit with oob_score=True.")
        return self._out_of_bag

    def _values(self, X: Table) -> Float[np.ndarray, "rows outputs classes"]:
        forest = self._fitted()
        return mean_values(forest, encode_table(X, forest._schema), **self._placement())

    def _walk_each(self, function: Callable[..., Any], X: Table) -> list[Any]:
        forest = self._fitted()
        matrix = encode_table(X, forest._schema)
        return [function(tree, matrix, **self._placement()) for tree in forest.trees()]


@per_tree
def _importances(forest: Forest) -> Float[np.ndarray, "features"]:
    """A tree that is only a root has none."""
    total = sum(map(feature_importances, forest.trees()), np.zeros(()))
    return total / (total.sum() or 1.0)
