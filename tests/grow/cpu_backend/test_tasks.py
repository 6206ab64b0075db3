"""Steps, tasks, threads and compiling decide the speed, never the tree."""

import os
import signal
from itertools import count

import numpy as np
import pytest

from jaxtree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor
from jaxtree._grow.cpu_backend import histograms, open_bins, table, workers
from jaxtree._grow.cpu_backend.workers import Workers
from tests.forms import assert_identical
from tests.tables import CONTINUOUS, MIXED, NUMBERS, make_table

CASES = {
    "two classes": (DecisionTreeClassifier(), {"columns": NUMBERS}),
    "entropy": (
        DecisionTreeClassifier(criterion="entropy", max_depth=7),
        {"columns": MIXED, "target": 3, "weights": "fractional"},
    ),
    "many classes": (DecisionTreeClassifier(max_depth=5), {"target": 20}),
    "drawn columns": (DecisionTreeClassifier(max_features=2, random_state=0), {"columns": MIXED}),
    "regression": (DecisionTreeRegressor(max_depth=8), {"target": "real", "weights": "whole"}),
    "poisson": (DecisionTreeRegressor(criterion="poisson", max_depth=5), {"target": "count"}),
    "c45": (C45Classifier(), {"columns": MIXED, "target": 3}),
}


def grown(case, n_rows, **parameters):
    model, options = CASES[case]
    return model.set_params(**parameters).fit(*make_table(0, n_rows, missing=0.1, **options)).tree_


@pytest.mark.parametrize("case", CASES)
def test_tiny_steps_and_tasks_on_many_threads_give_the_same_tree(case, monkeypatch):
    expected = grown(case, 3000, n_jobs=1)
    monkeypatch.setattr(workers, "LEAST_TASK", 2000)
    monkeypatch.setattr(open_bins, "LEAST_PARTED", 0)
    monkeypatch.setattr(histograms, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(table, "HISTOGRAM_BYTES", 1)
    monkeypatch.setattr(table, "SORTED_CELLS", 300)
    assert_identical(grown(case, 3000, n_jobs=5), expected)


@pytest.mark.parametrize("case", CASES)
def test_loops_that_run_as_python_give_the_same_tree(case, monkeypatch):
    monkeypatch.setattr(table, "MIN_BINNED_ROWS", 100)
    monkeypatch.setattr(table, "FEW_BINS", 8)
    expected = grown(case, 150, n_jobs=1)
    monkeypatch.setattr(workers, "INTERPRETED_CELLS", np.inf)
    assert_identical(grown(case, 150, n_jobs=1), expected)


@pytest.mark.parametrize(("max_depth", "goes_over"), [(3, False), (None, True)])
def test_a_deep_tree_of_a_tiny_table_goes_over_to_compiled_loops(max_depth, goes_over, monkeypatch):
    x = np.arange(200)
    chain = DecisionTreeClassifier(max_depth=max_depth)
    expected = chain.fit(x[:, None], x % 2).tree_
    monkeypatch.setattr(workers, "INTERPRETED_CELLS", 400)
    monkeypatch.setattr(workers, "_cells_so_far", 0)
    assert_identical(chain.fit(x[:, None], x % 2).tree_, expected)
    assert workers.wants_compiled(0) == goes_over


def test_of_two_tied_cuts_in_different_parts_of_a_column_the_lower_wins(monkeypatch):
    monkeypatch.setattr(open_bins, "LEAST_PARTED", 0)
    x = np.arange(9000.0)
    model = DecisionTreeClassifier(max_depth=1, n_jobs=4).fit(x[:, None], x // 3000 == 1)
    assert model.tree_.threshold[0] == 2999.5


def test_on_sixteen_threads_no_task_at_the_root_holds_an_eighth_of_its_work(monkeypatch):
    split, shares = Workers.split, []

    def recording(self, cost, parts=1):
        tasks = split(self, cost, parts)
        so_far = np.append(0, cost.cumsum())
        edges = np.interp(np.array(tasks) / parts, np.arange(len(so_far)), so_far)
        shares.append((np.diff(edges).max(), cost.sum()))
        return tasks

    monkeypatch.setattr(Workers, "split", recording)
    X, y, _ = make_table(0, 400_000, CONTINUOUS, dtype=np.float32)
    DecisionTreeClassifier(max_depth=1, n_jobs=16).fit(np.tile(X, 4)[:, :-1], y)
    long_batches = [(largest, all) for largest, all in shares if all > 16 * workers.LEAST_TASK]
    # At least binning, counting and partitioning.
    assert len(long_batches) >= 3
    assert all(largest <= total / 8 for largest, total in long_batches)


@pytest.fixture
def ctrl_c_interrupts():
    """Handle Ctrl-C as in a terminal; a process started in the background ignores it."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.usefixtures("ctrl_c_interrupts")
def test_ctrl_c_leaves_the_rest_of_a_batch_undone(monkeypatch):
    run, started = Workers.map, count()

    def interrupted(self, task, items):
        def signalling(worker, item):
            if next(started) == 0:
                os.kill(os.getpid(), signal.SIGINT)
            return task(worker, item)

        return run(self, signalling if len(items) > 1000 else task, items)

    monkeypatch.setattr(Workers, "map", interrupted)
    monkeypatch.setattr(workers, "LONGEST_TASK", 500)
    with pytest.raises(KeyboardInterrupt):
        DecisionTreeClassifier(n_jobs=2).fit(*make_table(0, 200_000, CONTINUOUS))
    assert 0 < next(started) < 1000
