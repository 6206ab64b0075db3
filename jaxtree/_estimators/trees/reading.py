"""The estimators' methods for reading a fitted tree and taking it elsewhere."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from jaxtyping import Float
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.validation import check_is_fitted

from jaxtree._data.hints import Table
from jaxtree._data.jax_arrays import to_host
from jaxtree._data.table import encode_table
from jaxtree._export import dot, rules, scikit_learn, shapley, sql, text
from jaxtree._export.rules import Rule, Rules
from jaxtree._export.view import Names, View
from jaxtree._tree import Tree

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from onnx import ModelProto


class ReadingMixin:
    tree_: Tree
    get_params: Callable[..., dict[str, Any]]

    def rules(
        self,
        *,
        class_label: Hashable = None,
        feature_names: Names | None = None,
        class_names: Names | None = None,
        fallbacks: bool = False,
    ) -> Rules:
        """The tree as if-then rules, of which every row matches exactly one.

        The exception is a row that C4.5 blends, which matches none; see `explain`. `to_dict()` on
        the result makes a table that joins to `apply` by `node`, and `evaluate(X, y)` scores each
        rule on other rows.

        With `class_label`, each rule gives its share of that class, and the highest comes first.
        The other arguments are those of `to_text`.

        Examples
        --------
        >>> from jaxtree import DecisionTreeClassifier
        >>> model = DecisionTreeClassifier().fit([[20], [40], [40]], ["good", "good", "bad"])
        >>> model.rules(class_label="bad", feature_names=["age"])[0]
        if age > 30 then 50.0% bad [node 2, 2 rows]
        """
        view = View.of(self._single_output_tree("rules"), feature_names, class_names, fallbacks)
        return rules.rules(view, class_label)

    def explain(self, X: Table) -> list[list[tuple[Rule, float]]]:
        """For each row, a list of (rule, weight): one pair, unless C4.5 blends several rules."""
        return rules.explain(self._single_output_tree("explain"), X)

    def shap_values(
        self, X: Table
    ) -> Float[np.ndarray, "rows features *values"] | list[np.ndarray]:
        """Each column's exact, path-dependent Shapley value in each row's prediction.

        As from SHAP's `TreeExplainer`, the shape is (rows, features) for regression, and
        (rows, features, classes or outputs) otherwise; a classifier of several outputs gives a list
        of those. Summed over the features and added to `expected_value_`, they are
        `predict_proba`, or a regressor's `predict`.

        Examples
        --------
        >>> from jaxtree import DecisionTreeRegressor
        >>> model = DecisionTreeRegressor().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 2, 4, 6])
        >>> model.expected_value_, model.shap_values([[1, 0]]).round(9).tolist()
        (3.0, [[2.0, -1.0]])
        """
        check_is_fitted(self)
        matrix = to_host(encode_table(X, self.tree_._schema))
        return _like_predictions(self.tree_, shapley.shap_values(self.tree_, matrix))

    @property
    def expected_value_(self) -> float | Float[np.ndarray, "values"] | list[np.ndarray]:
        """The base of `shap_values`: the mean of the leaves' values, by their training weight."""
        check_is_fitted(self)
        return _like_predictions(self.tree_, shapley.expected_value(self.tree_))

    def to_text(
        self,
        max_depth: int | None = None,
        *,
        feature_names: Names | None = None,
        class_names: Names | None = None,
        fallbacks: bool = False,
    ) -> str:
        """The tree as indented text, one line for each node down to `max_depth`.

        `feature_names` and `class_names` are lists in the order of the columns and of `classes_`,
        or dicts from some present names to new ones. Conditions speak of the values that their
        split saw in training, and a closing line says where others go. With `fallbacks=True`,
        each condition says so itself.
        """
        check_is_fitted(self)
        view = View.of(self.tree_, feature_names, class_names, fallbacks)
        return text.to_text(view, checked_depth(max_depth))

    def to_dot(
        self,
        max_depth: int | None = None,
        *,
        feature_names: Names | None = None,
        class_names: Names | None = None,
        fallbacks: bool = False,
    ) -> str:
        """The tree in Graphviz's DOT language. The arguments are those of `to_text`."""
        check_is_fitted(self)
        view = View.of(self.tree_, feature_names, class_names, fallbacks)
        return dot.to_dot(view, checked_depth(max_depth))

    def plot(
        self,
        ax: Axes | None = None,
        max_depth: int | None = None,
        *,
        feature_names: Names | None = None,
        class_names: Names | None = None,
        fallbacks: bool = False,
    ) -> Axes:
        """Draw the tree with matplotlib, and return the axes.

        Without `ax`, a new figure is made to fit the tree. Without `max_depth`, a tree of over 16
        leaves is cut at a depth that stays readable, and the picture says so. The other arguments
        are those of `to_text`.
        """
        view = View.of(self._single_output_tree("plot"), feature_names, class_names, fallbacks)
        max_depth = checked_depth(max_depth)
        try:
            from jaxtree._export.plot import plot
        except ModuleNotFoundError as error:
            raise ImportError(
                "plot() needs matplotlib, which is in jaxtree's extra `plot`: "
                "pip install matplotlib"
            ) from error
        return plot(view, ax, max_depth)

    def to_sql(
        self,
        dialect: Literal["sqlite", "duckdb", "postgres"],
        output: Literal["prediction", "probability", "node"] = "prediction",
        class_label: Hashable = None,
        *,
        feature_names: Names | None = None,
    ) -> str:
        """One SQL expression over the model's columns, or over `feature_names`.

        `output` is "prediction", "probability" (of `class_label`) or "node" (as in `apply`).
        """
        view = View.of(self._single_output_tree("to_sql"), feature_names)
        return sql.to_sql(view, dialect, output, class_label)

    def to_onnx(self, *, feature_names: Names | None = None) -> ModelProto:
        """The tree as an ONNX model, with the outputs `prediction` and `probabilities`.

        A table of numbers without names is one float64 input, `X`. A table with names, or with
        `feature_names`, has a vector for each column: text for text categories, where "" is
        missing, and else float64, where NaN is.
        """
        tree = self._single_output_tree("to_onnx")
        try:
            from jaxtree._export.onnx_model.model import to_onnx
        except ModuleNotFoundError as error:
            raise ImportError(
                "to_onnx() needs onnx, which is in jaxtree's extra `onnx`: pip install onnx"
            ) from error
        named = tree._schema.named or feature_names is not None
        return to_onnx(View.of(tree, feature_names), named)

    def to_sklearn(self) -> DecisionTreeClassifier | DecisionTreeRegressor:
        """The same tree as a fitted scikit-learn estimator, for tools that take only those.

        Splits on categories or dates, and thresholds too fine for float32, are refused.
        """
        check_is_fitted(self)
        return scikit_learn.to_sklearn(self.tree_, self.get_params())

    def _single_output_tree(self, method: str) -> Tree:
        check_is_fitted(self)
        if self.tree_.n_outputs > 1:
            raise ValueError(
                f"{method}() does not support several outputs, and this model has "
                f"{self.tree_.n_outputs}. Use to_text() or to_dot(), or fit one tree per output."
            )
        return self.tree_


def _like_predictions(tree: Tree, values: Float[np.ndarray, "... outputs classes"]) -> Any:
    """The last two axes as those of `predict_proba`, or of a regressor's `predict`."""
    if tree._classes is None:
        means = values[..., 0, 0] if tree.n_outputs == 1 else values[..., 0]
        return means if means.ndim else float(means)
    by_output = [values[..., output, :count] for output, count in enumerate(tree.n_classes)]
    return by_output[0] if tree.n_outputs == 1 else by_output


def checked_depth(max_depth: Any) -> int | None:
    if max_depth is None:
        return None
    if isinstance(max_depth, bool) or not isinstance(max_depth, Integral) or int(max_depth) < 0:
        raise ValueError(f"max_depth must be None or a whole number from 0, not {max_depth!r}.")
    return int(max_depth)
