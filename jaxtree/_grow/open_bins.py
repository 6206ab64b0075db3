"""Finding the exact cuts inside the open bins, for each (node, column) *pair* that has any."""

from typing import Annotated, NamedTuple

import numpy as np

from jaxtree._grow.bins import MAX_BINS
from jaxtree._grow.candidates import Candidates, Query, for_columns
from jaxtree._grow.criteria import Criterion
from jaxtree._grow.cuts import Limits, cut_scores
from jaxtree._grow.edges import OpenBins
from jaxtree._grow.entries import (
    Entries,
    Runs,
    pad_all,
    pick_entries,
    read_amounts,
    runs_for,
)
from jaxtree._grow.nodes import select
from jaxtree._grow.scan import Context, Cuts, Offsets, Sorted, best_cuts, score_cells
from jaxtree._grow.statistics import Frame
from jaxtree._grow.tiles import pack_runs
from jaxtree._grow.worker import Worker
from jaxtree._kernels.keys import to_keys
from jaxtree._kernels.ops import Ops
from jaxtree._ragged import starts
from jaxtree._typing import Array, Host


class Pairs(NamedTuple):
    column: Annotated[Array, "pairs"]
    total: Annotated[Array, "stats pairs"]
    missing: Annotated[Array, "stats pairs"] | None
    frame: Frame
    limits: Limits
    tie_scale: Annotated[Array, "pairs"]
    # The best edge among the pair's bins of one value.
    rival: Annotated[Array, "pairs"]


def search_open_bins(
    worker: Worker,
    criterion: Criterion,
    query: Query,
    bins: OpenBins,
    directions: Host | None,
    found: Candidates,
) -> None:
    """Write into `found` the best cut among each pair's open bins."""
    bins = select(bins, np.lexsort((bins.bin, bins.node, bins.lane, bins.block)))
    column = np.array([block.columns for block in worker.blocks])[bins.block, bins.lane]
    single = np.zeros(len(column), bool)
    key = np.zeros(len(column), np.int64)
    for block, of_block in enumerate(worker.bins):
        here = slice(*bins.block.searchsorted([block, block + 1]))
        at = bins.lane[here], bins.bin[here]
        single[here], key[here] = of_block.single[at], of_block.key[at]

    # A bin of one value needs no rows: its edge is its only cut.
    np.maximum.at(found.score, (column[single], bins.node[single]), bins.reach[single])
    scanned = _scan_pairs(
        worker, criterion, query, select(bins, ~single), column[~single], directions, found
    )
    if single.any():
        edges = (select(bins, single), column[single], key[single])
        _offer_edges(criterion, query, *edges, directions, scanned, found)


def _scan_pairs(
    worker: Worker,
    criterion: Criterion,
    query: Query,
    bins: OpenBins,
    column: Annotated[Host, "open"],
    directions: Host | None,
    found: Candidates,
) -> Annotated[Host, "columns nodes"]:
    """Sort and scan the bins' rows. Tells for which pairs that gave a cut."""
    ops, scanned = worker.ops, np.zeros(found.score.shape, bool)
    first = np.flatnonzero(np.diff(column, prepend=-1) | np.diff(bins.node, prepend=-1))
    ends = np.append(first, len(column))
    node, part = bins.node[first], select(query, bins.node[first])
    pairs = Pairs(
        column[first],
        part.total,
        bins.missing[:, first] if worker.has_missing else None,
        part.frame,
        for_columns(part.limits, directions, column[first]),
        part.tie_scale,
        found.score[column[first], node],
    )

    def task(group: slice) -> Cuts:
        own = select(bins, slice(ends[group.start], ends[group.stop]))
        pair = np.arange(group.stop - group.start).repeat(
            np.diff(ends[group.start : group.stop + 1])
        )
        ids = ops.pad(pair * MAX_BINS + own.bin, np.iinfo(np.int32).max)
        runs, size = runs_for(ops, part.start[group], part.size[group])
        of_row, lane = worker.bins[own.block[0]].by_column, ops.pad(bins.lane[first[group]])
        *hits, count = ops.run(_find, of_row, worker.entries.row, runs, lane, ids, size=size)
        # The running sum over all the group's cells reaches a bin with the earlier bins' rows.
        offset = own.left + own.inside - own.inside.cumsum(1, dtype=own.inside.dtype)
        tables = (ids, *pad_all(ops, (offset, select(pairs, group))))
        size = ops.capacity(int(ops.fetch(count)))
        arrays = (worker.matrix, worker.entries, runs, *hits, *tables)
        return ops.run(_scan_hits, *arrays, criterion=criterion, size=size)

    groups = _group_pairs(ops, bins.block[first], part.size)
    for group, cuts in zip(groups, ops.fetch(ops.map(task, groups)), strict=True):
        cuts = select(cuts, slice(group.stop - group.start))
        at = pairs.column[group], node[group]
        floor = criterion.tie_floor(cuts.score[0], pairs.tie_scale[group])
        found.score[at], found.key[at] = cuts.score[0], cuts.key[0]
        scanned[at] = cuts.found[0]
        if cuts.at_cut.to_right is not None:
            found.missing_left[at] = cuts.at_cut.to_right[0] < floor
    return scanned


def _group_pairs(ops: Ops, block: Host, size: Host) -> list[slice]:
    """Groups of whole pairs from one block."""
    # A pair also costs a row of the table of open bins.
    counts, cost = np.bincount(block), size + MAX_BINS
    cells = ops.share(int(cost.sum()), ops.sizes.open_cells)
    return [
        slice(first + group.start, first + group.stop)
        for first, count in zip(starts(counts), counts, strict=True)
        for group in pack_runs(cost[first : first + count], cells)
    ]


def _offer_edges(
    criterion: Criterion,
    query: Query,
    bins: OpenBins,
    column: Annotated[Host, "open"],
    key: Annotated[Host, "open"],
    directions: Host | None,
    scanned: Annotated[Host, "columns nodes"],
    found: Candidates,
) -> None:
    """Let the lowest edge that ties with its pair's best replace a higher cut."""
    part, at = select(query, bins.node), (column, bins.node)
    floor = criterion.tie_floor(found.score[at], part.tie_scale)
    limits = for_columns(part.limits, directions, column)
    to_right = cut_scores(criterion, bins.left + bins.inside, part.total, bins.missing, limits)[1]
    better = np.flatnonzero((bins.reach >= floor) & (~scanned[at] | (key < found.key[at])))
    better = better[
        np.diff(column[better], prepend=-1) | np.diff(bins.node[better], prepend=-1) != 0
    ]
    at = column[better], bins.node[better]
    found.key[at], found.missing_left[at] = key[better], (to_right < floor)[better]


def _find(
    ops: Ops,
    of_row: Annotated[Array, "rows width"],
    row: Annotated[Array, "entries"],
    runs: Runs,
    lane: Annotated[Array, "pairs"],
    ids: Annotated[Array, "open"],
    size: int,
) -> tuple[Annotated[Array, "size"], Annotated[Array, "size"], Array]:
    """For each row of each pair, its bin and whether that is open; and how many are."""
    is_open = ops.put(ops.xp.zeros(len(lane) * MAX_BINS, bool), ids, True)
    rows = ops.take_runs(row, *runs, size)
    bins = ops.take_cells(of_row, rows, ops.repeat(lane, runs.length, size))
    hit = ops.take(
        is_open, ops.repeat(ops.xp.arange(len(lane)) * MAX_BINS, runs.length, size) + bins
    )
    return bins, hit, ops.xp.count_nonzero(hit)


def _scan_hits(
    ops: Ops,
    matrix: Annotated[Array, "rows columns"],
    entries: Entries,
    runs: Runs,
    bins: Annotated[Array, "searched"],
    hit: Annotated[Array, "searched"],
    ids: Annotated[Array, "open"],
    offset: Annotated[Array, "stats open"],
    pairs: Pairs,
    criterion: Criterion,
    size: int,
) -> Cuts:
    xp, cell, ends = ops.xp, ops.compact(hit, size), runs.length.cumsum()
    length = xp.diff(ops.search(cell, ends), prepend=0)
    position = cell + ops.repeat(runs.start + runs.length - ends, length, size)
    picked = pick_entries(entries, lambda array: ops.take(array, position))
    amounts = read_amounts(ops, criterion.layout, picked, pairs.frame, length)
    keys = to_keys(ops.take_cells(matrix, picked.row, ops.repeat(pairs.column, length, size)))[None]
    cells = Sorted(keys, amounts, *ops.sort_runs(keys, length))

    # Once sorted, each open bin's rows lie together.
    own_id = ops.owners(length, size) * MAX_BINS + ops.take(bins, cell)
    in_bin = ops.take(ops.segment_sum(own_id, None, len(length) * MAX_BINS), ids)
    missing = None if pairs.missing is None else pairs.missing[:, None]
    tables = Offsets(offset[:, None], in_bin), Context(pairs.total[:, None], missing, pairs.limits)
    scores = score_cells(ops, criterion, cells, *tables, length)
    return best_cuts(ops, criterion, cells, scores, length, pairs.tie_scale, pairs.rival)
