"""Host arithmetic on ragged arrays: runs of given lengths laid end to end."""

import numpy as np
from jaxtyping import Int

from jaxtree._typing import Host


def starts(lengths: Int[Host, "runs"]) -> Int[Host, "runs"]:
    """Where each run begins."""
    return lengths.cumsum() - lengths


def owners(lengths: Int[Host, "runs"]) -> Int[Host, "items"]:
    """The run of each item."""
    return np.arange(len(lengths)).repeat(lengths)


def ranges(first: Int[Host, "runs"], lengths: Int[Host, "runs"]) -> Int[Host, "items"]:
    """`first[i], first[i] + 1, ...` for `lengths[i]` steps, for each i in turn."""
    shift = (first - starts(lengths)).repeat(lengths)
    return shift + np.arange(len(shift))


def pack_runs(lengths: Int[Host, "runs"], items: int) -> list[slice]:
    """Groups of whole runs with at most so many items; a longer run stands alone."""
    ends, groups, first = lengths.cumsum(), [], 0
    while first < len(ends):
        stop = int(ends.searchsorted(ends[first] - lengths[first] + items, "right"))
        groups.append(slice(first, max(stop, first + 1)))
        first = groups[-1].stop
    return groups
