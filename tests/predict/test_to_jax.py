"""Fitted estimators against their own `to_jax()`."""

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxtree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier

apply = jax.jit(lambda tree, X: tree.apply(X))


def table(seed, letters):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.normal(size=200), "letter": rng.choice(list(letters), 200)})
    y = (X["x"] > 0) + 2 * (X["letter"] < "c") + (rng.random(200) < 0.1)
    return X.mask(rng.random(X.shape) < 0.15), y


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, ID3Classifier, C45Classifier])
def test_a_frame_with_missing_and_unseen_values_is_predicted_alike(estimator):
    model = estimator(max_depth=4).fit(*table(0, "abcde"))
    X, _ = table(1, "abcdefg")
    tree, rows = model.to_jax(128), model.encode(X)
    assert_array_equal(tree.apply(rows), model.apply(X))
    assert_array_equal(model.classes_[tree.predict(rows)], model.predict(X))
    assert_allclose(tree.predict_proba(rows), model.predict_proba(X), rtol=1e-5)
    with pytest.raises(TypeError, match=r"model\.encode"):
        tree.predict(X)


def test_epoch_seconds_reach_their_own_leaves_with_x64_off():
    seconds = 1.7e9 + np.sort(np.random.default_rng(0).choice(86_400, 501, replace=False))[:, None]
    model = DecisionTreeRegressor().fit(seconds, np.arange(501.0))
    leaves = apply(model.to_jax(), model.encode(seconds))
    assert_array_equal(leaves, np.flatnonzero(model.tree_.feature < 0))


@pytest.mark.parametrize("pair", [(3e38, 3.3e38), (0, 1e-45), (-3e-45, -1e-45), (1, 1 + 2**-23)])
def test_extreme_float32_neighbours_stay_apart_under_jit(pair):
    X = np.array(pair, np.float32).repeat(2)[:, None]
    model = DecisionTreeClassifier().fit(X, [0, 0, 1, 1])
    assert_array_equal(apply(model.to_jax(), X), [1, 1, 2, 2])


def test_raw_categories_and_integers_are_routed_as_the_estimator_routes_them():
    rng = np.random.default_rng(0)
    X = np.stack([rng.integers(0, 8, 200) * 10, 20180131 + rng.integers(0, 2, 200)], axis=1)
    model = DecisionTreeClassifier(categorical_features=[0]).fit(X, X[:, 0] % 30 + X[:, 1] % 2)
    X[::5, 0] += 5
    assert_array_equal(apply(model.to_jax(), X.astype(np.int32)), model.apply(X))


@pytest.mark.parametrize("axis_type", [jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit])
def test_a_tree_and_its_rows_are_made_and_used_under_a_mesh(axis_type):
    X, y = table(0, "abcde")
    model = DecisionTreeClassifier(max_depth=3).fit(X, y)
    with jax.set_mesh(jax.make_mesh((2,), ("rows",), (axis_type,), devices=jax.devices("cpu")[:2])):
        nodes = model.to_jax().apply(model.encode(X))
    assert_array_equal(nodes, model.apply(X))
