"""From what nodes' rows add up to: a fitting scale, and the summaries that the tree keeps."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float64, Int, Int32

from jaxtree._grow.criteria.formulas import Criterion
from jaxtree._grow.criteria.numerics import sum_in_order
from jaxtree._grow.criteria.scales import FixedPointScale, NodeStats, outgrown, rescale
from jaxtree._grow.shared.backend import Backend
from jaxtree._grow.shared.nodes import Summary
from jaxtree._grow.shared.problem import Problem
from jaxtree._grow.shared.records import assign, select
from jaxtree._typing import Host

# Where targets of both signs cancel to this share of either extreme, the rest is their rounding.
CANCELLED = 2.0**-53


class Measured(NamedTuple):
    scale: FixedPointScale
    total: Int[Host, "stats nodes"]
    summary: Summary
    # The node left its parent's scale.
    rescaled: Bool[Host, "nodes"]


def measure(
    backend: Backend,
    problem: Problem,
    start: Int[Host, "nodes"],
    size: Int[Host, "nodes"],
    scale: FixedPointScale,
    stats: NodeStats,
) -> Measured:
    """`stats` were counted in `scale`. Both are changed in place where a node needs a new scale."""
    rescaled = outgrown(problem.criterion, scale, stats)
    if rescaled.any():
        at = np.flatnonzero(rescaled)
        new = rescale(problem.criterion, select(scale, at), select(stats, at), size[at])
        assign(scale, at, new)
        assign(stats, at, backend.node_stats(start[at], size[at], new))
    describe = _describe_classes if problem.layout.n_classes else _describe_targets
    return Measured(scale, stats.total, describe(problem, size, scale, stats), rescaled)


def class_summary(
    criterion: Criterion,
    n_rows: Int[Host, "nodes"],
    raw: Float64[Host, "outputs classes nodes"],
    counts: Int32[Host, "outputs classes nodes"],
) -> Summary:
    """The summary of nodes with these class weights."""
    weight = sum_in_order(raw[0])
    shares = raw / weight
    # 1 - share would lose a light class beside a heavy one.
    if raw.shape[1] == 2:
        others = shares[:, ::-1]
    else:
        others = np.zeros_like(shares)
        others[:, 1:] += shares.cumsum(1)[:, :-1]
        others[:, :-1] += shares[:, ::-1].cumsum(1)[:, -2::-1]
    by_output = sum_in_order(criterion.class_impurity(shares, others).swapaxes(0, 1))
    impurity = sum_in_order(by_output) / len(raw)
    pure = ((raw > 0).sum(1) == 1).all(0)
    return Summary(n_rows, weight, impurity, pure, raw, counts)


def _describe_classes(
    problem: Problem, size: Int[Host, "nodes"], scale: FixedPointScale, stats: NodeStats
) -> Summary:
    layout = problem.layout
    shape = (layout.n_outputs, layout.n_classes, len(size))
    classes = layout.sums(stats.total).reshape(shape)
    counts = classes if stats.counts is None else stats.counts.reshape(shape)
    raw = _user_weight(problem, classes, scale)
    return class_summary(problem.criterion, size, raw, counts.astype(np.int32))


def _describe_targets(
    problem: Problem, size: Int[Host, "nodes"], scale: FixedPointScale, stats: NodeStats
) -> Summary:
    layout, lowest, highest = problem.layout, stats.lowest, stats.highest
    assert lowest is not None and highest is not None
    weight = layout.weight(stats.total)
    z, spread = layout.sums(stats.total) / weight, layout.spread(stats.total) / weight
    step = np.ldexp(1 / scale.factor, -problem.y_shift)
    impurity = problem.criterion.impurity(z, spread, scale.span, step)
    constant = lowest == highest
    mean = np.where(constant, lowest, np.clip(scale.centre + z / scale.factor, lowest, highest))
    mean[abs(mean) < CANCELLED * np.minimum(-lowest, highest)] = 0
    pure = constant.all(0)
    return Summary(
        n_rows=size,
        weight=_user_weight(problem, weight, scale),
        impurity=np.where(pure, 0, np.maximum(impurity, 0)),
        pure=pure,
        raw=np.ldexp(mean, -problem.y_shift)[:, None],
        counts=np.zeros((layout.n_outputs, 0, len(size)), np.int32),
    )


def _user_weight(
    problem: Problem, weight: Int[Host, "... nodes"], scale: FixedPointScale
) -> Float64[Host, "... nodes"]:
    if not problem.layout.fractional:
        return weight.astype(np.float64)
    return np.ldexp(weight / scale.unit, -problem.weight_shift)
