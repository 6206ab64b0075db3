"""Rules, explanations and text."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.exceptions import NotFittedError

from jaxtree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from tests.support.export_tables import (
    AWKWARD,
    ESTIMATORS,
    HARD_PAIRS,
    around,
    blends,
    chain_model,
    mixed_model,
    new_rows,
    ordered_model,
    root_model,
    stump,
)


def premises(model):
    return model.rules().to_dict()["conditions"]


def assert_rules_are_the_model(model, X):
    rules, whole = model.rules(), ~blends(model, X)
    matched = np.array([rule.matches(X) for rule in rules])
    assert matched.sum(0).tolist() == whole.astype(int).tolist()
    chosen = [rules[i] for i in matched.argmax(0)[whole]]
    assert [rule.node for rule in chosen] == model.apply(X)[whole].tolist()
    assert [rule.prediction for rule in chosen] == model.predict(X)[whole].tolist()
    if hasattr(model, "classes_"):
        expected = model.predict_proba(X).max(1)[whole]
        np.testing.assert_allclose([rule.probability for rule in chosen], expected, rtol=1e-12)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_each_row_of_a_mixed_table_matches_the_one_rule_that_predicts_it(name):
    assert_rules_are_the_model(mixed_model(name), new_rows(2))


@pytest.mark.parametrize("name", ["cart", "c45"])
def test_each_ordered_level_matches_the_one_rule_that_predicts_it(name):
    assert_rules_are_the_model(*ordered_model(name))


def tables(numbers, letters, n_rows):
    cells = st.tuples(st.sampled_from(numbers), *[st.sampled_from([*letters, None])] * 2)
    return st.lists(cells, min_size=n_rows, max_size=n_rows).map(
        lambda rows: pd.DataFrame(rows, columns=["x", "p", "q"])
    )


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, ID3Classifier, C45Classifier])
@given(
    X=tables([-np.inf, 0.0, 1.0, 2.0, np.inf, np.nan], "abcd", 16),
    y=st.permutations([0, 0, 1, 2] * 4),
    new=tables([-np.inf, -1.0, 0.0, 0.5, 1.0, 1.5, 3.0, np.inf, np.nan], "abcdz", 16),
)
def test_any_row_matches_exactly_one_rule_of_any_tree(estimator, X, y, new):
    model = estimator(pruning=None, categorical_features=["p", "q"]).fit(X, y)
    assert_rules_are_the_model(model, pd.concat([X, new]))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_rule_has_one_condition_per_column(name):
    for rule in mixed_model(name).rules():
        names = [condition.column.name for condition in rule.conditions]
        assert len(names) == len(set(names))


def test_bounds_on_one_column_merge():
    model = stump([10, 10, 10, 10, 26, 26, 104], y="aaaabbc")
    assert premises(model) == ["x <= 18 or missing", "18 < x <= 65", "x > 65"]


def test_conditions_say_where_missing_and_unseen_categories_go():
    model = stump(["AA", "UA", "B6", "DL", "WN"], y=[0, 0, 1, 1, 1])
    assert set(premises(model)) == {"x in {AA, UA}", "x not in {AA, UA} or missing"}
    model = stump(["f", "m", "m"], y=[0, 1, 1])
    assert set(premises(model)) == {"x = f", "x = m or unseen or missing"}
    model = stump(["f", None, "m", "m", "m"], y=[0, 0, 1, 1, 1])
    assert set(premises(model)) == {"x = f or missing", "x = m or unseen"}


def test_rows_that_stop_at_a_multiway_split_have_a_rule_without_training_rows():
    model = ID3Classifier().fit(pd.DataFrame({"sky": ["rain", "sun", "sun"]}), ["in", "out", "out"])
    assert str(model.rules()[0]) == "if sky not in {rain, sun} then out (66.7%) [node 0, 0 rows]"
    assert str(model.rules(fallbacks=True)).splitlines() == [
        "if sky is unseen or missing then out (66.7%) [node 0, 0 rows]",
        "if sky = rain then in (100%) [node 1, 1 row]",
        "if sky = sun then out (100%) [node 2, 2 rows]",
    ]


@pytest.mark.parametrize("values", [[1.0, 2.0, np.nan], ["a", "b", None]])
def test_a_split_on_missingness_prints_as_is_missing(values):
    model = stump(values, y=[0, 0, 1])
    assert set(premises(model)) == {"x is not missing", "x is missing"}
    assert "x is not missing" in model.to_text() and "x is not missing" in model.to_dot()
    assert "inf" not in model.to_text() + model.to_dot()


@pytest.mark.parametrize(
    ("values", "printed"),
    [
        ([0.1, 0.2], "x <= 0.15"),
        ([False, True], "x is false"),
        ([date(1969, 12, 30), date(1969, 12, 31)], "x <= 1969-12-30"),
        ([datetime(2024, 5, 1, 10), datetime(2024, 5, 1, 11)], "x <= 2024-05-01 10:30:00"),
        (
            pd.to_datetime(["2024-05-01 10:00:00+02:00", "2024-05-01 10:00:01+02:00"]),
            "x <= 2024-05-01 08:00:00.5 UTC",
        ),
        ([timedelta(minutes=10), timedelta(minutes=20)], "x <= 0:15:00"),
        ([timedelta(minutes=-20), timedelta(minutes=-10)], "x <= -(0:15:00)"),
    ],
)
def test_a_threshold_prints_as_what_it_is(values, printed):
    assert premises(stump(values))[0].removesuffix(" or missing") == printed


@pytest.mark.parametrize("pair", HARD_PAIRS)
def test_a_printed_threshold_reads_back_as_itself(pair):
    model = stump(pair)
    assert float(premises(model)[0].split()[2]) == model.tree_.threshold[0]
    assert_rules_are_the_model(model, around(model, pair))


def test_a_float32_row_is_compared_with_the_unrounded_threshold():
    assert_rules_are_the_model(stump([0.1, 0.2]), pd.DataFrame({"x": np.float32([0.15])}))


def test_counts_are_rows_while_probabilities_follow_the_weights():
    model = DecisionTreeClassifier().fit([[0], [0], [0], [1]], list("aabb"), [1, 1, 6, 1])
    assert model.rules()[0].class_counts == {"a": 2, "b": 1}
    assert model.rules().to_dict() == {
        "node": [1, 2],
        "conditions": ["x0 <= 0.5 or missing", "x0 > 0.5"],
        "prediction": ["b", "b"],
        "n_rows": [3, 1],
        "probability": [0.75, 1.0],
        "count_a": [2, 0],
        "count_b": [1, 1],
    }


@pytest.mark.parametrize("name", ["cart", "id3", "regression"])
def test_the_table_of_rules_joins_to_apply(name):
    model, X = mixed_model(name), new_rows(3)
    table = pd.DataFrame(model.rules().to_dict()).set_index("node")
    assert table.loc[model.apply(X), "prediction"].tolist() == model.predict(X).tolist()
    assert table["n_rows"].sum() == model.tree_.n_node_samples[0]


@pytest.mark.parametrize("name", ["cart", "id3", "regression"])
def test_explain_gives_each_row_its_rule(name):
    model, X = mixed_model(name), new_rows(4)
    by_node = {rule.node: rule for rule in model.rules()}
    assert model.explain(X) == [[(by_node[node], 1.0)] for node in model.apply(X)]


def test_the_rules_that_c45_blends_add_up_to_its_probabilities():
    model, X = mixed_model("c45"), new_rows(5)
    explained = model.explain(X)
    assert [len(parts) > 1 for parts in explained] == blends(model, X).tolist()
    value = model.tree_.value[:, 0]
    total = [sum(weight * value[rule.node] for rule, weight in parts) for parts in explained]
    np.testing.assert_allclose(total, model.predict_proba(X), atol=1e-12)
    for parts in explained:
        assert parts[0][1] == max(weight for _, weight in parts)
        assert all(str(rule).startswith("if ") for rule, _ in parts)


def test_text_shows_every_node_and_says_what_a_depth_limit_hides():
    model = stump([10, 10, 10, 10, 26, 26, 104], y="aaaabbc")
    assert model.to_text(fallbacks=True).splitlines() == [
        "all rows: a (57.1%) [node 0, 7 rows]",
        "|-- x <= 18 or missing: a (100%) [node 1, 4 rows]",
        "|-- x > 18: b (66.7%) [node 2, 3 rows]",
        "|   |-- x <= 65: b (100%) [node 3, 2 rows]",
        "|   |-- x > 65: c (100%) [node 4, 1 row]",
    ]
    assert model.to_text(1, fallbacks=True).endswith("[node 2, 3 rows] + 2 leaves below")


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_data_frame_of_rules_is_their_table(name):
    rules = mixed_model(name).rules()
    pd.testing.assert_frame_equal(pd.DataFrame(rules), pd.DataFrame(rules.to_dict()))


def test_rules_for_a_class_give_its_share_highest_first():
    model, X = mixed_model("regression"), new_rows(2)
    with pytest.raises(ValueError, match="no class_label"):
        model.rules(class_label=1)
    model = mixed_model("id3")
    rules = model.rules(class_label="lost")
    shares = {rule.node: rule.probability for rule in rules}
    assert list(shares.values()) == sorted(shares.values(), reverse=True)
    assert set(rules) == set(model.rules())
    assert [shares[node] for node in model.apply(X)] == model.predict_proba(X)[:, 2].tolist()
    printed = stump([0, 0, 0, 1], y=[0, 0, 1, 1]).rules(class_label=0)
    assert [str(rule) for rule in printed] == [
        "if x <= 0.5 then 66.7% 0 [node 1, 3 rows]",
        "if x > 0.5 then 0% 0 [node 2, 1 row]",
    ]


def test_evaluation_scores_each_rule_on_the_rows_that_it_matches():
    model, X = mixed_model("id3"), new_rows(3)
    y = np.random.default_rng(0).choice(["early", "late", "lost", "new"], len(X))
    rules = model.rules(class_label="late")
    table = pd.DataFrame(rules.evaluate(X, y)).set_index("node")
    rows = pd.DataFrame({"accuracy": model.predict(X) == y, "share": y == "late"})
    by_node = rows.groupby(model.apply(X))
    assert table.index.tolist() == [rule.node for rule in rules]
    assert table["n_rows"].tolist() == by_node.size().reindex(table.index, fill_value=0).tolist()
    np.testing.assert_allclose(table[["accuracy", "share"]], by_node.mean().reindex(table.index))


def test_evaluation_gives_a_regression_rules_errors():
    rules = DecisionTreeRegressor().fit([[0], [1]], [10, 20]).rules(feature_names=["age"])
    expected = {
        "node": [1],
        "conditions": ["age <= 0.5"],
        "prediction": [10],
        "n_rows": [2],
        "mean": [11],
        "mean_absolute_error": [2],
        "mean_squared_error": [5],
    }
    table = rules[:1].evaluate([[0], [0], [1]], [9, 13, 0])
    assert {name: table[name] for name in expected} == expected


def test_evaluation_on_the_training_rows_repeats_what_c45_blended():
    X = pd.DataFrame({"x": [0, 0, 0, 1, 1, 1, 1, np.nan]})
    y = [0, 0, 0, 1, 1, 1, 1, 1]
    rules = C45Classifier().fit(X, y).rules()
    scores = rules.evaluate(X, y)
    assert scores["n_rows"] == [4, 5] == [rule.n_rows for rule in rules]
    assert scores["accuracy"] == pytest.approx([3 / (3 + 3 / 7), 1])


def test_sparse_rows_match_and_explain_like_dense_ones():
    X, y = np.eye(20)[:, :4], np.arange(20) % 3
    model = DecisionTreeClassifier().fit(X, y)
    rules, rows = model.rules(), sparse.csr_array(X)
    assert all((rule.matches(rows) == rule.matches(X)).all() for rule in rules)
    assert model.explain(rows) == model.explain(X)
    assert rules.evaluate(rows, y) == rules.evaluate(X, y)


def test_a_mean_keeps_its_whole_part():
    model = DecisionTreeRegressor().fit([[0], [1]], [1e9, 1e9 + 1])
    assert [str(rule).split()[-5] for rule in model.rules()] == ["1,000,000,000", "1,000,000,001"]


def test_awkward_names_stay_intact():
    texts = [text for text in AWKWARD if "\n" not in text]
    model = ID3Classifier().fit(pd.DataFrame({" ".join(texts): texts}), texts)
    for printed in (str(model.rules()), model.to_text()):
        assert " ".join(texts) in printed
        assert all(f"= {text}" in printed or f'= "{text}"' in printed for text in texts)


def test_a_terminal_escape_in_a_name_is_shown_and_not_obeyed():
    assert "= \\x1b[2J" in stump(["\x1b[2J", "b"]).to_text()


def test_a_lone_root_is_one_rule_that_is_always_true():
    model, X = root_model()
    (rule,) = model.rules()
    assert str(rule) == "if true then yes (66.7%) [node 0, 3 rows]"
    assert rule.conditions == () and rule.matches(X).all()
    assert model.to_text() == "all rows: yes (66.7%) [node 0, 3 rows]"


@pytest.mark.slow
def test_a_tree_of_depth_1499_prints():
    model, _ = chain_model()
    assert model.tree_.max_depth == 1499
    assert premises(model)[700].startswith("699.5 < x <= 700.5")
    assert model.to_text().count("[node ") == 2999
    assert model.to_dot().count(" -> ") == 2998


def test_a_notebook_echoes_only_the_first_rules():
    rules = mixed_model("cart").rules(fallbacks=True)
    assert repr(rules).splitlines()[30:] == [f"... {len(rules) - 30} more"]
    assert len(str(rules).splitlines()) == len(rules)


def test_several_outputs_print_but_have_no_rules():
    model = DecisionTreeClassifier().fit([[0], [1]], [["a", "x"], ["b", "y"]])
    assert "b (100%); y (100%)" in model.to_text()
    assert "b (100%); y (100%)" in model.to_dot()
    for call in (model.rules, model.plot, lambda: model.explain([[0]]), lambda: model.to_sql("")):
        with pytest.raises(ValueError, match="several outputs"):
            call()


@pytest.mark.parametrize("method", ["rules", "to_text", "to_dot", "plot", "to_sklearn"])
def test_an_unfitted_model_says_so(method):
    with pytest.raises(NotFittedError):
        getattr(DecisionTreeClassifier(), method)()


@pytest.mark.parametrize("max_depth", [-1, 1.5, "2", True])
def test_a_bad_depth_is_refused_by_name(max_depth):
    with pytest.raises(ValueError, match="max_depth must be"):
        root_model()[0].to_text(max_depth)


@pytest.mark.parametrize("name", ["cart", "id3"])
def test_both_tables_of_rules_word_their_conditions_alike(name):
    model, X = mixed_model(name), new_rows(3)
    rules = model.rules()
    assert rules.evaluate(X, model.predict(X))["conditions"] == list(pd.DataFrame(rules).conditions)
