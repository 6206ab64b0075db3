"""Scoring the edges of the bins, and finding the bins that could hold a better cut.

Where bins are many, groups of them first rule out most columns.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Float64, Int, Int64

from jaxtree._grow.cpu_backend.binning import MISSING_BIN, Grid
from jaxtree._grow.cpu_backend.cells import unsigned
from jaxtree._grow.cpu_backend.histograms import Histograms, subtract
from jaxtree._grow.cpu_backend.lane_forms import Lanes
from jaxtree._grow.cpu_backend.lanes import (
    N_LANES,
    ROWS,
    SPREAD,
    WEIGHT,
    NodeTable,
    Terms,
    begin_column,
    column_terms,
    forbid_lanes,
    like,
    list_present,
    send_missing_left,
)
from jaxtree._grow.cpu_backend.state import GrowthState
from jaxtree._grow.criteria.constraints import CutRules, meets_limits
from jaxtree._grow.criteria.formulas import Criterion
from jaxtree._grow.criteria.numerics import maximum
from jaxtree._grow.criteria.statistics import Layout
from jaxtree._kernels.loops import inner, loop
from jaxtree._typing import Host

# Their edges fill whole vectors, and cost an eighth of those of all bins.
N_GROUPS = 31


class OpenPairs(NamedTuple):
    """The (node, column) pairs with a bin whose upper bound reaches the node's floor."""

    node: Int64[Host, "pairs"]
    # The column's place among the node's columns.
    lane: Int64[Host, "pairs"]
    # For a single bin, the score of its edge.
    upper_bound: Float64[Host, "_ bins"]
    # Each pair's row of `upper_bound`.
    row: Int64[Host, "pairs"]
    floor: Float64[Host, "nodes"]


def find_open_pairs(
    state: GrowthState,
    nodes: NodeTable,
    columns: Int64[Host, "nodes columns"],
    histograms: Histograms,
) -> OpenPairs:
    workers, criterion, n_bins = state.workers, state.criterion, state.table.n_bins
    n_nodes, n_columns = len(nodes.size), columns.shape[1]

    def bound(pairs: Host, edges: Host, upper_bound: Host, subtracts: bool) -> tuple[Host, Host]:
        best_edge, highest = np.empty((2, len(pairs)))
        inputs = criterion, state.problem.rules, state.table.bins.grid, nodes, columns, histograms
        outputs = best_edge, highest, upper_bound

        def task(worker: int, task: tuple[int, int]) -> None:
            room = state.rooms[worker].lanes, np.empty(N_LANES)
            workers.form(_bound_pairs)(*task, *inputs, subtracts, pairs, edges, *outputs, *room)

        cost = criterion.layout.width * (n_bins + 4 * len(edges)) + 200
        workers.map(task, workers.split(np.array([cost * len(pairs)]), len(pairs)))
        return best_edge, highest

    pairs, incumbent = np.arange(n_nodes * n_columns), np.full(n_nodes, -np.inf)
    by_groups = n_bins > 3 * N_GROUPS
    if by_groups:
        coarse = bound(pairs, _group_edges(n_bins), np.empty((0, 0)), subtracts=True)
        best_edge, highest = (array.reshape(n_nodes, n_columns) for array in coarse)
        incumbent = best_edge.max(1)
        pairs = np.flatnonzero(highest >= criterion.open_floor(incumbent, nodes.tie_scale)[:, None])

    upper_bound = np.full((len(pairs), n_bins), -np.inf)
    best_edge, highest = bound(pairs, np.arange(1, n_bins + 1), upper_bound, not by_groups)
    node, lane = np.divmod(pairs, n_columns)
    np.maximum.at(incumbent, node, best_edge)
    floor = criterion.open_floor(incumbent, nodes.tie_scale)
    still_open = np.flatnonzero(highest >= floor[node])
    return OpenPairs(node[still_open], lane[still_open], upper_bound, still_open, floor)


@cache
def _group_edges(n_bins: int) -> Int64[Host, "groups+1"]:
    """Groups are narrowest at the ends, where a bound is loosest."""
    share = (1 - np.cos(np.linspace(0, np.pi, N_GROUPS + 1))) / 2
    return np.unique(1 + np.rint(share * (n_bins - 1)).astype(np.int64))


@inner
def add_bin(
    layout: Layout,
    histogram: Int[Host, "bins*stats"],
    which: int,
    n_present: int,
    lanes: Lanes,
    stats: Int[Host, "lane_stats"],
) -> None:
    """Add a bin's statistics to ones in the lane order."""
    counts = histogram[which * layout.width :]
    weight = 0 if layout.n_classes else counts[layout.n_sums]
    for at in range(n_present):
        own = lanes.present[at]
        stats[own] += counts[own]
        weight += counts[own] if own < layout.n_classes else 0
    stats[layout.n_sums + WEIGHT] += weight
    stats[layout.n_sums + ROWS] += counts[layout.width - 1] if layout.counted else weight


@inner
def _accumulate(
    counts: Int[Host, "bins*stats"],
    width: int,
    stat: int,
    edges: Int64[Host, "edges"],
    left: Int[Host, "lanes"],
) -> None:
    so_far = left[MISSING_BIN] = 0
    for own in range(1, edges[len(edges) - 1]):
        so_far += counts[unsigned(own * width + stat)]
        left[own] = so_far
    if edges[len(edges) - 1] > len(edges):
        for lane in range(len(edges)):
            left[lane] = left[unsigned(edges[lane] - 1)]


@inner
def _fill_edges(
    layout: Layout,
    counts: Int[Host, "bins*stats"],
    edges: Int64[Host, "edges"],
    n_present: int,
    lanes: Lanes,
) -> None:
    """Lane i gets the known rows of the bins before `edges[i]`."""
    left_weight = lanes.left[layout.n_sums + WEIGHT]
    for lane in range(len(edges)):
        left_weight[lane] = 0
    for at in range(n_present + 3):
        own = stat = lanes.present[at] if at < n_present else layout.n_sums + at - n_present
        if own == layout.n_sums + ROWS:
            stat = layout.width - 1 if layout.counted else -1
        elif own >= layout.n_sums:
            stat = -1 if layout.n_classes else layout.n_sums + (own == layout.n_sums + SPREAD)
        if stat >= 0:
            left = lanes.left[own]
            _accumulate(counts, layout.width, stat, edges, left)
            for lane in range(len(edges) if own < layout.n_classes else 0):
                left_weight[lane] += left[lane]


@inner
def _forbid_bins(
    layout: Layout, lanes: Lanes, terms: Terms, count: int, bound: Float64[Host, "lanes"]
) -> None:
    """Give minus infinity to the bins in which no cut meets the limits."""
    total = lanes.total
    a, weight = lanes.left[layout.n_sums + WEIGHT], total[layout.n_sums + WEIGHT]
    rows = lanes.left[layout.n_sums + (ROWS if layout.counted else WEIGHT)]
    all_rows = total[layout.n_sums + ROWS]
    for lane in range(count):
        # The most that the lighter side, and the side with fewer rows, can get.
        lighter = min(a[lane + 1], like(a, weight - a[lane]))
        fewer = min(rows[lane + 1], like(a, all_rows - rows[lane]))
        possible = meets_limits(lighter, fewer, terms.min_weight, terms.min_rows)
        bound[lane] = bound[lane] if possible else -np.inf


@loop
def _bound_pairs(
    first: int,
    stop: int,
    criterion: Criterion,
    rules: CutRules,
    grid: Grid,
    nodes: NodeTable,
    columns: Int64[Host, "nodes columns"],
    histograms: Histograms,
    subtracts: bool,
    pairs: Int64[Host, "pairs"],
    all_edges: Int64[Host, "edges"],
    best_edge: Float64[Host, "pairs"],
    highest: Float64[Host, "pairs"],
    upper_bound: Float64[Host, "pairs bins"],
    lanes: Lanes,
    room: Float64[Host, "lanes"],
) -> None:
    """Each pair's best edge and highest bound. `upper_bound` is empty for groups of bins."""
    layout, by_bin, last_node, n_present = criterion.layout, len(upper_bound) > 0, -1, 0
    edge, bound = lanes.score[0], lanes.score[1]
    for pair in range(first, stop):
        node, lane = pairs[pair] // columns.shape[1], pairs[pair] % columns.shape[1]
        column = columns[min(node, len(columns) - 1), lane]
        best_edge[pair] = highest[pair] = -np.inf
        if not grid.n_bins[column]:
            continue
        if subtracts:
            subtract(histograms, node, lane)
        if node != last_node:
            last_node, n_present = node, list_present(layout, nodes, node, lanes)
        counts, count = histograms.counts[node, lane], len(all_edges) - 1
        while all_edges[count - 1] >= grid.n_bins[column]:
            count -= 1
        begin_column(layout, nodes, node, n_present, lanes)
        add_bin(layout, counts, MISSING_BIN, n_present, lanes, lanes.missing)
        terms = column_terms(layout, rules, nodes, node, column, n_present, lanes)
        _fill_edges(layout, counts, all_edges[: count + 1], n_present, lanes)

        own_bound = upper_bound[pair] if by_bin else room
        for at in range(count + 1):
            own_bound[at] = -np.inf
        best, most, weight = -np.inf, -np.inf, lanes.left[layout.n_sums + WEIGHT]
        for side in range(terms.n_sides):
            if side:
                send_missing_left(layout, lanes, n_present, count + 1)
            lanes.score_all(criterion, n_present, count + 1, edge)
            lanes.bound_all(criterion, n_present, nodes.span[node], count, edge, bound)
            _forbid_bins(layout, lanes, terms, count, bound)
            forbid_lanes(layout, lanes, terms, count + 1, edge)
            for at in range(1, count + 1):
                holds_rows, own_edge = weight[at] > weight[at - 1], edge[at]
                is_single = by_bin & grid.single[column, at]
                own = own_edge if is_single else maximum(own_edge, bound[at - 1])
                own_edge, own = (own_edge, own) if holds_rows else (-np.inf, -np.inf)
                own_bound[at] = maximum(own_bound[at], own)
                best, most = maximum(best, own_edge), maximum(most, own)
        best_edge[pair], highest[pair] = best, most
