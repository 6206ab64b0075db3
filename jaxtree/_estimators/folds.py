"""Which rows are held out. They get a weight of 0, so that the table is never copied."""

from dataclasses import replace
from numbers import Integral
from typing import Annotated, Any

import numpy as np
from sklearn.model_selection import (
    KFold,
    ShuffleSplit,
    StratifiedKFold,
    StratifiedShuffleSplit,
    check_cv,
)

from jaxtree._data.dataset import Dataset
from jaxtree._prune.host_table import row_weights
from jaxtree._typing import Host

# The rows to train on and the rows to hold out.
Split = tuple[Host, Host]


def hold_out(data: Dataset, fraction: float, random_state: Any) -> Split:
    """A random share of the rows that have weight, stratified where the classes allow."""
    rows, y, counts = _candidates(data)
    held = int(np.ceil(fraction * len(rows)))
    if held >= len(rows):
        raise ValueError(
            f"validation_fraction={fraction} leaves no row to train on, with n_samples="
            f"{len(rows)}. Lower it, or pass X_val and y_val."
        )
    stratify = counts.min() >= 2 and len(counts) <= min(held, len(rows) - held)
    splitter = StratifiedShuffleSplit if stratify else ShuffleSplit
    train, test = next(splitter(1, test_size=held, random_state=_seed(random_state)).split(y, y))
    return rows[train], rows[test]


def folds(data: Dataset, cv: Any, random_state: Any, X: Any, y: Any) -> list[Split]:
    """The splits that `cv` stands for. A splitter sees the user's own `X` and `y`."""
    if cv is None or isinstance(cv, Integral):
        return _shuffled_folds(data, 5 if cv is None else int(cv), random_state)
    weight, rows = row_weights(data), np.arange(len(data.y))
    splits = []
    for number, sides in enumerate(check_cv(cv).split(X, y)):
        try:
            train, test = (rows[np.asarray(side)] if len(side) else rows[:0] for side in sides)
        except IndexError as error:
            raise ValueError(f"Split {number} of cv does not index the rows: {error}") from None
        if not (weight[train].any() and weight[test].any()):
            raise ValueError(f"Split {number} of cv needs rows with weight on both of its sides.")
        splits.append((train, test[weight[test] > 0]))
    if not splits:
        raise ValueError("cv gave no splits. A generator is used up by one fit; pass a list.")
    return splits


def only(data: Dataset, rows: Annotated[Host, "some"]) -> Dataset:
    """The same table, with each row's weight times the number of times it is listed."""
    return replace(data, weight=row_weights(data) * np.bincount(rows, minlength=len(data.y)))


def _shuffled_folds(data: Dataset, count: int, random_state: Any) -> list[Split]:
    rows, y, counts = _candidates(data)
    if not 2 <= count <= len(rows):
        raise ValueError(
            f"cv={count} must be at least 2, and at most the number of rows with weight "
            f"(n_samples={len(rows)})."
        )
    splitter = StratifiedKFold if counts.min() >= count else KFold
    splits = splitter(count, shuffle=True, random_state=_seed(random_state)).split(y, y)
    return [(rows[train], rows[test]) for train, test in splits]


def _candidates(data: Dataset) -> tuple[Host, Host, Host]:
    """The rows with weight, their first output, and the sizes of its classes ([0] if none)."""
    rows = np.flatnonzero(row_weights(data))
    y = np.asarray(data.y)[rows, 0]
    if data.classes is None:
        return rows, y, np.zeros(1, np.intp)
    counts = np.bincount(y)
    return rows, y, counts[counts > 0]


def _seed(random_state: Any) -> Any:
    return 0 if random_state is None else random_state
