"""Cutting a step into tasks, and running their loops on threads: compiled, or as Python."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from jaxtyping import Real

from jaxtree._kernels.loops import Loop, numba_is_available
from jaxtree._kernels.threads import share_out
from jaxtree._typing import Host

R = TypeVar("R")
T = TypeVar("T")

# Costs are rough nanoseconds. Less than this does not repay waking a thread...
LEAST_TASK = 150_000
# ...and more would keep Ctrl-C waiting.
LONGEST_TASK = 40_000_000
# Enough that the last task to finish leaves the other threads idle only briefly.
TASKS_PER_THREAD = 4
# A process runs the loops as Python for its first so many cells. That takes about as long as
# importing Numba and loading its cache, and a tenth as long as compiling.
INTERPRETED_CELLS = 15_000
# A deep tree or a search can be far more work than its cells suggest. So a fit goes over to the
# compiled loops once it has split as much as that many cells, on so many levels.
INTERPRETED_LEVELS = 20
# Moving a row costs about as much as searching so many cells.
CELLS_PER_MOVE = 2

_cells_so_far = 0


def wants_compiled(cells: int) -> bool:
    """Whether a fit of so many cells would compile its loops."""
    return _cells_so_far + cells > INTERPRETED_CELLS


def count_cells(cells: int) -> bool:
    """Note a fit, and tell whether it compiles its loops."""
    global _cells_so_far
    compiled = wants_compiled(cells)
    _cells_so_far += cells
    return compiled


@dataclass(eq=False)
class Workers:
    pool: Executor
    count: int
    compiled: bool
    cells_per_row: int
    cells_split: int = 0

    def note_split(self, n_rows: int) -> None:
        self.cells_split += n_rows * (self.cells_per_row + CELLS_PER_MOVE)
        is_overdue = self.cells_split > INTERPRETED_CELLS * INTERPRETED_LEVELS
        if is_overdue and not self.compiled and numba_is_available():
            self.compiled = count_cells(self.cells_split)

    def form(self, loop: Loop[..., R]) -> Callable[..., R]:
        return loop if self.compiled else loop.python

    def task_cost(self, total: float) -> float:
        """How much of a step's work one task should take."""
        if self.count == 1:
            return LONGEST_TASK
        return min(max(total / (self.count * TASKS_PER_THREAD), LEAST_TASK), LONGEST_TASK)

    def split(self, cost: Real[Host, "items"], parts: int = 1) -> list[tuple[int, int]]:
        """Ranges of about equal cost over the items, each counted as so many equal parts."""
        total = int(cost.sum())
        n_tasks = int(total / self.task_cost(total))
        if n_tasks <= 1:
            return [(0, len(cost) * parts)]
        ends, marks = cost.cumsum(), np.arange(1, n_tasks) * (total / n_tasks)
        item = ends.searchsorted(marks)
        edges = ((item + 1 - (ends[item] - marks) / cost[item]) * parts).round().astype(np.int64)
        return list(pairwise(sorted({0, *edges.tolist(), len(cost) * parts})))

    def map(self, task: Callable[[int, T], R], items: Sequence[T]) -> list[R]:
        """`task(worker, item)` for each item. No two tasks have the same worker at once."""
        if self.count == 1 or len(items) == 1:
            return [task(0, item) for item in items]
        results: list[Any] = [None] * len(items)

        def work(worker: int, places: Iterator[int]) -> None:
            with np.errstate(all="ignore"):
                for place in places:
                    results[place] = task(worker, items[place])

        workers = [partial(work, worker) for worker in range(min(self.count, len(items)))]
        share_out(self.pool, workers, range(len(items)))
        return results

    def run(self, loop: Loop[..., None], tasks: Sequence[tuple[int, int]], *arguments: Any) -> None:
        """`loop(first, stop, *arguments)` for each range."""
        form = self.form(loop)
        self.map(lambda _, task: form(*task, *arguments), tasks)
