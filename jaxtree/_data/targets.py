"""Targets as class indices or float64 values. JAX arrays are checked where they are."""

from typing import Annotated, Any

import jax
import numpy as np

from jaxtree._data.cells import Labels, Numbers, distinct_values, plain_labels, sorted_labels
from jaxtree._data.limits import MAX_CLASSES, check_limit
from jaxtree._data.sources import Source, read_cells, read_labels
from jaxtree._typing import Array, Host

# Integer labels that span no more than this are counted, which is ten times as fast as sorting.
COUNTED_SPAN = 2**16


def read_values(column: Source, name: str) -> Annotated[Array, "rows"]:
    """Finite float64 numbers."""
    if not isinstance(column, jax.Array):
        cells = read_cells(column, name)
        if isinstance(cells, Labels):
            example = next((label for label in cells.labels if label is not None), None)
            raise ValueError(f"{name} must be numbers, but holds categories such as {example!r}.")
        if cells.kind not in ("number", "boolean"):
            raise ValueError(f"{name} must be numbers, but holds a {cells.kind}; convert it.")
        column = cells.values
    _refuse_non_finite(column, name)
    return column.astype(np.float64, copy=False)


def read_classes(column: Source, name: str) -> tuple[Host, Annotated[Array, "rows"]]:
    """The sorted labels, and each row's index among them."""
    cells = Numbers(column) if isinstance(column, jax.Array) else read_cells(column, name)
    if isinstance(cells, Numbers) and cells.kind in ("number", "boolean"):
        values = cells.values
        _refuse_non_finite(values, name)
        if cells.kind == "boolean":
            values = values.astype(bool, copy=False)
        if getattr(column, "dtype", None) != np.dtype(object):
            return _numeric_classes(values, name)
    if not isinstance(cells, Labels):
        cells = read_labels(column, name)
    classes, codes = _labelled_classes(cells, name)
    keeps_dtype = isinstance(column, np.ndarray) and column.dtype.kind in "SUMm"
    return classes.astype(column.dtype) if keeps_dtype else classes, codes


def match_classes(column: Source, classes: Host, name: str) -> Annotated[Array, "rows"]:
    """Each row's index in `classes`, or -1."""
    own, codes = read_classes(column, name)
    index = {label: i for i, label in enumerate(plain_labels(classes))}
    matched = [index.get(label, -1) for label in plain_labels(own)]
    return codes.__array_namespace__().asarray(matched, np.int32).take(codes)


def check_counts(
    y: Annotated[Array, "rows outputs"], weight: Annotated[Array, "rows"] | None
) -> None:
    """The Poisson deviance is defined for targets that are not negative and have a mean above 0."""
    with jax.enable_x64(True):
        refuse_rows(
            (y < 0).any(axis=1),
            "criterion='poisson' does not allow negative values of y, as in row {row}.",
        )
        positive = y > 0 if weight is None else (y > 0) & (weight > 0)[:, None]
        if not jax.device_get(positive.any(axis=0).all()):
            raise ValueError("criterion='poisson' needs a positive sum of y, in every output.")


def refuse_rows(bad: Annotated[Array, "rows"], message: str) -> None:
    """Raise the message, with the first bad row in place of `{row}`."""
    if jax.device_get(bad.any()):
        raise ValueError(message.format(row=jax.device_get(bad.argmax())))


def _refuse_non_finite(values: Annotated[Array, "rows"], name: str) -> None:
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, and {name} is complex.")
    if values.dtype.kind not in "biu":
        xp = values.__array_namespace__()
        _refuse_missing(xp.isnan(values), name)
        refuse_rows(xp.isinf(values), f"Input {name} contains infinity, first in row {{row}}.")


def _refuse_missing(missing: Annotated[Array, "rows"], name: str) -> None:
    refuse_rows(
        missing,
        f"Input {name} contains NaN or another missing value, first in row {{row}} (counting "
        "from 0). Drop or fill such rows.",
    )


def _numeric_classes(values: Array, name: str) -> tuple[Host, Annotated[Array, "rows"]]:
    if values.dtype.kind not in "biu":
        refuse_rows(values != values.round(), _continuous(name, "as in row {row}"))
    if isinstance(values, np.ndarray):
        low, high = int(values.min()), int(values.max())
        if high - low < COUNTED_SPAN and max(-low, high) < 2**31:
            offsets = values.astype(np.intp)
            offsets -= low
            present = np.bincount(offsets) > 0
            classes = (np.flatnonzero(present) + low).astype(values.dtype)
            _check_count(len(classes), name)
            return classes, (present.cumsum(dtype=np.int32) - 1)[offsets]
    xp = values.__array_namespace__()
    classes = distinct_values(values)
    _check_count(len(classes), name)
    codes: Array = xp.searchsorted(classes, values)
    return jax.device_get(classes), codes.astype(np.int32)


def _labelled_classes(cells: Labels, name: str) -> tuple[Host, Annotated[Host, "rows"]]:
    labels = sorted_labels(cells.labels)
    _check_count(len(labels), name)
    index = {label: i for i, label in enumerate(labels)}
    codes = np.array([index.get(label, -1) for label in cells.labels], np.int32)[cells.codes]
    _refuse_missing(codes < 0, name)
    for label in labels:
        if isinstance(label, float):
            raise ValueError(_continuous(name, f"such as {label}"))
    dtype: Any = None if all(isinstance(label, int) for label in labels) else object
    return np.array(labels, dtype), codes


def _continuous(name: str, where: str) -> str:
    return (
        f"Unknown label type: continuous. A classifier needs classes, but {name} has fractions, "
        f"{where}. Use DecisionTreeRegressor, or turn {name} into classes."
    )


def _check_count(n_classes: int, name: str) -> None:
    check_limit(
        n_classes, MAX_CLASSES, f"classes in {name}", "For a quantity, use DecisionTreeRegressor."
    )
