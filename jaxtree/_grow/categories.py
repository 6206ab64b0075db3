"""Each categorical column's best split, from the tallies: two subsets, or a branch for each."""

from typing import Annotated

import numpy as np

from jaxtree._grow.candidates import Candidates, Groupings, Query, split_entropy
from jaxtree._grow.criteria import C45, Criterion
from jaxtree._grow.cuts import Limits, large_enough
from jaxtree._grow.nodes import join, select
from jaxtree._grow.numerics import information, real
from jaxtree._grow.options import Options
from jaxtree._grow.subsets import Pairs, best_subsets
from jaxtree._grow.tallies import Tally, tally_categories
from jaxtree._grow.tiles import pack_runs
from jaxtree._grow.worker import Worker
from jaxtree._ragged import starts
from jaxtree._tree import BLEND, C45_EPSILON
from jaxtree._typing import Host

# Statistics that one task scores: NumPy's temporaries then stay in the cache.
TASK = 1 << 16


def search_categories(
    worker: Worker, criterion: Criterion, options: Options, query: Query, found: Candidates
) -> Groupings:
    """Write the categorical columns' scores into `found`, and return their branches."""
    tally = tally_categories(worker, criterion.layout, query)
    first = np.flatnonzero(np.diff(tally.column, prepend=-1) | np.diff(tally.node, prepend=-1))
    ends = np.append(first, len(tally.node))

    def task(group: slice) -> Groupings:
        own: Tally = select(tally, slice(ends[group.start], ends[group.stop]))
        at = tally.column[first[group]], tally.node[first[group]]
        part = select(query, at[1])
        limits = Limits(part.limits.min_rows, part.limits.min_weight, unit=part.limits.unit)
        length = np.diff(ends[group.start : group.stop + 1])
        pairs = Pairs(length, part.total, limits, part.tie_scale)
        if options.multiway:
            missing = own.code == worker.n_categories[own.column]
            found.score[at], branch = _multiway(criterion, own.stats, pairs, missing)
        else:
            rare = criterion.layout.rows(own.stats) < options.min_samples_category
            found.score[at], branch = _two_way(criterion, own.stats, pairs, rare)
        if found.split_entropy is not None:
            found.split_entropy[at] = _split_entropy(criterion, own.stats, pairs, branch, options)
        return Groupings(own.node, own.column, own.code, branch)

    return join(worker.ops.map(task, pack_runs(np.diff(ends), TASK // criterion.layout.width + 1)))


def _two_way(
    criterion: Criterion, stats: Host, pairs: Pairs, rare: Annotated[Host, "listed"]
) -> tuple[Annotated[Host, "pairs"], Annotated[Host, "listed"]]:
    """The lowest code goes left."""
    first, item = starts(pairs.length), np.arange(len(rare))
    pooled = pairs
    if rare.any():
        # The rare categories join the first of them.
        host = np.minimum.reduceat(np.where(rare, item, len(rare)), first)
        pool = np.add.reduceat(stats * rare, first, 1, stats.dtype)[:, host < len(rare)]
        leader = np.where(rare, host.repeat(pairs.length), item)
        kept = leader == item
        item = (kept.cumsum() - 1)[leader]
        stats = stats.compress(kept, 1)
        stats[:, item[host[host < len(rare)]]] = pool
        pooled = pairs._replace(length=np.add.reduceat(kept, first))
    score, left = best_subsets(criterion, stats, pooled)
    left = left[item]
    return score, (left != left[first].repeat(pairs.length)).astype(np.int64)


def _multiway(
    criterion: Criterion, stats: Host, pairs: Pairs, missing: Annotated[Host, "listed"]
) -> tuple[Annotated[Host, "pairs"], Annotated[Host, "listed"]]:
    layout, length, first = criterion.layout, pairs.length, starts(pairs.length)
    owner = np.arange(len(length)).repeat(length)
    branch, limits = np.arange(len(owner)) - first[owner], select(pairs.limits, owner)
    parts = criterion.branch_score(stats, pairs.total[:, owner])
    if isinstance(criterion, C45):
        assert limits.unit is not None
        known = np.add.reduceat(stats * ~missing, first, 1, stats.dtype)
        score = criterion.entropy(known) + np.add.reduceat(np.where(missing, 0, parts), first)
        large = (limits.min_weight - layout.weight(stats) < C45_EPSILON * limits.unit) & ~missing
        allowed = np.add.reduceat(large, first) >= 2
        branch[missing] = BLEND
    else:
        score = np.add.reduceat(parts, first)
        allowed = np.logical_and.reduceat(large_enough(layout, stats, limits), first) & (length > 1)
    return np.where(allowed, score, -np.inf), branch


def _split_entropy(
    criterion: Criterion, stats: Host, pairs: Pairs, branch: Host, options: Options
) -> Annotated[Host, "pairs"]:
    weight, total = criterion.layout.weight(stats), criterion.layout.weight(pairs.total)
    first = starts(pairs.length)
    if not options.multiway:
        return split_entropy(total, np.add.reduceat(weight * branch, first))
    rest = total.repeat(pairs.length) - weight
    return np.add.reduceat(information(real(weight), real(rest)), first)
