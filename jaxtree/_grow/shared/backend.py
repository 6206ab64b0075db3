"""The seam between the level loop and its two back ends.

A back end keeps all that has an item per row. The *entries* of a growth are those of its roots, end
to end, and a node is `size` consecutive entries from `start`. What crosses the seam are NumPy
tables with nodes on their last axis. Values of the table cross it as float64.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

from jaxtyping import Bool, Float64, Int, UInt64

from jaxtree._grow.criteria.constraints import SplitConstraints
from jaxtree._grow.criteria.scales import FixedPointScale, NodeStats
from jaxtree._grow.shared.grown import Groupings, Grown
from jaxtree._grow.shared.problem import Problem, Root
from jaxtree._typing import Host

# What a search leaves for the search of the nodes' children, such as histograms or sorted order.
Carry: TypeAlias = Any
NO_SLOT = -1
# Statistics in the category tallies of one step of small nodes: 256 MiB at most.
STEP_TALLIES = 1 << 25


class Budget(NamedTuple):
    """How much one step takes. It must be the same in every process, and never changes the tree."""

    # Nodes with more entries than this are *large*, and go through histograms.
    small: int
    large_nodes: int
    small_nodes: int
    # One node may exceed this on its own.
    small_entries: int


class Siblings(NamedTuple):
    """How large nodes get histograms by subtraction.

    The sibling need not be in the same query, but has not been split.
    """

    # The node is the larger of two children, and both kept their parent's scale.
    subtracts: Bool[Host, "nodes"]
    start: Int[Host, "nodes"]
    size: Int[Host, "nodes"]


class Query(NamedTuple):
    """Nodes to search. Each has at least two entries, and was last added up in this scale."""

    start: Int[Host, "nodes"]
    size: Int[Host, "nodes"]
    total: Int[Host, "stats nodes"]
    scale: FixedPointScale
    limits: SplitConstraints
    tie_scale: Float64[Host, "nodes"]
    # The parent's place in the query that gave the carry, or NO_SLOT.
    parent_slot: Int[Host, "nodes"]
    # None in a step of small nodes only.
    siblings: Siblings | None


class CutDetails(NamedTuple):
    # The weight left of the cut, without the missing rows.
    left_weight: Int[Host, "cuts"]
    missing: Int[Host, "stats cuts"]
    # How many cuts of the column were allowed.
    n_cuts: Int[Host, "cuts"]


class Cuts(NamedTuple):
    """Numeric columns' best cuts: at most one for a (node, column) pair, in any order.

    A column's cut is the lowest that ties with its highest score, which is `score`; with
    `details`, `score` is that cut's own. Scores are finite.
    """

    node: Int[Host, "cuts"]
    column: Int[Host, "cuts"]
    score: Float64[Host, "cuts"]
    # The largest value that goes left.
    low: Float64[Host, "cuts"]
    # Sending the missing rows right would not tie with the column's highest score.
    missing_left: Bool[Host, "cuts"]
    details: CutDetails | None


class Pairs(NamedTuple):
    """Columns of nodes, sorted by node and then column. `node` is a place in the query."""

    node: Int[Host, "pairs"]
    column: Int[Host, "pairs"]


class CategoryTally(NamedTuple):
    """The categories that occur in each pair, by ascending code. Missing follows the last code."""

    length: Int[Host, "pairs"]
    code: Int[Host, "listed"]
    stats: Int[Host, "stats listed"]


class CategorySplits(NamedTuple):
    """Each pair's split, and the branch of each category that its tally lists."""

    score: Float64[Host, "pairs"]
    branch: Int[Host, "listed"]


class Routings(NamedTuple):
    """How nodes share out their entries. Numbers up to `low` go to part 0, and others to 1."""

    start: Int[Host, "splits"]
    size: Int[Host, "splits"]
    n_parts: Int[Host, "splits"]
    column: Int[Host, "splits"]
    # NaN for a categorical column. It need not be a value of the table.
    low: Float64[Host, "splits"]
    missing_part: Int[Host, "splits"]


class Parts(NamedTuple):
    """The parts of each split in turn, in their parent's scale. An empty one has a total of 0."""

    size: Int[Host, "parts"]
    stats: NodeStats
    # Of numeric splits: the least value above `low`, or NaN; and whether a value was missing.
    high: Float64[Host, "splits"]
    saw_missing: Bool[Host, "splits"]


class Backend(Protocol):
    """The entries of one growth, and the steps on them."""

    budget: Budget

    def node_stats(
        self, start: Int[Host, "nodes"], size: Int[Host, "nodes"], scale: FixedPointScale
    ) -> NodeStats:
        """Add up the rows of nodes, none of which is empty."""

    def find_cuts(
        self,
        query: Query,
        columns: Int[Host, "nodes drawn"] | None,
        parents: Carry | None,
        every_column: bool,
    ) -> tuple[Cuts, Carry]:
        """Search the numeric ones among each node's ascending `columns`, or among all columns.

        The lowest column that ties with a node's best is always listed, and where ties are drawn
        all such columns are. The others may be left out, or show less than their best. With
        `every_column`, which only small nodes are asked for, each column that has an allowed cut
        is listed, with details.
        """

    def tally_categories(self, query: Query, pairs: Pairs) -> CategoryTally:
        """Add up the rows of categorical pairs by category."""

    def partition(
        self, routings: Routings, groupings: Groupings, scale: FixedPointScale, carry: Carry | None
    ) -> Parts:
        """Regroup each node's entries by part, in place, and add up the parts.

        In `groupings` a branch is a part. `carry` is what the search of these nodes left.
        """

    def value_ranges(
        self, query: Query, pairs: Pairs, above: Float64[Host, "pairs"]
    ) -> tuple[Float64[Host, "pairs"], Float64[Host, "pairs"]]:
        """The least and the greatest value above `above`, or of all if that is NaN; NaN if none."""

    def left_totals(
        self, query: Query, pairs: Pairs, low: Float64[Host, "pairs"]
    ) -> tuple[Int[Host, "stats pairs"], Int[Host, "stats pairs"]]:
        """What the rows with a value up to `low` add up to, and those whose value is missing."""

    def copy_entries(
        self,
        start: Int[Host, "runs"],
        size: Int[Host, "runs"],
        share: Float64[Host, "runs"],
        top: int,
    ) -> None:
        """Copy runs of entries end to end from `top` on, their weights times `share`."""

    def largest_up_to(
        self, root: Int[Host, "cuts"], column: Int[Host, "cuts"], limit: Float64[Host, "cuts"]
    ) -> Float64[Host, "cuts"]:
        """The column's largest value up to the limit among the root's rows; there is one."""


class MedianBackend(Backend, Protocol):
    """One that knows absolute error, which is no sum of rows, and so beyond the host."""

    def medians(
        self, start: Int[Host, "nodes"], size: Int[Host, "nodes"]
    ) -> tuple[Float64[Host, "outputs nodes"], Float64[Host, "outputs nodes"]]:
        """The weighted medians and mean absolute deviations. A node's search must follow this."""

    def draw_cuts(self, query: Query, pairs: Pairs, draw_key: UInt64[Host, "pairs"]) -> Cuts:
        """As `policies.random_cuts`."""

    def split_categories(
        self, query: Query, pairs: Pairs, draw_key: UInt64[Host, "pairs"] | None
    ) -> CategorySplits:
        """As `categories.search.split_categories`."""


class BinnedTable(Protocol):
    """A table, placed and cut into bins once. Growths share it, and none changes it."""

    @property
    def problem(self) -> Problem: ...

    def start(self, problem: Problem, roots: Sequence[Root]) -> Backend:
        """A growth. Its problem may differ from the table's in the options and the criterion."""

    def roots_at_once(self, root: Root) -> int:
        """How many samples like this one make a batch of a forest."""


@runtime_checkable
class GrowsTrees(Protocol):
    """A table that can also grow whole CART trees of its problem, without the level loop."""

    def grow_trees(
        self,
        roots: Sequence[Root],
        paths: UInt64[Host, "roots"],
        report: Callable[[int, int], None] | None,
    ) -> list[Grown]:
        """Numbered depth-first. `report` is told the entries in leaves, and the depth so far."""
