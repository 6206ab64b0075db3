"""Regrouping each split node's entries by branch, in place."""

from typing import Annotated, NamedTuple

import numpy as np

from jaxtree._grow.candidates import Groupings
from jaxtree._grow.entries import Entries, Runs, entries_in, pad_all, pick_entries, runs_for
from jaxtree._grow.nodes import select
from jaxtree._grow.tallies import codes_of
from jaxtree._grow.team import Team
from jaxtree._grow.tiles import Tile, cut_runs
from jaxtree._grow.worker import Worker
from jaxtree._kernels.keys import missing_key, to_keys
from jaxtree._kernels.ops import BEYOND, Ops
from jaxtree._ragged import ranges, starts
from jaxtree._typing import Array, Host


class Tests(NamedTuple):
    """How nodes share out their entries. C4.5's missing values make a last part of their own."""

    start: Annotated[Host, "nodes"]
    size: Annotated[Host, "nodes"]
    n_parts: Annotated[Host, "nodes"]
    column: Annotated[Host, "nodes"]
    key: Annotated[Host, "nodes"]
    missing_part: Annotated[Host, "nodes"]


class Seen(NamedTuple):
    """What routing learns of numeric tests."""

    # The least key above the cut; the missing key if only missing values lie there.
    next_key: Annotated[Array, "nodes"]
    any_missing: Annotated[Array, "nodes"]


class Moved(NamedTuple):
    """A tile's entries in order of part, and how many each (node, part) has."""

    row: Annotated[Array, "size"]
    fraction: Annotated[Array, "size"] | None
    counts: Annotated[Array, "parts"]


def partition(
    team: Team, tests: Tests, groupings: Groupings, categorical: Annotated[Host, "nodes"]
) -> tuple[Annotated[Host, "parts"], Seen]:
    """The size of each part, by node and then part. In `groupings` a branch is a part."""
    ops, tiles = team.workers[0].ops, []
    for nodes in (np.flatnonzero(~categorical), np.flatnonzero(categorical)):
        cut = cut_runs(ops, tests.start[nodes], tests.size[nodes], ops.sizes.rows)
        tiles += [(nodes[tile.runs], tile) for tile in cut]

    def sort_tile(job: tuple[Host, Tile]) -> list[tuple[Moved, Seen | None]]:
        nodes, tile = job
        runs, size = runs_for(ops, tile.start, tile.length)
        listed = _listed(groupings, nodes) if categorical[nodes[0]] else None
        routed = [_route(w, select(tests, nodes), listed, runs, size) for w in team.workers]
        parts = team.combine([part for part, _ in routed])
        n_parts = tests.n_parts[nodes]
        first, count = ops.pad(starts(n_parts), BEYOND), ops.capacity(int(n_parts.sum()))
        return [
            (w.ops.run(_regroup, w.entries, runs, part, first, count=count), seen)
            for w, part, (_, seen) in zip(team.workers, parts, routed, strict=True)
        ]

    results = ops.map(sort_tile, tiles)
    counts, seen = ops.fetch(
        ([moved[0][0].counts for moved in results], [[s for _, s in moved] for moved in results])
    )
    first_part = starts(tests.n_parts)
    owned = [ranges(first_part[nodes], tests.n_parts[nodes]) for nodes, _ in tiles]
    counts = [count[: len(own)] for count, own in zip(counts, owned, strict=True)]
    sizes = np.bincount(np.concatenate(owned), np.concatenate(counts)).astype(np.int64)

    free = starts(sizes) + (tests.start - starts(tests.size)).repeat(tests.n_parts)
    branch, targets = ranges(0 * tests.n_parts, tests.n_parts), []
    for own, count in zip(owned, counts, strict=True):
        order = branch[own].argsort(kind="stable")
        targets.append(runs_for(ops, free[own[order]], count[order])[0])
        free[own] += count

    def write_tile(job: tuple[Runs, list[tuple[Moved, Seen | None]]]) -> None:
        for worker, (moved, _) in zip(team.workers, job[1], strict=True):
            state = worker.entries.row, worker.entries.fraction
            row, fraction = worker.ops.update(_write, state, job[0], moved.row, moved.fraction)
            worker.entries = worker.entries._replace(row=row, fraction=fraction)

    ops.map(write_tile, list(zip(targets, results, strict=True)))
    return sizes, _merge_seen(team, tests, [nodes for nodes, _ in tiles], seen)


def next_keys(team: Team, n_rows: int, column: Host, key: Host) -> Annotated[Host, "columns"]:
    """The least key above each given one, among all the root's entries."""
    ops, zero = team.workers[0].ops, np.zeros(len(column), np.int64)
    tests = Tests(zero, zero + n_rows, zero + 2, column, key, zero)
    tiles = cut_runs(ops, tests.start, tests.size, ops.sizes.rows)

    def task(tile: Tile) -> list[Seen | None]:
        runs, size = runs_for(ops, tile.start, tile.length)
        return [_route(w, select(tests, tile.runs), None, runs, size)[1] for w in team.workers]

    nodes = [np.arange(len(column))[tile.runs] for tile in tiles]
    return _merge_seen(team, tests, nodes, ops.fetch(ops.map(task, tiles))).next_key


def _listed(groupings: Groupings, nodes: Host) -> Groupings:
    """The groupings of a tile's nodes, which it numbers from 0."""
    first, stop = (groupings.node.searchsorted(nodes, side) for side in ("left", "right"))
    listed = select(groupings, ranges(first, stop - first))
    return listed._replace(node=np.arange(len(nodes)).repeat(stop - first))


def _route(
    worker: Worker, tests: Tests, listed: Groupings | None, runs: Runs, size: int
) -> tuple[Array, Seen | None]:
    """Each entry's part, where the worker has the node's column; elsewhere 0."""
    ops, lane = worker.ops, tests.column - worker.span.start
    own = (lane >= 0) & (lane < worker.n_columns)
    arrays = (worker.matrix, worker.entries.row, runs, ops.pad(lane * own))
    if listed is None:
        key = tests.key.astype(f"i{worker.matrix.itemsize}")
        # No key lies above the missing one, so a foreign node sends all left and sees nothing.
        tables = (np.where(own, key, missing_key(key)), (tests.missing_part * own).astype(np.int8))
        static = {"has_missing": worker.has_missing, "size": size}
        return ops.run(_route_numbers, *arrays, *pad_all(ops, tables), **static)
    n_codes = np.append(worker.n_categories, 0)[np.where(own, lane, -1)]
    first = starts(np.where(own, n_codes + 1, 0))
    mine = own[listed.node]
    known = ops.pad((first[listed.node] + listed.code)[mine], BEYOND)
    tables = (np.where(own, first, BEYOND // 2), n_codes.astype(worker.matrix.dtype))
    part = ops.pad(listed.branch[mine].astype(np.int32))
    return ops.run(_route_categories, *arrays, *pad_all(ops, tables), known, part, size=size), None


def _merge_seen(team: Team, tests: Tests, tiles: list[Host], seen: list[list[Seen | None]]) -> Seen:
    top = np.iinfo(f"i{team.workers[0].matrix.itemsize}").max
    merged = Seen(np.full(len(tests.size), top), np.zeros(len(tests.size), bool))
    for nodes, by_worker in zip(tiles, seen, strict=True):
        for one in filter(None, by_worker):
            merged.next_key[nodes] = np.minimum(merged.next_key[nodes], one.next_key[: len(nodes)])
            merged.any_missing[nodes] |= one.any_missing[: len(nodes)]
    next_key, any_missing = zip(*team.gather([merged]), strict=True)
    return Seen(np.min(next_key, 0), np.any(any_missing, 0))


def _values(ops: Ops, matrix: Array, row: Array, runs: Runs, column: Array, size: int) -> Array:
    rows = ops.take_runs(row, *runs, size)
    return ops.take_cells(matrix, rows, ops.repeat(column, runs.length, size))


def _route_numbers(
    ops: Ops,
    matrix: Annotated[Array, "rows columns"],
    row: Annotated[Array, "entries"],
    runs: Runs,
    column: Annotated[Array, "runs"],
    cut: Annotated[Array, "runs"],
    missing_part: Annotated[Array, "runs"],
    has_missing: bool,
    size: int,
) -> tuple[Annotated[Array, "size"], Seen]:
    xp, keys = ops.xp, to_keys(_values(ops, matrix, row, runs, column, size))
    top, right = missing_key(keys), keys > ops.repeat(cut, runs.length, size)
    # Arithmetic, since NumPy's `where` branches on every item.
    next_key = ops.reduce_runs("minimum", (keys ^ top) * right ^ top, runs.length)
    part, any_missing = right.astype(np.int8), xp.zeros(len(cut), bool)
    if has_missing:
        missing = right & (keys == top)
        part += missing * (ops.repeat(missing_part, runs.length, size) - 1)
        any_missing = ops.reduce_runs("maximum", missing, runs.length) > 0
    return part, Seen(next_key, any_missing)


def _route_categories(
    ops: Ops,
    matrix: Annotated[Array, "rows columns"],
    row: Annotated[Array, "entries"],
    runs: Runs,
    column: Annotated[Array, "runs"],
    first_id: Annotated[Array, "runs"],
    n_categories: Annotated[Array, "runs"],
    known: Annotated[Array, "listed"],
    part: Annotated[Array, "listed"],
    size: int,
) -> Annotated[Array, "size"]:
    values = _values(ops, matrix, row, runs, column, size)
    code = codes_of(ops, values, ops.repeat(n_categories, runs.length, size))
    return ops.look_up(known, part, ops.repeat(first_id, runs.length, size) + code)


def _regroup(
    ops: Ops, entries: Entries, runs: Runs, part: Array, first: Array, count: int
) -> Moved:
    order, counts = ops.partition(part, runs.length, first, count)
    picked = entries_in(ops, entries, runs, len(part))
    moved = pick_entries(picked, lambda array: ops.take(array, order))
    return Moved(moved.row, moved.fraction, counts)


def _write(
    ops: Ops, state: tuple[Array, Array | None], runs: Runs, row: Array, fraction: Array | None
) -> tuple[Array, Array | None]:
    rows = ops.put_runs(state[0], *runs, row)
    return rows, None if fraction is None else ops.put_runs(state[1], *runs, fraction)
