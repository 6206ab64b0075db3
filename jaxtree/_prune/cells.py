"""The cells that a tree tests, in host memory."""

from typing import Any

import numpy as np
from jaxtyping import Float

from jaxtree._data.sparse import SparseMatrix
from jaxtree._tree import Tree


def tested_cells(
    tree: Tree, table: Any, n_rows: int
) -> Float[np.ndarray, "rows features"] | SparseMatrix:
    """A table of `on_host` in host memory. From devices, only the tree's columns are fetched."""
    if isinstance(table, np.ndarray | SparseMatrix):
        return table
    # By column, so that the others take no memory.
    cells, rows = np.zeros((n_rows, tree.n_features), order="F"), np.arange(n_rows)
    for feature in np.unique(tree.feature[~tree._is_leaf]):
        cells[:, feature] = table[rows, np.full(n_rows, feature)]
    return cells
