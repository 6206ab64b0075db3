"""Small inputs that break other tree learners when they fit, each with its right result."""

import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV

from jaxtree import DecisionTreeClassifier, DecisionTreeRegressor
from tests.brute_force import check_tree
from tests.tables import MIXED, NUMBERS, make_table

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


def run_python(source):
    """Run in a new process, which has compiled nothing and has JAX's own settings."""
    command = [sys.executable, "-c", textwrap.dedent(source)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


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


@pytest.mark.filterwarnings("ignore:.*min_samples_category")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("repeats", [1, 10])
def test_300_categories_are_parted_by_class_in_the_fewest_splits(n_classes, repeats):
    codes = np.tile(np.arange(300), repeats)
    X, y = column(codes), codes % n_classes
    model = classify(X, y, categorical_features="all")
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
    compilations, first, second, growth = run_python("""
        import gc, resource, jax, numpy as np, jaxtree
        from numba.core.dispatcher import Dispatcher
        events = []
        jax.monitoring.register_event_duration_secs_listener(lambda e, *_, **__: events.append(e))
        rng = np.random.default_rng(0)
        X = rng.normal(size=(30_000, 10))
        y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=len(X)) > 0
        sizes, peaks, loops = np.geomspace(len(X), 100, 60).astype(int), [], []
        # Each half spans the whole range, so the second should need no more than the first.
        for half in (sizes[::2], sizes[1::2]):
            for n_rows in half:
                jaxtree.DecisionTreeClassifier(max_depth=8).fit(X[:n_rows], y[:n_rows])
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
            loaded = [each for each in gc.get_objects() if issubclass(type(each), Dispatcher)]
            loops.append(sum(len(each.signatures) for each in loaded))
        compilations = events.count("/jax/core/compile/backend_compile_duration")
        print(compilations, *loops, peaks[1] / peaks[0])
    """)
    assert int(compilations) == 0
    assert int(second) == int(first) > 0
    assert float(growth) < 1.1


def test_fits_from_two_threads_match_fits_in_series():
    tables = [make_table(seed, 3000, missing=0.1) for seed in range(4)]
    with ThreadPoolExecutor(2) as pool:
        models = list(pool.map(lambda table: classify(*table, max_depth=6), tables))
    for model, table in zip(models, tables, strict=True):
        assert_identical(model, classify(*table, max_depth=6))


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
    # Left alone, the second fit would grow 200,000 levels and outlast the timeout.
    output = run_python("""
        import signal, threading, numpy as np, jaxtree
        signal.signal(signal.SIGINT, signal.default_int_handler)
        model = jaxtree.DecisionTreeClassifier().fit([[0, 0], [1, 1]], ["a", "b"])
        earlier, x = model.tree_, np.arange(200_000)
        main = threading.main_thread().ident
        threading.Timer(2, signal.pthread_kill, (main, signal.SIGINT)).start()
        try:
            model.fit(x[:, None], x % 2)
        except KeyboardInterrupt:
            print("stopped", model.tree_ is earlier, *model.predict([[0, 0], [1, 1]]))
    """)
    assert output == ["stopped", "True", "a", "b"]
