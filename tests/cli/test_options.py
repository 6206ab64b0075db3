"""What the options of each command do, and what the report and the messages say."""

import io
import re
import sqlite3

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from jaxtree import DecisionTreeClassifier, __version__, load
from tests.cli.running import HEADER, WHOLE, as_text, people, two_columns


def weighted(rows, weights):
    return as_text([[*row, str(w)] for row, w in zip(rows, weights, strict=True)], [*HEADER, "w"])


def cars():
    """Mileage that follows from mass, beside a name that hardly repeats."""
    rng = np.random.default_rng(0)
    mass = rng.integers(800, 2000, 400)
    names = [f"model {row % 300}" for row in range(400)]
    mileage = 60 - mass / 50 + rng.normal(0, 3, 400)
    return pd.DataFrame({"name": names, "mass": mass, "label": mileage}).to_csv(index=False)


def test_version_is_the_packages(run, capsys):
    with pytest.raises(SystemExit, match="0"):
        run("--version")
    assert capsys.readouterr().out == f"jaxtree {__version__}\n"


def test_a_weight_counts_as_so_many_copies_of_its_row(fit):
    rows, weights = people(), np.arange(60) % 4
    fit(*WHOLE, text=as_text(np.repeat(rows, weights, axis=0)))
    repeated = load("m").tree_
    assert fit(*WHOLE, "--weight", "w", text=weighted(rows, weights)).status == 0
    assert load("m").feature_names_in_.tolist() == HEADER[:3]
    for field in ("feature", "threshold", "value", "weighted_n_node_samples"):
        np.testing.assert_array_equal(getattr(load("m").tree_, field), getattr(repeated, field))


@pytest.mark.parametrize("weight", ["", "-1", "inf", "heavy"])
def test_a_bad_weight_is_refused_by_its_row(fit, weight):
    error = fit("--weight", "w", text=weighted(people(3), [1, weight, 1])).error
    assert re.search("'w'.* in data row 2", error)


@pytest.mark.parametrize(
    "parameters", [{"max_leaf_nodes": 3}, {"splitter": "random"}], ids=lambda given: str(given)
)
def test_an_option_gives_the_tree_of_its_parameter(fit, parameters):
    options = [f"--{name.replace('_', '-')}={value}" for name, value in parameters.items()]
    assert fit(*WHOLE, *options).status == 0
    X = pd.read_csv("people.csv")
    y = X.pop("label")
    expected = DecisionTreeClassifier(random_state=0, **parameters).fit(X, y)
    assert load("m").to_text() == expected.to_text()
    assert expected.to_text() != DecisionTreeClassifier().fit(X, y).to_text()


def test_rare_categories_move_together_by_default(fit):
    result = fit(text=cars())
    assert result.err == ""
    assert load("m").min_samples_category == "auto"
    # Mass explains 48 parts of the variance, and noise 9.
    assert float(re.search(r"R2 (\S+)", result.out)[1]) > 0.7


def test_a_given_count_of_rows_per_category_stands(fit):
    fit("--min-samples-category", "1", *WHOLE, text=cars())
    assert load("m").min_samples_category == 1


def test_the_options_defaults_are_the_estimators(fit):
    pairs = [(f"town {row % 15}", "ab"[row % 15 < 5]) for row in range(600)]
    assert fit(*WHOLE, text=two_columns(*pairs)).err == ""
    assert load("m").get_params() == DecisionTreeClassifier(random_state=0).get_params()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--max-leaf-nodes 1", "--max-leaf-nodes: '1' is not a whole number from 2"),
        ("--min-samples-category 0", "--min-samples-category: '0' is not a whole number from 1"),
        ("--ccp-alpha nan", "--ccp-alpha: 'nan' is not a number from 0"),
        ("--jobs 0", "--jobs: '0' is no number of threads"),
        ("--seed -1", "--seed: '-1'"),
        ("--zone Mars", "--zone: 'Mars' is no zone"),
        ("--decimal , --thousands ,", "they must differ"),
        ("--pruning cv --ccp-alpha 0.1", "--pruning cv chooses --ccp-alpha itself"),
        ("--trees 5", "pass --algorithm forest too"),
        ("--algorithm forest --trees 0", "--trees: '0' is not a whole number from 1"),
        ("--algorithm forest --pruning cv", "--pruning does not apply to --algorithm forest"),
        ("--algorithm forest --splitter best", "--splitter does not apply to --algorithm forest"),
        ("--algorithm forest --holdout 0", "--holdout does not apply to --algorithm forest"),
        ("--splitter lookahead", "needs --max-depth"),
        ("--splitter lookahead --max-depth 2 --pruning pre", "cannot go with --pruning pre"),
    ],
)
def test_a_wrong_option_is_refused_before_any_file_is_read(run, capsys, options, message):
    with pytest.raises(SystemExit, match="2"):
        run("fit", "absent.csv", "--target", "label", *options.split())
    assert message in capsys.readouterr().err


def test_a_warning_of_the_estimator_gets_the_option_for_its_parameter(fit):
    heavy = fit("--weight", "w", text=weighted(people(), [100] * 60)).err
    assert heavy.endswith("(Here, sample_weight is --weight.)\n")


def test_keep_copies_identifiers_through_unchanged(fit, predict):
    fit(*WHOLE, text=two_columns(("1", "low"), ("2", "high")))
    ids = ["007", "1e5", "1.50", "NA", "", "9007199254740993", "Ann, Bo", "-Kx9", "@ann", "+44 20"]
    text = as_text([[cell, "1"] for cell in ids], ["id", "x"], "\t")
    assert predict(text, "--keep", "id", "--keep", "x").rows == [
        ["id", "x", "prediction"],
        *([cell, "1", "low"] for cell in ids),
    ]
    assert "'key' (named in --keep)" in predict(text, "--keep", "key").error
    assert "its own column" in predict("x,prediction\n1,a\n", "--keep", "prediction").error


def test_a_kept_formula_stays_text_in_a_spreadsheet(fit, predict):
    fit(*WHOLE, text=two_columns(("1", "low"), ("2", "high")))
    rows = predict("id,x\n=1+1,1\n@SUM(1),1\n", "--keep", "id").rows
    assert [row[0] for row in rows[1:]] == ["'=1+1", "'@SUM(1)"]


def test_predict_takes_a_file_without_a_header(run, file):
    path = file("1,low\n2,high\n")
    run("fit", path, "--no-header", "--target", "2", "-o", "m", *WHOLE)
    assert run("predict", "m", file("2\n1\n", "new.data"), "--no-header").rows[1:] == [
        ["high"],
        ["low"],
    ]
    assert "--no-header" in run("predict", "m", file("5,low\n6,high\n")).error


def test_labels_that_differ_in_a_line_break_stay_apart(fit, predict, run):
    labels = ["a\rb", "a\nb", "a\r\nb", "a b", "a\0b", "a\x1b[2Jb"]
    text = two_columns(*[(f'"{label}"', f'"{label}"') for label in labels])
    assert "\x1b" not in fit(*WHOLE, text=text).out
    assert sorted(load("m").classes_) == sorted(labels)
    assert predict(text).rows[1:] == [[label] for label in labels]

    printed = run("show", "m", "--format", "csv").out
    assert all(line.isprintable() for line in printed.split("\n"))
    spelled = [r"a\rb", r"a\nb", r"a\r\nb", "a b", r"a\x00b", r"a\x1b[2Jb"]
    assert sorted(pd.read_csv(io.StringIO(printed))["prediction"]) == sorted(spelled)


def test_show_gives_the_sql_for_a_probability(fit, run):
    fit(*WHOLE, text=two_columns(("1", "0"), ("1", "0"), ("1", "0"), ("1", "1"), ("2", "1")))
    sql = run("show", "m", "--probability", "1", "--dialect", "sqlite").out
    query = f"select {sql} from (select 1 as x union all select 2)"
    assert sqlite3.connect(":memory:").execute(query).fetchall() == [(0.25,), (1.0,)]
    assert "no class 'yes'. It has '0', '1'" in run("show", "m", "--probability", "yes").error
    assert "--format sql" in run("show", "m", "--probability", "1", "--format", "dot").error


def test_show_writes_onnx_that_predicts_alike(fit, run):
    fit(*WHOLE, text=two_columns(("1", "low"), ("2", "high")))
    assert "--output" in run("show", "m", "--format", "onnx").error
    assert run("show", "m", "-o", "tree.onnx") == (0, "", "")
    [labels] = onnxruntime.InferenceSession("tree.onnx").run(["prediction"], {"x": [2.0, 1.0]})
    assert labels.tolist() == ["high", "low"]


@pytest.mark.parametrize("form", ["csv", "dot", "html", "sql"])
def test_the_extension_of_shows_output_chooses_the_format(fit, run, tmp_path, form):
    fit(*WHOLE)
    run("show", "m", "-o", f"tree.{form}")
    assert (tmp_path / f"tree.{form}").read_text() == run("show", "m", "--format", form).out
