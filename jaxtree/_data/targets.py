"""Targets as class indices or float64 values."""

import numpy as np
from jaxtyping import Bool, Float64, Int32, Shaped

from jaxtree._data.cells import Labels, Numbers, distinct_values, plain_labels, sorted_labels
from jaxtree._data.limits import MAX_CLASSES, check_limit
from jaxtree._data.sources import FLOAT64_WHOLE, Source, read_cells, read_labels

# Integer labels that span no more than this are counted, which is ten times as fast as sorting.
COUNTED_SPAN = 2**16
# A few classes all turn up among so many first rows, as a rule, which spares counting the rest.
FIRST_ROWS = 2**14

# The sorted labels, and each row's index among them.
Classes = tuple[Shaped[np.ndarray, "classes"], Int32[np.ndarray, "rows"]]


def read_values(column: Source, name: str) -> Float64[np.ndarray, "rows"]:
    """Finite float64 numbers."""
    cells = read_cells(column, name)
    if isinstance(cells, Labels):
        example = next((label for label in cells.present_labels() if label is not None), None)
        raise ValueError(f"{name} must be numbers, but holds categories such as {example!r}.")
    if cells.kind not in ("number", "boolean"):
        raise ValueError(f"{name} must be numbers, but holds a {cells.kind}; convert it.")
    _refuse_non_finite(cells.values, name)
    return cells.values.astype(np.float64, copy=False)


def read_classes(column: Source, name: str) -> Classes:
    cells = read_cells(column, name)
    if isinstance(cells, Numbers) and cells.kind in ("number", "boolean"):
        values = cells.values
        _refuse_non_finite(values, name)
        if cells.kind == "boolean":
            values = values.astype(bool, copy=False)
        if not _may_be_rounded(column, values):
            return _numeric_classes(values, name)
    if not isinstance(cells, Labels):
        cells = read_labels(column, name)
    classes, codes = _labelled_classes(cells, name)
    if isinstance(column, np.ndarray) and column.dtype.kind == "S":
        return np.array([label.encode() for label in classes], column.dtype), codes
    keeps_dtype = isinstance(column, np.ndarray) and column.dtype.kind in "UMm"
    return classes.astype(column.dtype) if keeps_dtype else classes, codes


def _may_be_rounded(column: Source, values: Shaped[np.ndarray, "rows"]) -> bool:
    """Whether the values are floats only because NumPy has no type for the column's integers."""
    if isinstance(column, np.ndarray):
        return column.dtype == object
    was_converted = values.dtype.kind == "f" and not column.dtype.is_float()
    return was_converted and abs(values).max() >= FLOAT64_WHOLE


def match_classes(column: Source, classes: np.ndarray, name: str) -> Int32[np.ndarray, "rows"]:
    """Each row's index in `classes`, or -1."""
    own, codes = read_classes(column, name)
    index = {label: i for i, label in enumerate(plain_labels(classes))}
    matched = [index.get(label, -1) for label in plain_labels(own)]
    return np.array(matched, np.int32).take(codes)


def check_counts(
    y: Shaped[np.ndarray, "rows outputs"], weight: Shaped[np.ndarray, "rows"] | None
) -> None:
    """The Poisson deviance is defined for targets that are not negative and have a mean above 0."""
    refuse_rows(
        y.min(axis=1) < 0,
        "criterion='poisson' does not allow negative values of y, as in row {row}.",
    )
    positive = y > 0 if weight is None else (y > 0) & (weight > 0)[:, None]
    if not positive.any(axis=0).all():
        raise ValueError("criterion='poisson' needs a positive sum of y, in every output.")


def refuse_rows(bad: Bool[np.ndarray, "rows"], message: str) -> None:
    """Raise the message, with the first bad row in place of `{row}`."""
    if bad.any():
        raise ValueError(message.format(row=bad.argmax()))


def _refuse_non_finite(values: Shaped[np.ndarray, "rows"], name: str) -> None:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        _refuse_missing(np.isnan(values), name)
        refuse_rows(np.isinf(values), f"Input {name} contains infinity, first in row {{row}}.")


def _refuse_missing(missing: Bool[np.ndarray, "rows"], name: str) -> None:
    refuse_rows(
        missing,
        f"Input {name} contains NaN or another missing value, first in row {{row}} (counting "
        "from 0). Drop or fill such rows.",
    )


def _numeric_classes(values: Shaped[np.ndarray, "rows"], name: str) -> Classes:
    if values.dtype.kind == "f":
        refuse_rows(values != values.round(), _continuous(name, "as in row {row}"))
    low, high = int(values.min()), int(values.max())
    if high - low >= COUNTED_SPAN or max(-low, high) >= 2**31:
        classes = distinct_values(values)
        _check_count(len(classes), name)
        return classes, classes.searchsorted(values).astype(np.int32)

    offsets = values.astype(np.int32)
    if low:
        offsets -= low
    present = np.bincount(offsets[:FIRST_ROWS], minlength=high - low + 1) > 0
    present[[0, -1]] = True
    if not present.all():
        present = np.bincount(offsets) > 0
    classes = (np.flatnonzero(present) + low).astype(values.dtype)
    _check_count(len(classes), name)
    return classes, offsets if present.all() else (present.cumsum(dtype=np.int32) - 1).take(offsets)


def _labelled_classes(cells: Labels, name: str) -> Classes:
    labels = sorted_labels(cells.present_labels())
    _check_count(len(labels), name)
    index = {label: i for i, label in enumerate(labels)}
    codes = np.array([index.get(label, -1) for label in cells.labels], np.int32)[cells.codes]
    _refuse_missing(codes < 0, name)
    for label in labels:
        if isinstance(label, float):
            raise ValueError(_continuous(name, f"such as {label}"))
    classes = np.array(labels, object)
    if all(isinstance(label, int) for label in labels):
        integers = np.array(labels)
        # NumPy rounds to floats where no one integer type holds them all.
        classes = classes if integers.dtype.kind == "f" else integers
    return classes, codes


def _continuous(name: str, where: str) -> str:
    return (
        f"Unknown label type: continuous. A classifier needs classes, but {name} has fractions, "
        f"{where}. Use DecisionTreeRegressor, or turn {name} into classes."
    )


def _check_count(n_classes: int, name: str) -> None:
    check_limit(
        n_classes, MAX_CLASSES, f"classes in {name}", "For a quantity, use DecisionTreeRegressor."
    )
