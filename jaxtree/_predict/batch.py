"""Predictions for a whole table, as NumPy arrays."""

from typing import Annotated

import numpy as np
from scipy import sparse

from jaxtree._kernels.devices import DeviceChoice
from jaxtree._predict import route, stream
from jaxtree._predict.memo import per_tree
from jaxtree._tree import BLEND, Tree
from jaxtree._typing import Array, Host

# NumPy routes this many rows in a few milliseconds, which a compilation would take long to repay.
SMALL_TABLE_ROWS = 1 << 13


def apply(
    tree: Tree,
    matrix: Annotated[Array, "rows features"],
    *,
    device: DeviceChoice = None,
    n_jobs: int | None = None,
) -> Annotated[Host, "rows"]:
    """The node where each row stops."""
    return _look_up(tree, matrix, _numbers(tree), device, n_jobs)


def values(
    tree: Tree,
    matrix: Annotated[Array, "rows features"],
    *,
    device: DeviceChoice = None,
    n_jobs: int | None = None,
) -> Annotated[Host, "rows outputs classes"]:
    """Each row's class shares or mean, blended where C4.5 meets a missing value."""
    if not tree._c45:
        return _look_up(tree, matrix, tree.value, device, n_jobs)
    nodes = apply(tree, matrix, device=device, n_jobs=n_jobs)
    result = tree.value[nodes]
    if len(rows := np.flatnonzero(tree._missing_branch[nodes] == BLEND)):
        result[rows] = route.blended_values(tree, stream.to_host(matrix)[rows])
    return result


def best_classes(
    tree: Tree,
    matrix: Annotated[Array, "rows features"],
    *,
    device: DeviceChoice = None,
    n_jobs: int | None = None,
) -> Annotated[Host, "rows outputs"]:
    """The index of each row's predicted class."""
    if tree._c45:
        return tree._best_class(values(tree, matrix, device=device, n_jobs=n_jobs))
    return _look_up(tree, matrix, node_classes(tree), device, n_jobs)


def labels(
    tree: Tree,
    matrix: Annotated[Array, "rows features"],
    *,
    device: DeviceChoice = None,
    n_jobs: int | None = None,
) -> list[Annotated[Host, "rows"]]:
    """For each output, each row's predicted label."""
    assert tree._classes is not None
    if tree.n_outputs == 1 and not tree._c45 and len(matrix) > tree.node_count:
        by_node = tree._classes[0].take(node_classes(tree)[:, 0])
        return [_look_up(tree, matrix, by_node, device, n_jobs)]
    best = best_classes(tree, matrix, device=device, n_jobs=n_jobs)
    return [names.take(best[:, output]) for output, names in enumerate(tree._classes)]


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


def _look_up(
    tree: Tree, matrix: Array, by_node: Host, device: DeviceChoice, n_jobs: int | None
) -> Host:
    """The entry of `by_node` for the node where each row stops."""
    if len(matrix) <= SMALL_TABLE_ROWS:
        return by_node.take(route.stops(tree, stream.to_host(matrix)), axis=0)
    return stream.look_up(tree, matrix, by_node, device, n_jobs)


@per_tree
def _numbers(tree: Tree) -> Annotated[Host, "nodes"]:
    return np.arange(tree.node_count)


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
