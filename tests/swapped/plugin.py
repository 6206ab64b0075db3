"""A pytest plugin that runs scikit-learn's installed tests of trees and forests on ours.

The classes are swapped while the tests are imported. An error must have scikit-learn's type, but
may have its own words. Any failure counts that `differences.py` does not account for.
"""

import re
from functools import partialmethod, wraps

import numpy as np
import pytest
import sklearn.ensemble  # Imported before the swap, so that its forests keep their own trees.
import sklearn.tree

import jaxtree
from jaxtree._estimators.fitted_tree import FittedTree
from jaxtree._estimators.forests.base import BaseForest
from tests.forests.helpers import FORESTS
from tests.swapped.differences import EXPECTED


class ExtraTreeClassifier(jaxtree.DecisionTreeClassifier):
    __init__ = partialmethod(
        jaxtree.DecisionTreeClassifier.__init__, splitter="random", max_features="sqrt"
    )


class ExtraTreeRegressor(jaxtree.DecisionTreeRegressor):
    __init__ = partialmethod(
        jaxtree.DecisionTreeRegressor.__init__, splitter="random", max_features=1.0
    )


ESTIMATORS = (
    *(jaxtree.DecisionTreeClassifier, jaxtree.DecisionTreeRegressor),
    *(ExtraTreeClassifier, ExtraTreeRegressor),
)


def through_to_sklearn(tool):
    """The way that the manual gives for the tools that insist on scikit-learn's own class."""

    @wraps(tool)
    def converting(model, *arguments, **keywords):
        return tool(model.to_sklearn(), *arguments, **keywords)

    return converting


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with pytest.MonkeyPatch.context() as patch:
        for kind in ESTIMATORS:
            patch.setattr(sklearn.tree, kind.__name__, kind)
        for kind in FORESTS:
            patch.setattr(sklearn.ensemble, kind.__name__, kind)
        for tool in (sklearn.tree.export_text, sklearn.tree.plot_tree):
            patch.setattr(sklearn.tree, tool.__name__, through_to_sklearn(tool))
        return (yield)


def pytest_collection_modifyitems(items):
    swapped = [item for item in items if {*ESTIMATORS, *FORESTS} & set(_classes_of(item.module))]
    if not swapped:
        raise pytest.UsageError("No test module imported our estimators.")


def _classes_of(module):
    return [value for value in vars(module).values() if isinstance(value, type)]


@pytest.fixture(autouse=True)
def any_wording(monkeypatch):
    raises = pytest.raises
    monkeypatch.setattr(pytest, "raises", lambda kind, *rest, match=None: raises(kind, *rest))


@pytest.fixture(autouse=True)
def private_attributes(monkeypatch):
    """Stand-ins for some that tests read in passing, so that their other checks are reached."""
    stand_ins = {
        "split_kind": lambda tree: np.isnan(tree.threshold).astype(np.int8),
        "_n_categories": lambda tree: np.where(
            tree._schema.categorical, tree._schema.n_categories, -1
        ),
    }
    for name, read in stand_ins.items():
        monkeypatch.setattr(FittedTree, name, property(read), raising=False)
    for name, field in {"_n_samples_bootstrap": "n_draws", "_sample_weight": "odds"}.items():
        read = property(lambda it, field=field: getattr(it._forest.members[0].sampling, field))
        monkeypatch.setattr(BaseForest, name, read, raising=False)
    monkeypatch.setattr(FittedTree, "compute_feature_importances", _decreases, raising=False)


def _decreases(tree, normalize):
    cost = tree.weighted_n_node_samples * tree.impurity / tree.weighted_n_node_samples[0]
    splits = tree.feature >= 0
    decrease = cost - cost[tree.children_left] - cost[tree.children_right]
    return np.bincount(tree.feature[splits], decrease[splits], tree.n_features)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and (expected := EXPECTED.get(item.originalname)):
        failure = f"{call.excinfo.exconly()}\n{item.name}"
        if re.search(expected.symptom, failure):
            report.outcome, report.wasxfail = "skipped", expected.cause
    return report
