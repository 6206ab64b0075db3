"""Searching nodes by scanning all their rows in order: small ones, and any with no bound.

A node is sorted once. Its children pick their own rows out of its order, level after level.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int32, Int64, UInt32

from jaxtree._grow.backend import Cuts, Query
from jaxtree._grow.cpu_backend.cells import Cells, dense_cell, signed, unsigned
from jaxtree._grow.cpu_backend.lane_forms import Lanes
from jaxtree._grow.cpu_backend.lanes import (
    NodeTable,
    begin_column,
    column_terms,
    list_present,
    node_table,
)
from jaxtree._grow.cpu_backend.node_stats import Entries
from jaxtree._grow.cpu_backend.scan import (
    CHUNK,
    Found,
    Leaders,
    Standing,
    add_items,
    as_cuts,
    fill_lanes,
    judge_lanes,
    new_found,
    note_cut,
)
from jaxtree._grow.cpu_backend.screening import FEW_CLASSES, Screen, screen_cuts
from jaxtree._grow.cpu_backend.sorting import Sorter, sort_items, write_words
from jaxtree._grow.cpu_backend.state import GrowthState
from jaxtree._grow.criteria.constraints import CutRules
from jaxtree._grow.criteria.formulas import LOWEST, Criterion
from jaxtree._grow.records import join
from jaxtree._kernels.loops import inner, loop
from jaxtree._ragged import starts
from jaxtree._typing import Host

# Picking rows out of a parent this many times as large costs as much as sorting them.
MOST_SHRINKING = 12
# In place of an item: the parent's row went to another child.
ELSEWHERE = (1 << 31) - 1
CELL_COST = 5
PAIR_COST = 100


class SortedOrder(NamedTuple):
    """For each node and column the words of its rows by value, those with a missing one last."""

    # A node's words begin at `first` times the number of columns.
    first: Int64[Host, "nodes"]
    size: Int64[Host, "nodes"]
    # The rows that the items count, from `first` on.
    row: UInt32[Host, "entries"]
    words: UInt32[Host, "cells"]
    n_known: Int32[Host, "nodes columns"]


def new_order(size: Int64[Host, "nodes"], n_columns: int) -> SortedOrder:
    row = np.empty(size.sum(), np.uint32)
    words, n_known = (
        np.empty(len(row) * n_columns, np.uint32),
        np.empty((len(size), n_columns), np.int32),
    )
    return SortedOrder(starts(size), size, row, words, n_known)


NO_ORDER = new_order(np.zeros(0, np.int64), 0)


def search_sorted(
    state: GrowthState,
    query: Query,
    drawn: Int64[Host, "nodes drawn"] | None,
    parents: SortedOrder | None,
    every_column: bool,
) -> tuple[Cuts, SortedOrder]:
    """Children draw other columns than their parents, so with drawn columns no order is kept."""
    table, workers, layout = state.table, state.workers, state.layout
    columns = table.numeric[None] if drawn is None else drawn
    n_columns, parents = columns.shape[1], parents or NO_ORDER
    keeps = drawn is None and state.problem.options.max_features is None
    order = new_order(query.size, n_columns) if keeps else NO_ORDER
    nodes = node_table(query, state.problem.directions)
    inputs = state.criterion, state.problem.rules, table.cells, state.entries, nodes
    longest = int(query.size.max())

    def scan(worker: int, task: tuple[int, int]) -> Cuts:
        room = state.rooms[worker].for_scanning(longest)
        moved = state.rooms[worker].for_inheriting(max(longest, int(parents.size.max(initial=0))))
        found = new_found(layout, task[1] - task[0], every_column)
        wanted = columns, table.codes.lane, query.parent_slot, parents, order
        count = workers.form(_scan_nodes)(*task, *inputs, *wanted, *room, moved, found)
        return as_cuts(found, count, every_column)

    cell_cost = CELL_COST * min(layout.n_sums + 1, 12 * layout.n_outputs) // 3
    tasks = workers.split((query.size * cell_cost + PAIR_COST) * n_columns, n_columns)
    return join(workers.map(scan, tasks)), order


@inner
def _match_rows(
    parent_rows: UInt32[Host, "parent"], rows: UInt32[Host, "size"], moved: UInt32[Host, "_"]
) -> bool:
    """Write each of the parent's items as the child's. A child with other rows does not match."""
    matched = 0
    for at in range(len(parent_rows)):
        stays = (matched < len(rows)) & (parent_rows[at] == rows[min(matched, len(rows) - 1)])
        moved[at] = matched if stays else ELSEWHERE
        matched += stays
    return matched == len(rows)


@inner
def _inherit(
    parent_words: UInt32[Host, "parent"],
    parent_known: int,
    moved: UInt32[Host, "_"],
    words: UInt32[Host, "size"],
) -> int:
    """Pick the child's words, and return how many have a known value."""
    free = len(words)
    for at in range(parent_known, len(parent_words)):
        item = signed(moved[parent_words[at] >> 1])
        if item != ELSEWHERE:
            free -= 1
            words[free] = 2 * item
    first = 0
    while first < parent_known and moved[parent_words[first] >> 1] == ELSEWHERE:
        first += 1
    # A cut may follow an item if it may follow any of the dropped ones after it.
    last, current, known = -1, 0, parent_words[first:parent_known]
    for at in range(len(known)):
        word = signed(known[at])
        item = signed(moved[word >> 1])
        kept = signed(item != ELSEWHERE)
        last, current = last + kept, ((current & (kept - 1)) + 2 * item * kept) | (word & 1)
        words[unsigned(last)] = current
    return free


@inner
def _sort_column(
    cells: Cells,
    rows: UInt32[Host, "size"],
    column: int,
    min_gap: float,
    sorter: Sorter,
    words: UInt32[Host, "size"],
) -> int:
    """Write the words, and return how many have a known value."""
    n_known, free = 0, len(rows)
    for at in range(len(rows)):
        sorter.spare_value[at] = dense_cell(cells, rows[at], column)
    for at in range(len(rows)):
        value = sorter.spare_value[at]
        if value == value:
            sorter.value[unsigned(n_known)], sorter.item[unsigned(n_known)] = value, at
            n_known += 1
        else:
            free -= 1
            words[free] = 2 * at
    sort_items(sorter, 0, n_known)
    write_words(sorter.value, sorter.item[:n_known], min_gap, words)
    return n_known


@inner
def _reopen_gaps(
    cells: Cells, rows: UInt32[Host, "size"], column: int, min_gap: float, words: UInt32[Host, "_"]
) -> None:
    """Gaps that were each too narrow for a cut may have added up, as rows between them left."""
    for at in range(len(words) - 1):
        if not words[at] & 1:
            low = dense_cell(cells, rows[words[at] >> 1], column)
            words[at] += low + min_gap < dense_cell(cells, rows[words[at + 1] >> 1], column)


@loop
def _scan_nodes(
    first_pair: int,
    stop_pair: int,
    criterion: Criterion,
    rules: CutRules,
    cells: Cells,
    entries: Entries,
    nodes: NodeTable,
    columns: Int64[Host, "nodes columns"],
    category_lane: Int64[Host, "all_columns"],
    parent_slot: Int64[Host, "nodes"],
    parents: SortedOrder,
    order: SortedOrder,
    sorter: Sorter,
    lanes: Lanes,
    leaders: Leaders,
    screen: Screen | None,
    moved: UInt32[Host, "_"],
    found: Found,
) -> int:
    """`columns` may have one row for all nodes. Returns how many cuts are listed in `found`."""
    layout, n_columns, n_found = criterion.layout, columns.shape[1], 0
    every_column, keeps = len(found.missing) > 0, len(order.words) > 0
    for node in range(first_pair // n_columns, (stop_pair - 1) // n_columns + 1):
        start, size, slot = nodes.start[node], nodes.size[node], parent_slot[node]
        rows, inherits = entries.row[start : start + size], False
        if keeps and slot >= 0 and len(parents.words):
            parent_rows = parents.row[parents.first[slot] :][: parents.size[slot]]
            inherits = len(parent_rows) <= MOST_SHRINKING * size
            inherits = inherits and _match_rows(parent_rows, rows, moved)
        first_lane = max(first_pair - node * n_columns, 0)
        for at in range(size if keeps and not first_lane else 0):
            order.row[order.first[node] + at] = rows[at]
        n_present, floor = list_present(layout, nodes, node, lanes), LOWEST
        has_many_classes = layout.n_outputs == 1 and n_present > FEW_CLASSES

        for lane in range(first_lane, min(stop_pair - node * n_columns, n_columns)):
            column = columns[min(node, len(columns) - 1), lane]
            if category_lane[column] >= 0:
                continue
            words = moved[:size]
            if keeps:
                words = order.words[order.first[node] * n_columns + lane * size :][:size]
            if inherits:
                begin = parents.first[slot] * n_columns + lane * parents.size[slot]
                parent_words = parents.words[begin : begin + parents.size[slot]]
                n_known = _inherit(parent_words, signed(parents.n_known[slot, lane]), moved, words)
                if rules.min_gap:
                    _reopen_gaps(cells, rows, column, rules.min_gap, words[:n_known])
            else:
                n_known = _sort_column(cells, rows, column, rules.min_gap, sorter, words)
            if keeps:
                order.n_known[node, lane] = n_known

            begin_column(layout, nodes, node, n_present, lanes)
            if n_known < size:
                add_items(layout, entries, start, words[n_known:], lanes.missing)
            terms = column_terms(layout, rules, nodes, node, column, n_present, lanes)
            known, standing = words[:n_known], Standing(floor, 0, 0)
            if screen is not None:  # noqa: SIM102 (Numba drops the branch only in this form)
                if has_many_classes and n_known and not every_column:
                    screen_cuts(criterion, entries, start, known, lanes, terms, screen)
                    known = screen.words[:n_known]
            for at in range(0, n_known, CHUNK):
                chunk = known[at : at + CHUNK]
                count = fill_lanes(layout, entries, start, chunk, n_present, lanes, leaders.place)
                if count:
                    standing = judge_lanes(criterion, lanes, terms, count, at, leaders, standing)
            n_found, place = note_cut(
                criterion, lanes, leaders, standing, terms.tie_scale, node, column, found, n_found
            )
            if place >= 0:
                found.low[n_found - 1] = dense_cell(cells, rows[words[place] >> 1], column)
                if not every_column:
                    best = found.score[n_found - 1]
                    floor = max(floor, criterion.open_floor(best, terms.tie_scale))
    return n_found
