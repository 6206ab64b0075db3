"""What the four estimators share: fitting, finding a row's node, and the fitted attributes."""

from abc import ABC, abstractmethod
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import Bunch, Tags, get_tags
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from jaxtree._data.dataset import Dataset
from jaxtree._data.reading import count_classes, read_training, read_validation
from jaxtree._data.table import encode_table
from jaxtree._data.weights import class_weights
from jaxtree._estimators.cautions import warn_of_column_vector
from jaxtree._estimators.importances import feature_importances
from jaxtree._estimators.parameters import CROSS_VALIDATED, check_pruning, count_features
from jaxtree._estimators.processes import agree, is_shared
from jaxtree._estimators.pruned import PruningMixin, fit_pruned
from jaxtree._estimators.reading import ReadingMixin
from jaxtree._estimators.saving import SavingMixin
from jaxtree._grow.exchange import all_or_none
from jaxtree._grow.grower import grow
from jaxtree._grow.options import Options
from jaxtree._kernels.devices import DeviceChoice, resolve_devices
from jaxtree._predict import batch, jax_tree
from jaxtree._tree import Tree
from jaxtree._typing import Host


class BaseTree(PruningMixin, ReadingMixin, SavingMixin, BaseEstimator, ABC):
    """A fitted estimator's whole state is its parameters, `tree_`, `ccp_alpha_` and `cv_path_`."""

    __metadata_request__fit: ClassVar = {"check_input": UNUSED}
    __metadata_request__predict: ClassVar = {"check_input": UNUSED}
    _weights_are_rows = False

    max_depth: int | None
    min_samples_leaf: float
    random_state: Any
    ccp_alpha: float
    ccp_cost: str
    pruning: str | None
    categorical_features: Any
    device: DeviceChoice
    n_jobs: int | None
    verbose: bool
    tree_: Tree

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        check_input: bool = True,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Grow a tree, and prune it as the parameters say.

        `X` is an array, a sparse matrix, or a pandas, Polars or Arrow table. `X_val`, `y_val` and
        `sample_weight_val` are the validation set for `pruning="pre"` and `"reduced_error"`.
        `check_input` is accepted, here and elsewhere, for scikit-learn's sake; input is always
        checked. A fit that fails or is interrupted leaves the estimator as it was.
        """
        if shared := is_shared(X, self.device):
            columns = {"y": y, "sample_weight": sample_weight}
            columns |= {"y_val": y_val, "sample_weight_val": sample_weight_val}
            tables = {"X": X, "X_val": X_val}
            y, sample_weight, y_val, sample_weight_val = agree(self, tables, columns)
        with all_or_none(shared):
            held_out = (X_val, y_val, sample_weight_val)
            data, validation, options = self._prepare(X, y, sample_weight, held_out)

        def grow_on(rows: Dataset, gate: Any = None) -> Tree:
            verbose = bool(self.verbose)
            return grow(
                rows, options, device=self.device, n_jobs=self.n_jobs, verbose=verbose, gate=gate
            )

        fitted = fit_pruned(self, data, validation, grow_on, X, y)
        state = {"tree_": fitted.tree, "ccp_alpha_": fitted.ccp_alpha, "cv_path_": fitted.cv_path}
        kept = {name: value for name, value in vars(self).items() if name not in state}
        # One assignment, so that no interrupt leaves parts of two fits.
        self.__dict__ = kept | {name: value for name, value in state.items() if value is not None}
        return self

    def apply(self, X: Any, check_input: bool = True) -> Annotated[Host, "rows"]:
        """The node where each row stops: a leaf, unless a multiway or C4.5 split cannot pass it."""
        return self._walk(batch.apply, X)

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """A sparse rows × nodes matrix that marks each row's way from the root to its node."""
        return self._walk(batch.decision_path, X)

    def to_jax(self, max_nodes: int | None = None) -> Any:
        """The tree as a pytree, whose `predict`, `predict_proba` and `apply` work under `jit`.

        It is padded to `max_nodes`, or to a power of two, so that a refit need not recompile.
        """
        return jax_tree.to_jax(self._tree(), max_nodes)

    def encode(self, X: Any) -> Any:
        """Anything that `predict` takes, as a pytree for `to_jax()`; exact even with x64 off."""
        schema = self._tree()._schema
        return jax_tree.encode(schema, encode_table(X, schema))

    def get_depth(self) -> int:
        """The number of splits on the longest path."""
        return self._tree().max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return self._tree().n_leaves

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Fit a copy, and give the `ccp_alphas` at which it shrinks, with the `impurities` there.

        A model that is already fitted gives the same without a refit, through `pruning_path()`.
        """
        pruning = None if self.pruning in CROSS_VALIDATED else self.pruning
        whole = clone(self).set_params(ccp_alpha=0.0, pruning=pruning).fit(X, y, sample_weight)
        path = whole.pruning_path(ccp_cost=self.ccp_cost)
        return Bunch(ccp_alphas=path.ccp_alphas, impurities=path.costs)

    @property
    def feature_importances_(self) -> Annotated[Host, "features"]:
        """Each column's share of the decrease in impurity."""
        return feature_importances(self._tree())

    @property
    def n_features_in_(self) -> int:
        return self._tree().n_features

    @property
    def feature_names_in_(self) -> Annotated[Host, "features"]:
        schema = self._tree()._schema
        if not schema.named:
            raise AttributeError("There is no feature_names_in_, since X had no column names.")
        return np.array([column.name for column in schema.columns], object)

    @property
    def is_categorical_(self) -> Annotated[Host, "features"] | None:
        """A mask of the categorical columns; None if there are none."""
        mask = self._tree()._schema.categorical
        return mask.copy() if mask.any() else None

    @property
    def n_outputs_(self) -> int:
        return self._tree().n_outputs

    @property
    def max_features_(self) -> int:
        return count_features(getattr(self, "max_features", None), self.n_features_in_)

    def __sklearn_is_fitted__(self) -> bool:
        return "tree_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    @abstractmethod
    def _options(self, data: Dataset) -> Options:
        """What the parameters come to for this data; raises if they do not suit it."""

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store the arguments of `__init__` untouched, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _prepare(
        self, X: Any, y: Any, sample_weight: Any, held_out: tuple[Any, Any, Any]
    ) -> tuple[Dataset, Dataset | None, Options]:
        """Check and read everything that `fit` needs, before anything is grown."""
        self._validate_params()
        has_validation = any(part is not None for part in held_out)
        check_pruning(self.pruning, self.ccp_alpha, has_validation=has_validation)
        class_weight = getattr(self, "class_weight", None)
        data = read_training(
            X,
            y,
            sample_weight,
            classify=is_classifier(self),
            categorical_features=self.categorical_features,
            class_weight=class_weight,
            weights_are_rows=self._weights_are_rows,
        )
        options = self._options(data)
        if len(getattr(y, "shape", ())) == 2 and not get_tags(self).target_tags.multi_output:
            warn_of_column_vector()
        if not has_validation:
            return data, None, options
        by_class = []
        if class_weight is not None and data.classes is not None:
            counts = count_classes(data.y, data.classes)
            by_class = class_weights(class_weight, data.classes, counts)
        validation = read_validation(
            *held_out,
            schema=data.schema,
            classes=data.classes,
            n_outputs=data.y.shape[1],
            by_class=by_class,
        )
        return data, validation, options

    def _tree(self) -> Tree:
        # check_is_fitted builds the tags, which costs as much as predicting a row.
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self.tree_

    def _walk(self, function: Any, X: Any) -> Any:
        """Run a function of `batch` on the fitted device, or on the CPU where that is absent."""
        tree, device = self._tree(), self.device
        matrix = encode_table(X, tree._schema)
        if device is not None:
            try:
                resolve_devices(device, matrix)
            except ValueError:
                device = "cpu"
        return function(tree, matrix, device=device, n_jobs=self.n_jobs)
