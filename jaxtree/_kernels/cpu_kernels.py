"""The compiled parts of the CPU primitives, shaped for XLA's CPU back end."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Annotated, Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxtree._kernels.ops import R, T, Term
from jaxtree._typing import Array

# Rows per turn of the histogram loop: few enough to waste little on a short tile.
STRIP = 512
# XLA would leave half of a wide vector unit idle, and start threads beside those of `n_jobs`.
OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}


@partial(jax.jit, static_argnums=(0, 1), compiler_options=OPTIONS)
def fused(formula: Callable[[Any, T], R], static: Hashable, arrays: T) -> R:
    return formula(static, arrays)


@partial(jax.jit, static_argnums=(3, 4, 5), compiler_options=OPTIONS)
def histogram(
    bins: Annotated[Array, "capacity columns"],
    terms: Sequence[Term],
    n_rows: Array,
    shape: tuple[int, int, int],
    dtype: type,
    dense: bool,
) -> Array:
    """Counts by (slot, stat, column, bin), or if `dense` by (slot, column, bin, stat).

    In place of its statistic, a term has the flat index of its first column's first bin.
    """
    (slots, n_bins, width), columns = shape, bins.shape[1]

    def add_strip(strip: Array, counts: Array) -> Array:
        def rows(array: Array, axis: int = 0) -> Array:
            return lax.dynamic_slice_in_dim(array, strip * STRIP, STRIP, axis)

        cell = rows(bins) + jnp.arange(columns, dtype=jnp.uint32) * n_bins
        real = strip * STRIP + jnp.arange(STRIP) < n_rows
        for first, amount in terms:
            at = jnp.where(real, rows(first), len(counts))[:, None] + cell
            added = 1 if amount is None else rows(amount, -1).T[:, None]
            counts = counts.at[at].add(added, mode="drop")
        return counts

    cells = slots * columns * n_bins
    counts = jnp.zeros((cells, width) if dense else cells * width, dtype)
    counts = lax.fori_loop(0, -(-n_rows // STRIP), add_strip, counts)
    return counts.reshape((slots, columns, n_bins, width) if dense else (slots, width, columns, -1))
