"""What C4.5 does to every tree that it has grown, pruned or not."""

import numpy as np

from jaxtree._prune.bottom_up import split_savings, subtree_savings
from jaxtree._tree import Tree, collapse_nodes

# C4.5 drops a subtree unless it saves more training errors than this.
COLLAPSE_MARGIN = 1e-3


def collapse(tree: Tree) -> Tree:
    """Make a leaf of every subtree that makes as many training errors as its root."""
    errors = (tree._raw.sum(-1) - tree._raw.max(-1)).mean(-1)
    saved = subtree_savings(tree, split_savings(tree, errors), least=-np.inf)
    return collapse_nodes(tree, saved <= COLLAPSE_MARGIN)
