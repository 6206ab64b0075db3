"""Scoring all bin edges, and finding the bins that could hold a better cut: the *open* ones.

So that the results have a fixed shape, each column reports two ranges of bins that cover its open
ones. The gap between them is the one that holds the middle row, so a wide gap is never sorted.
"""

from functools import partial
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Bool, Float64, Int, Int8, Int32

from jaxtree._grow.criteria.constraints import bin_bounds, cut_scores
from jaxtree._grow.jax_backend.capacities import with_row_count
from jaxtree._grow.jax_backend.growth import NodeFacts, Scoring, ShardGrowth, no_facts
from jaxtree._grow.jax_backend.histograms import Page, Sources, finished_page
from jaxtree._grow.jax_backend.programs import Call, call
from jaxtree._grow.jax_backend.tiles import take
from jaxtree._grow.shared.records import pad
from jaxtree._typing import Host


class OpenRanges(NamedTuple):
    """Of the bins with several values."""

    # The highest bound; minus infinity if none of them is open.
    upper_bound: Float64[Any, "*pairs"]
    # The first bin and the stop of the lower range, then of the upper one, which may be empty.
    bins: Int32[Any, "4 *pairs"]
    # What the bins before each of those add up to, the missing rows included; and these alone.
    before: Int[Any, "stats 4 *pairs"]
    missing: Int[Any, "stats *pairs"]


class Edges(NamedTuple):
    """The best cut after a bin of one value, which needs no rows."""

    score: Float64[Any, "*pairs"]
    bin: Int32[Any, "*pairs"]
    missing_left: Bool[Any, "*pairs"]


class Bounds(NamedTuple):
    """A pair is a searched column and a slot."""

    # The best edge of each node.
    incumbent: Float64[Any, "slots"]
    ranges: OpenRanges
    edges: Edges


def bound_call(
    growth: ShardGrowth,
    parents: tuple[Page, Page] | None,
    sources: Sources,
    facts: NodeFacts,
    drawn: Int32[Host, "searched nodes"] | None,
) -> Call:
    assert growth.workspace is not None
    shard, tables = growth.shard, pad((facts, drawn), growth.capacities.slots)
    arrays = growth.workspace.counts, parents, sources, shard.cells.mixed, *tables
    return call(bound, *arrays, growth.directions(shard.numeric), scoring=growth.scoring)


def bounding_call(growth: ShardGrowth) -> Call:
    assert growth.workspace is not None
    page, slot = growth.workspace.blank_page, np.zeros(growth.capacities.slots, np.int32)
    sources = Sources(slot, slot > 0, slot)  # type: ignore[arg-type]
    parents, facts = None if page is None else (page, page), no_facts(growth.problem.criterion)
    return bound_call(growth, parents, sources, facts, growth.no_draws())


@partial(jax.jit, static_argnames="scoring", donate_argnames="counts")
def bound(
    counts: Int[Array, "copies slots searched bins stats"],
    parents: tuple[Page, Page] | None,
    sources: Sources,
    mixed: Int32[Array, "numeric bins"],
    facts: NodeFacts,
    drawn: Int32[Array, "searched slots"] | None,
    direction: Int8[Array, "numeric"] | None,
    *,
    scoring: Scoring,
) -> tuple[Int[Array, "copies slots searched bins stats"], Page | None, Bounds]:
    """Fresh counts, the page of histograms, and what it tells. A drawn column of -1 is none."""
    criterion, page = scoring.criterion, finished_page(counts, parents, sources)
    running = jnp.moveaxis(lax.optimization_barrier(page), 1, 0)
    facts = jax.tree.map(lambda table: table[..., None, None], facts)
    if drawn is not None:
        chex.assert_shape(drawn, (counts.shape[2], counts.shape[1]))
        mixed, direction = jax.tree.map(lambda table: take(table, drawn.T), (mixed, direction))
    scores = _score_bins(scoring, running, facts, direction)
    if drawn is not None:
        scores = [jnp.where(drawn.T[..., None] >= 0, x, -jnp.inf) for x in scores]
    edge, to_right, upper = lax.optimization_barrier(scores)

    incumbent = edge.max((1, 2), keepdims=True)
    is_open = (mixed != 0) & (upper >= criterion.open_floor(incumbent, facts.tie_scale))
    rows = with_row_count(criterion.layout).rows(running)
    ranges = _cover(is_open, rows)
    ends = jnp.concatenate([ranges - 1, jnp.zeros_like(ranges[..., :1])], -1)
    sums = jnp.moveaxis(jnp.take_along_axis(running, ends[None], -1, mode="clip"), -1, 1)
    highest = jnp.where(is_open, upper, -jnp.inf).max(-1)
    opened = OpenRanges(highest, jnp.moveaxis(ranges, -1, 0), sums[:, :4], sums[:, 4])

    single = jnp.where(mixed == 0, edge, -jnp.inf)
    best = single.max(-1, keepdims=True)
    floor = criterion.tie_floor(best, facts.tie_scale)
    winner = _first(single >= floor)
    missing_left = jnp.take_along_axis(to_right, winner, -1, mode="clip") < floor
    edges = Edges(best[..., 0], winner[..., 0], missing_left[..., 0])
    by_column = jax.tree.map(lambda array: array.swapaxes(-1, -2), (opened, edges))
    kept = page if drawn is None else None
    return jnp.zeros_like(counts), kept, Bounds(incumbent.ravel(), *by_column)


def _score_bins(
    scoring: Scoring,
    running: Int[Array, "stats slots searched bins"],
    facts: NodeFacts,
    direction: Int8[Array, "*slots searched"] | None,
) -> list[Float64[Array, "slots searched bins"]]:
    """Each upper edge's score, that with the missing rows on the right, and the bin's bound."""
    (criterion, rules, has_missing), total, limits = scoring, facts.total, facts.limits
    layout, running = criterion.layout, running[: criterion.layout.width]
    # The missing values' bin stays in as an empty one, since whole rows vectorise best.
    before = jnp.concatenate([running[..., :1], running[..., :-1]], -1)
    missing = running[..., :1] if has_missing else None
    left, through = (side if missing is None else side - missing for side in (before, running))
    direction = None if direction is None else direction[..., None]
    edge, to_right = cut_scores(criterion, rules, through, total, missing, limits, direction)
    inside = bin_bounds(criterion, left, through, total, missing, limits, facts.scale.span)
    used = layout.weight(through) > layout.weight(left)
    return [jnp.where(used, x, -jnp.inf) for x in (edge, to_right, jnp.maximum(edge, inside))]


def _cover(
    is_open: Bool[Array, "*pairs bins"], rows: Int[Array, "*pairs bins"]
) -> Int32[Array, "*pairs 4"]:
    """The two ranges, from the cumulative `rows`."""
    first, stop = _first(is_open), _stop(is_open)
    ends = jnp.take_along_axis(rows, jnp.concatenate([first, stop], -1) - 1, -1, mode="clip")
    middle = ends[..., :1] + (ends[..., 1:] - ends[..., :1]) // 2
    bins = jnp.arange(is_open.shape[-1], dtype=jnp.int32)
    is_lower = (rows <= middle) | (bins == first)
    resumes = jnp.minimum(_first(is_open & ~is_lower), stop)
    return jnp.concatenate([first, _stop(is_open & is_lower), resumes, stop], -1)


def _first(mask: Bool[Array, "*pairs bins"]) -> Int32[Array, "*pairs 1"]:
    bins = jnp.arange(mask.shape[-1], dtype=jnp.int32)
    return jnp.where(mask, bins, len(bins)).min(-1, keepdims=True)


def _stop(mask: Bool[Array, "*pairs bins"]) -> Int32[Array, "*pairs 1"]:
    bins = jnp.arange(mask.shape[-1], dtype=jnp.int32)
    return jnp.where(mask, bins + 1, 0).max(-1, keepdims=True)
