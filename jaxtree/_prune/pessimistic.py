"""C4.5's error-based pruning, without subtree raising."""

from statistics import NormalDist

import numpy as np
from jaxtyping import Float

from jaxtree._prune.bottom_up import split_savings, subtree_savings
from jaxtree._tree import C45_EPSILON, Tree, cut

# C4.5 prefers the simpler tree unless it is charged this many more errors.
MARGIN = 0.1 + C45_EPSILON


def prune_pessimistic(tree: Tree, confidence: float) -> Tree:
    """Make a leaf of every subtree that is not charged clearly fewer errors than the leaf."""
    if tree._classes is None:
        raise ValueError(
            "Pessimistic pruning counts wrong classes, so it needs a classifier; prune a "
            "regression tree by cost-complexity or reduced error."
        )
    savings = split_savings(tree, charges(tree._raw, confidence).mean(-1))
    return cut(tree, subtree_savings(tree, savings, MARGIN) <= MARGIN)


def charges(
    class_weights: Float[np.ndarray, "... classes"], confidence: float
) -> Float[np.ndarray, "..."]:
    """The upper confidence limit of the errors of leaves that hold these weights."""
    weight = class_weights.sum(-1)
    errors = weight - class_weights.max(-1)
    # J48 keeps its confidence in single precision.
    confidence = float(np.float32(confidence))
    if confidence > 0.5:
        return errors
    n = np.maximum(weight, C45_EPSILON)
    limit = _normal_limit(n, np.maximum(errors, 1), -NormalDist().inv_cdf(confidence))
    # The normal approximation fails under one error: interpolate from the exact limit at none.
    faultless = n * (1 - confidence ** (1 / n))
    between = faultless + errors * (limit - faultless)
    return np.where(errors < 1, between, limit) * (weight >= C45_EPSILON)


def _normal_limit(
    n: Float[np.ndarray, "..."], errors: Float[np.ndarray, "..."], z: float
) -> Float[np.ndarray, "..."]:
    """Wilson's upper limit on the errors among n, with a correction for continuity."""
    p = np.minimum((errors + 0.5) / n, 1)
    spread = np.sqrt(n * p * (1 - p) + z * z / 4)
    wilson = (n * p + z * z / 2 + z * spread) / (1 + z * z / n)
    return np.where(p < 1, wilson, np.maximum(n, errors))
