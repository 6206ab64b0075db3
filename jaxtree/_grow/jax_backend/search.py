"""One shard's search for cuts: bound the large nodes' bins, then sort what is left."""

from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float64, Int, Int32

from jaxtree._grow.criteria.formulas import Criterion
from jaxtree._grow.jax_backend.bounds import Bounds, bound_call
from jaxtree._grow.jax_backend.capacities import lanes_for
from jaxtree._grow.jax_backend.growth import ShardGrowth, facts_of
from jaxtree._grow.jax_backend.histograms import Histograms, count_page, plan_pages
from jaxtree._grow.jax_backend.open_bins import scan_open_bins
from jaxtree._grow.jax_backend.scan import NO_COLUMN, Scan, cuts_of, scan_runs, whole_runs
from jaxtree._grow.jax_backend.tiles import NO_RUNS
from jaxtree._grow.shared.backend import NO_SLOT, CutDetails, Cuts, Query
from jaxtree._grow.shared.records import join, select
from jaxtree._typing import Host


class Bounded(NamedTuple):
    """What the histograms of the large nodes tell."""

    bounds: Bounds
    # None where columns are drawn; and then those, among the shard's numeric ones.
    histograms: Histograms | None
    drawn: Int32[Host, "searched large"] | None


def bound_nodes(
    growth: ShardGrowth,
    query: Query,
    large: Int[Host, "large"],
    columns: Int[Host, "nodes drawn"] | None,
    parents: Histograms | None,
) -> Bounded | None:
    if growth.workspace is None or not len(large):
        return None
    histograms, results = Histograms([], np.full(len(query.size), NO_SLOT)), []
    plans = list(plan_pages(growth, query, large, parents))
    for page_number, plan in enumerate(plans):
        drawn = _drawn(growth, columns, plan.nodes)
        count_page(growth, query, plan, drawn)
        tables = select(facts_of(query), plan.nodes), drawn
        counts, page, bounds = growth.run(bound_call(growth, plan.parents, plan.sources, *tables))
        growth.workspace = growth.workspace._replace(counts=counts)
        first = page_number * growth.capacities.slots
        histograms.place[plan.nodes] = first + np.arange(len(plan.nodes))
        histograms.pages.append(page)
        results.append(bounds)
    fetched = zip(jax.device_get(results), plans, strict=True)
    bounds = join([select(one, slice(len(plan.nodes))) for one, plan in fetched])
    return Bounded(bounds, histograms if columns is None else None, _drawn(growth, columns, large))


def finish_search(
    growth: ShardGrowth,
    query: Query,
    is_large: Bool[Host, "nodes"],
    columns: Int[Host, "nodes drawn"] | None,
    bounded: Bounded | None,
    floor: Float64[Host, "large"],
    details: bool,
) -> Cuts:
    """`floor` is the least score that can matter to each large node, by all shards' edges."""
    shard, criterion = growth.shard, growth.problem.criterion
    scans = list(_scan_nodes(growth, query, np.flatnonzero(~is_large), columns, details))
    found = [no_cuts(criterion, details)]
    if bounded is not None:
        large, (_, ranges, edges) = np.flatnonzero(is_large), bounded.bounds
        node, place = np.nonzero((ranges.upper_bound >= floor).T)
        ranges = jax.tree.map(lambda table: table[..., place, node], ranges)
        binned = place if bounded.drawn is None else bounded.drawn[place, node]
        scans += scan_open_bins(growth, query, large[node], binned, ranges)

        at = place, node = np.nonzero(edges.score >= floor)
        binned = place if bounded.drawn is None else bounded.drawn[at]
        column = shard.numeric[binned] + shard.span.start
        low = shard.values_of(shard.grid.key[binned, edges.bin[at]])
        found.append(Cuts(large[node], column, edges.score[at], low, edges.missing_left[at], None))

    for scan, result in zip(scans, jax.device_get([scan.found for scan in scans]), strict=True):
        found.append(cuts_of(growth, scan.runs, result))
    cuts = join(found)
    return cuts if details else _contenders(criterion, query, cuts)


def no_cuts(criterion: Criterion, details: bool) -> Cuts:
    stats = np.zeros((criterion.layout.width, 0), criterion.layout.dtype)
    told = CutDetails(stats[0], stats, NO_RUNS) if details else None
    return Cuts(NO_RUNS, NO_RUNS, np.zeros(0), np.zeros(0), np.zeros(0, bool), told)


def lanes_of(growth: ShardGrowth, n_drawn: int | None) -> int:
    n_numeric = len(growth.shard.numeric)
    return lanes_for(min(n_drawn or n_numeric, n_numeric))


def _own_columns(
    growth: ShardGrowth, columns: Int[Host, "nodes drawn"] | None, nodes: Int[Host, "some"]
) -> Int[Host, "some _"]:
    """The shard's numeric columns that each node searches, followed by NO_COLUMN."""
    shard = growth.shard
    if columns is None:
        return np.broadcast_to(shard.numeric, (len(nodes), len(shard.numeric)))
    drawn = columns[nodes]
    is_own = shard.owns(drawn) & ~growth.problem.data.schema.categorical[drawn]
    own = np.where(is_own, drawn - shard.span.start, NO_COLUMN)
    return np.sort(own)[:, ::-1][:, : len(shard.numeric)]


def _drawn(
    growth: ShardGrowth, columns: Int[Host, "nodes drawn"] | None, nodes: Int[Host, "some"]
) -> Int32[Host, "searched some"] | None:
    """As `_own_columns`, but counting only the numeric ones."""
    if columns is None:
        return None
    own = _own_columns(growth, columns, nodes).T
    place = growth.shard.numeric.searchsorted(own)
    return np.where(own == NO_COLUMN, NO_COLUMN, place).astype(np.int32)


def _scan_nodes(
    growth: ShardGrowth,
    query: Query,
    nodes: Int[Host, "some"],
    columns: Int[Host, "nodes drawn"] | None,
    details: bool,
) -> Iterator[Scan]:
    """Whole nodes: several columns at a time, or one if a node is too long for that."""
    if not len(nodes) or not len(growth.shard.numeric):
        return
    many = lanes_of(growth, None if columns is None else columns.shape[1])
    is_long = query.size[nodes] > growth.capacities.sorting(many).size
    for lanes, chosen in ((many, nodes[~is_long]), (1, nodes[is_long])):
        own = _own_columns(growth, columns, chosen)
        own = np.pad(own, [(0, 0), (0, -own.shape[1] % lanes)], constant_values=NO_COLUMN)
        column, node = own.reshape(-1, lanes).T, chosen.repeat(own.shape[1] // lanes)
        column, node = select((column, node), column[0] != NO_COLUMN)
        runs = whole_runs(node, column, *select((query.start, query.size, query.total), node))
        yield from scan_runs(growth, growth.entries, runs, facts_of(query), details)


def _contenders(criterion: Criterion, query: Query, cuts: Cuts) -> Cuts:
    """The cuts that may win. Of a pair's scanned cut and its edge, the lower that ties stays."""
    best = np.full(len(query.size), -np.inf)
    np.maximum.at(best, cuts.node, cuts.score)
    cuts = select(cuts, cuts.score >= criterion.open_floor(best, query.tie_scale)[cuts.node])
    if query.siblings is None or not len(cuts.node):
        return cuts
    pair = cuts.node * (cuts.column.max() + 1) + cuts.column
    order = pair.argsort(kind="stable")
    twice = np.flatnonzero(np.diff(pair[order]) == 0)
    both = np.stack([order[twice], order[twice + 1]])
    lower, higher = np.where(cuts.low[both[0]] <= cuts.low[both[1]], both, both[::-1])
    score = np.maximum(cuts.score[lower], cuts.score[higher])
    ties = cuts.score[lower] >= criterion.tie_floor(score, query.tie_scale[cuts.node[lower]])
    cuts.score[lower] = score
    kept = np.ones(len(cuts.node), bool)
    kept[np.where(ties, higher, lower)] = False
    return select(cuts, kept)
