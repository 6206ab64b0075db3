"""`max_features`: the columns that a node draws."""

import pytest
from sklearn.datasets import load_iris

from jaxtree import DecisionTreeClassifier


@pytest.mark.parametrize("seed", range(6))
def test_a_node_draws_on_until_a_column_can_split_it(seed):
    X, y = load_iris(return_X_y=True)
    for table in (X, X.round()):
        drawn = DecisionTreeClassifier(max_features="sqrt", random_state=seed).fit(table, y)
        assert drawn.score(table, y) == DecisionTreeClassifier().fit(table, y).score(table, y)
