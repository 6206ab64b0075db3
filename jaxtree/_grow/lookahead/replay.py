"""From the splits found on a sample to an ordinary tree, with the statistics of all rows."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from jaxtree._grow.backend import BinnedTable, CategoryTally, Groupings, Pairs
from jaxtree._grow.criteria.constraints import large_enough
from jaxtree._grow.levels.children import SplitBatch, select_splits, split_nodes
from jaxtree._grow.levels.loop import TreeGrower
from jaxtree._grow.lookahead.sample import Sample, Split
from jaxtree._grow.lookahead.search import ROOT, Sketch
from jaxtree._grow.nodes import Nodes
from jaxtree._grow.policies.candidates import NO_GROUPINGS, Candidates
from jaxtree._grow.problem import Root
from jaxtree._grow.records import join, select
from jaxtree._ragged import starts
from jaxtree._tree import Tree, collapse_nodes
from jaxtree._typing import Host


class Proposal(NamedTuple):
    splits: Candidates
    groupings: Groupings
    # The sketch's left child is the tree's right one.
    swapped: Bool[Host, "splits"]


def replay(table: BinnedTable, root: Root, sample: Sample, sketch: Sketch) -> Tree:
    """A split that breaks a limit on all rows is left out, with what lies below it."""
    grower = TreeGrower(table, table.problem, [root])
    nodes, numbers = grower.roots._replace(siblings=None), [ROOT]
    while True:
        grows = grower.policy.splittable(nodes) & np.array([n in sketch for n in numbers], bool)
        if not grows.any():
            tree = grower.builder.trees()[0]
            return collapse_nodes(tree, tree._is_leaf)
        nodes, numbers = select(nodes, grows), [numbers[at] for at in np.flatnonzero(grows)]
        splits, groupings, swapped = _propose(grower, nodes, sample, [sketch[n] for n in numbers])
        batch = split_nodes(grower.backend, grower.policy, nodes, splits, groupings)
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


def _propose(grower: TreeGrower, nodes: Nodes, sample: Sample, splits: list[Split]) -> Proposal:
    """The splits in the table's columns and values."""
    count, column = len(splits), sample.columns[[split.column for split in splits]]
    by_category = np.flatnonzero([split.left is not None for split in splits])
    low = np.array(
        [sample.values[own.column][own.low] if own.left is None else np.nan for own in splits],
        np.float64,
    )
    groupings, swapped = [NO_GROUPINGS], np.zeros(count, bool)
    if len(by_category):
        pairs = Pairs(by_category, column[by_category])
        tally = grower.backend.tally_categories(grower.policy.query(nodes), pairs)
        for at, first, length in zip(by_category, starts(tally.length), tally.length, strict=True):
            code, stats = select(tally[1:], slice(first, first + length))
            left = _left_categories(grower, sample, splits[at], CategoryTally(length, code, stats))
            # The lowest code goes left, as in a greedy tree.
            swapped[at], branch = not left[0], (left != left[0]).astype(np.int64)
            groupings.append(Groupings(np.full(length, at), code, branch))
    unlisted = np.zeros(count, np.int64)
    found = Candidates(
        node=np.arange(count),
        column=column,
        score=np.zeros(count),
        low=low,
        missing_left=np.array([split.missing_left for split in splits]),
        first_listed=unlisted,
        n_listed=unlisted,
    )
    return Proposal(found, join(groupings), swapped)


def _left_categories(
    grower: TreeGrower, sample: Sample, split: Split, tally: CategoryTally
) -> Bool[Host, "listed"]:
    """Those that the sample lacks take the heavier side, and rare ones stay together."""
    problem, column = grower.problem, sample.columns[split.column]
    n_categories = problem.data.schema.n_categories
    code_of_rank = np.append(sample.values[split.column], n_categories[column]).astype(np.int64)
    left, weight = np.isin(tally.code, code_of_rank[split.left]), problem.layout.weight(tally.stats)

    def mostly_left(among: Bool[Host, "listed"]) -> bool:
        return bool(weight[among & left].sum() > weight[among & ~left].sum())

    sampled = np.isin(tally.code, code_of_rank)
    left[~sampled] = mostly_left(sampled)
    rare = problem.layout.rows(tally.stats) < problem.min_category_rows[column]
    left[rare] = mostly_left(rare)
    return left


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
        # Only missing values may have gone left.
        splits.low[numeric] = np.fmin(greatest, splits.low[numeric])
    return batch
