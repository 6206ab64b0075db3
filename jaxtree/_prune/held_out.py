"""Where held-out rows go in a tree, and how much each split lowers their loss."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from jaxtyping import Float, Integer, Real

from jaxtree._data.dataset import Dataset
from jaxtree._data.host_table import DeviceTable, on_host, row_weights, weighed_rows
from jaxtree._predict import route
from jaxtree._predict.batch import Placement, apply
from jaxtree._predict.route import Parts
from jaxtree._prune.bottom_up import sum_children
from jaxtree._prune.cells import tested_cells
from jaxtree._tree import BLEND, Tree

# Losses closer than this, relatively, are equal: the rounding of a sum of millions of weights.
LOSS_TIE = 1e-12
# Visits × classes held at once for rows that blend: some 100 MB of working arrays.
VISIT_CELLS = 1 << 21


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows of positive weight, as the host reads them."""

    # As `on_host` gives it.
    matrix: Any
    y: Real[np.ndarray, "rows outputs"]
    weight: Float[np.ndarray, "rows"]
    # Where and how the rows are walked down a tree.
    placement: Placement

    @classmethod
    def of(
        cls,
        data: Dataset,
        rows: Integer[np.ndarray, "some"] | None = None,
        **placement: Unpack[Placement],
    ) -> "Sample":
        """These rows, or else all that have weight."""
        rows = weighed_rows(data) if rows is None else rows
        weight = np.ones(len(rows)) if data.weight is None else row_weights(data).take(rows)
        matrix, y = on_host(data.matrix).take(rows, axis=0), data.y.take(rows, axis=0)
        return cls(matrix, y, weight, placement)


class Tally:
    """The held-out rows in each node of a tree."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.weight = np.zeros(tree.node_count)
        # Class weights, or the weighted sum of the targets' distances from the node's value.
        self.sums: Float[np.ndarray, "nodes outputs classes"] = np.zeros(tree.value.shape)

    def add(self, sample: Sample, parts: Parts) -> None:
        """Count these parts of rows in their nodes."""
        row, node, part = parts
        weight, y = sample.weight[row] * part, sample.y[row]
        np.add.at(self.weight, node, weight)
        _, outputs, classes = self.sums.shape
        cell = (node[:, None] * outputs + np.arange(outputs)) * classes
        if self.tree._classes is None:
            amount = weight[:, None] * (y - self.tree.value[node, :, 0])
        else:
            # A class that training never saw counts in the weight alone, so it is always wrong.
            cell, amount = cell + np.maximum(y, 0), weight[:, None] * (y >= 0)
        np.add.at(self.sums.reshape(-1), cell.ravel(), amount.ravel())

    def pass_up(self) -> None:
        """Count every row in the ancestors of its node too."""
        tree = self.tree
        for nodes in reversed(tree._levels[1:]):
            parent, weight, sums = tree._parent[nodes], self.weight[nodes], self.sums[nodes]
            if tree._classes is None:
                sums += weight[:, None, None] * (tree.value[nodes] - tree.value[parent])
            np.add.at(self.weight, parent, weight)
            np.add.at(self.sums, parent, sums)

    def error_savings(self, ties: int) -> Float[np.ndarray, "nodes"]:
        """The fall in wrong classes, cost or squared error by each split; a tie takes this sign."""
        tree = self.tree
        if tree._classes is None:
            scale = self.weight * (self._moves() ** 2).sum(-1).mean(-1)
            return self.squared_savings() + ties * LOSS_TIE * sum_children(tree, scale)
        best = tree._best_class(tree.value)[..., None]
        # By the class that is predicted: the weight that it gets right, or minus its cost.
        merit, scale = self.sums, self.weight
        if tree._costs is not None:
            merit, scale = -(self.sums @ tree._costs), self.weight * tree._costs.max()
        own = np.take_along_axis(merit, best, -1)
        before = np.take_along_axis(merit, best[tree._parent], -1)
        return sum_children(tree, (own - before).mean((1, 2)) + ties * LOSS_TIE * scale)

    def squared_savings(self) -> Float[np.ndarray, "nodes"]:
        """The fall in squared error by each split, classes counting as indicator vectors."""
        move, weight, residual = self._moves(), self.weight[:, None, None], self.sums
        if self.tree._classes is not None:
            residual = residual - weight * self.tree.value
        return sum_children(self.tree, (move * (weight * move + 2 * residual)).sum(-1).mean(-1))

    def _moves(self) -> Float[np.ndarray, "nodes outputs classes"]:
        return self.tree.value - self.tree.value[self.tree._parent]


def whole_and_blended(tree: Tree, sample: Sample) -> tuple[Parts, Integer[np.ndarray, "some"]]:
    """Where the rows that stay whole end, and which rows are parted by a missing value."""
    table = sample.matrix
    if isinstance(table, DeviceTable):
        node = apply(tree, table.matrix, **sample.placement)[table.rows]
    else:
        node = apply(tree, table, **sample.placement)
    blends = tree._missing_branch[node] == BLEND
    whole = np.flatnonzero(~blends)
    return (whole, node[whole], np.ones(len(whole))), np.flatnonzero(blends)


def visits(tree: Tree, matrix: Any, rows: Integer[np.ndarray, "some"]) -> Iterator[Parts]:
    """Every node that these rows pass through, in blocks of whole rows and of bounded size."""
    if not len(rows):
        return
    cells = tested_cells(tree, matrix.take(rows, axis=0), len(rows))
    for row, node, weight in route.visits(tree, cells, VISIT_CELLS // tree.value[0].size):
        yield rows[row], node, weight
