"""Floats as integers of the same width and order.

Devices flush subnormal floats to zero; integers compare exactly everywhere.
"""

from typing import TypeVar

import jax
import numpy as np
from jaxtyping import Float64, Int

from jaxtree._typing import Host

# An array of any shape; the result is of the same library.
A = TypeVar("A", Host, jax.Array)


def missing_key(keys: Host | jax.Array) -> int:
    """The key of NaN, above that of every number."""
    return int(np.iinfo(keys.dtype).max)


def to_keys(values: A) -> A:
    """Both zeros get the key 0."""
    xp = values.__array_namespace__()
    bits = values.view(f"i{values.dtype.itemsize}")
    top, sign = missing_key(bits), bits >> (8 * bits.dtype.itemsize - 1)
    keys = ((bits & top) ^ sign) - sign
    missing = xp.isnan(values)
    if xp is np and not missing.any():
        return keys
    return xp.where(missing, top, keys)


def floats_of(keys: A) -> A:
    """The reverse of `to_keys`."""
    xp, sign = keys.__array_namespace__(), keys & np.iinfo(keys.dtype).min
    return (xp.abs(keys) | sign).view(f"f{keys.dtype.itemsize}")


def from_keys(keys: Int[Host, "..."], dtype: np.dtype) -> Float64[Host, "..."]:
    """The float64 values of keys that were made from floats of `dtype`."""
    return floats_of(keys.astype(f"i{dtype.itemsize}")).astype(np.float64)
