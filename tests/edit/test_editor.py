"""The editor, against fits by the engine and against counts of the rows."""

import re
import warnings
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier

from jaxtree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    load,
)
from jaxtree._data.reading import read_training
from jaxtree._edit.estimate import reestimate
from jaxtree._storage.checks import check_tree
from tests import saved_models
from tests.edit.tables import loans
from tests.support.databases import connect

MODELS = {
    "gini": DecisionTreeClassifier(class_weight={"bad": 1.7}),
    "costs": DecisionTreeClassifier(criterion="entropy", misclassification_cost={"bad": 2.7}),
    "id3": ID3Classifier(),
    "squared": DecisionTreeRegressor(min_impurity_decrease=1e-3),
    "multiway": DecisionTreeRegressor(multiway=True, min_weight_fraction_leaf=0.03),
    "poisson": DecisionTreeRegressor(criterion="poisson", ccp_alpha=1e-3),
    "median": DecisionTreeRegressor(criterion="absolute_error"),
}
each_model = pytest.mark.parametrize("name", MODELS)


def rows_for(name, n=600, seed=0):
    X, labels, amounts = loans(n, seed)
    weight = np.random.default_rng(seed).uniform(-0.2, 2, n).clip(0)
    return X, labels if is_classifier(MODELS[name]) else amounts, weight


def fitted(name, *rows, **parameters):
    limits = {"max_depth": 4, "min_samples_leaf": 10} | parameters
    return clone(MODELS[name]).set_params(**limits).fit(*rows)


def numbers(editor):
    return [int(number) for number in re.findall(r"\[node (\d+),", str(editor))]


def assert_same_tree(ours, theirs):
    assert ours.to_text(fallbacks=True) == theirs.to_text(fallbacks=True)
    for field in ("value", "impurity", "weighted_n_node_samples", "_raw", "_counts"):
        assert_allclose(getattr(ours.tree_, field), getattr(theirs.tree_, field), 1e-9, 1e-9)


@each_model
@pytest.mark.parametrize("count", [2, 3])
def test_the_training_rows_give_the_fitted_tree_again(name, count):
    rows = rows_for(name)[:count]
    model = fitted(name, *rows)
    editor = model.edit(*rows)
    assert str(editor) == repr(editor) == model.to_text()
    assert_same_tree(editor.model(), model)


@each_model
def test_growing_a_collapsed_node_gives_its_subtree_again(name):
    rows = rows_for(name)
    model = fitted(name, *rows)
    editor = model.edit(*rows)
    for node in editor.children(0):
        if editor.children(node):
            assert editor.collapse(node).model().get_n_leaves() < model.get_n_leaves()
            assert_same_tree(editor.grow(node).model(), model)
    assert numbers(editor) != list(range(model.tree_.node_count))


def test_grows_limits_count_from_the_node_and_replace_the_models_sizes():
    X, _, y = loans()
    editor = DecisionTreeRegressor(max_leaf_nodes=2).fit(X, y).edit(X, y)
    with pytest.raises(ValueError, match="max_leaf_nodes=2 leaves no room"):
        editor.grow(1)
    own = editor.model().apply(X) == 1
    for limits in ({"max_depth": 2}, {"max_leaf_nodes": 5, "min_samples_leaf": 20}):
        expected = DecisionTreeRegressor(**limits).fit(X[own], y[own]).predict(X[own])
        assert_allclose(editor.grow(1, **limits).model().predict(X[own]), expected)


@pytest.mark.filterwarnings("ignore:No row reaches|Values that had no branch")
@each_model
def test_after_any_edits_every_node_has_the_figures_of_its_rows(name, tmp_path):
    first = fitted(name, *rows_for(name))
    text, (X, y, weight), draw = first.to_text(), rows_for(name, 150, 1), np.random.default_rng(2)
    X.loc[:20, "home"], X.loc[15:30, "age"] = "new", np.nan
    editor, gone = first.edit(X, y, weight), set()
    edits = [
        lambda node: editor.split(node, "age", int(draw.integers(20, 60))),
        lambda node: editor.split(node, "debt", draw.random()),
        lambda node: editor.split(node, "home", ["new", "rents", None][: draw.integers(1, 4)]),
        lambda node: editor.split(node, draw.integers(3)),
        lambda node: editor.grow(node, max_depth=2, min_samples_leaf=2),
        lambda node: editor.collapse(node),
    ]
    for _ in range(30):
        before, printed = numbers(editor), str(editor)
        try:
            draw.choice(edits)(draw.choice(before))
        except ValueError as refusal:
            assert "cannot be split" in str(refusal) and str(editor) == printed
        gone |= set(before) - set(numbers(editor))
        assert not gone & set(numbers(editor))

        model = editor.model()
        tree, visits = model.tree_, model.decision_path(X).toarray().T * weight
        check_tree(tree)
        assert (tree.feature[model.apply(X)[weight > 0]] < 0).all()
        assert_array_equal(tree.n_node_samples, (visits > 0).sum(1))
        if name not in ("gini", "median"):
            target = y == "good" if is_classifier(model) else y
            assert_allclose(tree.value[:, 0, -1], visits @ target / visits.sum(1), atol=1e-12)

    assert first.to_text() == text
    probes = pd.concat([X, loans(100, 5)[0].replace("owns", "unseen")], ignore_index=True)
    model.save(tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict(probes), model.predict(probes))
    for rule in model.rules():
        assert_array_equal(rule.matches(probes), model.apply(probes) == rule.node)
    with connect("sqlite") as database:
        database.load(probes)
        assert_array_equal(database.evaluate(model, "node"), model.apply(probes))
    assert model.prune("cost_complexity", ccp_alpha=1e3).get_n_leaves() == 1


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "absolute_error"])
def test_candidates_are_scikit_learns_stumps_on_each_column(criterion):
    draw = np.random.default_rng(0)
    X = draw.normal(size=(300, 4)).astype(np.float32)
    y, kind = X @ [1, 0.2, 0.6, 0] + draw.normal(size=300), DecisionTreeRegressor
    if criterion in ("gini", "entropy"):
        y, kind = y > 0, DecisionTreeClassifier
    parameters = {"criterion": criterion, "max_depth": 1, "min_samples_leaf": 15}
    model = kind(**parameters).fit(X, y)
    table, own = pd.DataFrame(model.edit(X, y).candidates(1)), model.apply(X) == 1
    assert len(table) == 4 and table["gain"].is_monotonic_decreasing
    for name, at, gain, n_rows in table.itertuples(index=False):
        x = X[own][:, [int(name[1])]]
        stump = getattr(sklearn.tree, kind.__name__)(**parameters).fit(x, y[own]).tree_
        after = np.average(stump.impurity[1:], weights=stump.n_node_samples[1:])
        assert gain == pytest.approx(stump.impurity[0] - after)
        assert n_rows == [(x <= at).sum(), (x > at).sum()]


@each_model
def test_the_first_candidate_is_the_split_of_the_fit(name):
    rows = rows_for(name)
    model = fitted(name, *rows, max_depth=1)
    editor = model.edit(*rows).collapse(0)
    table = editor.candidates(0)
    for at in (None, table["at"][0]):
        assert_same_tree(editor.collapse(0).split(0, table["feature"][0], at).model(), model)


def test_every_kind_of_column_takes_a_threshold_in_its_own_terms():
    steps = np.arange(8)
    X = pd.DataFrame(
        {
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(steps, "D"),
            "time": pd.Timestamp("2024-01-01", tz="Europe/Paris") + pd.to_timedelta(steps, "h"),
            "wait": pd.to_timedelta(steps, "m"),
            "grade": pd.Categorical(list("hgfedcba"), list("hgfedcba"), ordered=True),
            "flag": steps > 2,
            "gap": np.where(steps > 2, np.nan, 1),
            "code": pd.Categorical(steps),
        }
    )
    y = steps > 2
    editor = DecisionTreeClassifier().fit(X, y).edit(X, y)
    asked = [("day", "2024-01-03"), ("day", date(2024, 1, 3)), ("day", np.datetime64("2024-01-03"))]
    asked += [("time", X["time"][2]), ("wait", timedelta(minutes=2)), ("grade", "f")]
    asked += [("flag", False), ("gap", np.inf), ("code", np.arange(3))]
    table = editor.candidates(0)
    assert len(table["at"]) == X.shape[1]
    for feature, at in [*asked, *zip(table["feature"], table["at"], strict=True)]:
        assert_array_equal(editor.collapse(0).split(0, feature, at).model().apply(X), 1 + y)


def test_moving_a_threshold_keeps_the_subtrees_and_their_numbers():
    X, y, _ = loans()
    editor = DecisionTreeClassifier().fit(X, y).edit(X, y).split(0, "home").split(0, "age", 40)
    for child in editor.children(0):
        editor.split(child, "debt", 0.5)
    before = numbers(editor)
    model = editor.split(0, "age", 30).model()
    assert numbers(editor) == before
    assert model.tree_.threshold[[0, 1, 4]].tolist() == [30, 0.5, 0.5]
    assert model.tree_.n_node_samples[1] == (X["age"] <= 30).sum()


def test_missing_values_take_the_better_side_of_a_new_threshold():
    for missing_class in (0, 1):
        X, y = [[0], [1], [2], [3], [np.nan]], [0, 0, 1, 1, missing_class]
        editor = DecisionTreeClassifier().fit(X, y).edit(X, y).collapse(0)
        assert editor.split(0, 0, 1).model().predict(X).tolist() == y


def test_a_branch_that_no_row_reaches_is_merged_away_with_a_warning():
    model = DecisionTreeRegressor().fit([[0], [1], [2], [3]], [0, 1, 10, 11])
    with pytest.warns(UserWarning, match="No row reaches node 1, so it is merged away") as caught:
        editor = model.edit([[2], [3]], [5, 7])
    assert caught[0].filename == __file__
    assert numbers(editor) == [0, 5, 6]
    assert editor.model().predict([[0], [2], [3]]).tolist() == [5, 5, 7]

    editor = model.edit([[0], [1], [2], [3]], [0, 1, 10, 11])
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match="node 3"):
        editor.split(0, 0, 0.2)
    assert str(editor) == model.to_text()


@pytest.mark.parametrize(
    "form", [pd.DataFrame, pl.DataFrame, lambda table: pd.DataFrame(table).to_dict("records")]
)
def test_a_multiway_split_loses_absent_categories_and_gains_new_ones(form):
    model = ID3Classifier().fit(pd.DataFrame({"z": 0, "sky": ["fog", "rain", "sun"]}), [0, 1, 0])
    X = form({"sky": ["cloud", "rain", "sun", None], "z": [0] * 4})
    with pytest.warns(UserWarning, match="reaches node 1.* their own: nodes 4 and 5"):
        edited = model.edit(X, [1, 1, 0, 0]).model()
    assert edited.tree_.categories(0) == [["rain"], ["sun"], ["cloud"], []]
    assert edited.predict(X).tolist() == [1, 1, 0, 0]
    assert edited.to_jax().predict(edited.encode(X)).tolist() == [1, 1, 0, 0]
    assert edited.apply(pd.DataFrame({"z": 0, "sky": ["fog"]})) == [0]


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", ["cart", "regressor", "id3"])
def test_a_model_of_an_earlier_release_can_be_edited(version, name):
    model = load(saved_models.FOLDER / f"version_{version}" / f"{name}.jaxtree")
    X, _ = saved_models.table()
    y = model.predict(X)
    editor = model.edit(X, y)
    assert_array_equal(editor.model().predict(X), y)
    edited = editor.split(0, "size", 2).grow(editor.children(0)[0], max_depth=2).model()
    check_tree(edited.tree_)
    assert edited.tree_.n_node_samples[1] in ((X["size"] <= 2).sum(), (~(X["size"] > 2)).sum())


def test_reestimating_is_a_function_of_a_tree_and_rows():
    X, y = np.arange(8.0)[:, None], np.arange(8.0)
    tree = DecisionTreeRegressor(max_depth=2).fit(X, y).tree_
    found = reestimate(tree, read_training(X[2:], -y[2:], classify=False))
    assert found.threshold[found.feature >= 0].tolist() == [3.5, 5.5]
    assert found.value[found.feature < 0].ravel().tolist() == [-2.5, -4.5, -6.5]


@pytest.mark.parametrize("scale", [1, 1e160, 1e-170])
def test_sparse_rows_several_outputs_and_extreme_targets_can_be_edited(scale):
    draw = np.random.default_rng(0)
    X = sparse.random_array((200, 3), density=0.5, rng=draw).tocsr()
    y = (X.toarray()[:, :2] + draw.normal(0, 0.1, (200, 2))) * scale
    model = DecisionTreeRegressor(max_depth=2).fit(X, y)
    editor = model.edit(X, y)
    assert editor.candidates(0)["feature"][0] == f"x{model.tree_.feature[0]}"
    assert_allclose(editor.collapse(1).grow(1).model().predict(X), model.predict(X))


def test_the_editor_and_its_results_are_apart_from_the_rows_and_from_each_other():
    X, y = np.arange(6.0)[:, None], np.array([0.0, 0, 0, 1, 1, 1])
    model = DecisionTreeRegressor(pruning="cv", cv=2).fit(X, y)
    editor, rows = model.edit(X, y), (X.copy(), y.copy())
    X[:], y[:] = 0, 0
    result = editor.split(0, 0, 3.5).model()
    editor.collapse(0)
    assert result.predict([[0], [5]]).tolist() == [0.25, 1]
    assert not hasattr(result, "cv_path_")
    assert result.fit(*rows).to_text() == model.to_text()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda e: e.split(0, "age", 99), "values run from 18 to 69, so one side would be empty"),
        (lambda e: e.split(0, "debt", 2), "one side would be empty"),
        (lambda e: e.split(0, "age", np.inf), "leave the second empty"),
        (lambda e: e.split(0, "home", []), "leave the first empty"),
        (lambda e: e.split(0, "home", ["Owns"]), "has no 'Owns'.*'other', 'owns'"),
        (lambda e: e.split(0, "age", [30]), "by a threshold, not by a list"),
        (lambda e: e.split(0, "age", "30"), "holds numbers"),
        (lambda e: e.split(0, "age", np.nan), "holds numbers"),
        (lambda e: e.split(0, "agee", 30), "Did you mean 'age'"),
        (lambda e: e.split(0, 3, 30), "no column 3"),
        (lambda e: e.collapse(99), "no node 99"),
        (lambda e: e.candidates(True), "no node True"),
        (lambda e: e.grow(1), "max_depth=1 leaves no room"),
        (lambda e: e.grow(0, max_depth=0), "'max_depth' parameter"),
        (lambda e: e.grow(0, pruning="cv"), "does not take pruning"),
    ],
)
def test_a_refused_edit_gives_the_reason_and_changes_nothing(edit, message):
    X, y, _ = loans()
    model = DecisionTreeClassifier(max_depth=1).fit(X, y)
    editor = model.edit(X, y)
    with pytest.raises(ValueError, match=message):
        edit(editor)
    assert str(editor) == model.to_text()
    assert numbers(editor.split(0, "home")) == [0, 3, 4]


def test_c45_and_a_new_class_are_refused_by_name():
    X, y = [[0], [0], [1], [1]], [0, 0, 1, 1]
    with pytest.raises(ValueError, match="does not support C45Classifier"):
        C45Classifier().fit(X, y).edit(X, y)
    with pytest.raises(ValueError, match="does not know, first in row 3"):
        ID3Classifier().fit(X, y).edit(X, [0, 0, 1, 2])


def test_gaps_in_a_former_column_of_integers_bring_back_the_guard_for_nan():
    X, y = pd.DataFrame({"x": [1, 2, 3, 4, 5]}), [0, 0, 0, 1, 1]
    model = DecisionTreeClassifier().fit(X, y)
    assert "nan" not in model.to_sql("duckdb").lower()
    assert "nan" in model.edit(X.where(X > 1), y).model().to_sql("duckdb").lower()
