"""Choosing each node's column among the candidates."""

from typing import Annotated

import numpy as np

from jaxtree._grow.candidates import Candidates, Query
from jaxtree._grow.criteria import C45, TIE, Entropy
from jaxtree._grow.numerics import LN2
from jaxtree._grow.problem import Problem
from jaxtree._tree import C45_EPSILON
from jaxtree._typing import Host

NO_COLUMN = -1
# J48 leaves out of the average gain a column with this many categories per training row...
C45_MANY_VALUED = 0.3
# ...and admits a gain that falls this far short of the average.
C45_AVERAGE_SLACK = 1e-3


def choose_columns(problem: Problem, query: Query, found: Candidates) -> Annotated[Host, "nodes"]:
    """The lowest column that ties with the best, or NO_COLUMN."""
    criterion = problem.criterion
    if isinstance(criterion, C45):
        score = _c45_ratios(problem, query, found)
        floor = score.max(0) - C45_EPSILON
    elif criterion.by_ratio:
        assert isinstance(criterion, Entropy) and found.split_entropy is not None
        entropy, allowed = criterion.entropy(query.total), found.score > -np.inf
        score = np.where(allowed, (entropy + found.score) / found.split_entropy, -np.inf)
        # The gain is a difference, so its error scales with the entropy that it came from.
        error = np.where(allowed, TIE * entropy / found.split_entropy, 0)
        score, floor = score + error, (score - error).max(0)
    else:
        score = found.score
        floor = criterion.tie_floor(score.max(0), query.tie_scale)
    return np.where(score.max(0) > -np.inf, np.argmax(score >= floor, 0), NO_COLUMN)


def _c45_ratios(problem: Problem, query: Query, found: Candidates) -> Host:
    """The gain ratio of each split that J48 would consider; minus infinity for the rest."""
    schema, unit = problem.data.schema, query.limits.unit
    assert unit is not None and found.n_cuts is not None and found.split_entropy is not None
    numeric, weight = ~schema.categorical[:, None], problem.layout.weight(query.total) / unit
    drop, split_bits = found.score / (LN2 * unit), found.split_entropy / (LN2 * unit)
    gain = np.where(abs(drop) < C45_EPSILON, 0, drop) / weight
    # The MDL correction: naming one of the admissible cuts costs bits.
    gain -= np.where(numeric, np.log2(np.maximum(found.n_cuts, 1)) / weight, 0)
    valid = (found.score > -np.inf) & ~(numeric & (gain < C45_EPSILON))

    many = schema.categorical & (
        C45_MANY_VALUED * problem.n_rows - schema.n_categories < C45_EPSILON
    )
    averaged = valid & ~(many & ~many.all())[:, None]
    average = np.where(averaged, gain, 0).sum(0) / averaged.sum(0)
    ratio = np.where(split_bits < C45_EPSILON, 0, gain * weight / split_bits)
    admitted = valid & (gain >= average - C45_AVERAGE_SLACK) & (ratio > C45_EPSILON)
    return np.where(admitted, ratio, -np.inf)
