"""Gini's sorted scan in a time that does not grow with the number of classes.

With class weights L on the left, of sum a, and T in the node, of sum W, the score is
Σ(L·W − T·a)² / (a·(W − a)·W). That needs only a, ΣL² and ΣL·T, and each row changes one term of
each. So they are running sums, exact in integers.
"""

from typing import Annotated

import numpy as np

from jaxtree._grow.criteria import Criterion, Gini
from jaxtree._grow.cuts import large_enough
from jaxtree._grow.entries import repeat_all
from jaxtree._grow.numerics import namespace, real
from jaxtree._grow.scan import Context, Scores, Sorted
from jaxtree._grow.statistics import Layout
from jaxtree._kernels.ops import Ops
from jaxtree._typing import Array

# Up to this many classes, running sums for each class are quicker.
FEW_CLASSES = 16
# Below this weight, float64 gets the score's numerator right to within 2^63.
MAX_WEIGHT = 1 << 28


def suits(criterion: Criterion, weight: float) -> bool:
    """Whether nodes of up to this weight can be scanned here."""
    layout = criterion.layout
    many = layout.n_classes > FEW_CLASSES and layout.n_outputs == 1
    whole = layout.weights != "fractional" and weight < MAX_WEIGHT
    return isinstance(criterion, Gini) and many and whole


def score_cells(
    ops: Ops, layout: Layout, cells: Sorted, context: Context, length: Annotated[Array, "runs"]
) -> Scores:
    """What `scan.score_cells` gives for whole nodes."""
    xp, (columns, size) = ops.xp, cells.order.shape
    assert cells.amounts.label is not None
    label = ops.take(cells.amounts.label[0], cells.order).astype(np.int32)
    weight = xp.ones((1, size), np.int64)
    if cells.amounts.weight is not None:
        weight = ops.take(cells.amounts.weight, cells.order).astype(np.int64)
    total = layout.sums(context.total).astype(np.int64)
    group = ops.owners(length, size) * layout.n_classes + label

    def by_cell(table: Array) -> Array:
        return ops.repeat(table, length, size)

    def of_class(table: Annotated[Array, "classes columns runs"]) -> Array:
        flat = xp.moveaxis(table, 0, -1).reshape(table.shape[1], -1)
        return ops.take_cells(flat, xp.arange(len(flat))[:, None], group)

    def running(values: Array, sums: Annotated[Array, "columns runs"]) -> Array:
        return values.cumsum(-1) - by_cell(sums.cumsum(-1) - sums)

    # In order of class, all that comes before a row is earlier groups and its own class.
    by_class = ops.sort_runs(label, length)[0] + xp.arange(columns)[:, None] * size
    ordered = ops.take(xp.broadcast_to(weight, (columns, size)).ravel(), by_class)
    ahead = (ordered.cumsum(-1) - ordered).ravel()
    ahead = ops.put(xp.empty_like(ahead), by_class.ravel(), ahead).reshape(columns, size)
    groups = total[:, 0].T.ravel()
    ahead -= ops.take(groups.cumsum() - groups, group)

    whole, squares = total.sum(0), (total * total).sum(0)
    a = running(weight, whole)
    own = running(weight * (2 * ahead + weight), squares)
    shared = running(weight * of_class(total), squares)
    # Limits see only weight and rows, as if there were one class.
    sides = Layout(1, 1, layout.weights, layout.counted)
    rows = layout.rows(context.total)
    left_rows = running(xp.ones((1, size), np.int64), rows) if layout.counted else a
    limits, node = repeat_all(ops, (context.limits, (whole, rows, squares)), length, size)

    def score(a: Array, left_rows: Array, own: Array, shared: Array) -> Array:
        left = xp.stack(xp.broadcast_arrays(a, left_rows))
        allowed = cells.last & large_enough(sides, left, limits)
        allowed &= large_enough(sides, xp.stack(node[:2]) - left, limits)
        return xp.where(allowed, _gini(a, own, shared, node[0], node[2]), -np.inf)

    to_right = score(a, left_rows, own, shared)
    if context.missing is None:
        return Scores(to_right, None, None)
    missing = layout.sums(context.missing).astype(np.int64)
    overlap = (missing * total).sum(0)
    own += 2 * running(weight * of_class(missing), overlap) + by_cell((missing * missing).sum(0))
    a, left_rows = a + by_cell(missing.sum(0)), left_rows + by_cell(layout.rows(context.missing))
    to_left = score(a, left_rows, own, shared + by_cell(overlap))
    return Scores(xp.maximum(to_left, to_right), to_right, None)


def _gini(a: Array, own: Array, shared: Array, whole: Array, squares: Array) -> Array:
    """The numerator cancels in floats and overflows in integers, so each gives a half of it."""

    def numerator(a: Array, own: Array, shared: Array, whole: Array, squares: Array) -> Array:
        return whole * whole * own - 2 * whole * a * shared + a * a * squares

    xp, terms = namespace(a), (a, own, shared, whole, squares)
    low = real(numerator(*terms))
    high = xp.rint((numerator(*map(real, terms)) - low) * 2.0**-64)
    return (high * 2.0**64 + low) / xp.maximum(real(a * (whole - a)) * real(whole), 1)
