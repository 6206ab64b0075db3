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

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.special import roots_legendre

from jaxtree._data.sparse import SparseMatrix
from jaxtree._forest.forest import Forest
from jaxtree._kernels.devices import thread_count
from jaxtree._kernels.native import aligned_matrix
from jaxtree._predict.route import native_tree
from jaxtree._schema import Learned
from jaxtree._tree import Tree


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
    native = native_tree(tree)
    most_on_a_path = min(native.depth, len(np.unique(tree.feature[~tree._is_leaf])))
    roots, weights = roots_legendre((most_on_a_path + 1) // 2)
    quadrature = (roots + 1) / 2, weights / 2
    # Less the base, so that a large mean costs no digits.
    values = tree.value - expected_value(tree)
    native.shapley_values(aligned_matrix(matrix), values, quadrature, result)
    return result


def mean_expected_value(forest: Forest) -> Float[np.ndarray, "outputs classes"]:
    return np.mean([expected_value(tree) for tree in forest.trees()], axis=0)


def mean_shap_values(
    forest: Forest, matrix: Float[np.ndarray, "rows features"] | SparseMatrix, n_jobs: int | None
) -> Float[np.ndarray, "rows features outputs classes"]:
    """Threads share the rows, so that the trees add up in their order."""
    total = np.zeros((*matrix.shape, *forest.value_shape))
    blocks = np.array_split(np.arange(len(matrix)), min(thread_count(n_jobs), len(matrix)))
    parts = [(matrix.take(rows, axis=0), total[rows[0] : rows[-1] + 1]) for rows in blocks]

    def add(tree: Tree, part: tuple[Any, np.ndarray]) -> None:
        rows, sums = part
        sums += shap_values(tree, rows)

    with ThreadPoolExecutor(len(parts), "jaxtree") as pool:
        for tree in forest.trees():
            list(pool.map(partial(add, tree), parts))
    return total / len(forest.members)


def like_predictions(model: Learned, values: Float[np.ndarray, "... outputs classes"]) -> Any:
    """The last two axes as those of `predict_proba`, or of a regressor's `predict`."""
    if model._classes is None:
        means = values[..., 0, 0] if model.n_outputs == 1 else values[..., 0]
        return means if means.ndim else float(means)
    by_output = [values[..., at, : len(labels)] for at, labels in enumerate(model._classes)]
    return by_output[0] if model.n_outputs == 1 else by_output
