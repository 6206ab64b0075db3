"""Routing rows on the native core, against a recursive reading of the tree."""

import gc
import weakref

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from jaxtree._predict import batch, route
from tests.support import random_trees as trees

SCHEMA = trees.schema_of(2, range(4), range(23))
KINDS = ["binary", "multiway", "c45"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("count", [1, 200])
def test_rows_stop_where_the_splits_say(kind, dtype, count):
    for seed in range(8):
        tree = trees.random_tree(seed, SCHEMA, kind)
        rows = trees.random_rows(seed, SCHEMA, count, dtype)
        assert_array_equal(batch.apply(tree, rows), trees.expected_stops(tree, rows))


@pytest.mark.parametrize("kind", KINDS)
def test_values_and_classes_are_those_of_the_parts(kind):
    tree, rows = trees.random_tree(1, SCHEMA, kind), trees.random_rows(1, SCHEMA, 300)
    expected = trees.expected_values(tree, rows)
    assert_allclose(batch.values(tree, rows), expected, rtol=1e-12)
    assert_array_equal(batch.best_classes(tree, rows), expected.argmax(-1))


def test_destinations_list_every_part_in_order():
    tree, rows = trees.random_tree(2, SCHEMA, "c45"), trees.random_rows(2, SCHEMA, 100)
    expected = [
        (i, *part) for i, row in enumerate(rows) for part in trees.parts_of(tree, row).items()
    ]
    assert len(expected) > len(rows)
    assert_allclose(np.transpose(route.destinations(tree, rows)), expected, rtol=1e-12)


def test_decision_path_runs_from_the_root_to_the_stop():
    tree, rows = trees.random_tree(3, SCHEMA, "multiway"), trees.random_rows(3, SCHEMA, 100)
    paths = batch.decision_path(tree, rows)
    assert paths.shape == (100, tree.node_count)
    assert [path.indices.tolist() for path in paths] == [trees.path_of(tree, row) for row in rows]


@pytest.mark.parametrize(
    ("interface", "kind"), [("spmatrix", sparse.csr_matrix), ("sparray", sparse.csr_array)]
)
def test_decision_path_follows_scikit_learns_sparse_interface(interface, kind):
    with sklearn.config_context(sparse_interface=interface):
        paths = batch.decision_path(trees.chain(2), np.array([[0.0], [2.0]]))
    assert type(paths) is kind
    assert_array_equal(paths.toarray(), [[1, 1, 0, 0, 0], [1, 0, 1, 0, 1]])


def test_a_row_with_no_value_blends_to_the_roots_answer():
    schema = trees.schema_of(1)
    tree, rows = trees.random_tree(0, schema, "c45", depth=14), np.full((4000, 1), np.nan)
    values = batch.values(tree, rows)
    assert_allclose(values, np.broadcast_to(tree.value[0], values.shape))


def test_derived_tables_do_not_keep_a_tree_alive():
    tree = trees.random_tree(0, SCHEMA, "c45")
    batch.best_classes(tree, trees.random_rows(0, SCHEMA, 100))
    alive = weakref.ref(tree)
    del tree
    gc.collect()
    assert alive() is None
