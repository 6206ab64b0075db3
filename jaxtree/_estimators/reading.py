"""The estimators' methods for reading a fitted tree and taking it elsewhere."""

from collections.abc import Callable
from numbers import Integral
from typing import TYPE_CHECKING, Any

from sklearn.utils.validation import check_is_fitted

from jaxtree._export import dot, rules, scikit_learn, sql, text
from jaxtree._export.rules import Rule, Rules
from jaxtree._tree import Tree

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ReadingMixin:
    tree_: Tree
    get_params: Callable[..., dict[str, Any]]

    def rules(self) -> Rules:
        """The tree as if-then rules, of which every row matches exactly one.

        The exception is a row that C4.5 blends, which matches none; see `explain`.
        `to_dict()` on the result makes a table that joins to `apply` by `node`.
        """
        return rules.rules(self._single_output_tree("rules"))

    def explain(self, X: Any) -> list[list[tuple[Rule, float]]]:
        """For each row, a list of (rule, weight): one pair, unless C4.5 blends several rules."""
        return rules.explain(self._single_output_tree("explain"), X)

    def to_text(self, max_depth: int | None = None) -> str:
        """The tree as indented text, one line for each node down to `max_depth`."""
        check_is_fitted(self)
        return text.to_text(self.tree_, _checked_depth(max_depth))

    def to_dot(self, max_depth: int | None = None) -> str:
        """The tree down to `max_depth`, in Graphviz's DOT language."""
        check_is_fitted(self)
        return dot.to_dot(self.tree_, _checked_depth(max_depth))

    def plot(self, ax: "Axes | None" = None, max_depth: int | None = None) -> "Axes":
        """Draw the tree with matplotlib, and return the axes.

        Without `ax`, a new figure is made to fit the tree. Without `max_depth`, a large tree is
        cut at a depth that stays readable, and the picture says so.
        """
        tree, max_depth = self._single_output_tree("plot"), _checked_depth(max_depth)
        try:
            from jaxtree._export.plot import plot
        except ModuleNotFoundError as error:
            raise ImportError(
                "plot() needs matplotlib, which is in jaxtree's extra `plot`: "
                "pip install matplotlib"
            ) from error
        return plot(tree, ax, max_depth)

    def to_sql(self, dialect: str, output: str = "prediction", class_label: Any = None) -> str:
        """One SQL expression over the model's columns, for "sqlite", "duckdb" or "postgres".

        `output` is "prediction", "probability" (of `class_label`) or "node" (as in `apply`).
        Where C4.5 would blend, the expression is NULL.
        """
        return sql.to_sql(self._single_output_tree("to_sql"), dialect, output, class_label)

    def to_sklearn(self) -> Any:
        """The same tree as a fitted scikit-learn estimator, for SHAP, `plot_tree` and the like.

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


def _checked_depth(max_depth: Any) -> int | None:
    if max_depth is None:
        return None
    if isinstance(max_depth, bool) or not isinstance(max_depth, Integral) or int(max_depth) < 0:
        raise ValueError(f"max_depth must be None or a whole number from 0, not {max_depth!r}.")
    return int(max_depth)
