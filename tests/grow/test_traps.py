"""Small inputs that break other tree learners when they fit, each with its right result."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxtree import DecisionTreeClassifier, DecisionTreeRegressor
from tests.support.brute_force import check_tree
from tests.support.tables import MIXED, NUMBERS, make_table

# Repeating the rows takes a trap from the sorting of small nodes to the histograms of large ones.
repeats = pytest.mark.parametrize("repeats", [1, 1000])
TINY = np.finfo(float).smallest_subnormal


def column(values, dtype=None):
    return np.asarray(values, dtype)[:, None]


def classify(X, y, weights=None, **parameters):
    return DecisionTreeClassifier(**parameters).fit(X, y, weights)


def assert_identical(a, b):
    for field in ("feature", "threshold", "value", "n_node_samples", "weighted_n_node_samples"):
        assert_array_equal(getattr(a.tree_, field), getattr(b.tree_, field), field)


@repeats
@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [
        (0, 1e-7, float),
        (20180131, 20180132, float),
        (20180131, 20180132, np.int64),
        (1_700_000_000_000, 1_700_000_000_001, float),
        (1_700_000_000_000, 1_700_000_000_001, np.int64),
        (3e38, 3.3e38, np.float32),
        (-1.7e308, 1.7e308, float),
        (1.6e308, 1.7e308, float),
        (1, np.nextafter(1, 2), float),
        (np.nextafter(1, 0), 1, float),
        (1, 1 + 2**-23, np.float32),
        (0, TINY, float),
        (-TINY, 0, float),
        (TINY, 2 * TINY, float),
        (1e-45, 3e-45, np.float32),
        (0, np.inf, float),
        (-np.inf, np.inf, float),
    ],
)
def test_any_two_distinct_numbers_get_a_finite_threshold(low, high, dtype, repeats):
    X, y = column([low, high] * repeats, dtype), [0, 1] * repeats
    model = classify(X, y)
    threshold = float(model.tree_.threshold[0])
    assert np.isfinite(threshold)
    assert X[0].item() <= threshold < X[1].item()
    assert_array_equal(model.predict(X), y)


@repeats
@pytest.mark.parametrize("level", [1e6, 1e9])
def test_a_small_step_in_large_counts_gives_two_leaves(level, repeats):
    x = np.arange(100.0).repeat(repeats)
    tree = DecisionTreeRegressor(criterion="poisson").fit(x[:, None], level + (x >= 60)).tree_
    assert (tree.n_leaves, tree.threshold[0]) == (2, 59.5)


@pytest.mark.parametrize(("fraction", "lighter"), [(0.30000000000000004, 9), (0.3000000001, 10)])
def test_the_least_weight_of_a_leaf_allows_for_rounding_and_no_more(fraction, lighter):
    x = np.arange(30)
    model = classify(column(x), x >= 9, min_weight_fraction_leaf=fraction, max_depth=1)
    assert model.tree_.n_node_samples[1] == lighter


def test_targets_that_cancel_have_a_mean_of_zero_but_a_small_rest_is_kept():
    def mean(*y):
        return DecisionTreeRegressor().fit(np.zeros((len(y), 1)), y).predict([[0]])[0]

    assert mean(0.1, 0.2, -0.3) == mean(*np.linspace(-2, 2, 10)) == 0
    assert mean(-1, 1, 3 * 2.0**-50) == 2.0**-50


@repeats
def test_both_zeros_are_one_value(repeats):
    assert classify(column([-0.0, 0.0] * repeats), [0, 1] * repeats).get_n_leaves() == 1


@repeats
@pytest.mark.parametrize(("low", "high"), [(0, 1e-9), (1e9, 1e9 + 1), (0, TINY), (0.1, 0.3)])
def test_a_step_of_any_size_gives_two_exact_leaves(low, high, repeats):
    y = np.repeat([low, high], 5 * repeats)
    tree = DecisionTreeRegressor().fit(column(range(len(y))), y).tree_
    assert tree.value[1:].ravel().tolist() == [low, high]


@pytest.mark.parametrize("n_rows", [50, 2000])
def test_one_huge_target_does_not_erase_the_others(n_rows):
    X, y, _ = make_table(0, n_rows, NUMBERS, "real")
    y[7] = 1e15
    assert_array_equal(DecisionTreeRegressor().fit(X, y).predict(X), y)


@pytest.mark.slow
def test_counts_stay_exact_past_the_reach_of_float32():
    n_rows = 20_000_004
    X, y = np.zeros((n_rows, 1), np.float32), np.zeros(n_rows, np.int8)
    X[-3:], y[-3:] = 1, 1
    tree = classify(X, y).tree_
    assert tree.n_node_samples.tolist() == [n_rows, n_rows - 3, 3]
    assert tree.weighted_n_node_samples.tolist() == [n_rows, n_rows - 3, 3]
    assert tree.value[0, 0, 1] == pytest.approx(3 / n_rows, rel=1e-12)


@pytest.mark.parametrize("n_rows", [50, 2000])
@pytest.mark.parametrize("target", [2, "real"])
def test_light_rows_split_among_themselves_beside_heavy_ones(n_rows, target):
    X, y, _ = make_table(0, n_rows, NUMBERS, target)
    weights = np.where(np.arange(n_rows) % 5, 1e-3, 1e8)
    kind = DecisionTreeClassifier if target == 2 else DecisionTreeRegressor
    model = kind().fit(X, y, weights)
    assert model.tree_.weighted_n_node_samples.min() == pytest.approx(1e-3)
    assert np.isfinite(model.tree_.value).all() and np.isfinite(model.tree_.impurity).all()
    assert_array_equal(model.predict(X), y)


def test_three_ones_among_a_million_zeros_are_split_off():
    x = np.zeros(1_000_003)
    x[[5, 500_001, 999_999]] = 1
    tree = classify(column(x), x.astype(int)).tree_
    assert (tree.n_leaves, tree.threshold[0]) == (2, 0.5)


@pytest.mark.parametrize(("n_values", "top"), [(10_000, 10), (6, 1), (255, 1), (256, 1), (257, 1)])
@pytest.mark.parametrize("repeats", [1, 8])
def test_the_few_largest_values_are_split_off_at_once(n_values, top, repeats):
    x = np.tile(np.arange(n_values), repeats)
    tree = classify(column(x), x >= n_values - top).tree_
    assert (tree.n_leaves, tree.threshold[0]) == (2, n_values - top - 0.5)


@repeats
def test_a_threshold_lies_between_the_values_of_its_own_node(repeats):
    rows = [(0, 0, 0), (0, 100, 1)] + [(1, x, 2) for x in (-5, 10, 20, 30, 70, 105)]
    table = np.array(rows * repeats)
    tree = classify(table[:, :2], table[:, 2]).tree_
    assert tree.feature[:2].tolist() == [0, 1]
    assert tree.threshold[1] == 50


@repeats
def test_a_row_without_weight_has_no_say_in_the_threshold(repeats):
    model = classify(column([0, 1, 10] * repeats), [0, 1, 1] * repeats, [1, 0, 1] * repeats)
    assert model.tree_.threshold[0] == 5


def test_a_threshold_is_a_short_decimal():
    assert classify(column([0.1, 0.2]), [0, 1]).tree_.threshold[0] == 0.15


@repeats
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_xor_is_solved_although_the_first_split_gains_nothing(criterion, repeats):
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * repeats, [0, 1, 1, 0] * repeats
    model = classify(X, y, criterion=criterion)
    assert (model.get_depth(), model.score(X, y)) == (2, 1)


@pytest.mark.slow
def test_alternating_classes_grow_a_tree_as_deep_as_the_table_is_long():
    x = np.arange(1500)
    model = classify(column(x), x % 2)
    assert (model.get_depth(), model.score(column(x), x % 2)) == (1499, 1)


def test_category_order_and_table_library_change_nothing():
    X, y, _ = make_table(0, 500, MIXED, missing=0.1)
    text = X.select_dtypes(exclude="number")
    backwards = {
        name: pd.CategoricalDtype(sorted(text[name].dropna().unique(), reverse=True))
        for name in text
    }
    model = classify(X, y, max_depth=4)
    for other in (X.astype(backwards), pl.from_pandas(X), pa.Table.from_pandas(X)):
        assert_array_equal(model.predict_proba(other), model.predict_proba(X))
        assert_identical(classify(other, y, max_depth=4), model)


@pytest.mark.parametrize("heavy", [0, 1])
def test_what_training_never_saw_goes_to_the_heavier_child(heavy):
    weights = np.where(np.array([0, 0, 1]) == heavy, 5, 1)
    numbers = classify(column([0, 1, 2]), [0, 0, 1], weights)
    assert numbers.predict([[np.nan]]) == heavy
    text = classify(pd.DataFrame({"c": list("aab")}), [0, 0, 1], weights)
    assert text.predict(pd.DataFrame({"c": ["new", None, "a"]})).tolist() == [heavy, heavy, 0]


def test_an_unseen_category_stops_at_a_multiway_split():
    model = classify(pd.DataFrame({"c": list("aabc")}), [0, 0, 0, 1], multiway=True)
    shares = model.predict_proba(pd.DataFrame({"c": ["new", "c"]}))
    assert_allclose(shares, [[0.75, 0.25], [0, 1]])


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("repeats", [1, 10])
def test_300_categories_are_parted_by_class_in_the_fewest_splits(n_classes, repeats):
    codes = np.tile(np.arange(300), repeats)
    X, y = column(codes), codes % n_classes
    model = classify(X, y, categorical_features="all", min_samples_category=1)
    assert (model.get_depth(), model.score(X, y)) == (n_classes - 1, 1)


def test_rows_with_missing_values_count_in_every_statistic():
    table = make_table(0, 1000, NUMBERS, "real", missing=0.5)
    model = DecisionTreeRegressor(max_depth=3).fit(*table)
    assert model.tree_.n_node_samples[model.tree_.feature < 0].sum() == 1000
    check_tree(model, *table)


@repeats
def test_being_missing_is_itself_a_split(repeats):
    x = np.array([1, 2, np.nan, 3, np.nan] * repeats)
    model = classify(column(x), np.isnan(x))
    assert model.get_n_leaves() == 2
    assert model.predict(column([np.nan, 1e300, np.inf])).tolist() == [True, False, False]
    assert "is missing" in model.to_text() and "inf" not in model.to_text()


@repeats
def test_empty_and_constant_columns_are_never_used(repeats):
    x = np.array([0, 0, 1, 1, 1] * repeats)
    X = pd.DataFrame({"empty": np.nan, "constant": 3.0, "label": "a", "x": x})
    assert classify(X, [0, 1, 0, 1, 1] * repeats).tree_.feature.tolist() == [3, -2, -2]


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_a_missing_target_is_refused_by_its_first_row(kind):
    y = np.zeros(50)
    y[[17, 30]] = np.nan
    with pytest.raises(ValueError, match=r"\b17\b"):
        kind().fit(column(range(50)), y)


def test_columns_are_found_by_name():
    X, y, _ = make_table(0, 100, MIXED)
    model = classify(X, y)
    assert_array_equal(model.apply(X.iloc[:, ::-1]), model.apply(X))
    with pytest.raises(ValueError, match="x3"):
        model.predict(X.drop(columns="x3"))


@pytest.mark.parametrize("target", [2, "real"])
def test_shuffled_rows_with_fractional_weights_give_the_identical_tree(target):
    X, y, weights = make_table(0, 3000, MIXED, target, missing=0.1, weights="fractional")
    order = np.random.default_rng(0).permutation(len(y))
    kind = DecisionTreeClassifier if target == 2 else DecisionTreeRegressor
    assert_identical(kind().fit(X, y, weights), kind().fit(X.iloc[order], y[order], weights[order]))


@pytest.mark.parametrize("target", [2, "real"])
def test_a_weight_of_two_is_the_row_twice(target):
    X, y, weights = make_table(0, 2000, NUMBERS, target, missing=0.1, weights="whole")
    rows = np.arange(len(y)).repeat(weights.astype(int))
    kind = DecisionTreeClassifier if target == 2 else DecisionTreeRegressor
    weighted, repeated = kind().fit(X, y, weights).tree_, kind().fit(X[rows], y[rows]).tree_
    for field in ("feature", "threshold", "value", "weighted_n_node_samples"):
        assert_array_equal(getattr(weighted, field), getattr(repeated, field), field)
