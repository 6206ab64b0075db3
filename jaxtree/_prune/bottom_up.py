"""The pass from the leaves to the root that the prunings share."""

from typing import Annotated

import numpy as np

from jaxtree._tree import Tree
from jaxtree._typing import Host


def split_savings(tree: Tree, cost: Annotated[Host, "nodes"]) -> Annotated[Host, "nodes"]:
    """How much less each node's children cost than the node itself; 0 at a leaf."""
    return np.where(tree._is_leaf, 0.0, cost - sum_children(tree, cost))


def sum_children(tree: Tree, amounts: Annotated[Host, "nodes"]) -> Annotated[Host, "nodes"]:
    """The sum over each node's children."""
    sums = np.zeros(tree.node_count)
    np.add.at(sums, tree._parent[1:], amounts[1:])
    return sums


def subtree_savings(
    tree: Tree, savings: Annotated[Host, "nodes"], least: float
) -> Annotated[Host, "nodes"]:
    """What each subtree saves, once the subtrees below it that save `least` or less are gone."""
    total = savings.copy()
    for nodes in reversed(tree._levels[1:]):
        kept = nodes[total[nodes] > least]
        np.add.at(total, tree._parent[kept], total[kept])
    return total
