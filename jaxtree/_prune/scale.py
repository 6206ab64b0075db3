"""Regression on targets whose squares leave float64, such as 1e160 or 1e-170.

Their trees are grown and pruned with the targets times a power of two, which changes no digit.
A *shift* is that power's exponent.
"""

from dataclasses import replace

import numpy as np
from jaxtyping import Float

from jaxtree._data.dataset import Dataset
from jaxtree._tree import Tree

# Targets up to 2 ** this leave 2 ** 200 of room in a weighted sum of their squares.
LARGEST_EXPONENT = 400
# From 2 ** this, the square of a target's last bit is still far from the subnormal numbers.
SMALLEST_EXPONENT = -400


def shift_for(*targets: Float[np.ndarray, "..."]) -> int:
    """0 for all but extreme targets. Large ones move no further than they must, to spare others."""
    largest = max(max(-each.min(), each.max()) for each in targets)
    exponent = int(np.frexp(largest)[1])
    if exponent < SMALLEST_EXPONENT:
        return -exponent
    return min(LARGEST_EXPONENT - exponent, 0)


def weighed_targets(data: Dataset) -> Float[np.ndarray, "rows outputs"]:
    """The targets, with 0 for the rows that take no part."""
    return data.y if data.weight is None else data.y * (data.weight > 0)[:, None]


def shift_targets(data: Dataset, shift: int) -> Dataset:
    return replace(data, y=np.ldexp(weighed_targets(data), shift)) if shift else data


def cost_shift(impurity_name: str, shift: int) -> int:
    """How an impurity moves with the targets: it is in their unit, or in its square."""
    return 2 * shift if impurity_name == "squared_error" else shift


@np.errstate(over="ignore", under="ignore")
def shifted(
    amounts: Float[np.ndarray, "*shape"] | float, shift: int
) -> Float[np.ndarray, "*shape"]:
    """Times 2 ** shift; infinity or 0 where that leaves float64."""
    return np.ldexp(np.asarray(amounts, np.float64), shift)


def shift_tree(tree: Tree, shift: int) -> Tree:
    if not shift:
        return tree
    return replace(
        tree,
        value=shifted(tree.value, shift),
        _raw=shifted(tree._raw, shift),
        impurity=shifted(tree.impurity, cost_shift(tree._impurity_name, shift)),
    )


def with_finite_costs(tree: Tree) -> tuple[Tree, int]:
    """A fitted tree at a scale where its impurities can be compared, and their shift."""
    if tree._impurity_name != "squared_error":
        return tree, 0
    shift = shift_for(tree._raw)
    if not shift and np.isfinite(tree.impurity).all():
        return tree, 0
    tree = shift_tree(tree, shift)
    return replace(tree, impurity=_variances(tree)), 2 * shift


def _variances(tree: Tree) -> Float[np.ndarray, "nodes"]:
    """From the means, by the law of total variance. A leaf's own that was lost counts as 0."""
    variance = np.where(tree._is_leaf & np.isfinite(tree.impurity), tree.impurity, 0.0)
    weight, mean = tree.weighted_n_node_samples, tree._raw[..., 0]
    for nodes in reversed(tree._levels[1:]):
        parent = tree._parent[nodes]
        between = ((mean[nodes] - mean[parent]) ** 2).mean(-1)
        np.add.at(variance, parent, weight[nodes] / weight[parent] * (variance[nodes] + between))
    return variance
