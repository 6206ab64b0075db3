"""`misclassification_cost`: weighted splits, real rates, and decisions by expected cost."""

import pickle
from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold

from jaxtree import DecisionTreeClassifier, load
from tests.edit.tables import loans
from tests.support.databases import connect

MATRIX = np.array([[0, 1, 6], [2.5, 0, 0.5], [1, 7, 0]])


def three_classes(n=400, seed=0):
    draw = np.random.default_rng(seed)
    X = draw.normal(size=(n, 3)).astype(np.float32)
    return X, (X + 1.5 * draw.normal(size=X.shape)).argmax(1), draw.uniform(0.5, 2, n)


def fitted(X, y, weight=None, **parameters):
    return DecisionTreeClassifier(misclassification_cost=MATRIX, **parameters).fit(X, y, weight)


def cost(model, X, y, weight=None):
    return np.average(MATRIX[y, model.predict(X)], weights=weight)


def test_splits_are_those_of_scikit_learn_with_the_row_sums_as_class_weights():
    X, y, weight = three_classes()
    limits = {"max_depth": 3, "min_samples_leaf": 20}
    theirs = sklearn.tree.DecisionTreeClassifier(class_weight=dict(enumerate(MATRIX.sum(1))))
    theirs.set_params(**limits).fit(X, y, weight)
    model = fitted(X, y, weight, **limits)
    assert_array_equal(model.apply(X), theirs.apply(X))
    assert_allclose(model.feature_importances_, theirs.feature_importances_)


@pytest.mark.parametrize(
    "parameters", [{}, {"splitter": "lookahead"}, {"pruning": "cv"}, {"max_leaf_nodes": 6}]
)
@pytest.mark.parametrize("weighted", [False, True])
def test_rates_are_real_and_the_class_is_the_cheapest(parameters, weighted):
    X, y, weight = three_classes()
    model = fitted(X, y, weight if weighted else None, max_depth=4, **parameters)
    by_class = pd.crosstab(model.apply(X), y, weight if weighted else weight * 0 + 1, aggfunc="sum")
    rates = by_class.fillna(0).div(by_class.sum(axis=1), axis=0).loc[model.apply(X)].to_numpy()
    assert_allclose(model.predict_proba(X), rates, atol=1e-12)
    assert_array_equal(model.predict(X), (rates @ MATRIX).argmin(1))
    assert (model.predict(X) != rates.argmax(1)).any()
    assert ("weighted" in model.to_text()) == weighted


def test_a_dict_a_matrix_and_a_labelled_frame_are_the_same_costs():
    X, y, _ = loans()
    frame = pd.DataFrame([[0, 1], [3, 0]], ["good", "bad"], ["good", "bad"])
    models = (
        DecisionTreeClassifier(misclassification_cost=costs, max_depth=3).fit(X, y)
        for costs in ({"bad": 3}, [[0, 3], [1, 0]], frame)
    )
    assert len({model.to_text() for model in models}) == 1


def test_equal_expected_costs_go_to_the_first_class_in_spite_of_rounding():
    for n_first in range(1, 12):
        model = DecisionTreeClassifier(misclassification_cost={0: 7, 1: n_first})
        y = [0] * n_first + [1] * 7
        assert model.fit([[0]] * len(y), y).predict([[0]]) == [0]


def test_what_a_split_never_saw_takes_the_branch_with_more_real_rows():
    for column in ([0.0, 0, 0, 1], ["a", "a", "a", "b"]):
        model = DecisionTreeClassifier(misclassification_cost={1: 10})
        model.fit(pd.DataFrame({"x": column}), [0, 0, 0, 1])
        assert model.predict(pd.DataFrame({"x": [None]})) == [0]


def test_monotonic_constraints_hold_under_costs():
    X, y, _ = three_classes()
    model = DecisionTreeClassifier(misclassification_cost={True: 4}, monotonic_cst=[1, 0, 0])
    model.set_params(max_depth=5).fit(X, y == 0)
    assert "constrained" in model.to_text()
    shares = [model.predict_proba(X * [0, 1, 1] + [x, 0, 0])[:, 1] for x in np.linspace(-3, 3, 30)]
    assert np.diff(shares, axis=0).min() >= -1e-15


def test_the_pruning_path_holds_the_subtrees_of_least_expected_cost():
    X, y, weight = three_classes()
    model = fitted(X, y, weight, max_depth=4)
    path = model.pruning_path()
    subtrees = [model.prune("cost_complexity", ccp_alpha=alpha) for alpha in path.ccp_alphas]
    assert len(subtrees) > 3
    assert_allclose(path.costs, [cost(subtree, X, y, weight) for subtree in subtrees])
    refitted = fitted(X, y, weight, max_depth=4, ccp_alpha=path.ccp_alphas[3])
    assert refitted.to_text() == subtrees[3].to_text()


def test_cross_validation_scores_the_held_out_cost():
    X, y, weight = three_classes()

    def scorer(model, X, y, sample_weight):
        return -cost(model, X, y, sample_weight)

    ours, plain = (
        fitted(X, y, weight, max_depth=4, pruning="cv", cv=KFold(3), scoring=scoring)
        for scoring in (None, scorer)
    )
    assert_allclose(ours.cv_path_.cv_score, plain.cv_path_.cv_score)
    assert ours.to_text() == plain.to_text()


def test_reduced_error_pruning_gives_the_least_validation_cost_of_any_subtree():
    (X, y, _), (X_val, y_val, _) = three_classes(), three_classes(seed=1)
    model = fitted(X, y, max_depth=5)
    tree, visits = model.tree_, model.decision_path(X_val).toarray()
    least = (visits * MATRIX[y_val][:, (tree.value[:, 0] @ MATRIX).argmin(1)]).sum(0)
    for node in np.flatnonzero(tree.feature >= 0)[::-1]:
        least[node] = min(least[node], least[tree.children(node)].sum())
    pruned = model.prune("reduced_error", X_val=X_val, y_val=y_val)
    assert cost(pruned, X_val, y_val) == pytest.approx(least[0] / len(y_val))


@pytest.mark.parametrize("pruning", ["pre", "reduced_error", "pessimistic", "cv"])
def test_costs_keep_a_split_for_a_class_that_is_nowhere_the_majority(pruning):
    X, y = [[0]] * 200 + [[1]] * 200, [0] * 200 + [0, 0, 0, 1] * 50
    for costs, leaves in (({1: 1}, 1), ({1: 5}, 2), ({1: 5e-6, 0: 1e-6}, 2)):
        model = DecisionTreeClassifier(misclassification_cost=costs, pruning=pruning).fit(X, y)
        assert model.get_n_leaves() == leaves


@pytest.mark.parametrize("pruning", ["pre", "reduced_error", "pessimistic"])
def test_equal_costs_prune_as_no_costs_do(pruning):
    X, y, _ = three_classes()
    plain, costed = (
        DecisionTreeClassifier(misclassification_cost=costs, pruning=pruning).fit(X, y)
        for costs in (None, 2 * (1 - np.eye(3)))
    )
    assert costed.to_text() == plain.to_text()


@pytest.mark.parametrize("edited", [False, True])
def test_every_export_follows_the_costs(edited, tmp_path):
    X, y, _ = three_classes()
    X = pd.DataFrame(X.astype(float), columns=list("abc"))
    model = fitted(X, y, max_depth=3)
    model = model.edit(X, y).split(0, "a", 0.25).model() if edited else model
    cheapest, nodes = (model.predict_proba(X) @ MATRIX).argmin(1), model.apply(X)
    assert (cheapest != model.predict_proba(X).argmax(1)).any()

    lines = model.to_text().splitlines()
    assert_array_equal([int(lines[node].split(": ")[1][0]) for node in nodes], cheapest)
    by_rule = {rule.node: rule.prediction for rule in model.rules()}
    assert_array_equal([by_rule[node] for node in nodes], cheapest)
    assert all(lines[n].split(": ")[1].split(" [")[0] in model.to_dot() for n in set(nodes))
    with connect("sqlite") as database:
        database.load(X)
        assert_array_equal(database.evaluate(model), cheapest)
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    assert_array_equal(session.run(None, {name: X[name].to_numpy() for name in X})[0], cheapest)
    assert_array_equal(model.to_jax().predict(model.encode(X)), cheapest)
    model.save(tmp_path / "model")
    for twin in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(twin.predict(X), cheapest)
        assert_array_equal(twin.misclassification_cost, MATRIX)
    assert_array_equal(model.prune("redundant").predict(X), cheapest)
    with pytest.raises(ValueError, match="to_sklearn cannot follow misclassification_cost"):
        model.to_sklearn()


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        ({"Bad": 3}, r"lists \['Bad'\], which y does not have"),
        ({"bad": -1}, "not negative"),
        ({"bad": {"good": 3}}, "one number for a class"),
        ({"bad": 0}, "getting 'bad' wrong costs nothing"),
        ([3, 1], "a matrix of numbers"),
        ("balanced", "a matrix of numbers"),
        ([[0, np.inf], [1, 0]], "finite"),
        ([[1, 3], [1, 0]], "zeros on its diagonal"),
        (pd.DataFrame([[0, 3], [1, 0]]), "must be labelled"),
    ],
)
def test_bad_costs_are_refused(costs, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier(misclassification_cost=costs).fit([[0], [1]], ["bad", "good"])


def test_costs_refuse_class_weight_and_several_outputs():
    model = DecisionTreeClassifier(misclassification_cost={1: 2})
    with pytest.raises(ValueError, match="several outputs"):
        model.fit([[0], [1]], [[0, 1], [1, 0]])
    with pytest.raises(ValueError, match="cannot go with class_weight"):
        model.set_params(class_weight="balanced").fit([[0], [1]], [0, 1])


@pytest.mark.parametrize(
    "damage",
    [
        {"_costs": MATRIX[:2]},
        {"_costs": -MATRIX},
        {"_costs": MATRIX + 1},
        {"_costs": MATRIX * [[0], [1], [1]]},
        {"_isotonic_signs": np.array([1])},
        {"_isotonic_signs": np.array([1, 0, 0])},
    ],
)
def test_a_file_with_impossible_costs_or_signs_is_refused(damage, tmp_path):
    model = fitted(*three_classes(), max_depth=1)
    model.tree_ = replace(model.tree_, **damage)
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match=r"damaged: .*(cost|signs)"):
        load(tmp_path / "model")
