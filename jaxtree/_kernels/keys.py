"""Floats as integers of the same width and order.

Devices flush subnormal floats to zero; integers compare exactly everywhere.
"""

from typing import Annotated

import numpy as np

from jaxtree._typing import Array, Host


def missing_key(keys: Array) -> int:
    """The key of NaN, above that of every number."""
    return int(np.iinfo(keys.dtype).max)


def to_keys(values: Annotated[Array, "..."]) -> Annotated[Array, "..."]:
    """Both zeros get the key 0."""
    xp = values.__array_namespace__()
    bits = values.view(f"i{values.dtype.itemsize}")
    top, sign = missing_key(bits), bits >> (8 * bits.dtype.itemsize - 1)
    keys = ((bits & top) ^ sign) - sign
    missing = xp.isnan(values)
    if xp is np and not missing.any():
        return keys
    return xp.where(missing, top, keys)


def from_keys(keys: Annotated[Host, "..."], dtype: np.dtype) -> Annotated[Host, "..."]:
    """The float64 values of keys that were made from floats of `dtype`."""
    size = np.abs(keys).astype(f"i{dtype.itemsize}").view(dtype).astype(np.float64)
    return np.where(keys < 0, -size, size)
