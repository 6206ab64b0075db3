"""The criteria: scores of splits, and bounds on the scores inside a bin.

A higher score is better. Scores are in the units of the node's frame and compare only within
it. Every difference is taken in integers first, since the textbook forms cancel.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from jaxtree._grow.numerics import (
    LN2,
    information,
    log_ratio,
    namespace,
    real,
    sum_first,
    sum_terms,
)
from jaxtree._grow.statistics import Layout
from jaxtree._tree import C45_EPSILON
from jaxtree._typing import Array

Stats = Annotated[Array, "stats ..."]

# Scores this close, relative to their scale, tie: some 100 roundings, and far below real gaps.
TIE = 2.0**-45
# Added to a bound that cancels, per unit of weight: thousands of roundings.
SLACK = 2.0**-40


@dataclass(frozen=True)
class Criterion(ABC):
    layout: Layout
    # What the tree's `impurity` measures.
    impurity: ClassVar[str]
    # Without a bound, every node takes the sorted scan.
    bounded: ClassVar[bool] = True
    # Columns compete by gain ratio, so each needs its own best cut.
    by_ratio: ClassVar[bool] = False

    @abstractmethod
    def branch_score(self, branch: Stats, total: Stats) -> Array:
        """One branch's part of a split's score."""

    def score(self, left: Stats, right: Stats) -> Array:
        return self.branch_score(left, left + right) + self.branch_score(right, left + right)

    def bound(self, left: Stats, inside: Stats, right: Stats, span: Array) -> Array:
        """At least the score of any way to share `inside` between the sides."""
        raise NotImplementedError

    @abstractmethod
    def tie_scale(self, weight: Array, span: Array) -> Array:
        """What `tie_floor` needs to know of a node."""

    @abstractmethod
    def tie_floor(self, best: Array, scale: Array) -> Array:
        """The lowest score that ties with `best`."""

    def affinity(self, left: Array, right: Array) -> Array:
        """Per sum, the pull towards the left side, given both sides' means."""
        return left - right


@dataclass(frozen=True)
class SquaredError(Criterion):
    """The fall in the sum of squares: W_L·W_R / W · ‖mean_L − mean_R‖²."""

    impurity = "squared_error"

    def branch_score(self, branch: Stats, total: Stats) -> Array:
        w, whole = real(self.layout.weight(branch)), real(self.layout.weight(total))
        gap = real(self.layout.sums(branch)) / w - real(self.layout.sums(total)) / whole
        return w * sum_first(gap * gap)

    def score(self, left: Stats, right: Stats) -> Array:
        a, b = real(self.layout.weight(left)), real(self.layout.weight(right))
        sums = self.layout.sums(left), self.layout.sums(right)
        gaps = sum_terms(lambda x, y: (real(x) * b - real(y) * a) ** 2, *sums)
        return gaps / namespace(a).maximum(a * b * (a + b), 1)

    def bound(self, left: Stats, inside: Stats, right: Stats, span: Array) -> Array:
        xp, layout = namespace(left), self.layout
        a, m, b = (real(layout.weight(stats)) for stats in (left, inside, right))
        squares = real(layout.spread(inside)) * (span * layout.n_outputs * (1 + TIE))
        # m times the bin's own sum of squared deviations.
        scatter = xp.maximum(squares * m - sum_first(real(layout.sums(inside)) ** 2), 0)
        edge = xp.maximum(self.score(left + inside, right), self.score(left, inside + right))
        # The exact divisor is the square of √((a + m)(b + m)) + √(ab), and no less than this.
        reach = scatter * (a + m + b) / xp.maximum((a + m) * (b + m) + 3 * a * b, 1)
        return edge + reach + 2 * xp.sqrt(edge * reach)

    def tie_scale(self, weight: Array, span: Array) -> Array:
        # Under whole weights a target is rounded to 1, which can exceed the arithmetic's error.
        rounded = not self.layout.n_classes and self.layout.weights != "fractional"
        return np.sqrt(weight) * np.maximum(TIE * span, rounded)

    def tie_floor(self, best: Array, scale: Array) -> Array:
        # The error is even in √score.
        xp = namespace(best)
        return best - scale * (2 * xp.sqrt(xp.maximum(best, 0)) + scale)


class ClassBound(Criterion):
    """Bounds for any impurity I, times weight, that is concave in the class weights."""

    @abstractmethod
    def slopes(self, classes: Array, weight: Array, step: Array) -> Array:
        """(I(X + step_k·e_k) − I(X)) / step_k for each class k."""

    @abstractmethod
    def outside_score(self, left: Stats, inside: Stats, right: Stats) -> Array:
        """The score, were the rows inside to add no impurity to either side."""

    def bound(self, left: Stats, inside: Stats, right: Stats, span: Array) -> Array:
        xp, layout = namespace(left), self.layout
        if layout.n_sums == 2:
            # A concave function is least at a corner: one class goes left, the other right.
            first = inside * (xp.arange(len(inside)) == 0).reshape(-1, *[1] * (inside.ndim - 1))
            second = inside - first
            return xp.maximum(
                self.score(left + first, right + second), self.score(left + second, right + first)
            )
        bound = self.outside_score(left, inside, right)
        for first in range(0, layout.n_sums, layout.n_classes):
            output = slice(first, first + layout.n_classes)
            root = xp.sqrt(real(inside[output]))
            step = xp.maximum(root * sum_first(root), 1)
            slopes = (
                self.slopes(real(side[output]), real(layout.weight(side)), step)
                for side in (left, right)
            )
            bound -= sum_first(real(inside[output]) * xp.minimum(*slopes))
        return bound + SLACK * layout.n_outputs * real(layout.weight(left + inside + right))


@dataclass(frozen=True)
class Gini(ClassBound, SquaredError):
    """The squared error of the class indicators."""

    impurity = "gini"

    def slopes(self, classes: Array, weight: Array, step: Array) -> Array:
        rise = weight * (weight - 2 * classes) + sum_first(classes * classes)
        return rise / (namespace(weight).maximum(weight, 1) * (weight + step))

    def outside_score(self, left: Stats, inside: Stats, right: Stats) -> Array:
        def impurity(stats: Stats) -> Array:
            weight, classes = self.layout.weight(stats), self.layout.sums(stats)
            pairs = sum_terms(lambda n: real(n) * real(weight - n), classes)
            return pairs / namespace(stats).maximum(real(weight), 1)

        return impurity(left + inside + right) - impurity(left) - impurity(right)


@dataclass(frozen=True)
class Entropy(ClassBound):
    """Minus the children's entropy, times weight, in nats."""

    impurity = "entropy"

    def entropy(self, stats: Stats) -> Array:
        weight = self.layout.weight(stats)
        return sum_terms(lambda n: information(real(n), real(weight - n)), self.layout.sums(stats))

    def branch_score(self, branch: Stats, total: Stats) -> Array:
        return -self.entropy(branch)

    def slopes(self, classes: Array, weight: Array, step: Array) -> Array:
        grown = log_ratio(classes + step, weight - classes)
        return grown + (information(weight + 0 * step, step) - information(classes, step)) / step

    def outside_score(self, left: Stats, inside: Stats, right: Stats) -> Array:
        return self.score(left, right)

    def tie_scale(self, weight: Array, span: Array) -> Array:
        return np.zeros_like(weight)

    def tie_floor(self, best: Array, scale: Array) -> Array:
        return best - TIE * abs(best) - scale

    def affinity(self, left: Array, right: Array) -> Array:
        # The floor keeps an absent class finite.
        return np.log((left + 1e-12) / (right + 1e-12))


@dataclass(frozen=True)
class GainRatio(Entropy):
    bounded = False
    by_ratio = True


@dataclass(frozen=True)
class C45(GainRatio):
    """The fall in entropy among the rows whose value is known."""

    def score(self, left: Stats, right: Stats) -> Array:
        return self.entropy(left + right) - self.entropy(left) - self.entropy(right)

    def tie_scale(self, weight: Array, span: Array) -> Array:
        return C45_EPSILON * LN2 * weight


@dataclass(frozen=True)
class Poisson(Criterion):
    """The fall in half the Poisson deviance. A branch needs a positive sum."""

    impurity = "poisson"
    bounded = False

    def branch_score(self, branch: Stats, total: Stats) -> Array:
        xp, layout = namespace(branch), self.layout
        sums = real(layout.sums(branch))
        share = real(layout.weight(branch)) / real(layout.weight(total))
        expected = real(layout.sums(total)) * share
        score = -information(sums, expected - sums)
        return sum_first(xp.where(sums > 0, score, -np.inf))

    def tie_scale(self, weight: Array, span: Array) -> Array:
        return weight * np.maximum(TIE * span, self.layout.weights != "fractional")

    def tie_floor(self, best: Array, scale: Array) -> Array:
        return best - scale


CRITERIA: dict[str, type[Criterion]] = {
    "gini": Gini,
    "entropy": Entropy,
    "gain_ratio": GainRatio,
    "c45": C45,
    "squared_error": SquaredError,
    "poisson": Poisson,
}
