"""The columns of `evaluate` that set new rows beside the training rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from jaxtree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from tests.edit.tables import loans


def table(rules, *rows):
    return pd.DataFrame(rules.evaluate(*rows)).set_index("node")


@pytest.mark.parametrize("label", ["bad", None])
@pytest.mark.parametrize(
    "parameters", [{"class_weight": "balanced"}, {"misclassification_cost": {"bad": 3}}]
)
def test_a_rate_has_its_training_figure_wilsons_limits_and_its_lift(label, parameters):
    (X, y, _), (X_new, y_new, _) = loans(), loans(300, seed=1)
    model = DecisionTreeClassifier(max_depth=2, **parameters).fit(X, y)
    for node, row in table(model.rules(class_label=label), X_new, y_new).iterrows():
        counted = label or row["prediction"]
        then, now = y[model.apply(X) == node], y_new[model.apply(X_new) == node]
        limits = stats.binomtest((now == counted).sum(), len(now)).proportion_ci(method="wilson")
        assert (row["lower"], row["upper"]) == pytest.approx(limits)
        assert row["training"] == pytest.approx((then == counted).mean())
        assert row["lift"] == pytest.approx((now == counted).mean() / (y_new == counted).mean())
        assert (row["training_row_share"], row["row_share"]) == (len(then) / 600, len(now) / 300)
        if "misclassification_cost" in parameters:
            costs = np.where(now == "bad", 3, 1) * (now != row["prediction"])
            assert row["mean_cost"] == pytest.approx(costs.mean())


def test_a_mean_has_students_limits_and_the_targets_quantiles():
    (X, _, y), (X_new, _, y_new) = loans(), loans(300, seed=1)
    model = DecisionTreeRegressor(max_depth=2).fit(X, y)
    for node, row in table(model.rules(), X_new, y_new).iterrows():
        now = y_new[model.apply(X_new) == node]
        limits = stats.ttest_1samp(now, 0).confidence_interval()
        assert (row["lower"], row["upper"]) == pytest.approx(limits)
        assert [row["quantile_10"], row["quantile_90"]] == pytest.approx(
            np.percentile(now, [10, 90])
        )
        assert row["training"] == pytest.approx(y[model.apply(X) == node].mean())
        assert row["lift"] == pytest.approx(now.mean() / y_new.mean())


@pytest.mark.filterwarnings("error")
def test_an_empty_rule_counts_half_a_row_in_the_stability_index():
    model = ID3Classifier().fit([["a"]] * 6 + [["b"]] * 4, [0] * 6 + [1] * 4)
    found = table(model.rules(), [["a"]] * 3 + [["new"]] * 2, [0] * 5).loc[[1, 2, 0]]
    then, now = np.array([6, 4, 0.5]) / 10, np.array([3, 0.5, 2]) / 5
    assert_allclose(found["psi"], (now - then) * np.log(now / then))
    assert found["row_share"].tolist() == [0.6, 0, 0.4]
    assert found.loc[2, ["lower", "upper", "lift"]].isna().all()
    assert_allclose(found["training"], [1, 1, np.nan])


@pytest.mark.filterwarnings("error")
def test_one_row_has_a_mean_but_no_limits():
    found = table(DecisionTreeRegressor().fit([[0], [1]], [1, 2]).rules(), [[0]], [5])
    assert_allclose(found[["quantile_90", "upper"]], [[5, np.nan], [np.nan, np.nan]])


def test_blended_training_rows_are_stable_against_themselves():
    X, y, _ = loans()
    found = table(C45Classifier(max_depth=2, class_weight={"bad": 2}).fit(X, y).rules(), X, y)
    assert found["n_rows"].sum() > len(y)
    assert_allclose(found["training_row_share"], found["row_share"])
    assert_allclose(found["training"].dropna(), found["accuracy"].dropna())


def test_limits_of_a_claim_rate_with_exposure_hold_it_95_times_in_100():
    draw, segments = np.random.default_rng(0), np.arange(1000.0)[:, None]
    rules = DecisionTreeRegressor().fit(segments, segments[:, 0]).rules()
    years = draw.uniform(0.02, 1, 100_000)
    claims = draw.poisson(2 * years)
    found = table(rules, segments.repeat(100, 0), claims / years, years)
    assert_allclose(found["mean"], claims.reshape(-1, 100).sum(1) / years.reshape(-1, 100).sum(1))
    assert 0.925 < ((found["lower"] < 2) & (found["upper"] > 2)).mean() < 0.975


def test_equal_weights_change_nothing_and_a_weight_of_zero_drops_the_row():
    X, labels, amounts = loans()
    for kind, y in ((DecisionTreeClassifier, labels), (DecisionTreeRegressor, amounts)):
        rules = kind(max_depth=2).fit(X, y).rules()
        weighted = table(rules, X, y, 0.3 * (np.arange(600) < 400))
        pd.testing.assert_frame_equal(weighted, table(rules, X[:400], y[:400]))


def test_labels_in_another_coding_are_refused_and_not_scored_as_wrong():
    X, y, _ = loans()
    rules = DecisionTreeClassifier(max_depth=2).fit(X, y).rules(class_label="bad")
    with pytest.raises(ValueError, match="No label in y is one of the model's classes"):
        rules.evaluate(X, (y == "bad").astype(int))
