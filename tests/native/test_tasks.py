"""Threads, tasks, bins, instructions and the way of growing decide the speed, never the tree."""

import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

from jaxtree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor
from jaxtree._grow import grower
from jaxtree._grow.native_backend import table
from jaxtree._kernels.native import core
from tests.support.forms import arrays_of, assert_identical
from tests.support.tables import MIXED, NUMBERS, make_table
from tests.together.cases import draw_case

CASES = {
    "two classes": (DecisionTreeClassifier(), {"columns": NUMBERS}),
    "entropy": (
        DecisionTreeClassifier(criterion="entropy", max_depth=7),
        {"columns": MIXED, "target": 3, "weights": "fractional"},
    ),
    "many classes": (DecisionTreeClassifier(max_depth=5), {"target": 20}),
    "drawn columns": (DecisionTreeClassifier(max_features=2, random_state=0), {"columns": MIXED}),
    "random splits": (DecisionTreeClassifier(splitter="random"), {"columns": MIXED}),
    "best first": (DecisionTreeClassifier(max_leaf_nodes=40), {"columns": MIXED}),
    "folds": (DecisionTreeRegressor(pruning="cv", max_depth=6), {"target": "real"}),
    "regression": (DecisionTreeRegressor(max_depth=8), {"target": "real", "weights": "whole"}),
    "many outputs": (DecisionTreeRegressor(max_depth=4), {"target": "real", "outputs": 19}),
    "poisson": (DecisionTreeRegressor(criterion="poisson", max_depth=5), {"target": "count"}),
    "medians": (
        DecisionTreeRegressor(criterion="absolute_error", max_depth=5),
        {"columns": MIXED, "target": "real"},
    ),
    "c45": (C45Classifier(), {"columns": MIXED, "target": 3}),
}


def grown(case, **parameters):
    model, options = CASES[case]
    rows = make_table(0, 3000, missing=0.1, **options)
    return clone(model).set_params(**parameters).fit(*rows).tree_


def retune(monkeypatch, **changes):
    tune = table.tune
    monkeypatch.setattr(table, "tune", lambda *given: tune(*given)._replace(**changes))


@pytest.mark.parametrize("case", CASES)
def test_tiny_steps_and_tasks_on_many_threads_give_the_same_tree(case, monkeypatch):
    expected = grown(case, n_jobs=1)
    retune(monkeypatch, least_task=300)
    monkeypatch.setattr(table, "HISTOGRAM_BYTES", 1)
    monkeypatch.setattr(table, "SORTED_CELLS", 300)
    assert_identical(grown(case, n_jobs=5), expected)


@pytest.mark.parametrize("n_bins", [0, 3, 256])
@pytest.mark.parametrize("case", CASES)
def test_any_bins_down_to_the_leaves_give_the_same_tree(case, n_bins, monkeypatch):
    expected = grown(case)
    retune(monkeypatch, n_bins=n_bins)
    monkeypatch.setattr(table, "SMALL_NODE", 2)
    monkeypatch.setattr(table, "SMALL_NODE_OF_DEEP_TREE", 2)
    assert_identical(grown(case), expected)


@pytest.mark.parametrize("case", CASES)
def test_the_portable_instructions_give_the_same_tree(case, instructions):
    tree = grown(case)
    core().allow_avx2(True)
    assert_identical(tree, grown(case))


@pytest.mark.parametrize("first_seed", range(1000, 1200, 20))
def test_whole_trees_are_those_of_the_level_loop(first_seed, monkeypatch):
    """The core's rules for stopping, scales, ties and subsets, against their twins in Python."""
    compared = 0
    for case in map(draw_case, range(first_seed, first_seed + 20)):
        if not hasattr(case.model, "splitter") or case.model.splitter == "lookahead":
            continue
        model = case.model.set_params(pruning=None, max_leaf_nodes=None, multiway=False)
        is_numeric = all(dtype.kind == "f" for dtype in case.X.dtypes)
        X = sparse.csr_array(case.X.to_numpy()) if is_numeric and compared % 2 else case.X
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            whole = model.fit(X, case.y, case.weights).tree_
            with monkeypatch.context() as patch:
                patch.setattr(grower, "_is_plain_cart", lambda _: False)
                by_level = model.fit(X, case.y, case.weights).tree_
        for name, expected in arrays_of(by_level).items():
            np.testing.assert_array_equal(getattr(whole, name), expected, f"{name} of {case}")
        compared += whole.node_count > 1
    assert compared >= 3


def test_of_two_tied_cuts_far_apart_in_a_column_the_lower_wins(monkeypatch):
    retune(monkeypatch, least_task=300)
    x = np.arange(9000.0)
    model = DecisionTreeClassifier(max_depth=1, n_jobs=4).fit(x[:, None], x // 3000 == 1)
    assert model.tree_.threshold[0] == 2999.5
