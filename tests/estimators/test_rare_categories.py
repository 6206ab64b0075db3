"""`min_samples_category="auto"`."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy.stats import skew

from jaxtree import DecisionTreeClassifier, DecisionTreeRegressor
from jaxtree._data.reading import read_training
from jaxtree._estimators.fitting.rare_categories import auto_thresholds

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def groups(n_categories, rows_each, spread):
    """A column whose categories' true means have this spread, and a target with a noise of 1."""
    rng = np.random.default_rng(0)
    codes = np.arange(n_categories).repeat(rows_each)
    y = rng.normal(0, spread, n_categories)[codes] + rng.normal(size=len(codes))
    return pd.DataFrame({"group": pd.Categorical(codes), "x": rng.normal(size=len(codes))}), y


def thresholds(X, y, weight=None):
    return auto_thresholds(read_training(X, y, weight, classify=y.dtype.kind != "f"))


@pytest.mark.parametrize(
    ("n_categories", "rows_each", "spread", "expected"),
    [(13, 50, 1, 10), (2000, 50, 0.2, 25), (500, 20, 0, 200), (500, 1, 3, 200)],
)
def test_a_category_needs_the_ratio_of_the_variances(n_categories, rows_each, spread, expected):
    assert thresholds(*groups(n_categories, rows_each, spread)) == pytest.approx((expected, 1), 0.1)


@pytest.mark.parametrize("n_rare", [1, 4, 8, 12])
def test_a_rare_class_needs_the_rows_of_cochrans_rule(n_rare):
    X, _ = groups(40, 10, 0)
    # The class fills four tenths of each category that has it, so the signal is not strong.
    y = (X["group"].to_numpy() < 2 * n_rare) & (np.arange(len(X)) % 10 < 4)
    expected = np.clip(25 * skew(y.astype(float)) ** 2, 10, 200)
    assert thresholds(X, y) == pytest.approx((expected, 1), abs=1)


def test_a_rare_class_that_lives_in_a_few_categories_is_found():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": pd.Categorical(rng.integers(0, 30, 6000)), "z": rng.random(6000)})
    y = ((X["a"].astype(int) < 3) & (X["z"] > 0.5)).to_numpy()
    found = DecisionTreeClassifier().fit(X[:3000], y[:3000]).predict(X[3000:])
    assert found[y[3000:]].mean() > 0.95


def test_an_aggregated_table_grows_the_tree_of_its_cases():
    X = pd.DataFrame({"state": pd.Categorical(np.arange(30).repeat(2))})
    y = np.tile([0, 1], 30)
    counts = np.where(y == (np.arange(60) < 30), 700, 300)
    aggregated = DecisionTreeClassifier().fit(X, y, counts)
    cases = DecisionTreeClassifier().fit(X.loc[X.index.repeat(counts)], y.repeat(counts))
    assert aggregated.get_n_leaves() == cases.get_n_leaves() > 1
    np.testing.assert_allclose(aggregated.predict_proba(X), cases.predict_proba(X))


def test_classes_count_as_indicators_and_rows_without_weight_do_not_count():
    X, y = groups(200, 50, 0.3)
    labels, weight = np.digitize(y, [-0.5, 0.5]), np.arange(len(y)) % 3
    expected = thresholds(X[weight > 0], np.eye(3)[labels[weight > 0]] * 1e200)
    assert thresholds(X, labels, weight) == expected
    assert 10 < expected[0] < 100


def left_out_share(codes, y):
    """The share of the variance that the other rows of each row's category predict."""
    errors = 0
    for row in range(len(y)):
        others = (codes == codes[row]) & (np.arange(len(y)) != row)
        errors += ((y[row] - (y[others] if others.any() else y).mean(0)) ** 2).sum()
    return 1 - errors / ((y - y.mean(0)) ** 2).sum()


@pytest.mark.parametrize("classify", [False, True])
def test_a_column_pools_nothing_just_where_it_predicts_four_fifths_of_left_out_rows(classify):
    rng, decisive = np.random.default_rng(0), []
    for noise in np.linspace(0, 0.12, 40):
        codes = rng.integers(50, size=150)
        labels = np.where(rng.random(150) < noise, rng.integers(3, size=150), codes % 3)
        X, indicators = pd.DataFrame({"group": codes.astype(str)}), np.eye(3)[labels]
        decisive.append(left_out_share(codes, indicators) > 0.8)
        assert (thresholds(X, labels if classify else indicators) == (1,)) == decisive[-1]
    assert 5 < sum(decisive) < 35


def test_a_small_table_that_one_column_decides_is_learned():
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz") * 2)[:, None]
    is_vowel = np.isin(letters[:, 0], list("aeiou"))
    model = DecisionTreeClassifier().fit(letters, is_vowel)
    assert (model.get_n_leaves(), model.score(letters, is_vowel)) == (2, 1)


def test_few_categories_need_no_thresholds():
    assert thresholds(*groups(12, 5, 0)) == 1


def test_many_classes_count_as_indicators_too():
    X, y = groups(100, 20, 3)
    labels = np.unique(np.digitize(y, np.linspace(-6, 6, 40)), return_inverse=True)[1]
    expected = thresholds(X, np.eye(labels.max() + 1)[labels])
    assert thresholds(X, labels) == expected
    assert 10 < expected[0] < 200


@pytest.mark.parametrize(
    ("rows_each", "spread", "is_pooled"),
    [(9, 1, True), (10, 1, False), (3, 10, False), (199, 0, True), (200, 0, False)],
)
def test_categories_under_the_threshold_cannot_be_parted(rows_each, spread, is_pooled):
    X, y = groups(200, rows_each, spread)
    model = DecisionTreeRegressor(max_depth=1, categorical_features=[0])
    for table in (X, jnp.asarray(X.to_numpy(np.float32))):
        assert (model.fit(table, y).tree_.feature[0] != 0) == is_pooled
    assert model.set_params(min_samples_category=1).fit(X, y).tree_.feature[0] == 0
