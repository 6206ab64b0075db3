"""The held-out loss of a tree of medians, which is judged by the error that it was grown by."""

import numpy as np
from jaxtyping import Float

from jaxtree._predict.route import Parts
from jaxtree._prune.bottom_up import sum_children
from jaxtree._prune.cost_complexity import Links
from jaxtree._prune.held_out import LOSS_TIE, Sample, whole_and_blended
from jaxtree._tree import Tree


def absolute_savings(
    tree: Tree, sample: Sample, parts: Parts, ties: int
) -> Float[np.ndarray, "nodes"]:
    """The fall in absolute error by each split above these parts; a tie takes the given sign."""
    saved, median = np.zeros(tree.node_count), tree.value[..., 0]
    row, node, _ = parts
    while node.any():
        row, node = row[node > 0], node[node > 0]
        own, before = median[node], median[tree._parent[node]]
        # All targets beyond the two medians save alike, so an outlier need cancel no digits.
        y = sample.y[row].clip(np.minimum(own, before), np.maximum(own, before))
        saving = abs(y - before) - abs(y - own) + ties * LOSS_TIE * abs(own - before)
        np.add.at(saved, node, sample.weight[row] * saving.mean(-1))
        node = tree._parent[node]
    return sum_children(tree, saved)


def absolute_errors(tree: Tree, links: Links, sample: Sample) -> Float[np.ndarray, "subtrees"]:
    """The mean absolute error on the sample of each subtree on the path."""
    row, node, _ = ends = whole_and_blended(tree, sample)[0]
    rises = np.bincount(links.step, absolute_savings(tree, sample, ends, ties=0))
    rises[0] = sample.weight[row] @ abs(sample.y[row] - tree.value[node, :, 0]).mean(-1)
    return rises.cumsum() / sample.weight.sum()
