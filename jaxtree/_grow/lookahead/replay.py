"""From an outline of splits to an ordinary tree, with the statistics of all rows."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from jaxtree._grow.criteria.constraints import large_enough
from jaxtree._grow.levels.children import SplitBatch, select_splits, split_nodes
from jaxtree._grow.levels.loop import TreeGrower
from jaxtree._grow.lookahead.goal import are_strays
from jaxtree._grow.lookahead.outline import Outline, Test
from jaxtree._grow.lookahead.search import ROOT
from jaxtree._grow.policies.candidates import NO_GROUPINGS, Candidates
from jaxtree._grow.shared.backend import BinnedTable, CategoryTally, Groupings, Pairs
from jaxtree._grow.shared.nodes import Nodes
from jaxtree._grow.shared.problem import Root
from jaxtree._grow.shared.records import join, select
from jaxtree._ragged import starts
from jaxtree._tree import Tree, collapse_nodes
from jaxtree._typing import Host


class Proposal(NamedTuple):
    splits: Candidates
    groupings: Groupings
    # The outline's left child is the tree's right one.
    swapped: Bool[Host, "splits"]


def replay(table: BinnedTable, root: Root, outline: Outline) -> Tree:
    """A split that breaks a limit on all rows is left out, with what lies below it."""
    grower = TreeGrower(table, table.problem, [root])
    nodes, numbers = grower.roots._replace(siblings=None), [ROOT]
    while True:
        grows = grower.policy.splittable(nodes) & np.array([n in outline for n in numbers], bool)
        if not grows.any():
            tree = grower.builder.trees()[0]
            return collapse_nodes(tree, tree._is_leaf)
        nodes, numbers = select(nodes, grows), [numbers[at] for at in np.flatnonzero(grows)]
        proposal = _propose(grower, nodes, [outline[n] for n in numbers])
        batch, swapped = _split_without_strays(grower, nodes, proposal)
        allowed = _allowed(grower, batch.children)
        if not allowed.any():
            numbers, nodes = [], select(nodes, allowed)
            continue
        nodes = grower.builder.add_splits(_with_own_lows(grower, select_splits(batch, allowed)))
        numbers = [
            2 * numbers[at] + (side ^ int(swapped[at]))
            for at in np.flatnonzero(allowed)
            for side in (0, 1)
        ]


def _propose(grower: TreeGrower, nodes: Nodes, tests: list[Test]) -> Proposal:
    count, column = len(tests), np.array([test.column for test in tests])
    low = np.array([test.low for test in tests], np.float64)
    by_category = np.flatnonzero(np.isnan(low))
    groupings, swapped = [NO_GROUPINGS], np.zeros(count, bool)
    if len(by_category):
        pairs = Pairs(by_category, column[by_category])
        tally = grower.backend.tally_categories(grower.policy.query(nodes), pairs)
        for at, first, length in zip(by_category, starts(tally.length), tally.length, strict=True):
            code, stats = select(tally[1:], slice(first, first + length))
            left = _left_categories(grower, tests[at], CategoryTally(length, code, stats))
            # The lowest code goes left, as in a greedy tree.
            swapped[at], branch = not left[0], (left != left[0]).astype(np.int64)
            groupings.append(Groupings(np.full(length, at), code, branch))
    unlisted = np.zeros(count, np.int64)
    found = Candidates(
        node=np.arange(count),
        column=column,
        score=np.zeros(count),
        low=low,
        missing_left=np.array([test.missing_left for test in tests]),
        first_listed=unlisted,
        n_listed=unlisted,
    )
    return Proposal(found, join(groupings), swapped)


def _left_categories(grower: TreeGrower, test: Test, tally: CategoryTally) -> Bool[Host, "listed"]:
    """Those that the test does not know take the heavier side, and rare ones stay together."""
    problem = grower.problem
    left, weight = np.isin(tally.code, test.left), problem.layout.weight(tally.stats)

    def mostly_left(among: Bool[Host, "listed"]) -> bool:
        return bool(weight[among & left].sum() > weight[among & ~left].sum())

    known = np.isin(tally.code, test.known)
    left[~known] = mostly_left(known)
    rare = problem.layout.rows(tally.stats) < problem.min_category_rows[test.column]
    left[rare] = mostly_left(rare)
    return left


def _split_without_strays(
    grower: TreeGrower, nodes: Nodes, proposal: Proposal
) -> tuple[SplitBatch, Bool[Host, "splits"]]:
    """A threshold that leaves a handful of values with the missing gives way to "is missing"."""
    splits, groupings, swapped = proposal

    def split(only_missing: Bool[Host, "splits"]) -> SplitBatch:
        low = np.where(only_missing, np.inf, splits.low)
        own = splits._replace(low=low, missing_left=splits.missing_left & ~only_missing)
        return split_nodes(grower.backend, grower.policy, nodes, own, groupings)

    batch = split(np.zeros(len(swapped), bool))
    has_gaps = batch.splits.saw_missing & ~np.isnan(splits.low)
    if not has_gaps.any():
        return batch, swapped
    n_missing = split(has_gaps).children.size[1::2]
    left, right = batch.children.size.reshape(-1, 2).T
    n_known = np.where(splits.missing_left, left, right) - n_missing
    changed = has_gaps & (are_strays(n_known, n_missing) | (n_known == 0))
    return split(changed), swapped ^ (changed & splits.missing_left)


def _allowed(grower: TreeGrower, children: Nodes) -> Bool[Host, "splits"]:
    layout = grower.problem.layout
    allowed = large_enough(layout, children.total, grower.policy.query(children).limits)
    if grower.problem.options.criterion == "poisson":
        allowed &= (layout.sums(children.total) > 0).all(0)
    return allowed[::2] & allowed[1::2]


def _with_own_lows(grower: TreeGrower, batch: SplitBatch) -> SplitBatch:
    """Each cut's low value becomes the greatest on its left, so that thresholds lie midway."""
    splits = batch.splits
    numeric: Int[Host, "cuts"] = np.flatnonzero(~np.isnan(splits.low))
    if len(numeric):
        query = grower.policy.query(select(batch.children, 2 * numeric))
        pairs = Pairs(np.arange(len(numeric)), splits.column[numeric])
        greatest = grower.backend.value_ranges(query, pairs, np.full(len(numeric), np.nan))[1]
        splits.low[numeric] = greatest
    return batch
