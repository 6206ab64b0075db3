"""The tables of the tests of exactness reach the histograms, and the bounds close most bins."""

from collections import Counter

import pytest

from jaxtree import DecisionTreeClassifier
from jaxtree._grow import grower
from tests.grow.test_exactness import COMMON, LARGE, check
from tests.support.brute_force import check_tree
from tests.support.tables import CONTINUOUS, make_table


@pytest.fixture
def work(monkeypatch):
    """How many bins were counted, how many of them were open, and how many nodes were sorted."""
    counts, grow_roots = Counter(), grower.grow_roots

    def counting(table, *arguments):
        trees, profile = grow_roots(table, *arguments), table.native.profile()
        counts.update({name: count for name, count in profile.items() if name != "seconds"})
        return trees

    monkeypatch.setattr(grower, "grow_roots", counting)
    return counts


@pytest.mark.parametrize("task", COMMON, ids=str)
def test_the_large_tables_of_the_exactness_tests_go_through_the_open_bins(task, work):
    check(task, LARGE)
    assert 0 < work["n_open_bins"] < work["n_bins"] / 4


def test_bounds_close_nearly_all_bins_of_a_long_table(work):
    table = make_table(0, 40_000, CONTINUOUS)
    check_tree(DecisionTreeClassifier(max_depth=3).fit(*table), *table)
    assert work["n_bins"] > 7 * len(CONTINUOUS) * 200
    assert 0 < work["n_open_bins"] < work["n_bins"] / 20
    assert work["n_sorted_nodes"] == 0
