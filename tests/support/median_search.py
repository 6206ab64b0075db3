"""Check a tree of `criterion="absolute_error"` against a search of every possible split."""

import itertools

import numpy as np
import pandas as pd
import pytest

CLOSE = 1e-11


def median_and_error(y, weights):
    """By trying every target as the prediction. The middle of those that do best is the median."""
    errors = np.abs(y[:, None] - y) @ weights
    best = y[errors <= errors.min() * (1 + CLOSE / 100)]
    return best.min() / 2 + best.max() / 2, errors.min()


class Search:
    """Checks each node of a tree against every split of its rows."""

    def __init__(self, model, X, y, weights):
        self.model, self.tree, self.X = model, model.tree_, pd.DataFrame(X)
        self.y = y.reshape(len(y), -1).T
        self.weights = np.ones(len(y)) if weights is None else weights
        self.inside = model.decision_path(X).toarray().astype(bool).T & (self.weights > 0)
        self.signs = model.monotonic_cst or [0] * X.shape[1]

    def measure(self, rows):
        medians, errors = zip(
            *(median_and_error(y[rows], self.weights[rows]) for y in self.y), strict=True
        )
        return np.array(medians), np.mean(errors)

    def splits(self, rows, feature):
        """Each as a branch for every row: lowest threshold first, with missing values right."""
        column = self.X.iloc[rows, feature]
        if pd.api.types.is_numeric_dtype(column):
            x = column.to_numpy()
            for low in np.unique(x[~np.isnan(x)]):
                yield ~(x <= low)
                if np.isnan(x).any():
                    yield x > low
            return
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        if self.model.multiway:
            yield codes
            return
        rare = np.bincount(codes)[codes] < self.model.min_samples_category
        codes = np.unique(np.where(rare, -1, codes), return_inverse=True)[1]
        for sides in itertools.product([0, 1], repeat=codes.max()):
            yield np.array([0, *sides])[codes]

    def error_after(self, parts, feature, bounds):
        """Infinity if a limit forbids the split."""
        model = self.model
        least = model.min_weight_fraction_leaf * self.weights.sum()
        if len(parts) < 2 or any(
            len(part) < model.min_samples_leaf or self.weights[part].sum() < least for part in parts
        ):
            return np.inf
        medians, errors = zip(*map(self.measure, parts), strict=True)
        if sign := self.signs[feature]:
            low, high = np.ravel(medians)[::sign]
            if not bounds[0] <= low <= high <= bounds[1]:
                return np.inf
        return sum(errors)

    def check(self, node=0, depth=0, bounds=(-np.inf, np.inf)):
        tree, rows = self.tree, np.flatnonzero(self.inside[node])
        median, error = self.measure(rows)
        assert tree.n_node_samples[node] == len(rows)
        np.testing.assert_array_equal(tree.value[node, :, 0], median.clip(*bounds))
        assert tree.impurity[node] == pytest.approx(error / self.weights[rows].sum(), rel=CLOSE)
        offers = []
        if error > 0 and depth != self.model.max_depth:
            for feature in range(self.X.shape[1]):
                for branch in self.splits(rows, feature):
                    parts = [rows[branch == each] for each in np.unique(branch)]
                    offers.append((self.error_after(parts, feature, bounds), feature, parts))
        least = min((offer[0] for offer in offers), default=np.inf)
        assert (tree.feature[node] < 0) == (least == np.inf)
        if least == np.inf:
            return
        _, feature, first = next(offer for offer in offers if offer[0] <= least + CLOSE * error)
        children = tree.children(node)
        parts = [np.flatnonzero(self.inside[child]) for child in children]
        assert tree.feature[node] == feature
        assert self.error_after(parts, feature, bounds) <= least + CLOSE * error
        if not np.isnan(tree.threshold[node]):
            np.testing.assert_array_equal(parts[0], first[0])
        limits = [bounds] * len(parts)
        if sign := self.signs[feature]:
            middle = sum(self.measure(part)[0][0] / 2 for part in parts)
            limits = [(bounds[0], middle), (middle, bounds[1])][::sign]
        for child, own in zip(children, limits, strict=True):
            self.check(child, depth + 1, own)
