"""Parting stretches of entries in two: route and add them up, and then move them.

The host learns the sides' sizes between the two programs, so a move knows where each tile's
entries go, and nothing waits for it. `backend` makes more parts by parting again.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Bool, Float64, Int, Int32, Int64

from jaxtree._grow.criteria.formulas import Criterion
from jaxtree._grow.criteria.scales import FixedPointScale, NodeStats
from jaxtree._grow.criteria.statistics import make_layout
from jaxtree._grow.jax_backend.capacities import TileShape
from jaxtree._grow.jax_backend.entries import Amounts, Entries, Targets, add_up, amounts_of
from jaxtree._grow.jax_backend.growth import ShardGrowth, no_facts
from jaxtree._grow.jax_backend.programs import Call, call
from jaxtree._grow.jax_backend.tiles import (
    Pieces,
    Tile,
    cut_tiles,
    first_not_below,
    list_capacity,
    marked_before,
    merge_pieces,
    no_pieces,
    take,
    take_cells,
)
from jaxtree._grow.shared.records import pad
from jaxtree._kernels.keys import floats_of, missing_key, to_keys
from jaxtree._ragged import starts
from jaxtree._typing import Host


class Halving(NamedTuple):
    """Which entries of each stretch go right."""

    column: Int[Host, "runs"]
    # Numbers above this one; NaN sends none.
    low: Float64[Host, "runs"]
    missing_right: Bool[Host, "runs"]
    # And the categories from `first_code` up to `stop_code` of a list, where they ascend.
    first_code: Int[Host, "runs"]
    stop_code: Int[Host, "runs"]


class Halves(NamedTuple):
    size: Int[Host, "2 runs"]
    stats: NodeStats
    # The least value above `low`, or NaN; and whether a value was missing.
    high: Float64[Host, "runs"]
    saw_missing: Bool[Host, "runs"]


class Rules(NamedTuple):
    """A halving as one shard sees it. In another shard's column nothing goes right."""

    column: Int32[Any, "runs"]
    cut: Int[Any, "runs"]
    missing_right: Bool[Any, "runs"]
    first_code: Int32[Any, "runs"]
    stop_code: Int32[Any, "runs"]


class Sums(NamedTuple):
    """By side. Floats are keys here, so that taking the least of them is an integer's atomic."""

    # The rows, the layout's statistics and, where weights hide them, the rows by class.
    added: Int[Any, "_ 2 runs"]
    # For regression the targets and their negatives; for fractional weights, their negatives.
    least: Int64[Any, "_ 2 runs"]


def halve(
    growths: Sequence[ShardGrowth],
    combine: Callable[[list[Array]], list[Array]] | None,
    start: Int[Host, "runs"],
    size: Int[Host, "runs"],
    scale: FixedPointScale,
    halving: Halving,
    codes: Float64[Host, "listed"],
    moves: bool = True,
) -> Halves:
    """With several shards, `combine` gives each the sides that any of them found.

    `high` and `saw_missing` are of the local shards' columns only.
    """
    tiles, routed, seen, sums = list(cut_tiles(growths[0].shape_for(size), start, size)), [], [], []
    rules = [(_rules(growth, halving), _listed(growth, codes)) for growth in growths]
    for pieces in tiles:
        if combine is None:
            own, *results = growths[0].run(_halve_call(growths[0], pieces, *rules[0], scale))
            own, results = [own], [[results[0]], results[1]]
        else:
            own, *results = _halve_together(growths, combine, pieces, rules, scale)
        routed.append(own if moves else None)
        seen.append(results[0])
        sums.append(results[1])

    seen, sums = jax.device_get((seen, sums))
    n_right = [pieces.trim(one.added[0, 1]) for pieces, one in zip(tiles, sums, strict=True)]
    added = merge_pieces(np.add, tiles, [one.added for one in sums])
    least = merge_pieces(np.minimum, tiles, [one.least for one in sums])
    if moves:
        _move(growths, tiles, routed, n_right, np.stack([start, start + added[0, 0]]))
    by_shard = merge_pieces(np.minimum, tiles, [np.stack(one) for one in seen])
    own = np.stack([growth.shard.owns(halving.column) for growth in growths])
    next_key, none_missing = np.where(own[:, None], by_shard, missing_key(by_shard)).min(0)
    stats = _as_stats(growths[0].problem.criterion, added, floats_of(least))
    high = growths[0].shard.values_of(next_key)
    return Halves(added[0].astype(np.int64), stats, high, none_missing == 0)


def sending_none(count: int) -> Halving:
    zero = np.zeros(count, np.int64)
    return Halving(zero, zero + np.nan, zero > 0, zero, zero)


def halving_calls(growth: ShardGrowth, shape: TileShape, alone: bool) -> list[Call]:
    pieces, scale = no_pieces(shape), no_facts(growth.problem.criterion).scale
    rules = _rules(growth, sending_none(0)), _listed(growth, np.zeros(0))
    grid: Any = partial(jax.ShapeDtypeStruct, (shape.blocks, shape.block))
    picked, right = jax.tree.map(lambda array: grid(array.dtype), growth.entries), grid(bool)
    calls = [_move_call(growth, pieces, picked, right, np.zeros((2, 0), np.int64))]
    if alone:
        return [_halve_call(growth, pieces, *rules, scale), *calls]
    routing = _route_call(growth, pieces, *rules)
    return [routing, _measure_call(growth, pieces, picked, right, scale), *calls]


@jax.jit
def route(
    keys: Int[Array, "rows columns"],
    entries: Entries,
    tile: Tile,
    rules: Rules,
    codes: Int[Array, "listed"] | None,
) -> tuple[Entries, Bool[Array, "blocks block"], Int[Array, "2 runs"]]:
    """The entries and which go right; the least key above the cut, and 0 if one is missing."""
    chex.assert_equal_shape(rules)
    picked, valid, own = entries.at(tile.position), tile.valid, tile.by_block(rules)
    key, top = take_cells(keys, picked.row, own.column), missing_key(keys)
    above, is_missing = valid & (key > own.cut), valid & (key == top)
    right = jnp.where(is_missing, own.missing_right, above)
    if codes is not None:
        at = first_not_below(codes, own.first_code, own.stop_code, key)
        right |= valid & (at < own.stop_code) & (take(codes, at) == key)
    seen = jnp.stack([jnp.where(above, key, top), jnp.where(is_missing, 0, top).astype(key.dtype)])
    return picked, right, tile.reduce("min", seen)


@partial(jax.jit, static_argnames="criterion")
def measure(
    targets: Targets,
    picked: Entries,
    tile: Tile,
    right: Bool[Array, "blocks block"],
    scale: FixedPointScale,
    *,
    criterion: Criterion,
) -> Sums:
    layout, (y, weight) = criterion.layout, targets.of(picked)
    sides = jnp.stack([tile.valid & ~right, right])
    amounts = amounts_of(criterion, y, weight, tile.by_block(scale))
    added = [
        tile.reduce("sum", sides.astype(layout.dtype))[None],
        add_up(layout, tile, amounts, sides),
    ]
    if layout.n_classes and layout.weighted:
        plain = make_layout(layout.n_outputs, layout.n_classes)
        added.append(add_up(plain, tile, Amounts(y, None, None), sides))

    extremes = [] if layout.n_classes else [to_keys(y), -to_keys(y)]
    if layout.fractional:
        assert weight is not None
        extremes.append(-to_keys(weight)[None])
    least = jnp.zeros((0, 2, tile.n_runs), jnp.int64)
    if extremes:
        keys = jnp.concatenate(extremes)[:, None]
        least = tile.reduce("min", jnp.where(sides, keys, missing_key(keys)))
    return Sums(jnp.concatenate(added), least)


@partial(jax.jit, static_argnames="criterion")
def route_and_measure(
    routing: tuple[Any, ...], targets: Targets, scale: FixedPointScale, *, criterion: Criterion
) -> tuple[tuple[Entries, Array], Array, Sums]:
    """One program, where no other shard has a say in between."""
    picked, right, seen = lax.optimization_barrier(route(*routing))
    sums = measure(targets, picked, routing[2], right, scale, criterion=criterion)
    return (picked, right), seen, sums


@partial(jax.jit, donate_argnames="entries")
def move(
    entries: Entries,
    picked: Entries,
    tile: Tile,
    right: Bool[Array, "blocks block"],
    origin: Int32[Array, "2 runs"],
) -> Entries:
    """Each side's `origin` allows for the tile's earlier runs' entries that go right."""
    chex.assert_equal_shape([picked.row, right])
    (to_left, to_right), earlier = tile.by_block(origin), marked_before(right)
    target = jnp.where(right, to_right + earlier, to_left + tile.offset - earlier)
    return entries.put(jnp.where(tile.valid, target, len(entries.row)), picked)


def _halve_together(
    growths: Sequence[ShardGrowth],
    combine: Callable[[list[Array]], list[Array]],
    pieces: Pieces,
    rules: list[tuple[Rules, Any]],
    scale: FixedPointScale,
) -> tuple[list[tuple[Entries, Array]], Sequence[Array], Sums]:
    routed = [
        one.run(_route_call(one, pieces, *own)) for one, own in zip(growths, rules, strict=True)
    ]
    picked, right, seen = zip(*routed, strict=True)
    sides = list(zip(picked, combine(list(right)), strict=True))
    return sides, seen, growths[0].run(_measure_call(growths[0], pieces, *sides[0], scale))


def _move(
    growths: Sequence[ShardGrowth],
    tiles: list[Pieces],
    routed: list[Any],
    n_right: list[Int[Host, "pieces"]],
    free: Int[Host, "2 runs"],
) -> None:
    """`free` is where each side's next entry goes."""
    for pieces, by_shard, count in zip(tiles, routed, n_right, strict=True):
        origin = free[:, pieces.runs] + np.array([[1], [-1]]) * starts(count)
        free[:, pieces.runs] += [pieces.length - count, count]
        for growth, (picked, right) in zip(growths, by_shard, strict=True):
            growth.entries = growth.run(_move_call(growth, pieces, picked, right, origin))


def _as_stats(criterion: Criterion, added: Host, least: Host) -> NodeStats:
    layout, outputs = criterion.layout, criterion.layout.n_outputs
    return NodeStats(
        total=added[1 : 1 + layout.width],
        counts=added[1 + layout.width :] if layout.n_classes and layout.weighted else None,
        lowest=None if layout.n_classes else least[:outputs],
        highest=None if layout.n_classes else -least[outputs : 2 * outputs],
        heaviest=-least[-1] if layout.fractional else None,
    )


def _rules(growth: ShardGrowth, halving: Halving) -> Rules:
    shard, own = growth.shard, growth.shard.owns(halving.column)
    return Rules(
        column=np.where(own, halving.column - shard.span.start, 0).astype(np.int32),
        cut=shard.keys_up_to(np.where(own, halving.low, np.nan)),
        missing_right=halving.missing_right & own,
        first_code=halving.first_code.astype(np.int32),
        stop_code=np.where(own, halving.stop_code, 0).astype(np.int32),
    )


def _listed(growth: ShardGrowth, codes: Float64[Host, "listed"]) -> Int[Host, "_"] | None:
    if not growth.problem.data.schema.categorical[growth.shard.span].any():
        return None
    return pad(growth.shard.keys_up_to(codes), list_capacity(len(codes)))


def _route_call(growth: ShardGrowth, pieces: Pieces, rules: Rules, codes: Host | None) -> Call:
    keys = growth.shard.cells.keys
    return call(route, keys, growth.entries, pieces.tile, pieces.table(rules), codes)


def _measure_call(
    growth: ShardGrowth, pieces: Pieces, picked: Entries, right: Array, scale: FixedPointScale
) -> Call:
    arrays = growth.targets, picked, pieces.tile, right, pieces.table(scale)
    return call(measure, *arrays, criterion=growth.problem.criterion)


def _halve_call(
    growth: ShardGrowth, pieces: Pieces, rules: Rules, codes: Host | None, scale: FixedPointScale
) -> Call:
    arrays = _route_call(growth, pieces, rules, codes).arrays, growth.targets, pieces.table(scale)
    return call(route_and_measure, *arrays, criterion=growth.problem.criterion)


def _move_call(
    growth: ShardGrowth,
    pieces: Pieces,
    picked: Entries,
    right: Array,
    origin: Int[Host, "2 pieces"],
) -> Call:
    table = pad(origin.astype(np.int32), pieces.tile.n_runs)
    return call(move, growth.entries, picked, pieces.tile, right, table)
