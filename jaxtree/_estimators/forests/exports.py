"""The forests' methods for explaining predictions, and for taking the model elsewhere."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float
from sklearn.ensemble import BaseEnsemble

from jaxtree._data.hints import Table
from jaxtree._data.jax_arrays import to_host
from jaxtree._data.table import encode_table
from jaxtree._estimators.parameters.options import by_position
from jaxtree._estimators.trees.cart import Cart
from jaxtree._export import shapley
from jaxtree._export.sklearn_model.forest import to_sklearn
from jaxtree._export.view import Names
from jaxtree._forest.forest import Forest
from jaxtree._predict.in_jax.forest import JaxForest, to_jax

if TYPE_CHECKING:
    from onnx import ModelProto


class ExportingMixin:
    _fitted: Callable[[], Forest]
    _template: Callable[[], Cart]
    get_params: Callable[..., dict[str, Any]]
    n_jobs: int | None

    def to_jax(self) -> JaxForest:
        """The forest as one pytree, whose `predict`, `predict_proba` and `apply` work under `jit`.

        Its arrays are padded a little, so that a refit seldom recompiles.
        """
        return to_jax(self._fitted())

    def shap_values(
        self, X: Table
    ) -> Float[np.ndarray, "rows features *values"] | list[np.ndarray]:
        """The mean of the trees' exact Shapley values, in the shapes that a tree gives.

        Summed over the features and added to `expected_value_`, they are `predict_proba`, or a
        regressor's `predict`.
        """
        forest = self._fitted()
        matrix = to_host(encode_table(X, forest._schema))
        values = shapley.mean_shap_values(forest, matrix, self.n_jobs)
        return shapley.like_predictions(forest, values)

    @property
    def expected_value_(self) -> float | Float[np.ndarray, "values"] | list[np.ndarray]:
        """The base of `shap_values`."""
        forest = self._fitted()
        return shapley.like_predictions(forest, shapley.mean_expected_value(forest))

    def to_onnx(self, *, feature_names: Names | None = None) -> ModelProto:
        """The forest as an ONNX model, with the inputs and outputs that a tree's has."""
        forest = self._fitted()
        if forest.n_outputs > 1:
            raise ValueError(
                f"to_onnx() does not support several outputs, and this model has "
                f"{forest.n_outputs}. Fit one forest per output."
            )
        from jaxtree._export.onnx_model.model import forest_to_onnx

        return forest_to_onnx(forest, feature_names)

    def to_sklearn(self) -> BaseEnsemble:
        """The same forest as a fitted scikit-learn estimator, for tools that take only those.

        Splits on categories or dates, and thresholds too fine for float32, are refused.
        """
        forest, tree_parameters = self._fitted(), self._template().get_params()
        # scikit-learn takes the signs by position alone.
        signs = {"monotonic_cst": by_position(tree_parameters["monotonic_cst"], forest._schema)}
        return to_sklearn(forest, self.get_params() | signs, tree_parameters | signs)
