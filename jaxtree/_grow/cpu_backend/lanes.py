"""Scoring many cuts of one column at once.

A *lane* holds the statistics left of one cut. Each loop here runs along the lanes and calls an
elementwise formula, so that the compiler turns it into vector instructions, for any criterion and
any number of statistics.

Statistics are in the *lane order*: the sums, then the weight, the rows and the spread.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float64, Int, Int8, Int64

from jaxtree._grow.backend import Query
from jaxtree._grow.cpu_backend.binning import MAX_BINS
from jaxtree._grow.cpu_backend.cells import signed
from jaxtree._grow.criteria.constraints import (
    CutRules,
    keeps_direction,
    least_side_weight,
    meets_limits,
)
from jaxtree._grow.criteria.numerics import Integers, real
from jaxtree._grow.criteria.statistics import Layout
from jaxtree._kernels.loops import in_loops_as, inner
from jaxtree._typing import Host

# All the edges of a column's bins fit, and the lanes of two classes stay in the first cache.
N_LANES = MAX_BINS + 8
# After the sums.
WEIGHT, ROWS, SPREAD = range(3)


class NodeTable(NamedTuple):
    """A query, as loops read it."""

    start: Int64[Host, "nodes"]
    size: Int64[Host, "nodes"]
    total: Int[Host, "stats nodes"]
    min_rows: Int64[Host, "nodes"]
    min_weight: Float64[Host, "nodes"]
    unit: Float64[Host, "nodes"]
    lower: Float64[Host, "nodes"]
    upper: Float64[Host, "nodes"]
    tie_scale: Float64[Host, "nodes"]
    span: Float64[Host, "nodes"]
    directions: Int8[Host, "columns"]

    @property
    def dtype(self) -> np.dtype:
        return self.total.dtype


class LaneArrays(NamedTuple):
    """A thread's room for the column at hand."""

    # What a cut divides, the rows whose value is missing, and the known rows so far.
    total: Int[Host, "stats"]
    missing: Int[Host, "stats"]
    running: Int[Host, "stats"]
    # The sums that can add to a score: a class that the node lacks cannot.
    present: Int64[Host, "sums"]
    left: Int[Host, "stats lanes"]
    # With the missing rows on the right, and on the left.
    score: Float64[Host, "2 lanes"]


class Terms(NamedTuple):
    """What holds for every cut of the column at hand."""

    n_present: int
    # How many sides the missing rows are tried on.
    n_sides: int
    min_rows: int
    min_weight: float
    direction: int
    lower: float
    upper: float
    tie_scale: float


def node_table(query: Query, directions: Int8[Host, "columns"]) -> NodeTable:
    total, span = np.ascontiguousarray(query.total), query.scale.span
    return NodeTable(
        query.start, query.size, total, *query.limits, query.tie_scale, span, directions
    )


@in_loops_as(lambda array, value: array.dtype.type(value))
def like(array: Host, value: Integers) -> Integers:
    """Numba widens integers to 64 bits, of which fewer fit in a vector."""
    return value


@inner
def list_present(layout: Layout, nodes: NodeTable, node: int, lanes: LaneArrays) -> int:
    count = 0
    for own in range(layout.n_sums):
        lanes.present[count] = own
        count += nodes.total[own, node] > 0 or layout.n_classes <= 2
        lanes.total[own] = lanes.missing[own] = lanes.running[own] = 0
    return count


@inner
def begin_column(
    layout: Layout, nodes: NodeTable, node: int, n_present: int, lanes: LaneArrays
) -> None:
    """Load the node's total, with nothing missing and nothing on the left."""
    weight = 0
    for at in range(n_present):
        own = lanes.present[at]
        lanes.total[own], lanes.missing[own], lanes.running[own] = nodes.total[own, node], 0, 0
        weight += nodes.total[own, node] if own < layout.n_classes else 0
    if not layout.n_classes:
        weight = nodes.total[layout.n_sums, node]
    lanes.total[layout.n_sums + WEIGHT] = weight
    lanes.total[layout.n_sums + ROWS] = nodes.size[node] if layout.counted else weight
    for own in range(layout.n_sums, layout.n_sums + 3):
        lanes.missing[own] = lanes.running[own] = 0


@inner
def column_terms(
    layout: Layout,
    rules: CutRules,
    nodes: NodeTable,
    node: int,
    column: int,
    n_present: int,
    lanes: LaneArrays,
) -> Terms:
    """Once the missing rows are added up. Where they go to neither side, they leave the total."""
    weight, rows, min_weight = layout.n_sums + WEIGHT, layout.n_sums + ROWS, nodes.min_weight[node]
    n_sides = 2 if lanes.missing[weight] > 0 else 1
    if rules.missing_apart:
        for own in range(len(lanes.total) if n_sides == 2 else 0):
            lanes.total[own] -= lanes.missing[own]
        known = lanes.total[weight], lanes.total[rows]
        least = least_side_weight(
            rules, layout.n_classes, known[0], known[1], min_weight, nodes.unit[node]
        )
        n_sides, min_weight = 1, least
    return Terms(
        n_present,
        n_sides,
        nodes.min_rows[node],
        min_weight,
        signed(nodes.directions[column]),
        nodes.lower[node],
        nodes.upper[node],
        nodes.tie_scale[node],
    )


@inner
def forbid_lanes(
    layout: Layout, lanes: LaneArrays, terms: Terms, count: int, score: Float64[Host, "lanes"]
) -> None:
    """Give minus infinity to the cuts that break a limit."""
    a, weight = lanes.left[layout.n_sums + WEIGHT], lanes.total[layout.n_sums + WEIGHT]
    rows = lanes.left[layout.n_sums + (ROWS if layout.counted else WEIGHT)]
    all_rows = lanes.total[layout.n_sums + ROWS]
    min_rows = like(a, min(terms.min_rows, all_rows))
    for lane in range(count):
        lighter = min(a[lane], like(a, weight - a[lane]))
        fewer = min(rows[lane], like(a, all_rows - rows[lane]))
        allowed = meets_limits(lighter, fewer, terms.min_weight, min_rows)
        score[lane] = score[lane] if allowed else -np.inf
    if terms.direction:
        # The last sum is the target's, or the weight of class 1.
        left, whole = lanes.left[layout.n_sums - 1], lanes.total[layout.n_sums - 1]
        for lane in range(count):
            below = real(left[lane]) / real(a[lane])
            above = real(whole - left[lane]) / real(weight - a[lane])
            if not keeps_direction(below, above, terms.direction, terms.lower, terms.upper):
                score[lane] = -np.inf


@inner
def send_missing_left(layout: Layout, lanes: LaneArrays, n_present: int, count: int) -> None:
    for at in range(n_present + 2):
        own = lanes.present[at] if at < n_present else layout.n_sums + at - n_present
        left, missing = lanes.left[own], lanes.missing[own]
        for lane in range(count):
            left[lane] += missing
