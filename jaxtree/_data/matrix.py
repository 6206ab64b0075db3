"""Numbers of any dtype as one float matrix that loses nothing."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, Shaped

from jaxtree._data.jax_arrays import where_it_lies

FLOATS = (np.dtype(np.float32), np.dtype(np.float64))
# Cells handled at a time: as float64 they fill half of a typical L2 cache.
BLOCK_CELLS = 2**16
# float32 holds every integer up to this size.
FLOAT32_WHOLE = 2**24


def float_matrix(
    array: Shaped[np.ndarray | jax.Array, "rows features"],
) -> Float[np.ndarray | jax.Array, "rows features"]:
    """The array itself if it is contiguous float32 or float64; a JAX array stays where it is."""
    if isinstance(array, np.ndarray):
        if array.dtype not in FLOATS:
            return array.astype(narrowest_float([array]), order="C")
        return array if array.flags.forc else np.ascontiguousarray(array)
    if array.dtype in FLOATS:
        return array
    with where_it_lies():
        narrow = array.dtype.itemsize <= 2 or jax.device_get(_small_integers(array))
        return array.astype(np.float32 if narrow else np.float64)


def stack_columns(
    columns: Sequence[Shaped[np.ndarray, "rows"]],
) -> Float[np.ndarray, "rows features"]:
    """In Fortran order, which is filled in one pass."""
    dtype = narrowest_float(columns)
    return np.stack(columns, dtype=dtype, casting="unsafe").T


def narrowest_float(arrays: Sequence[np.ndarray]) -> type[np.floating]:
    """float32 if it holds every value exactly, else float64."""
    return np.float32 if all(map(_fits_float32, arrays)) else np.float64


def _fits_float32(array: np.ndarray) -> bool:
    if np.can_cast(array.dtype, np.float32) or not array.size:
        return True
    if array.dtype.kind in "iu":
        return array.min() >= -FLOAT32_WHOLE and array.max() <= FLOAT32_WHOLE
    blocks = (array[start : start + BLOCK_CELLS] for start in range(0, len(array), BLOCK_CELLS))
    with np.errstate(over="ignore", under="ignore"):
        return all(
            ((block.astype(np.float32) == block) | np.isnan(block)).all() for block in blocks
        )


@jax.jit
def _small_integers(array: Shaped[jax.Array, "rows features"]) -> Bool[jax.Array, ""]:
    return jnp.abs(array.astype(np.float64)).max() <= FLOAT32_WHOLE
