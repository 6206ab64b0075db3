"""Sufficient statistics: what rows add up to in a node, a bin or a side of a cut.

They are integers, so that no sum depends on order. In an array they lie on the first axis.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from jaxtree._grow.criteria.numerics import Integers, Reals, maximum, rint, sum_first

# An array of either library, of shape (statistics, ...).
Stats: TypeAlias = Integers


class Layout(NamedTuple):
    """The statistics, in order. A row has the integer weight q and the scaled target z.

    Classes: Σq for each output and class. Regression: Σqz for each output, Σq, and the *spread*,
    from which the impurity follows. Last comes the number of rows, if the layout is `counted`.
    """

    n_outputs: int
    # The most that any output has; 0 for regression.
    n_classes: int
    # Some weight is not 1, and some is no whole number or they total too much for 32 bits.
    weighted: bool
    fractional: bool
    # A limit needs the number of rows, and the weights do not tell it.
    counted: bool
    # How many statistics the criteria score, and how many there are.
    n_sums: int
    width: int

    @property
    def dtype(self) -> type[np.signedinteger]:
        return np.int32 if self.n_classes and not self.fractional else np.int64

    def sums(self, stats: Stats) -> Stats:
        return stats[: self.n_sums]

    def weight(self, stats: Stats) -> Integers:
        return sum_first(stats[: self.n_classes]) if self.n_classes else stats[self.n_sums]

    def rows(self, stats: Stats) -> Integers:
        return stats[-1] if self.counted else self.weight(stats)

    def spread(self, stats: Stats) -> Integers:
        """Averaged over the outputs. Classes have none, and give their weight."""
        return self.weight(stats) if self.n_classes else stats[self.n_sums + 1]

    def row_weight(self, weight: Reals, unit: Reals) -> Reals:
        """q, as a float. No row of positive weight rounds to nothing."""
        return maximum(rint(weight * unit), 1.0) if self.fractional else weight


def make_layout(
    n_outputs: int,
    n_classes: int,
    *,
    weighted: bool = False,
    fractional: bool = False,
    counted: bool = False,
) -> Layout:
    n_sums = n_outputs * max(n_classes, 1)
    width = n_sums + (0 if n_classes else 2) + counted
    return Layout(n_outputs, n_classes, weighted or fractional, fractional, counted, n_sums, width)
