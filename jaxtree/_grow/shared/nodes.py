"""What the host knows of the nodes that it is growing. Nodes lie on the last axis."""

from typing import NamedTuple

from jaxtyping import Bool, Float64, Int, Int32, UInt64

from jaxtree._grow.criteria.scales import FixedPointScale
from jaxtree._grow.shared.backend import Siblings
from jaxtree._typing import Host


class Summary(NamedTuple):
    """A node's rows in the user's units, as the tree keeps them."""

    n_rows: Int[Host, "nodes"]
    weight: Float64[Host, "nodes"]
    impurity: Float64[Host, "nodes"]
    pure: Bool[Host, "nodes"]
    # Class weights or means, and rows by class.
    raw: Float64[Host, "outputs classes nodes"]
    counts: Int32[Host, "outputs classes nodes"]


class SharedEntries(NamedTuple):
    """The parent's entries with a missing value, of which the node has a share."""

    start: Int[Host, "nodes"]
    size: Int[Host, "nodes"]
    share: Float64[Host, "nodes"]


class Nodes(NamedTuple):
    # The node's entries are `size` consecutive ones from `start`.
    start: Int[Host, "nodes"]
    size: Int[Host, "nodes"]
    scale: FixedPointScale
    total: Int[Host, "stats nodes"]
    summary: Summary
    root: Int[Host, "nodes"]
    # In order of creation, over all roots.
    number: Int[Host, "nodes"]
    depth: Int[Host, "nodes"]
    parent_slot: Int[Host, "nodes"]
    # The rest serve one case each, and are None without it. This one: nodes that may be large.
    siblings: Siblings | None = None
    # Rows that blend.
    shared: SharedEntries | None = None
    # A hash of the branches that lead here, for random draws.
    path: UInt64[Host, "nodes"] | None = None
    # The least gain on the way here, for `max_leaf_nodes`.
    priority: Float64[Host, "nodes"] | None = None
    # The lowest and highest value that monotonic constraints leave.
    bounds: Float64[Host, "2 nodes"] | None = None
