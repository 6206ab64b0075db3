"""How lanes are filled, scored and bounded: for targets, for classes, and for just two classes.

Each is a type of its own, so that a fit compiles only the one that it needs.
"""

import numpy as np
from jaxtyping import Float64, Int, Int32, UInt32

from jaxtree._grow.cpu_backend.cells import signed, unsigned
from jaxtree._grow.cpu_backend.lanes import N_LANES, SPREAD, WEIGHT, LaneArrays, like
from jaxtree._grow.cpu_backend.node_stats import Entries
from jaxtree._grow.criteria.formulas import Criterion, has_corners
from jaxtree._grow.criteria.numerics import Integers, Reals, maximum, real
from jaxtree._grow.criteria.statistics import Layout
from jaxtree._kernels.loops import inner, inner_method
from jaxtree._typing import Host


class Lanes(LaneArrays):
    """The general form, which targets take: a pass along the lanes for each sum."""

    @inner_method
    def fill_sums(
        self,
        layout: Layout,
        entries: Entries,
        start: int,
        words: UInt32[Host, "items"],
        n_present: int,
        place: Int32[Host, "lanes"],
    ) -> int:
        """Add the items to the running sums and weight, and fill a lane for each cut."""
        count = 0
        for own in range(layout.n_sums + WEIGHT + 1):
            amounts, left, so_far, count = (
                entries.amount[own, start:],
                self.left[own],
                self.running[own],
                0,
            )
            # Each item writes to the next lane, and only one before a cut moves on: no branch.
            for at in range(len(words)):
                word = signed(words[at])
                so_far += amounts[word >> 1]
                left[unsigned(count)], place[unsigned(count)] = so_far, at
                count += word & 1
            self.running[own] = so_far
        return count

    @inner_method
    def score_all(
        self, criterion: Criterion, n_present: int, count: int, score: Float64[Host, "lanes"]
    ) -> None:
        """Score the lanes, free of any limit."""
        a, weight = self.left[criterion.layout.n_sums], self.total[criterion.layout.n_sums]
        for lane in range(count):
            score[lane] = 0
        for at in range(n_present):
            left, whole = self.left[self.present[at]], self.total[self.present[at]]
            for lane in range(count):
                right, b = like(a, whole - left[lane]), like(a, weight - a[lane])
                score[lane] += criterion.term(left[lane], right, a[lane], b)
        for lane in range(count):
            score[lane] = criterion.combine(score[lane], a[lane], like(a, weight - a[lane]))

    @inner_method
    def bound_all(
        self,
        criterion: Criterion,
        n_present: int,
        span: float,
        count: int,
        edge: Float64[Host, "lanes"],
        bound: Float64[Host, "lanes"],
    ) -> None:
        """Bound the cuts between each lane and the next, given the lanes' scores."""
        layout = criterion.layout
        a, weight = self.left[layout.n_sums + WEIGHT], self.total[layout.n_sums + WEIGHT]
        for lane in range(count):
            bound[lane] = 0
        for at in range(n_present):
            left, whole = self.left[self.present[at]], self.total[self.present[at]]
            for lane in range(count):
                inside, right = (
                    like(a, left[lane + 1] - left[lane]),
                    like(a, whole - left[lane + 1]),
                )
                m, b = like(a, a[lane + 1] - a[lane]), like(a, weight - a[lane + 1])
                bound[lane] += criterion.bound_term(left[lane], inside, right, a[lane], m, b)
        spread = self.left[layout.n_sums + (WEIGHT if layout.n_classes else SPREAD)]
        for lane in range(count):
            m, b = like(a, a[lane + 1] - a[lane]), like(a, weight - a[lane + 1])
            squares = real(like(a, spread[lane + 1] - spread[lane])) * span
            better = maximum(edge[lane], edge[lane + 1])
            bound[lane] = criterion.combine_bound(bound[lane], better, a[lane], m, b, squares)


class ClassLanes(Lanes):
    """An item adds to one class of each output, so filling costs little where cuts are few."""

    def fill_sums(
        self,
        layout: Layout,
        entries: Entries,
        start: int,
        words: UInt32[Host, "items"],
        n_present: int,
        place: Int32[Host, "lanes"],
    ) -> int:
        running, weight, count = self.running, self.running[layout.n_sums + WEIGHT], 0
        for at in range(len(words)):
            entry = unsigned(start + (signed(words[at]) >> 1))
            weight += entries.amount[0, entry]
            for output in range(layout.n_outputs):
                own = output * layout.n_classes + signed(entries.label[output, entry])
                running[unsigned(own)] += entries.amount[0, entry]
            if words[at] & 1:
                for listed in range(n_present):
                    stat = unsigned(self.present[listed])
                    self.left[stat, unsigned(count)] = running[stat]
                self.left[layout.n_sums + WEIGHT, count], place[count] = weight, at
                count += 1
        running[layout.n_sums + WEIGHT] = weight
        return count


class TwoClassLanes(Lanes):
    """One pass does for both classes, and a bin is bounded by its corners."""

    def fill_sums(
        self,
        layout: Layout,
        entries: Entries,
        start: int,
        words: UInt32[Host, "items"],
        n_present: int,
        place: Int32[Host, "lanes"],
    ) -> int:
        weights, labels = entries.amount[0, start:], entries.label[0, start:]
        left_zeros, left_ones, left_weight = self.left[0], self.left[1], self.left[2]
        ones, weight, count = self.running[1], self.running[2], 0
        if layout.weighted:
            for at in range(len(words)):
                word, lane = signed(words[at]), unsigned(count)
                own = weights[word >> 1]
                weight, ones = weight + own, ones + own * labels[word >> 1]
                left_weight[lane], left_ones[lane], place[lane] = weight, ones, at
                count += word & 1
        else:
            for at in range(len(words)):
                word, lane = signed(words[at]), unsigned(count)
                ones += labels[word >> 1]
                left_ones[lane], place[lane] = ones, at
                count += word & 1
            for lane in range(count):
                left_weight[lane] = weight + place[lane] + 1
            weight += len(words)
        self.running[0], self.running[1], self.running[2] = weight - ones, ones, weight
        for lane in range(count):
            left_zeros[lane] = left_weight[lane] - left_ones[lane]
        return count

    def score_all(
        self, criterion: Criterion, n_present: int, count: int, score: Float64[Host, "lanes"]
    ) -> None:
        zeros, ones, total = self.left[0], self.left[1], (self.total[0], self.total[1])
        for lane in range(count):
            score[lane] = _two_class_score(criterion, zeros, total, zeros[lane], ones[lane])

    def bound_all(
        self,
        criterion: Criterion,
        n_present: int,
        span: float,
        count: int,
        edge: Float64[Host, "lanes"],
        bound: Float64[Host, "lanes"],
    ) -> None:
        zeros, ones, total = self.left[0], self.left[1], (self.total[0], self.total[1])
        for lane in range(count):
            bound[lane] = maximum(
                _two_class_score(criterion, zeros, total, zeros[lane + 1], ones[lane]),
                _two_class_score(criterion, zeros, total, zeros[lane], ones[lane + 1]),
            )


def new_lanes(layout: Layout) -> Lanes:
    form = TwoClassLanes if has_corners(layout) else ClassLanes if layout.n_classes else Lanes
    width = layout.n_sums + 3
    total, missing, running = np.zeros((3, width), layout.dtype)
    present, left = np.empty(layout.n_sums, np.int64), np.zeros((width, N_LANES), layout.dtype)
    return form(total, missing, running, present, left, np.zeros((2, N_LANES)))


@inner
def _two_class_score(
    criterion: Criterion,
    kind: Int[Host, "lanes"],
    total: tuple[Integers, Integers],
    zeros: Integers,
    ones: Integers,
) -> Reals:
    """The score of the cut that sends these weights of the two classes left."""
    other_zeros, other_ones = like(kind, total[0] - zeros), like(kind, total[1] - ones)
    a, b = like(kind, zeros + ones), like(kind, other_zeros + other_ones)
    terms = criterion.term(zeros, other_zeros, a, b) + criterion.term(ones, other_ones, a, b)
    return criterion.combine(terms, a, b)
