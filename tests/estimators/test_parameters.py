"""The check of parameters agrees with scikit-learn's, without using it."""

import numpy as np
import pandas as pd
import pytest
from sklearn import tree as peers

from jaxtree import DecisionTreeClassifier, DecisionTreeRegressor

VALUES = [None, -1, 0, 1, 2, np.int8(3), 0.0, 0.5, 0.6, 1.0, 1.5, np.nan, np.inf, "sqrt", "no", []]
SHARED = (
    *("max_depth", "min_samples_split", "min_samples_leaf", "min_weight_fraction_leaf"),
    *("max_features", "random_state", "max_leaf_nodes", "min_impurity_decrease", "ccp_alpha"),
    *("criterion", "splitter", "class_weight", "monotonic_cst"),
)


def refuses(kind, name, value):
    try:
        kind(**{name: value}).fit([[0]], [0])
    except ValueError as error:
        return isinstance(error, TypeError) and name in str(error)
    except IndexError:
        pass  # scikit-learn's check let it through.
    return False


@pytest.mark.parametrize("name", SHARED)
def test_the_values_that_scikit_learn_refuses_are_refused_with_both_its_error_types(name):
    ours, theirs = (
        [value for value in VALUES if refuses(kind, name, value)]
        for kind in (DecisionTreeClassifier, peers.DecisionTreeClassifier)
    )
    assert ours == theirs != []


def test_the_error_says_what_is_taken():
    with pytest.raises(ValueError, match=r"""'backend'.*"auto", "native" or "jax"\. Got 'c'"""):
        DecisionTreeClassifier(backend="c").fit([[0]], [0])


RNG = np.random.default_rng(0)
TABLE, AMOUNTS = RNG.random((80, 3)), RNG.random(80)
NAMES = ["age", "income", "debt"]


@pytest.mark.parametrize(
    ("columns", "signs"),
    [
        (NAMES, {"debt": -1, "income": 1}),
        (NAMES, pd.Series({"debt": -1, "income": 1, "age": 0})),
        (NAMES, pd.Series([0, 1, -1])),
        (pd.MultiIndex.from_product([["a"], NAMES]), {("a", "debt"): -1, "a_income": 1}),
        ([2019, 2020, 2021], {2021: -1, 2020: 1}),
        ([2019, 2020, 2021], pd.Series({2021: -1, 2020: 1, 2019: 0})),
        (None, {2: -1, "x1": 1}),
    ],
)
def test_monotonic_signs_may_go_by_name(columns, signs):
    X = TABLE if columns is None else pd.DataFrame(TABLE, columns=columns)
    named, listed, free = (
        DecisionTreeRegressor(monotonic_cst=each).fit(X, AMOUNTS)
        for each in (signs, [0, 1, -1], None)
    )
    assert named.to_text() == listed.to_text() != free.to_text()
    assert list(named.to_sklearn().monotonic_cst) == [0, 1, -1]


@pytest.mark.parametrize(
    ("signs", "cause"),
    [
        ({"incme": 1}, "'incme', which is no column.*mean 'income'"),
        ({"income": 2}, "-1, 0 or 1"),
        ({"income": [1, 1]}, "-1, 0 or 1"),
        ({"income": "up"}, "-1, 0 or 1"),
    ],
)
def test_a_wrong_name_or_sign_is_refused(signs, cause):
    with pytest.raises(ValueError, match=cause):
        DecisionTreeRegressor(monotonic_cst=signs).fit(pd.DataFrame(TABLE, columns=NAMES), AMOUNTS)
