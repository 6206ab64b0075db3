"""The steps of one growth, as the level loop asks for them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float64, Int, UInt64

from jaxtree._grow.criteria.scales import FixedPointScale, NodeStats
from jaxtree._grow.shared.backend import (
    Budget,
    Carry,
    CategorySplits,
    CategoryTally,
    CutDetails,
    Cuts,
    Groupings,
    Pairs,
    Parts,
    Query,
    Routings,
)
from jaxtree._grow.shared.problem import Problem, Root
from jaxtree._typing import Host


class NativeBackend:
    """See `backend.Backend` and `backend.MedianBackend`."""

    def __init__(self, steps: Any, problem: Problem, roots: Sequence[Root], budget: Budget) -> None:
        self.budget, self._steps, self._problem, self._roots = budget, steps, problem, roots
        self.value_ranges, self.left_totals = steps.value_ranges, steps.left_totals
        self.copy_entries, self.medians = steps.copy_entries, steps.medians
        # Kept, since pre-pruning asks at every level.
        self._distinct: dict[tuple[int, int], Host] = {}

    def node_stats(
        self, start: Int[Host, "nodes"], size: Int[Host, "nodes"], scale: FixedPointScale
    ) -> NodeStats:
        return NodeStats(*self._steps.node_stats(start, size, scale))

    def find_cuts(
        self,
        query: Query,
        columns: Int[Host, "nodes drawn"] | None,
        parents: Carry | None,
        every_column: bool,
    ) -> tuple[Cuts, Carry]:
        fields, carry = self._steps.find_cuts(query, columns, parents, every_column)
        return _as_cuts(fields, every_column), carry

    def tally_categories(self, query: Query, pairs: Pairs) -> CategoryTally:
        return CategoryTally(*self._steps.tally_categories(query, pairs))

    def partition(
        self, routings: Routings, groupings: Groupings, scale: FixedPointScale, carry: Carry | None
    ) -> Parts:
        size, stats, high, saw_missing = self._steps.partition(routings, groupings, scale, carry)
        return Parts(size, NodeStats(*stats), high, saw_missing)

    def largest_up_to(
        self, root: Int[Host, "cuts"], column: Int[Host, "cuts"], limit: Float64[Host, "cuts"]
    ) -> Float64[Host, "cuts"]:
        order, largest = np.lexsort((column, root)), np.empty(len(limit))
        changes = (np.diff(root[order]) != 0) | (np.diff(column[order]) != 0)
        for cuts in np.split(order, np.flatnonzero(changes) + 1):
            values = self._values(int(root[cuts[0]]), int(column[cuts[0]]))
            largest[cuts] = values[values.searchsorted(limit[cuts], "right") - 1]
        return largest

    def draw_cuts(self, query: Query, pairs: Pairs, draw_key: UInt64[Host, "pairs"]) -> Cuts:
        return _as_cuts(self._steps.draw_cuts(query, pairs, draw_key), with_details=False)

    def split_categories(
        self, query: Query, pairs: Pairs, draw_key: UInt64[Host, "pairs"] | None
    ) -> CategorySplits:
        return CategorySplits(*self._steps.split_categories(query, pairs, draw_key))

    def _values(self, root: int, column: int) -> Float64[Host, "distinct"]:
        if (root, column) not in self._distinct:
            rows = self._roots[root].rows
            rows = np.arange(self._problem.n_rows) if rows is None else rows
            values = self._problem.data.matrix[rows, np.full(len(rows), column)]
            self._distinct[root, column] = np.unique(values).astype(np.float64)
        return self._distinct[root, column]


def _as_cuts(fields: tuple[Host, ...], with_details: bool) -> Cuts:
    node, column, score, low, missing_left, *details = fields
    return Cuts(
        node, column, score, low, missing_left, CutDetails(*details) if with_details else None
    )
