"""Comparing floats by their bits, in 32-bit integers.

XLA flushes subnormal floats to zero, and has no float64 unless x64 is on. So a number travels as
words: a float32 is one, and a float64 is two int32, the low one first.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Float, Float32, Float64, Int32, Integer

SIGN = np.int32(-(1 << 31))
MAGNITUDE = np.int32((1 << 31) - 1)
# The high word of infinity, by the number of words.
INFINITY = {1: 0x7F800000, 2: 0x7FF00000}
FLOAT64_BIAS = 1023
# The fraction's bits in the high word of a float64.
HIGH_FRACTION_BITS = 20


def split(floats: Float[np.ndarray | jax.Array, "..."]) -> Any:
    """The words of float32 or float64 numbers, on a new last axis; for a NumPy array, a view."""
    if floats.dtype == np.float32:
        return floats[..., None]
    if isinstance(floats, np.ndarray):
        return floats[..., None].view(np.int32)
    return lax.bitcast_convert_type(floats, np.int32)


def split_integers(integers: Integer[jax.Array, "..."]) -> Int32[jax.Array, "... 2"]:
    """The words of 32-bit integers as float64, computed without 64-bit types."""
    magnitude = jnp.abs(integers).astype(np.uint32)
    zeros = lax.clz(magnitude)
    fraction = magnitude << zeros << 1
    exponent = jnp.where(magnitude > 0, FLOAT64_BIAS + 31 - zeros, 0)
    high = exponent << HIGH_FRACTION_BITS | fraction >> (32 - HIGH_FRACTION_BITS)
    high |= (integers < 0).astype(np.uint32) << 31
    return jnp.stack([fraction << HIGH_FRACTION_BITS, high], -1).astype(np.int32)


def floor_to_float32(thresholds: Float64[np.ndarray, "n"]) -> Float32[np.ndarray, "n"]:
    """Thresholds that a float32 exceeds exactly when it exceeds the given ones."""
    with np.errstate(over="ignore", under="ignore"):
        nearest = thresholds.astype(np.float32)
        return np.where(nearest > thresholds, np.nextafter(nearest, -np.inf), nearest)


def threshold_keys(
    thresholds: Float64[np.ndarray, "n"], words: int
) -> Int32[np.ndarray, "n words"]:
    """Keys that a number of so many words exceeds exactly when it exceeds the threshold."""
    # −0.0 becomes 0.0, which neither zero exceeds.
    floats = thresholds + 0.0
    if words == 1:
        floats = floor_to_float32(floats)
    return np.stack(_key(list(split(floats).view(np.int32).T)), axis=1)


def exceeds(number: Sequence[jax.Array], threshold_key: Sequence[jax.Array]) -> jax.Array:
    """Whether a number, given as int32 words, is above a threshold."""
    key = _key(number)
    above = key[-1] > threshold_key[-1]
    if len(key) == 1:
        return above
    return above | (key[1] == threshold_key[1]) & (key[0] > threshold_key[0])


def is_missing(number: Sequence[jax.Array]) -> jax.Array:
    """Whether a number, given as int32 words, is NaN."""
    magnitude = number[-1] & MAGNITUDE
    if len(number) == 2:
        magnitude |= number[0] != 0
    return magnitude > INFINITY[len(number)]


def _key(number: Sequence[Any]) -> list[Any]:
    """Signed words in the order of the numbers: a negative number's bits count backwards."""
    *low, high = number
    negative = high >> 31
    return [*(word ^ negative ^ SIGN for word in low), high ^ (negative & MAGNITUDE)]
