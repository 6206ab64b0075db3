"""The primitives in pure JAX: all state stays on the device, and no loop has a run-time length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxtree._kernels.ops import BEYOND, Ops, R, Reduction, Sizes, T, Term
from jaxtree._typing import Array, Host

# Each keeps a stage's temporaries near 1 GiB, by `benchmarks.h100`.
ACCELERATOR_SIZES = Sizes(
    rows=1 << 24,
    cells=1 << 28,
    open_cells=1 << 24,
    tally=1 << 24,
    sort=1 << 24,
    long_sort=1 << 24,
    scan=1 << 26,
    edges=1 << 26,
    columns=1 << 10,
    histograms=1 << 28,
)
# Below these a launch costs more than the work, so smaller shapes would only add compilations.
MIN_ITEMS = 1 << 12
MIN_RUNS = 1 << 10
MIN_SLOTS = 16
# Atomic additions to few addresses queue up; copies spread them over about this many.
SCATTER_TARGETS = 1 << 20
MAX_REPLICAS = 64
# Host arrays go over in pieces of this many bytes, so no second copy of the table is staged.
TRANSFER_BYTES = 1 << 28


def power_of_four(count: int, least: int = 1) -> int:
    return max(least, 4 ** (((count - 1).bit_length() + 1) // 2))


def padded_rows(count: int) -> int:
    """Eight sizes to an octave: at most an eighth is wasted, and similar tables share kernels."""
    step = max(MIN_ITEMS, 1 << max(count.bit_length() - 4, 0))
    return -(-count // step) * step


@cache
def compiled(stage: Callable[..., R], static: tuple[str, ...], in_place: bool) -> Callable[..., R]:
    donated = (1,) if in_place else ()
    return jax.jit(stage, static_argnums=0, static_argnames=static, donate_argnums=donated)


def _write_rows(ops: Ops, array: Array, piece: Array, first: Array) -> Array:
    return lax.dynamic_update_slice_in_dim(array, piece, first, 0)


def _replicas(targets: int, items: int) -> int:
    return max(1, min(MAX_REPLICAS, SCATTER_TARGETS // targets, items // targets))


def _scatter(how: Reduction, index: Array, values: Array, count: int) -> Array:
    """Reduce the last axis of `values` by `index`, dropping indices from `count` on."""
    replicas = _replicas(count, len(index))
    limits = (-np.inf, np.inf)
    if jnp.issubdtype(values.dtype, jnp.integer):
        limits = (np.iinfo(values.dtype).min, np.iinfo(values.dtype).max)
    blank = {"add": 0, "maximum": limits[0], "minimum": limits[1]}[how]
    copies = jnp.full((*values.shape[:-1], replicas, count), blank, values.dtype)
    at = copies.at[..., jnp.arange(len(index)) % replicas, index]
    if how == "add":
        return at.add(values, mode="drop").sum(-2, dtype=values.dtype)
    return getattr(getattr(at, how[:3])(values, mode="drop"), how[:3])(-2)


def _sort_pairs(keys: Array, values: Array) -> tuple[Array, Array]:
    """XLA hands a sort to CUB's radix sort if it is flat, with one value and an unsigned key."""
    lowest = np.iinfo(keys.dtype).min
    unsigned = (keys ^ lowest).view(f"u{keys.dtype.itemsize}")
    unsigned, values = lax.sort((unsigned, values), num_keys=1, is_stable=True)
    return unsigned.view(keys.dtype) ^ lowest, values


@dataclass(frozen=True)
class Accelerator(Ops):
    xp: ClassVar[ModuleType] = jnp

    def map(self, task: Callable[[T], R], items: Sequence[T]) -> list[R]:
        return [task(item) for item in items]

    def run(self, stage: Callable[..., R], *arrays: Any, **static: Any) -> R:
        return compiled(stage, tuple(static), False)(self, *arrays, **static)

    def update(self, stage: Callable[..., R], target: R, *arrays: Any, **static: Any) -> R:
        return compiled(stage, tuple(static), True)(self, target, *arrays, **static)

    def fetch(self, arrays: T) -> T:
        return jax.device_get(arrays)

    def place(self, array: Array) -> Array:
        if isinstance(array, jax.Array):
            return jax.device_put(array, self.device)
        shape = (padded_rows(len(array)), *array.shape[1:])
        placed = jnp.zeros(shape, array.dtype, device=self.device)
        step = min(len(placed), max(1, TRANSFER_BYTES // max(1, array[:1].nbytes)))
        for first in range(0, len(array), step):
            first = min(first, len(placed) - step)
            piece = array[first : first + step]
            piece = np.pad(piece, [(0, step - len(piece))] + [(0, 0)] * (array.ndim - 1))
            placed = self.update(_write_rows, placed, piece, first)
        return placed

    def capacity(self, count: int) -> int:
        # One node can outgrow every tile; it is then padded by an eighth, not fourfold.
        if count > self.sizes.sort:
            return padded_rows(count)
        return power_of_four(count, MIN_ITEMS)

    def pad(self, table: Host, fill: float = 0, least: int = 0) -> Host:
        runs = table.shape[-1]
        padded = np.full(
            (*table.shape[:-1], power_of_four(runs + 1, max(least, MIN_RUNS))), fill, table.dtype
        )
        padded[..., :runs] = table
        return padded

    def slots(self, count: int) -> int:
        return power_of_four(count, MIN_SLOTS)

    def owners(self, length: Array, size: int) -> Array:
        ends = jnp.zeros(size, jnp.int32).at[length.cumsum()[:-1]].add(1, mode="drop")
        return ends.cumsum(dtype=jnp.int32)

    def repeat(self, table: Array, length: Array, size: int) -> Array:
        return self.take(table, self.owners(length, size), -1)

    def reduce_runs(self, how: Reduction, values: Array, length: Array) -> Array:
        if values.dtype == bool:
            values = values.astype(jnp.int32)
        return _scatter(how, self.owners(length, values.shape[-1]), values, len(length))

    def first_in_runs(self, mask: Array, length: Array) -> Array:
        size = mask.shape[-1]
        index = jnp.where(mask, jnp.arange(size, dtype=jnp.int32), size - 1)
        return jnp.minimum(self.reduce_runs("minimum", index, length), size - 1)

    def take(self, array: Array, index: Array, axis: int = 0) -> Array:
        # Clip before XLA narrows the index.
        return jnp.take(array, jnp.minimum(index, array.shape[axis] - 1), axis, mode="clip")

    def take_cells(self, matrix: Array, rows: Array, columns: Array) -> Array:
        return matrix.at[rows, columns].get(mode="clip")

    def take_block(self, matrix: Array, rows: Array, columns: Array) -> Array:
        return self.take_cells(matrix, rows[:, None], columns)

    def put(self, array: Array, index: Array, values: Array) -> Array:
        return array.at[jnp.minimum(index, len(array))].set(values, mode="drop")

    def accumulate(self, array: Array, index: Array, values: Array) -> Array:
        return array.at[jnp.minimum(index, len(array))].add(values, mode="drop")

    def segment_sum(self, index: Array, amount: Array | None, count: int) -> Array:
        amount = jnp.ones(len(index), jnp.int32) if amount is None else amount
        return _scatter("add", jnp.minimum(index, count), amount, count).astype(jnp.int64)

    def histogram(
        self,
        bins: Array,
        rows: Array,
        slot: Array,
        terms: Sequence[Term],
        shape: tuple[int, int, int],
        dtype: type,
    ) -> Array:
        (slots, n_bins, width), columns = shape, bins.shape[1]
        size = slots * n_bins * width * columns
        replicas = _replicas(size, len(rows) * columns)
        replica = jnp.arange(len(rows), dtype=jnp.uint32) % replicas
        first = (jnp.minimum(slot, slots).astype(jnp.uint32) * replicas + replica) * width
        cell = jnp.arange(columns, dtype=jnp.uint32) * n_bins + self.take(bins, rows)
        counts = jnp.zeros(replicas * size, dtype)
        for statistic, amount in terms:
            at = first + jnp.asarray(statistic, jnp.uint32)
            if amount is not None and amount.ndim > 1:
                at += jnp.arange(len(amount), dtype=jnp.uint32)[:, None]
            counts = counts.at[at[..., None] * (columns * n_bins) + cell].add(
                1 if amount is None else amount[..., None], mode="drop"
            )
        counts = counts.reshape(slots, replicas, width, columns, n_bins)
        return counts.sum(1, dtype=dtype).cumsum(-1, dtype=dtype)

    def compact(self, mask: Array, size: int) -> Array:
        place = jnp.where(mask, mask.cumsum(dtype=jnp.int32) - 1, size)
        return jnp.full(size, BEYOND).at[place].set(jnp.arange(len(mask)), mode="drop")

    def sort_runs(self, keys: Array, length: Array) -> tuple[Array, Array]:
        columns, size = keys.shape
        run = (jnp.arange(columns)[:, None] * len(length) + self.owners(length, size)).ravel()
        flat, order = keys.ravel(), jnp.arange(keys.size, dtype=jnp.int32)
        if keys.dtype.itemsize == 4:
            words, order = _sort_pairs((run << 32) + flat, order)
            differs = words[1:] != words[:-1]
        else:
            order = _sort_pairs(flat, order)[1]
            run, order = _sort_pairs(run[order].astype(jnp.uint32), order)
            differs = (run[1:] != run[:-1]) | (jnp.diff(flat[order]) != 0)
        return (order % size).reshape(keys.shape), jnp.append(differs, True).reshape(keys.shape)

    def partition(
        self, branch: Array, length: Array, first: Array, count: int
    ) -> tuple[Array, Array]:
        counts = self.segment_sum(self.repeat(first, length, len(branch)) + branch, None, count)
        order = jnp.arange(len(branch), dtype=jnp.int32)
        branch = jnp.where(order < length.sum(), branch, np.iinfo(branch.dtype).max)
        return _sort_pairs(branch, order)[1], counts

    def distinct(self, ids: Array, bound: int) -> tuple[Array, Array]:
        ids, order = _sort_pairs(ids, jnp.arange(len(ids), dtype=jnp.int32))
        rank = jnp.append(False, ids[1:] != ids[:-1]).cumsum(dtype=jnp.int32)
        values = jnp.full(len(ids), BEYOND).at[rank].set(ids)
        return values, jnp.zeros_like(rank).at[order].set(rank)

    def search(self, known: Array, ids: Array) -> Array:
        return jnp.searchsorted(known, ids, method="scan_unrolled")

    def in_chunks(
        self, step: Callable[[T, Any], tuple[T, R]], carry: T, arrays: Any, size: int, chunk: int
    ) -> R:
        if size <= chunk:
            return step(carry, arrays)[1]
        # The largest power of two that divides the size.
        chunk = min(chunk, size & -size)

        def split(array: Array) -> Array:
            return jnp.moveaxis(array.reshape(*array.shape[:-1], -1, chunk), -2, 0)

        def join(array: Array) -> Array:
            return jnp.moveaxis(array, 0, -2).reshape(*array.shape[1:-1], size)

        return jax.tree.map(join, lax.scan(step, carry, jax.tree.map(split, arrays))[1])
