"""The commands, from the arguments to what they print and write."""

import io
import os
import re
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest

from jaxtree import DecisionTreeClassifier, DecisionTreeRegressor, load
from tests import saved_models
from tests.cli.running import WHOLE, as_text, people, two_columns, write

ROWS = people()
SAVED = saved_models.FOLDER / "version_1"


@pytest.mark.parametrize(
    ("algorithm", "kind", "pruning"),
    [
        ("cart", "DecisionTreeClassifier", "cv_1se"),
        ("id3", "ID3Classifier", None),
        ("c45", "C45Classifier", "pessimistic"),
    ],
)
def test_fit_prunes_reports_and_saves_a_tree_of_all_rows(fit, run, algorithm, kind, pruning):
    result = fit("--algorithm", algorithm)
    model = load("m")
    assert (result.status, result.err) == (0, "")
    assert (type(model).__name__, model.pruning) == (kind, pruning)
    assert model.tree_.n_node_samples[0] == len(ROWS)
    assert result.out.startswith(model.to_text().rstrip())
    assert f"{model.get_n_leaves()} leaves, depth {model.get_depth()}" in result.out
    assert re.search(r"Held-out accuracy: [01]\.\d{3} on 12 rows", result.out)
    expected = [[label] for label in model.predict(pd.read_csv("people.csv"))]
    assert run("predict", "m", "people.csv").rows == [["prediction"], *expected]


def test_the_score_comes_from_rows_that_the_tree_has_not_seen(fit):
    noise = np.random.default_rng(0).random((100, 2))
    text = two_columns(*[(str(x), str(y > 0.5)) for x, y in noise])
    printed = fit("--pruning", "none", "--holdout", "0.5", text=text).out
    assert float(re.search(r"accuracy: (\S+) on 50 rows", printed)[1]) < 0.75
    assert len(printed.splitlines()) < 50 < load("m").tree_.node_count


def test_amounts_are_fitted_by_regression(fit, predict, run):
    text = two_columns(*[("1", "0.1"), ("2", "-2.5")] * 10)
    assert "Held-out RMSE: 0 on 4 rows" in fit(text=text).out
    assert predict("x\n2\n1\n").rows == [["prediction"], ["-2.5"], ["0.1"]]
    assert "needs a classifier" in predict("x\n1\n", "--probabilities").error
    assert "--algorithm cart" in fit("--algorithm", "c45", text=text).error


def test_options_reach_the_estimator(fit):
    options = "--max-depth 1 --ccp-alpha 0.001 --device cpu --drop income --categorical age"
    assert fit(*options.split(), "--criterion", "entropy").status == 0
    model = load("m")
    assert (model.max_depth, model.ccp_alpha, model.pruning) == (1, 0.001, None)
    assert (model.device, model.criterion) == ("cpu", "entropy")
    assert model.feature_names_in_.tolist() == ["age", "colour"]
    assert model.is_categorical_.all()


def test_a_tiny_table_is_fitted_whole(fit):
    result = fit(text=two_columns(("1", "a"), ("2", "b")))
    assert "not pruned" in result.err
    assert "not measured" in result.out
    assert load("m").get_n_leaves() == 2


def test_a_messy_file_gives_the_same_model(fit, tmp_path):
    fit(*WHOLE)
    clean = (tmp_path / "m").read_bytes()
    rows = [[cell or "?" for cell in row] for row in ROWS]
    messy = "\ufeffReport;;;\r\n;;;\r\n" + as_text(rows, delimiter="; ", end="\r\n") + ";;;\r\n"
    assert fit(*WHOLE, text=messy).err == "jaxtree: warning: Dropped 1 empty row(s).\n"
    assert (tmp_path / "m").read_bytes() == clean


def test_progress_shows_on_a_terminal_only(fit, monkeypatch):
    assert fit(*WHOLE).err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert fit(*WHOLE).err != ""
    assert load("m").verbose is False


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit absent.csv --target label", "absent.csv: No such file"),
        ("fit people.csv --target lable", "Did you mean 'label'?"),
        ("fit people.csv --target label --criterion poisson", "poisson does not apply to class"),
        ("fit people.csv --target label --weight label", "both --target and --weight"),
        ("fit people.csv --target label --algorithm id3 --criterion gini", "--criterion does not"),
        ("fit people.csv --target label --task regression", "where a number should be"),
        ("fit people.csv --target label -o people.csv", "would be overwritten"),
        ("fit people.csv --target label -o absent/m", "the folder absent does not exist"),
        ("predict people.csv people.csv", "not a jaxtree model"),
        ("show absent", "absent: No such file"),
    ],
)
def test_an_error_is_one_line(run, arguments, message):
    assert message in run(*arguments.split()).error


def test_wrong_arguments_get_two_lines(run, capsys):
    with pytest.raises(SystemExit, match="2"):
        run("fit", "people.csv")
    assert capsys.readouterr().err.splitlines() == [
        "jaxtree: error: the following arguments are required: --target",
        "See jaxtree fit --help.",
    ]


def test_a_missing_extra_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    result = run("fit", "people.csv", "--target", "label", "--sheet", "1")
    assert 'needs openpyxl. Install it with pip install ".[cli]"' in result.error


def test_a_failed_run_leaves_the_output_as_it_was(fit, predict, run, tmp_path):
    fit(*WHOLE)
    model, output = (tmp_path / "m").read_bytes(), write(tmp_path / "out.csv", "old")
    assert fit("--task", "regression").error
    assert "no column 'income', 'colour'" in predict("age\n1\n", "-o", output).error
    assert run("show", "m", "--plot", output).error
    assert ((tmp_path / "m").read_bytes(), output.read_text()) == (model, "old")
    assert not list(tmp_path.glob(".*"))


def test_predict_matches_columns_by_name_and_keeps_every_row(fit, predict):
    fit(*WHOLE)
    text = "Title\n\nCOLOUR;note;income;Age\nred;a;1;60\n;;;\n\n Green ;b;NA;60\n"
    result = predict(text)
    assert (len(result.rows), result.rows[1], result.rows[3]) == (4, ["yes"], ["no"])
    assert result.err.startswith("jaxtree: warning: 1 empty row(s) get a prediction too")


def test_predict_reads_cells_as_the_models_kinds(fit, predict):
    fit(*WHOLE, text=two_columns(("007", "bond"), ("7", "seven"), ("A", "seven")))
    assert predict("x\n007\n7\n").rows[1:] == [["bond"], ["seven"]]
    assert "never saw in 1 of 2 rows, first '8' in data row 2" in predict("x\n7\n8\n").err
    fit(*WHOLE, text=two_columns(("1", "low"), ("2", "high")))
    assert predict("x\n1.5\n1.51\n").rows[1:] == [["low"], ["high"]]
    assert "'two' in data row 2" in predict("x\n1\ntwo\n").error


def test_predict_remembers_the_date_format_and_the_words_for_missing(fit, predict):
    fit(*WHOLE, text=two_columns(("01/13/2013", "winter"), ("06/13/2013", "summer")))
    assert predict("x\n01/06/2013\n06/01/2013\n").rows[1:] == [["winter"], ["summer"]]
    assert predict("x\n01/06/2013\n", "--date-format", "%d/%m/%Y").rows[1:] == [["summer"]]
    assert predict("x\n1 Jun 2013\n2013-01-06\n").rows[1:] == [["summer"], ["winter"]]
    assert "'13/01/2013' in data row 2" in predict("x\n01/06/2013\n13/01/2013\n").error
    fit(*WHOLE, "--missing", "-", text=two_columns(("NA", "america"), ("-", "none")))
    assert predict("x\nNA\n-\n").rows[1:] == [["america"], ["none"]]


@pytest.mark.parametrize("name", list(saved_models.estimators()))
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_predict_agrees_with_a_model_fitted_in_python(run, name, suffix):
    path, (X, _) = SAVED / f"{name}.jaxtree", saved_models.table(30, start=100)
    getattr(X, f"to_{suffix}")(f"new.{suffix}", index=False)
    model = load(path)
    options = ["--node", *["--probabilities"] * (name != "regressor")]
    assert run("predict", path, f"new.{suffix}", "-o", "out.csv", *options) == (0, "", "")
    result = pd.read_csv("out.csv", engine="pyarrow")
    assert result.pop("prediction").tolist() == model.predict(X).tolist()
    assert result.pop("node").tolist() == model.apply(X).tolist()
    if name != "regressor":
        assert list(result) == [f"probability_{label}" for label in model.classes_]
        np.testing.assert_array_equal(result, model.predict_proba(X))


def test_times_without_an_offset_are_on_the_models_clock(predict):
    times = pd.to_datetime(["2024-01-01 10:00", "2024-01-01 11:00"]).tz_localize("Asia/Tokyo")
    DecisionTreeClassifier().fit(pd.DataFrame({"x": times}), ["early", "late"]).save("m")
    assert predict("x\n2024-01-01 10:00\n").rows[1:] == [["early"]]
    assert predict("x\n2024-01-01 10:00:00Z\n").rows[1:] == [["late"]]


def test_a_model_without_names_says_what_it_expects(predict):
    DecisionTreeRegressor().fit([[0], [1]], [0, 5]).save("m")
    assert "expects x0, x1" in predict("a\n1\n").error
    assert predict("x0\n1\n").rows[1:] == [["5.0"]]


def test_labels_stay_text_in_a_spreadsheet(fit, predict, run):
    labels = ["=1+1", "+a", "-b", "@c", "-5", "+1.5e3", "a=b"]
    guarded = ["'=1+1", "'+a", "'-b", "'@c", "-5", "+1.5e3", "a=b"]
    text = as_text([[str(i), label] for i, label in enumerate(labels)], ["=x", "label"])
    fit(*WHOLE, text=text)
    assert [cell for [cell] in predict(text).rows[1:]] == guarded
    header, *rules = run("show", "m", "--format", "csv").rows
    assert [rule[header.index("prediction")] for rule in rules] == guarded
    assert not any(cell.startswith("=") for rule in rules for cell in rule)


def test_show_prints_what_the_methods_give(run):
    path = SAVED / "regressor.jaxtree"
    model = load(path)
    for options, expected in {
        "": model.to_text(),
        "--max-depth 1": model.to_text(max_depth=1),
        "--format dot": model.to_dot(),
        "--format rules": str(model.rules()),
        "--format sql --dialect sqlite": model.to_sql("sqlite"),
        "--format sql --dialect mysql": model.to_sql("mysql"),
        "--format sql --dialect spark": model.to_sql("spark"),
    }.items():
        assert run("show", path, *options.split()) == (0, expected.rstrip("\n") + "\n", "")
    assert "--max-depth" in run("show", path, "--format", "sql", "--max-depth", "1").error


def test_show_draws_in_the_format_of_the_files_name(run, tmp_path):
    show = ("show", SAVED / "cart.jaxtree", "--max-depth", "1")
    assert run(*show, "--plot", "tree.svg", "--output", "tree.PNG") == (0, "", "")
    assert "<svg" in (tmp_path / "tree.svg").read_text()
    assert (tmp_path / "tree.PNG").read_bytes().startswith(b"\x89PNG")
    assert "names a picture" in run(*show, "--format", "text", "--output", "tree.png").error


def test_compilations_are_kept_in_the_users_cache_folder(run, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    before = jax.config.jax_compilation_cache_dir
    run("show", "absent")
    assert jax.config.jax_compilation_cache_dir == before
    try:
        jax.config.update("jax_compilation_cache_dir", None)
        run("show", "absent")
        assert jax.config.jax_compilation_cache_dir == str(tmp_path / "jaxtree")
    finally:
        jax.config.update("jax_compilation_cache_dir", before)


@pytest.mark.slow
def test_the_program_reads_a_pipe_whatever_the_temporary_folder_is_called(tmp_path):
    (tmp_path / "x=1").mkdir()
    program = subprocess.run(
        [sys.executable, "-m", "jaxtree", "fit", "/dev/stdin", "--target", "label", *WHOLE],
        input=as_text(ROWS),
        env=os.environ | {"TMPDIR": str(tmp_path / "x=1"), "XDG_CACHE_HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (program.returncode, program.stderr) == (0, "")
    assert "60 rows, 3 columns" in program.stdout


def test_an_output_encoding_that_lacks_a_letter_is_named_with_its_fix(fit, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1251"))
        result = fit(*WHOLE, text=two_columns(("1", "Zürich"), ("2", "Bern")))
    assert result.error.endswith("lacks '\\xfc'. Set PYTHONIOENCODING=utf-8.")
    assert list(load("m").classes_) == ["Bern", "Zürich"]


def test_an_ascii_locale_takes_and_prints_utf_8(run, file, monkeypatch):
    printed = io.BytesIO()
    # How Python hands on an argument under that locale.
    target = "région".encode().decode("ascii", "surrogateescape")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", io.TextIOWrapper(printed, "ascii"))
        result = run("fit", file("x,région\n1,Zürich\n2,Bern\n"), "--target", target, *WHOLE)
        assert (result.status, result.err) == (0, "")
        assert "Zürich" in printed.getvalue().decode()
