"""Searching nodes by sorting all their rows: small ones, and any that a criterion cannot bound."""

from typing import Annotated

import jax
import numpy as np

from jaxtree._grow import many_classes
from jaxtree._grow.candidates import Candidates, Query, for_columns, split_entropy
from jaxtree._grow.criteria import C45, Criterion
from jaxtree._grow.cuts import Limits
from jaxtree._grow.entries import (
    Entries,
    Runs,
    entries_in,
    pad_all,
    read_amounts,
    runs_for,
)
from jaxtree._grow.nodes import select
from jaxtree._grow.scan import Context, Cuts, Offsets, Sorted, best_cuts, score_cells
from jaxtree._grow.statistics import Amounts, Frame, Layout
from jaxtree._grow.tiles import pack_runs
from jaxtree._grow.worker import Worker, blocks_of
from jaxtree._kernels.keys import missing_key, to_keys
from jaxtree._kernels.ops import Ops
from jaxtree._typing import Array, Host

# J48 cuts only between values further apart than this.
C45_GAP = 1e-5


def scan_nodes(
    worker: Worker,
    criterion: Criterion,
    query: Query,
    which: Annotated[Host, "chosen"],
    directions: Host | None,
    found: Candidates,
) -> None:
    """Write into `found` the best cut of every numeric column, for the nodes in `which`."""
    ops = worker.ops
    if not worker.blocks or not len(which):
        return
    by_squares = many_classes.suits(criterion, criterion.layout.weight(query.total).max())
    static = {"criterion": criterion, "has_missing": worker.has_missing, "by_squares": by_squares}

    def task(job: tuple[Host, Host]) -> tuple[Cuts, Array | None]:
        nodes, columns = job
        part = select(query, nodes)
        runs, size = runs_for(ops, part.start, part.size)
        limits = for_columns(part.limits, directions, columns[:, None])
        tables = pad_all(ops, (part.total, part.frame, limits, part.tie_scale))
        arrays = (worker.matrix, worker.entries, columns, runs, *tables)
        return ops.run(_scan_block, *arrays, size=size, **static)

    jobs = _plan(worker, query.size, which)
    for (nodes, columns), result in zip(jobs, ops.fetch(ops.map(task, jobs)), strict=True):
        cuts, missing = select(result, slice(len(nodes)))
        at = np.ix_(columns, nodes)
        found.score[at], found.key[at] = cuts.score, cuts.key
        missing_left = False
        if cuts.at_cut.to_right is not None:
            floor = criterion.tie_floor(cuts.score, query.tie_scale[nodes])
            found.missing_left[at] = missing_left = cuts.at_cut.to_right < floor
        if found.split_entropy is not None and found.n_cuts is not None:
            missing = 0 * cuts.key if missing is None else missing
            left = cuts.at_cut.left_weight + missing * missing_left
            apart = missing * isinstance(criterion, C45)
            total = criterion.layout.weight(query.total[:, nodes])
            found.split_entropy[at] = split_entropy(total, left, apart)
            found.n_cuts[at] = cuts.n_cuts
            # C4.5's ties are wide enough to tell the cut's own score from the highest.
            found.score[at] = np.where(cuts.score > -np.inf, cuts.at_cut.best, -np.inf)


def _plan(worker: Worker, size: Host, which: Host) -> list[tuple[Host, Host]]:
    """Jobs of whole nodes and a block of columns: wider for few rows, narrower for a long node."""
    sizes, numeric = worker.ops.sizes, np.flatnonzero(~worker.categorical)
    width, n_rows = len(worker.blocks[0].columns), int(size[which].sum())
    rows = 1 << max(sizes.sort // width, 1).bit_length() - 1
    if len(worker.blocks) == 1:
        rows = worker.ops.share(n_rows, rows)
    # Nodes of one size sort fastest side by side.
    which, jobs = which[size[which].argsort(kind="stable")], []
    for group in pack_runs(size[which], rows):
        blocks, longest = worker.blocks, int(size[which[group.start]])
        if longest * width > sizes.long_sort:
            blocks = blocks_of(numeric, _power_of_four_in(sizes.long_sort // longest))
        elif len(blocks) > 1 and 4 * n_rows < rows:
            blocks = blocks_of(numeric, width * _power_of_four_in(rows // n_rows))
        jobs += [(which[group], block.columns) for block in blocks]
    return jobs


def _power_of_four_in(count: int) -> int:
    return 4 ** (max(count, 1).bit_length() - 1 >> 1)


def _scan_block(
    ops: Ops,
    matrix: Annotated[Array, "rows columns"],
    entries: Entries,
    columns: Annotated[Array, "width"],
    runs: Runs,
    total: Annotated[Array, "stats runs"],
    frame: Frame,
    limits: Limits,
    tie_scale: Annotated[Array, "runs"],
    criterion: Criterion,
    has_missing: bool,
    by_squares: bool,
    size: int,
) -> tuple[Cuts, Annotated[Array, "width runs"] | None]:
    """The best cuts, and the weight that is missing."""
    layout, length = criterion.layout, runs.length
    picked = entries_in(ops, entries, runs, size)
    amounts = read_amounts(ops, layout, picked, frame, length)
    values = ops.take_block(matrix, picked.row, columns)
    keys = to_keys(values).T
    order, last = ops.sort_runs(keys, length)
    if isinstance(criterion, C45):
        last &= _wide_gaps(ops, values, order)
    missing = _missing_stats(ops, layout, keys, amounts, length) if has_missing else None
    cells, context = Sorted(keys, amounts, order, last), Context(total[:, None], missing, limits)
    if by_squares:
        scores = many_classes.score_cells(ops, layout, cells, context, length)
    else:
        # Every column has added up all earlier nodes by the time it reaches this one.
        offsets = Offsets((total - total.cumsum(-1, dtype=total.dtype))[:, None], length)
        scores = score_cells(ops, criterion, cells, offsets, context, length)
    cuts = best_cuts(ops, criterion, cells, scores, length, tie_scale)
    return cuts, None if missing is None else layout.weight(missing)


def _missing_stats(
    ops: Ops, layout: Layout, keys: Annotated[Array, "width size"], amounts: Amounts, length: Array
) -> Annotated[Array, "stats width runs"]:
    (width, size), n_runs = keys.shape, len(length)
    cell = ops.compact((keys == missing_key(keys)).T.ravel(), keys.size)
    item, column = cell // width, cell % width
    index = column * n_runs + ops.take(ops.owners(length, size), item)
    index = ops.xp.where(item < size, index, width * n_runs)
    amounts = jax.tree.map(lambda array: ops.take(array, item, -1), amounts)
    return layout.add_up(ops, amounts, index, width * n_runs).reshape(-1, width, n_runs)


def _wide_gaps(
    ops: Ops, values: Annotated[Array, "size width"], order: Annotated[Array, "width size"]
) -> Annotated[Array, "width size"]:
    xp = ops.xp
    ordered = ops.take_cells(values, order, xp.arange(len(order))[:, None]).astype(np.float64)
    return ordered + C45_GAP < xp.roll(ordered, -1, 1)
