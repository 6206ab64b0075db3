"""Predictions for a whole table, as NumPy arrays."""

from typing import Unpack

import numpy as np
from jaxtyping import Float64, Int, Shaped
from scipy import sparse
from sklearn import get_config

from jaxtree._data.dataset import Matrix
from jaxtree._data.jax_arrays import to_host
from jaxtree._predict import route
from jaxtree._predict.memo import per_tree
from jaxtree._predict.placement import Placement, look_up
from jaxtree._tree import BLEND, Tree


def apply(tree: Tree, matrix: Matrix, **placement: Unpack[Placement]) -> Int[np.ndarray, "rows"]:
    """The node where each row stops."""
    return look_up(tree, matrix, _numbers(tree), **placement)


def values(
    tree: Tree, matrix: Matrix, **placement: Unpack[Placement]
) -> Float64[np.ndarray, "rows outputs classes"]:
    """Each row's class shares or mean, blended where C4.5 meets a missing value."""
    if not tree._blends:
        return look_up(tree, matrix, tree.value, **placement)
    nodes = apply(tree, matrix, **placement)
    result = tree.value[nodes]
    if len(rows := np.flatnonzero(tree._missing_branch[nodes] == BLEND)):
        parted = to_host(matrix).take(rows, axis=0)
        result[rows] = route.blended_values(tree, parted, placement.get("n_jobs"))
    return result


def best_classes(
    tree: Tree, matrix: Matrix, **placement: Unpack[Placement]
) -> Int[np.ndarray, "rows outputs"]:
    """The index of each row's predicted class."""
    if tree._blends:
        return tree._best_class(values(tree, matrix, **placement))
    return look_up(tree, matrix, node_classes(tree), **placement)


def labels(
    tree: Tree, matrix: Matrix, **placement: Unpack[Placement]
) -> list[Shaped[np.ndarray, "rows"]]:
    """For each output, each row's predicted label."""
    assert tree._classes is not None
    if tree.n_outputs == 1 and not tree._blends and len(matrix) > tree.node_count:
        by_node = tree._classes[0].take(node_classes(tree)[:, 0])
        return [look_up(tree, matrix, by_node, **placement)]
    best = best_classes(tree, matrix, **placement)
    return [names.take(best[:, output]) for output, names in enumerate(tree._classes)]


def decision_path(
    tree: Tree, matrix: Matrix, **placement: Unpack[Placement]
) -> sparse.csr_matrix | sparse.csr_array:
    """A rows × nodes indicator of the nodes from the root to where each row stops."""
    nodes = apply(tree, matrix, **placement)
    bounds = np.concatenate([[0], (_depths(tree)[nodes] + 1).cumsum()])
    path, at = np.empty(bounds[-1], np.intp), bounds[1:] - 1
    while len(nodes):
        path[at] = nodes
        below_root = nodes > 0
        nodes, at = tree._parent[nodes[below_root]], at[below_root] - 1
    csr = sparse.csr_array if get_config()["sparse_interface"] == "sparray" else sparse.csr_matrix
    # As a matrix first, which narrows the indices to the int32 that scikit-learn's models need.
    shape = (len(matrix), tree.node_count)
    return csr(sparse.csr_matrix((np.ones(len(path), np.intp), path, bounds), shape=shape))


@per_tree
def _numbers(tree: Tree) -> Int[np.ndarray, "nodes"]:
    return np.arange(tree.node_count)


@per_tree
def node_classes(tree: Tree) -> Int[np.ndarray, "nodes outputs"]:
    """The class that each node predicts."""
    return tree._best_class(tree.value)


@per_tree
def _depths(tree: Tree) -> Int[np.ndarray, "nodes"]:
    depth = np.empty(tree.node_count, np.intp)
    for level, nodes in enumerate(tree._levels):
        depth[nodes] = level
    return depth
