"""`pruning="cv"` and `"cv_1se"` against a fit, a pruning and a score for every fold and alpha."""

import jax.numpy as jnp
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import sem
from sklearn.base import clone, is_classifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split

from examples.flights import load_flights
from jaxtree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from jaxtree._estimators.fitting import plan
from jaxtree._prune import held_out
from jaxtree._prune.cross_validation import compare_sizes
from tests.support.tables import CONTINUOUS, MIXED, make_table

CASES = {
    "binary": (DecisionTreeClassifier(), {"target": 3, "missing": 0.05}),
    "by error": (DecisionTreeClassifier(ccp_cost="error"), {"target": 3, "weights": "fractional"}),
    "two outputs": (DecisionTreeClassifier(), {"target": 3, "outputs": 2}),
    "rows that stop": (ID3Classifier(), {"target": 3}),
    "rows that blend": (C45Classifier(pruning=None), {"target": 3, "missing": 0.2}),
    "regression": (DecisionTreeRegressor(max_depth=5), {"target": "real", "weights": "whole"}),
}


def squared_errors(model, X, y):
    if not is_classifier(model):
        return (model.predict(X) - y) ** 2
    errors = np.array(model.predict_proba(X)) - np.eye(3)[y.T]
    return (errors**2).sum(-1).reshape(-1, len(y)).mean(0)


@pytest.mark.parametrize("kind", CASES)
def test_the_scores_are_those_of_each_folds_tree_at_each_alpha(kind, monkeypatch):
    monkeypatch.setattr(held_out, "VISIT_CELLS", 2000)
    estimator, table = CASES[kind]
    X, y, weights = make_table(0, 150, MIXED, **table)
    weights = np.ones(len(y)) if weights is None else weights
    cv = KFold(3, shuffle=True, random_state=0)
    path = clone(estimator).set_params(pruning="cv", cv=cv).fit(X, y, weights).cv_path_

    middles = [*(np.sqrt(path.ccp_alphas[:-1]) * np.sqrt(path.ccp_alphas[1:])), 1e9]
    scores = []
    for _, test in cv.split(X):
        held = np.isin(np.arange(len(y)), test)
        fold = clone(estimator).fit(X, y, weights * ~held)
        models = [
            fold.prune("cost_complexity", ccp_alpha=a, ccp_cost=fold.ccp_cost) for a in middles
        ]
        errors = [squared_errors(model, X[held], y[held]) for model in models]
        scores.append(-np.average(errors, axis=1, weights=weights[held]))
    assert_allclose(path.cv_score, np.mean(scores, axis=0))
    differences = scores - np.array(scores)[:, [path.chosen]]
    assert_allclose(path.cv_std_error, sem(differences), atol=1e-12)


def test_cv_takes_the_best_score_and_cv_1se_the_smallest_tree_within_its_error():
    X, y, _ = make_table(0, 1000, CONTINUOUS, "real")
    best, small = (DecisionTreeRegressor(pruning=each).fit(X, y) for each in ("cv", "cv_1se"))
    path = best.cv_path_
    top = path.cv_score.argmax()
    within = path.cv_score >= path.cv_score[top] - path.cv_std_error
    assert (best.ccp_alpha_, best.get_n_leaves()) == (path.ccp_alphas[top], path.n_leaves[top])
    assert small.get_n_leaves() == path.n_leaves[within].min() < best.get_n_leaves()
    for model in (best, small):
        assert path.n_leaves[model.cv_path_.chosen] == model.get_n_leaves()
        refit = DecisionTreeRegressor(ccp_alpha=model.ccp_alpha_).fit(X, y)
        assert_array_equal(model.predict(X), refit.predict(X))


def test_noise_that_a_fold_gives_to_every_size_changes_no_choice():
    scores = np.array([[-3, 0, -0.5, -2], [-2, 0, 0.25, -2.5], [-3, 0, 0.125, -2]])
    for each in (scores, scores + np.array([[100], [-70], [5]])):
        assert compare_sizes(each)[2:] == (1, 2)


@pytest.mark.parametrize("n_folds", [2, 3, 5, 7, 10])
def test_a_size_that_loses_in_one_fold_alone_is_within_its_error(n_folds):
    for loss in np.linspace(0.01, 1, 30):
        scores = np.full((n_folds, 2), -0.3)
        scores[0, 1] -= loss
        assert compare_sizes(scores)[2:] == (0, 1)


def test_a_size_without_a_finite_score_is_never_chosen():
    scores = np.array([[1.0, 2.0, np.nan, -np.inf], [1.0, 2.0, 2.0, 2.0]])
    assert compare_sizes(scores)[2:] == (1, 1)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_pure_noise_leaves_the_root_nine_times_in_ten(kind):
    leaves = []
    for rng in map(np.random.default_rng, range(40)):
        y = rng.integers(2, size=200) if kind is DecisionTreeClassifier else rng.normal(size=200)
        leaves.append(kind(pruning="cv_1se").fit(rng.random((200, 4)), y).get_n_leaves())
    assert leaves.count(1) >= 36


def test_one_tree_per_fold_and_one_on_all_rows_are_grown_together(monkeypatch):
    sizes, grow_together = [], plan.grow_together

    def counting(*arguments, **options):
        trees = grow_together(*arguments, **options)
        sizes.append([tree.n_node_samples[0] for tree in trees])
        return trees

    monkeypatch.setattr(plan, "grow_together", counting)
    DecisionTreeClassifier(pruning="cv").fit(*make_table(0, 200, MIXED, 3))
    assert sizes == [[200] + [160] * 5]


def test_a_number_of_folds_means_shuffled_stratified_folds():
    X, y, _ = make_table(0, 200, MIXED, 3)
    splitter = StratifiedKFold(4, shuffle=True, random_state=0)
    scores = [
        DecisionTreeClassifier(pruning="cv", cv=cv).fit(X, y).cv_path_.cv_score
        for cv in (4, splitter, list(splitter.split(X, y)))
    ]
    assert_array_equal(scores[0], scores[1])
    assert_array_equal(scores[0], scores[2])


@pytest.mark.parametrize(
    ("estimator", "target", "scoring"),
    [
        (DecisionTreeClassifier, 2, "neg_brier_score"),
        (DecisionTreeClassifier, 3, "neg_brier_score"),
        (DecisionTreeRegressor, "real", "neg_mean_squared_error"),
    ],
)
def test_the_default_score_equals_scikit_learns_scorer(estimator, target, scoring):
    table = make_table(0, 200, CONTINUOUS, target, weights="fractional")
    default, scored = (
        estimator(pruning="cv", cv=3, max_depth=4, scoring=each).fit(*table).cv_path_
        for each in (None, scoring)
    )
    assert_allclose(default.cv_score, scored.cv_score)
    assert scored.scoring == scoring
    assert default.scoring.lower().replace("negative", "neg").replace(" ", "_") == scoring


def test_a_scorer_is_tried_on_at_most_50_sizes_from_the_whole_tree_to_the_root():
    X, y, _ = make_table(0, 400, CONTINUOUS, "real")
    calls = []

    def near_seven_leaves(model, X, y):
        calls.append(len(y))
        return -abs(model.get_n_leaves() - 7)

    model = DecisionTreeRegressor(pruning="cv", cv=2, scoring=near_seven_leaves).fit(X, y)
    leaves = model.cv_path_.n_leaves
    assert (len(set(leaves)), leaves[0], leaves[-1]) == (50, 400, 1)
    assert len(calls) <= 100
    assert set(calls) == {200}
    score = model.cv_path_.cv_score
    assert model.get_n_leaves() == leaves[score == score.max()].min() < 20


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        jnp.asarray,
        sparse.coo_matrix,
        pl.DataFrame,
        lambda X: pa.table(list(X.T), list("abcde")),
    ],
    ids=["list", "jax", "sparse", "polars", "arrow"],
)
def test_a_scorer_works_on_every_kind_of_table(convert):
    X, y, _ = make_table(0, 100, CONTINUOUS, 2, dtype=np.float32)
    model = DecisionTreeClassifier(pruning="cv", cv=2, max_depth=3, scoring="accuracy")
    expected = clone(model).fit(X, y).cv_path_.cv_score
    assert_array_equal(model.fit(convert(X), y).cv_path_.cv_score, expected)


@pytest.mark.parametrize("pruning", ["cv", "cv_1se"])
def test_a_rare_class_that_is_nowhere_the_majority_keeps_a_useful_tree(pruning):
    rng = np.random.default_rng(0)
    X = rng.random((10_000, 5))
    y = rng.random(10_000) < np.where(X[:, 0] > 0.85, 0.15, 0.01)
    model = DecisionTreeClassifier(pruning=pruning).fit(X[:7000], y[:7000])
    assert 1 < model.get_n_leaves() < 10
    assert roc_auc_score(y[7000:], model.predict_proba(X[7000:])[:, 1]) > 0.75


@pytest.mark.slow
def test_flights_over_two_hours_late_keep_a_useful_tree():
    X, y = load_flights(minutes=120)
    # Leave out those that never arrived, which count as late under any limit.
    arrived = ~load_flights(minutes=np.inf)[1]
    X, X_test, y, y_test = train_test_split(X[arrived], y[arrived], random_state=0)
    assert y.mean() == pytest.approx(0.03, abs=0.003)
    model = DecisionTreeClassifier(pruning="cv_1se", max_depth=12, min_samples_category=100)
    assert model.fit(X, y).get_n_leaves() > 10
    assert roc_auc_score(y_test, model.predict_proba(X_test)[:, 1]) > 0.7


def test_a_class_with_fewer_rows_than_folds_is_no_obstacle():
    y = np.array([0] * 15 + [1] * 14 + [2])
    model = DecisionTreeClassifier(pruning="cv_1se").fit(np.arange(30)[:, None], y)
    assert_array_equal(model.predict([[0], [20]]), [0, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 11}, "cv=11"),
        ({"cv": []}, "no splits"),
        ({"cv": [(range(10), [])]}, "both of its sides"),
        ({"cv": [([0, 1], [99])]}, "does not index the rows"),
        ({"ccp_alpha": 0.1}, "chooses ccp_alpha itself"),
        ({"scoring": "acuracy"}, "acuracy"),
        ({"scoring": lambda model, X, y: np.nan}, "finite score"),
    ],
)
def test_options_that_cannot_be_cross_validated_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier(pruning="cv", **options).fit(np.arange(10)[:, None], [0, 1] * 5)
