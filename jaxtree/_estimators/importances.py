"""How much each column contributes to a tree."""

from typing import Annotated

import numpy as np

from jaxtree._tree import Tree
from jaxtree._typing import Host


def feature_importances(tree: Tree) -> Annotated[Host, "features"]:
    """Each column's share of the weighted decrease in impurity; zeros if there is none."""
    weight = tree.weighted_n_node_samples
    cost = weight / weight[0] * tree.impurity
    decrease = cost - np.bincount(tree._parent[1:], cost[1:], tree.node_count)
    splits = ~tree._is_leaf
    # A split of no gain can come out a rounding below zero.
    totals = np.bincount(tree.feature[splits], decrease[splits].clip(0), tree.n_features)
    return totals / (totals.sum() or 1.0)
