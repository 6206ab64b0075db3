"""Taking out the splits that, with all that lies below them, lower the goal's cost by nothing."""

import numpy as np
from jaxtyping import Float64

from jaxtree._grow.lookahead.goal import LOSSES, Goal
from jaxtree._tree import Tree, collapse_nodes
from jaxtree._typing import Host

# A smaller share of a node's cost than this is rounding.
LEAST_SAVING = 2.0**-44


def without_idle_splits(tree: Tree, goal: Goal) -> Tree:
    cost = _node_costs(tree, goal)
    of_leaves = np.where(tree._is_leaf, cost, 0)
    for nodes in reversed(tree._levels[1:]):
        np.add.at(of_leaves, tree._parent[nodes], of_leaves[nodes])
    return collapse_nodes(tree, cost - of_leaves <= LEAST_SAVING * abs(cost))


def _node_costs(tree: Tree, goal: Goal) -> Float64[Host, "nodes"]:
    """Up to a part that adds up over the rows, and in a unit that cannot overflow."""
    whole = tree.weighted_n_node_samples[0]
    weight = tree.weighted_n_node_samples / whole
    if tree._classes is None or goal.cost not in LOSSES:
        return weight * tree.impurity
    sums = np.moveaxis(tree._raw, 0, -1) / whole
    if goal.cost == "error":
        return -sums.max(1).sum(0)
    return LOSSES[goal.cost].of_leaves(sums, weight)
