"""`fit(groups=)` holds out whole groups."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.model_selection import GroupKFold, cross_val_score

from jaxtree import DecisionTreeClassifier
from jaxtree._data.reading import read_training
from jaxtree._estimators.fitting.folds import folds, hold_out

# Each customer's rows are alike, and x tells nothing about another customer.
RNG = np.random.default_rng(0)
GROUPS = RNG.permutation(np.arange(60).repeat(RNG.integers(2, 9, 60)))
X, Y = RNG.random((60, 2))[GROUPS], RNG.integers(2, size=60)[GROUPS]


def test_a_splitter_gets_the_groups():
    splits = list(GroupKFold(3).split(X, Y, GROUPS))
    listed = DecisionTreeClassifier(pruning="cv", cv=splits).fit(X, Y)
    model = DecisionTreeClassifier(pruning="cv", cv=GroupKFold(3)).fit(X, Y, groups=GROUPS)
    assert_array_equal(model.cv_path_.cv_score, listed.cv_path_.cv_score)


@pytest.mark.parametrize("pruning", ["cv_1se", "reduced_error"])
def test_groups_keep_the_tree_from_learning_customers_by_heart(pruning):
    model = DecisionTreeClassifier(pruning=pruning)
    assert 2 * model.fit(X, Y, groups=GROUPS).get_n_leaves() < model.fit(X, Y).get_n_leaves()


def test_folds_are_even_and_neither_they_nor_the_validation_set_part_a_group():
    weight = np.arange(len(Y)) % 5
    data = read_training(X, Y, weight, classify=True)
    splits, held = folds(data, 4, None, X, Y, GROUPS), hold_out(data, 0.25, None, GROUPS)
    for train, test in (*splits, held):
        assert not set(GROUPS[train]) & set(GROUPS[test])
        assert sorted([*train, *test]) == np.flatnonzero(weight).tolist()
    assert sorted(np.concatenate([test for _, test in splits])) == np.flatnonzero(weight).tolist()
    assert np.ptp([len(test) for _, test in splits]) <= np.bincount(GROUPS).max()
    assert len(set(GROUPS[held.test])) == np.ceil(0.25 * len(set(GROUPS[weight > 0])))


@pytest.mark.parametrize("convert", [list, pd.Categorical, pl.Series])
def test_groups_may_be_text_in_any_container(convert):
    model, names = DecisionTreeClassifier(pruning="cv"), [f"{group:02}" for group in GROUPS]
    scores = [model.fit(X, Y, groups=each).cv_path_.cv_score for each in (GROUPS, convert(names))]
    assert_array_equal(*scores)


def test_routed_groups_reach_the_fit_only_on_request():
    outer = {"cv": GroupKFold(2), "params": {"groups": GROUPS}, "error_score": "raise"}
    with sklearn.config_context(enable_metadata_routing=True):
        assert len(cross_val_score(DecisionTreeClassifier(), X, Y, **outer)) == 2
        nested = DecisionTreeClassifier(pruning="cv", cv=GroupKFold(2))
        with pytest.raises(ValueError, match=r"GroupKFold needs.*groups="):
            cross_val_score(nested, X, Y, **outer)
        assert len(cross_val_score(nested.set_fit_request(groups=True), X, Y, **outer)) == 2


@pytest.mark.parametrize(
    ("parameters", "arguments", "cause"),
    [
        ({"pruning": None}, {}, "holds out no rows"),
        ({"pruning": "pre"}, {"X_val": X, "y_val": Y}, "cannot go with X_val"),
        ({"cv": [([0], [1])]}, {}, "a list of splits"),
        ({"cv": 61}, {}, "number of groups, which is 60"),
        ({"pruning": "pre"}, {"groups": 0 * GROUPS}, "none of the 1 group"),
        ({}, {"groups": GROUPS[1:]}, "one per row"),
        ({"cv": GroupKFold(2)}, {"groups": np.append(np.nan, GROUPS[1:])}, "missing.* row 0"),
    ],
)
def test_groups_that_cannot_be_used_are_refused(parameters, arguments, cause):
    model = DecisionTreeClassifier(**{"pruning": "cv"} | parameters)
    with pytest.raises(ValueError, match=cause):
        model.fit(X, Y, **{"groups": GROUPS} | arguments)
