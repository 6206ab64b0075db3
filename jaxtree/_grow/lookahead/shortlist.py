"""Which of a node's cuts are worth completing."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float64, Int

from jaxtree._grow.lookahead.cuts import ScoredCuts, first_highest
from jaxtree._ragged import owners
from jaxtree._typing import Host


class Offer(NamedTuple):
    """Each column offers its best cut in each of some stretches of the node's weight."""

    edges: tuple[float, ...]
    # When the best column's offers are taken, and how much later each next column's are.
    first_turn: float
    turns_per_rank: float
    # Whether the stretches outside the edges count.
    with_ends: bool = True


# Its best cut, its best near the median, and its best in each quarter and each eighth. A cut near
# the median gains nothing at once where columns interact, so every column's comes early.
OFFERS = [
    Offer((), 0, 1),
    Offer((0.4, 0.6), 1, 1, with_ends=False),
    Offer((0.25, 0.5, 0.75), 4, 4),
    Offer(tuple(np.arange(1, 8) / 8), 16, 8),
]
# The cut that saves the most cost comes straight after the one that the criterion prefers.
TURN_OF_MOST_SAVING = 0.5
# Neighbours are sought in so many columns, and take their turn by their distance in bins.
N_LEADERS = 2
TURN_BY_DISTANCE = np.array([np.inf, 2, 1, 4, 1.5, 5, 5, 3, np.inf])


def shortlist(cuts: ScoredCuts, count: int) -> Int[Host, "candidates"]:
    """Of one node's cuts: the greedy one first, and then a spread over columns and thresholds."""
    run, turn = owners(cuts.runs.length), np.full(len(cuts.gain), np.inf)
    share = cuts.left_weight / cuts.left_weight[-1]
    run_gain = np.maximum.reduceat(cuts.gain, cuts.run_start)
    rank = (-run_gain).argsort(kind="stable").argsort()
    for edges, first_turn, turns_per_rank, with_ends in OFFERS:
        stretch = np.searchsorted(edges, share)
        begins = np.diff(run * (len(edges) + 1) + stretch, prepend=-1) != 0
        best = first_highest(cuts.gain, np.flatnonzero(begins))
        if not with_ends:
            best = best[(stretch[best] > 0) & (stretch[best] < len(edges))]
        turn[best] = np.minimum(turn[best], first_turn + turns_per_rank * rank[run[best]])
    turn[cuts.saving.argmax()] = min(turn[cuts.saving.argmax()], TURN_OF_MOST_SAVING)
    order = np.lexsort((-cuts.gain, turn))
    return order[cuts.gain[order] > -np.inf][:count]


def neighbours(
    cuts: ScoredCuts, tried: Int[Host, "tried"], merit: Float64[Host, "tried"], count: int
) -> Int[Host, "candidates"]:
    """Untried cuts that lie close to the best of those tried."""
    run, place = owners(cuts.runs.length), np.arange(len(cuts.gain))
    ranked = tried[(-merit).argsort(kind="stable")]
    leaders = ranked[np.sort(np.unique(run[ranked], return_index=True)[1])][:N_LEADERS]
    turn = np.full(len(place), np.inf)
    for rank, leader in enumerate(leaders):
        own = run == run[leader]
        turn[own] = TURN_BY_DISTANCE.take(abs(place[own] - leader), mode="clip") * (1 + rank)
    turn[tried] = np.inf
    turn[cuts.gain == -np.inf] = np.inf
    order = turn.argsort(kind="stable")[:count]
    return order[turn[order] < np.inf]
