"""Which of a node's cuts are worth completing."""

import numpy as np
from jaxtyping import Float64, Int

from jaxtree._grow.lookahead.cuts import ScoredCuts, first_highest
from jaxtree._ragged import owners
from jaxtree._typing import Host

# A column offers its best cut, its best near the median, and its best in each quarter and each
# eighth of the weight. These are the edges of those stretches, with the turn at which the best
# column's cuts in them are taken, and the turns by which each next column follows.
MIDDLE = 0.1
STRETCHES = [
    ((), 0, 2),
    ((0.5 - MIDDLE, 0.5 + MIDDLE), 1, 0.5),
    ((0.25, 0.5, 0.75), 4, 4),
    (tuple(np.arange(1, 8) / 8), 16, 8),
]


def shortlist(cuts: ScoredCuts, count: int) -> Int[Host, "candidates"]:
    """Of one node's cuts: the greedy one first, and then a spread over columns and thresholds."""
    run, turn = owners(cuts.runs.length), np.full(len(cuts.gain), np.inf)
    share = cuts.left_weight / cuts.left_weight[-1]
    run_gain = np.maximum.reduceat(cuts.gain, cuts.run_start)
    rank = (-run_gain).argsort(kind="stable").argsort()
    for edges, first_turn, turns_per_rank in STRETCHES:
        stretch = np.searchsorted(edges, share)
        begins = np.diff(run * (len(edges) + 1) + stretch, prepend=-1) != 0
        best = first_highest(cuts.gain, np.flatnonzero(begins))
        if len(edges) == 2:
            best = best[stretch[best] == 1]
        turn[best] = np.minimum(turn[best], first_turn + turns_per_rank * rank[run[best]])
    turn[cuts.saving.argmax()] = min(turn[cuts.saving.argmax()], 0.5)
    order = np.lexsort((-cuts.gain, turn))
    return order[cuts.gain[order] > -np.inf][:count]


N_LEADERS = 2


def neighbours(
    cuts: ScoredCuts, tried: Int[Host, "tried"], merit: Float64[Host, "tried"], count: int
) -> Int[Host, "candidates"]:
    """Cuts in the widest gaps that lie close to the best of those tried."""
    run, place = owners(cuts.runs.length), np.arange(len(cuts.gain))
    ranked = tried[(-merit).argsort(kind="stable")]
    leaders = ranked[np.sort(np.unique(run[ranked], return_index=True)[1])][:N_LEADERS]
    turn = np.full(len(place), np.inf)
    for rank, leader in enumerate(leaders):
        distance = abs(place - leader)
        own = (run == run[leader]) & (distance > 0)
        turn[own] = (OFFSET_TURN[np.minimum(distance[own], len(OFFSET_TURN) - 1)]) * (1 + rank)
    turn[tried] = np.inf
    turn[cuts.gain == -np.inf] = np.inf
    order = turn.argsort(kind="stable")[:count]
    return order[turn[order] < np.inf]


OFFSET_TURN = np.array([np.inf, 2, 1, 4, 1.5, 5, 5, 3, np.inf])
