"""Merging of subtrees that predict one thing."""

import numpy as np

from jaxtree._tree import Tree, collapse_nodes


def prune_redundant(tree: Tree) -> Tree:
    """Make a leaf of every subtree whose leaves all predict what its root predicts."""
    answer = tree.value[..., 0] if tree._classes is None else tree._best_class(tree.value)
    matters = np.zeros(tree.node_count, bool)
    for nodes in reversed(tree._levels[1:]):
        parent = tree._parent[nodes]
        matters[parent[matters[nodes] | (answer[nodes] != answer[parent]).any(-1)]] = True
    return collapse_nodes(tree, ~matters)
