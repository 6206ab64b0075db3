"""How the nodes of a tree do on other rows."""

from typing import Any

import numpy as np
from jaxtyping import Float, Shaped

from jaxtree._data.jax_arrays import to_host
from jaxtree._data.reading import read_validation
from jaxtree._predict.route import destinations
from jaxtree._tree import Tree


def scores_by_node(
    tree: Tree, X: Any, y: Any, of_class: int | None
) -> dict[str, Shaped[np.ndarray, "nodes"]]:
    """The rows that end at each node, and means over them.

    As in training, a row that C4.5 blends counts at each node that it reaches, and weighs there
    as much as its part.
    """
    data = read_validation(X, y, schema=tree._schema, classes=tree._classes, n_outputs=1)
    row, node, part = destinations(tree, to_host(data.matrix))
    target = to_host(data.y)[row, 0]
    weight = np.bincount(node, part, tree.node_count)

    def mean(values: Shaped[np.ndarray, "parts"]) -> Float[np.ndarray, "nodes"]:
        total = np.bincount(node, part * values, tree.node_count)
        return total / np.where(weight > 0, weight, np.nan)

    scores: dict[str, np.ndarray] = {"n_rows": np.bincount(node, minlength=tree.node_count)}
    if tree._classes is None:
        error = target - tree.value[node, 0, 0]
        scores["mean"] = mean(target)
        scores["mean_absolute_error"] = mean(np.abs(error))
        scores["mean_squared_error"] = mean(error**2)
    else:
        scores["accuracy"] = mean(target == tree._best_class(tree.value[:, 0])[node])
        if of_class is not None:
            scores["share"] = mean(target == of_class)
    return scores
