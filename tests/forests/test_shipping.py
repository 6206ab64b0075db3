"""Every form of a forest predicts what the estimator does: the mean of its trees, never a vote."""

import copy
import pickle

import jax
import numpy as np
import pandas as pd
import pytest
import shap
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.base import is_classifier

import jaxtree
from jaxtree import RandomForestClassifier, RandomForestRegressor
from jaxtree._kernels import native
from jaxtree._storage.container import read_state, write_state
from tests.export.test_onnx import run
from tests.forests.helpers import FORESTS, assert_same_forest, packed, target_for, values
from tests.support.tables import CONTINUOUS, make_table

COLUMNS = (3, "normal", 150, "coarse")


def fitted(kind, columns=COLUMNS, n_trees=7, **settings):
    """With new rows that have unseen categories, and gaps where training had none."""
    X, y, _ = make_table(0, 400, columns, target_for(kind), missing=0.03, dtype=np.float32)
    new = make_table(1, 300, columns, missing=0.1, dtype=np.float32).X
    return kind(n_trees, min_samples_leaf=2, **settings).fit(X, y), new


@pytest.mark.parametrize("kind", FORESTS)
def test_the_core_adds_up_the_trees_in_order(kind):
    model, X = fitted(kind, min_samples_category=1)
    expected = sum(values(tree, X) for tree in model) / len(model)
    assert_array_equal(values(model, X), expected)
    assert_array_equal(values(model, X[:1]), expected[:1])
    assert_array_equal(model.apply(X), np.column_stack([tree.apply(X) for tree in model]))
    paths, first = model.decision_path(X)
    assert (paths[:, first[2] : first[3]] != model[2].decision_path(X)).nnz == 0


def test_many_rows_in_any_layout_are_predicted_alike():
    model, X = fitted(RandomForestRegressor, CONTINUOUS)
    many, expected = np.tile(X, (130, 1)), np.tile(model.predict(X), 130)
    for layout in (many, np.asfortranarray(many, float), np.repeat(many, 2, 1)[:, ::2]):
        assert_array_equal(model.predict(layout), expected)


def test_a_member_has_rules_and_text_under_the_forests_names():
    dates = pd.date_range("2024-01-01", periods=40)
    X = pd.DataFrame({"day": dates, "town": ["Lyon", "Oslo"] * 20})
    tree = RandomForestClassifier(2, max_features=None).fit(X, dates.month).estimators_[-1]
    assert "day <= 2024-0" in tree.to_text()
    assert len(tree.rules()) == tree.get_n_leaves()


@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
def test_the_pytree_predicts_under_jit(kind):
    model, X = fitted(kind)
    forest, rows = model.to_jax(), model.encode(X)
    assert_array_equal(jax.jit(type(forest).apply)(forest, rows), model.apply(X))
    assert_allclose(jax.jit(values_of)(forest, rows), values(model, X), atol=1e-6)
    if is_classifier(model):
        assert_array_equal(forest.predict(rows), forest.predict_proba(rows).argmax(1))


def values_of(forest, rows):
    return forest.predict_proba(rows) if forest._n_classes else forest.predict(rows)


def test_the_pytree_is_exact_with_x64_and_can_be_sharded_and_exported():
    model, X = fitted(RandomForestClassifier, CONTINUOUS)
    expected = model.predict_proba(X)
    with jax.enable_x64(True):
        assert_allclose(model.to_jax().predict_proba(X), expected, rtol=1e-15)
    forest, predict = model.to_jax(), jax.jit(values_of)
    sharding = jax.NamedSharding(
        jax.make_mesh((4,), ("rows",), devices=jax.devices("cpu")), jax.P("rows")
    )
    sharded = predict(
        jax.device_put(forest, sharding.update(spec=jax.P())), jax.device_put(X, sharding)
    )
    assert len(sharded.sharding.device_set) == 4
    assert_allclose(sharded, expected, atol=1e-6)
    rows = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 5"), np.float32)
    exported = jax.export.deserialize(jax.export.export(predict)(forest, rows).serialize())
    assert_allclose(exported.call(forest, X[:9]), expected[:9], atol=1e-6)


@pytest.mark.parametrize("columns", [COLUMNS, CONTINUOUS])
@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
def test_onnx_runtime_agrees(kind, columns):
    model, X = fitted(kind, columns)
    outputs = run(model, X if columns is COLUMNS else X.astype(float))
    assert_array_equal(outputs[0], model.predict(X))
    assert_array_equal(outputs[-1], values(model, X))


@pytest.mark.parametrize("kind", FORESTS)
def test_scikit_learn_and_shap_agree(kind):
    model, X = fitted(kind, CONTINUOUS, n_trees=4, max_depth=6)
    converted = model.to_sklearn()
    assert type(converted) is getattr(ensemble, kind.__name__)
    assert_allclose(values(converted, X), values(model, X), atol=1e-12)
    assert_allclose(converted.feature_importances_, model.feature_importances_)
    explainer, ours = shap.TreeExplainer(converted), model.shap_values(X[:40])
    assert_allclose(ours, explainer.shap_values(X[:40]), atol=1e-9)
    assert_allclose(ours.sum(1) + model.expected_value_, values(model, X[:40]), atol=1e-12)


def test_conversion_refuses_a_column_that_is_too_fine_but_not_one_close_pair():
    X, y, _ = make_table(0, 500, CONTINUOUS)
    X[:2], y[:2] = [[0.5], [0.5 + 1e-11]], [0, 1]
    model = RandomForestClassifier(2, bootstrap=False).fit(X, y)
    assert_array_equal(model.to_sklearn().predict(X[2:]), y[2:])
    with pytest.raises(ValueError, match="float32"):
        model.fit(X + 1e9, y).to_sklearn()


@pytest.mark.filterwarnings("error")
def test_the_converted_forest_keeps_names_labels_and_outputs():
    X, y, _ = make_table(0, 200, CONTINUOUS, 3, outputs=2, dtype=np.float32)
    X, y = pd.DataFrame(X, columns=[*"abcde"]), np.take([*"xyz"], y)
    for labels in (y, y[:, 0]):
        model = RandomForestClassifier(3, monotonic_cst={"a": 0}).fit(X, labels)
        assert_array_equal(model.to_sklearn().predict(X), model.predict(X))


@pytest.mark.parametrize("kind", FORESTS)
def test_a_file_and_a_pickle_hold_the_whole_forest(kind, tmp_path):
    X, y, weights = make_table(0, 200, COLUMNS, target_for(kind), missing=0.1, weights="whole")
    model = kind(40, bootstrap=True, oob_score=True, warm_start=True).fit(X, y, weights)
    model.save(tmp_path / "forest")
    twins = jaxtree.load(tmp_path / "forest"), pickle.loads(pickle.dumps(model)), copy.copy(model)
    for twin in twins:
        assert_same_forest(twin, model)
        assert (twin.get_params(), twin.oob_score_) == (model.get_params(), model.oob_score_)
        assert_array_equal(values(twin, X), values(model, X))
        assert_array_equal(twin.estimators_samples_, model.estimators_samples_)
        assert len(twin.set_params(n_estimators=41).fit(X, y, weights)) == 41


@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
def test_the_file_is_under_a_third_of_scikit_learns_pickle(kind, tmp_path):
    X, y, _ = make_table(0, 2000, CONTINUOUS, 2 if is_classifier(kind()) else "real")
    kind(5).fit(X, y).save(tmp_path / "forest")
    theirs = pickle.dumps(getattr(ensemble, kind.__name__)(5, random_state=0).fit(X, y))
    assert (tmp_path / "forest").stat().st_size < len(theirs) / 3


def test_a_damaged_file_is_refused_or_harmless(tmp_path):
    model, X = fitted(RandomForestClassifier, n_trees=2, max_depth=3)
    model.save(path := tmp_path / "forest")
    with path.open("rb") as file:
        whole = read_state(file)
    rng, n_refused = np.random.default_rng(0), 0
    for _ in range(150):
        state = copy.deepcopy(whole)
        arrays = [it for it in state["forest"]["arrays"].values() if it.size]
        array = [*arrays, state["forest"]["lengths"]][rng.integers(len(arrays) + 1)]
        array.flat[rng.integers(array.size)] = rng.choice([-128, -2, -1, 0, 1, 2, 127])
        write_state(path, state)
        try:
            loaded = jaxtree.load(path)
        except ValueError as error:
            assert "damaged" in str(error)
            n_refused += 1
        else:
            assert loaded.predict_proba(X).shape == (300, 3)
    assert n_refused > 50


def test_the_core_checks_a_forest_itself():
    (tree,) = packed(fitted(RandomForestRegressor, n_trees=1, max_depth=3)[0])
    for damage in (
        {"feature": np.sort(tree.feature)},
        {"feature": np.abs(tree.feature)},
        {"feature": tree.feature * 9},
        {"missing_branch": tree.missing_branch + 2},
        {"n_listed": tree.n_listed.astype(int) + 999},
        {"category_code": -1 - tree.category_code},
        {"threshold": tree.threshold[1:]},
    ):
        with pytest.raises(ValueError, match="damaged"):
            native.core().Forest([(tree._replace(**damage), tree.raw_value)], 4, 1, 0)


def test_without_the_core_a_forest_predicts_with_jax(monkeypatch):
    model, X = fitted(RandomForestRegressor, n_trees=2)
    expected = model.predict(X)
    monkeypatch.setattr(native, "MODULE", "jaxtree._absent")
    assert_array_equal(model.set_params(backend="jax").predict(X), expected)
