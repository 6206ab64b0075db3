"""The records that growth leaves of a tree. Nodes lie on the last axis."""

from typing import NamedTuple

from jaxtyping import Bool, Float64, Int, Int32

from jaxtree._typing import Host


class NodeRecords(NamedTuple):
    # -1 at a root, else a smaller number.
    parent: Int[Host, "nodes"]
    # As in `nodes.Summary` and `nodes.Nodes`.
    n_rows: Int[Host, "nodes"]
    weight: Float64[Host, "nodes"]
    impurity: Float64[Host, "nodes"]
    raw: Float64[Host, "outputs classes nodes"]
    counts: Int32[Host, "outputs classes nodes"]
    bounds: Float64[Host, "2 nodes"] | None


class SplitRecords(NamedTuple):
    # The node's number.
    node: Int[Host, "splits"]
    column: Int[Host, "splits"]
    # For numbers: the values on either side of the cut, and what became of missing ones.
    low: Float64[Host, "splits"]
    high: Float64[Host, "splits"]
    saw_missing: Bool[Host, "splits"]
    missing_part: Int[Host, "splits"]
    # Of the first two branches; the second, if they weigh the same.
    heavier: Int[Host, "splits"]


class Groupings(NamedTuple):
    """Where categorical splits send each category that they saw; sorted by split and code."""

    split: Int[Host, "listed"]
    code: Int[Host, "listed"]
    branch: Int[Host, "listed"]


class Grown(NamedTuple):
    """One tree. In `groupings`, a split is its node's number."""

    nodes: NodeRecords
    splits: SplitRecords
    groupings: Groupings
