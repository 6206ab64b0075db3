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
    savings = split_savings(tree, charges(tree._raw, confidence).mean(-1))
    return collapse_nodes(tree, subtree_savings(tree, savings, MARGIN) <= MARGIN)


def charges(
    class_weights: Float[np.ndarray, "... classes"], confidence: float
) -> Float[np.ndarray, "..."]:
    """The upper confidence limit of the errors of leaves that hold these weights."""
    weight, (level, z) = class_weights.sum(-1), Confidence.of(confidence)
    errors = weight - class_weights.max(-1)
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
