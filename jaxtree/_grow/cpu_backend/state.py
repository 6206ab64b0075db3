"""What the steps work on: the table's arrays, a growth's entries, and each thread's room."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float64, Int32, Int64, UInt32

from jaxtree._grow.cpu_backend.binning import Bins
from jaxtree._grow.cpu_backend.cells import Cells
from jaxtree._grow.cpu_backend.codes import CategoryCodes
from jaxtree._grow.cpu_backend.lane_forms import Lanes, new_lanes
from jaxtree._grow.cpu_backend.node_stats import Entries, Runs, Targets
from jaxtree._grow.cpu_backend.scan import Leaders, new_leaders
from jaxtree._grow.cpu_backend.screening import Screen, new_screen
from jaxtree._grow.cpu_backend.sorting import Sorter, new_sorter
from jaxtree._grow.cpu_backend.workers import Workers
from jaxtree._grow.criteria.formulas import Criterion
from jaxtree._grow.criteria.statistics import Layout
from jaxtree._grow.problem import Problem
from jaxtree._ragged import owners, starts
from jaxtree._typing import Host


class TableArrays(NamedTuple):
    cells: Cells
    numeric: Int64[Host, "numeric"]
    # Empty where every node is sorted.
    bins: Bins
    # The most that any column has.
    n_bins: int
    codes: CategoryCodes
    targets: Targets


class Room:
    """A thread's scratch arrays. They only grow, and only the pages that are used take memory."""

    def __init__(self, layout: Layout, most_codes: int) -> None:
        self.lanes, self._layout = new_lanes(layout), layout
        self._by_code, self._by_entry = np.empty(most_codes, np.int32), np.empty(0, np.int32)
        self._by_column, self._moved = np.zeros((4, 0), np.int64), np.empty(0, np.uint32)
        self._scanning: tuple[Sorter, Lanes, Leaders, Screen | None] | None = None

    def for_scanning(self, items: int) -> tuple[Sorter, Lanes, Leaders, Screen | None]:
        if self._scanning is None or len(self._scanning[0].item) < items:
            screen = new_screen(self._layout, items)
            self._scanning = new_sorter(items), self.lanes, new_leaders(items), screen
        return self._scanning

    def for_inheriting(self, items: int) -> UInt32[Host, "items"]:
        if len(self._moved) < items:
            self._moved = np.empty(items, np.uint32)
        return self._moved

    def for_routing(self, entries: int) -> tuple[Int32[Host, "entries"], Int32[Host, "codes"]]:
        if len(self._by_entry) < entries:
            self._by_entry = np.empty(entries, np.int32)
        return self._by_entry, self._by_code

    def for_sparse_columns(self, n_columns: int) -> Int64[Host, "4 columns"]:
        """Loops leave the counts and marks in it at zero."""
        if self._by_column.shape[1] != n_columns:
            self._by_column = np.zeros((4, n_columns), np.int64)
        return self._by_column


@dataclass(eq=False)
class GrowthState:
    problem: Problem
    table: TableArrays
    workers: Workers
    entries: Entries
    # Rows and factors on their way to a new place.
    spare: tuple[UInt32[Host, "entries"], Float64[Host, "_"]]
    rooms: list[Room]

    @property
    def criterion(self) -> Criterion:
        return self.problem.criterion

    @property
    def layout(self) -> Layout:
        return self.problem.criterion.layout


def cut_into_pieces(
    workers: Workers,
    start: Int64[Host, "nodes"],
    size: Int64[Host, "nodes"],
    entry_cost: int,
    tasks_per_piece: int = 1,
) -> Runs:
    """The nodes, with those that are too long for one task in equal pieces."""
    longest = int(workers.task_cost(size.sum() * entry_cost)) * tasks_per_piece // entry_cost + 1
    if size.max() <= longest:
        return Runs(start, size, np.arange(len(size)))
    count = -(-size // longest)
    node = owners(count)
    piece = np.arange(len(node)) - starts(count)[node]
    begin, end = (size[node] * edge // count[node] for edge in (piece, piece + 1))
    return Runs(start[node] + begin, end - begin, node)
