"""The search's promises, through the estimators."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from benchmarks.recording import recorded
from jaxtree import DecisionTreeClassifier, DecisionTreeRegressor
from jaxtree._grow.lookahead import sample
from jaxtree._grow.lookahead.search import Search
from tests.grow.lookahead.oracle import check_ordinary, least_objective, leaves_strays, objective
from tests.support.forms import assert_identical
from tests.support.tables import NUMBERS, make_table

SHARED = Path(__file__).resolve().parents[4] / "shared" / "lookahead"
MIXED = (*NUMBERS, 4, 9)
# The table's form, and the parameters.
CASES = {
    "errors": ({}, {"max_depth": 3, "ccp_cost": "error"}),
    "leaves": ({"target": 4}, {"max_leaf_nodes": 7}),
    "both limits": ({"target": 3}, {"max_depth": 3, "max_leaf_nodes": 6, "ccp_cost": "entropy"}),
    "alpha": ({}, {"max_depth": 5, "ccp_alpha": 0.008, "ccp_cost": "error"}),
    "gaps": ({"missing": 0.2}, {"max_depth": 3, "min_samples_leaf": 25}),
    "categories": ({"columns": MIXED, "missing": 0.1, "target": 3}, {"max_leaf_nodes": 8}),
    "whole weights": ({"weights": "whole"}, {"max_depth": 4, "min_samples_split": 60}),
    "weights": ({"weights": "fractional"}, {"max_depth": 3, "min_weight_fraction_leaf": 0.08}),
    "outputs": ({"outputs": 2, "target": 3}, {"max_depth": 3, "ccp_cost": "error"}),
    "regression": ({"target": "real", "columns": MIXED}, {"max_depth": 4, "ccp_alpha": 0.01}),
    "poisson": ({"target": "count"}, {"max_leaf_nodes": 6, "criterion": "poisson"}),
}


def searcher(target=2, **parameters):
    kind = DecisionTreeClassifier if isinstance(target, int) else DecisionTreeRegressor
    return kind(splitter="lookahead", **parameters)


def case(name, seed=0, n_rows=400):
    form, parameters = CASES[name]
    return searcher(form.get("target", 2), **parameters), make_table(seed, n_rows, **form)


def greedy(model):
    return clone(model).set_params(splitter="best")


def xor(seed, n_rows=1000):
    X = np.random.default_rng(seed).uniform(-1, 1, (n_rows, 22))
    return X, ((X[:, 7] > 0) ^ (X[:, 15] > 0)).astype(int)


@pytest.mark.parametrize("sampled", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_the_tree_is_ordinary_never_worse_than_greedy_and_mostly_better(name, sampled, monkeypatch):
    if sampled:
        monkeypatch.setattr(sample, "SAMPLE_ROWS", 250)
    gains = []
    for seed in range(4):
        model, table = case(name, seed)
        check_ordinary(model.fit(*table), *table)
        if not leaves_strays(rival := greedy(model).fit(*table), table[0]):
            gains.append(objective(rival, *table) - objective(model, *table))
    assert min(gains) > -1e-12
    assert sampled or np.median(gains) > 1e-6


@pytest.mark.parametrize(
    ("form", "parameters"),
    [
        ({}, {"max_depth": 2, "ccp_cost": "error"}),
        ({"target": 3}, {"max_leaf_nodes": 3}),
        ({"target": 3}, {"max_depth": 2, "criterion": "entropy", "min_samples_leaf": 3}),
        ({"missing": 0.2, "weights": "fractional"}, {"max_depth": 2, "ccp_alpha": 0.03}),
        ({"target": "real"}, {"max_depth": 2, "ccp_alpha": 0.05}),
    ],
)
def test_with_a_candidate_for_every_cut_two_levels_are_the_best_of_all_trees(form, parameters):
    model = searcher(form.get("target", 2), n_candidates=200, **parameters)
    for seed in range(5):
        table = make_table(seed, 14, NUMBERS[:3], **form)
        best = least_objective(model, *table)
        assert objective(model.fit(*table), *table) == pytest.approx(best, abs=1e-9)


@pytest.mark.parametrize("limit", [{"max_depth": 3}, {"max_leaf_nodes": 5}])
def test_deeper_trees_close_most_of_the_gap_between_greedy_and_the_best_of_all(limit):
    model, totals = searcher(3, **limit), np.zeros(3)
    for seed in range(6):
        table = make_table(seed, 18, (*NUMBERS[:2], 3), target=3)
        found = [objective(each.fit(*table), *table) for each in (model, greedy(model))]
        totals += [least_objective(model, *table), *found]
    best, searched, grown = totals
    assert best - 1e-9 <= searched < best + (grown - best) / 4


def test_xor_among_twenty_noise_columns_is_solved_where_greedy_growth_fails():
    model = searcher(max_depth=2)
    solved = [
        sum(each.fit(*xor(seed)).score(*xor(100 + seed)) > 0.97 for seed in range(10))
        for each in (model, greedy(model))
    ]
    assert solved[0] >= 8 and solved[1] <= 2


@pytest.mark.skipif(not SHARED.is_dir(), reason="the tables are absent (../shared/lookahead)")
@pytest.mark.parametrize(
    ("limit", "part", "least"),
    [
        # The best of all trees reach 0.809 and 0.871.
        ({"max_depth": 2}, "", 0.808),
        ({"max_depth": 3}, "", 0.867),
        ({"max_depth": 4}, "_test", 0.873),
        ({"max_leaf_nodes": 8}, "_test", 0.863),
    ],
)
def test_accuracy_on_real_tables(limit, part, least):
    model, tables = searcher(ccp_cost="error", **limit), map(np.load, SHARED.glob("*.npz"))
    scores = [
        model.fit(one["X"], one["y"]).score(one[f"X{part}"], one[f"y{part}"]) for one in tables
    ]
    assert len(scores) == 8 and np.mean(scores) >= least


@pytest.mark.parametrize("name", ["categories", "weights"])
def test_the_tree_is_the_same_on_both_back_ends_and_any_threads(name):
    model, table = case(name)
    expected = clone(model).set_params(backend="native", n_jobs=1).fit(*table).tree_
    for placement in ({"backend": "jax"}, {"backend": "native", "n_jobs": 3}):
        assert_identical(clone(model).set_params(**placement).fit(*table).tree_, expected)


def test_on_a_device_only_the_whole_table_has_programs():
    model, table = case("categories")
    with recorded() as recording:
        model.set_params(backend="jax", max_leaf_nodes=16, pruning="cv", cv=2).fit(*table)
    assert 0 < len(recording.programs) <= 20


@pytest.mark.parametrize("sampled", [False, True])
@pytest.mark.parametrize("sign", [1, -1])
def test_two_extreme_values_do_not_make_a_threshold_of_missing(sign, sampled, monkeypatch):
    if sampled:
        monkeypatch.setattr(sample, "SAMPLE_ROWS", 40)
    income = np.append(sign * np.arange(900.0), np.full(100, np.nan))[:, None]
    is_bad, model = np.arange(1000) >= 898, searcher(max_leaf_nodes=2)
    assert np.isfinite(greedy(model).fit(income, is_bad).tree_.threshold[0])
    assert model.fit(income, is_bad).tree_.n_node_samples.tolist() == [1000, 900, 100]
    assert "is missing" in model.to_text() and not model.predict([[sign * 5000.0]])


def test_the_greedy_tree_keeps_its_splits_where_none_has_such_a_threshold(monkeypatch):
    monkeypatch.setattr(Search, "run", lambda *_: {})
    X, y, _ = make_table(0, 3000, (NUMBERS[0], 4, 9), missing=0.1, target=3)
    model = searcher(max_depth=3)
    expected = greedy(model).fit(X, y).tree_
    assert (expected._saw_missing & np.isfinite(expected.threshold)).any()
    assert len(expected._category_code) and not leaves_strays(greedy(model).fit(X, y), X)
    assert_identical(model.fit(X, y).tree_, expected)


def test_by_errors_a_split_with_one_class_on_both_sides_is_left_out():
    x = np.arange(900.0)[:, None]
    # A tenth, then a fifth, and then all are of class 1.
    y = np.concatenate([np.arange(300) % 10 == 5, np.arange(300) % 5 == 2, np.ones(300, bool)])
    sizes = [
        searcher(max_leaf_nodes=3, min_samples_leaf=50, ccp_cost=cost).fit(x, y).get_n_leaves()
        for cost in ("error", "impurity")
    ]
    assert sizes == [2, 3]


def test_random_state_seeds_the_sample_of_rows(monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_ROWS", 300)
    X, y = xor(0)
    first, again, other = (
        searcher(max_depth=2, random_state=seed).fit(X, y).tree_ for seed in (1, 1, 2)
    )
    assert_identical(again, first)
    assert not np.array_equal(other.threshold, first.threshold)


@pytest.mark.parametrize("pruning", ["cv", "cv_1se", "reduced_error", "pessimistic"])
def test_pruning_cuts_back_what_the_search_made_of_noise(pruning):
    X, y = xor(0)
    noisy = y ^ (np.random.default_rng(1).random(len(y)) < 0.1)
    model = searcher(max_depth=4, pruning=pruning, cv=3).fit(X, noisy)
    assert model.get_n_leaves() < searcher(max_depth=4).fit(X, noisy).get_n_leaves()
    assert model.score(*xor(1)) > 0.93


@pytest.mark.parametrize("exponent", [-450, 450])
def test_the_unit_of_the_targets_changes_no_split(exponent):
    model, (X, y, _) = case("regression")
    scaled = clone(model).set_params(ccp_alpha=np.ldexp(model.ccp_alpha, 2 * exponent))
    tree, expected = scaled.fit(X, np.ldexp(y, exponent)).tree_, model.fit(X, y).tree_
    np.testing.assert_array_equal(tree.threshold, expected.threshold)


def test_rare_categories_move_together():
    X, y = xor(0, 400)
    # These ten would tell the class, were each allowed its own way.
    rare = np.where(np.arange(400) < 40, 1 + 5 * y + np.arange(400) % 5, 0)
    frame = pd.DataFrame({"x": X[:, 0], "kind": rare.astype(str)})
    free, pooled = (
        searcher(max_depth=2, min_samples_category=rows).fit(frame, y).tree_ for rows in (1, 50)
    )

    def parts_rare_ones(tree):
        groups = [tree.categories(node) for node in np.flatnonzero(tree.feature == 1)]
        return any(all(set(side) - {"0"} for side in sides) for sides in groups)

    assert parts_rare_ones(free) and not parts_rare_ones(pooled)


@pytest.mark.parametrize("X", [[[1.0]], [[1.0]] * 4, [[np.nan]] * 4])
def test_a_table_that_cannot_be_split_gives_one_leaf(X):
    assert searcher(max_depth=3).fit(X, [0, 1, 0, 1][: len(X)]).get_n_leaves() == 1


def test_a_search_needs_a_limit():
    with pytest.raises(ValueError, match="max_depth, max_leaf_nodes or both"):
        searcher().fit(*xor(0, 20))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("criterion", "gain_ratio"),
        ("max_features", 3),
        ("min_impurity_decrease", 0.1),
        ("monotonic_cst", [1] * 22),
        ("multiway", True),
        ("pruning", "pre"),
        ("n_candidates", 0),
    ],
)
def test_an_option_that_cannot_work_is_refused_by_name(name, value):
    with pytest.raises(ValueError, match=name):
        searcher(max_depth=2, **{name: value}).fit(*xor(0, 20))


def test_only_verbose_shows_the_progress_of_the_search(capsys):
    searcher(max_depth=2).fit(*xor(0, 100))
    assert capsys.readouterr().err == ""
    searcher(max_depth=2, verbose=True).fit(*xor(0, 100))
    assert "Searching: 100%" in capsys.readouterr().err
