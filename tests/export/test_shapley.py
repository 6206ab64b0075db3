"""Shapley values, against their definition and against SHAP."""

import itertools
import math

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

from jaxtree import DecisionTreeClassifier, DecisionTreeRegressor
from jaxtree._export import shapley
from jaxtree._tree import BLEND, STOP
from tests.support import random_trees
from tests.support.export_tables import ESTIMATORS, mixed_model, new_rows, root_model


def worth(tree, row, known, node=0):
    """The prediction when only these columns are known."""
    if tree.feature[node] < 0:
        return tree.value[node]
    branch = random_trees.branch_of(tree, node, row) if tree.feature[node] in known else BLEND
    children, weight = tree.children(node), tree.weighted_n_node_samples
    if branch == STOP:
        return tree.value[node]
    if branch == BLEND:
        return sum(weight[c] / weight[node] * worth(tree, row, known, c) for c in children)
    return worth(tree, row, known, children[branch])


def by_enumeration(tree, row):
    n = tree.n_features
    coalitions = [frozenset(c) for k in range(n + 1) for c in itertools.combinations(range(n), k)]
    worths = {known: worth(tree, row, known) for known in coalitions}
    return [
        sum(
            (worths[known | {j}] - worths[known]) / (n * math.comb(n - 1, len(known)))
            for known in coalitions
            if j not in known
        )
        for j in range(n)
    ]


@pytest.mark.parametrize("kind", ["binary", "multiway", "c45"])
def test_values_follow_the_definition(kind):
    schema = random_trees.schema_of(3, "abcde", "abcdef")
    for seed in range(3):
        tree = random_trees.random_tree(seed, schema, kind)
        rows = random_trees.random_rows(seed, schema, 7)
        expected = [by_enumeration(tree, row) for row in rows]
        # More than a block of rows, and not a whole number of blocks.
        values = shapley.shap_values(tree, np.tile(rows, (11, 1)))
        np.testing.assert_allclose(values, expected * 11, atol=1e-14)
        np.testing.assert_allclose(shapley.expected_value(tree), worth(tree, rows[0], ()))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_values_add_up_to_the_prediction_on_every_kind_of_column(name):
    model, X = mixed_model(name), new_rows(8)
    predicted = getattr(model, "predict_proba", model.predict)(X)
    total = model.expected_value_ + model.shap_values(X).sum(1)
    np.testing.assert_allclose(total, predicted, atol=1e-12, strict=True)


@pytest.mark.parametrize("task", ["two classes", "three classes", "regression", "two outputs"])
def test_values_and_shapes_are_those_of_shap(task):
    shap = pytest.importorskip("shap")
    rng = np.random.default_rng(0)
    # Whole numbers, since SHAP rounds the thresholds to float32.
    X = rng.integers(0, 50, (200, 12)).astype(float)
    y = (X[:, 0] + X[:, 1] + X[:, 2]).astype(int) // 50
    X[rng.random(X.shape) < 0.05] = np.nan
    noise = rng.random((len(y), 2))
    model, y = {
        "two classes": (DecisionTreeClassifier(), noise[:, 0] < 0.5),
        "three classes": (DecisionTreeClassifier(), y),
        "regression": (DecisionTreeRegressor(), y + noise[:, 0]),
        "two outputs": (DecisionTreeRegressor(max_depth=6), noise),
    }[task]
    model.fit(X, y, rng.integers(1, 4, len(X)))
    explainer = shap.TreeExplainer(model.to_sklearn())
    expected = explainer.shap_values(X)
    np.testing.assert_allclose(model.shap_values(X), expected, atol=1e-12, strict=True)
    np.testing.assert_allclose(model.expected_value_, explainer.expected_value)


def test_shaps_plots_take_the_values_of_a_mixed_table():
    shap = pytest.importorskip("shap")
    plt.switch_backend("agg")
    model, X = mixed_model("regression"), new_rows(9)[:20]
    values = model.shap_values(X)
    explanation = shap.Explanation(
        values, np.full(len(X), model.expected_value_), X.to_numpy(), feature_names=list(X)
    )
    ax = shap.plots.bar(explanation, show=False)
    assert ax.get_yticklabels()[0].get_text() == X.columns[np.abs(values).mean(0).argmax()]
    plt.close("all")


def test_a_path_of_many_columns_stays_exact():
    # The last leaf alone has a value, and all columns have the same part in reaching it.
    n = 120
    nodes = []
    for i in range(n):
        nodes += [(max(2 * i - 2, -1), i, -0.5, 0, STOP, {}), random_trees.leaf(2 * i)]
    tree = random_trees.build(random_trees.schema_of(n), [*nodes, random_trees.leaf(2 * n - 2)])
    tree.value[:] = 0
    tree.value[-1] = 1
    tree.weighted_n_node_samples[:] = 0.5 ** ((np.arange(2 * n + 1) + 1) // 2)
    values = shapley.shap_values(tree, np.zeros((4, n)))
    np.testing.assert_allclose(values, 1 / n, rtol=1e-9)


def test_a_large_mean_costs_no_digits():
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    model = DecisionTreeRegressor().fit(X, 1e15 + X @ [4, 2])
    np.testing.assert_allclose(model.shap_values(X), (X - 0.5) * [4, 2], atol=1e-12)


def test_a_classifier_of_several_outputs_gives_a_list():
    X = np.arange(6.0)[:, None]
    model = DecisionTreeClassifier().fit(X, np.column_stack([X[:, 0] > 1, X[:, 0] % 3]))
    outputs = model.shap_values(X), model.expected_value_, model.predict_proba(X)
    for values, base, predicted in zip(*outputs, strict=True):
        np.testing.assert_allclose(base + values[:, 0], predicted, atol=1e-14, strict=True)


def test_sparse_rows_give_the_values_of_dense_ones():
    X = sparse.random_array((40, 5), density=0.4, rng=np.random.default_rng(0))
    model = DecisionTreeRegressor(max_depth=3).fit(X.toarray(), np.arange(40))
    np.testing.assert_array_equal(model.shap_values(X), model.shap_values(X.toarray()))


def test_a_lone_root_owes_nothing_to_any_column():
    model, X = root_model()
    np.testing.assert_array_equal(model.shap_values(X), np.zeros((3, 1, 2)), strict=True)
    assert model.expected_value_ == pytest.approx([1 / 3, 2 / 3])


def test_an_unfitted_model_has_no_values():
    assert not hasattr(DecisionTreeRegressor(), "expected_value_")
    with pytest.raises(NotFittedError):
        DecisionTreeRegressor().shap_values([[0]])
