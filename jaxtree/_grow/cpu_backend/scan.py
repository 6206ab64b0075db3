"""The sorted scan: score every cut among sorted items, and keep the first of the best."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float64, Int, Int32, Int64, UInt32

from jaxtree._grow.backend import CutDetails, Cuts
from jaxtree._grow.cpu_backend.cells import signed
from jaxtree._grow.cpu_backend.lane_forms import Lanes
from jaxtree._grow.cpu_backend.lanes import (
    N_LANES,
    ROWS,
    WEIGHT,
    Terms,
    forbid_lanes,
    send_missing_left,
)
from jaxtree._grow.cpu_backend.node_stats import Entries
from jaxtree._grow.criteria.formulas import Criterion
from jaxtree._grow.criteria.statistics import Layout
from jaxtree._kernels.loops import inner
from jaxtree._typing import Host

# Items that are scanned at a time; padded to whole vectors, they fit the lanes.
CHUNK = N_LANES - 8
# Lanes are scored in whole vectors of up to this many, since single ones cost as much.
VECTOR = 8
# The columns of `Leaders.scores` and `Leaders.facts`.
BEST, TO_RIGHT = range(2)
PLACE, LEFT_WEIGHT = range(2)


class Leaders(NamedTuple):
    """A column's cuts that beat all before them. Ties are not transitive, so any may yet win."""

    scores: Float64[Host, "cuts 2"]
    facts: Int64[Host, "cuts 2"]
    # For each lane: the place of the last item on its left.
    place: Int32[Host, "lanes"]


class Standing(NamedTuple):
    # Cuts that score less cannot matter.
    floor: float
    n_leaders: int
    n_allowed: int


class Found(NamedTuple):
    """Room for a task's `Cuts`. `missing` is empty unless details are wanted."""

    node: Int64[Host, "cuts"]
    column: Int64[Host, "cuts"]
    score: Float64[Host, "cuts"]
    low: Float64[Host, "cuts"]
    missing_left: Bool[Host, "cuts"]
    left_weight: Int64[Host, "cuts"]
    n_cuts: Int64[Host, "cuts"]
    missing: Int[Host, "cuts stats"]


def new_leaders(capacity: int) -> Leaders:
    shape = capacity + N_LANES, 2
    return Leaders(np.empty(shape), np.empty(shape, np.int64), np.zeros(N_LANES, np.int32))


def new_found(layout: Layout, capacity: int, details: bool) -> Found:
    node, column, left_weight, n_cuts = np.empty((4, capacity), np.int64)
    missing = np.zeros((capacity * details, layout.width), layout.dtype)
    score, low = np.empty((2, capacity))
    return Found(node, column, score, low, np.empty(capacity, bool), left_weight, n_cuts, missing)


def as_cuts(found: Found, count: int, details: bool) -> Cuts:
    node, column, score, low, missing_left, left_weight, n_cuts, missing = (
        field[:count] for field in found
    )
    more = CutDetails(left_weight, missing.T, n_cuts) if details else None
    return Cuts(node, column, score, low, missing_left, more)


@inner
def add_items(
    layout: Layout,
    entries: Entries,
    start: int,
    words: UInt32[Host, "items"],
    stats: Int[Host, "stats"],
) -> None:
    """Add up items, which count the entries from `start`, in the lane order."""
    weight = entries.amount[0 if layout.n_classes else layout.n_sums]
    for word in words:
        entry = start + (signed(word) >> 1)
        for output in range(layout.n_outputs):
            if layout.n_classes:
                own = output * layout.n_classes + signed(entries.label[output, entry])
                stats[own] += weight[entry]
            else:
                stats[output] += entries.amount[output, entry]
        stats[layout.n_sums + WEIGHT] += weight[entry]
        stats[layout.n_sums + ROWS] += 1 if layout.counted else weight[entry]


@inner
def fill_lanes(
    layout: Layout,
    entries: Entries,
    start: int,
    words: UInt32[Host, "items"],
    n_present: int,
    lanes: Lanes,
    place: Int32[Host, "lanes"],
) -> int:
    """Add the items to the running sums, and fill a lane for each that a cut may follow."""
    count = lanes.fill_sums(layout, entries, start, words, n_present, place)
    if layout.counted:
        rows = layout.n_sums + ROWS
        for lane in range(count):
            lanes.left[rows, lane] = lanes.running[rows] + place[lane] + 1
        lanes.running[rows] += len(words)
    return count


@inner
def fill_edge(layout: Layout, n_present: int, lanes: Lanes, place: Int32[Host, "lanes"]) -> int:
    """Fill one lane with the running sums as they stand."""
    for at in range(n_present + 2):
        own = lanes.present[at] if at < n_present else layout.n_sums + at - n_present
        lanes.left[own, 0] = lanes.running[own]
    place[0] = 0
    return 1


@inner
def judge_lanes(
    criterion: Criterion,
    lanes: Lanes,
    terms: Terms,
    count: int,
    first_place: int,
    leaders: Leaders,
    standing: Standing,
) -> Standing:
    """Score the filled lanes, whose places count from `first_place`, and note new leaders."""
    layout, (floor, n_leaders, n_allowed) = criterion.layout, standing
    weight = layout.n_sums + WEIGHT
    padded = count if count < VECTOR // 2 else (count + VECTOR - 1) // VECTOR * VECTOR
    for side in range(terms.n_sides):
        if side:
            send_missing_left(layout, lanes, terms.n_present, count)
        lanes.score_all(criterion, terms.n_present, padded, lanes.score[side])
        if terms.min_rows > 1 or terms.min_weight > 0 or terms.direction:
            forbid_lanes(layout, lanes, terms, padded, lanes.score[side])
        elif count and lanes.left[weight, count - 1] == lanes.total[weight]:
            lanes.score[side, count - 1] = -np.inf
    to_right, other = lanes.score[0], lanes.score[terms.n_sides - 1]
    # With no floor yet, this counts the cuts that are allowed.
    n_high = 0
    for lane in range(count):
        n_high += (to_right[lane] >= floor) | (other[lane] >= floor)
    if not n_high:
        return standing

    best = leading = leaders.scores[n_leaders - 1, BEST] if n_leaders else -np.inf
    for lane in range(count):
        own = to_right[lane] if to_right[lane] > other[lane] else other[lane]
        best = own if own > best else best
    bar = max(floor, criterion.tie_floor(best, terms.tie_scale))
    if leading < bar:
        n_leaders = 0
    sent_left = lanes.missing[weight] * (terms.n_sides - 1)
    for lane in range(count):
        own = to_right[lane] if to_right[lane] > other[lane] else other[lane]
        if own >= bar and own > leading:
            leading, scores, facts = own, leaders.scores[n_leaders], leaders.facts[n_leaders]
            scores[BEST], scores[TO_RIGHT] = own, to_right[lane]
            facts[PLACE] = first_place + leaders.place[lane]
            facts[LEFT_WEIGHT] = lanes.left[weight, lane] - sent_left
            n_leaders += 1
        if leading == best:
            break
    return Standing(floor, n_leaders, n_allowed + n_high)


@inner
def note_cut(
    criterion: Criterion,
    lanes: Lanes,
    leaders: Leaders,
    standing: Standing,
    tie_scale: float,
    node: int,
    column: int,
    found: Found,
    count: int,
) -> tuple[int, int]:
    """List the column's cut, unless it cannot win.

    Returns how many are listed now, and the cut's place, or -1. The caller fills in `low`.
    """
    if not standing.n_leaders:
        return count, -1
    layout, best = criterion.layout, leaders.scores[standing.n_leaders - 1, BEST]
    floor, winner = criterion.tie_floor(best, tie_scale), 0
    while leaders.scores[winner, BEST] < floor:
        winner += 1
    if len(found.missing):
        best = leaders.scores[winner, BEST]
        for own in range(layout.n_sums + (0 if layout.n_classes else 1)):
            found.missing[count, own] = lanes.missing[own]
        if layout.counted:
            found.missing[count, layout.width - 1] = lanes.missing[layout.n_sums + ROWS]
    else:
        while count and found.node[count - 1] == node and found.score[count - 1] < floor:
            count -= 1
        rival = count - 1
        follows = count and found.node[rival] == node and found.column[rival] < column
        if follows and found.score[rival] >= best:
            return count, -1
    found.node[count], found.column[count], found.score[count] = node, column, best
    found.missing_left[count] = leaders.scores[winner, TO_RIGHT] < floor
    found.left_weight[count] = leaders.facts[winner, LEFT_WEIGHT]
    found.n_cuts[count] = standing.n_allowed
    return count + 1, leaders.facts[winner, PLACE]
