"""What a search asks of each node, and the best split that it finds in each column."""

from typing import Annotated, NamedTuple

import numpy as np

from jaxtree._grow.criteria import Criterion
from jaxtree._grow.cuts import Limits
from jaxtree._grow.numerics import information
from jaxtree._grow.statistics import Frame
from jaxtree._typing import Host


class Query(NamedTuple):
    """Nodes to search, on the last axis."""

    start: Annotated[Host, "nodes"]
    size: Annotated[Host, "nodes"]
    total: Annotated[Host, "stats nodes"]
    frame: Frame
    limits: Limits
    tie_scale: Annotated[Host, "nodes"]


class Candidates(NamedTuple):
    """A column that cannot win may show less than its best score."""

    score: Annotated[Host, "columns nodes"]
    # The key of the largest value that goes left.
    key: Annotated[Host, "columns nodes"]
    missing_left: Annotated[Host, "columns nodes"]
    # For gain ratio: the entropy of the branch weights, times weight.
    split_entropy: Annotated[Host, "columns nodes"] | None
    # For C4.5: how many cuts were admissible.
    n_cuts: Annotated[Host, "columns nodes"] | None


class Groupings(NamedTuple):
    """The branch of each category in the categorical candidates, sorted by node, column, code."""

    node: Annotated[Host, "listed"]
    column: Annotated[Host, "listed"]
    # Missing has the code after the column's last.
    code: Annotated[Host, "listed"]
    branch: Annotated[Host, "listed"]


NO_GROUPINGS = Groupings(*[np.zeros(0, np.int64)] * 4)


def no_candidates(criterion: Criterion, columns: int, nodes: int) -> Candidates:
    shape = (columns, nodes)
    ratio = [np.zeros(shape) if criterion.by_ratio else None for _ in range(2)]
    return Candidates(
        np.full(shape, -np.inf), np.zeros(shape, np.int64), np.zeros(shape, bool), *ratio
    )


def split_entropy(total: Host, *branches: Host) -> Host:
    """Of integer branch weights; whatever they leave of the total is one more branch."""
    parts = np.stack([*branches, total - sum(branches)])
    return information(parts.astype(np.float64), (total - parts).astype(np.float64)).sum(0)


def for_columns(limits: Limits, directions: Host | None, columns: Host) -> Limits:
    """The limits with each column's direction; `columns` broadcasts against the nodes."""
    if directions is None or limits.lower is None:
        return limits
    return limits._replace(direction=directions[columns] + np.zeros(len(limits.lower), np.int8))
