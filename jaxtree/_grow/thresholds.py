"""Where to put a threshold between the two values that a cut parts."""

from typing import Annotated

import numpy as np

from jaxtree._grow.team import Team
from jaxtree._grow.worker import Worker
from jaxtree._kernels.keys import from_keys, missing_key, to_keys
from jaxtree._kernels.ops import Ops
from jaxtree._tree import C45_EPSILON
from jaxtree._typing import Array, Host

# Decimal places kept beyond the gap's first digit.
FINER = 3
# As many places beyond J48's tolerance.
C45_PLACES = 6 + FINER
# Powers of ten up to this one are exact in float64, so scaling by them rounds once.
EXACT_POWER = 22


def midway(low: Annotated[Host, "cuts"], high: Annotated[Host, "cuts"]) -> Annotated[Host, "cuts"]:
    """A short number t with low <= t < high; infinity where only missing values lie above."""
    middle = low / 2 + high / 2
    places = FINER - np.floor(np.log10(high - low))
    # Next to an infinity there is no middle.
    below_high = np.where(high == np.inf, 0, high - np.maximum(abs(high), 1))
    threshold = low
    for better, sound in (
        (np.nextafter(high, -np.inf), low == -np.inf),
        (below_high, low == -np.inf),
        (middle, True),
        (_rounded(middle, places), True),
    ):
        fits = sound & np.isfinite(better) & (low <= better) & (better < high)
        threshold = np.where(fits, better, threshold)
    return np.where(np.isnan(high), np.inf, threshold + 0.0)


def c45_thresholds(team: Team, column: Host, low: Host, high: Host) -> Annotated[Host, "cuts"]:
    """J48's: the column's largest training value up to the middle, plus its tolerance."""
    middle = low / 2 + high / 2
    middle = np.where(middle < high, middle, low)
    limit = np.where(middle + C45_EPSILON < high, _within_epsilon(middle), middle)
    parts = team.gather(team.each(lambda worker: _largest_up_to(worker, column, limit)))
    value = np.maximum(np.max(parts, 0), low)
    edge = _rounded(value + C45_EPSILON, C45_PLACES) + 0.0
    return np.where(np.isfinite(value), edge, midway(low, high))


def _rounded(value: Host, places: Host | int) -> Host:
    """Short in print (0.600001, not 0.6000009999999999), where float64 can round it exactly."""
    scale = 10.0 ** np.minimum(np.abs(places), EXACT_POWER)
    short = np.where(places > 0, np.rint(value * scale) / scale, np.rint(value / scale) * scale)
    exact = (np.abs(places) <= EXACT_POWER) & (abs(value) * 10.0**places < 2**53)
    return np.where(exact, short, value)


def _within_epsilon(value: Host) -> Host:
    """The largest x with x - value < C45_EPSILON, to within a rounding."""
    edge = value + C45_EPSILON
    return np.where(edge - value < C45_EPSILON, edge, np.nextafter(edge, -np.inf))


def _largest_up_to(worker: Worker, column: Host, limit: Host) -> Host:
    """Minus infinity for the columns of other workers."""
    ops, dtype, values = worker.ops, worker.matrix.dtype, np.full(len(column), -np.inf)
    own = np.flatnonzero((worker.span.start <= column) & (column < worker.span.stop))
    if not len(own):
        return values
    narrow = limit[own].astype(dtype)
    keys = to_keys(np.where(narrow > limit[own], np.nextafter(narrow, dtype.type(-np.inf)), narrow))
    lane = column[own] - worker.span.start
    found = ops.run(_floor_keys, worker.sorted_keys, ops.pad(lane), ops.pad(keys))
    values[own] = from_keys(ops.fetch(found)[: len(own)], dtype)
    return values


def sort_columns(worker: Worker, n_rows: int) -> Annotated[Array, "columns rows"]:
    """The keys of the root's entries, sorted in each column."""
    ops = worker.ops
    keys = ops.xp.empty((worker.n_columns, len(worker.entries.row)), f"i{worker.matrix.itemsize}")

    def task(column: int) -> None:
        nonlocal keys
        keys = ops.update(_sort_column, keys, worker.matrix, worker.entries.row, column, n_rows)

    ops.map(task, np.flatnonzero(~worker.categorical).tolist())
    return keys


def _sort_column(
    ops: Ops, keys: Array, matrix: Array, row: Array, column: Array, n: Array
) -> Array:
    own = to_keys(ops.take_cells(matrix, row, column))
    own = ops.xp.where(ops.xp.arange(len(row)) < n, own, missing_key(own))
    return ops.put(keys, column, ops.xp.sort(own))


def _floor_keys(
    ops: Ops, keys: Annotated[Array, "columns rows"], column: Array, limit: Array
) -> Array:
    """A binary search, written out, for the last key up to each limit."""
    xp, size = ops.xp, keys.shape[1]
    at = xp.zeros(len(limit), np.int64)
    for bit in reversed(range(size.bit_length())):
        probe = xp.minimum(at + (1 << bit), size - 1)
        at = xp.where(ops.take_cells(keys, column, probe) <= limit, probe, at)
    return ops.take_cells(keys, column, at)
