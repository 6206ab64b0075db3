"""Several roots grow together, on one binned table."""

import numpy as np
import pytest

from jaxtree import DecisionTreeClassifier, DecisionTreeRegressor
from jaxtree._estimators.fitting import plan
from tests.support.forms import assert_identical
from tests.support.tables import MIXED, NUMBERS, make_table


@pytest.mark.parametrize(
    ("model", "target", "columns"),
    [
        (DecisionTreeClassifier(), 2, NUMBERS),
        (DecisionTreeClassifier(max_leaf_nodes=20), 2, MIXED),
        (DecisionTreeRegressor(max_depth=6, min_samples_leaf=5), "real", NUMBERS),
    ],
    ids=["full", "best first", "regression"],
)
def test_folds_that_grow_together_are_the_trees_of_their_own_rows(
    model, target, columns, monkeypatch
):
    X, y, _ = make_table(0, 4000, columns, target, missing=0.1)
    grow_together, grown = plan.grow_together, []

    def recording(data, options, row_sets, **placement):
        trees = grow_together(data, options, row_sets, **placement)
        grown.extend(zip(row_sets[1:], trees[1:], strict=True))
        return trees

    monkeypatch.setattr(plan, "grow_together", recording)
    model.set_params(pruning="cv", cv=3).fit(X, y)
    assert len(grown) == 3
    for rows, tree in grown:
        in_fold = np.bincount(rows, minlength=len(y))
        assert_identical(tree, model.set_params(pruning=None).fit(X, y, in_fold).tree_)
