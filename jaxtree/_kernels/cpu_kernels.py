"""The compiled parts of the CPU primitives, shaped for XLA's CPU back end."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

import jax
import jax.numpy as jnp
from jax import lax

from jaxtree._kernels.ops import Term
from jaxtree._typing import Array

# Rows per turn of the histogram loop: few enough to waste little on a short tile.
STRIP = 512
# Items that one level of the prefix sum adds by shifted copies, which vectorise.
RADIX = 8


@partial(jax.jit, static_argnames=("shape", "dtype"))
def histogram(
    bins: Annotated[Array, "capacity columns"],
    terms: Sequence[Term],
    strips: Array,
    shape: tuple[int, int, int],
    dtype: type,
) -> Annotated[Array, "slots bins stats columns"]:
    """Each term's statistic already includes its slot; padding goes to the slot past the last."""
    (slots, n_bins, width), columns = shape, bins.shape[1]

    def add_strip(strip: Array, counts: Array) -> Array:
        def rows(array: Array) -> Array:
            return lax.dynamic_slice_in_dim(array, strip * STRIP, STRIP)

        cell = rows(bins).astype(jnp.uint32) * (width * columns)
        cell += jnp.arange(columns, dtype=jnp.uint32)
        for first, amount in terms:
            counts = counts.at[cell + rows(first)[:, None]].add(
                1 if amount is None else rows(amount)[:, None], mode="promise_in_bounds"
            )
        return counts

    counts = jnp.zeros((slots + 1) * n_bins * width * columns, dtype)
    counts = lax.fori_loop(0, strips, add_strip, counts).reshape(-1, n_bins, width, columns)
    return prefix_sum(counts[:slots], 1)


def prefix_sum(values: Array, axis: int) -> Array:
    """XLA's own `cumsum` does not vectorise."""
    axis %= values.ndim
    size, step = values.shape[axis], 1
    zero = jnp.zeros((), values.dtype)

    def shifted(array: Array, by: int) -> Array:
        return lax.pad(
            array, zero, [(by, -by, 0) if a == axis else (0, 0, 0) for a in range(array.ndim)]
        )

    while step < size:
        values = sum(shifted(values, by) for by in range(0, min(size, step * RADIX), step))
        values = lax.optimization_barrier(values)
        step *= RADIX
    return values
