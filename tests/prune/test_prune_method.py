"""`prune`: the pessimistic and redundant methods, the copy that it returns, and its refusals."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import norm
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from jaxtree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from jaxtree._prune.pessimistic import charges
from tests.support.plain_j48 import added_errors
from tests.support.tables import MIXED, make_table

X, Y, _ = make_table(0, 300, MIXED, 3)


@pytest.mark.parametrize("weight", [0.2, 1, 1.2, 2, 6, 1000])
@pytest.mark.parametrize("wrong", [0, 0.01, 0.3, 0.6])
def test_a_leaf_is_charged_as_in_j48(weight, wrong):
    classes = weight * np.array([1 - wrong, wrong / 2, wrong / 2])
    errors = weight * wrong
    assert charges(classes, 0.25) == pytest.approx(errors + added_errors(weight, errors))


@pytest.mark.parametrize("confidence", [2**-10, 0.125, 0.5])
def test_the_charge_is_the_upper_confidence_limit(confidence):
    faultless, erring = charges(np.array([[20, 0], [15, 5]]), confidence) / 20
    assert (1 - faultless) ** 20 == pytest.approx(confidence)
    assert norm.cdf(5.5 / 20, erring, np.sqrt(erring * (1 - erring) / 20)) == pytest.approx(
        confidence
    )


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, ID3Classifier])
def test_pessimistic_pruning_equals_the_recursive_one(estimator):
    model = estimator().fit(X, Y)
    tree = model.tree_

    def charge_and_leaves(node):
        weight = tree.weighted_n_node_samples[node]
        errors = weight * (1 - tree.value[node].max())
        own = errors + added_errors(weight, errors)
        below = sum(map(charge_and_leaves, tree.children(node)), np.zeros(2))
        return below if 0 < below[0] < own - 0.1 else (own, 1)

    assert model.prune("pessimistic").get_n_leaves() == charge_and_leaves(0)[1] < tree.n_leaves


def test_a_lower_confidence_prunes_more():
    models = [C45Classifier(confidence=each).fit(X, Y) for each in (0.001, 0.1, 0.5)]
    assert models[0].get_n_leaves() < models[1].get_n_leaves() < models[2].get_n_leaves()


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, ID3Classifier])
def test_merging_redundant_subtrees_keeps_the_predictions_and_leaves_none(estimator):
    model = estimator(min_samples_leaf=8).fit(X, Y)
    merged = model.prune("redundant")
    tree, other_rows = merged.tree_, make_table(1, 300, MIXED, 3, missing=0.1).X
    assert tree.n_leaves < model.get_n_leaves()
    assert_array_equal(merged.predict(other_rows), model.predict(other_rows))

    def answers(node):
        if tree.feature[node] < 0:
            return {tree.value[node].argmax()}
        return set.union(*map(answers, tree.children(node)))

    assert all(len(answers(node)) > 1 for node in np.flatnonzero(tree.feature >= 0))


def test_regression_leaves_are_merged_only_if_their_values_are_equal():
    xor = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    stump, whole = (DecisionTreeRegressor(max_depth=depth).fit(*xor) for depth in (1, 2))
    assert (stump.get_n_leaves(), stump.prune("redundant").get_n_leaves()) == (2, 1)
    assert whole.prune("redundant").get_n_leaves() == 4


@pytest.mark.parametrize(
    ("estimator", "method", "arguments"),
    [
        (DecisionTreeClassifier(), "cost_complexity", {"ccp_alpha": 0.01, "ccp_cost": "error"}),
        (DecisionTreeClassifier(ccp_alpha=0.01), "cost_complexity", {"ccp_alpha": 0.001}),
        (DecisionTreeClassifier(pruning="cv"), "cost_complexity", {"ccp_alpha": 0.02}),
        (ID3Classifier(), "pessimistic", {"confidence": 0.1}),
        (C45Classifier(pruning=None), "pessimistic", {}),
    ],
)
def test_the_copys_parameters_refit_its_tree_and_the_original_is_untouched(
    estimator, method, arguments
):
    model = clone(estimator).fit(X, Y)
    before = model.predict_proba(X)
    pruned = model.prune(method, **arguments)
    assert_array_equal(clone(pruned).fit(X, Y).predict_proba(X), pruned.predict_proba(X))
    assert not hasattr(pruned, "ccp_alpha_")
    assert not hasattr(pruned, "cv_path_")
    assert model.get_params() == estimator.get_params()
    assert_array_equal(model.predict_proba(X), before)


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("weakest", {}, "method must be one of 'cost_complexity'"),
        ("cost_complexity", {}, "needs ccp_alpha"),
        ("cost_complexity", {"ccp_alpha": -1}, "ccp_alpha"),
        ("cost_complexity", {"ccp_alpha": np.nan}, "ccp_alpha"),
        ("cost_complexity", {"ccp_alpha": 1, "ccp_cost": "bits"}, "ccp_cost"),
        ("reduced_error", {}, "needs X_val and y_val"),
        ("reduced_error", {"X_val": X, "y_val": Y, "ties": "toss"}, "ties must be"),
        ("pessimistic", {"confidence": 1}, "confidence"),
        ("redundant", {"confidence": 0.1}, "does not take confidence"),
    ],
)
def test_bad_arguments_are_refused_by_name(method, arguments, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier(max_depth=2).fit(X, Y).prune(method, **arguments)


def test_what_counts_classes_is_refused_for_regression():
    model = DecisionTreeRegressor(max_depth=2).fit(X, Y)
    with pytest.raises(ValueError, match="needs a classifier"):
        model.prune("pessimistic")
    with pytest.raises(ValueError, match="ccp_cost='gini' does not apply"):
        model.pruning_path("gini")


def test_a_regressor_takes_the_squared_error_as_its_error():
    whole = DecisionTreeRegressor().fit(X, Y)
    expected = whole.prune("cost_complexity", ccp_alpha=0.01)
    pruned = whole.prune("cost_complexity", ccp_alpha=0.01, ccp_cost="error")
    assert 1 < pruned.get_n_leaves() < whole.get_n_leaves()
    for model in (pruned, clone(pruned).fit(X, Y)):
        assert_array_equal(model.predict(X), expected.predict(X))
    with pytest.raises(ValueError, match="does not apply to a regression tree grown by poisson"):
        DecisionTreeRegressor(criterion="poisson", ccp_cost="error").fit(X, Y)


def test_an_unfitted_estimator_cannot_be_pruned():
    with pytest.raises(NotFittedError):
        DecisionTreeClassifier().prune("redundant")


def test_a_held_out_share_that_leaves_no_rows_is_refused():
    with pytest.raises(ValueError, match="leaves no row to train on"):
        DecisionTreeClassifier(pruning="pre", validation_fraction=0.9).fit([[0], [1]], [0, 1])
