"""The kinds of value that a parameter can take, and the error for any other."""

from collections.abc import Callable, Iterable, Sequence
from math import inf
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np


class InvalidParameterError(ValueError, TypeError):
    """Of both types, like scikit-learn's error for a bad parameter."""


class Allowed(NamedTuple):
    """Some values: as errors and the manual name them, and as a test."""

    words: str
    admits: Callable[[Any], bool]


def instance(words: str, *types: type) -> Allowed:
    return Allowed(words, lambda value: isinstance(value, types))


def text(name: str) -> Allowed:
    return Allowed(f'"{name}"', lambda value: isinstance(value, str) and value == name)


def one_of(*names: str) -> list[Allowed]:
    return [text(name) for name in names]


def integer(least: int, most: float = inf) -> Allowed:
    words = f"int >= {least}" if most == inf else f"int in [{least}, {most}]"
    return Allowed(words, lambda value: isinstance(value, Integral) and least <= int(value) <= most)


def number(low: float, high: float, ends: str) -> Allowed:
    """`ends` is two brackets: "(]" leaves `low` out and takes `high` in."""

    def admits(value: Any) -> bool:
        above = value >= low if ends[0] == "[" else value > low
        below = value <= high if ends[1] == "]" else value < high
        return bool(above and below)

    words = f"float in {ends[0]}{low}, {high}{ends[1]}"
    return Allowed(words, lambda value: isinstance(value, Real) and admits(value))


def share(ends: str) -> Allowed:
    """Never an integer, which stands for a count."""
    words, admits = number(0, 1, ends)
    return Allowed(words, lambda value: admits(value) and not isinstance(value, Integral))


def unchecked(words: str) -> Allowed:
    """For a parameter that is checked against the table, where it is used."""
    return Allowed(words, lambda value: True)


NONE = Allowed("None", lambda value: value is None)
BOOLEAN = instance("bool", bool, np.bool_)
NOT_NEGATIVE = number(0, inf, "[)")._replace(words="float >= 0")
CALLABLE = Allowed("callable", callable)
ARRAY = Allowed("array-like", lambda value: np.ndim(value) > 0)
SPLITTER = Allowed("splitter", lambda it: hasattr(it, "split") and hasattr(it, "get_n_splits"))
SPLITS = Allowed("iterable", lambda it: isinstance(it, Iterable) and not isinstance(it, str))


def is_fold_count(cv: Any) -> bool:
    return cv is None or isinstance(cv, Integral)


def describe(allowed: Sequence[Allowed]) -> str:
    """As in `int >= 1, "sqrt" or None`."""
    *others, last = (each.words for each in allowed)
    return f"{', '.join(others)} or {last}" if others else last


def require(value: Any, allowed: Sequence[Allowed], name: str, owner: str) -> None:
    if not any(each.admits(value) for each in allowed):
        raise InvalidParameterError(
            f"The {name!r} parameter of {owner} must be {describe(allowed)}. Got {value!r} instead."
        )
