"""Searching the nodes of a sparse table, at a cost that follows their non-zeros.

A node's zeros in a column are one item, whose statistics are the node's total less the rest.
"""

import numpy as np
from jaxtyping import Int64

from jaxtree._grow.backend import Cuts, Query
from jaxtree._grow.cpu_backend.cells import Cells, first_stored, signed, stored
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
    fill_edge,
    fill_lanes,
    judge_lanes,
    new_found,
    note_cut,
)
from jaxtree._grow.cpu_backend.sorting import Sorter, sort_items, write_words
from jaxtree._grow.cpu_backend.state import GrowthState
from jaxtree._grow.criteria.constraints import CutRules
from jaxtree._grow.criteria.formulas import LOWEST, Criterion
from jaxtree._grow.criteria.statistics import Layout
from jaxtree._grow.records import join
from jaxtree._kernels.loops import inner, loop
from jaxtree._ragged import ranges, starts
from jaxtree._typing import Host

CELL_COST = 50
# The rows of a thread's table by column.
COUNT, END, OCCURRING, WANTED = range(4)


def search_sparse(
    state: GrowthState, query: Query, drawn: Int64[Host, "nodes drawn"] | None, every_column: bool
) -> Cuts:
    table, workers, n_columns = state.table, state.workers, len(state.table.numeric)
    rows = state.entries.row[ranges(query.start, query.size)]
    n_stored = np.add.reduceat(np.diff(table.cells.indptr)[rows], starts(query.size))
    nodes = node_table(query, state.problem.directions)
    inputs = state.criterion, state.problem.rules, table.cells, state.entries, nodes
    wanted = np.zeros((0, 0), np.int64) if drawn is None else drawn

    def scan(worker: int, task: tuple[int, int]) -> Cuts:
        own = n_stored[task[0] // n_columns : (task[1] - 1) // n_columns + 1]
        room = state.rooms[worker].for_scanning(int(own.max()) + 1)[:3]
        by_column = state.rooms[worker].for_sparse_columns(n_columns)
        found = new_found(state.layout, min(task[1] - task[0], int(own.sum()) + 1), every_column)
        count = workers.form(_scan_sparse_nodes)(*task, *inputs, wanted, *room, by_column, found)
        return as_cuts(found, count, every_column)

    return join(workers.map(scan, workers.split((n_stored + query.size) * CELL_COST, n_columns)))


@inner
def _group_by_column(
    cells: Cells,
    rows: Host,
    first_column: int,
    stop_column: int,
    all_wanted: bool,
    sorter: Sorter,
    by_column: Int64[Host, "4 columns"],
) -> int:
    """Lay the rows' non-zeros out by column in the sorter, and return how many columns occur."""
    count, end, occurring = by_column[COUNT], by_column[END], by_column[OCCURRING]
    n_occurring = 0
    for is_placing in range(2):
        for item in range(len(rows)):
            row = signed(rows[item])
            for at in range(first_stored(cells, row, first_column), cells.indptr[row + 1]):
                column = cells.indices[at]
                if column >= stop_column:
                    break
                if not (all_wanted or by_column[WANTED, column]):
                    continue
                if is_placing:
                    sorter.value[end[column]], sorter.item[end[column]] = stored(cells, at), item
                    end[column] += 1
                else:
                    if not count[column]:
                        occurring[n_occurring] = column
                        n_occurring += 1
                    count[column] += 1
        placed = 0
        for column in occurring[: 0 if is_placing else n_occurring]:
            end[column], placed = placed, placed + count[column]
    return n_occurring


@inner
def _skip_zeros(
    layout: Layout, rules: CutRules, entries: Entries, start: int, above: Host, lanes: Lanes
) -> None:
    """Set the running sums to all known rows but those with a value above zero."""
    for own in range(len(lanes.running)):
        lanes.running[own] = 0
    add_items(layout, entries, start, above, lanes.running)
    for own in range(len(lanes.running)):
        known = lanes.total[own] - (0 if rules.missing_apart else lanes.missing[own])
        lanes.running[own] = known - lanes.running[own]


@loop
def _scan_sparse_nodes(
    first_pair: int,
    stop_pair: int,
    criterion: Criterion,
    rules: CutRules,
    cells: Cells,
    entries: Entries,
    nodes: NodeTable,
    drawn: Int64[Host, "nodes drawn"],
    sorter: Sorter,
    lanes: Lanes,
    leaders: Leaders,
    by_column: Int64[Host, "4 columns"],
    found: Found,
) -> int:
    """`drawn` is empty for all columns. Returns how many cuts are listed in `found`."""
    layout, n_columns, n_found = criterion.layout, by_column.shape[1], 0
    for node in range(first_pair // n_columns, (stop_pair - 1) // n_columns + 1):
        start, size = nodes.start[node], nodes.size[node]
        for at in range(drawn.shape[1]):
            by_column[WANTED, drawn[node, at]] = 1
        first, stop = first_pair - node * n_columns, stop_pair - node * n_columns
        rows = entries.row[start : start + size]
        n_occurring = _group_by_column(cells, rows, first, stop, not len(drawn), sorter, by_column)
        for at in range(drawn.shape[1]):
            by_column[WANTED, drawn[node, at]] = 0
        n_present, floor = list_present(layout, nodes, node, lanes), LOWEST

        for column in by_column[OCCURRING, :n_occurring]:
            end, n_stored = by_column[END, column], by_column[COUNT, column]
            begin, by_column[COUNT, column] = end - n_stored, 0
            value, words, n_known = sorter.value[begin:end], sorter.item[begin:end], 0
            begin_column(layout, nodes, node, n_present, lanes)
            for at in range(n_stored):
                if value[at] == value[at]:
                    value[n_known], words[n_known] = value[at], words[at]
                    n_known += 1
                else:
                    words[at] *= 2
                    add_items(layout, entries, start, words[at : at + 1], lanes.missing)
            terms = column_terms(layout, rules, nodes, node, column, n_present, lanes)
            sort_items(sorter, begin, begin + n_known)
            write_words(value, words[:n_known], rules.min_gap, words)

            # The zeros, if there are any, come before the item at this place.
            zeros = 0 if n_stored < size else n_known + 1
            while zeros < n_known and value[zeros] < 0:
                zeros += 1
            if 0 < zeros <= n_known:
                words[zeros - 1] = (signed(words[zeros - 1]) & ~1) + (
                    value[zeros - 1] + rules.min_gap < 0
                )
            standing, done = Standing(floor, 0, 0), 0
            while done < n_known or done == zeros:
                if done == zeros:
                    _skip_zeros(layout, rules, entries, start, words[zeros:n_known], lanes)
                    count, place = fill_edge(layout, n_present, lanes, leaders.place), n_known
                    count *= done == n_known or rules.min_gap < value[done]
                    zeros = n_known + 1
                else:
                    chunk = words[done : min(done + CHUNK, zeros, n_known)]
                    count = fill_lanes(
                        layout, entries, start, chunk, n_present, lanes, leaders.place
                    )
                    place, done = done, done + len(chunk)
                standing = judge_lanes(criterion, lanes, terms, count, place, leaders, standing)

            n_found, place = note_cut(
                criterion, lanes, leaders, standing, terms.tie_scale, node, column, found, n_found
            )
            if place >= 0:
                found.low[n_found - 1] = value[place] if place < n_known else 0.0
                if not len(found.missing):
                    best = found.score[n_found - 1]
                    floor = max(floor, criterion.open_floor(best, terms.tie_scale))
    return n_found
