"""Check a fitted tree, node by node, against a search of every possible split."""

from math import ceil
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils.class_weight import compute_sample_weight

from jaxtree._data.reading import read_training
from jaxtree._estimators.fitting.rare_categories import auto_thresholds
from tests.support import candidates
from tests.support.candidates import MISSING, ROWS, SUMS, WEIGHT, means

# As shares of the node's impurity: gains this close may rank either way, and these are equal.
CLOSE = 1e-9
TIED = 1e-14
# A sum this close to a limit on weights or values may round to either side of it.
ROUNDING = 1e-12


def check_tree(model, X, y, sample_weight=None, *, ties=True):
    """Assert that an unpruned CART or ID3 model holds the exact tree of this table.

    Turn `ties` off where weights or targets span so many powers of ten that float64 cannot tell
    a tie from a small difference. `max_leaf_nodes` is not understood. What is drawn at random is
    held to the best of some draw that could have happened.
    """
    problem = Problem(model, X, y, sample_weight)
    leaves, visited = model.apply(X), []
    stack = [Node(problem, 0, np.flatnonzero(problem.weights), 0, (-np.inf, np.inf))]
    while stack:
        node = stack.pop()
        visited.append(node.index)
        node.check_statistics()
        if node.feature < 0:
            node.check_leaf()
            assert (leaves[node.rows] == node.index).all(), f"{node}: apply disagrees"
        else:
            stack += reversed(node.check_split(ties))
    assert visited == list(range(model.tree_.node_count)), "nodes are not numbered depth-first"


class Problem:
    """The table as numbers, and the model's parameters."""

    def __init__(self, model, X, y, sample_weight):
        self.tree = model.tree_
        # ID3 lacks these parameters.
        id3 = {"criterion": "entropy", "multiway": True, "min_samples_split": 2, "splitter": "best"}
        self.settings = settings = id3 | model.get_params()
        self.criterion = settings["criterion"]
        for name in ("min_samples_leaf", "min_samples_split"):
            if isinstance(settings[name], float):
                settings[name] = ceil(settings[name] * len(y))
        self.columns, self.categories = zip(
            *(_numbers(column, model.use_category_order) for _, column in pd.DataFrame(X).items()),
            strict=True,
        )
        self.weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight)
        if class_weight := settings.get("class_weight"):
            self.weights = self.weights * compute_sample_weight(class_weight, y)
        outputs = np.reshape(y, (len(y), -1)).T
        self.n_outputs = len(outputs)
        if is_classifier(model):
            self.targets = [output[:, None] == np.unique(output) for output in outputs]
        else:
            self.targets = list(outputs[..., None])
        self.target = np.hstack(self.targets).astype(float)
        self.ordered = self.n_outputs == 1 and self.target.shape[1] <= 2
        self.min_weight = settings.get("min_weight_fraction_leaf", 0) * self.weights.sum()
        self.monotonic = settings.get("monotonic_cst")
        if self.monotonic is None:
            self.monotonic = [0] * len(self.columns)
        self.n_undrawn = max(len(self.columns) - model.max_features_, 0)
        self.is_random = settings["splitter"] == "random"
        self.category_rows = _category_rows(model, X, y, self.weights)


def _category_rows(model, X, y, weights):
    """Per column, the rows that a category needs. The rule of "auto" has tests of its own."""
    least = getattr(model, "min_samples_category", 1)
    if least == "auto":
        options = {"classify": is_classifier(model), "use_category_order": model.use_category_order}
        least = auto_thresholds(read_training(X, y, weights, **options))
    return np.broadcast_to(least, model.n_features_in_)


def _numbers(column, use_order):
    if use_order and getattr(column.dtype, "ordered", False):
        return column.cat.codes.where(column.notna()).to_numpy(float), None
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float), None
    codes, categories = pd.factorize(column)
    return codes, list(categories)


class Best(NamedTuple):
    """The best that one column offers. Where its splits tie in gain, the least favourable."""

    gain: float
    divisor: float


class Node:
    def __init__(self, problem, index, rows, depth, limits):
        self.problem, self.tree, self.settings = problem, problem.tree, problem.settings
        self.index, self.rows, self.depth, self.limits = index, rows, depth, limits
        self.feature = self.tree.feature[index]
        assert len(rows), f"{self} holds no row"
        weights, target = problem.weights[rows, None], problem.target[rows]
        self.pure = (target == target[0]).all()
        # Squared error ignores a shift, and its sums are accurate only near zero.
        self.shift = np.median(target, axis=0) * (problem.criterion == "squared_error")
        self.statistics = np.hstack(
            [np.ones_like(weights), weights, weights * (target - self.shift)]
        )
        self.weight = weights.sum()
        self.impurity = 0.0 if self.pure else self.gain(self.statistics)

    def __str__(self):
        return f"node {self.index} (depth {self.depth}, {len(self.rows)} rows)"

    def gain(self, branches):
        return candidates.gain(branches, self.problem.criterion) / self.problem.n_outputs

    def divisor(self, branches):
        """Columns are ranked by gain ÷ divisor."""
        if self.problem.criterion == "gain_ratio":
            return candidates.split_entropy(branches)
        return np.ones(branches.shape[:-2])

    def values(self, branches):
        """What monotonic constraints act on: the mean, or the share of the second class."""
        return (means(branches) + self.shift)[..., -1]

    def check_statistics(self):
        tree, index, problem = self.tree, self.index, self.problem
        assert tree.n_node_samples[index] == len(self.rows), f"{self}: wrong row count"
        self.check_close("weight", tree.weighted_n_node_samples[index], self.weight, self.weight)
        impurity = self.impurity / self.weight
        # A variance comes from sums of squares, which round in proportion to the targets' range.
        spread = np.ptp(problem.target[self.rows], axis=0)
        squares = spread.max() ** 2 * (problem.criterion == "squared_error")
        scale = impurity + TIED / CLOSE * squares
        self.check_close("impurity", tree.impurity[index], impurity, scale)

        value = means(self.statistics.sum(0)) + self.shift
        if np.isfinite(self.limits).any():
            clipped = np.clip(value[-1], *self.limits)
            value = np.array([1 - clipped, clipped])[-len(value) :]
        actual = [tree.value[index, k, : t.shape[1]] for k, t in enumerate(problem.targets)]
        self.check_close("value", np.concatenate(actual), value, spread)

    def check_close(self, name, actual, expected, scale):
        tolerance = CLOSE * scale + ROUNDING * np.abs(expected)
        assert np.all(np.abs(actual - expected) <= tolerance), (
            f"{self}: {name} is {actual!r}, not {expected!r}"
        )

    def must_stop(self):
        too_deep = self.depth == self.settings["max_depth"]
        return self.pure or too_deep or len(self.rows) < self.settings["min_samples_split"]

    def least_gain(self):
        decrease = self.settings.get("min_impurity_decrease", 0) * self.problem.weights.sum()
        return max(decrease, self.settings.get("min_gain", 0) * self.weight)

    def allowed(self, branches, feature, slack):
        """Which splits meet the limits, those subject to rounding being widened by `slack`."""
        problem = self.problem
        allowed = (branches[..., ROWS] >= self.settings["min_samples_leaf"]).all(-1)
        allowed &= (branches[..., WEIGHT] >= problem.min_weight * (1 - slack)).all(-1)
        if problem.criterion == "poisson":
            allowed &= (branches[..., SUMS] > 0).all((-1, -2))
        if direction := problem.monotonic[feature]:
            values, (low, high) = self.values(branches), self.limits
            allowed &= ((values >= low - slack) & (values <= high + slack)).all(-1)
            allowed &= (values[..., 1] - values[..., 0]) * direction >= -slack
        return allowed

    def splits(self, feature):
        """The column's allowed splits, and for a numeric one the last value left of each."""
        problem, x = self.problem, self.problem.columns[feature][self.rows]
        if problem.categories[feature] is None:
            branches, last = candidates.numeric_splits(x, self.statistics)
            allowed = self.allowed(branches, feature, -ROUNDING)
            return branches[allowed], last[allowed]
        if self.settings["multiway"]:
            branches = candidates.multiway_splits(x, self.statistics)
        else:
            codes = candidates.pool_rare(x, problem.category_rows[feature])
            branches = candidates.subset_splits(
                codes, self.statistics, problem.criterion, problem.ordered
            )
        return branches[self.allowed(branches, feature, -ROUNDING)], None

    def best_by_column(self):
        best = {}
        for feature in range(len(self.problem.columns)):
            branches, _ = self.splits(feature)
            if len(branches):
                gains = self.gain(branches)
                close = gains >= gains.max() - CLOSE * self.impurity
                best[feature] = Best(gains.max(), self.divisor(branches[close]).max())
        return best

    def has_limits(self):
        problem = self.problem
        sizes = self.settings["min_samples_leaf"] > 1 or problem.min_weight > 0
        return sizes or any(problem.monotonic) or problem.criterion == "poisson"

    def check_leaf(self):
        if self.must_stop() or not (best := self.best_by_column()):
            return
        # A random cut may break a limit, or gain nothing.
        if self.problem.is_random and (self.has_limits() or self.least_gain() > 0):
            return
        ranked = sorted(best, key=lambda column: -best[column].gain / best[column].divisor)
        # The best of the drawn columns is one of these.
        feature = min(ranked[: self.problem.n_undrawn + 1], key=lambda column: best[column].gain)
        message = f"{self} is a leaf, but column {feature} gains {best[feature].gain}"
        # Without a least gain, even a split that gains nothing is made.
        assert self.least_gain() > 0 or "min_gain" in self.settings, message
        assert best[feature].gain <= self.least_gain() + CLOSE * self.impurity, message

    def check_split(self, ties):
        """Check the split and return the children."""
        assert not self.must_stop(), f"{self} should be a leaf"
        children, branch = self.tree.children(self.index), self.route()
        taken, branches = candidates.sum_by(branch, self.statistics)
        assert taken.tolist() == list(range(len(children))), f"{self}: rows take {taken}"
        assert self.allowed(branches, self.feature, ROUNDING), f"{self} breaks a limit"
        self.check_best(branches, ties)
        if self.problem.categories[self.feature] is None:
            self.check_threshold(self.gain(branches), ties)
        else:
            self.check_categories(branch)
        self.check_unseen_missing(branches)
        return [
            Node(self.problem, child, self.rows[branch == k], self.depth + 1, limits)
            for k, (child, limits) in enumerate(
                zip(children, self.child_limits(branches), strict=True)
            )
        ]

    def route(self):
        x = self.problem.columns[self.feature][self.rows]
        categories = self.problem.categories[self.feature]
        if_missing = self.tree._missing_branch[self.index]
        if categories is None:
            return np.where(np.isnan(x), if_missing, x > self.tree.threshold[self.index])
        groups = enumerate(self.tree.categories(self.index))
        listed = {value: branch for branch, values in groups for value in values}
        assert set(listed) == {categories[code] for code in x[x != MISSING]}, (
            f"{self} lists other categories than it holds"
        )
        return np.array([if_missing if code == MISSING else listed[categories[code]] for code in x])

    def check_best(self, branches, ties):
        gain, divisor = self.gain(branches), self.divisor(branches)
        close, tied = CLOSE * self.impurity, TIED * self.impurity
        chosen = f"{self} gains {gain!r} ÷ {divisor} on column {self.feature}"
        assert gain >= self.least_gain() - close, f"{chosen}, which is too little"
        assert gain > tied or "min_gain" not in self.settings, f"{chosen}, which is nothing"
        if self.problem.is_random:
            return
        passed_over = []
        for feature, best in self.best_by_column().items():
            offer = f"column {feature} offers {best}"
            if feature == self.feature:
                assert gain + close >= best.gain, f"{chosen}, but {offer}"
            if (gain + close) / divisor < best.gain / best.divisor:
                assert feature != self.feature, f"{chosen}, but {offer}"
                passed_over.append(offer)
            elif (
                ties
                and feature < self.feature
                and (gain - tied) / divisor <= best.gain / best.divisor
            ):
                passed_over.append(f"{offer}, a tie")
        assert len(passed_over) <= self.problem.n_undrawn, f"{chosen}, but {passed_over}"

    def check_threshold(self, gain, ties):
        x, threshold = (
            self.problem.columns[self.feature][self.rows],
            self.tree.threshold[self.index],
        )
        below = x[x <= threshold].max()
        if ties and not self.problem.is_random:
            branches, last = self.splits(self.feature)
            lower = self.gain(branches[last < below]) >= gain - TIED * self.impurity
            assert not lower.any(), f"{self}: a threshold under {threshold} ties"
        if not (x > threshold).any():
            expected = below if self.problem.is_random and np.isfinite(below) else np.inf
            assert threshold == expected, f"{self} asks what is missing, yet at {threshold}"
            return
        above = x[x > threshold].min()
        assert np.isfinite(threshold) or np.isinf(below), f"{self}: threshold {threshold}"
        if np.isfinite([below, above]).all() and not self.problem.is_random:
            # The midpoint is rounded three decimal places finer than the gap.
            middle, tolerance = below / 2 + above / 2, above / 1000 - below / 1000
            assert abs(threshold - middle) <= tolerance + abs(np.spacing(middle)), (
                f"{self}: {threshold!r} is not midway between {below!r} and {above!r}"
            )

    def check_categories(self, branch):
        codes = self.problem.columns[self.feature][self.rows]
        if self.settings["multiway"]:
            assert branch.max() + 1 == len(set(codes)), f"{self}: categories share a branch"
        else:
            codes = candidates.pool_rare(codes, self.problem.category_rows[self.feature])
            assert branch.max() == 1, f"{self} is not binary"
            assert not set(codes[branch == 0]) & set(codes[branch == 1]), (
                f"{self} parts the rare categories"
            )

    def check_unseen_missing(self, branches):
        x = self.problem.columns[self.feature][self.rows]
        numeric = self.problem.categories[self.feature] is None
        if (np.isnan(x) if numeric else x == MISSING).any():
            return
        branch, weights = self.tree._missing_branch[self.index], branches[:, WEIGHT]
        if self.settings["multiway"] and not numeric:
            assert branch < 0, f"{self} saw no missing value, so one should stop there"
        else:
            assert branch >= 0 and weights[branch] >= weights.max() * (1 - ROUNDING), (
                f"{self} saw no missing value, so one should go to the heavier child"
            )

    def child_limits(self, branches):
        direction = self.problem.monotonic[self.feature]
        if not direction:
            return [self.limits] * len(branches)
        (low, high), middle = self.limits, self.values(branches).mean()
        return [(low, middle), (middle, high)][::direction]
