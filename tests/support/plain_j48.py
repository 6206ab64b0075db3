"""J48 with the default options, recursive and a row at a time, to check the fast code against.

Categories are codes in a float matrix, NaN is missing, and rows are a dict of row -> weight.
Trees come out as nested dicts, in the form of the reference files.
"""

from dataclasses import dataclass, field
from itertools import pairwise
from math import inf, isnan, log2, sqrt

import numpy as np

EPS, M, CONFIDENCE, Z = 1e-6, 2, 0.25, 0.6744897501960817


@dataclass
class Node:
    rows: dict
    feature: int | None = None
    threshold: float | None = None
    children: list = field(default_factory=list)


def f(x):
    return x * log2(x) if x >= EPS else 0.0


def scan(values):
    """The first of the best values, or None if none is positive."""
    best = max(values, default=0)
    return next(i for i, value in enumerate(values) if value >= best - EPS) if best > EPS else None


def added_errors(n, e):
    if e < 1:
        base = n * (1 - CONFIDENCE ** (1 / n))
        return base + e * (added_errors(n, 1) - base)
    if e + 0.5 >= n:
        return max(n - e, 0)
    p = (e + 0.5) / n
    r = (p + Z**2 / (2 * n) + Z * sqrt(p / n - p**2 / n + Z**2 / (4 * n**2))) / (1 + Z**2 / n)
    return n * r - e


class PlainJ48:
    def __init__(self, X, y, weights=None):
        """`X` is a data frame of floats and text."""
        self.names = list(X)
        self.levels = [
            None if X[name].dtype.kind == "f" else sorted(X[name].dropna().unique()) for name in X
        ]
        self.columns = [
            list(X[name] if levels is None else X[name].map({v: i for i, v in enumerate(levels)}))
            for name, levels in zip(X, self.levels, strict=True)
        ]
        self.classes, self.y = np.unique(y, return_inverse=True)
        self.all_rows = dict(enumerate(np.ones(len(y)) if weights is None else weights))
        many = [levels is not None and len(levels) > 0.3 * len(y) - EPS for levels in self.levels]
        self.many_valued = [False] * len(many) if all(many) else many

    def fit(self, prune=True, raising=True):
        self.root = self.grow(self.all_rows)
        self.collapse(self.root)
        if prune:
            self.prune(self.root, raising)
        return self

    def class_weights(self, rows):
        return np.bincount(self.y[list(rows)], list(rows.values()), len(self.classes))

    def errors(self, rows):
        weights = self.class_weights(rows)
        return weights.sum() - weights.max()

    def branch(self, node, row):
        x = self.columns[node.feature][row]
        if isnan(x):
            return None
        return int(x) if node.threshold is None else int(x - node.threshold >= EPS)

    def divide(self, node, rows, missing_too=True):
        parts = [{} for _ in self.levels[node.feature] or range(2)]
        for row, weight in rows.items():
            if (branch := self.branch(node, row)) is not None:
                parts[branch][row] = weight
        known = [sum(part.values()) for part in parts]
        missing = [row for row in rows if missing_too and self.branch(node, row) is None]
        for part, weight in zip(parts, known, strict=True):
            if weight > EPS * sum(known):
                part.update({row: rows[row] * weight / sum(known) for row in missing})
        return parts

    def grow(self, rows):
        node = Node(rows)
        if 2 * M - sum(rows.values()) > EPS or self.errors(rows) < EPS:
            return node
        offers = [
            offer
            for feature, levels in enumerate(self.levels)
            if (offer := (self.by_level if levels else self.by_threshold)(feature, rows))
        ]
        counted = [gain for split, gain, _ in offers if not self.many_valued[split.feature]]
        if not counted:
            return node
        offers = [offer for offer in offers if offer[1] >= np.mean(counted) - 1e-3]
        if (best := scan([gain / bits if bits else 0 for _, gain, bits in offers])) is None:
            return node
        node = offers[best][0]
        node.children = [self.grow(part) for part in self.divide(node, rows)]
        return node

    def score(self, table, total):
        """The gain and the split information of a table of known weights, branch by class."""
        known = table.sum()
        drop = f(known) - sum(map(f, table.sum(0)))
        drop -= sum(f(branch.sum()) - sum(map(f, branch)) for branch in table)
        bits = f(total) - sum(map(f, table.sum(1))) - f(total - known)
        gain = 0 if abs(drop * known / total) < EPS else drop / total
        return gain, 0 if abs(bits) < EPS else bits / total

    def by_level(self, feature, rows):
        split = Node(rows, feature)
        parts = self.divide(split, rows, missing_too=False)
        table = np.array([self.class_weights(part) for part in parts])
        if (table.sum(1) > M - EPS).sum() < 2:
            return None
        return split, *self.score(table, sum(rows.values()))

    def by_threshold(self, feature, rows):
        column, total = self.columns[feature], sum(rows.values())
        known = sorted((row for row in rows if not isnan(column[row])), key=column.__getitem__)
        table = np.zeros((2, len(self.classes)))
        table[1] = self.class_weights({row: rows[row] for row in known})
        least = min(max(0.1 * table.sum() / len(self.classes), M), 25)
        if 2 * least - len(known) > EPS:
            return None
        cuts = []
        for row, following in pairwise(known):
            table[:, self.y[row]] += rows[row], -rows[row]
            if column[row] + 1e-5 < column[following] and table.sum(1).min() > least - EPS:
                cuts.append(((column[row] + column[following]) / 2, *self.score(table, total)))
        if (best := scan([gain for _, gain, _ in cuts])) is None:
            return None
        middle, gain, bits = cuts[best]
        if (gain := gain - log2(len(cuts)) / total) < EPS:
            return None
        return Node(rows, feature, max(x for x in column if x - middle < EPS)), gain, bits

    def over_leaves(self, node, cost):
        if not node.children:
            return cost(node.rows)
        return sum(self.over_leaves(child, cost) for child in node.children)

    def collapse(self, node):
        if self.over_leaves(node, self.errors) >= self.errors(node.rows) - 1e-3:
            node.children = []
        for child in node.children:
            self.collapse(child)

    def charge(self, rows):
        weight, errors = sum(rows.values()), self.errors(rows)
        return errors + added_errors(weight, errors) if weight >= EPS else 0

    def refilled(self, node, rows):
        parts = self.divide(node, rows) if node.children else []
        children = [self.refilled(*pair) for pair in zip(node.children, parts, strict=True)]
        return Node(rows, node.feature, node.threshold, children)

    def prune(self, node, raising):
        if not node.children:
            return
        for child in node.children:
            self.prune(child, raising)
        weights = [sum(child.rows.values()) for child in node.children]
        heaviest = max(i for i, weight in enumerate(weights) if weight > max(weights) - EPS)
        raised = self.refilled(node.children[heaviest], node.rows)
        tree, leaf = self.over_leaves(node, self.charge), self.charge(node.rows)
        branch = self.over_leaves(raised, self.charge) if raising else inf
        if leaf < min(tree, branch) + 0.1 + EPS:
            node.children = []
        elif branch < tree + 0.1 + EPS:
            vars(node).update(vars(raised))
            self.prune(node, raising)

    def proportions(self, row, node=None):
        node = node or self.root
        own = self.class_weights(node.rows)
        if node.children and (branch := self.branch(node, row)) is None:
            filled = [child for child in node.children if child.rows]
            parts = (self.proportions(row, c) * sum(c.rows.values()) for c in filled)
            return sum(parts) / own.sum()
        if node.children and node.children[branch].rows:
            return self.proportions(row, node.children[branch])
        return own / own.sum()

    def nested(self, node=None):
        node = node or self.root
        if not node.children:
            weights = self.class_weights(node.rows)
            label = self.classes[scan(list(weights)) or 0]
            return {"class": label, "weight": weights.sum(), "errors": self.errors(node.rows)}
        name, children = self.names[node.feature], [self.nested(child) for child in node.children]
        if node.threshold is None:
            levels = self.levels[node.feature]
            return {"feature": name, "children": dict(zip(levels, children, strict=True))}
        left, right = children
        return {"feature": name, "threshold": node.threshold, "left": left, "right": right}
