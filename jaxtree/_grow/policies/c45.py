"""All that C4.5, as J48 has it, does otherwise than CART while it grows a tree.

A row with a missing value goes down every branch, in shares. A child's share is copied out only
when the child comes to be split, onto a stack, so memory stays bounded however the rows multiply.
"""

import numpy as np
from jaxtyping import Bool, Float64, Int

from jaxtree._grow.categories.subsets import ItemRuns
from jaxtree._grow.criteria.constraints import CutRules
from jaxtree._grow.criteria.formulas import Criterion, Entropy
from jaxtree._grow.criteria.numerics import LN2
from jaxtree._grow.policies.candidates import Candidates, highest_by_node, split_entropy
from jaxtree._grow.policies.cart import Policy
from jaxtree._grow.policies.thresholds import EXACT_POWER, FINER, midway, rounded
from jaxtree._grow.shared.backend import Backend, CategorySplits, Cuts, Query
from jaxtree._grow.shared.nodes import Nodes, SharedEntries
from jaxtree._grow.shared.options import Options
from jaxtree._grow.shared.records import assign, select
from jaxtree._grow.shared.summaries import class_summary, measure
from jaxtree._ragged import owners, ranges, starts
from jaxtree._tree import BLEND, C45_EPSILON
from jaxtree._typing import Host

# J48 cuts only between values further apart than this.
MIN_GAP = 1e-5
# It asks of each side a tenth of the known weight per class, but no more than 25.
SIDE_SHARE = 0.1
SIDE_CAP = 25.0
# It leaves out of the average gain a column with this many categories per training row...
MANY_VALUED = 0.3
# ...and admits a gain that falls this far short of the average.
AVERAGE_SLACK = 1e-3
# Thresholds keep some decimal places beyond its tolerance.
PLACES = 6 + FINER
# A float32 that needs more digits than this in float64 was not written so by anyone.
WRITTEN_DIGITS = 12
# Every float32 has a decimal of one of these lengths, with any zeros at its end.
FLOAT32_DIGITS = range(6, 10)


class C45Policy(Policy):
    """A score is the fall in entropy among the rows whose value is known."""

    @staticmethod
    def cut_rules(options: Options) -> CutRules:
        return CutRules(
            missing_apart=True, min_gap=MIN_GAP, side_share=SIDE_SHARE, side_cap=SIDE_CAP
        )

    def splittable(self, nodes: Nodes) -> Bool[Host, "nodes"]:
        summary = nodes.summary
        errors = summary.weight - summary.raw[0].max(0)
        heavy = 2 * self.problem.options.min_samples_leaf - summary.weight <= C45_EPSILON
        return heavy & (errors >= C45_EPSILON)

    def gather(self, backend: Backend, nodes: Nodes, top: int) -> tuple[Nodes, int]:
        shared = nodes.shared
        if shared is None or not shared.size.any():
            return nodes, top
        moves = np.flatnonzero(shared.size)
        start, size = nodes.start.copy(), nodes.size + shared.size
        start[moves] = top + starts(size[moves])
        own = SharedEntries(nodes.start, nodes.size, np.ones(len(size)))
        runs = SharedEntries._make(
            np.stack(both, 1)[moves].ravel() for both in zip(own, shared, strict=True)
        )
        backend.copy_entries(runs.start, runs.size, runs.share, top)

        # The parent's scale still holds them, as they are a part of its entries.
        stats = backend.node_stats(start, size, nodes.scale)
        scale, total, _, _ = measure(backend, self.problem, start, size, nodes.scale, stats)
        gathered = nodes._replace(start=start, size=size, scale=scale, total=total, shared=None)
        return gathered, top + int(size[moves].sum())

    def query(self, nodes: Nodes) -> Query:
        query = super().query(nodes)
        limits = query.limits._replace(
            min_rows=np.zeros_like(query.limits.min_rows),
            min_weight=self.problem.options.min_samples_leaf * query.limits.unit,
        )
        tie_scale = C45_EPSILON * LN2 * self.problem.layout.weight(nodes.total)
        return query._replace(limits=limits, tie_scale=tie_scale)

    def cut_candidates(self, query: Query, cuts: Cuts) -> Candidates:
        criterion, layout, details = self.problem.criterion, self.problem.layout, cuts.details
        assert isinstance(criterion, Entropy) and details is not None
        total = query.total.take(cuts.node, 1)
        if self.problem.blends:
            known_entropy = criterion.entropy(total - details.missing)
        else:
            known_entropy = criterion.entropy(query.total)[cuts.node]
        branches = details.left_weight, layout.weight(details.missing)
        return (super().cut_candidates(query, cuts))._replace(
            score=known_entropy + cuts.score,
            split_entropy=split_entropy(layout.weight(total), *branches),
            n_cuts=details.n_cuts,
        )

    def multiway(
        self,
        criterion: Criterion,
        stats: Int[Host, "stats listed"],
        runs: ItemRuns,
        missing: Bool[Host, "listed"],
    ) -> CategorySplits:
        """Two branches must meet the limit."""
        assert isinstance(criterion, Entropy)
        first, owner = starts(runs.length), owners(runs.length)
        known = np.add.reduceat(stats * ~missing, first, 1, stats.dtype)
        branches = np.add.reduceat(np.where(missing, 0, criterion.entropy(stats)), first)
        shortfall = runs.limits.min_weight[owner] - criterion.layout.weight(stats)
        large = (shortfall < C45_EPSILON * runs.limits.unit[owner]) & ~missing
        allowed = np.add.reduceat(large, first) >= 2
        score = np.where(allowed, criterion.entropy(known) - branches, -np.inf)
        return CategorySplits(score, np.where(missing, BLEND, np.arange(len(owner)) - first[owner]))

    def contenders(self, nodes: Nodes, query: Query, found: Candidates) -> Bool[Host, "candidates"]:
        """The best gain ratio among the splits whose gain is at least the average."""
        assert found.n_cuts is not None and found.split_entropy is not None
        node, n_nodes, unit = found.node, len(nodes.size), query.limits.unit[found.node]
        numeric = ~np.isnan(found.low)
        weight = self.problem.layout.weight(query.total)[node] / unit
        drop, split_bits = found.score / (LN2 * unit), found.split_entropy / (LN2 * unit)
        gain = np.where(abs(drop) < C45_EPSILON, 0, drop) / weight
        # The MDL correction: naming one of the allowed cuts costs bits.
        gain -= np.log2(found.n_cuts) / weight
        valid = ~(numeric & (gain < C45_EPSILON))

        averaged = valid & ~self._many_valued(nodes.root[node], found.column)
        average = np.bincount(node, gain * averaged, n_nodes) / np.bincount(node, averaged, n_nodes)
        ratio = np.where(split_bits < C45_EPSILON, 0, gain * weight / split_bits)
        admitted = valid & (gain >= average[node] - AVERAGE_SLACK) & (ratio > C45_EPSILON)
        best = highest_by_node(node[admitted], ratio[admitted], n_nodes)
        return admitted & (ratio >= best[node] - C45_EPSILON)

    def missing_part(
        self, missing_left: Bool[Host, "splits"], n_children: Int[Host, "splits"]
    ) -> Int[Host, "splits"]:
        """A part of their own, after the children's."""
        return n_children

    def share_out(self, parents: Nodes, parts: Nodes, n_children: Int[Host, "splits"]) -> Nodes:
        """Each child takes of the last part the share that it has of the known weight."""
        if not self.problem.blends:
            return parts
        parent, first_part = owners(n_children), starts(n_children + 1)
        children = select(parts, ranges(first_part, n_children))
        missing = select(parts, (first_part + n_children)[parent])
        own, theirs = children.summary, missing.summary
        share = own.weight / np.add.reduceat(own.weight, starts(n_children))[parent]
        takes = (share > C45_EPSILON) & (missing.size > 0)
        share = np.where(takes, share, 0)
        summary = class_summary(
            self.problem.criterion,
            own.n_rows + theirs.n_rows * takes,
            own.raw + theirs.raw * share,
            own.counts + theirs.counts * takes,
        )
        # A scale made for a child's own rows need not hold the shared ones.
        assign(children.scale, takes, select(parents.scale, parent[takes]))
        shared = SharedEntries(missing.start, missing.size * takes, share)
        return children._replace(summary=summary, shared=shared)

    def thresholds(
        self,
        backend: Backend,
        root: Int[Host, "cuts"],
        column: Int[Host, "cuts"],
        low: Float64[Host, "cuts"],
        high: Float64[Host, "cuts"],
    ) -> Float64[Host, "cuts"]:
        """The column's largest training value up to the middle, with room for its other forms.

        That value is what the threshold prints as, so the column is told it.
        """
        tolerant = self.problem.min_gaps[column] > 0
        middle = low / 2 + high / 2
        middle = np.where(middle < high, middle, low)
        # A value at the middle must count, however the two were rounded.
        beyond = middle + np.where(tolerant, C45_EPSILON, (high - low) * C45_EPSILON)
        limit = np.where(beyond < high, np.where(tolerant, _within_epsilon(middle), beyond), middle)
        value = np.maximum(backend.largest_up_to(root, column, limit), low) + 0.0
        edge = np.where(tolerant, rounded(value + C45_EPSILON, PLACES), value) + 0.0

        columns = self.problem.data.schema.columns
        is_number = np.array([each.kind == "number" for each in columns])[column]
        is_number &= np.isfinite(value)
        written = _as_written(value)
        # The value goes left in float32 too, unless float32 takes it for another in the table.
        upper = np.maximum(_in_float32(value), written)
        rises = is_number & (edge < upper) & (upper < np.minimum(high, _in_float32(high)))
        if rises.any():
            rises &= backend.largest_up_to(root, column, np.where(rises, upper, edge)) <= edge
            edge = np.where(rises, upper, edge)

        written = np.where(written <= edge, written, value)
        for index in np.unique(column[is_number]).tolist():
            own = is_number & (column == index)
            columns[index].cut_values.update(
                zip(edge[own].tolist(), written[own].tolist(), strict=True)
            )
        return np.where(np.isfinite(value), edge, midway(low, high))

    def _many_valued(
        self, root: Int[Host, "candidates"], column: Int[Host, "candidates"]
    ) -> Bool[Host, "candidates"]:
        """The columns with too many categories for the average, unless all are such."""
        schema = self.problem.data.schema
        short_by = MANY_VALUED * self.root_rows[:, None] - schema.n_categories
        many = schema.categorical & (short_by < C45_EPSILON)
        return (many & ~many.all(1, keepdims=True))[root, column]


def _within_epsilon(value: Float64[Host, "cuts"]) -> Float64[Host, "cuts"]:
    """The largest x with x - value < C45_EPSILON, to within a rounding."""
    edge = value + C45_EPSILON
    return np.where(edge - value < C45_EPSILON, edge, np.nextafter(edge, -np.inf))


def _in_float32(value: Float64[Host, "cuts"]) -> Float64[Host, "cuts"]:
    with np.errstate(over="ignore", under="ignore"):
        return value.astype(np.float32).astype(np.float64)


def _as_written(value: Float64[Host, "cuts"]) -> Float64[Host, "cuts"]:
    """0.1 for the 0.10000000149011612 of a float32 column; any other value as it is."""
    written = value.copy()
    narrow = np.flatnonzero((_in_float32(value) == value) & (value != np.rint(value)))
    own = value[narrow]
    first_place = -np.floor(np.log10(abs(own)))
    for digits in reversed(FLOAT32_DIGITS):
        short = rounded(own, first_place + digits - 1)
        written[narrow] = np.where(_in_float32(short) == own, short, written[narrow])
    is_exact = rounded(own, first_place + WRITTEN_DIGITS - 1) == own
    written[narrow[is_exact]] = own[is_exact]
    # Too small for `rounded`. Printing gives the same digits, more slowly.
    tiny = narrow[first_place + WRITTEN_DIGITS - 1 > EXACT_POWER]
    written[tiny] = value[tiny].astype(np.float32).astype(str).astype(np.float64)
    return written
