"""Sharing the rows of a large table among walkers, a chunk at a time."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from jaxtyping import Integer, Shaped

from jaxtree._kernels.threads import share_out

# Gives the last slots of the rows from a start to a stop.
Walker = Callable[[int, int], Integer[np.ndarray, "rows"]]


def look_up_in_chunks(
    node: Integer[np.ndarray, "slots"],
    by_node: Shaped[np.ndarray, "nodes ..."],
    n_rows: int,
    chunk_rows: int,
    walkers: Sequence[Walker],
) -> Shaped[np.ndarray, "rows ..."]:
    """The entry of `by_node` for each row's `node`. Each walker has a thread of its own."""
    result = np.empty((n_rows, *by_node.shape[1:]), by_node.dtype)
    # A long table repays putting the entries in order of the slots.
    by_slot = by_node.take(node, axis=0) if n_rows > 4 * len(node) else None

    def work(walk: Walker, starts: Iterator[int]) -> None:
        for start in starts:
            stop = min(start + chunk_rows, n_rows)
            slots = walk(start, stop)
            table, index = (by_node, node.take(slots)) if by_slot is None else (by_slot, slots)
            # Any mode but "raise" writes straight into the result.
            table.take(index, axis=0, out=result[start:stop], mode="clip")

    # A pool that outlived the call would have no threads in a forked child.
    with ThreadPoolExecutor(len(walkers), "jaxtree-predict") as pool:
        share_out(pool, [partial(work, walk) for walk in walkers], range(0, n_rows, chunk_rows))
    return result
