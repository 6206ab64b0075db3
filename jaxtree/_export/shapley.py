"""Exact path-dependent Shapley values.

A coalition of columns is worth the prediction when only those are known: at a split on any other
column, the row goes down every branch in proportion to training weight.

For a leaf and a column j on its path, let z_j be the product of the shares of weight along the
edges that test j, and o_j be 1 if the row takes all of these edges, else 0. With
f_j(t) = o_j·t + z_j·(1 − t), the leaf adds to the value of j

    value · ∫₀¹ (o_j − z_j) / f_j(t) · Π_k f_k(t) dt.

The integrand is a polynomial of lower degree than the path has columns, so Gauss–Legendre
quadrature is exact with half as many points. One pass carries the product down the tree and its
sum over the leaves up; each edge adds the change that it makes to (o_j − z_j) / f_j, times that
sum. A row costs edges × points.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import roots_legendre

from jaxtree._data.sparse import SparseMatrix
from jaxtree._kernels.loops import inner, loop, numba_is_available
from jaxtree._predict import route
from jaxtree._tree import BLEND, STOP, Tree

# Rows that pass an edge together: enough for vector instructions to pay, and they stay in cache.
BLOCK_ROWS = 256
# Numbers that a block may hold, 32 MB. A large tree or many classes make its rows fewer.
BLOCK_CELLS = 1 << 22
# Up to this many rows × edges × points × values, Python finishes before Numba is imported.
SMALL_WORK = 100_000


class Edges(NamedTuple):
    """The ways out of the splits, depth-first. A stop is an edge with no weight, to a leaf."""

    # Among the splits, and among the columns that the tree tests.
    split: Int[np.ndarray, "edges"]
    column: Int[np.ndarray, "edges"]
    branch: Int[np.ndarray, "edges"]
    # Of the edge's lower end.
    depth: Int[np.ndarray, "edges"]
    share: Float[np.ndarray, "edges"]
    # Less the base, so that a large mean costs no digits; 0 unless the edge ends at a leaf.
    value: Float[np.ndarray, "edges values"]


class Path(NamedTuple):
    """The edges from the root to the present one, by depth. Depth 0 stands for no edge."""

    column: Int[np.ndarray, "depths"]
    # The depth of the nearest edge above that tests the same column.
    earlier: Int[np.ndarray, "depths"]
    # The depth of the lowest edge that tests each column.
    latest: Int[np.ndarray, "columns"]
    # z and o of the edge's column, and Π f, down to the edge.
    cover: Float[np.ndarray, "depths"]
    taken: Bool[np.ndarray, "depths rows"]
    product: Float[np.ndarray, "depths points rows"]
    # The edge's change to (o − z) / f, times the point's weight.
    change: Float[np.ndarray, "depths points rows"]
    # Σ value · Π f, over the finished leaves below the edge.
    below: Float[np.ndarray, "depths values points rows"]


def expected_value(tree: Tree) -> Float[np.ndarray, "outputs classes"]:
    """The mean of the leaves' values, by their training weight."""
    weight = tree.weighted_n_node_samples[tree._is_leaf]
    return np.tensordot(weight / weight.sum(), tree.value[tree._is_leaf], 1)


def shap_values(
    tree: Tree, matrix: Float[np.ndarray, "rows features"] | SparseMatrix
) -> Float[np.ndarray, "rows features outputs classes"]:
    """Over the features, they add up to the row's prediction less `expected_value`."""
    result = np.zeros((len(matrix), tree.n_features, *tree.value.shape[1:]))
    if tree.node_count == 1:
        return result
    splits = np.flatnonzero(~tree._is_leaf)
    columns, column_of_split = np.unique(tree.feature[splits], return_inverse=True)
    edges = _edges(tree, splits, column_of_split)
    most_on_a_path = min(tree.max_depth, len(columns))
    roots, weights = roots_legendre((most_on_a_path + 1) // 2)
    points, weights = (roots + 1) / 2, weights / 2

    n_depths, n_values = tree.max_depth + 1, edges.value.shape[1]
    row_cells = len(splits) + (n_depths * len(points) + len(columns)) * (n_values + 2)
    block_rows = min(max(BLOCK_CELLS // row_cells, 1), BLOCK_ROWS, len(matrix))
    path = _empty_path(n_depths, len(columns), n_values, len(points), block_rows)
    is_small = len(matrix) * edges.value.size * len(points) <= SMALL_WORK
    add_values = _add_values.python if is_small or not numba_is_available() else _add_values

    for start in range(0, len(matrix), block_rows):
        rows = slice(start, start + block_rows)
        block = matrix.scipy[rows].toarray() if isinstance(matrix, SparseMatrix) else matrix[rows]
        x = block.T[tree.feature[splits]]
        branches = route.branches(tree, splits.repeat(len(block)), x.ravel()).reshape(x.shape)
        values = np.zeros((len(columns), n_values, len(block)))
        add_values(edges, path, points, weights, branches, values)
        by_row = values.transpose(2, 0, 1)
        result[rows, columns] = by_row.reshape(len(block), len(columns), *result.shape[2:])
    return result


def _edges(
    tree: Tree, splits: Int[np.ndarray, "splits"], column_of_split: Int[np.ndarray, "splits"]
) -> Edges:
    depth, branch = np.zeros((2, tree.node_count), np.intp)
    for level, nodes in enumerate(tree._levels):
        depth[nodes] = level
    by_parent = tree._children
    branch[by_parent] = np.arange(len(by_parent)) - tree._child_start[tree._parent[by_parent]]
    value = (tree.value - expected_value(tree)).reshape(tree.node_count, -1)

    children, stops = np.arange(1, tree.node_count), np.flatnonzero(tree._may_stop)
    # A split's stop follows the edge into that split.
    order = np.argsort(np.concatenate([children, stops]), kind="stable")

    def join(of_children: np.ndarray, of_stops: np.ndarray) -> np.ndarray:
        return np.concatenate([of_children, of_stops])[order]

    split = splits.searchsorted(join(tree._parent[children], stops))
    return Edges(
        split=split,
        column=column_of_split[split],
        branch=join(branch[children], np.full(len(stops), STOP)),
        depth=depth[splits[split]] + 1,
        share=join(route.shares(tree)[children], np.zeros(len(stops))),
        value=join(value[children] * tree._is_leaf[children, None], value[stops]),
    )


def _empty_path(n_depths: int, n_columns: int, n_values: int, n_points: int, n_rows: int) -> Path:
    return Path(
        column=np.zeros(n_depths, np.intp),
        earlier=np.zeros(n_depths, np.intp),
        latest=np.zeros(n_columns, np.intp),
        cover=np.ones(n_depths),
        taken=np.ones((n_depths, n_rows), bool),
        product=np.ones((n_depths, n_points, n_rows)),
        change=np.zeros((n_depths, n_points, n_rows)),
        below=np.zeros((n_depths, n_values, n_points, n_rows)),
    )


@loop
def _add_values(
    edges: Edges,
    path: Path,
    points: Float[np.ndarray, "points"],
    weights: Float[np.ndarray, "points"],
    branches: Int[np.ndarray, "splits rows"],
    values: Float[np.ndarray, "columns values rows"],
) -> None:
    n_edges = len(edges.depth)
    for edge in range(n_edges):
        _go_down(edges, edge, path, points, weights, branches[edges.split[edge]])
        next_depth = edges.depth[edge + 1] if edge + 1 < n_edges else 1
        for depth in range(edges.depth[edge], next_depth - 1, -1):
            _go_up(path, depth, values)


@inner
def _go_down(
    edges: Edges,
    edge: int,
    path: Path,
    points: Float[np.ndarray, "points"],
    weights: Float[np.ndarray, "points"],
    branches: Int[np.ndarray, "rows"],
) -> None:
    depth, column, share = edges.depth[edge], edges.column[edge], edges.share[edge]
    earlier, branch = path.latest[column], edges.branch[edge]
    path.column[depth], path.earlier[depth], path.latest[column] = column, earlier, depth
    old_cover = path.cover[earlier]
    cover = path.cover[depth] = old_cover * share
    was_taken, taken = path.taken[earlier], path.taken[depth]
    for row in range(len(branches)):
        taken[row] = was_taken[row] & (branches[row] == branch)

    for point in range(len(points)):
        t, weight = points[point], weights[point]
        old_factor = t + old_cover * (1 - t)
        factor_if_left = cover * (1 - t)
        factor_if_taken = t + factor_if_left
        old_term = (1 - old_cover) / old_factor
        ratio_if_taken, ratio_if_left = factor_if_taken / old_factor, factor_if_left / old_factor
        change_if_taken = weight * ((1 - cover) / factor_if_taken - old_term)
        change_if_left = weight * (-1 / (1 - t) - old_term)

        above, product = path.product[depth - 1, point], path.product[depth, point]
        change = path.change[depth, point]
        for row in range(len(branches)):
            # For a row that left this column's edges above, or that blends, only the share counts.
            decides = was_taken[row] & (branches[row] != BLEND)
            ratio = ratio_if_taken if taken[row] else ratio_if_left
            term = change_if_taken if taken[row] else change_if_left
            product[row] = above[row] * (ratio if decides else share)
            change[row] = term if decides else 0.0
        for k in range(edges.value.shape[1]):
            below, value = path.below[depth, k, point], edges.value[edge, k]
            for row in range(len(branches)):
                below[row] = value * product[row]


@inner
def _go_up(path: Path, depth: int, values: Float[np.ndarray, "columns values rows"]) -> None:
    column = path.column[depth]
    path.latest[column] = path.earlier[depth]
    for k in range(values.shape[1]):
        total = values[column, k]
        for point in range(path.change.shape[1]):
            change, below = path.change[depth, point], path.below[depth, k, point]
            below_parent = path.below[depth - 1, k, point]
            for row in range(len(total)):
                total[row] += change[row] * below[row]
                below_parent[row] += below[row]
