"""What the fitted tree records."""

from copy import deepcopy

import numpy as np
import pytest
from sklearn.base import clone

from jaxtree._data.table import encode_table
from tests.support.export_tables import ESTIMATORS, mixed_model, mixed_table, new_rows
from tests.support.random_trees import parts_of, path_of


def splits_that_rows_reach_without_a_value(model, X):
    tree = model.tree_
    found = np.zeros(tree.node_count, bool)
    for row in encode_table(X, tree._schema):
        for node in parts_of(tree, row):
            while (node := tree._parent[node]) >= 0:
                found[node] |= np.isnan(row[tree.feature[node]])
    return found


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in ESTIMATORS),
        ("c45", {"pruning": "pessimistic"}),
        ("cart", {"ccp_alpha": 0.008}),
        ("cart", {"max_leaf_nodes": 20}),
    ],
)
def test_a_split_records_whether_it_saw_missing_values(name, settings):
    X = mixed_table(200, seed=0, missing=0.04)
    noise = np.random.default_rng(0).random(len(X)) < 0.3
    y = ((X["age"] > 18).to_numpy(int) + X["carrier"].isin(["AA", "UA"]).to_numpy(int) + noise) % 3
    model = clone(ESTIMATORS[name]).set_params(**settings).fit(X, y)
    expected = splits_that_rows_reach_without_a_value(model, X)
    assert 0 < expected.sum() < model.tree_.node_count - model.get_n_leaves()
    assert model.tree_._saw_missing.tolist() == expected.tolist()


@pytest.mark.parametrize(
    "derive", [lambda it: it, deepcopy, lambda it: it.prune("pessimistic", confidence=0.5)]
)
def test_the_tree_applies_rows_as_its_estimator_does(derive):
    tree, X = derive(mixed_model("id3")).tree_, new_rows(1)
    paths = [path_of(tree, row) for row in encode_table(X, tree._schema)]
    assert tree.apply(X).tolist() == [path[-1] for path in paths]
    assert tree.decision_path(X).tolil().rows.tolist() == paths
    assert tree.capacity == len(tree.feature)


@pytest.mark.parametrize(
    "derive",
    [
        lambda it: it.tree_,
        lambda it: deepcopy(it).tree_,
        lambda it: deepcopy(it.tree_),
        lambda it: it.prune("redundant").tree_,
        lambda it: it.prune("cost_complexity", ccp_alpha=0.001).tree_,
    ],
)
def test_no_public_array_can_be_written_to(derive):
    tree = derive(mixed_model("cart"))
    public = {name: getattr(tree, name) for name in dir(tree) if not name.startswith("_")}
    # Made anew for each caller.
    del public["n_classes"]
    arrays = [value for value in public.values() if isinstance(value, np.ndarray)]
    assert len(arrays) >= 9
    for array in (*arrays, tree.children(0)):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1
