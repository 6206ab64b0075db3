"""Each numeric column's best cut."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float64, Int8, UInt32

from jaxtree._grow.absolute_error.ranks import RankedNodes
from jaxtree._grow.absolute_error.scan import SumTree, score_cuts
from jaxtree._grow.backend import Pairs
from jaxtree._grow.cpu_backend.cells import Cells, cell
from jaxtree._grow.cpu_backend.sorting import Sorter, sort_items, write_words
from jaxtree._grow.criteria.constraints import SplitConstraints
from jaxtree._grow.criteria.formulas import Criterion
from jaxtree._kernels.loops import inner, loop
from jaxtree._typing import Host


class BestCuts(NamedTuple):
    """As in `backend.Cuts`; the score is minus infinity where a pair has no cut."""

    score: Float64[Host, "pairs"]
    low: Float64[Host, "pairs"]
    missing_left: Bool[Host, "pairs"]


@inner
def _order_items(
    cells: Cells,
    rows: UInt32[Host, "size"],
    column: int,
    pivot: float,
    sorter: Sorter,
    words: UInt32[Host, "size"],
) -> int:
    """Write the words, missing values last, and return how many are known.

    With a pivot that is a number, the only cut is the one there.
    """
    n_known, free, is_drawn = 0, len(rows), pivot == pivot
    for item in range(len(rows)):
        value = cell(cells, rows[item], column)
        if value == value:
            sorter.value[n_known] = np.float64(value > pivot) if is_drawn else value
            sorter.item[n_known] = item
            n_known += 1
        else:
            free -= 1
            words[free] = 2 * item
    sort_items(sorter, 0, n_known)
    write_words(sorter.value, sorter.item[:n_known], 0.0, words)
    if is_drawn and n_known and sorter.value[n_known - 1]:
        words[n_known - 1] -= 1
    return n_known


@loop
def find_best_cuts(
    first: int,
    stop: int,
    criterion: Criterion,
    cells: Cells,
    row: UInt32[Host, "entries"],
    nodes: RankedNodes,
    limits: SplitConstraints,
    directions: Int8[Host, "columns"],
    pairs: Pairs,
    pivot: Float64[Host, "pairs"],
    best: BestCuts,
    sorter: Sorter,
    tree: SumTree,
    orders: UInt32[Host, "2 items"],
    scores: Float64[Host, "2 items"],
) -> None:
    for pair in range(first, stop):
        node, column = pairs.node[pair], pairs.column[pair]
        start, size, direction = nodes.start[node], nodes.size[node], directions[column]
        rows, words = row[start : start + size], orders[0][:size]
        n_known = _order_items(cells, rows, column, pivot[pair], sorter, words)
        n_missing = size - n_known
        # By known word: the score with the missing rows on the right, and on the left.
        to_right = to_left = scores[0]
        score_cuts(nodes, limits, node, direction, words, tree, to_right)
        if n_missing:
            missing_first = orders[1][:size]
            for at in range(size):
                missing_first[at] = words[at - n_missing]
            score_cuts(nodes, limits, node, direction, missing_first, tree, scores[1])
            to_left = scores[1][n_missing:]

        highest = -np.inf
        for at in range(n_known):
            highest = max(highest, to_right[at], to_left[at])
        best.score[pair], floor = highest, criterion.tie_floor(highest, 0.0)
        for at in range(n_known):
            if max(to_right[at], to_left[at]) >= floor:
                best.low[pair] = cell(cells, rows[words[at] >> 1], column)
                best.missing_left[pair] = to_right[at] < floor
                break
