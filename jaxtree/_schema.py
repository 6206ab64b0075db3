"""What a model knows about its columns.

Every table becomes one float matrix: NaN is missing, a category is its index in
`Column.categories` (`UNSEEN` if absent), a boolean is 0 or 1, and dates, times and durations are
microseconds (since 1970, in UTC for a column with a time zone).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

import numpy as np

from jaxtree._typing import Host

Kind = Literal["number", "boolean", "date", "datetime", "duration", "category"]

UNSEEN = -1


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    kind: Kind = "number"
    # The training values as Python objects, sorted, so that codes do not depend on the source.
    categories: tuple[object, ...] = ()
    time_zone: str | None = None


@dataclass(frozen=True, eq=False)
class Schema:
    columns: tuple[Column, ...]
    # False when the input had no names and the columns are called x0, x1, ...
    named: bool = False

    @cached_property
    def categorical(self) -> Annotated[Host, "features"]:
        return np.array([column.kind == "category" for column in self.columns], bool)

    @cached_property
    def n_categories(self) -> Annotated[Host, "features"]:
        return np.array([len(column.categories) for column in self.columns], np.int64)
