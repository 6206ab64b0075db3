"""Where rows go in a tree, on the native core."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from jaxtyping import Float, Float64, Int, Shaped

from jaxtree._data.sparse import SparseMatrix
from jaxtree._kernels.devices import thread_count
from jaxtree._kernels.native import aligned_matrix, core
from jaxtree._predict.memo import per_tree
from jaxtree._tree import Tree

# Fewer steps and copied bytes than this take less time than counting the cores.
SHARED_WORK = 1 << 19
NO_LIMIT = 1 << 62

# Rows, their nodes, and how much of each row is there.
Parts = tuple[Int[np.ndarray, "parts"], Int[np.ndarray, "parts"], Float64[np.ndarray, "parts"]]
HostMatrix = Float[np.ndarray, "rows features"] | SparseMatrix


@per_tree
def native_tree(tree: Tree) -> Any:
    """The core's copy, which it has checked."""
    return core().Tree(tree)


def look_up(
    tree: Tree, matrix: HostMatrix, by_node: Shaped[np.ndarray, "nodes ..."], n_jobs: int | None
) -> Shaped[np.ndarray, "rows ..."]:
    """The entry of `by_node` for the node where each row stops."""
    if by_node.dtype.hasobject or not by_node.size:
        return by_node.take(look_up(tree, matrix, np.arange(tree.node_count), n_jobs), axis=0)
    native, result = native_tree(tree), np.empty((len(matrix), *by_node.shape[1:]), by_node.dtype)
    threads = _threads(len(matrix) * native.depth + result.nbytes // 4, n_jobs)
    native.look_up(aligned_matrix(matrix), _as_bytes(by_node), _as_bytes(result), threads)
    return result


def blended_values(
    tree: Tree, matrix: HostMatrix, n_jobs: int | None
) -> Float64[np.ndarray, "rows outputs classes"]:
    """The weighted sum of the values where each row's parts end."""
    native, total = native_tree(tree), np.zeros((len(matrix), *tree.value.shape[1:]))
    threads = _threads(len(matrix) * native.depth**2, n_jobs)
    native.add_blended(aligned_matrix(matrix), tree.value, total, threads)
    return total


def destinations(tree: Tree, matrix: HostMatrix) -> Parts:
    """Where each row's parts end, as (row, node, weight), sorted by row and then node."""
    return native_tree(tree).parts(aligned_matrix(matrix), False, 0, NO_LIMIT)


def visits(tree: Tree, matrix: HostMatrix, most: int) -> Iterator[Parts]:
    """Every node that the rows pass through, in blocks of whole rows of about `most` visits."""
    matrix, first_row = aligned_matrix(matrix), 0
    while first_row < len(matrix):
        block = native_tree(tree).parts(matrix, True, first_row, most)
        first_row = int(block[0][-1]) + 1
        yield block


@per_tree
def shares(tree: Tree) -> Float64[np.ndarray, "nodes"]:
    """The part of a blended row that each node takes from its parent."""
    parent, weight = tree._parent[1:], tree.weighted_n_node_samples[1:]
    return np.concatenate([[1.0], weight / np.bincount(parent, weight)[parent]])


def _threads(work: int, n_jobs: int | None) -> int:
    return 1 if work < SHARED_WORK else thread_count(n_jobs)


def _as_bytes(array: np.ndarray) -> np.ndarray:
    return array.ravel().view(np.uint8)
