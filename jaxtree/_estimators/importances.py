"""How much each split and each column contributes to a tree."""

import numpy as np
from jaxtyping import Float

from jaxtree._prune.bottom_up import split_savings
from jaxtree._prune.cost_complexity import node_costs
from jaxtree._prune.scale import with_finite_costs
from jaxtree._tree import Tree


def impurity_decreases(tree: Tree) -> Float[np.ndarray, "nodes"]:
    """The weighted decrease in impurity by each split, up to a common factor; 0 at a leaf."""
    tree, _ = with_finite_costs(tree)
    # A split of no gain can come out a rounding below zero.
    return split_savings(tree, node_costs(tree, "impurity")).clip(0)


def feature_importances(tree: Tree) -> Float[np.ndarray, "features"]:
    """Each column's share of the weighted decrease in impurity; zeros if there is none."""
    splits = ~tree._is_leaf
    totals = np.bincount(tree.feature[splits], impurity_decreases(tree)[splits], tree.n_features)
    return totals / (totals.sum() or 1.0)
