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

import numpy as np
from jaxtyping import Float
from scipy.special import roots_legendre

from jaxtree._data.sparse import SparseMatrix
from jaxtree._kernels.native import aligned_matrix
from jaxtree._predict.route import native_tree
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
