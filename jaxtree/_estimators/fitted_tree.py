"""`tree_`: the tree's arrays, with the two methods that scikit-learn's has for tables."""

from __future__ import annotations

from dataclasses import fields

import numpy as np
from jaxtyping import Integer
from scipy import sparse

from jaxtree._data.hints import Table
from jaxtree._data.table import encode_table
from jaxtree._predict import batch
from jaxtree._tree import Tree


class FittedTree(Tree):
    """Flat arrays, numbered depth-first. A node's branches are its `children`, in order."""

    @classmethod
    def of(cls, tree: Tree) -> FittedTree:
        return cls(**{field.name: getattr(tree, field.name) for field in fields(tree)})

    def apply(self, X: Table) -> Integer[np.ndarray, "rows"]:
        """The node where each row stops, as the estimator's `apply` gives it."""
        return batch.apply(self, encode_table(X, self._schema))

    def decision_path(self, X: Table) -> sparse.csr_matrix | sparse.csr_array:
        """The nodes on each row's way, as the estimator's `decision_path` gives them."""
        return batch.decision_path(self, encode_table(X, self._schema))
