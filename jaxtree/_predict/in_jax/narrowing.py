"""Refusing raw arrays that JAX may have cut to 32 bits, where a tree needs all 64.

Such a tree must be known while a function is traced, and yet stack with others. Static data would
forbid that, so the mark is a dtype: a table's `depth` is float32 in place of uint32. `jit` traces
again for it, and a stack has it if any of its trees does.
"""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Int

from jaxtree._predict.in_jax.raw import first_opaque_column
from jaxtree._predict.in_jax.walk import Table
from jaxtree._schema import Column, Schema


def marked_depths(schema: Schema, tested: Int[np.ndarray, "columns"], depth: int) -> list[Any]:
    """For the table of one word, which float32 takes; and that of two, which int32 takes."""
    takes_arrays = first_opaque_column(schema) is None
    columns = [schema.columns[feature] for feature in tested if takes_arrays]
    rounds = any(column.too_fine or _loses_categories(column) for column in columns)
    wraps = any(column.too_wide or _has_wide_categories(column) for column in columns)
    return [np.float32(depth) if is_marked else np.uint32(depth) for is_marked in (rounds, wraps)]


def refuse_narrowed(X: Any, tables: Sequence[Table]) -> None:
    """A NumPy array that comes straight from the caller has lost nothing."""
    if not isinstance(X, jax.Array) or jax.dtypes.canonicalize_dtype(np.float64) == np.float64:
        return
    for table, narrow, wide in zip(tables, ("float32", "int32"), ("float64", "int64"), strict=True):
        if X.dtype == narrow and table.depth.dtype != np.uint32:
            raise TypeError(
                f"This tree splits on values that {narrow} cannot tell apart, and with x64 off JAX "
                f"turns {wide} into {narrow}. Pass model.encode(X) instead of the array."
            )


def _has_wide_categories(column: Column) -> bool:
    limits = np.iinfo(np.int32)
    return any(type(c) is int and not limits.min <= c <= limits.max for c in column.categories)


def _loses_categories(column: Column) -> bool:
    with np.errstate(over="ignore", under="ignore"):
        rounded = np.array(column.categories, float).astype(np.float32).tolist()
    return list(map(column.codes.get, rounded)) != list(range(len(rounded)))
