"""`fit --algorithm forest`, and what the other commands do with its model."""

import io
import re

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

from jaxtree import ExtraTreesClassifier, RandomForestClassifier, RandomForestRegressor, load
from tests.cli.running import two_columns

FOREST = ("--algorithm", "forest", "--trees", "30")


def houses(seed=0, n_noise=1):
    """The price follows from the size above all, and then from the town."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({f"noise{i}": rng.integers(0, 3, 200) for i in range(n_noise)})
    X = X.assign(town=rng.choice(["Bern", "Chur"], 200), size=rng.integers(30, 200, 200))
    return X, X["size"] + 40.0 * (X.town == "Bern") + rng.integers(0, 60, 200)


def as_csv(X, y, **options):
    return X.assign(label=y).to_csv(index=False, **options)


def dear(price):
    return np.where(price > 160, "yes", "no")


def test_fit_reports_the_out_of_bag_score_and_the_most_important_columns(fit):
    X, price = houses()
    result = fit(*FOREST, "--min-samples-leaf", "2", "--seed", "3", text=as_csv(X, price))
    forest = RandomForestRegressor(30, min_samples_leaf=2, random_state=3, oob_score=True)
    noise, town, size = forest.fit(X, price).feature_importances_
    assert (result.status, result.err) == (0, "")
    assert [line.split() for line in result.out.splitlines()[1:4]] == [
        [f"{size:.1%}", "size"],
        [f"{town:.1%}", "town"],
        [f"{noise:.1%}", "noise0"],
    ]
    leaves = np.mean([tree.get_n_leaves() for tree in forest.estimators_])
    assert f"Forest: 30 trees of {leaves:.0f} leaves on average" in result.out
    assert re.search(f"Out-of-bag RMSE: .* on 200 rows .*, R2 {forest.oob_score_:.3f}", result.out)
    np.testing.assert_array_equal(load("m").predict(X), forest.predict(X))


def test_the_columns_after_the_tenth_share_a_line(fit):
    lines = fit(*FOREST, text=as_csv(*houses(n_noise=12))).out.split("\n\n")[0].splitlines()
    assert (len(lines), lines[-1].split("%  ")[1]) == (12, "(4 more)")
    assert sum(float(line.split("%")[0]) for line in lines[1:]) == pytest.approx(100, abs=1)


def test_rows_that_every_tree_drew_are_left_out_aloud(fit):
    X, price = houses()
    w = np.where(np.arange(200) < 5, 100, np.arange(200) % 2)
    result = fit(*FOREST, "--weight", "w", text=as_csv(X.assign(w=w), dear(price)))
    forest = RandomForestClassifier(30, random_state=0, oob_score=True)
    with pytest.warns(UserWarning, match="5 of the 200 rows"):
        forest.fit(X, dear(price), w)
    assert f"Out-of-bag accuracy: {forest.oob_score_:.3f} on 98 weighted rows" in result.out
    assert f"leaves out {500 / 598:.1%} of the weight" in result.out
    assert "5 of the 200 rows" in result.err


def test_a_balanced_forest_scores_the_rows_of_a_rare_class(fit):
    X, price = houses()
    text = as_csv(X, price > price.quantile(0.97))
    result = fit(*FOREST, "--class-weight", "balanced", text=text)
    assert re.search("on 200 rows.*AUC", result.out, re.DOTALL)


def test_a_forest_with_nothing_to_learn_says_so(fit):
    printed = fit(*FOREST, text=two_columns(*[("1", "a"), ("1", "b")] * 20)).out
    assert printed.startswith("No tree has a split.")
    assert "The forest is no better than that baseline." in printed
    assert "Out-of-bag score: not measured" in fit(*FOREST, text=two_columns(("1", "a"))).out


def test_predict_and_score_agree_with_a_classifier(fit, predict, run):
    (X, price), (later, later_price) = houses(), houses(seed=1)
    fit(*FOREST, text=as_csv(X, dear(price)))
    forest, y = load("m"), dear(later_price)
    shares = forest.predict_proba(later)
    printed = predict(as_csv(later, y, sep=";"), "--probabilities").out
    result = pd.read_csv(io.StringIO(printed), engine="pyarrow")
    assert result.pop("prediction").tolist() == forest.predict(later).tolist()
    np.testing.assert_array_equal(result[["probability_no", "probability_yes"]], shares)
    accuracy, brier = run("score", "m", "new.csv").out.splitlines()
    assert accuracy.startswith(f"Accuracy: {forest.score(later, y):.3f} on 200 rows")
    assert brier.endswith(f"AUC {roc_auc_score(y, shares[:, 1]):.3f}")


def test_predict_and_score_agree_with_a_regressor(fit, predict, run):
    fit(*FOREST, text=as_csv(*houses()))
    later, price = houses(seed=1)
    expected = load("m").predict(later)
    assert [float(cell) for [cell] in predict(as_csv(later, price)).rows[1:]] == expected.tolist()
    assert run("score", "m", "new.csv").out.endswith(f"R2 {r2_score(price, expected):.3f}\n")


def test_predict_takes_a_forest_from_python(predict):
    X, price = houses()
    forest = ExtraTreesClassifier(5, max_depth=3).fit(X, dear(price))
    forest.save("m")
    assert predict(as_csv(X, price)).rows[1:] == [[label] for label in forest.predict(X)]


@pytest.mark.parametrize("arguments", ["predict m people.csv --node", "score m people.csv -o r"])
def test_what_needs_a_single_tree_refuses_a_forest(fit, run, arguments):
    fit(*FOREST)
    assert "this model is a forest" in run(*arguments.split()).error


def test_show_writes_a_forest_as_onnx_and_as_nothing_else(fit, run):
    fit(*FOREST, text=two_columns(*[("1", "low"), ("2", "high")] * 20))
    for options in ("", "-o m.html", "-o m.png", "--format sql", "-o m.onnx --plot m.png"):
        assert "holds no single tree" in run("show", "m", *options.split()).error
    assert run("show", "m", "-o", "m.onnx") == (0, "", "")
    [labels] = onnxruntime.InferenceSession("m.onnx").run(["prediction"], {"x": [2.0, 1.0]})
    assert labels.tolist() == ["high", "low"]
