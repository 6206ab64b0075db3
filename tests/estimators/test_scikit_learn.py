"""The estimators stand in for scikit-learn's trees, and work inside its tools."""

import inspect

import jax
import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import tree as peers
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from jaxtree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier

CLASSIFIERS = [DecisionTreeClassifier, ID3Classifier, C45Classifier]

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 4)).astype(np.float32)
VALUES = 2 * X[:, 0] + X[:, 1] + rng.normal(size=300) / 2
Y = (VALUES > 0).astype(int)
# With fractional weights and leaves of some size, no two splits tie.
WEIGHT = rng.uniform(0.5, 2, 300)
UNTIED = {"max_depth": 2, "min_samples_leaf": 0.05}
EXPECTED_FAILURES = {
    ID3Classifier: {
        "check_class_weight_classifiers": "Weights cannot change a pure leaf, and the check keeps "
        "leaves impure only through min_weight_fraction_leaf, which ID3 does not take."
    }
}


@pytest.mark.slow
@parametrize_with_checks(
    [DecisionTreeClassifier(), DecisionTreeRegressor(), ID3Classifier(), C45Classifier()],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES.get(type(estimator), {}),
    xfail_strict=True,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_parameters_defaults_and_public_names_cover_scikit_learns(kind):
    model, peer = kind().fit(X, Y), getattr(peers, kind.__name__)().fit(X, Y)
    expected = peer.get_params() | {"categorical_features": "from_dtype"}
    assert expected.items() <= model.get_params().items()
    # scikit-learn's regressor stores a class_weight that it does not take.
    names = {name for name in dir(peer) if not name.startswith("_") and hasattr(peer, name)}
    assert {name for name in names if not hasattr(model, name)} <= {"class_weight"}
    for method in ("fit", "predict", "apply", "decision_path"):
        theirs = list(inspect.signature(getattr(peer, method)).parameters)
        assert list(inspect.signature(getattr(model, method)).parameters)[: len(theirs)] == theirs


@pytest.mark.parametrize(
    ("kind", "y", "parameters"),
    [
        (DecisionTreeClassifier, Y, {"criterion": "log_loss", "class_weight": {0: 3}}),
        (DecisionTreeClassifier, np.c_[Y, np.digitize(VALUES, [-1, 2])], {}),
        (DecisionTreeRegressor, VALUES, {"min_samples_split": 0.5}),
        (DecisionTreeRegressor, VALUES[:, None], {}),
        (DecisionTreeRegressor, np.c_[VALUES, X[:, 2]], {}),
    ],
)
def test_methods_and_attributes_give_scikit_learns_results(kind, y, parameters):
    model = kind(**UNTIED, **parameters).fit(X, y, WEIGHT)
    peer = getattr(peers, kind.__name__)(**UNTIED, **parameters).fit(X, y, WEIGHT)
    assert_allclose(model.predict(X), peer.predict(X), strict=True)
    assert_array_equal(model.apply(X), peer.apply(X), strict=True)
    assert (model.decision_path(X) != peer.decision_path(X)).nnz == 0
    assert (model.get_depth(), model.get_n_leaves()) == (peer.get_depth(), peer.get_n_leaves())
    assert_allclose(model.feature_importances_, peer.feature_importances_)
    path, expected = (each.cost_complexity_pruning_path(X, y, WEIGHT) for each in (model, peer))
    assert_allclose(path.ccp_alphas, expected.ccp_alphas)
    assert_allclose(path.impurities, expected.impurities)
    if kind is DecisionTreeClassifier:
        np.testing.assert_equal(model.classes_, peer.classes_)
        assert_array_equal(model.n_classes_, peer.n_classes_, strict=True)
        with np.errstate(divide="ignore"):
            logs = peer.predict_log_proba(X)
        assert_allclose(np.hstack(model.predict_log_proba(X)), np.hstack(logs))


@pytest.mark.parametrize("max_features", [None, "sqrt", "log2", 0.01, 0.6, 1.0, 3, 9])
def test_max_features_counts_columns_as_scikit_learn_does(max_features):
    model, peer = (
        kind(max_features=max_features, max_depth=1).fit(X, Y)
        for kind in (DecisionTreeClassifier, peers.DecisionTreeClassifier)
    )
    assert model.max_features_ == peer.max_features_


def test_random_state_decides_the_columns_drawn_and_none_acts_as_zero():
    def features(seed):
        model = DecisionTreeClassifier(max_features=1, max_depth=4, random_state=seed)
        return model.fit(X, Y).tree_.feature.tolist()

    assert features(None) == features(0) == features(np.random.RandomState(0)) != features(1)


@pytest.mark.parametrize("wrap", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_input_gives_the_tree_of_dense_input(wrap):
    dense = X.clip(0)
    model, expected = (DecisionTreeClassifier().fit(each, Y) for each in (wrap(dense), dense))
    assert_array_equal(model.tree_.threshold, expected.tree_.threshold)
    assert_array_equal(model.apply(wrap(dense)), expected.apply(dense))


def test_boosting_gives_the_ensemble_that_it_gives_with_scikit_learns_tree():
    model, peer = (
        AdaBoostClassifier(kind(max_depth=1), n_estimators=10).fit(X, Y, WEIGHT)
        for kind in (DecisionTreeClassifier, peers.DecisionTreeClassifier)
    )
    assert_allclose(model.decision_function(X), peer.decision_function(X))


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: make_pipeline(StandardScaler(), model),
        lambda model: BaggingClassifier(model, n_estimators=3, random_state=0),
        lambda model: AdaBoostClassifier(model, n_estimators=3),
        lambda model: CalibratedClassifierCV(model, cv=2),
    ],
    ids=["pipeline", "bagging", "boosting", "calibration"],
)
def test_meta_estimators_learn_with_each_classifier(kind, wrap):
    assert cross_val_score(wrap(kind(max_depth=3)), X, Y, cv=2).mean() > 0.8


def test_inspection_finds_the_category_column_that_matters():
    table = pd.DataFrame({"noise": X[:, 3], "word": np.array(["no", "yes"])[Y]})
    model = DecisionTreeClassifier().fit(table, Y)
    noise, word = permutation_importance(model, table, Y, random_state=0).importances_mean
    assert noise == 0
    assert word == pytest.approx(0.5, abs=0.1)
    dependence = partial_dependence(model, table, ["word"], categorical_features=["word"])
    assert_array_equal(dependence.average, [[0, 1]])


def test_a_pipeline_routes_weights_to_the_tree():
    with sklearn.config_context(enable_metadata_routing=True):
        model = DecisionTreeClassifier(max_depth=1).set_fit_request(sample_weight=True)
        make_pipeline(model).fit(X, Y, sample_weight=WEIGHT)
    assert model.tree_.weighted_n_node_samples[0] == pytest.approx(WEIGHT.sum())


@pytest.mark.slow
def test_a_search_in_two_processes_equals_one_in_series():
    model = DecisionTreeClassifier(device=jax.devices()[0])
    scores = [
        GridSearchCV(model, {"max_depth": [1, 3]}, cv=2, n_jobs=n_jobs, error_score="raise")
        .fit(X, Y)
        .cv_results_["mean_test_score"]
        for n_jobs in (None, 2)
    ]
    assert_array_equal(*scores)


@pytest.mark.parametrize("kind", [*CLASSIFIERS, DecisionTreeRegressor])
def test_joblib_keeps_the_tree_and_clone_drops_it(kind, tmp_path):
    model = kind(max_depth=3, device=jax.devices()[0]).fit(X, Y)
    joblib.dump(model, tmp_path / "model.joblib")
    assert_array_equal(joblib.load(tmp_path / "model.joblib").predict(X), model.predict(X))
    assert clone(model).get_params() == model.get_params()
    assert not hasattr(clone(model), "tree_")
