"""Growing many trees on one table, a batch of roots at a time."""

from collections.abc import Callable, Iterable, Sequence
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

    def deliver(finished: Iterable[Kept]) -> None:
        nonlocal n_grown
        if batch := list(finished):
            on_batch(batch)
            n_grown += len(batch)

    @cpu_takes_over
    def grow_the_rest() -> None:
        with (
            open_table(data, options, rules, [typical], *place, n_trees=len(seeds)) as table,
            ThreadPoolExecutor(n_threads, "jaxtree") as pool,
        ):
            for_each: Any = pool.map if n_threads > 1 and len(data.y) >= THREADED_ROWS else map
            at_once = table.roots_at_once(typical)
            # While a batch grows, the pool draws the next one and finishes the last.
            drawn = for_each(root_of, seeds[n_grown : n_grown + at_once])
            finished: Iterable[Kept] = []
            for end in range(n_grown + at_once, len(seeds) + at_once, at_once):
                roots, drawn = list(drawn), for_each(root_of, seeds[end : end + at_once])
                try:
                    grown = grow_unassembled(table, roots)
                finally:
                    # If a GPU has failed, the CPU need not grow these again.
                    deliver(finished)
                finished = for_each(assemble_and_finish, grown)
                del roots, grown
            deliver(finished)

    grow_the_rest()
