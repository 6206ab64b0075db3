"""Finding each node's best split: histograms, edges and bounds, open bins, small nodes."""

from typing import Annotated, NamedTuple

import jax
import numpy as np

from jaxtree._grow.candidates import NO_GROUPINGS, Candidates, Groupings, Query, no_candidates
from jaxtree._grow.categories import search_categories
from jaxtree._grow.choice import choose_columns
from jaxtree._grow.cuts import Limits
from jaxtree._grow.draws import column_order, first_drawn
from jaxtree._grow.edges import OpenBins, open_floor, score_edges
from jaxtree._grow.histograms import Histograms, count_histograms, plan_histograms
from jaxtree._grow.nodes import Nodes, assign, join, select
from jaxtree._grow.open_bins import search_open_bins
from jaxtree._grow.problem import Problem
from jaxtree._grow.team import Team
from jaxtree._grow.whole_nodes import scan_nodes
from jaxtree._grow.worker import Worker
from jaxtree._typing import Host

# A weight this close below `min_weight_fraction_leaf`, relatively, meets it: sums round.
WEIGHT_SLACK = 2.0**-44
# Once this share of its bins is open, sorting the whole node is quicker than picking rows.
CROWDED = 1 / 4


class Splits(NamedTuple):
    column: Annotated[Host, "nodes"]
    key: Annotated[Host, "nodes"]
    missing_left: Annotated[Host, "nodes"]


class Search(NamedTuple):
    """A worker's findings so far."""

    found: Candidates
    groupings: Groupings
    histograms: Histograms
    incumbent: Annotated[Host, "nodes"]
    open_bins: OpenBins | None


def make_query(problem: Problem, nodes: Nodes, root_weight: float) -> Query:
    options, frame, ones = problem.options, nodes.framing.frame, np.ones(len(nodes.size))
    weight = problem.layout.weight(nodes.total).astype(np.float64)
    unit, limits = weight / nodes.summary.weight, Limits()
    if options.criterion == "c45":
        limits = Limits(min_weight=options.min_samples_leaf * unit, unit=unit)
    elif options.min_samples_leaf > 1:
        limits = Limits(min_rows=(options.min_samples_leaf * ones).astype(np.int32))
    if options.min_weight_fraction_leaf > 0:
        least = options.min_weight_fraction_leaf * root_weight * (1 - WEIGHT_SLACK)
        limits = limits._replace(min_weight=least * unit)
    if nodes.bounds is not None:
        bounds = nodes.bounds
        if frame.scale is not None:
            bounds = (np.ldexp(bounds, problem.y_shift) - frame.centre) * frame.scale
        limits = limits._replace(lower=bounds[0], upper=bounds[1])
    tie_scale = problem.criterion.tie_scale(weight, ones if frame.span is None else frame.span)
    return Query(nodes.start, nodes.size, nodes.total, frame, limits, tie_scale)


def find_splits(
    team: Team, problem: Problem, nodes: Nodes, query: Query, parents: list[Histograms] | None
) -> tuple[Splits, Groupings, list[Histograms]]:
    """Each node's split, and per worker the nodes' histograms, if the nodes are large."""
    n_columns, count = len(problem.data.schema.columns), problem.options.max_features
    wanted, order = np.ones((n_columns, len(nodes.size)), bool), None
    if count is not None and nodes.path is not None:
        order = column_order(nodes.path, n_columns)
        wanted = first_drawn(order, count)
    found, groupings, histograms = find_candidates(team, problem, nodes, query, wanted, parents)
    score = found.score
    found = found._replace(score=np.where(wanted, score, -np.inf))

    barren = np.flatnonzero(found.score.max(0) == -np.inf)
    if order is not None and len(barren):
        # Draw on, up to the first column that can split.
        redrawn = select((nodes._replace(kin=None), query, wanted), barren)
        again = find_candidates(team, problem, *redrawn)[0]
        lots = np.where(again.score > -np.inf, order[:, barren], np.iinfo(np.uint64).max)
        again.score[lots > lots.min(0)] = -np.inf
        assign(found, barren, again)

    column = choose_columns(problem, query, found)
    at = column, np.arange(len(column))
    groupings = select(groupings, groupings.column == column[groupings.node])
    return Splits(column, found.key[at], found.missing_left[at]), groupings, histograms


def find_candidates(
    team: Team,
    problem: Problem,
    nodes: Nodes,
    query: Query,
    wanted: Annotated[Host, "columns nodes"],
    parents: list[Histograms] | None = None,
) -> tuple[Candidates, Groupings, list[Histograms]]:
    """Large nodes, which have `kin`, go through histograms and look only at `wanted` columns."""
    criterion, options, n_nodes = problem.criterion, problem.options, len(nodes.size)
    plan = None if nodes.kin is None else plan_histograms(nodes.start, nodes.size, nodes.kin)

    def directions(worker: Worker) -> Host | None:
        monotonic = options.monotonic
        return None if monotonic is None else np.array(monotonic[worker.span], np.int8)

    def bound(worker: Worker, parent: Histograms | None) -> Search:
        found, groupings = no_candidates(criterion, worker.n_columns, n_nodes), NO_GROUPINGS
        if worker.categorical.any():
            groupings = search_categories(worker, criterion, options, query, found)
        own = wanted[worker.span]
        incumbent = np.max(found.score, 0, initial=-np.inf, where=own)
        if plan is None or not worker.blocks:
            return Search(found, groupings, [], incumbent, None)
        histograms = count_histograms(worker, criterion.layout, plan, query.frame, parent)
        edge, bins = score_edges(worker, criterion, query, histograms, own, directions(worker))
        return Search(found, groupings, histograms, np.maximum(incumbent, edge), bins)

    def refine(worker: Worker, search: Search) -> tuple[Candidates, Groupings]:
        whole = np.ones(n_nodes, bool)
        if search.open_bins is not None:
            bins = search.open_bins
            bins = select(bins, bins.reach >= floor[bins.node])
            n_bins = worker.n_bins * (~worker.categorical).sum()
            whole = np.bincount(bins.node, minlength=n_nodes) > CROWDED * n_bins
            bins = select(bins, ~whole[bins.node])
            search_open_bins(worker, criterion, query, bins, directions(worker), search.found)
        which = np.flatnonzero(whole)
        scan_nodes(worker, criterion, query, which, directions(worker), search.found)
        column = search.groupings.column + worker.span.start
        return search.found, search.groupings._replace(column=column)

    searches = team.each(bound, parents or [None] * len(team.workers))
    if plan is not None:
        incumbent = np.max(team.gather([search.incumbent for search in searches]), 0)
        floor = open_floor(criterion, incumbent, query.tie_scale)
    tables, groupings = zip(*team.gather(team.each(refine, searches)), strict=True)
    found = jax.tree.map(lambda *blocks: np.concatenate(blocks), *tables)
    return found, join(groupings), [search.histograms for search in searches]
