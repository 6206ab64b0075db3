"""Turning a raw array into the words that a walk reads, as the estimator would encode it."""

from numbers import Real
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Int32, Shaped, UInt32

from jaxtree._predict.in_jax.walk import Cells, item
from jaxtree._predict.in_jax.words import exceeds, is_missing, split, split_integers, threshold_keys
from jaxtree._schema import UNSEEN, Column, Schema


class Codebook(NamedTuple):
    """The categories that are numbers, for numbers of one width.

    Each has two bounds, the float just below it and itself. A value that exceeds an odd number
    of its column's bounds is a category. Where several values stand for one category, the code of
    each follows its bounds' words.
    """

    bounds: Int32[jax.Array, "bounds words"]
    # Each column's part of `bounds`; empty for a numeric column.
    start: UInt32[jax.Array, "features"]
    count: UInt32[jax.Array, "features"]  # type: ignore[assignment]  # `jax.export` files name it.


def first_opaque_column(schema: Schema) -> str | None:
    """The name of a column that an array of numbers cannot hold, if there is one."""
    return next((column.name for column in schema.columns if not _holds_numbers(column)), None)


def _holds_numbers(column: Column) -> bool:
    if column.kind != "category":
        return column.kind in ("number", "boolean")
    return all(isinstance(label, Real) and float(label) == label for label in column.categories)


def codebook(schema: Schema, words: int) -> Codebook:
    by_column = [sorted(column.codes.items()) for column in schema.columns]
    labels, codes = np.array([pair for pairs in by_column for pair in pairs], float).T
    with np.errstate(over="ignore", under="ignore"):
        # No float is below −inf, but a negative NaN's key is.
        below = np.where(labels == -np.inf, -np.nan, np.nextafter(labels, -np.inf))
    bounds = threshold_keys(np.stack([below, labels], axis=1).ravel(), words)
    if len(labels) > schema.n_categories.sum():
        bounds = np.column_stack([bounds, codes.astype(np.int32).repeat(2)])
    count = 2 * np.array(list(map(len, by_column)), np.uint32)
    return Codebook(*jax.device_put((bounds, count.cumsum(dtype=np.uint32) - count, count)))


def raw_cells(X: Any) -> Shaped[jax.Array, "... words"]:
    """The words of an array of real numbers, which are compared as float64."""
    X = X if isinstance(X, jax.Array) else np.asarray(X)
    is_integer = jnp.issubdtype(X.dtype, jnp.integer)
    if not (is_integer or X.dtype == bool or jnp.issubdtype(X.dtype, jnp.floating)):
        raise TypeError(f"X must hold real numbers, not {X.dtype}; pass model.encode(X) instead.")
    if is_integer and X.dtype.itemsize == 4:
        return split_integers(X)
    wanted = np.float32 if X.dtype.itemsize <= 4 else np.float64
    return split(X if X.dtype == wanted else X.astype(wanted))


def with_codes(book: Codebook, cells: Cells) -> Cells:
    """Replace the values of the categorical columns by their codes."""

    def code_cell(
        start: jax.Array, count: jax.Array, cell: Shaped[jax.Array, "words"]
    ) -> jax.Array:
        number, words = list(cell.view(np.int32)), len(cell)

        def halve(below: jax.Array, stride: jax.Array) -> tuple[jax.Array, None]:
            above = exceeds(number, list(item(book.bounds, start + below + stride - 1)[:words]))
            return jnp.where((below + stride <= count) & above, below + stride, below), None

        below, _ = jax.lax.scan(halve, jnp.zeros_like(number[0], np.uint32), strides)
        has_codes = book.bounds.shape[-1] > words
        code = item(book.bounds, start + below, words) if has_codes else below // 2
        code = jnp.where(below % 2 == 1, code.astype(np.int32), UNSEEN)
        coded = split(code.astype(np.float32)) if words == 1 else split_integers(code)
        return jnp.where((count == 0) | is_missing(number), cell, coded)

    # The steps of a binary search: ..., 4, 2, 1.
    strides = 1 << jnp.arange(len(book.bounds).bit_length(), dtype=np.uint32)[::-1]
    return jax.vmap(jax.vmap(code_cell), (None, None, 0))(book.start, book.count, cells)
