"""A seed's table and estimator."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxtree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from tests.support.tables import make_table

NUMBERS = (
    *("normal", "rounded", "coarse", "coarse", "zeros"),
    *("constant", "copy", "mirror", "heavy", "offset"),
)
# A whole number stands for that many categories.
COLUMNS = (*NUMBERS, 2, 3, 7, 30)
# Beside the first, which is a number that varies.
N_COLUMNS = (0, 1, 5, 5, 5, 5, 10)
# From a node that is sorted whole to one that takes histograms, open bins and several threads.
ROWS = (6, 20, 60, 60, 250, 250, 3000, 3000, 20_000)
LARGE = 1000
PROBES = 64


class Case(NamedTuple):
    model: object
    X: pd.DataFrame
    y: np.ndarray
    weights: np.ndarray | None
    # Keyword arguments of `fit`.
    validation: dict
    # Rows that training has not seen, with gaps and new categories in every column.
    probes: pd.DataFrame

    def __str__(self):
        kinds = ", ".join(map(str, self.X.dtypes))
        weighted = "unweighted" if self.weights is None else "weighted"
        return f"{self.model} on {len(self.y)} {weighted} rows of {kinds}, y {self.y.shape}"


class Dice:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def pick(self, *values):
        return values[self.rng.integers(len(values))]

    def mostly(self, usual, *others):
        """The usual value two times in three, so that limits do not smother every tree."""
        return self.pick(usual, usual, self.pick(*others))


def draw_case(seed):
    dice = Dice(seed)
    kind = dice.pick(
        *[DecisionTreeClassifier, DecisionTreeRegressor] * 2, ID3Classifier, C45Classifier
    )
    n_rows = dice.pick(*ROWS)
    parameters = _common_parameters(dice, kind, n_rows)
    is_cart = kind in (DecisionTreeClassifier, DecisionTreeRegressor)
    if is_cart:
        parameters |= _cart_parameters(
            dice, kind, n_rows, parameters["max_depth"], parameters["pruning"]
        )
    elif kind is ID3Classifier:
        parameters["min_gain"] = dice.mostly(0.0, 0.05)
    else:
        parameters |= {
            "subtree_raising": dice.mostly(True, False),
            "min_samples_leaf": dice.pick(1, 2, 5),
        }

    kinds = dice.mostly(COLUMNS, NUMBERS)
    columns = [dice.pick(*COLUMNS[:5]), *(dice.pick(*kinds) for _ in range(dice.pick(*N_COLUMNS)))]
    X, y, weights = make_table(
        seed,
        n_rows + PROBES,
        columns,
        _target(dice, parameters.get("criterion")),
        outputs=dice.mostly(1, 1, 2) if is_cart else 1,
        missing=dice.pick(0, 0, 0.03, 0.3),
        weights=dice.pick(None, None, "whole", "fractional"),
        dtype=dice.pick(np.float32, np.float64),
    )
    X = _ordered(dice, pd.DataFrame(X).set_axis([f"x{i}" for i in range(len(columns))], axis=1))
    validation = {}
    if parameters["pruning"] in ("pre", "reduced_error"):
        validation = {"X_val": X[n_rows:], "y_val": y[n_rows:]}
    probes, X, y = _disturbed(dice, X[n_rows:]), X[:n_rows], y[:n_rows].copy()
    if weights is not None:
        # Enough rows for two folds.
        weights = np.append(weights[:4] + 1, weights[4:n_rows])
    if parameters.get("criterion") == "poisson":
        y[:4] += 1
    if is_cart and parameters["splitter"] != "lookahead" and dice.mostly(False, True):
        parameters["monotonic_cst"] = _monotonic(dice, kind, parameters, X, y)
    return Case(kind(**parameters), X, y, weights, validation, probes)


def _common_parameters(dice, kind, n_rows):
    classifies = kind is not DecisionTreeRegressor
    prunings = ["pre", "reduced_error", "cv", "cv_1se"] + ["pessimistic"] * classifies
    pruning = dice.mostly("pessimistic" if kind is C45Classifier else None, None, *prunings)
    parameters = {
        # Brute force is slow on many nodes of a large table.
        "max_depth": dice.pick(2, 3, 4, 6) if n_rows > LARGE else dice.mostly(None, 1, 2, 4),
        "min_samples_leaf": dice.mostly(1, 2, 5, 0.1),
        "random_state": dice.pick(None, 1, 2, 3),
        "pruning": pruning,
        "cv": 2,
        "ccp_alpha": 0.0 if pruning in ("cv", "cv_1se") else dice.mostly(0.0, 0.001, 0.02),
        "use_category_order": dice.pick(False, "auto"),
        "n_jobs": dice.pick(1, 2, 5),
    }
    if classifies:
        parameters["ccp_cost"] = dice.mostly("impurity", "entropy", "gini", "error")
        parameters["class_weight"] = dice.mostly(None, "balanced")
    return parameters


def _cart_parameters(dice, kind, n_rows, max_depth, pruning):
    if kind is DecisionTreeClassifier:
        criterion = dice.pick("gini", "gini", "entropy", "gain_ratio")
    else:
        criterion = dice.pick("squared_error", "squared_error", "poisson", "absolute_error")
    parameters = {
        "criterion": criterion,
        "splitter": dice.mostly("best", "best", "random"),
        "multiway": dice.mostly(False, True),
        "min_samples_split": dice.mostly(2, 5, 0.2),
        "min_weight_fraction_leaf": dice.mostly(0.0, 0.02, 0.13),
        "min_impurity_decrease": dice.mostly(0.0, 0.001, 0.015),
        "min_samples_category": dice.mostly(1, "auto", 2 + n_rows // 20),
        "max_features": dice.mostly(None, 1, "sqrt", 0.7),
        "max_leaf_nodes": dice.mostly(None, 2, 5, 12),
    }
    can_look_ahead = criterion not in ("gain_ratio", "absolute_error") and pruning != "pre"
    if can_look_ahead and dice.pick(True, False, False, False):
        parameters |= {
            "splitter": "lookahead",
            "n_candidates": dice.pick(1, 5, 32),
            "max_leaf_nodes": dice.pick(2, 5, 12, None if max_depth else 8),
            "multiway": False,
            "min_impurity_decrease": 0.0,
            "max_features": None,
        }
    return parameters


def _target(dice, criterion):
    if criterion == "poisson":
        return "count"
    if criterion in ("squared_error", "absolute_error"):
        return dice.pick("real", "whole")
    return dice.pick(2, 2, 2, 3, 3, 9, 40)


def _ordered(dice, X):
    """Give some of the columns of text an order."""
    for name in X.select_dtypes(exclude="number"):
        if dice.mostly(False, True):
            levels = dice.rng.permutation(X[name].dropna().unique().tolist())
            X[name] = pd.Categorical(X[name], levels, ordered=True)
    return X


def _disturbed(dice, X):
    X = X.reset_index(drop=True)
    for name in X:
        lot = dice.rng.random(len(X))
        if X[name].dtype == "str":
            X[name] = X[name].mask(lot > 0.9, "new")
        X[name] = X[name].mask(lot < 0.1)
    return X


def _monotonic(dice, kind, parameters, X, y):
    """None where the estimator would refuse any constraint."""
    is_number = np.array([dtype.kind == "f" for dtype in X.dtypes])
    many_classes = kind is DecisionTreeClassifier and len(np.unique(y)) != 2
    if y.ndim > 1 or many_classes or (parameters["multiway"] and not is_number.all()):
        return None
    return (dice.rng.integers(-1, 2, len(is_number)) * is_number).tolist()
