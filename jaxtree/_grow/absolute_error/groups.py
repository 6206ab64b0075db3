"""Loops that score splits of a node's categories, which the host has put into *groups*."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float64, Int64, UInt32

from jaxtree._grow.absolute_error.ranks import Ranked, RankedNodes, distance, excess_above, ranked
from jaxtree._grow.absolute_error.scan import SumTree, score_cuts
from jaxtree._grow.cpu_backend.cells import signed
from jaxtree._grow.cpu_backend.sorting import Sorter, sort_items, write_words
from jaxtree._grow.criteria.constraints import SplitConstraints
from jaxtree._kernels.loops import inner, loop
from jaxtree._typing import Host


class Grouped(NamedTuple):
    """Categorical pairs. Each numbers its groups from 0, and results list them pair by pair."""

    node: Int64[Host, "pairs"]
    first_listed: Int64[Host, "pairs+1"]
    code: Int64[Host, "listed"]
    group: Int64[Host, "listed"]
    first_group: Int64[Host, "pairs+1"]
    # The pair's row of `code_of_row`.
    lane: Int64[Host, "pairs"]
    code_of_row: UInt32[Host, "categorical rows"]
    row: UInt32[Host, "entries"]


class GroupRoom(NamedTuple):
    group_of_code: Int64[Host, "codes"]
    group_of_item: Int64[Host, "items"]
    # By group: the weight in the lower half and in the upper, and the excess yet to walk.
    weights: Int64[Host, "3 codes"]


@inner
def _read_groups(nodes: RankedNodes, grouped: Grouped, pair: int, room: GroupRoom) -> int:
    """Write each item's group, and return how many groups there are."""
    for listed in range(grouped.first_listed[pair], grouped.first_listed[pair + 1]):
        room.group_of_code[grouped.code[listed]] = grouped.group[listed]
    node, codes = grouped.node[pair], grouped.code_of_row[grouped.lane[pair]]
    for item in range(nodes.size[node]):
        room.group_of_item[item] = room.group_of_code[codes[grouped.row[nodes.start[node] + item]]]
    return grouped.first_group[pair + 1] - grouped.first_group[pair]


@inner
def _weigh_halves(own: Ranked, n_groups: int, room: GroupRoom) -> None:
    for group in range(n_groups):
        room.weights[0, group] = room.weights[1, group] = 0
    for item in range(len(own.rank)):
        half = signed(own.rank[item] >= own.n_lower)
        room.weights[half, room.group_of_item[item]] += own.weight[item]


@loop
def score_groups(
    first: int,
    stop: int,
    nodes: RankedNodes,
    grouped: Grouped,
    room: GroupRoom,
    gain: Float64[Host, "groups"],
    median: Float64[Host, "outputs groups"],
) -> None:
    """Add up each group's gain as a branch of its own, and write a median of it."""
    excess = room.weights[2]
    for pair in range(first, stop):
        n_groups, offset = _read_groups(nodes, grouped, pair, room), grouped.first_group[pair]
        for output in range(len(median)):
            own = ranked(nodes, grouped.node[pair], output)
            _weigh_halves(own, n_groups, room)
            for group in range(n_groups):
                excess[group] = excess_above(room.weights[0, group], room.weights[1, group])
                median[output, offset + group] = own.median
            for step, begin, end in ((-1, own.n_lower - 1, -1), (1, own.n_lower, len(own.rank))):
                for rank in range(begin, end, step):
                    item = own.item_of_rank[rank]
                    group = room.group_of_item[item]
                    taken = min(step * excess[group], 2 * own.weight[item])
                    if taken > 0:
                        excess[group] -= step * taken
                        gain[offset + group] += taken * distance(own, own.target[item])
                        median[output, offset + group] = own.target[item]


@inner
def _subset_gain(own: Ranked, members: int, n_groups: int, room: GroupRoom) -> float:
    """Of the groups whose bits are set in `members`."""
    lower, upper, gain = 0, 0, 0.0
    for group in range(n_groups):
        lower += room.weights[0, group] * (members >> group & 1)
        upper += room.weights[1, group] * (members >> group & 1)
    excess = excess_above(lower, upper)
    step, rank = (1, own.n_lower) if excess > 0 else (-1, own.n_lower - 1)
    rest = abs(excess)
    while rest:
        item = own.item_of_rank[rank]
        taken = min(rest, 2 * own.weight[item] * (members >> room.group_of_item[item] & 1))
        gain += taken * distance(own, own.target[item])
        rest, rank = rest - taken, rank + step
    return gain


@loop
def score_subsets(
    first: int,
    stop: int,
    nodes: RankedNodes,
    grouped: Grouped,
    room: GroupRoom,
    score: Float64[Host, "pairs subsets"],
) -> None:
    """Add the gain to each finite score. Subset m holds group 0, and i + 1 if m has bit i."""
    for pair in range(first, stop):
        n_groups = _read_groups(nodes, grouped, pair, room)
        for output in range(len(nodes.ranks.rank)):
            own = ranked(nodes, grouped.node[pair], output)
            _weigh_halves(own, n_groups, room)
            for subset in range(score.shape[1]):
                if score[pair, subset] > -np.inf:
                    score[pair, subset] += _subset_gain(own, 2 * subset + 1, n_groups, room)
                    score[pair, subset] += _subset_gain(own, ~(2 * subset + 1), n_groups, room)


@loop
def score_order(
    first: int,
    stop: int,
    nodes: RankedNodes,
    grouped: Grouped,
    room: GroupRoom,
    limits: SplitConstraints,
    score: Float64[Host, "groups"],
    sorter: Sorter,
    tree: SumTree,
    orders: UInt32[Host, "2 items"],
    scores: Float64[Host, "2 items"],
) -> None:
    """Write the score of the cut after each group."""
    for pair in range(first, stop):
        _read_groups(nodes, grouped, pair, room)
        node = grouped.node[pair]
        size = nodes.size[node]
        for item in range(size):
            sorter.value[item], sorter.item[item] = room.group_of_item[item], item
        sort_items(sorter, 0, size)
        words = orders[0][:size]
        write_words(sorter.value, sorter.item[:size], 0.0, words)
        score_cuts(nodes, limits, node, np.int8(0), words, tree, scores[0])
        for at in range(size):
            # A group's last word has the last say.
            score[grouped.first_group[pair] + room.group_of_item[words[at] >> 1]] = scores[0, at]
