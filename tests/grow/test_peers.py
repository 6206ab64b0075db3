"""The same trees as scikit-learn and rpart, wherever no tie leaves a choice."""

import numpy as np
import pytest
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal

import jaxtree
from tests.support.reference import CLASSIFICATION, REGRESSION, load_reference
from tests.support.tables import CONTINUOUS, make_table

TASKS = [("gini", 2), ("entropy", 3), ("squared_error", "real"), ("poisson", "count")]
tasks = pytest.mark.parametrize(("criterion", "target"), TASKS)


def assert_same_tree(criterion, target, parameters, **table_options):
    """Fit both libraries on float32, which scikit-learn does not round, and compare every node.

    Small nodes tie, since several columns part them alike, so the parameters must stop before.
    """
    table = make_table(1, 3000, CONTINUOUS, target, dtype=np.float32, **table_options)
    if criterion == "poisson":
        # With weights, scikit-learn's rounding can pass a child whose counts are all zero.
        table = table._replace(y=table.y + 1)
    name = "DecisionTreeClassifier" if isinstance(target, int) else "DecisionTreeRegressor"
    ours = getattr(jaxtree, name)(criterion=criterion, **parameters).fit(*table)
    theirs = getattr(sklearn.tree, name)(criterion=criterion, random_state=0, **parameters)
    theirs.fit(*table)

    a, b, order = ours.tree_, theirs.tree_, depth_first(theirs.tree_)
    assert a.node_count == b.node_count > 7
    assert_array_equal(a.feature, b.feature[order])
    assert_array_equal(a.n_node_samples, b.n_node_samples[order])
    assert_allclose(a.threshold, b.threshold[order], atol=1e-3)
    for field in ("value", "impurity", "weighted_n_node_samples"):
        assert_allclose(getattr(a, field), getattr(b, field)[order], rtol=1e-9, atol=1e-11)
    used = slice(None) if table.weights is None else table.weights > 0
    assert_array_equal(order[ours.apply(table.X[used])], theirs.apply(table.X[used]))
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)


def depth_first(tree):
    """scikit-learn numbers its nodes in another order under `max_leaf_nodes`."""
    order, stack = [], [0]
    while stack:
        order.append(node := stack.pop())
        if tree.feature[node] >= 0:
            stack += [tree.children_right[node], tree.children_left[node]]
    return np.array(order)


SHALLOW = {"max_depth": 5, "min_samples_split": 150, "min_samples_leaf": 20}


@tasks
@pytest.mark.parametrize(
    "table_options",
    [{}, {"missing": 0.15}, {"weights": "whole"}, {"weights": "fractional"}, {"outputs": 2}],
    ids=str,
)
def test_tables_give_the_tree_of_scikit_learn(criterion, target, table_options):
    assert_same_tree(criterion, target, SHALLOW, **table_options)


@tasks
@pytest.mark.parametrize(
    "parameters",
    [
        {"max_leaf_nodes": 20},
        {"max_leaf_nodes": 12, "max_depth": 4},
        {"min_impurity_decrease": 0.005},
        {"min_samples_leaf": 100, "max_depth": 4},
        {"min_samples_leaf": 0.05, "min_samples_split": 0.15},
        {"min_weight_fraction_leaf": 0.06},
    ],
    ids=str,
)
def test_limits_give_the_tree_of_scikit_learn(criterion, target, parameters):
    assert_same_tree(criterion, target, parameters, weights="fractional")


@pytest.mark.parametrize(("criterion", "target"), [task for task in TASKS if task[1] != 3])
@pytest.mark.parametrize("limit", [SHALLOW, {"max_leaf_nodes": 12}], ids=str)
def test_monotonic_constraints_give_the_tree_of_scikit_learn(criterion, target, limit):
    assert_same_tree(criterion, target, {"monotonic_cst": [1, -1, 0, 1, 0], **limit})


@pytest.mark.parametrize("class_weight", ["balanced", {0: 0.3, 1: 2, 2: 1.1}], ids=str)
def test_class_weights_give_the_tree_of_scikit_learn(class_weight):
    assert_same_tree("entropy", 3, {"class_weight": class_weight, **SHALLOW})


def test_log_loss_gives_the_tree_of_scikit_learn():
    assert_same_tree("log_loss", 3, SHALLOW)


# rpart takes only complete rows, and labor has one.
@pytest.mark.parametrize("name", [n for n in (*CLASSIFICATION, *REGRESSION) if n != "labor"])
def test_real_tables_give_the_tree_of_rpart(name):
    X, y, facts = load_reference(name)
    complete = X.notna().all(axis=1).to_numpy()
    kind = jaxtree.DecisionTreeRegressor if name in REGRESSION else jaxtree.DecisionTreeClassifier
    tree = kind(max_depth=2).fit(X[complete], y[complete]).tree_

    stack = [(0, facts["expected"]["rpart"]["depth2_tree_grown"])]
    while stack:
        node, expected = stack.pop()
        assert_same_node(tree, node, expected)
        if "feature" not in expected:
            # rpart makes no split that gains nothing.
            assert tree.feature[node] < 0 or improvement(tree, node) == pytest.approx(0, abs=1e-9)
            continue
        scale = expected.get("sse", 1)
        assert improvement(tree, node) == pytest.approx(expected["improvement"] * scale)
        feature = X.columns[tree.feature[node]]
        assert feature in expected.get("tied_features", [expected["feature"]])
        if feature == expected["feature"]:
            stack += paired_children(tree, node, expected)


def assert_same_node(tree, node, expected):
    assert tree.n_node_samples[node] == expected["n"]
    if "mean" in expected:
        assert tree.value[node, 0, 0] == pytest.approx(expected["mean"])
        assert tree.impurity[node] * expected["n"] == pytest.approx(expected["sse"])
    else:
        assert (1 - tree.value[node].max()) * expected["n"] == pytest.approx(expected["errors"])


def improvement(tree, node):
    cost = tree.impurity * tree.n_node_samples
    return cost[node] - cost[tree.children(node)].sum()


def paired_children(tree, node, expected):
    sides = [expected["left"], expected["right"]]
    if "threshold" in expected:
        # Ours is rounded to print short; the children's sizes show that it cuts the same place.
        assert tree.threshold[node] == pytest.approx(expected["threshold"], rel=1e-4)
    else:
        groups = [sorted(group) for group in tree.categories(node)]
        assert sorted(groups) == [expected["left_levels"], expected["right_levels"]]
        if groups[0] != expected["left_levels"]:
            sides.reverse()
    return zip(tree.children(node), sides, strict=True)
