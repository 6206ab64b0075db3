"""C4.5's error-based pruning, without subtree raising."""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxtree._kernels.loops import inner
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
    weight = class_weights.sum(-1)
    return charge(weight, weight - class_weights.max(-1), Confidence.of(confidence))


@inner
def charge(weight: Any, errors: Any, confidence: Confidence) -> Any:
    """The same from a leaf's weight and errors: for arrays, and for numbers in loops."""
    n, z = np.maximum(weight, C45_EPSILON), confidence.z
    at_least_one = np.maximum(errors, 1.0)
    # Wilson's upper limit, with a correction for continuity.
    p = np.minimum((at_least_one + 0.5) / n, 1.0)
    spread = np.sqrt(n * p * (1 - p) + z * z / 4)
    wilson = (n * p + z * z / 2 + z * spread) / (1 + z * z / n)
    limit = _either(p < 1, wilson, np.maximum(n, at_least_one))
    # The normal approximation fails under one error: interpolate from the exact limit at none.
    faultless = n * (1 - confidence.level ** (1 / n))
    between = faultless + np.minimum(errors, 1.0) * (limit - faultless)
    return _either(errors < 1, between, limit) * (weight >= C45_EPSILON)


@inner
def _either(condition: Any, if_true: Any, if_false: Any) -> Any:
    """`np.where` for finite values; that would make an array in a loop."""
    return condition * if_true + (1 - condition) * if_false
