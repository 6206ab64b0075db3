"""`criterion="absolute_error"`, against a search of all splits and against scikit-learn."""

import pickle

import jax
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.tree

import jaxtree
from jaxtree import DecisionTreeRegressor
from tests.support.median_search import CLOSE, Search
from tests.support.tables import CONTINUOUS, MIXED, NUMBERS, TIED, make_table


def fit(X, y, weights=None, **parameters):
    parameters = {"criterion": "absolute_error", "min_samples_category": 1} | parameters
    return DecisionTreeRegressor(**parameters).fit(X, y, weights)


def check(table, **parameters):
    model = fit(*table, **parameters)
    assert model.get_n_leaves() > 1
    Search(model, *table).check()
    return model


def assert_same_tree(one, other):
    for name in ("feature", "threshold", "value", "impurity", "weighted_n_node_samples"):
        np.testing.assert_array_equal(getattr(one.tree_, name), getattr(other.tree_, name))


@pytest.mark.parametrize("weights", [None, "whole", "fractional"])
@pytest.mark.parametrize(
    ("columns", "target", "missing", "outputs"),
    [(NUMBERS, "real", 0, 1), (TIED, "whole", 0.2, 1), (NUMBERS, "whole", 0.2, 2)],
)
def test_numeric_splits_are_the_first_of_the_best(columns, target, missing, outputs, weights):
    check(make_table(1, 40, columns, target, missing=missing, outputs=outputs, weights=weights))


@pytest.mark.parametrize("weights", [None, "fractional"])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"multiway": True},
        {"multiway": True, "min_samples_leaf": 2},
        {"min_samples_category": 4},
        {"min_samples_leaf": 5},
        {"min_weight_fraction_leaf": 0.11},
    ],
    ids=str,
)
def test_mixed_splits_are_the_best_within_the_limits(parameters, weights):
    columns, outputs = (3, "coarse", 6), 1 if weights else 2
    table = make_table(2, 50, columns, "real", missing=0.1, weights=weights, outputs=outputs)
    model = check(table, max_depth=4, **parameters)
    assert np.isnan(model.tree_.threshold).any()


def test_all_subsets_of_twelve_categories_are_tried():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"kind": list("abcdefghijkl") * 3})
    check((X, rng.normal(size=36), None), max_depth=1)


def test_more_categories_are_cut_in_order_of_their_medians():
    rng = np.random.default_rng(0)
    codes, y = np.arange(150) % 30, rng.normal(size=150)
    X = pd.DataFrame({"kind": codes.astype(str)})
    place = np.argsort(np.argsort([np.median(y[codes == code]) for code in range(30)]))
    by_order = fit(place[codes, None], y, max_depth=1)
    np.testing.assert_array_equal(
        fit(X, y, max_depth=1).predict(X), by_order.predict(place[codes, None])
    )


@pytest.mark.parametrize("weights", [None, "fractional"])
@pytest.mark.parametrize("target", ["real", "whole"])
def test_monotonic_constraints_bind_the_medians(target, weights):
    table = make_table(3, 60, CONTINUOUS[:3], target, missing=0.1, weights=weights)
    check(table, monotonic_cst=[1, -1, 0], max_depth=5)


def fit_theirs(X, y, weights=None, **parameters):
    model = sklearn.tree.DecisionTreeRegressor(criterion="absolute_error", random_state=0)
    return model.set_params(**parameters).fit(X, y, weights)


@pytest.mark.parametrize("weights", [None, "whole"])
def test_each_split_errs_as_little_as_scikit_learns_of_the_same_rows(weights):
    # Splits tie under whole weights, and scikit-learn draws among those that do.
    X, y, weights = make_table(4, 1500, CONTINUOUS, "real", weights=weights, dtype="f4")
    ours = fit(X, y, weights, max_depth=5)
    inside = ours.decision_path(X).toarray().astype(bool).T
    errors = ours.tree_.impurity * ours.tree_.weighted_n_node_samples
    for node in np.flatnonzero(ours.tree_.feature >= 0):
        rows = inside[node]
        stump = fit_theirs(
            X[rows], y[rows], None if weights is None else weights[rows], max_depth=1
        )
        theirs = stump.tree_.impurity[1:] @ stump.tree_.weighted_n_node_samples[1:]
        assert errors[ours.tree_.children(node)].sum() == pytest.approx(theirs, rel=1e-9)


def test_under_uneven_weights_the_tree_is_scikit_learns():
    table = make_table(4, 1500, CONTINUOUS, "real", outputs=2, weights="fractional", dtype="f4")
    ours, theirs = (way(*table, max_depth=3, min_samples_leaf=40) for way in (fit, fit_theirs))
    np.testing.assert_array_equal(ours.tree_.feature, theirs.tree_.feature)
    np.testing.assert_allclose(ours.tree_.value, theirs.tree_.value)
    np.testing.assert_allclose(ours.tree_.impurity, theirs.tree_.impurity)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_)
    paths = (model.cost_complexity_pruning_path(*table) for model in (ours, theirs))
    np.testing.assert_allclose(*(path.ccp_alphas for path in paths))


@pytest.mark.parametrize("limit", [{"max_leaf_nodes": 6}, {"min_impurity_decrease": 0.02}], ids=str)
def test_limits_on_the_gain_stop_where_scikit_learn_does(limit):
    X, y, _ = make_table(5, 600, CONTINUOUS, "real", outputs=2, dtype="f4")
    np.testing.assert_allclose(*(way(X, y, **limit).predict(X) for way in (fit, fit_theirs)))


def held_out_leaves(model, X, y, weights, looks_ahead, node=0):
    """The leaves that remain if a split must lower the absolute error, and their error."""
    rows = model.decision_path(X)[:, [node]].toarray().ravel() > 0

    def error(own):
        return weights[rows] @ np.abs(y[rows] - own).mean(1)

    tree, as_leaf = model.tree_, error(model.tree_.value[node, :, 0])
    if tree.feature[node] < 0:
        return [node], as_leaf
    children = tree.children(node)
    below = [held_out_leaves(model, X, y, weights, looks_ahead, child) for child in children]
    after = sum(own for _, own in below)
    if not looks_ahead:
        after = error(model.decision_path(X)[:, children][rows] @ tree.value[children, :, 0])
    if after >= as_leaf * (1 - CLOSE):
        return [node], as_leaf
    return [leaf for leaves, _ in below for leaf in leaves], after


@pytest.mark.parametrize("pruning", ["pre", "reduced_error"])
def test_a_validation_set_judges_by_the_absolute_error(pruning):
    X, y, weights = make_table(15, 400, CONTINUOUS, "real", outputs=2, weights="fractional")
    y[200::20] *= 100
    full = fit(X[:200], y[:200], max_depth=4)
    leaves, _ = held_out_leaves(full, X[200:], y[200:], weights[200:], pruning != "pre")
    model = DecisionTreeRegressor(criterion="absolute_error", max_depth=4, pruning=pruning)
    model.fit(X[:200], y[:200], X_val=X[200:], y_val=y[200:], sample_weight_val=weights[200:])
    assert 1 < len(leaves) < full.get_n_leaves()
    np.testing.assert_array_equal(
        model.tree_.value[model.tree_.feature < 0], full.tree_.value[leaves]
    )


@pytest.mark.parametrize("unit", [1, 1e200])
def test_cross_validation_scores_the_absolute_error(unit):
    X, y, weights = make_table(16, 200, MIXED, "real", weights="fractional")
    own, scored = (
        fit(X, y * unit, weights, max_depth=3, pruning="cv", cv=3, scoring=scoring).cv_path_
        for scoring in (None, "neg_mean_absolute_error")
    )
    np.testing.assert_allclose(own.cv_score, scored.cv_score)
    assert own.scoring == "negative mean absolute error"


def test_an_outlier_does_not_blur_the_other_targets():
    X, y, _ = make_table(6, 400, CONTINUOUS, "real")
    near, far = (
        fit(X, np.append(y[:-1], outlier), max_depth=4, min_samples_leaf=3)
        for outlier in (100, 1e100)
    )
    np.testing.assert_array_equal(near.tree_.threshold, far.tree_.threshold)
    np.testing.assert_array_equal(near.tree_.value, far.tree_.value)


@pytest.mark.parametrize("exponent", [-1000, 1000])
def test_the_unit_of_the_targets_does_not_matter(exponent):
    X, y, _ = make_table(7, 100, NUMBERS, "whole")
    plain, scaled = fit(X, y, max_depth=3), fit(X, np.ldexp(y, exponent), max_depth=3)
    np.testing.assert_array_equal(scaled.predict(X), np.ldexp(plain.predict(X), exponent))
    np.testing.assert_allclose(scaled.feature_importances_, plain.feature_importances_)


def test_weights_act_as_repeats_in_any_unit():
    X, y, weights = make_table(8, 200, NUMBERS, "real", weights="whole")
    rows = np.arange(200).repeat(weights.astype(int))
    expected = fit(X[rows], y[rows], max_depth=5).predict(X[rows])
    for unit in (1, 0.1):
        model = fit(X, y, weights * unit, max_depth=5)
        np.testing.assert_array_equal(model.predict(X[rows]), expected)


@pytest.mark.parametrize("parameters", [{}, {"splitter": "random"}, {"max_features": 1}], ids=str)
def test_a_full_tree_fits_its_rows_on_any_number_of_threads(parameters):
    X, y, _ = make_table(9, 1500, (*MIXED, 40, "normal"), "real", missing=0.02)
    one, three = (fit(X, y, n_jobs=n_jobs, **parameters) for n_jobs in (1, 3))
    assert_same_tree(one, three)
    np.testing.assert_array_equal(one.predict(X), y)


def test_the_best_of_the_random_cuts_wins():
    X, y, _ = make_table(10, 60, CONTINUOUS[:2], "real")
    won = set()
    for seed in range(8):
        settings = {"splitter": "random", "max_depth": 1, "random_state": seed}
        # A column draws the same cut whatever the other holds.
        alone = [fit(X * own, y, **settings) for own in np.eye(2)]
        errors = [np.abs(model.predict(X) - y).sum() for model in alone]
        assert_same_tree(fit(X, y, **settings), alone[np.argmin(errors)])
        won.add(np.argmin(errors))
    assert won == {0, 1}


@pytest.mark.parametrize("splitter", ["best", "random"])
def test_a_sparse_table_gives_the_dense_tree(splitter):
    X, y, _ = make_table(11, 200, ("zeros", "coarse", "zeros"), "real", missing=0.05)
    assert_same_tree(*(fit(each, y, splitter=splitter) for each in (X, scipy.sparse.csr_array(X))))


def test_the_deviation_of_whole_targets_is_rounded_once():
    model = fit([[3], [5], [3], [8], [5]], [6, 7, 3, 4, 3], max_leaf_nodes=2)
    assert model.tree_.impurity.tolist() == [7 / 5, 3 / 2, 4 / 3]


def test_a_model_is_saved_and_speaks_of_medians(tmp_path):
    X, y, _ = make_table(13, 80, MIXED, "real")
    model = fit(X, y, max_depth=3)
    model.save(tmp_path / "model.jaxtree")
    assert_same_tree(jaxtree.load(tmp_path / "model.jaxtree"), model)
    assert_same_tree(pickle.loads(pickle.dumps(model)), model)
    assert "median" in model.to_dot()


def test_the_jax_back_end_and_several_devices_are_refused():
    X, y, _ = make_table(14, 20, NUMBERS, "real")
    with pytest.raises(ValueError, match="'absolute_error' needs the native core"):
        fit(X, y, backend="jax")
    with pytest.raises(ValueError, match="'absolute_error' runs on one CPU"):
        fit(X, y, device=jax.devices("cpu")[:2])
