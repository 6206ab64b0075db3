"""What a node draws: columns under `max_features`, and cuts under `splitter="random"`."""

import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import load_iris

from jaxtree import DecisionTreeClassifier


@pytest.mark.parametrize("seed", range(6))
def test_a_node_draws_on_until_a_column_can_split_it(seed):
    X, y = load_iris(return_X_y=True)
    for table in (X, X.round()):
        drawn = DecisionTreeClassifier(max_features="sqrt", random_state=seed).fit(table, y)
        assert drawn.score(table, y) == DecisionTreeClassifier().fit(table, y).score(table, y)


def random_threshold(x, y, seed):
    model = DecisionTreeClassifier(splitter="random", max_depth=1, random_state=seed)
    return model.fit(np.c_[x], y).tree_.threshold[0]


def test_random_thresholds_are_spread_evenly_over_the_range_and_not_over_the_rows():
    x, y = [2, 2.1, 2.2, 2.3, 12], [0, 0, 0, 0, 1]
    drawn = [random_threshold(x, y, seed) for seed in range(100)]
    assert stats.kstest(drawn, stats.uniform(2, 10).cdf).pvalue > 0.01


def test_a_random_threshold_stays_in_the_range_of_a_single_value():
    assert random_threshold([np.nan, 1.5, np.nan], [0, 1, 0], seed=0) == 1.5


@pytest.mark.parametrize("n_categories", [2, 20])
def test_each_category_takes_a_random_side_and_no_side_is_empty(n_categories):
    X, y = np.c_[np.arange(n_categories)], np.arange(n_categories) % 2
    settings = {"splitter": "random", "max_depth": 1, "categorical_features": "all"}
    settings["min_samples_category"] = 1
    models = [DecisionTreeClassifier(**settings, random_state=seed) for seed in range(100)]
    goes_left = np.array([model.fit(X, y).apply(X) == 1 for model in models])
    assert goes_left.any(axis=1).all() and not goes_left.all(axis=1).any()
    assert abs(goes_left.mean(axis=0) - 0.5).max() < 0.2
