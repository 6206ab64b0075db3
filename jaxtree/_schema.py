"""What a model knows about its columns.

Every table becomes one float matrix: NaN is missing, a category is its index in
`Column.categories` (`UNSEEN` if absent), a level is its index in `Column.levels`, a boolean is 0
or 1, and dates, times and durations are microseconds (since 1970, in UTC for a column with a time
zone).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from jaxtyping import Bool, Int64

Kind = Literal["number", "boolean", "date", "datetime", "duration", "category", "ordered"]

UNSEEN = -1


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    kind: Kind = "number"
    # The training values as Python objects, sorted, so that codes do not depend on the source.
    categories: tuple[object, ...] = ()
    time_zone: str | None = None
    # Of an "ordered" column: all that its type declares, lowest first, with or without a training
    # row. It is split like a number, so `x <= t` means "at most `levels[floor(t)]`". A value that
    # has no place in the order is missing.
    levels: tuple[object, ...] = ()
    # Of a "datetime" column: it has no time zone, and every training value lay at midnight.
    whole_days: bool = False
    # The training rows of each of `categories`; empty where that is not known.
    category_rows: tuple[int, ...] = ()


class NumberedColumns(Sequence[Column]):
    """x0, x1, ... of one kind, each made when first asked for: sparse text has a million."""

    def __init__(self, count: int, kind: Kind) -> None:
        self._positions, self._kind = range(count), kind
        self._made: dict[int, Column] = {}

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(self[position] for position in self._positions[index])
        position = self._positions[index]
        if position not in self._made:
            self._made[position] = Column(f"x{position}", self._kind)
        return self._made[position]


@dataclass(frozen=True, eq=False)
class Schema:
    columns: Sequence[Column]
    # False when the input had no names and the columns are called x0, x1, ...
    named: bool = False

    @cached_property
    def coded(self) -> list[int]:
        """The columns whose values are looked up: among their categories, or their levels."""
        if isinstance(self.columns, NumberedColumns):
            return []
        kinds = ("category", "ordered")
        return [feature for feature, column in enumerate(self.columns) if column.kind in kinds]

    @cached_property
    def categorical(self) -> Bool[np.ndarray, "features"]:
        mask = np.zeros(len(self.columns), bool)
        mask[self.coded] = [self.columns[feature].kind == "category" for feature in self.coded]
        return mask

    @cached_property
    def n_categories(self) -> Int64[np.ndarray, "features"]:
        counts = np.zeros(len(self.columns), np.int64)
        counts[self.coded] = [len(self.columns[feature].categories) for feature in self.coded]
        return counts
