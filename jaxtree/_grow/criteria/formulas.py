"""The criteria: the score of a split, a bound on the scores inside a bin, and when scores tie.

A higher score is better. Scores are in the units of the node's scale and compare only within it.
Every difference is taken in integers first, since the textbook forms cancel.

A score adds up one `term` for each sum. The JAX back end and the host run this text, and the
native core its twin, `native/criteria/criteria.hpp`.
"""

from dataclasses import dataclass

import numpy as np

from jaxtree._grow.criteria.numerics import (
    LN2,
    LOWEST,
    Integers,
    Reals,
    ceil,
    information,
    integer,
    log_ratio,
    maximum,
    minimum,
    namespace,
    product,
    real,
    rint,
    sqrt,
    sum_first,
    sum_in_order,
    sum_terms,
    where,
)
from jaxtree._grow.criteria.statistics import Layout, Stats

# Scores this close, relative to their scale, tie: some 100 roundings, and far below real gaps.
TIE = 2.0**-45
# Added to a bound that cancels, per unit of weight: thousands of roundings.
SLACK = 2.0**-40


@dataclass(frozen=True)
class Criterion:
    """`a`, `m` and `b` are integer weights: left of a cut or a bin, inside it, and right of it."""

    layout: Layout

    # What the tree's `impurity` measures.
    impurity_name = ""
    # Without a bound, every node takes the sorted scan.
    bounded = True
    # Targets are measured from the middle of their range, not from zero.
    centred = True

    def term(self, left: Integers, right: Integers, a: Integers, b: Integers) -> Reals:
        """The part of a cut's score that one sum gives."""
        raise NotImplementedError

    def combine(self, terms: Reals, a: Integers, b: Integers) -> Reals:
        """The score, from the sum of the terms."""
        return terms

    def bound_term(
        self,
        left: Integers,
        inside: Integers,
        right: Integers,
        a: Integers,
        m: Integers,
        b: Integers,
    ) -> Reals:
        """The part of a bin's bound that one sum gives."""
        raise NotImplementedError

    def combine_bound(
        self, terms: Reals, edge: Reals, a: Integers, m: Integers, b: Integers, squares: Reals
    ) -> Reals:
        """At least the score of every cut in the bin.

        `edge` is the better score of its two edges, and `squares` its spread times the span.
        """
        raise NotImplementedError

    def branch_score(self, branch: Stats, total: Stats) -> Reals:
        """One branch's part of the score of a multiway split."""
        raise NotImplementedError

    def tie_scale(self, total: Stats, span: Reals) -> Reals:
        """What `tie_floor` needs to know of a node."""
        raise NotImplementedError

    def tie_floor(self, best: Reals, scale: Reals) -> Reals:
        """The lowest score that ties with `best`. By default the error is even in √score."""
        return best - scale * (2 * sqrt(maximum(best, 0.0)) + scale)

    def affinity(self, left: Reals, right: Reals) -> Reals:
        """Per sum, the pull towards the left side, given both sides' means."""
        return left - right

    # For classes.

    def class_impurity(self, share: Reals, others: Reals) -> Reals:
        """A class's part of the impurity, from its share of the weight and that of the others."""
        raise NotImplementedError

    # For regression.

    def round_target(self, z: Reals) -> Reals:
        return rint(z)

    def row_spread(self, t: Reals, q: Reals, span: Reals) -> Reals:
        """What a row with the sum t = qz in one of the outputs adds to the spread."""
        # XLA turns some divisions into such products, so all back ends must.
        return t * t * (1 / (span * q * self.layout.n_outputs))

    def impurity(self, mean: Reals, spread: Reals, span: Reals, step: Reals) -> Reals:
        """From the means of z, by output, and of the spread. `step` is the user's y for z = 1."""
        return (spread * span - sum_in_order(mean * mean) / len(mean)) * step * step

    # What follows from the above.

    def row_sums(self, z: Reals, q: Reals, span: Reals) -> tuple[Integers, Integers]:
        """What a row adds to one output's sum, and for that output to the spread.

        The tree's `impurity` is made of these, so they must round alike on every back end.
        """
        if self.layout.fractional:
            t = self.round_target(z * q)
            total = integer(t)
        else:
            t = self.round_target(z)
            total, t = integer(t) * integer(q), product(t, q, True)
        # Rounding up keeps the bound a bound.
        return total, integer(ceil(self.row_spread(t, q, span)))

    def open_floor(self, incumbent: Reals, scale: Reals) -> Reals:
        """The least score that can matter: columns tie with the best, and cuts with columns."""
        # A third tie covers the rounding between one kernel's score and another's.
        floor = self.tie_floor(self.tie_floor(self.tie_floor(incumbent, scale), scale), scale)
        return where(incumbent > -np.inf, floor, LOWEST)

    def score(self, left: Stats, right: Stats) -> Reals:
        """The scores of arrays of cuts."""
        layout = self.layout
        a, b = layout.weight(left), layout.weight(right)
        sums = layout.sums(left), layout.sums(right)
        terms = sum_terms(lambda left, right: self.term(left, right, a, b), *sums)
        return self.combine(terms, a, b)

    def bound(self, left: Stats, through: Stats, total: Stats, span: Reals) -> Reals:
        """At least the score of any cut that sends `left` left, and no more than `through`."""
        layout, xp = self.layout, namespace(left)
        if has_corners(layout):
            first = (xp.arange(len(left)) == 0).reshape(-1, *[1] * (left.ndim - 1))
            corners = xp.where(first, through, left), xp.where(first, left, through)
            return xp.maximum(*(self.score(corner, total - corner) for corner in corners))
        parts = left, through - left, total - through
        a, m, b = map(layout.weight, parts)

        def term(left: Integers, inside: Integers, right: Integers) -> Reals:
            return self.bound_term(left, inside, right, a, m, b)

        terms = sum_terms(term, *map(layout.sums, parts))
        edge = xp.maximum(self.score(through, total - through), self.score(left, total - left))
        return self.combine_bound(terms, edge, a, m, b, real(layout.spread(parts[1])) * span)


def has_corners(layout: Layout) -> bool:
    """With two classes a bin's best cut would send one class each way: impurity is concave."""
    return layout.n_classes == 2 and layout.n_outputs == 1


class SquaredError(Criterion):
    """The fall in the sum of squares: a·b / (a + b) · ‖mean_left − mean_right‖²."""

    impurity_name = "squared_error"

    def term(self, left: Integers, right: Integers, a: Integers, b: Integers) -> Reals:
        gap = real(left) * real(b) - real(right) * real(a)
        return gap * gap

    def combine(self, terms: Reals, a: Integers, b: Integers) -> Reals:
        return terms / maximum(real(a) * real(b) * (real(a) + real(b)), 1.0)

    def bound_term(
        self,
        left: Integers,
        inside: Integers,
        right: Integers,
        a: Integers,
        m: Integers,
        b: Integers,
    ) -> Reals:
        return real(inside) * real(inside)

    def combine_bound(
        self, terms: Reals, edge: Reals, a: Integers, m: Integers, b: Integers, squares: Reals
    ) -> Reals:
        left, inside, right = real(a), real(m), real(b)
        # At least the bin's weight times its sum of squared deviations.
        scatter = maximum(squares * (self.layout.n_outputs * (1 + TIE)) * inside - terms, 0.0)
        # The exact divisor is the square of √((a + m)(b + m)) + √(ab), and no less than this.
        divisor = maximum((left + inside) * (right + inside) + 3 * left * right, 1.0)
        within = scatter * (left + inside + right) / divisor
        return edge + within + 2 * sqrt(edge * within)

    def branch_score(self, branch: Stats, total: Stats) -> Reals:
        weight, whole = real(self.layout.weight(branch)), real(self.layout.weight(total))
        gap = real(self.layout.sums(branch)) / weight - real(self.layout.sums(total)) / whole
        return weight * sum_first(gap * gap)

    def tie_scale(self, total: Stats, span: Reals) -> Reals:
        # Under whole weights a target is rounded to 1, which can exceed the arithmetic's error.
        rounded = not self.layout.n_classes and not self.layout.fractional
        return np.sqrt(self.layout.weight(total)) * np.maximum(TIE * span, rounded)


class Gini(SquaredError):
    """The squared error of the class indicators."""

    impurity_name = "gini"

    def class_impurity(self, share: Reals, others: Reals) -> Reals:
        return share * others


class Entropy(Criterion):
    """Minus the children's entropy, times weight, in nats."""

    impurity_name = "entropy"

    def term(self, left: Integers, right: Integers, a: Integers, b: Integers) -> Reals:
        return -information(real(left), real(a - left)) - information(real(right), real(b - right))

    def bound_term(
        self,
        left: Integers,
        inside: Integers,
        right: Integers,
        a: Integers,
        m: Integers,
        b: Integers,
    ) -> Reals:
        step = maximum(sqrt(real(inside) * real(m) * self.layout.n_classes), 1.0)
        slope = minimum(_slope(real(left), real(a), step), _slope(real(right), real(b), step))
        return self.term(left, right, a, b) - real(inside) * slope

    def combine_bound(
        self, terms: Reals, edge: Reals, a: Integers, m: Integers, b: Integers, squares: Reals
    ) -> Reals:
        return terms + SLACK * self.layout.n_outputs * (real(a) + real(m) + real(b))

    def entropy(self, stats: Stats) -> Reals:
        weight = self.layout.weight(stats)
        return sum_terms(lambda n: information(real(n), real(weight - n)), self.layout.sums(stats))

    def branch_score(self, branch: Stats, total: Stats) -> Reals:
        return -self.entropy(branch)

    def tie_scale(self, total: Stats, span: Reals) -> Reals:
        return np.zeros_like(span)

    def tie_floor(self, best: Reals, scale: Reals) -> Reals:
        return best - TIE * abs(best) - scale

    def affinity(self, left: Reals, right: Reals) -> Reals:
        # The floor keeps an absent class finite.
        return np.log((left + 1e-12) / (right + 1e-12))

    def class_impurity(self, share: Reals, others: Reals) -> Reals:
        return information(share, others) / LN2


def _slope(of_class: Reals, weight: Reals, step: Reals) -> Reals:
    """The rise in a side's entropy per unit of weight, as one of its classes gains `step`."""
    grown = log_ratio(of_class + step, weight - of_class, False)
    return grown + (information(weight + 0 * step, step) - information(of_class, step)) / step


class Poisson(Criterion):
    """The fall in half the Poisson deviance. A branch needs a positive sum."""

    impurity_name = "poisson"
    bounded = False
    centred = False

    def term(self, left: Integers, right: Integers, a: Integers, b: Integers) -> Reals:
        # What the left side has above its share; with one value for both sides, errors cancel.
        weight = maximum(real(a) + real(b), 1.0)
        excess = (real(left) * real(b) - real(right) * real(a)) / weight
        # A side's share is its sum less the excess, but that cancels where the side is light.
        mean = (real(left) + real(right)) / weight
        score = -information(real(left), -excess, mean * real(a))
        score -= information(real(right), excess, mean * real(b))
        return where((left > 0) & (right > 0), score, -np.inf)

    def branch_score(self, branch: Stats, total: Stats) -> Reals:
        layout = self.layout
        sums, share = real(layout.sums(branch)), layout.weight(branch) / layout.weight(total)
        expected = real(layout.sums(total)) * share
        shortfall = expected - sums
        # The shortfalls add up to nothing, and take each branch's rounding with them.
        deviance = shortfall - information(sums, shortfall, expected)
        return sum_first(np.where(sums > 0, deviance, -np.inf))

    def tie_scale(self, total: Stats, span: Reals) -> Reals:
        root = np.sqrt(np.maximum(sum_in_order(real(self.layout.sums(total))), 1))
        rounding = 0 if self.layout.fractional else self.layout.weight(total) / root
        return np.maximum(TIE * root, rounding)

    def round_target(self, z: Reals) -> Reals:
        # A positive target stays positive.
        return ceil(z)

    def row_spread(self, t: Reals, q: Reals, span: Reals) -> Reals:
        nats = t * log_ratio(where(t > 0, t, 1.0), q * span - t, True)
        return nats * (1 / self.layout.n_outputs)

    def impurity(self, mean: Reals, spread: Reals, span: Reals, step: Reals) -> Reals:
        return (sum_in_order(information(mean, span - mean)) / len(mean) - spread) * step


class AbsoluteError(Criterion):
    """The fall in absolute error. It is no sum of rows: the native core scores it."""

    impurity_name = "absolute_error"
    bounded = False

    def tie_scale(self, total: Stats, span: Reals) -> Reals:
        return np.zeros_like(span)

    def tie_floor(self, best: Reals, scale: Reals) -> Reals:
        return best - TIE * abs(best)


CRITERIA: dict[str, type[Criterion]] = {
    "gini": Gini,
    "entropy": Entropy,
    "gain_ratio": Entropy,
    "c45": Entropy,
    "squared_error": SquaredError,
    "poisson": Poisson,
    "absolute_error": AbsoluteError,
}
