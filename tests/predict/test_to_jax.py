"""Fitted estimators against their own `to_jax()`."""

import pickle
import re

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from jaxtree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier

apply = jax.jit(lambda tree, X: tree.apply(X))
predict = jax.jit(lambda tree, X: tree.predict(X))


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


def stack(trees):
    return jax.tree.map(lambda *arrays: jnp.stack(arrays), *trees)


STEPS = np.arange(100)
TOO_FINE = {
    "seconds": 1.7e9 + STEPS,
    "a day's seconds, shuffled": 1.7e9 + np.random.default_rng(0).permutation(8000) * 10,
    "microseconds": 1.7e15 + STEPS,
    "days as digits": 20180101.0 + STEPS,
    "small steps": 40.7 + 1e-7 * STEPS,
    "too small": 1e-50 * STEPS,
    "too large": 1e50 * STEPS,
    "int64": 10**8 * STEPS,
}


@pytest.mark.filterwarnings("ignore:overflow encountered in cast")
@pytest.mark.parametrize("x", TOO_FINE.values(), ids=TOO_FINE)
def test_a_raw_array_that_32_bits_would_spoil_is_refused(x):
    X, y = x[:, None], x > np.quantile(x, 0.3)
    tree = pickle.loads(pickle.dumps(model := DecisionTreeClassifier().fit(X, y))).to_jax()
    # A function compiled for a tree of the same shapes must not let it through.
    plain = DecisionTreeClassifier().fit([[0], [1]], [0, 1]).to_jax()
    predict(plain, X)
    with pytest.raises(TypeError, match=r"model\.encode"):
        predict(tree, X)
    with pytest.raises(TypeError, match=r"model\.encode"):
        jax.vmap(predict, (0, None))(stack([plain, tree]), X)
    assert_array_equal(jax.vmap(predict, (0, None))(stack([plain, tree]), model.encode(X))[1], y)
    assert_array_equal(tree.predict(X), y)
    with jax.enable_x64(True):
        assert_array_equal(predict(tree, X), y)


def test_categories_that_32_bits_would_spoil_are_refused_in_a_raw_array():
    for X in (np.array([[2.0**24], [2.0**24 + 1]]), np.array([[1], [2**32 + 1]])):
        tree = DecisionTreeClassifier(categorical_features=[0]).fit(X, [0, 1]).to_jax()
        with pytest.raises(TypeError, match=r"model\.encode"):
            predict(tree, X)


@pytest.mark.parametrize("kind", ["seconds", "int64"])
def test_a_table_on_devices_shows_as_well_what_32_bits_would_spoil(kind):
    X = TOO_FINE[kind][:, None]
    mesh = jax.make_mesh((2,), ("rows",), devices=jax.devices("cpu")[:2])
    with jax.enable_x64(True):
        rows = jax.device_put(X, jax.NamedSharding(mesh, jax.P("rows")))
    model = DecisionTreeClassifier(device=jax.devices("cpu")[0]).fit(rows, STEPS > 30)
    with pytest.raises((TypeError, ValueError), match="encode"):
        predict(model.to_jax(), X)


def test_ordinary_measurements_and_unused_columns_are_taken_raw():
    rng = np.random.default_rng(0)
    x, tenths = rng.normal(size=3000), rng.integers(99, size=(2, 3000)) / 10
    measured = [x, np.sort(x), 40.7 + x / 10, np.exp(18 + x).round(), tenths[0] - tenths[1]]
    for column in measured:
        X = np.stack([column, 1.7e9 + np.arange(3000) % 2], axis=1)
        model = DecisionTreeClassifier().fit(X, column > np.median(column) + 0.01)
        assert_array_equal(predict(model.to_jax(), X), model.predict(X))


@pytest.mark.parametrize("x64", [False, True])
def test_raw_fractions_are_the_same_categories_in_float32_and_float64(x64):
    wide = np.array([[0.1], [0.2], [0.5], [7]])
    tables = (wide, wide.astype(np.float32), wide.astype(np.float32).astype(float))
    for fitted in tables[:2]:
        model = DecisionTreeClassifier(categorical_features=[0]).fit(fitted, range(4))
        with jax.enable_x64(x64):
            for X in tables:
                assert_array_equal(predict(model.to_jax(), X), range(4))


def scattered_models(n_categories):
    """One tree that parts the categories in two runs, and one that parts every two neighbours."""
    X = np.arange(n_categories)[:, None]
    model = DecisionTreeClassifier(categorical_features=[0], min_samples_category=1)
    return X, [clone(model).fit(X, y) for y in (X[:, 0] < 9, X[:, 0] % 2)]


def test_trees_of_one_max_nodes_stack_however_they_part_their_categories():
    X, models = scattered_models(105)
    forest = stack([model.to_jax(3) for model in models])
    assert_array_equal(jax.vmap(predict, (0, None))(forest, X), [m.predict(X) for m in models])


def test_trees_with_too_many_categories_to_stack_name_the_max_nodes_that_would_do(monkeypatch):
    monkeypatch.setattr("jaxtree._predict.in_jax.tree.SHARED_ROOM", 50)
    X, models = scattered_models(105)
    with pytest.raises(ValueError, match="max_nodes=") as refusal:
        stack([model.to_jax(3) for model in models])
    max_nodes = int(re.search(r"max_nodes=(\d+)", str(refusal.value))[1])
    forest = stack([model.to_jax(max_nodes) for model in models])
    assert_array_equal(jax.vmap(predict, (0, None))(forest, X), [m.predict(X) for m in models])
