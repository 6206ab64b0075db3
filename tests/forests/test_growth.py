"""Every tree of a forest is exact, and a seed gives one forest wherever it grows."""

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import ensemble
from sklearn.base import clone

from jaxtree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from jaxtree._estimators.forests.pooling import Pooling
from jaxtree._forest.packing import pack, unpack
from jaxtree._grow import forest as batches
from jaxtree._grow import grower
from tests.forests.helpers import FORESTS, assert_same_forest, target_for, values
from tests.support.brute_force import check_tree
from tests.support.forms import arrays_of
from tests.support.tables import CONTINUOUS, MIXED, NUMBERS, SKEWED, TIED, make_table

SETTINGS = [
    (RandomForestClassifier, 2, {}),
    (RandomForestClassifier, 2, {"max_features": None, "min_samples_leaf": 3}),
    (RandomForestClassifier, 2, {"class_weight": "balanced_subsample"}),
    (RandomForestClassifier, 2, {"criterion": "entropy", "max_samples": 0.5}),
    (RandomForestClassifier, 5, {"max_features": 3}),
    (RandomForestClassifier, 5, {"criterion": "entropy", "bootstrap": False}),
    (RandomForestClassifier, 3, {"min_weight_fraction_leaf": 0.01, "min_samples_split": 9}),
    (RandomForestRegressor, "real", {}),
    (RandomForestRegressor, "whole", {"max_features": 2, "min_samples_leaf": 2}),
    (RandomForestRegressor, "real", {"bootstrap": False, "min_impurity_decrease": 1e-4}),
    (RandomForestRegressor, "count", {"criterion": "poisson"}),
    (ExtraTreesClassifier, 3, {}),
    (ExtraTreesRegressor, "real", {"bootstrap": True}),
    # Medians have a brute force of their own, in the trees' tests.
    (RandomForestRegressor, "whole", {"criterion": "absolute_error", "max_depth": 6}),
]
IDS = [f"{kind.__name__}-{target}-{'-'.join(settings)}" for kind, target, settings in SETTINGS]


def table_for(at, target, n_rows):
    columns = (MIXED, NUMBERS, TIED, SKEWED)[at % 4]
    weights = (None, "whole", "fractional")[at % 3]
    return make_table(at, n_rows, columns, target, missing=0.1 * (at % 5 < 3), weights=weights)


@pytest.mark.parametrize("at", range(len(SETTINGS) - 1), ids=IDS[:-1])
def test_each_split_is_the_best_of_a_draw_by_brute_force(at):
    kind, target, settings = SETTINGS[at]
    X, y, weights = table_for(at, target, 120)
    model = kind(2, min_samples_category=1, **settings).fit(X, y, weights)
    for tree, rows in zip(model, model.estimators_samples_, strict=True):
        own = np.bincount(rows, minlength=len(y)) if model.bootstrap else weights
        if settings.get("class_weight"):
            own = own * (len(rows) / 2 / np.bincount(y[rows]))[y]
        check_tree(tree, X, y, own, ties=False)


@pytest.mark.parametrize("shift", range(4))
@pytest.mark.parametrize("at", range(len(SETTINGS)), ids=IDS)
def test_the_cores_whole_trees_are_those_of_the_level_loop(at, shift, monkeypatch):
    kind, target, settings = SETTINGS[at]
    table = table_for(at + shift, target, (2500, 300, 700, 40)[shift])
    whole = kind(2, **settings).fit(*table)
    monkeypatch.setattr(grower, "_is_plain_cart", lambda problem: False)
    assert_same_forest(whole, clone(whole).fit(*table))


@pytest.mark.parametrize("at", [0, 2, 7, 11])
def test_both_back_ends_grow_one_forest(at):
    kind, target, settings = SETTINGS[at]
    table = make_table(at, 300, MIXED, target, missing=0.1, weights="whole")
    model = kind(3, max_depth=6, **settings)
    assert_same_forest(clone(model).set_params(backend="jax").fit(*table), model.fit(*table))


@pytest.mark.parametrize("kind", FORESTS)
def test_threads_and_batches_change_no_bit(kind, monkeypatch):
    X, y, _ = make_table(0, 3000, MIXED, target_for(kind), missing=0.05)
    monkeypatch.setattr(batches, "THREADED_ROWS", 0)
    one, three = (kind(5, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert_same_forest(three, one)
    assert_array_equal(values(three, X), values(one, X))
    grown_on = kind(2, warm_start=True).fit(X, y).set_params(n_estimators=5).fit(X, y)
    assert_same_forest(grown_on, one)


@pytest.mark.slow
def test_worker_processes_grow_the_same_forest():
    X, y, weights = make_table(0, 400, MIXED, 3, weights="whole")
    for table in (X, sparse.csr_array(make_table(0, 400, SKEWED).X)):
        model = RandomForestClassifier(7, oob_score=False).fit(table, y, weights)
        with joblib.parallel_config("loky", n_jobs=2):
            assert_same_forest(clone(model).fit(table, y, weights), model)


@pytest.mark.parametrize("kind", FORESTS)
def test_a_sparse_table_gives_the_dense_ones_forest(kind):
    X, y, _ = make_table(1, 400, ("zeros", "zeros", "coarse") * 30, target_for(kind), missing=0.01)
    dense, thin = (kind(3, max_features=2).fit(it, y) for it in (X, sparse.csc_array(X)))
    assert_same_forest(thin, dense)
    assert_array_equal(values(thin, sparse.csr_array(X)), values(dense, X))


@pytest.mark.parametrize("weights", [None, "fractional"])
def test_the_samples_are_scikit_learns_and_so_are_trees_without_ties(weights):
    X, y, weights = make_table(2, 400, CONTINUOUS, "real", weights=weights, dtype=np.float32)
    settings = {"n_estimators": 5, "min_samples_leaf": 12, "max_samples": 0.8, "random_state": 3}
    ours = RandomForestRegressor(**settings).fit(X, y, weights)
    theirs = ensemble.RandomForestRegressor(**settings).fit(X, y, weights)
    assert_array_equal(ours.estimators_samples_, np.sort(theirs.estimators_samples_))
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-12)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (DecisionTreeClassifier(min_samples_leaf=3), 3),
        (DecisionTreeClassifier(criterion="entropy", class_weight="balanced", max_depth=5), 4),
        (DecisionTreeRegressor(min_samples_leaf=2), "real"),
        (DecisionTreeRegressor(criterion="poisson", max_depth=5), "count"),
        (DecisionTreeRegressor(criterion="absolute_error", max_depth=4), "real"),
        (DecisionTreeRegressor(monotonic_cst=[0, 1, 0, -1, 0]), "real"),
        (DecisionTreeClassifier(monotonic_cst=[0, 1, 0, -1, 0]), 2),
        (DecisionTreeClassifier(min_samples_split=1000), 2),
    ],
)
def test_packing_loses_nothing(model, target):
    outputs = 1 if model.monotonic_cst else 2
    table = make_table(0, 300, MIXED, target, outputs=outputs, missing=0.1, weights="fractional")
    tree = model.fit(*table).tree_
    packed = pack(tree, is_constrained=bool(model.monotonic_cst))
    back = unpack(packed, tree._schema, tree._classes, tree._impurity_name)
    assert_array_equal(back.value[tree._is_leaf], tree.value[tree._is_leaf])
    for name, array in arrays_of(tree).items():
        assert_allclose(getattr(back, name), array, rtol=1e-9, atol=1e-13, err_msg=name)


@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
def test_each_tree_pools_by_its_own_sample_also_in_the_level_loop(kind, monkeypatch):
    X, y, _ = make_table(0, 1500, (40, "normal", 90), target_for(kind))
    X["noise"] = (np.random.default_rng(0).integers(30, size=1500)).astype(str)
    needed, rows_needed = [], Pooling.rows_needed

    def recording(self, rows):
        needed.append(rows_needed(self, rows))
        return needed[-1]

    monkeypatch.setattr(Pooling, "rows_needed", recording)
    model = kind(8).fit(X, y)
    assert len(set(needed)) > 1
    assert all(own[1] == 1 and own[3] >= 25 > own[0] for own in needed)
    monkeypatch.setattr(grower, "_is_plain_cart", lambda problem: False)
    assert_same_forest(clone(model).fit(X, y), model)


def test_constraints_hold_for_the_whole_forest():
    X, y, _ = make_table(0, 500, CONTINUOUS, "real")
    model = RandomForestRegressor(10, monotonic_cst=[1, -1, 0, 0, 0]).fit(X, y)
    for column, sign in ((0, 1), (1, -1)):
        change = sign * (model.predict(X + np.eye(5)[column]) - model.predict(X))
        assert change.min() >= 0 and change.max() > 0


def test_limits_on_leaves_and_pruning_apply_to_each_tree():
    X, y, _ = make_table(0, 400, MIXED, 3)
    assert {it.get_n_leaves() for it in RandomForestClassifier(4, max_leaf_nodes=9).fit(X, y)} == {
        9
    }
    whole, pruned = (RandomForestClassifier(3, ccp_alpha=alpha).fit(X, y) for alpha in (0, 0.01))
    for tree, small in zip(whole, pruned, strict=True):
        expected = tree.prune("cost_complexity", ccp_alpha=0.01)
        assert small.to_text() == expected.to_text() != tree.to_text()


@pytest.mark.parametrize("size", [1e307, 1e-300])
def test_extreme_targets_give_the_scaled_forest(size):
    X, y, _ = make_table(0, 100, CONTINUOUS, "real")
    scale = 2.0 ** np.frexp(size)[1]
    plain, extreme = (RandomForestRegressor(30).fit(X, y * each) for each in (1, scale))
    assert_array_equal(extreme.predict(X), plain.predict(X) * scale)
