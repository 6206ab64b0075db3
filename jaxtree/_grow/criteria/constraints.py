"""Which cuts are allowed: the limits on the children, and where the missing rows may go."""

from typing import NamedTuple

import numpy as np

from jaxtree._grow.criteria.formulas import Criterion
from jaxtree._grow.criteria.numerics import Flags, Integers, Reals, maximum, minimum, real, where
from jaxtree._grow.criteria.statistics import Layout, Stats
from jaxtree._tree import C45_EPSILON

# Means this close, relative to their size, count as equal under a monotonic constraint.
MONOTONIC_TIE = 2.0**-50


class CutRules(NamedTuple):
    """What holds for every numeric cut of a growth."""

    # Some column has a monotonic constraint.
    monotonic: bool = False
    # Missing rows go to neither side, and `least_side_weight` takes the place of `min_weight`.
    missing_apart: bool = False
    # A cut lies between neighbours with low + min_gap < high, in float64.
    min_gap: float = 0.0
    # For `least_side_weight`: a side needs this share of the known weight per class, up to the cap.
    side_share: float = 0.0
    side_cap: float = 0.0


class SplitConstraints(NamedTuple):
    """What both children of each node must meet, in the node's scale."""

    min_rows: Integers
    min_weight: Reals
    # The integers in a weight of 1.
    unit: Reals
    # Under a monotonic column, the range of the children's values.
    lower: Reals
    upper: Reals


def meets_limits(weight: Integers, rows: Integers, min_weight: Reals, min_rows: Integers) -> Flags:
    return (weight > 0) & (rows >= min_rows) & (real(weight) >= min_weight)


def keeps_direction(
    left: Reals, right: Reals, direction: Integers, lower: Reals, upper: Reals
) -> Flags:
    """`left` and `right` are the children's means, or their shares of class 1."""
    slack = MONOTONIC_TIE * (abs(left) + abs(right))
    within = (minimum(left, right) + slack >= lower) & (maximum(left, right) - slack <= upper)
    return (direction == 0) | within & ((right - left) * direction + slack >= 0)


def least_side_weight(
    rules: CutRules,
    n_classes: int,
    known_weight: Integers,
    known_rows: Integers,
    min_weight: Reals,
    unit: Reals,
) -> Reals:
    """The weight that each side needs, where that depends on the rows whose value is known."""
    least, asked = rules.side_share * real(known_weight) / unit / n_classes, min_weight / unit
    least = where(least - asked < C45_EPSILON, asked, minimum(least, rules.side_cap))
    return where(2 * least - known_rows <= C45_EPSILON, (least - C45_EPSILON) * unit, np.inf)


def large_enough(layout: Layout, side: Stats, limits: SplitConstraints) -> Flags:
    return meets_limits(layout.weight(side), layout.rows(side), limits.min_weight, limits.min_rows)


def limited_score(
    criterion: Criterion,
    left: Stats,
    right: Stats,
    limits: SplitConstraints,
    direction: Integers | None = None,
) -> Reals:
    """The scores of arrays of splits; minus infinity where the limits forbid one."""
    layout = criterion.layout
    allowed = large_enough(layout, left, limits) & large_enough(layout, right, limits)
    if direction is not None:
        # The last sum is the target's, or the weight of class 1.
        a, b = (real(layout.sums(side)[-1]) / real(layout.weight(side)) for side in (left, right))
        allowed &= keeps_direction(a, b, direction, limits.lower, limits.upper)
    return where(allowed, criterion.score(left, right), -np.inf)


def cut_scores(
    criterion: Criterion,
    rules: CutRules,
    left: Stats,
    total: Stats,
    missing: Stats | None,
    limits: SplitConstraints,
    direction: Integers | None = None,
) -> tuple[Reals, Reals]:
    """For arrays of cuts: the score, and the score with the missing rows on the right.

    `left` leaves the missing rows out; where it has run into them, there is no cut.
    """
    layout = criterion.layout
    known = total if missing is None else total - missing
    right = known - left
    if rules.missing_apart:
        facts = layout.weight(known), layout.rows(known), limits.min_weight, limits.unit
        limits = limits._replace(min_weight=least_side_weight(rules, layout.n_classes, *facts))
    if missing is None or rules.missing_apart:
        score = limited_score(criterion, left, right, limits, direction)
        return score, score
    to_left = limited_score(criterion, left + missing, right, limits, direction)
    to_right = limited_score(criterion, left, right + missing, limits, direction)
    to_right = where(layout.weight(right) >= 0, to_right, -np.inf)
    return maximum(to_left, to_right), to_right


def bin_bounds(
    criterion: Criterion,
    left: Stats,
    through: Stats,
    total: Stats,
    missing: Stats | None,
    limits: SplitConstraints,
    span: Reals,
) -> Reals:
    """For arrays of bins, from `left` to `through`: at least the score of every allowed cut."""
    layout = criterion.layout

    def bound(left: Stats, through: Stats) -> Reals:
        possible = large_enough(layout, through, limits)
        possible &= large_enough(layout, total - left, limits)
        return where(possible, criterion.bound(left, through, total, span), -np.inf)

    if missing is None:
        return bound(left, through)
    return maximum(bound(left, through), bound(left + missing, through + missing))
