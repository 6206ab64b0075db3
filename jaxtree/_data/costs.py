"""`misclassification_cost` as a matrix of true by predicted class."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Float64

from jaxtree._data.cells import plain_labels
from jaxtree._data.weights import by_label

NAME = "misclassification_cost"


def read_costs(given: Any, classes: tuple[np.ndarray, ...]) -> Float64[np.ndarray, "true said"]:
    """A dict has the cost of getting each class wrong; a data frame is matched by its labels."""
    if len(classes) > 1:
        raise ValueError(f"{NAME} cannot go with several outputs; fit one tree for each.")
    labels, count = plain_labels(classes[0]), len(classes[0])
    if isinstance(given, Mapping):
        costs = by_label(given, classes[0], NAME)[:, None] * (1 - np.eye(count))
    else:
        costs = _matrix(given, labels)
    if costs.diagonal().any():
        raise ValueError(
            f"{NAME} must have zeros on its diagonal, where the class is right. Subtract from each "
            "row its entry on the diagonal, which changes no decision."
        )
    if count > 1 and len(free := np.flatnonzero(~costs.any(1))):
        raise ValueError(
            f"Under this {NAME}, getting {labels[free[0]]!r} wrong costs nothing, so its rows "
            "would take no part. Give it a positive cost, however small."
        )
    return costs


def _matrix(given: Any, labels: list[Any]) -> Float64[np.ndarray, "true said"]:
    try:
        costs = np.array(given, np.float64)
    except (TypeError, ValueError):
        costs = np.zeros(0)
    if costs.shape != (len(labels), len(labels)):
        raise ValueError(
            f"{NAME} must be a dict by class, or a matrix of numbers with a row (true) and a "
            f"column (predicted) for each of the classes {labels}, but is {given!r}."
        )
    if not (np.isfinite(costs) & (costs >= 0)).all():
        raise ValueError(f"{NAME} must be finite and not negative, but is {given!r}.")
    if not hasattr(given, "columns"):
        return costs
    # Polars has no labels for its rows, which then follow the columns.
    axes = plain_labels(getattr(given, "index", given.columns)), plain_labels(given.columns)
    if any(set(axis) != set(labels) for axis in axes):
        raise ValueError(
            f"The rows and columns of a data frame in {NAME} must be labelled {labels}. To go by "
            "that order instead, pass an array."
        )
    true, said = ([axis.index(label) for label in labels] for axis in axes)
    return costs[np.ix_(true, said)]


def cost_weights(costs: Float64[np.ndarray, "true said"]) -> Float64[np.ndarray, "classes"]:
    """What each class weighs in a split: its row sum, on the scale of a dict's costs."""
    return costs.sum(1) / (len(costs) - 1) if len(costs) > 1 else np.ones(1)
