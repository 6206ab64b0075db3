"""An edited tree's leaves under `monotonic_cst`."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import nnls
from sklearn.isotonic import isotonic_regression

from jaxtree import DecisionTreeClassifier, DecisionTreeRegressor, load
from jaxtree._edit.isotonic import isotonic_fit

SIGNS = {"up": 1, "down": -1}
# Every threshold lies between two of these, so they reach all that any value can.
VALUES = {
    "up": [0, 1, 2, 3, 4, np.nan],
    "down": [0, 1, 2, 3, 4, np.nan],
    "free": [0, 1, 2, np.nan],
    "kind": ["a", "b", "c", None, "unseen"],
}
GRID = pd.DataFrame(itertools.product(*VALUES.values()), columns=list(VALUES))


def edited(kind, seed):
    """A tree that was grown without constraints, with its rows, and with whole thresholds."""
    draw = np.random.default_rng(seed)
    X = GRID[GRID["kind"] != "unseen"].sample(2000, replace=True, random_state=seed)
    y = X["up"].fillna(2) - X["down"].fillna(2) + draw.normal(0, 5, len(X))
    y, weight = y > 0 if kind is DecisionTreeClassifier else y, draw.uniform(0.2, 3, len(X))
    model = kind(max_leaf_nodes=30).fit(X, draw.permutation(y))
    return model.set_params(monotonic_cst=SIGNS).edit(X, y, weight).model(), X, y, weight


def levels(model, X):
    return model.predict_proba(X)[:, 1] if hasattr(model, "classes_") else model.predict(X)


def check_least_squares_in_order(model, X, y, weight):
    """The pairs come from the grid, and the fit from the dual problem. Returns the leaves moved."""
    leaves, leaf = np.unique(model.apply(X), return_inverse=True)
    total = np.bincount(leaf, weight)
    own = np.bincount(leaf, weight * y) / total
    cells = leaves.searchsorted(model.apply(GRID)).reshape([len(each) for each in VALUES.values()])
    steps = [(cells[:4], cells[1:5]), (cells[:, 1:5], cells[:, :4])]
    low, high = np.unique(np.hstack([[a.ravel(), b.ravel()] for a, b in steps]), axis=1)
    rises = (np.eye(len(leaves))[high] - np.eye(len(leaves))[low]).T
    multipliers = nnls(rises / np.sqrt(total)[:, None], -np.sqrt(total) * own)[0]
    assert_allclose(levels(model, X), (own + rises @ multipliers / total)[leaf], atol=1e-9)
    value = model.tree_.value[leaves, 0, -1]
    assert (value[low] <= value[high]).all()
    return (~np.isclose(value, own)).sum()


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
@pytest.mark.parametrize("seed", range(5))
def test_the_leaves_take_the_weighted_isotonic_fit(kind, seed):
    assert check_least_squares_in_order(*edited(kind, seed)) > 0


def test_pruning_a_saved_model_fits_its_leaves_again(tmp_path):
    model, *rows = edited(DecisionTreeRegressor, 1)
    model.save(tmp_path / "model")
    for alpha in model.pruning_path().ccp_alphas[1:-1:2]:
        pruned = load(tmp_path / "model").prune("cost_complexity", ccp_alpha=alpha)
        check_least_squares_in_order(pruned, *rows)
    assert_allclose(model.prune("redundant").predict(GRID), model.predict(GRID))


def test_a_chain_is_fitted_as_by_scikit_learn():
    draw = np.random.default_rng(0)
    y, weight = np.arange(60) / 20 + draw.normal(size=60), 10 ** draw.uniform(-3, 3, 60)
    fit = isotonic_fit(y, weight, np.array([range(59), range(1, 60)]))
    assert_allclose(fit, isotonic_regression(y, sample_weight=weight))


@pytest.mark.parametrize("seed", range(10))
def test_any_order_with_very_unequal_weights_is_fitted_as_by_the_max_min_formula(seed):
    draw = np.random.default_rng(seed)
    y, weight = draw.normal(size=9), 10 ** draw.uniform(-4, 4, 9)
    low, high = np.triu(draw.random((9, 9)) < 0.3, 1).nonzero()
    sets = np.array(list(itertools.product([False, True], repeat=9)))
    upper = sets[(sets[:, low] <= sets[:, high]).all(1)]
    expected = []
    for item in range(9):
        shared = (upper[upper[:, item], None] & ~upper[~upper[:, item]]) * weight
        expected.append((shared @ y / shared.sum(-1)).min(1).max())
    assert_allclose(isotonic_fit(y, weight, np.array([low, high])), expected, atol=1e-9)


def test_too_many_neighbours_are_refused_until_the_tree_is_smaller(monkeypatch):
    model, *rows = edited(DecisionTreeRegressor, 1)
    monkeypatch.setattr("jaxtree._edit.order.MOST_PAIRS", 5)
    editor = model.edit(*rows)
    with pytest.raises(ValueError, match=r"30 leaves make more than 5 pairs.*collapse"):
        editor.model()
    assert editor.collapse(0).model().get_n_leaves() == 1


def test_a_split_against_the_constraint_is_refused_with_the_rates():
    X, y = [[0], [0], [1], [1], [2], [2], [2], [2]], [1, 0, 0, 0, 1, 1, 1, 0]
    editor = DecisionTreeClassifier(monotonic_cst=[1]).fit(X, y).edit(X, y)
    before = str(editor)
    with pytest.raises(ValueError, match=r"of 1 would go from 50\.0% to 0%.*must not fall"):
        editor.split(1, 0, at=0.5)
    with pytest.raises(ValueError, match="keeps to monotonic_cst"):
        editor.split(1, 0)
    assert str(editor) == before
    assert editor.candidates(1)["feature"] == []
