"""What a searched tree is measured against, from the rows alone."""

from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import xlogy
from sklearn.base import is_classifier


def leaf_cost(y, weights, cost):
    """Weight × cost, averaged over the outputs."""
    return np.mean([_output_cost(own, weights, cost) for own in y.reshape(len(y), -1).T])


def _output_cost(y, weights, cost):
    if cost == "squared_error":
        return weights @ (y - np.average(y, weights=weights)) ** 2
    if cost == "poisson":
        return weights @ xlogy(y, y / np.average(y, weights=weights))
    shares = np.bincount(y, weights) / weights.sum()
    per_weight = {
        "error": 1 - shares.max(),
        "gini": 1 - shares @ shares,
        "entropy": -xlogy(shares, shares).sum() / np.log(2),
    }
    return weights.sum() * per_weight[cost]


def cost_name(model):
    is_own = model.ccp_cost == "impurity" or not is_classifier(model)
    return model.criterion if is_own else model.ccp_cost


def objective(model, X, y, weights=None):
    weights = np.ones(len(y)) if weights is None else weights
    leaf = np.where(weights > 0, model.apply(X), -1)
    members = [leaf == one for one in np.unique(leaf[leaf >= 0])]
    cost = sum(leaf_cost(y[own], weights[own], cost_name(model)) for own in members)
    return cost / weights.sum() + model.ccp_alpha * model.get_n_leaves()


def least_objective(model, X, y, weights=None):
    """Of all trees within the model's limits on depth, leaves and rows in a leaf."""
    weights = np.ones(len(y)) if weights is None else weights
    tests = [
        (left, column.isna().to_numpy() & pd.api.types.is_numeric_dtype(column))
        for _, column in pd.DataFrame(X).items()
        for left in _tests(column)
    ]

    @cache
    def least(members, depth, leaves):
        rows = np.frombuffer(members, bool)
        cost = leaf_cost(y[rows], weights[rows], cost_name(model)) / weights.sum()
        best = cost + model.ccp_alpha
        if depth == 0 or leaves == 1:
            return best
        most = min(leaves - 1, 2 ** (depth - 1))
        for test, missing in tests:
            left, right = rows & test, rows & ~test
            if min(left.sum(), right.sum()) < model.min_samples_leaf:
                continue
            if has_strays(missing[left]) or has_strays(missing[right]):
                continue
            for own in range(min(leaves - most, most), most + 1):
                sides = (left, own), (right, min(leaves - own, most))
                best = min(best, sum(least(side.tobytes(), depth - 1, n) for side, n in sides))
        return best

    depth = model.max_depth or model.max_leaf_nodes - 1
    return least((weights > 0).tobytes(), depth, model.max_leaf_nodes or 2**depth)


def has_strays(missing):
    """Whether one side of a split has a handful of known values among its missing ones."""
    known = (~missing).sum()
    return 0 < known < 10 and missing.sum() >= max(3 * known, 10)


def leaves_strays(model, X):
    tree, frame = model.tree_, pd.DataFrame(X)
    reaches = model.decision_path(X).toarray().astype(bool).T
    return any(
        has_strays(frame.iloc[reaches[child], tree.feature[node]].isna().to_numpy())
        for node in np.flatnonzero((tree.feature >= 0) & np.isfinite(tree.threshold))
        for child in tree.children(node)
    )


def _tests(column):
    """The rows that each possible test of the column sends left."""
    if not pd.api.types.is_numeric_dtype(column):
        codes = pd.factorize(column)[0]
        present = np.unique(codes)
        subsets = (own for n in range(1, len(present)) for own in combinations(present[1:], n))
        return [np.isin(codes, subset) for subset in subsets]
    values = column.to_numpy()
    below = [values <= low for low in np.unique(values[~np.isnan(values)])]
    return below + [left | np.isnan(values) for left in below if np.isnan(values).any()]


def check_ordinary(model, X, y, weights=None):
    """Assert that the nodes describe their rows and keep the limits, and that cuts lie midway.

    No split leaves a handful of values with the missing, or saves nothing.
    """
    tree, frame = model.tree_, pd.DataFrame(X)
    weights = np.ones(len(y)) if weights is None else weights
    reaches = model.decision_path(X).toarray().astype(bool).T & (weights > 0)
    np.testing.assert_array_equal(tree.n_node_samples, reaches.sum(1))
    np.testing.assert_allclose(tree.weighted_n_node_samples, reaches @ weights)
    costs = [leaf_cost(y[rows], weights[rows], model.criterion) for rows in reaches]
    np.testing.assert_allclose(tree.impurity, costs / (reaches @ weights), atol=1e-9)

    assert not leaves_strays(model, X)
    assert tree.max_depth <= (model.max_depth or np.inf)
    assert tree.n_leaves <= (model.max_leaf_nodes or np.inf)
    assert tree.n_node_samples.min() >= model.min_samples_leaf
    least_weight = model.min_weight_fraction_leaf * weights.sum()
    assert tree.weighted_n_node_samples.min() >= least_weight * (1 - 1e-12)
    for node in np.flatnonzero(tree.feature >= 0):
        assert tree.n_node_samples[node] >= model.min_samples_split
        below = [rows for rows in reaches[tree.feature < 0] if (rows & reaches[node]).any()]
        own, *of_leaves = (
            leaf_cost(y[rows], weights[rows], cost_name(model)) for rows in (reaches[node], *below)
        )
        assert own > sum(of_leaves) * (1 + 1e-14)
        if np.isfinite(tree.threshold[node]):
            values = frame.iloc[:, tree.feature[node]]
            if values.dtype == "category":
                values = values.cat.codes.where(values.notna())
            values = values.to_numpy(float)
            left, right = (values[reaches[child]] for child in tree.children(node))
            low, high = np.nanmax(left), np.nanmin(right)
            assert abs(tree.threshold[node] - (low + high) / 2) < (high - low) / 100
