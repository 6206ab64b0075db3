"""Sorting items by value, in about linear time and with no allocation.

Items are dealt into buckets by where they lie in the range of the values; a long bucket is dealt
again, and one insertion sort finishes the short ones. Where most items fall into one bucket, as
under heavy tails, the next deal goes by the floats' bits, which is about by their logarithm.

The result is a list of *words*: twice the item, plus 1 if a cut may follow it.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float64, Int64, UInt32

from jaxtree._grow.cpu_backend.cells import signed, unsigned
from jaxtree._grow.criteria.numerics import bits_of
from jaxtree._kernels.loops import inner
from jaxtree._typing import Host

# Insertion sorts this many items as fast as another deal.
SHORT = 16
# Their counters stay in the first cache.
MAX_BUCKETS = 1 << 12
MAGNITUDE = (1 << 63) - 1


class Sorter(NamedTuple):
    """The caller fills `value` and `item`; the rest is room to work in."""

    value: Float64[Host, "items"]
    item: UInt32[Host, "items"]
    spare_value: Float64[Host, "items"]
    spare_item: UInt32[Host, "items"]
    bucket: UInt32[Host, "items"]
    bucket_end: UInt32[Host, "buckets"]
    # Long buckets: their first item, their end, and whether to deal them by bits.
    waiting: Int64[Host, "_ 3"]


def new_sorter(capacity: int) -> Sorter:
    value, spare_value = np.empty((2, capacity))
    item, spare_item, bucket = np.empty((3, capacity), np.uint32)
    waiting = np.empty((capacity // SHORT + 1, 3), np.int64)
    return Sorter(
        value, item, spare_value, spare_item, bucket, np.empty(MAX_BUCKETS, np.uint32), waiting
    )


@inner
def _position(value: float, by_bits: bool) -> float:
    bits = bits_of(value)
    return np.float64(bits ^ ((bits >> 63) & MAGNITUDE)) if by_bits else value


@inner
def sort_items(sorter: Sorter, begin: int, end: int) -> None:
    """Sort a stretch of values, none of them NaN, with their items."""
    waiting, bucket, bucket_end = sorter.waiting, sorter.bucket, sorter.bucket_end
    waiting[0, 0], waiting[0, 1], waiting[0, 2] = begin, end, 0
    n_waiting = signed(end - begin > SHORT)
    while n_waiting:
        n_waiting -= 1
        first, stop, by_bits = waiting[n_waiting, 0], waiting[n_waiting, 1], waiting[n_waiting, 2]
        value, item, size = sorter.value[first:stop], sorter.item[first:stop], stop - first
        least = greatest = value[0]
        for at in range(size):
            least = value[at] if value[at] < least else least
            greatest = value[at] if value[at] > greatest else greatest
        if least == greatest:
            continue

        # The greatest value has the last bucket to itself, so every deal makes progress.
        last = min(2 * size, MAX_BUCKETS) - 1
        origin = _position(least, by_bits)
        per_unit = last / (_position(greatest, by_bits) - origin)
        for own in range(last + 1):
            bucket_end[own] = 0
        for at in range(size):
            place = (_position(value[at], by_bits) - origin) * per_unit
            place = place if place > 0 else 0.0
            place = place if place < last - 1 else last - 1.0
            bucket[at] = np.int32(last if value[at] == greatest else place)
        for at in range(size):
            bucket_end[bucket[at]] += 1
            sorter.spare_value[at], sorter.spare_item[at] = value[at], item[at]
        dealt = 0
        for own in range(last + 1):
            count = signed(bucket_end[own])
            bucket_end[own] = dealt
            if count > SHORT:
                waiting[n_waiting, 0], waiting[n_waiting, 1] = first + dealt, first + dealt + count
                waiting[n_waiting, 2] = 4 * count > size and not by_bits
                n_waiting += 1
            dealt += count
        for at in range(size):
            to = bucket_end[bucket[at]]
            value[to], item[to] = sorter.spare_value[at], sorter.spare_item[at]
            bucket_end[bucket[at]] = to + 1

    value, item = sorter.value[begin:end], sorter.item[begin:end]
    for at in range(1, end - begin):
        own_value, own_item, to = value[at], item[at], at
        while to > 0 and value[unsigned(to - 1)] > own_value:
            below = unsigned(to - 1)
            value[unsigned(to)], item[unsigned(to)] = value[below], item[below]
            to -= 1
        value[unsigned(to)], item[unsigned(to)] = own_value, own_item


@inner
def write_words(
    value: Float64[Host, "items"],
    item: UInt32[Host, "items"],
    min_gap: float,
    words: UInt32[Host, "_"],
) -> None:
    """Of sorted items. `words` may be `item` itself. A cut may always follow the last."""
    for at in range(len(item) - 1):
        words[at] = 2 * signed(item[at]) + (value[at] + min_gap < value[at + 1])
    if len(item):
        words[len(item) - 1] = 2 * signed(item[len(item) - 1]) + 1
