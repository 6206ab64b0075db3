"""How conditions, names and shares read: the short form, renaming, weights and escapes."""

import ast
import inspect

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from hypothesis import given
from hypothesis import strategies as st

from jaxtree import DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier, export_text, load
from jaxtree._data.table import encode_table
from jaxtree._export import formatting
from tests import saved_models
from tests.support.export_tables import (
    ESTIMATORS,
    mixed_model,
    mixed_table,
    new_rows,
    ordered_model,
    stump,
)

TENNIS = """sunny hot high weak no; sunny hot high strong no; overcast hot high weak yes;
rain mild high weak yes; rain cool normal weak yes; rain cool normal strong no;
overcast cool normal strong yes; sunny mild high weak no; sunny cool normal weak yes;
rain mild normal weak yes; sunny mild normal strong yes; overcast mild high strong yes;
overcast hot normal weak yes; rain mild high strong no"""


def short_premises(model, **options):
    return [rule._premise() for rule in model.rules(**options)]


def test_play_tennis_prints_its_five_rules():
    days = pd.DataFrame(
        [day.split() for day in TENNIS.split(";")],
        columns=["outlook", "temperature", "humidity", "wind", "play"],
    )
    model = ID3Classifier().fit(days.drop(columns="play"), days["play"])
    assert str(model.rules()).splitlines() == [
        "if outlook = overcast then yes (100%) [node 1, 4 rows]",
        "if outlook = rain and wind = strong then no (100%) [node 3, 2 rows]",
        "if outlook = rain and wind = weak then yes (100%) [node 4, 3 rows]",
        "if outlook = sunny and humidity = high then no (100%) [node 6, 3 rows]",
        "if outlook = sunny and humidity = normal then yes (100%) [node 7, 2 rows]",
        "A category or a missing value with no branch gets the prediction of its split.",
    ]
    assert len(model.rules()) == 5 + 3
    assert len(model.to_text().splitlines()) == model.tree_.node_count + 1


@pytest.mark.parametrize(
    ("values", "y", "expected"),
    [
        ([1, 2, 2], [0, 1, 1], {"x <= 1.5", "x > 1.5"}),
        ([1, np.nan, 2, 2, 2], [0, 0, 1, 1, 1], {"x <= 1.5 or missing", "x > 1.5"}),
        (["f", "m", "m"], [0, 1, 1], {"x = f", "x = m"}),
        (["f", "m", None], [0, 1, 1], {"x = f", "x = m or missing"}),
        (list("abcde"), [0, 0, 1, 1, 1], {"x in {a, b}", "x not in {a, b}"}),
        (["a", "b", None], [0, 0, 1], {"x is not missing", "x is missing"}),
        (["a", "b", None, None, None], [0, 0, 1, 1, 1], {"x in {a, b}", "x is missing"}),
    ],
)
def test_a_condition_names_only_what_its_split_saw(values, y, expected):
    assert set(short_premises(stump(values, y))) == expected


def test_the_closing_line_comes_only_where_there_is_a_fallback():
    closing = "A missing value, at a split that saw none, takes the branch with more training rows."
    assert stump([1, 2]).to_text().splitlines()[3:] == [closing]
    assert stump([1, 2, np.nan], y=[0, 1, 1]).to_text().splitlines()[3:] == []
    assert stump([1, 2]).to_text(fallbacks=True).splitlines()[3:] == []


def meets(phrase, column, x):
    """A printed condition on categories, read as a person would."""
    if np.isnan(x):
        return "missing" in (*phrase.values, *phrase.alternatives)
    if phrase.operator == "is":
        return phrase.values == ["not missing"]
    is_listed = x >= 0 and column.categories[int(x)] in phrase.values
    return is_listed != (phrase.operator in ("!=", "not in"))


@pytest.mark.parametrize("name", ["cart", "multiway", "id3", "regression"])
def test_a_short_condition_is_never_false_and_is_exact_for_the_training_rows(name):
    model, training = mixed_model(name), mixed_table(400, seed=0)
    rows = encode_table(pd.concat([training, new_rows(1)[:40]]), model.tree_._schema)
    node = model.apply(training)
    for rule in model.rules():
        for condition in rule.conditions:
            phrase, x = condition.phrase(), rows[:, condition.feature]
            own = x[: len(training)][node == rule.node]
            if condition.column.kind == "category":
                assert all(meets(phrase, condition.column, value) for value in own)
                said = [value for value in np.unique(x) if meets(phrase, condition.column, value)]
                assert condition.holds(np.array(said)).all()
            elif np.isnan(own).any():
                assert "missing" in (*phrase.values, *phrase.alternatives)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_no_fallback_is_printed_as_an_alternative(name):
    model = mixed_model(name)
    lines = model.to_text().splitlines()[1 : model.tree_.node_count]
    saw_missing = model.tree_._saw_missing[model.tree_._parent[1:]]
    for line, saw in zip(lines, saw_missing, strict=True):
        assert "unseen" not in line
        assert saw or "or missing" not in line
    assert "unseen" not in str(model.rules())


@pytest.mark.parametrize("name", saved_models.estimators())
def test_a_version_1_model_prints_the_full_form(name):
    old = load(saved_models.FOLDER / "version_1" / f"{name}.jaxtree")
    assert old.to_text() == old.to_text(fallbacks=True)
    assert " or missing" in old.to_text() or " is unseen" in old.to_text()


def test_a_column_of_midnights_prints_as_dates():
    model = stump(pd.to_datetime(["2024-05-01", "2024-05-02"]))
    assert short_premises(model) == ["x <= 2024-05-01", "x > 2024-05-01"]
    assert model.rules().to_dict()["conditions"][0] == "x <= 2024-05-01"
    model = stump(pd.to_datetime(["2024-05-01 00:00", "2024-05-01 02:00"]))
    assert short_premises(model)[0] == "x <= 2024-05-01 01:00:00"


def test_an_ordered_column_prints_its_levels():
    model, _ = ordered_model("cart")
    assert short_premises(model) == ["size <= S or missing", "S < size <= L", "size > L"]


def test_a_weighted_share_says_so_and_comes_with_the_plain_count():
    X, y = [[0]] * 4 + [[1]] * 6, ["bad"] + ["good"] * 9
    model = DecisionTreeClassifier(class_weight="balanced").fit(X, y)
    assert str(model.rules()[0]).endswith("then bad (weighted 75.0%) [node 1, 4 rows, 1 bad]")
    assert "bad (weighted 75.0%) [node 1, 4 rows, 1 bad]" in model.to_text()
    assert r"bad (weighted 75.0%)\nnode 1, 4 rows, 1 bad" in model.to_dot()
    assert "weighted" not in DecisionTreeClassifier().fit(X, y, np.full(10, 0.1)).to_text()


def test_a_weighted_mean_says_so():
    model = DecisionTreeRegressor().fit([[0], [0]], [0, 4], [1, 3])
    assert model.to_text().endswith("3 [node 0, 2 rows]\nPredictions are weighted means.")


def test_a_share_that_a_constraint_moved_says_so():
    rng = np.random.default_rng(0)
    X = rng.random((200, 2))
    model = DecisionTreeClassifier(monotonic_cst=[1, 0]).fit(X, rng.random(200) < X[:, 0])
    tree = model.tree_
    is_moved = ~np.isclose(tree.value[:, 0, 1], tree._counts[:, 0, 1] / tree.n_node_samples)
    lines = model.to_text().splitlines()[: tree.node_count]
    assert is_moved.any() and ["(constrained" in line for line in lines] == is_moved.tolist()


def test_new_names_are_printed_while_rows_are_read_by_the_old():
    model, X = stump([0, 1]), pd.DataFrame({"other": [1, 0], "x": [0, 1]})
    for names in (
        {"feature_names": np.array(["age"]), "class_names": ["no", "yes"]},
        {"feature_names": {"x": "age"}, "class_names": {0: "no", 1: "yes"}},
    ):
        first = model.rules(**names)[0]
        assert str(first) == "if age <= 0.5 then no (100%) [node 1, 1 row]"
        assert (first.prediction, first.class_counts) == ("no", {"no": 1, "yes": 0})
        assert first.matches(X).tolist() == [True, False]
        assert model.rules(**names).evaluate(X, [0, 0])["accuracy"] == [1, 0]
        assert model.rules(class_label="yes", **names)[0].node == 2
        assert "age > 0.5: yes" in model.to_text(**names)
        assert "age > 0.5" in model.to_dot(**names)


def test_classes_that_are_times_print_as_times():
    times = np.array(["2024-05-01", "2024-05-02"], "datetime64[ns]")
    model = DecisionTreeClassifier().fit([[0], [1]], times)
    rules = model.rules(class_label=times[1])
    for printed in (model.to_text(), str(rules), model.to_sql("duckdb")):
        assert "2024-05-02" in printed


def test_each_output_has_its_own_class_names():
    model = DecisionTreeClassifier().fit([[0], [1]], [[0, 0], [1, 1]])
    assert "b (100%); y (100%)" in model.to_text(class_names=[["a", "b"], ["x", "y"]])


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({"feature_names": ["a", "b"]}, "has 2 names, but needs one for each of the 1 columns"),
        ({"feature_names": "a"}, "must be a list or a dict"),
        ({"feature_names": {"y": "a"}}, "renames 'y', but the columns are 'x'"),
        ({"class_names": ["a"]}, "each of the 2 classes: 0, 1"),
        ({"class_names": ["a", "a"]}, "two classes one name"),
        ({"class_label": "a"}, "class_label among 0, 1; got 'a'"),
    ],
)
def test_wrong_names_are_refused(names, message):
    with pytest.raises((ValueError, TypeError), match=message):
        stump([0, 1]).rules(**names)


ODD_PIECES = ['"', "\\", ", ", "}", " ", "\n", "\r", "n", "x1b", "\x1b", "\u202e", "\ufffe", "é"]


@given(st.lists(st.lists(st.sampled_from(ODD_PIECES), max_size=4).map("".join), min_size=30))
def test_any_text_prints_on_one_line_and_apart_from_any_other(texts):
    for write in (formatting.name, formatting.category):
        assert len(set(map(write, texts))) == len(set(texts))
        for text in texts:
            assert write(text).strip() and write(text).isprintable()
            if write(text).startswith('"'):
                assert ast.literal_eval(write(text)) == text


def test_a_category_cannot_pass_for_two_or_for_a_fallback():
    model = ID3Classifier().fit(pd.DataFrame({"": ['a", "b', "lost or missing"]}), ["x\ny", ""])
    assert str(model.rules()).splitlines()[:2] == [
        r'if "" = "a\", \"b" then "x\ny" (100%) [node 1, 1 row]',
        'if "" = "lost or missing" then "" (100%) [node 2, 1 row]',
    ]


def test_export_text_takes_scikit_learns_arguments_and_shows_the_same_splits():
    ours, theirs = (inspect.signature(f) for f in (export_text, sklearn.tree.export_text))
    assert ours.parameters.keys() >= theirs.parameters.keys()
    model = DecisionTreeRegressor().fit(np.arange(16)[:, None], np.arange(16))
    for depth in (0, 1, 10):
        options = {"feature_names": ["age"], "class_names": ["ignored"], "max_depth": depth}
        expected = sklearn.tree.export_text(model.to_sklearn(), **options)
        assert export_text(model, **options).count("age <=") == expected.count("age <=")
    with pytest.raises(TypeError, match=r"use sklearn\.tree's function"):
        export_text(model.to_sklearn())
