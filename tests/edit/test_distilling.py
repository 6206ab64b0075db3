"""One tree from a forest."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError

from jaxtree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    load,
)
from jaxtree._edit.made_up import Couples, blended, couple_rows, swapped, two_labels
from tests.edit.tables import loans

X, LABELS, AMOUNTS = loans(400)
WEIGHT = np.random.default_rng(0).uniform(-0.2, 2, len(X)).clip(0)


@pytest.fixture(scope="module")
def classifier():
    return RandomForestClassifier(20).fit(X, LABELS)


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [
        (RandomForestClassifier, {}),
        (RandomForestClassifier, {"misclassification_cost": {"bad": 3}, "max_depth": 3}),
        (RandomForestClassifier, {"splitter": "lookahead", "max_leaf_nodes": 4}),
        (RandomForestClassifier, {"ccp_cost": "error"}),
        (RandomForestRegressor, {"min_samples_leaf": 25}),
        (RandomForestRegressor, {"min_weight_fraction_leaf": 0.06, "criterion": "poisson"}),
        (ExtraTreesRegressor, {"multiway": True, "max_leaf_nodes": 30}),
    ],
)
def test_the_leaves_hold_real_rows_and_have_their_values(kind, parameters, tmp_path):
    classify = kind is RandomForestClassifier
    y = LABELS == "good" if classify else AMOUNTS
    forest = kind(20).fit(X, LABELS if classify else y, WEIGHT)
    forest.distill(X, LABELS if classify else y, WEIGHT, **parameters).save(tmp_path / "tree")
    model, own = load(tmp_path / "tree"), WEIGHT > 0
    assert type(model) is (DecisionTreeClassifier if classify else DecisionTreeRegressor)
    assert 3 <= model.get_n_leaves() <= parameters.get("max_leaf_nodes", 16)

    leaves, leaf, counts = np.unique(model.apply(X[own]), return_inverse=True, return_counts=True)
    total = np.bincount(leaf, WEIGHT[own])
    assert len(leaves) == model.get_n_leaves()
    assert_array_equal(model.tree_.n_node_samples[leaves], counts)
    assert counts.min() >= parameters.get("min_samples_leaf", 8)
    assert total.min() >= parameters.get("min_weight_fraction_leaf", 0) * total.sum()
    assert_allclose(model.tree_.value[leaves, 0, -1], np.bincount(leaf, (WEIGHT * y)[own]) / total)


def test_the_splits_are_the_forests_and_not_those_of_the_given_targets():
    rows = np.random.default_rng(0).normal(size=(300, 3))
    forest = RandomForestRegressor(10).fit(rows, rows[:, 2] > 0)
    assert forest.distill(rows, rows[:, 0], max_depth=1).tree_.feature[0] == 2


def test_shares_under_a_half_are_learned_too():
    draw = np.random.default_rng(0)
    rows = draw.random((2000, 3))
    y = draw.random(2000) < np.where(rows[:, 1] > 0.5, 0.25, 0.02)
    forest = RandomForestClassifier(20, min_samples_leaf=100).fit(rows, y)
    assert not forest.predict(rows).any()
    tree = forest.distill(rows, y, max_leaf_nodes=2).tree_
    assert tree.feature[0] == 1 and tree.threshold[0] == pytest.approx(0.5, abs=0.03)
    assert forest.distill(rows, y, ccp_cost="error").get_n_leaves() == 1


def test_a_category_that_the_forest_never_saw_does_not_shift_the_others():
    old = pd.DataFrame({"kind": ["b", "c", "d"] * 40})
    new = pd.DataFrame({"kind": ["a", "b", "c", "d"] * 40})
    forest = RandomForestRegressor(5).fit(old, old["kind"] == "c")
    model = forest.distill(new, new["kind"] == "c", max_depth=1)
    assert_array_equal(model.predict(new), new["kind"] == "c")


def test_the_forests_monotonic_constraints_hold():
    model = RandomForestRegressor(20, monotonic_cst={"age": 1}).fit(X, AMOUNTS).distill(X, AMOUNTS)
    by_age = [model.predict(X.assign(age=age)) for age in range(18, 70, 3)]
    assert (np.diff(by_age, axis=0) >= 0).all()


def test_the_seed_alone_decides_the_tree(classifier):
    texts = [classifier.distill(X, LABELS, random_state=seed).to_text() for seed in (None, 0, 1)]
    assert texts[0] == texts[1] != texts[2]


def test_mates_are_near_in_the_order_of_leaves_and_give_half_the_cells():
    draw = np.random.default_rng(0)
    leaf = draw.permutation(500)
    row, mate = couples = couple_rows(np.stack([leaf, leaf]), 5000, 30, draw)
    assert_array_equal(np.bincount(row), 10)
    assert abs(leaf[row] - leaf[mate]).max() == 30
    donors = swapped(couples, 4, draw).T
    assert ((donors == row) | (donors == mate)).all()
    assert (donors == row).mean() == pytest.approx(0.5, abs=0.03)


def test_numbers_are_blended_but_categories_and_gaps_are_swapped():
    matrix = np.tile(np.arange(100.0)[::-1, None], 3)
    matrix[40, 2] = np.nan
    couples = Couples(np.full(2000, 40), np.full(2000, 60))
    donors = blended(couples, matrix, np.array([False, True, False]), np.random.default_rng(0))
    assert set(donors[:, 0]) == set(range(34, 67))
    assert set(donors[:, 1]) == set(donors[:, 2]) == {40, 60}


@pytest.mark.parametrize("shares", [[0.1, 0, 0.6, 0.3], [0, 1, 0, 0], [0.5, 0, 0, 0.5]])
def test_two_weighted_labels_are_the_shares_on_average(shares):
    labels, weight = two_labels(np.tile(shares, (20_000, 1)), np.random.default_rng(0))
    assert (weight > 0).all()
    assert_allclose(np.bincount(labels.ravel(), weight.ravel(), 4) / 20_000, shares, rtol=0.05)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"pruning": "cv"}, "does not take pruning"),
        ({"categorical_features": ["age"]}, "give categorical_features to the forest"),
        ({"max_leaves": 4}, "max_leaves"),
        ({"max_depth": 0}, "max_depth"),
    ],
)
def test_parameters_that_cannot_act_are_refused_by_name(classifier, parameters, message):
    with pytest.raises(ValueError, match=message):
        classifier.distill(X, LABELS, **parameters)


def test_what_cannot_be_distilled_is_refused():
    rows, y = np.eye(4), np.array([0, 1, 0, 1])
    with pytest.raises(NotFittedError):
        RandomForestClassifier().distill(rows, y)
    with pytest.raises(ValueError, match="sparse"):
        RandomForestClassifier(2).fit(rows, y).distill(sparse.csr_array(rows), y)
    with pytest.raises(ValueError, match="several outputs"):
        RandomForestClassifier(2).fit(rows, np.c_[y, y]).distill(rows, np.c_[y, y])
