"""Adding up runs of entries. What each entry adds is kept beside it, for the search to read."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float64, Int, Int64, UInt16, UInt32

from jaxtree._grow.cpu_backend.cells import frozen, signed
from jaxtree._grow.cpu_backend.workers import Workers
from jaxtree._grow.criteria.formulas import Criterion
from jaxtree._grow.criteria.scales import FixedPointScale, NodeStats
from jaxtree._grow.criteria.statistics import Layout
from jaxtree._grow.problem import Problem
from jaxtree._kernels.loops import inner, loop
from jaxtree._typing import Host


class Targets(NamedTuple):
    """By row, and shifted as the problem says."""

    # Class indices, or float64 values.
    y: UInt16[Host, "outputs rows"] | Float64[Host, "outputs rows"]
    # Empty if all are 1.
    weight: Float64[Host, "_"]


class Entries(NamedTuple):
    row: UInt32[Host, "entries"]
    # Multiplies the row's weight; empty if all are 1.
    factor: Float64[Host, "_"]
    # For classes, each output's label and the weight. For regression no label, and each statistic
    # but the count. They are in the scale in which the entry's node was last added up.
    label: UInt16[Host, "outputs entries"]
    amount: Int[Host, "amounts entries"]

    @property
    def dtype(self) -> np.dtype:
        return self.amount.dtype


class Runs(NamedTuple):
    start: Int64[Host, "runs"]
    size: Int64[Host, "runs"]
    # The run's place among the scales.
    node: Int64[Host, "runs"]


def read_targets(problem: Problem) -> Targets:
    y, weight = np.asarray(problem.data.y).T, np.zeros(0)
    if problem.reads_weights:
        weight = np.ldexp(np.asarray(problem.data.weight), problem.weight_shift)
    y = y.astype(np.uint16, order="C") if problem.layout.n_classes else y * 2.0**problem.y_shift
    return Targets(frozen(y), frozen(weight))


def new_entries(
    layout: Layout, row: UInt32[Host, "entries"], factor: Float64[Host, "_"]
) -> Entries:
    if not layout.n_classes:
        amount = np.empty((layout.n_sums + 2, len(row)), layout.dtype)
        return Entries(row, factor, np.empty((0, len(row)), np.uint16), amount)
    label = np.empty((layout.n_outputs, len(row)), np.uint16)
    return Entries(row, factor, label, np.ones((1, len(row)), layout.dtype))


def entry_cost(layout: Layout) -> int:
    return layout.n_outputs * (2 if layout.n_classes else 6)


class RunAdder:
    """Adds up runs, a range of them at a time, into `stats`."""

    def __init__(
        self,
        workers: Workers,
        criterion: Criterion,
        targets: Targets,
        entries: Entries,
        runs: Runs,
        scale: FixedPointScale,
    ) -> None:
        layout, count = criterion.layout, len(runs.start)
        total, heaviest = np.empty((layout.width, count), layout.dtype), np.empty(count)
        inputs = targets.y, targets.weight, entries, runs
        counts = lowest = highest = None
        if layout.n_classes:
            counts = np.empty((layout.n_sums * layout.weighted, count), np.int64)
            self._loop = workers.form(_add_up_classes)
            self._arguments: tuple[Any, ...] = (
                layout,
                *inputs,
                scale.unit,
                total,
                heaviest,
                counts,
            )
        else:
            lowest, highest = np.empty((2, layout.n_outputs, count))
            in_scale = scale.unit, np.ascontiguousarray(scale.centre), scale.factor, scale.span
            self._loop = workers.form(_add_up_targets)
            self._arguments = (criterion, *inputs, *in_scale, total, heaviest, lowest, highest)
        self._width = layout.width
        self.stats = NodeStats(
            total=total,
            counts=counts if layout.weighted else None,
            lowest=lowest,
            highest=highest,
            heaviest=heaviest if layout.fractional else None,
        )

    def add_up(self, first: int, stop: int) -> None:
        # Threads that added into neighbouring places of `stats` would fight over cache lines.
        self._loop(first, stop, *self._arguments, np.empty((2, self._width), np.int64))


def merge_runs(stats: NodeStats, first: Int64[Host, "nodes"]) -> NodeStats:
    """The statistics of nodes that are made of the runs from `first` on."""
    merges = np.add, np.add, np.minimum, np.maximum, np.maximum
    return NodeStats._make(
        None if field is None else merge.reduceat(field, first, -1, field.dtype)
        for merge, field in zip(merges, stats, strict=True)
    )


@inner
def add_entry(layout: Layout, entries: Entries, entry: int, stats: Int[Host, "stats"]) -> None:
    if layout.n_classes:
        for output in range(layout.n_outputs):
            own = output * layout.n_classes + signed(entries.label[output, entry])
            stats[own] += entries.amount[0, entry]
    else:
        for own in range(layout.n_sums + 2):
            stats[own] += entries.amount[own, entry]
    if layout.counted:
        stats[layout.width - 1] += 1


@inner
def _weight_of(weight: Float64[Host, "_"], entries: Entries, entry: int) -> float:
    own = weight[entries.row[entry]] if len(weight) else 1.0
    return own * entries.factor[entry] if len(entries.factor) else own


@loop
def _add_up_classes(
    first: int,
    stop: int,
    layout: Layout,
    y: UInt16[Host, "outputs rows"],
    weight: Float64[Host, "_"],
    entries: Entries,
    runs: Runs,
    unit: Float64[Host, "nodes"],
    total: Int[Host, "stats runs"],
    heaviest: Float64[Host, "runs"],
    counts: Int64[Host, "sums runs"],
    room: Int64[Host, "2 stats"],
) -> None:
    for run in range(first, stop):
        start, size = runs.start[run], runs.size[run]
        rows, amount = entries.row[start : start + size], entries.amount[0, start : start + size]
        if layout.weighted:
            most = 0.0
            for at in range(size):
                own = _weight_of(weight, entries, start + at)
                amount[at], most = layout.row_weight(own, unit[runs.node[run]]), max(most, own)
            heaviest[run] = most

        class_rows, class_weight = room[0], room[1]
        for output in range(layout.n_outputs):
            labels, label = y[output], entries.label[output, start : start + size]
            for k in range(layout.n_classes):
                class_rows[k] = class_weight[k] = 0
            for at in range(size):
                label[at] = labels[rows[at]]
            for at in range(size):
                class_weight[label[at]] += amount[at]
            if layout.weighted:
                for at in range(size):
                    class_rows[label[at]] += 1
            for k in range(layout.n_classes):
                total[output * layout.n_classes + k, run] = class_weight[k]
                if layout.weighted:
                    counts[output * layout.n_classes + k, run] = class_rows[k]
        if layout.counted:
            total[layout.width - 1, run] = size


@loop
def _add_up_targets(
    first: int,
    stop: int,
    criterion: Criterion,
    y: Float64[Host, "outputs rows"],
    weight: Float64[Host, "_"],
    entries: Entries,
    runs: Runs,
    unit: Float64[Host, "nodes"],
    centre: Float64[Host, "outputs nodes"],
    factor: Float64[Host, "nodes"],
    span: Float64[Host, "nodes"],
    total: Int64[Host, "stats runs"],
    heaviest: Float64[Host, "runs"],
    lowest: Float64[Host, "outputs runs"],
    highest: Float64[Host, "outputs runs"],
    room: Int64[Host, "2 stats"],
) -> None:
    layout = criterion.layout
    for run in range(first, stop):
        start, size, node = runs.start[run], runs.size[run], runs.node[run]
        rows = entries.row[start : start + size]
        q = entries.amount[layout.n_sums, start : start + size]
        spread = entries.amount[layout.n_sums + 1, start : start + size]
        most, all_weight, all_spread = 0.0, 0, 0
        for at in range(size):
            own = _weight_of(weight, entries, start + at)
            q[at], spread[at], most = layout.row_weight(own, unit[node]), 0, max(most, own)
            all_weight += q[at]

        for output in range(layout.n_outputs):
            targets, amount = y[output], entries.amount[output, start : start + size]
            own_centre, own_factor, own_span = centre[output, node], factor[node], span[node]
            least, greatest, all_amount = np.inf, -np.inf, 0
            for at in range(size):
                target = targets[rows[at]]
                least, greatest = min(least, target), max(greatest, target)
                z = (target - own_centre) * own_factor
                amount[at], own_spread = criterion.row_sums(z, np.float64(q[at]), own_span)
                spread[at] += own_spread
                all_amount, all_spread = all_amount + amount[at], all_spread + own_spread
            total[output, run] = all_amount
            lowest[output, run], highest[output, run] = least, greatest
        total[layout.n_sums, run], total[layout.n_sums + 1, run] = all_weight, all_spread
        heaviest[run] = most
        if layout.counted:
            total[layout.width - 1, run] = size
