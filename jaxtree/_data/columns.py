"""Learning what one column holds, and encoding its cells by that."""

import inspect
import warnings
from itertools import repeat
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from jaxtyping import Float32

from jaxtree._data.cells import Labels, Numbers, sorted_labels
from jaxtree._data.limits import MAX_CATEGORIES, check_limit
from jaxtree._schema import UNSEEN, Column

# Columns whose kinds share a description can stand in for each other.
DESCRIPTIONS = {
    "number": "numbers",
    "boolean": "numbers",
    "date": "dates or times",
    "datetime": "dates or times",
    "duration": "durations",
}
DAY_MICROSECONDS = 86_400e6


class Coder:
    """Finds labels' codes in a column. It remembers the last list, which batches often share."""

    def __init__(self, column: Column) -> None:
        known = column.categories or column.levels
        self._code: dict[object, float] = dict(zip(known, range(len(known)), strict=True))
        self._code[None] = np.nan
        self._last: tuple[list[Any], Float32[np.ndarray, "labels"]] | None = None

    def codes(self, labels: list[Any]) -> Float32[np.ndarray, "labels"]:
        last = self._last
        if last is None or last[0] is not labels:
            found = np.fromiter(map(self._code.get, labels, repeat(UNSEEN)), np.float32)
            self._last = last = labels, found
        return last[1].copy()


# Kept so that predicting a few rows does not cost a pass over all the categories.
_CODERS: WeakKeyDictionary[Column, Coder] = WeakKeyDictionary()


def learn_column(name: str, cells: Numbers | Labels, by_order: bool = False) -> Column:
    if isinstance(cells, Numbers):
        return Column(name, cells.kind, time_zone=cells.time_zone, whole_days=_at_midnight(cells))
    if by_order:
        levels = tuple(label for label in dict.fromkeys(cells.labels) if label is not None)
        _check_count(len(levels), name)
        return Column(name, "ordered", levels=levels)

    _check_count(np.count_nonzero(cells.counts), name)
    rows: dict[Any, int] = {}
    for label, count in zip(cells.labels, cells.counts.tolist(), strict=True):
        if count:
            rows[label] = rows.get(label, 0) + count
    categories = tuple(sorted_labels(rows))
    return Column(name, "category", categories, category_rows=tuple(rows[c] for c in categories))


def encode_column(column: Column, cells: Numbers | Labels) -> Any:
    """A number for each row, in an array like that of the cells."""
    if isinstance(cells, Numbers):
        fitted, given = _describe(column), _describe(cells)
        # A column with nothing in it comes in any type.
        if fitted != given and not np.isnan(cells.values).all():
            raise _changed_kind(column, fitted, given)
        return cells.values

    if column not in _CODERS:
        _CODERS[column] = Coder(column)
    codes = _CODERS[column].codes(cells.labels)
    if (codes == UNSEEN).any():
        if column.kind == "ordered" and cells.ordered:
            _place_by_order(codes)
        _check_some_are_known(column, cells, codes)
        if column.kind == "ordered":
            codes[codes == UNSEEN] = np.nan
    return cells.codes.__array_namespace__().take(codes, cells.codes)


def _at_midnight(cells: Numbers) -> bool:
    if cells.kind != "datetime" or cells.time_zone is not None:
        return False
    midnights = np.floor(cells.values / DAY_MICROSECONDS) * DAY_MICROSECONDS
    return np.array_equal(midnights, cells.values, equal_nan=True)


def _check_count(count: int | np.integer, name: str) -> None:
    check_limit(int(count), MAX_CATEGORIES, f"categories in column {name!r}", "Drop or group them.")


def _place_by_order(codes: Float32[np.ndarray, "labels"]) -> None:
    """Give each new level the code of the next known one above it, or one past the last.

    It is then at most a known level exactly when the order says so. Fitted on S, M, L, the levels
    XS, S, M, ML, L, XL become 0, 0, 1, 2, 2, 3. An order that contradicts the fitted one places
    nothing.
    """
    known, new = np.flatnonzero(codes >= 0), np.flatnonzero(codes == UNSEEN)
    if len(known) and (np.diff(codes[known]) > 0).all():
        above = np.append(codes[known], codes[known[-1]] + 1)
        codes[new] = above[known.searchsorted(new)]


def _check_some_are_known(
    column: Column, cells: Labels, codes: Float32[np.ndarray, "labels"]
) -> None:
    """A column of nothing but unseen values has more likely been misspelt, or changed its type."""
    present = cells.counts > 0
    unseen = [cells.labels[index] for index in np.flatnonzero(present & (codes == UNSEEN))[:1]]
    fitted = column.categories or column.levels
    if not unseen or not fitted or (codes[present] >= 0).any():
        return
    # Codes in place of their words, or 7 for "007".
    fitted_types, given_types = set(map(type, fitted)), set(map(type, cells.present_labels()))
    given_types.discard(type(None))
    if fitted_types == {str} and str not in given_types:
        raise _changed_kind(column, "text", "other values")
    if given_types == {str} and str not in fitted_types:
        raise _changed_kind(column, "no text", "text")
    warnings.warn(
        f"Every value of column {column.name!r} is unseen, such as {unseen[0]!r}; in fitting it "
        f"held {', '.join(map(repr, fitted[:5]))}{', ...' if fitted[5:] else '.'} Check the "
        "spelling and the case.",
        stacklevel=_users_stack_level(),
    )


def _users_stack_level() -> int:
    """The `stacklevel` of the first frame outside this package, for the caller's warning."""
    frame, level = inspect.currentframe(), 0
    while frame is not None and frame.f_globals.get("__name__", "").startswith("jaxtree."):
        frame, level = frame.f_back, level + 1
    return level


def _describe(column: Column | Numbers) -> str:
    return DESCRIPTIONS[column.kind] + (" with a time zone" if column.time_zone else "")


def _changed_kind(column: Column, fitted: str, given: str) -> ValueError:
    return ValueError(
        f"Column {column.name!r} held {fitted} in fitting, but now holds {given}. "
        "Convert it to the type that it had."
    )
