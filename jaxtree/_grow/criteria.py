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

    def bound(self, left: Stats, through: Stats, total: Stats, span: Array) -> Array:
        """At least the score of any split that sends `left` left, and no more than `through`."""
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


def best_corner(criterion: Criterion, left: Stats, through: Stats, total: Stats) -> Array:
    """The bound for two classes: impurity is concave, so least with one class on each side."""
    xp = namespace(left)
    first = (xp.arange(len(left)) == 0).reshape(-1, *[1] * (left.ndim - 1))
    corners = xp.where(first, through, left), xp.where(first, left, through)
    return xp.maximum(*(criterion.score(corner, total - corner) for corner in corners))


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

    def scatter(self, inside: Stats, weight: Array, span: Array) -> Array:
        """At least the weight times the sum of squared deviations."""
        squares = real(self.layout.spread(inside)) * (span * self.layout.n_outputs * (1 + TIE))
        return squares * weight - sum_terms(lambda s: real(s) ** 2, self.layout.sums(inside))

    def bound(self, left: Stats, through: Stats, total: Stats, span: Array) -> Array:
        xp, weight = namespace(left), self.layout.weight
        a, m = real(weight(left)), real(weight(through) - weight(left))
        b = real(weight(total) - weight(through))
        scatter = xp.maximum(self.scatter(through - left, m, span), 0)
        edge = xp.maximum(self.score(through, total - through), self.score(left, total - left))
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


@dataclass(frozen=True)
class Gini(SquaredError):
    """The squared error of the class indicators."""

    impurity = "gini"

    def scatter(self, inside: Stats, weight: Array, span: Array) -> Array:
        squares = sum_terms(lambda n: real(n) ** 2, self.layout.sums(inside))
        return weight * weight * (self.layout.n_outputs * (1 + TIE)) - squares

    def bound(self, left: Stats, through: Stats, total: Stats, span: Array) -> Array:
        if self.layout.n_sums == 2:
            return best_corner(self, left, through, total)
        return super().bound(left, through, total, span)


@dataclass(frozen=True)
class Entropy(Criterion):
    """Minus the children's entropy, times weight, in nats."""

    impurity = "entropy"

    def entropy(self, stats: Stats) -> Array:
        weight = self.layout.weight(stats)
        return sum_terms(lambda n: information(real(n), real(weight - n)), self.layout.sums(stats))

    def branch_score(self, branch: Stats, total: Stats) -> Array:
        return -self.entropy(branch)

    def bound(self, left: Stats, through: Stats, total: Stats, span: Array) -> Array:
        xp, layout = namespace(left), self.layout
        if layout.n_sums == 2:
            return best_corner(self, left, through, total)
        right = total - through
        bound = self.score(left, right)
        for first in range(0, layout.n_sums, layout.n_classes):
            output = slice(first, first + layout.n_classes)
            inside = real(through[output] - left[output])
            step = xp.maximum(xp.sqrt(inside) * sum_first(xp.sqrt(inside)), 1)
            slopes = (
                self._slopes(real(side[output]), real(layout.weight(side)), step)
                for side in (left, right)
            )
            bound -= sum_first(inside * xp.minimum(*slopes))
        return bound + SLACK * layout.n_outputs * real(layout.weight(total))

    @staticmethod
    def _slopes(classes: Array, weight: Array, step: Array) -> Array:
        """For each class, the rise in entropy per unit of weight, as the class gains its step."""
        grown = log_ratio(classes + step, weight - classes)
        return grown + (information(weight + 0 * step, step) - information(classes, step)) / step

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
