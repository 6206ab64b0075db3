"""The sorted scan: score every cut of sorted cells, and keep the first best of each run."""

from typing import Annotated, Any, NamedTuple

import jax
import numpy as np

from jaxtree._grow.criteria import Criterion
from jaxtree._grow.cuts import Limits, cut_scores
from jaxtree._grow.entries import repeat_all
from jaxtree._grow.nodes import T
from jaxtree._grow.numerics import namespace
from jaxtree._grow.statistics import Amounts
from jaxtree._kernels.ops import Ops
from jaxtree._typing import Array


class Sorted(NamedTuple):
    """Cells, and their order within each run."""

    keys: Annotated[Array, "columns size"]
    amounts: Amounts
    order: Annotated[Array, "columns size"]
    # A cut may follow the cell that comes at this place.
    last: Annotated[Array, "columns size"]


class Offsets(NamedTuple):
    """What turns the running sum over all runs into the statistics left of a cut, by stretch."""

    stats: Annotated[Array, "stats 1 stretches"]
    length: Annotated[Array, "stretches"]


class Context(NamedTuple):
    """What a cut needs to know of its node."""

    total: Annotated[Array, "stats 1 runs"]
    missing: Annotated[Array, "stats columns runs"] | None
    limits: Limits


class Scores(NamedTuple):
    best: Array
    # With the missing rows on the right, where they have a choice.
    to_right: Array | None
    # The weight of the known rows on the left, for gain ratio.
    left_weight: Array | None


class Cuts(NamedTuple):
    """Per run: the highest score, and the first cut that ties with it."""

    score: Annotated[Array, "columns runs"]
    # False where no cut is allowed, or none ties with the rival.
    found: Annotated[Array, "columns runs"]
    key: Annotated[Array, "columns runs"]
    at_cut: Scores
    n_cuts: Annotated[Array, "columns runs"] | None


def score_cells(
    ops: Ops,
    criterion: Criterion,
    cells: Sorted,
    offsets: Offsets,
    context: Context,
    length: Annotated[Array, "runs"],
) -> Scores:
    """The score of the cut after each sorted cell."""
    xp, layout, (_, amounts, order, last) = ops.xp, criterion.layout, cells
    columns, size = order.shape
    chunk = 1 << max(ops.sizes.scan // (layout.width * columns), 1).bit_length() - 1

    # Statistics by cell exist for one chunk at a time, since they are as wide as the classes.
    def step(carry: tuple[Array, Array], piece: tuple[Array, Array]) -> tuple[Any, Scores]:
        (done, before), (order, last), count = carry, piece, piece[0].shape[-1]

        def by_cell(tables: T, length: Array) -> T:
            if size > chunk:
                length = xp.diff(xp.clip(length.cumsum() - done, 0, count), prepend=0)
            return repeat_all(ops, tables, length, count)

        ordered = jax.tree.map(lambda array: ops.take(array, order, -1), amounts)
        running = layout.dense(ordered).cumsum(-1, dtype=layout.dtype)
        if size > chunk:
            running += before
        arrays = running, by_cell(*offsets), last, by_cell(context, length)
        return (done + count, running[..., -1:]), ops.fuse(_score_chunk, criterion, arrays, chunk)

    carry = np.int64(0), xp.zeros((layout.width, columns, 1), layout.dtype)
    return ops.in_chunks(step, carry, (order, last), size, chunk)


def best_cuts(
    ops: Ops,
    criterion: Criterion,
    cells: Sorted,
    scores: Scores,
    length: Annotated[Array, "runs"],
    tie_scale: Annotated[Array, "runs"],
    rival: Annotated[Array, "runs"] | float = -np.inf,
) -> Cuts:
    """Ties are measured from `rival` where that is higher."""
    xp, keys, order, (columns, size) = ops.xp, cells.keys, cells.order, cells.order.shape
    own_best = ops.reduce_runs("maximum", scores.best, length)
    best = xp.maximum(own_best, rival)
    floor = xp.where(best > -np.inf, criterion.tie_floor(best, tie_scale), np.inf)
    winner = ops.first_in_runs(scores.best >= ops.repeat(floor, length, size), length)
    column = xp.arange(columns)[:, None]
    n_cuts = None
    if criterion.by_ratio:
        n_cuts = ops.reduce_runs("add", scores.best > -np.inf, length)
    at_cut = jax.tree.map(lambda array: array[column, winner], scores)
    return Cuts(best, own_best >= floor, keys[column, order[column, winner]], at_cut, n_cuts)


def _score_chunk(criterion: Criterion, arrays: tuple[Array, Array, Array, Context]) -> Scores:
    running, offset, last, context = arrays
    left = running + offset
    best, to_right = cut_scores(criterion, left, *context)
    left_weight = criterion.layout.weight(left) if criterion.by_ratio else None
    return Scores(namespace(best).where(last, best, -np.inf), to_right, left_weight)
