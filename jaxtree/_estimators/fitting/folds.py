"""Which rows are held out. They are listed, or get a weight of 0; the table is never copied."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Integer
from sklearn.model_selection import (
    GroupKFold,
    GroupShuffleSplit,
    LeaveOneGroupOut,
    LeavePGroupsOut,
    ShuffleSplit,
    StratifiedGroupKFold,
    StratifiedShuffleSplit,
    check_cv,
)
from sklearn.utils import check_random_state

from jaxtree._data.cells import sorted_labels
from jaxtree._data.dataset import Dataset
from jaxtree._data.host_table import row_weights, weighed_rows
from jaxtree._data.sources import read_labels, unwrap
from jaxtree._data.targets import refuse_rows
from jaxtree._estimators.parameters.allowed import is_fold_count

DEFAULT_FOLDS = 5
_NEED_GROUPS = (
    GroupKFold,
    GroupShuffleSplit,
    LeaveOneGroupOut,
    LeavePGroupsOut,
    StratifiedGroupKFold,
)


class Split(NamedTuple):
    """A row may be listed twice."""

    train: Integer[np.ndarray, "some"]
    test: Integer[np.ndarray, "others"]


def hold_out(data: Dataset, fraction: float, random_state: Any, groups: Any = None) -> Split:
    """A random share of the rows that have weight, stratified where the classes allow.

    With `groups`, it is that share of the groups.
    """
    if groups is not None:
        return _hold_out_groups(data, fraction, random_state, groups)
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


def folds(
    data: Dataset, cv: Any, random_state: Any, X: Any, y: Any, groups: Any = None
) -> list[Split]:
    """The splits that `cv` stands for. A splitter sees the user's own `X`, `y` and `groups`."""
    if is_fold_count(cv):
        count = DEFAULT_FOLDS if cv is None else int(cv)
        if groups is None:
            return _shuffled_folds(data, count, random_state)
        return _folds_of_groups(data, count, random_state, groups)
    weight, rows = row_weights(data), np.arange(len(data.y))
    splits = []
    for number, sides in enumerate(_split(check_cv(cv), data, X, y, groups)):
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


def _split(splitter: Any, data: Dataset, X: Any, y: Any, groups: Any) -> Iterable[Any]:
    if data.classes is not None and type(splitter).__module__.startswith("sklearn."):
        # They split alike by the classes' indices, and refuse some labels, such as dates.
        y = data.y[:, 0] if len(data.classes) == 1 else data.y
    if groups is not None:
        _group_codes(groups, len(data.y))
        return splitter.split(X, y, groups)
    if isinstance(splitter, _NEED_GROUPS):
        raise ValueError(
            f"cv={type(splitter).__name__} needs each row's group. Call fit(X, y, groups=...)."
        )
    return splitter.split(X, y)


def _group_codes(groups: Any, n_rows: int) -> Integer[np.ndarray, "rows"]:
    """Each row's index among the sorted groups, so that no draw depends on their container."""
    source = unwrap(groups, "groups")
    if source.shape != (n_rows,):
        raise ValueError(f"groups must have shape ({n_rows},), one per row, not {source.shape}.")
    cells = read_labels(source, "groups")
    index = {label: code for code, label in enumerate(sorted_labels(cells.present_labels()))}
    codes = np.array([index.get(label, -1) for label in cells.labels])[np.asarray(cells.codes)]
    refuse_rows(codes < 0, "groups has a missing value in row {row}. Give every row a group.")
    return codes


def _shuffled_groups(
    data: Dataset, random_state: Any, groups: Any
) -> tuple[Integer[np.ndarray, "some"], Integer[np.ndarray, "some"], int]:
    """The rows with weight, their groups numbered from 0 at random, and how many those are."""
    rows = weighed_rows(data)
    present, group = np.unique(_group_codes(groups, len(data.y))[rows], return_inverse=True)
    number = check_random_state(_seed(random_state)).permutation(len(present))
    return rows, number[group], len(present)


def _hold_out_groups(data: Dataset, fraction: float, random_state: Any, groups: Any) -> Split:
    rows, group, n_groups = _shuffled_groups(data, random_state, groups)
    held = int(np.ceil(fraction * n_groups))
    if held >= n_groups:
        raise ValueError(
            f"validation_fraction={fraction} leaves none of the {n_groups} group(s) to train on. "
            "Lower it, or pass X_val and y_val."
        )
    return Split(rows[group >= held], rows[group < held])


def _folds_of_groups(data: Dataset, count: int, random_state: Any, groups: Any) -> list[Split]:
    """The groups are dealt out from the largest, so that the folds come out about even."""
    rows, group, n_groups = _shuffled_groups(data, random_state, groups)
    if count > n_groups:
        raise ValueError(f"cv={count} must be at most the number of groups, which is {n_groups}.")
    turn = np.argsort(np.argsort(-np.bincount(group), kind="stable")) % (2 * count)
    fold = np.minimum(turn, 2 * count - 1 - turn)[group]
    return [Split(rows[fold != k], rows[fold == k]) for k in range(count)]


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
