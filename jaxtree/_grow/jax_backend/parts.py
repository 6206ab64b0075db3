"""Any number of parts, by halving the range of parts that each stretch holds until one is left."""

from collections.abc import Callable

import jax
import numpy as np
from jaxtyping import Float64, Int

from jaxtree._grow.criteria.scales import FixedPointScale, NodeStats
from jaxtree._grow.jax_backend.partition import Halves, Halving
from jaxtree._grow.shared.backend import Groupings, Parts, Routings
from jaxtree._grow.shared.records import assign, select
from jaxtree._ragged import starts
from jaxtree._typing import Host

Halve = Callable[[Host, Host, FixedPointScale, Halving, Host], Halves]


def make_parts(
    halve: Halve,
    n_categories: Int[Host, "columns"],
    routings: Routings,
    groupings: Groupings,
    scale: FixedPointScale,
) -> Parts:
    """Binary splits take one round. A stretch holds its split's parts from `first` up to `stop`."""
    first_part, n_splits = starts(routings.n_parts), len(routings.size)
    split, start, size = np.arange(n_splits), routings.start, routings.size
    first, stop = np.zeros(n_splits, np.int64), routings.n_parts
    listed_part = first_part[groupings.split] + groupings.branch
    is_missing = groupings.code == n_categories[routings.column[groupings.split]]
    code = np.where(is_missing, np.nan, groupings.code)
    parts = None
    while len(split):
        middle = (first + stop + 1) // 2
        rightward = first_part[split] + middle, first_part[split] + stop
        first_code, stop_code, codes = _listed(listed_part, code, *rightward)
        halving = Halving(
            column=routings.column[split],
            low=np.where(middle == 1, routings.low[split], np.nan),
            missing_right=~np.isnan(routings.low[split]) & (routings.missing_part[split] >= middle),
            first_code=first_code,
            stop_code=stop_code,
        )
        halves = halve(start, size, select(scale, split), halving, codes)
        parts = parts or _no_parts(halves, routings)
        np.fmin.at(parts.high, split, halves.high)
        np.logical_or.at(parts.saw_missing, split, halves.saw_missing)

        sides = jax.tree.map(_side_by_side, (halves.size, halves.stats))
        split, start = split.repeat(2), _side_by_side(np.stack([start, start + halves.size[0]]))
        first, stop = (_side_by_side(np.stack(both)) for both in ((first, middle), (middle, stop)))
        done = stop - first == 1
        assign((parts.size, parts.stats), (first_part[split] + first)[done], select(sides, done))
        remaining = ~done & (sides[0] > 0)
        split, start, size, first, stop = select((split, start, sides[0], first, stop), remaining)
    assert parts is not None
    return parts


def side_of(stats: NodeStats, side: int) -> NodeStats:
    return jax.tree.map(lambda table: table[..., side, :].copy(), stats)


def _listed(
    part: Int[Host, "listed"],
    code: Float64[Host, "listed"],
    first: Int[Host, "runs"],
    stop: Int[Host, "runs"],
) -> tuple[Int[Host, "runs"], Int[Host, "runs"], Float64[Host, "_"]]:
    """The codes whose parts lie in each of the ascending ranges, and where each range's are."""
    run = first.searchsorted(part, "right") - 1
    chosen = np.flatnonzero((run >= 0) & (part < stop[run]))
    count = np.bincount(run[chosen], minlength=len(first))
    return starts(count), count.cumsum(), code[chosen[run[chosen].argsort(kind="stable")]]


def _side_by_side(table: Host) -> Host:
    """(..., 2, runs) as (..., 2 × runs), with each run's sides together."""
    return table.swapaxes(-1, -2).reshape(*table.shape[:-2], -1)


def _no_parts(like: Halves, routings: Routings) -> Parts:
    count, n_splits = int(routings.n_parts.sum()), len(routings.size)
    size, stats = jax.tree.map(
        lambda table: np.zeros((*table.shape[:-2], count), table.dtype), (like.size, like.stats)
    )
    return Parts(size, stats, np.full(n_splits, np.nan), np.zeros(n_splits, bool))
