"""Improving a tree's splits one at a time, over every column and every value of the sample.

With the subtrees below a node and their leaves' values fixed, each row loses a known amount by
going left instead of right. The split with the least sum of those amounts comes from a sort.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float64, Int

from jaxtree._grow.lookahead.goal import Loss, Sums, are_strays
from jaxtree._grow.lookahead.sample import Sample, Split
from jaxtree._grow.lookahead.search import ROOT, Sketch
from jaxtree._grow.policies.cart import WEIGHT_SLACK
from jaxtree._typing import Host

# Passes over the tree, at most. Later ones rarely change anything.
PASSES = 4
# A change must save this share of the subtree's cost, which is far above its rounding.
LEAST_SAVING = 2.0**-40


class Leaves(NamedTuple):
    sums: Sums
    weight: Float64[Host, "leaves"]
    n_rows: Int[Host, "leaves"]


class Polisher:
    def __init__(self, sample: Sample, loss: Loss, sketch: Sketch) -> None:
        self.sample, self.loss, self.sketch = sample, loss, dict(sketch)
        data, options = sample.binned, sample.options
        self.weight = np.ones(sample.n_rows) if data.weight is None else data.weight
        self.weight = self.weight / self.weight.max()
        self.min_weight = options.min_weight_fraction_leaf * self.weight.sum() * (1 - WEIGHT_SLACK)
        # A row adds its target to the sum of its class: 1, or in regression y to the only sum.
        if data.classes is None:
            y = data.y.T if options.criterion == "poisson" else (data.y - np.median(data.y, 0)).T
            self.label, self.target = np.zeros(y.shape, np.int32), y / abs(y).max()
        else:
            self.label, self.target = data.y.T, np.ones(data.y.T.shape)
        self.n_classes = int(self.label.max()) + 1

    def run(self) -> Sketch:
        # The nodes whose rows and subtrees are as they were when no better split was found.
        settled: set[int] = set()
        for _ in range(PASSES):
            level = [(ROOT, np.arange(self.sample.n_rows))]
            while level := [(node, rows) for node, rows in level if node in self.sketch]:
                for node, rows in level:
                    if node in settled:
                        continue
                    settled.add(node)
                    if self._improve(node, rows):
                        settled -= {node >> up for up in range(node.bit_length())}
                        settled -= set(self._subtree(node))
                level = [
                    (2 * node + side, own)
                    for node, rows in level
                    for side, own in enumerate(self.sample.sides(self.sketch[node], rows))
                ]
        return self.sketch

    def _improve(self, node: int, rows: Int[Host, "rows"]) -> bool:
        nodes = self._subtree(node)
        number = {leaf: at for at, leaf in enumerate(n for n in nodes if n not in self.sketch)}
        if_left, if_right = (self._route(2 * node + side, rows, number) for side in (0, 1))

        def leaves_under(split: Split) -> Leaves:
            leaf = np.where(self.sample.goes_left(split, rows), if_left, if_right)
            return self._add_up(rows, leaf, len(number))

        old = leaves_under(self.sketch[node])
        slope, offset = self.loss.slope_and_offset(old.sums / old.weight)
        amount = offset[if_left] - offset[if_right]
        for of_output, label, target in zip(slope, self.label, self.target, strict=True):
            own = label[rows]
            amount += target[rows] * (of_output[own, if_left] - of_output[own, if_right])
        split = self._best_split(rows, amount * self.weight[rows])
        if split is None:
            return False
        new = leaves_under(split)
        if not self._meets_limits(new, number):
            return False
        before, after = (self.loss.of_leaves(each.sums, each.weight).sum() for each in (old, new))
        if after >= before - LEAST_SAVING * abs(before):
            return False
        self.sketch[node] = split
        return True

    def _subtree(self, node: int) -> list[int]:
        nodes = [node]
        for own in nodes:
            if own in self.sketch:
                nodes += [2 * own, 2 * own + 1]
        return nodes

    def _route(
        self, node: int, rows: Int[Host, "rows"], number: dict[int, int]
    ) -> Int[Host, "rows"]:
        """The number of the leaf that each row would reach from this node."""
        leaf, pending = np.empty(len(rows), np.int64), [(node, np.arange(len(rows)))]
        while pending:
            node, places = pending.pop()
            if node in number:
                leaf[places] = number[node]
                continue
            left = self.sample.goes_left(self.sketch[node], rows.take(places))
            pending += [(2 * node, places.compress(left)), (2 * node + 1, places.compress(~left))]
        return leaf

    def _add_up(self, rows: Int[Host, "rows"], leaf: Int[Host, "rows"], n_leaves: int) -> Leaves:
        weight, n_sums = self.weight[rows], self.n_classes * n_leaves
        sums = [
            np.bincount(label[rows] * n_leaves + leaf, target[rows] * weight, n_sums)
            for label, target in zip(self.label, self.target, strict=True)
        ]
        return Leaves(
            sums=np.reshape(sums, (-1, self.n_classes, n_leaves)),
            weight=np.bincount(leaf, weight, n_leaves),
            n_rows=np.bincount(leaf, minlength=n_leaves),
        )

    def _meets_limits(self, leaves: Leaves, number: dict[int, int]) -> bool:
        options = self.sample.options
        if not self._large_enough(leaves.n_rows, leaves.weight).all():
            return False
        if options.criterion == "poisson" and not leaves.sums.all():
            return False
        # The smallest split nodes are among those with two leaves.
        twins = [(at, number[leaf ^ 1]) for leaf, at in number.items() if leaf ^ 1 in number]
        return bool(leaves.n_rows[twins].sum(1).min() >= options.min_samples_split)

    def _large_enough(
        self, n_rows: Int[Host, "..."], weight: Float64[Host, "..."]
    ) -> Bool[Host, "..."]:
        return (n_rows >= self.sample.options.min_samples_leaf) & (weight >= self.min_weight)

    def _best_split(self, rows: Int[Host, "rows"], amount: Float64[Host, "rows"]) -> Split | None:
        """The split whose left side has the least sum of the amounts."""
        least, best = np.inf, None
        for column, categorical in enumerate(self.sample.categorical):
            search = self._best_subset if categorical else self._best_cut
            total, split = search(column, rows, amount)
            if total < least:
                least, best = total, split
        return best

    def _best_cut(
        self, column: int, rows: Int[Host, "rows"], amount: Float64[Host, "rows"]
    ) -> tuple[float, Split | None]:
        ranks = self.sample.ranks[column].take(rows)
        order = ranks.argsort(kind="stable")
        ranks = ranks.take(order)
        n_known = int(ranks.searchsorted(np.uint16(len(self.sample.values[column]))))
        last = np.flatnonzero(ranks[1:] != ranks[:-1])
        if not len(last):
            return np.inf, None
        left = amount.take(order).cumsum()
        weight = self.weight[rows[order]].cumsum() if self.min_weight else np.zeros(len(rows))
        is_limited = self.min_weight or self.sample.options.min_samples_leaf > 1

        least, best = np.inf, None
        for missing_left in (False, True)[: 1 + (n_known < len(rows))]:
            # The missing rows come last in the order.
            after = n_known - 1 if missing_left else len(rows) - 1
            total, n_left = left.take(last) + (left[-1] - left[after]), last + len(rows) - after
            if is_limited or missing_left:
                left_weight = weight[last] + (weight[-1] - weight[after])
                allowed = self._large_enough(n_left, left_weight)
                allowed &= self._large_enough(len(rows) - n_left, weight[-1] - left_weight)
                total[~allowed] = np.inf
            if n_missing := len(rows) - n_known:
                beside = last + 1 if missing_left else n_known - last - 1
                total[are_strays(beside, np.array(n_missing))] = np.inf
            at = total.argmin()
            if total[at] < least:
                least, best = total[at], Split(column, int(ranks[last[at]]), missing_left)
        return least, best

    def _best_subset(
        self, column: int, rows: Int[Host, "rows"], amount: Float64[Host, "rows"]
    ) -> tuple[float, Split | None]:
        present, category, n_rows = np.unique(
            self.sample.ranks[column].take(rows), return_inverse=True, return_counts=True
        )
        total = np.bincount(category, amount)
        rare = n_rows < np.array(self.sample.options.min_samples_category)[column]
        left = np.where(rare, total[rare].sum(), total) < 0
        if left.all() or not left.any():
            return np.inf, None
        return total[left].sum(), Split(column, left=present[left])
