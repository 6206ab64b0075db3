"""Adding up rows by (node, column, category), for the categories that occur."""

from typing import Annotated, NamedTuple

import jax
import numpy as np

from jaxtree._grow.candidates import Query
from jaxtree._grow.entries import Entries, Runs, entries_in, pad_all, read_amounts, runs_for
from jaxtree._grow.nodes import select
from jaxtree._grow.statistics import Amounts, Frame, Layout
from jaxtree._grow.tiles import Tile, cut_runs
from jaxtree._grow.worker import Worker
from jaxtree._kernels.ops import BEYOND, Ops
from jaxtree._ragged import starts
from jaxtree._typing import Array, Host


class Tally(NamedTuple):
    """Sorted by node, column and code. Missing has the code after the column's last."""

    node: Annotated[Host, "listed"]
    column: Annotated[Host, "listed"]
    code: Annotated[Host, "listed"]
    stats: Annotated[Host, "stats listed"]


def codes_of(ops: Ops, values: Array, n_categories: Array) -> Array:
    return ops.xp.where(ops.xp.isnan(values), n_categories, values).astype(np.int32)


def number_categories(worker: Worker) -> Annotated[Array, "categorical rows"]:
    """One number for each (column, code), in that order."""
    ops, columns = worker.ops, np.flatnonzero(worker.categorical)
    n_codes = worker.n_categories[columns] + 1
    first = starts(n_codes)
    ids = ops.xp.empty((len(columns), len(worker.matrix)), np.min_scalar_type(n_codes.sum()))

    def task(lane: int) -> None:
        nonlocal ids
        facts = lane, columns[lane], n_codes[lane] - 1, first[lane]
        ids = ops.update(_number_column, ids, worker.matrix, *facts)

    ops.map(task, range(len(columns)))
    return ids


def _number_column(
    ops: Ops, ids: Array, matrix: Array, lane: Array, column: Array, n: Array, first: Array
) -> Array:
    code = codes_of(ops, matrix[:, column], n.astype(matrix.dtype))
    return ops.put(ids, lane, (code + first).astype(ids.dtype))


def tally_categories(worker: Worker, layout: Layout, query: Query) -> Tally:
    ops, columns = worker.ops, np.flatnonzero(worker.categorical)
    n_categories = worker.n_categories[columns]
    first_id, n_ids = starts(n_categories + 1), int((n_categories + 1).sum())

    def task(tile: Tile) -> tuple[Host, Host]:
        runs, size = runs_for(ops, tile.start, tile.length)
        frame = pad_all(ops, select(query.frame, tile.runs))
        arrays = (worker.category_ids, worker.entries, runs, frame, n_ids)
        ids, place, amounts, count = ops.run(_list_ids, *arrays, layout=layout, size=size)
        count = int(ops.fetch(count))
        summed = ops.run(_add_by_id, ids, place, amounts, layout=layout, size=ops.capacity(count))
        ids, stats = select(ops.fetch(summed), slice(count))
        return ids + tile.runs.start * n_ids, stats

    tiles = cut_runs(ops, query.start, query.size, max(1, ops.sizes.tally // len(columns)))
    ids, stats = (np.concatenate(parts, -1) for parts in zip(*ops.map(task, tiles), strict=True))
    if len(tiles) > 1:
        # A node that spans tiles is listed by each.
        order = ids.argsort(kind="stable")
        first = np.flatnonzero(np.diff(ids[order], prepend=-1))
        ids, stats = ids[order[first]], np.add.reduceat(stats[:, order], first, 1, stats.dtype)
    node, within = np.divmod(ids, n_ids)
    lane = np.arange(len(columns)).repeat(n_categories + 1)[within]
    return Tally(node, columns[lane], within - first_id[lane], stats)


def _list_ids(
    ops: Ops,
    category_ids: Annotated[Array, "width rows"],
    entries: Entries,
    runs: Runs,
    frame: Frame,
    n_ids: Array,
    layout: Layout,
    size: int,
) -> tuple[Array, Array, Amounts, Array]:
    """The ids that occur, each cell's place among them, the rows' amounts, and how many ids."""
    picked = entries_in(ops, entries, runs, size)
    amounts = read_amounts(ops, layout, picked, frame, runs.length)
    base = ops.xp.where(runs.start < BEYOND, ops.xp.arange(len(runs.start)) * n_ids, BEYOND)
    cells = ops.take(category_ids, picked.row, 1) + ops.repeat(base, runs.length, size)
    ids, place = ops.distinct(cells.ravel(), len(base) * n_ids)
    return ids, place, amounts, ops.xp.count_nonzero(ids < BEYOND)


def _add_by_id(
    ops: Ops, ids: Array, place: Array, amounts: Amounts, layout: Layout, size: int
) -> tuple[Annotated[Array, "size"], Annotated[Array, "stats size"]]:
    place = place.reshape(-1, jax.tree.leaves(amounts)[0].shape[-1])
    return ids[:size], layout.add_up(ops, amounts, place, size)
