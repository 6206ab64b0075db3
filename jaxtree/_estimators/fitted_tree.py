"""`tree_`: read-only arrays, with the two methods that scikit-learn's has for tables."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Int, Integer, UInt8
from scipy import sparse

from jaxtree._data.hints import Table
from jaxtree._data.table import encode_table
from jaxtree._predict import batch
from jaxtree._tree import Tree


@dataclass(frozen=True, eq=False, repr=False)
class FittedTree(Tree):
    """Flat arrays, numbered depth-first. A node's branches are its `children`, in order.

    They are read-only: counts, text and predictions derive from them, and would miss an edit.
    """

    @classmethod
    def of(cls, tree: Tree) -> FittedTree:
        return cls(**{field.name: getattr(tree, field.name) for field in fields(tree)})

    def __post_init__(self) -> None:
        self.__setstate__(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Copying and unpickling make arrays writeable again.
        vars(self).update({name: _read_only(value) for name, value in state.items()})

    def apply(self, X: Table) -> Integer[np.ndarray, "rows"]:
        """The node where each row stops, as the estimator's `apply` gives it."""
        return batch.apply(self, encode_table(X, self._schema))

    def decision_path(self, X: Table) -> sparse.csr_matrix | sparse.csr_array:
        """The nodes on each row's way, as the estimator's `decision_path` gives them."""
        return batch.decision_path(self, encode_table(X, self._schema))

    def children(self, node: int) -> Int[np.ndarray, "branches"]:
        """The node's children, in branch order."""
        return _read_only(super().children(node))

    @cached_property
    def missing_go_to_left(self) -> UInt8[np.ndarray, "nodes"]:
        return _read_only(super().missing_go_to_left)

    def _binary_child(self, branch: int) -> Int[np.ndarray, "nodes"]:
        return _read_only(super()._binary_child(branch))


def with_tree(estimator: Any, tree: Tree) -> Any:
    """A copy of the estimator, with this tree as all that it has learned."""
    model = object.__new__(type(estimator))
    vars(model).update(vars(estimator), tree_=FittedTree.of(tree))
    for name in ("ccp_alpha_", "cv_path_"):
        vars(model).pop(name, None)
    return model


def _read_only(value: Any) -> Any:
    """An array as a view that refuses writing; anything else as it is."""
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value
