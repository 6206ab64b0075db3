"""The fits whose trees are recorded.

They are grouped by table and criterion, since the fits of a group share the JAX back end's
programs. Tables of over 2,000 rows go through histograms, and smaller ones are sorted.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from jaxtree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from tests.support.tables import CONTINUOUS, MIXED, NUMBERS, SKEWED, TIED, make_table

SMALL, BINNED, FINELY_BINNED = 300, 3000, 50_000
MANY_CATEGORIES = (40, "normal", 14, "coarse", 200)

TABLES = {
    "plain": (BINNED, NUMBERS, 2, {"dtype": np.float32}),
    "tied": (BINNED, TIED, 2, {"dtype": np.float32}),
    "small": (SMALL, NUMBERS, 2, {"dtype": np.float32}),
    "long": (FINELY_BINNED, CONTINUOUS, 2, {"dtype": np.float32}),
    "mixed": (BINNED, MIXED, 3, {"missing": 0.1, "weights": "whole"}),
    "small mixed": (SMALL, MIXED, 3, {"missing": 0.1, "weights": "whole"}),
    "many categories": (BINNED, MANY_CATEGORIES, 3, {"missing": 0.1, "weights": "whole"}),
    "fractional": (BINNED, SKEWED, 4, {"missing": 0.05, "weights": "fractional"}),
    "two labels": (BINNED, NUMBERS, 3, {"outputs": 2}),
    "many classes": (BINNED, NUMBERS, 40, {"missing": 0.05}),
    "real": (BINNED, NUMBERS, "real", {"dtype": np.float32}),
    "long real": (FINELY_BINNED, CONTINUOUS, "real", {"dtype": np.float32}),
    "skewed real": (BINNED, SKEWED, "real", {"missing": 0.1, "weights": "fractional"}),
    "mixed real": (BINNED, MIXED, "whole", {"missing": 0.1, "weights": "whole"}),
    "three targets": (BINNED, NUMBERS, "real", {"outputs": 3}),
    "counts": (BINNED, MIXED, "count", {"missing": 0.05}),
}

RISING_AND_FALLING = [1, 0, -1, 0, 0]
# The options that both CART estimators have.
CART = {
    "deep": {"max_depth": 9},
    "leaf": {"min_samples_leaf": 60},
    "split": {"min_samples_split": 0.05},
    "weight fraction": {"min_weight_fraction_leaf": 0.02},
    "decrease": {"min_impurity_decrease": 0.002},
    "leaves": {"max_leaf_nodes": 25},
    "drawn": {"max_features": 3, "max_depth": 5, "random_state": 1},
    "monotonic": {"monotonic_cst": RISING_AND_FALLING, "max_depth": 6},
    "alpha": {"ccp_alpha": 0.002, "max_depth": 8},
    "cv": {"pruning": "cv", "cv": 3, "max_depth": 6},
    "cv_1se": {"pruning": "cv_1se", "cv": 3, "max_depth": 6},
    "pre": {"pruning": "pre", "max_depth": 8},
    "reduced_error": {"pruning": "reduced_error", "max_depth": 7},
}
SHALLOW, UNLIMITED = {"shallow": {"max_depth": 6}}, {"unlimited": {}}
CATEGORIES = SHALLOW | {
    "multiway": {"multiway": True, "max_depth": 3},
    "pooled": {"min_samples_category": 30, "max_depth": 5},
    "leaf": CART["leaf"],
}
J48 = {
    "pruned": {"max_depth": 5},
    "unpruned": {"pruning": None, "max_depth": 4},
    "no raising": {"subtree_raising": False, "min_samples_leaf": 40},
}

Classifier, Regressor = DecisionTreeClassifier, DecisionTreeRegressor
GROUPS = [
    ("plain", Classifier, "gini", CART | UNLIMITED),
    ("plain", Classifier, "gini", {"pessimistic": {"pruning": "pessimistic", "max_depth": 7}}),
    ("tied", Classifier, "gini", UNLIMITED),
    ("small", Classifier, "gini", UNLIMITED),
    ("long", Classifier, "gini", {"deep": {"max_depth": 8}}),
    ("plain", Classifier, "entropy", SHALLOW | {"monotonic": CART["monotonic"]}),
    ("mixed", Classifier, "gini", CATEGORIES | {"cv": CART["cv"]}),
    ("many categories", Classifier, "gini", SHALLOW | {"pooled": CATEGORIES["pooled"]}),
    ("mixed", Classifier, "gain_ratio", CATEGORIES),
    ("fractional", Classifier, "entropy", SHALLOW | {"weight fraction": CART["weight fraction"]}),
    ("fractional", Classifier, "entropy", {"even": {"class_weight": "balanced", "max_depth": 5}}),
    ("two labels", Classifier, "gini", SHALLOW),
    ("many classes", Classifier, "gini", {"shallow": {"max_depth": 5}}),
    ("real", Regressor, "squared_error", CART),
    ("long real", Regressor, "squared_error", {"deep": {"max_depth": 8}}),
    ("skewed real", Regressor, "squared_error", {"deep": CART["deep"], "drawn": CART["drawn"]}),
    ("mixed real", Regressor, "squared_error", CATEGORIES),
    ("three targets", Regressor, "squared_error", SHALLOW),
    ("counts", Regressor, "poisson", SHALLOW | {"leaf": CART["leaf"]}),
    ("mixed", ID3Classifier, None, {"shallow": {"max_depth": 3}, "gain": {"min_gain": 0.1}}),
    ("small mixed", ID3Classifier, None, UNLIMITED),
    ("mixed", C45Classifier, None, J48),
    ("small mixed", C45Classifier, None, UNLIMITED | {"cv": {"pruning": "cv", "cv": 3}}),
    ("plain", C45Classifier, None, {"pruned": {"min_samples_leaf": 10}}),
]


class Case(NamedTuple):
    table: str
    estimator: BaseEstimator


@cache
def table(name):
    n_rows, columns, target, options = TABLES[name]
    return make_table(0, n_rows, columns, target, **options)


def _cases():
    for table_name, kind, criterion, variants in GROUPS:
        chosen = {} if criterion is None else {"criterion": criterion}
        if criterion is not None:
            chosen["min_samples_category"] = 1  # The release's default.
        for variant, options in variants.items():
            name = "-".join([table_name, criterion or kind.__name__, variant]).replace(" ", "_")
            yield name, Case(table_name, kind(**chosen | options))


CASES = dict(_cases())
