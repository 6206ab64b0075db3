"""How much each column contributes to a tree."""

import numpy as np
from jaxtyping import Float

from jaxtree._prune.bottom_up import split_savings
from jaxtree._prune.cost_complexity import node_costs
from jaxtree._prune.scale import with_finite_costs
from jaxtree._tree import Tree


def feature_importances(tree: Tree) -> Float[np.ndarray, "features"]:
    """Each column's share of the weighted decrease in impurity; zeros if there is none."""
    tree, _ = with_finite_costs(tree)
    # Under costs, the impurity that the splits went by is that of the weighted classes.
    impurity = "impurity" if tree._costs is None else tree._impurity_name
    # A split of no gain can come out a rounding below zero.
    decrease = split_savings(tree, node_costs(tree, impurity)).clip(0)
    splits = ~tree._is_leaf
    totals = np.bincount(tree.feature[splits], decrease[splits], tree.n_features)
    return totals / (totals.sum() or 1.0)
