"""The four forests, and comparing two of them bit for bit."""

import numpy as np
from sklearn.base import is_classifier

from jaxtree import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

FORESTS = [RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor]


def target_for(kind):
    return 3 if is_classifier(kind()) else "real"


def values(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


def packed(model):
    return [member.packed for member in model._forest.members]


def is_same_tree(one, other):
    return all(np.array_equal(a, b, equal_nan=True) for a, b in zip(one, other, strict=True))


def assert_same_forest(model, expected):
    assert max(len(tree.feature) for tree in packed(expected)) > 1
    for tree, other in zip(packed(model), packed(expected), strict=True):
        for name in tree._fields:
            np.testing.assert_array_equal(getattr(tree, name), getattr(other, name), err_msg=name)
