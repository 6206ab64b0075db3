"""Targets whose squares leave float64 give what they give at scale 1."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxtree import DecisionTreeRegressor, load
from tests.support.tables import CONTINUOUS, make_table

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

X, Y, WEIGHT = make_table(0, 200, CONTINUOUS, "real", weights="fractional")
X_VAL, Y_VAL = X[:80] + 0.2, Y[:80]
SCALES = [1e100, 1e160, 1e300, 1e-170]


@pytest.mark.parametrize(
    "parameters",
    [
        {"max_depth": 4},
        {"max_leaf_nodes": 9},
        {"pruning": "cv", "max_depth": 5, "cv": 3},
        {"pruning": "cv_1se", "max_depth": 5, "cv": 3},
        {"pruning": "cv", "max_depth": 3, "cv": 2, "scoring": "neg_mean_absolute_error"},
        {"pruning": "pre"},
        {"pruning": "reduced_error", "max_depth": 5},
        {"pruning": "cv", "max_depth": 3, "cv": 3, "criterion": "poisson"},
    ],
    ids=str,
)
def test_a_fit_gives_the_tree_and_the_importances_of_scale_one(parameters):
    y = Y - Y.min() if "criterion" in parameters else Y
    expected = DecisionTreeRegressor(**parameters).fit(X, y, WEIGHT)
    assert expected.get_n_leaves() > 1
    for scale in SCALES:
        model = DecisionTreeRegressor(**parameters).fit(X, y * scale, WEIGHT)
        assert_array_equal(model.tree_.threshold, expected.tree_.threshold)
        assert_allclose(model.predict(X) / scale, expected.predict(X))
        assert_allclose(model.feature_importances_, expected.feature_importances_)


@pytest.mark.parametrize("scale", SCALES)
def test_a_saved_tree_is_pruned_as_at_scale_one(scale, tmp_path):
    model, expected = (DecisionTreeRegressor(max_depth=5).fit(X, y) for y in (Y * scale, Y))
    model.save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert_array_equal(model.pruning_path().n_leaves, expected.pruning_path().n_leaves)
    pruned = model.prune("reduced_error", X_val=X_VAL, y_val=Y_VAL * scale)
    assert_array_equal(
        pruned.tree_.feature,
        expected.prune("reduced_error", X_val=X_VAL, y_val=Y_VAL).tree_.feature,
    )


@pytest.mark.parametrize("scale", [1e155, 1e-150])
@pytest.mark.parametrize("name", ["ccp_alpha", "min_impurity_decrease"])
def test_a_limit_on_the_impurity_is_in_the_targets_own_unit(name, scale):
    expected = DecisionTreeRegressor(**{name: 0.01}).fit(X, Y)
    model = DecisionTreeRegressor(**{name: 0.01 * scale * scale}).fit(X, Y * scale)
    assert 1 < model.get_n_leaves() == expected.get_n_leaves() < 100


def test_one_huge_target_does_not_hide_the_others_from_pruning():
    x, y = np.arange(5.0)[:, None], [0, 1, 10, 11, 1e160]
    pruned = DecisionTreeRegressor().fit(x, y).prune("cost_complexity", ccp_alpha=1)
    assert pruned.predict(x).tolist() == [0.5, 0.5, 10.5, 10.5, 1e160]
