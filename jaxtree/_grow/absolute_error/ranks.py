"""Ranking each node's entries by target, which gives its median and serves all its columns."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float64, Int64, UInt32

from jaxtree._grow.cpu_backend.cells import signed
from jaxtree._grow.cpu_backend.sorting import Sorter, sort_items
from jaxtree._kernels.loops import inner, loop
from jaxtree._typing import Host

# Weights are equal if they differ by no more than their total shifted by this many bits, as
# 0.1 + 0.2 and 0.3 do: some 30 roundings. Whole weights total too little for it to matter.
BALANCE_BITS = 48


class Ranks(NamedTuple):
    """An *item* is an entry's place in its node. Each node has its stretch of these arrays."""

    target: Float64[Host, "outputs entries"]
    rank: UInt32[Host, "outputs entries"]
    item_of_rank: UInt32[Host, "outputs entries"]
    # At the node's first entry: how many ranks its lower half has. The last is its lower median.
    n_lower: UInt32[Host, "outputs entries"]


class RankedNodes(NamedTuple):
    """The nodes of a query."""

    ranks: Ranks
    weight: Int64[Host, "entries"]
    start: Int64[Host, "nodes"]
    size: Int64[Host, "nodes"]
    # A power of two that keeps weight × distance finite.
    factor: Float64[Host, "nodes"]


class Ranked(NamedTuple):
    """One output of one node, by item."""

    target: Float64[Host, "size"]
    weight: Int64[Host, "size"]
    rank: UInt32[Host, "size"]
    item_of_rank: UInt32[Host, "size"]
    n_lower: int
    median: float
    factor: float


def new_ranks(n_outputs: int, n_entries: int) -> Ranks:
    return Ranks(np.empty((n_outputs, n_entries)), *np.empty((3, n_outputs, n_entries), np.uint32))


@inner
def ranked(nodes: RankedNodes, node: int, output: int) -> Ranked:
    ranks, start = nodes.ranks, nodes.start[node]
    end, n_lower = start + nodes.size[node], signed(ranks.n_lower[output, start])
    target, item_of_rank = ranks.target[output][start:end], ranks.item_of_rank[output][start:end]
    weight, rank = nodes.weight[start:end], ranks.rank[output][start:end]
    median = target[item_of_rank[n_lower - 1]]
    return Ranked(target, weight, rank, item_of_rank, n_lower, median, nodes.factor[node])


@inner
def distance(own: Ranked, target: float) -> float:
    return abs(target - own.median) * own.factor


@inner
def middle_units(weight: int) -> tuple[int, int]:
    """The units of so much weight, counted from 1, at which the lower and upper median lie."""
    slack = weight >> BALANCE_BITS
    return (weight - slack + 1) >> 1, ((weight + slack) >> 1) + 1


@inner
def excess_above(lower: int, upper: int) -> int:
    """By how much a branch's weight in the upper half exceeds that in the lower."""
    return upper - lower if abs(upper - lower) > (upper + lower) >> BALANCE_BITS else 0


@loop
def rank_nodes(
    first: int,
    stop: int,
    y: Float64[Host, "outputs rows"],
    row: UInt32[Host, "entries"],
    nodes: RankedNodes,
    sorter: Sorter,
    median: Float64[Host, "outputs nodes"],
    deviation: Float64[Host, "outputs nodes"],
) -> None:
    """Write the ranks. Where exactly half the weight lies below a gap, the median is its middle."""
    ranks = nodes.ranks
    for node in range(first, stop):
        start, size, total = nodes.start[node], nodes.size[node], 0
        weight = nodes.weight[start : start + size]
        for item in range(size):
            total += weight[item]
        lower_unit, upper_unit = middle_units(total)
        # A power of two keeps the sum of deviations finite, and whole ones exact.
        scaled_total = math.frexp(float(total))[0]
        scale = scaled_total / float(total)
        for output in range(len(y)):
            for item in range(size):
                target = ranks.target[output, start + item] = y[output, row[start + item]]
                sorter.value[item], sorter.item[item] = target, item
            sort_items(sorter, 0, size)
            through, lower, upper = 0, 0, 0
            for rank in range(size):
                own = signed(sorter.item[rank])
                ranks.rank[output, start + own] = rank
                ranks.item_of_rank[output, start + rank] = own
                through += weight[own]
                lower, upper = lower + (through < lower_unit), upper + (through < upper_unit)
            ranks.n_lower[output, start] = lower + 1
            middle = sorter.value[lower] / 2 + sorter.value[upper] / 2
            summed, lost = 0.0, 0.0
            for rank in range(size):
                # Kahan's sum: pruning tells a split of no gain by the last digits.
                term = weight[sorter.item[rank]] * scale * abs(sorter.value[rank] - middle) - lost
                summed, lost = summed + term, (summed + term) - summed - term
            median[output, node], deviation[output, node] = middle, summed / scaled_total
