"""The estimators' methods for reading a fitted tree and taking it elsewhere."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from jaxtyping import Float
from sklearn import get_config
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.validation import check_is_fitted

from jaxtree._data.hints import Table, Values
from jaxtree._data.jax_arrays import to_host
from jaxtree._data.table import encode_table
from jaxtree._export import rules, shapley, sql, text
from jaxtree._export.explorer.held_out import held_out
from jaxtree._export.explorer.page import notebook_output, page
from jaxtree._export.pictures import dot
from jaxtree._export.rules import Rule, Rules
from jaxtree._export.sklearn_model import tree as scikit_learn
from jaxtree._export.style import Look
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
        return shapley.like_predictions(self.tree_, shapley.shap_values(self.tree_, matrix))

    @property
    def expected_value_(self) -> float | Float[np.ndarray, "values"] | list[np.ndarray]:
        """The base of `shap_values`: the mean of the leaves' values, by their training weight."""
        check_is_fitted(self)
        return shapley.like_predictions(self.tree_, shapley.expected_value(self.tree_))

    def to_text(
        self,
        max_depth: int | None = None,
        *,
        node: int = 0,
        class_label: Hashable = None,
        gains: bool = False,
        feature_names: Names | None = None,
        class_names: Names | None = None,
        fallbacks: bool = False,
    ) -> str:
        """The tree as indented text, one line for each node down to `max_depth`.

        `node` shows only the subtree of that number, from which `max_depth` then counts. With
        `class_label`, every node gives its share of that class in place of its prediction.
        `gains=True` adds each node's impurity, and how much of it the node's split removes.

        `feature_names` and `class_names` are lists in the order of the columns and of `classes_`,
        or dicts from some present names to new ones. Conditions speak of the values that their
        split saw in training, and a closing line says where others go. With `fallbacks=True`,
        each condition says so itself.
        """
        check_is_fitted(self)
        view = View.of(self.tree_, feature_names, class_names, fallbacks)
        view = view.focused(node, class_label, gains)
        return text.to_text(view, checked_count(max_depth, "max_depth"))

    def to_dot(
        self,
        max_depth: int | None = None,
        *,
        node: int = 0,
        class_label: Hashable = None,
        gains: bool = False,
        feature_names: Names | None = None,
        class_names: Names | None = None,
        fallbacks: bool = False,
    ) -> str:
        """The tree in Graphviz's DOT language. The arguments are those of `to_text`."""
        check_is_fitted(self)
        view = View.of(self.tree_, feature_names, class_names, fallbacks)
        view = view.focused(node, class_label, gains)
        return dot.to_dot(view, checked_count(max_depth, "max_depth"))

    def plot(
        self,
        ax: Axes | None = None,
        max_depth: int | None = None,
        *,
        node: int = 0,
        class_label: Hashable = None,
        gains: bool = False,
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
        return draw(view.focused(node, class_label, gains), ax, max_depth, Look())

    def to_html(
        self,
        *,
        X: Table | None = None,
        y: Values | None = None,
        node: int = 0,
        class_label: Hashable = None,
        gains: bool = False,
        feature_names: Names | None = None,
        class_names: Names | None = None,
        fallbacks: bool = False,
    ) -> str:
        """One self-contained web page on which to explore the tree. A notebook displays it.

        With `X` and `y`, each node also shows the figures of those held-out rows. The other
        arguments are those of `to_text`.

        Examples
        --------
        >>> from pathlib import Path
        >>> from jaxtree import DecisionTreeClassifier
        >>> model = DecisionTreeClassifier().fit([[20], [40]], ["good", "bad"])
        >>> _ = Path("tree.html").write_text(model.to_html(X=[[25]], y=["good"]))
        """
        check_is_fitted(self)
        view = View.of(self.tree_, feature_names, class_names, fallbacks)
        view = view.focused(node, class_label, gains)
        if (X is None) != (y is None):
            raise ValueError("Held-out figures need both X and y; pass the two, or neither.")
        if X is not None and self.tree_.n_outputs > 1:
            raise ValueError("Held-out figures are for a model of one output; leave out X and y.")
        return page(view, self._title(), None if X is None else held_out(self.tree_, X, y))

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle = {"text/plain": repr(self)}
        if show := getattr(self, "_repr_html_", None):
            bundle["text/html"] = show()
        return bundle

    @property
    def _repr_html_(self) -> Callable[[], str]:
        """The explorer, once there is a tree. A `Pipeline` draws its steps without asking this."""
        if "tree_" in vars(self) and get_config()["display"] == "diagram":
            return partial(notebook_output, View.of(self.tree_), self._title())
        return super()._repr_html_  # type: ignore[misc]

    def _title(self) -> str:
        return " ".join(repr(self).split())

    def to_sql(
        self,
        dialect: Literal["sqlite", "duckdb", "postgres", "mysql", "spark"],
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
        from jaxtree._export.onnx_model.model import to_onnx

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
                f"{self.tree_.n_outputs}. Use to_text(), to_dot() or to_html(), or fit one tree "
                "per output."
            )
        return self.tree_


def draw(view: View, ax: Axes | None, max_depth: int | None, look: Look) -> Axes:
    max_depth = checked_count(max_depth, "max_depth")
    try:
        from jaxtree._export.pictures.plot import plot
    except ModuleNotFoundError as error:
        raise ImportError(
            "plot() needs matplotlib, which is in jaxtree's extra `plot`: pip install matplotlib"
        ) from error
    return plot(view, ax, max_depth, look)


def checked_count(value: Any, name: str, least: int = 0) -> int | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be None or a whole number from {least}, not {value!r}.")
    return int(value)
