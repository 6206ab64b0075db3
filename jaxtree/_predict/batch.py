"""Predictions for a whole table, as NumPy arrays."""

from typing import Annotated

import numpy as np
from scipy import sparse

from jaxtree._kernels.devices import DeviceChoice
from jaxtree._predict import route
from jaxtree._predict.memo import per_tree
from jaxtree._tree import BLEND, Tree
from jaxtree._typing import Array, Host


def apply(
    tree: Tree,
    matrix: Annotated[Array, "rows features"],
    *,
    device: DeviceChoice = None,
    n_jobs: int | None = None,
) -> Annotated[Host, "rows"]:
    """The node where each row stops."""
    return route.stops(tree, np.asarray(matrix))


def values(
    tree: Tree,
    matrix: Annotated[Array, "rows features"],
    *,
    device: DeviceChoice = None,
    n_jobs: int | None = None,
) -> Annotated[Host, "rows outputs classes"]:
    """Each row's class shares or mean, blended where C4.5 meets a missing value."""
    nodes = apply(tree, matrix, device=device, n_jobs=n_jobs)
    result = tree.value.take(nodes, axis=0)
    if len(rows := _blending_rows(tree, nodes)):
        result[rows] = route.blended_values(tree, np.asarray(matrix[rows]))
    return result


def best_classes(
    tree: Tree,
    matrix: Annotated[Array, "rows features"],
    *,
    device: DeviceChoice = None,
    n_jobs: int | None = None,
) -> Annotated[Host, "rows outputs"]:
    """The index of each row's predicted class."""
    nodes = apply(tree, matrix, device=device, n_jobs=n_jobs)
    result = node_classes(tree).take(nodes, axis=0)
    if len(rows := _blending_rows(tree, nodes)):
        result[rows] = tree._best_class(route.blended_values(tree, np.asarray(matrix[rows])))
    return result


def decision_path(
    tree: Tree,
    matrix: Annotated[Array, "rows features"],
    *,
    device: DeviceChoice = None,
    n_jobs: int | None = None,
) -> sparse.csr_matrix:
    """A rows × nodes indicator of the nodes from the root to where each row stops."""
    nodes = apply(tree, matrix, device=device, n_jobs=n_jobs)
    bounds = np.concatenate([[0], (_depths(tree)[nodes] + 1).cumsum()])
    path, at = np.empty(bounds[-1], np.intp), bounds[1:] - 1
    while len(nodes):
        path[at] = nodes
        below_root = nodes > 0
        nodes, at = tree._parent[nodes[below_root]], at[below_root] - 1
    shape = (len(matrix), tree.node_count)
    return sparse.csr_matrix((np.ones(len(path), np.intp), path, bounds), shape=shape)


def _blending_rows(tree: Tree, nodes: Annotated[Host, "rows"]) -> Annotated[Host, "some"]:
    """The rows that stopped at a split which blends missing values."""
    if not tree._c45:
        return np.zeros(0, np.intp)
    return np.flatnonzero(tree._missing_branch[nodes] == BLEND)


@per_tree
def node_classes(tree: Tree) -> Annotated[Host, "nodes outputs"]:
    """The class that each node predicts."""
    return tree._best_class(tree.value)


@per_tree
def _depths(tree: Tree) -> Annotated[Host, "nodes"]:
    depth = np.empty(tree.node_count, np.intp)
    for level, nodes in enumerate(tree._levels):
        depth[nodes] = level
    return depth
