"""Growing under costs: the engine sees weighted classes, and the tree gets the real ones back."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float64, Int

from jaxtree._data.costs import cost_weights
from jaxtree._data.dataset import Dataset
from jaxtree._data.weights import weigh_rows
from jaxtree._grow.levels.loop import SplitFilter
from jaxtree._prune.cost_complexity import total_impurity
from jaxtree._tree import STOP, Tree


@dataclass(frozen=True, eq=False)
class Costing:
    """The way to the engine and back, for these rows. Without costs it changes nothing."""

    data: Dataset
    costs: Float64[np.ndarray, "true said"] | None

    def weighted_data(self) -> Dataset:
        if self.costs is None:
            return self.data
        by_class, name = [cost_weights(self.costs)], "misclassification_cost"
        return replace(self.data, weight=weigh_rows(self.data.weight, self.data.y, by_class, name))

    def real_tree(self, tree: Tree) -> Tree:
        """A tree that was grown on `weighted_data`, with the rows' own weights and shares."""
        if self.costs is None:
            return tree
        by_class = cost_weights(self.costs)
        raw = tree._raw / by_class
        if self._has_whole_weights:
            raw = np.maximum(np.rint(raw), tree._counts)
        weight = raw[:, 0].sum(-1)
        value = raw / weight[:, None, None]
        # A share rises with its weighted form, so monotonic clipping carries over.
        is_clipped = tree.value[:, 0, -1] != tree._raw[:, 0, -1] / tree.weighted_n_node_samples
        clipped = tree.value[is_clipped] / by_class
        value[is_clipped] = clipped / clipped.sum(-1, keepdims=True)
        real = replace(
            tree,
            weighted_n_node_samples=weight,
            impurity=total_impurity(raw[:, 0], tree._impurity_name) / weight,
            value=value,
            _raw=raw,
            _costs=self.costs,
        )
        return _with_heavier_fallbacks(real)

    @cached_property
    def _has_whole_weights(self) -> bool:
        weight = self.data.weight
        return weight is None or bool((weight == np.rint(weight)).all())


@dataclass(frozen=True)
class CostedGate:
    """Shows a gate the real form of each proposed step."""

    gate: SplitFilter
    costing: Costing

    def admit(self, step: Tree, nodes: Int[np.ndarray, "splits"]) -> Bool[np.ndarray, "splits"]:
        return self.gate.admit(self.costing.real_tree(step), nodes)

    def follow(self, children: Int[np.ndarray, "children"]) -> None:
        self.gate.follow(children)


def _with_heavier_fallbacks(tree: Tree) -> Tree:
    """A value of a kind that a split never saw takes the branch that is heavier in real rows."""
    assert tree._saw_missing is not None
    splits, heavier = np.flatnonzero(~tree._is_leaf), np.zeros(tree.node_count, np.intp)
    weight, first = tree.weighted_n_node_samples[tree._children], tree._child_start[splits]
    heavier[splits] = weight[first] <= weight[first + 1]
    is_fixed = tree._saw_missing | (tree._missing_branch == STOP)
    return replace(
        tree,
        _missing_branch=np.where(is_fixed, tree._missing_branch, heavier),
        _unseen_branch=np.where(tree._unseen_branch == STOP, STOP, heavier),
    )
