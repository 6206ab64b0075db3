"""Cost-complexity pruning against enumeration, scikit-learn and rpart."""

from itertools import product

import numpy as np
import pytest
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from jaxtree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from tests.support.reference import CLASSIFICATION, REGRESSION, load_reference
from tests.support.tables import CONTINUOUS, MIXED, make_table

COSTS = {
    "entropy": lambda p: -(p * np.log2(p + (p == 0))).sum(-1),
    "gini": lambda p: 1 - (p**2).sum(-1),
    "error": lambda p: 1 - p.max(-1),
}


def leaf_costs(tree, cost):
    per_weight = tree.impurity if cost == "impurity" else COSTS[cost](tree.value).mean(-1)
    return per_weight * tree.weighted_n_node_samples / tree.weighted_n_node_samples[0]


def subtrees(tree, costs, node=0):
    """The cost and the number of leaves of every subtree."""
    below = [subtrees(tree, costs, child) for child in tree.children(node)]
    return [(costs[node], 1)] + [
        tuple(map(sum, zip(*choice, strict=True))) for choice in product(*below) if below
    ]


SMALL_TREES = {
    "binary": (DecisionTreeClassifier(max_depth=4), {"target": 3}),
    "weighted": (DecisionTreeClassifier(max_depth=4), {"target": 3, "weights": "fractional"}),
    "two outputs": (DecisionTreeClassifier(max_depth=4), {"target": 3, "outputs": 2}),
    "multiway": (ID3Classifier(max_depth=2), {"target": 3}),
    "fractional rows": (C45Classifier(max_depth=2, pruning=None), {"target": 3, "missing": 0.1}),
    "regression": (DecisionTreeRegressor(max_depth=4), {"target": "whole"}),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", SMALL_TREES)
def test_pruning_gives_the_smallest_of_the_best_of_all_subtrees(kind, seed):
    estimator, table = SMALL_TREES[kind]
    model = clone(estimator).fit(*make_table(seed, 80, MIXED, **table))
    for cost in ("impurity",) if kind == "regression" else ("impurity", *COSTS):
        costs, leaves = np.array(subtrees(model.tree_, leaf_costs(model.tree_, cost))).T
        breaks = model.pruning_path(cost).ccp_alphas[1:]
        for alpha in [*breaks, *(breaks * 0.999), *np.geomspace(1e-4, 1, 12)]:
            tree = model.prune("cost_complexity", ccp_alpha=alpha, ccp_cost=cost).tree_
            total = costs + alpha * leaves
            own = leaf_costs(tree, cost)[tree.feature < 0].sum() + alpha * tree.n_leaves
            assert own == pytest.approx(total.min(), abs=1e-12)
            if alpha > 1e-300:
                assert tree.n_leaves == leaves[total < total.min() + 1e-13].min()


@pytest.mark.parametrize("cost", ["impurity", "error"])
def test_each_alpha_of_the_path_gives_its_entry(cost):
    model = DecisionTreeClassifier().fit(*make_table(0, 300, MIXED, 3))
    path = model.pruning_path(cost)
    assert (np.diff(path.ccp_alphas) > 0).all()
    assert (path.ccp_alphas[0], path.n_leaves[0], path.n_leaves[-1]) == (0, model.get_n_leaves(), 1)
    for alpha, leaves, total in zip(path.ccp_alphas, path.n_leaves, path.costs, strict=True):
        tree = model.prune("cost_complexity", ccp_alpha=alpha, ccp_cost=cost).tree_
        assert tree.n_leaves == leaves
        assert leaf_costs(tree, cost)[tree.feature < 0].sum() == pytest.approx(total, abs=1e-12)


def test_zero_prunes_nothing_and_the_next_alpha_prunes_the_splits_that_save_nothing():
    X, y = [[0], [0], [1], [1], [1]], [0, 0, 0, 0, 1]
    model = DecisionTreeClassifier(ccp_cost="error").fit(X, y)
    path = model.pruning_path("error")
    assert model.get_n_leaves() == 2
    assert list(path.n_leaves) == [2, 1]
    assert 0 < path.ccp_alphas[1] < 1e-300


@pytest.mark.parametrize(
    ("name", "target", "options"),
    [
        ("DecisionTreeClassifier", 3, {"criterion": "gini"}),
        ("DecisionTreeClassifier", 3, {"criterion": "entropy"}),
        ("DecisionTreeRegressor", "real", {}),
    ],
)
def test_the_path_and_the_pruned_trees_are_scikit_learns(name, target, options):
    X, y, weights = make_table(1, 800, CONTINUOUS, target, weights="fractional", dtype=np.float32)
    # Under fractional weights, rounding makes scikit-learn split pure nodes.
    weights = np.ceil(3 * weights)
    options = options | {"min_samples_leaf": 15}
    ours = globals()[name](**options)
    theirs = getattr(sklearn.tree, name)(**options, random_state=0)
    path, expected = (each.cost_complexity_pruning_path(X, y, weights) for each in (ours, theirs))
    assert_allclose(path.ccp_alphas, expected.ccp_alphas, atol=1e-12)
    assert_allclose(path.impurities, expected.impurities)
    for alpha in path.ccp_alphas[1::9] * 1.001:
        for each in (ours, theirs):
            each.set_params(ccp_alpha=alpha).fit(X, y, weights)
        assert_array_equal(ours.apply(X), theirs.apply(X))


@pytest.mark.parametrize("name", sorted({*CLASSIFICATION, *REGRESSION} - {"labor"}))
def test_the_path_by_error_is_rparts_cp_table(name):
    X, y, facts = load_reference(name)
    complete = X.notna().all(axis=1).to_numpy()
    estimator = DecisionTreeRegressor if name in REGRESSION else DecisionTreeClassifier
    path = estimator(max_depth=4).fit(X[complete], y[complete]).pruning_path("error")
    table = facts["expected"]["rpart"]["depth4_cp_table"]
    cp, splits, error = (
        np.array([row[key] for row in table]) for key in ("cp", "nsplit", "rel_error")
    )
    if name == "credit_g":
        cp[0] = 0.16 / 3  # rpart's own figure, 0.051667, is not exact.

    # rpart never shows the splits that save nothing.
    shown = slice(None, 0 if path.ccp_alphas[1] < 1e-300 else None, -1)
    assert_array_equal(path.n_leaves[shown] - 1, splits)
    assert_allclose(path.costs[shown] / path.costs[-1], error, atol=1e-9)
    assert_allclose(path.ccp_alphas[shown] / path.costs[-1], cp, atol=1e-9)


@pytest.mark.parametrize(
    "estimator", [DecisionTreeClassifier(), ID3Classifier(), C45Classifier()], ids=type
)
def test_ccp_alpha_in_fit_equals_pruning_afterwards(estimator):
    X, y, _ = make_table(2, 300, MIXED, 3, missing=0.05)
    whole = clone(estimator).fit(X, y)
    pruned = whole.prune("cost_complexity", ccp_alpha=0.012, ccp_cost="entropy")
    assert 1 < pruned.get_n_leaves() < whole.get_n_leaves()
    assert_array_equal(clone(pruned).fit(X, y).apply(X), pruned.apply(X))


def test_an_outlier_does_not_hide_the_small_savings_beside_it():
    y = np.array([0, 0, 1, 1, 5, 5, 1e15])
    path = DecisionTreeRegressor().fit(np.arange(7)[:, None], y).pruning_path()
    assert_allclose(path.ccp_alphas[:3] * 7, [0, 1, 27])


@pytest.mark.slow
def test_every_pruning_works_at_depth_1499():
    X, y = np.arange(1500.0)[:, None], np.arange(1500) % 2
    model = DecisionTreeClassifier().fit(X, y)
    assert model.get_depth() == 1499
    assert model.pruning_path().n_leaves[-1] == 1
    assert model.prune("cost_complexity", ccp_alpha=0.1).get_depth() == 0
    assert model.prune("reduced_error", X_val=X, y_val=y).get_depth() == 1499
    assert model.prune("redundant").get_depth() == 1499
    assert model.prune("pessimistic").get_depth() < 1499


def test_a_tree_that_is_only_a_root_has_a_path_of_one_entry():
    path = DecisionTreeClassifier().fit([[0], [0]], [0, 1]).pruning_path()
    assert (list(path.ccp_alphas), list(path.n_leaves), list(path.costs)) == ([0], [1], [0.5])


def test_the_plot_shows_the_cost_or_the_cross_validated_score_by_leaves():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    model = DecisionTreeClassifier(pruning="cv").fit(*make_table(0, 200, MIXED, 3))
    path, scored = model.pruning_path(), model.cv_path_
    for each, heights in ((path, path.costs), (scored, scored.cv_score)):
        line = each.plot(figure.add_subplot()).lines[0]
        assert_array_equal(line.get_data(), (each.n_leaves, heights))
