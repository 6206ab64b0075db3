"""Adding up rows by (node, column, category), for the categories that occur."""

import numpy as np
from jaxtyping import Int, Int32, Int64, UInt8

from jaxtree._grow.backend import CategoryTally, Pairs, Query
from jaxtree._grow.cpu_backend.cells import unsigned
from jaxtree._grow.cpu_backend.codes import CategoryCodes
from jaxtree._grow.cpu_backend.node_stats import Entries
from jaxtree._grow.cpu_backend.state import GrowthState
from jaxtree._grow.criteria.statistics import Layout
from jaxtree._grow.records import join
from jaxtree._kernels.loops import loop
from jaxtree._typing import Host

ROW_COST = 4
# Codes are also marked as seen by blocks, so that listing the few of a small node skips the rest.
BLOCK_BITS = 5


def tally_categories(state: GrowthState, query: Query, pairs: Pairs) -> CategoryTally:
    workers, layout, codes = state.workers, state.layout, state.table.codes
    start, size = query.start[pairs.node], query.size[pairs.node]
    column, longest = np.ascontiguousarray(pairs.column), int(size.max())
    most_listed = np.minimum(size, codes.n_codes[column])

    def tally(worker: int, task: tuple[int, int]) -> CategoryTally:
        capacity, length = most_listed[slice(*task)].sum(), np.empty(task[1] - task[0], np.int64)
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
        own = slice(start[pair], start[pair] + size[pair])
        rows, of_row = entries.row[own], codes.of_row[codes.lane[column[pair]]]
        for at in range(len(rows)):
            of_entry[at] = of_row[rows[at]]
        for at in range(len(rows)):
            seen[unsigned(of_entry[at])] = block_seen[unsigned(of_entry[at] >> BLOCK_BITS)] = 1
        before = n_listed
        for block in range((codes.n_codes[column[pair]] >> BLOCK_BITS) + 1):
            if block_seen[block]:
                block_seen[block] = 0
                for candidate in range(block << BLOCK_BITS, (block + 1) << BLOCK_BITS):
                    if seen[candidate]:
                        code[n_listed], place_of_code[candidate] = candidate, n_listed
                        seen[candidate], n_listed = 0, n_listed + 1
        length[pair - first] = n_listed - before

        for at in range(len(rows)):
            of_entry[at] = place_of_code[unsigned(of_entry[at])]
        for added in range(layout.n_outputs if layout.n_classes else layout.n_sums + 2):
            if layout.n_classes:
                label, weight = entries.label[added, own], entries.amount[0, own]
                of_output = stats[added * layout.n_classes :]
                for at in range(len(rows)):
                    of_output[label[at], unsigned(of_entry[at])] += weight[at]
            else:
                amount, of_stat = entries.amount[added, own], stats[added]
                for at in range(len(rows)):
                    of_stat[unsigned(of_entry[at])] += amount[at]
        for at in range(len(rows) if layout.counted else 0):
            stats[layout.width - 1, of_entry[at]] += 1
    return n_listed
