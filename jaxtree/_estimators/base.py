"""What every estimator shares: its parameters, and what it knows of the table's columns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from jaxtyping import Bool, Shaped
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from jaxtree._data.hints import CategoryOrder, Table
from jaxtree._data.table import encode_table
from jaxtree._estimators.parameters.allowed import require
from jaxtree._estimators.parameters.attributes import Attribute
from jaxtree._estimators.parameters.tables import Parameter
from jaxtree._estimators.saving import SavingMixin
from jaxtree._kernels.devices import DeviceChoice
from jaxtree._predict.in_jax import model as jax_model
from jaxtree._predict.placement import Placement
from jaxtree._schema import Learned


class Estimator(SavingMixin, BaseEstimator, ABC):
    _parameters: ClassVar[dict[str, Parameter]]
    _attributes: ClassVar[dict[str, Attribute]]
    # The attribute that holds the fitted tree or forest.
    _learned_as: ClassVar[str]

    categorical_features: Any
    use_category_order: CategoryOrder
    random_state: Any
    device: DeviceChoice
    backend: str
    n_jobs: int | None
    verbose: bool

    def encode(self, X: Table) -> jax_model.Encoded:
        """Anything that `predict` takes, as a pytree for `to_jax()`; exact even with x64 off."""
        schema = self._learned()._schema
        return jax_model.encode(schema, encode_table(X, schema))

    @property
    def n_features_in_(self) -> int:
        """The number of columns of `X`."""
        return len(self._learned()._schema.columns)

    @property
    def feature_names_in_(self) -> Shaped[np.ndarray, "features"]:
        """The names of the columns; present if `X` had any."""
        schema = self._learned()._schema
        if not schema.named:
            raise AttributeError("There is no feature_names_in_, since X had no column names.")
        return np.array([column.name for column in schema.columns], object)

    @property
    def is_categorical_(self) -> Bool[np.ndarray, "features"] | None:
        """A mask of the categorical columns; None if there are none."""
        mask = self._learned()._schema.categorical
        return mask.copy() if mask.any() else None

    @property
    def n_outputs_(self) -> int:
        """The number of columns of `y`."""
        return self._learned().n_outputs

    def __sklearn_is_fitted__(self) -> bool:
        return self._learned_as in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    @abstractmethod
    def _values(self, X: Table) -> Shaped[np.ndarray, "rows outputs classes"]:
        """Each row's class shares, or its prediction on a last axis of one."""

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store the arguments of `__init__` untouched, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _check_parameters(self, *names: str) -> None:
        for name in names:
            require(getattr(self, name), self._parameters[name].allowed, name, type(self).__name__)

    def _reading_options(self) -> dict[str, Any]:
        """For `read_training`."""
        return {
            "classify": is_classifier(self),
            "categorical_features": self.categorical_features,
            "use_category_order": self.use_category_order,
        }

    def _replace_fit(self, state: dict[str, Any]) -> None:
        """In one assignment, so that no interrupt leaves parts of two fits. None removes."""
        kept = {name: value for name, value in vars(self).items() if name not in state}
        self.__dict__ = kept | {name: value for name, value in state.items() if value is not None}

    def _learned(self) -> Learned:
        # check_is_fitted builds the tags, which costs as much as predicting a row.
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return vars(self)[self._learned_as]

    def _placement(self) -> Placement:
        return {"device": self.device, "n_jobs": self.n_jobs, "backend": self.backend}
