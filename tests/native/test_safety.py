"""No input crashes the interpreter: it gets a Python error, or the right answer."""

import multiprocessing
import pickle
import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from jaxtree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor
from jaxtree._data.sparse import SparseMatrix
from jaxtree._export.shapley import shap_values
from jaxtree._kernels.native import core
from jaxtree._predict import route
from tests.grow.test_process import run_python
from tests.support import random_trees as trees
from tests.support.forms import assert_identical
from tests.support.tables import MIXED, NUMBERS, make_table

SCHEMA = trees.schema_of(2, range(4), range(23))
INDICES = (
    *("_parent", "feature", "_missing_branch", "_unseen_branch"),
    *("_category_node", "_category_code", "_category_branch"),
)


def misaligned(array):
    return np.frombuffer(b"." + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


FORMS = {
    "misaligned and read-only": misaligned,
    "strided": lambda array: array.repeat(2, axis=-1)[..., ::2],
    "backwards": lambda array: array[::-1].copy()[::-1],
    "by column": np.asfortranarray,
    "byte-swapped": lambda array: array.astype(array.dtype.newbyteorder()),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("kind", [DecisionTreeRegressor, C45Classifier])
def test_arrays_in_any_layout_give_the_same_tree_and_answers(kind, form):
    target = "real" if kind is DecisionTreeRegressor else 3
    X, y, weights = make_table(0, 2500, NUMBERS, target, missing=0.05, weights="fractional")
    X = np.asarray(X)
    expected = kind(max_depth=4).fit(X, y, weights)
    model = kind(max_depth=4).fit(form(X), form(y), form(weights))
    assert_identical(model.tree_, expected.tree_)
    assert_array_equal(model.predict(form(X)), expected.predict(X))
    assert_array_equal(model.shap_values(form(X[:9])), expected.shap_values(X[:9]))


def test_a_sparse_table_of_misaligned_arrays_gives_the_dense_tree():
    X, y, _ = make_table(0, 300, NUMBERS)
    rows = sparse.csr_array(np.asarray(X))
    rows.data, rows.indices = misaligned(rows.data), misaligned(rows.indices)
    rows.indptr = misaligned(rows.indptr.astype(np.int64))
    model = DecisionTreeClassifier().fit(rows, y)
    assert_identical(model.tree_, DecisionTreeClassifier().fit(X, y).tree_)
    assert_array_equal(model.predict(rows), y)


@pytest.mark.parametrize(
    ("indptr", "indices"),
    [
        ([0, 1, 2], [0, 4]),
        ([0, 1, 2], [-1, 0]),
        ([0, 3, 2], [0, 1]),
        ([0, 1, 9], [0, 1]),
        ([0], []),
    ],
)
def test_the_core_checks_a_sparse_tables_indices_itself(indptr, indices):
    arrays = np.array(indptr), np.array(indices, np.int32), np.ones(len(indices))
    with pytest.raises(ValueError, match=r"out of range|wrong length"):
        route.destinations(trees.random_tree(0, SCHEMA), SparseMatrix(*arrays, (2, 4)))


@pytest.mark.parametrize("kind", ["binary", "multiway", "c45"])
def test_a_tree_with_any_index_changed_is_refused_or_walked_within_its_nodes(kind):
    rng, sound = np.random.default_rng(0), trees.random_tree(1, SCHEMA, kind)
    rows, refused = trees.random_rows(0, SCHEMA, 50), 0
    rows[:6, 2:] = np.c_[[-np.inf, -7, 0.5, 23, 1e30, np.inf]]
    for _ in range(400):
        name = rng.choice([*INDICES, "threshold"])
        array = getattr(sound, name).copy()
        wrong = [np.nan, 0.5] if name == "threshold" else [-(2**62), -3, -2, -1, 0, 1, 2, 30, 2**32]
        array[rng.integers(len(array))] = rng.choice(wrong)
        tree = replace(sound, **{name: array[: None if rng.random() < 0.9 else -1]})
        try:
            core().Tree(tree)
        except ValueError as error:
            assert "damaged" in str(error)
            refused += 1
            continue
        assert route.look_up(tree, rows, np.arange(tree.node_count), 1).max() < tree.node_count
        assert route.destinations(tree, rows)[1].max() < tree.node_count
        assert shap_values(tree, rows).shape[:2] == rows.shape
    assert 200 < refused < 400


def test_a_pickle_with_a_damaged_tree_is_refused():
    model = DecisionTreeClassifier(max_depth=3).fit(*make_table(0, 200, MIXED))
    feature = model.tree_.feature
    damaged = pickle.dumps(model).replace(feature.tobytes(), (feature * 1000).tobytes())
    with pytest.raises(ValueError, match=r"out of range|a leaf has a split"):
        pickle.loads(damaged)


def test_rows_of_another_width_are_refused():
    with pytest.raises(ValueError, match="columns are not the tree's"):
        route.destinations(trees.random_tree(0, SCHEMA), np.zeros((2, 3)))


def fit_on_threads(seed):
    return DecisionTreeClassifier(n_jobs=3).fit(*make_table(seed, 20_000, NUMBERS))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_fits_after_its_parent_has():
    expected = fit_on_threads(0)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_identical(pool.apply_async(fit_on_threads, [0]).get(60).tree_, expected.tree_)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it limits the address space as Linux does")
def test_running_out_of_memory_on_any_thread_is_a_memory_error():
    outcomes = run_python("""
        import resource, numpy as np, jaxtree
        rng = np.random.default_rng(0)
        X, y = rng.random((200_000, 30), np.float32), rng.random(200_000)
        model = jaxtree.DecisionTreeRegressor(max_depth=3, n_jobs=3, backend="native")
        model.fit(X[:9], y[:9])
        for criterion in ("squared_error", "poisson"):
            for megabytes in (2, 5, 10, 20, 40, 60, 2000):
                used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
                resource.setrlimit(resource.RLIMIT_AS, (used + (megabytes << 20), -1))
                try:
                    print(model.set_params(criterion=criterion).fit(X, y).get_depth())
                except MemoryError:
                    print("MemoryError")
                resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
    """)
    assert set(outcomes) == {"MemoryError", "3"}
    assert outcomes[6] == outcomes[-1] == "3"
