"""Sparse input stays sparse, and gives what the dense table gives."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal
from scipy import sparse
from sklearn.base import clone

from jaxtree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    feature_scores,
)
from jaxtree._data.reading import read_training
from jaxtree._data.sparse import SparseMatrix
from jaxtree._data.table import encode_table, read_table
from jaxtree._predict import batch
from jaxtree._schema import NumberedColumns, Schema
from tests.support import random_trees as trees

FORMATS = ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"]
ESTIMATORS = [DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier, C45Classifier]


def table(n_rows=150):
    """Mostly zeros, with both signs, ties and gaps, an empty column and a full one."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 6)).round(1) * (
        rng.random((n_rows, 6)) < [0.3, 0.5, 0.1, 0.3, 0, 2]
    )
    y = (X[:, 0] > 0) + (X[:, 1] < 0) * 1 + (X[:, 5] > 1) + (rng.random(n_rows) < 0.1)
    X[:, :2][rng.random((n_rows, 2)) < 0.1] = np.nan
    # A sparse matrix has no −0.0.
    return X + 0.0, y


def encoded(X):
    return encode_table(X, trees.schema_of(X.shape[1]))


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_becomes_the_same_rows(format):
    X = np.array([[0, np.nan, -0.5], [0, 0, 0], [2, 0, 0]])
    _, matrix = read_table(sparse.csr_matrix(X).asformat(format))
    assert (matrix.indptr.dtype, matrix.indices.dtype, matrix.dtype) == ("i8", "i4", "f4")
    assert (matrix.indptr.tolist(), matrix.indices.tolist()) == ([0, 2, 2, 3], [1, 2, 0])
    assert_array_equal(matrix.data, [np.nan, -0.5, 2])


@pytest.mark.parametrize(
    ("data", "indices", "row"),
    [
        ([2**24, 5, 1], [2, 0, 2], [5, 0, 2**24 + 1]),
        ([3.0, -3.0, 0.1], [0, 0, 1], [0, 0.1, 0]),
        ([0.0, -0.0, 0.1], [0, 1, 2], [0, 0, 0.1]),
    ],
)
def test_duplicates_disorder_and_stored_zeros_go_but_stay_in_the_input(data, indices, row):
    X = sparse.csr_array((data, indices, [0, 3]), shape=(1, 3))
    matrix = encoded(X)
    assert_array_equal(matrix.indices, np.flatnonzero(row))
    assert_array_equal(matrix.dense(), [row])
    assert (X.data.tolist(), X.indices.tolist(), X.indptr.tolist()) == (data, indices, [0, 3])


def setting(name, index, value):
    return lambda matrix: getattr(matrix, name).__setitem__(index, value)


def shortening(name):
    return lambda matrix: setattr(matrix, name, getattr(matrix, name)[:-1])


DAMAGE = [
    *(
        (format, damage)
        for format in ("csr", "csc", "bsr")
        for damage in (
            *(setting("indices", 1, index) for index in (-1, 6, 2**30)),
            *(setting("indptr", *change) for change in [(0, -9), (1, 2**30), (-1, 2**30), (2, 0)]),
            *map(shortening, ("data", "indices", "indptr")),
        )
    ),
    *(("coo", setting(axis, 1, index)) for axis in ("row", "col") for index in (-1, 6, 2**30)),
    *(("coo", shortening(name)) for name in ("data", "row")),
    *(("lil", setting("rows", 1, row)) for row in ([-1], [6], [], [0] * 10**5)),
    ("lil", setting("data", 1, [1.0] * 10**5)),
    ("lil", shortening("rows")),
    *(("dia", shortening(name)) for name in ("data", "offsets")),
]


@pytest.mark.parametrize(("format", "damage"), DAMAGE)
def test_a_matrix_that_was_damaged_after_it_was_made_is_refused(format, damage):
    X = sparse.csr_array(np.eye(6)).asformat(format)
    damage(X)
    for read in (encoded, read_table, lambda X: read_table(X, [0])):
        with pytest.raises(ValueError, match="sparse matrix is malformed"):
            read(X)


def test_sparse_weights_are_checked_too():
    weight = sparse.coo_array(np.array([1.0, 0, 2]))
    X, y = np.eye(3), [0, 1, 1]
    assert_array_equal(read_training(X, y, weight, classify=True).weight, [1, 0, 2])
    weight.coords[0][0] = 2**30
    with pytest.raises(ValueError, match="sparse matrix is malformed"):
        read_training(X, y, weight, classify=True)


def test_rows_and_cells_are_those_of_the_dense_table():
    X, _ = table()
    matrix = encoded(sparse.csr_array(X))
    for count in (0, 1, 500):
        rows, columns = np.random.default_rng(0).integers(X.shape, size=(count, 2)).T
        assert_array_equal(matrix[rows, columns], X[rows, columns], strict=True)
        assert_array_equal(matrix.take(rows, axis=0).dense(), X[rows], strict=True)


def test_categorical_columns_make_it_dense_with_zero_as_a_category():
    X = sparse.csr_array([[2**60, 1], [0, 0], [2**60 + 1, 0]])
    schema, matrix = read_table(X, [0])
    assert schema.columns[0].categories == (0, 2**60, 2**60 + 1)
    assert_array_equal(matrix, [[1, 1], [0, 0], [2, 0]])
    assert_array_equal(encode_table(X, schema), matrix)


def test_a_matrix_too_large_to_make_dense_is_refused_only_where_it_must_be():
    X = sparse.coo_array((10**6, 10**4))
    for make_dense in (SparseMatrix.from_scipy(X).dense, lambda: read_table(X, [0])):
        with pytest.raises(ValueError, match=r"Too many cells.*stays sparse with"):
            make_dense()


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_every_way_to_predict_takes_sparse_rows(estimator):
    X, y = table()
    model, rows = estimator(max_depth=4).fit(X, y), sparse.csr_array(X)
    assert_array_equal(model.predict(rows), model.predict(X))
    assert_array_equal(model.predict(rows[:1]), model.predict(X[:1]))
    assert_array_equal(model.apply(rows), model.apply(X))
    assert_array_equal(model.decision_path(rows).toarray(), model.decision_path(X).toarray())
    assert str(model.explain(rows)) == str(model.explain(X))
    assert_array_equal(model.encode(rows).cells, model.encode(X).cells)
    pruned = [model.prune("reduced_error", X_val=each, y_val=y[::-1]) for each in (rows, X)]
    assert pruned[0].to_text() == pruned[1].to_text()


@pytest.mark.parametrize("n_rows", [1000, 20_000])
def test_prediction_takes_memory_by_the_entries(n_rows):
    tree = trees.random_tree(0, trees.schema_of(3), "c45")
    narrow = trees.random_rows(0, tree._schema, n_rows)
    wide = sparse.hstack([sparse.csr_array(narrow), sparse.csr_array((n_rows, 100_000))])
    expected = batch.values(tree, SparseMatrix.from_scipy(sparse.csr_array(narrow)))
    tree = replace(tree, _schema=Schema(NumberedColumns(wide.shape[1], "number")))
    # Once, for what the tree prepares and keeps.
    batch.values(tree, SparseMatrix.from_scipy(wide.tocsr()[:1]))
    tracemalloc.start()
    values = batch.values(tree, SparseMatrix.from_scipy(wide), n_jobs=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(values, expected)
    assert peak < 50 * narrow.nbytes


PRUNINGS = [None, "pre", "reduced_error", "pessimistic", "cv", "cv_1se"]
FITS = [
    *(DecisionTreeClassifier(pruning=pruning, random_state=0) for pruning in PRUNINGS),
    *(ID3Classifier(pruning=pruning, random_state=0) for pruning in (None, "reduced_error")),
    *(C45Classifier(pruning=pruning, random_state=0) for pruning in PRUNINGS),
    *(DecisionTreeRegressor(pruning=pruning, random_state=0) for pruning in (None, "cv")),
    DecisionTreeRegressor(pruning="pre", random_state=5),
    DecisionTreeClassifier(criterion="entropy", class_weight="balanced", max_leaf_nodes=9),
    DecisionTreeClassifier(max_features=2, random_state=0, ccp_alpha=0.005),
    DecisionTreeClassifier(pruning="cv", scoring="accuracy", max_depth=3, random_state=0),
    DecisionTreeRegressor(criterion="poisson", min_samples_leaf=3),
]


def assert_same_tree(first, second):
    assert first.tree_.node_count > 1
    for field in ("feature", "threshold", "_missing_branch", "n_node_samples", "value", "impurity"):
        assert_array_equal(getattr(first.tree_, field), getattr(second.tree_, field), field)


@pytest.mark.parametrize("model", FITS, ids=repr)
def test_a_sparse_fit_gives_the_dense_tables_tree_without_making_it_dense(model, monkeypatch):
    X, y = table()
    weight = np.arange(len(y)) % 4 * 0.7
    monkeypatch.delattr(SparseMatrix, "dense")
    fits = [clone(model).fit(each, y, weight) for each in (sparse.csc_array(X), X)]
    assert_same_tree(*fits)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_sparse_table_large_enough_for_histograms_gives_the_dense_tables_tree(estimator):
    X, y = table(20_000)
    assert_same_tree(*(estimator(max_depth=6).fit(each, y) for each in (sparse.csr_array(X), X)))


def test_the_jax_back_end_makes_it_dense():
    X, y = table()
    model = DecisionTreeClassifier(max_depth=2, backend="jax").fit(sparse.csr_array(X), y)
    assert_same_tree(model, DecisionTreeClassifier(max_depth=2).fit(X, y))


def test_columns_are_scored_alike():
    X, y = table()
    assert_equal(*(dict(feature_scores(each, y)) for each in (sparse.csr_array(X), X)))
