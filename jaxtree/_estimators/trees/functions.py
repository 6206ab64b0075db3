"""The functions of `sklearn.tree` that read a tree, over our own text and picture."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any

from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from jaxtree._estimators.trees.reading import ReadingMixin, checked_count, draw
from jaxtree._export.pictures.node_boxes import MAX_BOXES
from jaxtree._export.style import Look
from jaxtree._export.text import to_text
from jaxtree._export.view import Names, View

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
    decimals: int | None = None,
    show_weights: bool = False,
) -> str:
    """`decision_tree.to_text()`, with the arguments of `sklearn.tree.export_text`.

    As there, the splits at `max_depth` are the last that are shown. Thresholds are exact unless
    `decimals` is given.
    """
    view = _view(decision_tree, feature_names, class_names, checked_count(decimals, "decimals"))
    depth, spacing = checked_count(max_depth, "max_depth"), checked_count(spacing, "spacing", 1)
    return to_text(view, None if depth is None else depth + 1, spacing or 3, show_weights) + "\n"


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
    precision: int | None = None,
    ax: Axes | None = None,
    fontsize: float | None = None,
    fill_colors: Sequence[Any] | None = None,
) -> list[Text]:
    """`decision_tree.plot()`, with the arguments of `sklearn.tree.plot_tree`; returns the texts.

    Without `ax` it draws on the current axes, or if no figure is open, on one made to fit the
    tree. Thresholds are exact unless `precision` is given. Text is smaller than `fontsize` where
    boxes would otherwise overlap. Without `max_depth`, only a tree of over 1,000 nodes is cut.
    """
    view = _view(decision_tree, feature_names, class_names, checked_count(precision, "precision"))
    tree = decision_tree._single_output_tree("plot_tree")
    if label not in ("all", "root", "none"):
        raise ValueError(f'label must be "all", "root" or "none", not {label!r}.')
    if fontsize is not None and not (isinstance(fontsize, Real) and fontsize > 0):
        raise ValueError(f"fontsize must be None or a positive number, not {fontsize!r}.")
    if max_depth is None and tree.node_count <= MAX_BOXES:
        max_depth = tree.max_depth
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.gca() if pyplot.get_fignums() else None
    if ax is not None:
        ax.clear()
    look = Look(label, filled, impurity, node_ids, proportion, rounded, fontsize, fill_colors)
    return list(draw(view, ax, max_depth, look).texts)


def _view(
    model: object, feature_names: Names | None, class_names: Any, decimals: int | None
) -> View:
    if not isinstance(model, ReadingMixin):
        raise TypeError(
            f"decision_tree must be a single tree of jaxtree, not {type(model).__module__}."
            f"{type(model).__name__}. For scikit-learn's trees, use sklearn.tree's function."
        )
    check_is_fitted(model)
    # scikit-learn ignores a regressor's, and takes True for "name the classes", as we always do.
    has_class_names = is_classifier(model) and not isinstance(class_names, bool)
    view = View.of(model.tree_, feature_names, class_names if has_class_names else None)
    return replace(view, decimals=decimals)
