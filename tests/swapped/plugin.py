"""A pytest plugin that runs scikit-learn's installed tests of its trees on our estimators.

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
from jaxtree._estimators.trees.fitted_tree import FittedTree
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
        for tool in (sklearn.tree.export_text, sklearn.tree.plot_tree):
            patch.setattr(sklearn.tree, tool.__name__, through_to_sklearn(tool))
        return (yield)


def pytest_collection_modifyitems(items):
    swapped = [item for item in items if set(ESTIMATORS) & set(_classes_of(item.module))]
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
    """Stand-ins for two that tests read in passing, so that their other checks are reached."""
    stand_ins = {
        "split_kind": lambda tree: np.isnan(tree.threshold).astype(np.int8),
        "_n_categories": lambda tree: np.where(
            tree._schema.categorical, tree._schema.n_categories, -1
        ),
    }
    for name, read in stand_ins.items():
        monkeypatch.setattr(FittedTree, name, property(read), raising=False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and (expected := EXPECTED.get(item.originalname)):
        failure = f"{call.excinfo.exconly()}\n{item.name}"
        if re.search(expected.symptom, failure):
            report.outcome, report.wasxfail = "skipped", expected.cause
    return report
