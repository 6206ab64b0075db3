"""Adding up nodes' rows: their totals in a fitting frame, and their summaries."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np

from jaxtree._grow.entries import (
    Entries,
    Runs,
    entries_in,
    pad_all,
    read_targets,
    repeat_all,
    runs_for,
)
from jaxtree._grow.frames import Extremes, outgrown, reframe
from jaxtree._grow.nodes import Framing, Summary, assign, select
from jaxtree._grow.numerics import LN2, information, real
from jaxtree._grow.problem import Problem
from jaxtree._grow.statistics import Amounts, Frame, Layout
from jaxtree._grow.tiles import Tile, cut_runs
from jaxtree._grow.worker import Worker
from jaxtree._kernels.ops import Ops
from jaxtree._typing import Array, Host


class Sums(NamedTuple):
    total: Annotated[Array, "stats nodes"]
    # Rows by class, where weights hide them.
    counts: Annotated[Array, "sums nodes"] | None
    extremes: Extremes


class Measured(NamedTuple):
    framing: Framing
    total: Annotated[Host, "stats nodes"]
    summary: Summary
    # The node left its parent's frame.
    reframed: Annotated[Host, "nodes"]


def measure(
    worker: Worker, problem: Problem, start: Host, size: Host, inherited: Framing
) -> Measured:
    """`inherited` is changed in place where a node needs a new frame."""
    layout = problem.layout
    sums = _add_up(worker, layout, start, size, inherited.frame)
    reframed = outgrown(layout, inherited, sums.extremes)
    if reframed.any():
        at = np.flatnonzero(reframed)
        old, counted = select((inherited, sums), at)
        framing = reframe(layout, old, counted.total, size[at], counted.extremes)
        assign(inherited, at, framing)
        assign(sums, at, _add_up(worker, layout, start[at], size[at], framing.frame))
    describe = _describe_classes if layout.n_classes else _describe_targets
    return Measured(inherited, sums.total, describe(problem, size, inherited.frame, sums), reframed)


def class_summary(impurity_name: str, n_rows: Host, raw: Host, counts: Host) -> Summary:
    """The summary of nodes with these class weights, as (outputs, classes, nodes)."""
    weight = raw[0].sum(0)
    shares = raw / weight
    # 1 - share would lose a light class beside a heavy one.
    ahead = np.flip(np.flip(shares, 1).cumsum(1), 1)
    others = np.zeros_like(shares)
    others[:, 1:] += shares.cumsum(1)[:, :-1]
    others[:, :-1] += ahead[:, 1:]
    terms = shares * others if impurity_name == "gini" else information(shares, others) / LN2
    pure = ((raw > 0).sum(1) == 1).all(0)
    return Summary(n_rows, weight, terms.sum(1).mean(0), pure, raw, counts)


def _describe_classes(problem: Problem, size: Host, frame: Frame, sums: Sums) -> Summary:
    layout = problem.layout
    shape = (layout.n_outputs, layout.n_classes, len(size))
    classes = layout.sums(sums.total).reshape(shape)
    counts = classes if sums.counts is None else sums.counts.reshape(shape)
    raw = _user_weight(problem, classes, frame)
    return class_summary(problem.criterion.impurity, size, raw, counts.astype(np.int32))


def _describe_targets(problem: Problem, size: Host, frame: Frame, sums: Sums) -> Summary:
    layout, (lowest, highest, _) = problem.layout, sums.extremes
    assert lowest is not None and highest is not None
    weight = layout.weight(sums.total)
    z, spread = layout.sums(sums.total) / weight, layout.spread(sums.total) / weight
    unit = np.ldexp(1 / frame.scale, -problem.y_shift)
    if layout.poisson:
        impurity = (information(z, frame.span - z).mean(0) - spread) * unit
    else:
        impurity = (spread * frame.span - (z * z).mean(0)) * unit * unit
    pure = (lowest == highest).all(0)
    mean = np.where(
        lowest == highest, lowest, np.clip(frame.centre + z / frame.scale, lowest, highest)
    )
    return Summary(
        n_rows=size,
        weight=_user_weight(problem, weight, frame),
        impurity=np.where(pure, 0, np.maximum(impurity, 0)),
        pure=pure,
        raw=np.ldexp(mean, -problem.y_shift)[:, None],
        counts=np.zeros((layout.n_outputs, 0, len(size)), np.int32),
    )


def _user_weight(problem: Problem, weight: Host, frame: Frame) -> Host:
    if frame.unit is None:
        return real(weight)
    return np.ldexp(weight / frame.unit, -problem.weight_shift)


def _add_up(worker: Worker, layout: Layout, start: Host, size: Host, frame: Frame) -> Sums:
    ops = worker.ops

    def task(tile: Tile) -> Sums:
        runs, capacity = runs_for(ops, tile.start, tile.length)
        frames = pad_all(ops, select(frame, tile.runs))
        return ops.run(_sum_tile, worker.entries, runs, frames, layout=layout, size=capacity)

    tiles = cut_runs(ops, start, size, ops.sizes.rows, max(1, ops.sizes.scan // layout.width))
    parts = [
        select(part, slice(len(tile.start)))
        for tile, part in zip(tiles, ops.fetch(ops.map(task, tiles)), strict=True)
    ]
    # A node that spans tiles has a piece in each.
    node = np.concatenate([np.arange(tile.runs.start, tile.runs.stop) for tile in tiles])
    first = node.searchsorted(np.arange(len(size)))

    def merge(how: np.ufunc, pieces: Sequence[Any]) -> Any:
        return None if pieces[0] is None else how.reduceat(np.concatenate(pieces, -1), first, -1)

    total, counts, extremes = zip(*parts, strict=True)
    hows = (np.minimum, np.maximum, np.maximum)
    merged = map(merge, hows, zip(*extremes, strict=True))
    return Sums(merge(np.add, total).astype(layout.dtype), merge(np.add, counts), Extremes(*merged))


def _sum_tile(
    ops: Ops, entries: Entries, runs: Runs, frame: Frame, layout: Layout, size: int
) -> Sums:
    y, weight = read_targets(ops, entries_in(ops, entries, runs, size))
    amounts = layout.amounts(y, weight, repeat_all(ops, frame, runs.length, size))
    counts = lowest = highest = heaviest = None
    if layout.weights == "fractional":
        heaviest = ops.reduce_runs("maximum", weight, runs.length)
    if not layout.n_classes:
        lowest, highest = (ops.reduce_runs(how, y, runs.length) for how in ("minimum", "maximum"))
    elif weight is not None:
        plain = Layout(layout.n_outputs, layout.n_classes)
        counts = plain.add_runs(ops, Amounts(y, None, None), runs.length, size)
    total = layout.add_runs(ops, amounts, runs.length, size)
    return Sums(total, counts, Extremes(lowest, highest, heaviest))
