"""Histograms of large nodes: count the smaller of two siblings, and subtract for the larger."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int, Int64, UInt8

from jaxtree._grow.backend import NO_SLOT, Query
from jaxtree._grow.cpu_backend.cells import signed, unsigned
from jaxtree._grow.cpu_backend.node_stats import Entries, Runs
from jaxtree._grow.cpu_backend.state import GrowthState, cut_into_pieces
from jaxtree._grow.criteria.statistics import Layout
from jaxtree._kernels.loops import inner, loop, prefetch
from jaxtree._typing import Host

# Columns are counted in blocks whose histograms fit the second cache.
BLOCK_BYTES = 1 << 18
# Rows are asked for this far ahead: about the time that memory takes.
AHEAD = 12
CACHE_LINE = 64


class Histograms(NamedTuple):
    """Slot i is node i's. Where `parent_slot` is set it is yet to be filled by `subtract`."""

    counts: Int[Host, "slots columns bins*stats"]
    parents: Int[Host, "_ columns bins*stats"]
    parent_slot: Int64[Host, "nodes"]
    # A sibling that is not searched here is counted in the node's own slot.
    sibling_slot: Int64[Host, "nodes"]


def count_histograms(
    state: GrowthState,
    query: Query,
    columns: Int64[Host, "nodes columns"],
    parents: Int[Host, "_ columns bins*stats"] | None,
) -> Histograms:
    """`columns` may have one row for all nodes."""
    table, workers, layout, siblings = state.table, state.workers, state.layout, query.siblings
    assert siblings is not None
    slot, n_columns = np.arange(len(query.size)), columns.shape[1]
    subtracts = siblings.subtracts & (parents is not None)
    neighbour = np.clip(slot + np.sign(siblings.start - query.start), 0, len(slot) - 1)
    has_sibling = subtracts & (query.start[neighbour] == siblings.start)
    counted = np.flatnonzero(~has_sibling)
    start = np.where(subtracts, siblings.start, query.start)[counted]
    size = np.where(subtracts, siblings.size, query.size)[counted]

    shape = n_columns, table.n_bins * layout.width
    column_bytes = table.n_bins * layout.width * np.dtype(layout.dtype).itemsize
    n_blocks = min(-(-n_columns * column_bytes // BLOCK_BYTES), n_columns)
    row_cost = n_columns * (layout.n_outputs if layout.n_classes else layout.width) // 2 + 5
    pieces = cut_into_pieces(workers, start, size, row_cost, n_blocks)
    pieces = pieces._replace(node=counted[pieces.node])
    # A node's further pieces are counted in slots of their own, after the nodes'.
    is_further = np.append(False, pieces.node[1:] == pieces.node[:-1])
    target = np.where(is_further, len(slot) + is_further.cumsum() - 1, pieces.node)
    counts = np.empty((len(slot) + is_further.sum(), *shape), layout.dtype)

    tasks = workers.split(pieces.size * row_cost + n_columns * column_bytes // 16, n_blocks)
    inputs = layout, table.bins.by_row, state.entries, columns
    workers.run(_count, tasks, n_blocks, *inputs, pieces, target, counts.reshape(len(counts), -1))
    for node in np.unique(pieces.node[is_further]):
        further = target[is_further & (pieces.node == node)]
        counts[node] += counts[further[0] : further[-1] + 1].sum(0, layout.dtype)
    return Histograms(
        counts=counts,
        parents=counts if parents is None else parents,
        parent_slot=np.where(subtracts, query.parent_slot, NO_SLOT),
        sibling_slot=np.where(has_sibling, neighbour, slot),
    )


@inner
def subtract(histograms: Histograms, node: int, lane: int) -> None:
    """Fill a column's histogram, if it is the parent's less the sibling's."""
    if histograms.parent_slot[node] == NO_SLOT:
        return
    own = histograms.counts[node, lane]
    parent = histograms.parents[histograms.parent_slot[node], lane]
    if histograms.sibling_slot[node] == node:
        for at in range(len(own)):
            own[at] = parent[at] - own[at]
    else:
        sibling = histograms.counts[histograms.sibling_slot[node], lane]
        for at in range(len(own)):
            own[at] = parent[at] - sibling[at]


@loop
def _count(
    first_job: int,
    stop_job: int,
    n_blocks: int,
    layout: Layout,
    bins: UInt8[Host, "rows all_columns"],
    entries: Entries,
    columns: Int64[Host, "nodes columns"],
    pieces: Runs,
    target: Int64[Host, "pieces"],
    counts: Int[Host, "slots columns*bins*stats"],
) -> None:
    """A job is one block of columns of one piece."""
    n_columns, width = columns.shape[1], layout.width
    stride = counts.shape[1] // n_columns
    for job in range(first_job, stop_job):
        piece, block = job // n_blocks, job % n_blocks
        first, stop = block * n_columns // n_blocks, (block + 1) * n_columns // n_blocks
        wanted = columns[min(pieces.node[piece], len(columns) - 1), first:stop]
        histogram = counts[target[piece], first * stride : stop * stride]
        for at in range(len(histogram)):
            histogram[at] = 0

        start, size = pieces.start[piece], pieces.size[piece]
        for entry in range(start, start + size):
            later = bins[entries.row[unsigned(min(entry + AHEAD, start + size - 1))]]
            for column in range(wanted[0], wanted[-1], CACHE_LINE):
                prefetch(later, column)
            prefetch(later, wanted[-1])

            of_row = bins[entries.row[entry]]
            if width == 3 and not layout.n_classes:
                # One target: its three sums share a cache line.
                t, q = entries.amount[0, entry], entries.amount[1, entry]
                spread = entries.amount[2, entry]
                for lane in range(len(wanted)):
                    at = lane * stride + signed(of_row[unsigned(wanted[lane])]) * 3
                    histogram[unsigned(at)] += t
                    histogram[unsigned(at + 1)] += q
                    histogram[unsigned(at + 2)] += spread
                continue
            n_added = layout.n_outputs if layout.n_classes else layout.n_sums + 2
            for added in range(n_added + layout.counted):
                if added == n_added:
                    stat, amount = width - 1, 1
                elif layout.n_classes:
                    stat = added * layout.n_classes + signed(entries.label[added, entry])
                    amount = entries.amount[0, entry]
                else:
                    stat, amount = added, entries.amount[added, entry]
                for lane in range(len(wanted)):
                    own = signed(of_row[unsigned(wanted[lane])])
                    histogram[unsigned(lane * stride + own * width + stat)] += amount
