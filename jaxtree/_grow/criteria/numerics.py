"""Elementwise arithmetic that works alike on NumPy's arrays, JAX's, and plain numbers."""

from collections.abc import Callable
from functools import reduce
from operator import add
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

# One number, or an array of any shape and of either library. Their operators share no static type.
Integers: TypeAlias = Any
Reals: TypeAlias = Any
Flags: TypeAlias = Any

# Up to this many terms, a written-out sum fuses with its neighbours and a reduction does not.
UNROLLED_TERMS = 16
# Terms of the series in `log_ratio`: its argument is at most 1/5, and (1/5)^22 / 23 < 2^-55.
SERIES_TERMS = 11
LN2 = float(np.log(2))
LOWEST = float(np.finfo(float).min)
_NUMBERS = (np.generic, int, float)
_HOST = (np.ndarray, *_NUMBERS)


def namespace(*values: Any) -> ModuleType:
    """JAX's NumPy if any of the values is JAX's, else NumPy."""
    for value in values:
        if not isinstance(value, _HOST):
            return value.__array_namespace__()
    return np


def real(value: Integers) -> Reals:
    return np.float64(value) if isinstance(value, _NUMBERS) else value.astype(np.float64)


def integer(value: Reals) -> Integers:
    return np.int64(value) if isinstance(value, _NUMBERS) else value.astype(np.int64)


def where(condition: Flags, yes: Any, no: Any) -> Any:
    if isinstance(condition, _NUMBERS) and isinstance(yes, _NUMBERS) and isinstance(no, _NUMBERS):
        return yes if condition else no
    return namespace(condition, yes, no).where(condition, yes, no)


def maximum(a: Reals, b: Reals) -> Reals:
    return namespace(a, b).maximum(a, b)


def minimum(a: Reals, b: Reals) -> Reals:
    return namespace(a, b).minimum(a, b)


def sqrt(value: Reals) -> Reals:
    return namespace(value).sqrt(value)


def rint(value: Reals) -> Reals:
    return namespace(value).rint(value)


def ceil(value: Reals) -> Reals:
    return namespace(value).ceil(value)


def bits_of(value: Reals) -> Integers:
    return (np.float64(value) if isinstance(value, _NUMBERS) else value).view(np.int64)


def from_bits(bits: Integers) -> Reals:
    return bits.view(np.float64)


def sum_first(array: Any) -> Any:
    """The sum over the first axis."""
    return sum_terms(lambda term: term, array)


def sum_in_order(array: Reals) -> Reals:
    """As `sum_first`, rounded alike for any number of nodes, which NumPy's own sum is not."""
    return reduce(add, array)


def sum_terms(term: Callable[..., Any], *arrays: Any) -> Any:
    """The sum of `term(*arrays)` over the first axis."""
    if len(arrays[0]) > UNROLLED_TERMS:
        terms = term(*arrays)
        return terms.sum(0, dtype=terms.dtype)
    return reduce(add, (term(*(array[at] for array in arrays)) for at in range(len(arrays[0]))))


def product(a: Reals, b: Reals, unfused: bool) -> Reals:
    """XLA fuses a product into the sum that follows, which then rounds once and not twice.

    An idle maximum keeps the two apart, so an `unfused` result has the same bits everywhere.
    """
    return maximum(a * b, LOWEST) if unfused else a * b


def log_ratio(part: Reals, rest: Reals, unfused: bool, whole: Reals = None) -> Reals:
    """log((part + rest) / part), exact to rounding even where `rest` is tiny. `part` is positive.

    A library's float64 logarithm is a scalar call; this one vectorises. It scales `part` by the
    power of two that brings it nearest to the whole, and sums the series of 2·artanh for the rest.
    A caller gives `whole` if it knows that better than adding the two would tell.
    """
    whole, bits = part + rest if whole is None else whole, bits_of(part)
    octaves = (bits_of(whole) - bits + (1 << 51)) >> 52
    near = from_bits(bits + (octaves << 52))
    s = where(octaves == 0, rest, whole - near) / (whole + near)
    square, series = s * s, 0.0
    for term in range(SERIES_TERMS - 1, -1, -1):
        series = product(series, square, unfused) + 2 / (2 * term + 1)
    return product(real(octaves.astype(np.int32)), LN2, unfused) + product(s, series, unfused)


def information(part: Reals, rest: Reals, whole: Reals = None) -> Reals:
    """part · log((part + rest) / part) in nats, and 0 for no part."""
    return part * log_ratio(where(part > 0, part, 1.0), rest, False, whole)
