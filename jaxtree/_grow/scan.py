"""The sorted scan: score every cut of sorted cells, and keep the first best of each run."""

from typing import Annotated, Any, NamedTuple

import jax
import numpy as np

from jaxtree._grow.criteria import Criterion
from jaxtree._grow.cuts import Limits, cut_scores
from jaxtree._grow.numerics import namespace
from jaxtree._grow.statistics import Amounts
from jaxtree._kernels.ops import Ops
from jaxtree._typing import Array


class Cells(NamedTuple):
    """Sorted cells, with what each needs to know of its node."""

    amounts: Any
    # A cut may follow this cell.
    last: Annotated[Array, "columns size"]
    # Added to the running sum over all runs, this gives the statistics left of the cut.
    offset: Annotated[Array, "stats 1 size"]
    total: Annotated[Array, "stats 1 size"]
    missing: Annotated[Array, "stats columns size"] | None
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


def sort_amounts(ops: Ops, amounts: Amounts, order: Annotated[Array, "columns size"]) -> Amounts:
    return jax.tree.map(lambda array: ops.take(array, order, -1), amounts)


def best_cuts(
    ops: Ops,
    criterion: Criterion,
    cells: Cells,
    keys: Annotated[Array, "columns size"],
    order: Annotated[Array, "columns size"],
    length: Annotated[Array, "runs"],
    tie_scale: Annotated[Array, "runs"],
    rival: Annotated[Array, "runs"] | float = -np.inf,
) -> Cuts:
    """`keys` are unsorted. Ties are measured from `rival` where that is higher."""
    xp, layout, (columns, size) = ops.xp, criterion.layout, order.shape
    chunk = 1 << max(ops.sizes.scan // (layout.width * columns), 1).bit_length() - 1

    def step(carry: Annotated[Array, "stats columns 1"], cells: Cells) -> tuple[Array, Scores]:
        running = layout.dense(cells.amounts).cumsum(-1, dtype=layout.dtype)
        if size > chunk:
            running += carry
        arrays = running, cells._replace(amounts=None)
        return running[..., -1:], ops.fuse(_score_cells, criterion, arrays, chunk)

    carry = xp.zeros((layout.width, columns, 1), layout.dtype)
    scores = ops.in_chunks(step, carry, cells, size, chunk)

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


def _score_cells(
    criterion: Criterion, arrays: tuple[Annotated[Array, "stats columns size"], Cells]
) -> Scores:
    running, cells = arrays
    left = running + cells.offset
    best, to_right = cut_scores(criterion, left, cells.total, cells.missing, cells.limits)
    left_weight = criterion.layout.weight(left) if criterion.by_ratio else None
    return Scores(namespace(best).where(cells.last, best, -np.inf), to_right, left_weight)
