"""C4.5's error-based pruning, without subtree raising."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxtree._prune.bottom_up import split_savings, subtree_savings
from jaxtree._tree import C45_EPSILON, Tree, collapse_nodes

# C4.5 prefers the simpler tree unless it is charged this many more errors.
MARGIN = 0.1 + C45_EPSILON


class Confidence(NamedTuple):
    level: float
    # The normal deviate that is exceeded with that probability.
    z: float

    @classmethod
    def of(cls, level: float) -> "Confidence":
        # J48 keeps it in single precision.
        level = float(np.float32(level))
        return cls(level, -NormalDist().inv_cdf(level))


def prune_pessimistic(tree: Tree, confidence: float) -> Tree:
    """Make a leaf of every subtree that is not charged clearly fewer errors than the leaf."""
    if tree._classes is None:
        raise ValueError(
            "Pessimistic pruning counts wrong classes, so it needs a classifier; prune a "
            "regression tree by cost-complexity or reduced error."
        )
    if tree._costs is None:
        charged = charges(tree._raw, confidence).mean(-1)
    else:
        charged = _charged_costs(tree, tree._costs, confidence)
    savings = split_savings(tree, charged)
    return collapse_nodes(tree, subtree_savings(tree, savings, MARGIN) <= MARGIN)


def charges(
    class_weights: Float[np.ndarray, "... classes"], confidence: float
) -> Float[np.ndarray, "..."]:
    """The upper confidence limit of the errors of leaves that hold these weights."""
    weight = class_weights.sum(-1)
    return _error_limits(weight, weight - class_weights.max(-1), confidence)


def _charged_costs(
    tree: Tree, costs: Float[np.ndarray, "classes classes"], confidence: float
) -> Float[np.ndarray, "nodes"]:
    """Each node's cost, with the errors that the limit adds at the mean cost of such an error.

    The unit is the mean cost of all kinds of error, so that the margin keeps its meaning.
    """
    classes, is_wrong = tree._raw[:, 0], 1 - np.eye(len(costs))
    nodes, predicted = np.arange(tree.node_count), tree._best_class(tree.value[:, 0])
    cost, errors = ((classes @ each)[nodes, predicted] for each in (costs, is_wrong))
    added = _error_limits(classes.sum(-1), errors, confidence) - errors
    # A leaf may have no error of its own to go by, so the root's classes tell their kinds.
    per_error = (classes[0] @ costs) / np.maximum(classes[0] @ is_wrong, C45_EPSILON)
    return (cost + added * per_error[predicted]) / (per_error.mean() or 1.0)


def _error_limits(
    weight: Float[np.ndarray, "..."], errors: Float[np.ndarray, "..."], confidence: float
) -> Float[np.ndarray, "..."]:
    level, z = Confidence.of(confidence)
    n, at_least_one = np.maximum(weight, C45_EPSILON), np.maximum(errors, 1.0)
    # Wilson's upper limit, with a correction for continuity.
    p = np.minimum((at_least_one + 0.5) / n, 1.0)
    spread = np.sqrt(n * p * (1 - p) + z * z / 4)
    wilson = (n * p + z * z / 2 + z * spread) / (1 + z * z / n)
    limit = np.where(p < 1, wilson, np.maximum(n, at_least_one))
    # The normal approximation fails under one error: interpolate from the exact limit at none.
    faultless = n * (1 - level ** (1 / n))
    between = faultless + np.minimum(errors, 1.0) * (limit - faultless)
    return np.where(errors < 1, between, limit) * (weight >= C45_EPSILON)
