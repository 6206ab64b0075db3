"""Ruling out most cuts among many classes, in a time that does not grow with their number.

A side's score depends on its classes only through Σ f(class weight), and a row that joins it
changes one term. That running sum rounds and cancels, so it decides nothing: the cuts that come
near its best are then scored as any others.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float64, Int64, UInt32

from jaxtree._grow.cpu_backend.cells import signed, unsigned
from jaxtree._grow.cpu_backend.lanes import ROWS, WEIGHT, LaneArrays, Terms
from jaxtree._grow.cpu_backend.node_stats import Entries
from jaxtree._grow.criteria.constraints import meets_limits
from jaxtree._grow.criteria.formulas import Criterion, has_corners
from jaxtree._grow.criteria.statistics import Layout
from jaxtree._kernels.loops import inner
from jaxtree._typing import Host

# Up to this many classes in a node, scoring every cut is quicker.
FEW_CLASSES = 3
# Per item and unit of weight: a rounding of each side's sum, which is under 45 times the weight.
ROUNDING = 2.0**-44
# The ties of a score are narrower than the rounding of so many items.
TIE_ITEMS = 1 << 12


class Screen(NamedTuple):
    class_weight: Int64[Host, "classes"]
    of_class: Float64[Host, "classes"]
    # Of the cut after each item: with the missing rows on the right, and on the left.
    score: Float64[Host, "2 items"]
    words: UInt32[Host, "items"]


def new_screen(layout: Layout, capacity: int) -> Screen | None:
    if not layout.n_classes or has_corners(layout):
        return None
    by_class = np.empty(layout.n_classes, np.int64), np.empty(layout.n_classes)
    return Screen(*by_class, np.empty((2, capacity)), np.empty(capacity, np.uint32))


@inner
def screen_cuts(
    criterion: Criterion,
    entries: Entries,
    start: int,
    words: UInt32[Host, "items"],
    lanes: LaneArrays,
    terms: Terms,
    screen: Screen,
) -> None:
    """Copy the words of the node's known rows, with only those cuts left that may be the best."""
    layout, size, best = criterion.layout, len(words), -np.inf
    labels, weights = entries.label[0, start:], entries.amount[0, start:]
    all_weight, all_rows = lanes.total[layout.n_sums + WEIGHT], lanes.total[layout.n_sums + ROWS]
    for missing_left in range(terms.n_sides):
        score = screen.score[missing_left]
        # Each side grows from its own end, so that its rounding is in proportion to its weight.
        for is_left in range(2):
            takes_missing, class_terms = is_left == missing_left, 0.0
            for at in range(terms.n_present):
                own = lanes.present[at]
                screen.class_weight[own] = lanes.missing[own] * takes_missing
                screen.of_class[own] = criterion.class_term(np.float64(screen.class_weight[own]))
                class_terms += screen.of_class[own]
            weight = signed(lanes.missing[layout.n_sums + WEIGHT]) * takes_missing
            rows = signed(lanes.missing[layout.n_sums + ROWS]) * takes_missing
            if not is_left:
                score[size - 1] = criterion.side_score(class_terms, np.float64(weight))
            for step in range(size - 1 + is_left):
                at = step if is_left else size - 1 - step
                item = signed(words[unsigned(at)]) >> 1
                label, own_weight = labels[item], signed(weights[item])
                screen.class_weight[label] += own_weight
                term = criterion.class_term(np.float64(screen.class_weight[label]))
                class_terms += term - screen.of_class[label]
                screen.of_class[label], weight = term, weight + own_weight
                side = criterion.side_score(class_terms, np.float64(weight))
                if not is_left:
                    score[unsigned(at - 1)] = side
                    continue
                rows += 1 if layout.counted else own_weight
                lighter, fewer = min(weight, all_weight - weight), min(rows, all_rows - rows)
                allowed = meets_limits(lighter, fewer, terms.min_weight, terms.min_rows)
                allowed &= (signed(words[step]) & 1) == 1
                score[step] = score[step] + side if allowed else -np.inf
                best = score[step] if score[step] > best else best

    floor, last = best - ROUNDING * (size + TIE_ITEMS) * all_weight, terms.n_sides - 1
    for at in range(size):
        near = (screen.score[0, at] > floor) | (screen.score[last, at] > floor)
        screen.words[at] = (signed(words[at]) & ~1) + near
