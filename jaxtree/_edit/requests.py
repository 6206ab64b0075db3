"""The user's words for a column and for a place to split it, and back."""

import math
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches
from numbers import Integral
from typing import Any

import numpy as np

from jaxtree._data.cells import as_numbers, plain_labels
from jaxtree._data.columns import DESCRIPTIONS
from jaxtree._data.names import key_texts
from jaxtree._data.sources import read_cells
from jaxtree._edit.splits import Split
from jaxtree._schema import Column, Schema
from jaxtree._tree import STOP

EPOCH = datetime(1970, 1, 1)
# An error message lists this many of a column's values.
LISTED_VALUES = 10


def read_feature(feature: Any, schema: Schema) -> int:
    """By name, or else by position."""
    names = [column.name for column in schema.columns]
    is_position = isinstance(feature, Integral) and not isinstance(feature, bool)
    name = key_texts([feature])[0]
    if name in names and not (is_position and schema.named):
        return names.index(name)
    if is_position and 0 <= feature < len(names):
        return int(feature)
    near = get_close_matches(name, names, n=1)
    raise ValueError(
        f"There is no column {feature!r}. Give a name, or a position from 0 to {len(names) - 1}."
        + (f" Did you mean {near[0]!r}?" if near else "")
    )


def read_split(feature: int, column: Column, at: Any, multiway: bool) -> Split:
    """Missing values take the second branch, unless a list of categories has None."""
    is_list = isinstance(at, Iterable) and not isinstance(at, str | bytes)
    if column.kind == "category":
        return _subset(feature, column, plain_labels(at if is_list else [at]), multiway)
    if is_list:
        raise ValueError(
            f"Column {column.name!r} is split by a threshold, not by a list. Give one value: the "
            "highest that takes the first branch, or float('inf') to set the missing ones apart."
        )
    return Split(feature, _threshold(column, at), missing=1)


def written(split: Split, column: Column, multiway: bool) -> Any:
    """The `at` that stands for a split; None for a branch to each category."""
    if not split.is_numeric:
        first = [column.categories[code] for code, branch in split.listed.items() if branch == 0]
        return None if multiway else first + [None] * (split.saw_missing and split.missing == 0)
    if split.threshold == math.inf or column.kind in ("number", "boolean"):
        return split.threshold
    whole = math.floor(split.threshold)
    if column.kind == "ordered":
        return column.levels[whole]
    if column.kind == "duration":
        return timedelta(microseconds=whole)
    moment = EPOCH + timedelta(microseconds=whole)
    if column.by_day:
        return moment.date()
    return moment.replace(tzinfo=UTC) if column.time_zone else moment


def _subset(feature: int, column: Column, labels: list[Any], multiway: bool) -> Split:
    first = {_code(column, label) for label in labels if label is not None}
    listed = {code: int(code not in first) for code in range(len(column.categories))}
    # The rows settle which branch takes what they never showed, unless such values stop.
    unseen = STOP if multiway else 1
    if None in labels:
        return Split(feature, listed=listed, missing=0, unseen=unseen, saw_missing=True)
    return Split(feature, listed=listed, missing=1, unseen=unseen)


def _code(column: Column, label: Any) -> int:
    if label not in column.codes:
        known = column.categories or column.levels
        shown = ", ".join(map(repr, known[:LISTED_VALUES])) + ", ..." * (len(known) > LISTED_VALUES)
        wanted = "a list of its categories" if column.kind == "category" else "one of its levels"
        raise ValueError(f"Column {column.name!r} has no {label!r}. Give {wanted}: {shown}.")
    return column.codes[label]


def _threshold(column: Column, at: Any) -> float:
    if isinstance(at, float | np.floating) and at == math.inf:
        return math.inf
    if column.kind == "ordered":
        return _code(column, plain_labels([at])[0]) + 0.5
    try:
        threshold = _as_number(column, at)
    except (TypeError, ValueError):
        threshold = math.nan
    if not math.isfinite(threshold):
        zone = " with a time zone" if column.time_zone else ""
        raise ValueError(
            f"Column {column.name!r} holds {DESCRIPTIONS[column.kind]}{zone}, so its threshold "
            f"must be one of those, not {at!r}."
        )
    return 0.5 if column.kind == "boolean" and 0 <= threshold < 1 else threshold


def _as_number(column: Column, at: Any) -> float:
    """In the column's encoding; NaN for a value of another kind."""
    if isinstance(at, str) and column.kind in ("date", "datetime"):
        at = datetime.fromisoformat(at)
    cells = as_numbers(read_cells(np.array([at], object), "at"), "at")
    is_alike = DESCRIPTIONS[cells.kind] == DESCRIPTIONS[column.kind]
    if is_alike and bool(cells.time_zone) == bool(column.time_zone):
        return float(cells.values[0])
    return math.nan
