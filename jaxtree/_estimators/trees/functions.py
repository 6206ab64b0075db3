"""The functions of `sklearn.tree` that read a tree, as thin forms of the estimators' methods."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from sklearn.base import is_classifier

from jaxtree._estimators.trees.reading import ReadingMixin, checked_depth
from jaxtree._export.view import Names

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.text import Text


def export_text(
    decision_tree: ReadingMixin,
    *,
    feature_names: Names | None = None,
    class_names: Names | None = None,
    max_depth: int | None = 10,
    spacing: int | None = 3,
    decimals: int | None = 2,
    show_weights: bool = False,
) -> str:
    """`decision_tree.to_text()`, with the arguments of `sklearn.tree.export_text`.

    As there, the splits at `max_depth` are the last that are shown. `spacing`, `decimals` and
    `show_weights` have no effect: thresholds are exact, and each line has its share and its rows.
    """
    names = _names(decision_tree, feature_names, class_names)
    depth = checked_depth(max_depth)
    return decision_tree.to_text(None if depth is None else depth + 1, **names) + "\n"


def plot_tree(
    decision_tree: ReadingMixin,
    *,
    max_depth: int | None = None,
    feature_names: Names | None = None,
    class_names: Names | bool | None = None,
    label: str = "all",
    filled: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = False,
    precision: int | None = 3,
    ax: Axes | None = None,
    fontsize: int | None = None,
    fill_colors: Sequence[str] | None = None,
) -> list[Text]:
    """`decision_tree.plot()`, with the arguments of `sklearn.tree.plot_tree`; returns the texts.

    Without `ax` it draws on the current axes, or if no figure is open, on one made to fit the
    tree. Only `max_depth`, the names and `ax` have an effect: the picture has one look.
    """
    names = _names(decision_tree, feature_names, class_names)
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.gca() if pyplot.get_fignums() else None
    if ax is not None:
        ax.clear()
    return list(decision_tree.plot(ax, max_depth, **names).texts)


def _names(model: object, feature_names: Names | None, class_names: Any) -> dict[str, Any]:
    if not isinstance(model, ReadingMixin):
        raise TypeError(
            f"decision_tree must be an estimator of jaxtree, not {type(model).__module__}."
            f"{type(model).__name__}. For scikit-learn's trees, use sklearn.tree's function."
        )
    # scikit-learn ignores a regressor's, and takes True for "name the classes", as we always do.
    has_class_names = is_classifier(model) and not isinstance(class_names, bool)
    return {"feature_names": feature_names, "class_names": class_names if has_class_names else None}
