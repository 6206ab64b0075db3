"""Which rows are held out. They are listed, or get a weight of 0; the table is never copied."""

from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Integer
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit, check_cv
from sklearn.utils import check_random_state

from jaxtree._data.dataset import Dataset
from jaxtree._prune.host_table import row_weights, weighed_rows

DEFAULT_FOLDS = 5


class Split(NamedTuple):
    """A row may be listed twice."""

    train: Integer[np.ndarray, "some"]
    test: Integer[np.ndarray, "others"]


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
    return Split(rows[train], rows[test])


def is_fold_count(cv: Any) -> bool:
    return cv is None or isinstance(cv, Integral)


def folds(data: Dataset, cv: Any, random_state: Any, X: Any, y: Any) -> list[Split]:
    """The splits that `cv` stands for. A splitter sees the user's own `X` and `y`."""
    if is_fold_count(cv):
        return _shuffled_folds(data, DEFAULT_FOLDS if cv is None else int(cv), random_state)
    weight, rows = row_weights(data), np.arange(len(data.y))
    splits = []
    for number, sides in enumerate(check_cv(cv).split(X, y)):
        try:
            train, test = (rows[np.asarray(side)] if len(side) else rows[:0] for side in sides)
        except IndexError as error:
            raise ValueError(f"Split {number} of cv does not index the rows: {error}") from None
        if not (weight[train].any() and weight[test].any()):
            raise ValueError(f"Split {number} of cv needs rows with weight on both of its sides.")
        splits.append(Split(train[weight[train] > 0], test[weight[test] > 0]))
    if not splits:
        raise ValueError("cv gave no splits. A generator is used up by one fit; pass a list.")
    return splits


def only(data: Dataset, rows: Integer[np.ndarray, "some"]) -> Dataset:
    """The same table, with each row's weight times the number of times it is listed."""
    return replace(data, weight=row_weights(data) * np.bincount(rows, minlength=len(data.y)))


def _shuffled_folds(data: Dataset, count: int, random_state: Any) -> list[Split]:
    """The folds of a shuffling `StratifiedKFold` or `KFold`, without their sorts of the labels."""
    rows, y, counts = _candidates(data)
    if not 2 <= count <= len(rows):
        raise ValueError(
            f"cv={count} must be at least 2, and at most the number of rows with weight "
            f"(n_samples={len(rows)})."
        )
    generator = check_random_state(_seed(random_state))
    fold = np.empty(len(rows), np.min_scalar_type(count))
    if counts.min() >= count:
        dealt = 0
        for members in _rows_by_class(y):
            fold[members] = generator.permutation(_deal(len(members), count, dealt))
            dealt += len(members)
    else:
        fold[generator.permutation(len(rows))] = _deal(len(rows), count, 0)
    return [Split(rows.compress(fold != k), rows.compress(fold == k)) for k in range(count)]


def _deal(n_rows: int, n_folds: int, dealt: int) -> Integer[np.ndarray, "rows"]:
    """The folds, sorted, of rows that are dealt out in turn after `dealt` others."""
    fold = np.arange(n_folds)
    gets_one_more = (fold - dealt) % n_folds < n_rows % n_folds
    return fold.repeat(n_rows // n_folds + gets_one_more)


def _rows_by_class(y: Integer[np.ndarray, "rows"]) -> list[Integer[np.ndarray, "_"]]:
    """Each class's rows, the classes being in order of their first rows."""
    # Classes fit in 16 bits, which NumPy sorts by counting.
    order = np.argsort(y.astype(np.uint16), kind="stable")
    groups = np.split(order, np.bincount(y).cumsum()[:-1])
    return sorted((group for group in groups if len(group)), key=lambda group: group[0])


def _candidates(data: Dataset) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows with weight, their first output, and the sizes of its classes ([0] if none)."""
    rows = weighed_rows(data)
    y = data.y[:, 0].take(rows)
    if data.classes is None:
        return rows, y, np.zeros(1, np.intp)
    counts = np.bincount(y)
    return rows, y, counts[counts > 0]


def _seed(random_state: Any) -> Any:
    return 0 if random_state is None else random_state
