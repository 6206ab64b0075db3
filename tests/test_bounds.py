"""A bin's bound is at least the score of every cut inside it, and the bounds do their job."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxtree import DecisionTreeClassifier
from jaxtree._grow import search
from jaxtree._grow.criteria import CRITERIA
from jaxtree._grow.statistics import Frame, Layout
from tests.brute_force import check_tree
from tests.tables import CONTINUOUS, make_table
from tests.test_exactness import COMMON, LARGE, check

INSIDE = 7
# Which of a bin's rows go left: every way, whatever their order.
SUBSETS = np.array(list(product([0, 1], repeat=INSIDE))).T
SPAN = 2.0**36


def row_statistics(layout, rng, n_rows):
    shape, skew = (layout.n_outputs, n_rows), rng.uniform(0.3, 4)
    y = rng.random(shape) ** skew
    y = (y * layout.n_classes).astype(np.int32) if layout.n_classes else 2 * y - 1
    weight = {
        "none": None,
        "whole": rng.integers(1, 100, n_rows).astype(float),
        "fractional": rng.random(n_rows) ** 6,
    }[layout.weights]
    frame = Frame(2.0**16, 0.0, SPAN, SPAN)
    return layout.dense(layout.amounts(y, weight, frame))


@pytest.mark.parametrize("weights", ["none", "whole", "fractional"])
@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize(
    ("name", "n_classes"),
    [*product(["gini", "entropy"], [2, 3, 20]), ("squared_error", 0)],
)
@given(
    seed=st.integers(0, 10_000),
    before=st.sampled_from([0, 1, 5, 300]),
    after=st.sampled_from([0, 1, 5, 300]),
)
def test_no_cut_in_a_bin_beats_its_bound(name, n_classes, n_outputs, weights, seed, before, after):
    layout = Layout(n_outputs, n_classes, weights)
    criterion = CRITERIA[name](layout)
    rows = row_statistics(layout, np.random.default_rng(seed), before + INSIDE + after)
    left, through, total = (
        rows[:, :end].sum(1, keepdims=True) for end in (before, before + INSIDE, None)
    )
    cuts = left + rows[:, before : before + INSIDE] @ SUBSETS
    cuts = cuts[:, (layout.weight(cuts) > 0) & (layout.weight(total - cuts) > 0)]
    with np.errstate(all="ignore"):
        best = criterion.score(cuts, total - cuts).max()
        assert criterion.bound(left, through, total, SPAN)[0] >= best - 1e-14 * abs(best)


@pytest.fixture
def work(monkeypatch):
    """How many bins were scored, how many of them were searched, and how many nodes were sorted."""
    counts = Counter()

    def count(name, size):
        step = getattr(search, name)

        def counted(worker, criterion, query, which, *rest):
            counts[name] += size(worker, query, which)
            return step(worker, criterion, query, which, *rest)

        monkeypatch.setattr(search, name, counted)

    count("score_edges", lambda w, query, _: len(query.size) * w.n_columns * w.n_bins)
    count("search_open_bins", lambda w, query, bins: len(bins.node))
    count("scan_nodes", lambda w, query, nodes: len(nodes))
    return counts


@pytest.mark.parametrize("task", COMMON, ids=str)
def test_the_large_tables_of_the_exactness_tests_go_through_the_open_bins(task, work):
    check(task, LARGE)
    assert 0 < work["search_open_bins"] < work["score_edges"] / 4


def test_bounds_close_nearly_all_of_the_256_bins_of_a_long_table(work):
    table = make_table(0, 40_000, CONTINUOUS)
    check_tree(DecisionTreeClassifier(max_depth=3).fit(*table), *table)
    assert work["score_edges"] == 7 * len(CONTINUOUS) * 256
    assert 0 < work["search_open_bins"] < work["score_edges"] / 20
    assert work["scan_nodes"] == 0
