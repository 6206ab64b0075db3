"""`splitter="random"`: each column offers one cut, drawn evenly from its range in the node."""

import numpy as np
from jaxtyping import Float64, UInt64

from jaxtree._grow.criteria.constraints import cut_scores
from jaxtree._grow.shared.backend import Backend, CutDetails, Cuts, Pairs, Query
from jaxtree._grow.shared.draws import uniform
from jaxtree._grow.shared.problem import Problem
from jaxtree._grow.shared.records import select
from jaxtree._typing import Host


def _drawn_pivots(
    backend: Backend, query: Query, pairs: Pairs, draw_key: UInt64[Host, "pairs"]
) -> Float64[Host, "pairs"]:
    """For each pair the number up to which values go left; NaN if all are missing."""
    count = len(draw_key)
    if not count:
        return np.zeros(0)
    least, greatest = backend.value_ranges(query, pairs, np.full(count, np.nan))
    share = uniform(draw_key, np.zeros(count, np.int64))
    low = least * (1 - share) + greatest * share
    # Rounding or an infinity may leave no row on a side.
    return np.where((least <= low) & (low < greatest), low, least)


def random_cuts(
    backend: Backend, problem: Problem, query: Query, pairs: Pairs, draw_key: UInt64[Host, "pairs"]
) -> Cuts:
    """The cuts that the limits allow. Missing rows take the better side."""
    criterion, count = problem.criterion, len(pairs.node)
    low = _drawn_pivots(backend, query, pairs, draw_key)
    left = missing = np.zeros((problem.layout.width, count), problem.layout.dtype)
    if count:
        left, missing = backend.left_totals(query, pairs, np.where(np.isnan(low), -np.inf, low))

    total, limits, tie_scale = select((query.total, query.limits, query.tie_scale), pairs.node)
    direction = problem.directions[pairs.column] if problem.rules.monotonic else None
    score, to_right = cut_scores(criterion, problem.rules, left, total, missing, limits, direction)
    missing_left = to_right < criterion.tie_floor(score, tie_scale)
    details = CutDetails(problem.layout.weight(left), missing, np.ones(count, np.int64))
    return select(Cuts(*pairs, score, low, missing_left, details), score > -np.inf)
