"""The definition of a split, and of where it sends rows, in NumPy."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool, Float, Float64, Int

from jaxtree._data.sparse import SparseMatrix
from jaxtree._predict.memo import per_tree
from jaxtree._ragged import ranges
from jaxtree._tree import BLEND, Tree

# Up to here a Python loop over the rows beats the fixed cost of NumPy's calls on each level.
FEW_ROWS = 16
# Parts of rows that move together: enough to hide the cost of a call, and they stay in cache.
BATCH_PARTS = 1 << 15
# A listed category's key holds its node above this many bits of code.
CODE_BITS = 32

# Rows, their nodes, and how much of each row is there.
Parts = tuple[Int[np.ndarray, "parts"], Int[np.ndarray, "parts"], Float64[np.ndarray, "parts"]]
HostMatrix = Float[np.ndarray, "rows features"] | SparseMatrix


def branches(
    tree: Tree, nodes: Int[np.ndarray, "n"], x: Float[np.ndarray, "n"]
) -> Int[np.ndarray, "n"]:
    """The branch, STOP or BLEND that each value takes at its split."""
    threshold, missing = tree.threshold[nodes], np.isnan(x)
    branch = (x > threshold).astype(np.intp)
    if len(tree._category_node):
        coded = np.flatnonzero(np.isnan(threshold) & ~missing)
        branch[coded] = _category_branches(tree, nodes[coded], x[coded].astype(np.int64))
    branch[missing] = tree._missing_branch[nodes[missing]]
    return branch


def _category_branches(
    tree: Tree, nodes: Int[np.ndarray, "n"], codes: Int[np.ndarray, "n"]
) -> Int[np.ndarray, "n"]:
    listed, keys = _listed_keys(tree), (nodes.astype(np.int64) << CODE_BITS) + codes
    at = np.minimum(listed.searchsorted(keys), len(listed) - 1)
    return np.where(listed[at] == keys, tree._category_branch[at], tree._unseen_branch[nodes])


@per_tree
def _listed_keys(tree: Tree) -> Int[np.ndarray, "listed"]:
    return (tree._category_node.astype(np.int64) << CODE_BITS) + tree._category_code


@per_tree
def shares(tree: Tree) -> Float64[np.ndarray, "nodes"]:
    """The part of a blended row that each node takes from its parent."""
    parent, weight = tree._parent[1:], tree.weighted_n_node_samples[1:]
    return np.concatenate([[1.0], weight / np.bincount(parent, weight)[parent]])


def advance(tree: Tree, parts: Parts, branch: Int[np.ndarray, "parts"]) -> Parts:
    """Move parts one level down: to their branch, to every branch, or nowhere."""
    row, node, weight = parts
    blends = branch == BLEND
    fan = np.where(blends, tree._n_children[node], branch >= 0)
    child = tree._children[ranges(tree._child_start[node] + np.maximum(branch, 0), fan)]
    share = np.where(blends.repeat(fan), shares(tree)[child], 1.0)
    return row.repeat(fan), child, weight.repeat(fan) * share


def stops(tree: Tree, matrix: HostMatrix) -> Int[np.ndarray, "rows"]:
    """The node where each row stops: a leaf, or a split that gives it no single branch."""
    if len(matrix) <= FEW_ROWS and isinstance(matrix, np.ndarray):
        return np.array([_stop(tree, row) for row in matrix], np.intp)
    return _descend(tree, matrix, np.arange(len(matrix)), np.zeros(len(matrix), np.intp))[0]


def _stop(tree: Tree, row: Float[np.ndarray, "features"]) -> int:
    node = 0
    while (feature := tree.feature.item(node)) >= 0:
        x, threshold = row.item(feature), tree.threshold.item(node)
        if x <= threshold or x > threshold:
            branch = x > threshold
        else:
            branch = branches(tree, np.array([node]), np.array([x])).item()
        if branch < 0:
            break
        node = tree._children.item(tree._child_start.item(node) + branch)
    return node


def _descend(
    tree: Tree,
    matrix: HostMatrix,
    rows: Int[np.ndarray, "n"],
    nodes: Int[np.ndarray, "n"],
) -> tuple[Int[np.ndarray, "n"], Bool[np.ndarray, "n"]]:
    """Where these rows stop on their way down from these nodes, and whether they blend there."""
    nodes, blends = nodes.copy(), np.zeros(len(nodes), bool)
    moving = np.flatnonzero(~tree._is_leaf[nodes])
    while len(moving):
        at = nodes[moving]
        branch = branches(tree, at, matrix[rows[moving], tree.feature[at]])
        if branch.min() < 0:
            blends[moving[branch == BLEND]] = True
            moving, at, branch = (array[branch >= 0] for array in (moving, at, branch))
        nodes[moving] = at = tree._children[tree._child_start[at] + branch]
        moving = moving[~tree._is_leaf[at]]
    return nodes, blends


def destinations(tree: Tree, matrix: HostMatrix) -> Parts:
    """Where each row's parts end, as (row, node, weight), sorted by row and then node."""
    row, node, weight = map(np.concatenate, zip(*_ends(tree, matrix), strict=True))
    order = np.lexsort((node, row))
    return row[order], node[order], weight[order]


def blended_values(tree: Tree, matrix: HostMatrix) -> Float64[np.ndarray, "rows outputs classes"]:
    """The weighted sum of the values where each row's parts end."""
    total = np.zeros((tree.value[0].size, len(matrix)))
    value = tree.value.reshape(tree.node_count, -1)
    for row, node, weight in _ends(tree, matrix):
        for column, sums in enumerate(total):
            np.add.at(sums, row, weight * value[node, column])
    return total.T.reshape(-1, *tree.value.shape[1:])


def _ends(tree: Tree, matrix: HostMatrix) -> Iterator[Parts]:
    """Batches of finished parts. Going depth-first bounds memory, however the rows multiply."""
    count = len(matrix)
    pending: list[Parts] = [(np.arange(count), np.zeros(count, np.intp), np.ones(count))]
    while pending:
        row, node, weight = pending.pop()
        node, blends = _descend(tree, matrix, row, node)
        yield row[~blends], node[~blends], weight[~blends]
        row, node, weight = row[blends], node[blends], weight[blends]

        # Fan out one batch, and leave the other parts to wait at their splits.
        now = tree._n_children[node].cumsum().searchsorted(BATCH_PARTS) + 1
        if now < len(row):
            pending.append((row[now:], node[now:], weight[now:]))
        if len(row):
            batch = row[:now], node[:now], weight[:now]
            pending.append(advance(tree, batch, np.full_like(node[:now], BLEND)))
