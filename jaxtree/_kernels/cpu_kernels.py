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


@partial(jax.jit, static_argnums=(0, 1))
def fused(formula: Callable[[Any, T], R], static: Hashable, arrays: T) -> R:
    return formula(static, arrays)


@partial(jax.jit, static_argnums=(3, 4, 5))
def histogram(
    bins: Annotated[Array, "capacity columns"],
    terms: Sequence[Term],
    strips: Array,
    shape: tuple[int, int, int],
    dtype: type,
    dense: bool,
) -> Annotated[Array, "slots bins stats columns"]:
    """Each term's statistic already includes its slot; padding goes to the slot past the last."""
    (slots, n_bins, width), columns = shape, bins.shape[1]

    def add_strip(strip: Array, counts: Array) -> Array:
        def rows(array: Array, axis: int = 0) -> Array:
            return lax.dynamic_slice_in_dim(array, strip * STRIP, STRIP, axis)

        cell = rows(bins).astype(jnp.uint32) * (columns if dense else width * columns)
        cell += jnp.arange(columns, dtype=jnp.uint32)
        for first, amount in terms:
            counts = counts.at[cell + rows(first)[:, None]].add(
                1 if amount is None else rows(amount, -1).T[:, None], mode="promise_in_bounds"
            )
        return counts

    cells = (slots + 1) * n_bins * columns
    counts = jnp.zeros((cells, width) if dense else cells * width, dtype)
    counts = lax.fori_loop(0, strips, add_strip, counts)
    if dense:
        counts = counts.reshape(-1, n_bins, columns, width).swapaxes(2, 3)
    return _sum_over_bins(counts.reshape(-1, n_bins, width, columns)[:slots])


def _sum_over_bins(counts: Annotated[Array, "slots bins stats columns"]) -> Array:
    """XLA's own `cumsum` does not vectorise."""

    def add_bin(at: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        running = state[0] + lax.dynamic_slice_in_dim(counts, at, 1, 1)
        return running, lax.dynamic_update_slice_in_dim(state[1], running, at, 1)

    start = jnp.zeros_like(counts[:, :1]), jnp.zeros_like(counts)
    return lax.fori_loop(0, counts.shape[1], add_bin, start)[1]
