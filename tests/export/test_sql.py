"""The SQL expression, run in each dialect's own engine."""

import pickle
import re
import sqlite3
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, timedelta
from functools import partial

import numpy as np
import pandas as pd
import pytest

from jaxtree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from jaxtree._export.sql import to_sql
from jaxtree._export.view import View
from tests.support import random_trees
from tests.support.databases import DIALECTS, ZONE, connect
from tests.support.export_tables import (
    AWKWARD,
    ESTIMATORS,
    HARD_PAIRS,
    around,
    awkward_model,
    blends,
    chain_model,
    days_model,
    mixed_model,
    new_rows,
    ordered_model,
    root_model,
    stump,
)

ALL_DIALECTS = ["sqlite", "duckdb", "postgres", "mysql", "spark"]
# Each changes how a query is read. The last of MySQL's is MariaDB's alone.
SETTINGS = {
    "postgres": [("standard_conforming_strings", "off")],
    "mysql": [
        ("sql_mode", "''"),
        ("sql_mode", "'ANSI,NO_BACKSLASH_ESCAPES,HIGH_NOT_PRECEDENCE,TRADITIONAL'"),
        ("collation_connection", "'utf8mb4_unicode_ci'"),
        ("sql_mode", "IF(VERSION() LIKE '%MariaDB%', 'ORACLE,EMPTY_STRING_IS_NULL', '')"),
    ],
    "spark": [
        ("spark.sql.ansi.enabled", "false"),
        ("spark.sql.parser.escapedStringLiterals", "true"),
    ],
}


@pytest.fixture(scope="module", params=DIALECTS)
def database(request):
    with connect(request.param) as database:
        yield database


@contextmanager
def setting(database, name, value):
    database.run(f"SET {name} = {value}")
    try:
        yield
    finally:
        database.run(f"SET {name} = DEFAULT" if database.dialect == "mysql" else f"RESET {name}")


def only_in(database, *dialects):
    if database.dialect not in dialects:
        pytest.skip(f"this concerns only {', '.join(dialects)}")


def assert_sql_is_the_model(database, model, X, keep_nan=False):
    if database.dialect == "mysql":
        # It cannot store infinity.
        X = X[~np.isinf(X.select_dtypes("floating")).any(axis=1)]
    database.load(X, keep_nan)
    assert_loaded_rows_agree(database, model, X)


def assert_loaded_rows_agree(database, model, X):
    write = partial(model.to_sql, database.dialect)
    shares = [write("probability", model.classes_[-1])] if hasattr(model, "classes_") else []
    nodes, predictions, *shares = database.select(write("node"), write(), *shares)
    assert nodes == model.apply(X).tolist()
    assert predictions == model.predict(X).tolist()
    for found in map(np.array, shares):
        expected, whole = model.predict_proba(X)[:, -1], ~blends(model, X)
        np.testing.assert_array_equal(found[whole], expected[whole])
        np.testing.assert_allclose(found, expected, rtol=1e-12)


def assert_sql_follows_the_definition(database, tree, matrix):
    if database.dialect == "mysql":
        matrix = matrix[~np.isinf(matrix).any(1)]
    database.load(pd.DataFrame(matrix, columns=[c.name for c in tree._schema.columns]), True)
    write = partial(to_sql, View.of(tree), database.dialect)
    nodes, predictions, shares = database.select(
        write("node", None), write("prediction", None), write("probability", 1)
    )
    expected = random_trees.expected_values(tree, matrix)[:, 0]
    assert nodes == random_trees.expected_stops(tree, matrix).tolist()
    assert predictions == tree._best_class(expected).tolist()
    np.testing.assert_allclose(shares, expected[:, 1], 1e-12)


def test_the_mixed_tree_tests_every_kind_of_column():
    tree = mixed_model("cart").tree_
    assert set(tree.feature[tree.feature >= 0]) == set(range(tree.n_features))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_sql_agrees_on_nulls_unseen_categories_dates_and_thresholds(database, name):
    assert_sql_is_the_model(database, mixed_model(name), new_rows(6))


@pytest.mark.parametrize("name", ["cart", "c45"])
def test_nan_is_missing_like_null(database, name):
    assert_sql_is_the_model(database, mixed_model(name), new_rows(7), keep_nan=True)


@pytest.mark.parametrize("kind", ["binary", "multiway", "c45"])
@pytest.mark.parametrize("seed", range(4))
def test_sql_follows_random_trees(database, seed, kind):
    schema = random_trees.schema_of(2, range(5), range(9))
    tree = random_trees.random_tree(seed, schema, kind, depth=4)
    if seed % 2:
        # Most nodes agree, so that whole subtrees fall away.
        odd = np.random.default_rng(seed).random((tree.node_count, 1, 1)) < 0.25
        tree = replace(tree, value=np.where(odd, [0, 0.75, 0.25], [0.625, 0.25, 0.125]))
    assert_sql_follows_the_definition(database, tree, random_trees.random_rows(seed, schema, 80))


@pytest.mark.parametrize("leaves_left", [False, True])
def test_a_blend_runs_down_a_chain_of_any_depth(database, leaves_left):
    tree = random_trees.chain(70, leaves_left=leaves_left, c45=True)
    assert_sql_follows_the_definition(database, tree, np.array([[np.nan], [0], [37], [70]]))


@pytest.mark.parametrize("n_classes", [2, 3, 7, 130])
def test_of_classes_that_tie_in_a_blend_the_first_wins(database, n_classes):
    # The first class is lighter than the others, unless there are only two.
    x = np.repeat(np.arange(n_classes), [3 if n_classes > 2 else 7] + [7] * (n_classes - 1))
    model = C45Classifier(pruning=None).fit(pd.DataFrame({"x": x.astype(str)}), x)
    database.load(pd.DataFrame({"x": [None, "0"]}))
    assert database.evaluate(model) == [int(n_classes > 2), 0]


@pytest.mark.parametrize("as_timestamps", [False, True])
def test_a_time_on_a_column_of_days_counts_as_its_day(database, as_timestamps):
    model, X = days_model(as_timestamps)
    assert "x <= 2024-05-02:" in model.to_text() and "x <= 2024-05-02:" in model.to_text(
        fallbacks=True
    )
    assert model.predict(X).tolist() == (X["x"] >= "2024-05-03").tolist()
    assert_sql_is_the_model(database, model, X)


@pytest.mark.parametrize("types", [("f8", "f4"), ("f4", "f8")])
def test_fractions_are_the_same_categories_in_either_float(database, types):
    fitted, X = (pd.DataFrame({"x": np.array([0.1, 0.2, 0.5], dtype)}) for dtype in types)
    model = ID3Classifier(categorical_features="all").fit(fitted, [0, 1, 2])
    database.load(X)
    assert database.evaluate(model) == [0, 1, 2]


@pytest.mark.parametrize(
    ("declared", "values"),
    [
        ("CHAR(8)", ["a", "12345678", "a b", None]),
        ("TEXT", ["a", "a ", "", None]),
        ("REAL", [0.1, 0.5, 1235.56, None]),
        ("DATE", [date(2024, 1, 2), date(2024, 2, 1), date(24, 12, 31), None]),
    ],
)
def test_in_postgres_categories_are_what_the_driver_reads(database, declared, values):
    only_in(database, "postgres")
    database.load(pd.DataFrame({"x": values}), types={"x": declared})
    with database.connection.transaction(force_rollback=True):
        database.connection.execute("SET DateStyle = 'SQL, DMY'")
        read = database.connection.execute("SELECT x FROM t ORDER BY id").fetchall()
        for estimator in (ID3Classifier, DecisionTreeClassifier):
            model = estimator(categorical_features="all").fit(read, range(4))
            assert database.evaluate(model, feature_names=["x"]) == [0, 1, 2, 3]


@pytest.mark.parametrize("pair", HARD_PAIRS)
def test_rows_at_and_beside_an_extreme_threshold_agree(database, pair):
    model = stump(pair)
    assert_sql_is_the_model(database, model, around(model, pair))


def test_every_float_survives_as_a_literal(database):
    rng = np.random.default_rng(0)
    short = rng.integers(1, 10**9, 100) / 10.0 ** rng.integers(0, 12, 100)
    # SQLite 3.40 misreads the last two as decimals.
    y = np.concatenate(
        [rng.normal(size=100) * 10.0 ** rng.integers(-30, 30, 100), short, [0.002877, 0.005754]]
    )
    X = pd.DataFrame({"x": np.arange(len(y))})
    assert_sql_is_the_model(database, DecisionTreeRegressor().fit(X, y), X)


def test_a_float32_column_is_compared_with_the_unrounded_threshold(database):
    X = pd.DataFrame({"x": np.float32([0.1, 0.15, 0.2])})
    assert_sql_is_the_model(database, stump([0.1, 0.2]), X)


@pytest.mark.parametrize("value", [0.1, 1235.56, 1235.57, 3e-7])
def test_the_value_that_c45_prints_goes_left_from_a_column_of_either_float(database, value):
    X, y = pd.DataFrame({"x": np.repeat([value, 2 * value], 5)}), [0] * 5 + [1] * 5
    model = C45Classifier().fit(X, y)
    for rows in (X, X.astype(np.float32)):
        database.load(rows)
        assert database.evaluate(model) == y


def test_large_integers_are_compared_as_float64(database):
    X = pd.DataFrame({"x": 2**60 + np.arange(0, 600, 50)})
    assert_sql_is_the_model(database, stump([2**60, 2**60 + 256]), X)


def test_timestamps_a_microsecond_apart_are_parted(database):
    times = pd.Timestamp("2023-12-31 23:59:59.999997") + pd.to_timedelta(range(6), "us")
    for X in (pd.DataFrame({"x": times}), pd.DataFrame({"x": times.tz_localize("Asia/Tokyo")})):
        assert_sql_is_the_model(database, stump(X["x"], y=[0, 1] * 3), X)


def test_durations_work_where_the_database_has_them(database):
    X = pd.DataFrame({"x": [timedelta(days=d, microseconds=1) for d in (-2, -1, 0, 4, 30)]})
    model = stump(X["x"], y=[0, 1, 0, 1, 0])
    if database.dialect == "sqlite":
        with pytest.raises(ValueError, match="no type for the durations in column 'x'"):
            model.to_sql("sqlite")
    else:
        assert_sql_is_the_model(database, model, X)


def test_a_split_on_missingness_agrees(database):
    for values in ([1.0, 2.0, np.nan, np.nan], ["a", "b", None, None]):
        assert_sql_is_the_model(database, stump(values, [0, 0, 1, 1]), pd.DataFrame({"x": values}))


@pytest.mark.parametrize(
    "values",
    [
        [1, 2, 3],
        [0.1, 2.0, np.nan, 7.5],
        [1.0, np.inf, np.nan, 3.0],
        [2**60, 2**60 + 1, 5],
        [True, False, True],
        [date(2024, 1, day) for day in (1, 2, 3)],
        ["007", "7", "7.0", ""],
    ],
)
def test_categories_of_any_type_agree(database, values):
    X = pd.DataFrame({"x": values})
    model = ID3Classifier(categorical_features="all").fit(X[:-1], np.arange(len(X) - 1) % 2 == 0)
    assert_sql_is_the_model(database, model, X, keep_nan=True)


def test_a_column_that_ignores_case_accents_or_spaces_still_tells_categories_apart(database):
    X = pd.DataFrame({"x": ["a", "A", "á", "a ", "", " ", "b"]})
    if database.dialect == "postgres":
        settings = "provider = icu, locale = 'und-u-ks-level2', deterministic = false"
        database.run(f"CREATE COLLATION nocase ({settings})")
    collations = ["utf8mb4_general_ci", "utf8mb4_bin", "latin1_swedish_ci", "utf16_unicode_ci"]
    types = {
        "mysql": [f"VARCHAR(5) COLLATE {name}" for name in collations],
        "spark": ["STRING COLLATE UTF8_LCASE", "STRING COLLATE UNICODE_CI_AI_RTRIM"],
    }
    models = [ID3Classifier().fit(X, range(7)), stump(X["x"], y=[0, 1, 1, 1, 0, 1, 1])]
    for declared in types.get(database.dialect, ["TEXT COLLATE NOCASE"]):
        database.load(X, types={"x": declared})
        assert sum(database.select("x = 'a'")[0]) > 1
        found = database.select(*(model.to_sql(database.dialect) for model in models))
        assert found == [model.predict(X).tolist() for model in models]


def test_no_setting_changes_how_the_query_is_read(database):
    only_in(database, *SETTINGS)
    texts = [*AWKWARD, "", "\\", "é\\", "\\'", "${x}", "${env:HOME}", "\u202eé", "\x85", "🌳", "🌲"]
    X = pd.DataFrame({"x": texts})
    for model, rows in (ID3Classifier().fit(X, texts), X), (mixed_model("c45"), new_rows(8)):
        database.load(rows)
        for name, value in SETTINGS[database.dialect]:
            with setting(database, name, value):
                assert database.evaluate(model) == model.predict(rows).tolist()


@pytest.mark.parametrize("declared", ["INTEGER", "DECIMAL(30, 20)"])
def test_a_column_of_any_numeric_type_is_read_as_float64(database, declared):
    X = pd.DataFrame({"x": [0, 2 / 3, 2, 5, np.nan]})
    cells = ["0", "1", "2", "3", "4", None]
    if declared != "INTEGER":
        # A little above the float that is the first threshold, but closest to it.
        cells.append("0.33333333333333333333")
    database.load(pd.DataFrame({"x": cells}), types={"x": declared})
    rows = pd.DataFrame({"x": np.array(cells, float)})
    for model in stump(X["x"], [0, 1, 2, 3, 0]), ID3Classifier().fit(X, range(5)):
        assert_loaded_rows_agree(database, model, rows)


def test_the_hour_that_the_clocks_repeat_or_skip_is_no_trouble(database):
    repeated = pd.date_range("2024-10-27 00:00", periods=6, freq="25min", tz="UTC").tz_convert(ZONE)
    skipped = pd.date_range("2024-03-31 01:45", periods=6, freq="25min")
    for X in (pd.DataFrame({"x": repeated}), pd.DataFrame({"x": skipped})):
        assert_sql_is_the_model(database, stump(X["x"], y=range(6)), X)


@pytest.mark.parametrize(
    ("declared", "values", "categorical"),
    [
        ("DATE", [date(2024, 1, 1), date(2024, 1, 2)], None),
        ("DATE", [date(2024, 1, 1), date(2024, 1, 2)], "all"),
        ("DATETIME", pd.date_range("2024-01-01 10:00", periods=2), None),
        ("TIMESTAMP NULL", pd.date_range("2024-01-01 10:00", periods=2, tz="UTC"), None),
    ],
)
def test_in_mysql_a_zero_date_is_missing(database, declared, values, categorical):
    only_in(database, "mysql")
    X = pd.DataFrame({"x": [*values, None]})
    model = DecisionTreeClassifier(categorical_features=categorical).fit(X, [0, 1, 2])
    cells = [str(value).removesuffix("+00:00") for value in values]
    database.load(pd.DataFrame({"x": [*cells, "0000-00-00"]}), types={"x": declared})
    for name, value in SETTINGS["mysql"]:
        with setting(database, name, value):
            assert database.evaluate(model) == [0, 1, 2]


def test_in_mysql_an_enum_is_its_text_and_not_its_number(database):
    only_in(database, "mysql")
    X = pd.DataFrame({"x": ["2", "1", "x"]})
    database.load(X, types={"x": "ENUM('2', '1', 'x')"})
    assert database.evaluate(ID3Classifier().fit(X, range(3))) == [0, 1, 2]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (pd.date_range("1960-01-01", periods=2, tz="UTC"), "TIMESTAMP runs from 1970 to 2038"),
        (pd.date_range("2040-01-01", periods=2, tz="UTC"), "TIMESTAMP runs from 1970 to 2038"),
        (pd.to_timedelta([0, 400], "D"), "TIME ends before 839 hours"),
    ],
)
def test_a_threshold_that_no_type_of_mysql_holds_is_refused(values, message):
    with pytest.raises(ValueError, match=f"{message}.*column 'x'"):
        stump(values).to_sql("mysql")


@pytest.mark.parametrize(
    ("dialect", "name"), [("mysql", "x" * 65), ("mysql", "x "), ("mysql", "🌳"), ("spark", "${x}")]
)
def test_a_name_that_the_database_cannot_take_is_refused(dialect, name):
    with pytest.raises(ValueError, match="Rename it, with feature_names"):
        stump([0, 1]).to_sql(dialect, feature_names=[name])


@pytest.mark.parametrize("dialect", ALL_DIALECTS)
@pytest.mark.parametrize("kind", ["binary", "multiway", "c45"])
def test_no_test_is_left_whose_branches_give_one_result(kind, dialect):
    tree = random_trees.random_tree(0, random_trees.schema_of(2, range(5), range(9)), kind)
    assert not re.search(
        r"THEN (\d)\n +ELSE \1", to_sql(View.of(tree), dialect, "prediction", None)
    )
    shares = np.zeros_like(tree.value)
    shares[..., 1] = 1 - tree.value[..., 0] / 4
    shares[..., 2] = tree.value[..., 0] / 4
    write = partial(to_sql, View.of(replace(tree, value=shares)), dialect)
    assert write("prediction", None) == "1"
    assert "CASE" not in write("probability", 0)
    assert "CASE" in write("probability", 1)


def test_categories_with_one_result_share_a_test():
    model = ID3Classifier().fit(pd.DataFrame({"x": [1, 2, 3, 4, 5]}, dtype="category"), [*"ababa"])
    assert model.to_sql("spark") == "CASE\n  WHEN `x` IN (2, 4) THEN 'b'\n  ELSE 'a'\nEND"


@pytest.mark.parametrize("dialect", ["duckdb", "postgres", "mysql", "spark"])
def test_a_guard_stands_only_where_a_missing_value_could_pass(dialect):
    def guards(model):
        return re.findall("NULL|nan|CAST", model.to_sql(dialect, "node"), re.I)

    # Missing values go with the large ones, to ELSE.
    assert guards(stump([0, 1, np.nan], [0, 1, 1])) == []
    assert len(guards(stump([0, 1, np.nan], [0, 1, 0]))) == (dialect != "mysql")
    # Once they have stopped at the root, no later test looks for them.
    X = pd.DataFrame({"x": np.arange(40)})
    model = C45Classifier().fit(X.astype(float), X["x"] // 10)
    assert model.get_n_leaves() == 4
    assert len(guards(model)) == 1 + (dialect != "mysql")
    # Integers have no NaN.
    assert guards(pickle.loads(pickle.dumps(model.fit(X, X["x"] // 10)))) == ["NULL"]


@pytest.mark.parametrize("declared", ["TEXT", "NUMERIC", ""])
@pytest.mark.parametrize(
    ("values", "categorical"),
    [
        ([0.0, 2.5], None),
        ([False, True], None),
        ([date(2024, 1, 1), date(2024, 1, 2)], None),
        (list(pd.to_datetime(["2024-01-01 10:00", "2024-01-01 11:00"])), None),
        ([0, 7], "all"),
        ([0, 2**60 + 1], "all"),
        ([False, True], "all"),
        ([date(2024, 1, 1), date(2024, 1, 2)], "all"),
    ],
)
def test_in_sqlite_the_empty_cell_of_an_imported_file_is_missing(values, categorical, declared):
    X = pd.DataFrame({"x": pd.Series([*values, None], dtype=object)})
    model = ID3Classifier(categorical_features=categorical).fit(X, [0, 1, 2])
    cells = [str(int(value) if isinstance(value, bool) else value) for value in values]
    with connect("sqlite") as database:
        database.load(pd.DataFrame({"x": [*cells, ""]}), types={"x": declared})
        assert database.evaluate(model) == [0, 1, 2]


def test_in_sqlite_text_that_is_no_number_is_missing_and_not_zero():
    with connect("sqlite") as database:
        database.load(pd.DataFrame({"x": ["0", "1e0", "NA", "1 kg", " "]}))
        assert database.evaluate(stump([0, 1, np.nan], y=[0, 1, 2])) == [0, 1, 2, 2, 2]


def test_control_characters_stay_out_of_the_query_and_still_compare(database):
    X = pd.DataFrame({"x": ["a\rb", "a\nb", "\x1b[2J\\", "\u202e"]})
    model = ID3Classifier().fit(X, X["x"])
    assert model.to_sql(database.dialect).replace("\n", "").isprintable()
    assert_sql_is_the_model(database, model, X)


def test_feature_names_name_the_columns(database):
    model = DecisionTreeClassifier().fit([[0, 0], [0, 1]], [0, 1])
    database.load(pd.DataFrame({"b": [1, 0]}))
    assert database.evaluate(model, feature_names=["a", "b"]) == [1, 0]


@pytest.mark.parametrize("dialect", ["duckdb", "postgres", "mysql", "spark"])
def test_an_empty_column_name_is_refused_until_it_is_renamed(dialect):
    model = DecisionTreeClassifier().fit(pd.DataFrame({"": [0, 1]}), [0, 1])
    with pytest.raises(ValueError, match=r"name is empty.*feature_names"):
        model.to_sql(dialect)
    assert "index" in model.to_sql(dialect, feature_names={"": "index"})


@pytest.mark.parametrize("name", ["cart", "c45"])
def test_ordered_levels_agree(database, name):
    assert_sql_is_the_model(database, *ordered_model(name))


def test_awkward_text_stays_text(database):
    model, X = awkward_model()
    # MySQL's names are short.
    for name in (X.columns[0][:62], X.columns[0][-64:]):
        database.load(X.set_axis([name], axis=1))
        assert database.evaluate(model, feature_names=[name]) == list(AWKWARD)


def test_similar_column_names_stay_distinct(database):
    X = pd.DataFrame({"a b": [0, 0, 1, 1], "a-b": [0, 1, 0, 1], "select": 0})
    assert_sql_is_the_model(database, DecisionTreeClassifier().fit(X, [0, 1, 2, 2]), X)


def test_a_lone_root_is_a_constant(database):
    assert_sql_is_the_model(database, *root_model())


@pytest.mark.slow
def test_a_tree_of_depth_1499_runs(database):
    assert_sql_is_the_model(database, *chain_model())


@pytest.mark.slow
def test_sqlite_runs_a_tree_at_its_limit_and_refuses_the_next():
    X = pd.DataFrame({"x": pd.date_range("2024-01-01", periods=2**13, freq="s")})
    model = DecisionTreeRegressor().fit(X, np.arange(2**13))
    with pytest.raises(ValueError, match=r"too deep for SQLite.* 13 nested.* limit is 12"):
        model.to_sql("sqlite")
    with connect("sqlite") as database:
        model.set_params(max_depth=12).fit(X, np.arange(2**13))
        assert_sql_is_the_model(database, model, X[::50])


def test_an_absent_column_is_an_error_in_sqlite_and_not_a_string():
    with connect("sqlite") as database:
        database.load(pd.DataFrame({"other": [1]}))
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            database.evaluate(stump([0, 1]))


@pytest.mark.parametrize(
    ("dialect", "names"),
    [
        ("sqlite", ["a", "A"]),
        ("duckdb", ["a", "A"]),
        ("postgres", ["a" * 63, "a" * 64]),
        ("mysql", ["é", "É"]),
        ("spark", ["é", "É"]),
    ],
)
def test_columns_that_the_database_would_confuse_are_refused(dialect, names):
    model = DecisionTreeClassifier().fit(pd.DataFrame([[0, 0], [0, 1]], columns=names), [0, 1])
    with pytest.raises(ValueError, match="cannot tell the columns"):
        model.to_sql(dialect)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("cart", ["oracle"], "dialect must be one of .*'postgres'"),
        ("cart", ["sqlite", "leaf"], "output must be one of .*'node'"),
        ("cart", ["sqlite", "probability"], "class_label among 'early', 'late', 'lost'"),
        ("cart", ["sqlite", "probability", "soon"], "got 'soon'"),
        ("cart", ["sqlite", "node", "late"], "class_label applies only"),
        ("regression", ["sqlite", "probability"], "no probabilities"),
    ],
)
def test_bad_arguments_are_refused_by_name(name, arguments, message):
    with pytest.raises(ValueError, match=message):
        mixed_model(name).to_sql(*arguments)


def test_text_that_sql_cannot_hold_is_refused():
    with pytest.raises(ValueError, match="NUL character"):
        stump(["a\0b", "c", "c"], y=[0, 1, 1]).to_sql("postgres")
