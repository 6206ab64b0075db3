"""Several roots grow as one frontier, and few parents' carries are alive at once."""

import weakref

import numpy as np
import pytest

from jaxtree import DecisionTreeClassifier, DecisionTreeRegressor
from jaxtree._estimators import fitting
from jaxtree._grow.cpu_backend import sorted_nodes, table
from tests.forms import assert_identical
from tests.tables import MIXED, NUMBERS, make_table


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
    grow_together, grown = fitting.grow_together, []

    def recording(data, options, row_sets, **placement):
        trees = grow_together(data, options, row_sets, **placement)
        grown.extend(zip(row_sets[1:], trees[1:], strict=True))
        return trees

    monkeypatch.setattr(fitting, "grow_together", recording)
    model.set_params(pruning="cv", cv=3).fit(X, y)
    assert len(grown) == 3
    for rows, tree in grown:
        in_fold = np.bincount(rows, minlength=len(y))
        assert_identical(tree, model.set_params(pruning=None).fit(X, y, in_fold).tree_)


def test_a_lopsided_tree_does_not_keep_the_sorted_order_of_every_level(monkeypatch):
    # Each split takes a block off the high end, which is still to be split by the other column.
    block = np.arange(1200) // 20
    X = np.column_stack([block, np.arange(1200) % 2]).astype(float)
    y = 4.0**block * (1 + X[:, 1] / 8)
    new_order, orders, alive = sorted_nodes.new_order, [], []

    def watched(size, n_columns):
        order = new_order(size, n_columns)
        orders.append(weakref.ref(order.words))
        alive.append(sum(len(words()) for words in orders if words() is not None))
        return order

    monkeypatch.setattr(sorted_nodes, "new_order", watched)
    monkeypatch.setattr(table, "SORTED_CELLS", 50)
    assert DecisionTreeRegressor(n_jobs=1).fit(X, y).get_depth() >= 60
    assert max(alive) <= 3 * X.size
