"""Each categorical column's split, from the tallies: two subsets, or a branch for each category."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Bool, Int, UInt64

from jaxtree._grow.categories.subsets import ItemRuns, Parting, best_subsets
from jaxtree._grow.criteria.constraints import large_enough, limited_score
from jaxtree._grow.criteria.formulas import Criterion
from jaxtree._grow.shared.backend import CategorySplits, CategoryTally, Pairs, Query
from jaxtree._grow.shared.draws import uniform
from jaxtree._grow.shared.problem import Problem
from jaxtree._grow.shared.records import join, select
from jaxtree._ragged import owners, pack_runs, starts
from jaxtree._typing import Host

# Statistics that are scored together: NumPy's temporaries then stay in the cache.
BATCH = 1 << 16


# Scores a branch for each category, given the statistics, the runs and which item is the missing.
Multiway = Callable[[Criterion, Host, ItemRuns, Host], CategorySplits]


def split_categories(
    problem: Problem,
    query: Query,
    pairs: Pairs,
    tally: CategoryTally,
    multiway: Multiway,
    draw_key: UInt64[Host, "pairs"] | None,
) -> CategorySplits:
    """With each pair's `draw_key`, the subsets are drawn at random instead of searched for."""
    criterion, options, schema = problem.criterion, problem.options, problem.data.schema
    edges = np.append(0, tally.length.cumsum())

    def split(group: slice) -> CategorySplits:
        listed, length = slice(edges[group.start], edges[group.stop]), tally.length[group]
        column, code, stats = pairs.column[group], tally.code[listed], tally.stats[:, listed]
        of_node = select((query.total, query.limits, query.tie_scale), pairs.node[group])
        runs = ItemRuns(length, *of_node)
        if options.multiway:
            missing = code == schema.n_categories[column].repeat(length)
            return multiway(criterion, stats, runs, missing)
        rare = criterion.layout.rows(stats) < problem.min_category_rows[column].repeat(length)
        item, stats, runs = pool_rare(stats, runs, rare)
        if draw_key is None:
            parting = best_subsets(criterion, stats, runs, problem.is_limited)
        else:
            parting = _random_subsets(criterion, stats, runs, draw_key[group])
        branch = two_branches(parting.left[item], length, is_drawn=draw_key is not None)
        return CategorySplits(parting.score, branch)

    groups = pack_runs(tally.length, BATCH // criterion.layout.width + 1)
    return join([split(group) for group in groups])


def two_branches(
    left: Bool[Host, "listed"], length: Int[Host, "pairs"], is_drawn: bool
) -> Int[Host, "listed"]:
    """Sides stay as they were drawn. After a search, the lowest code's side is the first."""
    first_side = True if is_drawn else left[starts(length)].repeat(length)
    return (left != first_side).astype(np.int64)


def branch_for_each(
    criterion: Criterion,
    stats: Int[Host, "stats listed"],
    runs: ItemRuns,
    missing: Bool[Host, "listed"],
) -> CategorySplits:
    """Missing is one more category, and every branch must meet the limits."""
    first, owner = starts(runs.length), owners(runs.length)
    score = np.add.reduceat(criterion.branch_score(stats, runs.total[:, owner]), first)
    large = large_enough(criterion.layout, stats, select(runs.limits, owner))
    allowed = np.logical_and.reduceat(large, first) & (runs.length > 1)
    return CategorySplits(np.where(allowed, score, -np.inf), np.arange(len(owner)) - first[owner])


def pool_rare(
    stats: Int[Host, "stats listed"], runs: ItemRuns, rare: Bool[Host, "listed"]
) -> tuple[Int[Host, "listed"], Int[Host, "stats items"], ItemRuns]:
    """Have each pair's rare categories join the first of them. Tells each category's item."""
    if not rare.any():
        return np.arange(len(rare)), stats, runs
    first, rare_or_end = starts(runs.length), np.flatnonzero(np.append(rare, True))
    first_rare = rare_or_end[rare_or_end.searchsorted(first)]
    has_pool = first_rare < first + runs.length
    leads = ~rare
    leads[first_rare[has_pool]] = True
    leaders = np.flatnonzero(leads)
    first_item, pool = leaders.searchsorted(first), leaders.searchsorted(first_rare)
    item = pool.repeat(runs.length)
    item[leaders] = np.arange(len(leaders))
    # A pool's leader takes on whatever the pair's items lack of its total.
    pooled = stats[:, leaders]
    lacking = runs.total - np.add.reduceat(pooled, first_item, 1, stats.dtype)
    pooled[:, pool[has_pool]] += lacking[:, has_pool]
    return item, pooled, runs._replace(length=np.diff(first_item, append=len(leaders)))


def drawn_sides(length: Int[Host, "pairs"], draw_key: UInt64[Host, "pairs"]) -> Bool[Host, "items"]:
    """The items that go left: each with even odds, but never none or all of several."""
    first, owner = starts(length), owners(length)
    value = uniform(draw_key[owner], 1 + np.arange(len(owner)) - first[owner])
    least, greatest = np.minimum.reduceat(value, first), np.maximum.reduceat(value, first)
    cut = np.clip(0.5, least, np.nextafter(greatest, least))
    return value <= cut[owner]


def _random_subsets(
    criterion: Criterion,
    stats: Int[Host, "stats items"],
    runs: ItemRuns,
    draw_key: UInt64[Host, "pairs"],
) -> Parting:
    goes_left = drawn_sides(runs.length, draw_key)
    left = np.add.reduceat(stats * goes_left, starts(runs.length), 1, stats.dtype)
    return Parting(limited_score(criterion, left, runs.total - left, runs.limits), goes_left)
