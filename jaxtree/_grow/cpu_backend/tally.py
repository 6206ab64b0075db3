"""Adding up rows by (node, column, category), for the categories that occur."""

import numpy as np
from jaxtyping import Int, Int32, Int64, UInt8

from jaxtree._grow.backend import CategoryTally, Pairs, Query
from jaxtree._grow.cpu_backend.cells import signed, unsigned
from jaxtree._grow.cpu_backend.codes import CategoryCodes
from jaxtree._grow.cpu_backend.node_stats import Entries
from jaxtree._grow.cpu_backend.state import GrowthState
from jaxtree._grow.criteria.statistics import Layout
from jaxtree._grow.records import join
from jaxtree._kernels.loops import inner, loop
from jaxtree._typing import Host

ROW_COST = 3
# Codes are also marked as seen by blocks, so that listing the few of a small node skips the rest.
BLOCK_BITS = 5
FEW_ROWS_PER_BLOCK = 4


def tally_categories(state: GrowthState, query: Query, pairs: Pairs) -> CategoryTally:
    workers, layout, codes = state.workers, state.layout, state.table.codes
    start, size = query.start[pairs.node], query.size[pairs.node]
    column, longest = np.ascontiguousarray(pairs.column), int(size.max())
    most_listed = np.minimum(size, codes.n_codes[column])

    def tally(worker: int, task: tuple[int, int]) -> CategoryTally:
        # The listing has no branch, and so writes one code past its end.
        capacity = most_listed[slice(*task)].sum() + 1
        length = np.empty(task[1] - task[0], np.int64)
        code, stats = np.empty(capacity, np.int64), np.zeros((layout.width, capacity), layout.dtype)
        room = state.rooms[worker].for_routing(longest)
        n_blocks = (len(room[1]) >> BLOCK_BITS) + 1
        seen = np.zeros(n_blocks << BLOCK_BITS, np.uint8), np.zeros(n_blocks, np.uint8)
        inputs = layout, codes, state.entries, start, size, column
        count = workers.form(_tally)(*task, *inputs, *room, *seen, length, code, stats)
        return CategoryTally(length, code[:count], stats[:, :count])

    return join(workers.map(tally, workers.split(size * (ROW_COST * layout.n_outputs) + 50)))


@loop
def _tally(
    first: int,
    stop: int,
    layout: Layout,
    codes: CategoryCodes,
    entries: Entries,
    start: Int64[Host, "pairs"],
    size: Int64[Host, "pairs"],
    column: Int64[Host, "pairs"],
    of_entry: Int32[Host, "longest"],
    place_of_code: Int32[Host, "codes"],
    seen: UInt8[Host, "_"],
    block_seen: UInt8[Host, "blocks"],
    length: Int64[Host, "own_pairs"],
    code: Int64[Host, "listed"],
    stats: Int[Host, "stats listed"],
) -> int:
    """Returns how many categories are listed."""
    n_listed = 0
    for pair in range(first, stop):
        own, n_codes = slice(start[pair], start[pair] + size[pair]), codes.n_codes[column[pair]]
        rows, of_row = entries.row[own], codes.of_row[codes.lane[column[pair]]]
        place, own_code = of_entry[: len(rows)], code[n_listed:]
        for at in range(len(rows)):
            place[at] = of_row[rows[at]]
        # With a row for each code, it is quicker to add up at the codes and then close the gaps.
        count, at_codes = 0, len(rows) >= n_codes
        if not at_codes:
            count = _list_seen(place, n_codes, seen, block_seen, own_code)
            for listed in range(count):
                place_of_code[unsigned(own_code[listed])] = listed
            for at in range(len(rows)):
                place[at] = place_of_code[unsigned(place[at])]
        _add_entries(layout, entries, start[pair], place, stats, n_listed)
        if at_codes:
            count = _drop_empty(n_codes, own_code, stats[:, n_listed:])
        length[pair - first] = count
        n_listed += count
    return n_listed


@inner
def _add_entries(
    layout: Layout,
    entries: Entries,
    start: int,
    place: Int32[Host, "rows"],
    stats: Int[Host, "stats listed"],
    offset: int,
) -> None:
    """Add each entry from `start` on to the statistics at its place, counted from `offset`."""
    own = slice(start, start + len(place))
    for added in range(layout.n_outputs if layout.n_classes else layout.n_sums + 2):
        if layout.n_classes:
            label, weight = entries.label[added, own], entries.amount[0, own]
            of_output = stats[added * layout.n_classes :]
            for at in range(len(place)):
                of_output[unsigned(label[at]), unsigned(offset + place[at])] += weight[at]
        else:
            amount, of_stat = entries.amount[added, own], stats[added, offset:]
            for at in range(len(place)):
                of_stat[unsigned(place[at])] += amount[at]
    for at in range(len(place) if layout.counted else 0):
        stats[layout.width - 1, unsigned(offset + place[at])] += 1


@inner
def _drop_empty(n_codes: int, code: Int64[Host, "_"], stats: Int[Host, "stats _"]) -> int:
    """Close the gaps in statistics that stand at their codes, and list the codes that are left."""
    n_kept = 0
    for candidate in range(n_codes):
        occurs = False
        for stat in range(len(stats)):
            amount, stats[stat, candidate] = stats[stat, candidate], 0
            stats[stat, unsigned(n_kept)] = amount
            occurs |= amount != 0
        code[unsigned(n_kept)] = candidate
        n_kept += signed(occurs)
    return n_kept


@inner
def _list_seen(
    of_entry: Int32[Host, "rows"],
    n_codes: int,
    seen: UInt8[Host, "_"],
    block_seen: UInt8[Host, "blocks"],
    code: Int64[Host, "_"],
) -> int:
    """List the codes that occur, in order. The marks are clear before and after."""
    n_blocks, n_listed = (n_codes >> BLOCK_BITS) + 1, 0
    skips_blocks = len(of_entry) < n_blocks * FEW_ROWS_PER_BLOCK
    for at in range(len(of_entry)):
        seen[unsigned(of_entry[at])] = 1
    for at in range(len(of_entry) if skips_blocks else 0):
        block_seen[unsigned(of_entry[at] >> BLOCK_BITS)] = 1
    for block in range(n_blocks):
        if block_seen[block] or not skips_blocks:
            block_seen[block], first_code = 0, block << BLOCK_BITS
            for candidate in range(first_code, min(first_code + (1 << BLOCK_BITS), n_codes)):
                code[unsigned(n_listed)] = candidate
                n_listed += signed(seen[unsigned(candidate)])
                seen[unsigned(candidate)] = 0
    return n_listed
