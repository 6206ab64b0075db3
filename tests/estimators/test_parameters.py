"""The check of parameters agrees with scikit-learn's, without using it."""

import numpy as np
import pytest
from sklearn import tree as peers

from jaxtree import DecisionTreeClassifier

VALUES = [None, -1, 0, 1, 2, np.int8(3), 0.0, 0.5, 0.6, 1.0, 1.5, np.nan, np.inf, "sqrt", "no", []]
SHARED = (
    *("max_depth", "min_samples_split", "min_samples_leaf", "min_weight_fraction_leaf"),
    *("max_features", "random_state", "max_leaf_nodes", "min_impurity_decrease", "ccp_alpha"),
    *("criterion", "splitter", "class_weight", "monotonic_cst"),
)


def refuses(kind, name, value):
    try:
        kind(**{name: value}).fit([[0]], [0])
    except ValueError as error:
        return isinstance(error, TypeError) and name in str(error)
    except IndexError:
        pass  # scikit-learn's check let it through.
    return False


@pytest.mark.parametrize("name", SHARED)
def test_the_values_that_scikit_learn_refuses_are_refused_with_both_its_error_types(name):
    ours, theirs = (
        [value for value in VALUES if refuses(kind, name, value)]
        for kind in (DecisionTreeClassifier, peers.DecisionTreeClassifier)
    )
    assert ours == theirs != []


def test_the_error_says_what_is_taken():
    with pytest.raises(ValueError, match=r"""'backend'.*"auto", "native" or "jax"\. Got 'c'"""):
        DecisionTreeClassifier(backend="c").fit([[0]], [0])
