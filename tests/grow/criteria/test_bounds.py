"""A bin's bound is at least the score of every cut inside it."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxtree._grow.criteria.formulas import CRITERIA
from jaxtree._grow.criteria.statistics import make_layout

INSIDE = 7
# Which of a bin's rows go left: every way, whatever their order.
SUBSETS = np.array(list(product([0, 1], repeat=INSIDE))).T
SPAN = 2.0**36


def row_statistics(criterion, rng, n_rows):
    layout = criterion.layout
    y = rng.random((layout.n_outputs, n_rows)) ** rng.uniform(0.3, 4)
    weight = rng.integers(1, 100, n_rows).astype(float) if layout.weighted else np.ones(n_rows)
    q = layout.row_weight(rng.random(n_rows) ** 6 if layout.fractional else weight, 2.0**16)
    if layout.n_classes:
        is_class = (y * layout.n_classes).astype(int)[:, None] == np.c_[: layout.n_classes]
        return (is_class * q).reshape(-1, n_rows).astype(layout.dtype)
    sums, spread = criterion.row_sums((2 * y - 1) * SPAN, q, SPAN)
    return np.vstack([sums, q.astype(np.int64), spread.sum(0)])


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
    layout = make_layout(
        n_outputs, n_classes, weighted=weights != "none", fractional=weights == "fractional"
    )
    criterion = CRITERIA[name](layout)
    rows = row_statistics(criterion, np.random.default_rng(seed), before + INSIDE + after)
    left, through, total = (
        rows[:, :end].sum(1, keepdims=True) for end in (before, before + INSIDE, None)
    )
    cuts = left + rows[:, before : before + INSIDE] @ SUBSETS
    cuts = cuts[:, (layout.weight(cuts) > 0) & (layout.weight(total - cuts) > 0)]
    with np.errstate(all="ignore"):
        best = criterion.score(cuts, total - cuts).max()
        assert criterion.bound(left, through, total, SPAN)[0] >= best - 1e-14 * abs(best)
