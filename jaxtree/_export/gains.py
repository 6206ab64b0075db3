"""Each node's impurity, and how much of it its split removes."""

import numpy as np
from jaxtyping import Float

from jaxtree._export.formatting import IMPURITY_DIGITS
from jaxtree._export.view import View
from jaxtree._prune.bottom_up import split_savings
from jaxtree._prune.cost_complexity import SAVING_NOISE
from jaxtree._prune.scale import shifted, with_finite_costs
from jaxtree._tree import Tree

_NAMES = {"poisson": "half Poisson deviance"}


class Gains:
    """The two figures in words. A gain is the textbook's: per unit of the node's own weight."""

    def __init__(self, view: View) -> None:
        self._view, self._gains = view, _gains(view.tree)
        name = view.tree._impurity_name
        self.impurity_name = _NAMES.get(name, name.replace("_", " "))

    def impurity(self, node: int) -> str:
        return self._view.amount(max(0.0, self._view.tree.impurity.item(node)), IMPURITY_DIGITS)

    def gain(self, node: int) -> str:
        """Empty at a leaf."""
        if self._view.tree._is_leaf[node]:
            return ""
        return self._view.amount(self._gains.item(node), IMPURITY_DIGITS)

    def named(self, node: int) -> list[str]:
        """`entropy 0.9403` and, at a split, `gain 0.2467`."""
        impurity, gain = f"{self.impurity_name} {self.impurity(node)}", self.gain(node)
        return [impurity, f"gain {gain}"] if gain else [impurity]


def _gains(tree: Tree) -> Float[np.ndarray, "nodes"]:
    tree, shift = with_finite_costs(tree)
    share = tree.weighted_n_node_samples / tree.weighted_n_node_samples[0]
    cost = share * tree.impurity
    saved = split_savings(tree, cost)
    gains = np.divide(saved, share, out=np.zeros_like(saved), where=saved > SAVING_NOISE * cost)
    return shifted(gains, -shift)
