"""The ways in which other forests have gone wrong."""

import os
import signal
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import f1_score, r2_score

from jaxtree import ExtraTreesClassifier, RandomForestClassifier, RandomForestRegressor
from jaxtree._estimators.forests import memory
from tests.forests.helpers import assert_same_forest, is_same_tree, packed
from tests.support.tables import CONTINUOUS, MIXED, make_table

rng = np.random.default_rng(0)
NOISE, COINS = rng.normal(size=(1000, 20)), rng.integers(2, size=1000)
X, Y, _ = make_table(0, 300, CONTINUOUS)


@pytest.mark.parametrize("n_draws", [300, 30_000])
def test_rows_are_drawn_in_proportion_to_their_weight_and_never_at_weight_0(n_draws):
    weights = np.arange(300) % 3 * 0.01
    model = RandomForestClassifier(50, max_samples=n_draws, max_depth=1).fit(X, Y, weights)
    shares = np.bincount(np.concatenate(model.estimators_samples_) % 3) / (50 * n_draws)
    assert shares[0] == 0
    assert_allclose(shares, [0, 1 / 3, 2 / 3], atol=0.02)
    assert {tree.tree_.weighted_n_node_samples[0] for tree in model} == {n_draws}


def test_no_tree_is_empty_though_one_row_has_all_the_weight():
    model = RandomForestRegressor(20).fit(X, np.arange(300.0), np.arange(300) == 7)
    assert_array_equal(model.predict(X), 7)


@pytest.mark.parametrize("kind", [RandomForestClassifier, ExtraTreesClassifier])
def test_a_heavier_class_is_predicted_more_often(kind):
    def share(class_weight):
        model = kind(30, class_weight=class_weight, min_samples_leaf=2)
        return model.fit(NOISE[:500], COINS[:500]).predict(NOISE[500:]).mean()

    assert share({0: 5}) + 0.1 < share(None) < share({1: 5}) - 0.1


def test_balanced_subsample_balances_each_trees_own_sample():
    y = (np.arange(300) < 20).astype(int)
    for tree in RandomForestClassifier(5, class_weight="balanced_subsample").fit(X, y):
        assert_allclose(tree.tree_.value[0, 0], 0.5)
        assert tree.tree_._counts[0, 0, 1] <= 20


@pytest.mark.parametrize(
    "limit", ["min_samples_leaf", "min_samples_split", "min_weight_fraction_leaf"]
)
def test_limits_that_are_shares_refer_to_the_trees_own_sample(limit):
    model = RandomForestClassifier(5, max_samples=100, **{limit: 0.15}).fit(NOISE, COINS)
    for tree in (each.tree_ for each in model):
        counted = tree.weighted_n_node_samples if "weight" in limit else tree.n_node_samples
        limited = tree._is_leaf != (limit == "min_samples_split")
        assert 15 <= counted[limited].min() < 30


def test_a_row_that_is_never_out_of_bag_has_nan_and_is_not_scored():
    y = X[:, 0] + 100
    with pytest.warns(UserWarning, match="were drawn by every tree"):
        model = RandomForestRegressor(3, oob_score=True).fit(X, y)
    is_out = np.array([~np.isin(np.arange(300), rows) for rows in model.estimators_samples_])
    scored = is_out.any(0)
    assert_array_equal(np.isnan(model.oob_prediction_), ~scored)
    expected = sum(tree.predict(X) * out for tree, out in zip(model, is_out, strict=True))
    expected = expected[scored] / is_out.sum(0)[scored]
    assert_array_equal(model.oob_prediction_[scored], expected)
    assert model.oob_score_ == r2_score(y[scored], expected)


def test_on_noise_the_out_of_bag_score_is_chance_whatever_the_labels():
    model = RandomForestClassifier(40, oob_score=True)
    scores = {model.fit(NOISE, np.take(it, COINS)).oob_score_ for it in ([0, 1], [-7, 9], [*"ab"])}
    assert len(scores) == 1
    assert scores.pop() == pytest.approx(0.5, abs=0.05)


def test_the_out_of_bag_score_respects_sample_weights():
    weights = np.random.default_rng(0).integers(3, size=300)
    model = RandomForestClassifier(40, oob_score=True, class_weight={1: 2}, max_samples=100)
    model.fit(X, Y, weights)
    predicted = model.oob_decision_function_.argmax(1)
    assert model.oob_score_ == pytest.approx(np.average(predicted == Y, weights=weights))
    model.set_params(oob_score=f1_score).fit(X, Y, weights)
    assert model.oob_score_ == pytest.approx(f1_score(Y, predicted, sample_weight=weights))


def test_asking_for_out_of_bag_scores_changes_no_tree():
    plain, scored = (RandomForestClassifier(30, oob_score=it).fit(X, Y) for it in (False, True))
    assert_same_forest(scored, plain)
    assert not hasattr(plain, "oob_score_")
    assert not hasattr(scored.set_params(oob_score=False).fit(X, Y), "oob_decision_function_")


@pytest.mark.parametrize(
    ("kind", "target"), [(RandomForestClassifier, 2), (RandomForestRegressor, "real")]
)
def test_a_rows_target_changes_no_tree_for_which_it_is_out_of_bag(kind, target):
    X, y, _ = make_table(0, 400, (60, "normal", 25), target)
    changed = y.copy()
    changed[5] = 1 - y[5] if target == 2 else 1e6
    before, after = kind(20).fit(X, y), kind(20).fit(X, changed)
    is_same = list(map(is_same_tree, packed(before), packed(after)))
    assert is_same == [5 not in rows for rows in before.estimators_samples_]


@pytest.mark.parametrize("max_features", ["sqrt", None])
def test_on_noise_no_column_is_favoured(max_features):
    model = RandomForestClassifier(40, max_features=max_features).fit(NOISE, COINS)
    # Two rows tie in every column.
    tiny = np.concatenate([it.tree_.feature[it.tree_.n_node_samples == 2] for it in model])
    halves = np.bincount(tiny[tiny >= 0] // 10)
    assert halves[0] / halves[1] == pytest.approx(1, abs=0.25)
    first, last = model.feature_importances_.reshape(2, 10).sum(1)
    assert first / last == pytest.approx(1, abs=0.1)


def test_every_column_is_drawn_equally_often():
    model = RandomForestClassifier(2000, max_features=1, max_depth=1).fit(X[:30], Y[:30])
    assert_allclose(np.bincount([tree.feature[0] for tree in packed(model)]), 400, rtol=0.15)


@pytest.mark.parametrize("kind", [RandomForestClassifier, ExtraTreesClassifier])
def test_a_node_draws_on_until_a_column_splits(kind):
    table = np.column_stack([np.zeros((300, 50)), X[:, 0]])
    model = kind(3, max_features=1, bootstrap=False).fit(table, Y)
    assert_array_equal(model.predict_proba(table)[:, 1], Y)


def test_a_warm_start_on_other_classes_or_columns_is_refused():
    frame, y, _ = make_table(0, 200, MIXED, 3)
    model = RandomForestClassifier(2, warm_start=True).fit(frame, y).set_params(n_estimators=4)
    for other, labels, cause in [
        (frame, y + 1, "classes"),
        (frame, y % 2, "classes"),
        (frame, np.column_stack([y, y]), "outputs"),
        (frame.drop(columns="x1"), y, "5 columns"),
        (frame.rename(columns={"x1": "z"}), y, "'x1' differs in its name"),
        (frame.replace("c0", "new"), y, "'x0' differs in its categories"),
    ]:
        with pytest.raises(ValueError, match=f"{cause}.* warm_start=False"):
            model.fit(other, labels)
        assert len(model) == 2


def test_a_warm_start_on_other_rows_adds_trees_but_gives_no_out_of_bag_score():
    model = RandomForestClassifier(30, warm_start=True, oob_score=True).fit(X, Y)
    with pytest.raises(ValueError, match="same rows"):
        model.set_params(n_estimators=40).fit(X[::-1], Y[::-1])
    assert model.fit(X, Y).oob_score_ == clone(model).fit(X, Y).oob_score_
    model.set_params(n_estimators=41, oob_score=False).fit(X[:100], Y[:100])
    assert [len(rows) for rows in model.estimators_samples_[-2:]] == [300, 100]
    assert not hasattr(model, "oob_score_")


def test_predictions_memory_does_not_grow_with_the_trees():
    rows = np.tile(X, (30, 1))

    def peak(n_trees):
        model = RandomForestClassifier(n_trees, max_depth=3).fit(X, Y)
        model.predict(X)
        tracemalloc.start()
        model.predict_proba(rows)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(200) < 1.2 * peak(2)


def test_importances_sum_to_1_though_some_trees_are_only_a_root():
    model = RandomForestClassifier(30).fit(X, np.arange(300) == 0)
    assert {tree.get_depth() == 0 for tree in model} == {True, False}
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert_array_equal(model.fit(X, np.ones(300)).feature_importances_, np.zeros(5))


def test_all_trees_share_one_list_of_classes():
    y = np.where(np.arange(300) == 0, "rare", np.take(["a", "z"], Y))
    model = RandomForestClassifier(10).fit(X, y)
    assert any(0 not in rows for rows in model.estimators_samples_)
    assert {tuple(tree.classes_) for tree in model} == {("a", "rare", "z")}
    assert_array_equal(model.predict_proba(X), sum(tree.predict_proba(X) for tree in model) / 10)


def test_a_forest_that_would_not_fit_is_refused_and_the_estimator_stays(monkeypatch):
    model = RandomForestClassifier(3).fit(X, Y)
    before = model.predict_proba(X)
    monkeypatch.setattr(memory, "available_bytes", lambda: 1e9)
    with pytest.raises(MemoryError, match=r"min_samples_leaf .* max_samples"):
        model.set_params(n_estimators=1_000_000).fit(NOISE, COINS)
    assert_array_equal(model.predict_proba(X), before)


@pytest.mark.parametrize(
    ("line", "files", "expected"),
    [
        ("0::/", {"memory.max": "max", "memory.current": "5"}, 4096),
        (
            "0::/a/b",
            {"a/memory.max": "900", "a/memory.current": "500", "a/memory.stat": "inactive_file 70"},
            470,
        ),
        (
            "7:cpu,memory:/docker/hidden",
            {
                "memory/memory.limit_in_bytes": "800",
                "memory/memory.usage_in_bytes": "500",
                "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 20",
            },
            320,
        ),
    ],
)
def test_available_memory_includes_a_containers_limit(line, files, expected, tmp_path, monkeypatch):
    own = {"meminfo": "MemTotal: 9 kB\nMemAvailable:   3 kB\nSwapFree: 1 kB", "self/cgroup": line}
    for name, text in (files | own).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(memory, "PROC", tmp_path)
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    assert memory.available_bytes() == expected


@pytest.mark.skipif(os.name != "posix", reason="It sends itself SIGINT.")
def test_ctrl_c_leaves_the_estimator_as_it_was(request):
    # A shell has its background jobs ignore the signal.
    former = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, former))
    model = RandomForestClassifier(3, warm_start=True).fit(NOISE, COINS)
    before = model.predict_proba(NOISE)
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        model.set_params(n_estimators=3000).fit(NOISE, COINS)
    assert len(model) == 3
    assert_array_equal(model.predict_proba(NOISE), before)


def test_verbose_says_where_and_shows_one_bar(capsys):
    RandomForestClassifier(70, verbose=1).fit(pd.DataFrame(X), Y)
    shown = capsys.readouterr().err
    assert shown.startswith("Fitting on the CPU")
    assert shown.count("\n") == 2
    assert "70/70" in shown
