"""What the four estimators share: fitting, finding a row's node, and the fitted attributes."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
from jaxtyping import Float, Integer
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import Bunch, get_tags
from sklearn.utils.metadata_routing import UNUSED

from jaxtree._data.dataset import Dataset, Matrix
from jaxtree._data.hints import Table, Values
from jaxtree._data.reading import count_classes, read_training, read_validation
from jaxtree._data.table import encode_table
from jaxtree._data.weights import class_weights
from jaxtree._estimators.base import Estimator
from jaxtree._estimators.fitted_tree import FittedTree
from jaxtree._estimators.fitting import cautions
from jaxtree._estimators.fitting.folds import folds, hold_out, only
from jaxtree._estimators.fitting.plan import Plan, fit_tree
from jaxtree._estimators.fitting.processes import agree, is_shared
from jaxtree._estimators.fitting.scoring import Scorer
from jaxtree._estimators.parameters.allowed import is_fold_count
from jaxtree._estimators.parameters.attributes import ATTRIBUTES
from jaxtree._estimators.parameters.options import check_groups, check_pruning, count_features
from jaxtree._estimators.parameters.tables import CROSS_VALIDATED, HOLD_OUT
from jaxtree._estimators.trees.editor import Editor
from jaxtree._estimators.trees.importances import feature_importances
from jaxtree._estimators.trees.pruned import PruningMixin
from jaxtree._estimators.trees.reading import ReadingMixin
from jaxtree._grow.lookahead.goal import Goal
from jaxtree._grow.shared.exchange import all_or_none
from jaxtree._grow.shared.options import Options
from jaxtree._predict import batch
from jaxtree._predict.in_jax import tree as jax_tree
from jaxtree._tree import Tree

Result = TypeVar("Result")


class BaseTree(PruningMixin, ReadingMixin, Estimator):
    """A fitted estimator's whole state is its parameters, `tree_`, `ccp_alpha_` and `cv_path_`."""

    # Groups that are routed to an outer splitter must not fail for want of a request here.
    __metadata_request__fit: ClassVar = {"check_input": UNUSED, "groups": False}
    __metadata_request__predict: ClassVar = {"check_input": UNUSED}
    _attributes: ClassVar = ATTRIBUTES
    _learned_as = "tree_"
    _weights_are_rows = False
    # A table and its encoding, on the short-lived copies that a `Scorer` makes.
    _known_rows: tuple[Table, Matrix] | None = None

    max_depth: int | None
    min_samples_leaf: float
    ccp_alpha: float
    ccp_cost: str
    pruning: str | None
    validation_fraction: float
    cv: Any
    scoring: Any
    confidence: float
    tree_: FittedTree

    def fit(
        self,
        X: Table,
        y: Values,
        sample_weight: Values | None = None,
        check_input: bool = True,
        *,
        groups: Values | None = None,
        X_val: Table | None = None,
        y_val: Values | None = None,
        sample_weight_val: Values | None = None,
    ) -> Self:
        """Grow a tree, and prune it as the parameters say.

        A fit that fails or is interrupted leaves the estimator as it was.

        Parameters
        ----------
        X : table of shape (rows, columns)
            An array, a sparse matrix, or a pandas, Polars or Arrow table. It may hold
            categories, dates and missing values.
        y : array-like of shape (rows,) or (rows, outputs)
            Labels for a classifier, and numbers for a regressor.
        sample_weight : array-like of shape (rows,), optional
            Not negative. A row of weight 0 takes no part.
        check_input : bool
            Accepted, here and elsewhere, for scikit-learn's sake; input is always checked.
        groups : array-like of shape (rows,), optional
            Rows of one group, such as a customer, are held out together when `pruning` holds
            out rows. A splitter in `cv` is given them.
        X_val, y_val, sample_weight_val : optional
            The validation set for `pruning="pre"` and `"reduced_error"`.
        """
        if shared := is_shared(X, self.device):
            columns = {"y": y, "sample_weight": sample_weight, "groups": groups}
            columns |= {"y_val": y_val, "sample_weight_val": sample_weight_val}
            tables = {"X": X, "X_val": X_val}
            y, sample_weight, groups, y_val, sample_weight_val = agree(self, tables, columns)
        with all_or_none(shared):
            held_out = (X_val, y_val, sample_weight_val)
            plan = self._plan(X, y, sample_weight, groups, held_out)
        fitted = fit_tree(plan)
        tree = FittedTree.of(fitted.tree)
        self._replace_fit(
            {"tree_": tree, "ccp_alpha_": fitted.ccp_alpha, "cv_path_": fitted.cv_path}
        )
        return self

    def edit(self, X: Table, y: Values, sample_weight: Values | None = None) -> Editor[Self]:
        """An editor with this model's splits, and with every count and value from these rows.

        It has `candidates`, `split`, `collapse` and `grow`, and prints as the tree. Its `model()`
        is a new fitted estimator; this one never changes. C4.5's trees cannot be edited.

        Examples
        --------
        >>> from jaxtree import DecisionTreeRegressor
        >>> X, y = [[18], [27], [44], [61]], [1, 3, 8, 10]
        >>> editor = DecisionTreeRegressor(max_depth=1).fit(X, y).edit(X, y)
        >>> editor.split(0, "x0", at=50).model().predict([[40], [60]]).tolist()
        [4.0, 10.0]
        """
        return Editor(self, X, y, sample_weight)

    def apply(self, X: Table, check_input: bool = True) -> Integer[np.ndarray, "rows"]:
        """The node where each row stops: a leaf, unless a multiway or C4.5 split cannot pass it."""
        return self._walk(batch.apply, X)

    def decision_path(
        self, X: Table, check_input: bool = True
    ) -> sparse.csr_matrix | sparse.csr_array:
        """A sparse rows × nodes matrix that marks each row's way from the root to its node."""
        return self._walk(batch.decision_path, X)

    def to_jax(self, max_nodes: int | None = None) -> jax_tree.JaxTree:
        """The tree as a pytree, whose `predict`, `predict_proba` and `apply` work under `jit`.

        It is padded to `max_nodes`, or to a power of two, so that a refit need not recompile.
        """
        return jax_tree.to_jax(self._tree(), max_nodes)

    def get_depth(self) -> int:
        """The number of splits on the longest path."""
        return self._tree().max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return self._tree().n_leaves

    def cost_complexity_pruning_path(
        self, X: Table, y: Values, sample_weight: Values | None = None
    ) -> Bunch:
        """Fit a copy, and give the `ccp_alphas` at which it shrinks, with the `impurities` there.

        A model that is already fitted gives the same without a refit, through `pruning_path()`.
        """
        pruning = None if self.pruning in CROSS_VALIDATED else self.pruning
        whole = clone(self).set_params(ccp_alpha=0.0, pruning=pruning).fit(X, y, sample_weight)
        path = whole.pruning_path(ccp_cost=self.ccp_cost)
        return Bunch(ccp_alphas=path.ccp_alphas, impurities=path.costs)

    @property
    def feature_importances_(self) -> Float[np.ndarray, "features"]:
        """Each column's share of the decrease in impurity."""
        return feature_importances(self._tree())

    @property
    def max_features_(self) -> int:
        """The number of columns that each node draws."""
        return count_features(getattr(self, "max_features", None), self.n_features_in_)

    @abstractmethod
    def _options(self, data: Dataset) -> Options:
        """What the parameters come to for this data; raises if they do not suit it."""

    def _goal(self, options: Options) -> Goal | None:
        """What a search is to minimise; None for greedy growth."""
        return None

    def _costs(self, data: Dataset) -> Float[np.ndarray, "classes classes"] | None:
        """By true and predicted class; None where all errors count alike."""
        return None

    def _plan(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, held_out: tuple[Any, Any, Any]
    ) -> Plan:
        """Check and read everything that `fit` needs, before anything is grown."""
        self._check_parameters(*self._parameters)
        has_validation = any(part is not None for part in held_out)
        check_pruning(self.pruning, self.ccp_alpha, has_validation=has_validation)
        if groups is not None:
            check_groups(self.pruning, self.cv, has_validation=has_validation)
        data = read_training(
            X,
            y,
            sample_weight,
            **self._reading_options(),
            class_weight=getattr(self, "class_weight", None),
            weights_are_rows=self._weights_are_rows,
        )
        options = self._options(data)
        plan = Plan(
            data=data,
            options=options,
            costs=self._costs(data),
            goal=self._goal(options),
            placement=self._placement(),
            verbose=bool(self.verbose),
            pruning=self.pruning,
            ccp_alpha=self.ccp_alpha,
            ccp_cost=self.ccp_cost,
            confidence=self.confidence,
            subtree_raising=getattr(self, "subtree_raising", False),
        )
        if len(getattr(y, "shape", ())) == 2 and not get_tags(self).target_tags.multi_output:
            cautions.warn_of_column_vector()
        if sample_weight is not None:
            draws_folds = self.pruning in CROSS_VALIDATED and is_fold_count(self.cv)
            draws_rows = draws_folds or (self.pruning in HOLD_OUT and not has_validation)
            cautions.warn_of_counted_rows(data, self._weights_are_rows, draws_rows)

        if has_validation:
            return replace(plan, validation=self._read_validation(data, held_out))
        if self.pruning in HOLD_OUT:
            train, test = hold_out(data, self.validation_fraction, self.random_state, groups)
            return replace(plan, data=only(data, train), validation=only(data, test))
        if self.pruning in CROSS_VALIDATED:
            splits = tuple(folds(data, self.cv, self.random_state, X, y, groups))
            scorer = None if self.scoring is None else Scorer(self, X, y, data)
            return replace(plan, folds=splits, scorer=scorer)
        return plan

    def _read_validation(self, data: Dataset, held_out: tuple[Any, Any, Any]) -> Dataset:
        class_weight, by_class = getattr(self, "class_weight", None), []
        if class_weight is not None and data.classes is not None:
            counts = count_classes(data.y, data.classes)
            by_class = class_weights(class_weight, data.classes, counts)
        return read_validation(
            *held_out,
            schema=data.schema,
            classes=data.classes,
            n_outputs=data.y.shape[1],
            by_class=by_class,
        )

    def _tree(self) -> Tree:
        return cast(Tree, self._learned())

    def _values(self, X: Table) -> Float[np.ndarray, "rows outputs classes"]:
        return self._walk(batch.values, X)

    def _walk(self, function: Callable[..., Result], X: Table) -> Result:
        """Run a function of `batch` on the rows."""
        tree, known = self._tree(), self._known_rows
        matrix = known[1] if known and known[0] is X else encode_table(X, tree._schema)
        return function(tree, matrix, **self._placement())
