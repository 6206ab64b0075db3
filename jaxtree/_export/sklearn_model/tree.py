"""The tree as a fitted scikit-learn estimator."""

from decimal import Decimal
from typing import Any

import numpy as np
from jaxtyping import Float, Shaped
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from jaxtree._export import formatting
from jaxtree._tree import BLEND, Tree

# These mean something else to scikit-learn, or follow from the tree.
OWN_PARAMETERS = ("criterion", "categorical_features")
# From here on, float32 skips whole numbers.
WHOLE_LIMIT = 2.0**24
# A threshold keeps three decimal places more than the gap between its neighbours.
GAP_IN_STEPS = 1000
# A threshold that ends in 5 may be an exact midpoint, with a gap of ten steps. The factor of five
# beyond that spares the ordinary thresholds that end in 5 by chance.
MIDPOINT_GAP_IN_STEPS = 50


def to_sklearn(
    tree: Tree, parameters: dict[str, Any], is_in_forest: bool = False
) -> DecisionTreeClassifier | DecisionTreeRegressor:
    """Among a forest's millions of thresholds some part values that float32 merges, by chance. That
    moves a row in one tree, so a forest is refused only for a column that is too fine as a whole.
    """
    if tree._costs is not None:
        raise ValueError(
            "to_sklearn cannot follow misclassification_cost, since a scikit-learn tree always "
            "predicts the most probable class. Use to_onnx() or to_sql(), or fit with class_weight."
        )
    threshold, is_random = tree.threshold.copy(), parameters.get("splitter") == "random"
    for feature in np.unique(tree.feature[~tree._is_leaf]).tolist():
        _require_numbers(tree, feature)
        splits = tree.feature == feature
        threshold[splits] = _float32_thresholds(
            tree, feature, threshold[splits], is_random, is_in_forest
        )

    model = _fitted_stump(tree)
    constructor, shape, state = model.tree_.__reduce__()
    nodes = np.zeros(tree.node_count, state["nodes"].dtype)
    nodes[tree._is_leaf] = state["nodes"][0]
    nodes["left_child"], nodes["right_child"] = tree.children_left, tree.children_right
    nodes["threshold"], nodes["missing_go_to_left"] = threshold, _missing_go_to_left(tree)
    for field in ("feature", "impurity", "n_node_samples", "weighted_n_node_samples"):
        nodes[field] = getattr(tree, field)
    state.update(max_depth=tree.max_depth, node_count=tree.node_count, nodes=nodes)
    # Only an empty tree allocates room for the state that it is given.
    model.tree_ = constructor(*shape)
    model.tree_.__setstate__({**state, "values": np.ascontiguousarray(tree.value, np.float64)})

    if tree._classes is not None:
        classes = [labels.copy() for labels in tree._classes]
        model.classes_ = classes[0] if tree.n_outputs == 1 else classes
    if tree._schema.named:
        model.feature_names_in_ = np.array([c.name for c in tree._schema.columns], object)
    shared = (model.get_params().keys() & parameters.keys()) - set(OWN_PARAMETERS)
    settings = {name: parameters[name] for name in shared}
    if settings.get("splitter") == "lookahead":
        settings["splitter"] = "best"
    return model.set_params(**settings)


def _fitted_stump(tree: Tree) -> Any:
    """A one-leaf model of the right shape, so that scikit-learn sets its own private state."""
    # Each class twice, or it warns that the labels look like a regression target.
    y = np.arange(2 * tree.n_classes.max())[:, None] % tree.n_classes
    X = np.zeros((len(y), tree.n_features), np.float32)
    kind = DecisionTreeRegressor if tree._classes is None else DecisionTreeClassifier
    model = kind(random_state=0).fit(X, y)
    return model.set_params(criterion=tree._impurity_name)


def _require_numbers(tree: Tree, feature: int) -> None:
    column = tree._schema.columns[feature]
    if column.kind not in ("number", "boolean"):
        held = "categories" if column.kind in ("category", "ordered") else f"{column.kind}s"
        raise ValueError(
            f"to_sklearn converts splits on numbers only, and column {column.name!r} holds "
            f"{held}. Encode that column as numbers and fit again."
        )


def _missing_go_to_left(tree: Tree) -> Shaped[np.ndarray, "nodes"]:
    """scikit-learn cannot blend, so there the heavier child takes the row."""
    weight = tree.weighted_n_node_samples
    heavier_left = weight[tree.children_left] >= weight[tree.children_right]
    return np.where(tree._missing_branch == BLEND, heavier_left, tree.missing_go_to_left)


def _float32_thresholds(
    tree: Tree,
    feature: int,
    thresholds: Float[np.ndarray, "splits"],
    is_random: bool,
    is_in_forest: bool,
) -> Float[np.ndarray, "splits"]:
    """Thresholds that part a column's values as before, once those are rounded to float32.

    The tree does not keep the values beside a threshold, but its last digit shows their gap.
    """
    finite = np.isfinite(thresholds)
    t = thresholds[finite]
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = t.astype(np.float32)
        spacing = np.abs(np.spacing(rounded)).astype(np.float64)
        error = np.abs(rounded - t)
    digits = [Decimal(repr(x)).normalize().as_tuple() for x in t.tolist()]
    step = np.array([float(f"1e{number.exponent}") for number in digits])

    # The midpoint of two float32 values lies on a float32 or halfway between two.
    halfway = np.abs(error - spacing / 2) <= step * 0.51
    from_float32 = halfway | (error <= step * 0.51)
    midpoints = all(number.digits[-1] == 5 for number in digits)
    steps = MIDPOINT_GAP_IN_STEPS if midpoints else GAP_IN_STEPS
    gap = step * np.where(np.abs(t) >= WHOLE_LIMIT, 1, steps)
    # C4.5's threshold comes from one training value, so its digits say nothing of a gap. Nor do
    # those of a random one.
    is_middle, column = not tree._cuts_at_values, tree._schema.columns[feature]
    too_fine = (gap < spacing) & ~from_float32 & ((np.abs(t) >= WHOLE_LIMIT) | is_middle)
    if is_random or is_in_forest:
        too_fine = np.full(len(t), column.too_fine)
    too_fine |= column.too_fine and not is_middle
    lost = too_fine | np.isinf(rounded) | ((rounded == 0) & (t != 0))
    if lost.any():
        raise ValueError(
            "scikit-learn rounds its input to float32, which cannot keep apart the values beside "
            f"the threshold {formatting.threshold(column, t[lost].item(0))} of column "
            f"{column.name!r}. Shift or rescale that column, or convert "
            "it to float32, and fit again."
        )

    # A row at the threshold must still go left once rounded up, unless that is the next value.
    # A short threshold lies near halfway by chance, so it has to lie there exactly.
    is_long = step * GAP_IN_STEPS <= spacing
    between_neighbours = (halfway & is_long & is_middle) | (error == spacing / 2) | is_random
    adjusted = thresholds.copy()
    adjusted[finite] = np.where(between_neighbours, t, np.maximum(t, rounded))
    return adjusted
