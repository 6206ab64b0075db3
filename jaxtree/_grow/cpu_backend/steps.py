"""The steps of one growth on the CPU, as the level loop asks for them."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float64, Int, Int64, UInt32

from jaxtree._grow.backend import (
    Budget,
    Carry,
    CategoryTally,
    Cuts,
    Groupings,
    Pairs,
    Parts,
    Query,
    Tests,
)
from jaxtree._grow.cpu_backend import sides
from jaxtree._grow.cpu_backend.node_stats import (
    Entries,
    RunAdder,
    entry_cost,
    merge_runs,
    new_entries,
)
from jaxtree._grow.cpu_backend.open_bins import search_bins
from jaxtree._grow.cpu_backend.partition import partition
from jaxtree._grow.cpu_backend.scan import as_cuts, new_found
from jaxtree._grow.cpu_backend.sorted_nodes import search_sorted
from jaxtree._grow.cpu_backend.sparse_nodes import search_sparse
from jaxtree._grow.cpu_backend.state import GrowthState, Room, TableArrays, cut_into_pieces
from jaxtree._grow.cpu_backend.tally import tally_categories
from jaxtree._grow.cpu_backend.workers import Workers
from jaxtree._grow.criteria.scales import FixedPointScale, NodeStats
from jaxtree._grow.problem import Problem, Root
from jaxtree._ragged import ranges, starts
from jaxtree._typing import Host


class CpuBackend:
    """See `backend.Backend`."""

    def __init__(
        self,
        problem: Problem,
        table: TableArrays,
        workers: Workers,
        budget: Budget,
        roots: Sequence[Root],
    ) -> None:
        self.budget, self._roots = budget, roots
        rows = [self._rows_of(problem, root) for root in roots]
        row, factor = np.concatenate(rows, dtype=np.uint32, casting="unsafe"), np.zeros(0)
        if problem.blends or any(root.factor is not None for root in roots):
            own = (
                np.ones(len(its_rows)) if root.factor is None else root.factor
                for root, its_rows in zip(roots, rows, strict=True)
            )
            factor = np.concatenate(list(own))
        most_codes = int(table.codes.n_codes.max())
        self._state = GrowthState(
            problem=problem,
            table=table,
            workers=workers,
            entries=new_entries(problem.layout, row, factor),
            spare=(np.empty_like(row), np.empty_like(factor)),
            rooms=[Room(problem.layout, most_codes) for _ in range(workers.count)],
        )
        self._sorted_columns: dict[tuple[int, int], Float64[Host, "rows"]] = {}

    @property
    def state(self) -> GrowthState:
        """For a criterion that brings loops of its own."""
        return self._state

    def node_stats(
        self, start: Int[Host, "nodes"], size: Int[Host, "nodes"], scale: FixedPointScale
    ) -> NodeStats:
        state, workers, cost = self._state, self._state.workers, entry_cost(self._state.layout)
        pieces = cut_into_pieces(workers, start, size, cost)
        adder = RunAdder(
            workers, state.criterion, state.table.targets, state.entries, pieces, scale
        )
        workers.map(lambda _, task: adder.add_up(*task), workers.split(pieces.size * cost + 50))
        if len(pieces.node) == len(size):
            return adder.stats
        return merge_runs(adder.stats, starts(np.bincount(pieces.node)))

    def find_cuts(
        self,
        query: Query,
        columns: Int[Host, "nodes drawn"] | None,
        parents: Carry | None,
        every_column: bool,
    ) -> tuple[Cuts, Carry]:
        state = self._state
        if not len(state.table.numeric):
            return as_cuts(new_found(state.layout, 0, every_column), 0, every_column), None
        if len(state.table.cells.indptr):
            return search_sparse(state, query, columns, every_column), None
        if query.siblings is None:
            return search_sorted(state, query, columns, parents, every_column)
        return search_bins(state, query, columns, parents)

    def tally_categories(self, query: Query, pairs: Pairs) -> CategoryTally:
        return tally_categories(self._state, query, pairs)

    def partition(self, tests: Tests, groupings: Groupings, scale: FixedPointScale) -> Parts:
        self._state.workers.note_split(int(tests.size.sum()))
        return partition(self._state, tests, groupings, scale)

    def value_ranges(
        self, query: Query, pairs: Pairs, above: Float64[Host, "pairs"]
    ) -> tuple[Float64[Host, "pairs"], Float64[Host, "pairs"]]:
        return sides.value_ranges(self._state, query, pairs, above)

    def left_totals(
        self, query: Query, pairs: Pairs, low: Float64[Host, "pairs"]
    ) -> tuple[Int[Host, "stats pairs"], Int[Host, "stats pairs"]]:
        return sides.left_totals(self._state, query, pairs, low)

    def copy_entries(
        self,
        start: Int[Host, "runs"],
        size: Int[Host, "runs"],
        share: Float64[Host, "runs"],
        top: int,
    ) -> None:
        state, source = self._state, ranges(start, size)
        end = top + len(source)
        if end > len(state.entries.row):
            more = (0, max(end, 2 * top) - len(state.entries.row))
            row, factor = (np.pad(array, more) for array in state.entries[:2])
            label, amount = (np.pad(array, [(0, 0), more]) for array in state.entries[2:])
            state.entries = Entries(row, factor, label, amount)
            state.spare = np.empty_like(row), np.empty_like(factor)
        entries = state.entries
        entries.row[top:end] = entries.row[source]
        entries.factor[top:end] = entries.factor[source] * share.repeat(size)

    def largest_up_to(
        self, root: Int[Host, "cuts"], column: Int[Host, "cuts"], limit: Float64[Host, "cuts"]
    ) -> Float64[Host, "cuts"]:
        order, largest = np.lexsort((column, root)), np.empty(len(limit))
        changes = (np.diff(root[order]) != 0) | (np.diff(column[order]) != 0)

        def look_up(_: int, cuts: Int64[Host, "some"]) -> None:
            values = self._sorted_column(int(root[cuts[0]]), int(column[cuts[0]]))
            largest[cuts] = values[values.searchsorted(limit[cuts], "right") - 1]

        self._state.workers.map(look_up, np.split(order, np.flatnonzero(changes) + 1))
        return largest

    def _sorted_column(self, root: int, column: int) -> Float64[Host, "values"]:
        """Kept, since pre-pruning asks at every level."""
        problem = self._state.problem
        if (root, column) not in self._sorted_columns:
            rows = self._rows_of(problem, self._roots[root])
            values = problem.data.matrix[rows, np.full(len(rows), column)]
            self._sorted_columns[root, column] = np.unique(values)
        return self._sorted_columns[root, column].astype(np.float64)

    @staticmethod
    def _rows_of(problem: Problem, root: Root) -> UInt32[Host, "entries"] | Int64[Host, "entries"]:
        if root.rows is not None:
            return root.rows
        if problem.n_rows == len(problem.data.y):
            return np.arange(problem.n_rows, dtype=np.uint32)
        return np.flatnonzero(np.asarray(problem.data.weight))
