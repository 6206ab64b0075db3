"""What a model knows about its columns.

Every table becomes one float matrix: NaN is missing, a category is its index in
`Column.categories` (`UNSEEN` if absent), a level is its index in `Column.levels`, a boolean is 0
or 1, and dates, times and durations are microseconds (since 1970, in UTC for a column with a time
zone).
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol

import numpy as np
from jaxtyping import Bool, Int64, Shaped

Kind = Literal["number", "boolean", "date", "datetime", "duration", "category", "ordered"]

UNSEEN = -1
DAY_MICROSECONDS = 86_400_000_000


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
    # It held dates, or times at midnight only, and any time counts as its day's midnight.
    by_day: bool = False
    # No training row had a value, so no split uses it, and whatever it holds later is missing.
    empty: bool = False
    # float32 merges many of its training values, as it does seconds since 1970.
    too_fine: bool = False
    # The training table was all integers, and this column has some that int32 cannot hold.
    too_wide: bool = False
    # A data frame held it as integers, a type that has no NaN.
    integers: bool = False
    # By threshold, the table's own value that it stands for and prints as. C4.5's thresholds lie a
    # little above those, and it fills this in as it grows.
    cut_values: dict[float, float] = field(default_factory=dict, repr=False)

    @cached_property
    def codes(self) -> dict[object, int]:
        """The code of each category or level, and of each other value that stands for one.

        A fraction is the same category in float32 as in float64, unless that would merge two.
        """
        labels = self.categories or self.levels
        codes = dict(zip(labels, range(len(labels)), strict=True))
        if float not in set(map(type, labels)):
            return codes
        own = {label: code for label, code in codes.items() if isinstance(label, int | float)}
        with np.errstate(over="ignore", under="ignore"):
            narrow = np.array(list(own), float).astype(np.float32)
        _, group, sizes = np.unique(narrow, return_inverse=True, return_counts=True)
        alone = (sizes[group] == 1) & (narrow != np.floor(narrow))
        narrow, their_codes = narrow[alone], np.array(list(own.values()))[alone].tolist()
        # As it is in float32, and as that prints, which is what a database's driver reads.
        for twins in (narrow.astype(float), narrow.astype(str).astype(float)):
            codes.update(zip(twins.tolist(), their_codes, strict=True))
        return codes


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
    # Whether the input's columns had text for names.
    named: bool = False
    # Otherwise, the text of what a data frame had in their place, such as years; none for an array.
    # The columns are called by those, but x0, x1, ... in place of 0, 1, ... or of nothing.
    keys: tuple[str, ...] = ()
    # What `y` was called, if it was one column with text for a name.
    target: str | None = None

    @property
    def has_names(self) -> bool:
        """Whether the columns are called by the input's own keys, text or not."""
        return self.named or (bool(self.keys) and self.columns[0].name == self.keys[0])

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


class Learned(Protocol):
    """What a fitted tree and a fitted forest both know of their table."""

    @property
    def _schema(self) -> Schema: ...

    @property
    def _classes(self) -> tuple[Shaped[np.ndarray, "classes"], ...] | None: ...

    @property
    def n_outputs(self) -> int: ...
