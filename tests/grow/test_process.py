"""A fit in its user's process: settings, memory, threads, worker processes and Ctrl-C."""

import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV

from jaxtree import DecisionTreeClassifier
from tests.support.forms import assert_identical
from tests.support.tables import make_table


def run_python(source):
    """Run in a new process, which has compiled nothing and has JAX's own settings."""
    command = [sys.executable, "-c", textwrap.dedent(source)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


@pytest.mark.slow
@pytest.mark.parametrize("x64", [False, True])
def test_importing_fitting_and_predicting_leave_the_settings_alone(x64):
    changed = run_python(f"""
        import os, jax, numpy as np, sklearn.tree
        jax.config.update("jax_enable_x64", {x64})
        jax.devices()
        before = {{**jax.config.values, **os.environ}}
        import jaxtree
        X = np.random.default_rng(0).normal(size=(2000, 3))
        jaxtree.DecisionTreeClassifier(max_depth=2).fit(X, X[:, 0] > 0).predict(X)
        after = {{**jax.config.values, **os.environ}}
        print(*[key for key in before if before[key] != after[key]])
        print(*[key for key in os.environ if key not in before])
        print(jax.numpy.zeros(1).dtype)
    """)
    assert changed == ["float64" if x64 else "float32"]


@pytest.mark.slow
def test_new_row_counts_compile_nothing_and_keep_memory_flat():
    compilations, growth = run_python("""
        import resource, jax, numpy as np, jaxtree
        events = []
        jax.monitoring.register_event_duration_secs_listener(lambda e, *_, **__: events.append(e))
        rng = np.random.default_rng(0)
        X = rng.normal(size=(30_000, 10))
        y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=len(X)) > 0
        sizes, peaks = np.geomspace(len(X), 100, 60).astype(int), []
        # Each half spans the whole range, so the second should need no more than the first.
        for half in (sizes[::2], sizes[1::2]):
            for n_rows in half:
                jaxtree.DecisionTreeClassifier(max_depth=8).fit(X[:n_rows], y[:n_rows])
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
        print(events.count("/jax/core/compile/backend_compile_duration"), peaks[1] / peaks[0])
    """)
    assert int(compilations) == 0
    assert float(growth) < 1.1


@pytest.mark.slow
def test_neither_lopsided_trees_nor_blended_rows_keep_a_copy_for_every_level():
    # The core's memory is beyond tracemalloc. A copy for each level would take hundreds of MB.
    *depths, growth = run_python("""
        import resource, numpy as np, jaxtree
        # Each split takes a block off the high end, which the last column is still to split.
        block, odd = np.arange(10_000) // 50, np.arange(10_000) % 2
        X, y = np.column_stack([*[block] * 30, odd]).astype(float), 4.0**block * (1 + odd / 8)
        rng = np.random.default_rng(0)
        gappy = np.where(rng.random((10_000, 20)) < 0.5, np.nan, rng.random((10_000, 20)))
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        for leaves in (None, 1000):
            model = jaxtree.DecisionTreeRegressor(criterion="poisson", max_leaf_nodes=leaves)
            print(model.fit(X, y).get_depth())
        model = jaxtree.C45Classifier(max_depth=12).fit(gappy, np.nansum(gappy, 1) > 5)
        model.predict(np.full((4000, 20), np.nan))
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / before)
    """)
    assert min(map(int, depths)) > 60
    assert float(growth) < 1.25


def test_fits_from_two_threads_match_fits_in_series():
    def grow(table):
        return DecisionTreeClassifier(max_depth=6).fit(*table).tree_

    tables = [make_table(seed, 3000, missing=0.1) for seed in range(4)]
    with ThreadPoolExecutor(2) as pool:
        trees = list(pool.map(grow, tables))
    for tree, table in zip(trees, tables, strict=True):
        assert_identical(tree, grow(table))


@pytest.mark.slow
def test_a_grid_search_in_two_processes_matches_one_in_series():
    X, y, _ = make_table(0, 200)
    parallel, serial = (
        GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1, 4]}, cv=2, n_jobs=n).fit(X, y)
        for n in (2, 1)
    )
    assert_array_equal(*(search.cv_results_["mean_test_score"] for search in (parallel, serial)))


@pytest.mark.slow
def test_ctrl_c_stops_a_long_fit_and_keeps_the_earlier_tree():
    # Left alone, a fit would grow a million levels and outlast the timeout.
    output = run_python("""
        import signal, threading, numpy as np, jaxtree
        signal.signal(signal.SIGINT, signal.default_int_handler)
        model = jaxtree.DecisionTreeClassifier().fit([[0, 0], [1, 1]], ["a", "b"])
        earlier, x = model.tree_, np.arange(1_000_000)
        main = threading.main_thread().ident
        for limits in ({"n_jobs": 1}, {"n_jobs": 3}, {"max_leaf_nodes": len(x)}):
            threading.Timer(0.5, signal.pthread_kill, (main, signal.SIGINT)).start()
            try:
                model.set_params(**limits).fit(x[:, None], x % 2)
            except KeyboardInterrupt:
                print("stopped", model.tree_ is earlier, *model.predict([[0, 0], [1, 1]]))
    """)
    assert output == ["stopped", "True", "a", "b"] * 3
