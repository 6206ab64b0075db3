"""`estimators_`: a forest's trees as estimators, made when they are asked for."""

from collections.abc import Sequence
from copy import copy
from typing import Any

from jaxtree._estimators.fitted_tree import FittedTree
from jaxtree._estimators.trees.cart import Cart
from jaxtree._forest.forest import Forest


class Estimators(Sequence[Any]):
    """Changing one of them does not change the forest."""

    def __init__(self, forest: Forest, template: Cart) -> None:
        self._forest, self._template = forest, template

    def __len__(self) -> int:
        return len(self._forest.members)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        estimator = copy(self._template)
        estimator.random_state = self._forest.members[index].seed
        estimator.tree_ = FittedTree.of(self._forest.tree(index))
        return estimator

    def __repr__(self) -> str:
        return f"<{len(self)} trees of type {type(self._template).__name__}>"
