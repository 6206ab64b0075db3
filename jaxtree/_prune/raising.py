"""C4.5's pruning with subtree raising. The native core sends the rows down the tree again."""

from dataclasses import replace

import numpy as np

from jaxtree._data.dataset import Dataset
from jaxtree._data.host_table import on_host
from jaxtree._kernels.native import aligned, aligned_matrix
from jaxtree._predict.route import native_tree
from jaxtree._prune.cells import tested_cells
from jaxtree._prune.pessimistic import Confidence
from jaxtree._ragged import ranges
from jaxtree._tree import BLEND, STOP, UNDEFINED, Tree, collapse_nodes


def prune_with_raising(tree: Tree, data: Dataset, confidence: float) -> Tree:
    """Pessimistic pruning in which a node's heaviest child may also take the node's place.

    `data` is what the tree was grown on.
    """
    if tree.node_count == 1:
        return tree
    matrix = aligned_matrix(tested_cells(tree, on_host(data.matrix), len(data.y)))
    weight = None if data.weight is None else aligned(data.weight)
    # The nodes come level by level. Each has the test of its `source` in the grown tree.
    parent, source, code, saw_missing, weights, counts = native_tree(tree).prune_with_raising(
        matrix, data.y, weight, tree._raw[0], Confidence.of(confidence)
    )
    weights, counts = weights.reshape(len(parent), -1), counts.reshape(len(parent), -1)
    n_children = np.bincount(parent[1:], minlength=len(parent))
    total, threshold = weights.sum(-1), tree.threshold[source]
    value, is_listed = weights / total[:, None], np.isnan(threshold)[parent[1:]]
    raised = replace(
        tree,
        _parent=parent,
        feature=np.where(n_children > 0, tree.feature[source], UNDEFINED),
        threshold=threshold,
        _missing_branch=np.full(len(parent), BLEND),
        _unseen_branch=np.full(len(parent), STOP),
        _category_node=parent[1:][is_listed],
        _category_code=code[1:][is_listed],
        _category_branch=ranges(np.zeros_like(n_children), n_children)[is_listed],
        n_node_samples=counts.sum(-1),
        weighted_n_node_samples=total,
        impurity=(value * np.log2(1 / np.where(value > 0, value, 1))).sum(-1),
        value=value[:, None],
        _raw=weights[:, None],
        _counts=counts[:, None],
        _saw_missing=saw_missing,
    )
    return collapse_nodes(raised, n_children < 2)
