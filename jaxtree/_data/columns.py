"""Learning what one column holds, and encoding its cells by that."""

import inspect
import re
import warnings
from datetime import date, datetime, time
from itertools import compress, repeat
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from jaxtyping import Float32, Float64

from jaxtree._data.cells import Labels, Numbers, check_category_count, sorted_labels
from jaxtree._schema import DAY_MICROSECONDS, UNSEEN, Column

# Columns whose kinds share a description can stand in for each other.
DESCRIPTIONS = {
    "number": "numbers",
    "boolean": "numbers",
    "date": "dates or times",
    "datetime": "dates or times",
    "duration": "durations",
}
# How pandas writes an interval of numbers.
INTERVAL = re.compile(r"[(\[][-+.\deinf]+, [-+.\deinf]+[)\]]")


class Coder:
    """Finds labels' codes in a column. It remembers the last list, which batches often share."""

    def __init__(self, column: Column) -> None:
        self._code: dict[object, float] = {**column.codes, None: np.nan}
        self._by_meaning: dict[object, int] = {}
        if _meaning(next(iter(column.codes), None)) is not None:
            self._by_meaning = {_meaning(label): code for label, code in column.codes.items()}
            self._by_meaning.pop(None, None)
        self._last: tuple[list[Any], Float32[np.ndarray, "labels"]] | None = None

    def codes(self, labels: list[Any]) -> Float32[np.ndarray, "labels"]:
        last = self._last
        if last is None or last[0] is not labels:
            found = np.fromiter(map(self._code.get, labels, repeat(UNSEEN)), np.float32)
            if self._by_meaning:
                for index in np.flatnonzero(found == UNSEEN).tolist():
                    found[index] = self._by_meaning.get(_meaning(labels[index]), UNSEEN)
            self._last = last = labels, found
        return last[1].copy()


def _meaning(label: object) -> object:
    """What the forms of one value share, for values that a library may turn into another form.

    A date becomes its midnight, and pandas makes (0, 18] into (0.0, 18.0] beside a missing value.
    """
    if isinstance(label, str):
        return re.sub(r"\.0\b", "", label) if INTERVAL.fullmatch(label) else None
    if isinstance(label, datetime):
        return label
    return datetime.combine(label, time()) if isinstance(label, date) else None


# Kept so that predicting a few rows does not cost a pass over all the categories.
_CODERS: WeakKeyDictionary[Column, Coder] = WeakKeyDictionary()


def learn_column(name: str, cells: Numbers | Labels, by_order: bool = False) -> Column:
    if isinstance(cells, Numbers):
        whole_days = _at_midnight(cells)
        by_day = whole_days or cells.kind == "date"
        return Column(
            name,
            cells.kind,
            time_zone=cells.time_zone,
            whole_days=whole_days,
            by_day=by_day,
            integers=cells.kind == "number" and cells.values.dtype.kind in "iu",
        )
    if by_order:
        levels = tuple(label for label in dict.fromkeys(cells.labels) if label is not None)
        return Column(name, "ordered", levels=levels)

    counts = cells.counts.tolist()
    rows = dict(compress(zip(cells.labels, counts, strict=True), counts))
    if len(rows) < np.count_nonzero(cells.counts):
        rows = dict.fromkeys(rows, 0)
        for label, count in compress(zip(cells.labels, counts, strict=True), counts):
            rows[label] += count
    check_category_count(len(rows) - (None in rows), f"column {name!r}")
    categories = tuple(sorted_labels(rows))
    return Column(
        name, "category", categories, category_rows=tuple(map(rows.__getitem__, categories))
    )


def encode_column(column: Column, cells: Numbers | Labels) -> Any:
    """A number for each row, in an array like that of the cells."""
    if isinstance(cells, Numbers):
        fitted, given = _describe(column), _describe(cells)
        # A column with nothing in it comes in any type.
        if fitted != given and not np.isnan(cells.values).all():
            raise _changed_kind(column, fitted, given)
        return (
            _midnights(cells.values) if column.by_day and cells.kind == "datetime" else cells.values
        )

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
    return np.array_equal(_midnights(cells.values), cells.values, equal_nan=True)


def _midnights(microseconds: Float64[np.ndarray, "rows"]) -> Float64[np.ndarray, "rows"]:
    return np.floor(microseconds / DAY_MICROSECONDS) * DAY_MICROSECONDS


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
