"""What `fit` says of the columns and of the held-out rows, and what `score` says of later ones."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score

from jaxtree import DecisionTreeClassifier, load
from tests.cli.running import WHOLE, as_text, two_columns

NO_BETTER = "The tree is no better than that baseline."
TOO_FEW = "These are too few rows to judge the tree by."
TENNIS = """outlook,humidity,wind,label
sunny,high,weak,no
sunny,high,strong,no
overcast,high,weak,yes
rain,high,weak,yes
rain,normal,weak,yes
rain,normal,strong,no
overcast,normal,strong,yes
sunny,high,weak,no
sunny,normal,weak,yes
rain,normal,weak,yes
sunny,normal,strong,yes
overcast,high,strong,yes
overcast,normal,weak,yes
rain,high,strong,no
"""


def risks(n_rows, highest, seed=1):
    """The chance of "yes" rises with x, up to `highest`."""
    rng = np.random.default_rng(seed)
    x, w = rng.integers(0, 8, n_rows), rng.integers(1, 4, n_rows)
    label = np.where(rng.random(n_rows) < highest * (x + 1) / 8, "yes", "no")
    return pd.DataFrame({"x": x, "w": w, "label": label})


def test_fit_says_how_it_read_each_column(fit):
    header = ["age", "price", "born", "start", "grade", "size", "label"]
    rows = ["30 1.200,5€ 25/03/55 8:30 A1 2 $1.5", "40 3€ 28/11/99 9:00 G5 3 $2.5"]
    printed = fit(*WHOLE, text=as_text([row.split() for row in rows], header, ";")).out
    assert (
        "Regression of 'label' (unit $ dropped): 2 rows, 6 columns\n"
        "Numbers: age, size\n"
        "Numbers (unit € dropped, written as 1.234,5): price\n"
        "Dates (written as %d/%m/%y, years 1955 to 1999): born\n"
        "Times and durations: start\n"
        "Categories: grade\n"
    ) in printed


def test_fit_says_that_it_took_counts_for_classes(fit):
    text = two_columns(*[(str(count), str(count)) for count in range(9)])
    assert "taken as classes. For amounts, pass --task regression" in fit(*WHOLE, text=text).out
    assert "--task" not in fit(*WHOLE, "--task", "classification", text=text).out


def test_id3_gives_the_textbooks_tree_and_three_rows_give_no_verdict(fit):
    printed = fit("--algorithm", "id3", text=TENNIS).out
    assert [line.split(" (")[0] for line in str(load("m").rules()).splitlines()[:5]] == [
        "if outlook = overcast then yes",
        "if outlook = rain and wind = strong then no",
        "if outlook = rain and wind = weak then yes",
        "if outlook = sunny and humidity = high then no",
        "if outlook = sunny and humidity = normal then yes",
    ]
    for report in (printed, fit("--algorithm", "c45", text=TENNIS).out):
        assert TOO_FEW in report
        assert NO_BETTER not in report


def test_the_held_out_scores_are_weighted_and_stand_beside_their_baselines(fit):
    frame = risks(200, 0.8)
    printed = fit("--weight", "w", "--pruning", "none", text=frame.to_csv(index=False)).out
    is_held = np.random.default_rng(0).permutation(200) < 40
    seen, held = frame[~is_held], frame[is_held]
    second = DecisionTreeClassifier().fit(seen[["x"]], seen.label, seen.w)
    usual = np.average(seen.label == "yes", weights=seen.w)
    share, is_yes = second.predict_proba(held[["x"]])[:, 1], held.label == "yes"
    accuracy = second.score(held[["x"]], held.label, held.w)
    brier, baseline = (
        brier_score_loss(is_yes, given, sample_weight=held.w) for given in (share, [usual] * 40)
    )
    assert (
        f"Held-out accuracy: {accuracy:.3f} on 40 weighted rows (the most frequent class gives "
        f"{np.average(is_yes == (usual > 0.5), weights=held.w):.3f})\n"
        f"Held-out Brier score: {brier:.4f}, lower is better (the classes' shares give "
        f"{baseline:.4f}), AUC {roc_auc_score(is_yes, share, sample_weight=held.w):.3f}\nSaved"
    ) in printed


@pytest.mark.parametrize("options", [[], ["--class-weight", "balanced"]])
def test_a_tree_that_ranks_a_rare_class_is_judged_by_its_probabilities(fit, options):
    text = risks(1000, 0.3).to_csv(index=False)
    printed = fit("--drop", "w", "--max-depth", "2", "--pruning", "none", *options, text=text).out
    assert "its probabilities tell the rows apart" in printed
    assert NO_BETTER not in printed


@pytest.mark.parametrize("labels", [("a", "a", "b"), ("a", "b", "c"), ("0.1", "0.2", "0.7")])
def test_the_report_says_when_the_tree_is_no_better_than_the_baseline(fit, labels):
    assert NO_BETTER in fit(text=two_columns(*[("1", label) for label in labels] * 50)).out
    telling = fit(text=two_columns(*[(str(x), label) for x, label in enumerate(labels)] * 50)).out
    assert NO_BETTER not in telling
    assert ("AUC" in telling) == (len(set(labels)) == 2)


@pytest.mark.parametrize("algorithm", ["cart", "id3", "c45"])
def test_score_agrees_with_the_model_and_with_its_rules(fit, run, algorithm):
    training, later = (risks(300, 0.9, seed).astype({"x": float}) for seed in (1, 2))
    later.loc[::10, "x"] = np.nan
    fit(*WHOLE, "--algorithm", algorithm, "--max-depth", "2", text=training.to_csv(index=False))
    later.to_csv("later.csv", index=False, sep=";", decimal=",")
    result = run("score", "m", "later.csv", "--output", "rules.csv")
    model, y = load("m"), later.pop("label")
    assert result.out.startswith(f"Accuracy: {model.score(later, y):.3f} on 300 rows")
    assert f"AUC {roc_auc_score(y, model.predict_proba(later)[:, 1]):.3f}" in result.out
    rules, expected = pd.read_csv("rules.csv"), model.rules().evaluate(later, y)
    assert (rules.node.tolist(), rules.rows.tolist()) == (expected["node"], expected["n_rows"])
    np.testing.assert_allclose(rules.accuracy, expected["accuracy"])


def test_score_reads_the_target_and_the_weight_as_fit_did(fit, run, file):
    fit(*WHOLE, "--weight", "w", text="x;w;label\n1;1;1.000,5 €\n2;1;10 €\n")
    path = file("x;w;label\n1;3;1.001 €\n1;1;997 €\n2;0;5 €\n2;1;\n")
    result = run("score", "m", path)
    # The errors are 0.5 three times and 3.5 once.
    assert result.out.startswith(f"RMSE: {np.sqrt(13 / 4):.4g} on 2 weighted rows")
    assert re.search(
        r"rows +mean +rmse +conditions\n +1 +1000 +1 +2 +1000 +1.803  x <= 1.5", result.out
    )
    assert "Dropped 1 row(s) where the target 'label' is missing" in result.err
    assert "on 3 rows" in run("score", "m", path, "--weight", "").out


def test_score_takes_the_name_of_the_target_from_a_model_fitted_in_python(run):
    X = pd.read_csv("people.csv")
    DecisionTreeClassifier().fit(X.drop(columns="label"), X.label).save("m")
    assert run("score", "m", "people.csv").out.startswith("Accuracy: 1.000 on 60 rows")


def test_score_counts_a_new_class_as_wrong_and_names_a_missing_target(fit, run, file):
    fit(*WHOLE, text=two_columns(("1", "0"), ("2", "1")))
    path = file("x,truth\n1,0.0\n2,1\n2,1\n2,7\n")
    assert "no column 'label' (the target; --target" in run("score", "m", path).error
    result = run("score", "m", path, "--target", "truth")
    assert "Accuracy: 0.750 on 4 rows (the most frequent class gives 0.500)" in result.out
    assert "Brier score: 0.2500" in result.out
    assert "never saw in 1 of 4 rows, first '7'" in result.err
