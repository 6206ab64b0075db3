"""Every node of every tree is what a search of all splits would make it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from jaxtree import DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from tests.support.brute_force import check_tree
from tests.support.tables import CONTINUOUS, MIXED, NUMBERS, SKEWED, TIED, make_table

# Each (criterion, target) compiles kernels of its own, so the tests share these few.
GINI = ("gini", 2)
ENTROPY = ("entropy", 3)
GAIN_RATIO = ("gain_ratio", 3)
SQUARED_ERROR = ("squared_error", "real")
POISSON = ("poisson", "count")
COMMON = [GINI, ENTROPY, SQUARED_ERROR]
ALL = [*COMMON, ("entropy", 2), ("gini", 3), GAIN_RATIO, ("squared_error", "whole"), POISSON]

# (rows, max_depth, tables). Small nodes are sorted; large ones go through histograms and open bins.
SMALL = (40, None, 4)
LARGE = (4000, 4, 2)


def tasks(*choices):
    return pytest.mark.parametrize("task", choices, ids=lambda task: f"{task[0]}-{task[1]}")


@pytest.fixture(params=[SMALL, LARGE], ids=["small", "large"])
def size(request):
    return request.param


def estimator(criterion, **parameters):
    regression = criterion in ("squared_error", "poisson")
    kind = DecisionTreeRegressor if regression else DecisionTreeClassifier
    return kind(criterion=criterion, **parameters)


def check(task, size, columns=NUMBERS, parameters=None, **table_options):
    (criterion, target), (n_rows, max_depth, n_tables) = task, size
    for seed in range(n_tables):
        table = make_table(seed, n_rows, columns, target, **table_options)
        model = estimator(criterion, max_depth=max_depth, **parameters or {}).fit(*table)
        check_tree(model, *table)


@tasks(*ALL)
@pytest.mark.parametrize("missing", [0, 0.2])
def test_numeric_splits_are_the_best(task, size, missing):
    check(task, size, missing=missing)


@tasks(*ALL)
def test_ties_go_to_the_lowest_column_then_the_lowest_threshold(task, size):
    check(task, size, TIED)


@tasks(*COMMON)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_skewed_columns_split_exactly_at_either_width(task, size, dtype):
    check(task, size, SKEWED, dtype=dtype, missing=0.05)


@tasks(*COMMON, GAIN_RATIO, POISSON)
@pytest.mark.parametrize("weights", ["whole", "fractional"])
def test_weighted_splits_are_the_best(task, size, weights):
    check(task, size, weights=weights, missing=0.1)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 0.3, 1: 7}])
def test_class_weights_act_as_row_weights(size, class_weight):
    check(GINI, size, parameters={"class_weight": class_weight})


@tasks(*COMMON, GAIN_RATIO, POISSON)
@pytest.mark.parametrize("columns", [NUMBERS, MIXED], ids=["numbers", "mixed"])
def test_splits_are_the_best_that_leave_enough_rows(task, size, columns):
    check(task, size, columns, {"min_samples_leaf": size[0] // 7}, missing=0.1)


@tasks(*COMMON)
@pytest.mark.parametrize("columns", [NUMBERS, MIXED], ids=["numbers", "mixed"])
def test_splits_are_the_best_that_leave_enough_weight(task, size, columns):
    limit = {"min_weight_fraction_leaf": 0.13}
    check(task, size, columns, limit, weights="fractional", missing=0.1)


@tasks(*COMMON)
def test_growth_stops_at_small_nodes_and_small_gains(task, size):
    check(task, size, parameters={"min_samples_split": size[0] // 4})
    check(task, size, parameters={"min_impurity_decrease": 0.015}, weights="fractional")


@tasks(*ALL)
@pytest.mark.parametrize("multiway", [False, True], ids=["subset", "multiway"])
def test_categorical_splits_are_the_best(task, size, multiway):
    check(task, size, MIXED, {"multiway": multiway}, missing=0.1)


@tasks(*COMMON)
@pytest.mark.parametrize("multiway", [False, True], ids=["subset", "multiway"])
def test_weighted_categorical_splits_are_the_best(task, size, multiway):
    check(task, size, MIXED, {"multiway": multiway}, weights="fractional")


@tasks(ENTROPY)
def test_every_multiway_branch_meets_the_leaf_limit(task, size):
    check(task, size, MIXED, {"multiway": True, "min_samples_leaf": size[0] // 20})


@tasks(GINI, SQUARED_ERROR)
def test_the_best_subset_of_hundreds_of_categories_is_found(task, size):
    check(task, size, (40, "normal", 400, "coarse", 10), missing=0.1)


@tasks(*COMMON)
def test_rare_categories_move_together(task, size):
    check(task, size, (3, "normal", 7, "coarse", 30), {"min_samples_category": size[0] // 12})


@pytest.mark.parametrize("min_gain", [0.0, 0.1])
def test_id3_splits_only_on_enough_gain(size, min_gain):
    n_rows, max_depth, _ = size
    table = make_table(0, n_rows, MIXED, 3, missing=0.1)
    check_tree(ID3Classifier(min_gain=min_gain, max_depth=max_depth).fit(*table), *table)


@tasks(GINI, ENTROPY, SQUARED_ERROR, POISSON)
def test_several_outputs_share_the_best_split(task, size):
    check(task, size, MIXED, outputs=2, missing=0.1)


@tasks(GINI, SQUARED_ERROR, POISSON)
@pytest.mark.parametrize("missing", [0, 0.1])
def test_splits_are_the_best_that_keep_monotonic_constraints(task, size, missing):
    check(task, size, CONTINUOUS, {"monotonic_cst": [1, -1, 0, 1, 0]}, missing=missing)


@tasks(*COMMON)
def test_a_full_tree_is_exact_from_its_large_nodes_to_its_small_ones(task):
    check(task, (2100, None, 1), missing=0.05)


@pytest.mark.parametrize("weights", [None, "whole", "fractional"])
@pytest.mark.parametrize("missing", [0, 0.2])
def test_splits_among_many_classes_are_the_best(size, weights, missing):
    check(("gini", 20), size, weights=weights, missing=missing)
    check(("gini", 20), size, TIED, {"min_samples_leaf": 4}, weights=weights, missing=missing)


@pytest.mark.parametrize("factor", [2**18, 2**22])
def test_huge_whole_weights_split_many_classes_as_small_ones_do(factor):
    X, y, weights = make_table(0, 300, TIED + NUMBERS, 40, weights="whole")
    small, huge = (DecisionTreeClassifier().fit(X, y, weights * k).tree_ for k in (1, factor))
    np.testing.assert_array_equal(huge.feature, small.feature)
    np.testing.assert_array_equal(huge.threshold, small.threshold)


@tasks(*COMMON)
def test_splits_are_the_best_in_a_table_long_enough_for_all_bins(task):
    check(task, (50_000, 3, 1), missing=0.1)


@pytest.mark.parametrize(("n_rows", "n_columns"), [(30, 1500), (2100, 130), (4000, 1)])
def test_splits_are_the_best_among_any_number_of_columns(n_rows, n_columns):
    check(GINI, (n_rows, 2, 1), ("normal",) * n_columns)


@tasks(GINI, SQUARED_ERROR)
def test_splits_of_pure_noise_are_the_best(task):
    criterion, target = task
    X, y, _ = make_table(0, 20_000, CONTINUOUS, target)
    y = np.random.default_rng(0).permutation(y)
    check_tree(estimator(criterion, max_depth=3).fit(X, y), X, y)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_splits_find_a_rare_class(criterion):
    X, signal, _ = make_table(0, 20_000, CONTINUOUS, "real")
    y = signal > np.quantile(signal, 0.9995)
    check_tree(estimator(criterion, max_depth=5).fit(X, y), X, y)


def test_splits_are_the_best_under_heavy_tailed_targets_and_weights():
    X, signal, weights = make_table(0, 4000, NUMBERS, "real", weights="fractional")
    y, weights = np.sinh(3 * signal), weights**4
    model = DecisionTreeRegressor(max_depth=6).fit(X, y, weights)
    check_tree(model, X, y, weights, ties=False)


@st.composite
def tiny_tables(draw):
    """A few rows of a few values, so that nearly every split ties with another."""
    n_rows = draw(st.integers(3, 12))
    cells = st.sampled_from([0.0, -0.0, 1.0, 2.0, -3.5, 1e-7, 1e300, np.nan])
    X = pd.DataFrame(draw(arrays(float, (n_rows, 4), elements=cells)), columns=list("abcd"))
    labels = st.lists(st.sampled_from("pqr"), min_size=n_rows, max_size=n_rows)
    X.insert(2, "label", draw(labels))
    y = draw(arrays(int, n_rows, elements=st.integers(0, 2)))
    weights = draw(arrays(float, n_rows, elements=st.integers(0, 3)))
    # Every class is present, which keeps the number of classes, and of kernels, fixed.
    y[:3], weights[:3] = range(3), 1
    return X, y, weights


@pytest.mark.parametrize("criterion", ["gini", "entropy", "gain_ratio", "squared_error", "poisson"])
@given(table=tiny_tables(), min_samples_leaf=st.integers(1, 3), multiway=st.booleans())
def test_any_tiny_table_gives_the_exact_tree(criterion, table, min_samples_leaf, multiway):
    model = estimator(criterion, min_samples_leaf=min_samples_leaf, multiway=multiway)
    check_tree(model.fit(*table), *table)


@tasks(GINI, SQUARED_ERROR)
@given(
    seed=st.integers(0, 1000),
    n_rows=st.integers(300, 3000),
    columns=st.sampled_from([NUMBERS, TIED, SKEWED, MIXED]),
    missing=st.sampled_from([0, 0.02, 0.6]),
    weights=st.sampled_from([None, "whole", "fractional"]),
    min_samples_leaf=st.sampled_from([1, 10, 140]),
)
def test_any_mix_of_options_gives_the_exact_tree(
    task, seed, n_rows, columns, missing, weights, min_samples_leaf
):
    criterion, target = task
    table = make_table(seed, n_rows, columns, target, missing=missing, weights=weights)
    model = estimator(criterion, max_depth=3, min_samples_leaf=min_samples_leaf)
    check_tree(model.fit(*table), *table)


@pytest.mark.parametrize(
    ("fitted", "claimed", "complaint"),
    [
        ({"min_samples_leaf": 20}, {"min_samples_leaf": 1}, "offers|is a leaf"),
        ({"max_depth": 1}, {"max_depth": 2}, "is a leaf"),
        ({"min_samples_leaf": 1}, {"min_samples_leaf": 20}, "breaks a limit"),
        ({"criterion": "gini"}, {"criterion": "entropy"}, "impurity is"),
    ],
)
def test_the_checker_rejects_a_tree_grown_under_other_rules(fitted, claimed, complaint):
    table = make_table(0, 60)
    model = DecisionTreeClassifier(**fitted).fit(*table).set_params(**claimed)
    with pytest.raises(AssertionError, match=complaint):
        check_tree(model, *table)
