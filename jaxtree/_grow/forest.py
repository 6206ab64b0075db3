"""Growing many trees on one table, a batch of roots at a time."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from jaxtree._data.dataset import Dataset
from jaxtree._grow.grower import grow_unassembled
from jaxtree._grow.levels.loop import policy_for
from jaxtree._grow.placement import cpu_takes_over, open_table
from jaxtree._grow.shared.options import Options
from jaxtree._grow.shared.problem import Root
from jaxtree._kernels.devices import DeviceChoice, thread_count
from jaxtree._tree import Tree

Kept = TypeVar("Kept")

# On fewer rows NumPy holds the GIL for most of a call, and threads would only wait for each other.
THREADED_ROWS = 20_000


def grow_forest(
    data: Dataset,
    options: Options,
    seeds: Sequence[int],
    root_of: Callable[[int], Root],
    finish: Callable[[Tree], Kept],
    on_batch: Callable[[list[Kept]], None],
    *,
    backend: str = "auto",
    device: DeviceChoice = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> None:
    """Grow a tree for each seed, and pass what `finish` makes of them to `on_batch`, in order.

    All roots must be of about one size, and their factors of one sum.
    """
    typical, rules = root_of(seeds[0]), policy_for(options).cut_rules(options)
    n_threads = thread_count(n_jobs)

    @np.errstate(all="ignore")
    def assemble_and_finish(assemble: Callable[[], Tree]) -> Kept:
        return finish(assemble())

    n_grown, place = 0, (backend, device, n_jobs, verbose)

    @cpu_takes_over
    def grow_the_rest() -> None:
        nonlocal n_grown
        with (
            open_table(data, options, rules, [typical], *place, n_trees=len(seeds)) as table,
            ThreadPoolExecutor(n_threads, "jaxtree") as pool,
        ):
            for_each: Any = pool.map if n_threads > 1 and len(data.y) >= THREADED_ROWS else map
            at_once = table.roots_at_once(typical)
            while len(batch := seeds[n_grown : n_grown + at_once]):
                grown = grow_unassembled(table, list(for_each(root_of, batch)))
                on_batch(list(for_each(assemble_and_finish, grown)))
                n_grown += len(batch)

    grow_the_rest()
