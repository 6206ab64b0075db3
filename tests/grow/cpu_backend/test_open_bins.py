"""The tables of the tests of exactness reach the histograms, and the bounds close most bins."""

from collections import Counter

import pytest

from jaxtree import DecisionTreeClassifier
from jaxtree._grow.cpu_backend import open_bins, steps
from tests.brute_force import check_tree
from tests.grow.test_exactness import COMMON, LARGE, check
from tests.tables import CONTINUOUS, make_table


@pytest.fixture
def work(monkeypatch):
    """How many bins were counted, how many of them were open, and how many nodes were sorted."""
    counts, find, sort = Counter(), open_bins.find_open_pairs, steps.search_sorted

    def counting_find(state, nodes, columns, histograms):
        pairs, n_bins = find(state, nodes, columns, histograms), state.table.bins.grid.n_bins
        counts["bins"] += len(nodes.size) * n_bins.sum()
        for node, lane, row in zip(pairs.node, pairs.lane, pairs.row, strict=True):
            counts["open"] += (pairs.upper_bound[row, : n_bins[lane]] >= pairs.floor[node]).sum()
        return pairs

    def counting_sort(state, query, *rest):
        counts["sorted"] += len(query.size)
        return sort(state, query, *rest)

    monkeypatch.setattr(open_bins, "find_open_pairs", counting_find)
    monkeypatch.setattr(steps, "search_sorted", counting_sort)
    return counts


@pytest.mark.parametrize("task", COMMON, ids=str)
def test_the_large_tables_of_the_exactness_tests_go_through_the_open_bins(task, work):
    check(task, LARGE)
    assert 0 < work["open"] < work["bins"] / 4


def test_bounds_close_nearly_all_bins_of_a_long_table(work):
    table = make_table(0, 40_000, CONTINUOUS)
    check_tree(DecisionTreeClassifier(max_depth=3).fit(*table), *table)
    assert work["bins"] > 7 * len(CONTINUOUS) * 200
    assert 0 < work["open"] < work["bins"] / 20
    assert work["sorted"] == 0
