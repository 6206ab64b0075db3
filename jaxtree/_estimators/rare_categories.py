"""`min_samples_category="auto"`, and finding the splits that it would not have allowed.

A subset split sorts categories by their mean target, so it can memorise those with few rows. How
many rows are enough depends on the column. If the targets vary by σ² within its categories and the
categories' true means by τ², the mean of n rows has a signal of τ² and a noise of σ² / n.
"""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float, Integer

from jaxtree._data.dataset import Dataset
from jaxtree._estimators.importances import impurity_decreases
from jaxtree._prune.host_table import host_column, weighed_rows
from jaxtree._prune.scale import shift_for, shifted
from jaxtree._ragged import starts
from jaxtree._tree import Tree

# Columns of up to this many categories are left alone.
FEW_CATEGORIES = 12
# A category stands alone once its signal equals its noise, within these numbers of rows. The rule
# was chosen on the first tables of `benchmarks/categories.py`.
LEAST_ROWS = 10
MOST_ROWS = 200
# Cochran's rule: a mean is about normal from so many rows, times the squared skewness.
COCHRAN_ROWS = 25
# The share of a tree's decrease in impurity that may rest on rare categories without a warning.
TOLERATED_SHARE = 0.1


def auto_thresholds(data: Dataset) -> tuple[int, ...]:
    """For each column, the rows that a category needs in a node to stand alone."""
    features = np.flatnonzero(data.schema.n_categories > FEW_CATEGORIES)
    return tuple(_thresholds(data, features).tolist())


def memorised_columns(tree: Tree, data: Dataset) -> dict[str, float]:
    """If too much of the tree comes from parting rare categories: each such column's share."""
    has_many = tree._schema.n_categories > FEW_CATEGORIES
    splits = np.flatnonzero(~tree._is_leaf & has_many[tree.feature.clip(0)])
    if not len(splits):
        return {}
    decrease = impurity_decreases(tree)
    share, feature = decrease[splits] / (decrease.sum() or 1.0), tree.feature[splits]
    parted_below = _rarest_on_both_sides(tree, splits)

    # Mostly the bounds on the threshold decide, and the table need not be read again.
    pooled = parted_below < LEAST_ROWS
    if share[pooled].sum() <= TOLERATED_SHARE < share[parted_below < MOST_ROWS].sum():
        thresholds = _thresholds(data, np.unique(feature[parted_below < MOST_ROWS]))
        pooled = parted_below < thresholds[feature]
    if share[pooled].sum() <= TOLERATED_SHARE:
        return {}
    by_column = np.bincount(feature[pooled], share[pooled])
    worst_first = np.argsort(-by_column)[: np.count_nonzero(by_column)]
    return {tree._schema.columns[each].name: by_column[each] for each in worst_first}


def _thresholds(
    data: Dataset, features: Integer[np.ndarray, "features"]
) -> Integer[np.ndarray, "columns"]:
    """What `"auto"` takes for these columns, and 1 for the others."""
    thresholds = np.ones(len(data.schema.columns), int)
    if len(features):
        rows = weighed_rows(data)
        least = max(LEAST_ROWS, _rows_for_skew(data, rows))
        needed = [_rows_for_signal(data, rows, feature) for feature in features.tolist()]
        thresholds[features] = np.maximum(needed, least).clip(max=MOST_ROWS)
    return thresholds


def _rows_for_signal(data: Dataset, rows: Integer[np.ndarray, "rows"], feature: int) -> float:
    """σ² / τ², up to `MOST_ROWS`."""
    column = host_column(data.matrix, feature).take(rows)
    codes = np.where(np.isnan(column), data.schema.n_categories[feature], column).astype(np.intp)
    size = np.bincount(codes)
    n_rows, n_groups = len(rows), np.count_nonzero(size)
    if n_groups in (1, n_rows):
        return MOST_ROWS
    total, between = np.sum(list(_sums_of_squares(data, rows, codes, size)), axis=0)

    # The estimates of a one-way analysis of variance with random effects.
    within = (total - between) / (n_rows - n_groups)
    signal = (between - (n_groups - 1) * within) / (n_rows - (size**2).sum() / n_rows)
    if within >= MOST_ROWS * signal:
        return MOST_ROWS
    return within / signal


def _rows_for_skew(data: Dataset, rows: Integer[np.ndarray, "rows"]) -> float:
    """Where one class has most of the rows, a small category's mean rests on a handful."""
    if data.classes is None:
        return 0.0
    majority = min(np.bincount(y).max() for y in data.y.take(rows, axis=0).T) / len(rows)
    if not 0.5 < majority < 1:
        return 0.0
    return COCHRAN_ROWS * (2 * majority - 1) ** 2 / (majority * (1 - majority))


def _sums_of_squares(
    data: Dataset,
    rows: Integer[np.ndarray, "rows"],
    codes: Integer[np.ndarray, "rows"],
    size: Integer[np.ndarray, "categories"],
) -> Iterator[tuple[float, float]]:
    """For each output: in total, and between the categories. A class counts as an indicator."""
    targets = data.y.take(rows, axis=0)
    if data.classes is None:
        for y in shifted(targets, shift_for(targets)).T:
            y = y - y.mean()
            yield (y**2).sum(), (np.bincount(codes, y) ** 2 / size.clip(1)).sum()
        return
    for y, labels in zip(targets.T, data.classes, strict=True):
        # Only the pairs that occur, since categories × classes can be far more than the rows.
        pairs, counts = np.unique(codes * len(labels) + y, return_counts=True)
        by_chance = (np.bincount(y) ** 2).sum() / len(y)
        yield len(y) - by_chance, (counts**2 / size[pairs // len(labels)]).sum() - by_chance


def _rarest_on_both_sides(
    tree: Tree, splits: Integer[np.ndarray, "splits"]
) -> Float[np.ndarray, "splits"]:
    """For each split, about the threshold above which it has a rare category on either side.

    The tree lists each side's categories but not their rows, which are taken to be in the
    proportions of the whole table.
    """
    columns, n_categories = tree._schema.columns, tree._schema.n_categories
    coded = [columns[feature] for feature in np.flatnonzero(n_categories).tolist()]
    category_rows = np.concatenate([column.category_rows for column in coded])
    node = tree._category_node
    in_table = category_rows[starts(n_categories)[tree.feature[node]] + tree._category_code]
    child = tree._children[tree._child_start[node] + tree._category_branch]

    rarest = np.full(tree.node_count, np.inf)
    np.minimum.at(rarest, child, in_table / np.bincount(child, in_table)[child])
    # A side that lists no category holds the missing values alone.
    rarest = np.where(rarest == np.inf, 1, rarest)
    rarest = (rarest * tree.n_node_samples).round()
    return np.maximum(rarest[tree.children_left[splits]], rarest[tree.children_right[splits]])
