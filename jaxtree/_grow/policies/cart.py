"""What an algorithm decides around the search: CART's and ID3's ways, which others override."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float64, Int, UInt64

from jaxtree._grow.categories.search import branch_for_each, split_categories
from jaxtree._grow.categories.subsets import ItemRuns
from jaxtree._grow.criteria.constraints import CutRules, SplitConstraints
from jaxtree._grow.criteria.formulas import TIE, Criterion, Entropy
from jaxtree._grow.policies.candidates import Candidates, highest_by_node, split_entropy
from jaxtree._grow.policies.random_cuts import random_cuts
from jaxtree._grow.policies.thresholds import cart_thresholds
from jaxtree._grow.shared.backend import Backend, CategorySplits, CategoryTally, Cuts, Pairs, Query
from jaxtree._grow.shared.nodes import Nodes, Summary
from jaxtree._grow.shared.options import Options
from jaxtree._grow.shared.problem import Problem
from jaxtree._typing import Host

# A gain is a difference of impurities, and is good to about this share of the node's.
GAIN_ERROR = 2.0**-42
# A weight this close below `min_weight_fraction_leaf`, relatively, meets it: sums round.
WEIGHT_SLACK = 2.0**-44


@dataclass(frozen=True, eq=False)
class Policy:
    """The split with the best score wins, and missing rows take one branch."""

    problem: Problem
    # Of each root.
    root_rows: Int[Host, "roots"]
    root_weight: Float64[Host, "roots"]

    @staticmethod
    def cut_rules(options: Options) -> CutRules:
        return CutRules(monotonic=options.monotonic is not None)

    def describe(self, backend: Backend, nodes: Nodes) -> Nodes:
        """New nodes, with any part of their summaries that is no sum of rows."""
        return nodes

    def splittable(self, nodes: Nodes) -> Bool[Host, "nodes"]:
        """The nodes worth searching, depth aside."""
        options, summary = self.problem.options, nodes.summary
        least_rows = max(options.min_samples_split, 2 * options.min_samples_leaf)
        able = ~summary.pure & (summary.n_rows >= least_rows)
        if options.min_weight_fraction_leaf:
            least = 2 * options.min_weight_fraction_leaf * self.root_weight[nodes.root]
            able &= summary.weight * (1 + GAIN_ERROR) >= least
        return able

    def gather(self, backend: Backend, nodes: Nodes, top: int) -> tuple[Nodes, int]:
        """Give the nodes all their entries before they are searched; return the new top too."""
        return nodes, top

    def query(self, nodes: Nodes) -> Query:
        problem, scale = self.problem, nodes.scale
        options, zero = problem.options, np.zeros(len(nodes.size))
        unit = problem.layout.weight(nodes.total) / nodes.summary.weight
        min_weight, lower, upper = zero, zero, zero
        if options.min_weight_fraction_leaf:
            least = options.min_weight_fraction_leaf * self.root_weight[nodes.root]
            min_weight = least * (1 - WEIGHT_SLACK) * unit
        if nodes.bounds is not None:
            lower, upper = nodes.bounds
            if not problem.layout.n_classes:
                lifted = np.ldexp(nodes.bounds, problem.y_shift)
                lower, upper = (lifted - scale.centre) * scale.factor
        min_rows = np.full(len(zero), options.min_samples_leaf)
        return Query(
            start=nodes.start,
            size=nodes.size,
            total=nodes.total,
            scale=scale,
            limits=SplitConstraints(min_rows, min_weight, unit, lower, upper),
            tie_scale=problem.criterion.tie_scale(nodes.total, scale.span),
            parent_slot=nodes.parent_slot,
            siblings=nodes.siblings,
        )

    def random_cuts(
        self, backend: Backend, query: Query, pairs: Pairs, draw_key: UInt64[Host, "pairs"]
    ) -> Cuts:
        return random_cuts(backend, self.problem, query, pairs, draw_key)

    def split_categories(
        self,
        backend: Backend,
        query: Query,
        pairs: Pairs,
        tally: CategoryTally,
        draw_key: UInt64[Host, "pairs"] | None,
    ) -> CategorySplits:
        return split_categories(self.problem, query, pairs, tally, self.multiway, draw_key)

    def cut_candidates(self, query: Query, cuts: Cuts) -> Candidates:
        unlisted = np.zeros(len(cuts.node), np.int64)
        return Candidates(*cuts[:-1], first_listed=unlisted, n_listed=unlisted)  # type: ignore[misc]

    def multiway(
        self,
        criterion: Criterion,
        stats: Int[Host, "stats listed"],
        runs: ItemRuns,
        missing: Bool[Host, "listed"],
    ) -> CategorySplits:
        return branch_for_each(criterion, stats, runs, missing)

    def contenders(self, nodes: Nodes, query: Query, found: Candidates) -> Bool[Host, "candidates"]:
        """The candidates that tie with the best of their node."""
        best = highest_by_node(found.node, found.score, len(nodes.size))
        return found.score >= self.problem.criterion.tie_floor(best, query.tie_scale)[found.node]

    def missing_part(
        self, missing_left: Bool[Host, "splits"], n_children: Int[Host, "splits"]
    ) -> Int[Host, "splits"]:
        """Where a numeric split puts the rows with a missing value."""
        return 1 - missing_left

    def share_out(self, parents: Nodes, parts: Nodes, n_children: Int[Host, "splits"]) -> Nodes:
        """The children, from the parts that a partition made."""
        return parts

    def gainful(
        self, summary: Summary, root: Int[Host, "splits"], gain: Float64[Host, "splits"]
    ) -> Bool[Host, "splits"]:
        """The splits that lower weight × impurity by enough."""
        options, kept = self.problem.options, np.ones(len(gain), bool)
        error = GAIN_ERROR * summary.weight * summary.impurity
        if options.min_impurity_decrease > 0:
            kept &= gain + error >= options.min_impurity_decrease * self.root_weight[root]
        if options.min_gain is not None:
            kept &= gain - error > options.min_gain * summary.weight
        return kept

    def thresholds(
        self,
        backend: Backend,
        root: Int[Host, "cuts"],
        column: Int[Host, "cuts"],
        low: Float64[Host, "cuts"],
        high: Float64[Host, "cuts"],
    ) -> Float64[Host, "cuts"]:
        return cart_thresholds(self.problem.options, low, high)


class GainRatioPolicy(Policy):
    """Each column offers its split of the highest gain, and the best gain ratio wins."""

    def cut_candidates(self, query: Query, cuts: Cuts) -> Candidates:
        layout, details = self.problem.layout, cuts.details
        assert details is not None
        left = details.left_weight + layout.weight(details.missing) * cuts.missing_left
        entropy = split_entropy(layout.weight(query.total)[cuts.node], left)
        found = super().cut_candidates(query, cuts)
        return found._replace(split_entropy=entropy, n_cuts=details.n_cuts)

    def contenders(self, nodes: Nodes, query: Query, found: Candidates) -> Bool[Host, "candidates"]:
        criterion = self.problem.criterion
        assert isinstance(criterion, Entropy) and found.split_entropy is not None
        entropy = criterion.entropy(query.total)[found.node]
        ratio = (entropy + found.score) / found.split_entropy
        # The gain is a difference, so its error scales with the entropy that it came from.
        error = TIE * entropy / found.split_entropy
        floor = highest_by_node(found.node, ratio - error, len(nodes.size))
        return ratio + error >= floor[found.node]
