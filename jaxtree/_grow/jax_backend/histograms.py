"""Histograms of large nodes: count the smaller sibling, and subtract for the larger.

A step's histograms are kept in *pages* of a fixed number of slots. A page's parents lie in at most
two pages of the step before. Where columns are drawn, a node has histograms of its own few alone,
and they are all counted: its parent drew others.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Int, Int32, UInt8

from jaxtree._grow.criteria.formulas import Criterion
from jaxtree._grow.criteria.scales import FixedPointScale
from jaxtree._grow.jax_backend.capacities import with_row_count
from jaxtree._grow.jax_backend.entries import Entries, Targets, add_to, amounts_of
from jaxtree._grow.jax_backend.growth import ShardGrowth, no_facts
from jaxtree._grow.jax_backend.programs import Call, call
from jaxtree._grow.jax_backend.tiles import (
    NO_RUNS,
    Pieces,
    Tile,
    cut_tiles,
    no_pieces,
    take,
    take_cells,
)
from jaxtree._grow.shared.backend import NO_SLOT, Query
from jaxtree._grow.shared.records import pad, select
from jaxtree._typing import Host

# Cumulative over the bins, so a bin's item is everything left of its upper edge.
Page = Int[Array, "slots stats searched bins"]


class Histograms(NamedTuple):
    """What a search leaves for the children of its nodes."""

    pages: list[Page]
    # Each node's page times the slots of a page, plus its slot; NO_SLOT for a small node.
    place: Int[Host, "nodes"]


class Sources(NamedTuple):
    """Where each node of a page gets its histograms."""

    # The slot that was counted for it, and whether that holds its sibling.
    counted: Int32[Array, "slots"]
    subtracts: Bool[Array, "slots"]
    # The parent's slot in the two pages of parents, end to end.
    parent: Int32[Array, "slots"]


class PagePlan(NamedTuple):
    # Places in the query.
    nodes: Int[Host, "nodes"]
    sources: Sources
    parents: tuple[Page, Page] | None
    # The stretches to count, and their slots.
    start: Int[Host, "counted"]
    size: Int[Host, "counted"]
    slot: Int[Host, "counted"]


def plan_pages(
    growth: ShardGrowth, query: Query, large: Int[Host, "large"], parents: Histograms | None
) -> Iterator[PagePlan]:
    assert query.siblings is not None and growth.workspace is not None
    slots, siblings = growth.capacities.slots, select(query.siblings, large)
    parent = np.full(len(large), NO_SLOT)
    if parents is not None:
        parent = np.where(siblings.subtracts, parents.place[query.parent_slot[large]], NO_SLOT)
    first = 0
    while first < len(large):
        ahead = parent[first : first + slots]
        pages = np.flatnonzero(np.bincount(ahead[ahead != NO_SLOT] // slots))[:2]
        reachable = ahead < (pages.max(initial=0) + 1) * slots
        own = slice(first, first + int(np.logical_and.accumulate(reachable).sum()))
        held = [parents.pages[page] for page in pages] if parents else []
        blank = growth.workspace.blank_page
        two: Any = None if blank is None else (*held, blank, blank)[:2]
        nodes, subtracts = large[own], parent[own] != NO_SLOT
        start = np.where(subtracts, siblings.start[own], query.start[nodes])
        size = np.where(subtracts, siblings.size[own], query.size[nodes])
        # A sibling that is in the page too is counted once.
        _, slot, source = np.unique(start, return_index=True, return_inverse=True)
        among_two = pages.searchsorted(parent[own] // slots) * slots + parent[own] % slots
        tables = slot[source].astype(np.int32), subtracts, among_two.astype(np.int32)
        sources = Sources(*pad(tables, slots))  # type: ignore[arg-type]
        yield PagePlan(nodes, sources, two, start[slot], size[slot], slot)
        first = own.stop


def count_page(
    growth: ShardGrowth, query: Query, plan: PagePlan, drawn: Int32[Host, "searched nodes"] | None
) -> None:
    """Add the page's stretches to the workspace's counts."""
    scale, drawn = select(query.scale, plan.nodes[plan.slot]), select(drawn, plan.slot)
    for pieces in cut_tiles(growth.capacities.counting, plan.start, plan.size):
        assert growth.workspace is not None
        counts = growth.run(_count_call(growth, pieces, plan.slot, drawn, scale))
        growth.workspace = growth.workspace._replace(counts=counts)


def counting_call(growth: ShardGrowth) -> Call:
    scale = no_facts(growth.problem.criterion).scale
    pieces = no_pieces(growth.capacities.counting)
    return _count_call(growth, pieces, NO_RUNS, growth.no_draws(), scale)


@partial(jax.jit, static_argnames="criterion", donate_argnames="counts")
def count(
    counts: Int[Array, "copies slots searched bins stats"],
    bins: UInt8[Array, "rows numeric"],
    targets: Targets,
    entries: Entries,
    tile: Tile,
    slot: Int32[Array, "runs"],
    drawn: Int32[Array, "searched runs"] | None,
    scale: FixedPointScale,
    *,
    criterion: Criterion,
) -> Int[Array, "copies slots searched bins stats"]:
    (copies, slots, columns, n_bins, width), picked = counts.shape, entries.at(tile.position)
    if drawn is None:
        found = take(bins, picked.row)
    else:
        found = take_cells(bins, picked.row[..., None], jnp.moveaxis(tile.by_block(drawn), 0, -1))
    chex.assert_axis_dimension(found, -1, columns)
    amounts = amounts_of(criterion, *targets.of(picked), tile.by_block(scale))
    copy = jnp.arange(tile.block, dtype=jnp.int32) % copies
    histogram = jnp.where(tile.valid, copy * slots + tile.by_block(slot), copies * slots)
    column = histogram[..., None] * columns + jnp.arange(columns, dtype=jnp.int32)
    cell = column * n_bins + found
    by_cell = jax.tree.map(lambda array: array[..., None], amounts)
    return add_to(criterion.layout, counts.reshape(-1, width), cell, by_cell).reshape(counts.shape)


def finished_page(
    counts: Int[Array, "copies slots searched bins stats"],
    parents: tuple[Page, Page] | None,
    sources: Sources,
) -> Page:
    """For kernels: the page that the counts and the parents give."""
    slots, dtype = counts.shape[1], counts.dtype
    counted = jnp.moveaxis(take(counts.sum(0, dtype=dtype), sources.counted), -1, 1)
    running = counted.cumsum(-1, dtype=dtype)
    if parents is None:
        return running
    chex.assert_equal_shape(parents)
    in_first, subtracts = (
        x[:, None, None, None] for x in (sources.parent < slots, sources.subtracts)
    )
    first, second = (take(page, sources.parent % slots) for page in parents)
    parent = jnp.where(in_first, first, second)
    return jnp.where(subtracts, parent - running, running)


def _count_call(
    growth: ShardGrowth,
    pieces: Pieces,
    slot: Int[Host, "counted"],
    drawn: Int32[Host, "searched counted"] | None,
    scale: FixedPointScale,
) -> Call:
    assert growth.workspace is not None
    criterion = growth.problem.criterion
    state = growth.workspace.counts, growth.shard.cells.bins, growth.targets, growth.entries
    tables = pieces.table((slot.astype(np.int32), drawn, scale))
    counting = type(criterion)(with_row_count(criterion.layout))
    return call(count, *state, pieces.tile, *tables, criterion=counting)
