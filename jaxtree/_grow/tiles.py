"""Cutting nodes' rows into the tiles that stages work on."""

from typing import Annotated, NamedTuple

import numpy as np

from jaxtree._kernels.ops import Ops
from jaxtree._typing import Host


class Tile(NamedTuple):
    """Consecutive runs, of which the first and the last may be there only in part."""

    runs: slice
    start: Annotated[Host, "runs"]
    length: Annotated[Host, "runs"]


def cut_runs(
    ops: Ops,
    start: Annotated[Host, "runs"],
    length: Annotated[Host, "runs"],
    items: int,
    runs: int | None = None,
) -> list[Tile]:
    """Tiles of at most so many items and runs."""
    ends, tiles, done = length.cumsum(), [], 0
    items = ops.share(int(length.sum()), items)
    while len(ends) and done < ends[-1]:
        first = int(ends.searchsorted(done, "right"))
        stop = min(done + items, ends[min(first + (runs or len(ends)), len(ends)) - 1])
        chosen = slice(first, int(ends.searchsorted(stop)) + 1)
        begins = ends[chosen] - length[chosen]
        skipped = np.maximum(done - begins, 0)
        kept = np.minimum(ends[chosen], stop) - begins - skipped
        tiles.append(Tile(chosen, start[chosen] + skipped, kept))
        done = stop
    return tiles


def pack_runs(length: Annotated[Host, "runs"], items: int) -> list[slice]:
    """Groups of whole runs with at most so many items; a longer run stands alone."""
    ends, groups, first = length.cumsum(), [], 0
    while first < len(ends):
        stop = int(ends.searchsorted(ends[first] - length[first] + items, "right"))
        groups.append(slice(first, max(stop, first + 1)))
        first = groups[-1].stop
    return groups
