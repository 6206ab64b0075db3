"""The pass from the leaves to the root that the prunings share."""

import numpy as np
from jaxtyping import Float

from jaxtree._tree import Tree


def split_savings(tree: Tree, cost: Float[np.ndarray, "nodes"]) -> Float[np.ndarray, "nodes"]:
    """How much less each node's children cost than the node itself; 0 at a leaf."""
    return np.where(tree._is_leaf, 0.0, cost - sum_children(tree, cost))


def sum_children(tree: Tree, amounts: Float[np.ndarray, "nodes"]) -> Float[np.ndarray, "nodes"]:
    """The sum over each node's children."""
    sums = np.zeros(tree.node_count)
    np.add.at(sums, tree._parent[1:], amounts[1:])
    return sums


def subtree_savings(
    tree: Tree, savings: Float[np.ndarray, "nodes"], least: float
) -> Float[np.ndarray, "nodes"]:
    """What each subtree saves, once the subtrees below it that save `least` or less are gone."""
    total = savings.copy()
    for nodes in reversed(tree._levels[1:]):
        kept = nodes[total[nodes] > least]
        np.add.at(total, tree._parent[kept], total[kept])
    return total
