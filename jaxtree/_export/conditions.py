"""What a row must satisfy to take a branch: the one reading of a split that all exports share.

A condition is exact for any value. Its *full* form says all of it. Its *short* form speaks only of
the values that the split saw in training, and leaves the rest to a closing line.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxtree._export import formatting
from jaxtree._schema import Column

# How a numeric threshold is written.
Writer = Callable[[float], str]


class Phrase(NamedTuple):
    """A condition's words without its column: `in`, `{AA, UA}`, or `missing`."""

    operator: str
    # One value, or the items of a list.
    values: list[str]
    alternatives: tuple[str, ...] = ()
    # The lower end of `18 < age <= 65`.
    lower: str | None = None

    def pieces(self) -> list[str]:
        """The value or the list, in the parts between which a line may break."""
        if len(self.values) == 1:
            return self.values
        first, *middle, last = self.values
        return [f"{{{first},", *(f"{item}," for item in middle), f"{last}}}"]

    def about(self, column: Column) -> str:
        test = " ".join([formatting.name(column.name), self.operator, *self.pieces()])
        if self.lower is not None:
            test = f"{self.lower} < {test}"
        return " or ".join([test, *self.alternatives])


@dataclass(frozen=True, repr=False, slots=True)
class Interval:
    """`lower < x <= upper`. No lower bound is None, since -inf is a value like any other."""

    feature: int
    column: Column
    lower: float | None
    upper: float
    # Whether a missing value satisfies the condition.
    missing: bool
    # Whether a split behind the condition saw missing values; None to print the full form.
    saw_missing: bool | None

    @property
    def admits_values(self) -> bool:
        return self.lower is None or self.lower < self.upper

    def __and__(self, other: "Interval") -> "Interval":
        lowers = [side.lower for side in (self, other) if side.lower is not None]
        return Interval(
            self.feature,
            self.column,
            lower=max(lowers, default=None),
            upper=min(self.upper, other.upper),
            missing=self.missing and other.missing,
            saw_missing=self.saw_missing or other.saw_missing,
        )

    def holds(self, x: Float[np.ndarray, "rows"]) -> Bool[np.ndarray, "rows"]:
        # NumPy would round the bounds to the column's float32.
        x = x.astype(np.float64)
        inside = x <= self.upper if self.lower is None else (self.lower < x) & (x <= self.upper)
        return inside | (np.isnan(x) & self.missing)

    def phrase(
        self, *, full: bool = False, limit: int | None = None, write: Writer = formatting.number
    ) -> Phrase:
        if not self.admits_values:
            return Phrase("is", ["missing"])
        if self.lower is None and self.upper == math.inf:
            return Phrase("is", ["not missing"])
        full = full or self.saw_missing is None
        also = ("missing",) if self.missing and (full or self.saw_missing) else ()
        if self.column.kind == "boolean":
            return Phrase("is", ["false" if self.lower is None else "true"], also)
        if self.lower is None:
            return Phrase("<=", [self._bound(self.upper, full, write)], also)
        lower = self._bound(self.lower, full, write)
        if self.upper == math.inf:
            return Phrase(">", [lower], also)
        return Phrase("<=", [self._bound(self.upper, full, write)], also, lower)

    def _bound(self, value: float, full: bool, write: Writer) -> str:
        if self.column.whole_days and not full:
            return formatting.day(value)
        return formatting.threshold(self.column, value, write)

    def __repr__(self) -> str:
        return self.phrase().about(self.column)


@dataclass(frozen=True, repr=False, slots=True)
class Subset:
    """One of these categories; if negated, any other value, even one never seen in training."""

    feature: int
    column: Column
    codes: frozenset[int]
    negated: bool
    missing: bool
    saw_missing: bool | None
    # The categories that took this way in training.
    learned: frozenset[int]

    @property
    def admits_values(self) -> bool:
        return self.negated or bool(self.codes)

    def __and__(self, other: "Subset") -> "Subset":
        if self.negated:
            codes = self.codes | other.codes if other.negated else other.codes - self.codes
        else:
            codes = self.codes - other.codes if other.negated else self.codes & other.codes
        return Subset(
            self.feature,
            self.column,
            codes=codes,
            negated=self.negated and other.negated,
            missing=self.missing and other.missing,
            saw_missing=self.saw_missing or other.saw_missing,
            learned=self.learned & other.learned,
        )

    def holds(self, x: Float[np.ndarray, "rows"]) -> Bool[np.ndarray, "rows"]:
        listed = np.isin(x, list(self.codes), invert=self.negated)
        return np.where(np.isnan(x), self.missing, listed)

    def phrase(
        self, *, full: bool = False, limit: int | None = None, write: Writer = formatting.number
    ) -> Phrase:
        """`limit` is the number of characters after which a list of categories is cut."""
        if self.negated and not self.codes:
            return Phrase("is", ["not missing"])
        is_full = full or self.saw_missing is None
        codes, negated, also = self._full_form() if is_full else self._short_form()
        if not codes:
            return Phrase("is", [also[0]], also[1:])
        if len(codes) == 1:
            return Phrase("!=" if negated else "=", self._names(codes, None), also)
        return Phrase("not in" if negated else "in", self._names(codes, limit), also)

    def _full_form(self) -> tuple[frozenset[int], bool, tuple[str, ...]]:
        also = ("missing",) if self.missing else ()
        n_known = len(self.column.categories)
        if self.negated and 2 * len(self.codes) >= n_known:
            # Naming the categories that are left is no longer, and easier to read.
            return frozenset(range(n_known)) - self.codes, False, ("unseen", *also)
        return self.codes, self.negated, also

    def _short_form(self) -> tuple[frozenset[int], bool, tuple[str, ...]]:
        also = ("missing",) if self.missing and (self.saw_missing or not self.codes) else ()
        was_trained = bool(self.learned or also)
        if was_trained and len(self.learned) <= len(self.codes):
            return self.learned, False, also
        return self.codes, self.negated, also

    def _names(self, codes: frozenset[int], limit: int | None) -> list[str]:
        """In the column's order; a list that must be cut has its most frequent ones first."""
        names = {code: formatting.category(self.column.categories[code]) for code in sorted(codes)}
        in_order = list(names.values())
        if limit is None or formatting.shortened(in_order, limit) == in_order:
            return in_order
        if rows := self.column.category_rows:
            in_order = [names[code] for code in sorted(names, key=lambda code: -rows[code])]
        return formatting.shortened(in_order, limit)

    def __repr__(self) -> str:
        return self.phrase().about(self.column)


Condition = Interval | Subset
