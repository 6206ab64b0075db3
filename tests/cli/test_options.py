"""What the options of each command do, and what the report and the messages say."""

import io
import re
import sqlite3

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from jaxtree import DecisionTreeClassifier, __version__, load
from jaxtree._cli.flags import with_flags
from tests.cli.running import HEADER, WHOLE, as_text, people, two_columns

NO_BETTER = "The tree is no better than that baseline."


def weighted(rows, weights):
    return as_text([[*row, str(w)] for row, w in zip(rows, weights, strict=True)], [*HEADER, "w"])


def held_out(n_rows, share=0.2):
    return np.random.default_rng(0).permutation(n_rows) < round(share * n_rows)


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


def test_the_report_has_the_weighted_accuracy_baseline_and_auc(fit):
    rng = np.random.default_rng(1)
    x, w = rng.integers(0, 8, 200), rng.integers(1, 4, 200)
    y = np.where(rng.random(200) < (x + 1) / 10, "yes", "no")
    text = pd.DataFrame({"x": x, "w": w, "label": y}).to_csv(index=False)
    printed = fit("--weight", "w", "--pruning", "none", text=text).out

    held = held_out(200)
    second = DecisionTreeClassifier().fit(x[~held, None], y[~held], w[~held])
    majority = max(["no", "yes"], key=lambda label: w[~held & (y == label)].sum())
    x, y, w = x[held, None], y[held], w[held]
    # AUC is the chance that a "yes" outranks a "no".
    share, is_yes = second.predict_proba(x)[:, 1], y == "yes"
    outranks = (np.sign(share[is_yes, None] - share[~is_yes]) + 1) / 2
    auc = np.average(outranks, weights=np.outer(w[is_yes], w[~is_yes]))
    assert (
        f"Held-out accuracy: {np.average(second.predict(x) == y, weights=w):.3f} on 40 weighted "
        f"rows (the most frequent class gives {np.average(y == majority, weights=w):.3f}), "
        f"AUC {auc:.3f}\nSaved"
    ) in printed


def test_three_classes_have_no_auc(fit):
    printed = fit(text=two_columns(*[("1", "a"), ("2", "b"), ("3", "c")] * 20)).out
    assert "accuracy: 1.000" in printed
    assert "AUC" not in printed


@pytest.mark.parametrize("labels", [("a", "a", "b"), ("0.1", "0.2", "0.7")])
def test_the_report_says_when_the_tree_is_no_better_than_the_baseline(fit, labels):
    assert NO_BETTER in fit(text=two_columns(*[("1", label) for label in labels] * 20)).out
    telling = [(str(x), label) for x, label in enumerate(labels)]
    assert NO_BETTER not in fit(text=two_columns(*telling * 20)).out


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
    ("options", "flags"),
    [
        ("--max-leaf-nodes 1", "--max-leaf-nodes must be"),
        ("--min-samples-leaf 0", "--min-samples-leaf must be"),
        ("--min-samples-category 0", "--min-samples-category must be"),
        ("--jobs 0", "--jobs 0"),
        ("--seed -1", "--seed"),
        ("--pruning cv --ccp-alpha 0.1", "--pruning cv chooses --ccp-alpha itself"),
        ("--algorithm c45 --splitter random", "--splitter does not apply to --algorithm c45"),
        ("--weight label", "both --target and --weight"),
    ],
)
def test_errors_name_flags_and_no_parameters(fit, options, flags):
    error = fit(*options.split()).error
    assert flags in error
    assert not re.search(r"\w_\w|None|Classifier", error)


def test_warnings_name_flags_and_no_parameters(fit):
    tiny = two_columns(*[(f"{row}e-7", "ab"[row < 10]) for row in range(20)])
    assert "or use --algorithm cart." in fit("--algorithm", "c45", text=tiny).err
    heavy = fit("--weight", "w", text=weighted(people(), [100] * 60)).err
    assert "If --weight counts cases" in heavy


def test_the_users_own_words_are_not_taken_for_parameters():
    message = """max_depth.csv, out/n_jobs: no 'max_depth' or "Bo's ccp_alpha=1"."""
    assert with_flags(f"{message} Set max_depth=3.") == f"{message} Set --max-depth 3."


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


@pytest.mark.parametrize("form", ["csv", "dot", "sql"])
def test_the_extension_of_shows_output_chooses_the_format(fit, run, tmp_path, form):
    fit(*WHOLE)
    run("show", "m", "-o", f"tree.{form}")
    assert (tmp_path / f"tree.{form}").read_text() == run("show", "m", "--format", form).out
