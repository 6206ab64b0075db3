"""A case's tree is the one that its parameters ask for."""

from math import ceil
from unittest.mock import patch

import numpy as np
from sklearn.base import clone
from sklearn.utils.class_weight import compute_sample_weight

from jaxtree import C45Classifier
from tests.grow.lookahead.oracle import check_ordinary, leaves_strays, objective
from tests.support import plain_j48
from tests.support.brute_force import CLOSE, check_tree
from tests.support.median_search import Search
from tests.support.nested import assert_j48_tree

# The plain J48 takes a row at a time.
J48_ROWS = 250
# The search for medians tries every target in every branch of every split.
MEDIAN_ROWS = 40


def check_growth(case):
    """The unpruned tree is exact, and the fitted one is the right kind of part of it."""
    model = case.model
    if isinstance(model, C45Classifier):
        _check_c45(case)
        return
    if getattr(model, "splitter", None) == "lookahead":
        _check_lookahead(case)
        return
    whole = clone(model).set_params(pruning=None, ccp_alpha=0.0)
    if max_leaves := getattr(model, "max_leaf_nodes", None):
        limited = clone(whole).fit(case.X, case.y, case.weights)
        whole.set_params(max_leaf_nodes=None)
    whole.fit(case.X, case.y, case.weights)
    if getattr(model, "criterion", None) == "absolute_error":
        _check_medians(case, whole)
    else:
        check_tree(whole, case.X, case.y, case.weights)
    if max_leaves:
        _check_best_first(limited.tree_, whole.tree_, max_leaves)
    _nodes_in(whole.tree_, model.tree_)


def _nodes_in(whole, part):
    """Assert that `part` is `whole` less some subtrees, and give its nodes' numbers there."""
    nodes = np.zeros(part.node_count, int)
    for own in range(part.node_count):
        node = nodes[own]
        assert part.n_node_samples[own] == whole.n_node_samples[node]
        np.testing.assert_array_equal(part.value[own], whole.value[node])
        if part.feature[own] >= 0:
            assert part.feature[own] == whole.feature[node]
            assert part.categories(own) == whole.categories(node)
            np.testing.assert_array_equal(part.threshold[own], whole.threshold[node])
            nodes[part.children(own)] = whole.children(node)
    return nodes


def _check_best_first(limited, whole, max_leaves):
    """No split was passed over for one that gains less, and no room was left unused."""
    nodes, cost = _nodes_in(whole, limited), whole.weighted_n_node_samples * whole.impurity
    # Best-first growth reaches a split no sooner than the least gain on its path allows.
    priority = np.full(whole.node_count, np.inf)
    for node in np.flatnonzero(whole.feature >= 0):
        children = whole.children(node)
        priority[node] = priority[children] = min(priority[node], cost[node] - cost[children].sum())
    taken = nodes[limited.feature >= 0]
    waiting = [node for node in nodes[limited.feature < 0] if whole.feature[node] >= 0]
    assert limited.n_leaves <= max_leaves
    if waiting:
        assert priority[waiting].max() <= priority[taken].min(initial=np.inf) + CLOSE * cost[0]
        widest = max(len(whole.children(node)) for node in waiting)
        assert limited.n_leaves + widest - 1 > max_leaves


def _check_lookahead(case):
    """It keeps its limits, and is no worse than the greedy tree."""
    model, X, y = clone(case.model).set_params(pruning=None), case.X, case.y
    greedy = clone(model).set_params(splitter="best").fit(X, y, case.weights)
    weights = np.ones(len(y)) if case.weights is None else case.weights
    if class_weight := getattr(model, "class_weight", None):
        weights = weights * compute_sample_weight(class_weight, y)
    check_ordinary(model.fit(X, y, case.weights), X, y, weights)
    if not leaves_strays(greedy, X):
        assert objective(model, X, y, weights) <= objective(greedy, X, y, weights) + CLOSE


def _check_medians(case, whole):
    """Against a search that draws nothing, and knows only the limits on leaves and depth."""
    X, y = case.X[:MEDIAN_ROWS], case.y[:MEDIAN_ROWS]
    weights = None if case.weights is None else case.weights[:MEDIAN_ROWS]
    X = X.apply(lambda column: column if column.dtype.kind == "f" else _few_categories(column))
    model = clone(whole).set_params(
        splitter="best",
        max_features=None,
        min_impurity_decrease=0.0,
        min_samples_split=2,
        min_samples_leaf=ceil(whole.min_samples_leaf),
        min_samples_category=1,
    )
    Search(model.fit(X, y, weights), X, y, weights).check()


def _few_categories(column):
    """The search tries every subset."""
    column = column.astype("str")
    return column.where(column.isin(column.dropna().unique()[:4]))


def _check_c45(case):
    """Against the plain J48, which knows neither a limit on the depth nor rows without weight."""
    model, X, y = case.model, case.X, case.y
    weights = np.ones(len(y)) if case.weights is None else case.weights
    if len(y) > J48_ROWS or not weights.all():
        return
    pruning = "pessimistic" if model.pruning == "pessimistic" else None
    model = clone(model).set_params(
        pruning=pruning, ccp_alpha=0.0, max_depth=None, use_category_order=False
    )
    weights = weights * compute_sample_weight(model.class_weight, y)
    as_float64 = X.astype(dict.fromkeys(X.select_dtypes("number"), float))
    with patch.object(plain_j48, "M", model.min_samples_leaf):
        plain = plain_j48.PlainJ48(as_float64, y, weights).fit(bool(pruning), model.subtree_raising)
    assert_j48_tree(model.fit(X, y, case.weights), plain.nested())
