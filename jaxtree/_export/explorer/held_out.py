"""What other rows come to at every node that they pass."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxtree._data.jax_arrays import to_host
from jaxtree._data.reading import read_validation
from jaxtree._predict.route import visits
from jaxtree._tree import Tree

# Visits of a row to a node that are held at a time: some tens of megabytes.
BLOCK = 1 << 20


class HeldOut(NamedTuple):
    """As in training, a row that C4.5 blends counts at each node, and weighs as its part."""

    n_rows: Int[np.ndarray, "nodes"]
    # Class shares; or the mean, and the mean absolute error of the node's own prediction.
    # Zeros where no row arrives.
    means: Float[np.ndarray, "nodes figures"]


def held_out(tree: Tree, X: Any, y: Any) -> HeldOut:
    data = read_validation(X, y, schema=tree._schema, classes=tree._classes, n_outputs=1)
    targets, n_nodes = to_host(data.y)[:, 0], tree.node_count
    n_rows, weight = np.zeros(n_nodes, np.int64), np.zeros(n_nodes)
    sums = np.zeros((n_nodes, 2 if tree._classes is None else tree.n_classes[0]))
    for row, node, part in visits(tree, to_host(data.matrix), BLOCK):
        target = targets[row]
        n_rows += np.bincount(node, minlength=n_nodes)
        weight += np.bincount(node, part, n_nodes)
        if tree._classes is None:
            sums[:, 0] += np.bincount(node, part * target, n_nodes)
            sums[:, 1] += np.bincount(node, part * abs(target - tree.value[node, 0, 0]), n_nodes)
        else:
            known = target >= 0
            np.add.at(sums, (node[known], target[known]), part[known])
    return HeldOut(n_rows, sums / np.where(weight > 0, weight, 1.0)[:, None])
