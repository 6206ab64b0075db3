"""The primitives for the CPU, where XLA's sort is slow and its gathers would copy the table.

Per-row state is NumPy's and tasks run on threads; NumPy and compiled kernels release the GIL.
"""

import math
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from operator import itemgetter
from types import ModuleType
from typing import Any, ClassVar

import jax
import numpy as np

from jaxtree._kernels import cpu_kernels, cpu_sort
from jaxtree._kernels.ops import Ops, R, Reduction, Sizes, T, Term
from jaxtree._kernels.threads import share_out
from jaxtree._ragged import starts
from jaxtree._typing import Array, Host

# Smaller tasks stay in a core's cache, but their threads then spend longer waiting for the GIL.
CPU_SIZES = Sizes(
    rows=1 << 18,
    cells=1 << 21,
    open_cells=1 << 19,
    tally=1 << 19,
    sort=1 << 19,
    long_sort=1 << 19,
    scan=1 << 20,
    edges=1 << 20,
    columns=128,
    histograms=1 << 24,
)
# A dense table of ids beats sorting while it is at most this many times longer than the input.
DENSE_RATIO = 16
# Histograms in a batch: more would mostly be padding near the root.
BATCH = 32
# A formula is compiled for whole chunks and for this part of one. On a smaller part still it is
# quicker in NumPy, and so small tables compile nothing.
SHORT_CHUNK = 8
UNCOMPILED_CHUNK = 32
# Work is shared evenly among the threads, down to this part of a full task.
SHORT_TASK = 16
# From this length on, runs are quicker to copy one by one than to index.
LONG_RUN = 512
# From this length on, it pays to check whether all runs repeat one value, as frames mostly do.
LONG_REPEAT = 1 << 15
# XLA reads a buffer without copying it if it starts on such a boundary.
ALIGNMENT = 64


def _aligned(shape: tuple[int, ...], dtype: Any) -> Host:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + ALIGNMENT, np.uint8)
    return raw[-raw.ctypes.data % ALIGNMENT :][:size].view(dtype).reshape(shape)


def _widen(array: Host, size: int, dtype: Any = None) -> Host:
    """A copy that XLA can read in place, whose last axis runs on to `size` with anything."""
    wide = _aligned((*array.shape[:-1], size), dtype or array.dtype)
    wide[..., : array.shape[-1]] = array
    return wide


def _slices(start: Host, length: Host) -> Iterator[slice]:
    return map(slice, start.tolist(), (start + length).tolist())


@dataclass(frozen=True)
class Cpu(Ops):
    xp: ClassVar[ModuleType] = np
    threads: Executor | None = field(default=None, compare=False)
    n_threads: int = 1
    _lock: threading.Lock = field(default_factory=threading.Lock, compare=False)

    def map(self, task: Callable[[T], R], items: Sequence[T]) -> list[R]:
        if self.threads is None or min(self.n_threads, len(items)) < 2:
            return [task(item) for item in items]

        results: dict[int, R] = {}

        def work(places: Iterator[int]) -> None:
            with self.scope():
                for place in places:
                    results[place] = task(items[place])

        share_out(self.threads, [work] * self.n_threads, range(len(items)))
        return [results[place] for place in range(len(items))]

    def run(self, stage: Callable[..., R], *arrays: Any, **static: Any) -> R:
        return stage(self, *arrays, **static)

    def update(self, stage: Callable[..., R], target: R, *arrays: Any, **static: Any) -> R:
        return stage(self, target, *arrays, **static)

    def fetch(self, arrays: T) -> T:
        return jax.tree.map(np.asarray, arrays)

    def place(self, array: Array) -> Array:
        return np.asarray(array)

    def capacity(self, count: int) -> int:
        return count

    def pad(self, table: Host, fill: float = 0, least: int = 0) -> Host:
        return table

    def slots(self, count: int) -> int:
        return count

    def batch(self, count: int) -> int:
        return BATCH

    def share(self, count: int, most: int) -> int:
        rounds = max(-(-count // (most * self.n_threads)), 1)
        return max(-(-count // (rounds * self.n_threads)), most // SHORT_TASK, 1)

    def by_column(self, matrix: Array) -> Array:
        # A column of bytes stays in the cache, where a scan of rows would miss it every time.
        copy, step = np.empty_like(matrix, order="F"), self.sizes.cells // matrix.shape[1] + 1

        def task(first: int) -> None:
            copy[first : first + step] = matrix[first : first + step]

        self.map(task, range(0, len(matrix), step))
        return copy

    def take_runs(self, array: Array, start: Array, length: Array, size: int) -> Array:
        if size < LONG_RUN * len(start):
            return super().take_runs(array, start, length, size)
        return np.concatenate([array[run] for run in _slices(start, length)])

    def put_runs(self, array: Array, start: Array, length: Array, values: Array) -> Array:
        if len(values) < LONG_RUN * len(start):
            return super().put_runs(array, start, length, values)
        for to, run in zip(_slices(start, length), _slices(starts(length), length), strict=True):
            array[to] = values[run]
        return array

    def take_slab(self, matrix: Array, first: Array, size: int, columns: Array) -> Array:
        slab, rows = _aligned((size, len(columns)), matrix.dtype), matrix[first : first + size]
        adjacent = (np.diff(columns) == 1).all()
        slab[: len(rows)] = rows[:, slice(columns[0], columns[-1] + 1) if adjacent else columns]
        slab[len(rows) :] = slab[len(rows) - 1]
        return slab

    def put_slab(self, matrix: Array, first: Array, values: Array) -> Array:
        matrix[first : first + len(values)] = np.asarray(values)[: len(matrix) - first]
        return matrix

    def repeat(self, table: Array, length: Array, size: int) -> Array:
        if size > LONG_REPEAT and (table == table[..., :1]).all():
            return np.broadcast_to(table[..., :1], (*table.shape[:-1], size))
        return table.repeat(length, -1)

    def reduce_runs(self, how: Reduction, values: Array, length: Array) -> Array:
        return getattr(np, how).reduceat(values, length.cumsum() - length, -1)

    def first_in_runs(self, mask: Array, length: Array) -> Array:
        columns, size = mask.shape
        marked = np.append(np.flatnonzero(mask), 0)
        first = np.arange(columns)[:, None] * size + (length.cumsum() - length)
        return marked[marked[:-1].searchsorted(first)] % size

    def take(self, array: Array, index: Array, axis: int = 0) -> Array:
        array, out = np.asarray(array), None
        if array.ndim == 4:
            # Histograms go on to a kernel.
            out = _aligned((len(index), *array.shape[1:]), array.dtype)
        # Unlike "raise", this mode needs no buffer.
        return array.take(index, axis, out, "clip")

    def take_cells(self, matrix: Array, rows: Array, columns: Array) -> Array:
        if matrix.flags.c_contiguous:
            return self.take(matrix.reshape(-1), rows * np.int64(matrix.shape[1]) + columns)
        if matrix.flags.f_contiguous:
            return self.take(matrix.T.reshape(-1), columns * np.int64(len(matrix)) + rows)
        return matrix[rows, columns]

    def take_block(self, matrix: Array, rows: Array, columns: Array) -> Array:
        first, stop = columns[0], columns[-1] + 1
        if not matrix.flags.c_contiguous or stop - first > 4 * len(columns):
            return self.take_cells(matrix, rows[:, None], columns)
        whole = matrix.shape[1] <= 2 * (stop - first)
        block = self.take(matrix, rows)[:, first:stop] if whole else matrix[rows, first:stop]
        return block if (np.diff(columns) == 1).all() else block.take(columns - first, 1)

    def put(self, array: Array, index: Array, values: Array) -> Array:
        array[index] = values
        return array

    def accumulate(self, array: Array, index: Array, values: Array) -> Array:
        with self._lock:
            for at, value in zip(index, values, strict=False):
                array[at] += value
        return array

    def segment_sum(self, index: Array, amount: Array | None, count: int) -> Array:
        if amount is None:
            return np.bincount(index, minlength=count)
        sums = np.zeros(count, np.int64)
        np.add.at(sums, index, amount.astype(np.int64, copy=False))
        return sums

    def histogram(
        self,
        bins: Array,
        rows: Array,
        slot: Array,
        terms: Sequence[Term],
        shape: tuple[int, int, int],
        dtype: type,
    ) -> Array:
        (_, n_bins, width), columns = shape, bins.shape[1]
        capacity = self.sizes.cells // columns + cpu_kernels.STRIP
        block = _aligned((capacity, columns), np.uint8)
        bins.take(rows, 0, block[: len(rows)], "clip")
        # Dense amounts go in as one window per cell, so there the statistics lie side by side.
        dense = terms[0][1] is not None and terms[0][1].ndim > 1
        plane = columns * n_bins
        wide = [
            (
                _widen(((slot * (1 if dense else width) + statistic) * plane), capacity, np.uint32),
                None if amount is None else _widen(amount, capacity),
            )
            for statistic, amount in terms
        ]
        counts = cpu_kernels.histogram(block, wide, len(rows), shape, dtype, dense)
        used = np.asarray(counts)[: slot[-1] + 1]
        return (np.moveaxis(used, 3, 1) if dense else used).cumsum(-1, dtype)

    def compact(self, mask: Array, size: int) -> Array:
        return np.flatnonzero(mask)

    def sort_runs(self, keys: Array, length: Array) -> tuple[Array, Array]:
        return cpu_sort.sort_runs(keys, length)

    def partition(
        self, branch: Array, length: Array, first: Array, count: int
    ) -> tuple[Array, Array]:
        if count > 2 * len(length):
            counts = np.bincount(first.repeat(length) + branch, minlength=count)
            # NumPy sorts narrow integers by radix.
            return branch.astype(np.min_scalar_type(branch.max())).argsort(kind="stable"), counts
        right = branch.astype(bool)
        left, counts = np.flatnonzero(~right), np.empty(count, np.int64)
        counts[::2] = left.searchsorted(length.cumsum()) - left.searchsorted(starts(length))
        counts[1::2] = length - counts[::2]
        return np.concatenate([left, np.flatnonzero(right)]), counts

    def distinct(self, ids: Array, bound: int) -> tuple[Array, Array]:
        if bound > DENSE_RATIO * len(ids):
            return np.unique(ids, return_inverse=True)
        seen, place = np.zeros(bound, bool), np.empty(bound, np.intp)
        seen[ids] = True
        values = np.flatnonzero(seen)
        place[values] = np.arange(len(values))
        return values, self.take(place, ids)

    def search(self, known: Array, ids: Array) -> Array:
        return known.searchsorted(ids)

    def look_up(self, known: Array, values: Array, ids: Array) -> Array:
        if known[-1] > DENSE_RATIO * len(ids):
            return super().look_up(known, values, ids)
        return self.take(self.put(np.empty(known[-1] + 1, values.dtype), known, values), ids)

    def in_chunks(
        self, step: Callable[[T, Any], tuple[T, R]], carry: T, arrays: Any, size: int, chunk: int
    ) -> R:
        if size <= chunk:
            return step(carry, arrays)[1]
        pieces = []
        for first in range(0, size, chunk):
            piece = jax.tree.map(itemgetter((..., slice(first, first + chunk))), arrays)
            carry, result = step(carry, piece)
            pieces.append(result)
        return jax.tree.map(lambda *parts: np.concatenate(parts, -1), *pieces)

    def fuse(
        self, formula: Callable[[Any, T], R], static: Hashable, arrays: T, chunk: int | None = None
    ) -> R:
        if chunk is None:
            return self.fetch(cpu_kernels.fused(formula, static, arrays))
        size = jax.tree.leaves(arrays)[0].shape[-1]
        if size * UNCOMPILED_CHUNK <= chunk:
            return formula(static, arrays)
        padded = chunk // SHORT_CHUNK if size * SHORT_CHUNK <= chunk else chunk
        wide = jax.tree.map(lambda array: _widen(array, padded), arrays)
        result = cpu_kernels.fused(formula, static, wide)
        return jax.tree.map(lambda array: np.asarray(array)[..., :size], result)
