"""Reduced-error pruning and pre-pruning against plain recursive versions."""

import jax
import numpy as np
import pandas as pd
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_classifier

from jaxtree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from jaxtree._data.host_table import SpreadTable
from jaxtree._data.table import encode_table
from jaxtree._predict import batch, route
from jaxtree._predict.placement import SMALL_TABLE_ROWS
from jaxtree._prune import held_out
from jaxtree._prune.pre import ValidationGate
from jaxtree._tree import BLEND, STOP, collapse_nodes
from tests.support.random_trees import branch_of
from tests.support.tables import MIXED, make_table

CASES = {
    "binary": (DecisionTreeClassifier(), {"target": 3, "missing": 0.05}),
    "weighted": (DecisionTreeClassifier(), {"target": 3, "weights": "fractional"}),
    "two outputs": (DecisionTreeClassifier(), {"target": 3, "outputs": 2}),
    "rows that stop": (ID3Classifier(), {"target": 3, "missing": 0.05}),
    "rows that blend": (C45Classifier(pruning=None), {"target": 3, "missing": 0.2}),
    "regression": (DecisionTreeRegressor(), {"target": "real", "weights": "whole"}),
}


def halves(kind, seed=0):
    X, y, weights = make_table(seed, 500, MIXED, **CASES[kind][1])
    weights = np.ones(len(y)) if weights is None else weights
    validation = {"X_val": X[300:], "y_val": y[300:], "sample_weight_val": weights[300:]}
    return clone(CASES[kind][0]), (X[:300], y[:300], weights[:300]), validation


def plainly_pruned(model, how, X_val, y_val, sample_weight_val):
    """The tree cut by one recursion over its nodes; `how` is "pre", "prune" or "keep"."""
    tree, y = model.tree_, y_val.reshape(len(y_val), -1)
    matrix, leaves = encode_table(X_val, tree._schema), np.zeros(tree.node_count, bool)

    def error(node, weight):
        if is_classifier(model):
            return weight @ (y != tree._best_class(tree.value[node])).mean(1)
        return weight @ ((y - tree.value[node, :, 0]) ** 2).mean(1)

    def visit(node, weight):
        own = error(node, weight)
        if tree.feature[node] < 0:
            return own
        branch = np.array([branch_of(tree, node, row) for row in matrix])
        split = error(node, weight * (branch == STOP))
        for index, child in enumerate(tree.children(node)):
            share = tree.weighted_n_node_samples[child] / tree.weighted_n_node_samples[node]
            split += visit(child, weight * ((branch == index) + share * (branch == BLEND)))
        leaves[node] = split > own + (1e-9 if how == "keep" else -1e-9)
        return own if leaves[node] or how == "pre" else split

    visit(0, sample_weight_val)
    return collapse_nodes(tree, leaves)


def assert_same(tree, expected):
    assert tree.n_leaves > 1
    for name in ("_parent", "feature", "threshold", "n_node_samples"):
        assert_array_equal(getattr(tree, name), getattr(expected, name))


@pytest.mark.parametrize("ties", ["prune", "keep"])
@pytest.mark.parametrize("kind", CASES)
def test_reduced_error_pruning_equals_the_recursive_one(kind, ties):
    model, training, validation = halves(kind)
    pruned = model.fit(*training).prune("reduced_error", ties=ties, **validation)
    assert pruned.get_n_leaves() < model.get_n_leaves()
    assert_same(pruned.tree_, plainly_pruned(model, ties, **validation))


@pytest.mark.parametrize("kind", CASES)
def test_pre_pruning_keeps_the_splits_that_lower_the_error_at_once(kind):
    model, training, validation = halves(kind)
    expected = plainly_pruned(model.fit(*training), "pre", **validation)
    assert_same(model.set_params(pruning="pre").fit(*training, **validation).tree_, expected)


def test_pre_pruning_grows_nothing_below_a_refused_split(monkeypatch):
    proposed, admit = [], ValidationGate.admit

    def counting(gate, step, nodes):
        proposed.extend(nodes)
        return admit(gate, step, nodes)

    monkeypatch.setattr(ValidationGate, "admit", counting)
    model, training, validation = halves("binary")
    tree = model.set_params(pruning="pre").fit(*training, **validation).tree_
    assert tree.node_count - tree.n_leaves < len(proposed) <= tree.node_count


def test_rows_that_blend_give_the_same_tree_in_small_blocks(monkeypatch):
    model, training, validation = halves("rows that blend")
    expected = model.fit(*training).prune("reduced_error", **validation).tree_
    monkeypatch.setattr(held_out, "VISIT_CELLS", 1)
    assert_same(model.prune("reduced_error", **validation).tree_, expected)


@pytest.mark.parametrize("class_weight", [{0: 4, 1: 1, 2: 0.5}, "balanced"])
def test_class_weights_weigh_the_validation_rows_in_fit_and_in_prune(class_weight):
    model, (X, y, _), validation = halves("binary")
    y = np.where(np.arange(len(y)) % 3 == 0, 1, y)
    model.set_params(class_weight=class_weight).fit(X, y)
    by_class = 100 / np.bincount(y) if class_weight == "balanced" else np.array([4, 1, 0.5])
    weighted = validation | {"sample_weight_val": by_class[validation["y_val"]]}
    expected = plainly_pruned(model, "prune", **weighted)

    pruned = model.prune("reduced_error", **validation)
    assert_same(pruned.tree_, expected)
    assert_same(clone(pruned).fit(X, y, **validation).tree_, expected)


def test_a_class_never_seen_in_training_is_an_error_of_every_tree():
    model = DecisionTreeClassifier().fit([[0], [0], [1]], ["a", "a", "b"])
    unseen = {"X_val": [[1]] * 4, "y_val": ["b", "new", "new", "new"]}
    assert model.prune("reduced_error", **unseen).get_n_leaves() == 2
    assert model.prune("reduced_error", X_val=[[1]], y_val=["new"]).get_n_leaves() == 1


def test_ties_survive_the_rounding_of_fractional_weights():
    model = DecisionTreeClassifier().fit([[0], [0], [1]], [0, 0, 1])
    for y_val in ([1, 1, 0], [0, 0, 1]):
        tied = {"X_val": [[1]] * 3, "y_val": y_val, "sample_weight_val": [0.1, 0.2, 0.3]}
        assert model.prune("reduced_error", **tied).get_n_leaves() == 1
        assert model.prune("reduced_error", **tied, ties="keep").get_n_leaves() == 2


def test_a_large_offset_in_the_target_changes_nothing():
    X, y, _ = make_table(0, 500, MIXED, "real")
    y = (y * 64).round() / 64
    plain = DecisionTreeRegressor(pruning="reduced_error", min_samples_leaf=5)
    assert_same(clone(plain).fit(X, y + 2**30).tree_, plain.fit(X, y).tree_)


@pytest.mark.parametrize("pruning", ["pre", "reduced_error"])
def test_the_held_out_share_is_stratified_seeded_and_not_refitted(pruning):
    X, y, _ = make_table(0, 400, MIXED, 2)
    y = np.where(np.arange(400) < 20, 2, y)
    model = DecisionTreeClassifier(pruning=pruning, validation_fraction=0.25)
    trees = [clone(model).set_params(random_state=seed).fit(X, y).tree_ for seed in (None, 0, 1)]
    for tree in trees:
        assert tree.n_node_samples[0] == 300
        assert tree.value[0, 0, 2] == pytest.approx(0.05)
    assert_same(trees[0], trees[1])
    assert not np.array_equal(trees[1].n_node_samples, trees[2].n_node_samples)


def test_a_class_of_one_row_does_not_prevent_holding_out():
    model = DecisionTreeClassifier(pruning="pre").fit(np.arange(20)[:, None], [0] * 19 + [1])
    assert model.tree_.n_node_samples[0] == 16


def test_rows_without_weight_are_not_counted_in_the_held_out_share():
    X, y, _ = make_table(0, 200, MIXED, 2)
    model = DecisionTreeClassifier(pruning="reduced_error")
    padded = clone(model).fit(X, y, np.arange(200) < 150)
    assert_same(padded.tree_, model.fit(X[:150], y[:150]).tree_)


@pytest.mark.parametrize(
    ("X_val", "y_val", "message"),
    [
        (pd.DataFrame({"b": [1.0]}), [0], "'a'"),
        (np.ones((1, 2)), [0], "X_val has 2"),
        (pd.DataFrame({"a": np.ones(0)}), [], "X_val"),
        (pd.DataFrame({"a": [1.0]}), [0, 1], "y_val"),
        (pd.DataFrame({"a": [1.0]}), None, "y_val"),
    ],
    ids=["other name", "other width", "empty", "other length", "no target"],
)
def test_a_validation_set_that_does_not_fit_is_refused(X_val, y_val, message):
    X, y = pd.DataFrame({"a": [0.0, 1.0]}), [0, 1]
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier(pruning="pre").fit(X, y, X_val=X_val, y_val=y_val)
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier().fit(X, y).prune("reduced_error", X_val=X_val, y_val=y_val)


@pytest.mark.parametrize("layout", [("a", "b"), ("a", None), (None, ("a", "b"))])
def test_cells_read_from_the_shards_of_a_table_keep_every_bit(layout):
    table = np.random.default_rng(0).normal(size=(8, 4))
    table[1, 2] = np.nan
    mesh = Mesh(np.reshape(jax.devices("cpu")[:4], (2, 2)), ("a", "b"))
    with jax.enable_x64(True):
        spread = SpreadTable(jax.device_put(table, NamedSharding(mesh, PartitionSpec(*layout))))
    rows, columns = np.array([7, 1, 1, 4]), np.array([0, 2, 3, 1])
    assert_array_equal(spread[rows, columns], table[rows, columns])
    assert_array_equal(spread.take(rows, axis=0), table[rows])


@pytest.mark.parametrize("pruning", ["cv", "reduced_error"])
def test_many_held_out_rows_are_walked_where_the_parameters_say(pruning, monkeypatch):
    placement, asked = {"device": "cpu", "backend": "native", "n_jobs": 1}, []

    def look_up(tree, matrix, by_node, **given):
        asked.append(given)
        return route.look_up(tree, matrix, by_node, 1)

    monkeypatch.setattr(batch, "look_up", look_up)
    X, y, _ = make_table(0, 2 * SMALL_TABLE_ROWS + 10)
    model = DecisionTreeClassifier(max_depth=2, cv=2, validation_fraction=0.5, **placement)
    model.set_params(pruning=pruning).fit(X, y).prune("reduced_error", X_val=X, y_val=y)
    assert asked == [placement] * (3 if pruning == "cv" else 2)
