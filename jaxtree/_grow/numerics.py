"""Arithmetic that the criteria share, for NumPy and JAX alike."""

from collections.abc import Callable
from functools import reduce
from operator import add
from types import ModuleType
from typing import Annotated

import numpy as np

from jaxtree._typing import Array

# Up to this many terms, a written-out sum fuses with its neighbours and a reduction does not.
UNROLLED_TERMS = 16
# Terms of the series in `log_ratio`: its argument is at most 1/5, and (1/5)^22 / 23 < 2^-55.
SERIES_TERMS = 11
LN2 = float(np.log(2))


def namespace(array: Array) -> ModuleType:
    return array.__array_namespace__()


def real(array: Array) -> Array:
    return array.astype(np.float64)


def sum_first(array: Annotated[Array, "terms ..."]) -> Annotated[Array, "..."]:
    return sum_terms(lambda term: term, array)


def sum_terms(term: Callable[..., Array], *arrays: Annotated[Array, "terms ..."]) -> Array:
    """The sum of `term(*arrays)` over the first axis."""
    if len(arrays[0]) > UNROLLED_TERMS:
        terms = term(*arrays)
        return terms.sum(0, dtype=terms.dtype)
    return reduce(add, (term(*(array[at] for array in arrays)) for at in range(len(arrays[0]))))


def log_ratio(part: Array, rest: Array) -> Array:
    """log((part + rest) / part), exact to rounding even where `rest` is tiny. `part` is positive.

    XLA's float64 logarithm is a scalar library call on some versions; this one vectorises.
    """
    xp, whole = namespace(part), part + rest
    bits = part.view(np.int64)
    octaves = (whole.view(np.int64) - bits + (1 << 51)) >> 52
    near = (bits + (octaves << 52)).view(np.float64)
    s = xp.where(octaves == 0, rest, whole - near) / (whole + near)
    square, series = s * s, 0.0
    for term in reversed(range(SERIES_TERMS)):
        series = series * square + 2 / (2 * term + 1)
    return real(octaves.astype(np.int32)) * LN2 + s * series


def information(part: Array, rest: Array) -> Array:
    """part · log((part + rest) / part) in nats, and 0 for no part."""
    return part * log_ratio(namespace(part).where(part > 0, part, 1.0), rest)
