"""Finding the exact cuts inside the open bins: their rows are gathered, sorted and scanned."""

from functools import partial
from itertools import pairwise

import numpy as np
from jaxtyping import Int, Int32, Int64, UInt8

from jaxtree._grow.backend import Cuts, Query
from jaxtree._grow.candidates import highest_by_node
from jaxtree._grow.cpu_backend.binning import MAX_BINS, MISSING_BIN, Bins, read_bins
from jaxtree._grow.cpu_backend.bounds import OpenPairs, add_bin, find_open_pairs
from jaxtree._grow.cpu_backend.cells import Cells, dense_cell, signed, unsigned
from jaxtree._grow.cpu_backend.histograms import count_histograms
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
from jaxtree._grow.criteria.formulas import Criterion
from jaxtree._grow.records import join, select
from jaxtree._kernels.loops import loop
from jaxtree._ragged import owners, starts
from jaxtree._typing import Host

# Rows whose bins are read at a time.
TILE_ROWS = 2048
ROW_COST = 4
PAIR_COST = 2000
# Each part of a pair reads the bins of all its rows, so a cheaper pair is left whole.
LEAST_PARTED = 200_000


def search_bins(
    state: GrowthState,
    query: Query,
    drawn: Int64[Host, "nodes drawn"] | None,
    parents: Int[Host, "_ columns bins*stats"] | None,
) -> tuple[Cuts, Int[Host, "slots columns bins*stats"] | None]:
    """Children draw other columns than their parents, so with drawn columns none subtracts."""
    columns = state.table.numeric[None] if drawn is None else drawn
    nodes = node_table(query, state.problem.directions)
    histograms = count_histograms(state, query, columns, parents)
    pairs = find_open_pairs(state, nodes, columns, histograms)
    cuts = search_open_bins(state, nodes, columns, histograms.counts, pairs)
    return cuts, histograms.counts if drawn is None else None


def search_open_bins(
    state: GrowthState,
    nodes: NodeTable,
    columns: Int64[Host, "nodes columns"],
    histograms: Int[Host, "slots columns bins*stats"],
    pairs: OpenPairs,
) -> Cuts:
    table, workers = state.table, state.workers
    inputs = state.criterion, state.problem.rules, table.cells, table.bins, state.entries, nodes
    longest = int(nodes.size.max())

    def scan(pairs: OpenPairs, worker: int, task: tuple[int, int]) -> Cuts:
        room = state.rooms[worker].for_scanning(longest)[:3]
        by_bin = np.empty(MAX_BINS, np.uint8), np.empty(MAX_BINS, np.int64)
        of_row = np.empty(TILE_ROWS, np.int32)
        found = new_found(state.layout, task[1] - task[0], False)
        arguments = *inputs, columns, histograms, pairs, *room, *by_bin, of_row, found
        return as_cuts(found, workers.form(_scan_open_bins)(*task, *arguments), False)

    cost = nodes.size[pairs.node] * ROW_COST + PAIR_COST
    if 0 < len(cost) < workers.count and cost.max() > LEAST_PARTED:
        # Near the root there are fewer open pairs than threads.
        parts = _part_open_bins(pairs, -(-workers.count * cost // cost.sum()))
        tasks = list(pairwise(range(len(parts.node) + 1)))
        cuts = _best_of_parts(state, nodes, join(workers.map(partial(scan, parts), tasks)))
        if cuts is not None:
            return cuts
    return join(workers.map(partial(scan, pairs), workers.split(cost)))


def _part_open_bins(pairs: OpenPairs, n_parts: Int64[Host, "pairs"]) -> OpenPairs:
    """Each pair several times, with an equal share of its open bins left open."""
    pair = owners(n_parts)
    part, node = np.arange(len(pair)) - starts(n_parts)[pair], pairs.node[pair]
    upper_bound = pairs.upper_bound[pairs.row[pair]]
    rank = (upper_bound >= pairs.floor[node, None]).cumsum(1)
    part_of_bin = (rank - 1) * n_parts[pair, None] // rank[:, -1:]
    upper_bound[part_of_bin != part[:, None]] = -np.inf
    return OpenPairs(node, pairs.lane[pair], upper_bound, np.arange(len(pair)), pairs.floor)


def _best_of_parts(state: GrowthState, nodes: NodeTable, cuts: Cuts) -> Cuts | None:
    """None if two parts of a column may tie: only a scan of the whole can tell which cut wins."""
    best = highest_by_node(cuts.node, cuts.score, len(nodes.size))
    cuts = select(cuts, cuts.score >= state.criterion.open_floor(best, nodes.tie_scale)[cuts.node])
    repeats = (np.diff(cuts.node) == 0) & (np.diff(cuts.column) == 0)
    return None if repeats.any() else cuts


@loop
def _scan_open_bins(
    first: int,
    stop: int,
    criterion: Criterion,
    rules: CutRules,
    cells: Cells,
    bins: Bins,
    entries: Entries,
    nodes: NodeTable,
    columns: Int64[Host, "nodes columns"],
    histograms: Int[Host, "slots columns bins*stats"],
    pairs: OpenPairs,
    sorter: Sorter,
    lanes: Lanes,
    leaders: Leaders,
    wants_rows: UInt8[Host, "bins"],
    n_items: Int64[Host, "bins"],
    of_row: Int32[Host, "tile"],
    found: Found,
) -> int:
    """Returns how many cuts are listed in `found`."""
    layout, grid, n_found = criterion.layout, bins.grid, 0
    last_node, n_present, floor = -1, 0, 0.0
    for pair in range(first, stop):
        node, lane = pairs.node[pair], pairs.lane[pair]
        column, upper_bound = (
            columns[min(node, len(columns) - 1), lane],
            pairs.upper_bound[pairs.row[pair]],
        )
        if node != last_node:
            n_present, floor = list_present(layout, nodes, node, lanes), pairs.floor[node]
            last_node = node
        last_open, n_wanted = MISSING_BIN, 0
        for own in range(grid.n_bins[column]):
            is_open = upper_bound[own] >= floor
            wants_rows[own], n_items[own] = is_open & (not grid.single[column, own]), 0
            last_open, n_wanted = (
                own if is_open else last_open,
                n_wanted + signed(wants_rows[own]),
            )

        start, n_hits = nodes.start[node], 0
        rows = entries.row[start : start + (nodes.size[node] if n_wanted else 0)]
        for first_row in range(0, len(rows), len(of_row)):
            tile = rows[first_row : first_row + len(of_row)]
            read_bins(bins, tile, column, of_row)
            for at in range(len(tile)):
                if wants_rows[unsigned(of_row[at])]:
                    sorter.item[unsigned(n_hits)] = first_row + at
                    n_items[unsigned(of_row[at])] += 1
                    n_hits += 1
        for hit in range(n_hits):
            sorter.value[hit] = dense_cell(cells, rows[sorter.item[hit]], column)
        sort_items(sorter, 0, n_hits)
        write_words(sorter.value, sorter.item[:n_hits], 0.0, sorter.item)

        counts = histograms[node, lane]
        begin_column(layout, nodes, node, n_present, lanes)
        add_bin(layout, counts, MISSING_BIN, n_present, lanes, lanes.missing)
        terms = column_terms(layout, rules, nodes, node, column, n_present, lanes)
        standing, own, done, bin_end = Standing(floor, 0, 0), MISSING_BIN, 0, 0
        while own < last_open or done < bin_end:
            if done < bin_end:
                chunk = sorter.item[done : min(done + CHUNK, bin_end)]
                count = fill_lanes(layout, entries, start, chunk, n_present, lanes, leaders.place)
                place, done = done, done + len(chunk)
            else:
                own += 1
                bin_end += n_items[own]
                if n_items[own]:
                    continue
                add_bin(layout, counts, own, n_present, lanes, lanes.running)
                if upper_bound[own] < floor:
                    continue
                # The edge of a single bin gets a place after the items'.
                count, place = fill_edge(layout, n_present, lanes, leaders.place), n_hits + own
            standing = judge_lanes(criterion, lanes, terms, count, place, leaders, standing)

        n_found, place = note_cut(
            criterion, lanes, leaders, standing, terms.tie_scale, node, column, found, n_found
        )
        if place >= 0:
            low = sorter.value[place] if place < n_hits else grid.value[column, place - n_hits]
            found.low[n_found - 1] = low
            floor = max(floor, criterion.open_floor(found.score[n_found - 1], terms.tie_scale))
    return n_found
