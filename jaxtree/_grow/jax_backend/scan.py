"""The sorted scan: sort each run by a column, score every cut, and keep the first best.

A run is a whole node, or its entries in a column's open bins. Small nodes take several columns
side by side, as *lanes*.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Bool, Float64, Int, Int8, Int32, Int64

from jaxtree._grow.criteria.constraints import cut_scores
from jaxtree._grow.criteria.statistics import Layout
from jaxtree._grow.jax_backend.capacities import USUAL_WIDTH, TileShape, power_of_two_up_to
from jaxtree._grow.jax_backend.entries import Entries, Targets, add_up, amounts_of, as_vectors
from jaxtree._grow.jax_backend.growth import NodeFacts, Scoring, ShardGrowth, no_facts
from jaxtree._grow.jax_backend.programs import Call, call
from jaxtree._grow.jax_backend.sorting import sort_runs
from jaxtree._grow.jax_backend.tiles import (
    NO_RUNS,
    Pieces,
    Tile,
    by_block,
    cut_tiles,
    no_pieces,
    take_cells,
)
from jaxtree._grow.shared.backend import CutDetails, Cuts
from jaxtree._grow.shared.records import pad, select
from jaxtree._kernels.keys import floats_of, missing_key, to_keys
from jaxtree._typing import Host

NO_COLUMN = -1


class Runs(NamedTuple):
    """Runs to scan."""

    # A place in the query, and the shard's column for each lane, or NO_COLUMN.
    node: Int[Host, "runs"]
    column: Int[Host, "lanes runs"]
    start: Int[Host, "runs"]
    length: Int[Host, "runs"]
    # What the run's entries add up to, and the node's other rows that lie left of them all.
    inside: Int[Host, "stats runs"]
    left: Int[Host, "stats runs"]
    # The node's rows that lie between the run's lowest `n_lower` entries and the rest.
    skipped: Int[Host, "stats runs"]
    n_lower: Int[Host, "runs"]
    # The node's missing rows, unless the run holds them.
    missing: Int[Host, "stats runs"]


class Offsets(NamedTuple):
    """What turns the running sum over a whole tile into the statistics left of a cut."""

    lower: Int[Any, "stats runs"]
    upper: Int[Any, "stats runs"]
    n_lower: Int32[Any, "runs"]


class Scanned(NamedTuple):
    """For each lane and run: the highest score, and the first cut that ties with it."""

    # As a key, or with details the cut's own.
    score: Int64[Any, "lanes runs"]
    key: Int[Any, "lanes runs"]
    missing_left: Bool[Any, "lanes runs"]
    details: CutDetails | None


class Scan(NamedTuple):
    """A tile's runs, and their results, which may still be on the device."""

    runs: Runs
    found: Scanned


def whole_runs(
    node: Int[Host, "runs"],
    column: Int[Host, "lanes runs"],
    start: Int[Host, "runs"],
    size: Int[Host, "runs"],
    total: Int[Host, "stats runs"],
) -> Runs:
    none = np.zeros_like(total)
    return Runs(node, column, start, size, total, none, none, size, none)


def scan_runs(
    growth: ShardGrowth, entries: Entries, runs: Runs, facts: NodeFacts, details: bool
) -> Iterator[Scan]:
    """Runs of one lane may be of any length."""
    capacities, lanes = growth.capacities, len(runs.column)
    while len(runs.node):
        shape = capacities.sorting(lanes)
        if lanes == 1:
            shape = capacities.sorting_one(int(runs.length.max()))
        # A tile for long runs takes the others along only where they add no tile.
        usual = capacities.sorting_one().size if lanes == 1 else shape.size
        is_now = runs.length > (usual if usual < shape.size < runs.length.sum() else 0)
        now, runs = select(runs, is_now), select(runs, ~is_now)
        for pieces in cut_tiles(shape, now.start, now.length, whole=True):
            own = select(now, pieces.runs)
            planned = _scan_call(growth, entries, pieces, own, select(facts, own.node), details)
            yield Scan(own, growth.run(planned))


def cuts_of(growth: ShardGrowth, runs: Runs, found: Scanned) -> Cuts:
    """The allowed cuts among fetched results, by the table's columns."""
    found, shard = select(found, slice(len(runs.node))), growth.shard
    score = floats_of(found.score)
    at = lane, run = np.nonzero((runs.column != NO_COLUMN) & (score > -np.inf))
    details = jax.tree.map(lambda table: table[..., lane, run], found.details)
    if details is not None:
        details = details._replace(missing=_with_spread(growth.problem.layout, details.missing))
    column, low = runs.column[at] + shard.span.start, shard.values_of(found.key[at])
    return Cuts(runs.node[run], column, score[at], low, found.missing_left[at], details)


def scanning_call(growth: ShardGrowth, shape: TileShape, lanes: int, details: bool) -> Call:
    facts = no_facts(growth.problem.criterion)
    runs = whole_runs(NO_RUNS, np.zeros((lanes, 0), np.int64), NO_RUNS, NO_RUNS, facts.total)
    return _scan_call(growth, growth.entries, no_pieces(shape), runs, facts, details)


@partial(jax.jit, static_argnames=("scoring", "details", "chunks"))
def scan(
    keys: Int[Array, "rows columns"],
    targets: Targets,
    entries: Entries,
    tile: Tile,
    column: Int32[Array, "lanes runs"],
    direction: Int8[Array, "lanes runs"] | None,
    exact: Bool[Array, "lanes runs"] | None,
    offsets: Offsets,
    missing: Int[Array, "stats runs"],
    facts: NodeFacts,
    *,
    scoring: Scoring,
    details: bool,
    chunks: int,
) -> Scanned:
    """No statistic here is the spread, which no score reads."""
    chex.assert_equal_shape([facts.total, missing, offsets.lower, offsets.upper])
    criterion, valid, picked = scoring.criterion, tile.valid, entries.at(tile.position)
    cells = take_cells(keys, picked.row, tile.by_block(column))
    cells = jnp.where(valid, cells, missing_key(keys))
    missing = jnp.broadcast_to(missing[:, None], (len(missing), *column.shape))
    if scoring.has_missing:
        amounts = amounts_of(criterion, *targets.of(picked), tile.by_block(facts.scale), False)
        missing += add_up(criterion.layout, tile, amounts, valid & (cells == missing_key(keys)))

    ordered, source = sort_runs(tile, cells)
    picked = jax.tree.map(jnp.ravel, picked).at(source)
    tables = _Tables(offsets, missing if scoring.has_missing else None, facts, direction)
    may_cut = _may_cut(scoring, tile, ordered, exact)
    items = _Items(tile.run[:, None], tile.offset, valid, picked, may_cut)
    scores = _in_chunks(partial(_score_chunk, scoring, targets, tables), items, chunks)
    score, to_right, left_weight = scores

    best = floats_of(-tile.reduce("min", -to_keys(score)))
    floor = criterion.tie_floor(best, facts.tie_scale)
    place = jnp.arange(valid.size, dtype=jnp.int32).reshape(valid.shape)
    winner = tile.reduce("min", jnp.where(score >= tile.by_block(floor), place, valid.size))

    def at_winner(values: Array) -> Array:
        return jnp.take_along_axis(values.reshape(len(values), -1), winner, 1, mode="clip")

    missing_left = at_winner(to_right) < floor
    if not details:
        return Scanned(to_keys(best), at_winner(ordered), missing_left, None)
    n_cuts = tile.reduce("sum", (score > -jnp.inf).astype(jnp.int32))
    own = to_keys(jnp.where(n_cuts > 0, at_winner(score), -jnp.inf))
    told: Any = at_winner(left_weight), missing, n_cuts
    return Scanned(own, at_winner(ordered), missing_left, CutDetails(*told))


class _Tables(NamedTuple):
    offsets: Offsets
    missing: Int[Array, "stats lanes runs"] | None
    facts: NodeFacts
    direction: Int8[Array, "lanes runs"] | None


class _Items(NamedTuple):
    """In sorted order."""

    run: Int32[Array, "blocks 1"]
    offset: Int32[Array, "blocks block"]
    valid: Bool[Array, "blocks block"]
    picked: Entries
    may_cut: Bool[Array, "lanes blocks block"]


def _may_cut(
    scoring: Scoring,
    tile: Tile,
    ordered: Int[Array, "lanes blocks block"],
    exact: Bool[Array, "lanes runs"] | None,
) -> Bool[Array, "lanes blocks block"]:
    following = jnp.roll(ordered.reshape(len(ordered), -1), -1, 1).reshape(ordered.shape)
    ends_run = tile.offset == tile.by_block(tile.length) - 1
    differ = ((ordered != following) | ends_run) & (ordered != missing_key(ordered))
    if not scoring.rules.min_gap:
        return differ
    low, high = (floats_of(keys).astype(jnp.float64) for keys in (ordered, following))
    apart = low + scoring.rules.min_gap < high
    # Keys, unlike floats, keep subnormal values apart.
    return apart if exact is None else jnp.where(tile.by_block(exact), differ, apart)


def _score_chunk(
    scoring: Scoring, targets: Targets, tables: _Tables, earlier: Array | None, items: _Items
) -> tuple[Array, tuple[Float64[Array, "lanes blocks block"], Array, Array]]:
    """`earlier` is the running sum over the chunks before."""
    (criterion, rules, _), layout = scoring, scoring.criterion.layout
    offsets, missing, facts, direction = by_block(tables, items.run[:, 0])
    amounts = amounts_of(criterion, *targets.of(items.picked), facts.scale, with_spread=False)
    vectors = jnp.where(items.valid, as_vectors(layout, amounts), 0)
    running = vectors.reshape(*vectors.shape[:2], -1).cumsum(-1, dtype=layout.dtype)
    if earlier is not None:
        running += earlier
    offset = jnp.where(items.offset < offsets.n_lower, offsets.lower, offsets.upper)
    left = running.reshape(vectors.shape) + offset[:, None]
    total, limits = facts.total[:, None], facts.limits
    score, to_right = cut_scores(criterion, rules, left, total, missing, limits, direction)
    score = lax.optimization_barrier(jnp.where(items.may_cut, score, -jnp.inf))
    return running[..., -1:], (score, to_right, layout.weight(left))


def _in_chunks(step: Any, items: _Items, chunks: int) -> Any:
    """Statistics by cell exist for one chunk of blocks at a time, since they may be wide."""
    if chunks == 1:
        return step(None, items)[1]

    def split(array: Array) -> Array:
        return jnp.moveaxis(array.reshape(*array.shape[:-2], chunks, -1, array.shape[-1]), -3, 0)

    def join(array: Array) -> Array:
        return jnp.moveaxis(array, 0, 1).reshape(items.may_cut.shape)

    chunked = jax.tree.map(split, items)
    shape = jax.eval_shape(step, None, jax.tree.map(lambda array: array[0], chunked))[0]
    return jax.tree.map(join, lax.scan(step, jnp.zeros_like(shape), chunked)[1])


def _scan_call(
    growth: ShardGrowth,
    entries: Entries,
    pieces: Pieces,
    runs: Runs,
    facts: NodeFacts,
    details: bool,
) -> Call:
    layout, tile = growth.problem.layout, pieces.tile
    # The running sum reaches a run with all the earlier runs' entries in it.
    lower = runs.left + runs.inside - runs.inside.cumsum(1)
    stats = (lower, lower + runs.skipped, runs.missing, facts.total)
    lower, upper, missing, total = (_without_spread(layout, table) for table in stats)
    column = np.maximum(runs.column, 0).astype(np.int32)
    offsets = Offsets(lower, upper, runs.n_lower.astype(np.int32))
    by_column = column, growth.directions(column), growth.exact(column)
    tables = *by_column, offsets, missing, facts._replace(total=total)

    statistics = tile.blocks * tile.block * len(column) * layout.width
    wanted = statistics // (growth.capacities.tuning.sorted_cells * USUAL_WIDTH)
    chunks = int(np.gcd(power_of_two_up_to(wanted), tile.blocks))
    state = growth.shard.cells.keys, growth.targets, entries, tile
    static = {"scoring": growth.scoring, "details": details, "chunks": chunks}
    return call(scan, *state, *pad(tables, tile.n_runs), **static)


def _without_spread(layout: Layout, stats: Int[Host, "stats n"]) -> Int[Host, "_ n"]:
    stats = stats.astype(layout.dtype, copy=False)
    return stats if layout.n_classes else np.delete(stats, layout.n_sums + 1, 0)


def _with_spread(layout: Layout, stats: Int[Host, "_ n"]) -> Int[Host, "stats n"]:
    return stats if layout.n_classes else np.insert(stats, layout.n_sums + 1, 0, 0)
