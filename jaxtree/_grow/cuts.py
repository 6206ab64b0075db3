"""Scoring a cut of a numeric column: under the limits, with the missing rows on either side."""

from typing import NamedTuple

import numpy as np

from jaxtree._grow.criteria import C45, Criterion, Stats
from jaxtree._grow.numerics import namespace, real
from jaxtree._grow.statistics import Layout
from jaxtree._tree import C45_EPSILON
from jaxtree._typing import Array

# J48 asks of each side a tenth of the known weight per class, but no more than 25.
C45_SIDE_SHARE = 0.1
C45_SIDE_CAP = 25
# Means this close, relative to their size, count as equal under a monotonic constraint.
MONOTONIC_TIE = 2.0**-50


class Limits(NamedTuple):
    """What both children must meet, in the node's frame. None asks nothing."""

    min_rows: Array | None = None
    min_weight: Array | None = None
    # For a monotonic column: 1 or -1, and the range of the children's values.
    direction: Array | None = None
    lower: Array | None = None
    upper: Array | None = None
    # For C4.5: the integers in a weight of 1.
    unit: Array | None = None


def large_enough(layout: Layout, side: Stats, limits: Limits) -> Array:
    weight = layout.weight(side)
    allowed = weight > 0
    if limits.min_rows is not None:
        allowed = allowed & (layout.rows(side) >= limits.min_rows)
    if limits.min_weight is not None:
        allowed = allowed & (real(weight) >= limits.min_weight)
    return allowed


def limited_score(criterion: Criterion, left: Stats, right: Stats, limits: Limits) -> Array:
    """The score, or minus infinity where the limits forbid the split."""
    layout = criterion.layout
    allowed = large_enough(layout, left, limits) & large_enough(layout, right, limits)
    if limits.direction is not None:
        allowed = allowed & ((limits.direction == 0) | _monotonic(layout, left, right, limits))
    return namespace(left).where(allowed, criterion.score(left, right), -np.inf)


def cut_scores(
    criterion: Criterion, left: Stats, total: Stats, missing: Stats | None, limits: Limits
) -> tuple[Array, Array | None]:
    """The cut's score, and its score with the missing rows on the right if they have a choice.

    `left` leaves the missing rows out; where it has run into them, there is no cut.
    """
    xp = namespace(left)
    right = total - left if missing is None else total - missing - left
    if isinstance(criterion, C45):
        return _c45_score(criterion, left, right, limits), None
    if missing is None:
        return limited_score(criterion, left, right, limits), None
    to_left = limited_score(criterion, left + missing, right, limits)
    to_right = limited_score(criterion, left, right + missing, limits)
    to_right = xp.where(criterion.layout.weight(right) >= 0, to_right, -np.inf)
    return xp.maximum(to_left, to_right), to_right


def bin_bounds(
    criterion: Criterion,
    left: Stats,
    through: Stats,
    total: Stats,
    missing: Stats | None,
    limits: Limits,
    span: Array,
) -> Array:
    """At least the score of every allowed cut in the bin that lies from `left` to `through`."""
    xp, layout = namespace(left), criterion.layout

    def bound(left: Stats, through: Stats) -> Array:
        possible = large_enough(layout, through, limits)
        possible &= large_enough(layout, total - left, limits)
        return xp.where(possible, criterion.bound(left, through, total, span), -np.inf)

    if missing is None:
        return bound(left, through)
    return xp.maximum(bound(left, through), bound(left + missing, through + missing))


def _monotonic(layout: Layout, left: Stats, right: Stats, limits: Limits) -> Array:
    # The last sum is the target's, or the weight of class 1.
    a, b = (real(layout.sums(side)[-1]) / real(layout.weight(side)) for side in (left, right))
    xp, slack = namespace(a), MONOTONIC_TIE * (abs(a) + abs(b))
    within = (xp.minimum(a, b) + slack >= limits.lower) & (xp.maximum(a, b) - slack <= limits.upper)
    return within & ((b - a) * limits.direction + slack >= 0)


def _c45_score(criterion: C45, left: Stats, right: Stats, limits: Limits) -> Array:
    xp, layout = namespace(left), criterion.layout
    a, b, m = (
        real(weight) / limits.unit
        for weight in (layout.weight(left), layout.weight(right), limits.min_weight)
    )
    least = C45_SIDE_SHARE * (a + b) / layout.n_classes
    least = xp.where(least - m < C45_EPSILON, m, xp.minimum(least, C45_SIDE_CAP))
    allowed = least - xp.minimum(a, b) < C45_EPSILON
    allowed &= 2 * least - layout.rows(left + right) <= C45_EPSILON
    return xp.where(allowed, criterion.score(left, right), -np.inf)
