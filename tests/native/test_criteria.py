"""The core's scores and bounds, against exact arithmetic, brute force and their twins in JAX."""

from fractions import Fraction
from itertools import product
from math import log

import jax
import numpy as np
import pytest

from jaxtree._grow.criteria.formulas import CRITERIA
from jaxtree._grow.criteria.statistics import make_layout
from jaxtree._kernels.native import core
from jaxtree._prune.pessimistic import Confidence, charges
from tests.grow.criteria.test_bounds import INSIDE, SPAN, SUBSETS, row_statistics

BOUNDED = [*product(["gini", "entropy"], [2, 3, 20]), ("squared_error", 0)]
pytestmark = pytest.mark.usefixtures("instructions")


@pytest.fixture(params=product(["none", "whole", "fractional"], [1, 2]), ids=str)
def make_criterion(request):
    weights, n_outputs = request.param
    kinds = {"weighted": weights != "none", "fractional": weights == "fractional"}
    return lambda name, n_classes: CRITERIA[name](make_layout(n_outputs, n_classes, **kinds))


def rows_for(criterion, seed, count):
    rows = row_statistics(criterion, np.random.default_rng(seed), count)
    return abs(rows) if criterion.impurity_name == "poisson" else rows


def native(criterion, left, total):
    return core().score_and_bound(criterion, left.T, total, SPAN)


def by_definition(criterion, left, total):
    layout = criterion.layout
    sides = [(layout.sums(s).tolist(), int(layout.weight(s))) for s in (left, total - left, total)]

    def worth(sums, weight):
        if criterion.impurity_name in ("gini", "squared_error"):
            return sum(Fraction(own * own, weight) for own in sums)
        return sum(own * log(own / weight) for own in sums if own)

    of_parent = 0 if criterion.impurity_name == "entropy" else worth(*sides[2])
    return float(worth(*sides[0]) + worth(*sides[1]) - of_parent)


@pytest.mark.parametrize(("name", "n_classes"), [*BOUNDED, ("poisson", 0)])
def test_scores_follow_the_definition(name, n_classes, make_criterion):
    criterion = make_criterion(name, n_classes)
    through = rows_for(criterion, 0, 30).cumsum(1)
    left, total = through[:, :-1], through[:, -1]
    expected = np.array([by_definition(criterion, cut, total) for cut in left.T])
    # Poisson's definition cancels in float64.
    error = (1e-9 if name == "poisson" else 1e-13) * abs(expected).max()
    np.testing.assert_allclose(native(criterion, left, total)[0], expected, 1e-12, error)


@pytest.mark.parametrize(("name", "n_classes"), BOUNDED)
def test_no_cut_in_a_bin_beats_its_bound(name, n_classes, make_criterion):
    criterion = make_criterion(name, n_classes)
    for seed, (before, after) in enumerate(product([0, 1, 5, 300], repeat=2)):
        rows = rows_for(criterion, seed, before + INSIDE + after)
        edges = np.stack([rows[:, :end].sum(1) for end in (before, before + INSIDE)], 1)
        total, cuts = rows.sum(1), edges[:, :1] + rows[:, before : before + INSIDE] @ SUBSETS
        best = native(criterion, cuts, total)[0].max()
        assert native(criterion, edges, total)[1][0] >= best - 1e-14 * abs(best)


@pytest.mark.parametrize(("name", "n_classes"), [*BOUNDED, ("poisson", 0)])
def test_scores_and_bounds_are_those_of_the_jax_back_end(name, n_classes, make_criterion):
    criterion = make_criterion(name, n_classes)
    through = rows_for(criterion, 1, 400).cumsum(1, criterion.layout.dtype)
    edges, total = through[:, 9:-1:10], through[:, -1:]
    scores, bounds = native(criterion, edges, total)
    with jax.enable_x64(True):
        left, whole = jax.device_put((edges, total))
        twin = criterion.score(left, whole - left)
        np.testing.assert_allclose(scores, twin, 1e-13)
        if criterion.bounded:
            twin = criterion.bound(left[:, :-1], left[:, 1:], whole, SPAN)
            np.testing.assert_allclose(bounds, twin, 1e-12)


def test_a_leafs_charge_is_that_of_pruning_without_raising():
    weights = np.array(list(product([0, 1e-7, 0.3, 1, 1.5, 40, 1e6], repeat=2)))
    found = [core().charge(sum(own), min(own), *Confidence.of(0.25)) for own in weights]
    np.testing.assert_allclose(found, charges(weights, 0.25), 1e-9)
